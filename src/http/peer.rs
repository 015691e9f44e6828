//! Who is at the other end of a request, and whether a proxy stands between.

use std::net::IpAddr;

use axum::extract::Request;
use http::{HeaderMap, Version};
use ipnet::IpNet;

use super::input::header;
use crate::net::is_loopback_name;
use crate::settings::Settings;

const FORWARDED_FOR: &str = "x-forwarded-for";
/// Beside those that start with `x-forwarded-`.
const PROXY_HEADERS: [&str; 6] = [
    "forwarded",
    "via",
    "x-real-ip",
    "cf-connecting-ip",
    "true-client-ip",
    "x-envoy-expected-rq-timeout-ms",
];

#[derive(Clone, Copy)]
pub(super) struct Peer {
    pub address: Option<IpAddr>,
    /// Whether API Gateway or a trusted proxy gave the address. Any other may be that of a proxy, and so of everyone.
    pub is_one_client: bool,
    /// Whether the request came to a socket with a sign of a proxy. A proxy need not leave one.
    pub is_proxied: bool,
    /// Whether it is from this machine, and for this machine's own name, with no sign of a proxy.
    pub looks_local: bool,
}

impl Peer {
    /// `address` is what the socket or API Gateway saw.
    pub(super) fn of(request: &Request, address: Option<IpAddr>, settings: &Settings) -> Self {
        let address = address.map(|address| address.to_canonical());
        let headers = request.headers();
        let on_lambda = settings.function.is_some();
        let is_proxied = !on_lambda && has_sign_of_proxy(request);
        let forwarded = address.and_then(|address| forwarded_for(headers, address, &settings.trusted_proxies));
        let is_loopback = on_lambda || address.is_some_and(|address| address.is_loopback());
        Self {
            address: forwarded.or(address),
            is_one_client: on_lambda || forwarded.is_some(),
            is_proxied,
            looks_local: is_loopback && !is_proxied && host_name(headers).is_some_and(|name| is_loopback_name(&name)),
        }
    }
}

/// The `Host` header without its port.
pub(super) fn host_name(headers: &HeaderMap) -> Option<String> {
    let url = url::Url::parse(&format!("http://{}", header(headers, "host")?)).ok()?;
    url.host_str().map(str::to_owned)
}

fn has_sign_of_proxy(request: &Request) -> bool {
    let mut names = request.headers().keys().map(|name| name.as_str());
    // nginx's bare `proxy_pass` adds no header, but it speaks HTTP/1.0, as no SDK does.
    request.version() == Version::HTTP_10
        || names.any(|name| name.starts_with("x-forwarded-") || PROXY_HEADERS.contains(&name))
}

/// The client that the trusted proxies name. Each proxy adds its own peer at the end, and a client can forge the start.
fn forwarded_for(headers: &HeaderMap, peer: IpAddr, trusted: &[IpNet]) -> Option<IpAddr> {
    let is_trusted = |address: &IpAddr| trusted.iter().any(|network| network.contains(address));
    if !is_trusted(&peer) {
        return None;
    }
    let lists = headers.get_all(FORWARDED_FOR).iter();
    let hops = lists.flat_map(|list| list.to_str().unwrap_or_default().split(','));
    for hop in hops.rev() {
        let address = hop.trim().parse::<IpAddr>().ok()?.to_canonical();
        if !is_trusted(&address) {
            return Some(address);
        }
    }
    None
}
