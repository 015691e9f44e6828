//! A period that is named by another: `the week of March 2`, `the first 10 days of February`, `Monday of last week`.
//!
//! Each reader gives the days and how many words it took.

use jiff::civil::Date;

use super::dates::date;
use super::days::{Days, Unit};
use super::numbers::number;
use super::words::{Word, starts_with, text_at};

/// Reads a period that has no other inside it.
type Plain<'a> = &'a dyn Fn(&[Word]) -> Option<(Days, usize)>;

pub(crate) fn nested(words: &[Word], today: Date, plain: Plain) -> Option<(Days, usize)> {
    unit_at_a_day(words, plain)
        .or_else(|| part_of(words, plain))
        .or_else(|| date_then_period(words, today, plain))
        .or_else(|| period_then_date(words, plain))
}

/// `week of March 2`, `week ending Friday`, `month of February`.
fn unit_at_a_day(words: &[Word], plain: Plain) -> Option<(Days, usize)> {
    let unit = Unit::named(text_at(words, 0))?;
    let start = 1 + starts_with(
        &words[1..],
        &["of", "ending on", "ending", "starting on", "starting", "beginning"],
    )?;
    let (named, length) = plain(&words[start..])?;
    let days = match text_at(words, 1) {
        "of" => Days::around(named.from, unit).filter(|days| days.contains(named.to))?,
        "ending" => Days::last(1, unit, named.to)?,
        _ => starting(named.from, 1, unit)?,
    };
    Some((days, start + length))
}

/// `first week of March`, `last 3 days of February`, `second half of last month`.
fn part_of(words: &[Word], plain: Plain) -> Option<(Days, usize)> {
    let place = ["last", "first", "second", "third", "fourth"]
        .iter()
        .position(|word| *word == text_at(words, 0))?;
    let counted = number(&words[1..]).filter(|(count, _)| count.fract() == 0.0 && place <= 1);
    let (count, unit_index) = counted.map_or((1, 1), |(count, length)| (count as i32, 1 + length));
    let start = unit_index + 1 + starts_with(words.get(unit_index + 1..)?, &["of", "in"])?;
    let (whole, length) = plain(&words[start..])?;
    let part = match (text_at(words, unit_index), place) {
        ("half", 1) => Days {
            to: middle(whole)?,
            ..whole
        },
        ("half", 0 | 2) => Days {
            from: middle(whole)?.tomorrow().ok()?,
            ..whole
        },
        (unit, 0) => Days::last(count, Unit::named(unit)?, whole.to)?,
        (unit, place) => {
            let unit = Unit::named(unit)?;
            starting(unit.before(whole.from, 1 - place as i32)?, count, unit)?
        }
    };
    is_inside(part, whole).then_some((part, start + length))
}

/// `Monday of last week`, `December last year`, `the 3rd of last month`.
fn date_then_period(words: &[Word], today: Date, plain: Plain) -> Option<(Days, usize)> {
    let (_, end) = date(words, today)?;
    let start = end + starts_with(&words[end..], &["of", "in"]).unwrap_or(0);
    let (whole, length) = plain(&words[start..])?;
    let part = only_date_in(&words[..end], whole)?.0;
    (is_inside(part, whole) && !words[end].follows_a_pause()).then_some((part, start + length))
}

/// `last week Tuesday`, `last year in May`.
fn period_then_date(words: &[Word], plain: Plain) -> Option<(Days, usize)> {
    let (whole, end) = plain(words)?;
    let start = end + starts_with(&words[end..], &["on"]).unwrap_or(0);
    let (part, length) = only_date_in(&words[start..], whole)?;
    (is_inside(part, whole) && !words[end].follows_a_pause()).then_some((part, start + length))
}

/// A weekday names one day of a week, but not of a month.
fn only_date_in(words: &[Word], whole: Days) -> Option<(Days, usize)> {
    let (days, length) = date(words, whole.to)?;
    let earlier = date(words, days.from.yesterday().ok()?).filter(|(earlier, _)| *earlier != days);
    earlier
        .is_none_or(|(earlier, _)| !whole.contains(earlier.from))
        .then_some((days, length))
}

fn starting(from: Date, count: i32, unit: Unit) -> Option<Days> {
    Some(Days {
        from,
        to: unit.before(from, count.checked_neg()?)?.yesterday().ok()?,
    })
}

/// The last day of the first half.
fn middle(days: Days) -> Option<Date> {
    let months = i32::from(days.to.month()) - i32::from(days.from.month()) + 1;
    let (count, unit) = if months == 12 {
        (6, Unit::Month)
    } else {
        (days.count() as i32 / 2, Unit::Day)
    };
    Some(starting(days.from, count, unit)?.to)
}

fn is_inside(part: Days, whole: Days) -> bool {
    part != whole && part.from <= part.to && whole.contains(part.from) && whole.contains(part.to)
}
