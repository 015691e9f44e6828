//! The environment, with the entries of Secrets Manager's JSON secrets, or of a local key file, laid over it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::sync::Mutex;

use super::key_file::KeyFile;
use super::{BadSetting, list};
use crate::aws::Aws;
use crate::message::Metadata;
use crate::vars::Vars;
use crate::{clock, json};

const PROVIDER_SECRET: &str = "WAYPOST_PROVIDER_SECRET_ID";
const MAX_AGE: Duration = Duration::from_secs(5 * 60);
const RETRY_AFTER: Duration = Duration::from_secs(15);
/// Instances' clocks differ a little, so a change counts as new for this long.
const SKEW: Duration = Duration::from_secs(2);

pub(crate) struct Secrets {
    aws: Arc<Aws>,
    env: Vars,
    last: Mutex<Reading>,
}

struct Reading {
    vars: Arc<Vars>,
    /// The variables that came from the [`KeyStore`].
    stored_names: Vec<String>,
    at: Timestamp,
    retry_at: Timestamp,
}

/// Where the provider keys that the operator gives at run time are kept.
pub(crate) enum KeyStore {
    Secret(String),
    File(KeyFile),
}

impl KeyStore {
    fn of(env: &Vars, vars: &Vars) -> Option<Self> {
        match env.get(PROVIDER_SECRET) {
            Some(id) => Some(Self::Secret(id.to_owned())),
            None => KeyFile::of(vars).map(Self::File),
        }
    }

    /// To follow "kept in".
    pub(crate) fn place(&self) -> String {
        match self {
            Self::Secret(_) => "Secrets Manager".into(),
            Self::File(file) => format!("`{}`, which only its owner can read", file.path().display()),
        }
    }
}

impl Secrets {
    /// Fails if a secret cannot be read, so that a missing key never opens access.
    pub(crate) async fn load(aws: Arc<Aws>, env: Vars) -> Result<Self, BadSetting> {
        let last = Mutex::new(read_all(&aws, &env).await?);
        Ok(Self { aws, env, last })
    }

    /// The variables, read again if they are old or a secret has been `changed` since.
    /// While a secret cannot be read, its last values stay.
    pub(crate) async fn vars(&self, changed: Option<Timestamp>) -> Arc<Vars> {
        let mut last = self.last.lock().await;
        let now = clock::now();
        let is_stale = clock::between(last.at, now) >= MAX_AGE
            || changed.is_some_and(|changed| clock::after(changed, SKEW) > last.at);
        if is_stale && now >= last.retry_at {
            match read_all(&self.aws, &self.env).await {
                Ok(reading) => *last = reading,
                Err(error) => {
                    tracing::error!(%error, "secrets were not read again");
                    last.retry_at = clock::after(now, RETRY_AFTER);
                }
            }
        }
        last.vars.clone()
    }

    pub(super) fn last_read(&mut self) -> &Vars {
        &self.last.get_mut().vars
    }

    pub(crate) fn key_store(&self, vars: &Vars) -> Option<KeyStore> {
        KeyStore::of(&self.env, vars)
    }

    /// The variables that were in the [`KeyStore`] when it was last read.
    pub(crate) async fn stored_names(&self) -> Vec<String> {
        self.last.lock().await.stored_names.clone()
    }

    /// Sets or removes one entry, keeping the others.
    pub(crate) async fn set(
        &self,
        store: &KeyStore,
        name: &str,
        value: Option<&SecretString>,
    ) -> Result<(), BadSetting> {
        let mut entries = match store {
            KeyStore::Secret(id) => read(&self.aws, id).await?,
            KeyStore::File(file) => file.read()?,
        };
        match value {
            Some(value) => entries.insert(name.to_owned(), value.expose_secret().into()),
            None => entries.shift_remove(name),
        };
        match store {
            KeyStore::Secret(id) => {
                let written = self.aws.put_secret(id, &json::text(&entries).into()).await;
                written.map_err(|error| BadSetting(format!("the secret {id}: {error}")))
            }
            KeyStore::File(file) => file.write(&entries),
        }
    }
}

async fn read_all(aws: &Aws, env: &Vars) -> Result<Reading, BadSetting> {
    let at = clock::now();
    let ids = list(env, "WAYPOST_SECRET_ID");
    let secrets = try_join_all(ids.iter().map(|id| read(aws, id))).await?;
    let mut vars = env.clone();
    let mut stored_names = Vec::new();
    for (id, entries) in ids.iter().zip(secrets) {
        if env.get(PROVIDER_SECRET) == Some(id) {
            stored_names.extend(entries.keys().cloned());
        }
        lay_over(&mut vars, entries);
    }
    if let Some(KeyStore::File(file)) = KeyStore::of(env, &vars) {
        let entries = file.read()?;
        stored_names.extend(entries.keys().cloned());
        lay_over(&mut vars, entries);
    }
    Ok(Reading {
        vars: Arc::new(vars),
        stored_names,
        at,
        retry_at: at,
    })
}

fn lay_over(vars: &mut Vars, entries: Metadata) {
    vars.extend(entries.into_iter().filter_map(|(name, value)| match value {
        Value::Null => None,
        Value::String(text) => Some((name, text)),
        other => Some((name, other.to_string())),
    }));
}

async fn read(aws: &Aws, id: &str) -> Result<Metadata, BadSetting> {
    let failed = |cause: &dyn std::fmt::Display| BadSetting(format!("WAYPOST_SECRET_ID: the secret {id}: {cause}"));
    let text = aws.secret(id).await.map_err(|error| failed(&error))?;
    serde_json::from_str(text.expose_secret()).map_err(|_| failed(&"it is not a JSON object of names and values"))
}
