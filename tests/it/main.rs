//! Tests through the real binary and real HTTP. Those marked "needs DynamoDB" run under `tests/run`.

#![cfg(test)]

mod access;
mod addressing;
mod auto;
mod clouds;
mod conductor;
mod config;
mod conversation;
mod costs;
mod delivery;
mod doors;
mod failover;
mod faults;
mod fuzz;
mod golden;
mod history;
mod lambda;
mod layers;
mod load;
mod mcp;
mod money;
mod omniroute;
mod providers;
mod questions;
mod refusals;
mod reports;
mod responses;
mod standard;
mod standings;
mod start_up;
mod store;
mod support;
mod tasks;
mod webhooks;
mod wires;
