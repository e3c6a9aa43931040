//! The first layer of a network, which reads the texts: word embeddings, or a pretrained encoder.

use std::sync::Arc;

use sentsh_compute::int8::Precision;
use sentsh_compute::ops::Axis;
use sentsh_compute::tape::{Tape, Value};
use sentsh_compute::{Ops, Tensor};
use sentsh_runtime::{Result, threads};
use serde::Serialize;

use super::channels::Channels;
use super::embedding::Embed;
use super::graph::{Rows, Shape};
use super::layers::Activations;
use crate::encoder::EncoderLayer;
use crate::neural::Batch;

/// A training batch ends once it has this many tokens, which limits its memory.
pub const MAX_BATCH_TOKENS: usize = 1 << 15;
/// The same after an encoder.
pub const MAX_ENCODER_BATCH_TOKENS: usize = 4096;

/// The first layer in a recipe.
#[derive(Debug, Clone, Serialize)]
pub(super) enum InputRecipe {
    /// Their vectors are concatenated.
    Embeddings(Vec<Embed>),
    Encoder(EncoderLayer),
}

impl InputRecipe {
    pub fn get_shape(&self) -> Shape {
        match self {
            InputRecipe::Embeddings(all) => Shape { rows: Rows::Words, width: all.iter().map(|it| it.dim).sum() },
            InputRecipe::Encoder(encoder) => get_encoder_shape(encoder),
        }
    }
}

fn get_encoder_shape(encoder: &EncoderLayer) -> Shape {
    Shape {
        rows: if encoder.options.pooling.is_some() { Rows::Texts } else { Rows::Words },
        width: encoder.get_width(),
    }
}

/// The first layer of a network that has weights. Its own weights come first among those.
#[derive(Clone)]
pub(super) enum Input {
    /// `frozen` says for each channel whether training leaves its table unchanged.
    Words {
        channels: Arc<Channels>,
        frozen: Vec<bool>,
    },
    Encoder(EncoderLayer),
}

impl Input {
    pub fn count_weights(&self) -> usize {
        match self {
            Input::Words { channels, .. } => channels.len(),
            Input::Encoder(encoder) => encoder.get_weights().len(),
        }
    }

    /// The shape of its output, in a network that has these `weights`.
    pub fn get_shape(&self, weights: &[Tensor]) -> Shape {
        match self {
            Input::Words { channels, .. } => {
                Shape { rows: Rows::Words, width: weights[..channels.len()].iter().map(|table| table.dims()[1]).sum() }
            }
            Input::Encoder(encoder) => get_encoder_shape(encoder),
        }
    }

    /// The peak learning rate of each of its weights, unless that is frozen. `network_rate` is that of the other layers.
    pub fn list_learning_rates(&self, network_rate: f32) -> Vec<Option<f32>> {
        match self {
            Input::Words { frozen, .. } => {
                frozen.iter().map(|is_frozen| (!is_frozen).then_some(network_rate)).collect()
            }
            Input::Encoder(encoder) => encoder.list_learning_rates(),
        }
    }

    /// `ops` in the precision of training. An encoder chooses for itself which of its products have 8 bits.
    pub fn get_training_ops(&self, ops: &Ops, precision: Precision) -> Ops {
        ops.with_precision(precision, matches!(self, Input::Words { .. }))
    }

    pub fn get_max_batch_token_count(&self) -> usize {
        if matches!(self, Input::Words { .. }) { MAX_BATCH_TOKENS } else { MAX_ENCODER_BATCH_TOKENS }
    }

    /// The number of updates between two progress reports. A report leaves the thread pool, which slows down small
    /// networks if it happens after every update.
    pub fn get_steps_per_report(&self) -> usize {
        if matches!(self, Input::Words { .. }) { 16 } else { 1 }
    }

    /// The token ids of each text.
    pub fn encode(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        match self {
            Input::Words { channels, .. } => {
                let encode = |texts: &[&str]| texts.iter().map(|text| channels.encode(text)).collect::<Vec<_>>();
                Ok(threads::map(texts.chunks(512), encode).into_iter().flatten().collect())
            }
            Input::Encoder(encoder) => encoder.tokenize(texts),
        }
    }

    /// Its output for `texts`. `weights` are the parameters of the tape.
    pub fn forward(&self, tape: &mut Tape, weights: &[Tensor], texts: &[&[u32]]) -> Result<Activations> {
        match self {
            Input::Words { channels, frozen } => embed(tape, channels, frozen, weights, &channels.batch(texts)),
            Input::Encoder(encoder) => {
                encoder.forward(tape, texts).map(|(values, starts)| Activations::new(values, starts))
            }
        }
    }
}

/// The vector of each distinct word of `batch`, with all channels side by side.
pub(super) fn embed(
    tape: &mut Tape,
    channels: &Channels,
    frozen: &[bool],
    tables: &[Tensor],
    batch: &Batch,
) -> Result<Activations> {
    let look_up = |tape: &mut Tape, channel: usize, ids: &[u32]| -> Result<Value> {
        let words = &channels.0[channel];
        Ok(match words.table_rows(ids).collect() {
            Some(rows) if frozen[channel] => tape.embedding(channel, rows)?.detach(),
            Some(rows) => tape.embedding(channel, rows)?,
            // Only prediction meets words that are not in the table, and it needs no gradient.
            None => Value::constant(words.vectors(tape.ops(), &tables[channel], ids)?),
        })
    };
    let vectors = if channels.len() == 1 {
        look_up(tape, 0, &batch.distinct_ids)?
    } else {
        let mut parts = Vec::new();
        for channel in 0..channels.len() {
            // Words that differ in one channel can have the same id in another, but a table's rows must be distinct.
            let ids: Vec<u32> = batch.distinct_ids[channel..].iter().copied().step_by(channels.len()).collect();
            let own = Batch::new(&[&ids]);
            let vectors = look_up(tape, channel, &own.distinct_ids)?;
            parts.push(tape.select_rows(vectors, own.token_rows.iter().map(|&row| row as usize))?);
        }
        tape.concat(parts, Axis::Columns)?
    };
    Ok(Activations::of_words(vectors, batch.starts.clone(), batch.token_rows.clone()))
}
