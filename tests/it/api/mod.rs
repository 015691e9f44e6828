//! The model APIs under `/v1`.

mod budgets;
mod coding_agents;
mod embeddings;
mod large_answers;
mod lookups;
mod options;
mod passing;
mod refusals;
mod sdks;
mod stored;
mod streams;
