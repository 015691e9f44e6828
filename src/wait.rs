//! Timers and signals that wait beside a stream.
//!
//! A task polls every future that it waits for whenever any of them wakes it. So each chunk of a stream would also pay for
//! all the deadlines and cancellations around it, and for setting a new timer.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker, ready};

use tokio::task::coop::{Unconstrained, unconstrained};
use tokio::time::{Instant, Sleep, sleep_until};

/// Polls its future again only once that future has asked for it.
pub(crate) struct PollOnWake<F> {
    future: Pin<Box<F>>,
    /// What the future was given as its waker, while it is pending.
    waker: Option<Arc<FlagWaker>>,
}

struct FlagWaker {
    is_woken: AtomicBool,
    task: Waker,
}

/// One timer for many waits in a row. It is set anew only when it runs out, or a deadline comes sooner.
#[derive(Default)]
pub(crate) struct Timer(Option<Alarm>);

struct Alarm {
    set_for: Instant,
    /// Unconstrained, so that work which uses up all of its task's turn still times out.
    sleep: PollOnWake<Unconstrained<Sleep>>,
}

impl<F> PollOnWake<F> {
    pub(crate) fn new(future: F) -> Self {
        Self {
            future: Box::pin(future),
            waker: None,
        }
    }
}

impl<F: Future> Future for PollOnWake<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<F::Output> {
        if let Some(waker) = &self.waker
            && waker.task.will_wake(context.waker())
            && !waker.is_woken.load(Ordering::Acquire)
        {
            return Poll::Pending;
        }
        let waker = Arc::new(FlagWaker {
            is_woken: AtomicBool::new(false),
            task: context.waker().clone(),
        });
        let own_waker = Waker::from(waker.clone());
        let poll = self.future.as_mut().poll(&mut Context::from_waker(&own_waker));
        self.waker = poll.is_pending().then_some(waker);
        poll
    }
}

impl Wake for FlagWaker {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::Release);
        self.task.wake_by_ref();
    }
}

impl Timer {
    /// What `work` gives, or `None` if `deadline` comes first.
    pub(crate) async fn run_until<T>(&mut self, deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        poll_fn(|context| match work.as_mut().poll(context) {
            Poll::Ready(outcome) => Poll::Ready(Some(outcome)),
            Poll::Pending => self.poll_deadline(deadline, context).map(|()| None),
        })
        .await
    }

    fn poll_deadline(&mut self, deadline: Instant, context: &mut Context) -> Poll<()> {
        loop {
            let alarm = match &mut self.0 {
                Some(alarm) if alarm.set_for <= deadline => alarm,
                none_in_time => none_in_time.insert(Alarm {
                    set_for: deadline,
                    sleep: PollOnWake::new(unconstrained(sleep_until(deadline))),
                }),
            };
            ready!(Pin::new(&mut alarm.sleep).poll(context));
            if alarm.set_for == deadline {
                return Poll::Ready(());
            }
            // It rang for an earlier wait.
            self.0 = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::time::Duration;

    use futures_util::poll;
    use tokio::time::sleep;
    use tokio_util::sync::CancellationToken;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_wait_ends_at_its_own_deadline() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut timer = Timer::default();

        assert_eq!(timer.run_until(at(10), sleep_until(at(5))).await, Some(()));
        assert_eq!(timer.run_until(at(30), sleep_until(at(20))).await, Some(()));
        assert_eq!(timer.run_until(at(25), pending::<()>()).await, None);
        assert_eq!(Instant::now(), at(25));
        assert_eq!(timer.run_until(at(25), pending::<()>()).await, None);
        assert_eq!(timer.run_until(at(40), pending::<()>()).await, None);
        assert_eq!(Instant::now(), at(40));
    }

    #[tokio::test(start_paused = true)]
    async fn a_future_that_moves_to_another_task_wakes_that_one() {
        let token = CancellationToken::new();
        let mut cancelled = PollOnWake::new(token.clone().cancelled_owned());
        assert!(poll!(&mut cancelled).is_pending());

        let other_task = tokio::spawn(async move {
            (&mut cancelled).await;
            poll!(&mut cancelled)
        });
        sleep(Duration::from_secs(1)).await;
        token.cancel();

        assert_eq!(other_task.await.unwrap(), Poll::Ready(()));
    }
}
