//! CORS for the origins that the operator has named. Cookies are not shared: a browser app sends a key.

use axum::extract::Request;
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, ORIGIN, VARY,
};
use http::{HeaderMap, HeaderValue, Method};

/// The headers that a request's answer gets, whatever that answer is.
pub struct Grant(HeaderMap);

impl Grant {
    pub fn of(request: &Request, origins: &[String]) -> Self {
        let mut grant = HeaderMap::new();
        let asked = request.headers();
        if !origins.is_empty() {
            grant.insert(VARY, HeaderValue::from_static("origin"));
        }
        if let Some(origin) = asked.get(ORIGIN).filter(|origin| origins.iter().any(|listed| *origin == listed)) {
            grant.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
            grant.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("etag, retry-after, x-request-id"));
            if request.method() == Method::OPTIONS {
                grant.insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, PUT, PATCH, DELETE"));
                grant.insert(ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600"));
                grant.extend(
                    asked
                        .get(ACCESS_CONTROL_REQUEST_HEADERS)
                        .map(|names| (ACCESS_CONTROL_ALLOW_HEADERS, names.clone())),
                );
            }
        }
        Self(grant)
    }

    pub fn write(self, headers: &mut HeaderMap) {
        headers.extend(self.0);
    }
}
