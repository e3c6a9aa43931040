//! Dense matrix products on the CPU.

use std::cell::RefCell;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use sentsh_runtime::threads;

use crate::simd::vectorised;
use crate::tiles::{self, Panel};

/// Below this many multiplications, a second thread costs more than it saves.
pub const MIN_WORK_PER_THREAD: usize = 1 << 20;

thread_local! {
    static PANEL: RefCell<Panel> = RefCell::default();
}

/// `out += a · b`. The rows of `out` must be contiguous, and so must either the rows or the columns of `b`.
///
/// A row of the result is bit-identical whatever the other rows of `a` are, and for any number of threads.
pub fn add_product(mut out: ArrayViewMut2<f32>, a: ArrayView2<f32>, b: ArrayView2<f32>) {
    assert!(a.ncols() == b.nrows() && out.dim() == (a.nrows(), b.ncols()), "the shapes of a product must agree");
    let thread_count = threads::threads_per_job().min(a.len() * b.ncols() / MIN_WORK_PER_THREAD + 1);
    if thread_count == 1 {
        return add_product_on_this_thread(out, a, b);
    }
    let panel_width = *tiles::PANEL_WIDTH;
    let panel_columns = b.ncols().div_ceil(panel_width);
    // Split by columns if they balance well between the threads, because each panel is then packed only once.
    if panel_columns >= 2 * thread_count || panel_columns.is_multiple_of(thread_count) {
        let tasks = out.axis_chunks_iter_mut(Axis(1), panel_width).zip(b.axis_chunks_iter(Axis(1), panel_width));
        threads::map(tasks, |(out, b)| add_product_on_this_thread(out, a, b));
    } else {
        let rows = a.nrows().div_ceil(thread_count).next_multiple_of(tiles::TILE_HEIGHT);
        let tasks = out.axis_chunks_iter_mut(Axis(0), rows).zip(a.axis_chunks_iter(Axis(0), rows));
        threads::map(tasks, |(out, a)| add_product_on_this_thread(out, a, b));
    }
}

fn add_product_on_this_thread(mut out: ArrayViewMut2<f32>, a: ArrayView2<f32>, b: ArrayView2<f32>) {
    PANEL.with_borrow_mut(|panel| {
        for ranges in tiles::panel_ranges(b) {
            panel.copy_from(b, ranges);
            panel.add_product(&mut out, a);
        }
    })
}

/// `a · b`, computed with [`add_product`].
pub fn product(a: ArrayView2<f32>, b: ArrayView2<f32>) -> Array2<f32> {
    let mut out = Array2::zeros((a.nrows(), b.ncols()));
    add_product(out.view_mut(), a, b);
    out
}

/// A right-hand matrix that is packed into panels once, for use in many small products.
pub struct Packed(Vec<Panel>);

impl Packed {
    /// Copies `b`, whose rows or columns must be contiguous.
    pub fn new(b: ArrayView2<f32>) -> Self {
        let panel = |ranges| {
            let mut panel = Panel::default();
            panel.copy_from(b, ranges);
            panel
        };
        Packed(tiles::panel_ranges(b).map(panel).collect())
    }

    /// [`add_product`] with this matrix, on one thread.
    pub fn add_product(&self, mut out: ArrayViewMut2<f32>, a: ArrayView2<f32>) {
        for panel in &self.0 {
            panel.add_product(&mut out, a);
        }
    }
}

/// A view of `values` as a row-major matrix with `width` columns.
pub fn matrix(values: &[f32], width: usize) -> ArrayView2<'_, f32> {
    ArrayView2::from_shape((values.len() / width, width), values).expect("the length is a multiple of the width")
}

/// A mutable view of `values` as a row-major matrix with `width` columns.
pub fn matrix_mut(values: &mut [f32], width: usize) -> ArrayViewMut2<'_, f32> {
    ArrayViewMut2::from_shape((values.len() / width, width), values).expect("the length is a multiple of the width")
}

/// The values of a row-major matrix, as a slice.
pub fn flat(matrix: &Array2<f32>) -> &[f32] {
    matrix.as_slice().expect("rows are contiguous")
}

/// The values of a row-major matrix, as a mutable slice.
pub fn flat_mut(matrix: &mut Array2<f32>) -> &mut [f32] {
    matrix.as_slice_mut().expect("rows are contiguous")
}

/// The transpose of a row-major matrix with `width` columns.
pub fn transposed<T: Copy + Default>(values: &[T], width: usize) -> Vec<T> {
    let mut out = vec![T::default(); values.len()];
    transpose_into(values, width, &mut out);
    out
}

/// Writes the transpose of a row-major matrix with `width` columns to `out`.
///
/// Interleaving a fixed number of rows is a loop that the compiler vectorises. The last block of rows overlaps the
/// previous one.
pub fn transpose_into<T: Copy + Default>(values: &[T], width: usize, out: &mut [T]) {
    const BLOCK: usize = 8;
    let height = values.len() / width;
    if height < BLOCK {
        for (index, value) in values.iter().enumerate() {
            out[index % width * height + index / width] = *value;
        }
        return;
    }
    let mut interleaved = vec![[T::default(); BLOCK]; width];
    vectorised! {
        let interleaved = &mut interleaved[..width];
        for top in (0..height).step_by(BLOCK) {
            let top = top.min(height - BLOCK);
            let rows: [&[T]; BLOCK] = std::array::from_fn(|row| &values[(top + row) * width..][..width]);
            for column in 0..width {
                for row in 0..BLOCK {
                    interleaved[column][row] = rows[row][column];
                }
            }
            for (out, column) in out.chunks_exact_mut(height).zip(&*interleaved) {
                out[top..top + BLOCK].copy_from_slice(column);
            }
        }
    }
}

/// `values` as an owned matrix, in row-major order. They must fill `shape`.
pub fn into_matrix(shape: (usize, usize), values: Vec<f32>) -> Array2<f32> {
    Array2::from_shape_vec(shape, values).expect("the values fill the shape")
}

#[cfg(test)]
mod tests {
    use ndarray::s;
    use sentsh_runtime::random;

    use super::*;

    #[test]
    fn matches_ndarray_and_a_row_does_not_depend_on_its_batch() {
        let matrix = |rows: usize, columns: usize| {
            let values = random::uniform(&mut random::stream(rows as u64, "test", columns as u64), rows * columns, 1.0);
            Array2::from_shape_vec((rows, columns), values).unwrap()
        };
        for (m, k, n) in [(1, 1, 1), (5, 1, 7), (7, 33, 1), (9, 17, 33), (14, 400, 50), (50, 800, 131), (40, 99, 300)] {
            let a = matrix(m, k);
            let b = matrix(k, n);
            let a_transposed = matrix(k, m);
            let b_transposed = matrix(n, k);
            for (a, b) in [(a.view(), b.view()), (a.view(), b_transposed.t()), (a_transposed.t(), b.view())] {
                let mut out = Array2::ones((m, n));
                let mut single_row = Array2::ones((1, n));
                add_product(out.view_mut(), a, b);
                assert!((a.dot(&b) + 1.0 - &out).iter().all(|error| error.abs() < 1e-4), "{m} by {k} by {n}");
                Packed::new(b).add_product(single_row.view_mut(), a.slice(s![m - 1.., ..]));
                assert_eq!(single_row.row(0), out.row(m - 1));
            }
        }
    }
}
