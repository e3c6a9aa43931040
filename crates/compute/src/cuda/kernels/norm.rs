//! Launches the kernels of `norm.cu`.

use candle_core::Tensor;

use super::{Kernels, WARP, require, threads};
use crate::Result;
use crate::cuda::Argument::{Float, Floats, Size};
use crate::ops::{NormOps, RowOps};

impl NormOps for Kernels {
    fn layer_norm(&self, x: &Tensor, scale: &Tensor, shift: &Tensor, epsilon: f32) -> Result<Tensor> {
        let (rows, width) = x.dims2()?;
        require("layer_norm", scale.elem_count() == width && shift.elem_count() == width)?;
        let y = self.floats(x.shape())?;
        let arguments = [Floats(x), Size(rows), Size(width), Floats(scale), Float(epsilon), Floats(shift), Floats(&y)];
        // SAFETY: the shapes were checked.
        unsafe { self.stream.launch("layer_norm", threads(rows * WARP), &arguments) }?;
        Ok(y)
    }

    fn layer_norm_backward(&self, [x, scale, _]: [&Tensor; 3], epsilon: f32, dy: &Tensor) -> Result<[Tensor; 3]> {
        let (rows, width) = x.dims2()?;
        require("layer_norm_backward", scale.elem_count() == width && dy.dims() == x.dims())?;
        let dx = self.floats(x.shape())?;
        let scale_terms = self.floats(x.shape())?;
        let arguments = [
            Floats(x),
            Size(rows),
            Size(width),
            Floats(scale),
            Float(epsilon),
            Floats(dy),
            Floats(&dx),
            Floats(&scale_terms),
        ];
        // SAFETY: the shapes were checked.
        unsafe { self.stream.launch("layer_norm_backward", threads(rows * WARP), &arguments) }?;
        Ok([dx, self.sum_rows(&scale_terms)?, self.sum_rows(dy)?])
    }
}
