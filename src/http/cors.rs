//! CORS for the origins that the operator has named. Cookies are not shared: a browser app sends a key.
//!
//! `tower-http` is not used, as it answers every `OPTIONS` with 200 where callers expect 204.

use axum::extract::Request;
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, ORIGIN, VARY,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method};

const ALWAYS_EXPOSED: [&str; 3] = ["etag", "retry-after", "x-request-id"];
/// The SDKs read these, and waypost's own begin with the last. CORS has no pattern for names, so each is listed.
const EXPOSED_PREFIXES: [&str; 4] = ["request-id", "retry-after-ms", "x-should-retry", "x-waypost-"];

/// The headers that a request's answer gets, whatever that answer is.
pub(crate) struct CorsHeaders(HeaderMap);

impl CorsHeaders {
    pub(crate) fn of(request: &Request, origins: &[String]) -> Self {
        let mut grant = HeaderMap::new();
        let request_headers = request.headers();
        if !origins.is_empty() {
            grant.insert(VARY, HeaderValue::from_static("origin"));
        }
        if let Some(origin) = request_headers
            .get(ORIGIN)
            .filter(|origin| origins.iter().any(|listed| *origin == listed))
        {
            grant.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
            if request.method() == Method::OPTIONS {
                grant.insert(
                    ACCESS_CONTROL_ALLOW_METHODS,
                    HeaderValue::from_static("GET, POST, PUT, PATCH, DELETE"),
                );
                grant.insert(ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600"));
                if let Some(names) = request_headers.get(ACCESS_CONTROL_REQUEST_HEADERS) {
                    grant.insert(ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
                }
            }
        }
        Self(grant)
    }

    pub(crate) fn write(self, headers: &mut HeaderMap) {
        if self.0.contains_key(ACCESS_CONTROL_ALLOW_ORIGIN) {
            let names = headers.keys().map(HeaderName::as_str);
            let present = names.filter(|name| EXPOSED_PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
            let exposed = ALWAYS_EXPOSED.into_iter().chain(present).collect::<Vec<_>>().join(", ");
            if let Ok(names) = HeaderValue::try_from(exposed) {
                headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, names);
            }
        }
        headers.extend(self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_may_read_our_own_headers() {
        let request = Request::builder()
            .header(ORIGIN, "https://app.example")
            .body("".into())
            .unwrap();
        let mut headers = HeaderMap::new();
        for name in ["x-waypost-target", "set-cookie", "x-should-retry"] {
            headers.insert(name, HeaderValue::from_static("1"));
        }
        CorsHeaders::of(&request, &["https://app.example".into()]).write(&mut headers);
        let exposed = "etag, retry-after, x-request-id, x-waypost-target, x-should-retry";
        assert_eq!(headers[ACCESS_CONTROL_EXPOSE_HEADERS], exposed);
    }
}
