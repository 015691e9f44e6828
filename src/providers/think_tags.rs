//! Some servers leave a model's reasoning in its text, between `<think>` and `</think>` at the start.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// More white space than this before the first word is no prelude to a tag.
const MAX_LEADING_BYTES: usize = 64;

#[derive(Debug)]
pub(super) struct ThinkTags {
    state: State,
    /// Text that may turn out to be the start of a tag.
    held: String,
}

#[derive(Debug, PartialEq)]
enum State {
    Start,
    Inside,
    /// The line breaks after the closing tag are no part of the answer.
    JustAfter,
    Answer,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Split {
    pub reasoning: String,
    pub text: String,
}

impl ThinkTags {
    pub(crate) fn new() -> Self {
        Self {
            state: State::Start,
            held: String::new(),
        }
    }

    /// Whether all further text is the answer's.
    pub(crate) fn is_past(&self) -> bool {
        self.state == State::Answer
    }

    pub(crate) fn split(&mut self, more: &str) -> Split {
        self.held.push_str(more);
        let mut split = Split::default();
        if self.state == State::Start {
            self.look_for_opening();
        }
        if self.state == State::Inside {
            split.reasoning = self.take_reasoning();
        }
        if self.state == State::JustAfter {
            self.held = self.held.trim_start().to_owned();
            if !self.held.is_empty() {
                self.state = State::Answer;
            }
        }
        if self.state == State::Answer {
            split.text = std::mem::take(&mut self.held);
        }
        split
    }

    /// What was held back when the stream ended.
    pub(crate) fn finish(self) -> Split {
        match self.state {
            State::Inside => Split {
                reasoning: self.held,
                text: String::new(),
            },
            _ => Split {
                reasoning: String::new(),
                text: self.held,
            },
        }
    }

    fn look_for_opening(&mut self) {
        let start = self.held.trim_start();
        let leading_bytes = self.held.len() - start.len();
        match start.strip_prefix(OPEN) {
            _ if leading_bytes > MAX_LEADING_BYTES => self.state = State::Answer,
            Some(rest) => {
                self.held = rest.to_owned();
                self.state = State::Inside;
            }
            None if OPEN.starts_with(start) => {}
            None => self.state = State::Answer,
        }
    }

    fn take_reasoning(&mut self) -> String {
        if let Some((reasoning, rest)) = self.held.split_once(CLOSE) {
            let reasoning = reasoning.to_owned();
            self.held = rest.to_owned();
            self.state = State::JustAfter;
            return reasoning;
        }
        let possible_tag = self.held.rfind('<').filter(|at| CLOSE.starts_with(&self.held[*at..]));
        let rest = self.held.split_off(possible_tag.unwrap_or(self.held.len()));
        std::mem::replace(&mut self.held, rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tag_at_the_start_is_reasoning_wherever_the_text_is_cut() {
        for (whole, reasoning, text) in [
            ("\n<think>a < b</think>\n\nYes", "a < b", "Yes"),
            ("<think>never ends</thi", "never ends</thi", ""),
            ("Use <think>x</think>", "", "Use <think>x</think>"),
            ("<thin", "", "<thin"),
        ] {
            for cut in 0..=whole.len() {
                let mut tags = ThinkTags::new();
                let splits = [tags.split(&whole[..cut]), tags.split(&whole[cut..]), tags.finish()];
                let found_reasoning: String = splits.iter().map(|split| split.reasoning.as_str()).collect();
                let found_text: String = splits.iter().map(|split| split.text.as_str()).collect();
                assert_eq!(
                    (found_reasoning.as_str(), found_text.as_str()),
                    (reasoning, text),
                    "{whole} at {cut}"
                );
            }
        }
    }
}
