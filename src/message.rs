//! A conversation's messages, in the one form that every dialect and provider wire maps to.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Free-form JSON that belongs to a caller or a skill.
pub type Metadata = serde_json::Map<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub parts: Vec<Part>,
    /// The sender's `messageId`, in dialects that have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Text(String),
    /// Structured data. A model reads it as JSON text.
    Data(Value),
    /// In a request, always an image. A skill may answer with any file.
    File(File),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub source: FileSource,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileSource {
    Base64(String),
    /// Passed on to the provider; waypost never fetches it.
    Url(String),
}

impl Message {
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self { role, parts, id: None, metadata: Metadata::new() }
    }

    pub fn from_text(role: Role, text: impl Into<String>) -> Self {
        Self::new(role, vec![Part::Text(text.into())])
    }

    /// The text parts, joined by line breaks.
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::Data(_) | Part::File(_) => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }
}

/// A file in a request that is not an image waypost can pass on.
#[derive(Debug, thiserror::Error)]
pub enum BadImage {
    #[error("the media type `{0}` is not supported; send text, JSON data, or a PNG, JPEG, GIF or WebP image")]
    MediaType(String),
    #[error("{0}")]
    Malformed(&'static str),
}

pub const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

impl File {
    /// An image at a web or `data:` URL.
    pub fn image_at(url: String, media_type: Option<&str>) -> Result<Self, BadImage> {
        if let Some((media_type, data)) = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
            return Self::image_of(data, media_type);
        }
        if crate::net::web_url(&url).is_none() {
            return Err(BadImage::Malformed("expected an http, https or base64 data URL"));
        }
        Ok(Self { source: FileSource::Url(url), media_type: media_type.map(image_type).transpose()?, name: None })
    }

    /// An image from its bytes in base64, in either alphabet and padded or not, as ProtoJSON allows.
    pub fn image_of(base64: &str, media_type: &str) -> Result<Self, BadImage> {
        let media_type = Some(image_type(media_type)?);
        let plain = base64.trim_end_matches('=').replace('-', "+").replace('_', "/");
        let bytes =
            BASE64_STANDARD_NO_PAD.decode(plain).map_err(|_| BadImage::Malformed("the bytes are not base64"))?;
        Ok(Self { source: FileSource::Base64(BASE64_STANDARD.encode(bytes)), media_type, name: None })
    }

    /// Its own URL, or a `data:` one.
    pub fn url(&self) -> String {
        match &self.source {
            FileSource::Url(url) => url.clone(),
            FileSource::Base64(data) => {
                format!("data:{};base64,{data}", self.media_type.as_deref().unwrap_or("application/octet-stream"))
            }
        }
    }
}

fn image_type(given: &str) -> Result<String, BadImage> {
    let name = given.trim().to_lowercase().replace("image/jpg", "image/jpeg");
    if IMAGE_TYPES.contains(&name.as_str()) {
        Ok(name)
    } else {
        Err(BadImage::MediaType(crate::json::excerpt(given, 100)))
    }
}
