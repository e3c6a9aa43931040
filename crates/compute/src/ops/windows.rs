//! The loss of SSWE (Tang et al. 2014) over windows of words, and its gradient.
//!
//! The hidden layer of a window is h = hardtanh(bias + Σ projection of each word at its position). A *corrupt* window
//! has a random word in its centre. Let gap = h(real) − h(corrupt), let d₀ and d₁ be the dot products of the gap with
//! the context weights and the sentiment weights, and let s = ±1 be the sentiment of the text. Then:
//!
//! loss = α · max(0, 1 − d₀) + (1 − α) · max(0, 1 − s·d₁)

use candle_core::{DType, Tensor};

use super::{Cpu, Portable, RowOps, build_matrix, host};
use crate::simd::{add_scaled, vectorised};
use crate::{Result, Sparse};

/// Hidden units are processed in groups of this size, so their number must be a multiple of it.
pub const LANES: usize = 8;

/// A batch of windows over concatenated texts.
pub struct Windows {
    /// The number of words in a window.
    pub size: usize,
    /// The texts' words, with padding around each text.
    pub tokens: Vec<u32>,
    /// For each window: its start in `tokens`, its corrupt centre word, and its sign s. There is at least one window.
    pub windows: Vec<(usize, u32, f32)>,
}

impl Windows {
    /// A sparse matrix with one column for each word and position. Its three blocks of rows select, for every window:
    /// the sum of the side words, the real centre word, and the corrupt centre word.
    ///
    /// The side words are kept separate because their gradient is often exactly zero, and AdaGrad would magnify any
    /// rounding error in it.
    fn parts(&self, words: usize) -> Sparse {
        let mut parts = Sparse::new(words * self.size);
        let centre = self.size / 2;
        let term = |word: u32, position: usize| (word * self.size as u32 + position as u32, 1.0);
        for &(start, ..) in &self.windows {
            let sides = (0..self.size).filter(|&position| position != centre);
            parts.push(sides.map(|position| term(self.tokens[start + position], position)));
        }
        for &(start, ..) in &self.windows {
            parts.push([term(self.tokens[start + centre], centre)]);
        }
        for &(_, corrupt, _) in &self.windows {
            parts.push([term(corrupt, centre)]);
        }
        parts
    }
}

/// SSWE's loss.
pub trait WindowOps: RowOps {
    /// Returns a tensor whose sum is the loss, and the gradients of `projected` and of `head`.
    ///
    /// `projected` is words × (size · units): each word's input to the hidden layer at each position. The three rows of
    /// `head` are the bias, the context weights and the sentiment weights.
    fn window_loss(&self, batch: &Windows, projected: &Tensor, head: &Tensor, alpha: f32) -> Result<[Tensor; 3]> {
        let (words, width) = projected.dims2()?;
        let units = head.dim(1)?;
        let selection = batch.parts(words);
        let signs = build_matrix(batch.windows.iter().map(|&(_, _, sign)| sign).collect(), 1, head.device())?;
        let parts = self.sparse_matmul(&selection, &projected.reshape(((), units))?)?;
        let ([gaps, d_scores, losses], d_parts) = compute_hinge_losses(&parts, head, &signs, alpha)?;
        let d_bias = self.sum_rows(&d_parts.narrow(0, 0, batch.windows.len())?)?;
        let d_head = Tensor::cat(&[d_bias, d_scores.t()?.matmul(&gaps)?], 0)?;
        Ok([losses, self.sparse_matmul(&selection.transposed(), &d_parts)?.reshape((words, width))?, d_head])
    }
}

impl WindowOps for Portable {}

/// For each window: the gap, the gradients of d₀ and d₁, and the two loss terms. Also the gradient of `parts`.
fn compute_hinge_losses(parts: &Tensor, head: &Tensor, signs: &Tensor, alpha: f32) -> Result<([Tensor; 3], Tensor)> {
    let parts = parts.chunk(3, 0)?;
    let scoring = head.narrow(0, 1, 2)?;
    let shared = parts[0].broadcast_add(&head.narrow(0, 0, 1)?)?;
    let real = (&shared + &parts[1])?;
    let corrupt = (&shared + &parts[2])?;
    let gaps = (real.clamp(-1f32, 1f32)? - corrupt.clamp(-1f32, 1f32)?)?;
    let targets = Tensor::cat(&[&signs.ones_like()?, signs], 1)?;
    let weights = build_matrix(vec![alpha, 1.0 - alpha], 2, head.device())?;
    let margins = (1.0 - (gaps.matmul(&scoring.t()?)? * &targets)?)?;
    let d_scores = (margins.gt(0f32)?.to_dtype(DType::F32)? * targets)?.broadcast_mul(&weights)?.neg()?;
    let d_gaps = d_scores.matmul(&scoring)?;
    let hardtanh_backward = |sum: &Tensor| sum.abs()?.lt(1f32)?.to_dtype(DType::F32)? * &d_gaps;
    let d_real = hardtanh_backward(&real)?;
    let d_corrupt = hardtanh_backward(&corrupt)?.neg()?;
    let d_parts = Tensor::cat(&[(&d_real + &d_corrupt)?, d_real, d_corrupt], 0)?;
    Ok(([gaps, d_scores, margins.relu()?.broadcast_mul(&weights)?], d_parts))
}

impl WindowOps for Cpu {
    fn window_loss(&self, batch: &Windows, projected: &Tensor, head: &Tensor, alpha: f32) -> Result<[Tensor; 3]> {
        let (loss, d_projected, d_head) = fused(batch, &host::read(projected)?, &host::read(head)?, alpha);
        Ok([
            host::build(vec![loss], 1)?,
            host::build(d_projected, projected.dim(1)?)?,
            host::build(d_head, head.dim(1)?)?,
        ])
    }
}

fn fused(batch: &Windows, projected: &[f32], head: &[f32], alpha: f32) -> (f32, Vec<f32>, Vec<f32>) {
    let window = batch.size;
    let units = head.len() / 3;
    let groups = units / LANES;
    let mut loss = 0.0;
    let mut d_projected = vec![0.0; projected.len()];
    let mut d_head = vec![0.0; 3 * units];
    let inputs = projected.as_chunks::<LANES>().0;
    let d_inputs = d_projected.as_chunks_mut::<LANES>().0;
    let head = head.as_chunks::<LANES>().0;
    let d_heads = d_head.as_chunks_mut::<LANES>().0;
    // For each group of units, the pre-activations of the real window and of the corrupt one.
    let mut sums = vec![[[0.0; LANES]; 2]; groups];
    vectorised! {
        for &(start, corrupt, sign) in &batch.windows {
            let offset = |word: u32, position: usize| (word as usize * window + position) * groups;
            let centres = [batch.tokens[start + window / 2], corrupt].map(|word| offset(word, window / 2));
            let sides = (0..window)
                .filter(|&position| position != window / 2)
                .map(|position| offset(batch.tokens[start + position], position));
            let mut scores = [[0.0; LANES]; 2];
            for (group, sums) in sums.iter_mut().enumerate() {
                let mut shared = head[group];
                for side in sides.clone() {
                    shared = lanes(|k| shared[k] + inputs[side + group][k]);
                }
                *sums = centres.map(|centre| lanes(|k| shared[k] + inputs[centre + group][k]));
                let gap = lanes(|k| sums[0][k].clamp(-1.0, 1.0) - sums[1][k].clamp(-1.0, 1.0));
                for (row, score) in scores.iter_mut().enumerate() {
                    *score = lanes(|k| score[k] + head[(1 + row) * groups + group][k] * gap[k]);
                }
            }
            let margins = [1.0 - total(scores[0]), 1.0 - sign * total(scores[1])];
            loss += alpha * margins[0].max(0.0) + (1.0 - alpha) * margins[1].max(0.0);
            let d_scores =
                [-alpha * f32::from(margins[0] > 0.0), -(1.0 - alpha) * sign * f32::from(margins[1] > 0.0)];
            for (group, sums) in sums.iter().enumerate() {
                let context = groups + group;
                let sentiment = 2 * groups + group;
                let gap = lanes(|k| sums[0][k].clamp(-1.0, 1.0) - sums[1][k].clamp(-1.0, 1.0));
                add_scaled(&mut d_heads[context], d_scores[0], &gap);
                add_scaled(&mut d_heads[sentiment], d_scores[1], &gap);
                let d_gap = lanes(|k| d_scores[0] * head[context][k] + d_scores[1] * head[sentiment][k]);
                let [d_real, d_corrupt] = sums.map(|sum| lanes(|k| if sum[k].abs() < 1.0 { d_gap[k] } else { 0.0 }));
                add_scaled(&mut d_inputs[centres[0] + group], 1.0, &d_real);
                add_scaled(&mut d_inputs[centres[1] + group], -1.0, &d_corrupt);
                let d_shared = lanes(|k| d_real[k] - d_corrupt[k]);
                add_scaled(&mut d_heads[group], 1.0, &d_shared);
                for side in sides.clone() {
                    add_scaled(&mut d_inputs[side + group], 1.0, &d_shared);
                }
            }
        }
    }
    (loss, d_projected, d_head)
}

/// Computes one value for each unit of a group.
#[inline(always)]
fn lanes(value: impl FnMut(usize) -> f32) -> [f32; LANES] {
    std::array::from_fn(value)
}

#[inline(always)]
fn total(values: [f32; LANES]) -> f32 {
    values.iter().sum()
}
