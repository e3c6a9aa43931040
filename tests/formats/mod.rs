//! File formats: quotes, encodings and nested values, and what `predict` and exports write.

mod commands;
mod predict;
mod reading;
