//! What each number in a question counts, and what each amount of money limits, told by the words around it.

use super::reader::{Item, Reader};
use super::sense::Comparison::{Above, AtLeast, AtMost, Below, UpTo};
use super::sense::Sense::{self, Characters, Context, Cost, Input, Output, Price, Requests, Tokens, Words};
use super::terms::Term;
use crate::money::Usd;

const UNITS: [Sense; 3] = [Tokens, Words, Characters];
const ROLES: [Sense; 3] = [Input, Output, Context];
/// A smaller number with no unit is more likely to be anything else than a count of tokens.
const MIN_BARE_COUNT: f64 = 1000.0;

/// A number of tokens.
struct Count {
    tokens: u64,
    role: Option<Sense>,
    /// The items that make it up.
    items: Vec<usize>,
}

impl Reader<'_> {
    /// The sizes of a call to price.
    pub(crate) fn take_call_sizes(&mut self) {
        for index in 0..self.items.len() {
            if self.take_number_of_calls(index) {
                continue;
            }
            let Some(count) = self.count_at(index) else {
                continue;
            };
            let is_output = count.role == Some(Output);
            let field = if is_output {
                &mut self.query.max_tokens
            } else {
                &mut self.query.prompt_length
            };
            // "More than 1M tokens" is a threshold, not a size.
            if field.is_none() && !matches!(self.items[index].comparison, Some(Above | Below | AtLeast)) {
                *field = Some(count.tokens);
                self.take_all(&count.items);
            }
        }
    }

    /// The limits on a model's context and output.
    pub(crate) fn take_model_sizes(&mut self) {
        for index in 0..self.items.len() {
            let Some(count) = self.count_at(index) else {
                continue;
            };
            let query = &mut self.query;
            let (field, tokens) = match (count.role == Some(Output), self.items[index].comparison) {
                (true, Some(Below | AtMost)) => continue,
                (true, Some(Above)) => (&mut query.min_output, count.tokens + 1),
                (true, _) => (&mut query.min_output, count.tokens),
                (false, Some(Below)) => (&mut query.max_context, count.tokens.saturating_sub(1)),
                (false, Some(AtMost)) => (&mut query.max_context, count.tokens),
                (false, Some(Above)) => (&mut query.min_context, count.tokens + 1),
                (false, _) => (&mut query.min_context, count.tokens),
            };
            if field.is_none() {
                *field = Some(tokens);
                self.take_all(&count.items);
            }
        }
    }

    /// Limits on the price of tokens, which is that of input unless output is named.
    /// Where other sums of money may be meant, a limit `needs_unit` to be one of these.
    pub(crate) fn take_price_limits(&mut self, needs_unit: bool) {
        for index in 0..self.items.len() {
            let item = &self.items[index];
            let Term::Dollars(dollars) = item.term else {
                continue;
            };
            let (per_tokens, sides, items) = self.price_words(index);
            let is_ceiling = matches!(item.comparison, None | Some(Below | AtMost | UpTo));
            if !item.is_open() || !is_ceiling || (needs_unit && per_tokens.is_none()) {
                continue;
            }
            let Ok(price) = Usd::from_dollars(dollars) else {
                continue;
            };
            let limit = Some(price.times((1e6 / per_tokens.unwrap_or(1e6)) as u64));
            let is_input = sides.contains(&Input) || sides.is_empty();
            if is_input && self.query.max_input_price.is_some() {
                continue;
            }
            self.query.exclusive |= item.comparison == Some(Below);
            if is_input {
                self.query.max_input_price = limit;
            }
            if sides.contains(&Output) {
                self.query.max_output_price = limit;
            }
            self.take_all(&items);
        }
    }

    /// The unit of the amount at `index`, the sides of a call that it is for, and the items that say so.
    fn price_words(&self, index: usize) -> (Option<f64>, Vec<Sense>, Vec<usize>) {
        let is_part = |item: &Item| matches!(item.term, Term::PerTokens(_)) || item.is_any(&[Input, Output, Tokens]);
        let mut items = vec![index];
        for at in index + 1..self.items.len() {
            // In "input under $1, output under $4", the output belongs to the next amount.
            if self.opens_a_limit(at) && !self.items[at].is_adjacent {
                break;
            }
            let is_last_amount = !self.items[at..]
                .iter()
                .any(|later| matches!(later.term, Term::Dollars(_)));
            if !(is_part(&self.items[at]) || (self.joins_sides(at) && is_last_amount)) {
                break;
            }
            items.push(at);
        }
        if !items.iter().any(|at| self.items[*at].is_any(&[Input, Output])) {
            let leads_in = |item: &Item| is_part(item) || item.is_any(&[Price, Cost]) || is_comparison(item);
            let before = (0..index)
                .rev()
                .take_while(|at| leads_in(&self.items[*at]) || self.joins_sides(*at));
            // In "8k output under $1", the output belongs to the count.
            items.extend(before.filter(|at| !self.items[*at].is_taken && !self.follows_a_number(*at)));
        }
        let unit = |at: &usize| {
            if let Term::PerTokens(tokens) = self.items[*at].term {
                Some(tokens)
            } else {
                None
            }
        };
        let sides = items
            .iter()
            .filter_map(|at| self.items[*at].sense())
            .filter(|sense| ROLES.contains(sense));
        (items.iter().find_map(unit), sides.collect(), items)
    }

    /// Whether the item at `index` is the "and" of "input and output".
    fn joins_sides(&self, index: usize) -> bool {
        let around = self.items.get(index.saturating_sub(1)..index + 2).unwrap_or_default();
        matches!(around, [a, b, c] if a.is_any(&[Input]) && b.is_any(&[Sense::And]) && c.is_any(&[Output]))
    }

    /// Whether the item at `index` names a side of a call, and its price follows.
    fn opens_a_limit(&self, index: usize) -> bool {
        let is_passed_over = |item: &&Item| is_comparison(item) || item.is_any(&[Price, Cost, Tokens]);
        let mut rest = self.items[index + 1..]
            .iter()
            .take_while(|item| item.is_adjacent)
            .skip_while(is_passed_over);
        self.items[index].is_any(&[Input, Output])
            && rest.next().is_some_and(|item| matches!(item.term, Term::Dollars(_)))
    }

    fn follows_a_number(&self, index: usize) -> bool {
        let before = self.items[..index].iter().rfind(|item| !item.is_any(&UNITS));
        self.items[index].is_adjacent && before.is_some_and(|item| matches!(item.term, Term::Number(_)))
    }

    /// "1,000 requests".
    fn take_number_of_calls(&mut self, index: usize) -> bool {
        let item = &self.items[index];
        let Term::Number(calls @ 1.0..=1e12) = item.term else {
            return false;
        };
        let is_plain = item.is_open() && item.comparison.is_none() && calls.fract() == 0.0;
        if !is_plain || self.adjacent(index + 1, &[Requests]).is_none() || self.query.calls.is_some() {
            return false;
        }
        self.query.calls = Some(calls as u64);
        self.take_all(&[index, index + 1]);
        true
    }

    fn count_at(&self, index: usize) -> Option<Count> {
        let item = Some(&self.items[index]).filter(|item| item.is_open())?;
        let Term::Number(value) = item.term else {
            return None;
        };
        let unit = self.adjacent(index + 1, &UNITS);
        let end = unit.unwrap_or(index) + 1;
        let role = self.role_of(index, end);
        let is_unknown = |at: usize| self.items.get(at).is_some_and(|item| item.term == Term::Unknown);
        // In "40 pages" and "€1000", the word that is not known says what the number counts.
        let has_unknown_unit = (is_unknown(index + 1) && self.items[index + 1].is_adjacent)
            || (item.is_adjacent && is_unknown(index - 1) && self.items[index - 1].span.end >= item.span.start);
        let is_bare = unit.is_none() && role.is_none();
        if (unit.is_none() && has_unknown_unit) || (is_bare && value < MIN_BARE_COUNT) {
            return None;
        }
        let tokens = match unit.and_then(|at| self.items[at].sense()) {
            Some(Words) => (value * 4.0 / 3.0).ceil(),
            Some(Characters) => (value / 4.0).ceil(),
            // `1.1 * 1e6` is not quite whole.
            _ if (value - value.round()).abs() < 1e-3 => value.round(),
            _ => return None,
        };
        let items = [Some(index), unit, role].into_iter().flatten().collect();
        let role = role.and_then(|at| self.items[at].sense());
        (tokens <= u32::MAX.into()).then_some(Count {
            tokens: tokens as u64,
            role,
            items,
        })
    }

    /// The word that says what the count from `start` to `end` is of: straight before it, straight after, or near.
    fn role_of(&self, start: usize, end: usize) -> Option<usize> {
        let is_passed_over = |item: &Item| is_comparison(item) || item.is_any(&[Tokens, Sense::Send]);
        let before = (0..start).rfind(|at| !is_passed_over(&self.items[*at]));
        let before = before.filter(|at| self.items[*at].is_open() && self.items[*at].is_any(&ROLES));
        let straight_before = before.filter(|at| self.items[at + 1..=start].iter().all(|item| item.is_adjacent));
        let after = (end..self.items.len()).find(|at| !is_comparison(&self.items[*at]));
        straight_before.or_else(|| self.adjacent(after?, &ROLES)).or(before)
    }

    fn adjacent(&self, index: usize, senses: &[Sense]) -> Option<usize> {
        let item = self.items.get(index)?;
        (item.is_adjacent && item.is_open() && item.is_any(senses)).then_some(index)
    }

    fn take_all(&mut self, indexes: &[usize]) {
        for index in indexes {
            self.items[*index].is_taken = true;
        }
    }
}

fn is_comparison(item: &Item) -> bool {
    matches!(item.sense(), Some(Sense::Compare(_) | Sense::CompareAfter(_)))
}
