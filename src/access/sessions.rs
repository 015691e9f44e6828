//! The operator's login sessions, and the limit on guessing the password.

use std::net::IpAddr;
use std::time::Duration;

use secrecy::SecretString;

use crate::clock;
use crate::hash::{hmac, random_token, same_secret};
use crate::store::{Key, Store, StoreError, Write, Written, unique_id};

pub(crate) const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);
const TOKEN_PREFIX: &str = "wps_";
const MAX_FAILURES: usize = 5;
const FAILURE_WINDOW: Duration = Duration::from_secs(15 * 60);
const TIMES: &str = "times";
const WRITE_ID: &str = "w";

pub(crate) enum Login {
    Token(SecretString),
    Wrong,
    Barred { retry_after: Duration },
}

pub(crate) struct Sessions(Store);

impl Sessions {
    pub(super) fn new(store: Store) -> Self {
        Self(store)
    }

    pub(crate) async fn log_in(
        &self,
        admin_key: Option<&str>,
        password: &str,
        from: Option<IpAddr>,
    ) -> Result<Login, StoreError> {
        let attempts = attempts_key(from);
        // The attempt is counted before it is judged, or guesses sent at once would all be judged.
        if let Some(retry_after) = self.count_attempt(&attempts).await? {
            return Ok(Login::Barred { retry_after });
        }
        let Some(admin_key) = admin_key.filter(|key| same_secret(key, password.trim())) else {
            return Ok(Login::Wrong);
        };
        let token = format!("{TOKEN_PREFIX}{}", random_token());
        let session = Write::put(session_key(admin_key, &token)).expires(clock::after(clock::now(), SESSION_LIFE));
        tokio::try_join!(self.0.write(session), self.0.delete(attempts))?;
        Ok(Login::Token(token.into()))
    }

    pub(crate) async fn log_out(&self, admin_key: &str, token: &str) -> Result<(), StoreError> {
        if token.starts_with(TOKEN_PREFIX) {
            self.0.delete(session_key(admin_key, token)).await
        } else {
            Ok(())
        }
    }

    pub(super) async fn is_live(&self, admin_key: &str, token: &str) -> Result<bool, StoreError> {
        if !token.starts_with(TOKEN_PREFIX) {
            return Ok(false);
        }
        Ok(self
            .0
            .get(session_key(admin_key, token))
            .await?
            .is_some_and(|session| !session.is_expired(clock::now())))
    }

    /// Adds this attempt to the recent ones, or says how long until there is room for it.
    async fn count_attempt(&self, key: &Key) -> Result<Option<Duration>, StoreError> {
        let write_id = unique_id();
        let mut seen = self.0.get(key.clone()).await?;
        loop {
            let now = clock::now();
            let mut ends: Vec<jiff::Timestamp> = seen
                .as_ref()
                .map(|item| item.json(TIMES))
                .transpose()?
                .unwrap_or_default();
            ends.retain(|end| *end > now);
            if ends.len() >= MAX_FAILURES {
                return Ok(Some(clock::between(now, ends[0])));
            }
            let end = clock::after(now, FAILURE_WINDOW);
            ends.push(end);
            let write = Write::put(key.clone())
                .set_json(TIMES, &ends)
                .set(WRITE_ID, write_id.as_str())
                .expires(end);
            match self
                .0
                .write(write.only_if_unchanged(WRITE_ID, seen.as_ref().and_then(|item| item.text(WRITE_ID))))
                .await?
            {
                Written::Refused(newer) if newer.as_ref().and_then(|item| item.text(WRITE_ID)) != Some(&write_id) => {
                    seen = newer
                }
                _ => return Ok(None),
            }
        }
    }
}

/// Keyed by the admin key, so that changing it ends every session, and the store holds no usable token.
fn session_key(admin_key: &str, token: &str) -> Key {
    Key::new(format!("session#{}", hmac(admin_key, token)), "session")
}

fn attempts_key(from: Option<IpAddr>) -> Key {
    let address = match from.map(|address| address.to_canonical()) {
        // One machine commonly has a whole /64.
        Some(IpAddr::V6(address)) => format!("{:x}", address.to_bits() >> 64),
        Some(address) => address.to_string(),
        None => "unknown".into(),
    };
    Key::new(format!("login#{address}"), "attempts")
}
