//! The recurrence of an LSTM over a batch of texts of different lengths, without padding.
//!
//! Let h′ and c′ be the hidden state and the cell state of the previous step. The pre-activation a = input + h′ · w is
//! split into four equal parts, and then:
//!
//! i = σ(a₀),  f = σ(a₁),  g = tanh(a₂),  o = σ(a₃),  c = f·c′ + i·g,  h = o·tanh(c)

mod fused;
pub(crate) mod portable;

use candle_core::Tensor;

use super::{Portable, Sequences};
use crate::Result;

/// The values that the forward pass saves for the backward pass.
pub struct LstmCache {
    /// c for every token.
    pub(crate) cells: Tensor,
    /// i, f, g and o for every token.
    pub(crate) gates: Tensor,
}

/// The recurrence of an LSTM.
pub trait LstmOps {
    /// The hidden state h of every token and, in `training`, the cache for the backward pass.
    ///
    /// `inputs` has 4·units columns, and `token_rows` gives each token's row in it. `w` is units × 4·units.
    fn lstm(
        &self,
        inputs: &Tensor,
        token_rows: &[u32],
        w: &Tensor,
        sequences: Sequences,
        training: bool,
    ) -> Result<(Tensor, Option<LstmCache>)> {
        portable::forward(inputs, token_rows, w, sequences, training)
    }

    /// The gradient of every token's pre-activation a in [`lstm`](Self::lstm), given the gradient of every token's h.
    fn lstm_backward(&self, cache: LstmCache, w: &Tensor, sequences: Sequences, d_hidden: &Tensor) -> Result<Tensor> {
        portable::backward(&cache, w, sequences, d_hidden)
    }
}

impl LstmOps for Portable {}
