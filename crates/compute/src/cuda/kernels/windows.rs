//! Launches the kernels of `windows.cu`.

use candle_core::{DType, Tensor};

use super::{Kernels, WARP, require, threads};
use crate::Result;
use crate::cuda::Argument::{Fixed, Float, Floats, Indices, Size};
use crate::ops::{WindowOps, Windows};

impl WindowOps for Kernels {
    fn window_loss(&self, batch: &Windows, projected: &Tensor, head: &Tensor, alpha: f32) -> Result<[Tensor; 3]> {
        const NAME: &str = "window_loss";
        let Windows { size, tokens, windows } = batch;
        let (words, width) = projected.dims2()?;
        let units = head.dim(1)?;
        require(NAME, width == size * units && head.dims() == [3, units])?;
        require(NAME, tokens.len().max(words) < 1 << 31 && tokens.iter().all(|&word| (word as usize) < words))?;
        let mut list = Vec::with_capacity(2 * windows.len() + tokens.len());
        for &(start, corrupt, sign) in windows {
            require(NAME, start + size <= tokens.len() && (corrupt as usize) < words)?;
            list.extend([start as u32, 2 * corrupt + u32::from(sign > 0.0)]);
        }
        list.extend_from_slice(tokens);
        let list = self.upload(list)?;

        let count = projected.elem_count() + head.elem_count() + 1;
        let sums = self.zeros(count, DType::I64)?;
        let arguments = [
            Indices(&list),
            Size(windows.len()),
            Size(*size),
            Floats(projected),
            Size(words),
            Size(units),
            Floats(head),
            Float(alpha),
            Fixed(&sums),
        ];
        // SAFETY: every window lies in the tokens, and every word has a row in `projected`.
        unsafe { self.stream.launch(NAME, threads(windows.len() * WARP), &arguments) }?;
        let floats = self.floats(count)?;
        // SAFETY: both tensors have `count` values.
        unsafe {
            self.stream.launch("fixed_to_floats", threads(count), &[Fixed(&sums), Size(count), Floats(&floats)])
        }?;

        let d_projected = floats.narrow(0, 0, projected.elem_count())?.reshape(projected.shape())?;
        let d_head = floats.narrow(0, projected.elem_count(), head.elem_count())?.reshape(head.shape())?;
        Ok([floats.narrow(0, count - 1, 1)?, d_projected, d_head])
    }
}
