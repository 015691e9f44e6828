//! The store's contract, on both backends.
