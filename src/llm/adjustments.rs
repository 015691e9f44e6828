//! The list of what was changed in a request or left out of it, so that nothing is dropped silently.

use std::fmt::Display;

/// Each line starts with the option that it is about, as in "temperature: lowered to 1".
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Adjustments(Vec<String>);

impl Adjustments {
    /// A change that is made in many places is listed once.
    pub fn note(&mut self, option: &str, change: impl Display) {
        self.add_line(format!("{option}: {change}"));
    }

    pub fn extend(&mut self, other: &Self) {
        for line in &other.0 {
            self.add_line(line.clone());
        }
    }

    pub fn lines(&self) -> &[String] {
        &self.0
    }

    fn add_line(&mut self, line: String) {
        if !self.0.contains(&line) {
            self.0.push(line);
        }
    }
}
