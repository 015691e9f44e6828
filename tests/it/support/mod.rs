//! What the tests run waypost against.

pub mod dynamo_proxy;
pub mod provider;
pub mod runtime_api;
