//! Settings: those fixed at start-up by variables, and those that may change while an instance lives.

mod catalog_store;
mod key_file;
mod live;
mod secrets;

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ipnet::IpNet;
use url::Url;

pub(crate) use key_file::KeyFile;
pub(crate) use live::{Live, Snapshot};
pub(crate) use secrets::Secrets;

use crate::config::Deployed;
use crate::money::Usd;
use crate::net::web_url;
use crate::store::MAX_SHARDS;
use crate::vars::Vars;

const DEFAULT_CONFIG: &str = "waypost.toml";
const DEFAULT_DB: &str = ".waypost/waypost.db";
/// As at Anthropic.
pub(crate) const MAX_REQUEST_BYTES: usize = 32 << 20;
const YEAR_SECONDS: u64 = 366 * 86_400;

/// A setting that stops start-up. The message names it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct BadSetting(pub String);

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// The switch, until a value is stored.
    pub enabled: bool,
    pub require_key: Option<bool>,
    pub deployed: Deployed,
    pub table: Option<String>,
    pub db: PathBuf,
    pub daily_budget: Option<Usd>,
    pub cors_origins: Vec<String>,
    /// With no slash at its end.
    pub public_url: Option<String>,
    /// Whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<IpNet>,
    /// How long running calls get to end after a signal to stop.
    pub stop_grace: Duration,
    pub task_ttl: Duration,
    pub context_ttl: Duration,
    /// How long a task may run when no Lambda deadline says so.
    pub task_timeout: Duration,
    /// For one attempt at DynamoDB. By default, all five stay inside a task's lease.
    pub store_timeout: Duration,
    /// Of a request's body, unpacked.
    pub max_request_bytes: usize,
    /// How many this instance writes to. It reads all that the store knows of.
    pub shards: u16,
    pub hub_url: Option<Url>,
    /// The Lambda function's name, which is the dimension of its metrics.
    pub function: Option<String>,
}

impl Settings {
    pub(crate) fn read(vars: &Vars) -> Result<Self, BadSetting> {
        let seconds = |name, default, most| number(vars, name, default, 1..=most).map(Duration::from_secs);
        let daily_budget = parsed(vars, "WAYPOST_DAILY_BUDGET_USD", "a number of dollars", |text| {
            Usd::from_dollars(text.parse().ok()?).ok()
        });
        let origins = list(vars, "WAYPOST_CORS_ORIGINS")
            .into_iter()
            .map(|text| match web_url(&text) {
                Some(url) if url.path() == "/" => Ok(url.origin().ascii_serialization()),
                _ => Err(BadSetting(format!(
                    "WAYPOST_CORS_ORIGINS: `{text}` is not an origin such as https://app.example.com"
                ))),
            });
        let url = |name| parsed(vars, name, "an http or https URL", web_url);
        Ok(Self {
            enabled: switch(vars, "WAYPOST_ENABLED")?.unwrap_or(false),
            require_key: switch(vars, "REQUIRE_API_KEY")?,
            deployed: deployed(vars)?,
            table: vars.get("WAYPOST_TABLE").map(str::to_owned),
            db: database(vars).into(),
            daily_budget: daily_budget?,
            cors_origins: origins.collect::<Result<_, _>>()?,
            public_url: url("WAYPOST_PUBLIC_URL")?.map(|url| url.as_str().trim_end_matches('/').to_owned()),
            trusted_proxies: trusted_proxies(vars)?,
            stop_grace: Duration::from_secs(number(vars, "WAYPOST_STOP_SECONDS", 60, 0..=900)?),
            task_ttl: seconds("WAYPOST_TASK_TTL_SECONDS", 300, YEAR_SECONDS)?,
            context_ttl: seconds("WAYPOST_CONTEXT_TTL_SECONDS", 86_400, YEAR_SECONDS)?,
            task_timeout: seconds("WAYPOST_TASK_TIMEOUT_SECONDS", 900, 900)?,
            store_timeout: seconds("WAYPOST_STORE_TIMEOUT_SECONDS", 2, 60)?,
            max_request_bytes: max_request_bytes(vars),
            shards: shards(vars)?,
            hub_url: url("CONDUCTOR_HUB_URL")?,
            function: vars.get("AWS_LAMBDA_FUNCTION_NAME").map(str::to_owned),
        })
    }

    /// How long a task may wait for a tool's result or a person's answer: as long as its conversation is kept.
    pub(crate) fn waiting_ttl(&self) -> Duration {
        self.context_ttl.max(self.task_ttl)
    }
}

/// Lambda lets 6 MB through, but a packed body can hold more than a small function has memory for.
fn max_request_bytes(vars: &Vars) -> usize {
    let memory_mib = vars
        .get("AWS_LAMBDA_FUNCTION_MEMORY_SIZE")
        .and_then(|text| text.parse::<u16>().ok());
    match memory_mib {
        Some(memory_mib) => MAX_REQUEST_BYTES.min(usize::from(memory_mib / 8) << 20),
        None => MAX_REQUEST_BYTES,
    }
}

/// The config, if there is one, and the named providers. A function's package has no room for a file of the
/// operator's, so the text may also come from a variable, and thus from a secret.
pub(crate) fn deployed(vars: &Vars) -> Result<Deployed, BadSetting> {
    const INLINE: &str = "WAYPOST_CONFIG_TOML";
    let named = list(vars, "WAYPOST_PROVIDERS");
    let path = match (vars.get("WAYPOST_CONFIG"), vars.get(INLINE)) {
        (Some(path), _) => path,
        (None, Some(text)) => {
            return Ok(Deployed {
                path: Some(INLINE.into()),
                text: text.into(),
                named,
            });
        }
        (None, None) if Path::new(DEFAULT_CONFIG).exists() => DEFAULT_CONFIG,
        (None, None) => {
            return Ok(Deployed {
                path: None,
                text: String::new(),
                named,
            });
        }
    };
    let text = std::fs::read_to_string(path).map_err(|error| BadSetting(format!("the config file {path}: {error}")))?;
    Ok(Deployed {
        path: Some(path.into()),
        text,
        named,
    })
}

pub(crate) fn shards(vars: &Vars) -> Result<u16, BadSetting> {
    Ok(number(vars, "WAYPOST_SHARDS", 4, 1..=MAX_SHARDS.into())? as u16)
}

pub(crate) fn database(vars: &Vars) -> &Path {
    Path::new(vars.get("WAYPOST_DB").unwrap_or(DEFAULT_DB))
}

fn trusted_proxies(vars: &Vars) -> Result<Vec<IpNet>, BadSetting> {
    const NAME: &str = "WAYPOST_TRUSTED_PROXIES";
    let network = |text: &String| {
        let parsed = text
            .parse::<IpNet>()
            .or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        parsed.map_err(|_| {
            BadSetting(format!(
                "{NAME}: `{text}` is not an address, nor a network such as 10.0.0.0/8"
            ))
        })
    };
    list(vars, NAME).iter().map(network).collect()
}

fn list(vars: &Vars, name: &str) -> Vec<String> {
    let items = vars.get(name).unwrap_or_default().split(',').map(str::trim);
    items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

fn parsed<T>(
    vars: &Vars,
    name: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, BadSetting> {
    vars.get(name)
        .map(|text| parse(text).ok_or_else(|| BadSetting(format!("{name} must be {expected}"))))
        .transpose()
}

fn switch(vars: &Vars, name: &str) -> Result<Option<bool>, BadSetting> {
    parsed(vars, name, "true or false", |text| text.to_lowercase().parse().ok())
}

pub(crate) fn number(vars: &Vars, name: &str, default: u64, range: RangeInclusive<u64>) -> Result<u64, BadSetting> {
    let expected = format!("a whole number from {} to {}", range.start(), range.end());
    let number = parsed(vars, name, &expected, |text| {
        text.parse().ok().filter(|number| range.contains(number))
    })?;
    Ok(number.unwrap_or(default))
}
