//! Skip-gram for a GPU, which trains on all words of a round at once. The CPU trains in shards instead:
//! [`sampling`](crate::sampling) has that form, and the formulas of a step.
//!
//! All gradients of a round are computed from the same vectors, and are then summed for each row. A frequent word's sum
//! would overshoot, so each row's update is clipped: see [`MAX_STEP`]. Window sizes and negative samples are
//! hashes of the round's seed and of the word's position, so the GPU draws them itself.

use candle_core::Tensor;
use ndarray::Array2;

use super::autograd::gradients;
use super::dropout::hash;
use super::{Cpu, NO_ROW, Ops, Portable, build_indices, build_matrix, host};
use crate::Result;
use crate::simd::{add_scaled, dot, sigmoid};

/// The largest norm of a row's update in one round. With no limit, training on a small vocabulary diverges, and a quarter of
/// this gives worse vectors on SimLex-999.
pub(crate) const MAX_STEP: f32 = 1.0;

/// The input vectors of all words, followed by their output vectors, on a device.
pub struct SkipgramTable {
    ops: Ops,
    /// The vectors. Rounds change them in place.
    pub vectors: Tensor,
    /// A negative sample is the first word whose threshold is above a random number.
    pub(crate) thresholds: Vec<u32>,
    /// What the backend keeps between rounds.
    pub(crate) buffers: Vec<Tensor>,
}

/// The words and the settings of one round.
#[derive(Clone, Copy)]
pub struct SkipgramRound<'a> {
    /// The text. No window extends over a `u32::MAX`, which ends a line.
    pub words: &'a [u32],
    /// The maximum number of context words on each side.
    pub window: usize,
    /// The number of negative samples for each word.
    pub negative: usize,
    pub seed: u32,
    pub learning_rate: f32,
}

/// Skip-gram in whole rounds.
pub trait SkipgramOps {
    /// Whether its rounds are faster than the shards of the CPU. Otherwise they only serve as a check.
    fn has_fast_skipgram_rounds(&self) -> bool {
        false
    }

    /// The tensors that it keeps between rounds.
    fn create_skipgram_buffers(&self, _vectors: &Tensor, _thresholds: &[u32]) -> Result<Vec<Tensor>> {
        Ok(Vec::new())
    }

    /// One step on the loss Σ ln(1 + exp(−sign · input · target)).
    fn train_skipgram_round(&self, table: &SkipgramTable, round: SkipgramRound) -> Result<()> {
        let (row_pairs, signs): (Vec<[u32; 2]>, Vec<f32>) = table.list_pairs(round).into_iter().unzip();
        if signs.is_empty() {
            return Ok(());
        }
        let signs = build_matrix(signs, 1, table.vectors.device())?;
        let [gradient] = gradients([&table.vectors], &signs.ones_like()?, |[vectors]| {
            let select = |side: usize| -> Result<Tensor> {
                Ok(vectors.index_select(&build_indices(row_pairs.iter().map(|it| it[side]), vectors.device())?, 0)?)
            };
            let scores = (select(0)? * select(1)?)?.sum_keepdim(1)?;
            Ok(((scores * &signs)?.neg()?.exp()? + 1.0)?.log()?)
        })?;
        let max_rates = (gradient.sqr()?.sum_keepdim(1)?.sqrt()?.recip()? * f64::from(MAX_STEP))?;
        let step = gradient.broadcast_mul(&max_rates.minimum(round.learning_rate)?)?;
        Ok(table.vectors.slice_set(&(&table.vectors - step)?, 0, 0)?)
    }
}

impl SkipgramOps for Portable {}

impl SkipgramOps for Cpu {
    fn train_skipgram_round(&self, table: &SkipgramTable, round: SkipgramRound) -> Result<()> {
        let dim = table.vectors.dim(1)?;
        let mut values = host::read(&table.vectors)?.to_vec();
        let changes = table.changes(&values, dim, round);
        for (row, change) in values.chunks_mut(dim).zip(changes.chunks(dim)) {
            let norm = dot(change, change).sqrt() as f32;
            add_scaled(row, round.learning_rate.min(MAX_STEP / norm), change);
        }
        Ok(table.vectors.slice_set(&host::build(values, dim)?, 0, 0)?)
    }
}

impl SkipgramTable {
    /// Starts training `vectors`. A word is drawn as a negative sample in proportion to its entry in `weights`.
    pub fn new(ops: &Ops, vectors: Tensor, weights: &[f64]) -> Result<Self> {
        let total: f64 = weights.iter().sum();
        let mut cumulative = 0.0;
        let mut thresholds = Vec::with_capacity(weights.len());
        for weight in weights {
            cumulative += weight;
            thresholds.push((cumulative / total * f64::from(u32::MAX)) as u32);
        }
        let buffers = ops.create_skipgram_buffers(&vectors, &thresholds)?;
        Ok(SkipgramTable { ops: ops.for_steps(), vectors, thresholds, buffers })
    }

    /// Trains on one round.
    pub fn train(&self, round: SkipgramRound) -> Result<()> {
        self.ops.start_step()?;
        self.ops.train_skipgram_round(self, round)
    }

    /// The terms of the loss: the rows of an input and of a target, with the sign 1 for the centre word and −1 for a
    /// negative sample. It shares no code with `changes`, which it checks.
    fn list_pairs(&self, round: SkipgramRound) -> Vec<([u32; 2], f32)> {
        let SkipgramRound { words, window, negative, seed, .. } = round;
        let vocabulary = self.thresholds.len();
        let mut pairs = Vec::new();
        let mut counter = 0;
        for line in words.split(|&word| word == NO_ROW) {
            for (centre, &word) in line.iter().enumerate() {
                let radius = 1 + hash(seed, counter) as usize % window;
                let contexts = centre.saturating_sub(radius)..line.len().min(centre + radius + 1);
                let samples = (1..=negative as u32).map(|number| {
                    let random = hash(seed, counter + number);
                    self.thresholds.iter().position(|&threshold| threshold > random).unwrap_or(vocabulary - 1) as u32
                });
                let negatives = samples.filter(|&sample| sample != word).map(|sample| (sample, -1.0));
                for (target, sign) in negatives.chain([(word, 1.0)]) {
                    let inputs = contexts.clone().filter(|&index| index != centre).map(|index| line[index]);
                    pairs.extend(inputs.map(|input| ([input, vocabulary as u32 + target], sign)));
                }
                counter += negative as u32 + 1;
            }
            counter += negative as u32 + 1;
        }
        pairs
    }

    /// The input vectors, which are the result of training.
    pub fn input_vectors(&self) -> Result<Array2<f32>> {
        self.ops.matrix(&self.vectors.narrow(0, 0, self.thresholds.len())?)
    }

    /// The direction in which each value should move.
    fn changes(&self, values: &[f32], dim: usize, round: SkipgramRound) -> Vec<f32> {
        let SkipgramRound { words, window, negative, seed, .. } = round;
        let vocabulary = self.thresholds.len();
        let row = |row: usize| &values[row * dim..][..dim];
        let mut changes = vec![0.0; values.len()];
        for (centre, &word) in words.iter().enumerate().filter(|(_, word)| **word != NO_ROW) {
            let random = |number: usize| hash(seed, (centre * (negative + 1) + number) as u32);
            let radius = 1 + random(0) as usize % window;
            let before = words[..centre].iter().rev().take(radius).take_while(|&&word| word != NO_ROW);
            let after = words[centre + 1..].iter().take(radius).take_while(|&&word| word != NO_ROW);
            let mut targets = vec![(vocabulary + word as usize, 1.0)];
            for number in 1..=negative {
                let sample = self.thresholds[..vocabulary - 1].partition_point(|&limit| limit <= random(number));
                // A negative that happens to be the centre word is ignored.
                if sample != word as usize {
                    targets.push((vocabulary + sample, 0.0));
                }
            }
            for input in before.chain(after).map(|&word| word as usize) {
                for &(target, label) in &targets {
                    let error = label - sigmoid(dot(row(input), row(target)) as f32);
                    add_scaled(&mut changes[input * dim..][..dim], error, row(target));
                    add_scaled(&mut changes[target * dim..][..dim], error, row(input));
                }
            }
        }
        changes
    }
}
