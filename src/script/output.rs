//! Standard output, which may be closed early (`sentsh … | head`) or full.
//!
//! Neither case stops a job, because the job may still have files to save. Only a script that reaches
//! [`MAX_FAILED_WRITES`] is stopped, and that is always an error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use sentsh_runtime::{Error, Result, ensure, failure, text};

/// After this many failed writes, a script is assumed to be in an endless loop.
const MAX_FAILED_WRITES: usize = 1_000_000;

// Standard output belongs to the process, and so does its state.
static FAILED_WRITES: AtomicUsize = AtomicUsize::new(0);
static DEFERRED_ERROR: Mutex<Option<Error>> = Mutex::new(None);

/// Prints a line of results. If the reader has closed the pipe, the line is discarded and this is not an error.
pub fn print_line(line: impl Display) -> Result<()> {
    check_write(writeln!(io::stdout(), "{}", text::printable(&line.to_string())))
}

/// Converts the result of a write to standard output, ignoring a closed pipe.
pub fn check_write(result: io::Result<()>) -> Result<()> {
    let Err(error) = result else { return Ok(()) };
    FAILED_WRITES.fetch_add(1, Ordering::Relaxed);
    if error.kind() == ErrorKind::BrokenPipe {
        return Ok(());
    }
    Err(failure!("cannot write to standard output: {error}"))
}

/// Implements `print` for scripts. Rhai's callback cannot fail, so an error is kept for [`take_deferred_error`].
pub(super) fn print_from_script(line: &str) {
    if let Err(error) = print_line(line) {
        *DEFERRED_ERROR.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
    }
}

/// Fails if a `print` of a script has failed since the last call.
pub(super) fn take_deferred_error() -> Result<()> {
    DEFERRED_ERROR.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
}

/// Fails once [`MAX_FAILED_WRITES`] writes have failed.
pub fn check_failed_write_count() -> Result<()> {
    ensure!(
        FAILED_WRITES.load(Ordering::Relaxed) < MAX_FAILED_WRITES,
        "cannot write to standard output: the script was stopped after {} failed writes, so any later files were not \
         saved. To run all of it, redirect its output to a file",
        text::with_commas(MAX_FAILED_WRITES)
    );
    Ok(())
}
