//! Pretrained transformer encoders and static embeddings, as features or as the first layer of a network.
//!
//! | Step | Modules |
//! |---|---|
//! | Finding and reading a model | `hub`, `files`, `config`, `checkpoint`, `pytorch`, `vocabulary`, `sentencepiece` |
//! | From texts to token ids | `subwords`, `normaliser`, `tokenizer`, `windows` |
//! | The forward pass | `architecture`, `pass`, `transformer`, `quantise` |
//! | Sentence embeddings and their cache | `frozen`, `dense`, `memory` |
//! | Static embeddings | `static_table` |
//! | The first layer of a network | `layer`, `duration` |
//! | Published classifiers | `published`, `fitted` |

mod advice;
mod architecture;
mod checkpoint;
mod config;
mod dense;
mod duration;
mod files;
pub(super) mod fitted;
mod frozen;
mod hub;
mod layer;
mod memory;
mod normaliser;
mod pass;
mod pretrained;
pub(super) mod published;
mod pytorch;
mod quantise;
mod sentencepiece;
mod static_table;
mod subwords;
mod tokenizer;
mod transformer;
mod vocabulary;
mod windows;

pub(crate) use config::optional_pooling;
pub use frozen::{Encoder, EncoderOptions};
pub(crate) use layer::EncoderLayer;
pub use layer::EncoderLayerOptions;
pub(super) use pretrained::Pretrained;
pub use sentsh_compute::int8::Precision;

#[cfg(test)]
mod settings_tests;
#[cfg(test)]
mod static_tests;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod variant_tests;
