//! A range of whole days of UTC, which is how usage is kept.

use std::fmt;

use jiff::ToSpan;
use jiff::civil::Date;
use serde::Serialize;

/// How long the ledger keeps usage.
pub(crate) const DAYS_KEPT: i32 = 400;

/// Both ends count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Days {
    pub from: Date,
    pub to: Date,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl Days {
    pub(crate) fn one(day: Date) -> Self {
        Self { from: day, to: day }
    }

    /// The days whose usage is still kept.
    pub(crate) fn kept(today: Date) -> Self {
        Self {
            from: today.saturating_sub((DAYS_KEPT - 1).days()),
            to: today,
        }
    }

    /// The `count` units that end with `today`.
    pub(crate) fn last(count: i32, unit: Unit, today: Date) -> Option<Self> {
        let from = unit.before(today, count)?.tomorrow().ok()?;
        (count > 0).then_some(Self { from, to: today })
    }

    /// The calendar's week, month, quarter or year that holds `day`. A week starts on Monday.
    pub(crate) fn around(day: Date, unit: Unit) -> Option<Self> {
        let from = match unit {
            Unit::Day => day,
            Unit::Week => Unit::Day.before(day, day.weekday().to_monday_zero_offset().into())?,
            Unit::Month => day.first_of_month(),
            Unit::Quarter => Date::new(day.year(), (day.month() - 1) / 3 * 3 + 1, 1).ok()?,
            Unit::Year => day.first_of_year(),
        };
        Some(Self {
            from,
            to: unit.before(from, -1)?.yesterday().ok()?,
        })
    }

    pub(crate) fn contains(self, day: Date) -> bool {
        (self.from..=self.to).contains(&day)
    }

    pub(crate) fn count(self) -> u64 {
        (self.to.duration_since(self.from).as_hours() / 24).unsigned_abs() + 1
    }
}

impl fmt::Display for Days {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.from == self.to {
            write!(f, "{}", self.from)
        } else {
            write!(f, "{} to {}", self.from, self.to)
        }
    }
}

impl Unit {
    pub(crate) fn named(word: &str) -> Option<Self> {
        match word {
            "d" | "day" | "days" => Some(Self::Day),
            "w" | "wk" | "week" | "weeks" => Some(Self::Week),
            "mo" | "month" | "months" => Some(Self::Month),
            "quarter" | "quarters" => Some(Self::Quarter),
            "year" | "years" => Some(Self::Year),
            _ => None,
        }
    }

    /// The day `count` of these before `day`.
    pub(crate) fn before(self, day: Date, count: i32) -> Option<Date> {
        // A span panics on a count that no calendar holds.
        if count.abs() >= 10_000 {
            return None;
        }
        let span = match self {
            Self::Day => count.days(),
            Self::Week => count.weeks(),
            Self::Month => count.months(),
            Self::Quarter => (3 * count).months(),
            Self::Year => count.years(),
        };
        day.checked_sub(span).ok()
    }
}
