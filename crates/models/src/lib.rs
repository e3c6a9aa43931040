//! Models, the classifiers that training them gives, and their scores.
//!
//! Each kind of model implements `Family` in a file or folder of its own. `classifier::registry` lists those
//! that can be saved. The families use the files beside this one, and `classifier` uses the families.

mod best_of;
mod cascade;
pub mod classifier;
mod context;
mod data_size;
pub mod embedding;
pub mod encoder;
mod ensemble;
mod family;
pub mod features;
mod fitted;
mod label_counts;
mod labeller;
pub mod linear;
pub mod llm;
#[cfg(test)]
mod majority;
pub mod network;
mod neural;
mod plain_text;
mod predictions;
mod ready;
mod relabel;
mod report;
pub mod sswe;
pub mod topics;

pub use best_of::{Selection, record_winner};
pub use classifier::{
    AccelerateOptions, Acceleration, Classifier, Decision, Explanation, ExtraColumns, Kept, Labels, OpenOptions,
    Prediction, ScoreOptions, Scores, job,
};
pub use context::{FitOptions, RunContext};
pub use data_size::DataSize;
pub use family::{ExternalPredictions, Model, Published};
use family::{Family, Fit, FitKind, Labelling, Properties};
pub use fitted::Attention;
use fitted::Fitted;
pub use ready::ReadyOptions;
pub use report::{Epoch, Report};

/// The hash of the code of this crate and of the workspace crates that it depends on, for cache keys.
pub const SOURCE_HASH: &str = env!("SENTSH_SOURCE_HASH");

#[cfg(test)]
mod tests;
