//! The time that a question is about: `yesterday`, `the last 3 days`, `last month`, `since Monday`, `from A to B`.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;

use super::dates::date;
use super::days::{Days, Unit};
use super::nested::nested;
use super::numbers::number;
use super::words::{Word, starts_with, text_at};
use crate::clock;

const PARTS_OF_TODAY: [&str; 5] = ["this morning", "this afternoon", "this evening", "tonight", "this hour"];
const ALL_TIME: [&str; 7] = [
    "all time",
    "ever",
    "lifetime",
    "since the beginning",
    "since the start",
    "since we started",
    "since day one",
];
const STARTS: [&str; 4] = ["start of the", "start of this", "beginning of the", "beginning of this"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Period {
    pub days: Days,
    pub fit: Fit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fit {
    Exact,
    /// Hours were asked for, and these are the days that hold them.
    Widened,
    /// "This week" is the last seven days, unless it stands beside another week.
    ThisWeek,
}

/// The period that `words` start with, and how many words it has.
pub(crate) fn period(words: &[Word], now: Timestamp) -> Option<(Period, usize)> {
    open_ended(words, now)
        .or_else(|| from_to(words, now))
        .or_else(|| single(words, now))
}

fn exact(days: Days, length: usize) -> (Period, usize) {
    (Period { days, fit: Fit::Exact }, length)
}

fn open_ended(words: &[Word], now: Timestamp) -> Option<(Period, usize)> {
    let start = starts_with(
        words,
        &[
            "since",
            "starting from",
            "starting",
            "after",
            "before",
            "until",
            "up to",
        ],
    )?;
    let (Period { days, .. }, length) = single(&words[start..], now)?;
    let today = clock::day(now);
    let earliest = Days::kept(today).from;
    let days = match text_at(words, 0) {
        "since" | "starting" => Days {
            from: days.from,
            to: today,
        },
        "after" => Days {
            from: days.to.tomorrow().ok()?,
            to: today,
        },
        "before" => Days {
            from: earliest,
            to: days.from.yesterday().ok()?,
        },
        _ => Days {
            from: earliest,
            to: days.to,
        },
    };
    Some(exact(days, start + length))
}

fn from_to(words: &[Word], now: Timestamp) -> Option<(Period, usize)> {
    let start = starts_with(words, &["from", "between"]).unwrap_or(0);
    let (first, length) = single(&words[start..], now)?;
    let middle = start + length;
    let rest = &words[middle..];
    if let Some(length) = starts_with(
        rest,
        &["onwards", "onward", "to now", "until now", "and now", "to date"],
    ) {
        return Some(exact(
            Days {
                from: first.days.from,
                to: clock::day(now),
            },
            middle + length,
        ));
    }
    let link = match text_at(rest, 0) {
        "to" | "through" | "thru" | "until" | "till" => 1,
        "and" if text_at(words, 0) == "between" => 1,
        _ if rest.first()?.gap.contains(['-', '–']) || rest.first()?.gap == ".." => 0,
        _ => return None,
    };
    let (last, length) = single(&rest[link..], now)?;
    // "Compare today to yesterday" names two periods, not a range that runs backwards.
    let days = Days {
        from: first.days.from,
        to: last.days.to,
    };
    (first.days.from <= last.days.from).then(|| exact(days, middle + link + length))
}

fn single(words: &[Word], now: Timestamp) -> Option<(Period, usize)> {
    let article = starts_with(words, &["the"]).unwrap_or(0);
    let whole_days = |words: &[Word]| {
        let (period, length) = plain(words, now)?;
        match period.fit {
            Fit::Exact => Some((period.days, length)),
            Fit::ThisWeek => Some((Days::around(clock::day(now), Unit::Week)?, length)),
            Fit::Widened => None,
        }
    };
    match nested(&words[article..], clock::day(now), &whole_days) {
        Some((days, length)) => Some(exact(days, article + length)),
        None => plain(words, now),
    }
}

fn plain(words: &[Word], now: Timestamp) -> Option<(Period, usize)> {
    let article = starts_with(words, &["the"]).unwrap_or(0);
    let words = &words[article..];
    let today = clock::day(now);
    let whole_days = || {
        let found = named_day(words, today)
            .or_else(|| counted(words, today))
            .or_else(|| date(words, today));
        found.map(|(days, length)| exact(days, length))
    };
    let (period, length) = hours(words, now)
        .or_else(whole_days)
        .or_else(|| calendar(words, article > 0, today))?;
    Some((period, article + length))
}

fn named_day(words: &[Word], today: Date) -> Option<(Days, usize)> {
    if let Some(length) = starts_with(words, &ALL_TIME) {
        return Some((Days::kept(today), length));
    }
    if let Some(length) = starts_with(words, &STARTS) {
        let unit = Unit::named(text_at(words, length))?;
        return Some((Days::one(Days::around(today, unit)?.from), length + 1));
    }
    let names: [&[&str]; 3] = [
        &["today", "todays", "since midnight"],
        &["yesterday", "yesterdays"],
        &["day before yesterday"],
    ];
    let (days_back, length) = (0..)
        .zip(names)
        .find_map(|(back, names)| Some((back, starts_with(words, names)?)))?;
    Some((Days::one(Unit::Day.before(today, days_back)?), length))
}

/// `last 3 days`, `past two weeks`, `7d`, `5 days ago`.
fn counted(words: &[Word], today: Date) -> Option<(Days, usize)> {
    if let Some(length) = starts_with(words, &["last fortnight", "past fortnight"]) {
        return Some((Days::last(2, Unit::Week, today)?, length));
    }
    let (count, end) = count_of_units(words)?;
    let unit = Unit::named(text_at(words, end))?;
    if text_at(words, end + 1) == "ago" {
        return Some((Days::around(unit.before(today, count)?, unit)?, end + 2));
    }
    Some((Days::last(count, unit, today)?, end + 1))
}

/// The count in `last 3 …`, and the index of its unit.
fn count_of_units(words: &[Word]) -> Option<(i32, usize)> {
    let start = starts_with(words, &["last", "past", "previous", "trailing", "recent"]).unwrap_or(0);
    if let Some(length) = starts_with(&words[start..], &["couple of", "couple"]) {
        return Some((2, start + length));
    }
    if text_at(words, 0) == "a" && text_at(words, 2) == "ago" {
        return Some((1, 1));
    }
    let (count, length) = number(&words[start..]).filter(|(count, _)| count.fract() == 0.0)?;
    Some((count as i32, start + length))
}

/// `last 24 hours`, `past hour`, `this morning`.
fn hours(words: &[Word], now: Timestamp) -> Option<(Period, usize)> {
    let widened = |since: Timestamp, length| {
        let days = Days {
            from: clock::day(since),
            to: clock::day(now),
        };
        Some((
            Period {
                days,
                fit: Fit::Widened,
            },
            length,
        ))
    };
    if let Some(length) = starts_with(words, &PARTS_OF_TODAY) {
        return widened(now, length);
    }
    if let Some(length) = starts_with(words, &["last night", "overnight"]) {
        return widened(clock::before(now, Duration::from_secs(86_400)), length);
    }
    let (count, end) = count_of_units(words).or_else(|| Some((1, starts_with(words, &["last", "past"])?)))?;
    let seconds = match text_at(words, end) {
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600,
        "min" | "mins" | "minute" | "minutes" => 60,
        _ => return None,
    };
    widened(
        clock::before(now, Duration::from_secs(u64::try_from(count).ok()? * seconds)),
        end + 1,
    )
}

/// `this month`, `last week`, `the past month`, `year to date`.
fn calendar(words: &[Word], has_article: bool, today: Date) -> Option<(Period, usize)> {
    let so_far = |unit| {
        Some(Days {
            to: today,
            ..Days::around(today, unit)?
        })
    };
    let this_week = |length| {
        Some((
            Period {
                days: Days::last(1, Unit::Week, today)?,
                fit: Fit::ThisWeek,
            },
            length,
        ))
    };
    match text_at(words, 0) {
        "weekly" => return this_week(1),
        "wtd" => return Some(exact(so_far(Unit::Week)?, 1)),
        "mtd" | "monthly" => return Some(exact(so_far(Unit::Month)?, 1)),
        "qtd" | "quarterly" => return Some(exact(so_far(Unit::Quarter)?, 1)),
        "ytd" | "yearly" | "annual" => return Some(exact(so_far(Unit::Year)?, 1)),
        _ => {}
    }
    let which = starts_with(
        words,
        &["this past", "this", "current", "last", "previous", "prior", "past"],
    )
    .unwrap_or(0);
    let is_calendar = text_at(words, which) == "calendar";
    let end = which + usize::from(is_calendar) + 1;
    let unit = Unit::named(text_at(words, end - 1))?;
    let qualifier = if which == 0 { "" } else { text_at(words, which - 1) };
    let days = match qualifier {
        "" if starts_with(&words[end..], &["to date"]).is_some() => return Some(exact(so_far(unit)?, end + 2)),
        "" if !has_article || unit == Unit::Day => return None,
        "" | "this" | "current" if unit == Unit::Week && !is_calendar => return this_week(end),
        "" | "this" | "current" => so_far(unit)?,
        "past" => Days::last(1, unit, today)?,
        // "The last month" ends today, where "last month" is the one before this.
        "last" if has_article && !is_calendar => Days::last(1, unit, today)?,
        _ => Days::around(unit.before(today, 1)?, unit)?,
    };
    Some(exact(days, end))
}
