//! Finds the cause of a provider's error: from its body first, and from its status second. The rules are data in
//! `catalog/errors.toml`.

use std::sync::LazyLock;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{CallError, Cause, headers};

const DATA: &str = include_str!("../../catalog/errors.toml");
/// Gemini gives a short delay even for a limit that lasts all day.
const DAILY_LIMIT_WAIT: Duration = Duration::from_secs(15 * 60);
/// Where Anthropic, OpenRouter and Azure put a code that says more than the outer one.
const NESTED_CODES: [&str; 4] = [
    "/details/error_code",
    "/metadata/error_type",
    "/metadata/reason",
    "/innererror/code",
];

/// A test reads the same data, so a fault in it cannot reach a release.
static RULES: LazyLock<Rules> = LazyLock::new(|| toml::from_str(DATA).unwrap_or_default());

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rules {
    rule: Vec<Rule>,
}

/// `catalog/README.md` describes the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    cause: Cause,
    wait_seconds: Option<u64>,
    #[serde(default)]
    status: Vec<u16>,
    #[serde(default)]
    codes: Vec<String>,
    #[serde(default)]
    starts: Vec<String>,
    #[serde(default)]
    contains: Vec<String>,
    #[serde(default)]
    and_contains: Vec<String>,
    #[serde(default)]
    unless: Vec<String>,
}

/// What an error says, in lower case.
struct Evidence {
    status: u16,
    codes: Vec<String>,
    message: String,
    wait: Option<Duration>,
}

/// A reply whose status is not a success.
pub(super) fn of_status(status: StatusCode, headers: &HeaderMap, body: &[u8], now: Timestamp) -> CallError {
    let code = status.as_u16();
    let wait = headers::retry_after(headers, now);
    if body.trim_ascii_start().starts_with(b"<") {
        return of_page(status, wait);
    }
    let parsed = serde_json::from_slice(body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(body).trim()));
    let outer = parsed.get(0).unwrap_or(&parsed);
    let mut evidence = Evidence::of(code, outer);
    let aws_type = headers.get("x-amzn-errortype").and_then(|kind| kind.to_str().ok());
    evidence
        .codes
        .extend(aws_type.and_then(|kind| kind.split(':').next()).map(str::to_lowercase));
    evidence.wait = wait.or(evidence.wait);
    let cause = match evidence.cause() {
        // Providers refuse a model in JSON. Bare words such as "Access denied" come from something in front of them.
        Cause::ModelRefused if code == 403 && parsed.is_string() && evidence.codes.is_empty() => Cause::Intercepted,
        cause => cause,
    };
    let message = match (cause, message(outer)) {
        // These messages quote parts of the key, which no search for the whole key would find.
        (Cause::BadKey, _) => format!("HTTP {code}: the provider refused its key"),
        (Cause::WrongUrl, _) => wrong_url(status),
        (_, Some(text)) => format!("HTTP {code}: {text}"),
        (_, None) => format!("HTTP {status}"),
    };
    CallError::new(cause, message)
}

/// An error inside a 200. `event` is the error, or holds it under `error`.
pub(super) fn in_stream(event: &Value) -> CallError {
    let error = inner(event);
    let numbers = ["code", "status", "status_code", "http_status_code"].map(|field| as_status(&error[field]));
    let status = numbers.into_iter().flatten().next().unwrap_or(200);
    let cause = match Evidence::of(status, event).cause() {
        // The address answered with a stream, so it is the right one.
        Cause::WrongUrl => Cause::Invalid,
        cause => cause,
    };
    let reason = match cause {
        Cause::BadKey => "the provider refused its key".into(),
        _ => message(event).unwrap_or_else(|| "no reason given".into()),
    };
    CallError::new(cause, format!("error in the stream: {reason}"))
}

/// A page comes from something in front of the provider, so it says nothing of the key or the model.
fn of_page(status: StatusCode, wait: Option<Duration>) -> CallError {
    let cause = match status.as_u16() {
        404 | 405 => return CallError::new(Cause::WrongUrl, wrong_url(status)),
        413 => Cause::TooLarge,
        429 => Cause::RateLimited {
            wait: wait.filter(|wait| *wait <= Duration::from_secs(60)),
        },
        408 => Cause::Unavailable,
        400..500 => Cause::Intercepted,
        _ => Cause::Unavailable,
    };
    CallError::new(
        cause,
        format!("HTTP {status}, with a web page in place of the API's answer"),
    )
}

fn wrong_url(status: StatusCode) -> String {
    format!("HTTP {status}: there is no such API at its URL; check that `base_url` ends at the version, such as /v1")
}

impl Evidence {
    fn of(status: u16, outer: &Value) -> Self {
        let error = inner(outer);
        let reasons = error["details"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|detail| &detail["reason"]);
        let fields = ["code", "type", "status"]
            .into_iter()
            .flat_map(|field| [&error[field], &outer[field]]);
        let nested = NESTED_CODES.into_iter().filter_map(|pointer| error.pointer(pointer));
        let codes = fields.chain(reasons).chain(nested).filter_map(|code| match code {
            Value::String(text) => Some(text.to_lowercase()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        });
        let mut message = without_urls(&message(outer).unwrap_or_default().to_lowercase());
        if let Some(parameter) = error["param"].as_str() {
            message += &format!(" {}", parameter.to_lowercase());
        }
        Self {
            status,
            codes: codes.collect(),
            message,
            wait: gemini_wait(error),
        }
    }

    fn cause(&self) -> Cause {
        let Some(rule) = RULES.rule.iter().find(|rule| rule.matches(self)) else {
            return Cause::Unavailable;
        };
        match rule.cause {
            // An account that is out of money is not told to come back in a moment.
            Cause::NoMoney | Cause::TooLarge if self.status == 402 && self.wait.is_some() => {
                Cause::RateLimited { wait: self.wait }
            }
            Cause::RateLimited { .. } => Cause::RateLimited {
                wait: self.wait.or(rule.wait_seconds.map(Duration::from_secs)),
            },
            Cause::CapTooLarge { .. } => Cause::CapTooLarge {
                limit: self.named_limit(),
            },
            cause => cause,
        }
    }

    /// Such a message names the cap that was sent and the limit, which is the smaller. Numbers too small to be
    /// either are versions, or the lower end of a range.
    fn named_limit(&self) -> Option<u64> {
        const MIN_LIMIT: u64 = 1000;
        let numbers = self.message.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        let limit = numbers
            .filter_map(|word| word.parse().ok())
            .filter(|number| *number >= MIN_LIMIT)
            .min()?;
        Some(if self.message.contains("exclusive") {
            limit - 1
        } else {
            limit
        })
    }
}

impl Rule {
    fn matches(&self, evidence: &Evidence) -> bool {
        let Evidence {
            status, codes, message, ..
        } = evidence;
        let holds = |phrase: &String| message.contains(phrase.as_str());
        let names_no_words = self.codes.is_empty() && self.starts.is_empty() && self.contains.is_empty();
        let has_its_words = self.codes.iter().any(|code| codes.contains(code))
            || self.starts.iter().any(|phrase| message.starts_with(phrase.as_str()))
            || self.contains.iter().any(holds);
        (self.status.is_empty() || self.status.contains(status))
            && (names_no_words || has_its_words)
            && (self.and_contains.is_empty() || self.and_contains.iter().any(holds))
            && !self.unless.iter().any(holds)
    }
}

/// A URL in an error may be one that the caller chose, and so may spell any cause.
fn without_urls(message: &str) -> String {
    let before_url = |word| {
        let start = ["https://", "http://"]
            .into_iter()
            .filter_map(|scheme| str::find(word, scheme))
            .min();
        start.map_or(word, |start| &word[..start])
    };
    Vec::from_iter(message.split(' ').map(before_url)).join(" ")
}

fn inner(outer: &Value) -> &Value {
    outer.get("error").filter(|error| !error.is_null()).unwrap_or(outer)
}

fn as_status(value: &Value) -> Option<u16> {
    let number = value.as_u64().or_else(|| value.as_str()?.parse().ok())?;
    u16::try_from(number).ok().filter(|status| (400..600).contains(status))
}

/// The provider's own words. A reseller's are followed by those of the provider behind it.
fn message(outer: &Value) -> Option<String> {
    let error = inner(outer);
    let places = [
        &error["message"],
        &error["Message"],
        &error["detail"],
        &outer["message"],
    ];
    let own = match (error, places.into_iter().find(|place| !place.is_null())) {
        (Value::String(text), None) | (_, Some(Value::String(text))) => text.clone(),
        // Servers built on FastAPI list the fields that they refuse.
        (_, Some(structured)) => structured.to_string(),
        (_, None) => return None,
    };
    match error["metadata"]["raw"].as_str() {
        Some(raw) => Some(format!("{own}: {raw}")),
        None => Some(own).filter(|own| !own.is_empty()),
    }
}

fn gemini_wait(error: &Value) -> Option<Duration> {
    let details = error["details"].as_array()?;
    let violations = details
        .iter()
        .filter_map(|detail| detail["violations"].as_array())
        .flatten();
    if violations
        .filter_map(|violation| violation["quotaId"].as_str())
        .any(|id| id.contains("PerDay"))
    {
        return Some(DAILY_LIMIT_WAIT);
    }
    details
        .iter()
        .find_map(|detail| headers::duration(detail["retryDelay"].as_str()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_can_be_read_and_is_in_lower_case() {
        let rules: Rules = toml::from_str(DATA).unwrap();
        assert!(!rules.rule.is_empty());
        for rule in rules.rule {
            let phrases = [rule.codes, rule.starts, rule.contains, rule.and_contains, rule.unless]
                .concat()
                .join("|");
            assert_eq!(phrases, phrases.to_lowercase());
        }
    }
}
