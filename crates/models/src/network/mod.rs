//! Neural networks: word embeddings or an encoder, then a sequence of layers, then a softmax over the labels.

mod channels;
pub(crate) mod continued;
mod embedding;
pub(super) mod family;
mod finetune;
mod fitted;
pub(crate) mod graph;
mod input;
mod layer;
pub mod layers;
mod memory;
mod objective;
mod options;
mod recipe;
mod schedule;
mod storage;
mod summary;
mod trainer;

pub use embedding::EmbedOptions;
pub use finetune::FinetuneOptions;
use fitted::Fitted;
pub use graph::{
    AttentionOptions, Direction, Function, LinearMapOptions, Loss, ParameterOptions, RecurrentOptions, Symbol,
};
pub use layer::{Activation, Layer};
pub use options::{Auxiliary, NetworkOptions};
use recipe::Network;
pub use schedule::Decay;
pub use sentsh_compute::int8::Precision;
pub use sentsh_compute::ops::{Binary, Optimiser, Unary};

#[cfg(test)]
mod encoder_tests;
#[cfg(test)]
mod objective_tests;
#[cfg(test)]
mod storage_tests;
#[cfg(test)]
mod tests;
