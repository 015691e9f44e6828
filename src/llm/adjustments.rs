//! The list of what was changed in a request or left out of it, so that nothing is dropped silently.

use std::collections::HashSet;
use std::fmt::Display;

/// Each line starts with the option that it is about, as in "temperature: lowered to 1".
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Adjustments {
    lines: Vec<String>,
    listed: HashSet<String>,
}

impl Adjustments {
    /// A change that is made in many places is listed once.
    pub(crate) fn note(&mut self, option: &str, change: impl Display) {
        self.add_line(format!("{option}: {change}"));
    }

    /// The same change to each of the options that a caller named. A request can hold any number of those.
    pub(crate) fn note_each<'a>(&mut self, options: impl IntoIterator<Item = &'a str>, change: impl Display) {
        const MAX_NAMED: usize = 20;
        let mut options = options.into_iter();
        for option in options.by_ref().take(MAX_NAMED) {
            self.note(&crate::json::excerpt(option, 60), &change);
        }
        let unnamed = options.count();
        if unnamed > 0 {
            self.note(&format!("{unnamed} more fields"), &change);
        }
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        for line in &other.lines {
            self.add_line(line.clone());
        }
    }

    pub(crate) fn lines(&self) -> &[String] {
        &self.lines
    }

    pub(crate) fn add_line(&mut self, line: String) {
        if self.listed.insert(line.clone()) {
            self.lines.push(line);
        }
    }
}
