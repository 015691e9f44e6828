//! The four provider wires. Each turns a prompt into a request, and the reply into text, usage and an outcome.

mod types;

pub use types::{Endpoint, Failure, FailureKind, Prompt, Quota, Usage, Wire};
