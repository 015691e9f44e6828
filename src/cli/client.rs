//! Calls to a running instance.

use std::path::Path;
use std::time::Duration;

use http::Method;
use reqwest::{RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::failure::Failure;
use super::print;
use crate::access::OWN_KEY_EXTENSION;
use crate::net;
use crate::providers::sse;
use crate::vars::Vars;

/// Longer than the server's heartbeat.
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
const MAX_PAGE_SIZE: usize = 200;
const DEFAULT_URL: &str = "http://127.0.0.1:20128";
const CHECK_URL: &str = "Is WAYPOST_URL a waypost, with its stage?";

pub(crate) struct Client {
    http: reqwest::Client,
    pub url: Url,
    key: Option<SecretString>,
    pub wants_json: bool,
}

/// The frames of a `message/stream`.
pub(crate) struct Frames {
    response: Response,
    events: sse::Decoder,
    unread: bytes::Bytes,
}

impl Client {
    /// OmniRoute's names for the URL and the key are read where waypost's own are not set.
    pub(crate) fn new(url: Option<&str>, env: &Vars, wants_json: bool) -> Result<Self, Failure> {
        let url = url
            .or(env.get("WAYPOST_URL"))
            .or(env.get("OMNIROUTE_URL"))
            .unwrap_or(DEFAULT_URL);
        let url =
            net::web_url(url).ok_or_else(|| Failure::usage("--url or WAYPOST_URL must be an http or https URL"))?;
        let key = env.secret("WAYPOST_KEY").or_else(|| env.secret("OMNIROUTE_KEY"));
        if key
            .as_ref()
            .is_some_and(|key| key.expose_secret().contains(char::is_control))
        {
            return Err(Failure::usage(
                "WAYPOST_KEY holds a line break or another control character",
            ));
        }
        let builder = net::client_builder().map_err(Failure::other)?;
        let http = builder.read_timeout(SILENCE_LIMIT).build().map_err(Failure::other)?;
        Ok(Self {
            http,
            url,
            key,
            wants_json,
        })
    }

    /// With no key given, takes the admin key that a server on this machine has made for itself.
    pub(crate) async fn or_with_own_key(self) -> Self {
        if self.key.is_some() || !self.url.host_str().is_some_and(net::is_loopback_name) {
            return self;
        }
        // Whatever fails here fails again for the command itself, which then reports it.
        let status = self.get(&["api", "auth", "status"]).await.unwrap_or_default();
        let path = Path::new(status["admin_key_file"].as_str().unwrap_or_default());
        // A server must not be able to have just any file sent to it.
        if path.extension().is_none_or(|extension| extension != OWN_KEY_EXTENSION) {
            return self;
        }
        let key = std::fs::read_to_string(path).ok().map(|text| text.trim().into());
        Self { key, ..self }
    }

    pub(crate) fn without_key(&self) -> Self {
        Self {
            http: self.http.clone(),
            url: self.url.clone(),
            key: None,
            ..*self
        }
    }

    pub(crate) fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let url = net::joined(self.url.clone(), path);
        let request = self.http.request(method, url);
        match &self.key {
            Some(key) => request.bearer_auth(key.expose_secret()),
            None => request,
        }
    }

    pub(crate) async fn get(&self, path: &[&str]) -> Result<Value, Failure> {
        self.json(self.request(Method::GET, path)).await
    }

    pub(crate) async fn delete(&self, path: &[&str]) -> Result<Value, Failure> {
        self.json(self.request(Method::DELETE, path)).await
    }

    pub(crate) async fn call(&self, method: Method, path: &[&str], body: Value) -> Result<Value, Failure> {
        self.json(self.request(method, path).json(&body)).await
    }

    /// One list of `calls` or `sessions`, of as many pages as it takes, since the server searches only so far in each.
    pub(crate) async fn search(
        &self,
        what: &str,
        filters: &impl Serialize,
        wanted: u16,
        mut cursor: Option<String>,
    ) -> Result<Value, Failure> {
        let mut found: Vec<Value> = Vec::new();
        loop {
            let limit = (usize::from(wanted) - found.len()).min(MAX_PAGE_SIZE);
            let paging = [("limit", Some(limit.to_string())), ("cursor", cursor)];
            let request = self.request(Method::GET, &["api", what]).query(filters).query(&paging);
            let mut page = self.json(request).await?;
            found.extend(typed::<Vec<Value>>(&page[what])?);
            cursor = typed(&page["next"])?;
            if cursor.is_none() || found.len() >= usize::from(wanted) {
                page[what] = found.into();
                return Ok(page);
            }
        }
    }

    pub(crate) async fn json(&self, request: RequestBuilder) -> Result<Value, Failure> {
        self.send(request)
            .await?
            .json()
            .await
            .map_err(|_| Failure::other("the answer is not JSON").advise(CHECK_URL))
    }

    /// A response whose status is a success.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = request.send().await.map_err(Failure::unreachable)?;
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(refusal(response).await)
        }
    }

    pub(crate) async fn stream(&self, params: Value) -> Result<Frames, Failure> {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "message/stream", "params": params});
        let response = self.send(self.request(Method::POST, &["a2a"]).json(&body)).await?;
        if response
            .headers()
            .get("content-type")
            .is_none_or(|kind| !kind.as_bytes().starts_with(b"text/event-stream"))
        {
            return Err(refusal(response).await);
        }
        Ok(Frames {
            response,
            events: sse::Decoder::default(),
            unread: bytes::Bytes::new(),
        })
    }

    /// Prints `value` for a program, or else what `for_people` makes of it.
    pub(crate) fn show(&self, value: &Value, for_people: impl FnOnce() -> String) -> Result<(), Failure> {
        if self.wants_json {
            print::json(value)
        } else {
            print::line(&for_people())
        }
        Ok(())
    }
}

impl Frames {
    /// The next frame's `params`.
    pub(crate) async fn next(&mut self) -> Result<Value, Failure> {
        loop {
            let mut rest = self.unread.as_ref();
            let event = self.events.next(&mut rest).map_err(Failure::other)?;
            self.unread = self.unread.slice(self.unread.len() - rest.len()..);
            if let Some(data) = event {
                return Ok(serde_json::from_slice::<Value>(&data).map_err(Failure::other)?["params"].clone());
            }
            let chunk = self.response.chunk().await.map_err(Failure::unreachable)?;
            self.unread =
                chunk.ok_or_else(|| Failure::other("the stream ended before its task did; see `waypost tasks`"))?;
        }
    }
}

pub(crate) fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, Failure> {
    T::deserialize(value).map_err(|error| Failure::other(format!("the server's answer is not as expected: {error}")))
}

/// An object without its fields that are null.
pub(crate) fn without_nulls(object: Value) -> Value {
    let mut fields = crate::json::object(&object);
    fields.retain(|_, value| !value.is_null());
    fields.into()
}

async fn refusal(response: Response) -> Failure {
    let status = response.status();
    let body: Value = response.json().await.unwrap_or_default();
    let message = [&body["error"], &body["error"]["message"], &body["message"]]
        .into_iter()
        .find_map(Value::as_str);
    let message = message.map_or_else(|| format!("the server answered {status}"), str::to_owned);
    match status.as_u16() {
        // Our own refusals have `error`. API Gateway answers a wrong stage with a 403 of its own.
        403 | 404 if body["error"].is_null() => Failure::other(message).advise(CHECK_URL),
        412 => Failure::other(message).advise("`waypost config push --force` replaces it anyway."),
        401 | 403 => Failure::key_refused(&message),
        _ => Failure::other(message),
    }
}
