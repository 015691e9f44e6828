//! Carries a runner's updates to its caller. The runner never waits for a slow reader: text that piles up is joined, so
//! that it takes no more memory than the answer does.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::mpsc;

use super::Update;
use crate::cache::lock;

/// A reader with fewer waiting than this gets each piece of text as it was written.
const MAX_SEPARATE: usize = 64;
const JOINED_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub(super) struct UpdateSender {
    waiting: Weak<Mutex<VecDeque<Update>>>,
    /// One message for each update that waits.
    bell: mpsc::UnboundedSender<()>,
}

pub(super) fn channel() -> (UpdateSender, BoxStream<'static, Update>) {
    let waiting = Arc::<Mutex<VecDeque<Update>>>::default();
    let (bell, mut rings) = mpsc::unbounded_channel();
    let sender = UpdateSender {
        waiting: Arc::downgrade(&waiting),
        bell,
    };
    let rings = stream::poll_fn(move |cx| rings.poll_recv(cx));
    let updates = rings.filter_map(move |()| std::future::ready(lock(&waiting).pop_front()));
    (sender, updates.boxed())
}

impl UpdateSender {
    /// A caller that has left is no reason to stop, so this cannot fail.
    pub(crate) fn send(&self, update: Update) {
        let Some(waiting) = self.waiting.upgrade() else {
            return;
        };
        let mut waiting = lock(&waiting);
        let is_behind = waiting.len() >= MAX_SEPARATE;
        match (waiting.back_mut(), update) {
            (Some(Update::Text(last)), Update::Text(more)) if is_behind && last.len() < JOINED_BYTES => {
                last.push_str(&more);
            }
            (_, update) => {
                waiting.push_back(update);
                self.bell.send(()).ok();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_reader_that_is_behind_gets_all_the_text_in_few_updates() {
        let (sender, updates) = channel();
        let words = Vec::from_iter((0..100_000).map(|n| format!("{n} ")));
        for word in &words {
            sender.send(Update::Text(word.clone()));
        }
        drop(sender);
        let texts = updates.map(|update| match update {
            Update::Text(text) => text,
            other => format!("{other:?}"),
        });
        let texts: Vec<_> = texts.collect().await;
        assert_eq!(texts.concat(), words.concat());
        assert!(texts.len() < 80, "{}", texts.len());
    }
}
