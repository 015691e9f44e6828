//! Takes a model API's call through the gateway, and its answer back to the API's writer. It makes no task.

use std::pin::{Pin, pin};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::DropGuard;

use super::sequence::{Sequence, Step};
use super::{Answer, Frames, Incoming, ModelApi, ModelApiError, ParsedRequest, Writer, call_ids, routing};
use crate::gateway::{ANSWER_TOO_LONG, Completion, DirectCall, EndedCall, MAX_ANSWER_BYTES};
use crate::json::Fields;
use crate::llm::{Adjustments, Effort, FinishReason, Message, Request, Role, Usage};
use crate::origin::SessionName;
use crate::providers::Cause;
use crate::router::{AnswerStart, Chat, RouteError, RouteOptions, Router};
use crate::session::{Session, SessionId};

/// How many writes may wait for the caller. Beyond that, the provider is read no faster than the caller reads.
const WAITING_WRITES: usize = 8;
const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(10);
const SLOWEST_READER: Duration = Duration::from_secs(60);

/// A call on its way.
pub(crate) struct Pending {
    pub is_streamed: bool,
    pub session: Option<SessionId>,
    pub head: oneshot::Receiver<Head>,
    /// For a stream. If `head` was dropped before it came, a refusal comes here too.
    pub frames: mpsc::Receiver<Vec<Bytes>>,
    /// Dropping it hangs up on the provider.
    pub guard: DropGuard,
}

/// What decides the response's status and headers.
pub(crate) enum Head {
    Stream {
        target: String,
        adjustments: Adjustments,
    },
    Whole {
        target: String,
        adjustments: Adjustments,
        notice: Option<String>,
        body: String,
    },
    Refused {
        error: ModelApiError,
        adjustments: Adjustments,
    },
}

struct Relay<'a> {
    router: &'a Router,
    call: &'a DirectCall,
    writer: Box<dyn Writer>,
    is_streamed: bool,
    adjustments: Adjustments,
    sequence: Sequence,
    /// `None` once the stream has begun.
    head: Option<oneshot::Sender<Head>>,
    frames: mpsc::Sender<Vec<Bytes>>,
    out: Frames,
    last_write: Instant,
}

/// Reads a request and starts its call, which runs on in the request's scope if its caller leaves.
pub(crate) async fn start(api: &dyn ModelApi, incoming: Incoming, mut body: Fields) -> Result<Pending, ModelApiError> {
    let options = routing::options(&incoming.headers, &mut body)?;
    let is_streamed = body.flag("stream")?;
    let options = RouteOptions {
        is_uncapped: true,
        shows_reasoning: is_streamed,
        is_read_whole: !is_streamed,
        ..options
    };
    let tags = body.get("metadata")["tags"].clone();
    let cache_key = body
        .get("prompt_cache_key")
        .as_str()
        .and_then(SessionName::from_client_id);
    let ParsedRequest {
        request,
        adjustments,
        writer,
        earlier_session,
    } = api.read(body, &incoming).await?;
    let Incoming {
        services, mut context, ..
    } = incoming;
    context.adjustments = adjustments;
    context.add_tags(&tags);
    let mut chat = Chat {
        request,
        earlier_turns: Vec::new(),
        options,
    };
    let owner = &context.caller.owner;
    let name = context.origin.session.clone().or(cache_key);
    chat.join_session(owner, name.map(|name| Session::named(owner, name)).or(earlier_session));
    let session = chat.options.session.as_ref().map(|session| session.id.clone());

    let request_scope = context.scope.clone();
    let call = DirectCall::new(services.gateway.clone(), context);
    let guard = call.context.stop.token.clone().drop_guard();
    let (head_sender, head) = oneshot::channel();
    let (frame_sender, frames) = mpsc::channel(WAITING_WRITES);
    request_scope.spawn(Box::pin(async move {
        let relay = Relay {
            router: &services.router,
            call: &call,
            writer,
            is_streamed,
            adjustments: call.context.adjustments.clone(),
            sequence: Sequence::default(),
            head: Some(head_sender),
            frames: frame_sender,
            out: Frames::default(),
            last_write: Instant::now(),
        };
        relay.run(chat).await;
        call.after_reply().await;
    }));
    Ok(Pending {
        is_streamed,
        session,
        head,
        frames,
        guard,
    })
}

impl Relay<'_> {
    async fn run(mut self, chat: Chat) {
        let call = self.call;
        // One place in the channel is kept for the last write, so that a reader who has fallen behind finds an end.
        let last_write = self.frames.clone().try_reserve_owned();
        let follows_results = follows_results(&chat.request);
        let ended = call.within_deadline(pin!(self.answer(chat))).await;
        let mut outcome = self.judge(&ended, follows_results);
        if let Ok(answer) = &mut outcome {
            self.store(answer).await;
        }
        call.before_reply(&ended, outcome.is_err()).await;
        if self.is_streamed {
            // The connection may be awake already, and must not send the end before the usage is queued for the store.
            tokio::task::yield_now().await;
        }
        self.conclude(outcome);
        if let Ok(last_write) = last_write {
            last_write.send(self.out.take());
        }
    }

    async fn answer(&mut self, mut chat: Chat) -> Box<EndedCall> {
        self.sequence.keeps_bare_signatures = may_replay_reasoning(&chat.request);
        let mut context = self.call.context.clone();
        // A name that selects nothing is refused, and recorded, by the gateway. Only tool calls need the selection here.
        let mut selection = None;
        if !chat.request.tools.is_empty() {
            selection = self.router.select(&context.caller, chat.options.name()).await.ok();
        }
        chat.options.preferred = call_ids::restore(&mut chat.request, selection.as_ref());
        chat.request.pair_calls_and_results(&mut self.adjustments);
        context.adjustments = self.adjustments.clone();
        let gateway = &self.call.gateway;
        let completion = match self.keeping_alive(pin!(gateway.chat(context, None, &chat))).await {
            Ok(completion) => completion,
            Err(ended) => return ended,
        };
        drop(chat);
        let AnswerStart {
            target,
            adjustments,
            usage,
        } = completion.answer_start();
        self.adjustments.extend(&adjustments);
        self.sequence.target_tag = selection.and_then(|selection| call_ids::tag_for(&selection, &target));
        self.begin_stream(target, usage);
        self.pass_on(completion).await
    }

    fn begin_stream(&mut self, target: String, usage: Usage) {
        if self.is_streamed
            && let Some(head) = self.head.take()
        {
            self.writer.begin(&target, usage, &mut self.out);
            head.send(Head::Stream {
                target,
                adjustments: self.adjustments.clone(),
            })
            .ok();
        }
    }

    async fn pass_on(&mut self, mut completion: Completion) -> Box<EndedCall> {
        loop {
            let Some(event) = self.keeping_alive(pin!(completion.next())).await else {
                break;
            };
            self.sequence.push(event);
            while let Some(event) = completion.next_ready() {
                self.sequence.push(event);
            }
            if self.sequence.bytes > MAX_ANSWER_BYTES {
                completion.stop(ANSWER_TOO_LONG.into());
            } else if !self.write_steps().await {
                completion.stop("The caller stopped reading".into());
            }
        }
        completion.finish()
    }

    /// Waits for `work`, and meanwhile lets the writer show that a silent stream is alive.
    async fn keeping_alive<T>(&mut self, mut work: Pin<&mut impl Future<Output = T>>) -> T {
        if !self.is_streamed {
            return work.await;
        }
        loop {
            if let Ok(outcome) = timeout_at(self.last_write + KEEP_ALIVE_EVERY, &mut work).await {
                return outcome;
            }
            self.last_write = Instant::now();
            let has_sent_status = self.head.as_ref().is_none_or(oneshot::Sender::is_closed);
            if has_sent_status && let Ok(room) = self.frames.try_reserve() {
                self.writer.keep_alive(&mut self.out);
                room.send(self.out.take());
            }
        }
    }

    /// Returns whether the caller is still reading.
    async fn write_steps(&mut self) -> bool {
        self.sequence.advance(|step| match step {
            _ if !self.is_streamed => {}
            Step::Open(kind, notes) => self.writer.open(kind, notes, &mut self.out),
            Step::More(text) => self.writer.more(text, &mut self.out),
            Step::Close(content, notes) => self.writer.close(content, notes, &mut self.out),
            Step::Hosted(item) => self.writer.hosted(item, &mut self.out),
        });
        let pieces = self.out.take();
        if pieces.is_empty() {
            return true;
        }
        self.last_write = Instant::now();
        let send = timeout(SLOWEST_READER, self.frames.send(pieces));
        let sent = self.call.context.stop.token.run_until_cancelled(send).await;
        matches!(sent, Some(Ok(Ok(()))))
    }

    fn judge(&mut self, ended: &EndedCall, follows_results: bool) -> Result<Answer, ModelApiError> {
        let summary = &ended.summary;
        self.adjustments.extend(&summary.adjustments());
        let turn = std::mem::take(&mut self.sequence.turn);
        let (reason, notice) = match summary.result() {
            Ok(reason) => (reason, summary.notice()),
            Err(error) => match proper_end(&error, follows_results) {
                Some(reason) => (reason, Some(error.to_string())),
                None => return Err(ModelApiError::of_call(error, &self.call.context)),
            },
        };
        let mut answer = Answer::new(turn, reason, notice, summary);
        self.sequence.relabel_safeguards(&mut answer.own_fields);
        Ok(answer)
    }

    /// An answer that was paid for is not failed for want of this write. It says that it was not stored.
    async fn store(&mut self, answer: &mut Answer) {
        if let Err(error) = self.writer.store(answer).await {
            tracing::error!(%error, "a response was not stored");
            self.adjustments.note("store", "the response could not be stored");
            answer.is_lost = true;
        }
    }

    fn conclude(&mut self, outcome: Result<Answer, ModelApiError>) {
        match outcome {
            Ok(answer) if self.is_streamed => {
                self.begin_stream(answer.target.clone(), answer.usage);
                self.writer.end(&answer, &mut self.out);
            }
            Ok(answer) => {
                let body = self.writer.whole(&answer);
                let Answer { target, notice, .. } = answer;
                let whole = Head::Whole {
                    target,
                    adjustments: self.adjustments.clone(),
                    notice,
                    body,
                };
                if let Some(head) = self.head.take() {
                    head.send(whole).ok();
                }
            }
            Err(error) => match self.head.take_if(|head| !head.is_closed()) {
                Some(head) => {
                    head.send(Head::Refused {
                        error,
                        adjustments: self.adjustments.clone(),
                    })
                    .ok();
                }
                None => {
                    self.begin_stream(String::new(), Usage::default());
                    self.writer.fail(&error, &mut self.out);
                }
            },
        }
    }
}

fn may_replay_reasoning(request: &Request) -> bool {
    !request.tools.is_empty() || request.effort.is_some_and(|effort| effort > Effort::None)
}

fn follows_results(request: &Request) -> bool {
    let last_turn = request.messages.iter().rfind(|message| message.role != Role::System);
    last_turn.is_some_and(Message::has_tool_results)
}

/// The failures of a task that a model's own API gives as answers. They were paid for, and an error would make the
/// client pay for them again.
fn proper_end(error: &RouteError, follows_results: bool) -> Option<FinishReason> {
    match error {
        RouteError::Upstream {
            cause: Cause::CapSpent, ..
        } => Some(FinishReason::Length),
        RouteError::Upstream {
            cause: Cause::FilteredAnswer,
            ..
        } => Some(FinishReason::ContentFilter),
        RouteError::Upstream {
            cause: Cause::StoppedAtOnce,
            ..
        } => Some(FinishReason::Stop),
        // Claude often has nothing to add once its tools have done the work.
        RouteError::Upstream {
            cause: Cause::Empty, ..
        } if follows_results => Some(FinishReason::Stop),
        _ => None,
    }
}
