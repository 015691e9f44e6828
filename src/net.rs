//! Outgoing HTTP: one TLS stack for providers, AWS, the hub and webhooks.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Under the 60 s after which load balancers commonly drop an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);

/// A client that follows no redirect, since a redirect would carry a key to another host.
///
/// It trusts the Mozilla roots compiled into the binary: loading the system's costs 10 ms per cold start.
pub fn client_builder() -> Result<reqwest::ClientBuilder, rustls::Error> {
    let roots = rustls::RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
    #[expect(deprecated, reason = "the alternative, aws-lc, seeds itself slowly on a small function")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let tls = rustls::ClientConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("waypost/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT))
}

/// The innermost cause of `error`: "connection refused" rather than "error sending request".
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// The whole body, unless it breaks off or is longer than `limit` bytes.
pub async fn read_up_to(response: reqwest::Response, limit: usize) -> Option<bytes::Bytes> {
    axum::body::to_bytes(axum::body::Body::from_stream(response.bytes_stream()), limit).await.ok()
}

/// `text` as a URL, if it is an http or https one.
pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// `url` with `segments` after its path, each escaped.
pub fn joined(mut url: Url, segments: impl IntoIterator<Item = impl AsRef<str>>) -> Url {
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// An ETag without its quotes, and without the mark of a weak one that a proxy may have added.
pub fn unquoted(tag: &str) -> &str {
    tag.trim_start_matches("W/").trim_matches('"')
}

/// Whether a URL's or a `Host` header's host is one of the usual names of this machine.
pub fn is_loopback_name(host: &str) -> bool {
    ["localhost", "127.0.0.1", "[::1]"].iter().any(|name| host.eq_ignore_ascii_case(name))
}
