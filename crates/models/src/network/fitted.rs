//! A network with its weights: the forward pass, prediction and storage.

use std::ops::Range;

use ndarray::Array2;
use sentsh_compute::device::{Hardware, Work};
use sentsh_compute::ops::Axis;
use sentsh_compute::tape::{Tape, Value};
use sentsh_compute::{Ops, Tensor};
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::random::Generator;
use sentsh_runtime::{Device, Result, ensure, threads};
use serde_json::json;

use super::channels::Channels;
use super::layers::{self, Activations, AnyModule, Output, Parameter, Scope};
use super::{Network, memory};
use crate::Attention;
use crate::neural::{Batch, Trainable, map_batches, softmax_rows};

/// The approximate number of tokens in a prediction batch. Such a batch stays in the CPU cache.
const PREDICTION_BATCH_TOKENS: usize = 2048;
/// Prediction splits the texts into chunks, and projects each distinct word of a chunk once. This is the approximate
/// number of floats in the projections of one chunk.
const MAX_PROJECTION_SIZE: usize = 1 << 23;

/// A trained network, or one that is being trained.
pub struct Fitted {
    ops: Ops,
    /// The same backend, in the precision of training.
    training_ops: Ops,
    pub(super) words: Channels,
    /// For each channel, whether training leaves its embedding table unchanged.
    frozen: Vec<bool>,
    /// The layers after the embedding. The last is the output layer.
    layers: Vec<AnyModule>,
    /// The parameters of each layer.
    parameters: Vec<Vec<Parameter>>,
    /// The embedding table of each channel, followed by the values of `parameters`.
    pub(super) weights: Vec<Tensor>,
}

impl Fitted {
    /// An untrained network: the embeddings and the layers of `recipe`, then an output layer for `classes`.
    pub(super) fn new(
        ops: Ops,
        recipe: &Network,
        words: Channels,
        classes: usize,
        rng: &mut Generator,
    ) -> Result<Self> {
        let Network { embeddings, layers, options, .. } = recipe;
        let layers = [&layers[..], &[Output { units: classes }.into()]].concat();
        let parameters = layers::parameters(embeddings.iter().map(|embed| embed.dim).sum(), &layers)?;
        let mut weights = Vec::new();
        for (embed, channel) in embeddings.iter().zip(&words.0) {
            weights.push(ops.tensor(channel.initial_table(embed.dim, rng), embed.dim)?);
        }
        for parameter in parameters.iter().flatten() {
            let (_, columns) = parameter.shape();
            weights.push(ops.tensor(parameter.initial_values(rng), columns)?);
        }
        let frozen = embeddings.iter().map(|embed| embed.options.frozen).collect();
        Ok(Fitted {
            training_ops: ops.with_precision(options.precision, true),
            ops,
            words,
            frozen,
            layers,
            parameters,
            weights,
        })
    }

    /// A row for each text, with the probability of each class.
    pub fn probabilities(&self, texts: &[&str]) -> Result<Array2<f32>> {
        let encode = |texts: &[&str]| texts.iter().map(|text| self.words.encode(text)).collect::<Vec<_>>();
        let encoded: Vec<Vec<u32>> = threads::map(texts.chunks(512), encode).into_iter().flatten().collect();
        self.probabilities_of_ids(&encoded)
    }

    /// The number of weights.
    pub fn parameters(&self) -> usize {
        self.weights.iter().map(Tensor::elem_count).sum()
    }

    /// The number of classes, or 0 if a damaged file has no output layer.
    pub fn classes(&self) -> usize {
        if let Some(AnyModule::Output(output)) = self.layers.last() { output.units } else { 0 }
    }

    /// The weight that each attention operation gives to each token of `text`, or `None` if the network has none.
    pub fn attention(&self, text: &str) -> Result<Option<Attention>> {
        let mut tokens = Vec::new();
        let ids = self.words.encode_tokens(text, |token, positions| tokens.push((token.to_owned(), positions)));
        self.check_memory(std::slice::from_ref(&ids))?;
        let mut tape = Tape::inference(&self.ops, &self.weights);
        tape.attention = Some(Vec::new());
        self.logits(&mut tape, &[&ids])?;
        let mut weights = tape.attention.unwrap_or_default();
        for of_positions in &mut weights {
            let mut remaining = of_positions.iter();
            *of_positions = tokens.iter().map(|(_, positions)| remaining.by_ref().take(*positions).sum()).collect();
        }
        let tokens = tokens.into_iter().map(|(token, _)| token).collect();
        Ok((!weights.is_empty()).then_some(Attention { tokens, weights }))
    }

    fn tables(&self) -> &[Tensor] {
        &self.weights[..self.words.len()]
    }

    fn check_memory(&self, texts: &[Vec<u32>]) -> Result<()> {
        memory::check_texts(texts, self.tables().iter().map(|table| table.dims()[1]).sum(), &self.layers, false)
    }

    /// The vector of each distinct word of the batch, with all channels side by side.
    fn embed(&self, tape: &mut Tape, batch: &Batch) -> Result<Activations> {
        let channels = self.words.len();
        let vectors = if channels == 1 {
            self.look_up(tape, 0, &batch.distinct_ids)?
        } else {
            let mut parts = Vec::new();
            for channel in 0..channels {
                // Words that differ in one channel can have the same id in another, but a table's rows must be distinct.
                let ids: Vec<u32> = batch.distinct_ids[channel..].iter().copied().step_by(channels).collect();
                let own = Batch::new(&[&ids]);
                let vectors = self.look_up(tape, channel, &own.distinct_ids)?;
                parts.push(tape.select_rows(vectors, own.token_rows.iter().map(|&row| row as usize))?);
            }
            tape.concat(parts, Axis::Columns)?
        };
        Ok(Activations::of_words(vectors, batch.starts.clone(), batch.token_rows.clone()))
    }

    /// The vectors of distinct ids in one channel.
    fn look_up(&self, tape: &mut Tape, channel: usize, ids: &[u32]) -> Result<Value> {
        let words = &self.words.0[channel];
        Ok(match words.table_rows(ids).collect() {
            Some(rows) if self.frozen[channel] => tape.embedding(channel, rows)?.detach(),
            Some(rows) => tape.embedding(channel, rows)?,
            // Only prediction meets words that are not in the table, and it needs no gradient.
            None => Value::constant(words.vectors(&self.ops, &self.weights[channel], ids)?),
        })
    }

    fn layer_weights(&self, tape: &mut Tape, layer: usize) -> Result<Vec<Value>> {
        let first = self.words.len() + self.parameters[..layer].iter().map(Vec::len).sum::<usize>();
        (first..first + self.parameters[layer].len()).map(|index| tape.parameter(index)).collect()
    }

    /// Runs a range of the layers.
    fn forward(&self, tape: &mut Tape, layers: Range<usize>, mut activations: Activations) -> Result<Activations> {
        for index in layers {
            let layer = self.layers[index].module();
            let weights = self.layer_weights(tape, index)?;
            let projections = layer.project(tape, &weights, &activations.values)?;
            activations = layer.forward(tape, &weights, activations, projections)?;
        }
        Ok(activations)
    }

    /// Predicts a chunk of texts. Everything that depends on single words is computed first, once for the whole chunk.
    fn predict_chunk(&self, texts: &[Vec<u32>]) -> Result<Array2<f32>> {
        let chunk = self.words.batch(&texts.iter().map(Vec::as_slice).collect::<Vec<_>>());
        // The layers before the first one that combines tokens treat each word on its own.
        let combines_tokens = |layer: &AnyModule| layer.module().scope() != Scope::Row;
        let first = self.layers.iter().position(combines_tokens).expect("every network has a pooling layer");

        let mut tape = Tape::inference(&self.ops, &self.weights);
        let embedded = self.embed(&mut tape, &chunk)?;
        let word_vectors = self.forward(&mut tape, 0..first, embedded)?.values;
        let weights = self.layer_weights(&mut tape, first)?;
        let projections = self.layers[first].module().project(&mut tape, &weights, &word_vectors)?;

        let texts: Vec<&[u32]> = chunk.starts.windows(2).map(|text| &chunk.token_rows[text[0]..text[1]]).collect();
        let max_tokens = self.ops.get_batch_token_count(PREDICTION_BATCH_TOKENS);
        map_batches(&texts, max_tokens, self.classes(), |texts| {
            let mut tape = Tape::inference(&self.ops, &self.weights);
            let input = Activations::of_words(word_vectors.clone(), Batch::starts_of(texts), texts.concat().into());
            let hidden = self.layers[first].module().forward(&mut tape, &weights, input, projections.clone())?;
            let logits = self.forward(&mut tape, first + 1..self.layers.len(), hidden)?;
            softmax_rows(&self.ops, &logits.values)
        })
    }
}

impl Trainable for Fitted {
    fn training_ops(&self) -> &Ops {
        &self.training_ops
    }

    fn weights(&self) -> &[Tensor] {
        &self.weights
    }

    fn logits(&self, tape: &mut Tape, texts: &[&[u32]]) -> Result<Value> {
        let embedded = self.embed(tape, &self.words.batch(texts))?;
        Ok(self.forward(tape, 0..self.layers.len(), embedded)?.values)
    }

    fn probabilities_of_ids(&self, texts: &[Vec<u32>]) -> Result<Array2<f32>> {
        self.check_memory(texts)?;
        let widest = self.parameters.iter().flatten().map(|parameter| parameter.shape().1).max().unwrap_or(1);
        let mut probabilities = Array2::zeros((0, self.classes()));
        let mut distinct_words = foldhash::HashSet::<u32>::default();
        let mut first = 0;
        for (last, text) in texts.iter().enumerate() {
            distinct_words.extend(text);
            if distinct_words.len() * widest >= MAX_PROJECTION_SIZE || last + 1 == texts.len() {
                probabilities
                    .append(ndarray::Axis(0), self.predict_chunk(&texts[first..=last])?.view())
                    .expect("each row has a value for each class");
                distinct_words.clear();
                first = last + 1;
            }
        }
        Ok(probabilities)
    }
}

impl Fitted {
    pub fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<serde_json::Value> {
        let mut weights = Vec::new();
        for table in self.tables() {
            weights.push(writer.owned_matrix(self.ops.matrix(table)?));
        }
        for (parameter, tensor) in self.parameters.iter().flatten().zip(&self.weights[self.words.len()..]) {
            let stored = if parameter.is_stored_transposed() { &self.ops.transpose(tensor)? } else { tensor };
            weights.push(writer.owned_matrix(self.ops.matrix(stored)?));
        }
        Ok(json!({ "words": self.words.store(writer)?, "stages": self.layers, "weights": weights }))
    }

    pub fn restore(content: &serde_json::Value, reader: &Reader, device: Device) -> Result<Self> {
        const MISMATCH: &str = "the shapes of the weights do not match the layers";
        let words = Channels::restore(&content["words"], reader)?;
        let layers: Vec<AnyModule> = field(content, "stages")?;
        let matrices: Vec<Array2<f32>> = Vec::restore(&content["weights"], reader)?;
        let tables = matrices.get(..words.len()).unwrap_or_default();
        ensure!(
            !tables.is_empty() && words.0.iter().zip(tables).all(|(channel, table)| channel.matches_table(table.dim())),
            "the shape of the embedding table does not match the vocabulary"
        );
        let parameters = layers::parameters(tables.iter().map(Array2::ncols).sum(), &layers)?;
        ensure!(matrices.len() == words.len() + parameters.iter().flatten().count(), "{MISMATCH}");

        let ops = device.ops(Work::Light)?;
        let to_device = |matrix: Array2<f32>| ops.tensor(matrix.iter().copied().collect(), matrix.ncols());
        let mut matrices = matrices.into_iter();
        let mut weights = matrices.by_ref().take(words.len()).map(to_device).collect::<Result<Vec<_>, _>>()?;
        for (parameter, stored) in parameters.iter().flatten().zip(matrices) {
            let matrix = if parameter.is_stored_transposed() { stored.reversed_axes() } else { stored };
            ensure!(matrix.dim() == parameter.shape(), "{MISMATCH}");
            weights.push(to_device(matrix)?);
        }
        Ok(Fitted {
            training_ops: ops.clone(),
            ops,
            frozen: vec![false; words.len()],
            words,
            layers,
            parameters,
            weights,
        })
    }
}
