//! How much a PDF holds. Providers bill each page as a picture and as text, so the file's length bounds nothing:
//! a few compressed kilobytes can be a hundred pages.
//!
//! The file is scanned and not parsed, since a worst case needs only its pages and the bytes of its text.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use memchr::memmem;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use serde::{Deserialize, Serialize};

/// Past these a PDF counts as unreadable, so that a small request cannot take much memory or time.
const MAX_STREAM_BYTES: usize = 8 << 20;
const MAX_INFLATED_BYTES: usize = 32 << 20;
const MAX_REMEMBERED: usize = 32;
/// How TrueType, OpenType, Type 1 and compact fonts begin.
const FONT_MARKS: [&[u8]; 7] = [b"\0\x01\0\0", b"true", b"ttcf", b"OTTO", b"%!", b"\x80\x01", b"\x01\0"];

/// The last files that were measured, by their digest. A request is read when it is checked, when its budget is held
/// and when it is run, and a conversation sends the same file again with every turn.
static MEASURED: Mutex<VecDeque<(String, Option<PdfSize>)>> = Mutex::new(VecDeque::new());

/// Measures the PDFs of one request, which share one allowance for unpacking.
pub(crate) struct PdfMeter {
    bytes_left: usize,
}

impl Default for PdfMeter {
    fn default() -> Self {
        Self {
            bytes_left: MAX_INFLATED_BYTES,
        }
    }
}

impl PdfMeter {
    /// `None` if the file is encrypted, damaged, packed in a way that is not read here, or beyond the allowance.
    pub(crate) fn measure(&mut self, digest: String, pdf: &[u8]) -> Option<PdfSize> {
        let mut measured = MEASURED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, size)) = measured.iter().find(|(known, _)| *known == digest) {
            return *size;
        }
        let had_whole_allowance = self.bytes_left == MAX_INFLATED_BYTES;
        let size = PdfSize::of(pdf, self);
        if size.is_some() || had_whole_allowance {
            measured.truncate(MAX_REMEMBERED - 1);
            measured.push_front((digest, size));
        }
        size
    }

    fn unpack<'a>(&mut self, stream: &Stream<'a>) -> Option<Cow<'a, [u8]>> {
        if !contains(stream.dictionary, "/Filter") {
            return Some(stream.data.into());
        }
        let unpacked = decompress_to_vec_zlib_with_limit(stream.data, MAX_STREAM_BYTES.min(self.bytes_left));
        let bytes = unpacked.as_ref().map_or_else(|error| error.output.len(), Vec::len);
        self.bytes_left = self.bytes_left.saturating_sub(bytes);
        unpacked.ok().map(Cow::from)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PdfSize {
    pub pages: u64,
    /// The bytes of text in all its streams.
    pub text_bytes: u64,
    /// The most text in one stream. Every page may show that same stream.
    pub longest_text: u64,
}

impl PdfSize {
    fn of(pdf: &[u8], meter: &mut PdfMeter) -> Option<Self> {
        if contains(pdf, "/Encrypt") {
            return None;
        }
        let mut size = Self::default();
        let mut objects = Vec::new();
        let mut rest = pdf;
        while let Some(stream) = next_stream(rest) {
            rest = stream.rest;
            objects.extend_from_slice(stream.before);
            if is_picture(stream.dictionary) {
                continue;
            }
            let content = meter.unpack(&stream)?;
            if contains(stream.dictionary, "/ObjStm") {
                size.pages = size.pages.max(stated_pages(&content));
            } else if contains(&content, "BT") && !is_font(stream.dictionary, &content) {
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
    Some(Stream {
        before,
        dictionary,
        data: &after[..end],
        rest: &after[end + "endstream".len()..],
    })
}

fn is_picture(dictionary: &[u8]) -> bool {
    after_each(dictionary, "/Subtype").any(|value| starts_with_name(value, "/Image"))
}

fn is_font(dictionary: &[u8], content: &[u8]) -> bool {
    let claims_to_be = ["/Length1", "/Type1C", "/CIDFontType0C", "/OpenType"]
        .iter()
        .any(|key| contains(dictionary, key));
    claims_to_be && FONT_MARKS.iter().any(|mark| content.starts_with(mark))
}

/// The page tree's own count, or the number of page objects if that is more.
fn stated_pages(objects: &[u8]) -> u64 {
    let pages = after_each(objects, "/Type")
        .filter(|value| starts_with_name(value, "/Page"))
        .count();
    page_tree_count(objects).max(pages as u64)
}

/// Bookmarks have a `/Count` too, so only one in a dictionary of the type `/Pages` is taken.
fn page_tree_count(objects: &[u8]) -> u64 {
    const MAX_NESTING: usize = 64;
    let mut most = 0;
    // For each dictionary that is open, whether it is of that type, and its count.
    let mut open: Vec<(bool, u64)> = Vec::new();
    let mut rest = objects;
    while let Some(at) = memchr::memchr3(b'<', b'>', b'/', rest) {
        let token = &rest[at..];
        rest = &token[1..];
        if token.starts_with(b"<<") {
            open.truncate(MAX_NESTING);
            open.push((false, 0));
            rest = &token[2..];
        } else if token.starts_with(b">>") {
            most = open
                .pop()
                .filter(|(is_tree, _)| *is_tree)
                .map_or(most, |(_, count)| count.max(most));
            rest = &token[2..];
        } else if let Some((is_tree, count)) = open.last_mut() {
            *is_tree |= token
                .strip_prefix(b"/Type")
                .is_some_and(|value| starts_with_name(value, "/Pages"));
            *count = token.strip_prefix(b"/Count").and_then(leading_number).unwrap_or(*count);
        }
    }
    most
}

fn after_each<'a>(bytes: &'a [u8], key: &'static str) -> impl Iterator<Item = &'a [u8]> {
    memmem::find_iter(bytes, key).map(move |at| &bytes[at + key.len()..])
}

fn starts_with_name(bytes: &[u8], name: &str) -> bool {
    let rest = bytes.trim_ascii_start().strip_prefix(name.as_bytes());
    rest.is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphanumeric))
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

    fn size_of(pdf: &[u8]) -> Option<PdfSize> {
        PdfSize::of(pdf, &mut PdfMeter::default())
    }

    fn packed(dictionary: &str, content: &str) -> Vec<u8> {
        let head = format!("5 0 obj\n<< {dictionary} /Filter /FlateDecode >>\nstream\r\n");
        [
            head.as_bytes(),
            &compress_to_vec_zlib(content.as_bytes(), 6),
            b"\nendstream\nendobj\n",
        ]
        .concat()
    }

    #[test]
    fn pages_and_text_are_found_inside_compressed_streams() {
        let tree = packed("/Type /ObjStm", "<< /Type /Pages /Count 90 >> << /Type /Page >>");
        let page = packed("", &format!("BT ({}) Tj <4142> Tj ET", "a".repeat(5000)));
        let picture = b"6 0 obj\n<< /Subtype/Image /Filter /DCTDecode >>\nstream\nBT (x)\nendstream".to_vec();
        let pdf = [b"%PDF-1.5\n".to_vec(), tree, page, picture].concat();
        assert_eq!(
            size_of(&pdf),
            Some(PdfSize {
                pages: 90,
                text_bytes: 5004,
                longest_text: 5004
            })
        );
    }

    #[test]
    fn a_count_that_is_too_low_is_not_believed() {
        let pdf = format!("%PDF-1.4 << /Type /Pages /Count 1 >> {}", "<</Type/Page>>".repeat(7));
        assert_eq!(size_of(pdf.as_bytes()).unwrap().pages, 7);
    }

    #[test]
    fn an_outlines_count_is_not_one_of_pages() {
        let pdf = b"%PDF-1.4 << /Type /Outlines /Count 500 >> << /Count 3 /Resources << >> /Type/Pages >>";
        assert_eq!(size_of(pdf).unwrap().pages, 3);
    }

    #[test]
    fn text_is_not_hidden_by_the_keys_of_a_picture_or_a_font() {
        for keys in ["/Width 1 /Height 1", "/Length1 9"] {
            let pdf = [b"%PDF-1.4 << /Type /Page >> ".to_vec(), packed(keys, "BT (abc) Tj ET")].concat();
            assert_eq!(size_of(&pdf).unwrap().text_bytes, 3, "{keys}");
        }
    }

    #[test]
    fn the_files_of_a_request_share_one_allowance_and_each_is_unpacked_once() {
        let pdf = [b"%PDF-1.4 << /Type /Page >> ".to_vec(), packed("", &" ".repeat(600))].concat();
        let mut meter = PdfMeter { bytes_left: 1000 };
        let is_measured = ["first", "second", "first"].map(|digest| meter.measure(digest.into(), &pdf).is_some());
        assert_eq!(is_measured, [true, false, true]);
    }

    #[test]
    fn a_file_that_cannot_be_read_has_no_size() {
        let page = b"%PDF-1.4 << /Type /Page >> ".to_vec();
        let encrypted = [page.clone(), b"/Encrypt 9 0 R".to_vec()].concat();
        let other_filter = [
            page.clone(),
            b"1 0 obj << /Filter /LZWDecode >> stream\nxx\nendstream".to_vec(),
        ]
        .concat();
        let bomb = [page, packed("", &" ".repeat(MAX_STREAM_BYTES + 1))].concat();
        for pdf in [b"%PDF-1.4".to_vec(), encrypted, other_filter, bomb] {
            assert_eq!(size_of(&pdf), None);
        }
    }
}
