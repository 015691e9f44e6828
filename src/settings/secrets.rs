//! The environment, with the entries of Secrets Manager's JSON secrets laid over it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::sync::Mutex;

use super::{BadSetting, list};
use crate::aws::Aws;
use crate::message::Metadata;
use crate::vars::Vars;
use crate::{clock, json};

const MAX_AGE: Duration = Duration::from_secs(5 * 60);
const RETRY_AFTER: Duration = Duration::from_secs(15);
/// Instances' clocks differ a little, so a change counts as new for this long.
const SKEW: Duration = Duration::from_secs(2);

pub struct Secrets {
    aws: Arc<Aws>,
    env: Vars,
    last: Mutex<Reading>,
}

struct Reading {
    vars: Arc<Vars>,
    at: Timestamp,
    next_try: Timestamp,
}

impl Secrets {
    /// Fails if a secret cannot be read, so that a missing key never opens access.
    pub async fn load(aws: Arc<Aws>, env: Vars) -> Result<Self, BadSetting> {
        let at = clock::now();
        let vars = Arc::new(read_all(&aws, &env).await?);
        Ok(Self { aws, env, last: Mutex::new(Reading { vars, at, next_try: at }) })
    }

    /// The variables, read again if they are old or a secret has been `changed` since.
    /// While a secret cannot be read, its last values stay.
    pub async fn vars(&self, changed: Option<Timestamp>) -> Arc<Vars> {
        let mut last = self.last.lock().await;
        let now = clock::now();
        let is_stale = clock::between(last.at, now) >= MAX_AGE
            || changed.is_some_and(|changed| clock::after(changed, SKEW) > last.at);
        if is_stale && now >= last.next_try {
            match read_all(&self.aws, &self.env).await {
                Ok(vars) => (last.vars, last.at) = (Arc::new(vars), now),
                Err(error) => {
                    tracing::error!(%error, "secrets were not read again");
                    last.next_try = clock::after(now, RETRY_AFTER);
                }
            }
        }
        last.vars.clone()
    }

    pub(super) fn last_read(&mut self) -> &Vars {
        &self.last.get_mut().vars
    }

    /// The secret that provider keys are written to.
    pub fn provider_secret(&self) -> Option<&str> {
        self.env.get("WAYPOST_PROVIDER_SECRET_ID")
    }

    /// Sets one entry of the secret `id`, keeping the others.
    pub async fn store(&self, id: &str, name: &str, value: &SecretString) -> Result<(), BadSetting> {
        let mut entries = read(&self.aws, id).await?;
        entries.insert(name.to_owned(), value.expose_secret().into());
        self.aws
            .put_secret(id, &json::text(&entries).into())
            .await
            .map_err(|error| BadSetting(format!("the secret {id}: {error}")))
    }
}

async fn read_all(aws: &Aws, env: &Vars) -> Result<Vars, BadSetting> {
    let ids = list(env, "WAYPOST_SECRET_ID");
    let entries = try_join_all(ids.iter().map(|id| read(aws, id))).await?.into_iter().flatten();
    let mut vars = env.clone();
    vars.extend(entries.filter_map(|(name, value)| match value {
        Value::Null => None,
        Value::String(text) => Some((name, text)),
        other => Some((name, other.to_string())),
    }));
    Ok(vars)
}

async fn read(aws: &Aws, id: &str) -> Result<Metadata, BadSetting> {
    let failed = |cause: &dyn std::fmt::Display| BadSetting(format!("WAYPOST_SECRET_ID: the secret {id}: {cause}"));
    let text = aws.secret(id).await.map_err(|error| failed(&error))?;
    serde_json::from_str(text.expose_secret()).map_err(|_| failed(&"it is not a JSON object of names and values"))
}
