//! How the answer of a task reaches a standard client. Frameworks join chunks and messages in different ways, and no
//! one way gives each of them the answer once.

use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::Value;

use super::{Event, Version};
use crate::protocol::Reply;
use crate::task::{Head, Task, Update, Watch};

/// The `answer` of a URL's query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Delivery {
    /// In chunks as it comes, and again as the message of the last status.
    #[default]
    Repeated,
    /// In chunks as it comes.
    Chunks,
    /// In one chunk, when the task ends.
    Whole,
}

struct Encoder {
    version: Version,
    delivery: Delivery,
    head: Head,
    has_sent_text: bool,
    artifacts: usize,
}

impl Delivery {
    /// What a card adds to its URLs to keep this delivery.
    pub(crate) fn query(self) -> &'static str {
        match self {
            Self::Repeated => "",
            Self::Chunks => "?answer=chunks",
            Self::Whole => "?answer=whole",
        }
    }
}

/// The task, its updates, and last of all its status.
pub(super) fn events(version: Version, delivery: Delivery, watch: Watch, history: Option<usize>) -> Reply<Event> {
    let Watch { mut task, updates } = watch;
    if delivery == Delivery::Whole {
        task.text.clear();
    }
    let first = version.payload("task", version.task(&task, history));
    let has_sent_text = !task.text.is_empty();
    let mut encoder = Encoder {
        version,
        delivery,
        head: task.head,
        has_sent_text,
        artifacts: task.artifacts.len(),
    };
    let events = updates.flat_map(move |update| stream::iter(encoder.encode(update)));
    Reply::Many(stream::iter([Ok(first)]).chain(events).boxed())
}

impl Encoder {
    fn encode(&mut self, update: Update) -> Vec<Event> {
        let event = match update {
            Update::Text(_) if self.delivery == Delivery::Whole => return Vec::new(),
            Update::Text(text) => self.chunk(text, false),
            Update::Artifact(artifact) => {
                self.artifacts += 1;
                self.version.artifact_update(&self.head, self.artifacts, &artifact)
            }
            Update::Status(event) => self.version.status_update(&self.head, &event),
            Update::Last(Ok(task)) => return self.ending(&task).into_iter().map(Ok).collect(),
            Update::Last(Err(error)) => return vec![Err(error.into())],
        };
        vec![Ok(event)]
    }

    /// Which chunk is the last is known only now.
    fn ending(&mut self, task: &Task) -> Vec<Value> {
        let is_over = task.state().is_terminal();
        let closing = match self.delivery {
            Delivery::Whole if !task.text.is_empty() => Some(self.chunk(task.text.clone(), is_over)),
            _ if self.has_sent_text && is_over => Some(self.chunk(String::new(), true)),
            _ => None,
        };
        closing
            .into_iter()
            .chain([self.version.last_update(task, self.delivery)])
            .collect()
    }

    fn chunk(&mut self, text: String, is_last: bool) -> Value {
        let append = std::mem::replace(&mut self.has_sent_text, true);
        self.version.text_update(&self.head, text, append, is_last)
    }
}
