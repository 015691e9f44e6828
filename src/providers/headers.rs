//! What a reply's headers say of rate limits.

use std::time::Duration;

use http::HeaderMap;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::clock;

/// A provider's own word on its tightest rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Quota {
    /// The store keeps it apart, and may have none.
    #[serde(skip)]
    pub unit: Option<QuotaUnit>,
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

impl QuotaUnit {
    const ALL: [Self; 4] = [Self::Requests, Self::Tokens, Self::InputTokens, Self::OutputTokens];

    /// As headers spell it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Requests => "requests",
            Self::Tokens => "tokens",
            Self::InputTokens => "input-tokens",
            Self::OutputTokens => "output-tokens",
        }
    }
}

/// The limit with the smallest share left. If that is on requests, the tightest on tokens follows, and the other way round.
pub(super) fn quotas(headers: &HeaderMap, now: Timestamp) -> Vec<Quota> {
    if !headers.keys().any(|name| name.as_str().contains("-ratelimit-")) {
        return Vec::new();
    }
    let read = |unit, name: &dyn Fn(&str) -> String| {
        Some(Quota {
            unit: Some(unit),
            limit: text(headers, &name("limit")).and_then(|limit| limit.parse().ok()),
            remaining: text(headers, &name("remaining"))?.parse().ok()?,
            reset_at: text(headers, &name("reset")).and_then(|reset| reset_time(reset, now)),
        })
    };
    let mut quotas = Vec::new();
    for unit in QuotaUnit::ALL {
        let kind = unit.name();
        quotas.extend(read(unit, &|field| format!("x-ratelimit-{field}-{kind}")));
        quotas.extend(read(unit, &|field| format!("anthropic-ratelimit-{kind}-{field}")));
    }
    quotas.sort_by(|a, b| a.share_left().unwrap_or(1.0).total_cmp(&b.share_left().unwrap_or(1.0)));
    quotas.dedup_by_key(|quota| quota.unit == Some(QuotaUnit::Requests));
    quotas.truncate(2);
    quotas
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
    pub(crate) fn share_left(&self) -> Option<f64> {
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
        pairs
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect()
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
            assert_eq!(
                retry_after(&headers(&[(name, value)]), now),
                millis.map(Duration::from_millis),
                "{value}"
            );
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
        let expected = Quota {
            unit: Some(QuotaUnit::Tokens),
            limit: Some(1000),
            remaining: 200,
            reset_at: "2026-01-01T00:02:59.56Z".parse().ok(),
        };
        assert_eq!(quotas(&headers(&all), now)[0], expected);
        all.push(("anthropic-ratelimit-output-tokens-remaining", "0"));
        all.push(("anthropic-ratelimit-output-tokens-reset", "2026-01-01T00:01:00Z"));
        let expected = Quota {
            unit: Some(QuotaUnit::OutputTokens),
            limit: None,
            remaining: 0,
            reset_at: "2026-01-01T00:01:00Z".parse().ok(),
        };
        assert_eq!(quotas(&headers(&all), now)[0], expected);
    }
}
