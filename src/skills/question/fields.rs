//! Structured input, laid over the query of the phrase. Both say the same things in the same [`Query`].

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::days::Days;
use super::query::{Group, Order, Query, Topic, add_new};
use super::{Names, Report, periods, words};
use crate::json::FieldError;
use crate::{clock, json};

const TARGETS: &str = "provider providers account model models combo";

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum QueryType {
    Summary,
    Ranking,
    #[serde(alias = "free")]
    FreeSuggestion,
}

pub(crate) struct Fields<'a> {
    pub names: &'a Names,
    pub now: Timestamp,
}

impl Report {
    /// Whether `field` is part of this report's structured input.
    pub(crate) fn reads(self, field: &str) -> bool {
        self.fields().contains(&field)
    }

    /// The fields of its structured input. Each needs an argument in `skills/schemas.rs` too, for callers over MCP.
    pub(crate) fn fields(self) -> Vec<&'static str> {
        let own = match self {
            Self::Cost => {
                "key keys team teams tag range from to by order measure top prompt_length max_tokens calls capability \
                 capabilities vision tools json_mode reasoning max_input_price max_output_price exclusive"
            }
            Self::Discovery => {
                "capability capabilities without vision tools json_mode reasoning min_context max_context min_output \
                 max_input_price max_output_price exclusive free configured ready order measure top"
            }
            Self::Quota => "queryType query key keys team teams by order measure top",
            Self::Health => "range from to by order measure top",
            Self::Capabilities => return Vec::new(),
        };
        own.split(' ').chain(TARGETS.split(' ')).collect()
    }

    /// Whether a bad value of `field` is an error, even in metadata beside a phrase.
    pub(crate) fn is_strict_about(self, field: &str) -> bool {
        let fields = match self {
            Self::Cost => "range model combo prompt_length max_tokens",
            Self::Discovery => "capability vision tools json_mode min_context free configured provider",
            Self::Quota => "provider account queryType query",
            Self::Health | Self::Capabilities => "",
        };
        fields.split(' ').any(|known| known == field)
    }
}

impl Fields<'_> {
    /// Sets what `field` says. The caller has checked that the report reads it.
    pub(crate) fn set(&self, query: &mut Query, field: &str, value: &Value) -> Result<(), FieldError> {
        let count = || {
            json::whole(value)
                .map(|count| count.map(u64::from))
                .map_err(|error| bad(field, error))
        };
        match field {
            "provider" | "providers" | "account" => query.providers = self.providers(field, value)?,
            "model" | "models" | "combo" => self.set_models(query, field, value)?,
            "key" | "keys" => query.keys = ids(field, value, |name| self.names.keys_called(name))?,
            "team" | "teams" => query.teams = ids(field, value, |name| self.names.teams_called(name))?,
            "tag" => query.tag = Some(json::excerpt(read::<String>(field, value)?.trim(), 100)),
            "range" => self.set_range(query, value)?,
            "from" | "to" => self.set_end(query, field, read(field, value)?),
            "by" => query.by = list(field, value)?,
            "order" => query.order = read(field, value)?,
            "measure" => query.measure = read(field, value)?,
            "top" => query.top = count()?,
            "capability" | "capabilities" => add_new(&mut query.capabilities, list(field, value)?),
            "without" => query.without = list(field, value)?,
            "vision" | "tools" | "json_mode" | "reasoning" => {
                if read(field, value)? {
                    add_new(&mut query.capabilities, [read(field, &field.into())?]);
                }
            }
            "min_context" => query.min_context = count()?,
            "max_context" => query.max_context = count()?,
            "min_output" => query.min_output = count()?,
            "max_input_price" => query.max_input_price = read(field, value)?,
            "max_output_price" => query.max_output_price = read(field, value)?,
            "exclusive" => query.exclusive = read(field, value)?,
            "free" => query.free = read(field, value)?,
            // `false` sets no condition.
            "configured" => query.configured = read::<bool>(field, value)?.then_some(true),
            "ready" => query.ready = read(field, value)?,
            "prompt_length" => query.prompt_length = count()?,
            "max_tokens" => query.max_tokens = count()?,
            "calls" => query.calls = count()?,
            _ => set_query_type(query, read(field, value)?),
        }
        Ok(())
    }

    fn providers(&self, field: &str, value: &Value) -> Result<Vec<String>, FieldError> {
        let mut ids = Vec::new();
        for name in list::<String>(field, value)? {
            let called = self.names.providers_called(&json::excerpt(&name, 100));
            // An account is one entry of the config, where a provider's name may stand for several.
            let is_one_account = field == "account" && called.contains(&name);
            add_new(&mut ids, if is_one_account { vec![name] } else { called });
        }
        Ok(ids)
    }

    fn set_models(&self, query: &mut Query, field: &str, value: &Value) -> Result<(), FieldError> {
        let mut models = Vec::new();
        for name in list::<String>(field, value)?
            .iter()
            .map(|name| name.trim())
            .filter(|name| !name.is_empty())
        {
            let name = json::excerpt(name, 200);
            match (self.names.combo_called(&name), self.names.model_called(&name)) {
                (Some(combo), _) if field == "combo" || query.combo.is_none() => query.combo = Some(combo),
                (Some(_), _) => {}
                (None, Some(model)) => models.push(model),
                (None, None) => query.not_understood.push(format!("{field}: {name}")),
            }
        }
        if !models.is_empty() {
            query.models = models;
        }
        Ok(())
    }

    /// Any period that a phrase can name.
    fn set_range(&self, query: &mut Query, value: &Value) -> Result<(), FieldError> {
        let text = json::excerpt(&read::<String>("range", value)?, 100);
        let words = words::split(&text);
        let period = periods::period(&words, self.now)
            .filter(|(period, length)| *length == words.len() && period.days.from <= period.days.to);
        let expected =
            "expected 1d, 7d, 30d, 90d, ytd or another period, such as `yesterday` or `2026-03-01 to 2026-03-10`";
        let (period, _) = period.ok_or_else(|| bad("range", expected))?;
        query.periods.clear();
        query.add_period(period.days, clock::day(self.now));
        Ok(())
    }

    /// With no other end given, a range runs up to today, or from as far back as usage is kept.
    fn set_end(&self, query: &mut Query, field: &str, day: Date) {
        let today = clock::day(self.now);
        let known = query.periods.first().copied().unwrap_or(Days::kept(today));
        let days = match field {
            "from" => Days {
                from: day,
                to: known.to.max(day),
            },
            _ => Days {
                from: known.from.min(day),
                to: day,
            },
        };
        query.periods.clear();
        query.add_period(days, today);
    }
}

/// Sets what a query's conditions imply, whether they came as a phrase or as fields.
pub(crate) fn add_implied(query: &mut Query, report: Report) {
    if report == Report::Cost && query.by.is_empty() && query.wants_spend() {
        if query.providers.len() > 1 && query.models.is_empty() {
            query.by.push(Group::Provider);
        }
        if query.keys.len() > 1 {
            query.by.push(Group::Key);
        }
        if query.teams.len() > 1 {
            query.by.push(Group::Team);
        }
    }
    let is_about_keys = !query.keys.is_empty() || query.by.contains(&Group::Key) || query.names_teams();
    if report == Report::Cost && (is_about_keys || query.names_tags() || !query.periods.is_empty()) {
        query.topics.insert(Topic::Spend);
    }
    if report == Report::Cost && query.has_call_size() {
        query.topics.insert(Topic::Estimate);
    }
    if report == Report::Quota && is_about_keys {
        query.topics.insert(Topic::Budget);
    }
}

fn set_query_type(query: &mut Query, kind: QueryType) {
    query.topics.remove(&Topic::Free);
    query.order = None;
    match kind {
        QueryType::Summary => {}
        QueryType::Ranking => {
            query.topics.insert(Topic::Quota);
            query.order = Some(Order::Most);
        }
        QueryType::FreeSuggestion => query.topics.extend([Topic::Free]),
    }
}

/// The ids of keys or teams. A name that the asker may not know of stands for itself, and so for no one.
fn ids(field: &str, value: &Value, called: impl Fn(&str) -> Option<Vec<String>>) -> Result<Vec<String>, FieldError> {
    let ids = |name: String| called(&name).unwrap_or_else(|| vec![json::excerpt(&name, 100)]);
    Ok(list(field, value)?.into_iter().flat_map(ids).collect())
}

fn read<T: DeserializeOwned>(field: &str, value: &Value) -> Result<T, FieldError> {
    T::deserialize(value).map_err(|error| bad(field, error))
}

/// One value, or a list of them.
fn list<T: DeserializeOwned>(field: &str, value: &Value) -> Result<Vec<T>, FieldError> {
    if value.is_array() {
        read(field, value)
    } else {
        Ok(vec![read(field, value)?])
    }
}

fn bad(field: &str, error: impl ToString) -> FieldError {
    FieldError::new(format!("input.{field}"), json::excerpt(&error.to_string(), 300))
}
