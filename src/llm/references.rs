//! What a field that is passed on unread may bring into a prompt from elsewhere.

use serde_json::{Map, Value};

use super::Extra;

/// The types of the parts that hold audio or video.
pub(crate) const RECORDINGS: [&str; 4] = ["input_audio", "audio_url", "input_video", "video_url"];
/// Each of these names something that a provider keeps in an account.
const STORED_IDS: [&str; 8] = [
    "cached_content",
    "container",
    "container_id",
    "file_id",
    "file_ids",
    "library_ids",
    "tunnel_id",
    "vector_store_ids",
];
/// These need no id. One lists the account's files, and the others open the container of any session that a caller names.
const TOOLS_WITH_STORAGE: [&str; 3] = ["openrouter:files", "openrouter:bash", "openrouter:shell"];
/// Moonshot's uploads, and the buckets that Vertex and Bedrock read in the account's name.
const STORAGE_SCHEMES: [&str; 3] = ["ms", "gs", "s3"];
/// These hold a model's or a caller's own data, in which no provider looks for ids.
const FREE_FORM: [&str; 6] = [
    "arguments",
    "input",
    "input_examples",
    "input_schema",
    "metadata",
    "parameters",
];

impl Extra {
    pub(crate) fn names_stored_data(&self) -> bool {
        self.has_object(is_reference)
    }

    /// Whether it holds a picture, a document or a recording, whose tokens its bytes do not bound.
    pub(crate) fn holds_media(&self) -> bool {
        self.has_object(is_media)
    }

    /// Whether it, or an object at any depth in it, passes `test`.
    pub(crate) fn has_object(&self, test: fn(&Map<String, Value>) -> bool) -> bool {
        self.fields().is_some_and(|fields| any_object(fields, test))
    }
}

/// Whether one field at the top of a request refers to data that a provider stores.
pub(crate) fn names_stored_data(name: &str, value: &Value) -> bool {
    is_stored_id(name, value) || (!FREE_FORM.contains(&name) && any_within(value, is_reference))
}

fn is_reference(fields: &Map<String, Value>) -> bool {
    let kind = fields.get("type").and_then(Value::as_str).unwrap_or_default();
    // The id of a file that Claude's code wrote is only a label when it comes back.
    if kind.ends_with("code_execution_output") {
        return false;
    }
    let is_own_skill = fields.contains_key("skill_id") && kind != "anthropic";
    is_own_skill || TOOLS_WITH_STORAGE.contains(&kind) || fields.iter().any(|(name, value)| is_stored_id(name, value))
}

fn is_stored_id(name: &str, value: &Value) -> bool {
    match name {
        "audio" | "container" if value["id"].is_string() => true,
        "url" | "data" | "audio_url" | "video_url" => value.as_str().is_some_and(is_storage_url),
        _ => STORED_IDS.contains(&name) && (value.is_string() || value[0].is_string()),
    }
}

fn is_storage_url(text: &str) -> bool {
    let Some((scheme, _)) = text.trim_start().split_once("://") else {
        return false;
    };
    STORAGE_SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(scheme))
}

fn is_media(fields: &Map<String, Value>) -> bool {
    let kind = fields.get("type").and_then(Value::as_str).unwrap_or_default();
    let source = fields.get("source").and_then(|source| source["type"].as_str());
    let mut files = ["image_url", "file_url", "file_data"]
        .into_iter()
        .filter_map(|name| fields.get(name));
    matches!(source, Some("url" | "file" | "base64"))
        || kind == "image_generation_call"
        || files.any(|file| file.is_string() || file["url"].is_string())
}

fn any_object(fields: &Map<String, Value>, test: fn(&Map<String, Value>) -> bool) -> bool {
    // The `parameters` of OpenRouter's tools are no schema. They are settings, which may hold more tools.
    let kind = fields.get("type").and_then(Value::as_str).unwrap_or_default();
    let is_read = |name: &str| kind.starts_with("openrouter:") || !FREE_FORM.contains(&name);
    let mut inner = fields.iter().filter(|(name, _)| is_read(name));
    test(fields) || inner.any(|(_, value)| any_within(value, test))
}

fn any_within(value: &Value, test: fn(&Map<String, Value>) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| any_within(item, test)),
        Value::Object(fields) => any_object(fields, test),
        _ => false,
    }
}
