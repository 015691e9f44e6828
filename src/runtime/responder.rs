//! Streams a response to Lambda's Runtime API.
//!
//! `lambda_runtime` can do this too, but leaves Nagle's algorithm on, so that a token or a response's end waits up
//! to 40 ms for the acknowledgement of the bytes before it.

use std::sync::Arc;

use axum::body::HttpBody;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, SET_COOKIE};
use http::response::Parts;
use http::{HeaderMap, HeaderValue};
use lambda_runtime::MetadataPrelude;

use crate::app::StartError;
use crate::{json, net};

/// Sent back as it came, so that Lambda can refuse the answer to an invocation that has timed out.
const INVOCATION_ID: &str = "lambda-runtime-invocation-id";

#[derive(Clone)]
pub(crate) struct Responder {
    http: reqwest::Client,
    api: Arc<str>,
}

impl Responder {
    pub(crate) fn new(api: &str) -> Result<Self, StartError> {
        let api = if api.contains("://") {
            api.to_owned()
        } else {
            format!("http://{api}")
        };
        // A connection that is kept would lie idle through a freeze.
        let client = net::client_builder()?.no_proxy().pool_max_idle_per_host(0);
        // A slow reader may hold the response up for as long as the invocation lasts.
        #[cfg(target_os = "linux")]
        let client = client.tcp_user_timeout(None);
        Ok(Self {
            http: client.build()?,
            api: api.trim_end_matches('/').into(),
        })
    }

    /// Answers the invocation that came with `headers`. The body ends only once `before_end` has.
    pub(crate) async fn send(
        &self,
        request_id: &str,
        headers: &HeaderMap,
        response: Response,
        before_end: impl Future<Output = ()> + Send + 'static,
    ) -> reqwest::Result<()> {
        let (parts, body) = response.into_parts();
        let mut prelude = prelude(&parts);
        // A function URL may leave a response open that has neither a body nor a length.
        if body.size_hint().exact() == Some(0) {
            prelude.headers.insert(
                CONTENT_LENGTH,
                parts.headers.get(CONTENT_LENGTH).cloned().unwrap_or(0.into()),
            );
        }
        // `cargo lambda watch` needs each of these in a chunk of its own.
        let start = stream::iter([json::text(&prelude).into(), Bytes::from_static(&[0; 8])].map(Ok));
        let end = stream::once(before_end).flat_map(|()| stream::empty());
        let mut request = self
            .http
            .post(format!(
                "{}/2018-06-01/runtime/invocation/{request_id}/response",
                self.api
            ))
            .header("lambda-runtime-function-response-mode", "streaming")
            .header(CONTENT_TYPE, "application/vnd.awslambda.http-integration-response")
            .body(reqwest::Body::wrap_stream(
                start.chain(body.into_data_stream()).chain(end),
            ));
        if let Some(id) = headers.get(INVOCATION_ID) {
            request = request.header(INVOCATION_ID, id);
        }
        let status = request.send().await?.status();
        if !status.is_success() {
            tracing::warn!(request_id, %status, "Lambda did not take the response");
        }
        Ok(())
    }
}

/// It takes one value for each header, and cookies apart.
fn prelude(Parts { status, headers, .. }: &Parts) -> MetadataPrelude {
    let cookies = headers
        .get_all(SET_COOKIE)
        .iter()
        .filter_map(|cookie| Some(cookie.to_str().ok()?.to_owned()));
    let joined = headers
        .keys()
        .filter(|name| ![SET_COOKIE, CONTENT_LENGTH].contains(name))
        .filter_map(|name| {
            let values: Vec<_> = headers.get_all(name).iter().map(HeaderValue::as_bytes).collect();
            Some((name.clone(), HeaderValue::from_bytes(&values.join(&b", "[..])).ok()?))
        });
    let mut headers: HeaderMap = joined.collect();
    headers
        .entry(CONTENT_TYPE)
        .or_insert(HeaderValue::from_static("application/octet-stream"));
    MetadataPrelude {
        status_code: *status,
        headers,
        cookies: cookies.collect(),
    }
}
