//! File formats. Each one is opened as a [`Table`](crate::table::Table) of named columns and records.
//!
//! To add a format, write a module that recognises and opens it, and add a branch to `open_bytes` or `open_text`.

mod delimited;
mod dialect;
pub mod formula;
mod int96;
mod json;
mod lines;
mod open;
mod parquet;
mod quotes;
mod splitter;
pub mod treebank;
mod unsupported;
mod workbook;
mod workbook_cell;

pub use json::raw::replace_lone_surrogates;
pub use open::{open_file, open_stream};
