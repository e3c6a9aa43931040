//! The features of many texts, in the form that is fastest to multiply.

use ndarray::Array2;
use sentsh_compute::matmul::{flat, transposed};
use sentsh_compute::{Ops, Sparse, Tensor, simd};
use sentsh_runtime::{Result, threads};

/// About how many values of a dense matrix one thread multiplies at a time.
const VALUES_PER_CHUNK: usize = 1 << 19;
/// Only the start of a long row is prefetched. The CPU finds the rest by itself.
const MAX_PREFETCHED_ENTRIES: usize = 64;

/// The features of one block, with a row for each text.
pub enum Matrix {
    Sparse(Sparse),
    /// The product of two sparse matrices, which is never computed.
    Factored {
        outer: Sparse,
        inner: Sparse,
        /// The squared norm of each row of the product. A transpose does not have them.
        squared_norms: Vec<f32>,
    },
    Dense(Array2<f32>),
    /// A dense matrix that stays on a device, such as a GPU, for all of training.
    OnDevice(Ops, Tensor),
}

impl Matrix {
    /// Moves a dense matrix to the device of `ops`. A sparse matrix stays on the CPU.
    pub fn into_device(self, ops: &Ops) -> Result<Matrix> {
        match self {
            Matrix::Dense(dense) if !ops.uses_host_memory() => {
                Ok(Matrix::OnDevice(ops.clone(), ops.tensor(flat(&dense).to_vec(), dense.ncols())?))
            }
            other => Ok(other),
        }
    }

    pub fn columns(&self) -> usize {
        match self {
            Matrix::Sparse(sparse) | Matrix::Factored { inner: sparse, .. } => sparse.columns,
            Matrix::Dense(dense) => dense.ncols(),
            Matrix::OnDevice(_, x) => x.dims()[1],
        }
    }

    /// This matrix times `weights`, whose rows have `width` numbers.
    pub fn product(&self, weights: &[f32], width: usize) -> Result<Vec<f32>> {
        let dense = match self {
            Matrix::Sparse(sparse) => return Ok(sparse.product(weights, width)),
            Matrix::Factored { outer, inner, .. } => return Ok(outer.product(&inner.product(weights, width), width)),
            Matrix::OnDevice(ops, x) => {
                return Ok(ops.values(&ops.linear(x, &ops.tensor(weights.to_vec(), width)?, None)?)?);
            }
            Matrix::Dense(dense) => dense,
        };
        let weights_by_label = transposed(weights, width);
        let mut out = vec![0.0; dense.nrows() * width];
        let rows_per_chunk = VALUES_PER_CHUNK.div_ceil(dense.ncols());
        let chunks = out.chunks_mut(rows_per_chunk * width).zip(flat(dense).chunks(rows_per_chunk * dense.ncols()));
        threads::map(chunks, |(out, rows)| simd::row_products(out, rows, &weights_by_label, dense.ncols()));
        Ok(out)
    }

    /// For each row, the sum of `term` over its stored values. Returns `None` for a dense matrix.
    ///
    /// For a factored matrix A·B it is the sum of term(a)·term(b). That is exact if `term` is the identity, and only an
    /// approximation otherwise.
    pub fn sparse_row_sums(&self, term: impl Fn(f32) -> f32) -> Option<Vec<f32>> {
        let plain_sums = |sparse: &Sparse| -> Vec<f32> {
            sparse.rows().map(|row| row.iter().map(|&(_, value)| term(value)).sum()).collect()
        };
        match self {
            Matrix::Sparse(sparse) => Some(plain_sums(sparse)),
            Matrix::Factored { outer, inner, .. } => {
                let inner_sums = plain_sums(inner);
                let product = |&(column, value): &(u32, f32)| term(value) * inner_sums[column as usize];
                Some(outer.rows().map(|row| row.iter().map(product).sum()).collect())
            }
            Matrix::Dense(_) | Matrix::OnDevice(..) => None,
        }
    }

    /// Appends the (column, value) pairs of a row, with `first_column` added to each column. A factored matrix may give a
    /// column several times, and those values add up. A dense matrix gives none.
    #[inline]
    pub fn append_sparse_row(&self, row: usize, first_column: u32, entries: &mut Vec<(u32, f32)>) {
        let mut append = |row: &[(u32, f32)], factor: f64| {
            // In 32 bits, the compiler's vector code multiplies the columns too. As floats they are subnormal numbers, which
            // makes that twenty times slower.
            let scaled = |value: f32| (factor * f64::from(value)) as f32;
            entries.extend(row.iter().map(|&(column, value)| (first_column + column, scaled(value))));
        };
        match self {
            Matrix::Sparse(sparse) => append(sparse.row(row), 1.0),
            Matrix::Factored { outer, inner, .. } => {
                for &(middle, factor) in outer.row(row) {
                    append(inner.row(middle as usize), std::hint::black_box(factor.into()));
                }
            }
            Matrix::Dense(_) | Matrix::OnDevice(..) => (),
        }
    }

    /// Starts loading the sparse rows that will be read next into the CPU cache. Finding a row's entries takes up to four
    /// loads that depend on each other, so each of `upcoming` gets one load further than the row after it.
    #[inline]
    pub fn prefetch_sparse_rows(&self, upcoming: &[usize; 4]) {
        let (Matrix::Sparse(outer) | Matrix::Factored { outer, .. }) = self else { return };
        outer.prefetch_position(upcoming[3]);
        simd::prefetch(&outer.row(upcoming[2])[..outer.row(upcoming[2]).len().min(MAX_PREFETCHED_ENTRIES)]);
        if let Matrix::Factored { inner, .. } = self {
            for &(middle, _) in outer.row(upcoming[1]).iter().take(MAX_PREFETCHED_ENTRIES) {
                inner.prefetch_position(middle as usize);
            }
            for &(middle, _) in outer.row(upcoming[0]).iter().take(MAX_PREFETCHED_ENTRIES) {
                let row = inner.row(middle as usize);
                simd::prefetch(&row[..row.len().min(1)]);
            }
        }
    }

    /// The squared norm of the row that [`append_sparse_row`](Self::append_sparse_row) gives.
    pub fn squared_norm_of_sparse_row(&self, row: usize) -> f32 {
        match self {
            Matrix::Sparse(sparse) => sparse.row(row).iter().map(|(_, value)| value * value).sum(),
            Matrix::Factored { squared_norms, .. } => squared_norms[row],
            Matrix::Dense(_) | Matrix::OnDevice(..) => 0.0,
        }
    }

    pub fn transposed(&self) -> Matrix {
        match self {
            Matrix::OnDevice(ops, x) => Matrix::OnDevice(ops.clone(), x.t().expect("it has two dimensions")),
            Matrix::Sparse(sparse) => Matrix::Sparse(sparse.transposed()),
            Matrix::Factored { outer, inner, .. } => {
                Matrix::Factored { outer: inner.transposed(), inner: outer.transposed(), squared_norms: Vec::new() }
            }
            Matrix::Dense(dense) => {
                let values = transposed(flat(dense), dense.ncols());
                Matrix::Dense(Array2::from_shape_vec((dense.ncols(), dense.nrows()), values).expect("the same size"))
            }
        }
    }
}
