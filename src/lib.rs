//! An LLM router that agents call over A2A.
//!
//! The `waypost` binary is [`run`] with the built-in skills. To add your own, implement [`skills::Skill`] and
//! pass `Registry::built_in().with(YourSkill)`; `examples/word_count.rs` is a whole program.

pub mod access;
pub mod app;
pub mod aws;
mod cache;
pub mod catalog;
mod cli;
mod clock;
mod conductor;
pub mod config;
mod hash;
mod history;
mod http;
mod json;
pub mod ledger;
mod llm;
pub mod message;
pub mod money;
mod net;
mod origin;
mod protocol;
pub mod providers;
mod released;
pub mod router;
mod runtime;
pub mod scope;
mod services;
pub mod settings;
pub mod skills;
pub mod store;
pub mod task;
mod telemetry;
pub mod vars;

pub use async_trait::async_trait;
pub use cli::run;
