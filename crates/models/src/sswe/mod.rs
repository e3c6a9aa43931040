//! Sentiment-specific word embeddings (Tang et al. 2014, the unified model).
//!
//! The embeddings of a window of words pass through a linear layer and a hard tanh, and give a context score and a
//! sentiment score. A corrupted copy of the window has a random centre word. With d = score(real) − score(corrupted), and
//! s = ±1 the text's polarity:
//!
//! loss = α · max(0, 1 − d₀) + (1 − α) · max(0, 1 − s·d₁)

mod batch;
mod scorer;

use rand::seq::SliceRandom;
use schemars::JsonSchema;
use sentsh_compute::device::{Hardware, Work};
use sentsh_compute::ops::Axis;
use sentsh_data::corpus::Source;
use sentsh_data::related::SeenRows;
use sentsh_data::{Dataset, Split, Tokenizer};
use sentsh_labels::label;
use sentsh_runtime::limits::MAX_DIM;
use sentsh_runtime::options::{ignore_value, within};
use sentsh_runtime::random::{self};
use sentsh_runtime::text::{counted, list};
use sentsh_runtime::{
    Context, Options, Progress, Result, RunSettings, cache, ensure, failure, memory, notice, threads,
};
use serde::{Deserialize, Serialize};

use self::batch::{BATCH_SIZE, Batch, Corruption};
use self::scorer::{Graphs, Network};
use crate::embedding::Vectors;
use crate::embedding::encoded_corpus::{LINE_END, encode_lines};
use crate::network::Function;

/// By default, training reads about this many texts, in at most `MAX_DEFAULT_EPOCHS` epochs.
const DEFAULT_TEXTS_READ: usize = 1_600_000;
const MAX_DEFAULT_EPOCHS: usize = 5;

/// The options of [`sswe`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SsweOptions {
    /// The dimension of the vectors.
    pub dim: usize,
    /// The number of words in a window. It must be odd.
    pub window: usize,
    /// The number of hidden units of the default network.
    pub hidden: usize,
    /// The weight of the context in the default loss. The sentiment loss has the weight 1 − alpha.
    pub alpha: f32,
    /// A closure `|window| ..` that is given the concatenated vectors of a window's words, and returns its scores. The
    /// default is `window.linear(hidden).clamp(-1, 1).linear(2, #{ bias: false })`: a context and a sentiment score.
    #[serde(deserialize_with = "ignore_value")]
    #[schemars(with = "Option<String>")]
    pub network: Option<Function<1>>,
    /// A closure `|real, corrupted, polarity| ..` that is given the scores of a window, those with a random centre word,
    /// and the text's polarity of −1 or 1. It returns one value. The default is the paper's two hinge losses.
    #[serde(deserialize_with = "ignore_value")]
    #[schemars(with = "Option<String>")]
    pub loss: Option<Function<3>>,
    /// The number of passes over the texts. The default is 5, or for a large dataset enough to read 1.6 million texts.
    pub epochs: Option<usize>,
    /// AdaGrad's learning rate.
    pub lr: f32,
    /// Words that occur fewer times than this get no vector.
    pub min_count: u64,
    /// How text is split into tokens: see `tokens`.
    pub tokenizer: Tokenizer,
    /// The seed and the device. Scripts get them from the command line.
    #[serde(skip)]
    pub run: RunSettings,
}

impl Default for SsweOptions {
    fn default() -> Self {
        SsweOptions {
            dim: 100,
            window: 3,
            hidden: 20,
            alpha: 0.5,
            network: None,
            loss: None,
            epochs: None,
            lr: 0.1,
            min_count: 3,
            tokenizer: Tokenizer::default(),
            run: RunSettings::default(),
        }
    }
}

impl Options for SsweOptions {
    fn check(&self) -> Result<()> {
        within("dim", self.dim, 1..=MAX_DIM)?;
        within("window", self.window, 1..=21)?;
        ensure!(self.window % 2 == 1, "`window` must be odd, so that it has a centre");
        within("hidden", self.hidden, 1..=1024)?;
        within("alpha", self.alpha, 0.0..=1.0)?;
        within("epochs", self.epochs.unwrap_or(1), 1..=10_000)?;
        within("lr", self.lr, 1e-6..=10.0)
    }
}

/// Trains vectors on the texts and labels of a dataset's train split, or loads them from the cache.
pub fn sswe(dataset: &Dataset, options: &SsweOptions) -> Result<Vectors> {
    options.check()?;
    let (rows, signs) = polar_rows(dataset)?;
    let graphs = (options.network.is_some() || options.loss.is_some()).then(|| Graphs::trace(options)).transpose()?;
    let device = options.run.device.description(Work::Light);
    let entry = cache::Entry::new(
        "sswe",
        crate::SOURCE_HASH,
        &(dataset.train.digest(), options, &graphs, options.run.seed, device),
    );
    let mut vectors = entry.get_or(|| {
        let train = |checks_values| train(&rows, &signs, options, graphs.as_ref(), checks_values, &dataset.name);
        // The same seed repeats the run, in which the checks then find the first value that is not finite.
        let vectors = match train(false)? {
            None if graphs.is_some() => train(true).context("training diverged")?,
            vectors => vectors,
        };
        vectors.ok_or_else(|| failure!("training diverged: lower `lr`"))
    })?;
    vectors.name = format!("sswe-{}", options.dim);
    vectors.sources =
        vec![Source { name: dataset.name.clone(), size: counted(rows.len(), "text"), hash: rows.digest() }];
    vectors.labelled_by = SeenRows::of_fingerprints(&rows);
    Ok(vectors)
}

/// The training rows that are negative or positive, and the polarity of each: −1 or 1.
fn polar_rows(dataset: &Dataset) -> Result<(Split, Vec<f32>)> {
    let labels = dataset.training()?.labels;
    let polarities = match label::polarities(&labels) {
        Some(polarities) => polarities,
        // With two labels of any kind, the first counts as negative.
        None if labels.len() == 2 => vec![Some(-1), Some(1)],
        None => Vec::new(),
    };
    ensure!(
        polarities.contains(&Some(-1)) && polarities.contains(&Some(1)),
        "sswe needs negative and positive texts, but {} has the labels {}: relabel them",
        dataset.name,
        list(&labels, 8)
    );
    let sign = |label: &str| polarities[labels.iter().position(|known| known == label)?].filter(|&sign| sign != 0);
    let rows = dataset.train.with_rows(dataset.train.iter().filter(|row| sign(&row.label).is_some()).cloned());
    if rows.len() < dataset.train.len() {
        let left_out = counted(dataset.train.len() - rows.len(), "row");
        notice(format!("sswe: left out {left_out} of {} that are neither negative nor positive.", dataset.name));
    }
    let signs = rows.iter().filter_map(|row| sign(&row.label)).map(f32::from).collect();
    Ok((rows, signs))
}

/// Returns `None` if a vector is not finite. `checks_values` makes that an error that names the operation of `graphs`.
fn train(
    rows: &Split,
    signs: &[f32],
    options: &SsweOptions,
    graphs: Option<&Graphs>,
    checks_values: bool,
    name: &str,
) -> Result<Option<Vectors>> {
    let (counts, mut ids) = encode_lines(rows.texts(), &options.tokenizer);
    let (counts, new_ids) = counts.frequent(options.min_count);
    let words = counts.words.len() as u32;
    ensure!(words >= 2, "fewer than two words occur {} times: lower `min_count`", options.min_count);
    Vectors::check_memory(counts.words.len(), options.dim, 2)?;
    memory::check("the hidden layer", &[options.window, options.dim, options.hidden, 12])?;
    // The embedding table has two extra rows: one for all rare words, and one for the padding around a text.
    let unknown_id = words;
    let padding_id = words + 1;
    for id in ids.iter_mut().filter(|id| **id != LINE_END) {
        *id = new_ids[*id as usize].unwrap_or(unknown_id);
    }
    let mut texts: Vec<(&[u32], f32)> = ids.split(|&id| id == LINE_END).zip(signs.iter().copied()).collect();

    let mut generator = random::stream(options.run.seed, "sswe", 0);
    let ops = options.run.device.ops(Work::Light)?;
    let mut network = Network::new(&ops, words as usize + 2, options, graphs, &mut generator)?;
    network.checks_values = checks_values;
    let epochs = options.epochs.unwrap_or(DEFAULT_TEXTS_READ.div_ceil(rows.len()).min(MAX_DEFAULT_EPOCHS));
    let progress = Progress::new(format!("SSWE {} on {name}", options.dim), (epochs * texts.len()) as u64);
    // A small dataset gets small batches, or it would get hardly any updates.
    let windows_per_batch = (ids.len() / 64).min(BATCH_SIZE);
    let texts_per_batch = (windows_per_batch * texts.len() / ids.len()).max(1);
    for _ in 0..epochs {
        texts.shuffle(&mut generator);
        let mut remaining = texts.chunks(texts_per_batch);
        // Random numbers are drawn in order, so the batches do not depend on how many are built at once.
        let mut build_batches = || {
            let next = remaining.by_ref().take(threads::threads_per_job());
            let drawn = next.map(|texts| (texts, Corruption::new(texts, words, &mut generator)));
            threads::map(drawn, |(texts, corruption)| Batch::new(texts, options.window, padding_id, &corruption))
        };
        let mut batches = build_batches();
        while !batches.is_empty() {
            // The next batches are built while the network trains on these.
            let (outcome, following) =
                threads::join(|| batches.iter().try_for_each(|batch| network.train_step(batch)), &mut build_batches);
            outcome?;
            progress.advance(batches.iter().map(|batch| batch.texts as u64).sum())?;
            batches = following;
        }
    }
    let matrix = ops.matrix(&ops.slice(&network.weights[0].value, 0..words as usize, Axis::Rows)?)?;
    matrix.iter().all(|value| value.is_finite()).then(|| Vectors::new("", counts.words, matrix)).transpose()
}
