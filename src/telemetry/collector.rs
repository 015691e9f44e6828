//! Where spans go, as OpenTelemetry's usual variables say.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::net;
use crate::settings::BadSetting;
use crate::vars::Vars;

const PREFIX: &str = "OTEL_EXPORTER_OTLP";
const TIMEOUT: Duration = Duration::from_secs(10);
/// A function's response stays open until its spans are sent.
const LAMBDA_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Collector {
    pub url: Url,
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub resource: Vec<(String, String)>,
}

impl Collector {
    /// `None` if no collector is named.
    pub(crate) fn read(vars: &Vars) -> Result<Option<Self>, BadSetting> {
        let Some((name, address)) = setting(vars, "ENDPOINT") else {
            return Ok(None);
        };
        let is_set_to = |name, text: &str| vars.get(name).is_some_and(|value| value.eq_ignore_ascii_case(text));
        if is_set_to("OTEL_SDK_DISABLED", "true") || is_set_to("OTEL_TRACES_EXPORTER", "none") {
            return Ok(None);
        }
        // These variables are often set for a whole cluster, so this is no reason not to start.
        if let Some((name, "grpc")) = setting(vars, "PROTOCOL") {
            tracing::warn!("no spans are sent: {name} is grpc, and waypost sends only http/protobuf");
            return Ok(None);
        }
        let url = net::web_url(address).ok_or_else(|| BadSetting(format!("{name} must be an http or https URL")))?;
        let url = if name.contains("TRACES") {
            url
        } else {
            net::joined(url, ["v1", "traces"])
        };
        Ok(Some(Self {
            url,
            headers: headers(vars)?,
            timeout: timeout(vars)?,
            resource: resource(vars)?,
        }))
    }
}

/// The name and value of the variable for traces, or else of the one for all signals.
fn setting<'a>(vars: &'a Vars, suffix: &str) -> Option<(String, &'a str)> {
    let names = [format!("{PREFIX}_TRACES_{suffix}"), format!("{PREFIX}_{suffix}")];
    names
        .into_iter()
        .find_map(|name| vars.get(&name).map(|value| (name, value)))
}

fn headers(vars: &Vars) -> Result<HeaderMap, BadSetting> {
    let Some((name, list)) = setting(vars, "HEADERS") else {
        return Ok(HeaderMap::new());
    };
    let header =
        |(name, value): (String, String)| Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?));
    let headers: Option<HeaderMap> = pairs(&name, list)?.into_iter().map(header).collect();
    headers.ok_or_else(|| BadSetting(format!("{name} holds a name or a value that no HTTP header can have")))
}

fn timeout(vars: &Vars) -> Result<Duration, BadSetting> {
    match setting(vars, "TIMEOUT") {
        Some((name, millis)) => {
            let millis = millis.parse().ok().filter(|millis| *millis > 0);
            millis
                .map(Duration::from_millis)
                .ok_or_else(|| BadSetting(format!("{name} must be milliseconds, above 0")))
        }
        None if vars.get("AWS_LAMBDA_RUNTIME_API").is_some() => Ok(LAMBDA_TIMEOUT),
        None => Ok(TIMEOUT),
    }
}

fn resource(vars: &Vars) -> Result<Vec<(String, String)>, BadSetting> {
    const ATTRIBUTES: &str = "OTEL_RESOURCE_ATTRIBUTES";
    let mut resource = indexmap::IndexMap::from([("service.name".to_owned(), "waypost".to_owned())]);
    resource.extend(pairs(ATTRIBUTES, vars.get(ATTRIBUTES).unwrap_or_default())?);
    if let Some(name) = vars.get("OTEL_SERVICE_NAME") {
        resource.insert("service.name".into(), name.into());
    }
    Ok(resource.into_iter().collect())
}

/// Reads `a=1,b=two%20words`. The error quotes nothing, as a value may be a secret.
fn pairs(variable: &str, list: &str) -> Result<Vec<(String, String)>, BadSetting> {
    let pair = |entry: &str| {
        let (name, value) = entry.split_once('=')?;
        let value = percent_encoding::percent_decode_str(value.trim()).decode_utf8().ok()?;
        Some((name.trim().to_owned(), value.into_owned()))
    };
    let pairs: Option<_> = list
        .split(',')
        .filter(|entry| !entry.trim().is_empty())
        .map(pair)
        .collect();
    pairs.ok_or_else(|| BadSetting(format!("{variable} must be a list such as a=1,b=2")))
}
