//! Named values from the environment and from Secrets Manager.

use std::collections::HashMap;

use secrecy::{ExposeSecret, SecretString};

/// A snapshot of variables. Values are trimmed, and a blank one counts as unset.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vars(HashMap<String, SecretString>);

impl Vars {
    /// The process's environment.
    pub(crate) fn from_env() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(ExposeSecret::expose_secret)
    }

    pub(crate) fn secret(&self, name: &str) -> Option<SecretString> {
        self.0.get(name).cloned()
    }
}

impl<N: Into<String>, V: AsRef<str>> Extend<(N, V)> for Vars {
    fn extend<I: IntoIterator<Item = (N, V)>>(&mut self, pairs: I) {
        for (name, value) in pairs {
            let value = value.as_ref().trim();
            if !value.is_empty() {
                self.0.insert(name.into(), value.into());
            }
        }
    }
}

impl<N: Into<String>, V: AsRef<str>> FromIterator<(N, V)> for Vars {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut vars = Self::default();
        vars.extend(pairs);
        vars
    }
}
