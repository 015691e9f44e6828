//! OpenAI's chat completions.

mod answer;
mod request;
mod turns;

pub(crate) use request::read;
