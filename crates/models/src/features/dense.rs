//! Dense features: one vector for each text, from word vectors, a pretrained encoder or a sentiment lexicon.

use std::fmt;

use ndarray::{Array2, Axis};
use sentsh_compute::matmul::flat_mut;
use sentsh_compute::simd::normalise;
use sentsh_data::Tokenizer;
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::{Device, Result, ensure, memory};
use serde::Serialize;
use serde_json::{Value, json};

use super::Pooled;
use super::word_scores::{self, WordScores};
use crate::RunContext;
use crate::embedding::Vectors;
use crate::encoder::Encoder;

/// Where each text's vector comes from.
#[derive(Debug, Clone, Serialize)]
pub enum DenseSource {
    /// The vectors of its words, pooled.
    Pooled(Pooled),
    /// A pretrained transformer.
    Encoder(Encoder),
    /// The scores of its words in a sentiment lexicon.
    WordScores(WordScores),
}

impl DenseSource {
    fn encode(&self, texts: &[&str], context: &RunContext) -> Result<Array2<f32>> {
        match self {
            DenseSource::Pooled(pooled) => pooled.encode(texts, context.device),
            DenseSource::Encoder(encoder) => encoder.encode_in(texts, context),
            DenseSource::WordScores(lexicon) => lexicon.encode(texts),
        }
    }

    /// The same source, with the weights that it computes with on `device`.
    pub(super) fn for_inference(&self, device: Device) -> Result<DenseSource> {
        Ok(match self {
            DenseSource::Pooled(_) | DenseSource::WordScores(_) => self.clone(),
            DenseSource::Encoder(encoder) => DenseSource::Encoder(encoder.for_inference(device)?),
        })
    }

    pub(super) fn columns(&self) -> usize {
        match self {
            DenseSource::Pooled(pooled) => pooled.columns(),
            DenseSource::Encoder(encoder) => encoder.columns(),
            DenseSource::WordScores(_) => word_scores::COLUMNS,
        }
    }

    /// The L2 norm that its rows are scaled to, if any. For comparison, a row of TF-IDF weights has norm 1.
    fn target_norm(&self, has_other_blocks: bool) -> Option<f32> {
        match self {
            DenseSource::Pooled(pooled) => has_other_blocks.then_some(pooled.options.length),
            // Embeddings are always scaled. Otherwise the best C would differ by a factor of 1000 between encoders.
            DenseSource::Encoder(encoder) => Some(encoder.options.length),
            // Here the length of a row says how strong the sentiment is.
            DenseSource::WordScores(_) => None,
        }
    }

    pub(super) fn vectors(&self) -> Option<(&Vectors, &Tokenizer)> {
        match self {
            DenseSource::Pooled(pooled) => Some((&pooled.vectors, &pooled.options.tokenizer)),
            DenseSource::Encoder(_) | DenseSource::WordScores(_) => None,
        }
    }

    pub(super) fn cost(&self) -> f64 {
        let encoding = match self {
            DenseSource::Pooled(_) | DenseSource::WordScores(_) => 0.0,
            // A text is encoded once, while the solver makes about a thousand passes over its features.
            DenseSource::Encoder(encoder) => encoder.cost() / 1000.0,
        };
        self.columns() as f64 / 2.0 + encoding
    }
}

impl fmt::Display for DenseSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            DenseSource::Pooled(pooled) => pooled.fmt(f),
            DenseSource::Encoder(encoder) => encoder.fmt(f),
            DenseSource::WordScores(lexicon) => lexicon.fmt(f),
        }
    }
}

impl Stored for DenseSource {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(match self {
            DenseSource::Pooled(pooled) => json!({ "pooled": pooled.store(writer)? }),
            DenseSource::Encoder(encoder) => json!({ "encoder": encoder.store(writer)? }),
            DenseSource::WordScores(lexicon) => json!({ "word_scores": lexicon.store(writer)? }),
        })
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        if let Some(lexicon) = content.get("word_scores") {
            return Stored::restore(lexicon, reader).map(DenseSource::WordScores);
        }
        match content.get("encoder") {
            Some(encoder) => Stored::restore(encoder, reader).map(DenseSource::Encoder),
            None => Stored::restore(&content["pooled"], reader).map(DenseSource::Pooled),
        }
    }
}

/// A source whose vectors are centred on the mean of the training texts. The intercept is not penalised, so centring
/// alone does not change the model, but it makes the solver converge much faster.
pub struct Extractor {
    pub(super) source: DenseSource,
    pub mean: Array2<f32>,
    /// The L2 norm that each row is scaled to after centring.
    norm: Option<f32>,
}

impl Extractor {
    pub(super) fn new(source: DenseSource, mean: Array2<f32>, has_other_blocks: bool) -> Extractor {
        Extractor { norm: source.target_norm(has_other_blocks), source, mean }
    }

    pub fn fit(
        source: &DenseSource,
        texts: &[&str],
        has_other_blocks: bool,
        context: &RunContext,
    ) -> Result<(Extractor, Array2<f32>)> {
        memory::check(source, &[texts.len(), source.columns(), 8])?;
        let source = source.for_inference(context.device)?;
        let rows = source.encode(texts, context)?;
        let mean = rows.mean_axis(Axis(0)).expect("there are training texts").insert_axis(Axis(0));
        let extractor = Extractor::new(source, mean, has_other_blocks);
        let rows = extractor.centre_and_scale(rows);
        Ok((extractor, rows))
    }

    pub fn transform(&self, texts: &[&str], context: &RunContext) -> Result<Array2<f32>> {
        Ok(self.centre_and_scale(self.source.encode(texts, context)?))
    }

    /// Whether a word of `text` has a vector. An encoder has no vocabulary of words.
    pub fn has_known_word(&self, text: &str) -> Option<bool> {
        let (vectors, tokenizer) = self.source.vectors()?;
        Some(tokenizer.any_word(text, |word| vectors.resolve(word, &mut |_| ())))
    }

    fn centre_and_scale(&self, mut rows: Array2<f32>) -> Array2<f32> {
        rows -= &self.mean;
        if let Some(norm) = self.norm {
            for row in flat_mut(&mut rows).chunks_mut(self.columns()) {
                normalise(row, norm);
            }
        }
        rows
    }

    pub fn columns(&self) -> usize {
        self.mean.ncols()
    }
}

impl Stored for Extractor {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(json!({ "source": self.source.store(writer)?, "mean": self.mean.store(writer)?, "length": self.norm }))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        let source = DenseSource::restore(&content["source"], reader)?;
        let mean = reader.matrix(&content["mean"])?;
        ensure!(
            mean.dim() == (1, source.columns()),
            "the length of the mean vector does not match the number of features"
        );
        Ok(Extractor { source, mean, norm: field(content, "length")? })
    }
}
