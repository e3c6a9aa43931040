//! Attention whose scores depend on the offset i − j between the query i and the key j.
//!
//! A second input, `offsets`, has a row for each offset from −m to m. m is at least the length of the longest text minus 1.
//! The rows that a text does not need do not affect its output.

use std::ops::Range;

use candle_core::Tensor;
use ndarray::{Array2, ArrayView2, Axis, Zip, s};
use sentsh_runtime::threads;

use super::{Attention, attend_with_scores};
use crate::Result;
use crate::matmul::{add_product, flat, flat_mut, matrix, matrix_mut, product};
use crate::ops::dropout::dropout_factor;
use crate::ops::{build_indices, host};
use crate::simd::{add_scaled, softmax};

/// How the row r of `offsets` for i − j enters the score s of one head.
#[derive(Clone, Copy, PartialEq)]
pub enum RelativeScore {
    /// r has a bias for each head: s = qᵢ · kⱼ / √head_size + r.
    Bias,
    /// r has the layout of a token's row, with a query qᵣ and a key kᵣ: s = (qᵢ · kⱼ + qᵢ · kᵣ + qᵣ · kⱼ) / √(3 · head_size).
    Disentangled,
}

impl RelativeScore {
    fn get_scale(self, head_size: usize) -> f32 {
        let term_count = if self == RelativeScore::Disentangled { 3 } else { 1 };
        ((term_count * head_size) as f32).sqrt().recip()
    }
}

pub(super) fn attend_portably(
    [input, offsets]: [&Tensor; 2],
    kind: RelativeScore,
    settings: Attention,
) -> Result<Tensor> {
    attend_with_scores(input, settings, |q, k| {
        let (texts, heads, length, head_size) = q.dims4()?;
        let offset_count = offsets.dim(0)?;
        // For each pair (i, j), its row of `offsets` plus the start of the row `select(i, j)` in a tokens × offsets matrix.
        let index_pairs = |select: fn(usize, usize) -> usize| {
            let pairs = (0..length).flat_map(|i| (0..length).map(move |j| (i, j)));
            build_indices(
                pairs.map(|(i, j)| (select(i, j) * offset_count + offset_count / 2 + i - j) as u32),
                q.device(),
            )
        };
        let scale = f64::from(kind.get_scale(head_size));
        let mut scores = q.matmul(&k.t()?)?;
        if kind == RelativeScore::Bias {
            let biases = offsets.index_select(&index_pairs(|_, _| 0)?, 0)?.t()?.reshape((1, heads, length, length))?;
            return Ok((scores * scale)?.broadcast_add(&biases)?);
        }
        let by_head = offsets.reshape((offset_count, 3 * heads, head_size))?.permute((1, 2, 0))?;
        for (tokens, first_head, indices) in [(q, heads, index_pairs(|i, _| i)?), (k, 0, index_pairs(|_, j| j)?)] {
            let right = by_head.narrow(0, first_head, heads)?.broadcast_left(texts)?.contiguous()?;
            let terms = tokens.matmul(&right)?.flatten_from(2)?.index_select(&indices, 2)?;
            scores = (scores + terms.reshape((texts, heads, length, length))?)?;
        }
        Ok((scores * scale)?)
    })
}

/// One head of one text, on the CPU.
struct Head<'a> {
    kind: RelativeScore,
    number: usize,
    /// Its columns among the queries, the keys and the values.
    columns: [Range<usize>; 3],
    tokens: ArrayView2<'a, f32>,
    /// The rows from −(length − 1) to length − 1.
    offsets: ArrayView2<'a, f32>,
    dropout: Option<(f32, u32)>,
}

fn select_columns<'a>(values: ArrayView2<'a, f32>, columns: &Range<usize>) -> ArrayView2<'a, f32> {
    values.slice_move(s![.., columns.clone()])
}

impl Head<'_> {
    /// The row of `offsets` for the query i and the key j.
    fn get_offset_row(&self, i: usize, j: usize) -> usize {
        self.tokens.nrows() - 1 + i - j
    }

    fn get_scale(&self) -> f32 {
        self.kind.get_scale(self.columns[0].len())
    }

    /// The attention weights p, with a row for each query.
    fn compute_weights(&self) -> Array2<f32> {
        let [q, k, _] = self.columns.each_ref().map(|columns| select_columns(self.tokens, columns));
        let scale = self.get_scale();
        let mut p = product(q, k.t());
        if self.kind == RelativeScore::Bias {
            let biases = self.offsets.column(self.number);
            Zip::indexed(&mut p).for_each(|(i, j), score| *score = scale * *score + biases[self.get_offset_row(i, j)]);
        } else {
            let by_query = product(q, select_columns(self.offsets, &self.columns[1]).t());
            let by_key = product(k, select_columns(self.offsets, &self.columns[0]).t());
            Zip::indexed(&mut p).for_each(|(i, j), score| {
                let row = self.get_offset_row(i, j);
                *score = scale * (*score + by_query[(i, row)] + by_key[(j, row)]);
            });
        }
        softmax(flat_mut(&mut p), q.nrows());
        p
    }

    fn apply_dropout(&self, mut values: Array2<f32>) -> Array2<f32> {
        if let Some((rate, seed)) = self.dropout {
            let factor = dropout_factor(rate, seed);
            flat_mut(&mut values).iter_mut().enumerate().for_each(|(index, value)| *value *= factor(index));
        }
        values
    }

    /// Adds this head's gradients to `d_tokens` and `d_offsets`, which have the shapes of its inputs.
    fn add_gradients(&self, dy: ArrayView2<f32>, d_tokens: &mut Array2<f32>, d_offsets: &mut Array2<f32>) {
        let [q, k, v] = self.columns.each_ref().map(|columns| select_columns(self.tokens, columns));
        let dy = select_columns(dy, &self.columns[0]);
        let add = |sum: &mut Array2<f32>, part: usize, left: ArrayView2<f32>, right: ArrayView2<f32>| {
            add_product(sum.slice_mut(s![.., self.columns[part].clone()]), left, right);
        };
        let p = self.compute_weights();
        // ds = p ∘ (dp − Σ p ∘ dp).
        let mut ds = self.apply_dropout(product(dy, v.t())) * &p;
        ds -= &(&p * &ds.sum_axis(Axis(1)).insert_axis(Axis(1)));
        add(d_tokens, 2, self.apply_dropout(p).t(), dy);
        if self.kind == RelativeScore::Bias {
            ds.indexed_iter().for_each(|((i, j), ds)| d_offsets[(self.get_offset_row(i, j), self.number)] += ds);
        }
        ds *= self.get_scale();
        add(d_tokens, 0, ds.view(), k);
        add(d_tokens, 1, ds.t(), q);
        if self.kind == RelativeScore::Disentangled {
            // The tokens' queries (part 0) meet the offsets' keys (part 1), and their keys meet the offsets' queries.
            for (part, tokens) in [q, k].into_iter().enumerate() {
                let mut d_terms = Array2::zeros((tokens.nrows(), self.offsets.nrows()));
                ds.indexed_iter().for_each(|((i, j), &ds)| d_terms[([i, j][part], self.get_offset_row(i, j))] = ds);
                add(d_tokens, part, d_terms.view(), select_columns(self.offsets, &self.columns[1 - part]));
                add(d_offsets, 1 - part, d_terms.t(), tokens);
            }
        }
    }
}

/// The rows of `offsets` that a text of this `length` needs.
fn find_offset_rows(offsets: ArrayView2<f32>, length: usize) -> Range<usize> {
    offsets.nrows() / 2 + 1 - length..offsets.nrows() / 2 + length
}

fn list_heads<'a>(
    tokens: ArrayView2<'a, f32>,
    offsets: ArrayView2<'a, f32>,
    kind: RelativeScore,
    settings: Attention<'a>,
    text: usize,
) -> impl Iterator<Item = Head<'a>> {
    let head_size = tokens.ncols() / 3 / settings.heads;
    let offsets = offsets.slice_move(s![find_offset_rows(offsets, tokens.nrows()), ..]);
    (0..settings.heads).map(move |number| {
        let starts = [0, 1, 2].map(|part| (part * settings.heads + number) * head_size);
        let columns = starts.map(|start| start..start + head_size);
        Head { kind, number, columns, tokens, offsets, dropout: settings.dropout_of(text, number) }
    })
}

pub(super) fn forward([input, offsets]: [&Tensor; 2], kind: RelativeScore, settings: Attention) -> Result<Tensor> {
    let width = input.dim(1)? / 3;
    let offset_values = host::read(offsets)?;
    let offsets = matrix(&offset_values, offsets.dim(1)?);
    let y = settings.map_texts(&host::read(input)?, width, |text, y| {
        for head in list_heads(matrix(text.input, 3 * width), offsets.view(), kind, settings, text.index) {
            let p = head.apply_dropout(head.compute_weights());
            let y = matrix_mut(y, width).slice_move(s![.., head.columns[0].clone()]);
            add_product(y, p.view(), select_columns(head.tokens, &head.columns[2]));
        }
    });
    host::build(y, width)
}

pub(super) fn backward(
    [input, offsets]: [&Tensor; 2],
    kind: RelativeScore,
    settings: Attention,
    dy: &Tensor,
) -> Result<[Tensor; 2]> {
    let (width, offset_width) = (dy.dim(1)?, offsets.dim(1)?);
    let [input, offsets, dy] = [host::read(input)?, host::read(offsets)?, host::read(dy)?];
    let (input, offsets, dy) = (matrix(&input, 3 * width), matrix(&offsets, offset_width), matrix(&dy, width));
    let of_texts = threads::map(settings.starts.windows(2).enumerate(), |(text, span)| {
        let [tokens, dy] = [input, dy].map(|values| values.slice_move(s![span[0]..span[1], ..]));
        let mut d_tokens = Array2::zeros(tokens.dim());
        let mut d_offsets = Array2::zeros((2 * tokens.nrows() - 1, offset_width));
        for head in list_heads(tokens, offsets, kind, settings, text) {
            head.add_gradients(dy, &mut d_tokens, &mut d_offsets);
        }
        (d_tokens, d_offsets)
    });
    let mut d_input = Vec::with_capacity(input.len());
    let mut d_offsets = vec![0.0; offsets.len()];
    for (d_tokens, d_rows) in of_texts {
        d_input.extend_from_slice(flat(&d_tokens));
        let first_row = find_offset_rows(offsets, d_tokens.nrows()).start;
        add_scaled(&mut d_offsets[first_row * offset_width..][..d_rows.len()], 1.0, flat(&d_rows));
    }
    Ok([host::build(d_input, 3 * width)?, host::build(d_offsets, offset_width)?])
}
