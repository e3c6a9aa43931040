//! Closes the connection of a client that is slow to send its headers or to read its response.
//!
//! hyper has one timeout, which runs from the end of a response to the end of the next headers. It serves as the idle
//! timeout, so the shorter limits are enforced here.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::rt::{Read, ReadBufCursor, Write};
use tokio::time::{Sleep, sleep};

type Deadline = Pin<Box<Sleep>>;

/// What a connection is waiting for.
pub enum Phase {
    /// The first byte of another request.
    Idle,
    /// The rest of the headers.
    Headers(Deadline),
    /// The response. The request's own timeouts apply.
    Response,
}

/// The phase of a connection. The stream sees bytes arrive, and the service sees requests begin and end.
#[derive(Clone)]
pub struct SharedPhase(Arc<Mutex<Phase>>);

impl SharedPhase {
    pub fn lock(&self) -> MutexGuard<'_, Phase> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A stream that fails if the headers of a request, or a response that is blocked, take longer than `timeout`.
pub struct TimeoutStream<S> {
    stream: S,
    timeout: Duration,
    pub phase: SharedPhase,
    /// Starts when a write first blocks, and is cleared when all that hyper had buffered is written.
    write_deadline: Option<Deadline>,
}

impl<S> TimeoutStream<S> {
    pub fn new(stream: S, timeout: Duration) -> Self {
        let phase = SharedPhase(Arc::new(Mutex::new(Phase::Headers(Box::pin(sleep(timeout))))));
        TimeoutStream { stream, timeout, phase, write_deadline: None }
    }
}

/// Fails once `deadline` has passed.
fn poll_deadline<T>(deadline: &mut Deadline, context: &mut Context) -> Poll<io::Result<T>> {
    ready!(deadline.as_mut().poll(context));
    Poll::Ready(Err(ErrorKind::TimedOut.into()))
}

impl<S: Read + Unpin> Read for TimeoutStream<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: ReadBufCursor) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_read(context, buffer);
        let mut phase = self.phase.lock();
        match &mut *phase {
            Phase::Idle if outcome.is_ready() => *phase = Phase::Headers(Box::pin(sleep(self.timeout))),
            Phase::Headers(deadline) if outcome.is_pending() => return poll_deadline(deadline, context),
            _ => (),
        }
        outcome
    }
}

impl<S: Write + Unpin> Write for TimeoutStream<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write(context, bytes) {
            return Poll::Ready(written);
        }
        let timeout = self.timeout;
        poll_deadline(self.write_deadline.get_or_insert_with(|| Box::pin(sleep(timeout))), context)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.write_deadline = None;
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
