//! The two ways in: Lambda's events, and a socket.

mod connection_limit;
mod connections;
mod lambda;
mod local;
mod responder;
mod server;
mod threads;

pub(crate) use lambda::handle_events;
pub(crate) use server::serve;
