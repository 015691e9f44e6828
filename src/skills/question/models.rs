//! A model as a question names it: exactly, or by some of its name, as in "Sonnet" or "llama 70b".

use serde::{Serialize, Serializer};

use super::words::split;

/// Each family of models, with the catalog's id of its maker if that is a provider too.
const FAMILIES: [(&str, Option<&str>); 18] = [
    ("claude", Some("anthropic")),
    ("gpt", Some("openai")),
    ("gemini", Some("google")),
    ("grok", Some("xai")),
    ("kimi", Some("moonshotai")),
    ("sonnet", None),
    ("opus", None),
    ("haiku", None),
    ("llama", None),
    ("qwen", None),
    ("gemma", None),
    ("glm", None),
    ("nova", None),
    ("mixtral", None),
    ("codestral", None),
    ("nemotron", None),
    ("phi", None),
    ("sonar", None),
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ModelName {
    /// In lower case.
    pub text: String,
    /// Whether it is a model's whole name, so that `gpt-4o` does not take in `gpt-4o-mini`.
    is_whole: bool,
    /// The parts of each of its words.
    words: Vec<Vec<String>>,
}

impl ModelName {
    pub(crate) fn new(text: &str, is_whole: bool) -> Self {
        let words = text
            .split_whitespace()
            .map(parts)
            .filter(|parts| !parts.is_empty())
            .collect();
        Self {
            text: text.to_lowercase(),
            is_whole,
            words,
        }
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// `target` is `provider/model`.
    pub(crate) fn matches(&self, target: &str) -> bool {
        if self.is_whole {
            return is_whole_name(&self.text, &target.to_lowercase());
        }
        let (provider, model) = target.split_once('/').unwrap_or(("", target));
        maker_of(&self.text) == Some(provider) || self.is_among(&parts(model))
    }

    pub(super) fn is_among(&self, model: &[String]) -> bool {
        self.words
            .iter()
            .all(|word| (0..model.len()).any(|at| stands_at(word, model, at)))
    }
}

impl Serialize for ModelName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

/// Whether `name` is all of `target`, or all that follows one of its slashes.
pub(super) fn is_whole_name(name: &str, target: &str) -> bool {
    target
        .strip_suffix(name)
        .is_some_and(|before| before.is_empty() || before.ends_with('/'))
}

pub(super) fn is_family(word: &str) -> bool {
    FAMILIES.iter().any(|(family, _)| *family == word)
}

pub(super) fn maker_of(word: &str) -> Option<&'static str> {
    FAMILIES.iter().find(|(family, _)| *family == word)?.1
}

/// The runs of letters and of digits in a name, so that `5.5` and `5-5` are the same.
pub(super) fn parts(name: &str) -> Vec<String> {
    let spaced = name.replace(|c: char| !c.is_alphanumeric(), " ");
    split(&spaced).into_iter().map(|word| word.text).collect()
}

fn stands_at(word: &[String], model: &[String], at: usize) -> bool {
    let is_number = |part: &String| part.starts_with(|c: char| c.is_ascii_digit());
    // Version 5 is not the end of version 4.5.
    let is_mid_version = word.iter().all(is_number) && model[..at].last().is_some_and(is_number);
    model[at..].starts_with(word) && !is_mid_version
}
