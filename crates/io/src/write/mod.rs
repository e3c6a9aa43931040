//! Writes tables in each format.

mod output;
mod parquet;
mod prediction;
mod text;
mod workbook;

pub use output::{Output, OutputFormat};
pub use prediction::{Cell, Prediction, name_added_columns};
