//! What a reply's headers say of rate limits.

use std::time::Duration;

use http::HeaderMap;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::clock;

/// A provider's own word on its tightest rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quota {
    pub limit: Option<u64>,
    pub remaining: u64,
    pub reset_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum QuotaUnit {
    Requests,
    Tokens,
    InputTokens,
    OutputTokens,
}

/// What reports say beside the tightest limit, which is all that the router goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct QuotaDetail {
    pub unit: QuotaUnit,
    /// The limit on tokens if the tightest is on requests, and the other way round.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other: Option<(QuotaUnit, Quota)>,
}

impl QuotaUnit {
    const ALL: [Self; 4] = [Self::Requests, Self::Tokens, Self::InputTokens, Self::OutputTokens];

    /// As headers spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Requests => "requests",
            Self::Tokens => "tokens",
            Self::InputTokens => "input-tokens",
            Self::OutputTokens => "output-tokens",
        }
    }
}

/// The limit with the smallest share left.
pub(super) fn quota(headers: &HeaderMap, now: Timestamp) -> Option<(Quota, QuotaDetail)> {
    headers.keys().find(|name| name.as_str().contains("-ratelimit-"))?;
    let read = |name: &dyn Fn(&str) -> String| {
        let reset = text(headers, &name("reset"));
        Some(Quota {
            limit: text(headers, &name("limit")).and_then(|limit| limit.parse().ok()),
            remaining: text(headers, &name("remaining"))?.parse().ok()?,
            reset_at: reset.and_then(|reset| reset_time(reset, now)),
        })
    };
    let mut limits = Vec::new();
    for unit in QuotaUnit::ALL {
        let kind = unit.name();
        let openai = read(&|field| format!("x-ratelimit-{field}-{kind}"));
        let anthropic = read(&|field| format!("anthropic-ratelimit-{kind}-{field}"));
        limits.extend(openai.into_iter().chain(anthropic).map(|quota| (unit, quota)));
    }
    limits.sort_by(|(_, a), (_, b)| a.share_left().unwrap_or(1.0).total_cmp(&b.share_left().unwrap_or(1.0)));
    let (unit, tightest) = *limits.first()?;
    let is_of_requests = unit == QuotaUnit::Requests;
    let other = limits.into_iter().find(|(other, _)| (*other == QuotaUnit::Requests) != is_of_requests);
    Some((tightest, QuotaDetail { unit, other }))
}

/// A date, a span, or seconds or milliseconds since the epoch.
fn reset_time(text: &str, now: Timestamp) -> Option<Timestamp> {
    match text.parse::<f64>() {
        Ok(millis @ 1e12..) => Some(clock::from_millis(millis as i64)),
        Ok(seconds @ 1e9..) => Some(clock::from_millis((seconds * 1000.0) as i64)),
        _ => text.parse().ok().or_else(|| Some(clock::after(now, duration(text)?))),
    }
}

pub(super) fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let precise = text(headers, "retry-after-ms").and_then(|millis| duration(&format!("{millis}ms")));
    precise.or_else(|| {
        let hint = text(headers, "retry-after")?;
        duration(hint).or_else(|| Some(clock::between(now, DateTimeParser::new().parse_timestamp(hint).ok()?)))
    })
}

/// Plain seconds, or a span such as `12ms` or `2m59.56s`.
pub(super) fn duration(text: &str) -> Option<Duration> {
    match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => text.parse::<SignedDuration>().ok()?.try_into().ok(),
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

impl Quota {
    /// From 0 to 1, if that can be told.
    pub fn share_left(&self) -> Option<f64> {
        match self.limit {
            _ if self.remaining == 0 => Some(0.0),
            Some(limit) if limit > 0 => Some((self.remaining as f64 / limit as f64).min(1.0)),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn wait_hints_are_read_in_every_form() {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        for (name, value, millis) in [
            ("retry-after", "20", Some(20_000)),
            ("retry-after", "1.5", Some(1500)),
            ("retry-after", "Thu, 01 Jan 2026 00:00:07 GMT", Some(7000)),
            ("retry-after-ms", "250", Some(250)),
            ("retry-after", "-3", None),
            ("retry-after", "inf", None),
            ("retry-after", "soon", None),
        ] {
            assert_eq!(retry_after(&headers(&[(name, value)]), now), millis.map(Duration::from_millis), "{value}");
        }
    }

    #[test]
    fn a_reset_is_read_in_every_form() {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        for text in ["30", "30s", "2026-01-01T00:00:30Z", "1767225630", "1767225630000"] {
            assert_eq!(reset_time(text, now), "2026-01-01T00:00:30Z".parse().ok(), "{text}");
        }
    }

    #[test]
    fn the_tightest_limit_is_the_quota() {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        let mut all = vec![
            ("x-ratelimit-limit-requests", "100"),
            ("x-ratelimit-remaining-requests", "90"),
            ("x-ratelimit-limit-tokens", "1000"),
            ("x-ratelimit-remaining-tokens", "200"),
            ("x-ratelimit-reset-tokens", "2m59.56s"),
        ];
        let expected = Quota { limit: Some(1000), remaining: 200, reset_at: "2026-01-01T00:02:59.56Z".parse().ok() };
        assert_eq!(quota(&headers(&all), now).unwrap().0, expected);
        all.push(("anthropic-ratelimit-output-tokens-remaining", "0"));
        all.push(("anthropic-ratelimit-output-tokens-reset", "2026-01-01T00:01:00Z"));
        let expected = Quota { limit: None, remaining: 0, reset_at: "2026-01-01T00:01:00Z".parse().ok() };
        assert_eq!(quota(&headers(&all), now).unwrap().0, expected);
    }
}
