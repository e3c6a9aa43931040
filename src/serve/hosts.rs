//! Keeps web pages from using a server on the loopback interface.
//!
//! A browser names the page's site in `Origin`. If the site has pointed its own name at 127.0.0.1 (DNS rebinding), that
//! name is in `Host`. A page can forge neither header.

use std::net::IpAddr;

use hyper::Uri;
use hyper::header::{HOST, HeaderMap, HeaderName, HeaderValue, ORIGIN};

/// The first of `Host` and `Origin` that names neither this machine nor one of `allowed_hosts`.
pub fn find_foreign_header(headers: &HeaderMap, allowed_hosts: &[String]) -> Option<HeaderName> {
    let is_allowed = |value: &HeaderValue| {
        let uri = Uri::try_from(value.as_bytes()).unwrap_or_default();
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
            || host.eq_ignore_ascii_case("localhost")
            || allowed_hosts.iter().any(|allowed| host.eq_ignore_ascii_case(allowed))
    };
    [HOST, ORIGIN].into_iter().find(|name| !headers.get_all(name).iter().all(is_allowed))
}
