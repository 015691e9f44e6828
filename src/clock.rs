//! Wall-clock time. A frozen instance's monotonic clock cannot be trusted, so ages and leases use this.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

/// The present, in whole milliseconds, so that a time equals itself after a trip through the store.
pub(crate) fn now() -> Timestamp {
    from_millis(Timestamp::now().as_millisecond())
}

/// The time `millis` after the epoch, clamped to the calendar's end.
pub(crate) fn from_millis(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or(Timestamp::MAX)
}

/// `span` after `time`, clamped to the calendar's end.
pub(crate) fn after(time: Timestamp, span: Duration) -> Timestamp {
    time.checked_add(span).unwrap_or(Timestamp::MAX)
}

/// `span` before `time`, clamped to the calendar's start.
pub(crate) fn before(time: Timestamp, span: Duration) -> Timestamp {
    time.checked_sub(span).unwrap_or(Timestamp::MIN)
}

/// The day of `time` in UTC.
pub(crate) fn day(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

/// Midnight UTC at the start of `day`.
pub(crate) fn start_of(day: Date) -> Timestamp {
    Offset::UTC.to_timestamp(day.into()).unwrap_or(Timestamp::MIN)
}

/// How long from `from` until `to`; zero if `to` is earlier.
pub(crate) fn between(from: Timestamp, to: Timestamp) -> Duration {
    Duration::try_from(to.duration_since(from)).unwrap_or_default()
}

/// RFC 3339 with milliseconds, as JavaScript's `toISOString` writes it.
pub(crate) fn iso(time: Timestamp) -> String {
    format!("{time:.3}")
}
