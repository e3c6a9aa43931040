//! The left matrix of an 8-bit product.

use ndarray::{ArrayView2, Axis};

use super::columns::{ColumnStatistics, group_of_rows, quantise_group};
use super::kernels::{GROUP, Group, Kernel, TILE_HEIGHT};
use super::{round_to_i8, scale_for};
use crate::matmul::transposed;
use crate::simd::{range, vectorised};

/// How each column is changed before it is quantised: x · factor + shift.
pub struct Smoothing {
    pub factors: Vec<f32>,
    pub shifts: Vec<f32>,
}

/// A matrix whose rows are each centre + scale · levels, for one kernel.
pub struct Left {
    pub kernel: Kernel,
    /// The number of groups in a row.
    pub groups: usize,
    /// Row-major, with each row padded to whole groups. The padding may have any value.
    levels: Vec<Group>,
    pub scales: Vec<f32>,
    pub centres: Vec<f32>,
}

impl Left {
    /// Quantises a row-major matrix with `width` columns.
    pub fn new(kernel: Kernel, values: &[f32], width: usize, smoothing: Option<&Smoothing>) -> Left {
        let groups = width.div_ceil(GROUP);
        let height = values.len() / width;
        let mut levels = vec![[0; GROUP]; height * groups];
        let mut scales = Vec::with_capacity(height);
        let mut centres = Vec::with_capacity(height);
        let mut smoothed = vec![0.0; width];
        vectorised! {
            for (mut row, levels) in values.chunks_exact(width).zip(levels.chunks_exact_mut(groups)) {
                if let Some(Smoothing { factors, shifts }) = smoothing {
                    for (((smoothed, value), &factor), &shift) in smoothed.iter_mut().zip(row).zip(factors).zip(shifts) {
                        *smoothed = value.mul_add(factor, shift);
                    }
                    row = &smoothed;
                }
                let (lowest, highest) = range(row);
                let centre = 0.5 * (highest + lowest);
                // The centre is rounded, so the two ends may not be equally far from it.
                let scale = scale_for((highest - centre).max(centre - lowest));
                let inverse = scale.recip();
                for (level, value) in levels.as_flattened_mut().iter_mut().zip(row) {
                    *level = round_to_i8((value - centre) * inverse).wrapping_add_unsigned(kernel.input_offset);
                }
                scales.push(scale);
                centres.push(centre);
            }
        }
        Left { kernel, groups, levels, scales, centres }
    }

    /// Quantises the transpose of `matrix`, which has these `statistics`.
    pub fn of_transpose(kernel: Kernel, matrix: ArrayView2<f32>, statistics: &ColumnStatistics) -> Left {
        let width = matrix.ncols();
        let groups = matrix.len_of(Axis(0)).div_ceil(GROUP);
        let ranges = statistics.lowest.iter().zip(&statistics.highest);
        let centres: Vec<f32> = ranges.map(|(lowest, highest)| 0.5 * (highest + lowest)).collect();
        let scales: Vec<f32> = statistics.reaches(&centres).into_iter().map(scale_for).collect();
        let inverses: Vec<f32> = scales.iter().map(|scale| scale.recip()).collect();
        let mut words = vec![0u32; groups * width];
        vectorised! {
            let centres = &centres[..width];
            let inverses = &inverses[..width];
            for (group, words) in words.chunks_exact_mut(width).enumerate() {
                let (rows, _) = group_of_rows(matrix, group * GROUP, None);
                let out = &mut bytemuck::cast_slice_mut(words)[..width];
                quantise_group(rows, out, kernel.input_offset, |_, column, x| (x - centres[column]) * inverses[column]);
            }
        }
        let levels = bytemuck::cast_slice(&transposed(&words, width)).to_vec();
        Left { kernel, groups, levels, scales, centres }
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.scales.len()
    }

    /// The tile that starts at row `first`. Rows past the end repeat the last row.
    #[inline(always)]
    pub fn tile(&self, first: usize) -> [&[Group]; TILE_HEIGHT] {
        let mut rows = [&[][..]; TILE_HEIGHT];
        for (offset, row) in rows.iter_mut().enumerate() {
            *row = &self.levels[(first + offset).min(self.height() - 1) * self.groups..][..self.groups];
        }
        rows
    }
}
