//! The four provider wires. Each turns a prompt into a request, and the reply into text, usage and an outcome.

mod anthropic;
mod bedrock;
mod client;
mod decoder;
mod gemini;
mod headers;
mod openai;
mod refusal;
mod request;
pub mod sse;
mod types;

pub use client::{Answer, Client};
pub use decoder::{Decoder, Reading};
pub use types::{Endpoint, Failure, FailureKind, Prompt, Quota, Usage, Wire};
