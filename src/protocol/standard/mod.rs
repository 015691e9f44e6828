//! Standard A2A. Versions 1.0 and 0.3 have the same operations and differ in spelling, so they share this code.

mod delivery;
mod encode;
mod error;
mod hooks;
mod list;
mod request;
mod wire;

use serde_json::{Value, json};

pub(crate) use delivery::Delivery;
pub(crate) use error::{A2aError, Kind};

use self::delivery::events;
use self::request::{SendRequest, TaskRequest};
use super::card::{Card, Flavour};
use super::omniroute::TaskView;
use super::{Reply, RequestContext, jsonrpc, task_id};
use crate::skills::smart_routing::retry_after;
use crate::task::{Dialect, Submission, Task};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    V0_3,
    V1_0,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
    SetHook,
    GetHook,
    ListHooks,
    DeleteHook,
    ExtendedCard,
}

/// One of a stream. An error is the last.
pub(crate) type Event = Result<Value, A2aError>;

/// Each operation's JSON-RPC method in 1.0 and in 0.3.
const METHODS: [(Operation, &str, Option<&str>); 11] = [
    (Operation::Send, "SendMessage", Some("message/send")),
    (Operation::Stream, "SendStreamingMessage", Some("message/stream")),
    (Operation::Get, "GetTask", Some("tasks/get")),
    (Operation::List, "ListTasks", None),
    (Operation::Cancel, "CancelTask", Some("tasks/cancel")),
    (Operation::Subscribe, "SubscribeToTask", Some("tasks/resubscribe")),
    (
        Operation::SetHook,
        "CreateTaskPushNotificationConfig",
        Some("tasks/pushNotificationConfig/set"),
    ),
    (
        Operation::GetHook,
        "GetTaskPushNotificationConfig",
        Some("tasks/pushNotificationConfig/get"),
    ),
    (
        Operation::ListHooks,
        "ListTaskPushNotificationConfigs",
        Some("tasks/pushNotificationConfig/list"),
    ),
    (
        Operation::DeleteHook,
        "DeleteTaskPushNotificationConfig",
        Some("tasks/pushNotificationConfig/delete"),
    ),
    (
        Operation::ExtendedCard,
        "GetExtendedAgentCard",
        Some("agent/getAuthenticatedExtendedCard"),
    ),
];

impl Operation {
    pub(crate) fn named(name: &str) -> Option<(Version, Self)> {
        let (operation, v1_0, _) = METHODS
            .into_iter()
            .find(|(_, v1_0, v0_3)| *v1_0 == name || *v0_3 == Some(name))?;
        let version = if name == v1_0 { Version::V1_0 } else { Version::V0_3 };
        Some((version, operation))
    }

    /// As 1.0 calls it.
    pub(crate) fn name(self) -> &'static str {
        METHODS
            .iter()
            .find(|(operation, ..)| *operation == self)
            .map_or("", |(_, name, _)| name)
    }

    pub(crate) fn streams(self) -> bool {
        matches!(self, Self::Stream | Self::Subscribe)
    }
}

impl Version {
    fn dialect(self) -> Dialect {
        self.either(Dialect::V0_3, Dialect::V1_0)
    }

    fn either<T>(self, v0_3: T, v1_0: T) -> T {
        if self == Self::V0_3 { v0_3 } else { v1_0 }
    }

    /// The body of a webhook.
    pub(crate) fn notification(self, task: &Task) -> Value {
        self.payload("task", self.task(task, Some(0)))
    }
}

pub(crate) async fn call(
    context: &RequestContext,
    version: Version,
    operation: Operation,
    params: Value,
) -> Result<Reply<Event>, A2aError> {
    let engine = &context.engine;
    let caller = &context.caller;
    let result = match operation {
        Operation::Send | Operation::Stream => {
            return send(context, version, operation.streams(), read(params)?).await;
        }
        Operation::Get => {
            let request: TaskRequest = read(params)?;
            let history = request::count("historyLength", request.history_length)?;
            bare_task(version, engine.get(caller, &task_id(&request.id)?).await?, history)
        }
        Operation::Cancel => {
            let request: TaskRequest = read(params)?;
            bare_task(version, engine.cancel(caller, &task_id(&request.id)?).await?, None)
        }
        Operation::Subscribe => {
            let request: TaskRequest = read(params)?;
            let watch = engine.subscribe(&context.scope, caller, &task_id(&request.id)?).await?;
            if watch.task.state().is_terminal() {
                let message = format!("The task is already {}; get it instead", watch.task.state());
                return Err(A2aError::new(Kind::UnsupportedOperation, message));
            }
            return Ok(events(version, context.delivery, watch, None));
        }
        Operation::List => list::list(context, read(params)?).await?,
        Operation::SetHook => hooks::set(context, version, read(params)?).await?,
        Operation::GetHook => hooks::get(context, version, read(params)?).await?,
        Operation::ListHooks => hooks::list(context, version, read(params)?).await?,
        Operation::DeleteHook => hooks::delete(context, version, read(params)?).await?,
        Operation::ExtendedCard if context.engine.services.access.admits_anonymous() => {
            let kind = version.either(Kind::ExtendedCardNotConfigured, Kind::UnsupportedOperation);
            return Err(A2aError::new(kind, "A server that needs no key has no extended card"));
        }
        Operation::ExtendedCard => {
            let card = Card::extended(context, version.either(Flavour::Joint, Flavour::V1_0)).await?;
            json!(card.ok_or_else(|| A2aError::invalid("This endpoint's skill or combo does not exist"))?)
        }
    };
    Ok(Reply::One(result, None))
}

fn read<T: serde::de::DeserializeOwned>(params: Value) -> Result<T, A2aError> {
    jsonrpc::params(params).map_err(A2aError::invalid)
}

async fn send(
    context: &RequestContext,
    version: Version,
    streamed: bool,
    mut request: SendRequest,
) -> Result<Reply<Event>, A2aError> {
    let configuration = request.configuration.take().unwrap_or_default();
    let history = request::count("historyLength", configuration.history_length)?;
    let waits = configuration.waits();
    let mut submission = Submission {
        streamed,
        ..request.submission(version, context)?
    };
    if let Some(config) = configuration.push {
        submission.hook = Some(hooks::checked(context, version, config, "default").await?);
    }
    if streamed {
        return Ok(events(
            version,
            context.delivery,
            context.send(submission).await?,
            history,
        ));
    }
    let task = if waits {
        context.send(submission).await?.last().await?
    } else {
        context.submit(submission).await?
    };
    let result = match version.reply(&task) {
        Some(message) => version.payload("message", message),
        None => version.payload("task", version.answered(&task, history, context.delivery)),
    };
    Ok(Reply::One(result, retry_after(&task)))
}

/// OmniRoute also takes `id`, so its callers may arrive here, and they read `task`.
fn bare_task(version: Version, task: Task, history: Option<usize>) -> Value {
    let mut result = json!(version.task(&task, history));
    if version == Version::V0_3 && task.head.dialect == Dialect::OmniRoute {
        result["task"] = json!(TaskView::of(task));
    }
    result
}
