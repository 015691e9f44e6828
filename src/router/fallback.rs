//! What to try next: the plan's targets in order, the same target with another key or in another
//! form, and at last a second try.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::attempt::Attempt;
use super::choice::{Candidate, DEFAULT_CAP, KeyChoice, SkipReason};
use crate::catalog::Quirks;
use crate::config::{Provider, Target};
use crate::llm::Operation;
use crate::providers::{Blame, Cause, Parameter};

const MAX_RETRIES: u32 = 2;
const FIRST_RETRY_WAIT: Duration = Duration::from_millis(250);
/// A provider that asks for a longer wait is not tried again within the request.
const LONGEST_HINT: Duration = Duration::from_secs(5);
/// How often one target is called again with a lower cap or without a parameter.
const MAX_REFITS: u32 = 3;
/// A prompt that leaves its answer less than this part of the context is too long.
const LAST_ROOM_DIVISOR: u64 = 64;

/// One call that may be made.
#[derive(Clone)]
pub(super) struct PlannedAttempt {
    pub target: Target,
    pub quirks: Arc<Quirks>,
    pub needs_probe: bool,
    pub most_turns: usize,
    pub most_tokens: u64,
    pub wait: Duration,
    /// Why the same target is called again, if it is.
    pub again: Option<&'static str>,
    refits: u32,
    /// The same target under the keys that this request has not tried, the best first.
    spare_keys: Vec<KeyChoice>,
    /// What the target has refused by name in this request, each with the words of its refusal.
    avoided: Vec<(Parameter, String)>,
}

pub(crate) struct Fallbacks {
    queue: VecDeque<PlannedAttempt>,
    /// The last call whose failure may pass, and the provider's hint of when.
    retryable: Option<(PlannedAttempt, Option<Duration>)>,
    retries: u32,
    /// Whether these are one step of a cascade, which has other targets to go on to.
    has_more_to_follow: bool,
    /// Whether the caller set no cap, so that a lower one takes nothing that was asked for.
    has_default_cap: bool,
}

impl PlannedAttempt {
    /// Called once the target has answered. An error alone proves nothing, since it may quote a caller's words.
    pub(super) fn remember_quirks(&self) {
        for (parameter, refusal) in &self.avoided {
            if parameter.holds_for_every_caller() {
                self.target.learn_quirk(|known| parameter.avoid(refusal, known));
            }
        }
    }
}

impl Fallbacks {
    pub(super) fn new(
        candidates: &[Candidate],
        has_default_cap: bool,
        spare_keys: impl Fn(&Target) -> Vec<KeyChoice>,
    ) -> Self {
        let queue = candidates.iter().map(|candidate| PlannedAttempt {
            target: candidate.target.clone(),
            quirks: candidate.target.quirks(),
            needs_probe: candidate.needs_probe,
            most_turns: usize::MAX,
            most_tokens: u64::MAX,
            wait: Duration::ZERO,
            again: None,
            refits: 0,
            spare_keys: spare_keys(&candidate.target),
            avoided: Vec::new(),
        });
        Self {
            queue: queue.collect(),
            retryable: None,
            retries: 0,
            has_default_cap,
            has_more_to_follow: false,
        }
    }

    pub(super) fn with_more_to_follow(self) -> Self {
        Self {
            has_more_to_follow: true,
            ..self
        }
    }

    /// There is no wait between different targets.
    pub(super) fn next(&mut self) -> Option<PlannedAttempt> {
        self.queue.pop_front().or_else(|| self.retry())
    }

    pub(super) fn has_another_target(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether one of the provider's targets may be called straight after the current one.
    pub(super) fn may_return_to(&self, provider: &Provider) -> bool {
        let is_its_target = |next: &PlannedAttempt| next.target.provider.id == provider.id;
        let is_retried = self.queue.is_empty() && self.retryable.as_ref().is_some_and(|(last, _)| is_its_target(last));
        self.has_more_to_follow || is_retried || self.queue.iter().any(is_its_target)
    }

    /// Puts the same call with the provider's next key first. Returns false if no key is left.
    pub(super) fn try_next_key(&mut self, tried: &mut PlannedAttempt) -> bool {
        if tried.spare_keys.is_empty() {
            return false;
        }
        let mut spare_keys = std::mem::take(&mut tried.spare_keys);
        let key = spare_keys.remove(0);
        self.queue.push_front(PlannedAttempt {
            target: key.target,
            needs_probe: matches!(key.availability, Ok(true)),
            wait: Duration::ZERO,
            spare_keys,
            ..tried.clone()
        });
        true
    }

    /// Takes in how the call `tried` failed.
    pub(super) fn learn(&mut self, tried: PlannedAttempt, attempt: &Attempt) {
        let Some(cause) = attempt.cause() else {
            return;
        };
        let mut tried = PlannedAttempt {
            wait: Duration::ZERO,
            ..tried
        };
        if cause.blame() == Blame::Key || matches!(cause, Cause::RateLimited { .. } | Cause::ModelRefused) {
            self.try_next_key(&mut tried);
        }
        let sent = &attempt.candidate;
        let can_lower_cap = self.has_default_cap && sent.max_tokens > DEFAULT_CAP;
        if cause == Cause::ContextTooLong
            && let Some(most_tokens) = cap_for_a_full_context(sent)
        {
            return self.queue.push_front(PlannedAttempt {
                most_tokens,
                again: Some("with a lower cap"),
                ..tried
            });
        }
        match cause {
            Cause::ContextTooLong if can_lower_cap => self.queue.push_front(with_less_room(tried, sent)),
            // Another target may have room for the whole cap, so it goes first.
            Cause::TooLarge if can_lower_cap => self.queue.push_back(with_less_room(tried, sent)),
            Cause::RateLimited { wait: Some(hint) } if hint > LONGEST_HINT => {}
            Cause::RateLimited { wait } => self.retryable = Some((tried, wait)),
            _ if cause.is_transient() => self.retryable = Some((tried, None)),
            _ => {
                if let Some(refitted) = refit(tried, cause, attempt) {
                    self.queue.push_front(refitted);
                }
            }
        }
    }

    /// For a request that is done in parts, once another part is done.
    pub(super) fn forget_retries(&mut self) {
        self.retries = 0;
    }

    fn retry(&mut self) -> Option<PlannedAttempt> {
        let (last, hint) = self.retryable.take()?;
        if self.retries == MAX_RETRIES || self.has_more_to_follow {
            return None;
        }
        let backoff = FIRST_RETRY_WAIT * (1 << self.retries);
        self.retries += 1;
        // Calls that failed together should not come back together.
        let wait = hint.unwrap_or(backoff) + backoff.mul_f64(fastrand::f64());
        Some(PlannedAttempt {
            wait,
            again: Some("no other target is left"),
            ..last
        })
    }
}

/// A cap for a prompt that may nearly fill the context, if the one that was sent allowed for a guess that was too high.
fn cap_for_a_full_context(sent: &Candidate) -> Option<u64> {
    let context = sent.target.spec.context?;
    let half_of_the_rest = context.saturating_sub(sent.size.tokens) / 2;
    let cap = half_of_the_rest.max(context.div_ceil(LAST_ROOM_DIVISOR));
    let cautious_room = context.saturating_sub(sent.size.cautious_tokens());
    (sent.max_tokens > cap.max(cautious_room)).then_some(cap)
}

/// Providers count the cap against the context, a minute's allowance and the credit, and a reasoning model's is large.
fn with_less_room(tried: PlannedAttempt, sent: &Candidate) -> PlannedAttempt {
    let most_tokens = (sent.max_tokens / 4).max(DEFAULT_CAP);
    PlannedAttempt {
        most_tokens,
        again: Some("with a lower cap"),
        ..tried
    }
}

/// The same target with what it refused changed, if it said what that was.
fn refit(mut tried: PlannedAttempt, cause: Cause, attempt: &Attempt) -> Option<PlannedAttempt> {
    let sent = &attempt.candidate;
    // Otherwise a conversation that has outgrown a model would fail until its turns expire.
    if cause == Cause::ContextTooLong {
        return (sent.turns > 0).then_some(PlannedAttempt {
            most_turns: sent.turns / 2,
            again: Some("with fewer turns"),
            ..tried
        });
    }
    tried.refits += 1;
    match cause {
        _ if tried.refits > MAX_REFITS => None,
        Cause::CapTooLarge { limit } => {
            let most_tokens = limit
                .filter(|limit| *limit < sent.max_tokens)
                .unwrap_or(sent.max_tokens / 2);
            (most_tokens > 0).then_some(PlannedAttempt {
                most_tokens,
                again: Some("with a lower cap"),
                ..tried
            })
        }
        Cause::Parameter(parameter) => {
            let mut quirks = Quirks::clone(&tried.quirks);
            let refusal = attempt.message().unwrap_or_default();
            parameter.avoid(refusal, &mut quirks);
            tried.avoided.push((parameter, refusal.into()));
            let is_changed = quirks != *tried.quirks;
            is_changed.then(|| PlannedAttempt {
                quirks: quirks.into(),
                again: Some("without what it refused"),
                ..tried
            })
        }
        _ => None,
    }
}

/// What the request's earlier attempts have shown against a target that it has not called yet.
pub(super) fn ruled_out(next: &PlannedAttempt, earlier: &[Attempt], operation: Operation) -> Option<SkipReason> {
    let target = &next.target;
    // A target that was called again in another form is judged by its last call.
    let mut seen = HashSet::new();
    let mut last_calls = earlier
        .iter()
        .rev()
        .filter(|attempt| seen.insert((&attempt.target().name, &attempt.target().account().id)));
    last_calls.find_map(|attempt| {
        let cause = attempt.cause()?;
        let tried = &attempt.candidate.target;
        let is_no_larger = target
            .spec
            .context
            .zip(tried.spec.context)
            .is_some_and(|(this, that)| this <= that);
        let is_shut = match cause.blame() {
            Blame::Key => tried.account().id == target.account().id,
            Blame::Provider => tried.provider.id == target.provider.id && next.again.is_none(),
            _ => false,
        };
        // A host of an embedding model may cut a long input that another refuses.
        let is_too_long = cause == Cause::ContextTooLong && operation == Operation::Chat;
        if is_too_long && is_no_larger && attempt.candidate.turns == 0 && next.again.is_none() {
            Some(SkipReason::NoLargerThan(tried.name.to_string()))
        } else if is_shut {
            Some(SkipReason::ProviderFailed(cause.label()))
        } else {
            None
        }
    })
}
