//! Filtering and ranking, as pure functions of a snapshot.
