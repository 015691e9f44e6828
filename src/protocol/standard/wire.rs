//! The standard's objects. A field that only one version has is optional, and left out in the other.
//! The aliases are ProtoJSON's: a reader must take a field's name in the proto file too.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::message::Metadata;

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Task {
    pub kind: Option<&'static str>,
    pub id: String,
    pub context_id: String,
    pub status: Status,
    pub artifacts: Option<Vec<Artifact>>,
    pub history: Option<Vec<Message>>,
    pub metadata: Option<Metadata>,
}

#[skip_serializing_none]
#[derive(Serialize)]
pub(crate) struct Status {
    pub state: &'static str,
    pub message: Option<Message>,
    pub timestamp: String,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Artifact {
    pub artifact_id: String,
    pub name: Option<String>,
    pub parts: Vec<Part>,
}

/// A status update or an artifact update.
#[skip_serializing_none]
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Update {
    pub kind: Option<&'static str>,
    pub task_id: String,
    pub context_id: String,
    pub status: Option<Status>,
    pub r#final: Option<bool>,
    pub artifact: Option<Artifact>,
    pub append: Option<bool>,
    pub last_chunk: Option<bool>,
    pub metadata: Option<Metadata>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Message {
    pub kind: Option<String>,
    #[serde(alias = "message_id")]
    pub message_id: String,
    #[serde(alias = "context_id")]
    pub context_id: Option<String>,
    #[serde(alias = "task_id")]
    pub task_id: Option<String>,
    /// A name, or in ProtoJSON a number.
    pub role: Value,
    pub parts: Vec<Part>,
    pub metadata: Option<Metadata>,
}

#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Part {
    pub kind: Option<String>,
    pub text: Option<String>,
    pub data: Option<Value>,
    pub raw: Option<String>,
    pub url: Option<String>,
    pub filename: Option<String>,
    #[serde(alias = "media_type")]
    pub media_type: Option<String>,
    /// 0.3's form of the four fields above.
    pub file: Option<File>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct File {
    pub bytes: Option<String>,
    pub uri: Option<String>,
    pub name: Option<String>,
    pub mime_type: Option<String>,
}

#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PushConfig {
    pub id: Option<String>,
    #[serde(alias = "task_id")]
    pub task_id: Option<String>,
    pub url: Option<String>,
    pub token: Option<String>,
    pub authentication: Option<Authentication>,
    /// 0.3 nests all but the task's id here.
    pub push_notification_config: Option<Box<PushConfig>>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub(crate) struct Authentication {
    pub scheme: Option<String>,
    pub schemes: Option<Vec<String>>,
    pub credentials: Option<String>,
}
