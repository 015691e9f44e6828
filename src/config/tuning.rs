//! What a combo says beyond its released fields: its dial, and whether it is a cascade.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, de};

use super::document::{ComboTable, StrategyName};
use super::resolve::Resolver;
use super::{ConfigError, Strategy};

/// Each combo's tuning, by its name.
pub(crate) type Tunings = HashMap<String, Tuning>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tuning {
    pub dial: Option<Dial>,
    pub is_cascade: bool,
}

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
    pub const HALF: Self = Self(0.5);

    pub fn new(value: f64) -> Result<Self, NotAShare> {
        (0.0..=1.0).contains(&value).then_some(Self(value)).ok_or(NotAShare)
    }

    pub fn get(self) -> f64 {
        self.0
    }
}

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = f64::deserialize(deserializer).map_err(|_| de::Error::custom(NotAShare))?;
        Self::new(value).map_err(de::Error::custom)
    }
}

impl ComboTable {
    /// A dial alone implies `auto`. To the released API a cascade is `cheapest`, which is much its order.
    pub(super) fn strategy(&self) -> Strategy {
        match self.strategy {
            None if self.quality.is_some() || self.strong_share.is_some() => Strategy::Auto,
            None | Some(StrategyName::Priority) => Strategy::Priority,
            Some(StrategyName::Weighted) => Strategy::Weighted,
            Some(StrategyName::RoundRobin) => Strategy::RoundRobin,
            Some(StrategyName::Cheapest | StrategyName::Cascade) => Strategy::Cheapest,
            Some(StrategyName::Fastest) => Strategy::Fastest,
            Some(StrategyName::Auto) => Strategy::Auto,
        }
    }
}

impl Resolver<'_> {
    pub(super) fn tuning(&self, table: &ComboTable) -> Result<Tuning, ConfigError> {
        let is_cascade = table.strategy == Some(StrategyName::Cascade);
        let (key, value) = match (&table.quality, &table.strong_share) {
            (None, None) => return Ok(Tuning { dial: None, is_cascade }),
            (Some(quality), None) => ("quality", quality),
            (None, Some(share)) => ("strong_share", share),
            (Some(_), Some(share)) => return Err(self.fault(share, "set `quality` or `strong_share`, not both")),
        };
        if !is_cascade && table.strategy() != Strategy::Auto {
            return Err(self.fault(value, format!("`{key}` needs the strategy `auto` or `cascade`")));
        }
        let share = Share::new(*value.as_ref()).map_err(|error| self.fault(value, format!("`{key}`: {error}")))?;
        let dial = if table.quality.is_some() { Dial::Quality(share) } else { Dial::StrongShare(share) };
        Ok(Tuning { dial: Some(dial), is_cascade })
    }
}
