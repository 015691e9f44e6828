//! The threads that serve connections. A connection stays on its thread, with all the work that it starts.
//!
//! One thread serves all of them until it is busy, because waking a second costs more than it saves: chunks that arrive
//! together share one wake-up. Under more load, new connections go to other threads, and some old ones are asked to
//! connect again.

use std::io;
use std::num::NonZero;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle};
use tokio_util::sync::CancellationToken;

use crate::cache::lock;

/// Streams that open while their models are thinking show no load yet, and cannot be moved once they do. This many would
/// take about half of a thread.
const CONNECTIONS_PER_QUIET_THREAD: usize = 128;
const CONNECTIONS_PER_BUSY_THREAD: usize = 8;
/// A thread sends no connection away unless it has this many more than another.
const TOLERATED_IMBALANCE: usize = 8;
const MAX_THREADS: usize = 8;
/// The part of one thread's time from which the work is spread.
const BUSY_SHARE: f64 = 0.75;
const MEASURE_EVERY: Duration = Duration::from_millis(50);
/// As much as the main thread has, so that no request works on one thread and not on another.
const STACK_BYTES: usize = 8 << 20;

pub(super) struct Threads {
    runtimes: Vec<Handle>,
    /// How many each thread serves, or would if it were started.
    connections: [usize; MAX_THREADS],
    /// How many there may be, once that has been asked of the system.
    most: Option<usize>,
    load: Load,
    /// Ends the threads that were added.
    ended: CancellationToken,
}

struct Load {
    measured_at: Instant,
    /// For how long all threads together had worked by then.
    worked: Duration,
    is_busy: bool,
}

/// Counts a connection as one thread's.
pub(super) struct Placement {
    threads: Arc<Mutex<Threads>>,
    thread: usize,
}

impl Threads {
    pub(super) fn new(ended: CancellationToken) -> Self {
        Self {
            runtimes: vec![Handle::current()],
            connections: [0; MAX_THREADS],
            most: None,
            load: Load {
                measured_at: Instant::now(),
                worked: Duration::ZERO,
                is_busy: false,
            },
            ended,
        }
    }

    /// The thread with the fewest connections among those that the load calls for. It may not have been started.
    fn emptiest(&mut self) -> usize {
        let per_thread = if self.is_busy() {
            CONNECTIONS_PER_BUSY_THREAD
        } else {
            CONNECTIONS_PER_QUIET_THREAD
        };
        let wanted = 1 + self.connections.iter().sum::<usize>() / per_thread;
        if wanted == 1 {
            return 0;
        }
        let usable = wanted.min(*self.most.get_or_insert_with(usable_cores));
        let emptiest = (0..usable).min_by_key(|thread| self.connections[*thread]);
        emptiest.unwrap_or(0)
    }

    fn is_busy(&mut self) -> bool {
        let elapsed = self.load.measured_at.elapsed();
        if elapsed >= MEASURE_EVERY {
            let worked = self.runtimes.iter().map(time_worked).sum::<Duration>();
            self.load = Load {
                measured_at: Instant::now(),
                worked,
                is_busy: worked.saturating_sub(self.load.worked) >= elapsed.mul_f64(BUSY_SHARE),
            };
        }
        self.load.is_busy
    }

    /// Returns `thread`, or the main one if that cannot be started.
    fn start_if_new(&mut self, thread: usize) -> usize {
        while thread >= self.runtimes.len() {
            match start_thread(self.ended.clone()) {
                Ok(runtime) => self.runtimes.push(runtime),
                Err(error) => {
                    tracing::warn!(%error, "no further thread could be started");
                    self.most = Some(self.runtimes.len());
                    return 0;
                }
            }
        }
        thread
    }
}

impl Placement {
    /// For a new connection, with the runtime that is to serve it.
    pub(super) fn new(shared: &Arc<Mutex<Threads>>) -> (Self, Handle) {
        let mut threads = lock(shared);
        let emptiest = threads.emptiest();
        let thread = threads.start_if_new(emptiest);
        threads.connections[thread] += 1;
        let placement = Self {
            threads: shared.clone(),
            thread,
        };
        (placement, threads.runtimes[thread].clone())
    }

    /// Whether the connection should close after this response, so that its client's next one goes to another thread.
    pub(super) fn should_move(&self) -> bool {
        let mut threads = lock(&self.threads);
        let emptiest = threads.emptiest();
        let is_uneven = threads.connections[self.thread] > threads.connections[emptiest] + TOLERATED_IMBALANCE;
        is_uneven && threads.load.is_busy
    }
}

impl Drop for Placement {
    fn drop(&mut self) {
        lock(&self.threads).connections[self.thread] -= 1;
    }
}

fn time_worked(runtime: &Handle) -> Duration {
    runtime.metrics().worker_total_busy_duration(0)
}

fn usable_cores() -> usize {
    std::thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(MAX_THREADS)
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

#[cfg(test)]
mod tests {
    use super::*;

    fn two_cores(ended: &CancellationToken) -> Arc<Mutex<Threads>> {
        let threads = Threads {
            most: Some(2),
            ..Threads::new(ended.clone())
        };
        Arc::new(Mutex::new(threads))
    }

    /// The load is not measured again while the test runs.
    fn set_load(threads: &Mutex<Threads>, is_busy: bool) {
        let load = &mut lock(threads).load;
        load.measured_at = Instant::now() + Duration::from_secs(3600);
        load.is_busy = is_busy;
    }

    #[tokio::test]
    async fn connections_share_one_thread_until_it_is_busy_and_then_even_out() {
        let ended = CancellationToken::new().drop_guard();
        let threads = two_cores(ended.token());
        set_load(&threads, false);
        let mut open: Vec<_> = (0..64).map(|_| Placement::new(&threads).0).collect();
        assert!(!open.iter().any(Placement::should_move));
        assert_eq!(lock(&threads).runtimes.len(), 1);

        set_load(&threads, true);
        for placement in &mut open {
            if placement.should_move() {
                *placement = Placement::new(&threads).0;
            }
        }
        assert_eq!(lock(&threads).connections[..2], [36, 28]);
        assert!(!open.iter().any(Placement::should_move));

        drop(open);
        assert_eq!(lock(&threads).connections, [0; MAX_THREADS]);
    }

    #[tokio::test]
    async fn many_quiet_connections_are_spread_before_their_load_shows() {
        let ended = CancellationToken::new().drop_guard();
        let threads = two_cores(ended.token());
        set_load(&threads, false);
        let _open: Vec<_> = (0..1000).map(|_| Placement::new(&threads).0).collect();
        assert_eq!(lock(&threads).connections[..2], [500, 500]);
    }

    #[tokio::test]
    async fn a_few_connections_stay_on_one_thread_however_busy() {
        let ended = CancellationToken::new().drop_guard();
        let threads = two_cores(ended.token());
        set_load(&threads, true);
        let open: Vec<_> = (0..CONNECTIONS_PER_BUSY_THREAD)
            .map(|_| Placement::new(&threads).0)
            .collect();
        assert!(!open.iter().any(Placement::should_move));
        assert_eq!(lock(&threads).runtimes.len(), 1);
    }
}
