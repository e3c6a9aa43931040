//! HTTP requests with timeouts, redirects and retries. Ctrl-C ends every wait.

use std::collections::BTreeMap;
use std::io::Read;
use std::net::IpAddr;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, ClientBuilder, Response};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, LOCATION};
use reqwest::{Method, StatusCode, Url};
use sentsh_runtime::text::counted;
use sentsh_runtime::{Result, bail, cancel, failure, notice};

use super::failure::{Failure, header, root_cause, server_name};

const ATTEMPTS: u32 = 4;
/// The wait before the second attempt. It doubles for each further attempt.
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
/// The longest wait that a server can ask for. The hub's rate limits reset every five minutes.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(330);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest wait for a response or for its next bytes, unless [`TIMEOUT_VARIABLE`] gives another.
const DEFAULT_READ_TIMEOUT: Duration = Duration::from_secs(30);
const TIMEOUT_VARIABLE: &str = "HF_HUB_DOWNLOAD_TIMEOUT";
const MAX_REDIRECTS: usize = 10;
const MAX_REPLY_BYTES: usize = 8 << 20;
const BLOCK_BYTES: u64 = 1 << 18;
const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// How long an unreachable server is not tried again, so that without a network only the first file causes a wait.
const SKIP_UNREACHABLE_FOR: Duration = Duration::from_secs(10);

static CLIENT: LazyLock<Result<Client>> = LazyLock::new(|| build_client(Client::builder()));
/// Sends users' texts to this machine itself. A proxy from the environment must not receive them.
static LOOPBACK_CLIENT: LazyLock<Result<Client>> = LazyLock::new(|| build_client(Client::builder().no_proxy()));

fn build_client(builder: ClientBuilder) -> Result<Client> {
    let read_timeout = match std::env::var(TIMEOUT_VARIABLE).unwrap_or_default().as_str() {
        "" => DEFAULT_READ_TIMEOUT,
        text => match text.parse::<u32>() {
            Ok(seconds) if seconds > 0 => Duration::from_secs(seconds.into()),
            _ => bail!("{TIMEOUT_VARIABLE} must be a whole number of seconds, such as 60"),
        },
    };
    builder
        .user_agent(concat!("sentsh/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(read_timeout)
        // This must expire first, or an unreachable server would look like a slow one.
        .connect_timeout(CONNECT_TIMEOUT.min(read_timeout / 2))
        .build()
        .map_err(|error| failure!("HTTPS cannot be set up: {}", root_cause(&error)))
}

/// An address, and the token that gives access to it.
#[derive(Clone)]
pub struct Request {
    pub url: Url,
    /// Sent only to the server of `url`, and never to another that it redirects to.
    pub token: Option<String>,
}

impl Request {
    pub fn new(url: &str) -> Result<Self> {
        match Url::parse(url) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Request { url, token: None }),
            _ => bail!("`{url}` is not an address that starts with https:// or http://"),
        }
    }

    /// Makes one attempt at a GET request, following all redirects.
    pub fn get(&self) -> Result<Body, Failure> {
        let response = self.send(Method::GET, |_| false)?;
        Ok(Body { response: Some(response), received: 0 })
    }

    /// Makes one attempt at a HEAD request. Returns the headers of the first redirect for which `is_final` is true, or
    /// else those of the last response.
    pub fn head(&self, is_final: impl Fn(&HeaderMap) -> bool) -> Result<HeaderMap, Failure> {
        Ok(self.send(Method::HEAD, is_final)?.headers().clone())
    }

    /// Makes one attempt at a request that carries users' texts, or the key of a service for them. It is a POST if there
    /// is a `json` body, and otherwise a GET. No redirect is followed, and the body of an error is returned too.
    pub fn exchange(&self, json: Option<&str>, timeout: Duration) -> Result<Reply, Failure> {
        let client = if is_loopback(&self.url) { LOOPBACK_CLIENT.clone()? } else { CLIENT.clone()? };
        let mut request = match json {
            Some(json) => client.post(self.url.clone()).header(CONTENT_TYPE, "application/json").body(json.to_owned()),
            None => client.get(self.url.clone()),
        };
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let response = cancellable(move || request.timeout(timeout).send())?
            .map_err(|error| Failure::from_request_error(&self.url, &error))?;
        let mut reply = Reply { status: response.status(), headers: response.headers().clone(), body: Vec::new() };
        let mut body = Body { response: Some(response), received: 0 };
        while let Some(block) = body.next_block()? {
            reply.body.extend(block);
            if reply.body.len() > MAX_REPLY_BYTES {
                let limit = MAX_REPLY_BYTES >> 20;
                return Err(failure!("{} sent an answer of more than {limit} MiB", server_name(&self.url)).into());
            }
        }
        Ok(reply)
    }

    fn send(&self, method: Method, is_final: impl Fn(&HeaderMap) -> bool) -> Result<Response, Failure> {
        let client = CLIENT.clone()?;
        let mut url = self.url.clone();
        for redirects in 0..=MAX_REDIRECTS {
            // Sizes and checksums describe the file itself, so the server must not compress it.
            let mut request = client.request(method.clone(), url.clone()).header(ACCEPT_ENCODING, "identity");
            if let Some(token) = self.token.as_ref().filter(|_| url.origin() == self.url.origin()) {
                request = request.bearer_auth(token);
            }
            let response = cancellable(|| request.send())?.map_err(|error| {
                match Failure::from_request_error(&url, &error) {
                    // The first server answered, so the network is not missing.
                    Failure::NoConnection(cause) if redirects > 0 => Failure::temporary(cause),
                    other => other,
                }
            })?;
            let status = response.status();
            if status.is_success() || (status.is_redirection() && is_final(response.headers())) {
                return Ok(response);
            }
            match redirect_target(&response) {
                Some(target) => url = target,
                None => return Err(Failure::from_status(&url, status, response.headers())),
            }
        }
        Err(failure!("{} redirects more than {MAX_REDIRECTS} times", server_name(&self.url)).into())
    }
}

/// A whole response.
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}

fn redirect_target(response: &Response) -> Option<Url> {
    let location = header(response.headers(), LOCATION.as_str()).filter(|_| response.status().is_redirection())?;
    response.url().join(location).ok()
}

/// The body of a successful response.
pub struct Body {
    /// `None` after a read has failed.
    response: Option<Response>,
    received: usize,
}

impl Body {
    /// The next bytes, or `None` at the end.
    pub fn next_block(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let Some(mut response) = self.response.take() else { return Ok(None) };
        let (response, block, outcome) = cancellable(move || {
            let mut block = Vec::with_capacity(BLOCK_BYTES as usize);
            let outcome = response.by_ref().take(BLOCK_BYTES).read_to_end(&mut block);
            (response, block, outcome)
        })?;
        self.received += block.len();
        outcome.map_err(|error| Failure::from_body_error(response.url(), &error, self.received))?;
        self.response = Some(response);
        Ok(if block.is_empty() { None } else { Some(block) })
    }
}

/// Calls `attempt`, which sends `request`, until it succeeds, fails permanently, or has failed [`ATTEMPTS`] times.
pub fn with_retries<T>(request: &Request, attempt: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    retry(request, ATTEMPTS, |wait| notice(format!("Trying the download again {wait}.")), attempt)
}

/// Like [`with_retries`], with another number of `attempts`. Before each wait, `report_wait` gets its length and its
/// cause, as in "in 2 seconds, because ..".
pub fn retry<T>(
    request: &Request,
    attempts: u32,
    report_wait: impl Fn(&str),
    mut attempt: impl FnMut() -> Result<T, Failure>,
) -> Result<T, Failure> {
    let server = server_name(&request.url);
    if let Some((since, cause)) = unreachable_servers().get(&server)
        && since.elapsed() < SKIP_UNREACHABLE_FOR
    {
        return Err(Failure::NoConnection(cause.clone()));
    }
    // If the server has answered once, its failure is reported, and not a later loss of the connection.
    let mut server_failure = None;
    for number in 1..=attempts {
        let mut wait = FIRST_BACKOFF * 2_u32.pow(number - 1);
        match attempt() {
            Err(Failure::NoConnection(cause)) if number == attempts.min(ATTEMPTS) && server_failure.is_none() => {
                unreachable_servers().insert(server, (Instant::now(), cause.clone()));
                return Err(Failure::NoConnection(cause));
            }
            Err(Failure::NoConnection(_)) => (),
            Err(Failure::Temporary { cause, retry_after }) => {
                wait = wait.max(retry_after.unwrap_or_default());
                let seconds = counted(wait.as_secs_f64().ceil() as usize, "second");
                if wait > MAX_RETRY_AFTER {
                    return Err(failure!("{cause}. The server asks to try again in {seconds}").into());
                }
                if number < attempts {
                    report_wait(&format!("in {seconds}, because {cause}"));
                }
                server_failure = Some(cause);
            }
            outcome => return outcome,
        }
        if number < attempts {
            sleep(wait)?;
        }
    }
    Err(failure!("{} (tried {})", server_failure.unwrap_or_default(), counted(attempts as usize, "time")).into())
}

/// When each server was last found unreachable, and why.
fn unreachable_servers() -> MutexGuard<'static, BTreeMap<String, (Instant, String)>> {
    static SERVERS: Mutex<BTreeMap<String, (Instant, String)>> = Mutex::new(BTreeMap::new());
    SERVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn sleep(duration: Duration) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < duration {
        cancel::check()?;
        std::thread::sleep(CANCEL_CHECK_INTERVAL);
    }
    Ok(())
}

/// Runs a blocking network call on another thread, so that Ctrl-C can end the wait for it. An abandoned call writes
/// nothing, and ends by its timeout.
fn cancellable<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(call()).ok())?;
    loop {
        cancel::check()?;
        match receiver.recv_timeout(CANCEL_CHECK_INTERVAL) {
            Ok(outcome) => return Ok(outcome),
            Err(RecvTimeoutError::Timeout) => (),
            Err(RecvTimeoutError::Disconnected) => bail!("the HTTP client stopped unexpectedly"),
        }
    }
}
