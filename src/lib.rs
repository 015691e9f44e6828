//! An LLM router that agents call over A2A.

pub mod aws;
pub mod catalog;
pub mod clock;
pub mod config;
pub mod message;
pub mod money;
pub mod net;
pub mod providers;
pub mod router;
pub mod vars;
