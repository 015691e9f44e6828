//! Splits a question into words: runs of letters, runs of digits, and the signs that mean something.

use std::ops::Range;

/// Punctuation only separates words. Any other sign is a word, so that `€` is not lost.
const PUNCTUATION: &str = ".,;:!?'\"`()[]{}*_-–—…‘’“”¿¡。、，？！：";
const QUOTES: [char; 6] = ['"', '\'', '`', '“', '‘', '「'];
const CONTRACTIONS: [&str; 6] = ["'s", "'re", "'ve", "'m", "'d", "'ll"];

#[derive(Clone, Debug)]
pub(crate) struct Word<'a> {
    /// In lower case, with no contraction.
    pub text: String,
    /// Where it is in the question.
    pub span: Range<usize>,
    /// What stands between the word before and this one.
    pub gap: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    Digit,
    /// A script that may have no spaces, so that a name in Latin letters is found amid it.
    OtherScript,
    Sign,
    Separator,
}

impl Word<'_> {
    /// Whether it goes on from the word before with no space, as the parts of `gpt-4o` do.
    pub(crate) fn is_glued(&self) -> bool {
        self.span.start > self.gap.len() && !self.gap.contains(char::is_whitespace)
    }

    /// Whether a comma or the end of a sentence comes before it.
    pub(crate) fn follows_a_pause(&self) -> bool {
        self.gap.contains([',', ';', '?', '!', '\n']) || (self.gap.contains('.') && !self.is_glued())
    }

    pub(crate) fn is_quoted(&self) -> bool {
        self.gap.ends_with(QUOTES)
    }

    pub(crate) fn is_number(&self) -> bool {
        self.text.starts_with(|c: char| c.is_ascii_digit() || c == '.')
    }
}

/// The text of the word at `index`, or nothing past the end.
pub(crate) fn text_at<'a>(words: &'a [Word], index: usize) -> &'a str {
    words.get(index).map_or("", |word| &word.text)
}

/// How many words the first of `phrases` that `words` start with has.
pub(crate) fn starts_with(words: &[Word], phrases: &[&str]) -> Option<usize> {
    let is_here = |phrase: &&&str| {
        phrase
            .split(' ')
            .enumerate()
            .all(|(index, part)| text_at(words, index) == part)
    };
    phrases.iter().find(is_here).map(|phrase| phrase.split(' ').count())
}

pub(crate) fn split(question: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    let mut last_end = 0;
    for (start, first) in question.char_indices() {
        let opens_a_fraction = first == '.' && is_bare_fraction(question, start);
        if start < last_end || (class(first) == Class::Separator && !opens_a_fraction) {
            continue;
        }
        let kind = if opens_a_fraction { Class::Digit } else { class(first) };
        let end = start + word_length(&question[start..], kind);
        words.push(Word {
            text: plain(&question[start..end]),
            span: start..end,
            gap: &question[last_end..start],
        });
        last_end = end;
    }
    words
}

/// Whether the point at `at` opens a number such as `$.50`.
fn is_bare_fraction(question: &str, at: usize) -> bool {
    question[..at].ends_with([' ', '$']) && question[at + 1..].starts_with(|c: char| c.is_ascii_digit())
}

fn class(c: char) -> Class {
    match c {
        '0'..='9' => Class::Digit,
        _ if c.is_alphabetic() && c < '\u{250}' => Class::Letter,
        _ if c.is_alphanumeric() => Class::OtherScript,
        _ if c.is_whitespace() || PUNCTUATION.contains(c) => Class::Separator,
        _ => Class::Sign,
    }
}

fn word_length(text: &str, kind: Class) -> usize {
    let inner_marks: &[char] = match kind {
        Class::Digit => &['.', ',', '_'],
        Class::Letter => &['\'', '’'],
        _ => &[],
    };
    for (at, c) in text.char_indices().skip(1) {
        let goes_on = text[at + c.len_utf8()..]
            .chars()
            .next()
            .is_some_and(|next| class(next) == kind);
        let belongs = class(c) == kind || (inner_marks.contains(&c) && goes_on);
        if kind == Class::Sign || !belongs {
            return at;
        }
    }
    text.len()
}

fn plain(word: &str) -> String {
    let word = word.to_lowercase().replace('’', "'");
    if word.ends_with("n't") {
        return "n't".into();
    }
    CONTRACTIONS
        .iter()
        .find_map(|ending| word.strip_suffix(ending))
        .unwrap_or(&word)
        .to_owned()
}
