//! Services that all other crates use: errors, settings, limits, progress, cancellation, threads, the cache and
//! atomic file writes.

pub mod archive;
pub mod atomic;
pub mod cache;
pub mod cancel;
pub mod digest;
pub mod error;
pub mod limits;
pub mod memory;
pub mod options;
pub mod progress;
pub mod random;
pub mod run_settings;
pub mod serde_errors;
pub mod settings;
pub mod termination;
pub mod text;
pub mod threads;

pub use digest::Digest;
pub use error::{Context, Error, Result};
pub use options::Options;
pub use progress::{Progress, notice};
pub use run_settings::{Device, RunSettings};
pub use settings::{Settings, settings};
