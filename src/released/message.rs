//! The released ways to make a file, which take only images.

use crate::message::{BadImage, File};

impl File {
    /// An image at a web or `data:` URL.
    pub fn image_at(url: String, media_type: Option<&str>) -> Result<Self, BadImage> {
        only_image(Self::at_url(url, media_type, None)?)
    }

    /// An image from its bytes in base64, in either alphabet and padded or not, as ProtoJSON allows.
    pub fn image_of(base64: &str, media_type: &str) -> Result<Self, BadImage> {
        only_image(Self::of_base64(base64, Some(media_type), None)?)
    }
}

fn only_image(file: File) -> Result<File, BadImage> {
    match &file.media_type {
        Some(media_type) if !file.is_image() => Err(BadImage::MediaType(media_type.clone())),
        _ => Ok(file),
    }
}
