//! Launches the kernels of `elementwise.cu`.

use candle_core::Tensor;

use super::{Kernels, require, threads};
use crate::Result;
use crate::cuda::Argument::{Float, Floats, Size};
use crate::ops::elementwise::{apply_binary, apply_unary, differentiate_unary};
use crate::ops::{Binary, ElementwiseOps, Unary, threshold_and_scale};

impl ElementwiseOps for Kernels {
    fn unary(&self, function: Unary, x: Tensor) -> Result<Tensor> {
        let name = match function {
            Unary::Relu => "relu",
            Unary::Gelu => "gelu",
            _ => return apply_unary(function, &x),
        };
        let count = x.elem_count();
        let out = self.floats(x.shape())?;
        // SAFETY: both tensors have `count` values.
        unsafe { self.stream.launch(name, threads(count), &[Floats(&x.contiguous()?), Size(count), Floats(&out)]) }?;
        Ok(out)
    }

    fn unary_backward(&self, function: Unary, saved: &Tensor, dy: Tensor) -> Result<Tensor> {
        match function {
            Unary::Relu => self.combine("relu_backward", &dy, saved),
            Unary::Gelu => self.combine("gelu_backward", &dy, saved),
            _ => differentiate_unary(function, saved, &dy),
        }
    }

    fn binary(&self, function: Binary, a: Tensor, b: &Tensor) -> Result<Tensor> {
        match function {
            Binary::Add => self.combine("add", &a, b),
            Binary::Multiply => self.combine("multiply", &a, b),
            _ => apply_binary(function, &a, b),
        }
    }

    fn dropout(&self, x: &Tensor, rate: f32, seed: u32) -> Result<Tensor> {
        let (threshold, scale) = threshold_and_scale(rate);
        let count = x.elem_count();
        let out = self.floats(x.shape())?;
        let arguments =
            [Floats(x), Size(count), Size(seed as usize), Size(threshold as usize), Float(scale), Floats(&out)];
        // SAFETY: both tensors have `count` values.
        unsafe { self.stream.launch("dropout", threads(count), &arguments) }?;
        Ok(out)
    }
}

impl Kernels {
    /// Launches the kernel `name` on x and on `other`, which has the shape of x or is a single row.
    fn combine(&self, name: &str, x: &Tensor, other: &Tensor) -> Result<Tensor> {
        let out = self.floats(x.shape())?;
        self.combine_into(name, &x.contiguous()?, &other.contiguous()?, &out)?;
        Ok(out)
    }

    pub(super) fn combine_into(&self, name: &str, x: &Tensor, other: &Tensor, out: &Tensor) -> Result<()> {
        require(name, out.dims() == x.dims() && (other.dims() == x.dims() || other.dims() == [1, x.dim(1)?]))?;
        let count = x.elem_count();
        let arguments = [Floats(x), Size(count), Floats(other), Size(other.elem_count()), Floats(out)];
        // SAFETY: x and the output have `count` values, and the kernel stays within the size of `other`.
        unsafe { self.stream.launch(name, threads(count), &arguments) }
    }
}
