//! Errors that name the line and the likely fix. They never quote a line: it might hold a pasted key.

use std::fmt;

use crate::json;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) struct ConfigError {
    file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
}

impl ConfigError {
    /// `offset` is a byte of `text`, if the fault is in the document.
    pub(super) fn at(text: &str, offset: Option<usize>, message: impl Into<String>) -> Self {
        let line = offset.map(|offset| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1);
        Self {
            file: None,
            line,
            message: message.into(),
        }
    }

    pub(super) fn of_toml(text: &str, error: &toml::de::Error) -> Self {
        let message = error.message();
        // Serde writes "unknown field `x`, expected one of `a`, `b`".
        let mut names = message.split('`').skip(1).step_by(2);
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let is_cut_at_a_dot = message.starts_with("unknown field")
            && before.ends_with('.')
            && before
                .lines()
                .last()
                .is_some_and(|line| line.trim_start().starts_with('['));
        let advice = match names.next() {
            Some("api_key" | "key") => "; keys never go in the config: name a variable with `api_key_env`".into(),
            Some(_) if is_cut_at_a_dot => {
                "; if it is part of a name with a dot, quote that name, as in [providers.\"llama.cpp\"]".into()
            }
            Some(wrong) if message.starts_with("unknown") => Some(hint(wrong, names))
                .filter(|hint| hint.ends_with('?'))
                .unwrap_or_default(),
            _ => String::new(),
        };
        Self::at(text, error.span().map(|span| span.start), format!("{message}{advice}"))
    }

    pub(super) fn in_file(self, file: Option<String>) -> Self {
        if self.line.is_some() {
            Self { file, ..self }
        } else {
            self
        }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}, ")?;
        }
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.message)?;
        if self
            .file
            .as_ref()
            .is_some_and(|file| file.ends_with(".yaml") || file.ends_with(".yml"))
        {
            f.write_str("; the config is TOML, and `waypost config import litellm` converts LiteLLM's YAML")?;
        }
        Ok(())
    }
}

/// Ends a sentence about the unknown name `wrong`: with the nearest of `names`, or else with all of a few.
pub(crate) fn hint(wrong: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let (wrong, names): (_, Vec<_>) = (json::excerpt(&wrong.to_lowercase(), 100), names.into_iter().collect());
    let scored = names.iter().map(|name| (name.as_ref().to_lowercase(), name.as_ref()));
    let scored = scored.map(|(lower, name)| (strsim::normalized_damerau_levenshtein(&wrong, &lower), lower, name));
    let near = scored.filter(|(score, lower, _)| *score > 0.6 || (wrong.len() > 2 && lower.contains(&wrong)));
    match near.reduce(|best, next| if next.0 > best.0 { next } else { best }) {
        Some((.., name)) => format!("; did you mean `{name}`?"),
        None if (1..=8).contains(&names.len()) => {
            format!(
                "; the choices are {}.",
                names.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", ")
            )
        }
        None => ".".into(),
    }
}
