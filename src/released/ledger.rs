//! The ledger's released entry points.

use crate::access::Caller;
use crate::ledger::Ledger;
use crate::task::TaskError;

impl Ledger {
    /// Counts a task against its key's rate for this calendar minute.
    pub async fn admit(&self, caller: &Caller) -> Result<(), TaskError> {
        Ok(self.count_request(caller).await?)
    }
}
