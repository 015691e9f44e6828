//! A finished span, and its bytes in OTLP's protobuf. The field numbers are those of `opentelemetry-proto`.

use jiff::Timestamp;

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const WITH_LENGTH: u64 = 2;
const STATUS_ERROR: u64 = 2;

pub(crate) struct Span {
    pub trace_id: [u8; 16],
    pub id: [u8; 8],
    pub parent_id: Option<[u8; 8]>,
    pub name: String,
    pub kind: SpanKind,
    pub start: Timestamp,
    pub end: Timestamp,
    pub attributes: Vec<(&'static str, Attribute)>,
    pub error: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum SpanKind {
    Server = 2,
    Client = 3,
}

pub(crate) enum Attribute {
    Text(String),
    Count(u64),
    Number(f64),
    Texts(Vec<String>),
}

/// The fields of one protobuf message.
#[derive(Default)]
struct Message(Vec<u8>);

impl Span {
    /// As one entry of `ScopeSpans.spans`, so that the bytes of many spans can simply be joined.
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut span = Message::default();
        span.bytes(1, self.trace_id);
        span.bytes(2, self.id);
        if let Some(parent_id) = self.parent_id {
            span.bytes(4, parent_id);
        }
        span.bytes(5, &self.name);
        span.varint(6, self.kind as u64);
        span.fixed(7, self.start.as_nanosecond() as u64);
        span.fixed(8, self.end.as_nanosecond() as u64);
        for (name, value) in &self.attributes {
            span.bytes(9, key_value(name, value));
        }
        if let Some(error) = &self.error {
            let mut status = Message::of(2, error);
            status.varint(3, STATUS_ERROR);
            span.bytes(15, status);
        }
        Message::of(2, span).0
    }
}

/// An `ExportTraceServiceRequest` with the encoded `spans` of one resource.
pub(super) fn export_request(resource_attributes: &[(String, String)], spans: &[u8]) -> Vec<u8> {
    let mut resource = Message::default();
    for (name, value) in resource_attributes {
        resource.bytes(1, key_value(name, &Attribute::Text(value.clone())));
    }
    let mut library = Message::of(1, "waypost");
    library.bytes(2, env!("CARGO_PKG_VERSION"));
    let mut scope_spans = Message::of(1, library);
    scope_spans.0.extend(spans);
    let mut resource_spans = Message::of(1, resource);
    resource_spans.bytes(2, scope_spans);
    Message::of(1, resource_spans).0
}

fn key_value(name: &str, attribute: &Attribute) -> Message {
    let mut value = Message::default();
    match attribute {
        Attribute::Text(text) => value.bytes(1, text),
        Attribute::Count(count) => value.varint(3, *count),
        Attribute::Number(number) => value.fixed(4, number.to_bits()),
        Attribute::Texts(texts) => {
            let mut list = Message::default();
            texts.iter().for_each(|text| list.bytes(1, Message::of(1, text)));
            value.bytes(5, list);
        }
    }
    let mut pair = Message::of(1, name);
    pair.bytes(2, value);
    pair
}

impl Message {
    fn of(field: u64, bytes: impl AsRef<[u8]>) -> Self {
        let mut message = Self::default();
        message.bytes(field, bytes);
        message
    }

    fn bytes(&mut self, field: u64, bytes: impl AsRef<[u8]>) {
        self.push_varint(field << 3 | WITH_LENGTH);
        self.push_varint(bytes.as_ref().len() as u64);
        self.0.extend(bytes.as_ref());
    }

    fn varint(&mut self, field: u64, value: u64) {
        self.push_varint(field << 3 | VARINT);
        self.push_varint(value);
    }

    fn fixed(&mut self, field: u64, value: u64) {
        self.push_varint(field << 3 | FIXED_64);
        self.0.extend(value.to_le_bytes());
    }

    fn push_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
