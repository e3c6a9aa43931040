//! The kernel of every dense matrix product.
//!
//! For `a · b`, a block of `b` is copied into a *panel* that stays in the CPU cache. A *tile* of the result, a few rows
//! high and one panel wide, is then accumulated in SIMD registers.
//!
//! Each element is summed in one fixed order for all shapes, which general-purpose libraries do not guarantee. So a
//! text gets bit-identical results in any batch, and a product may be split anywhere between threads.

use std::ops::Range;
use std::sync::LazyLock;

use bytemuck::Zeroable;
use ndarray::{ArrayView2, ArrayViewMut2, s};
use pulp::Simd;

use crate::simd::{CacheLine, kernel};

/// The maximum number of rows of a tile.
pub(super) const TILE_HEIGHT: usize = 6;
/// The maximum number of rows of a panel.
const PANEL_HEIGHT: usize = 384;

/// The maximum number of columns of a panel or a tile. It depends on the instruction set.
pub(super) static PANEL_WIDTH: LazyLock<usize> = LazyLock::new(|| {
    kernel! {
        fn measure<'a>(_simd, width: &'a mut usize) {
            *width = S::F32_LANES * if S::REGISTER_COUNT >= 32 { 4 } else { 2 };
        }
    }
    let mut width = 0;
    measure(&mut width);
    width
});

/// A block of the right-hand matrix, with each row padded to whole registers.
#[derive(Default)]
pub(super) struct Panel {
    rows: Range<usize>,
    columns: Range<usize>,
    lines: Vec<CacheLine>,
}

/// The rows and columns of each panel of `b`, in the order in which they must be multiplied.
pub(super) fn panel_ranges(b: ArrayView2<f32>) -> impl Iterator<Item = [Range<usize>; 2]> + use<> {
    let split =
        |length: usize, step: usize| (0..length).step_by(step).map(move |start| start..length.min(start + step));
    let (height, width) = b.dim();
    split(width, *PANEL_WIDTH)
        .flat_map(move |columns| split(height, PANEL_HEIGHT).map(move |rows| [rows, columns.clone()]))
}

impl Panel {
    /// Copies the block of `b` at one of its [`panel_ranges`].
    pub fn copy_from(&mut self, b: ArrayView2<f32>, [rows, columns]: [Range<usize>; 2]) {
        pack(&mut self.lines, b.slice(s![rows.clone(), columns.clone()]));
        self.rows = rows;
        self.columns = columns;
    }

    /// Adds this panel's part of `a · b` to `out`, whose rows are contiguous.
    pub fn add_product(&self, out: &mut ArrayViewMut2<f32>, a: ArrayView2<f32>) {
        multiply(out.view_mut(), a.view(), self);
    }
}

kernel! {
    fn pack<'a>(simd, lines: &'a mut Vec<CacheLine>, b: ArrayView2<'a, f32>) {
        let width = b.ncols().next_multiple_of(S::F32_LANES);
        lines.resize((b.nrows() * width).div_ceil(CacheLine::FLOATS), CacheLine::zeroed());
        let panel: &mut [f32] = bytemuck::cast_slice_mut(lines);
        if b.row(0).is_standard_layout() {
            for (target, source) in panel.chunks_exact_mut(width).zip(b.rows()) {
                let (head, tail) = S::as_simd_f32s(source.to_slice().expect("rows are contiguous"));
                let target = S::as_mut_simd_f32s(target).0;
                for (target, source) in target.iter_mut().zip(head) {
                    *target = *source;
                }
                if !tail.is_empty() {
                    target[head.len()] = simd.partial_load_f32s(tail);
                }
            }
            return;
        }
        // `b` is column-major. Each column is read one cache line at a time.
        for (block, panel) in panel.chunks_mut(CacheLine::FLOATS * width).enumerate() {
            if b.ncols() < width {
                panel.fill(0.0);
            }
            for column in 0..b.ncols().min(width) {
                let source = &b.column(column).to_slice().expect("columns are contiguous")[block * CacheLine::FLOATS..];
                for (row, value) in panel.chunks_exact_mut(width).zip(source) {
                    row[column] = *value;
                }
            }
        }
    }
}

kernel! {
    fn multiply<'a>(simd, out: ArrayViewMut2<'a, f32>, a: ArrayView2<'a, f32>, panel: &'a Panel) {
        assert!(out.nrows() == a.nrows() && panel.rows.end <= a.ncols(), "the shapes of a product must agree");
        match panel.columns.len().div_ceil(S::F32_LANES) {
            1 => multiply_panel::<S, 1>(simd, out, a, panel),
            3 if S::REGISTER_COUNT >= 32 => multiply_panel::<S, 3>(simd, out, a, panel),
            4 if S::REGISTER_COUNT >= 32 => multiply_panel::<S, 4>(simd, out, a, panel),
            _ => multiply_panel::<S, 2>(simd, out, a, panel),
        }
    }
}

/// Multiplies by a panel that is `N` registers wide.
#[inline(always)]
fn multiply_panel<S: Simd, const N: usize>(simd: S, mut out: ArrayViewMut2<f32>, a: ArrayView2<f32>, panel: &Panel) {
    let mut first_row = 0;
    while first_row < a.nrows() {
        first_row += match a.nrows() - first_row {
            1 | 2 => multiply_tile::<S, 2, N>(simd, &mut out, a, first_row, panel),
            3 | 4 | 7 | 8 => multiply_tile::<S, 4, N>(simd, &mut out, a, first_row, panel),
            _ => multiply_tile::<S, TILE_HEIGHT, N>(simd, &mut out, a, first_row, panel),
        };
    }
}

/// Multiplies `R` rows of `a`, starting at `first_row`, and returns `R`. Rows past the end of `a` are computed from its
/// last row and then discarded.
#[inline(always)]
fn multiply_tile<S: Simd, const R: usize, const N: usize>(
    simd: S,
    out: &mut ArrayViewMut2<f32>,
    a: ArrayView2<f32>,
    first_row: usize,
    panel: &Panel,
) -> usize {
    let registers: &[S::f32s] = bytemuck::cast_slice(&panel.lines);
    let rows: [usize; R] = std::array::from_fn(|row| (first_row + row).min(a.nrows() - 1));
    let mut sums = [[simd.splat_f32s(0.0); N]; R];
    for (b, column) in registers.as_chunks::<N>().0[..panel.rows.len()].iter().zip(panel.rows.start..) {
        for row in 0..R {
            // SAFETY: `rows` are rows of `a`, and `multiply` has checked that the panel's rows are columns of `a`.
            let a = simd.splat_f32s(unsafe { *a.uget([rows[row], column]) });
            for n in 0..N {
                sums[row][n] = simd.mul_add_e_f32s(a, b[n], sums[row][n]);
            }
        }
    }
    for (row, sums) in (first_row..a.nrows()).zip(&sums) {
        let out = &mut out.row_mut(row).into_slice().expect("rows are contiguous")[panel.columns.clone()];
        let (head, tail) = S::as_mut_simd_f32s(out);
        for (out, &sum) in head.iter_mut().zip(sums) {
            *out = simd.add_f32s(*out, sum);
        }
        if !tail.is_empty() {
            simd.partial_store_f32s(tail, simd.add_f32s(simd.partial_load_f32s(tail), sums[N - 1]));
        }
    }
    R
}
