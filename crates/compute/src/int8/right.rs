//! The right matrix of an 8-bit product.

use bytemuck::Zeroable;
use ndarray::{ArrayView2, Axis};
use sentsh_runtime::threads;

use super::columns::{ColumnStatistics, group_of_rows, quantise_group};
use super::kernels::{Block, GROUP, Group, Kernel, PANEL_WIDTH};
use super::{Int8Matrix, WeightRange, reduced, scale_for};
use crate::matmul::transpose_into;
use crate::simd::vectorised;

/// The number of panels that one task quantises. It reads their columns twice, so they should stay in the CPU cache.
const PANELS_PER_TASK: usize = 3;

/// A matrix whose columns are each scale · levels, packed for the kernels.
pub struct Right {
    /// The number of rows.
    pub height: usize,
    pub panels: Vec<Panel>,
}

/// Some neighbouring columns.
pub struct Panel {
    /// A block for each group of rows. The padding is zeros.
    pub blocks: Vec<Block>,
    /// The scale of each column, without padding.
    pub scales: Vec<f32>,
    /// The sum of each column's levels.
    pub level_sums: [i32; PANEL_WIDTH],
}

impl Right {
    /// Quantises `matrix`, after each of its rows is multiplied by its factor.
    pub fn new(matrix: ArrayView2<f32>, row_factors: Option<&[f32]>, range: WeightRange) -> Right {
        let parts = matrix.axis_chunks_iter(Axis(1), PANELS_PER_TASK * PANEL_WIDTH);
        let panels = threads::map(parts, |part| quantise_columns(part, row_factors, range));
        Right { height: matrix.nrows(), panels: panels.into_iter().flatten().collect() }
    }

    /// Quantises the transpose of a row-major matrix with `width` columns.
    pub fn of_transpose(values: &[f32], width: usize) -> Right {
        let panels = threads::map(values.chunks(PANEL_WIDTH * width), |rows| {
            let rows = Int8Matrix::new(rows, width);
            Panel::from_rows(&rows.levels, rows.scales)
        });
        Right { height: width, panels }
    }

    /// Packs the transpose of `matrix`.
    pub fn pack_transpose(matrix: &Int8Matrix) -> Right {
        let (_, width) = matrix.shape();
        let parts = matrix.levels.chunks(PANEL_WIDTH * width).zip(matrix.scales.chunks(PANEL_WIDTH));
        Right { height: width, panels: parts.map(|(levels, scales)| Panel::from_rows(levels, scales.into())).collect() }
    }

    /// The inverse of [`pack_transpose`](Self::pack_transpose).
    pub fn unpack_transpose(&self) -> Int8Matrix {
        let mut matrix = Int8Matrix { levels: Vec::new(), scales: Vec::new() };
        for panel in &self.panels {
            for column in 0..panel.scales.len() {
                matrix.levels.extend(panel.blocks.iter().flat_map(|block| block.0[column]).take(self.height));
            }
            matrix.scales.extend(&panel.scales);
        }
        matrix
    }

    /// The fastest kernel that can multiply by this matrix.
    pub fn select_kernel(&self) -> Kernel {
        let is_reduced = |_: &Kernel| self.panels.iter().all(|panel| reduced::is_reduced(&panel.blocks));
        Kernel::for_reduced_weights().filter(is_reduced).unwrap_or_else(Kernel::fastest)
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.panels.iter().map(|panel| panel.scales.len()).sum()
    }
}

impl Panel {
    fn new(blocks: Vec<Block>, scales: Vec<f32>) -> Panel {
        let mut level_sums = [0; PANEL_WIDTH];
        vectorised! {
            for block in &blocks {
                for (sum, word) in level_sums.iter_mut().zip(bytemuck::cast_ref::<Block, [i32; PANEL_WIDTH]>(block)) {
                    // Each shift to the left and back extends the sign of one byte.
                    *sum += (word << 24 >> 24) + (word << 16 >> 24) + (word << 8 >> 24) + (word >> 24);
                }
            }
        }
        Panel { blocks, scales, level_sums }
    }

    /// The panel whose columns are the rows of the row-major `levels`.
    fn from_rows(levels: &[i8], scales: Vec<f32>) -> Panel {
        let length = levels.len() / scales.len();
        let groups = length.div_ceil(GROUP);
        let mut words = vec![0u32; PANEL_WIDTH * groups];
        for (words, row) in words.chunks_exact_mut(groups).zip(levels.chunks_exact(length)) {
            bytemuck::cast_slice_mut(words)[..length].copy_from_slice(row);
        }
        let mut blocks = vec![Block::zeroed(); groups];
        transpose_into(&words, groups, bytemuck::cast_slice_mut(&mut blocks));
        Panel::new(blocks, scales)
    }
}

fn quantise_columns(matrix: ArrayView2<f32>, row_factors: Option<&[f32]>, range: WeightRange) -> Vec<Panel> {
    let (height, width) = matrix.dim();
    let reaches = match range {
        WeightRange::Full => ColumnStatistics::new(matrix, row_factors).reaches(&vec![0.0; width]),
        WeightRange::Reduced => reduced::measure_reaches(matrix, row_factors),
    };
    let scales: Vec<f32> = reaches.into_iter().map(scale_for).collect();
    let inverses: Vec<f32> = scales.iter().map(|scale| scale.recip()).collect();
    let mut groups: Vec<Group> = vec![[0; GROUP]; width.next_multiple_of(PANEL_WIDTH)];
    let mut panels: Vec<Vec<Block>> = Vec::new();
    panels.resize_with(width.div_ceil(PANEL_WIDTH), || Vec::with_capacity(height.div_ceil(GROUP)));
    vectorised! {
        let inverses = &inverses[..width];
        for first in (0..height).step_by(GROUP) {
            let (rows, mut factors) = group_of_rows(matrix, first, row_factors);
            factors[GROUP.min(height - first)..].fill(0.0);
            quantise_group(rows, &mut groups[..width], 0, |row, column, x| x * factors[row] * inverses[column]);
            for (blocks, block) in panels.iter_mut().zip(groups.as_chunks().0) {
                blocks.push(Block(*block));
            }
        }
    }
    let scales = scales.chunks(PANEL_WIDTH);
    panels.into_iter().zip(scales).map(|(blocks, scales)| Panel::new(blocks, scales.into())).collect()
}
