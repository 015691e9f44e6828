//! Reads an answer to its end before its caller sees any of it, so that another can still take its place.

use super::Routing;

/// An answer that grows past this is passed on as it is, since it would have to be kept in memory.
const MAX_HELD_BYTES: u64 = 1 << 20;

#[derive(PartialEq)]
pub(super) enum ReadAhead {
    Ended,
    TooLong,
    Stopped,
}

impl Routing {
    /// The events stay with the open attempt.
    pub(super) async fn read_ahead(&mut self) -> ReadAhead {
        let Some(open) = &mut self.open else {
            return ReadAhead::Ended;
        };
        while open.call.progress().ending.is_none() {
            if open.call.progress().produced > MAX_HELD_BYTES {
                return ReadAhead::TooLong;
            }
            if self.stop.run_until_cancelled(open.call.read()).await.is_none() {
                return ReadAhead::Stopped;
            }
            self.meter.see(open.call.progress());
        }
        ReadAhead::Ended
    }
}
