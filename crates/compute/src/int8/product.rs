//! The product of two 8-bit matrices, and the work that is fused into its output.

use std::borrow::Borrow;
use std::mem::MaybeUninit;
use std::ops::Range;

use sentsh_runtime::threads;

use super::kernels::{Operands, PANEL_WIDTH, TILE_HEIGHT};
use super::left::Left;
use super::right::Right;
use crate::simd::vectorised;

/// The most bytes of the left matrix that one task multiplies. They stay in the CPU cache while the panels pass by.
const MAX_TASK_BYTES: usize = 600 << 10;
/// With fewer rows, a task would spend more time on reading the right matrix than on multiplying.
const MIN_TASK_ROWS: usize = 8 * TILE_HEIGHT;

/// What is done to each output while it is still in the CPU cache.
#[derive(Clone, Copy)]
pub enum Epilogue<'a> {
    /// Nothing.
    None,
    /// The GELU activation.
    Gelu,
    /// This matrix, which has the shape of the output, is added.
    Add(&'a [f32]),
}

/// How many threads a product may use.
#[derive(Clone, Copy)]
pub enum Threads {
    /// One, because the caller already runs several batches at the same time.
    One,
    /// As many as there are idle cores.
    Idle,
}

/// left · `right` + `bias` in row-major order, where left has `height` rows.
///
/// `quantise` is given a range of rows. It returns a left matrix that holds them, and their range in that matrix.
pub fn product<L: Borrow<Left>>(
    height: usize,
    quantise: impl Fn(Range<usize>) -> (L, Range<usize>) + Sync + Send,
    right: &Right,
    bias: &[f32],
    epilogue: Epilogue,
    threads: Threads,
) -> Vec<f32> {
    let width = right.width();
    let parallel_tasks = match threads {
        Threads::One => 1,
        Threads::Idle => threads::threads_per_job(),
    };
    let tasks = (height * right.height).div_ceil(MAX_TASK_BYTES).max(1).next_multiple_of(parallel_tasks);
    let task_rows = height.div_ceil(tasks).max(MIN_TASK_ROWS).next_multiple_of(TILE_HEIGHT);
    // Filling the output with zeros first would take a twentieth of the time.
    let mut y = Vec::with_capacity(height * width);
    let parts = y.spare_capacity_mut()[..height * width].chunks_mut(task_rows * width).enumerate();
    let run = |(task, out): (usize, &mut [MaybeUninit<f32>])| {
        let first = task * task_rows;
        let (left, rows) = quantise(first..first + out.len() / width);
        let epilogue = match epilogue {
            Epilogue::Add(other) => Epilogue::Add(&other[first * width..]),
            other => other,
        };
        multiply(left.borrow(), rows, right, bias, epilogue, out);
    };
    if parallel_tasks == 1 {
        parts.for_each(run);
    } else {
        threads::map(parts, run);
    }
    // SAFETY: the tasks cover all rows, and `multiply` writes every value of its part.
    unsafe { y.set_len(height * width) };
    y
}

/// Writes all of `out`, which has a row for each of the given rows of `left`.
fn multiply(
    left: &Left,
    rows: Range<usize>,
    right: &Right,
    bias: &[f32],
    epilogue: Epilogue,
    out: &mut [MaybeUninit<f32>],
) {
    let outputs = right.width();
    assert_eq!(out.len(), rows.len() * outputs, "the output must have a value for each row and column");
    let mut sums = [[0; PANEL_WIDTH]; TILE_HEIGHT];
    vectorised! {
        for (index, panel) in right.panels.iter().enumerate() {
            let first_column = index * PANEL_WIDTH;
            let width = PANEL_WIDTH.min(outputs - first_column);
            let weight_scales = &panel.scales[..width];
            let bias = &bias[first_column..][..width];
            let float_sums = panel.level_sums.map(|sum| sum as f32);
            let next_panel = right.panels.get(index + 1).unwrap_or(panel);
            for (tile, first_row) in rows.clone().step_by(TILE_HEIGHT).enumerate() {
                let operands = Operands {
                    rows: left.tile(first_row),
                    panel: &panel.blocks,
                    level_sums: &panel.level_sums,
                    prefetch: (&next_panel.blocks, tile),
                };
                left.kernel.multiply(&operands, &mut sums);
                for (row, sums) in (first_row..rows.end).zip(&sums) {
                    let scale = left.scales[row];
                    let centre = left.centres[row];
                    let value = |column: usize| {
                        let sum = (sums[column] as f32).mul_add(scale, centre * float_sums[column]);
                        sum.mul_add(weight_scales[column], bias[column])
                    };
                    let start = (row - rows.start) * outputs + first_column;
                    let out = &mut out[start..][..width];
                    match epilogue {
                        Epilogue::None => fill(out, value),
                        Epilogue::Gelu => fill(out, |column| approximate_gelu(value(column))),
                        Epilogue::Add(other) => {
                            let other = &other[start..][..width];
                            fill(out, |column| value(column) + other[column]);
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "with a range, the compiler removes the bounds checks inside `value`")]
fn fill(out: &mut [MaybeUninit<f32>], value: impl Fn(usize) -> f32) {
    for index in 0..out.len() {
        out[index].write(value(index));
    }
}

/// x · Φ(x), with a polynomial for Φ. The error is below 3e-4, which is far less than that of quantisation.
#[inline(always)]
pub(super) fn approximate_gelu(x: f32) -> f32 {
    const COEFFICIENTS: [f32; 7] =
        [9.708_063e-8, -3.488_326_7e-6, 7.279_916e-5, -9.928_852e-4, 9.457_903e-3, -6.581_056e-2, 0.398_631_78];
    let clamped = if x < -4.0 { -4.0 } else { x };
    let square = clamped * clamped;
    let mut series = -1.180_792_2e-9_f32;
    for coefficient in COEFFICIENTS {
        series = series.mul_add(square, coefficient);
    }
    let product = clamped * clamped.mul_add(series, 0.5);
    // The polynomial holds from −4 to 4. Above that, Φ is 1.
    if x > 4.0 { x } else { product }
}
