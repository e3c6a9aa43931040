//! Weights whose range is reduced, so that AVX2 can add four of their products in 16 bits.
//!
//! In each run of eight inputs, one 16-bit lane adds the products of inputs 0, 1, 4 and 5, and another those of 2, 3, 6
//! and 7. An unsigned input is at most 255. So a lane cannot overflow if its positive weights add up to at most 128, and
//! its negative weights to at least −128. For normally distributed weights, that is more exact than seven bits.

use ndarray::ArrayView2;

use super::MAX_LEVEL;
use super::columns::group_of_rows;
use super::kernels::{Block, GROUP, Kernel};
use crate::simd::vectorised;

/// The largest magnitude of the sum of a lane's weights of one sign.
const MAX_LANE_SUM: i16 = 128;
/// The most that rounding a lane's four weights adds to that magnitude.
const MAX_ROUNDING: i16 = 2;

/// The levels that the weights of a layer may have.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WeightRange {
    /// Each weight is from −127 to 127.
    Full,
    /// Sums of neighbouring weights are limited too. This is less exact, and faster with AVX2.
    Reduced,
}

impl WeightRange {
    /// The ranges that are useful on this CPU, the fastest first.
    pub fn list_useful() -> &'static [WeightRange] {
        match Kernel::for_reduced_weights() {
            Some(_) => &[WeightRange::Reduced, WeightRange::Full],
            None => &[WeightRange::Full],
        }
    }
}

/// For each column of `matrix`, the magnitude that must become the highest level for the weights to be reduced. Each row
/// is first multiplied by its factor.
pub fn measure_reaches(matrix: ArrayView2<f32>, row_factors: Option<&[f32]>) -> Vec<f32> {
    let (height, width) = matrix.dim();
    let mut reaches = vec![0.0; width];
    vectorised! {
        for first in (0..height).step_by(2 * GROUP) {
            let (low_rows, low_factors) = group_of_rows(matrix, first, row_factors);
            let (high_rows, high_factors) = group_of_rows(matrix, first + GROUP, row_factors);
            for lane in [0, 2] {
                let rows = [low_rows[lane], low_rows[lane + 1], high_rows[lane], high_rows[lane + 1]];
                let rows = rows.map(|row| &row[..width]);
                let factors = [low_factors[lane], low_factors[lane + 1], high_factors[lane], high_factors[lane + 1]];
                for (column, reach) in reaches[..width].iter_mut().enumerate() {
                    let (mut sum, mut magnitudes) = (0.0, 0.0);
                    for (row, factor) in rows.iter().zip(factors) {
                        sum += row[column] * factor;
                        magnitudes += (row[column] * factor).abs();
                    }
                    // This is the larger of the magnitudes of the positive and of the negative part.
                    let lane_sum = 0.5 * (magnitudes + f32::abs(sum));
                    *reach = if lane_sum > *reach { lane_sum } else { *reach };
                }
            }
        }
    }
    reaches.into_iter().map(|reach| reach * MAX_LEVEL / f32::from(MAX_LANE_SUM - MAX_ROUNDING)).collect()
}

/// Whether the kernel for reduced weights can multiply by a panel of these `blocks`.
pub fn is_reduced(blocks: &[Block]) -> bool {
    let (pairs, remainder) = blocks.as_chunks::<2>();
    let mut largest = 0;
    vectorised! {
        for [low, high] in pairs {
            let [low, high]: [&[i16]; 2] = [bytemuck::cast_slice(&low.0), bytemuck::cast_slice(&high.0)];
            for (low, high) in low.iter().zip(high) {
                // Each shift to the left and back extends the sign of one byte.
                let (a, b, c, d) = (low << 8 >> 8, low >> 8, high << 8 >> 8, high >> 8);
                largest = largest.max(a.abs() + b.abs() + c.abs() + d.abs() + (a + b + c + d).abs());
            }
        }
    }
    remainder.is_empty() && largest <= 2 * MAX_LANE_SUM
}
