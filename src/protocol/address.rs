//! Which skill a message is for. Standard A2A has no field for that, so there are several ways to say it.

use serde_json::Value;

use super::RequestContext;
use crate::json::{self, FieldError};
use crate::message::{Metadata, Part, Role};
use crate::skills::DEFAULT_SKILL;
use crate::task::{Input, SKILL_FIELDS, TaskError};

/// LiteLLM puts this before what its caller wrote.
const ROLE_LABEL: &str = "user: ";
const LONGEST_ID: usize = 100;

/// What the URL that was called stands for.
#[derive(Clone, Debug, Default)]
pub(crate) enum Endpoint {
    #[default]
    Main,
    Skill(String),
    Combo(String),
}

impl RequestContext {
    /// The skill that `input` is for: the one `named` by the dialect's own field, or by the metadata, or by the
    /// message's first word, or by the endpoint, or the one whose example the message is.
    ///
    /// A skill's id is taken off the front of the message, and a combo's endpoint adds its combo to the metadata.
    pub(crate) fn address(&self, named: Option<String>, input: &mut Input) -> Result<String, TaskError> {
        let named = match named {
            Some(skill) => Some(skill),
            None => named_in(&input.metadata)?,
        };
        let prefixed = self.take_prefix(input, named.as_deref());
        let skill = named.or(prefixed).unwrap_or_else(|| self.unnamed_skill(input));
        if let Endpoint::Combo(combo) = &self.endpoint
            && skill == DEFAULT_SKILL
        {
            let before = input.metadata.insert("combo".into(), combo.as_str().into());
            if before.is_some_and(|before| !before.is_null() && before != **combo) {
                let combo = json::excerpt(combo, LONGEST_ID);
                let problem = format!("this endpoint routes to `{combo}`; use /a2a for another combo");
                return Err(FieldError::new("metadata.combo", problem).into());
            }
        }
        Ok(skill)
    }

    /// Takes `health-report:` off the last message, unless another skill has been named.
    fn take_prefix(&self, input: &mut Input, named: Option<&str>) -> Option<String> {
        let message = input.messages.iter_mut().rfind(|message| message.role == Role::User)?;
        let Part::Text(text) = message.parts.first_mut()? else {
            return None;
        };
        let words = own_words(text);
        let colon = words[..words.floor_char_boundary(LONGEST_ID)].find(':')?;
        let id = &words[..colon];
        let skill = [id.to_owned(), id.to_lowercase()]
            .into_iter()
            .find(|id| self.engine.has_skill(id))?;
        if named.is_some_and(|named| named != skill) {
            return None;
        }
        *text = words[colon + 1..].trim_start().to_owned();
        Some(skill)
    }

    fn unnamed_skill(&self, input: &Input) -> String {
        let by_example = match &self.endpoint {
            Endpoint::Skill(skill) => Some(skill.as_str()),
            Endpoint::Combo(_) => None,
            // Whoever names a model wants its answer, even to "What can you do?".
            Endpoint::Main
                if ["model", "combo"]
                    .iter()
                    .any(|field| input.metadata.contains_key(*field)) =>
            {
                None
            }
            Endpoint::Main => only_text(input).and_then(|text| self.engine.skills.with_example(own_words(text))),
        };
        by_example.unwrap_or(DEFAULT_SKILL).to_owned()
    }
}

fn named_in(metadata: &Metadata) -> Result<Option<String>, FieldError> {
    let mut named = None;
    for field in SKILL_FIELDS {
        match metadata.get(field) {
            None | Some(Value::Null) => {}
            Some(Value::String(id)) if named.is_none_or(|first| first == id) => named = Some(id),
            Some(Value::String(_)) => {
                return Err(FieldError::new(
                    "metadata",
                    "`skill`, `skill_id` and `skillId` name different skills",
                ));
            }
            Some(_) => return Err(FieldError::new(format!("metadata.{field}"), "expected a skill's id")),
        }
    }
    Ok(named.cloned())
}

fn only_text(input: &Input) -> Option<&str> {
    let message = input.messages.last().filter(|message| message.role == Role::User)?;
    if let [Part::Text(text)] = message.parts.as_slice() {
        Some(text)
    } else {
        None
    }
}

fn own_words(text: &str) -> &str {
    text.strip_prefix(ROLE_LABEL).unwrap_or(text).trim_start()
}
