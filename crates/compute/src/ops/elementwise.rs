//! Elementwise operations. An operation that takes a tensor by value may overwrite it.

use candle_core::{DType, Tensor};
use sentsh_runtime::threads;

use super::autograd::gradients;
use super::dropout::apply_dropout;
use super::{Binary, Cpu, Portable, Unary, build_matrix, host};
use crate::Result;

/// The number of values in one parallel task.
pub(super) const TASK_SIZE: usize = 1 << 16;

/// Elementwise functions and dropout.
pub trait ElementwiseOps {
    /// `function` of each value of x.
    fn unary(&self, function: Unary, x: Tensor) -> Result<Tensor> {
        apply_unary(function, &x)
    }

    /// The gradient of x in y = [`unary`](Self::unary)(x). `saved` is x if the derivative needs it, and otherwise y.
    fn unary_backward(&self, function: Unary, saved: &Tensor, dy: Tensor) -> Result<Tensor> {
        differentiate_unary(function, saved, &dy)
    }

    /// `function` of the matching values of a and of b, which has the shape of a or is a single row.
    fn binary(&self, function: Binary, a: Tensor, b: &Tensor) -> Result<Tensor> {
        apply_binary(function, &a, b)
    }

    /// The gradients of a and b in [`binary`](Self::binary), if they have the same shape.
    fn binary_backward(&self, function: Binary, a: &Tensor, b: &Tensor, dy: &Tensor) -> Result<[Tensor; 2]> {
        let multiply = |factor: &Tensor| self.binary(Binary::Multiply, dy.clone(), factor);
        Ok(match function {
            Binary::Add => [dy.clone(), dy.clone()],
            Binary::Subtract => [dy.clone(), dy.neg()?],
            Binary::Multiply => [multiply(b)?, multiply(a)?],
            Binary::Divide => [(dy / b)?, ((multiply(a)? / b)? / b)?.neg()?],
            Binary::Maximum => [multiply(&a.ge(b)?.to_dtype(DType::F32)?)?, multiply(&a.lt(b)?.to_dtype(DType::F32)?)?],
        })
    }

    /// Sets each value of x to zero with probability `rate`, and scales the others by 1 / (1 − rate).
    /// The mask depends only on `seed`, so the same call on dy is the backward pass.
    fn dropout(&self, x: &Tensor, rate: f32, seed: u32) -> Result<Tensor> {
        let mut mask = vec![1.0; x.elem_count()];
        apply_dropout(&mut mask, rate, seed);
        Ok((x * build_matrix(mask, x.dim(1)?, x.device())?)?)
    }
}

impl ElementwiseOps for Portable {}

pub(crate) fn apply_unary(function: Unary, x: &Tensor) -> Result<Tensor> {
    Ok(match function {
        Unary::Relu => x.relu()?,
        Unary::Sigmoid => candle_nn::ops::sigmoid(x)?,
        Unary::Tanh => x.tanh()?,
        Unary::Gelu => x.gelu_erf()?,
        Unary::Softplus => (x.relu()? + (x.abs()?.neg()?.exp()? + 1.0)?.log()?)?,
        Unary::Exp => x.exp()?,
        Unary::Log => x.log()?,
        Unary::Sqrt => x.sqrt()?,
        Unary::Clamp { low, high } => x.clamp(low, high)?,
        Unary::Power(exponent) => x.powf(exponent.into())?,
        Unary::Affine { scale, shift } => x.affine(scale.into(), shift.into())?,
    })
}

pub(crate) fn differentiate_unary(function: Unary, saved: &Tensor, dy: &Tensor) -> Result<Tensor> {
    let derivative = match function {
        Unary::Relu => saved.gt(0.0)?.to_dtype(DType::F32)?,
        Unary::Sigmoid => (saved * (1.0 - saved)?)?,
        Unary::Tanh => (1.0 - saved.sqr()?)?,
        Unary::Gelu => return gradients([saved], dy, |[x]| Ok(x.gelu_erf()?)).map(|[dx]| dx),
        Unary::Softplus => candle_nn::ops::sigmoid(saved)?,
        Unary::Exp => saved.clone(),
        Unary::Log => saved.recip()?,
        Unary::Sqrt => (0.5 / saved)?,
        Unary::Clamp { low, high } => (saved.gt(low)? * saved.lt(high)?)?.to_dtype(DType::F32)?,
        Unary::Power(exponent) => (saved.powf(f64::from(exponent) - 1.0)? * f64::from(exponent))?,
        Unary::Affine { scale, .. } => return Ok((dy * f64::from(scale))?),
    };
    Ok((dy * derivative)?)
}

pub(crate) fn apply_binary(function: Binary, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    Ok(match function {
        Binary::Add => a.broadcast_add(b)?,
        Binary::Subtract => a.broadcast_sub(b)?,
        Binary::Multiply => a.broadcast_mul(b)?,
        Binary::Divide => a.broadcast_div(b)?,
        Binary::Maximum => a.broadcast_maximum(b)?,
    })
}

impl ElementwiseOps for Cpu {
    fn unary(&self, function: Unary, x: Tensor) -> Result<Tensor> {
        update_in_place(x, &[], |x, _| function.apply(x))
    }

    fn unary_backward(&self, function: Unary, saved: &Tensor, dy: Tensor) -> Result<Tensor> {
        update_in_place(dy, &host::read(saved)?, |dy, saved| function.apply_derivative(dy, saved))
    }

    fn binary(&self, function: Binary, a: Tensor, b: &Tensor) -> Result<Tensor> {
        update_in_place(a, &host::read(b)?, |a, b| function.apply(a, b))
    }

    fn binary_backward(&self, function: Binary, a: &Tensor, b: &Tensor, dy: &Tensor) -> Result<[Tensor; 2]> {
        let width = dy.dim(1)?;
        let [a, b, dy] = [host::read(a)?, host::read(b)?, host::read(dy)?];
        let compute_gradient = |operand| {
            let mut sum = vec![0.0; dy.len()];
            function.backward(operand, [&a, &b], &dy, &mut sum);
            host::build(sum, width)
        };
        Ok([compute_gradient(0)?, compute_gradient(1)?])
    }

    fn dropout(&self, x: &Tensor, rate: f32, seed: u32) -> Result<Tensor> {
        let mut y = host::read(x)?.to_vec();
        apply_dropout(&mut y, rate, seed);
        host::build(y, x.dim(1)?)
    }
}

/// Calls `update` with parts of x and the matching parts of `other`, which is empty, one row, or as long as x.
fn update_in_place(x: Tensor, other: &[f32], update: impl Fn(&mut [f32], &[f32]) + Sync) -> Result<Tensor> {
    host::write(&x, |values| {
        if values.len() <= 2 * TASK_SIZE || (1..values.len()).contains(&other.len()) {
            update(values, other);
        } else {
            let others = other.chunks(TASK_SIZE).chain(std::iter::repeat(other));
            threads::map(values.chunks_mut(TASK_SIZE).zip(others), |(values, other)| update(values, other));
        }
        Ok(())
    })?;
    Ok(x)
}
