//! A hold that is taken while its task is being stored.

use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use crate::ledger::Hold;

/// It is taken by a task of its own: a slow write must not keep the runner from its lease, and a dropped one
/// could leave a hold that nobody knows of.
#[derive(Default)]
pub(crate) struct Reservation(Mutex<Option<JoinHandle<Option<Hold>>>>);

impl Reservation {
    pub(crate) fn new(taking: JoinHandle<Option<Hold>>) -> Self {
        Self(Mutex::new(Some(taking)))
    }

    /// The hold, if one was won and has not been taken. Dropping this future loses nothing.
    pub(crate) async fn take(&self) -> Option<Hold> {
        let mut slot = self.0.lock().await;
        let hold = slot.as_mut()?.await;
        *slot = None;
        hold.ok()?
    }
}
