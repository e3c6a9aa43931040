//! SIGTERM. It ends the process and leaves no partial file, unless a server is listening for it to stop gracefully.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use crate::Result;

/// The flags of the [`TerminationListener`]s.
static LISTENERS: Mutex<Vec<Weak<AtomicBool>>> = Mutex::new(Vec::new());

/// Handles SIGTERM for the rest of the life of the process. A handler cannot be removed again.
pub fn install_handler() -> Result<()> {
    static OUTCOME: LazyLock<Result<()>> = LazyLock::new(spawn_handler);
    OUTCOME.clone()
}

/// While it exists, SIGTERM sets its flag and does not end the process.
pub struct TerminationListener(Arc<AtomicBool>);

impl TerminationListener {
    pub fn new() -> Result<Self> {
        let flag = Arc::default();
        LISTENERS.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(&flag));
        install_handler()?;
        Ok(TerminationListener(flag))
    }

    pub fn has_received_signal(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

#[cfg(unix)]
fn spawn_handler() -> Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([signal_hook::consts::SIGTERM])?;
    std::thread::Builder::new().name("signals".into()).spawn(move || signals.forever().for_each(handle_signal))?;
    Ok(())
}

#[cfg(not(unix))]
fn spawn_handler() -> Result<()> {
    Ok(())
}

#[cfg(unix)]
fn handle_signal(signal: i32) {
    let mut listeners = LISTENERS.lock().unwrap_or_else(PoisonError::into_inner);
    listeners.retain(|listener| listener.upgrade().inspect(|flag| flag.store(true, Ordering::Relaxed)).is_some());
    if listeners.is_empty() {
        crate::atomic::abandon_writes();
        // The default action has no effect on the first process of a container.
        if std::process::id() != 1 {
            signal_hook::low_level::emulate_default_handler(signal).ok();
        }
        std::process::exit(128 + signal);
    }
}
