//! Operations that combine the rows of a tensor.

use std::ops::Range;

use candle_core::{DType, Device, Tensor};

use super::{Cpu, NO_ROW, Portable, build_indices, build_matrix, host};
use crate::simd::{add_scaled, vectorised};
use crate::{Result, Sparse};

/// The portable sparse product pads every row to the longest one, unless that multiplies the number of entries by more
/// than this. It then uses `index_add`, which is slow on a GPU because it adds the entries one at a time.
const MAX_PADDING_RATIO: usize = 4;

/// The dimension along which a matrix is sliced or concatenated.
#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    Rows = 0,
    Columns = 1,
}

/// Operations that select, sum and rearrange rows and columns.
pub trait RowOps {
    /// `sparse` · x: each output row is a weighted sum of rows of x. The gradient of x is `sparse`ᵀ · dy.
    fn sparse_matmul(&self, sparse: &Sparse, x: &Tensor) -> Result<Tensor> {
        let width = x.dim(1)?;
        let zeros = || Tensor::zeros((sparse.len(), width), DType::F32, x.device());
        let entry_count = sparse.entry_count();
        let longest = sparse.rows().map(<[_]>::len).max().unwrap_or(0);
        if entry_count == 0 {
            return Ok(zeros()?);
        }
        if sparse.len() * longest > MAX_PADDING_RATIO * entry_count.max(sparse.len()) {
            let entries: Vec<_> = sparse.rows().flatten().copied().collect();
            let targets = sparse.rows().zip(0..).flat_map(|(row, target)| std::iter::repeat_n(target, row.len()));
            return Ok(zeros()?.index_add(
                &build_indices(targets, x.device())?,
                &select_weighted_rows(x, &entries)?,
                0,
            )?);
        }
        let mut entries = Vec::with_capacity(sparse.len() * longest);
        for row in sparse.rows() {
            entries.extend_from_slice(row);
            entries.extend(std::iter::repeat_n((NO_ROW, 1.0), longest - row.len()));
        }
        let terms = select_weighted_rows(x, &entries)?;
        Ok(if longest == 1 { terms } else { terms.reshape((sparse.len(), longest, width))?.sum(1)? })
    }

    /// The sum of all rows, as one row.
    fn sum_rows(&self, x: &Tensor) -> Result<Tensor> {
        Ok(x.sum_keepdim(0)?)
    }

    /// `y[i][j] = x[rows[i][j]][j]`.
    fn gather(&self, x: &Tensor, rows: &Tensor) -> Result<Tensor> {
        Ok(x.gather(rows, 0)?)
    }

    /// The gradient of x in [`gather`](Self::gather), if no value was selected twice. x has `height` rows.
    fn gather_backward(&self, dy: &Tensor, rows: &Tensor, height: usize) -> Result<Tensor> {
        let dx = Tensor::zeros((height, dy.dim(1)?), DType::F32, dy.device())?;
        dx.scatter_set(rows, dy, 0)?;
        Ok(dx)
    }

    /// A matrix of row indices for [`gather`](Self::gather) from x.
    fn upload_indices(&self, rows: Vec<u32>, x: &Tensor) -> Result<Tensor> {
        Ok(build_indices(rows, x.device())?.reshape(((), x.dim(1)?))?)
    }

    /// A contiguous copy of a range of the rows or of the columns of x.
    fn slice(&self, x: &Tensor, range: Range<usize>, axis: Axis) -> Result<Tensor> {
        Ok(x.narrow(axis as usize, range.start, range.len())?.force_contiguous()?)
    }

    /// Concatenates two or more contiguous matrices.
    fn concat(&self, parts: &[&Tensor], axis: Axis) -> Result<Tensor> {
        Ok(Tensor::cat(parts, axis as usize)?.contiguous()?)
    }

    /// For each segment of rows `starts[i]..starts[i + 1]` and each column, the index of a row with the largest value.
    /// In the fused backends, NaN counts as the largest, so that it is not hidden.
    fn segment_argmax(&self, x: &Tensor, starts: &[usize]) -> Result<Tensor> {
        // Each segment is padded to the longest one by repeating its last row.
        let segments = starts.len() - 1;
        let longest = starts.windows(2).map(|segment| segment[1] - segment[0]).max().unwrap_or(0);
        let mut rows = Vec::with_capacity(segments * longest);
        for segment in starts.windows(2) {
            rows.extend((0..longest).map(|offset| (segment[0] + offset).min(segment[1] - 1) as u32));
        }
        let rows = build_indices(rows, x.device())?;
        let offsets = x.index_select(&rows, 0)?.reshape((segments, longest, x.dim(1)?))?.argmax(1)?;
        Ok(rows.reshape((segments, longest))?.gather(&offsets, 1)?)
    }
}

impl RowOps for Portable {}

/// For each (row, factor) entry, that row of x times the factor.
fn select_weighted_rows(x: &Tensor, entries: &[(u32, f32)]) -> Result<Tensor> {
    let rows = x.index_select(&build_indices(entries.iter().map(|&(row, _)| row), x.device())?, 0)?;
    let factors: Vec<f32> = entries.iter().map(|&(_, factor)| factor).collect();
    if factors.iter().all(|&factor| factor == 1.0) {
        return Ok(rows);
    }
    Ok(rows.broadcast_mul(&build_matrix(factors, 1, x.device())?)?)
}

impl RowOps for Cpu {
    fn sparse_matmul(&self, sparse: &Sparse, x: &Tensor) -> Result<Tensor> {
        let width = x.dim(1)?;
        host::build(sparse.product(&host::read(x)?, width), width)
    }

    fn sum_rows(&self, x: &Tensor) -> Result<Tensor> {
        let width = x.dim(1)?;
        let x = host::read(x)?;
        let mut sum = vec![0.0; width];
        vectorised! {
            for row in x.chunks_exact(width) {
                add_scaled(&mut sum, 1.0, row);
            }
        }
        host::build(sum, width)
    }

    fn segment_argmax(&self, x: &Tensor, starts: &[usize]) -> Result<Tensor> {
        let width = x.dim(1)?;
        let segments = starts.len() - 1;
        let x = host::read(x)?;
        let mut indices = vec![0u32; segments * width];
        let mut maxima = vec![0.0; width];
        vectorised! {
            for (segment, indices) in starts.windows(2).zip(indices.chunks_exact_mut(width)) {
                maxima.fill(f32::NEG_INFINITY);
                indices.fill(segment[0] as u32);
                for row in segment[0]..segment[1] {
                    for ((max, index), &value) in maxima.iter_mut().zip(indices.iter_mut()).zip(&x[row * width..]) {
                        // Both values are always written, so that the compiler can vectorise the loop.
                        let is_larger = (value > *max) | value.is_nan();
                        (*max, *index) = if is_larger { (value, row as u32) } else { (*max, *index) };
                    }
                }
            }
        }
        Ok(Tensor::from_vec(indices, (segments, width), &Device::Cpu)?)
    }

    fn gather(&self, x: &Tensor, rows: &Tensor) -> Result<Tensor> {
        let width = x.dim(1)?;
        let x = host::read(x)?;
        let mut y = Vec::with_capacity(rows.elem_count());
        for rows in rows.flatten_all()?.to_vec1::<u32>()?.chunks(width) {
            y.extend(rows.iter().enumerate().map(|(column, &row)| x[row as usize * width + column]));
        }
        host::build(y, width)
    }
}
