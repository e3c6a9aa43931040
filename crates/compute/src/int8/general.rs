//! The product of any two 32-bit matrices, computed in 8 bits.
//!
//! The left matrix gets a scale for each row and the right one for each column. These scales belong to the dimensions
//! that are not summed over, so they can be applied after the integer sums.

use std::ops::Range;

use ndarray::ArrayView2;

use super::columns::ColumnStatistics;
use super::kernels::Kernel;
use super::left::Left;
use super::product::{Threads, product};
use super::right::Right;
use super::{Epilogue, MAX_TERMS, WeightRange};

/// If a matrix has fewer rows or columns, quantising the other one takes longer than a product in 32 bits.
const MIN_SIDE: usize = 48;

/// A right-hand matrix that is quantised once, for use in any number of products.
pub struct Quantised {
    right: Right,
    zeros: Vec<f32>,
}

impl Quantised {
    /// Quantises `b`, whose rows or columns must be contiguous. It will multiply `rows` rows in all. The result is
    /// `None` if that is faster in 32 bits, or if a sum could overflow.
    pub fn new(b: ArrayView2<f32>, rows: usize) -> Option<Self> {
        let is_suitable = rows.min(b.nrows()).min(b.ncols()) >= MIN_SIDE && b.nrows() <= MAX_TERMS;
        is_suitable.then(|| Self::of_any_size(b))
    }

    pub(super) fn of_any_size(b: ArrayView2<f32>) -> Self {
        let right = match b.t().to_slice() {
            Some(columns) => Right::of_transpose(columns, b.nrows()),
            None => Right::new(b, None, WeightRange::Full),
        };
        Quantised { right, zeros: vec![0.0; b.ncols()] }
    }

    /// `a` · this matrix + `bias`, in row-major order. Either the rows or the columns of `a` must be contiguous.
    pub fn multiply(&self, a: ArrayView2<f32>, bias: Option<&[f32]>, threads: Threads) -> Vec<f32> {
        let kernel = Kernel::fastest();
        let bias = bias.unwrap_or(&self.zeros);
        let (height, width) = a.dim();
        if let Some(values) = a.to_slice() {
            let quantise = |rows: Range<usize>| {
                (Left::new(kernel, &values[rows.start * width..rows.end * width], width, None), 0..rows.len())
            };
            return product(height, quantise, &self.right, bias, Epilogue::None, threads);
        }
        let left = Left::of_transpose(kernel, a.t(), &ColumnStatistics::new(a.t(), None));
        product(height, |rows| (&left, rows), &self.right, bias, Epilogue::None, threads)
    }
}
