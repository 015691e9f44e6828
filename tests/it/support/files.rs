//! Tiny files in base64, each with the first bytes of its kind.

pub const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
pub const JPEG: &str = "/9j/4AAQSkZJRgABAQAAAQABAAD/2Q==";
pub const PDF: &str = "JVBERi0xLjQKMSAwIG9iago8PCAvVHlwZSAvUGFnZSA+PgplbmRvYmoKJSVFT0YK";
