//! Stopped sessions.
//!
//! Each stop is an item of its own. The settings, which every instance rereads within 5 s anyway, hold the first digits
//! of the stopped sessions' ids as hints. Only a call whose session matches a hint reads the store.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::access::{Caller, Owner};
use crate::audit::{Action, Difference, Party};
use crate::clock;
use crate::scope::Scope;
use crate::session::SessionId;
use crate::settings::Live;
use crate::store::{Condition, Key, Store, StoreError, Write};

/// Past this many hints, new ones are short. Only 256 short ones exist, so the settings stay small.
const MAX_LONG_HINTS: usize = 100;
const LONG_HINT_DIGITS: usize = 8;
const SHORT_HINT_DIGITS: usize = 2;
/// Each owner who stopped the session has an attribute, with the second at which that stop lapses.
const BY: &str = "by#";
const DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone)]
pub(crate) struct Stops {
    store: Store,
    live: Arc<Live>,
    calls_kept: Duration,
}

/// One owner's stop of a session. It lapses only after the session's last call, refused or not, has left the history.
#[derive(Clone, Debug)]
pub(crate) struct Stop {
    pub by: Owner,
    until: Timestamp,
}

impl Stops {
    pub(super) fn new(store: Store, live: Arc<Live>, calls_kept: Duration) -> Self {
        Self {
            store,
            live,
            calls_kept,
        }
    }

    /// The stop that refuses a call of `session`, if there is one.
    pub(crate) async fn refusing(&self, scope: &Scope, session: &SessionId) -> Result<Option<Stop>, StoreError> {
        let settings = self.live.current().await?;
        if !is_hinted(&settings.stored.stop_hints, session, clock::now()) {
            return Ok(None);
        }
        let stops = self.of(session).await?;
        // With no history a stop could not be undone, so it is left to lapse.
        if !self.calls_kept.is_zero() {
            for stop in stops.iter().filter(|stop| stop.until < self.lapse()) {
                self.renew(scope, session.clone(), stop.by.clone());
            }
        }
        Ok(stops.into_iter().next())
    }

    /// The stops in force, from the operator's down to that of the session's own key.
    pub(crate) async fn of(&self, session: &SessionId) -> Result<Vec<Stop>, StoreError> {
        let Some(item) = self.store.get(key(session)).await? else {
            return Ok(Vec::new());
        };
        let mut stops = Vec::new();
        for name in item.attrs.keys() {
            let Some(by) = name.strip_prefix(BY).and_then(Owner::parse) else {
                continue;
            };
            let until = clock::from_millis(item.count(name) as i64 * 1000);
            if until > clock::now() {
                stops.push(Stop { by, until });
            }
        }
        stops.sort_by_key(|stop| (stop.by != Owner::operator(), stop.by.clone()));
        Ok(stops)
    }

    /// Other instances follow within 5 s.
    pub(crate) async fn add(&self, session: &SessionId, caller: &Caller) -> Result<(), StoreError> {
        // Any operator's stop is one that only an operator can undo.
        let by = if caller.is_operator() {
            Owner::operator()
        } else {
            caller.owner.clone()
        };
        let write = self.hinted(session, &by, Write::update(key(session))).await?;
        let was_stopped = !self.of(session).await?.is_empty();
        let difference = Difference::of_field("stopped", was_stopped, true);
        let entry = Action::StopSession
            .by(&caller.party())
            .entry(Party::unnamed(session.as_str()), difference);
        self.store.transact(vec![write, entry]).await.map(drop)
    }

    /// Other instances follow at once. The hint stays, as another stop may need it.
    pub(crate) async fn undo(&self, session: &SessionId, stops: &[Stop], actor: &Party) -> Result<(), StoreError> {
        if stops.is_empty() {
            return Ok(());
        }
        let mut write = Write::update(key(session)).expires(self.lapse());
        for stop in stops {
            write = write.remove(attribute(&stop.by));
        }
        let difference = Difference::of_field("stopped", true, false);
        let entry = Action::ResumeSession
            .by(actor)
            .entry(Party::unnamed(session.as_str()), difference);
        self.store.transact(vec![write, entry]).await.map(drop)
    }

    fn renew(&self, scope: &Scope, session: SessionId, by: Owner) {
        let stops = self.clone();
        scope.spawn(async move {
            let unless_undone = Write::update(key(&session)).only_if(Condition::Present(attribute(&by)));
            let renewal = async {
                stops
                    .store
                    .write(stops.hinted(&session, &by, unless_undone).await?)
                    .await
            };
            if let Err(error) = renewal.await {
                tracing::warn!(%error, "a session's stop was not renewed");
            }
        });
    }

    /// Stores the hint, and gives the write of the stop. So no session shows as stopped while its calls go on.
    async fn hinted(&self, session: &SessionId, by: &Owner, write: Write) -> Result<Write, StoreError> {
        let until = self.lapse();
        self.live
            .change(|stored| add_hint(&mut stored.stop_hints, session, until))
            .await?;
        Ok(write.set(attribute(by), i128::from(until.as_second())).expires(until))
    }

    /// For a stop that is made or renewed now. It is a midnight, so that a stop is renewed at most once a day.
    fn lapse(&self) -> Timestamp {
        clock::start_of(clock::day(clock::after(clock::now(), self.calls_kept + 2 * DAY)))
    }
}

impl Stop {
    /// What a refused caller is told.
    pub(crate) fn message(&self, session: &SessionId, caller: &Owner) -> String {
        let who = if self.by == Owner::operator() {
            "the operator"
        } else if self.by == *caller {
            "its own key"
        } else {
            "a parent key"
        };
        format!("This session was stopped by {who}, who can undo that with DELETE /api/sessions/{session}/stop")
    }
}

fn key(session: &SessionId) -> Key {
    Key::new(format!("stop#{session}"), "stop")
}

fn attribute(by: &Owner) -> String {
    format!("{BY}{by}")
}

fn long_and_short_hint(session: &SessionId) -> [&str; 2] {
    [LONG_HINT_DIGITS, SHORT_HINT_DIGITS].map(|digits| &session.as_str()[..digits])
}

/// Whether a hint for `session` lasts until `time`.
fn is_hinted(hints: &BTreeMap<String, Timestamp>, session: &SessionId, time: Timestamp) -> bool {
    long_and_short_hint(session)
        .into_iter()
        .any(|hint| hints.get(hint).is_some_and(|until| *until >= time))
}

/// Returns whether the hints had to change.
fn add_hint(hints: &mut BTreeMap<String, Timestamp>, session: &SessionId, until: Timestamp) -> bool {
    if is_hinted(hints, session, until) {
        return false;
    }
    let now = clock::now();
    hints.retain(|_, until| *until > now);
    let [long, short] = long_and_short_hint(session);
    let has_room = hints.len() < MAX_LONG_HINTS || hints.contains_key(long);
    let hint = if has_room { long } else { short };
    hints.insert(hint.into(), until);
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::Session;

    #[test]
    fn any_number_of_stops_is_hinted_at_in_a_few_hundred_entries() {
        let until = clock::after(clock::now(), DAY);
        let sessions: Vec<_> = (0..5_000)
            .map(|opening| Session::of_opening(&Owner::operator(), opening).id)
            .collect();
        let (first, others) = sessions.split_at(MAX_LONG_HINTS);
        let mut hints = BTreeMap::new();
        for session in first {
            add_hint(&mut hints, session, until);
        }
        assert!(!others.iter().any(|session| is_hinted(&hints, session, until)));
        for session in others {
            add_hint(&mut hints, session, until);
        }
        assert!(sessions.iter().all(|session| is_hinted(&hints, session, until)));
        assert_eq!(hints.len(), MAX_LONG_HINTS + 256);
    }
}
