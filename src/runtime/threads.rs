//! The threads that serve connections. There is one until connections are many, since waking another costs a lone
//! call more than it saves. A connection stays on its thread, with all the work that it starts.

use std::io;
use std::num::NonZero;

use tokio::runtime::{Builder, Handle};
use tokio_util::sync::CancellationToken;

const CONNECTIONS_PER_THREAD: usize = 8;
const MOST_THREADS: usize = 8;
/// As much as the main thread has, so that no request works on one thread and not on another.
const STACK_BYTES: usize = 8 << 20;

pub(super) struct Threads {
    runtimes: Vec<Handle>,
    /// How many there may be, once that has been asked of the system.
    most: Option<usize>,
    turn: usize,
    /// Ends the threads that were added.
    ended: CancellationToken,
}

impl Threads {
    pub(crate) fn new(ended: CancellationToken) -> Self {
        Self {
            runtimes: vec![Handle::current()],
            most: None,
            turn: 0,
            ended,
        }
    }

    /// The runtime for a new connection, while `open` others are being served.
    pub(crate) fn next(&mut self, open: usize) -> &Handle {
        let wanted = 1 + open / CONNECTIONS_PER_THREAD;
        if wanted > self.runtimes.len() && self.runtimes.len() < *self.most.get_or_insert_with(usable_cores) {
            match start_thread(self.ended.clone()) {
                Ok(runtime) => self.runtimes.push(runtime),
                Err(error) => {
                    tracing::warn!(%error, "no further thread could be started");
                    self.most = Some(self.runtimes.len());
                }
            }
        }
        self.turn += 1;
        &self.runtimes[self.turn % wanted.min(self.runtimes.len())]
    }
}

fn usable_cores() -> usize {
    std::thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(MOST_THREADS)
}

fn start_thread(ended: CancellationToken) -> io::Result<Handle> {
    let (sender, started) = std::sync::mpsc::channel();
    let serve = move || match Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            sender.send(Ok(runtime.handle().clone())).ok();
            runtime.block_on(ended.cancelled());
        }
        Err(error) => drop(sender.send(Err(error))),
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(serve)?;
    started.recv().map_err(io::Error::other)?
}
