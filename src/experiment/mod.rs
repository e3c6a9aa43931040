//! Experiments: many models on many datasets, and what can be concluded from them.

mod audit;
mod best;
mod cell;
mod column;
mod combine;
mod compare;
mod contrast;
mod leaderboard;
mod learning_curve;
pub mod lexical;
pub(crate) mod parity;
mod predictions;
mod published;
mod results;
mod schedule;
mod suspects;
mod transfer;

pub use audit::{Audit, AuditOptions};
pub use cell::{Cell, Repeat};
pub(crate) use column::merge_notes;
pub use compare::{CompareOptions, compare};
pub use contrast::{Contrast, Term};
pub use leaderboard::{Entry, Leaderboard, Line, Standing};
pub use learning_curve::{LearningCurveOptions, learning_curve};
pub use predictions::PredictionTable;
pub use results::{DatasetInfo, Failure, ModelInfo, Provenance, Results, Run, Transfer};
pub use sentsh_models::Kept;
pub use sentsh_statistics::{Assessment, Baseline, Breakdown, Gap, Overlap, Slice, TestRows};
pub use suspects::{Suspect, Suspects};
pub use transfer::{TransferOptions, transfer};
