//! Writes predictions and exported splits.

mod annotate;
mod export;
mod rows;
mod sample;

pub use annotate::{annotate, annotate_with};
pub use export::table;
pub use rows::RowTable;
pub use sample::{MarkedSample, mark_sample};
