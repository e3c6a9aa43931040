//! Pooling: reduces the vectors of a text's tokens to one vector.

use std::sync::Arc;

use candle_core::Tensor;
use schemars::JsonSchema;
use sentsh_runtime::{Result, bail, ensure};
use serde::de::{Error, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;

use super::{Tape, Value};
use crate::Sparse;
use crate::ops::Unary;
use crate::simd::softmax;

/// How the vectors of a text's tokens are reduced to one vector. Each kind of model accepts some of these.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Pooling {
    /// The mean.
    Mean,
    /// The largest value in each dimension.
    Max,
    /// The smallest value in each dimension.
    Min,
    /// The vector of the first token, which is `[CLS]` in BERT.
    Cls,
    /// The vector of the last token. After a BiLSTM, the final state of each direction.
    Last,
    /// A weighted mean, whose weights are a softmax over learned scores.
    Attention,
}

/// The names of the poolings that one kind of model accepts.
pub struct PoolingChoices(pub &'static [&'static str]);

impl PoolingChoices {
    /// Fails unless `pooling` is one of the choices.
    pub fn check(&self, pooling: Pooling) -> Result<()> {
        let name = json!(pooling);
        ensure!(self.0.iter().any(|choice| name == *choice), "pooling must be one of {:?}, not {name}", self.0);
        Ok(())
    }

    /// The pooling called `name`. If it is not one of the choices, the error lists only the choices.
    pub fn parse<E: Error>(&self, name: &str) -> Result<Pooling, E> {
        if !self.0.contains(&name) {
            return Err(E::unknown_variant(name, self.0));
        }
        Pooling::deserialize(name.into_deserializer())
    }

    /// Reads a pooling's name with serde, and [parses](Self::parse) it.
    pub fn deserialize<'de, D: Deserializer<'de>>(&self, deserializer: D) -> Result<Pooling, D::Error> {
        self.parse(&String::deserialize(deserializer)?)
    }
}

impl Tape<'_> {
    /// One row for each text, from the rows `starts[i]..starts[i + 1]` of x.
    /// Attention pooling needs scores, so it is a separate operation: [`attention_pool`](Self::attention_pool).
    pub fn pool(&mut self, x: Value, starts: &[usize], pooling: Pooling) -> Result<Value> {
        match pooling {
            Pooling::Mean => self.sparse_matmul(Sparse::means(starts), x),
            Pooling::Max => self.gather(self.ops().segment_argmax(&x.tensor, starts)?, x),
            Pooling::Min => {
                let negated = self.unary(Unary::Affine { scale: -1.0, shift: 0.0 }, x.clone().detach())?;
                self.gather(self.ops().segment_argmax(&negated.tensor, starts)?, x)
            }
            Pooling::Cls => self.select_rows(x, starts.windows(2).map(|text| text[0])),
            Pooling::Last => self.select_rows(x, starts.windows(2).map(|text| text[1] - 1)),
            Pooling::Attention => bail!("attention pooling needs a score for each token"),
        }
    }

    /// `y[i][j] = x[rows[i][j]][j]`. No value of x may be selected twice.
    pub fn gather(&mut self, rows: Tensor, x: Value) -> Result<Value> {
        let y = self.ops().gather(&x.tensor, &rows)?;
        let height = x.row_count();
        Ok(self.record(y, &[x.node], move |ops, dy| Ok(vec![ops.gather_backward(&dy, &rows, height)?.into()])))
    }

    /// y = Σₜ aₜ·xₜ for each text, where a is the softmax of `scores` over the text's tokens. `scores` is one column.
    pub fn attention_pool(&mut self, x: Value, scores: Value, starts: Arc<[usize]>) -> Result<Value> {
        let mut weights = self.ops().values(&scores.tensor)?;
        let mut weighted_sums = Sparse::new(weights.len());
        for text in starts.windows(2) {
            let tokens = text[0]..text[1];
            softmax(&mut weights[tokens.clone()], tokens.len());
            weighted_sums.push(tokens.map(|token| (token as u32, weights[token])));
        }
        self.observe_attention(|_| Ok(weights.clone()))?;
        let y = self.ops().sparse_matmul(&weighted_sums, &x.tensor)?;
        Ok(self.record(y, &[x.node, scores.node], move |ops, dy| {
            let dx = ops.sparse_matmul(&weighted_sums.transposed(), &dy)?;
            // With gₜ = aₜ · (dy·xₜ), the gradient of a score is gₜ − aₜ · Σ g, summed over the text.
            let products = (&dx * &*x.tensor).and_then(|products| products.sum(1)).map_err(crate::Error::from)?;
            let mut d_scores = ops.values(&products)?;
            for text in starts.windows(2) {
                let total: f32 = d_scores[text[0]..text[1]].iter().sum();
                for token in text[0]..text[1] {
                    d_scores[token] -= weights[token] * total;
                }
            }
            Ok(vec![dx.into(), ops.tensor(d_scores, 1)?.into()])
        }))
    }
}
