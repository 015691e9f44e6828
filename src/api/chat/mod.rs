//! OpenAI's chat completions.

mod answer;
mod request;
mod turns;
mod whole;

pub(crate) use request::read;
