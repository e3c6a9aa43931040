//! The small matrix products of attention.

use std::hint::black_box;

use pulp::Simd;

/// A matrix inside a slice. It is much cheaper to create than an ndarray view, which matters for short texts.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> Strided<'a> {
    /// A row-major matrix with `width` columns, which must not be empty.
    #[inline(always)]
    pub fn row_major(values: &'a [f32], width: usize) -> Self {
        assert!(values.len() >= width);
        Strided { values, shape: [values.len() / width, width], strides: [width, 1] }
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Strided { shape: [self.shape[1], self.shape[0]], strides: [self.strides[1], self.strides[0]], ..self }
    }

    /// `out = self · right`, where each row of `right` and of `out` is `N` registers.
    #[inline(always)]
    pub fn multiply<S: Simd, const N: usize>(self, simd: S, right: &[[S::f32s; N]], out: &mut [[S::f32s; N]]) {
        // The sums must fit in the registers.
        if S::REGISTER_COUNT >= 32 || N == 1 {
            self.multiply_in_tiles::<S, 8, N>(simd, right, out);
        } else {
            self.multiply_in_tiles::<S, 4, N>(simd, right, out);
        }
    }

    #[inline(always)]
    fn multiply_in_tiles<S: Simd, const ROWS: usize, const N: usize>(
        self,
        simd: S,
        right: &[[S::f32s; N]],
        out: &mut [[S::f32s; N]],
    ) {
        assert!(self.shape == [out.len(), right.len()]);
        for (first, out) in (0..).step_by(ROWS).zip(out.chunks_mut(ROWS)) {
            // Rows past the end repeat the last row, and are discarded. Without `black_box`, the compiler keeps these
            // addresses in a SIMD register, and extracts them at each step.
            let start = |row: usize| (first + row).min(self.shape[0] - 1) * self.strides[0];
            let rows: [*const f32; ROWS] =
                black_box(std::array::from_fn(|row| self.values.as_ptr().wrapping_add(start(row))));
            let mut sums = [[simd.splat_f32s(0.0); N]; ROWS];
            for (column, right) in right.iter().enumerate() {
                for row in 0..ROWS {
                    // SAFETY: the row and the column are inside the shape, which `row_major` has taken from the slice.
                    let value = simd.splat_f32s(unsafe { *rows[row].add(column * self.strides[1]) });
                    for n in 0..N {
                        sums[row][n] = simd.mul_add_e_f32s(value, right[n], sums[row][n]);
                    }
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                if let Some(out) = out.get_mut(row) {
                    *out = sums;
                }
            }
        }
    }
}
