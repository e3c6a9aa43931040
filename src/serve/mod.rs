//! Serves a classifier over HTTP. `docs/serving.md` describes the API.
//!
//! Connections are handled by asynchronous tasks, and a lane for each size of request runs the classifier on batches.

mod api;
mod hosts;
mod lane;
mod metrics;
mod timeouts;

use std::convert::Infallible;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use schemars::JsonSchema;
use sentsh_models::Classifier;
use sentsh_runtime::options::within;
use sentsh_runtime::termination::TerminationListener;
use sentsh_runtime::{Options, Result, cancel, ensure, failure, notice, threads};
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::api::Api;
use self::timeouts::{Phase, TimeoutStream};

/// Further clients wait until a connection is closed. With `max_bytes`, this bounds the memory for requests.
const MAX_CONNECTIONS: usize = 1000;
/// The most bytes that the headers of a request can have.
const MAX_HEADER_BYTES: usize = 64 << 10;
/// How often the server looks for Ctrl-C and SIGTERM, and how long it waits after it could not accept a connection.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// One thread for HTTP can keep about this many threads of the classifier busy.
const CORES_PER_HTTP_THREAD: usize = 4;

/// The options of a [`Server`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServeOptions {
    /// The address to listen on. With "0.0.0.0", other machines can connect.
    pub host: String,
    /// The port to listen on. 0 chooses a free one.
    pub port: u16,
    /// Host names that `Host` and `Origin` may have besides this machine's. They are checked only on loopback.
    pub allowed_hosts: Vec<String>,
    /// The most bytes that the body of a request can have. A larger one gets the status 413.
    pub max_bytes: usize,
    /// The most texts that a request can have. One with more gets the status 413.
    pub max_texts: usize,
    /// The most texts that can wait in requests of a similar size. A request that does not fit gets the status 503.
    pub max_queue: usize,
    /// How many seconds a request may wait and compute. Then its work is cancelled, and it gets the status 504.
    pub max_seconds: f64,
    /// How many seconds a client has to send its headers, to send its body, and to read the answer.
    pub timeout: f64,
    /// How many seconds a connection stays open between requests. It should exceed that of a load balancer.
    pub idle_timeout: f64,
}

impl Default for ServeOptions {
    fn default() -> Self {
        ServeOptions {
            host: "127.0.0.1".into(),
            port: 8000,
            allowed_hosts: Vec::new(),
            max_bytes: 1 << 20,
            max_texts: 1000,
            max_queue: 10_000,
            max_seconds: 30.0,
            timeout: 10.0,
            idle_timeout: 75.0,
        }
    }
}

impl Options for ServeOptions {
    fn check(&self) -> Result<()> {
        within("max_bytes", self.max_bytes, 16..=sentsh_runtime::limits::MAX_TEXT)?;
        within("max_texts", self.max_texts, 1..=1_000_000)?;
        within("max_queue", self.max_queue, 1..=1_000_000)?;
        for host in &self.allowed_hosts {
            let is_name = !host.is_empty() && !host.contains(['/', ':', '*']);
            ensure!(is_name, "`allowed_hosts` takes names such as example.com, with no scheme or port, not `{host}`");
        }
        within("max_seconds", self.max_seconds, 0.01..=3600.0)?;
        within("idle_timeout", self.idle_timeout, 0.01..=86_400.0)?;
        within("timeout", self.timeout, 0.01..=3600.0)
    }
}

/// A server that is bound to its port, and answers once [`run`](Self::run) is called.
pub struct Server {
    classifier: Classifier,
    options: ServeOptions,
    listener: std::net::TcpListener,
}

impl Server {
    /// Opens the port.
    pub fn bind(classifier: Classifier, options: ServeOptions) -> Result<Server> {
        options.check()?;
        // A request with more texts than the queue holds could never be answered.
        let mut options = ServeOptions { max_texts: options.max_texts.min(options.max_queue), ..options };
        options.allowed_hosts.push(options.host.clone());
        // This shows now whether the classifier works, and makes the first request as fast as the others. The
        // second text loads the multilingual model of `ready`.
        classifier.decide(&["ready", "готово"])?;
        let ServeOptions { host, port, .. } = &options;
        let listener = std::net::TcpListener::bind((host.trim_matches(['[', ']']), *port)).map_err(|error| {
            let advice = if error.kind() == ErrorKind::AddrInUse { ". Choose another port" } else { "" };
            failure!("cannot listen on {host}, port {port}: {error}{advice}")
        })?;
        listener.set_nonblocking(true)?;
        Ok(Server { classifier, options, listener })
    }

    /// The address and the port that it listens on.
    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.listener.local_addr()?)
    }

    /// Answers requests until the process gets SIGTERM, and then finishes those that have begun. After this has
    /// returned, SIGTERM ends the process. `on_ready` is called with the address once requests are answered.
    pub fn run(self, on_ready: impl FnOnce(SocketAddr) -> Result<()>) -> Result<()> {
        let address = self.address()?;
        if !address.ip().is_loopback() {
            notice(
                "Other machines can connect, and the server has no password and no encryption. Put it behind a proxy that has them.",
            );
        }
        let workers = threads::count().div_ceil(CORES_PER_HTTP_THREAD);
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
        let api = Arc::new(Api::start(self.classifier, self.options.clone(), address.ip().is_loopback())?);
        let termination = TerminationListener::new()?;
        runtime.block_on(async {
            let listener = TcpListener::from_std(self.listener)?;
            on_ready(address)?;
            let stop = async {
                wait_until(|| termination.has_received_signal() || cancel::check().is_err()).await;
                if termination.has_received_signal() {
                    notice("Stopping after the requests that have begun.");
                }
            };
            serve_until(stop, listener, api, &self.options).await;
            cancel::check()
        })
    }
}

async fn serve_until(stop: impl Future<Output = ()>, listener: TcpListener, api: Arc<Api>, options: &ServeOptions) {
    let [timeout, idle_timeout] = [options.timeout, options.idle_timeout].map(Duration::from_secs_f64);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(idle_timeout).max_buf_size(MAX_HEADER_BYTES);
    let connections = GracefulShutdown::new();
    let free_slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    tokio::pin!(stop);
    loop {
        let (stream, slot) = tokio::select! {
            accepted = accept(&listener, &free_slots) => accepted,
            () = &mut stop => break,
        };
        stream.set_nodelay(true).ok();
        let stream = TimeoutStream::new(TokioIo::new(stream), timeout);
        let (api, phase) = (api.clone(), stream.phase.clone());
        let service = service_fn(move |request| {
            let (api, phase) = (api.clone(), phase.clone());
            *phase.lock() = Phase::Response;
            async move {
                let response = api.respond(request).await;
                *phase.lock() = Phase::Idle;
                Ok::<_, Infallible>(response)
            }
        });
        let connection = connections.watch(http.serve_connection(stream, service));
        tokio::spawn(async move {
            // An error concerns only this client, and may quote what it sent, so it is not logged.
            connection.await.ok();
            drop(slot);
        });
    }
    drop(listener);
    tokio::select! {
        () = connections.shutdown() => (),
        () = wait_until(|| cancel::check().is_err()) => (),
    }
}

async fn accept(listener: &TcpListener, free_slots: &Arc<Semaphore>) -> (TcpStream, OwnedSemaphorePermit) {
    let slot = free_slots.clone().acquire_owned().await.expect("the semaphore is never closed");
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return (stream, slot),
            // The usual cause is too many open files, which passes when a connection is closed.
            Err(error) => {
                notice(format!("A connection could not be accepted: {error}."));
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
    }
}

async fn wait_until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
