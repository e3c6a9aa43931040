//! Multi-head self-attention (Vaswani et al. 2017) within each text of a packed batch.
//!
//! For each text and head: p = softmax(q · kᵀ / √head_size) and y = dropout(p) · v. The input has one row for each
//! token, which holds the queries of all heads, then their keys, then their values. The backward pass recomputes p, so
//! that memory grows linearly with the number of tokens.

mod fused;
mod relative;
mod strided;

use candle_core::{D, Tensor};
use fused::Text;
pub use relative::RelativeScore;
use sentsh_runtime::threads;

use super::autograd::gradients;
use super::dropout::{dropout_factor, hash};
use super::{Cpu, Portable, build_indices, build_matrix, host};
use crate::Result;

/// The score of a key that a query cannot see.
const MASKED: f32 = -1e30;

/// The settings of one attention call.
#[derive(Clone, Copy)]
pub struct Attention<'a> {
    /// The index of each text's first token, followed by the total number of tokens.
    pub starts: &'a [usize],
    /// The number of heads.
    pub heads: usize,
    /// For local attention, how many positions away a token can see.
    pub max_distance: Option<usize>,
    /// In training, the rate and the seed of the dropout on p.
    pub dropout: Option<(f32, u32)>,
}

impl Attention<'_> {
    fn lengths(&self) -> impl Iterator<Item = usize> + Clone {
        self.starts.windows(2).map(|span| span[1] - span[0])
    }

    /// The rate and the seed of the dropout on the p of one text and head.
    fn dropout_of(&self, text: usize, head: usize) -> Option<(f32, u32)> {
        self.dropout.map(|(rate, seed)| (rate, hash(seed, (text * self.heads + head) as u32)))
    }

    /// Builds an output with `width` values for each token. `fill` is called for each text, with its rows of the output,
    /// which start as zeros.
    fn map_texts(
        self,
        input: &[f32],
        width: usize,
        fill: impl for<'t> Fn(Text<'t>, &'t mut [f32]) + Sync + Send,
    ) -> Vec<f32> {
        let tokens: usize = self.lengths().sum();
        let columns = input.len() / tokens;
        let mut output = vec![0.0; tokens * width];
        let mut rest = &mut output[..];
        let parts = self.lengths().map(|length| rest.split_off_mut(..length * width).expect("the lengths add up"));
        threads::map(parts.enumerate(), |(index, part)| {
            let input = &input[self.starts[index] * columns..self.starts[index + 1] * columns];
            fill(Text { settings: self, index, input, width: columns / 3 }, part);
        });
        output
    }
}

/// Self-attention.
pub trait AttentionOps {
    /// The output y of each token, with the heads concatenated.
    fn attention(&self, input: &Tensor, settings: Attention) -> Result<Tensor> {
        attend_portably(input, settings)
    }

    /// The gradient of the input in [`attention`](Self::attention). With dp = dropout(dy · vᵀ) and
    /// ds = p ∘ (dp − Σ p ∘ dp) / √head_size:  dq = ds · k,  dk = dsᵀ · q,  dv = dropout(p)ᵀ · dy.
    fn attention_backward(&self, input: &Tensor, settings: Attention, dy: &Tensor) -> Result<Tensor> {
        differentiate_portably(input, settings, dy)
    }

    /// [`attention`](Self::attention) with relative positions, over whole texts. `inputs` are the rows of the tokens, and a
    /// row for each offset between a query and a key, from −m to m. No text may be longer than m + 1.
    fn relative_attention(&self, inputs: [&Tensor; 2], kind: RelativeScore, settings: Attention) -> Result<Tensor> {
        relative::attend_portably(inputs, kind, settings)
    }

    /// The gradients of both inputs in [`relative_attention`](Self::relative_attention).
    fn relative_attention_backward(
        &self,
        inputs: [&Tensor; 2],
        kind: RelativeScore,
        settings: Attention,
        dy: &Tensor,
    ) -> Result<[Tensor; 2]> {
        gradients(inputs, dy, |inputs| relative::attend_portably(inputs, kind, settings))
    }
}

impl AttentionOps for Portable {}

impl AttentionOps for Cpu {
    fn attention(&self, input: &Tensor, settings: Attention) -> Result<Tensor> {
        let width = input.dim(1)? / 3;
        let y = settings.map_texts(&host::read(input)?, width, fused::forward);
        host::build(y, width)
    }

    fn attention_backward(&self, input: &Tensor, settings: Attention, dy: &Tensor) -> Result<Tensor> {
        let width = dy.dim(1)?;
        let dy = &*host::read(dy)?;
        let d_input = settings.map_texts(&host::read(input)?, 3 * width, |text, d_input| {
            let rows = settings.starts[text.index]..settings.starts[text.index + 1];
            fused::backward(text, &dy[rows.start * width..rows.end * width], d_input);
        });
        host::build(d_input, 3 * width)
    }

    fn relative_attention(&self, inputs: [&Tensor; 2], kind: RelativeScore, settings: Attention) -> Result<Tensor> {
        relative::forward(inputs, kind, settings)
    }

    fn relative_attention_backward(
        &self,
        inputs: [&Tensor; 2],
        kind: RelativeScore,
        settings: Attention,
        dy: &Tensor,
    ) -> Result<[Tensor; 2]> {
        relative::backward(inputs, kind, settings, dy)
    }
}

pub(crate) fn differentiate_portably(input: &Tensor, settings: Attention, dy: &Tensor) -> Result<Tensor> {
    gradients([input], dy, |[input]| attend_portably(input, settings)).map(|[d_input]| d_input)
}

pub(crate) fn attend_portably(input: &Tensor, settings: Attention) -> Result<Tensor> {
    attend_with_scores(input, settings, |q, k| Ok((q.matmul(&k.t()?)? / (q.dim(3)? as f64).sqrt())?))
}

/// Pads each text to the longest one by repeating its last token, and masks the padding. `compute_scores` is given the
/// queries and the keys, as texts × heads × tokens × head size.
fn attend_with_scores(
    input: &Tensor,
    settings: Attention,
    compute_scores: impl FnOnce(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let device = input.device();
    let texts = settings.starts.len() - 1;
    let longest = settings.lengths().max().unwrap_or(0);
    let heads = settings.heads;
    let head_size = input.dim(1)? / 3 / heads;

    let mut source_rows = Vec::new();
    let mut unpadded_rows = Vec::new();
    let mut mask = Vec::new();
    for (text, length) in settings.lengths().enumerate() {
        for position in 0..longest {
            source_rows.push((settings.starts[text] + position.min(length - 1)) as u32);
            mask.push(if position < length { 0.0 } else { MASKED });
        }
        unpadded_rows.extend((0..length).map(|position| (text * longest + position) as u32));
    }
    let mask = build_matrix(mask, longest, device)?.reshape((texts, 1, 1, longest))?;
    let padded = input.index_select(&build_indices(source_rows, device)?, 0)?;
    let padded = padded.reshape((texts, longest, 3 * heads, head_size))?.transpose(1, 2)?;
    let [q, k, v] = [0, 1, 2].map(|part| padded.narrow(1, part * heads, heads)?.contiguous());

    let mut scores = compute_scores(&q?, &k?)?.broadcast_add(&mask)?;
    if let Some(reach) = settings.max_distance {
        let distances = (0..longest * longest).map(|index| (index / longest).abs_diff(index % longest));
        let too_far = distances.map(|distance| if distance > reach { MASKED } else { 0.0 }).collect();
        scores = scores.broadcast_add(&build_matrix(too_far, longest, device)?)?;
    }
    let mut p = candle_nn::ops::softmax(&scores, D::Minus1)?;
    if settings.dropout.is_some() {
        p = (&p * build_matrix(padded_dropout_mask(settings, longest), longest, device)?.reshape(p.shape())?)?;
    }
    let y = p.matmul(&v?)?.transpose(1, 2)?.reshape((texts * longest, ()))?;
    Ok(y.index_select(&build_indices(unpadded_rows, device)?, 0)?)
}

/// The dropout factors, as a `longest` × `longest` matrix for each text and head.
fn padded_dropout_mask(settings: Attention, longest: usize) -> Vec<f32> {
    let mut masks = Vec::new();
    for (text, length) in settings.lengths().enumerate() {
        for head in 0..settings.heads {
            let (rate, seed) = settings.dropout_of(text, head).unwrap_or_default();
            let factor = dropout_factor(rate, seed);
            masks.extend((0..longest * longest).map(|index| factor(index / longest * length + index % longest)));
        }
    }
    masks
}
