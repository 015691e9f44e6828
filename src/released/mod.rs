//! Public functions that waypost itself no longer calls, kept for programs that were built on a release.
//!
//! Each is a thin adapter over what replaced it. They sit above every other module because their signatures may name
//! types from any layer.

mod health;
mod ledger;
mod message;
mod providers;
mod router;
