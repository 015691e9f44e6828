//! Writes and items in DynamoDB's terms. Names and values travel as placeholders, never as expression text.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;

use super::{PARTITION, SORT};
use crate::store::write::Action;
use crate::store::{Change, Condition, Item, Key, Value, Write};

type Attrs = HashMap<String, AttributeValue>;

#[derive(Default)]
pub(crate) struct Encoded {
    /// A put's whole item, or else the key.
    pub attrs: Attrs,
    /// Empty unless it is an update.
    pub update: String,
    pub condition: Option<String>,
    // DynamoDB refuses empty maps here.
    pub names: Option<HashMap<String, String>>,
    pub values: Option<Attrs>,
}

impl Encoded {
    pub(crate) fn new(mut write: Write) -> Self {
        let mut encoded = Self::default();
        let conditions = std::mem::take(&mut write.conditions).into_iter();
        let tests: Vec<_> = conditions.map(|condition| encoded.test(condition)).collect();
        encoded.condition = (!tests.is_empty()).then(|| tests.join(" AND "));
        encoded.attrs = encode_key(write.key.clone());
        match write.action {
            Action::Put => {
                let attrs = write.apply(None).into_iter();
                encoded
                    .attrs
                    .extend(attrs.map(|(name, value)| (name.to_owned(), encode(value.into_owned()))));
            }
            Action::Update => encoded.update = encoded.clauses(write.changes),
            Action::Delete => {}
        }
        encoded
    }

    fn clauses(&mut self, changes: impl IntoIterator<Item = (impl Into<String>, Change)>) -> String {
        let mut sets = Vec::new();
        let mut adds = Vec::new();
        let mut removes = Vec::new();
        for (name, change) in changes {
            let name = self.name(name.into());
            match change {
                Change::Set(value) => sets.push(format!("{name} = {}", self.value(value))),
                Change::Add(amount) => adds.push(format!("{name} {}", self.value(amount.into()))),
                Change::Remove => removes.push(name),
            }
        }
        let clauses = [("SET", sets), ("ADD", adds), ("REMOVE", removes)].into_iter();
        let used = clauses.filter(|(_, actions)| !actions.is_empty());
        let written: Vec<_> = used
            .map(|(verb, actions)| format!("{verb} {}", actions.join(", ")))
            .collect();
        written.join(" ")
    }

    fn test(&mut self, condition: Condition) -> String {
        match condition {
            Condition::Absent(name) => format!("attribute_not_exists({})", self.name(name)),
            Condition::Present(name) => format!("attribute_exists({})", self.name(name)),
            Condition::Equals(name, value) => format!("{} = {}", self.name(name), self.value(value)),
            Condition::AtMost(name, most) => {
                let name = self.name(name);
                let test = format!("{name} <= {}", self.value(most.into()));
                if most < 0 {
                    test
                } else {
                    format!("(attribute_not_exists({name}) OR {test})")
                }
            }
        }
    }

    fn name(&mut self, name: String) -> String {
        let names = self.names.get_or_insert_default();
        let placeholder = format!("#n{}", names.len());
        names.insert(placeholder.clone(), name);
        placeholder
    }

    fn value(&mut self, value: Value) -> String {
        let values = self.values.get_or_insert_default();
        let placeholder = format!(":v{}", values.len());
        values.insert(placeholder.clone(), encode(value));
        placeholder
    }
}

pub(crate) fn encode_key(key: Key) -> Attrs {
    Attrs::from([
        (PARTITION.into(), AttributeValue::S(key.partition)),
        (SORT.into(), AttributeValue::S(key.sort)),
    ])
}

fn encode(value: Value) -> AttributeValue {
    match value {
        Value::Text(text) => AttributeValue::S(text),
        Value::Number(number) => AttributeValue::N(number.to_string()),
    }
}

pub(crate) fn decode(mut attrs: Attrs) -> Item {
    let mut take = |name: &str| match attrs.remove(name) {
        Some(AttributeValue::S(text)) => text,
        _ => String::new(),
    };
    let key = Key::new(take(PARTITION), take(SORT));
    let attrs = attrs.into_iter().filter_map(|(name, value)| match value {
        AttributeValue::S(text) => Some((name, Value::Text(text))),
        AttributeValue::N(number) => Some((name, Value::Number(number.parse().ok()?))),
        _ => None,
    });
    Item {
        key,
        attrs: attrs.collect(),
    }
}
