//! Anthropic's messages.

mod answer;
mod request;
mod turns;

pub(crate) use request::read;
