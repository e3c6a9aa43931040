//! The integration tests. They are one binary, so that sentsh is linked once.

mod accelerate;
mod benchmarks;
mod cli;
mod decisions;
mod downloads;
mod encoders;
mod experiments;
mod faults;
mod formats;
mod language;
mod leakage;
mod no_labels;
#[path = "fixtures/readers/parquet.rs"]
mod parquet_file;
mod program;
mod promises;
mod readers;
mod ready;
mod serve;
mod summaries;
