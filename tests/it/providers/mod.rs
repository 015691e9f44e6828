//! The wires, and what providers really send: odd endings, odd counts and misleading errors.

mod bills;
mod blame;
mod clouds;
mod endings;
mod fit;
mod golden;
mod refits;
mod responses;
mod timeouts;
mod wires;
