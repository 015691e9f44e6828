//! Numbers and amounts of money as people write them. Each reader gives a value and how many words it took.

use super::words::{Word, starts_with, text_at};

const UP_TO_TWENTY: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
                            fifteen sixteen seventeen eighteen nineteen twenty";
const TENS: [&str; 7] = ["thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];

/// `2,000,000`, `1.5M`, `100k`, `two hundred thousand`, `half a million`.
pub(crate) fn number(words: &[Word]) -> Option<(f64, usize)> {
    let (mut value, mut length) = digits(words).or_else(|| spelled(words))?;
    while let Some(factor) = scale(text_at(words, length)) {
        value *= factor;
        length += 1;
    }
    Some((value, length))
}

/// `$1`, `1.50 USD`, `50 cents`, `a dollar`; in dollars.
pub(crate) fn money(words: &[Word]) -> Option<(f64, usize)> {
    let sign = starts_with(words, &["$", "us $", "usd"]).unwrap_or(0);
    let (value, length) = match starts_with(words, &["a dollar", "a buck", "a cent"]) {
        Some(_) => (1.0, 1),
        None => number(&words[sign..])?,
    };
    let end = sign + length;
    match text_at(words, end) {
        "dollar" | "dollars" | "usd" | "buck" | "bucks" => Some((value, end + 1)),
        "$" if sign == 0 && words[end].is_glued() => Some((value, end + 1)),
        "cent" | "cents" | "¢" => Some((value / 100.0, end + 1)),
        _ => (sign > 0).then_some((value, end)),
    }
}

/// The tokens that a price is for: `per million`, `/1k`, `per token`. Straight after an amount, also `a million`.
pub(crate) fn per_tokens(words: &[Word], follows_money: bool) -> Option<(f64, usize)> {
    let leads: &[&str] = if follows_money {
        &["per", "/", "for every", "for each", "for", "a"]
    } else {
        &["per", "/"]
    };
    let start = starts_with(words, leads)?;
    let (tokens, length) = match text_at(words, start) {
        "token" => (1.0, 1),
        unit => scale(unit)
            .map(|factor| (factor, 1))
            .or_else(|| number(&words[start..]))?,
    };
    [1.0, 1e3, 1e6].contains(&tokens).then_some((tokens, start + length))
}

fn scale(word: &str) -> Option<f64> {
    match word {
        "hundred" => Some(1e2),
        "k" | "thousand" | "ktok" => Some(1e3),
        "m" | "mm" | "mil" | "million" | "millions" | "mtok" | "mtoks" => Some(1e6),
        "billion" | "bn" => Some(1e9),
        _ => None,
    }
}

fn digits(words: &[Word]) -> Option<(f64, usize)> {
    let first = words.first().filter(|word| word.is_number())?;
    let whole = first.text.split('.').next()?;
    // `1,5` is one and a half to some and a list to others, and `-5` is no count.
    let has_odd_group = whole.split([',', '_']).skip(1).any(|group| group.len() != 3);
    if has_odd_group || first.gap.ends_with(" -") {
        return None;
    }
    let mut text = first.text.replace([',', '_'], "");
    let mut length = 1;
    while first.text.len() <= 3 && words.get(length).is_some_and(is_group_of_thousands) {
        text += &words[length].text;
        length += 1;
    }
    let has_exponent = text_at(words, 1) == "e"
        && words
            .get(2)
            .is_some_and(|power| power.is_number() && power.gap.is_empty());
    if has_exponent {
        return Some((
            format!("{text}e{}", words[2].text)
                .parse()
                .ok()
                .filter(|value: &f64| value.is_finite())?,
            3,
        ));
    }
    Some((text.parse().ok()?, length))
}

/// The `000` of `200 000`.
fn is_group_of_thousands(word: &Word) -> bool {
    word.text == "000" && word.gap.chars().all(char::is_whitespace)
}

fn spelled(words: &[Word]) -> Option<(f64, usize)> {
    let fractions = [
        ("half a", 0.5),
        ("a quarter of a", 0.25),
        ("a quarter", 0.25),
        ("a", 1.0),
    ];
    for (phrase, value) in fractions {
        if let Some(length) = starts_with(words, &[phrase])
            && scale(text_at(words, length)).is_some()
        {
            return Some((value, length));
        }
    }
    if matches!(text_at(words, 0), "million" | "thousand") {
        return Some((1.0, 0));
    }
    let value = small_number(text_at(words, 0))?;
    if let Some(length) = starts_with(&words[1..], &["and a half"]) {
        return Some((value + 0.5, length + 1));
    }
    match small_number(text_at(words, 1)) {
        Some(units) if value >= 20.0 && units < 10.0 => Some((value + units, 2)),
        _ => Some((value, 1)),
    }
}

fn small_number(word: &str) -> Option<f64> {
    let tens = || TENS.iter().position(|name| *name == word).map(|index| 30 + 10 * index);
    UP_TO_TWENTY
        .split(' ')
        .position(|name| name == word)
        .or_else(tens)
        .map(|value| value as f64)
}
