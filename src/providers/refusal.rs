//! Sorts a provider's errors by what the router should do about them.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use serde_json::Value;

use super::{Failure, FailureKind, headers};

// These two shut a provider out for every caller, so they are never sought where a caller's words may be echoed.
const NO_MONEY: &[&str] = &[
    "insufficient_quota",
    "billing_hard_limit",
    "your credit balance",
    "insufficient balance",
    "insufficient credits",
];
const BAD_KEY: &[&str] = &[
    "api_key_invalid",
    "api key not valid",
    "incorrect api key",
    "unrecognizedclient",
    "invalidsignature",
    "expiredtoken",
];
/// A 403 or 404 that is about this prompt, not about the model.
const OF_THE_PROMPT: &[&str] = &["flagged", "moderation", "content policy", "guardrail", "the file", "image"];
const TOO_LONG: &[&str] = &[
    "context_length",
    "context length",
    "context window",
    "context size",
    "prompt is too long",
    "input is too long",
    "maximum prompt length",
    "exceeds the maximum number of tokens",
];
const RATE_LIMITED: &[&str] = &["rate_limit", "resource_exhausted", "throttlingexception"];

/// A reply whose status is not a success.
pub(super) fn of_status(status: StatusCode, headers: &HeaderMap, body: &[u8], now: Timestamp) -> Failure {
    let parsed: Value = serde_json::from_slice(body).unwrap_or_default();
    let outer = parsed.get(0).unwrap_or(&parsed);
    let error = outer.get("error").unwrap_or(outer);
    let aws_type = headers.get("x-amzn-errortype").and_then(|kind| kind.to_str().ok());
    let words = outer.to_string().to_lowercase();
    let kind = match status.as_u16() {
        401 => FailureKind::Unauthorized,
        400 | 403 if declares(error, aws_type, BAD_KEY) => FailureKind::Unauthorized,
        402 => FailureKind::OutOfMoney,
        400 | 403 | 429 if declares(error, aws_type, NO_MONEY) => FailureKind::OutOfMoney,
        429 => FailureKind::RateLimited { wait: headers::retry_after(headers, now).or_else(|| gemini_wait(error)) },
        403 | 404 if !mentions(&words, OF_THE_PROMPT) => FailureKind::ModelRefused,
        413 => FailureKind::ContextTooLong,
        400 | 422 if mentions(&words, TOO_LONG) => FailureKind::ContextTooLong,
        // 424 is Bedrock's word for a failure of the model behind it.
        408 | 424 => FailureKind::Unavailable,
        400..500 => FailureKind::BadRequest,
        _ => FailureKind::Unavailable,
    };
    let message = match (kind, message(error)) {
        // These messages quote parts of the key, which no search for the whole key would find.
        (FailureKind::Unauthorized, _) => format!("HTTP {}: the provider refused its key", status.as_u16()),
        (_, Some(text)) => format!("HTTP {}: {text}", status.as_u16()),
        (_, None) => format!("HTTP {status}"),
    };
    Failure::new(kind, message)
}

/// An error inside a 200.
pub(super) fn in_stream(error: &Value) -> Failure {
    let words = error.to_string().to_lowercase();
    let kind = if declares(error, None, NO_MONEY) {
        FailureKind::OutOfMoney
    } else if declares(error, None, RATE_LIMITED) || error["code"] == 429 {
        FailureKind::RateLimited { wait: gemini_wait(error) }
    } else if mentions(&words, TOO_LONG) {
        FailureKind::ContextTooLong
    } else {
        FailureKind::Unavailable
    };
    Failure::new(kind, format!("error in the stream: {}", message(error).unwrap_or("no reason given")))
}

fn message(error: &Value) -> Option<&str> {
    [error, &error["message"], &error["Message"], &error["detail"]].into_iter().find_map(Value::as_str)
}

/// Gemini words every limit like a billing problem, and gives a short delay even for a daily one.
fn gemini_wait(error: &Value) -> Option<Duration> {
    let details = error["details"].as_array()?;
    let violations = details.iter().filter_map(|detail| detail["violations"].as_array()).flatten();
    if violations.filter_map(|violation| violation["quotaId"].as_str()).any(|id| id.contains("PerDay")) {
        return Some(Duration::from_secs(15 * 60));
    }
    details.iter().find_map(|detail| headers::duration(detail["retryDelay"].as_str()?))
}

/// Whether one of the error's codes, or its message, begins with one of `phrases`.
fn declares(error: &Value, aws_type: Option<&str>, phrases: &[&str]) -> bool {
    let reasons = error["details"].as_array().into_iter().flatten().map(|detail| &detail["reason"]);
    let codes =
        ["code", "type", "status"].map(|field| &error[field]).into_iter().chain(reasons).filter_map(Value::as_str);
    codes
        .chain(aws_type)
        .chain(message(error))
        .map(str::to_lowercase)
        .any(|text| phrases.iter().any(|phrase| text.starts_with(phrase)))
}

fn mentions(words: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| words.contains(phrase))
}
