//! Rotary position embeddings (Su et al. 2021), applied to the queries and keys in the input of attention.
//!
//! In each head, dimension i is paired with dimension i + head_size / 2. For the token at position t of its text, that
//! pair is rotated by the angle t · base^(−2i / head_size).

use candle_core::Tensor;

use super::{Cpu, Portable, build_indices, build_matrix, host};
use crate::Result;
use crate::simd::vectorised;

/// The settings of one rotation.
#[derive(Clone, Copy)]
pub struct Rotary<'a> {
    /// The index of each text's first token, followed by the total number of tokens.
    pub starts: &'a [usize],
    /// The number of heads.
    pub heads: usize,
    /// The base of the wavelengths, often called θ.
    pub base: f32,
    /// Whether to rotate in the opposite direction, which is the backward pass.
    pub inverse: bool,
}

impl Rotary<'_> {
    fn positions(&self) -> impl Iterator<Item = usize> {
        self.starts.windows(2).flat_map(|text| 0..text[1] - text[0])
    }

    /// The cosines and the sines, with a row of `pairs` values for each position.
    fn tables(&self, pairs: usize) -> (Vec<f32>, Vec<f32>) {
        let sign = if self.inverse { -1.0 } else { 1.0 };
        let frequencies: Vec<f32> = (0..pairs).map(|pair| sign / self.base.powf(pair as f32 / pairs as f32)).collect();
        let positions = 0..=self.positions().max().unwrap_or(0);
        let angles =
            positions.flat_map(|position| frequencies.iter().map(move |frequency| position as f32 * frequency));
        angles.map(|angle| (angle.cos(), angle.sin())).unzip()
    }
}

/// Rotary position embeddings.
pub trait RotaryOps {
    /// Rotates the queries and keys in each row of `input`, and leaves its values unchanged. It may overwrite `input`.
    fn rotate(&self, input: Tensor, settings: Rotary) -> Result<Tensor> {
        let (tokens, columns) = input.dims2()?;
        let width = columns / 3;
        let pairs = width / settings.heads / 2;
        let (cosines, sines) = settings.tables(pairs);
        let positions = build_indices(settings.positions().map(|position| position as u32), input.device())?;
        let cosines = build_matrix(cosines, pairs, input.device())?.index_select(&positions, 0)?.unsqueeze(1)?;
        let sines = build_matrix(sines, pairs, input.device())?.index_select(&positions, 0)?.unsqueeze(1)?;
        let heads = input.narrow(1, 0, 2 * width)?.reshape((tokens, 2 * settings.heads, 2 * pairs))?;
        let a = heads.narrow(2, 0, pairs)?;
        let b = heads.narrow(2, pairs, pairs)?;
        let new_a = (a.broadcast_mul(&cosines)? - b.broadcast_mul(&sines)?)?;
        let new_b = (b.broadcast_mul(&cosines)? + a.broadcast_mul(&sines)?)?;
        let rotated = Tensor::cat(&[new_a, new_b], 2)?.reshape((tokens, 2 * width))?;
        Ok(Tensor::cat(&[rotated, input.narrow(1, 2 * width, width)?], 1)?.contiguous()?)
    }
}

impl RotaryOps for Portable {}

impl RotaryOps for Cpu {
    fn rotate(&self, input: Tensor, settings: Rotary) -> Result<Tensor> {
        let columns = input.dim(1)?;
        let width = columns / 3;
        let pairs = width / settings.heads / 2;
        let (cosines, sines) = settings.tables(pairs);
        host::write(&input, |values| {
            vectorised! {
                for (row, position) in values.chunks_exact_mut(columns).zip(settings.positions()) {
                    let cosines = &cosines[position * pairs..][..pairs];
                    let sines = &sines[position * pairs..][..pairs];
                    for head in row[..2 * width].chunks_exact_mut(2 * pairs) {
                        let (a, b) = head.split_at_mut(pairs);
                        for (((a, b), cosine), sine) in a.iter_mut().zip(b).zip(cosines).zip(sines) {
                            (*a, *b) = (*a * cosine - *b * sine, *b * cosine + *a * sine);
                        }
                    }
                }
            }
            Ok(())
        })?;
        Ok(input)
    }
}
