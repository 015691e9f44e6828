//! Streams a model's turn into its task, and ends or pauses the task by how that turn ended.

use std::collections::HashSet;
use std::fmt::Display;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Prompt;
use super::request::{TOOL_CHOICE, last_turn};
use crate::json;
use crate::llm::{self, Adjustments, BlockKind, Event, FinishReason, Format, Reply};
use crate::message::{Metadata, ModelTurn, Part};
use crate::router::{Account, Completion, Finished, Report, RouteContext, RouteFailure, Saving};
use crate::skills::{Call, DEFAULT_SKILL, Ending, Outcome, SkillError};
use crate::task::{Artifact, Dialect, State, Task};

const ADJUSTMENTS: &str = "adjustments";
const SAVING: &str = "saving";
const NOTICE: &str = "notice";
const RETRY_AFTER: &str = "retry_after_ms";
/// Text has the task's own limit. This one is for the whole turn, with its reasoning and its tool calls.
const MAX_TURN_BYTES: usize = 12 << 20;

/// Why a completed task's answer is not all that the model had to say.
pub(crate) fn notice(task: &Task) -> Option<&str> {
    task.result.get(NOTICE).filter(|_| task.head.skill == DEFAULT_SKILL && task.state() == State::Completed)?.as_str()
}

/// How long every target of a task that was turned away is still resting.
pub(crate) fn retry_after(task: &Task) -> Option<Duration> {
    task.result.get(RETRY_AFTER).filter(|_| task.head.skill == DEFAULT_SKILL)?.as_u64().map(Duration::from_millis)
}

pub(super) async fn answer(call: &Call, prompt: Prompt) -> Result<Outcome, SkillError> {
    let Prompt { chat, checks_answer, mut adjustments, .. } = prompt;
    let scope = call.scope.clone().with_origin(|origin| {
        origin.add_tags_of(&call.input.metadata);
        origin.adjustments.drain(..).for_each(|line| adjustments.add_line(line));
        origin.adjustments = adjustments.lines().into();
    });
    let stop = call.stop_signal().clone();
    let context = RouteContext { caller: call.caller.clone(), scope, stop, hold: call.take_hold().await };
    let mut completion = match call.services.router.chat(context, &chat).await {
        Ok(completion) => completion,
        Err(failure) => return Ok(failed_before_any_answer(call, failure, adjustments)),
    };
    // A plain answer is in the task already, and is not kept a second time.
    let keeps_turn = checks_answer || !chat.request.tools.is_empty();
    let format = if checks_answer { chat.request.format.clone() } else { Format::Text };
    let offered: HashSet<_> = chat.request.tools.iter().map(|tool| tool.name.clone()).collect();
    drop(chat);
    let turn = stream(call, &mut completion, keeps_turn).await;
    let stray = turn.tool_calls().find(|call| !offered.contains(&call.name));
    let data = if turn.has_tool_calls() { Ok(None) } else { format.read_answer(&turn.texts().collect::<String>()) };
    if stray.is_some() {
        completion.reject("it called a tool that was not offered");
    } else if data.is_err() {
        completion.reject("the answer does not fit its format");
    }
    let Finished { reason, notice, account } = match completion.finish() {
        Ok(finished) => finished,
        Err(failure) => return Ok(failed(call, failure, adjustments)),
    };
    let mut metadata = result(call, account, adjustments);
    if let Some(stray) = stray {
        let cause = format!("The model called `{}`, which is not among `tools`.", json::excerpt(&stray.name, 100));
        return Ok(Outcome { ending: Ending::Failed(cause), metadata });
    }
    let ending = match reason {
        FinishReason::ToolCalls if call.head.dialect == Dialect::OmniRoute => {
            complete_with_calls(call, &turn, &mut metadata)
        }
        FinishReason::ToolCalls => pause_for_results(call, turn, &metadata),
        _ => complete(call, data, notice.as_deref()),
    };
    metadata.extend(notice.map(|notice| (NOTICE.into(), notice.into())));
    Ok(Outcome { ending, metadata })
}

pub(super) fn failed(call: &Call, failure: RouteFailure, adjustments: Adjustments) -> Outcome {
    let RouteFailure { error, account } = failure;
    let mut metadata = result(call, *account, adjustments);
    metadata.extend(error.retry_after().map(|wait| (RETRY_AFTER.into(), (wait.as_millis() as u64).into())));
    let cause = error.to_string();
    Outcome { ending: if error.is_refusal() { Ending::Rejected(cause) } else { Ending::Failed(cause) }, metadata }
}

/// A tool loop is not lost to a failure that only takes waiting: it pauses again with the same calls.
fn failed_before_any_answer(call: &Call, failure: RouteFailure, adjustments: Adjustments) -> Outcome {
    let can_wait = failure.error.retry_after().is_some() && call.head.dialect != Dialect::OmniRoute;
    let Some(turn) = last_turn(&call.input.messages).filter(|_| can_wait) else {
        return failed(call, failure, adjustments);
    };
    let question = format!(
        "No model could take the results yet. Send the same `tool_results` in a new message after `{RETRY_AFTER}`. {}",
        failure.error
    );
    let metadata = failed(call, failure, adjustments).metadata;
    let spent = Report::deserialize(&metadata).map_or(turn.spent, |report| report.cost_envelope.actual);
    call.output.add_message(ModelTurn { spent, is_repeat: true, ..turn }.into_message());
    Outcome { ending: Ending::InputRequired(question), metadata }
}

/// Passes the text on as it comes, and returns the turn. Unless `keeps_turn`, that holds only its tool calls.
async fn stream(call: &Call, completion: &mut Completion, keeps_turn: bool) -> llm::Message {
    let mut reply = Reply::default();
    let mut separator = if call.output.has_text() { "\n\n" } else { "" };
    let mut bytes = 0;
    while let Some(event) = completion.next().await {
        let Event::Delta(index, text) = &event else {
            reply.push(&event);
            continue;
        };
        bytes += text.len();
        let kind = reply.kind_of(*index);
        if kind == Some(&BlockKind::Text)
            && let Err(too_long) = call.output.text(std::mem::take(&mut separator).to_owned() + text)
        {
            completion.stop(too_long.to_string());
        } else if bytes > MAX_TURN_BYTES {
            completion.stop("The model's turn is longer than the limit of 12 MiB".into());
        } else if keeps_turn || matches!(kind, Some(BlockKind::ToolCall { .. })) {
            reply.push(&event);
        }
    }
    reply.into_message()
}

/// The report of all the task's steps so far, and the adjustments of this one.
fn result(call: &Call, account: Account, mut adjustments: Adjustments) -> Metadata {
    let mut report = account.report;
    report.context_turns.take_if(|_| call.head.dialect == Dialect::OmniRoute);
    if !call.earlier_result.is_empty()
        && let Ok(earlier) = Report::deserialize(&call.earlier_result)
    {
        report.add_earlier_steps(earlier);
    }
    adjustments.extend(&account.adjustments);
    let mut metadata = json::object(&report);
    if !adjustments.lines().is_empty() || call.earlier_result.contains_key(ADJUSTMENTS) {
        metadata.insert(ADJUSTMENTS.into(), adjustments.lines().into());
    }
    metadata.extend(saving_so_far(call, account.saving).map(|saving| (SAVING.into(), json!(saving))));
    // A task's results are laid over each other, so what an earlier step said must be unsaid.
    for name in call.earlier_result.keys() {
        metadata.entry(name).or_insert(Value::Null);
    }
    metadata
}

/// `None` unless every step of the task has one.
fn saving_so_far(call: &Call, of_this_step: Option<Saving>) -> Option<Saving> {
    if call.earlier_result.is_empty() {
        return of_this_step;
    }
    let earlier = Saving::deserialize(call.earlier_result.get(SAVING)?).ok()?;
    Some(of_this_step?.with_earlier_steps(&earlier))
}

/// An answer that fits its format is also given as data.
fn complete(call: &Call, data: Result<Option<Value>, impl Display>, notice: Option<&str>) -> Ending {
    match data {
        Ok(None) => Ending::Completed,
        Ok(Some(data)) => give(call, "data", Part::Data(data)),
        Err(fault) => {
            let cause = format!("The answer {fault}. Its text is kept. {}", notice.unwrap_or_default());
            Ending::Failed(cause.trim_end().into())
        }
    }
}

fn pause_for_results(call: &Call, message: llm::Message, result: &Metadata) -> Ending {
    let names: Vec<_> = message.tool_calls().map(|call| &*call.name).collect();
    let question = format!("The model called {}. Send a data part `tool_results` to go on.", names.join(", "));
    let report = Report::deserialize(result).unwrap_or_default();
    let target = format!("{}/{}", report.provider.unwrap_or_default(), report.model.unwrap_or_default());
    let tool_choice = call.input.metadata.get(TOOL_CHOICE).cloned().unwrap_or_default();
    let turn = ModelTurn { target, spent: report.cost_envelope.actual, message, tool_choice, is_repeat: false };
    call.output.add_message(turn.into_message());
    Ending::InputRequired(question)
}

/// OmniRoute's callers keep the conversation themselves, so they get the calls in the form in which they go back.
fn complete_with_calls(call: &Call, turn: &llm::Message, metadata: &mut Metadata) -> Ending {
    let calls = turn.tool_calls().map(|call| {
        json!({"id": call.signed_id(), "type": "function", "function": {"name": call.name, "arguments": call.arguments}})
    });
    metadata.insert("tool_calls".into(), calls.collect());
    let reasoning: Vec<_> = turn.reasoning().collect();
    if !reasoning.is_empty() {
        metadata.insert("reasoning_details".into(), json!(reasoning));
    }
    give(call, "tool_calls", Part::of_calls(turn.tool_calls(), llm::ToolCall::signed_id))
}

fn give(call: &Call, name: &str, part: Part) -> Ending {
    match call.output.artifact(Artifact { name: Some(name.into()), parts: vec![part] }) {
        Ok(()) => Ending::Completed,
        Err(too_long) => Ending::Failed(too_long.to_string()),
    }
}
