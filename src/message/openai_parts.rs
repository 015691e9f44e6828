//! Content in OpenAI's form, which OmniRoute's messages, the `system` option and tool results all take.

use serde::Deserialize;
use serde_json::Value;

use super::{BadFile, File, Part};
use crate::json::{self, FieldError};

#[derive(Deserialize)]
struct InPart {
    #[serde(alias = "content")]
    text: Option<String>,
    image_url: Option<ImageUrl>,
    file: Option<InFile>,
    data: Option<Value>,
    cache_control: Option<Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a URL, or an object with `url`")]
enum ImageUrl {
    Bare(String),
    Wrapped { url: String },
}

#[derive(Deserialize)]
struct InFile {
    /// A URL, or bare base64.
    file_data: String,
    filename: Option<String>,
}

/// `content` is text or a list of parts. `path` names it in an error.
pub(crate) fn read_content(path: &str, content: Value) -> Result<Vec<Part>, FieldError> {
    let list = match content {
        Value::String(text) => return Ok(vec![Part::Text(text)]),
        Value::Array(list) => list,
        _ => return Err(FieldError::new(path, "expected text or a list of parts")),
    };
    let mut parts = Vec::new();
    for (n, item) in list.into_iter().enumerate() {
        if let Value::String(text) = item {
            parts.push(Part::Text(text));
            continue;
        }
        let path = format!("{path}[{n}]");
        let mut part: InPart = json::parse(&path, item)?;
        let mark = part.cache_control.take();
        parts.push(part.read(&path)?);
        parts.extend(mark.map(Part::of_cache_control));
    }
    Ok(parts)
}

/// Whether a tool's result is a list of such parts, and not just a list.
pub(super) fn is_list_of_parts(content: &Value) -> bool {
    let is_part = |item: &Value| match item["type"].as_str() {
        Some("text") => item["text"].is_string(),
        Some(kind @ ("image_url" | "file")) => !item[kind].is_null(),
        _ => false,
    };
    content
        .as_array()
        .is_some_and(|list| !list.is_empty() && list.iter().all(is_part))
}

impl InPart {
    fn read(self, path: &str) -> Result<Part, FieldError> {
        let in_field = |field: &'static str| move |error: BadFile| FieldError::new(format!("{path}.{field}"), error);
        match self {
            Self { text: Some(text), .. } => Ok(Part::Text(text)),
            Self {
                image_url: Some(ImageUrl::Bare(url) | ImageUrl::Wrapped { url }),
                ..
            } => File::at_url(url, None, None)
                .map(Part::File)
                .map_err(in_field("image_url")),
            Self { file: Some(file), .. } => File::of_url_or_base64(file.file_data, None, file.filename)
                .map(Part::File)
                .map_err(in_field("file")),
            Self { data: Some(data), .. } => Ok(Part::Data(data)),
            _ => Err(FieldError::new(
                path,
                "a part has `text`, `image_url`, `file` or `data`",
            )),
        }
    }
}
