//! Batches of tokenised texts, which networks, encoders and pooled features share.

mod batch;

pub use batch::{Batch, map_batches, shuffle_batches};

#[cfg(test)]
mod tests;
