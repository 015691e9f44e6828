//! Tests through the real binary and real HTTP.
