//! Classifies what went wrong with a request. The class decides whether it is retried, and which error the user gets.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{StatusCode, Url};
use sentsh_runtime::text::excerpt;
use sentsh_runtime::{Error, failure};

/// Why a request failed.
#[derive(Debug, Clone)]
pub enum Failure {
    /// The server could not be reached at all. Only this counts as a missing network.
    NoConnection(String),
    /// Another attempt may succeed. `retry_after` is the wait that the server asked for.
    Temporary { cause: String, retry_after: Option<Duration> },
    /// The server does not have the resource, or does not let this user see it.
    NotAccessible(String),
    /// Another attempt would fail in the same way.
    Permanent(Error),
}

impl Failure {
    pub fn temporary(cause: String) -> Self {
        Failure::Temporary { cause, retry_after: None }
    }

    /// Classifies a response from `url` whose status is not a success.
    pub fn from_status(url: &Url, status: StatusCode, headers: &HeaderMap) -> Self {
        let mut cause = format!("{} answered {status}", server_name(url));
        if let Some(explanation) = header(headers, "x-error-message") {
            cause += &format!(" ({})", excerpt(explanation, 200));
        }
        let retry_after = retry_after(headers);
        match status.as_u16() {
            429 => {
                let until_reset = header(headers, "ratelimit").and_then(time_until_reset);
                let cause = format!("a rate limit was reached: {cause}");
                Failure::Temporary { cause, retry_after: retry_after.or(until_reset) }
            }
            408 | 500..=599 => Failure::Temporary { cause, retry_after },
            401 | 403 | 404 => Failure::NotAccessible(cause),
            _ => Failure::Permanent(Error::Failed(cause)),
        }
    }

    /// Classifies a request to `url` that got no response.
    pub fn from_request_error(url: &Url, error: &reqwest::Error) -> Self {
        let server = server_name(url);
        if let Some(tls_error) = find_cause::<rustls::Error>(error) {
            return Failure::Permanent(explain_tls_error(&server, tls_error));
        }
        let cause = root_cause(error);
        if is_unreachable(error) {
            let proxy = error.proxy_url().map(|proxy| format!("the proxy {}", server_name(proxy)));
            Failure::NoConnection(format!("there is no connection to {}: {cause}", proxy.unwrap_or(server)))
        } else if error.is_timeout() {
            Failure::temporary(format!("timed out while waiting for {server} to answer"))
        } else {
            Failure::temporary(format!("the request to {server} failed: {cause}"))
        }
    }

    /// Classifies an error in the middle of a response from `url`.
    pub fn from_body_error(url: &Url, error: &io::Error, received: usize) -> Self {
        let timed_out = find_cause::<reqwest::Error>(error).is_some_and(reqwest::Error::is_timeout);
        let what_happened = if timed_out { "timed out" } else { "was cut off" };
        Failure::temporary(format!("the transfer from {} {what_happened} after {received} bytes", server_name(url)))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure::Permanent(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::NoConnection(cause) => Error::Unavailable(cause),
            Failure::Temporary { cause, .. } | Failure::NotAccessible(cause) => Error::Failed(cause),
            Failure::Permanent(error) => error,
        }
    }
}

/// The host and port of `url`. The rest of a URL may hold a password or a signature, and stays out of messages.
pub fn server_name(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or(host.into(), |port| format!("{host}:{port}"))
}

/// The text of a header.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The wait in a `Retry-After` header, which holds a number of seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = header(headers, RETRY_AFTER.as_str())?;
    match value.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
    }
}

/// The wait in the Hugging Face hub's `RateLimit` header: 55 seconds for `"api";r=0;t=55`.
fn time_until_reset(rate_limit: &str) -> Option<Duration> {
    let seconds = rate_limit.split([';', ',']).find_map(|field| field.trim().strip_prefix("t="))?;
    seconds.parse().ok().map(Duration::from_secs)
}

fn explain_tls_error(server: &str, error: &rustls::Error) -> Error {
    match error {
        rustls::Error::InvalidCertificate(reason) => failure!(
            "the certificate of {server} is not trusted ({reason}). If your network inspects HTTPS traffic, add its \
             root certificate to those that your system trusts"
        ),
        other => failure!("a secure connection to {server} could not be set up: {other}"),
    }
}

/// Whether nothing at all answered. A proxy that refuses the request, for example, did answer.
fn is_unreachable(error: &reqwest::Error) -> bool {
    use ErrorKind::{AddrNotAvailable, ConnectionRefused, HostUnreachable, NetworkDown, NetworkUnreachable};
    // A sandbox or firewall that blocks all connections gives `PermissionDenied`.
    let no_route = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>()).any(|cause| {
        matches!(
            cause.kind(),
            AddrNotAvailable
                | ConnectionRefused
                | HostUnreachable
                | NetworkDown
                | NetworkUnreachable
                | ErrorKind::PermissionDenied
        )
    });
    error.is_connect() && (no_route || error.is_dns() || error.is_timeout())
}

/// `error` and the chain of its causes.
fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        // `io::Error::source` would skip the error that it wraps.
        Some(io_error) => io_error.get_ref().map(|wrapped| wrapped as &dyn StdError),
        None => error.source(),
    })
}

fn find_cause<'a, T: StdError + 'static>(error: &'a (dyn StdError + 'static)) -> Option<&'a T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// The most specific description of `error`.
pub fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait_for(status: u16, name: &'static str, value: &str) -> Option<u64> {
        let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
        let url = Url::parse("http://127.0.0.1/").unwrap();
        match Failure::from_status(&url, StatusCode::from_u16(status).unwrap(), &headers) {
            Failure::Temporary { retry_after, .. } => retry_after.map(|wait| wait.as_secs()),
            other => panic!("{other:?} would not be retried"),
        }
    }

    #[test]
    fn reads_the_wait_from_seconds_a_date_or_the_rate_limit_header() {
        assert_eq!(wait_for(503, "retry-after", "7"), Some(7));
        let in_an_hour = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
        assert!(wait_for(429, "retry-after", &in_an_hour).is_some_and(|wait| (3500..=3600).contains(&wait)));
        assert_eq!(wait_for(429, "retry-after", "soon"), None);
        assert_eq!(wait_for(429, "ratelimit", r#""resolvers";r=0;t=55"#), Some(55));
        // The hub sends this header with every response, so it means a wait only with status 429.
        assert_eq!(wait_for(500, "ratelimit", r#""api";r=499;t=55"#), None);
    }
}
