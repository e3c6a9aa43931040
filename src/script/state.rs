//! The state that a session shares with the functions that its scripts call. It is stored in the engine's tag.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rhai::NativeCallContext;
use sentsh_runtime::RunSettings;

use super::source::{Script, Sources};

#[derive(Clone, Default)]
pub struct SessionState {
    /// The scripts that have run, so that an error can quote its line.
    pub sources: Sources,
    /// The running script, whose command-line arguments `args()` reads.
    pub script: Arc<Script>,
    pub run: RunSettings,
    any_run_failed: Arc<AtomicBool>,
}

impl SessionState {
    pub fn new(run: RunSettings) -> Self {
        SessionState { run, ..Default::default() }
    }

    /// The state of the session that makes a call. An engine that is not a session's has the default state.
    pub fn of(context: &NativeCallContext) -> SessionState {
        context.tag().and_then(|tag| tag.clone().try_cast()).unwrap_or_default()
    }

    pub fn record_failed_run(&self) {
        self.any_run_failed.store(true, Ordering::Relaxed);
    }

    pub fn any_run_failed(&self) -> bool {
        self.any_run_failed.load(Ordering::Relaxed)
    }
}

/// The seed, the device and the shard of the session that makes a call.
pub fn run_settings(context: &NativeCallContext) -> RunSettings {
    SessionState::of(context).run
}
