//! Reads a question's words as terms. Every word ends up in exactly one term, if only in an unknown one.

use jiff::Timestamp;

use super::names::{Name, Names};
use super::numbers::{money, number, per_tokens};
use super::periods::{Period, period};
use super::reader::Item;
use super::sense::Sense;
use super::vocabulary::look_up;
use super::words::{Word, split, text_at};
use super::{Report, models};

const LONGEST_MODEL_NAME: usize = 24;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Term {
    Word(Sense),
    Name(Name),
    Period(Period),
    Number(f64),
    Dollars(f64),
    PerTokens(f64),
    Unknown,
}

/// A term, and how many words it has.
type Match = (Term, usize);

pub(crate) struct Lexer<'a> {
    pub question: &'a str,
    pub names: &'a Names,
    pub now: Timestamp,
    pub report: Report,
}

impl Lexer<'_> {
    /// The terms that ask for something, in order. Grammar and filler are left out.
    pub(crate) fn terms(&self) -> Vec<Item> {
        let words = split(self.question);
        let mut terms: Vec<Item> = Vec::new();
        let mut is_adjacent = false;
        let mut index = 0;
        while let Some(first) = words.get(index) {
            let before = if is_adjacent {
                terms.last().map(|item| &item.term)
            } else {
                None
            };
            let (term, length) = self.term(&words[index..], before);
            index += length;
            if matches!(term, Term::Word(Sense::Grammar | Sense::Filler)) {
                is_adjacent &= first.text == "of";
                continue;
            }
            let span = first.span.start..words[index - 1].span.end;
            is_adjacent &= !first.follows_a_pause();
            terms.push(Item {
                term,
                span,
                is_adjacent,
                is_negated: false,
                comparison: None,
                is_taken: false,
            });
            is_adjacent = true;
        }
        terms
    }

    /// The longest reading of the next words. Of two as long, the one that is listed first wins.
    fn term(&self, words: &[Word], before: Option<&Term>) -> Match {
        let known = look_up(words).map(|(sense, length)| (Term::Word(sense), length));
        let is_filler = matches!(known, Some((Term::Word(Sense::Filler), _)));
        let own_name = self.own_name(words, known.is_some());
        let is_surely_a_name = is_filler
            || is_stranded_article(words, self.now)
            || words[0].is_quoted()
            || is_labelled(own_name.as_ref(), before, words);
        let readings = [
            if is_surely_a_name { own_name.clone() } else { None },
            period(words, self.now).map(|(period, length)| (Term::Period(period), length)),
            direction(words, before),
            known.clone(),
            own_name,
            amount(words, before),
            self.unconfigured_provider(words, known.is_some()),
        ];
        let longest = readings.into_iter().flatten().rev().max_by_key(|(_, length)| *length);
        let misspelt = || self.names.misspelt(&words[0].text).map(|name| (Term::Name(name), 1));
        let (term, length) = longest.or_else(misspelt).unwrap_or((Term::Unknown, 1));
        let leftover = leftover_of_a_date(&term, words, length);
        if leftover > 0 {
            (Term::Unknown, length + leftover)
        } else {
            (term, length)
        }
    }

    /// A name from this deployment.
    fn own_name(&self, words: &[Word], is_ordinary_word: bool) -> Option<Match> {
        let names = self.names;
        let model = self.model(words, is_ordinary_word);
        let key = if self.report.is_about_money() {
            names.key_at(words)
        } else {
            None
        };
        let candidates = [key, names.configured_at(words), names.combo_at(words), model];
        candidates
            .into_iter()
            .flatten()
            .rev()
            .max_by_key(|(_, length)| *length)
            .map(named)
    }

    /// The catalog has providers called "FreeModel" and "Modelis", which "free model" and "model is" must not find.
    fn unconfigured_provider(&self, words: &[Word], is_ordinary_word: bool) -> Option<Match> {
        let may_be_name = !is_ordinary_word || text_at(words, 1) == "ai" || words.get(1).is_some_and(Word::is_glued);
        if may_be_name {
            self.names.other_at(words).map(named)
        } else {
            None
        }
    }

    fn model(&self, words: &[Word], is_ordinary_word: bool) -> Option<(Name, usize)> {
        let first = words[0].text.as_str();
        let is_compound = words.get(1).is_some_and(Word::is_glued);
        let may_be_part = !is_ordinary_word && !words[0].is_number() && self.names.may_open_a_model(first);
        if !is_compound && !self.names.may_open_a_model(first) {
            return None;
        }
        let mut ends = self.possible_ends(words).into_iter().rev();
        let (model, length) = ends.find_map(|end| {
            let text = &self.question[words[0].span.start..words[end - 1].span.end];
            let text = if end == 1 {
                first
            } else {
                text.trim_end_matches("'s").trim_end_matches("’s")
            };
            let model = self
                .names
                .model_called(text)
                .filter(|model| may_be_part || model.is_whole())?;
            Some((model, end))
        })?;
        if length > 1 || models::is_family(first) {
            // "Who offers Claude?" is about the models, wherever they are hosted.
            let maker = if self.report == Report::Discovery {
                None
            } else {
                self.names.sole_maker(&model.text)
            };
            return Some((maker.unwrap_or(Name::Model(model)), length));
        }
        // "Mistral" opens the names of models too, but alone it is the provider.
        let is_a_name = model.is_whole() || self.names.stands_for_models(first);
        (is_a_name && self.names.other_at(&words[..1]).is_none()).then_some((Name::Model(model), 1))
    }

    /// The numbers of words that a model's name could have here. It ends before a pause, a period or a known word.
    fn possible_ends(&self, words: &[Word]) -> Vec<usize> {
        let mut ends = Vec::new();
        for end in 1..=words.len().min(LONGEST_MODEL_NAME) {
            let rest = &words[end..];
            let next = rest.first();
            if next.is_some_and(Word::is_glued) && text_at(rest, 0) != "/" {
                continue;
            }
            ends.push(end);
            let is_apart = next.is_none_or(|next| !next.is_glued());
            let is_other_term = || look_up(rest).is_some() || period(rest, self.now).is_some();
            if is_apart && (next.is_none_or(Word::follows_a_pause) || is_other_term()) {
                break;
            }
        }
        ends
    }
}

fn named((name, length): (Name, usize)) -> Match {
    (Term::Name(name), length)
}

/// Whether a word beside the name says what it is, as in "provider a" or "the support key".
fn is_labelled(name: Option<&Match>, before: Option<&Term>, words: &[Word]) -> bool {
    let Some((Term::Name(name), length)) = name else {
        return false;
    };
    let label = Term::Word(label_of(name));
    let after = look_up(&words[*length..]).map(|(sense, _)| Term::Word(sense));
    // "A provider" and "a free combo" name none.
    let sense = look_up(words).map(|(sense, _)| sense);
    let is_description = matches!(
        sense,
        Some(Sense::Grammar | Sense::Free | Sense::Cheapest | Sense::Latency)
    );
    // A key called "support" is meant in "What did support spend?", since no other reading has a use for the word.
    let is_idle = matches!(name, Name::Keys(_)) && matches!(sense, Some(Sense::Offer | Sense::Manual));
    before == Some(&label) || (after == Some(label) && !is_description) || is_idle
}

/// Whether "a" stands where no article can, and so may be a provider's id: "Is a up?", "spend on a today".
fn is_stranded_article(words: &[Word], now: Timestamp) -> bool {
    use Sense::{And, Available, Health, Healthy, Or};
    if text_at(words, 0) != "a" {
        return false;
    }
    let rest = &words[1..];
    match look_up(rest) {
        Some((And | Or, _)) => true,
        Some((Available | Health | Healthy, length)) if length == rest.len() => true,
        _ => rest.is_empty() || period(rest, now).is_some(),
    }
}

pub(crate) fn label_of(name: &Name) -> Sense {
    match name {
        Name::Providers(_) => Sense::Providers,
        Name::Model(_) => Sense::Models,
        Name::Keys(_) => Sense::Keys,
        Name::Combo(_) => Sense::Combos,
    }
}

fn amount(words: &[Word], before: Option<&Term>) -> Option<Match> {
    let follows_money = matches!(before, Some(Term::Dollars(_)));
    let per = per_tokens(words, follows_money).map(|(tokens, length)| (Term::PerTokens(tokens), length));
    let dollars = || money(words).map(|(dollars, length)| (Term::Dollars(dollars), length));
    // "Under 1 per million" is a price, unless a sign that is not known says in what currency.
    let is_price = |length: usize| before != Some(&Term::Unknown) && per_tokens(&words[length..], false).is_some();
    let bare = |(value, length)| {
        (
            if is_price(length) {
                Term::Dollars(value)
            } else {
                Term::Number(value)
            },
            length,
        )
    };
    per.or_else(dollars).or_else(|| number(words).map(bare))
}

/// The "in" and "out" of "10k in, 2k out".
fn direction(words: &[Word], before: Option<&Term>) -> Option<Match> {
    let is_amount = matches!(
        before?,
        Term::Number(_) | Term::Dollars(_) | Term::PerTokens(_) | Term::Word(Sense::Tokens)
    );
    let is_last = words
        .get(1)
        .is_none_or(|next| next.follows_a_pause() || next.is_number());
    match text_at(words, 0) {
        "in" if is_amount && (is_last || matches!(text_at(words, 1), "and" | "/" | "+")) => {
            Some((Term::Word(Sense::Input), 1))
        }
        "out" if is_amount => Some((Term::Word(Sense::Output), 1)),
        _ => None,
    }
}

/// How many more words belong to something that began like a number but is none, such as `03/04/2026` or `14:30`.
fn leftover_of_a_date(term: &Term, words: &[Word], length: usize) -> usize {
    let is_joint = |word: &Word| word.is_glued() && (word.is_number() || word.text == "/");
    let leftover = words[length..].iter().take_while(|word| is_joint(word)).count();
    let ends_in_digits = leftover > 0 && words[length + leftover - 1].is_number();
    let is_plain_number = matches!(term, Term::Number(_)) && length == 1;
    if is_plain_number && ends_in_digits { leftover } else { 0 }
}
