//! Tasks and their updates in the standard's words.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Delivery, Version, wire};
use crate::clock::iso;
use crate::message::{FileSource, MODEL_TURN, Message, Metadata, Part, Role};
use crate::skills::smart_routing;
use crate::task::{Artifact, Event, Head, State, Task};

/// The artifact that holds the streamed text.
const ANSWER: &str = "answer";

impl Version {
    /// 1.0 wraps an object under a name where 0.3 gives it a `kind`.
    pub(super) fn payload(self, name: &str, object: impl Serialize) -> Value {
        match self {
            Self::V0_3 => json!(object),
            Self::V1_0 => Value::from_iter([(name, json!(object))]),
        }
    }

    pub(super) fn state(self, state: State) -> &'static str {
        match state {
            State::Submitted => self.either("submitted", "TASK_STATE_SUBMITTED"),
            State::Working => self.either("working", "TASK_STATE_WORKING"),
            State::InputRequired => self.either("input-required", "TASK_STATE_INPUT_REQUIRED"),
            State::Completed => self.either("completed", "TASK_STATE_COMPLETED"),
            State::Failed => self.either("failed", "TASK_STATE_FAILED"),
            State::Cancelled => self.either("canceled", "TASK_STATE_CANCELED"),
            State::Rejected => self.either("rejected", "TASK_STATE_REJECTED"),
        }
    }

    /// With the last `history` messages, or all.
    pub(super) fn task(self, task: &Task, history: Option<usize>) -> wire::Task {
        let mut artifacts = Vec::new();
        if !task.text.is_empty() {
            artifacts.push(self.answer(task.text.clone()));
        }
        artifacts.extend(
            task.artifacts
                .iter()
                .zip(1..)
                .map(|(artifact, n)| self.artifact(n, artifact)),
        );
        let messages = &task.input.messages;
        let recent = messages
            .iter()
            .enumerate()
            .skip(messages.len().saturating_sub(history.unwrap_or(usize::MAX)));
        wire::Task {
            kind: self.kind("task"),
            id: task.id().to_string(),
            context_id: task.head.context_id().into(),
            status: self.last_status(task),
            artifacts: Some(artifacts).filter(|artifacts| !artifacts.is_empty()),
            history: (history != Some(0)).then(|| {
                recent
                    .map(|(n, message)| self.message(&task.head, &format!("input-{n}"), message))
                    .collect()
            }),
            metadata: Some(task.metadata()).filter(|metadata| !metadata.is_empty()),
        }
    }

    /// A skill's whole answer, if it is a plain message.
    pub(super) fn reply(self, task: &Task) -> Option<wire::Message> {
        let reply = Message {
            metadata: task.result.clone(),
            ..Message::from_text(Role::Assistant, task.reply.as_ref()?)
        };
        Some(self.message(&task.head, "reply", &reply))
    }

    pub(super) fn text_update(self, head: &Head, text: String, append: bool, is_last: bool) -> Value {
        self.chunk(head, self.answer(text), append, is_last)
    }

    pub(super) fn artifact_update(self, head: &Head, number: usize, artifact: &Artifact) -> Value {
        self.chunk(head, self.artifact(number, artifact), false, true)
    }

    pub(super) fn status_update(self, head: &Head, event: &Event) -> Value {
        let update = wire::Update {
            status: Some(self.status(head, event)),
            r#final: self.either(Some(false), None),
            ..self.update("status-update", head)
        };
        self.payload("statusUpdate", update)
    }

    /// The result of a send. LiteLLM reads a status message in place of the artifacts, so a notice alone would cost it
    /// the answer.
    pub(super) fn answered(self, task: &Task, history: Option<usize>, delivery: Delivery) -> wire::Task {
        let mut answered = self.task(task, history);
        if smart_routing::notice(task).is_some() && delivery != Delivery::Whole {
            answered.status = self.status_with_answer(task);
        }
        answered
    }

    /// The end of a stream. It carries the skill's metadata.
    pub(super) fn last_update(self, task: &Task, delivery: Delivery) -> Value {
        let status = match delivery {
            Delivery::Repeated => self.status_with_answer(task),
            Delivery::Chunks | Delivery::Whole => self.last_status(task),
        };
        let update = wire::Update {
            status: Some(status),
            r#final: self.either(Some(true), None),
            metadata: Some(task.result.clone()).filter(|result| !result.is_empty()),
            ..self.update("status-update", &task.head)
        };
        self.payload("statusUpdate", update)
    }

    fn kind(self, name: &'static str) -> Option<&'static str> {
        self.either(Some(name), None)
    }

    fn update(self, kind: &'static str, head: &Head) -> wire::Update {
        wire::Update {
            kind: self.kind(kind),
            task_id: head.id.to_string(),
            context_id: head.context_id().into(),
            ..wire::Update::default()
        }
    }

    fn chunk(self, head: &Head, artifact: wire::Artifact, append: bool, is_last: bool) -> Value {
        let update = wire::Update {
            artifact: Some(artifact),
            append: Some(append),
            last_chunk: Some(is_last),
            ..self.update("artifact-update", head)
        };
        self.payload("artifactUpdate", update)
    }

    /// A completed task's status with the whole answer as its message, and after it any notice, such as of a cut.
    fn status_with_answer(self, task: &Task) -> wire::Status {
        let mut status = self.last_status(task);
        if task.state() == State::Completed && !task.text.is_empty() && task.reply.is_none() {
            let text = match smart_routing::notice(task) {
                Some(notice) => format!("{}\n\n{notice}", task.text),
                None => task.text.clone(),
            };
            status.message = Some(self.agent_text(&task.head, ANSWER, &text));
        }
        status
    }

    fn last_status(self, task: &Task) -> wire::Status {
        let event = Event {
            at: task.head.updated_at(),
            state: task.state(),
            message: task.head.message().map(str::to_owned),
        };
        let mut status = self.status(&task.head, &event);
        if let (Some(question), Some(calls)) = (&mut status.message, task.waiting_tool_calls()) {
            question.parts.insert(0, self.part(calls.clone()));
        }
        let notice = smart_routing::notice(task).map(|notice| self.agent_text(&task.head, "notice", notice));
        wire::Status {
            message: self.reply(task).or(status.message).or(notice),
            ..status
        }
    }

    fn status(self, head: &Head, event: &Event) -> wire::Status {
        let label = format!("status-{}", event.at.as_millisecond());
        let message = event.message.as_ref().map(|text| self.agent_text(head, &label, text));
        wire::Status {
            state: self.state(event.state),
            message,
            timestamp: iso(event.at),
        }
    }

    fn agent_text(self, head: &Head, label: &str, text: &str) -> wire::Message {
        self.message(head, label, &Message::from_text(Role::Assistant, text))
    }

    /// A message with no id of its own gets one from `label`, the same on every read.
    fn message(self, head: &Head, label: &str, message: &Message) -> wire::Message {
        let role = if message.role == Role::Assistant {
            self.either("agent", "ROLE_AGENT")
        } else {
            self.either("user", "ROLE_USER")
        };
        let shown = message.metadata.iter().filter(|(name, _)| *name != MODEL_TURN);
        let metadata: Metadata = shown.map(|(name, value)| (name.clone(), value.clone())).collect();
        wire::Message {
            kind: self.kind("message").map(str::to_owned),
            message_id: message.id.clone().unwrap_or_else(|| format!("{}-{label}", head.id)),
            context_id: Some(head.context_id().into()),
            task_id: Some(head.id.to_string()),
            role: role.into(),
            parts: message.parts.iter().cloned().map(|part| self.part(part)).collect(),
            metadata: Some(metadata).filter(|metadata| !metadata.is_empty()),
        }
    }

    fn answer(self, text: String) -> wire::Artifact {
        wire::Artifact {
            artifact_id: ANSWER.into(),
            name: None,
            parts: vec![self.part(Part::Text(text))],
        }
    }

    fn artifact(self, number: usize, artifact: &Artifact) -> wire::Artifact {
        let parts = artifact.parts.iter().cloned().map(|part| self.part(part)).collect();
        wire::Artifact {
            artifact_id: format!("artifact-{number}"),
            name: artifact.name.clone(),
            parts,
        }
    }

    fn part(self, part: Part) -> wire::Part {
        let of_kind = |kind| wire::Part {
            kind: self.kind(kind).map(str::to_owned),
            ..wire::Part::default()
        };
        let file = match part {
            Part::Text(text) => {
                return wire::Part {
                    text: Some(text),
                    ..of_kind("text")
                };
            }
            // 0.3's data is always an object.
            Part::Data(data) if self == Self::V0_3 && !data.is_object() => {
                return self.part(Part::Data(json!({"value": data})));
            }
            Part::Data(data) => {
                return wire::Part {
                    data: Some(data),
                    ..of_kind("data")
                };
            }
            Part::File(file) => file,
        };
        let (bytes, uri) = match file.source {
            FileSource::Base64(bytes) => (Some(bytes), None),
            FileSource::Url(url) => (None, Some(url)),
        };
        match self {
            Self::V0_3 => wire::Part {
                file: Some(wire::File {
                    bytes,
                    uri,
                    name: file.name,
                    mime_type: file.media_type,
                }),
                ..of_kind("file")
            },
            Self::V1_0 => wire::Part {
                raw: bytes,
                url: uri,
                filename: file.name,
                media_type: file.media_type,
                ..of_kind("file")
            },
        }
    }
}
