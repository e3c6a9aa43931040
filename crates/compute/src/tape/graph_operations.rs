//! The differentiable operations that users' layers are built from, besides those of the built-in layers.

use std::ops::Range;

use sentsh_runtime::Result;

use super::{Pooling, Tape, Value};
use crate::Sparse;
use crate::ops::{Axis, Binary, Unary};

impl Tape<'_> {
    /// A matrix that needs no gradient, with the same value everywhere.
    pub fn filled(&self, rows: usize, width: usize, value: f32) -> Result<Value> {
        Ok(Value::constant(self.ops().tensor(vec![value; rows * width], width)?))
    }

    /// Joins matrices side by side, or one below the other.
    pub fn concat(&mut self, mut parts: Vec<Value>, axis: Axis) -> Result<Value> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let y = self.ops().concat(&Vec::from_iter(parts.iter().map(|part| &*part.tensor)), axis)?;
        let sizes: Vec<usize> = parts.iter().map(|part| part.tensor.dims()[axis as usize]).collect();
        Ok(self.record(y, &Vec::from_iter(parts.iter().map(|part| part.node)), move |ops, dy| {
            let mut gradients = Vec::new();
            let mut start = 0;
            for size in sizes {
                gradients.push(ops.slice(&dy, start..start + size, axis)?.into());
                start += size;
            }
            Ok(gradients)
        }))
    }

    /// A range of the rows or of the columns of x.
    pub fn slice(&mut self, x: Value, range: Range<usize>, axis: Axis) -> Result<Value> {
        let size = x.tensor.dims()[axis as usize];
        if range.len() == size {
            return Ok(x);
        }
        let y = self.ops().slice(&x.tensor, range.clone(), axis)?;
        Ok(self.record(y, &[x.node], move |_, dy| {
            let padded = dy.pad_with_zeros(axis as usize, range.start, size - range.end).and_then(|dx| dx.contiguous());
            Ok(vec![padded.map_err(crate::Error::from)?.into()])
        }))
    }

    /// Layer normalisation without a scale and a shift.
    pub fn standardise(&mut self, x: Value, epsilon: f32) -> Result<Value> {
        let width = x.width();
        self.layer_norm(x, &self.filled(1, width, 1.0)?, &self.filled(1, width, 0.0)?, epsilon)
    }

    /// Gives each token the row of the token `steps` places earlier in its text, or zeros if there is none.
    pub fn shift(&mut self, x: Value, starts: &[usize], steps: isize) -> Result<Value> {
        let mut sources = Sparse::new(x.row_count());
        for text in starts.windows(2) {
            for token in text[0]..text[1] {
                let source = token.checked_sub_signed(steps).filter(|source| (text[0]..text[1]).contains(source));
                sources.push(source.map(|source| (source as u32, 1.0)));
            }
        }
        self.sparse_matmul(sources, x)
    }

    /// The sum of the rows of each text.
    pub fn sum_over_tokens(&mut self, x: Value, starts: &[usize]) -> Result<Value> {
        self.sparse_matmul(Sparse::one_hot(starts.len() - 1, text_of_each_token(starts)).transposed(), x)
    }

    /// The softmax of each column over the tokens of each text.
    pub fn softmax_over_tokens(&mut self, x: Value, starts: &[usize]) -> Result<Value> {
        // Subtracting the maximum prevents overflow, and does not change the result or the gradient.
        let maxima = self.pool(x.clone().detach(), starts, Pooling::Max)?;
        let maxima = self.select_rows(maxima, text_of_each_token(starts))?;
        let lowered = self.binary(Binary::Subtract, x, maxima)?;
        let powers = self.unary(Unary::Exp, lowered)?;
        let sums = self.sum_over_tokens(powers.clone(), starts)?;
        let sums = self.select_rows(sums, text_of_each_token(starts))?;
        let weights = self.binary(Binary::Divide, powers, sums)?;
        self.observe_attention(|ops| {
            Ok(ops.matrix(&weights.tensor)?.rows().into_iter().map(|row| row.sum() / row.len() as f32).collect())
        })?;
        Ok(weights)
    }
}

/// For each token of a batch, the number of its text.
pub fn text_of_each_token(starts: &[usize]) -> impl Iterator<Item = usize> {
    starts.windows(2).enumerate().flat_map(|(text, span)| std::iter::repeat_n(text, span[1] - span[0]))
}
