//! Each provider wire against golden fixtures.
