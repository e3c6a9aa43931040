//! Run-time selection of the SIMD instruction set, and the small functions that kernels are built from.

use bytemuck::{Pod, Zeroable};
use pulp::{Scalar, Simd};

/// One cache line. Rows are padded with zeros to whole lines, so that no load spans two lines.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct CacheLine(pub(super) [f32; CacheLine::FLOATS]);

impl CacheLine {
    /// The number of floats in a cache line.
    pub const FLOATS: usize = 16;
}

/// Compiles a block for each instruction set, and runs the best one that this CPU supports.
/// Only code that is inlined into the block is vectorised: simple loops, and the `#[inline(always)]` functions here.
#[macro_export]
macro_rules! vectorised {
    ($($body:tt)*) => {
        $crate::simd::dispatch(#[inline(always)] || { $($body)* })
    };
}
pub use crate::vectorised;

/// Runs the closure of `vectorised!`. The bound must be `FnOnce`. An `Fn` or `FnMut` closure is called through a shim
/// that is not inlined, so it would be compiled without the SIMD instructions.
#[inline(always)]
pub fn dispatch<R>(block: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(block)
}

/// Defines a function that is compiled for each instruction set. In its body, the type `S` is the instruction set, and
/// the first parameter is a value of that type. Callers do not pass that parameter.
macro_rules! kernel {
    ($(#[$meta:meta])* $visibility:vis fn $name:ident<$life:lifetime>($simd:ident, $($parameter:ident: $kind:ty),* $(,)?) $body:block) => {
        $(#[$meta])*
        $visibility fn $name<$life>($($parameter: $kind),*) {
            struct Call<$life> { $($parameter: $kind),* }
            impl<$life> pulp::WithSimd for Call<$life> {
                type Output = ();
                #[inline(always)]
                fn with_simd<S: pulp::Simd>(self, $simd: S) {
                    let Call { $($parameter),* } = self;
                    $body
                }
            }
            pulp::Arch::new().dispatch(Call { $($parameter),* })
        }
    };
}
pub(crate) use kernel;

/// eˣ with a relative error below 3e-7, in a form that the compiler can vectorise: x = n·ln 2 + r, and a polynomial in
/// r.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    exp_with(x, |a, b, c| a * b + c)
}

/// A faster [`exp`] for the body of a `kernel!`. It uses fused multiply-add, which every set of vector instructions here
/// has. Anywhere else that would be a slow function call.
#[inline(always)]
pub fn kernel_exp<S: Simd>(x: f32) -> f32 {
    if S::F32_LANES == 1 { exp(x) } else { exp_with(x, f32::mul_add) }
}

/// [`exp`] with a given function for a·b + c.
#[inline(always)]
fn exp_with(x: f32, multiply_add: impl Fn(f32, f32, f32) -> f32) -> f32 {
    // Adding 1.5·2²³ rounds to a whole number, and leaves that number in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = x.clamp(-60.0, 60.0);
    let shifted = multiply_add(x, std::f32::consts::LOG2_E, ROUNDER);
    let n = shifted - ROUNDER;
    let r = multiply_add(n, 2.121_944_4e-4, multiply_add(n, -0.693_359_4, x));
    let mut series = 0.001_389_925_5;
    for coefficient in [0.008_368_923, 0.041_666_85, 0.166_665_18, 0.5, 1.0, 1.0] {
        series = multiply_add(r, series, coefficient);
    }
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// 1 / (1 + e⁻ˣ).
#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    kernel_sigmoid::<Scalar>(x)
}

/// [`sigmoid`] from [`kernel_exp`].
#[inline(always)]
pub fn kernel_sigmoid<S: Simd>(x: f32) -> f32 {
    1.0 / (1.0 + kernel_exp::<S>(-x))
}

/// The hyperbolic tangent.
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    kernel_tanh::<Scalar>(x)
}

/// [`tanh`] from [`kernel_exp`].
#[inline(always)]
pub fn kernel_tanh<S: Simd>(x: f32) -> f32 {
    2.0 * kernel_sigmoid::<S>(2.0 * x) - 1.0
}

/// Applies softmax in place to each row of `width` scores.
pub fn softmax(scores: &mut [f32], width: usize) {
    for row in scores.chunks_exact_mut(width) {
        let max = row.iter().fold(f32::MIN, |max, &score| if score > max { score } else { max });
        for score in row {
            *score -= max;
        }
    }
    vectorised! {
        for score in scores.iter_mut() {
            *score = exp(*score);
        }
    }
    for row in scores.chunks_exact_mut(width) {
        let scale = row.iter().sum::<f32>().recip();
        for value in row {
            *value *= scale;
        }
    }
}

/// The lowest and the highest value.
#[inline(always)]
pub fn range(values: &[f32]) -> (f32, f32) {
    // The compiler vectorises the extremes of integers, but not of floats. Flipping the other bits of a negative float
    // gives an integer of the same order, and flipping them again gives the float back.
    let flip = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
    let mut lowest = i32::MAX;
    let mut highest = i32::MIN;
    for value in values {
        let key = flip(value.to_bits() as i32);
        lowest = lowest.min(key);
        highest = highest.max(key);
    }
    (f32::from_bits(flip(lowest) as u32), f32::from_bits(flip(highest) as u32))
}

/// Asks the CPU to start loading `values` into its cache. It does nothing on other CPUs than x86-64.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of_val(values)).step_by(size_of::<CacheLine>()) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 CPU has this instruction, and it never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().cast::<i8>().wrapping_add(offset)) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = values;
}

/// y += scale · x.
#[inline(always)]
pub fn add_scaled(y: &mut [f32], scale: f32, x: &[f32]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y += scale * x;
    }
}

/// The dot product of `x` with each of `K` other vectors, which must be at least as long.
#[inline(always)]
pub fn dots<S: Simd, const K: usize>(simd: S, x: &[f32], others: [&[f32]; K]) -> [f32; K] {
    let (head, tail) = S::as_simd_f32s(x);
    let mut sums = [simd.splat_f32s(0.0); K];
    let mut heads = [head; K];
    for k in 0..K {
        heads[k] = &S::as_simd_f32s(others[k]).0[..head.len()];
    }
    for (i, &x) in head.iter().enumerate() {
        for k in 0..K {
            sums[k] = simd.mul_add_e_f32s(x, heads[k][i], sums[k]);
        }
    }
    let mut totals = [0.0; K];
    for k in 0..K {
        if !tail.is_empty() {
            let other = simd.partial_load_f32s(&others[k][x.len() - tail.len()..x.len()]);
            sums[k] = simd.mul_add_e_f32s(simd.partial_load_f32s(tail), other, sums[k]);
        }
        totals[k] = simd.reduce_sum_f32s(sums[k]);
    }
    totals
}

kernel! {
    /// `out = a · bᵀ`, where `a` and `b` are row-major with `length` columns. If `b` has only a few rows, this is
    /// several times faster than a general matrix product.
    pub fn row_products<'a>(simd, out: &'a mut [f32], a: &'a [f32], b: &'a [f32], length: usize) {
        let count = b.len() / length;
        for (out, row) in out.chunks_exact_mut(count).zip(a.chunks_exact(length)) {
            for (out, b) in out.chunks_mut(5).zip(b.chunks(5 * length)) {
                let nth = |k: usize| &b[k * length..];
                match out.len() {
                    1 => out.copy_from_slice(&dots(simd, row, [b])),
                    2 => out.copy_from_slice(&dots(simd, row, [b, nth(1)])),
                    3 => out.copy_from_slice(&dots(simd, row, [b, nth(1), nth(2)])),
                    4 => out.copy_from_slice(&dots(simd, row, [b, nth(1), nth(2), nth(3)])),
                    _ => out.copy_from_slice(&dots(simd, row, [b, nth(1), nth(2), nth(3), nth(4)])),
                }
            }
        }
    }
}

/// The dot product. Long vectors are summed in blocks, whose sums are added in double precision.
pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    let block = |(a, b): (&[f32], &[f32])| {
        let mut sum = [0.0];
        row_products(&mut sum, a, b, a.len());
        f64::from(sum[0])
    };
    a.chunks(1024).zip(b.chunks(1024)).map(block).sum()
}

/// Scales `vector` so that its L2 norm is `length`. A zero vector is not changed.
pub fn normalise(vector: &mut [f32], length: f32) {
    let norm = dot(vector, vector).sqrt() as f32;
    if norm > 0.0 {
        for value in vector {
            *value = *value / norm * length;
        }
    }
}

#[cfg(test)]
mod tests {
    use sentsh_runtime::random;

    use super::*;

    #[test]
    fn fast_functions_match_the_standard_ones() {
        for x in (-5000..5000).map(|i| i as f32 / 100.0) {
            assert!((f64::from(exp(x)) / f64::from(x).exp() - 1.0).abs() < 3e-7, "exp({x})");
            assert!((f64::from(exp_with(x, f32::mul_add)) / f64::from(x).exp() - 1.0).abs() < 3e-7, "fused exp({x})");
            assert!((tanh(x) - x.tanh()).abs() < 4e-7, "tanh({x})");
        }
        assert!(sigmoid(f32::MIN) < 1e-20 && sigmoid(f32::MAX) == 1.0 && exp(f32::NAN).is_nan());
    }

    #[test]
    fn row_products_match_a_matrix_product() {
        for (length, count) in [(1, 1), (7, 2), (16, 3), (50, 4), (131, 11)] {
            let matrix = |rows| {
                let values = random::uniform(&mut random::stream(1, "test", rows as u64), rows * length, 1.0);
                ndarray::Array2::from_shape_vec((rows, length), values).unwrap()
            };
            let a = matrix(9);
            let b = matrix(count);
            let mut out = vec![0.0; 9 * count];
            row_products(&mut out, a.as_slice().unwrap(), b.as_slice().unwrap(), length);
            assert!(a.dot(&b.t()).iter().zip(&out).all(|(expected, actual)| (expected - actual).abs() < 1e-5));
        }
    }
}
