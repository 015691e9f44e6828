//! Hands a question's terms to the rules of one report, and keeps count of them. What no rule takes is reported.

use std::ops::Range;

use indexmap::IndexMap;

use super::names::Name;
use super::query::{Query, add_new};
use super::sense::{Comparison, Sense};
use super::terms::{Term, label_of};
use crate::json;

/// Keeps a report short when a whole essay is sent to it.
const MAX_LEFTOVERS: usize = 12;
const LONGEST_QUOTE: usize = 80;
const SUBJECTS: [Sense; 3] = [Sense::Providers, Sense::Models, Sense::Who];

/// A term of the question, with what the rules have made of it.
pub(crate) struct Item {
    pub term: Term,
    pub span: Range<usize>,
    /// Whether nothing but "of" parts it from the term before.
    pub is_adjacent: bool,
    pub is_negated: bool,
    /// What an amount is compared by.
    pub comparison: Option<Comparison>,
    pub is_taken: bool,
}

pub(crate) struct Reader<'a> {
    question: &'a str,
    pub items: Vec<Item>,
    pub query: Query,
}

impl Item {
    pub(crate) fn sense(&self) -> Option<Sense> {
        if let Term::Word(sense) = self.term {
            Some(sense)
        } else {
            None
        }
    }

    pub(crate) fn is_any(&self, senses: &[Sense]) -> bool {
        self.sense().is_some_and(|sense| senses.contains(&sense))
    }

    pub(crate) fn is_amount(&self) -> bool {
        matches!(self.term, Term::Number(_) | Term::Dollars(_))
    }

    pub(crate) fn is_name(&self) -> bool {
        matches!(self.term, Term::Name(_))
    }

    /// Whether a rule may still take it in its plain meaning.
    pub(crate) fn is_open(&self) -> bool {
        !self.is_taken && !self.is_negated
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn new(question: &'a str, items: Vec<Item>) -> Self {
        let mut reader = Self {
            question,
            items,
            query: Query::default(),
        };
        for index in 0..reader.items.len() {
            reader.drop_label(index);
            reader.bind_comparison(index);
        }
        for index in 0..reader.items.len() {
            reader.bind_negation(index);
        }
        reader
    }

    /// Takes every word with one of `senses` that is not negated, and says whether there was any.
    pub(crate) fn take(&mut self, senses: &[Sense]) -> bool {
        self.take_where(|item| !item.is_negated && item.is_any(senses))
    }

    /// The same, negated or not: a report on what is healthy also says what is not.
    pub(crate) fn take_either_way(&mut self, senses: &[Sense]) -> bool {
        self.take_where(|item| item.is_any(senses))
    }

    pub(crate) fn take_where(&mut self, is_wanted: impl Fn(&Item) -> bool) -> bool {
        let mut found = false;
        for item in self.items.iter_mut().filter(|item| !item.is_taken && is_wanted(item)) {
            item.is_taken = true;
            found = true;
        }
        found
    }

    /// Gives `word` another sense, for a report in which its usual one has no place.
    pub(crate) fn reread(&mut self, word: &str, sense: Sense) {
        for item in &mut self.items {
            if item.sense().is_some() && self.question[item.span.clone()].eq_ignore_ascii_case(word) {
                item.term = Term::Word(sense);
            }
        }
    }

    /// Leaves the whole question over, as one.
    pub(crate) fn understand_nothing(&mut self) {
        self.items.clear();
        self.query
            .not_understood
            .push(json::excerpt(self.question.trim(), LONGEST_QUOTE));
    }

    /// Whether the question has such a word, taken or not.
    pub(crate) fn has(&self, senses: &[Sense]) -> bool {
        self.items.iter().any(|item| item.is_any(senses))
    }

    /// The asker's own words for an item.
    pub(crate) fn quote(&self, index: usize) -> String {
        json::excerpt(&self.question[self.items[index].span.clone()], LONGEST_QUOTE)
    }

    /// The query, with all that no rule took.
    pub(crate) fn finish(mut self, own_skill: &str) -> Query {
        self.take(&[Sense::And, Sense::Or, Sense::Between]);
        let mut elsewhere: IndexMap<&str, Vec<String>> = IndexMap::new();
        let mut unknown: Vec<Range<usize>> = Vec::new();
        for (index, item) in self.items.iter().enumerate().filter(|(_, item)| !item.is_taken) {
            let Some(skill) = item.sense().and_then(Sense::skill).filter(|skill| *skill != own_skill) else {
                join_or_push(&mut unknown, item.span.clone(), self.question);
                continue;
            };
            let quote = format!("\"{}\"", self.quote(index));
            add_new(elsewhere.entry(skill).or_default(), [quote]);
        }
        for (skill, quotes) in elsewhere {
            self.query
                .cannot_answer
                .push(format!("For {}, ask {skill}.", quotes.join(", ")));
        }
        // Past the limit, the rest of the question is quoted as one.
        if unknown.len() > MAX_LEFTOVERS {
            unknown[MAX_LEFTOVERS - 1].end = unknown[unknown.len() - 1].end;
            unknown.truncate(MAX_LEFTOVERS);
        }
        let quotes = unknown
            .into_iter()
            .map(|span| json::excerpt(&self.question[span], LONGEST_QUOTE));
        add_new(&mut self.query.not_understood, quotes);
        self.query
    }

    /// In "the provider Groq" and "the support key", the noun only says what the name is.
    fn drop_label(&mut self, index: usize) {
        let Term::Name(name) = &self.items[index].term else {
            return;
        };
        let label = [label_of(name)];
        let is_model = matches!(name, Name::Model(_));
        let before = if self.items[index].is_adjacent {
            index.checked_sub(1)
        } else {
            None
        };
        let after = Some(index + 1).filter(|next| self.items.get(*next).is_some_and(|item| item.is_adjacent));
        for neighbour in before.into_iter().chain(after) {
            // "Which Claude model" still asks for one of several.
            if self.items[neighbour].is_any(&label) && !(is_model && neighbour > index) {
                self.items[neighbour].is_taken = true;
            }
        }
    }

    /// Joins "under" to the amount after it, and "or more" to the one before.
    fn bind_comparison(&mut self, index: usize) {
        let is_between = |item: &Item| {
            use Sense::{Context, Cost, Input, Output, Price, Tokens};
            matches!(item.term, Term::PerTokens(_)) || item.is_any(&[Context, Cost, Input, Output, Price, Tokens])
        };
        let (comparison, amount) = match self.items[index].sense() {
            Some(Sense::Compare(comparison)) => (
                comparison,
                (index + 1..self.items.len()).find(|at| !is_between(&self.items[*at])),
            ),
            Some(Sense::CompareAfter(comparison)) => (comparison, (0..index).rfind(|at| !is_between(&self.items[*at]))),
            Some(Sense::Between) => return self.bind_between(index),
            _ => return,
        };
        match amount.filter(|at| self.items[*at].is_amount()) {
            Some(at) => {
                self.items[at].comparison = Some(comparison);
                self.absorb(at, index);
            }
            None => self.read_alone(index),
        }
    }

    fn bind_between(&mut self, index: usize) {
        let amounts: Vec<_> = (index..self.items.len())
            .filter(|at| self.items[*at].is_amount())
            .take(2)
            .collect();
        if let [low, high] = amounts[..] {
            self.items[low].comparison = Some(Comparison::AtLeast);
            self.items[high].comparison = Some(Comparison::AtMost);
        }
    }

    /// With no amount, "over" is a preposition and "maximum" a superlative.
    fn read_alone(&mut self, index: usize) {
        match self.quote(index).to_lowercase().as_str() {
            "over" | "+" => self.items[index].is_taken = true,
            "max" | "maximum" => self.items[index].term = Term::Word(Sense::Most),
            "min" | "minimum" => self.items[index].term = Term::Word(Sense::Least),
            _ => {}
        }
    }

    /// Joins "not" or "except" to what it denies, and to the rest of a list that this opens.
    fn bind_negation(&mut self, index: usize) {
        if !self.items[index].is_any(&[Sense::Not, Sense::Except]) {
            return;
        }
        // "Why isn't Groq working?" denies the working, but "a provider that isn't Groq" denies Groq.
        let has_subject = self.items[..index].last().is_some_and(|item| item.is_any(&SUBJECTS));
        let is_contracted = self.items[index].is_any(&[Sense::Not]) && self.quote(index).to_lowercase() != "not";
        let is_relative = self.question[..self.items[index].span.start]
            .trim_end()
            .ends_with("that");
        let skips_names = is_contracted && !has_subject && !is_relative;
        let is_passed_over = |item: &Item| {
            use Sense::{Models, Offer, Past, Providers, Use};
            item.is_taken || item.is_any(&[Models, Offer, Past, Providers, Use]) || (skips_names && item.is_name())
        };
        let Some(first) = (index + 1..self.items.len()).find(|at| !is_passed_over(&self.items[*at])) else {
            return;
        };
        self.items[first].is_negated = true;
        self.absorb(first, index);
        let is_name = self.items[first].is_name();
        for item in &mut self.items[first + 1..] {
            // "No vision and tools" may want tools, so only "or" carries a denial on to another capability.
            let goes_on = if is_name {
                item.is_name()
            } else {
                item.is_adjacent && is_capability(item)
            };
            if goes_on {
                item.is_negated = true;
            } else if !(item.is_any(&[Sense::Or]) || (is_name && item.is_any(&[Sense::And]))) {
                break;
            }
        }
    }

    /// Makes the word at `part` a part of the item at `whole`, so that the two are taken or quoted together.
    fn absorb(&mut self, whole: usize, part: usize) {
        let span = self.items[part].span.clone();
        self.items[part].is_taken = true;
        let whole = &mut self.items[whole].span;
        *whole = whole.start.min(span.start)..whole.end.max(span.end);
    }
}

pub(crate) fn is_capability(item: &Item) -> bool {
    matches!(item.sense(), Some(Sense::Can(_)))
}

/// Words that stand side by side are quoted as one.
fn join_or_push(spans: &mut Vec<Range<usize>>, span: Range<usize>, question: &str) {
    match spans.last_mut() {
        Some(last)
            if !question
                .get(last.end..span.start)
                .unwrap_or("")
                .contains(char::is_alphanumeric) =>
        {
            *last = last.start.min(span.start)..last.end.max(span.end);
        }
        _ => spans.push(span),
    }
}
