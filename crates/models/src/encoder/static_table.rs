//! Reads the table of a model2vec model, and averages its rows without a forward pass.

use ndarray::Array2;
use sentsh_compute::Ops;
use sentsh_compute::matmul::flat_mut;
use sentsh_compute::simd::{normalise, prefetch};
use sentsh_compute::sparse::weighted_sum;
use sentsh_runtime::{Result, bail, ensure, memory, threads};
use serde_json::Value as Json;

use super::architecture::TOKENS;
use super::checkpoint::Checkpoint;
use super::transformer::{Transformer, Weights};

const TEXTS_PER_TASK: usize = 256;

/// The model in `checkpoint`. The vector of token t is `weights[t] · embeddings[mapping[t]]`, where `weights` and
/// `mapping` are optional.
pub fn read_table(checkpoint: &Checkpoint, config: &Json) -> Result<Transformer> {
    let (shape, mut table) = checkpoint.read_numbers("embeddings")?;
    let [mut row_count @ (1..), width @ (1..)] = shape[..] else {
        bail!("`embeddings` must be a matrix that is not empty, but has the shape {shape:?}")
    };
    if checkpoint.has_tensor("mapping") {
        let (_, mapping) = checkpoint.read_numbers("mapping")?;
        ensure!(
            mapping.iter().all(|row| (0.0..row_count as f32).contains(row)),
            "`mapping` has an index outside the {row_count} rows of `embeddings`"
        );
        memory::check("`embeddings`", &[mapping.len(), width, size_of::<f32>()])?;
        table = mapping.iter().flat_map(|&row| &table[row as usize * width..][..width]).copied().collect();
        row_count = mapping.len();
    }
    if checkpoint.has_tensor("weights") {
        let (_, weights) = checkpoint.read_numbers("weights")?;
        ensure!(weights.len() == row_count, "`weights` has {} values, but there are {row_count} tokens", weights.len());
        for (row, weight) in table.chunks_exact_mut(width).zip(weights) {
            row.iter_mut().for_each(|value| *value *= weight);
        }
    }
    let mut config = config.clone();
    config["vocab_size"] = row_count.into();
    config["hidden_dim"] = width.into();
    let ops = Ops::fused();
    Transformer::build(&ops, &config, None, |part| Weights::from_values(&ops, part, vec![std::mem::take(&mut table)]))
}

/// The mean of the token vectors of each text, scaled to unit length if `normalises` is true. It is zero for a text without tokens.
pub fn average_rows(transformer: &Transformer, texts: &[Vec<u32>], normalises: bool) -> Result<Array2<f32>> {
    let width = transformer.shape().width;
    let mut means = Array2::zeros((texts.len(), width));
    let tasks = texts.chunks(TEXTS_PER_TASK).zip(flat_mut(&mut means).chunks_mut(TEXTS_PER_TASK * width));
    transformer.ops.with_values(&transformer.weights[transformer.slot(TOKENS).position()], |table| {
        threads::map(tasks, |(texts, means)| {
            let mut terms = Vec::new();
            for (ids, mean) in texts.iter().zip(means.chunks_exact_mut(width)) {
                // The table is larger than the CPU cache.
                ids.iter().for_each(|&id| prefetch(&table[id as usize * width..][..width]));
                terms.clear();
                terms.extend(ids.iter().map(|&id| (id, 1.0 / ids.len() as f32)));
                weighted_sum(mean, &terms, table);
                if normalises {
                    normalise(mean, 1.0);
                }
            }
        })
    })?;
    Ok(means)
}
