//! A call's attempts as OmniRoute's `resilience_trace`. Its events are fixed, so a cascade's steps are fallbacks with
//! reasons.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::CallSummary;
use crate::clock;
use crate::config::Target;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Step {
    event: Event,
    provider: String,
    model: String,
    timestamp: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    PrimarySelected,
    FallbackNeeded,
    FallbackSelected,
    Skipped,
    /// Ended after its text had begun, or by the caller.
    Interrupted,
}

impl CallSummary {
    /// It opens with the first target that is called.
    pub(super) fn trace(&self) -> Vec<Step> {
        let mut trace = Vec::new();
        for (place, attempt) in self.attempts.iter().enumerate() {
            let selected = if place == 0 {
                Event::PrimarySelected
            } else {
                Event::FallbackSelected
            };
            trace.push(Step::new(
                selected,
                attempt.target(),
                attempt.began_at,
                attempt.reason.clone(),
            ));
            if let Some(message) = attempt.message() {
                let goes_on = attempt.moves_on() || attempt.is_held_back;
                let event = if goes_on {
                    Event::FallbackNeeded
                } else {
                    Event::Interrupted
                };
                let ended_at = clock::after(attempt.began_at, attempt.duration);
                trace.push(Step::new(event, attempt.target(), ended_at, Some(message.into())));
            }
            for skip in self.late_skips.iter().filter(|skip| skip.attempts_before == place + 1) {
                let reason = skip.skipped.reason.to_string();
                trace.push(Step::new(Event::Skipped, &skip.skipped.target, skip.at, Some(reason)));
            }
        }
        if let Some(place) = self.held_answer {
            let target = self.attempts[place].target();
            if place + 1 < self.attempts.len() {
                let reason = "its earlier answer is given, with no new call";
                trace.push(Step::new(
                    Event::FallbackSelected,
                    target,
                    clock::now(),
                    Some(reason.into()),
                ));
            }
            if let Some(error) = &self.interruption {
                trace.push(Step::new(
                    Event::Interrupted,
                    target,
                    clock::now(),
                    Some(error.to_string()),
                ));
            }
        }
        trace
    }
}

impl Step {
    fn new(event: Event, target: &Target, at: Timestamp, reason: Option<String>) -> Self {
        let provider = target.provider.id.clone();
        Self {
            event,
            provider,
            model: target.model().into(),
            timestamp: clock::iso(at),
            reason,
        }
    }
}
