//! Fitting a conversation to each target: options, tools, reasoning, schemas and cache marks.

mod adjustments;
mod cache_marks;
mod histories;
mod reasoning;
mod schemas;
mod tool_forms;
