//! The two ways in: a socket, and Lambda.

mod connections;
mod lambda;
mod start_up;
