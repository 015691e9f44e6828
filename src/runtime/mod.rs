//! The two ways in: Lambda's events, and a socket.

mod connections;
mod lambda;
mod local;
mod responder;
mod server;

pub use lambda::handle_events;
pub use server::serve;
