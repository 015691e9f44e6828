//! The router's released entry points, which take a task's messages and give text.

use jiff::Timestamp;

use crate::ledger::Hold;
use crate::llm::{self, Adjustments, BlockKind, Event, FinishReason};
use crate::message::{Message, read_messages};
use crate::router::choice::{Candidate, Demand, Options, Requirements, Size};
use crate::router::{Advice, Ask, Chat, End, Report, RouteContext, RouteError, RouteFailure, Router, Sink};
use crate::skills::smart_routing::{Prompt, route_options};
use crate::store::StoreError;
use crate::task::TaskError;

impl Router {
    /// Settles what was spent, and `reserved` with it. An error means that no provider was called.
    pub async fn route(
        &self,
        ask: Ask<'_>,
        reserved: Option<Hold>,
        sink: Sink<'_>,
    ) -> Result<(End, Report), StoreError> {
        let chat = match chat(ask, false) {
            Ok(chat) => chat,
            Err(error) => {
                self.ledger.give_back(&ask.caller.owner, reserved).await;
                return Ok(Report::refusal(error.to_string()));
            }
        };
        let context = RouteContext {
            caller: ask.caller.clone(),
            scope: sink.scope.clone(),
            stop: sink.stop.clone(),
            hold: reserved,
        };
        let mut completion = match self.chat(context, &chat).await {
            Ok(completion) => completion,
            Err(failure) => return ending(failure),
        };
        let mut text_block = None;
        while let Some(event) = completion.next().await {
            match event {
                Event::Start(index, BlockKind::Text) => text_block = Some(index),
                Event::Delta(index, text) if text_block == Some(index) => {
                    if let Err(cause) = (sink.text)(text) {
                        completion.stop(cause);
                    }
                }
                _ => {}
            }
        }
        match completion.finish() {
            Ok(finished) if finished.reason == FinishReason::ToolCalls => {
                Ok((End::Failed("The model called a tool, though it was offered none".into()), finished.account.report))
            }
            Ok(finished) => Ok((End::Completed, finished.account.report)),
            Err(failure) => ending(failure),
        }
    }

    /// Holds the worst case of `ask` ahead of [`Router::route`], if its key has a budget with room for that.
    pub async fn reserve(&self, ask: Ask<'_>, stop_at: Timestamp) -> Option<Hold> {
        self.hold_ahead(ask.caller, &chat(ask, false).ok()?, stop_at).await
    }

    /// The inner error is why policy refuses the request.
    pub async fn advise(&self, ask: Ask<'_>) -> Result<Result<Advice, String>, StoreError> {
        let advice = match chat(ask, true) {
            Ok(chat) => self.advice(ask.caller, &chat).await.map(|recommendation| recommendation.advice),
            Err(error) => return Ok(Err(error.to_string())),
        };
        match advice {
            Err(RouteError::Store(error)) => Err(error),
            other => Ok(other.map_err(|error| error.to_string())),
        }
    }
}

impl Report {
    pub fn refusal(cause: String) -> (End, Self) {
        (End::Refused(cause.clone()), Self::of_refusal(cause))
    }
}

impl Demand {
    pub fn of(messages: &[Message], earlier_turns: &[Vec<Message>], options: &Options) -> Self {
        demand(messages, earlier_turns, options, false)
    }

    /// For a call that will not be made, so `prompt_length` may stand for the prompt.
    pub fn supposed(messages: &[Message], earlier_turns: &[Vec<Message>], options: &Options) -> Self {
        demand(messages, earlier_turns, options, true)
    }
}

impl Size {
    pub fn of(messages: &[Message]) -> Self {
        Self::of_messages(&readable(messages))
    }
}

impl Candidate {
    /// The same call with the older half of its earlier turns left out, if it has any.
    pub fn with_fewer_turns(&self, demand: &Demand) -> Option<Self> {
        let turns = self.turns / 2;
        (self.turns > 0).then(|| Self { turns, size: demand.size_with(turns), ..self.clone() })
    }
}

fn chat(ask: Ask<'_>, is_supposed: bool) -> Result<Chat, TaskError> {
    let mut chat = Prompt::of(ask.messages, ask.earlier_turns, ask.options)?.chat;
    chat.options.supposed_tokens = route_options(ask.options, is_supposed).supposed_tokens;
    Ok(chat)
}

fn ending(failure: RouteFailure) -> Result<(End, Report), StoreError> {
    let end = match failure.error {
        RouteError::Store(error) => return Err(error),
        error if error.is_refusal() => End::Refused(error.to_string()),
        error => End::Failed(error.to_string()),
    };
    Ok((end, failure.account.report))
}

fn demand(messages: &[Message], earlier_turns: &[Vec<Message>], options: &Options, is_supposed: bool) -> Demand {
    let mut request = llm::Request { messages: readable(messages), ..llm::Request::default() };
    request.sampling.max_tokens = options.max_tokens.map(u64::from);
    let earlier_turns = earlier_turns.iter().map(|turn| readable(turn)).collect();
    Requirements::of(&Chat { request, earlier_turns, options: route_options(options, is_supposed) }).demand
}

/// These functions cannot fail, so a message that cannot be read is measured as its JSON.
fn readable(messages: &[Message]) -> Vec<llm::Message> {
    let read = |message: &Message| {
        let as_json = |_| vec![llm::Message::from_text(message.role, &crate::json::text(&message.parts))];
        read_messages(std::slice::from_ref(message), &mut Adjustments::default()).unwrap_or_else(as_json)
    };
    messages.iter().flat_map(read).collect()
}
