//! The doors at which waypost is a model.

mod coding_agents;
mod embeddings;
mod lookups;
mod money;
mod passing;
mod refusals;
mod sdks;
mod stored;
mod streams;
