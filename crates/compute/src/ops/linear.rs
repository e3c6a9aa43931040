//! Matrix multiplication and the linear layer. A weight matrix always has the shape inputs × outputs.

use candle_core::Tensor;
use ndarray::ArrayView2;
use sentsh_runtime::threads;

use super::{Cpu, Portable, RowOps, host};
use crate::int8::{Quantised, Threads};
use crate::matmul::{self, add_product, matrix, matrix_mut};
use crate::{Result, Sparse};

/// A gradient is treated as sparse if at most one value in this many is not zero. This happens after max pooling.
const SPARSE_RATIO: usize = 5;

/// Products of dense matrices. Each operand must be contiguous, or the transpose of a contiguous tensor.
pub trait LinearOps {
    /// y = x · weight + bias, where x is rows × inputs, `weight` is inputs × outputs and `bias` is 1 × outputs.
    ///
    /// With the fused CPU backend in 32 bits, a row of y does not depend on the other rows of x, even in its last bit.
    fn linear(&self, x: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let product = x.matmul(weight)?;
        Ok(if let Some(bias) = bias { product.broadcast_add(bias)? } else { product })
    }

    /// aᵀ · b.
    fn multiply_transposed(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        self.linear(&a.t()?, b, None)
    }

    /// The gradients of x and of the weight in [`linear`](Self::linear): dy · weightᵀ and xᵀ · dy.
    /// The gradient of the bias is the sum of the rows of dy.
    fn linear_backward(&self, x: &Tensor, weight: &Tensor, dy: &Tensor) -> Result<(Tensor, Tensor)> {
        Ok((self.linear(dy, &weight.t()?, None)?, self.multiply_transposed(x, dy)?))
    }

    /// A contiguous copy of the transpose of x.
    fn transpose(&self, x: &Tensor) -> Result<Tensor> {
        Ok(x.t()?.force_contiguous()?)
    }
}

impl LinearOps for Portable {}

impl LinearOps for Cpu {
    fn linear(&self, x: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let x_stored = in_memory_order(x)?;
        let weight_stored = in_memory_order(weight)?;
        let x_values = host::read(&x_stored)?;
        let weight_values = host::read(&weight_stored)?;
        let x = view(x, &x_values);
        let weight = view(weight, &weight_values);
        let bias = bias.map(host::read).transpose()?;
        let outputs = weight.ncols();
        if let Some(quantised) = self.quantised(weight, x.nrows()) {
            return host::build(quantised.multiply(x, bias.as_deref(), Threads::Idle), outputs);
        }
        let mut y = bias.map_or_else(|| vec![0.0; x.nrows() * outputs], |bias| bias.repeat(x.nrows()));
        add_product(matrix_mut(&mut y, outputs), x, weight);
        host::build(y, outputs)
    }

    fn linear_backward(&self, x: &Tensor, weight: &Tensor, dy: &Tensor) -> Result<(Tensor, Tensor)> {
        let sparse_dy = Sparse::from_dense(&host::read(dy)?, dy.dim(1)?, dy.elem_count() / SPARSE_RATIO);
        let (dx, d_weight) = match sparse_dy {
            Some(dy) => threads::join(
                || self.sparse_matmul(&dy, &self.transpose(weight)?),
                || self.transpose(&self.sparse_matmul(&dy.transposed(), x)?),
            ),
            None => threads::join(|| self.linear(dy, &weight.t()?, None), || self.multiply_transposed(x, dy)),
        };
        Ok((dx?, d_weight?))
    }

    fn transpose(&self, x: &Tensor) -> Result<Tensor> {
        let (rows, columns) = x.dims2()?;
        host::build(matmul::transposed(&host::read(x)?, columns), rows)
    }
}

impl Cpu {
    /// `weight` in 8 bits, if its product with this many rows is to be computed in 8 bits.
    pub(super) fn quantised(&self, weight: ArrayView2<f32>, rows: usize) -> Option<Quantised> {
        if self.int8_products { Quantised::new(weight, rows) } else { None }
    }
}

/// The tensor or its transpose, whichever is contiguous.
fn in_memory_order(x: &Tensor) -> Result<Tensor> {
    if x.is_contiguous() { Ok(x.clone()) } else { Ok(x.t()?) }
}

/// x as a matrix, given its values in memory order.
fn view<'a>(x: &Tensor, values: &'a [f32]) -> ArrayView2<'a, f32> {
    if x.is_contiguous() { matrix(values, x.dims()[1]) } else { matrix(values, x.dims()[0]).reversed_axes() }
}
