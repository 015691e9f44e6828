//! The params of OmniRoute's methods.

use serde::Deserialize;
use serde_json::Value;

use crate::json::{self, FieldError};
use crate::message::{File, Message, Metadata, Part, Role};
use crate::skills::DEFAULT_SKILL;
use crate::task::{Dialect, Input, Submission};

#[derive(Deserialize, utoipa::ToSchema)]
pub struct SendParams {
    pub(super) skill: Option<String>,
    messages: Option<Vec<InMessage>>,
    /// In place of `messages`.
    message: Option<InMessage>,
    #[schema(value_type = Option<Object>)]
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TaskSendParams {
    skill_id: String,
    input: Option<Metadata>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Lookup {
    pub task_id: String,
}

#[derive(Deserialize, utoipa::ToSchema)]
struct InMessage {
    role: Option<String>,
    /// Text, or a list of OpenAI-style text and image parts.
    content: Option<Value>,
    parts: Option<Value>,
}

#[derive(Deserialize)]
struct InPart {
    #[serde(alias = "content")]
    text: Option<String>,
    image_url: Option<ImageUrl>,
    data: Option<Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a URL, or an object with `url`")]
enum ImageUrl {
    Bare(String),
    Wrapped { url: String },
}

impl SendParams {
    /// With the skill that the params name, or else `default_skill`.
    pub fn submission(self, default_skill: &str) -> Result<Submission, FieldError> {
        let messages = match (self.messages.filter(|messages| !messages.is_empty()), self.message) {
            (Some(messages), _) => read_all("params.messages", messages)?,
            (None, Some(message)) => vec![message.read("params.message")?],
            (None, None) => {
                let problem = r#"give at least one message, as [{"role":"user","content":"…"}]"#;
                return Err(FieldError::new("params.messages", problem));
            }
        };
        let input = Input { messages, metadata: self.metadata.unwrap_or_default() };
        Ok(Submission::new(Dialect::OmniRoute, self.skill.as_deref().unwrap_or(default_skill), input))
    }
}

impl TaskSendParams {
    pub fn submission(self) -> Result<Submission, FieldError> {
        let mut metadata = self.input.unwrap_or_default();
        let messages = match (metadata.shift_remove("messages"), metadata.shift_remove("prompt")) {
            (Some(messages), _) => read_all("params.input.messages", json::parse("params.input.messages", messages)?)?,
            (None, Some(prompt)) => {
                vec![Message::from_text(Role::User, json::parse::<String>("params.input.prompt", prompt)?)]
            }
            (None, None) => Vec::new(),
        };
        if self.skill_id == DEFAULT_SKILL {
            metadata.insert("dry_run".into(), true.into());
        }
        Ok(Submission::new(Dialect::OmniRoute, self.skill_id, Input { messages, metadata }))
    }
}

fn read_all(path: &str, messages: Vec<InMessage>) -> Result<Vec<Message>, FieldError> {
    messages.into_iter().enumerate().map(|(n, message)| message.read(&format!("{path}[{n}]"))).collect()
}

impl InMessage {
    fn read(self, path: &str) -> Result<Message, FieldError> {
        let role = match self.role.as_deref().unwrap_or("user") {
            "" | "user" => Role::User,
            "system" | "developer" => Role::System,
            "assistant" | "agent" => Role::Assistant,
            _ => return Err(FieldError::new(format!("{path}.role"), "expected user, assistant or system")),
        };
        let parts = match self.content.or(self.parts) {
            Some(Value::String(text)) => vec![Part::Text(text)],
            Some(Value::Array(parts)) => {
                let read =
                    parts.into_iter().enumerate().map(|(n, part)| read_part(&format!("{path}.content[{n}]"), part));
                read.collect::<Result<_, _>>()?
            }
            _ => return Err(FieldError::new(format!("{path}.content"), "expected text or a list of parts")),
        };
        Ok(Message::new(role, parts))
    }
}

fn read_part(path: &str, part: Value) -> Result<Part, FieldError> {
    if let Value::String(text) = part {
        return Ok(Part::Text(text));
    }
    match json::parse(path, part)? {
        InPart { text: Some(text), .. } => Ok(Part::Text(text)),
        InPart { image_url: Some(ImageUrl::Bare(url) | ImageUrl::Wrapped { url }), .. } => File::image_at(url, None)
            .map(Part::File)
            .map_err(|error| FieldError::new(format!("{path}.image_url"), error)),
        InPart { data: Some(data), .. } => Ok(Part::Data(data)),
        _ => Err(FieldError::new(path, "a part has `text`, `image_url` or `data`")),
    }
}
