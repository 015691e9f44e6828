//! The two ways in: Lambda's events, and a socket.

mod connections;
mod crowd;
mod lambda;
mod local;
mod responder;
mod server;
mod threads;

pub(crate) use lambda::handle_events;
pub(crate) use server::serve;
