//! The parts of an instance that lie below tasks, as one value to hand around.

use std::sync::Arc;

use crate::access::Access;
use crate::ledger::Ledger;
use crate::router::Router;
use crate::settings::{Live, Settings};
use crate::store::Store;

/// What skills and routes work with.
pub struct Services {
    pub(crate) settings: Settings,
    pub(crate) store: Store,
    pub(crate) live: Arc<Live>,
    pub(crate) access: Access,
    pub(crate) ledger: Ledger,
    pub(crate) router: Router,
}
