//! A log line for each breaker, cooldown or lockout that starts or ends, from the instance that stored the change.
//!
//! Nothing runs when a wait merely runs out, so its end is told when the next answer or a reset clears it.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::breaker::Breaker;
use super::{BlockState, Health};
use crate::clock;

/// A wait's kind, and its model unless it is the whole provider's.
type Subject<'a> = (&'static str, Option<&'a str>);

pub(super) fn log_changes(provider: &str, before: &Health, after: &Health) {
    let now = clock::now();
    let old = waits(before, now);
    let new = waits(after, now);
    for (&(kind, model), until) in &new {
        let was_in_force = old.get(&(kind, model)).is_some_and(|until| *until > now);
        if *until > now && !was_in_force {
            let cause = after.last_cause(model);
            let verb = if kind == "breaker" { "opened" } else { "started" };
            tracing::warn!(provider, model, cause, until = clock::iso(*until), "{kind} {verb}");
        }
    }
    for &(kind, model) in old.keys().filter(|subject| !new.contains_key(subject)) {
        let verb = if kind == "breaker" { "closed" } else { "ended" };
        tracing::info!(provider, model, "{kind} {verb}");
    }
}

/// The end of each wait that has not been cleared, even if that end is past.
fn waits(health: &Health, now: Timestamp) -> BTreeMap<Subject<'_>, Timestamp> {
    let open_until = |breaker: &Breaker| {
        breaker.block(now).map(|block| {
            if block.state == BlockState::Open {
                block.until
            } else {
                now
            }
        })
    };
    let mut waits = vec![
        (("breaker", None), open_until(&health.breaker)),
        (("lockout", None), health.lock.as_ref().map(|(_, until)| *until)),
    ];
    for (name, model) in &health.models {
        let name = Some(name.as_str());
        let used_up = model.quota.filter(|reading| reading.quota.remaining == 0);
        waits.push((("breaker", name), open_until(&model.breaker)));
        waits.push((
            ("cooldown", name),
            model.cool_until.max(used_up.and_then(|reading| reading.quota.reset_at)),
        ));
        waits.push((("lockout", name), model.locked_until));
    }
    waits
        .into_iter()
        .filter_map(|(subject, until)| Some((subject, until?)))
        .collect()
}
