//! The cause of each error in `tests/fixtures/provider-errors.jsonl`.

use std::collections::HashMap;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{assert_none_wrong, decoded, rows, wire_of};
use crate::catalog::Quirks;
use crate::providers::{Blame, Cause, Parameter, refusal};

const ROWS: &str = include_str!("../../../tests/fixtures/provider-errors.jsonl");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    provider: String,
    /// With 200, the body is the stream that holds the error.
    status: u16,
    #[serde(default)]
    headers: HashMap<String, String>,
    body: String,
    cause: String,
    parameter: Option<Parameter>,
    limit: Option<u64>,
    wait_seconds: Option<u64>,
    source: String,
}

impl Row {
    fn expected(&self) -> Cause {
        match self.cause.as_str() {
            "invalid" => Cause::Invalid,
            "context_too_long" => Cause::ContextTooLong,
            "too_large" => Cause::TooLarge,
            "cap_too_large" => Cause::CapTooLarge { limit: self.limit },
            "parameter" => Cause::Parameter(self.parameter.unwrap()),
            "filtered" => Cause::Filtered,
            "cap_spent" => Cause::CapSpent,
            "intercepted" => Cause::Intercepted,
            "bad_key" => Cause::BadKey,
            "no_money" => Cause::NoMoney,
            "model_refused" => Cause::ModelRefused,
            "rate_limited" => Cause::RateLimited {
                wait: self.wait_seconds.map(Duration::from_secs),
            },
            "unavailable" => Cause::Unavailable,
            "wrong_url" => Cause::WrongUrl,
            other => panic!("`{other}` is not a cause"),
        }
    }

    fn message(&self) -> String {
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let places = [&body["error"]["message"], &body["error"], &body["message"]];
        places
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or(&self.body)
            .to_owned()
    }

    fn found(&self) -> Option<Cause> {
        let body = self.body.as_bytes();
        if self.status == 200 {
            let decoder = decoded(wire_of(&self.provider), Quirks::default(), body, usize::MAX);
            return Some(decoder.transcript.progress.ending.clone()?.err()?.cause);
        }
        let status = StatusCode::from_u16(self.status).unwrap();
        let headers = HeaderMap::try_from(&self.headers).unwrap();
        Some(refusal::of_status(status, &headers, body, Timestamp::UNIX_EPOCH).cause)
    }
}

#[test]
fn each_error_is_given_its_cause() {
    let mut wrong = Vec::new();
    for row in rows::<Row>(ROWS) {
        let found = row.found();
        if found != Some(row.expected()) {
            wrong.push(format!(
                "{found:?}, not {:?}: {} {} ({})",
                row.expected(),
                row.status,
                row.body,
                row.source
            ));
        }
    }
    assert_none_wrong(&wrong);
}

#[test]
fn no_error_is_believed_when_a_caller_has_its_words_quoted() {
    let mut wrong = Vec::new();
    for row in rows::<Row>(ROWS) {
        let as_a_value = format!("Cannot read '{}'", row.body);
        let as_a_field = format!("{}: Extra inputs are not permitted", row.message());
        for message in [as_a_value, as_a_field] {
            let cause = cause_of_bad_request(&message);
            if cause.blame() != Blame::Request {
                wrong.push(format!("{cause:?}: {message}"));
            }
        }
    }
    assert_none_wrong(&wrong);
}

fn cause_of_bad_request(message: &str) -> Cause {
    let body = json!({"error": {"type": "invalid_request_error", "message": message}}).to_string();
    refusal::of_status(
        StatusCode::BAD_REQUEST,
        &HeaderMap::new(),
        body.as_bytes(),
        Timestamp::UNIX_EPOCH,
    )
    .cause
}
