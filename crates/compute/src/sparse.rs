//! Sparse matrices, and their product with dense ones.
//!
//! That product implements n-gram models, retrofitting, and every gather, scatter and sliding window of a network.

use std::ops::Range;

use pulp::Simd;
use sentsh_runtime::threads;

use crate::simd::{kernel, prefetch, vectorised};

/// The approximate number of multiplications in one task of a parallel product.
const TASK_SIZE: usize = 1 << 21;

/// A matrix in compressed sparse row (CSR) format.
#[derive(Debug, Clone, PartialEq)]
pub struct Sparse {
    /// Where each row's entries start, and where those of the last row end.
    starts: Vec<usize>,
    entries: Vec<(u32, f32)>,
    /// The number of columns.
    pub columns: usize,
}

impl Sparse {
    /// A matrix with no rows yet.
    pub fn new(columns: usize) -> Self {
        Sparse { starts: vec![0], entries: Vec::new(), columns }
    }

    /// The one-hot matrix whose product with a matrix of `columns` rows gathers the rows at `indices`.
    pub fn one_hot(columns: usize, indices: impl IntoIterator<Item = usize>) -> Self {
        let entries: Vec<_> = indices.into_iter().map(|index| (index as u32, 1.0)).collect();
        Sparse { starts: (0..=entries.len()).collect(), entries, columns }
    }

    /// The matrix whose product with another gives the mean of each range of rows `starts[i]..starts[i + 1]`.
    pub fn means(starts: &[usize]) -> Self {
        let mut means = Sparse::new(starts[starts.len() - 1]);
        for range in starts.windows(2) {
            means.push((range[0]..range[1]).map(|row| (row as u32, 1.0 / (range[1] - range[0]) as f32)));
        }
        means
    }

    /// The non-zero entries of a row-major matrix, or `None` if there are more than `max_entries`.
    pub fn from_dense(values: &[f32], columns: usize, max_entries: usize) -> Option<Self> {
        let mut count = 0;
        for chunk in values.chunks(1 << 14) {
            count += vectorised!(chunk.iter().map(|&value| u32::from(value != 0.0)).sum::<u32>() as usize);
            if count > max_entries {
                return None;
            }
        }
        let mut sparse = Sparse { entries: Vec::with_capacity(count), ..Sparse::new(columns) };
        vectorised! {
            for row in values.chunks_exact(columns) {
                for (chunk, start) in row.chunks(32).zip((0..).step_by(32)) {
                    // One bit for each value. Building the mask is vectorised, and only its set bits are visited.
                    let mut non_zero = 0u32;
                    for (bit, &value) in chunk.iter().enumerate() {
                        non_zero |= u32::from(value != 0.0) << bit;
                    }
                    while non_zero != 0 {
                        let bit = non_zero.trailing_zeros();
                        sparse.entries.push((start + bit, chunk[bit as usize]));
                        non_zero &= non_zero - 1;
                    }
                }
                sparse.starts.push(sparse.entries.len());
            }
        }
        Some(sparse)
    }

    /// Adds a row of (column, value) pairs.
    pub fn push(&mut self, row: impl IntoIterator<Item = (u32, f32)>) {
        self.entries.extend(row);
        self.starts.push(self.entries.len());
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One row's (column, value) pairs.
    #[inline]
    pub fn row(&self, row: usize) -> &[(u32, f32)] {
        &self.entries[self.starts[row]..self.starts[row + 1]]
    }

    /// Starts loading the position of a row into the CPU cache.
    #[inline]
    pub fn prefetch_position(&self, row: usize) {
        prefetch(&self.starts[row..=row]);
    }

    /// The number of stored values.
    pub fn entry_count(&self) -> usize {
        self.entries.len()
    }

    /// Each row's (column, value) pairs.
    pub fn rows(&self) -> impl Iterator<Item = &[(u32, f32)]> {
        self.starts.windows(2).map(|span| &self.entries[span[0]..span[1]])
    }

    /// Calls `change` with each row's (column, value) pairs.
    pub fn change_rows(&mut self, mut change: impl FnMut(&mut [(u32, f32)])) {
        for span in self.starts.windows(2) {
            change(&mut self.entries[span[0]..span[1]]);
        }
    }

    /// Moves column `i` to `new_columns[i]`, or drops it if that is `None`. The result has `columns` columns.
    pub fn renumber(&mut self, new_columns: &[Option<u32>], columns: usize) {
        let mut start = 0;
        let mut kept = 0;
        for end in &mut self.starts[1..] {
            for index in start..*end {
                let (column, value) = self.entries[index];
                if let Some(column) = new_columns[column as usize] {
                    self.entries[kept] = (column, value);
                    kept += 1;
                }
            }
            start = *end;
            *end = kept;
        }
        self.entries.truncate(kept);
        self.columns = columns;
    }

    /// The transposed matrix.
    pub fn transposed(&self) -> Sparse {
        let mut starts = vec![0; self.columns + 1];
        for &(column, _) in &self.entries {
            starts[column as usize + 1] += 1;
        }
        for column in 0..self.columns {
            starts[column + 1] += starts[column];
        }
        let mut next = starts.clone();
        let mut entries = vec![(0, 0.0); self.entries.len()];
        for (row, index) in self.rows().zip(0..) {
            for &(column, value) in row {
                entries[next[column as usize]] = (index, value);
                next[column as usize] += 1;
            }
        }
        Sparse { starts, entries, columns: self.len() }
    }

    /// Calls `visit` with each row of this matrix and the product of that row with `other`. All entries of both
    /// matrices must be positive.
    pub fn product_rows(&self, other: &Sparse, mut visit: impl FnMut(&[(u32, f32)], &[(u32, f32)])) {
        let mut sums = vec![0.0; other.columns];
        let mut product = Vec::new();
        for row in self.rows() {
            product.clear();
            for &(middle, factor) in row {
                // Every column is written, and only a new one is kept. A branch on that would often be mispredicted.
                let terms = other.row(middle as usize);
                let mut length = product.len();
                product.resize(length + terms.len(), (0, 0.0));
                for &(column, value) in terms {
                    product[length].0 = column;
                    length += usize::from(sums[column as usize] == 0.0);
                    sums[column as usize] += factor * value;
                }
                product.truncate(length);
            }
            for (column, value) in &mut product {
                *value = std::mem::take(&mut sums[*column as usize]);
            }
            visit(row, &product);
        }
    }

    /// The product of this matrix with `dense`, which is row-major with `width` columns.
    pub fn product(&self, dense: &[f32], width: usize) -> Vec<f32> {
        let mut out = vec![0.0; self.len() * width];
        // Tasks get similar numbers of entries, not of rows. In a transposed document-term matrix, the first rows have
        // most of the entries.
        let entries_per_task = TASK_SIZE.div_ceil(width.max(32));
        let mut tasks = Vec::new();
        let mut rest = &mut out[..];
        let mut first_row = 0;
        while !rest.is_empty() {
            let entry_limit = self.starts[first_row] + entries_per_task;
            let end_row = self.starts.partition_point(|&start| start < entry_limit).min(self.len());
            let (task_out, after) = rest.split_at_mut((end_row - first_row) * width);
            tasks.push((task_out, first_row..end_row));
            rest = after;
            first_row = end_row;
        }
        threads::map(tasks, |(out, rows)| multiply(out, self, rows, dense, width));
        out
    }
}

kernel! {
    fn multiply<'a>(simd, out: &'a mut [f32], sparse: &'a Sparse, rows: Range<usize>, dense: &'a [f32], width: usize) {
        for (out, row) in out.chunks_exact_mut(width).zip(rows) {
            sum_terms(simd, out, sparse.row(row), dense);
        }
    }
}

kernel! {
    /// `out` = Σ value · `dense[column]`, where `dense` is row-major with rows as long as `out`.
    pub fn weighted_sum<'a>(simd, out: &'a mut [f32], terms: &'a [(u32, f32)], dense: &'a [f32]) {
        if let [out] = out {
            // One long sum would wait for each addition. The order differs from that of `Sparse::product`.
            let (groups, rest) = terms.as_chunks::<4>();
            let mut sums = [rest.iter().map(|&(column, value)| value * dense[column as usize]).sum(), 0.0, 0.0, 0.0];
            for group in groups {
                for (sum, &(column, value)) in sums.iter_mut().zip(group) {
                    *sum += value * dense[column as usize];
                }
            }
            *out = sums.iter().sum();
        } else {
            sum_terms(simd, out, terms, dense);
        }
    }
}

kernel! {
    /// `dense[column]` += value · `row` for each term. If `scales` is given, each change is multiplied by its element.
    pub fn add_outer_product<'a>(
        simd,
        dense: &'a mut [f32],
        terms: &'a [(u32, f32)],
        row: &'a [f32],
        scales: Option<&'a [f32]>,
    ) {
        let width = row.len();
        if let [change] = *row {
            for &(column, value) in terms {
                dense[column as usize] += value * change * scales.map_or(1.0, |scales| scales[column as usize]);
            }
            return;
        }
        let (head, tail) = S::as_simd_f32s(row);
        let last = simd.partial_load_f32s(tail);
        for &(column, value) in terms {
            let value = simd.splat_f32s(value);
            let (sums, sums_tail) = S::as_mut_simd_f32s(&mut dense[column as usize * width..][..width]);
            let mut last = last;
            if let Some(scales) = scales {
                let (scales, scales_tail) = S::as_simd_f32s(&scales[column as usize * width..][..width]);
                for ((sum, &change), &scale) in sums.iter_mut().zip(head).zip(scales) {
                    *sum = simd.mul_add_e_f32s(value, simd.mul_f32s(change, scale), *sum);
                }
                last = simd.mul_f32s(last, simd.partial_load_f32s(scales_tail));
            } else {
                for (sum, &change) in sums.iter_mut().zip(head) {
                    *sum = simd.mul_add_e_f32s(value, change, *sum);
                }
            }
            simd.partial_store_f32s(sums_tail, simd.mul_add_e_f32s(value, last, simd.partial_load_f32s(sums_tail)));
        }
    }
}

#[inline(always)]
fn sum_terms<S: Simd>(simd: S, out: &mut [f32], terms: &[(u32, f32)], dense: &[f32]) {
    let width = out.len();
    let lanes = S::F32_LANES;
    if width == 1 {
        out[0] = terms.iter().map(|&(column, value)| value * dense[column as usize]).sum();
    } else if width < lanes {
        let mut sum = simd.splat_f32s(0.0);
        for &(column, value) in terms {
            let source = simd.partial_load_f32s(&dense[column as usize * width..][..width]);
            sum = simd.mul_add_e_f32s(simd.splat_f32s(value), source, sum);
        }
        simd.partial_store_f32s(out, sum);
    } else if width < 2 * lanes {
        sum_rows::<S, 1>(simd, out, terms, dense);
    } else if width < 4 * lanes {
        sum_rows::<S, 2>(simd, out, terms, dense);
    } else if width < 16 * lanes || S::REGISTER_COUNT < 32 {
        sum_rows::<S, 4>(simd, out, terms, dense);
    } else {
        sum_rows::<S, 16>(simd, out, terms, dense);
    }
}

/// `out` = Σ value · `dense[column]`, `N` registers at a time. The last block overlaps the one before it.
#[inline(always)]
fn sum_rows<S: Simd, const N: usize>(simd: S, out: &mut [f32], terms: &[(u32, f32)], dense: &[f32]) {
    let width = out.len();
    let block = N * S::F32_LANES;
    for start in (0..width).step_by(block) {
        let start = start.min(width - block);
        let mut sums = [simd.splat_f32s(0.0); N];
        for &(column, value) in terms {
            let source = S::as_simd_f32s(&dense[column as usize * width + start..][..block]).0;
            for k in 0..N {
                sums[k] = simd.mul_add_e_f32s(simd.splat_f32s(value), source[k], sums[k]);
            }
        }
        S::as_mut_simd_f32s(&mut out[start..][..block]).0.copy_from_slice(&sums);
    }
}

#[cfg(test)]
mod tests {
    use sentsh_runtime::random;

    use super::*;
    use crate::matmul;

    #[test]
    fn a_product_split_into_uneven_tasks_has_every_row() {
        let lengths = [0, TASK_SIZE / 16, 0, 3, TASK_SIZE / 32, 1, 0, 0];
        let mut sparse = Sparse::new(1);
        for length in lengths {
            sparse.push(vec![(0, 1.0); length]);
        }
        assert_eq!(sparse.product(&[1.0], 1), lengths.map(|length| length as f32));
    }

    #[test]
    fn products_match_the_dense_ones_at_every_width() {
        let mut generator = random::stream(1, "test", 0);
        let values: Vec<f32> = random::uniform(&mut generator, 7 * 45, 1.0).iter().map(|v| v.max(0.0)).collect();
        assert_eq!(Sparse::from_dense(&values, 45, 10), None);
        let sparse = Sparse::from_dense(&values, 45, usize::MAX).unwrap();
        assert_eq!(Sparse::from_dense(&matmul::transposed(&values, 45), 7, usize::MAX), Some(sparse.transposed()));
        for width in (1..140).chain([300]) {
            let dense = random::uniform(&mut generator, 45 * width, 1.0);
            let expected = matmul::matrix(&values, 45).dot(&matmul::matrix(&dense, width));
            assert!(expected.iter().zip(sparse.product(&dense, width)).all(|(a, b)| (a - b).abs() < 1e-5));

            let terms = sparse.row(2);
            let mut sum = vec![0.0; width];
            weighted_sum(&mut sum, terms, &dense);
            assert!(expected.row(2).iter().zip(&sum).all(|(a, b)| (a - b).abs() < 1e-5));
            for scales in [None, Some(&dense[..])] {
                let mut outer = vec![1.0; dense.len()];
                add_outer_product(&mut outer, terms, &sum, scales);
                for (index, found) in outer.into_iter().enumerate() {
                    let change = values[2 * 45 + index / width] * sum[index % width];
                    assert!((found - 1.0 - change * scales.map_or(1.0, |scales| scales[index])).abs() < 1e-5);
                }
            }
        }
    }
}
