//! Days that the calendar names: `2026-03-02`, `3 March`, `Feb 3-7`, `December`, `Q4 2025`, `last Friday`.
//!
//! A date with no year is the latest that has begun. Each reader gives the days and how many words it took.

use jiff::civil::Date;

use super::days::{Days, Unit};
use super::words::{Word, starts_with, text_at};

const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

pub(crate) fn date(words: &[Word], today: Date) -> Option<(Days, usize)> {
    iso(words)
        .or_else(|| slashed(words, today))
        .or_else(|| weekend(words, today))
        .or_else(|| month_first(words, today))
        .or_else(|| day_first(words, today))
        .or_else(|| quarter(words, today))
        .or_else(|| weekday(words, today))
        .or_else(|| whole_year(words))
}

/// `2026-03-02` or `2026-03`.
fn iso(words: &[Word]) -> Option<(Days, usize)> {
    let year = year_at(words, 0)?;
    let (month, month_end) = iso_part(words, 1)?;
    match iso_part(words, month_end) {
        Some((day, end)) => Some((Days::one(Date::new(year, month, day).ok()?), end)),
        None => Some((Days::around(Date::new(year, month, 1).ok()?, Unit::Month)?, month_end)),
    }
}

fn iso_part(words: &[Word], index: usize) -> Option<(i8, usize)> {
    let index = if text_at(words, index) == "/" { index + 1 } else { index };
    let word = words.get(index).filter(|word| matches!(word.gap, "-" | ""))?;
    Some((word.text.parse().ok()?, index + 1))
}

/// `12/25` or `25/12/2026`. `03/04` is March or April by country, so it is not read.
fn slashed(words: &[Word], today: Date) -> Option<(Days, usize)> {
    let first: i8 = text_at(words, 0).parse().ok()?;
    let second: i8 = text_at(words, 2).parse().ok()?;
    let (month, day) = (first.min(second), first.max(second));
    if text_at(words, 1) != "/" || (day <= 12 && day != month) {
        return None;
    }
    match text_at(words, 3) {
        "/" => in_year(month, (day, day), Some(year_at(words, 4)?), today, 4),
        _ => in_year(month, (day, day), None, today, 3),
    }
}

/// The latest Saturday and Sunday; with "last", the latest that are over.
fn weekend(words: &[Word], today: Date) -> Option<(Days, usize)> {
    let length = starts_with(words, &["weekend", "this weekend", "last weekend"])?;
    let since_saturday = (i32::from(today.weekday().to_monday_zero_offset()) + 2) % 7;
    let skips_this_one = since_saturday < 2 && text_at(words, 0) == "last";
    let from = Unit::Day.before(today, since_saturday + if skips_this_one { 7 } else { 0 })?;
    Some((
        Days {
            from,
            to: from.tomorrow().ok()?,
        },
        length,
    ))
}

/// `March`, `March 2026`, `March 3rd, 2026` or `March 3-7`.
fn month_first(words: &[Word], today: Date) -> Option<(Days, usize)> {
    let start = starts_with(words, &["in", "for", "of", "during", "last", "this"]).unwrap_or(0);
    let month = month_at(words, start)?;
    if let Some((days, end)) = days_of_month(words, start + 1) {
        return in_year(month, days, year_at(words, end), today, end);
    }
    let year = year_at(words, start + 1);
    // Alone, "may" is nearly always the verb.
    if text_at(words, 0) == "may" && year.is_none() && matches!(text_at(words, 1), "i" | "we" | "be" | "have") {
        return None;
    }
    // In December, "last December" is the one a year ago.
    let today = if text_at(words, 0) == "last" {
        Unit::Month.before(today, 1)?
    } else {
        today
    };
    let (first, end) = in_year(month, (1, 1), year, today, start + 1)?;
    Some((Days::around(first.from, Unit::Month)?, end))
}

/// `3 March`, `3rd of March 2026`, `3-7 March`, or `3rd` alone.
fn day_first(words: &[Word], today: Date) -> Option<(Days, usize)> {
    let (days, end) = days_of_month(words, 0)?;
    let month_index = if text_at(words, end) == "of" { end + 1 } else { end };
    if let Some(month) = month_at(words, month_index) {
        return in_year(month, days, year_at(words, month_index + 1), today, month_index + 1);
    }
    if !is_ordinal_ending(text_at(words, end - 1)) {
        return None;
    }
    let in_month = if days.0 <= today.day() {
        today
    } else {
        Unit::Month.before(today, 1)?
    };
    let (days, _) = in_year(in_month.month(), days, Some(in_month.year()), today, end)?;
    Some((days, end))
}

/// `3`, `3rd`, `3-7` or `3 to 7`, and the index after it.
fn days_of_month(words: &[Word], index: usize) -> Option<((i8, i8), usize)> {
    let (first, end) = day_at(words, index)?;
    let has_dash = words.get(end).is_some_and(|word| word.gap.contains(['-', '–']));
    let second = match text_at(words, end) {
        "to" | "through" => day_at(words, end + 1),
        _ if has_dash => day_at(words, end),
        _ => None,
    };
    match second.filter(|(last, _)| *last >= first) {
        Some((last, end)) => Some(((first, last), end)),
        None => Some(((first, first), end)),
    }
}

fn day_at(words: &[Word], index: usize) -> Option<(i8, usize)> {
    let day = text_at(words, index).parse().ok()?;
    Some((
        day,
        index + 1 + usize::from(is_ordinal_ending(text_at(words, index + 1))),
    ))
}

fn is_ordinal_ending(word: &str) -> bool {
    matches!(word, "st" | "nd" | "rd" | "th")
}

/// `end` is the index of the year, if one was given.
fn in_year(month: i8, days: (i8, i8), year: Option<i16>, today: Date, end: usize) -> Option<(Days, usize)> {
    let has_begun = (month, days.0) <= (today.month(), today.day());
    let end = end + usize::from(year.is_some());
    let year = year.unwrap_or(today.year() - i16::from(!has_begun));
    let from = Date::new(year, month, days.0).ok()?;
    let to = Date::new(year, month, days.1).ok()?;
    Some((Days { from, to }, end))
}

fn quarter(words: &[Word], today: Date) -> Option<(Days, usize)> {
    starts_with(words, &["q 1", "q 2", "q 3", "q 4"])?;
    let number: i8 = text_at(words, 1).parse().ok()?;
    let (first, end) = in_year(number * 3 - 2, (1, 1), year_at(words, 2), today, 2)?;
    Some((Days::around(first.from, Unit::Quarter)?, end))
}

fn weekday(words: &[Word], today: Date) -> Option<(Days, usize)> {
    let start = starts_with(words, &["last", "this past", "this"]).unwrap_or(0);
    let asked = WEEKDAYS.split(' ').position(|name| name == text_at(words, start))? as i32;
    let days_back = match (i32::from(today.weekday().to_monday_zero_offset()) - asked).rem_euclid(7) {
        0 if text_at(words, 0) == "last" => 7,
        days_back => days_back,
    };
    Some((Days::one(Unit::Day.before(today, days_back)?), start + 1))
}

/// `in 2025`. A bare `2025` may as well be a count of tokens.
fn whole_year(words: &[Word]) -> Option<(Days, usize)> {
    starts_with(words, &["in", "during", "for"])?;
    let year = year_at(words, 1).filter(|year| *year >= 2020 && !text_at(words, 2).starts_with("token"))?;
    if words.get(2).is_some_and(Word::is_glued) {
        return None;
    }
    Some((Days::around(Date::new(year, 1, 1).ok()?, Unit::Year)?, 2))
}

fn year_at(words: &[Word], index: usize) -> Option<i16> {
    text_at(words, index)
        .parse()
        .ok()
        .filter(|year| (2000..2040).contains(year))
}

fn month_at(words: &[Word], index: usize) -> Option<i8> {
    let word = text_at(words, index);
    let is_named = |name: &str| name == word || name[..3] == *word || (word == "sept" && name == "september");
    MONTHS.split(' ').position(is_named).map(|index| index as i8 + 1)
}
