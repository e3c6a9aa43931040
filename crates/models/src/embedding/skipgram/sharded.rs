//! Skip-gram on the CPU, which splits each round into shards: see the `shards` module.

use std::ops::Range;

use ndarray::Array2;
use rand::RngExt;
use rand_distr::Distribution;
use rand_distr::weighted::WeightedAliasIndex;
use sentsh_compute::matmul::into_matrix;
use sentsh_compute::sampling::{self, Step, TARGETS};
use sentsh_runtime::random::{self, Generator};
use sentsh_runtime::{Result, threads};

use super::SkipgramOptions;
use crate::embedding::encoded_corpus::LINE_END;
use crate::embedding::shards::{EmbeddingTable, LocalRows};

/// The number of shards in a round.
const SHARDS: u64 = 16;
/// In each round, a shard samples a pool of this many words for each of the `negative` samples. It takes all its
/// negative samples from that pool, so that its rows fit in the CPU cache.
const POOL_WORDS_PER_NEGATIVE: usize = 64;

pub struct ShardedTrainer<'a> {
    options: &'a SkipgramOptions,
    /// The input (context) vectors of all words, followed by their output (target) vectors.
    table: EmbeddingTable,
    vocabulary_size: u32,
    negative_distribution: WeightedAliasIndex<f64>,
    shards: Vec<Shard>,
}

struct Shard {
    rng: Generator,
    rows: LocalRows,
    /// The slot of each word in this round.
    context: Vec<u32>,
    steps: Vec<Step>,
}

impl<'a> ShardedTrainer<'a> {
    /// A word is drawn as a negative sample in proportion to its entry in `negative_weights`.
    pub fn new(
        input_vectors: impl Iterator<Item = Vec<f32>>,
        negative_weights: Vec<f64>,
        options: &'a SkipgramOptions,
        seed: u64,
    ) -> Self {
        let words = negative_weights.len();
        let mut table = EmbeddingTable::new(2 * words, options.dim);
        for (word, vector) in input_vectors.enumerate() {
            table.row_mut(word)[..options.dim].copy_from_slice(&vector);
        }
        let shard = |index| Shard {
            rng: random::stream(seed, "shard", index),
            rows: LocalRows::default(),
            context: Vec::new(),
            steps: Vec::new(),
        };
        ShardedTrainer {
            options,
            table,
            vocabulary_size: words as u32,
            negative_distribution: WeightedAliasIndex::new(negative_weights).expect("counts are positive"),
            shards: (0..SHARDS).map(shard).collect(),
        }
    }

    /// The input vector of each word.
    pub fn into_vectors(mut self) -> Result<Array2<f32>> {
        let words = self.vocabulary_size as usize;
        let dim = self.options.dim;
        let mut values = Vec::with_capacity(words * dim);
        for word in 0..words {
            values.extend(&self.table.row_mut(word)[..dim]);
        }
        Ok(into_matrix((words, dim), values))
    }

    pub fn train_round(&mut self, words: &[u32], learning_rate: f32) {
        let mut shards = std::mem::take(&mut self.shards);
        let words_per_shard = words.len().div_ceil(shards.len());
        threads::map(shards.iter_mut().enumerate(), |(index, shard)| {
            let start = (index * words_per_shard).min(words.len());
            let end = (start + words_per_shard).min(words.len());
            // The context windows extend into the words of the neighbouring shards.
            let context_start = start.saturating_sub(self.options.window);
            let context_end = (end + self.options.window).min(words.len());
            let centres = start - context_start..end - context_start;
            self.sample_steps(shard, &words[context_start..context_end], centres, learning_rate);
            shard.rows.copy_from(&self.table);
            sampling::train(&mut shard.rows.values, self.table.lines_per_row, &shard.context, &shard.steps);
            shard.rows.subtract_originals(&self.table);
        });
        self.table.merge(&shards.iter().map(|shard| &shard.rows).collect::<Vec<_>>());
        self.shards = shards;
    }

    /// Samples a window size and negatives for each of a shard's centre words, and assigns slots to their rows.
    fn sample_steps(&self, shard: &mut Shard, words: &[u32], centres: Range<usize>, learning_rate: f32) {
        let Shard { rng, rows, context, steps } = shard;
        let output_row = |word: u32| self.vocabulary_size + word;
        rows.clear();
        steps.clear();
        context.clear();
        context.extend(words.iter().map(|&word| if word == LINE_END { word } else { rows.slot(word) }));
        let pool_size = POOL_WORDS_PER_NEGATIVE.min(centres.len()) * self.options.negative;
        let negative_pool: Vec<u32> =
            (0..pool_size).map(|_| rows.slot(output_row(self.negative_distribution.sample(rng) as u32))).collect();
        for centre in centres.filter(|&centre| words[centre] != LINE_END) {
            let radius = rng.random_range(1..=self.options.window);
            let left = words[..centre].iter().rev().take(radius).take_while(|&&word| word != LINE_END).count();
            let right = words[centre + 1..].iter().take(radius).take_while(|&&word| word != LINE_END).count();
            let positive = rows.slot(output_row(words[centre]));
            // Target 0 is the centre word, and the others are negatives. One step has room for `TARGETS` of them.
            for first_target in (0..=self.options.negative).step_by(TARGETS) {
                let mut step = Step {
                    window: centre - left..centre + right + 1,
                    centre,
                    targets: [positive; TARGETS],
                    labels: [0.0; TARGETS],
                    rates: [0.0; TARGETS],
                };
                for (k, target) in (first_target..=self.options.negative).take(TARGETS).enumerate() {
                    let is_positive = target == 0;
                    let slot =
                        if is_positive { positive } else { negative_pool[rng.random_range(0..negative_pool.len())] };
                    step.targets[k] = slot;
                    step.labels[k] = f32::from(is_positive);
                    // A negative that happens to be the centre word is ignored.
                    step.rates[k] = if is_positive || slot != positive { learning_rate } else { 0.0 };
                }
                steps.push(step);
            }
        }
    }
}
