//! Feature extraction for linear models. Features are one or more blocks of columns, each sparse or dense.

mod computed;
mod dense;
mod matrix;
mod ngrams;
mod pooled;
mod size;
mod word_scores;

use std::fmt;

pub use computed::{ComputedOptions, Values};
use dense::DenseSource;
pub(super) use matrix::Matrix;
use ndarray::Array2;
pub use ngrams::{NgramOptions, Weight};
use pooled::Pooled;
pub use pooled::{PooledOptions, PoolingArgument};
use sentsh_compute::device::Work;
use sentsh_compute::tape::Pooling;
use sentsh_data::{Dataset, Row, Tokenizer};
use sentsh_runtime::archive::{Reader, Stored, Writer};
use sentsh_runtime::{Device, Options, Result, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};
pub use word_scores::WordScoreOptions;

use crate::RunContext;
use crate::embedding::Vectors;
use crate::encoder::{Encoder, EncoderOptions};

/// The maximum number of blocks in one model's features.
const MAX_BLOCKS: usize = 64;

/// A recipe for features.
#[derive(Debug, Clone, Serialize)]
pub struct Features(Vec<Block>);

#[derive(Debug, Clone, Serialize)]
enum Block {
    /// Either words or characters, never both.
    Ngrams(NgramOptions),
    Dense(DenseSource),
    Computed(computed::Computed),
}

impl Features {
    /// Word and character n-grams.
    pub fn ngrams(options: NgramOptions) -> Result<Features> {
        options.check()?;
        Ok(Features(options.blocks().into_iter().map(Block::Ngrams).collect()))
    }

    /// The vectors of a text's words, reduced to one in each of the ways that `how` lists.
    pub fn pooled(vectors: &Vectors, how: Vec<Pooling>, options: PooledOptions) -> Result<Features> {
        Ok(Features::dense(DenseSource::Pooled(Pooled::new(vectors, how, options)?)))
    }

    /// The sentence vectors of the encoder in the folder `name`, or of that name on the Hugging Face hub.
    pub fn encoder(name: &str, options: EncoderOptions) -> Result<Features> {
        Ok(Features::dense(DenseSource::Encoder(Encoder::load(name, options)?)))
    }

    fn dense(source: DenseSource) -> Features {
        Features(vec![Block::Dense(source)])
    }

    /// The columns of both. When there are several blocks, the rows of a dense block are scaled to a fixed L2 norm.
    pub fn concat(&self, other: &Features) -> Result<Features> {
        ensure!(
            self.0.len() + other.0.len() <= MAX_BLOCKS,
            "at most {MAX_BLOCKS} sets of features can be added together"
        );
        Ok(Features([&self.0[..], &other.0].concat()))
    }

    fn dense_sources(&self) -> impl Iterator<Item = &DenseSource> {
        self.0.iter().filter_map(|block| match block {
            Block::Dense(source) => Some(source),
            Block::Ngrams(_) | Block::Computed(_) => None,
        })
    }

    pub(super) fn vectors(&self) -> Vec<(&Vectors, &Tokenizer)> {
        self.dense_sources().filter_map(DenseSource::vectors).collect()
    }

    /// The heaviest kind of computation that any block needs.
    pub(super) fn work(&self) -> Work {
        let has_encoder = self
            .dense_sources()
            .any(|source| matches!(source, DenseSource::Encoder(encoder) if !encoder.pretrained.is_static()));
        if has_encoder { Work::Transformer } else { Work::Light }
    }

    /// Tells the user if an encoder does not suit the dataset.
    pub(super) fn advise(&self, dataset: &Dataset) {
        for source in self.dense_sources() {
            if let DenseSource::Encoder(encoder) = source {
                encoder.pretrained.advise(dataset);
            }
        }
    }

    pub(super) fn has_closure(&self) -> bool {
        self.0.iter().any(|block| matches!(block, Block::Computed(_)))
    }

    /// The same features, after the user's functions have been called on the texts of `rows`.
    pub(super) fn precomputed(&self, rows: &[&Row]) -> Result<Features> {
        let mut features = self.clone();
        for block in &mut features.0 {
            if let Block::Computed(computed) = block {
                computed.precompute(rows)?;
            }
        }
        Ok(features)
    }

    /// Roughly how many multiplications one pass over the features takes for each token.
    pub(super) fn cost(&self) -> f64 {
        let cost = |block: &Block| match block {
            Block::Ngrams(options) if options.chars.is_some() => 1000.0,
            Block::Ngrams(_) | Block::Computed(_) => 100.0,
            Block::Dense(source) => source.cost(),
        };
        self.0.iter().map(cost).sum()
    }

    /// The extractor of features that are one dense block, for training texts whose mean vector is `mean`.
    pub(super) fn centre_on(&self, mean: Array2<f32>, device: Device) -> Result<Extractor> {
        let [Block::Dense(source)] = &self.0[..] else { bail!("{self} must be one block of dense features") };
        Ok(Extractor::Dense(dense::Extractor::new(source.for_inference(device)?, mean, false)))
    }

    /// Learns vocabularies and scales from the training texts, and returns the features of these texts too, like
    /// scikit-learn's `fit_transform`.
    pub(super) fn fit(&self, texts: &[&str], context: &RunContext) -> Result<(Vec<Extractor>, Vec<Matrix>)> {
        let has_several_blocks = self.0.len() > 1;
        let fit_block = |block: &Block| match block {
            Block::Ngrams(options) => {
                let (extractor, matrix) = ngrams::Extractor::fit(options, texts)?;
                Ok((Extractor::Ngrams(extractor), matrix))
            }
            Block::Dense(source) => {
                let (extractor, rows) = dense::Extractor::fit(source, texts, has_several_blocks, context)?;
                Ok((Extractor::Dense(extractor), Matrix::Dense(rows)))
            }
            Block::Computed(source) => {
                let (extractor, matrix) = computed::Extractor::fit(source, texts)?;
                Ok((Extractor::Computed(extractor), matrix))
            }
        };
        self.0.iter().map(fit_block).collect()
    }
}

impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let block = |block: &Block| match block {
            Block::Ngrams(options) => format!("ngrams({})", options.as_argument().trim_start_matches(", ")),
            Block::Dense(source) => source.to_string(),
            Block::Computed(source) => source.to_string(),
        };
        f.write_str(&self.0.iter().map(block).collect::<Vec<_>>().join(" + "))
    }
}

/// One block after fitting on the training texts.
pub(super) enum Extractor {
    Ngrams(ngrams::Extractor),
    Dense(dense::Extractor),
    Computed(computed::Extractor),
}

impl Extractor {
    pub fn transform(&self, texts: &[&str], context: &RunContext) -> Result<Matrix> {
        Ok(match self {
            Extractor::Ngrams(ngrams) => Matrix::Sparse(ngrams.transform(texts)),
            Extractor::Dense(dense) => Matrix::Dense(dense.transform(texts, context)?),
            Extractor::Computed(computed) => computed.transform(texts)?,
        })
    }

    /// Whether `text` has a word of the block's vocabulary, or `None` if the block has no vocabulary of words.
    pub fn has_known_word(&self, text: &str) -> Option<bool> {
        match self {
            Extractor::Ngrams(ngrams) => ngrams.has_known_word(text),
            Extractor::Dense(dense) => dense.has_known_word(text),
            Extractor::Computed(_) => None,
        }
    }

    pub fn columns(&self) -> usize {
        match self {
            Extractor::Ngrams(ngrams) => ngrams.columns(),
            Extractor::Dense(dense) => dense.columns(),
            Extractor::Computed(computed) => computed.columns(),
        }
    }

    /// How many multiplications its transformer takes for each token, if it has one.
    pub fn estimate_cost(&self) -> f64 {
        match self {
            Extractor::Dense(dense::Extractor { source: DenseSource::Encoder(encoder), .. }) => encoder.cost(),
            _ => 0.0,
        }
    }

    /// Whether the solver must scale the columns, for each label, by their naive Bayes log-count ratios.
    pub fn is_naive_bayes(&self) -> bool {
        matches!(self, Extractor::Ngrams(ngrams) if ngrams.options.weight == Weight::Nb)
    }
}

impl Stored for Extractor {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(match self {
            Extractor::Ngrams(ngrams) => json!({ "ngrams": ngrams.store(writer)? }),
            Extractor::Dense(dense) => json!({ "dense": dense.store(writer)? }),
            Extractor::Computed(computed) => computed.refuse_to_store()?,
        })
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        match content.get("ngrams") {
            Some(ngrams) => Stored::restore(ngrams, reader).map(Extractor::Ngrams),
            None => Stored::restore(&content["dense"], reader).map(Extractor::Dense),
        }
    }
}
