//! Launches the kernels of `rows.cu`.

use std::ops::Range;

use candle_core::{DType, Tensor};

use super::{Kernels, MAX_BLOCK_SIZE, WARP, narrowed, require, threads};
use crate::cuda::Argument::{Floats, Indices, Size};
use crate::ops::{Axis, RowOps};
use crate::{Result, Sparse};

impl RowOps for Kernels {
    fn sparse_matmul(&self, sparse: &Sparse, x: &Tensor) -> Result<Tensor> {
        let (x_rows, width) = x.dims2()?;
        let rows = sparse.len();
        let entries = || sparse.rows().flatten();
        require("sparse_matmul", u32::try_from(sparse.entry_count()).is_ok())?;
        require("sparse_matmul", entries().all(|&(column, _)| (column as usize) < x_rows))?;
        let mut list = Vec::with_capacity(rows + 1 + 2 * sparse.entry_count());
        list.push(0);
        let mut end = 0;
        for row in sparse.rows() {
            end += row.len() as u32;
            list.push(end);
        }
        entries().for_each(|&(column, value)| list.extend([column, value.to_bits()]));
        let list = self.upload(list)?;
        let out = self.floats((rows, width))?;
        let arguments = [Indices(&list), Size(rows), Floats(x), Size(width), Floats(&out)];
        // SAFETY: every entry refers to a row of x.
        unsafe { self.stream.launch("sparse_matmul", threads(rows * width), &arguments) }?;
        Ok(out)
    }

    fn sum_rows(&self, x: &Tensor) -> Result<Tensor> {
        let (rows, width) = x.dims2()?;
        let out = self.floats((1, width))?;
        let arguments = [Floats(&x.contiguous()?), Size(rows), Size(width), Floats(&out)];
        // SAFETY: the sizes are those of the tensors.
        unsafe { self.stream.launch("sum_rows", (width.div_ceil(WARP), MAX_BLOCK_SIZE), &arguments) }?;
        Ok(out)
    }

    fn segment_argmax(&self, x: &Tensor, starts: &[usize]) -> Result<Tensor> {
        let (rows, width) = x.dims2()?;
        let segments = starts.len() - 1;
        require("segment_argmax", starts.is_sorted_by(|a, b| a < b) && starts[segments] <= rows)?;
        let starts = self.upload(narrowed(starts.iter().copied())?)?;
        let out = self.output((segments, width), DType::U32)?;
        let arguments = [Indices(&starts), Size(segments), Floats(x), Size(width), Indices(&out)];
        // SAFETY: each segment is a non-empty range of rows of x.
        unsafe { self.stream.launch("segment_argmax", threads(segments * width), &arguments) }?;
        Ok(out)
    }

    fn gather(&self, x: &Tensor, rows: &Tensor) -> Result<Tensor> {
        let (height, width) = x.dims2()?;
        require("gather", rows.dims2()?.1 == width)?;
        let count = rows.elem_count();
        let out = self.floats(rows.shape())?;
        let arguments = [Indices(rows), Size(count), Size(height), Size(width), Floats(x), Floats(&out)];
        // SAFETY: the output has the shape of `rows`, and the kernel checks each index.
        unsafe { self.stream.launch("gather", threads(count), &arguments) }?;
        Ok(out)
    }

    fn gather_backward(&self, x: &Tensor, rows: &Tensor, height: usize) -> Result<Tensor> {
        let (_, width) = x.dims2()?;
        require("scatter", rows.dims() == x.dims())?;
        let count = rows.elem_count();
        let out = self.zeros((height, width), DType::F32)?;
        let arguments = [Indices(rows), Size(count), Size(height), Size(width), Floats(x), Floats(&out)];
        // SAFETY: x has the shape of `rows`, and the kernel checks each index.
        unsafe { self.stream.launch("scatter", threads(count), &arguments) }?;
        Ok(out)
    }

    fn upload_indices(&self, rows: Vec<u32>, x: &Tensor) -> Result<Tensor> {
        Ok(self.upload(rows)?.reshape(((), x.dim(1)?))?)
    }

    fn slice(&self, x: &Tensor, range: Range<usize>, axis: Axis) -> Result<Tensor> {
        let view = x.narrow(axis as usize, range.start, range.len())?;
        let out = self.floats(view.shape())?;
        self.copy_matrix(x, range.start * x.stride()[axis as usize], &view, &out, 0)?;
        Ok(out)
    }

    fn concat(&self, parts: &[&Tensor], axis: Axis) -> Result<Tensor> {
        if axis == Axis::Rows {
            return Ok(Tensor::cat(parts, 0)?);
        }
        let width = parts.iter().map(|part| part.dim(1)).sum::<Result<usize, _>>()?;
        let out = self.floats((parts[0].dim(0)?, width))?;
        let mut first_column = 0;
        for part in parts {
            self.copy_matrix(part, 0, part, &out, first_column)?;
            first_column += part.dim(1)?;
        }
        Ok(out)
    }
}

impl Kernels {
    /// Copies `view` into the columns of `out` from `first_column` on. It starts at value number `start` of the
    /// contiguous matrix x.
    pub(super) fn copy_matrix(
        &self,
        x: &Tensor,
        start: usize,
        view: &Tensor,
        out: &Tensor,
        first_column: usize,
    ) -> Result<()> {
        let (rows, width) = view.dims2()?;
        let (out_rows, out_width) = out.dims2()?;
        require("copy_matrix", x.is_contiguous() && rows == out_rows && first_column + width <= out_width)?;
        let values = x.flatten_all()?.narrow(0, start, x.elem_count() - start)?;
        let arguments = [
            Floats(&values),
            Size(rows),
            Size(width),
            Size(view.stride()[0]),
            Size(view.stride()[1]),
            Floats(out),
            Size(out_width),
            Size(first_column),
        ];
        // SAFETY: the kernel reads exactly the values of the view, and they fit into the output.
        unsafe { self.stream.launch("copy_matrix", threads(rows * width), &arguments) }
    }
}
