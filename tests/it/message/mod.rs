//! What a caller's messages may hold.

mod bad_input;
mod files;
