//! Cancellation with Ctrl-C. Long loops poll one flag, so work stops between two steps and leaves no partial output.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

static REQUESTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static THREAD_CONDITION: OnceCell<Box<dyn Fn() -> bool>> = const { OnceCell::new() };
}

/// Asks all running work to stop.
pub fn request() {
    REQUESTED.store(true, Ordering::Relaxed);
}

/// Clears the request, so that new work can run.
pub fn reset() {
    REQUESTED.store(false, Ordering::Relaxed);
}

/// From now on, the work of this thread is also cancelled whenever `is_cancelled` is true. Only the first call counts.
pub fn set_thread_condition(is_cancelled: impl Fn() -> bool + 'static) {
    THREAD_CONDITION.with(|condition| condition.set(Box::new(is_cancelled)).ok());
}

/// Fails with [`Error::Cancelled`] once a stop has been requested, for the process or for this thread.
pub fn check() -> Result<()> {
    let is_cancelled = REQUESTED.load(Ordering::Relaxed)
        || THREAD_CONDITION.with(|condition| condition.get().is_some_and(|is_cancelled| is_cancelled()));
    if is_cancelled { Err(Error::Cancelled) } else { Ok(()) }
}
