//! A combo's dial, which trades cost against quality.

use serde::{Deserialize, Deserializer, de};

use super::document::ComboTable;
use super::resolve::Resolver;
use super::{ConfigError, Strategy};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dial {
    /// From the cheapest model at 0 to the best at 1.
    Quality(Share),
    /// The share of typical prompts that get the strongest tier.
    StrongShare(Share),
}

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Share(f64);

#[derive(Debug, thiserror::Error)]
#[error("expected a number from 0 to 1")]
pub(crate) struct NotAShare;

impl Share {
    pub(crate) const HALF: Self = Self(0.5);

    pub(crate) fn new(value: f64) -> Result<Self, NotAShare> {
        (0.0..=1.0).contains(&value).then_some(Self(value)).ok_or(NotAShare)
    }

    pub(crate) fn get(self) -> f64 {
        self.0
    }
}

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = f64::deserialize(deserializer).map_err(|_| de::Error::custom(NotAShare))?;
        Self::new(value).map_err(de::Error::custom)
    }
}

impl Resolver<'_> {
    pub(super) fn dial(&self, table: &ComboTable) -> Result<Option<Dial>, ConfigError> {
        let (key, value) = match (&table.quality, &table.strong_share) {
            (None, None) => return Ok(None),
            (Some(quality), None) => ("quality", quality),
            (None, Some(share)) => ("strong_share", share),
            (Some(_), Some(share)) => return Err(self.error_at(share, "set `quality` or `strong_share`, not both")),
        };
        if !matches!(table.strategy(), Strategy::Auto | Strategy::Cascade) {
            return Err(self.error_at(value, format!("`{key}` needs the strategy `auto` or `cascade`")));
        }
        let share = Share::new(*value.as_ref()).map_err(|error| self.error_at(value, format!("`{key}`: {error}")))?;
        let dial = if table.quality.is_some() {
            Dial::Quality(share)
        } else {
            Dial::StrongShare(share)
        };
        Ok(Some(dial))
    }
}
