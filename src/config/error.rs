//! Errors that name the line and the likely fix. They never quote a line: it might hold a pasted key.

use std::fmt;

use crate::json;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ConfigError {
    file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
}

impl ConfigError {
    /// `offset` is a byte of `text`, if the fault is in the document.
    pub(super) fn at(text: &str, offset: Option<usize>, message: impl Into<String>) -> Self {
        let line = offset.map(|offset| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1);
        Self { file: None, line, message: message.into() }
    }

    pub(super) fn of_toml(text: &str, error: &toml::de::Error) -> Self {
        let message = error.message();
        // Serde writes "unknown field `x`, expected one of `a`, `b`".
        let mut names = message.split('`').skip(1).step_by(2);
        let advice = match names.next() {
            Some("api_key" | "key") => "; keys never go in the config: name a variable with `api_key_env`".into(),
            Some(wrong) if message.starts_with("unknown") => hint(wrong, names),
            _ => String::new(),
        };
        Self::at(text, error.span().map(|span| span.start), format!("{message}{advice}"))
    }

    pub(super) fn in_file(self, file: Option<String>) -> Self {
        Self { file: file.filter(|_| self.line.is_some()), ..self }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.iter().try_for_each(|file| write!(f, "{file}, "))?;
        self.line.iter().try_for_each(|line| write!(f, "line {line}: "))?;
        f.write_str(&self.message)
    }
}

/// "; did you mean `x`?" with the name nearest to `wrong`, or nothing if there are no names.
pub fn hint(wrong: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let wrong = json::excerpt(&wrong.to_lowercase(), 100);
    let scored = names
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&wrong, &name.as_ref().to_lowercase()), name));
    let nearest = scored.reduce(|best, next| if next.0 > best.0 { next } else { best });
    nearest.map(|(_, name)| format!("; did you mean `{}`?", name.as_ref())).unwrap_or_default()
}
