//! Attention on the CPU, for one text.
//!
//! Queries are processed in blocks, with one query in each lane of up to three SIMD registers. The softmax over the keys
//! then needs no sums across lanes. In the functions here, `N` is the number of registers of a block.

use std::ops::Range;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use ndarray::{ArrayView2, s};
use pulp::Simd;

use super::strided::Strided;
use super::{Attention, MASKED};
use crate::matmul::{add_product, matrix, matrix_mut};
use crate::ops::dropout::dropout_factor;
use crate::simd::{CacheLine, kernel, kernel_exp};

/// The most registers of a block.
const MAX_REGISTERS: usize = 3;

/// One text of a batch.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub settings: Attention<'a>,
    /// Its position in the batch.
    pub index: usize,
    /// A row for each token, with its queries, keys and values.
    pub input: &'a [f32],
    /// The width of the output, which is a third of that of the input.
    pub width: usize,
}

/// Some queries of one head, and the keys that they can see.
struct Block<'a> {
    head: usize,
    /// The head's columns among the queries.
    columns: Range<usize>,
    queries: Range<usize>,
    keys: Range<usize>,
    /// Those keys and their values, each as a keys × head size matrix.
    key_matrix: Strided<'a>,
    value_matrix: Strided<'a>,
}

/// Memory for some rows of a block, with any instruction set.
struct Scratch(Vec<CacheLine>);

impl Scratch {
    fn new(rows: usize) -> Scratch {
        Scratch(vec![CacheLine::zeroed(); rows * MAX_REGISTERS])
    }

    #[inline(always)]
    fn rows<S: Simd, const N: usize>(&mut self, count: usize) -> &mut [[S::f32s; N]] {
        &mut cast_slice_mut::<_, S::f32s>(&mut self.0).as_chunks_mut().0[..count]
    }
}

/// The values of each row of a block.
#[inline(always)]
fn lanes_of<S: Simd, const N: usize>(rows: &mut [[S::f32s; N]]) -> impl Iterator<Item = &mut [f32]> {
    cast_slice_mut::<_, f32>(rows.as_flattened_mut()).chunks_exact_mut(N * S::F32_LANES)
}

impl Text<'_> {
    fn len(&self) -> usize {
        self.input.len() / (3 * self.width)
    }

    fn head_size(&self) -> usize {
        self.width / self.settings.heads
    }

    fn scale(&self) -> f32 {
        (self.head_size() as f32).sqrt().recip()
    }

    /// Calls `visit` with each block, for registers of this many `lanes`.
    #[inline(always)]
    fn for_each_block(&self, lanes: usize, mut visit: impl FnMut(&Block)) {
        let length = self.len();
        let head_size = self.head_size();
        let reach = self.settings.max_distance.unwrap_or(length).min(length);
        // In the input, the rows of one head are so far apart that they would push each other out of the CPU cache.
        let mut keys = vec![0.0; length * head_size];
        let mut values = vec![0.0; length * head_size];
        for head in 0..self.settings.heads {
            let columns = head * head_size..(head + 1) * head_size;
            let copies = keys.chunks_exact_mut(head_size).zip(values.chunks_exact_mut(head_size));
            for (row, (key, value)) in self.input.chunks_exact(3 * self.width).zip(copies) {
                key.copy_from_slice(&row[self.width..][columns.clone()]);
                value.copy_from_slice(&row[2 * self.width..][columns.clone()]);
            }
            for first in (0..length).step_by(MAX_REGISTERS * lanes) {
                let end = length.min(first + MAX_REGISTERS * lanes);
                let visible = first.saturating_sub(reach)..length.min(end + reach);
                let span = visible.start * head_size..visible.end * head_size;
                visit(&Block {
                    head,
                    columns: columns.clone(),
                    queries: first..end,
                    keys: visible,
                    key_matrix: Strided::row_major(&keys[span.clone()], head_size),
                    value_matrix: Strided::row_major(&values[span], head_size),
                });
            }
        }
    }

    /// Sets `p` to the attention weights, with a row for each key. `queries` is scratch memory.
    #[inline(always)]
    fn weights<S: Simd, const N: usize>(
        &self,
        simd: S,
        block: &Block,
        queries: &mut [[S::f32s; N]],
        p: &mut [[S::f32s; N]],
    ) {
        load_columns::<S, N>(queries, self.input, 3 * self.width, block, self.scale());
        block.key_matrix.multiply(simd, queries, p);
        if let Some(reach) = self.settings.max_distance {
            for (key, scores) in block.keys.clone().zip(lanes_of::<S, N>(p)) {
                for (query, score) in (block.queries.start..).zip(scores) {
                    *score = if query.abs_diff(key) > reach { MASKED } else { *score };
                }
            }
        }
        let mut highest = p[0];
        for scores in p.iter() {
            for n in 0..N {
                highest[n] = simd.max_f32s(highest[n], scores[n]);
            }
        }
        for scores in p.iter_mut() {
            for n in 0..N {
                scores[n] = simd.sub_f32s(scores[n], highest[n]);
            }
        }
        for score in cast_slice_mut::<_, f32>(p.as_flattened_mut()) {
            *score = kernel_exp::<S>(*score);
        }
        let mut totals = [simd.splat_f32s(0.0); N];
        for weights in p.iter() {
            for n in 0..N {
                totals[n] = simd.add_f32s(totals[n], weights[n]);
            }
        }
        for total in &mut totals {
            *total = simd.div_f32s(simd.splat_f32s(1.0), *total);
        }
        for weights in p {
            for n in 0..N {
                weights[n] = simd.mul_f32s(weights[n], totals[n]);
            }
        }
    }

    #[inline(always)]
    fn apply_dropout<S: Simd, const N: usize>(&self, block: &Block, p: &mut [[S::f32s; N]]) {
        let Some((rate, seed)) = self.settings.dropout_of(self.index, block.head) else { return };
        let factor = dropout_factor(rate, seed);
        let length = self.len() as u32;
        for (key, weights) in block.keys.clone().zip(lanes_of::<S, N>(p)) {
            for (query, weight) in (block.queries.start as u32..).zip(weights) {
                *weight *= factor(query.wrapping_mul(length).wrapping_add(key as u32) as usize);
            }
        }
    }

    #[inline(always)]
    fn forward<S: Simd, const N: usize>(&self, simd: S, block: &Block, [columns, p]: &mut [Scratch; 2], y: &mut [f32]) {
        let columns = columns.rows::<S, N>(self.head_size());
        let p = p.rows::<S, N>(block.keys.len());
        self.weights(simd, block, columns, p);
        self.apply_dropout::<S, N>(block, p);
        block.value_matrix.transposed().multiply(simd, p, columns);
        store_columns::<S, N>(columns, y, self.width, block);
    }

    #[inline(always)]
    fn backward<S: Simd, const N: usize>(
        &self,
        simd: S,
        block: &Block,
        [columns, p, ds]: &mut [Scratch; 3],
        dy: &[f32],
        d_input: &mut [f32],
    ) {
        let columns = columns.rows::<S, N>(self.head_size());
        let p = p.rows::<S, N>(block.keys.len());
        self.weights(simd, block, columns, p);

        // This starts as dp, and is overwritten with ds.
        let ds = ds.rows::<S, N>(block.keys.len());
        load_columns::<S, N>(columns, dy, self.width, block, 1.0);
        block.value_matrix.multiply(simd, columns, ds);
        self.apply_dropout::<S, N>(block, ds);
        let scale = simd.splat_f32s(self.scale());
        for n in 0..N {
            let mut weighted_sum = simd.splat_f32s(0.0);
            for (dp, p) in ds.iter().zip(&*p) {
                weighted_sum = simd.mul_add_e_f32s(dp[n], p[n], weighted_sum);
            }
            for (dp, p) in ds.iter_mut().zip(&*p) {
                dp[n] = simd.mul_f32s(simd.mul_f32s(scale, p[n]), simd.sub_f32s(dp[n], weighted_sum));
            }
        }

        block.key_matrix.transposed().multiply(simd, ds, columns);
        store_columns::<S, N>(columns, d_input, 3 * self.width, block);
        self.apply_dropout::<S, N>(block, p);
        let by_key = [ds, p].map(|rows| matrix(cast_slice(rows.as_flattened()), N * S::F32_LANES));
        add_key_and_value_gradients(*self, block, by_key, dy, d_input);
    }
}

kernel! {
    /// Writes the output of each token to `y`.
    pub fn forward<'a>(simd, text: Text<'a>, y: &'a mut [f32]) {
        let mut scratch = [text.head_size(), text.len()].map(Scratch::new);
        text.for_each_block(S::F32_LANES, #[inline(always)] |block| match block.queries.len().div_ceil(S::F32_LANES) {
            1 => text.forward::<S, 1>(simd, block, &mut scratch, y),
            2 => text.forward::<S, 2>(simd, block, &mut scratch, y),
            _ => text.forward::<S, MAX_REGISTERS>(simd, block, &mut scratch, y),
        });
    }
}

kernel! {
    /// Writes the gradient of the input to `d_input`, which must start as zeros.
    pub fn backward<'a>(simd, text: Text<'a>, dy: &'a [f32], d_input: &'a mut [f32]) {
        let mut scratch = [text.head_size(), text.len(), text.len()].map(Scratch::new);
        text.for_each_block(S::F32_LANES, #[inline(always)] |block| match block.queries.len().div_ceil(S::F32_LANES) {
            1 => text.backward::<S, 1>(simd, block, &mut scratch, dy, d_input),
            2 => text.backward::<S, 2>(simd, block, &mut scratch, dy, d_input),
            _ => text.backward::<S, MAX_REGISTERS>(simd, block, &mut scratch, dy, d_input),
        });
    }
}

/// dk += dsᵀ · q and dv += pᵀ · dy. `ds` and `p` are given as their transposes, with a row for each key.
fn add_key_and_value_gradients(
    text: Text,
    block: &Block,
    [ds, p]: [ArrayView2<f32>; 2],
    dy: &[f32],
    d_input: &mut [f32],
) {
    let mut d_input = matrix_mut(d_input, 3 * text.width);
    for (part, left, right) in [(1, ds, matrix(text.input, 3 * text.width)), (2, p, matrix(dy, text.width))] {
        let first = part * text.width + block.columns.start;
        add_product(
            d_input.slice_mut(s![block.keys.clone(), first..first + block.columns.len()]),
            left.slice(s![.., ..block.queries.len()]),
            right.slice(s![block.queries.clone(), block.columns.clone()]),
        );
    }
}

/// Copies the block's rows and columns of a matrix into a row for each column, times `scale`. Unused lanes become 0.
#[inline(always)]
fn load_columns<S: Simd, const N: usize>(
    columns: &mut [[S::f32s; N]],
    matrix: &[f32],
    width: usize,
    block: &Block,
    scale: f32,
) {
    let columns: &mut [f32] = cast_slice_mut(columns.as_flattened_mut());
    if block.queries.len() < N * S::F32_LANES {
        columns.fill(0.0);
    }
    for (lane, query) in block.queries.clone().enumerate().take(N * S::F32_LANES) {
        let row = &matrix[query * width..][block.columns.clone()];
        for (column, value) in columns.chunks_exact_mut(N * S::F32_LANES).zip(row) {
            column[lane] = scale * value;
        }
    }
}

/// The inverse of [`load_columns`].
#[inline(always)]
fn store_columns<S: Simd, const N: usize>(columns: &[[S::f32s; N]], matrix: &mut [f32], width: usize, block: &Block) {
    let columns: &[f32] = cast_slice(columns.as_flattened());
    for (lane, query) in block.queries.clone().enumerate().take(N * S::F32_LANES) {
        let row = &mut matrix[query * width..][block.columns.clone()];
        for (column, value) in columns.chunks_exact(N * S::F32_LANES).zip(row) {
            *value = column[lane];
        }
    }
}
