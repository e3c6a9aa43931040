//! Launches the kernels of `attention.cu`.

use candle_core::Tensor;

use super::{Kernels, WARP, divides_tokens, narrowed, require};
use crate::Result;
use crate::cuda::Argument::{Float, Floats, Indices, Size};
use crate::ops::attention::{attend_portably, differentiate_portably};
use crate::ops::{Attention, AttentionOps, threshold_and_scale};

/// The number of tokens that a block owns.
pub(super) const TILE: usize = 32;
/// The number of tokens that a warp owns.
pub(super) const OWN_ROWS: usize = 8;

impl AttentionOps for Kernels {
    fn attention(&self, input: &Tensor, settings: Attention) -> Result<Tensor> {
        if !fits_kernels(input, settings) {
            return attend_portably(input, settings);
        }
        let (tokens, columns) = input.dims2()?;
        let y = self.floats((tokens, columns / 3))?;
        // SAFETY: the output has one vector for each token and head.
        unsafe { self.launch_attention("attention", settings, input, &[&y]) }?;
        Ok(y)
    }

    fn attention_backward(&self, input: &Tensor, settings: Attention, dy: &Tensor) -> Result<Tensor> {
        if !fits_kernels(input, settings) {
            return differentiate_portably(input, settings, dy);
        }
        let (tokens, columns) = input.dims2()?;
        require("attention_backward", dy.dims() == [tokens, columns / 3])?;
        let statistics = self.floats((tokens, 2 * settings.heads))?;
        let d_input = self.floats(input.shape())?;
        for name in ["attention_backward_queries", "attention_backward_keys"] {
            // SAFETY: the shape of dy was checked, and the first kernel writes the statistics that the second reads.
            unsafe { self.launch_attention(name, settings, input, &[dy, &statistics, &d_input]) }?;
        }
        Ok(d_input)
    }
}

fn fits_kernels(input: &Tensor, settings: Attention) -> bool {
    input.dims()[1] <= 3 * settings.heads * Kernels::MAX_HEAD_SIZE
}

impl Kernels {
    /// The largest head that the attention kernels can have.
    pub const MAX_HEAD_SIZE: usize = 64;

    /// # Safety
    ///
    /// `others` must be valid as the kernel's arguments after the input.
    unsafe fn launch_attention(
        &self,
        name: &str,
        settings: Attention,
        input: &Tensor,
        others: &[&Tensor],
    ) -> Result<()> {
        let Attention { starts, heads, max_distance, dropout } = settings;
        let (tokens, columns) = input.dims2()?;
        let head_size = columns / 3 / heads;
        require(name, columns == 3 * heads * head_size && head_size <= Self::MAX_HEAD_SIZE)?;
        require(name, divides_tokens(starts, tokens))?;
        let mut tiles = Vec::new();
        for (text, &[start, end]) in starts.array_windows().enumerate() {
            let length = end - start;
            tiles.extend((0..length).step_by(TILE).map(|first| [text, start, length, first]));
        }
        let grid = (tiles.len() * heads, TILE / OWN_ROWS * WARP);
        let tiles = self.upload(narrowed(tiles.into_flattened())?)?;
        let (rate, seed) = dropout.unwrap_or_default();
        let (threshold, scale) = threshold_and_scale(rate);
        let mut arguments = vec![
            Indices(&tiles),
            Size(heads),
            Size(head_size),
            Size(max_distance.unwrap_or(tokens)),
            Size(seed as usize),
            Size(threshold as usize),
            Float(scale),
            Floats(input),
        ];
        arguments.extend(others.iter().copied().map(Floats));
        // SAFETY: every tile lies in a text, every text lies in the input, and the caller guarantees the rest.
        unsafe { self.stream.launch(name, grid, &arguments) }
    }
}
