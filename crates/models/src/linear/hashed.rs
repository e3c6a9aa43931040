//! Logistic regression on hashed word n-grams, trained by AdaGrad in a few passes. It is the fastest model on large data.
//!
//! It builds no vocabulary: an n-gram's hash chooses its row of weights (Weinberger et al. 2009). A text with n n-grams
//! gives each the value 1 / √n. Training stops early instead of using a penalty.

use std::fmt;

use ndarray::Array2;
use rand::seq::SliceRandom;
use schemars::JsonSchema;
use sentsh_compute::device::Work;
use sentsh_compute::matmul::flat;
use sentsh_compute::simd::{add_scaled, sigmoid, softmax};
use sentsh_data::{Tokenizer, Training};
use sentsh_runtime::archive::{Writer, field};
use sentsh_runtime::options::within;
use sentsh_runtime::{Options, Progress, Result, cancel, ensure, memory, random, threads};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::fitted::{logits_of_scores, to_probabilities};
use crate::fitted::Loader;
use crate::{DataSize, Family, Fit, FitKind, FitOptions, Fitted, Model, Properties, RunContext};

/// The name of this family in a saved classifier.
pub(crate) const KIND: &str = "hashed";

/// The number of texts that one task hashes.
const CHUNK: usize = 2048;
/// By default there is a bucket for each n-gram of the training texts, up to this many buckets and this many weights.
const MAX_DEFAULT_BUCKETS: usize = 1 << 21;
const MAX_DEFAULT_WEIGHTS: usize = 1 << 25;
/// By default, training makes about this many updates, in at most `MAX_DEFAULT_EPOCHS` epochs.
const DEFAULT_UPDATES: usize = 200_000;
const MAX_DEFAULT_EPOCHS: usize = 10;
/// What AdaGrad's sums of squares start as. It makes the first steps of a rare n-gram smaller.
const INITIAL_SQUARES: f32 = 0.05;
/// The number of 32-bit words in the set of known words, for each bucket. Fewer than 1 unknown word in 8 seems known.
const BUCKETS_PER_SET_WORD: usize = 4;

/// The options of [`Model::hashed_logreg`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HashedOptions {
    /// The number of words in the longest n-gram.
    pub longest: usize,
    /// The number of passes over the training rows. The default is 1 from 200,000 rows on, and up to 10 for fewer.
    pub epochs: Option<usize>,
    /// AdaGrad's learning rate.
    pub lr: f32,
    /// The number of rows of weights, which is rounded up to a power of two. The default grows with the data, up to
    /// 2,097,152.
    pub buckets: Option<usize>,
    /// Whether to weight the rows so that every label counts equally in training, however few rows it has.
    pub balanced: bool,
    /// How text is split into tokens: see `tokens`.
    pub tokenizer: Tokenizer,
}

impl Default for HashedOptions {
    fn default() -> Self {
        HashedOptions {
            longest: 2,
            epochs: None,
            lr: 1.0,
            buckets: None,
            balanced: false,
            tokenizer: Tokenizer::default(),
        }
    }
}

impl Options for HashedOptions {
    fn check(&self) -> Result<()> {
        within("longest", self.longest, 1..=16)?;
        within("epochs", self.epochs.unwrap_or(1), 1..=10_000)?;
        within("lr", self.lr, 0.000_001..=100.0)?;
        within("buckets", self.buckets.unwrap_or(BUCKETS_PER_SET_WORD), BUCKETS_PER_SET_WORD..=1 << 28)
    }
}

/// The hashes of the n-grams of some texts.
#[derive(Default)]
struct Hashes {
    /// For each text, those of its words and then those of its longer n-grams.
    values: Vec<u32>,
    /// For each text, where its hashes start, where those of its words end, and where all end.
    bounds: Vec<[usize; 3]>,
}

/// Saved classifiers depend on these hashes, so they can never change.
fn word_hash(word: &str) -> u32 {
    xxh3_64(word.as_bytes()) as u32
}

fn extended_hash(prefix: u32, word: u32) -> u32 {
    let mixed = (u64::from(prefix) << 32 | u64::from(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed >> 32) as u32 ^ mixed as u32
}

impl Hashes {
    fn new(texts: &[&str], options: &HashedOptions) -> Hashes {
        let mut hashes = Hashes::default();
        let values = &mut hashes.values;
        values.reserve(options.longest * texts.iter().map(|text| text.len() / 4).sum::<usize>());
        for text in texts {
            let start = values.len();
            options.tokenizer.each(text, |token| values.push(word_hash(token)));
            let words_end = values.len();
            for first in start..words_end {
                let mut hash = values[first];
                for next in first + 1..words_end.min(first + options.longest) {
                    hash = extended_hash(hash, values[next]);
                    values.push(hash);
                }
            }
            hashes.bounds.push([start, words_end, values.len()]);
        }
        hashes
    }

    fn texts(&self) -> impl Iterator<Item = &[u32]> {
        self.bounds.iter().map(|&[start, _, end]| &self.values[start..end])
    }

    fn words(&self) -> impl Iterator<Item = &u32> {
        self.bounds.iter().flat_map(|&[start, words_end, _]| &self.values[start..words_end])
    }
}

/// The value of each of a text's n-grams.
fn feature_value(hashes: &[u32]) -> f32 {
    (hashes.len().max(1) as f32).sqrt().recip()
}

/// Sets the `scores` of a text. `table` has a row of `stride` numbers for each bucket and one for the intercepts. Each row
/// starts with its weights.
#[inline(always)]
fn score(table: &[f32], stride: usize, hashes: &[u32], scores: &mut [f32]) {
    let buckets = table.len() / stride - 1;
    let value = feature_value(hashes);
    scores.copy_from_slice(&table[buckets * stride..][..scores.len()]);
    for &hash in hashes {
        add_scaled(scores, value, &table[(hash as usize & (buckets - 1)) * stride..][..scores.len()]);
    }
}

/// One step of AdaGrad. Each row of `table` ends with its sum of squared gradients. `errors` is scratch memory.
#[inline(always)]
fn train_on_text(table: &mut [f32], (hashes, class, weight): (&[u32], usize, f32), rate: f32, errors: &mut [f32]) {
    let width = errors.len();
    score(table, width + 1, hashes, errors);
    if let [error] = errors {
        *error = sigmoid(*error) - class as f32;
    } else {
        softmax(errors, width);
        errors[class] -= 1.0;
    }
    let squared_norm: f32 = errors.iter().map(|error| error * error).sum();
    let buckets = table.len() / (width + 1) - 1;
    let value = weight * feature_value(hashes);
    for row in hashes.iter().map(|&hash| hash as usize & (buckets - 1)).chain([buckets]) {
        let (weights, squares) = table[row * (width + 1)..][..width + 1].split_at_mut(width);
        squares[0] += value * value * squared_norm;
        add_scaled(weights, -rate * value / (INITIAL_SQUARES + squares[0]).sqrt(), errors);
    }
}

#[derive(Debug, Clone, Serialize)]
struct Hashed(HashedOptions);

impl Model {
    /// Logistic regression on hashed word n-grams.
    pub fn hashed_logreg(options: HashedOptions) -> Result<Model> {
        options.check()?;
        Ok(Model::new(Hashed(options)))
    }
}

impl Hashed {
    fn buckets(&self, ngrams: usize, width: usize) -> usize {
        let most = MAX_DEFAULT_BUCKETS.min(MAX_DEFAULT_WEIGHTS / width.next_power_of_two());
        self.0.buckets.unwrap_or(ngrams.clamp(1 << 10, most)).next_power_of_two()
    }

    fn train(&self, training: &Training, seed: u64) -> Result<FittedHashed> {
        let options = &self.0;
        let chunks = threads::map(training.train.texts().chunks(CHUNK), |texts| Hashes::new(texts, options));
        let width = if training.labels.len() == 2 { 1 } else { training.labels.len() };
        let buckets = self.buckets(chunks.iter().map(|chunk| chunk.values.len()).sum(), width);
        memory::check(format!("weights for {buckets} buckets"), &[buckets, 2 * width + 1, size_of::<f32>()])?;

        let targets = training.classes().into_iter().zip(training.weights(options.balanced));
        let texts = chunks.iter().flat_map(Hashes::texts);
        let mut rows: Vec<_> = texts.zip(targets).map(|(text, (class, weight))| (text, class, weight)).collect();
        let epochs = options.epochs.unwrap_or(DEFAULT_UPDATES.div_ceil(rows.len()).min(MAX_DEFAULT_EPOCHS));
        let progress = Progress::new("Fitting", (epochs * rows.len()) as u64);
        let mut rng = random::stream(seed, "hashed", 0);
        let mut table = vec![0.0; (buckets + 1) * (width + 1)];
        let mut errors = vec![0.0; width];
        for _ in 0..epochs {
            rows.shuffle(&mut rng);
            for rows in rows.chunks(CHUNK) {
                for &row in rows {
                    // With a length that is known, the loops over the labels disappear.
                    if width == 1 {
                        train_on_text(&mut table, row, options.lr, &mut [0.0]);
                    } else {
                        train_on_text(&mut table, row, options.lr, &mut errors);
                    }
                }
                progress.advance(rows.len() as u64)?;
            }
        }
        let weights = Array2::from_shape_fn((buckets + 1, width), |(row, label)| table[row * (width + 1) + label]);
        let mut known_words = vec![0; buckets / BUCKETS_PER_SET_WORD];
        for &hash in chunks.iter().flat_map(Hashes::words) {
            let (index, bit) = place_in_set(&known_words, hash);
            known_words[index] |= bit;
        }
        Ok(FittedHashed { options: options.clone(), weights, known_words })
    }
}

/// The position and the mask of a hash's bit in a set whose length is a power of two.
fn place_in_set(set: &[u32], hash: u32) -> (usize, u32) {
    ((hash / u32::BITS) as usize & (set.len() - 1), 1 << (hash % u32::BITS))
}

impl Family for Hashed {
    fn properties(&self) -> Properties<'_> {
        Properties {
            family_name: "Hashed",
            fit_kind: FitKind::Training,
            needs_dev: false,
            is_random: true,
            vectors: Vec::new(),
            has_closure: false,
            work: Work::Light,
            cost: 1000.0,
        }
    }

    fn fit(&self, training: &Training, options: &FitOptions, context: &RunContext) -> Result<Fit> {
        let fitted = self.train(training, options.seed())?;
        Fit::score_on_dev(fitted, self.clone(), training, options, context)
    }

    fn estimated_memory(&self, size: &DataSize) -> usize {
        let ngrams = size.tokens * self.0.longest;
        4 * ngrams + 60 * size.rows + 8 * self.buckets(ngrams, size.labels) * size.labels
    }
}

impl fmt::Display for Hashed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "hashed_logreg({})", self.0.as_argument().trim_start_matches(", "))
    }
}

struct FittedHashed {
    options: HashedOptions,
    /// A row for each bucket, and a last row for the intercepts.
    weights: Array2<f32>,
    /// A bit for the hash of each training word.
    known_words: Vec<u32>,
}

impl Fitted for FittedHashed {
    fn probabilities(&self, texts: &[&str], _: &RunContext) -> Result<Array2<f32>> {
        let width = self.weights.ncols();
        let mut scores = vec![0.0; texts.len() * width];
        threads::map(texts.chunks(CHUNK).zip(scores.chunks_mut(CHUNK * width)), |(texts, scores)| {
            for (hashes, scores) in Hashes::new(texts, &self.options).texts().zip(scores.chunks_mut(width)) {
                score(flat(&self.weights), width, hashes, scores);
            }
        });
        cancel::check()?;
        Ok(to_probabilities(logits_of_scores(scores, width)?))
    }

    fn has_known_word(&self, text: &str) -> Option<bool> {
        Some(self.options.tokenizer.any_word(text, |word| {
            let (index, bit) = place_in_set(&self.known_words, word_hash(word));
            self.known_words[index] & bit != 0
        }))
    }

    fn parameters(&self) -> usize {
        self.weights.len()
    }

    fn has_classes(&self, classes: usize) -> bool {
        self.weights.ncols().max(2) == classes
    }

    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        let weights = writer.matrix(self.weights.view());
        let known_words = writer.integers(self.known_words.iter().copied());
        Ok(json!({ "kind": KIND, "options": self.options, "weights": weights, "known_words": known_words }))
    }
}

pub(crate) fn restore(content: &Value, loader: &Loader) -> Result<Box<dyn Fitted>> {
    let options: HashedOptions = field(content, "options")?;
    options.check()?;
    let weights = loader.reader.matrix(&content["weights"])?;
    let known_words = loader.reader.integers(&content["known_words"])?;
    ensure!(
        !weights.is_empty() && (weights.nrows() - 1).is_power_of_two() && known_words.len().is_power_of_two(),
        "the number of buckets is not a power of two"
    );
    Ok(Box::new(FittedHashed { options, weights, known_words }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hashes_of_a_text_never_change() {
        let hashes = Hashes::new(&["Not very good", ""], &HashedOptions { longest: 3, ..Default::default() });
        let expected: [&[u32]; 2] =
            [&[0xab2e_81a9, 0x0bcf_2516, 0x83d7_3e79, 0x161a_560c, 0xeb0b_e267, 0x6615_96b1], &[]];
        assert_eq!(Vec::from_iter(hashes.texts()), expected);
    }
}
