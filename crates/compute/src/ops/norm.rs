//! Layer normalisation (Ba et al. 2016) of each row: y = scale · z + shift, with z = (x − mean) / √(variance + ε).

use candle_core::Tensor;
use sentsh_runtime::threads;

use super::autograd::gradients;
use super::{Cpu, Portable, host};
use crate::Result;
use crate::simd::{add_scaled, vectorised};

/// The number of rows in one parallel task. An inference batch in 8 bits is one task.
const ROWS_PER_TASK: usize = 256;

/// Layer normalisation.
pub trait NormOps {
    /// Normalises each row of x.
    fn layer_norm(&self, x: &Tensor, scale: &Tensor, shift: &Tensor, epsilon: f32) -> Result<Tensor> {
        portable([x, scale, shift], epsilon)
    }

    /// The gradients of x, scale and shift in [`layer_norm`](Self::layer_norm). With dz = scale · dy:
    /// dx = (dz − mean(dz) − z · mean(dz · z)) / √(variance + ε).
    fn layer_norm_backward(&self, inputs: [&Tensor; 3], epsilon: f32, dy: &Tensor) -> Result<[Tensor; 3]> {
        gradients(inputs, dy, |inputs| portable(inputs, epsilon))
    }
}

impl NormOps for Portable {}

impl NormOps for Cpu {
    fn layer_norm(&self, x: &Tensor, scale: &Tensor, shift: &Tensor, epsilon: f32) -> Result<Tensor> {
        let mut y = host::read(x)?.to_vec();
        let scale = &*host::read(scale)?;
        let shift = &*host::read(shift)?;
        threads::map(y.chunks_mut(ROWS_PER_TASK * scale.len()), |rows| {
            vectorised! {
                for row in rows.chunks_exact_mut(scale.len()) {
                    standardise(row, epsilon);
                    for ((z, scale), shift) in row.iter_mut().zip(scale).zip(shift) {
                        *z = *z * scale + shift;
                    }
                }
            }
        });
        host::build(y, scale.len())
    }

    fn layer_norm_backward(&self, [x, scale, _]: [&Tensor; 3], epsilon: f32, dy: &Tensor) -> Result<[Tensor; 3]> {
        let width = x.dim(1)?;
        let scale = &*host::read(scale)?;
        let dy = &*host::read(dy)?;
        let mut dx = host::read(x)?.to_vec();
        let tasks = dx.chunks_mut(ROWS_PER_TASK * width).zip(dy.chunks(ROWS_PER_TASK * width));
        let mut sums = [vec![0.0; width], vec![0.0; width]];
        for parts in threads::map(tasks, |(rows, dy)| backward_of_rows(rows, scale, epsilon, dy)) {
            for (sum, part) in sums.iter_mut().zip(parts) {
                add_scaled(sum, 1.0, &part);
            }
        }
        let [d_scale, d_shift] = sums;
        Ok([host::build(dx, width)?, host::build(d_scale, width)?, host::build(d_shift, width)?])
    }
}

/// Overwrites some rows of x with their gradient. Returns their parts of the gradients of the scale and of the shift.
fn backward_of_rows(x: &mut [f32], scale: &[f32], epsilon: f32, dy: &[f32]) -> [Vec<f32>; 2] {
    let width = scale.len();
    let mut d_scale = vec![0.0; width];
    let mut d_shift = vec![0.0; width];
    let mut dz = vec![0.0; width];
    vectorised! {
        for (z, dy) in x.chunks_exact_mut(width).zip(dy.chunks_exact(width)) {
            let inverse_std = standardise(z, epsilon);
            add_scaled(&mut d_shift, 1.0, dy);
            for ((sum, z), dy) in d_scale.iter_mut().zip(&*z).zip(dy) {
                *sum += z * dy;
            }
            for ((dz, scale), dy) in dz.iter_mut().zip(scale).zip(dy) {
                *dz = scale * dy;
            }
            standardise_backward(z, inverse_std, &dz);
        }
    }
    [d_scale, d_shift]
}

/// Overwrites z with the gradient of x in [`standardise`], which returned `inverse_std`.
#[inline(always)]
pub(super) fn standardise_backward(z: &mut [f32], inverse_std: f32, dz: &[f32]) {
    let mean_dz = mean_of(dz, dz, |dz, _| dz);
    let mean_dz_z = mean_of(dz, z, |dz, z| dz * z);
    for (z, dz) in z.iter_mut().zip(dz) {
        *z = inverse_std * (dz - mean_dz - *z * mean_dz_z);
    }
}

/// Candle's faster `layer_norm` has no gradient.
fn portable([x, scale, shift]: [&Tensor; 3], epsilon: f32) -> Result<Tensor> {
    Ok(candle_nn::ops::layer_norm_slow(x, scale, shift, epsilon)?)
}

/// Overwrites x with z, and returns 1 / √(variance + ε).
#[inline(always)]
pub(super) fn standardise(x: &mut [f32], epsilon: f32) -> f32 {
    let mean = mean_of(x, x, |x, _| x);
    let variance = mean_of(x, x, |x, _| (x - mean) * (x - mean));
    let inverse_std = (variance + epsilon).sqrt().recip();
    for x in x {
        *x = (*x - mean) * inverse_std;
    }
    inverse_std
}

/// The mean of `term(a[i], b[i])`. It keeps several running sums, so that the compiler can vectorise the loop.
#[inline(always)]
fn mean_of(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    const SUMS: usize = 16;
    let (a_chunks, a_rest) = a.as_chunks::<SUMS>();
    let (b_chunks, b_rest) = b.as_chunks::<SUMS>();
    let mut sums = [0.0; SUMS];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..SUMS {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    let rest: f32 = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum();
    (sums.iter().sum::<f32>() + rest) / a.len() as f32
}
