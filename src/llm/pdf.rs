//! How much a PDF holds. Providers bill each page as a picture and as text, so the file's length bounds nothing:
//! a few compressed kilobytes can be a hundred pages.

use std::borrow::Cow;

use memchr::memmem;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use serde::{Deserialize, Serialize};

/// Past these a PDF counts as unreadable, so that a small file cannot take much memory or time.
const MAX_STREAM_BYTES: usize = 8 << 20;
const MAX_INFLATED_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PdfSize {
    pub pages: u64,
    /// The bytes of text in all its streams.
    pub text_bytes: u64,
    /// The most text in one stream. Every page may show that same stream.
    pub longest_text: u64,
}

impl PdfSize {
    /// `None` if the file is encrypted, damaged, or packed in a way that is not read here.
    pub fn of(pdf: &[u8]) -> Option<Self> {
        if contains(pdf, "/Encrypt") {
            return None;
        }
        let mut size = Self::default();
        let mut objects = Vec::new();
        let mut inflated_bytes = 0;
        let mut rest = pdf;
        while let Some(stream) = next_stream(rest) {
            rest = stream.rest;
            objects.extend_from_slice(stream.before);
            if is_picture_or_font(stream.dictionary) {
                continue;
            }
            let content = unpack(&stream)?;
            inflated_bytes += content.len();
            if inflated_bytes > MAX_INFLATED_BYTES {
                return None;
            }
            if contains(stream.dictionary, "/ObjStm") {
                size.pages = size.pages.max(stated_pages(&content));
            } else if contains(&content, "BT") {
                size.add_text(string_bytes(&content));
            }
        }
        objects.extend_from_slice(rest);
        size.pages = size.pages.max(stated_pages(&objects));
        (size.pages > 0).then_some(size)
    }

    fn add_text(&mut self, bytes: u64) {
        self.text_bytes += bytes;
        self.longest_text = self.longest_text.max(bytes);
    }
}

struct Stream<'a> {
    /// All between the stream before and this one.
    before: &'a [u8],
    dictionary: &'a [u8],
    data: &'a [u8],
    rest: &'a [u8],
}

fn next_stream(pdf: &[u8]) -> Option<Stream<'_>> {
    let starts_a_stream = |at: &usize| pdf[..*at].trim_ascii_end().ends_with(b">>");
    let start = memmem::find_iter(pdf, b"stream").find(starts_a_stream)?;
    let before = &pdf[..start];
    let after = pdf[start + "stream".len()..].trim_ascii_start();
    let end = memmem::find(after, b"endstream")?;
    let dictionary = &before[memmem::rfind(before, b" obj").unwrap_or(0)..];
    Some(Stream { before, dictionary, data: &after[..end], rest: &after[end + "endstream".len()..] })
}

fn is_picture_or_font(dictionary: &[u8]) -> bool {
    let is_picture = contains(dictionary, "/Width") && contains(dictionary, "/Height");
    is_picture || ["/Length1", "/Type1C", "/CIDFontType0C", "/OpenType"].iter().any(|key| contains(dictionary, key))
}

fn unpack<'a>(stream: &Stream<'a>) -> Option<Cow<'a, [u8]>> {
    if !contains(stream.dictionary, "/Filter") {
        return Some(stream.data.into());
    }
    decompress_to_vec_zlib_with_limit(stream.data, MAX_STREAM_BYTES).ok().map(Cow::from)
}

/// The page tree's own count, or the number of page objects if that is more.
fn stated_pages(objects: &[u8]) -> u64 {
    let after = |key: &'static str| memmem::find_iter(objects, key).map(move |at| &objects[at + key.len()..]);
    let counted = after("/Count").filter_map(leading_number).max().unwrap_or(0);
    let is_page = |rest: &&[u8]| !rest.first().is_some_and(u8::is_ascii_alphanumeric);
    counted.max(after("/Page").filter(is_page).count() as u64)
}

fn leading_number(text: &[u8]) -> Option<u64> {
    let text = text.trim_ascii_start();
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(&text[..digits]).ok()?.parse::<u32>().ok().map(u64::from)
}

/// The bytes inside `(…)` and `<…>`, which is where a page's drawing commands hold its text.
fn string_bytes(commands: &[u8]) -> u64 {
    let mut total = 0;
    let mut depth = 0_u32;
    let mut in_hex = false;
    let mut bytes = commands.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' if depth > 0 => total += u64::from(bytes.next().is_some()),
            b'(' => depth += 1,
            b')' => depth = depth.saturating_sub(1),
            b'<' | b'>' if depth == 0 => in_hex = *byte == b'<',
            _ => total += u64::from(depth > 0 || in_hex),
        }
    }
    total
}

fn contains(bytes: &[u8], text: &str) -> bool {
    memmem::find(bytes, text.as_bytes()).is_some()
}

#[cfg(test)]
mod tests {
    use miniz_oxide::deflate::compress_to_vec_zlib;

    use super::*;

    fn packed(dictionary: &str, content: &str) -> Vec<u8> {
        let head = format!("5 0 obj\n<< {dictionary} /Filter /FlateDecode >>\nstream\r\n");
        [head.as_bytes(), &compress_to_vec_zlib(content.as_bytes(), 6), b"\nendstream\nendobj\n"].concat()
    }

    #[test]
    fn pages_and_text_are_found_inside_compressed_streams() {
        let tree = packed("/Type /ObjStm", "<< /Type /Pages /Count 90 >> << /Type /Page >>");
        let page = packed("", &format!("BT ({}) Tj <4142> Tj ET", "a".repeat(5000)));
        let picture = b"6 0 obj\n<< /Width 1 /Height 1 /Filter /DCTDecode >>\nstream\nBT (x)\nendstream".to_vec();
        let pdf = [b"%PDF-1.5\n".to_vec(), tree, page, picture].concat();
        assert_eq!(PdfSize::of(&pdf), Some(PdfSize { pages: 90, text_bytes: 5004, longest_text: 5004 }));
    }

    #[test]
    fn a_count_that_is_too_low_is_not_believed() {
        let pdf = format!("%PDF-1.4 << /Type /Pages /Count 1 >> {}", "<</Type/Page>>".repeat(7));
        assert_eq!(PdfSize::of(pdf.as_bytes()).unwrap().pages, 7);
    }

    #[test]
    fn a_file_that_cannot_be_read_has_no_size() {
        let page = b"%PDF-1.4 << /Type /Page >> ".to_vec();
        let encrypted = [page.clone(), b"/Encrypt 9 0 R".to_vec()].concat();
        let other_filter = [page.clone(), b"1 0 obj << /Filter /LZWDecode >> stream\nxx\nendstream".to_vec()].concat();
        let bomb = [page, packed("", &" ".repeat(MAX_STREAM_BYTES + 1))].concat();
        for pdf in [b"%PDF-1.4".to_vec(), encrypted, other_filter, bomb] {
            assert_eq!(PdfSize::of(&pdf), None);
        }
    }
}
