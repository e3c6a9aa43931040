//! Skip-gram with negative sampling (Mikolov et al. 2013).

mod sharded;

use ndarray::Array2;
use rand::RngExt;
use schemars::JsonSchema;
use sentsh_compute::Ops;
use sentsh_compute::device::{Hardware, Work};
use sentsh_compute::ops::{SkipgramRound, SkipgramTable};
use sentsh_data::corpus::Source;
use sentsh_data::vocabulary::Counts;
use sentsh_data::{Corpus, Tokenizer};
use sentsh_runtime::limits::MAX_DIM;
use sentsh_runtime::options::within;
use sentsh_runtime::random::{self, Generator};
use sentsh_runtime::text::counted;
use sentsh_runtime::{Options, Progress, Result, RunSettings, cache, ensure, threads};
use serde::{Deserialize, Serialize};
use sharded::ShardedTrainer;

use super::Vectors;
use super::encoded_corpus::{EncodedCorpus, LINE_END};

/// The maximum number of words in one round. With more, the shards diverge and the vectors get worse.
const MAX_WORDS_PER_ROUND: usize = 8192;
/// The corpus is subsampled in pieces of this fraction of a round, until the round is full.
const PIECES_PER_ROUND: usize = 16;
/// A small corpus gets shorter rounds, so that training has at least about this many rounds.
const MIN_ROUNDS: f64 = 1000.0;
/// The limit on the learning rate, summed over all updates of the most frequent word in one round.
const MAX_SUMMED_LEARNING_RATE: f64 = 64.0;
/// The number of units on the progress bar.
const PROGRESS_UNITS: u64 = 1000;

/// The options of [`skipgram`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SkipgramOptions {
    /// The number of dimensions of each vector.
    pub dim: usize,
    /// The maximum number of context words on each side.
    pub window: usize,
    /// The number of negative samples for each word.
    pub negative: usize,
    /// Words whose relative frequency is above this threshold are randomly downsampled. 0 keeps them all.
    pub sample: f64,
    /// Words that occur fewer times get no vector.
    pub min_count: u64,
    /// The number of passes over the corpus.
    pub epochs: usize,
    /// The initial learning rate. It decays linearly to zero.
    pub lr: f32,
    /// How text is split into tokens: see `tokens`.
    pub tokenizer: Tokenizer,
    /// The seed and the device. Scripts get them from the command line.
    #[serde(skip)]
    pub run: RunSettings,
}

impl Default for SkipgramOptions {
    fn default() -> Self {
        SkipgramOptions {
            dim: 100,
            window: 10,
            negative: 5,
            sample: 1e-4,
            min_count: 5,
            epochs: 5,
            lr: 0.025,
            tokenizer: Tokenizer::default(),
            run: RunSettings::default(),
        }
    }
}

impl Options for SkipgramOptions {
    fn check(&self) -> Result<()> {
        within("dim", self.dim, 1..=MAX_DIM)?;
        within("window", self.window, 1..=100)?;
        within("negative", self.negative, 1..=100)?;
        within("sample", self.sample, 0.0..=1.0)?;
        within("epochs", self.epochs, 1..=10_000)?;
        within("lr", self.lr, 1e-6..=1.0)
    }
}

/// Trains vectors on `corpus`, or loads them from the cache.
pub fn skipgram(corpus: &Corpus, options: &SkipgramOptions) -> Result<Vectors> {
    options.check()?;
    let hash = corpus.digest()?;
    let seed = options.run.seed;
    let device = options.run.device.description(Work::Light);
    let mut vectors =
        cache::Entry::new("skipgram", crate::SOURCE_HASH, &(hash, options, seed, device)).get_or(|| {
            // Counting has a bar of its own. Otherwise its time would inflate the estimate for training.
            let counting = Progress::without_estimate(format!("Counting the words of {}", corpus.name), 1);
            let encoded = EncodedCorpus::new(corpus, &options.tokenizer, options.min_count)?;
            drop(counting);
            let progress = Progress::new(format!("Skip-gram {} on {}", options.dim, corpus.name), PROGRESS_UNITS);
            let source = Source { name: String::new(), size: counted(encoded.tokens as usize, "token"), hash };
            let gpu_ops = Some(options.run.device.ops(Work::Light)?).filter(|ops| ops.has_fast_skipgram_rounds());
            let mut vectors = train(encoded, options, gpu_ops, &progress)?;
            vectors.sources.push(source);
            Ok(vectors)
        })?;
    vectors.name = format!("skipgram-{}", options.dim);
    vectors.sources[0].name = corpus.name.clone();
    Ok(vectors)
}

/// Trains with the algorithm of a GPU, on any device and without the cache, so that backends can be compared.
pub fn train_in_whole_rounds(corpus: &Corpus, options: &SkipgramOptions) -> Result<Vectors> {
    let encoded = EncodedCorpus::new(corpus, &options.tokenizer, options.min_count)?;
    let ops = options.run.device.ops(Work::Light)?;
    train(encoded, options, Some(ops), &Progress::new("Skip-gram", PROGRESS_UNITS))
}

/// Trains in whole rounds on `ops`, or in shards on the CPU if `ops` is `None`.
fn train(
    mut corpus: EncodedCorpus,
    options: &SkipgramOptions,
    ops: Option<Ops>,
    progress: &Progress,
) -> Result<Vectors> {
    let seed = options.run.seed;
    let (counts, new_ids) = std::mem::take(&mut corpus.counts).frequent(options.min_count);
    ensure!(counts.words.len() >= 2, "fewer than two words occur {} times: lower `min_count`", options.min_count);
    Vectors::check_memory(counts.words.len(), options.dim, 3)?;
    let subsampling = subsampling_table(&counts, &new_ids, options.sample);
    let words_per_round = words_per_round(&counts, &subsampling, options);
    let mut trainer = Trainer::new(&counts, options, ops)?;
    // The name of a stream is part of its seed, so changing it would change all trained vectors.
    let mut subsampling_rng = random::stream(seed, "thinning", 0);
    let total_ids = corpus.len * options.epochs as u64;
    let mut ids_read = 0;
    let mut ids_trained = 0;
    let mut words = Vec::new();
    for _ in 0..options.epochs {
        corpus.read(|block| {
            let progress_before = PROGRESS_UNITS * ids_read / total_ids;
            threads::in_pool(|| -> Result<()> {
                for ids in block.chunks(words_per_round / PIECES_PER_ROUND) {
                    for &id in ids {
                        let Some(word) = subsampling.get(id as usize) else {
                            words.push(LINE_END);
                            continue;
                        };
                        // This avoids a branch that the processor cannot predict.
                        let is_kept = subsampling_rng.random::<u32>() < word.keep_threshold;
                        words.push(word.id);
                        words.truncate(words.len() - usize::from(!is_kept));
                    }
                    ids_read += ids.len() as u64;
                    if words.len() >= words_per_round || ids_read == total_ids {
                        let learning_rate = options.lr * (1.0 - ids_trained as f64 / total_ids as f64) as f32;
                        trainer.train_round(&words, learning_rate)?;
                        ids_trained = ids_read;
                        words.clear();
                    }
                }
                Ok(())
            })?;
            progress.advance(PROGRESS_UNITS * ids_read / total_ids - progress_before)
        })?;
    }
    let matrix = trainer.into_vectors()?;
    ensure!(matrix.iter().all(|value| value.abs() < 1e4), "training diverged: lower `lr`");
    Vectors::new("", counts.words, matrix)
}

/// How one word of the corpus is subsampled.
struct Subsampling {
    /// Its id among the words that get a vector.
    id: u32,
    /// An occurrence is kept if a random `u32` is below this. It is 0 for a word that gets no vector.
    keep_threshold: u32,
}

/// An entry for each id of the corpus. As in word2vec, a word with the relative frequency f is kept with the
/// probability (√(f/t) + 1) · t/f, where t is `sample`.
fn subsampling_table(counts: &Counts, new_ids: &[Option<u32>], sample: f64) -> Vec<Subsampling> {
    let threshold_count = sample * counts.total() as f64;
    let entry = |new_id: &Option<u32>| match *new_id {
        None => Subsampling { id: 0, keep_threshold: 0 },
        Some(id) if sample == 0.0 => Subsampling { id, keep_threshold: u32::MAX },
        Some(id) => {
            let ratio = counts.counts[id as usize] as f64 / threshold_count;
            Subsampling { id, keep_threshold: ((ratio.sqrt() + 1.0) / ratio * f64::from(u32::MAX)) as u32 }
        }
    };
    new_ids.iter().map(entry).collect()
}

/// The number of words in a round. Shards do not see each other's updates, so no vector may move far in one round.
fn words_per_round(counts: &Counts, subsampling: &[Subsampling], options: &SkipgramOptions) -> usize {
    // The expected counts after subsampling: their sum, and that of the most frequent word.
    let mut total_count = 0.0;
    let mut max_count: f64 = 0.0;
    for word in subsampling {
        let count = counts.counts[word.id as usize] as f64 * f64::from(word.keep_threshold) / f64::from(u32::MAX);
        total_count += count;
        max_count = max_count.max(count);
    }
    let rate_per_occurrence = f64::from(options.lr) * ((options.window + 1) * (options.negative + 1)) as f64;
    let limit_for_stability = MAX_SUMMED_LEARNING_RATE / rate_per_occurrence * total_count / max_count;
    let limit_for_enough_rounds = total_count * options.epochs as f64 / MIN_ROUNDS;
    (limit_for_stability.min(limit_for_enough_rounds) as usize).clamp(PIECES_PER_ROUND, MAX_WORDS_PER_ROUND)
}

enum Trainer<'a> {
    /// On the CPU.
    Sharded(ShardedTrainer<'a>),
    /// On a GPU. The generator draws the seed of each round.
    WholeRounds { table: SkipgramTable, options: &'a SkipgramOptions, rng: Generator },
}

impl<'a> Trainer<'a> {
    fn new(counts: &Counts, options: &'a SkipgramOptions, ops: Option<Ops>) -> Result<Self> {
        let dim = options.dim;
        let seed = options.run.seed;
        let mut rng = random::stream(seed, "skipgram", 0);
        let input_vectors = (0..counts.words.len()).map(|_| random::uniform(&mut rng, dim, 1.0 / dim as f32));
        let negative_weights: Vec<f64> = counts.counts.iter().map(|&count| (count as f64).powf(0.75)).collect();
        let Some(ops) = ops else {
            return Ok(Trainer::Sharded(ShardedTrainer::new(input_vectors, negative_weights, options, seed)));
        };
        let mut values = Vec::with_capacity(2 * counts.words.len() * dim);
        input_vectors.for_each(|vector| values.extend(vector));
        values.resize(2 * values.len(), 0.0);
        let table = SkipgramTable::new(&ops, ops.tensor(values, dim)?, &negative_weights)?;
        Ok(Trainer::WholeRounds { table, options, rng })
    }

    fn train_round(&mut self, words: &[u32], learning_rate: f32) -> Result<()> {
        match self {
            Trainer::Sharded(trainer) => trainer.train_round(words, learning_rate),
            Trainer::WholeRounds { table, options, rng } => {
                let SkipgramOptions { window, negative, .. } = **options;
                table.train(SkipgramRound { words, window, negative, seed: rng.random(), learning_rate })?;
            }
        }
        Ok(())
    }

    /// The input vector of each word.
    fn into_vectors(self) -> Result<Array2<f32>> {
        match self {
            Trainer::Sharded(trainer) => trainer.into_vectors(),
            Trainer::WholeRounds { table, .. } => Ok(table.input_vectors()?),
        }
    }
}

#[cfg(test)]
mod tests {
    use sentsh_data::{Dataset, Row};

    use super::*;

    /// With so few words, every shard updates every row. That is the hardest case for merging.
    #[test]
    fn words_of_one_topic_end_up_together() {
        let in_shards = [(90, 5), (6000, 2), (6000, 9), (60_000, 5)].map(|case| (false, case));
        let in_whole_rounds = [(90, 5), (6000, 2), (6000, 9)].map(|case| (true, case));
        for (whole_rounds, (lines, negative)) in in_shards.into_iter().chain(in_whole_rounds) {
            let vectors = train_on_three_topics(whole_rounds, lines, negative);
            assert!(
                vectors.nearest("t1w0", 7).unwrap().iter().all(|(word, _)| word.starts_with("t1")),
                "{lines} lines, whole_rounds = {whole_rounds}"
            );
            assert!(vectors.similarity("t0w0", "t2w0").unwrap() < 0.5, "{lines} lines, whole_rounds = {whole_rounds}");
        }
    }

    fn train_on_three_topics(whole_rounds: bool, lines: usize, negative: usize) -> Vectors {
        let mut rng = random::stream(1, "test", 0);
        let mut line =
            |topic: usize| (0..12).map(|_| format!("t{topic}w{} ", rng.random_range(0..8))).collect::<String>();
        let train = (0..lines).map(|index| Row::new(index, line(index % 3), "".into())).collect();
        let corpus = Corpus::of(&Dataset { train, ..Dataset::default() });
        let train = if whole_rounds { train_in_whole_rounds } else { skipgram };
        train(&corpus, &SkipgramOptions { dim: 20, sample: 0.0, negative, ..Default::default() }).unwrap()
    }
}
