//! Money and rates: what each key may spend, and what it has spent.

mod budget;
mod by_key;
mod hold;
mod latency;
mod rate;
mod rows;
mod running_total;
mod spend;
mod today;
mod usage;

use std::sync::Arc;

pub use budget::{Balance, Held};
pub use hold::Hold;
pub use latency::Latencies;
pub(crate) use rate::RateError;
pub(crate) use spend::{Group, Grouping, SpendQuery, Sums};
pub use today::Today;
pub use usage::{Row, Totals};

use crate::cache::Cached;
use crate::money::Usd;
pub use crate::money::{Budget, Period};
use crate::settings::Settings;
use crate::store::Store;

#[derive(Clone)]
pub struct Ledger {
    pub(crate) store: Store,
    shards: u16,
    has_daily_cap: bool,
    is_on_sqlite: bool,
    today: Arc<Cached<Today>>,
    open_holds: hold::OpenHolds,
    /// Whether no caller waits for what is recorded through this handle.
    is_unawaited: bool,
    /// What is recorded through this handle is also put down to these tags, sorted and with commas between them.
    tags: Option<Arc<str>>,
    /// The target that gave the answer which this handle records, and what the strongest model would have cost for it.
    strongest: Option<(Arc<str>, Usd)>,
}

impl Ledger {
    pub fn new(store: Store, settings: &Settings) -> Self {
        Self {
            store,
            shards: settings.shards,
            today: Arc::new(Today::cache(settings.shards)),
            has_daily_cap: settings.daily_budget.is_some(),
            is_on_sqlite: settings.table.is_none(),
            open_holds: hold::OpenHolds::default(),
            is_unawaited: false,
            tags: None,
            strongest: None,
        }
    }
}

/// An amount as the store counts it.
fn picos(amount: Usd) -> i128 {
    i128::try_from(amount.picos()).unwrap_or(i128::MAX)
}

fn from_picos(picos: i128) -> Usd {
    Usd::from_picos(picos.try_into().unwrap_or(0))
}
