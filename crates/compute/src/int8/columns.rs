//! Statistics and quantisation of the columns of a row-major matrix. Both work on whole rows, so they are vectorised.

use ndarray::ArrayView2;

use super::kernels::{GROUP, Group};
use super::round_to_i8;
use crate::simd::vectorised;

/// The lowest value, the highest value and the mean of each column.
pub struct ColumnStatistics {
    pub lowest: Vec<f32>,
    pub highest: Vec<f32>,
    pub means: Vec<f32>,
}

impl ColumnStatistics {
    /// Measures `matrix`, after each of its rows is multiplied by its factor.
    pub fn new(matrix: ArrayView2<f32>, row_factors: Option<&[f32]>) -> Self {
        let (height, width) = matrix.dim();
        let mut lowest = vec![f32::INFINITY; width];
        let mut highest = vec![f32::NEG_INFINITY; width];
        let mut means = vec![0.0; width];
        let share = (height as f32).recip();
        vectorised! {
            for first in (0..height).step_by(GROUP) {
                let (rows, factors) = group_of_rows(matrix, first, row_factors);
                let count = GROUP.min(height - first);
                let shares: [f32; GROUP] = std::array::from_fn(|row| if row < count { share } else { 0.0 });
                let statistics = [&mut lowest[..width], &mut highest[..width], &mut means[..width]];
                update_statistics(rows, factors, shares, statistics);
            }
        }
        ColumnStatistics { lowest, highest, means }
    }

    /// For each column, the largest distance of a value from its centre.
    pub fn reaches(&self, centres: &[f32]) -> Vec<f32> {
        let ranges = self.lowest.iter().zip(&self.highest);
        ranges.zip(centres).map(|((lowest, highest), centre)| (highest - centre).max(centre - lowest)).collect()
    }
}

#[inline(always)]
fn update_statistics(
    rows: [&[f32]; GROUP],
    factors: [f32; GROUP],
    shares: [f32; GROUP],
    [lowest, highest, means]: [&mut [f32]; 3],
) {
    let width = lowest.len();
    let [a, b, c, d] = rows;
    let rows = [&a[..width], &b[..width], &c[..width], &d[..width]];
    let highest = &mut highest[..width];
    let means = &mut means[..width];
    for column in 0..width {
        let mut low = lowest[column];
        let mut high = highest[column];
        let mut mean = means[column];
        for row in 0..GROUP {
            let value = rows[row][column] * factors[row];
            low = if value < low { value } else { low };
            high = if value > high { value } else { high };
            mean += value * shares[row];
        }
        lowest[column] = low;
        highest[column] = high;
        means[column] = mean;
    }
}

/// The rows of the group that starts at row `first`, and their factors. Rows past the end repeat the last row.
#[inline(always)]
pub fn group_of_rows<'a>(
    matrix: ArrayView2<'a, f32>,
    first: usize,
    row_factors: Option<&[f32]>,
) -> ([&'a [f32]; GROUP], [f32; GROUP]) {
    let mut rows = [&[][..]; GROUP];
    let mut factors = [1.0; GROUP];
    for offset in 0..GROUP {
        let row = (first + offset).min(matrix.nrows() - 1);
        rows[offset] = matrix.index_axis_move(ndarray::Axis(0), row).to_slice().expect("rows are contiguous");
        if let Some(row_factors) = row_factors {
            factors[offset] = row_factors[row];
        }
    }
    (rows, factors)
}

/// Sets each of `groups` to one column of `rows`. `level` is given a row, a column and the value there, and returns a
/// number from −127 to 127. `offset` is added after rounding.
#[inline(always)]
pub fn quantise_group(
    rows: [&[f32]; GROUP],
    groups: &mut [Group],
    offset: u8,
    level: impl Fn(usize, usize, f32) -> f32,
) {
    let width = groups.len();
    let [a, b, c, d] = rows;
    let rows = [&a[..width], &b[..width], &c[..width], &d[..width]];
    for column in 0..width {
        // Building the group as one 32-bit word needs no shuffles between SIMD lanes.
        let mut word = 0;
        for (row, values) in rows.iter().enumerate() {
            let byte = round_to_i8(level(row, column, values[column])).wrapping_add_unsigned(offset);
            word |= u32::from(byte as u8) << (8 * row);
        }
        groups[column] = bytemuck::cast(word.to_le());
    }
}
