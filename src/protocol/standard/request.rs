//! From the standard's requests to the engine's.

use serde::Deserialize;
use serde_with::{DisplayFromStr, PickFirst, serde_as};

use super::{A2aError, Version, wire};
use crate::message::{File, Message, Metadata, Part, Role};
use crate::protocol::{RequestContext, task_id};
use crate::task::{Input, Submission};

/// ProtoJSON, and a query string, may give a number or a flag as text.
pub(crate) type OrText = Option<PickFirst<(serde_with::Same, DisplayFromStr)>>;

#[derive(Deserialize)]
pub(crate) struct SendRequest {
    message: wire::Message,
    pub configuration: Option<Configuration>,
    metadata: Option<Metadata>,
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Configuration {
    #[serde_as(as = "OrText")]
    #[serde(alias = "history_length")]
    pub history_length: Option<i32>,
    #[serde(alias = "return_immediately")]
    return_immediately: Option<bool>,
    blocking: Option<bool>,
    #[serde(
        rename = "taskPushNotificationConfig",
        alias = "task_push_notification_config",
        alias = "pushNotificationConfig"
    )]
    pub push: Option<wire::PushConfig>,
}

#[serde_as]
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskRequest {
    pub id: String,
    #[serde_as(as = "OrText")]
    #[serde(default, alias = "history_length")]
    pub history_length: Option<i32>,
}

impl Configuration {
    pub(crate) fn waits(&self) -> bool {
        self.return_immediately != Some(true) && self.blocking != Some(false)
    }
}

impl SendRequest {
    pub(crate) fn submission(self, version: Version, context: &RequestContext) -> Result<Submission, A2aError> {
        let wire::Message {
            message_id,
            context_id,
            task_id: task,
            role,
            parts,
            metadata,
            ..
        } = self.message;
        if message_id.is_empty() || parts.is_empty() {
            return Err(A2aError::invalid(
                "params.message: `messageId` and `parts` may not be empty",
            ));
        }
        let role = match (role.as_str(), role.as_u64()) {
            (Some("user" | "ROLE_USER"), _) | (_, Some(1)) => Role::User,
            (Some("agent" | "ROLE_AGENT"), _) | (_, Some(2)) => Role::Assistant,
            _ => {
                let expected = version.either("user", "ROLE_USER");
                return Err(A2aError::invalid(format!("params.message.role: expected {expected}")));
            }
        };
        let parts = parts.into_iter().map(part).collect::<Result<_, _>>()?;
        let message = Message {
            role,
            parts,
            id: Some(message_id),
            metadata: metadata.unwrap_or_default(),
        };
        let mut metadata = self.metadata.unwrap_or_default();
        metadata.extend(message.metadata.clone());
        let task = given(task).as_deref().map(task_id).transpose()?;
        let mut input = Input {
            messages: vec![message],
            metadata,
        };
        // A task that goes on has its skill and its combo already.
        let skill = if task.is_some() {
            String::new()
        } else {
            context.address(None, &mut input)?
        };
        Ok(Submission {
            context: given(context_id),
            task,
            ..Submission::new(version.dialect(), skill, input)
        })
    }
}

/// In ProtoJSON, empty text is the same as none.
pub(crate) fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

pub(crate) fn count(name: &str, number: Option<i32>) -> Result<Option<usize>, A2aError> {
    number
        .map(usize::try_from)
        .transpose()
        .map_err(|_| A2aError::invalid(format!("{name} may not be negative")))
}

fn part(part: wire::Part) -> Result<Part, A2aError> {
    let wire::Part {
        text,
        data,
        raw,
        url,
        filename,
        media_type,
        file,
        ..
    } = part;
    let file = file.unwrap_or(wire::File {
        bytes: raw,
        uri: url,
        name: filename,
        mime_type: media_type,
    });
    let media_type = given(file.mime_type);
    let name = given(file.name);
    let file = match (text, data, file.bytes, file.uri) {
        (Some(text), None, None, None) => return Ok(Part::Text(text)),
        (None, Some(data), None, None) => return Ok(Part::Data(data)),
        (None, None, Some(bytes), None) => File::of_base64(&bytes, media_type.as_deref(), name)?,
        (None, None, None, Some(url)) => File::at_url(url, media_type.as_deref(), name)?,
        _ => {
            return Err(A2aError::invalid(
                "params.message.parts: a part holds exactly one of text, data and a file",
            ));
        }
    };
    Ok(Part::File(file))
}
