//! A text as the mean, maximum or minimum of its words' vectors.

use std::fmt;

use ndarray::Array2;
use schemars::JsonSchema;
use sentsh_compute::Ops;
use sentsh_compute::device::{Hardware, Work};
use sentsh_compute::matmul::flat_mut;
use sentsh_compute::ops::Axis;
use sentsh_compute::simd::{add_scaled, vectorised};
use sentsh_compute::tape::{Pooling, PoolingChoices, Tape};
use sentsh_data::Tokenizer;
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::options::{literal, within};
use sentsh_runtime::{Device, Options, Result, ensure, threads};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::embedding::Vectors;
use crate::neural::{Batch, map_batches};

/// The approximate number of tokens in a batch, on the portable backend.
const BATCH_TOKENS: usize = 1 << 15;
/// On the portable backend, a text with no known word gets this single token. Its vector is zero.
const NO_KNOWN_WORD: u32 = u32::MAX;
/// The poolings that these features accept.
const POOLINGS: PoolingChoices = PoolingChoices(&["max", "min", "mean"]);

/// A pooling as a script names it. If the name is wrong, the error lists the poolings that these features accept.
pub struct PoolingArgument(pub Pooling);

impl<'de> Deserialize<'de> for PoolingArgument {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        POOLINGS.deserialize(deserializer).map(PoolingArgument)
    }
}

/// The options of pooled vectors.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PooledOptions {
    /// When joined with other features, each text's vector is centred and scaled to this L2 norm. That of TF-IDF is 1.
    pub length: f32,
    /// How text is split into tokens: see `tokens`.
    pub tokenizer: Tokenizer,
}

impl Default for PooledOptions {
    fn default() -> Self {
        PooledOptions { length: 1.0, tokenizer: Tokenizer::default() }
    }
}

impl Options for PooledOptions {
    fn check(&self) -> Result<()> {
        within("length", self.length, 0.001..=1000.0)
    }
}

/// A recipe for pooled vectors.
#[derive(Debug, Clone, Serialize)]
pub struct Pooled {
    pub(super) vectors: Vectors,
    how: Vec<Pooling>,
    pub(super) options: PooledOptions,
}

impl Pooled {
    pub(super) fn new(vectors: &Vectors, how: Vec<Pooling>, options: PooledOptions) -> Result<Self> {
        options.check()?;
        ensure!((1..=3).contains(&how.len()), "pooled needs one to three of \"max\", \"min\" and \"mean\"");
        for &pooling in &how {
            POOLINGS.check(pooling)?;
        }
        Ok(Pooled { vectors: vectors.clone(), how, options })
    }

    pub(super) fn columns(&self) -> usize {
        self.how.len() * self.vectors.dim()
    }

    /// A text with no known word is all zeros.
    pub(super) fn encode(&self, texts: &[&str], device: Device) -> Result<Array2<f32>> {
        let ops = device.ops(Work::Light)?;
        if ops.uses_host_memory() {
            return Ok(self.encode_fused(texts));
        }
        let encoded = threads::map(texts, |text| {
            let mut rows = Vec::new();
            self.find_rows(text, &mut rows);
            if rows.is_empty() { vec![NO_KNOWN_WORD] } else { rows }
        });
        map_batches(&encoded, BATCH_TOKENS, self.columns(), |texts| self.pool(&ops, texts))
    }

    /// Appends the row in `vectors` of each known word of `text`.
    fn find_rows(&self, text: &str, rows: &mut Vec<u32>) {
        self.options.tokenizer.each(text, |token| {
            self.vectors.resolve(token, &mut |row| rows.push(row as u32));
        });
    }

    /// Pools a batch on the portable backend. Only the vectors of the distinct words go to the device.
    fn pool(&self, ops: &Ops, texts: &[&[u32]]) -> Result<Vec<f32>> {
        let batch = Batch::new(texts);
        let zeros = vec![0.0; self.vectors.dim()];
        let mut vectors = Vec::with_capacity(batch.distinct_ids.len() * zeros.len());
        for &word in &batch.distinct_ids {
            vectors.extend_from_slice(if word == NO_KNOWN_WORD { &zeros } else { self.vectors.row(word as usize) });
        }
        let mut tape = Tape::inference(ops, &[]);
        let words = sentsh_compute::tape::Value::constant(ops.tensor(vectors, zeros.len())?);
        let tokens = tape.select_rows(words, batch.token_rows.iter().map(|&row| row as usize))?;
        let mut blocks = Vec::new();
        for &pooling in &self.how {
            blocks.push(tape.pool(tokens.clone(), &batch.starts, pooling)?);
        }
        Ok(ops.values(&tape.concat(blocks, Axis::Columns)?.tensor)?)
    }

    fn encode_fused(&self, texts: &[&str]) -> Array2<f32> {
        let mut out = Array2::zeros((texts.len(), self.columns()));
        threads::map(flat_mut(&mut out).chunks_mut(512 * self.columns()).zip(texts.chunks(512)), |(out, texts)| {
            let mut rows = Vec::new();
            for (out, text) in out.chunks_mut(self.columns()).zip(texts) {
                rows.clear();
                self.find_rows(text, &mut rows);
                for (block, &pooling) in out.chunks_mut(self.vectors.dim()).zip(&self.how) {
                    self.reduce(block, pooling, &rows);
                }
            }
        });
        out
    }

    fn reduce(&self, out: &mut [f32], how: Pooling, rows: &[u32]) {
        vectorised! {
            for (index, &row) in rows.iter().enumerate() {
                let vector = self.vectors.row(row as usize);
                match how {
                    Pooling::Mean => add_scaled(out, (rows.len() as f32).recip(), vector),
                    _ if index == 0 => out.copy_from_slice(vector),
                    Pooling::Max => out.iter_mut().zip(vector).for_each(|(out, &v)| *out = if v > *out { v } else { *out }),
                    Pooling::Min => out.iter_mut().zip(vector).for_each(|(out, &v)| *out = if v < *out { v } else { *out }),
                    Pooling::Cls | Pooling::Last | Pooling::Attention => unreachable!("`new` rejects these"),
                }
            }
        }
    }
}

impl fmt::Display for Pooled {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "pooled({}, {}{})", self.vectors.name, literal(&json!(self.how)), self.options.as_argument())
    }
}

impl Stored for Pooled {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(json!({ "vectors": self.vectors.store(writer)?, "how": self.how, "options": self.options }))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        Pooled::new(&Vectors::restore(&content["vectors"], reader)?, field(content, "how")?, field(content, "options")?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pools_the_known_words() {
        let words: sentsh_data::Vocabulary = ["a", "b"].into_iter().collect();
        let vectors = Vectors::new("toy", words, ndarray::array![[1., -2.], [3., -4.]]).unwrap();
        let pooled =
            Pooled::new(&vectors, vec![Pooling::Max, Pooling::Min, Pooling::Mean], Default::default()).unwrap();
        for device in [Device::Cpu, Device::PortableCpu] {
            let rows = pooled.encode(&["unknown", "A unknown b"], device).unwrap();
            assert_eq!(rows, ndarray::array![[0.; 6], [3., -2., 1., -4., 2., -3.]]);
        }
    }
}
