//! Response bodies. None can fail: an error is a frame.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::future::{self, BoxFuture};
use futures_util::{Stream, StreamExt, stream};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, StatusCode};
use serde::Serialize;
use tokio::time::timeout;

use crate::{clock, json};

const HEARTBEAT: Duration = Duration::from_secs(15);
/// API Gateway hangs up after five idle minutes.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(4 * 60);
/// nginx and most load balancers hang up after one idle minute.
pub(super) const LONGEST_SILENCE_AT_A_PROXY: Duration = Duration::from_secs(45);
/// Without it, nginx holds a response back until its buffer is full.
const NO_BUFFERING: (HeaderName, &str) = (HeaderName::from_static("x-accel-buffering"), "no");
const JSON: &str = "application/json";

pub(crate) fn json(status: StatusCode, body: &impl Serialize) -> Response {
    json_text(status, json::text(body))
}

pub(crate) fn json_text(status: StatusCode, text: String) -> Response {
    (
        status,
        [(CONTENT_TYPE, HeaderValue::from_static(JSON))],
        Body::from(text),
    )
        .into_response()
}

pub(crate) fn json_in_pieces(pieces: impl Iterator<Item = String> + Send + 'static) -> Response {
    (
        [(CONTENT_TYPE, JSON)],
        Body::from_stream(stream::iter(pieces.map(Ok::<_, Infallible>))),
    )
        .into_response()
}

/// Server-sent events, one for each JSON text.
pub(crate) fn events(texts: impl Stream<Item = String> + Send + 'static) -> Response {
    frames(
        texts.map(|text| format!("data: {}\n\n", json::escape_line_breaks(text)).into()),
        heartbeat,
    )
}

pub(crate) fn heartbeat() -> Bytes {
    format!(": heartbeat {}\n\n", clock::iso(clock::now())).into()
}

/// Server-sent events that are written already, with `filler` after each stretch of silence.
pub(crate) fn frames(
    frames: impl Stream<Item = Bytes> + Send + 'static,
    filler: impl Fn() -> Bytes + Copy + Send + 'static,
) -> Response {
    let body = with_filler(frames, filler);
    (
        [
            (CONTENT_TYPE, "text/event-stream"),
            (CACHE_CONTROL, "no-cache, no-transform"),
            NO_BUFFERING,
        ],
        body,
    )
        .into_response()
}

/// The response when it comes. After `silence`, a 200 goes out first, and white space until the JSON follows.
pub(super) async fn with_keepalive(silence: Duration, mut response: BoxFuture<'static, Response>) -> Response {
    match timeout(silence, &mut response).await {
        Ok(response) => response,
        Err(_) => {
            let json = stream::once(response)
                .flat_map(|response| response.into_body().into_data_stream())
                .filter_map(|bytes| future::ready(bytes.ok()));
            let space = || Bytes::from_static(b" ");
            (
                [(CONTENT_TYPE, JSON), NO_BUFFERING],
                with_filler(stream::iter([space()]).chain(json), space),
            )
                .into_response()
        }
    }
}

/// `frames`, with `filler` after each stretch of silence.
fn with_filler(
    frames: impl Stream<Item = Bytes> + Send + 'static,
    filler: impl Fn() -> Bytes + Copy + Send + 'static,
) -> Body {
    Body::from_stream(stream::unfold(frames.boxed(), move |mut frames| async move {
        let frame = timeout(HEARTBEAT, frames.next())
            .await
            .unwrap_or_else(|_| Some(filler()))?;
        Some((Ok::<_, Infallible>(frame), frames))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn text(response: Response) -> String {
        String::from_utf8(
            axum::body::to_bytes(response.into_body(), usize::MAX)
                .await
                .unwrap()
                .into(),
        )
        .unwrap()
    }

    async fn after<T>(seconds: u64, value: T) -> T {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        value
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_stream_sends_heartbeats() {
        let body = text(events(stream::once(after(40, "\"a\u{2028}b\"".to_owned())))).await;
        assert_eq!(body.matches(": heartbeat 2").count(), 2);
        assert!(body.ends_with("Z\n\ndata: \"a\\u2028b\"\n\n"), "{body}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_wait_commits_to_200_and_writes_white_space() {
        let late = |seconds| {
            with_keepalive(
                LONGEST_SILENCE,
                Box::pin(after(seconds, json(StatusCode::BAD_GATEWAY, &[1]))),
            )
        };
        assert_eq!(late(239).await.status(), StatusCode::BAD_GATEWAY);
        let response = late(280).await;
        assert_eq!(
            (response.status(), text(response).await.as_str()),
            (StatusCode::OK, "   [1]")
        );
    }
}
