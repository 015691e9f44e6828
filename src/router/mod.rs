//! Chooses a model for a prompt and calls it.

pub mod choice;
