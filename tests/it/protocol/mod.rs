//! The A2A dialects, MCP and push notifications.

mod addressing;
mod delivery;
mod mcp;
mod omniroute;
mod push;
mod standard;
