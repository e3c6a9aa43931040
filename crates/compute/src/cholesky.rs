//! Solves small symmetric positive definite systems by Cholesky decomposition.

use crate::simd::{add_scaled, dots, kernel};

/// The factor L of A = L·Lᵀ.
pub struct Cholesky {
    lower: Vec<f32>,
    size: usize,
}

impl Cholesky {
    /// Factors the `size` × `size` matrix A, whose eigenvalues must be 1 or more.
    pub fn new(mut matrix: Vec<f32>, size: usize) -> Self {
        factor(&mut matrix, size);
        Cholesky { lower: matrix, size }
    }

    /// Replaces b with A⁻¹·b.
    pub fn solve(&self, b: &mut [f32]) {
        substitute(&self.lower, &mut b[..self.size]);
    }
}

kernel! {
    /// Overwrites the lower triangle of `matrix` with L.
    fn factor<'a>(simd, matrix: &'a mut [f32], size: usize) {
        for i in 0..size {
            let (above, rest) = matrix.split_at_mut(i * size);
            for (j, other) in above.chunks_exact(size).enumerate() {
                rest[j] = (rest[j] - dots(simd, &rest[..j], [other])[0]) / other[j];
            }
            // The exact value is at least 1, because the eigenvalues are. Rounding errors could make it smaller.
            rest[i] = (rest[i] - dots(simd, &rest[..i], [rest])[0]).max(1.0).sqrt();
        }
    }
}

kernel! {
    /// Forward substitution with L, followed by back substitution with Lᵀ.
    fn substitute<'a>(simd, lower: &'a [f32], b: &'a mut [f32]) {
        let rows = lower.chunks_exact(b.len()).enumerate();
        for (i, row) in rows.clone() {
            b[i] = (b[i] - dots(simd, &b[..i], [row])[0]) / row[i];
        }
        for (i, row) in rows.rev() {
            b[i] /= row[i];
            let solved = b[i];
            add_scaled(&mut b[..i], -solved, row);
        }
    }
}

#[cfg(test)]
mod tests {
    use sentsh_runtime::random;

    use super::*;
    use crate::matmul;

    #[test]
    fn solves_a_system() {
        let values = random::uniform(&mut random::stream(1, "test", 0), 50 * 37, 1.0);
        let x = matmul::matrix(&values, 37);
        let a = x.t().dot(&x) + ndarray::Array2::<f32>::eye(37);
        let mut b = a.dot(&x.row(0)).to_vec();
        Cholesky::new(a.iter().copied().collect(), 37).solve(&mut b);
        assert!(b.iter().zip(x.row(0)).all(|(solved, known)| (solved - known).abs() < 1e-4));
    }
}
