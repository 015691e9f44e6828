//! An LLM router that agents call over A2A, MCP, or OpenAI's and Anthropic's APIs.
//!
//! The `waypost` binary is [`run`] with the built-in skills. To add your own, implement [`skills::Skill`] and
//! pass `Registry::built_in().with(YourSkill)`; `examples/word_count.rs` is a whole program.

#![warn(missing_docs, unreachable_pub)]

pub mod access;
mod alerts;
mod api;
pub mod app;
mod audit;
mod aws;
mod cache;
mod catalog;
mod cli;
mod clock;
mod conductor;
mod config;
mod gateway;
mod hash;
mod history;
mod http;
mod json;
pub mod ledger;
mod llm;
mod memory;
pub mod message;
pub mod money;
mod net;
mod origin;
mod protocol;
mod providers;
mod router;
mod runtime;
pub mod scope;
mod services;
mod session;
mod settings;
pub mod skills;
mod store;
pub mod task;
mod telemetry;
mod vars;

pub use async_trait::async_trait;
pub use cli::run;
