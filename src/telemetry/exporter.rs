//! Sends spans by OTLP over HTTP. No timer is involved, since Lambda may freeze: the call that ends sends its spans,
//! and those that end meanwhile go together in the next request.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::header::CONTENT_TYPE;
use jiff::Timestamp;

use super::Span;
use super::collector::Collector;
use super::span::export_request;
use crate::cache::lock;
use crate::scope::Scope;
use crate::settings::BadSetting;
use crate::vars::Vars;
use crate::{clock, net};

/// How long a collector that failed is left alone, so that calls do not each wait for its timeout.
const BACKOFF: Duration = Duration::from_secs(30);
const MAX_QUEUED_BYTES: usize = 2 << 20;

pub(crate) struct Exporter {
    http: reqwest::Client,
    collector: Collector,
    queue: Mutex<Queue>,
    sending: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Queue {
    encoded: Vec<u8>,
    /// The spans for which there was no room.
    dropped: usize,
    /// Whether a send is already waiting its turn, and will take what is added.
    has_sender: bool,
    backoff_until: Timestamp,
}

impl Exporter {
    /// `None` if no collector is named.
    pub(crate) fn new(http: &reqwest::Client, vars: &Vars) -> Result<Option<Arc<Self>>, BadSetting> {
        let exporter = |collector| Self {
            http: http.clone(),
            collector,
            queue: Mutex::default(),
            sending: ().into(),
        };
        Ok(Collector::read(vars)?.map(exporter).map(Arc::new))
    }

    pub(crate) fn export(self: &Arc<Self>, scope: &Scope, spans: &[Span]) {
        let mut queue = lock(&self.queue);
        if queue.encoded.len() < MAX_QUEUED_BYTES {
            queue.encoded.extend(spans.iter().flat_map(Span::encode));
        } else {
            queue.dropped += spans.len();
        }
        if !queue.has_sender && queue.backoff_until <= clock::now() {
            queue.has_sender = true;
            scope.spawn_last(self.clone().send_queued());
        }
    }

    async fn send_queued(self: Arc<Self>) {
        let _sending = self.sending.lock().await;
        let Some(spans) = self.take_queued() else {
            return;
        };
        let request = self
            .http
            .post(self.collector.url.clone())
            .headers(self.collector.headers.clone())
            .header(CONTENT_TYPE, "application/x-protobuf")
            .timeout(self.collector.timeout)
            .body(export_request(&self.collector.resource, &spans));
        if let Err(error) = request.send().await.and_then(reqwest::Response::error_for_status) {
            let error = net::root_cause(&error.without_url());
            tracing::warn!(
                error,
                "spans were lost; the collector is left alone for {} s",
                BACKOFF.as_secs()
            );
            lock(&self.queue).backoff_until = clock::after(clock::now(), BACKOFF);
        }
    }

    /// `None` if the send before this one failed.
    fn take_queued(&self) -> Option<Vec<u8>> {
        let mut queue = lock(&self.queue);
        queue.has_sender = false;
        if queue.backoff_until > clock::now() {
            return None;
        }
        let dropped = std::mem::take(&mut queue.dropped);
        if dropped > 0 {
            tracing::warn!(dropped, "spans were dropped, as the collector did not keep up");
        }
        Some(std::mem::take(&mut queue.encoded))
    }
}
