//! Matrix products and linear layers in 8-bit integers on the CPU, for inference and for training.
//!
//! The weights have a scale for each output. The input is first smoothed: each column is shifted and scaled by amounts
//! that the weights and the bias make up for (SmoothQuant, Xiao et al. 2023). Each row then gets its own centre and
//! scale. With x ≈ centre + scale · q and w ≈ weight_scale · v, for whole numbers q and v from −127 to 127:
//!
//! y = weight_scale · (scale · Σ q·v + centre · Σ v) + bias
//!
//! Sums of integers are exact, so a row's result is the same with every kernel and any number of threads. In inference
//! the smoothing is fixed, so it is also the same in any batch.

mod columns;
mod general;
mod kernels;
mod layer;
mod left;
mod matrix;
pub mod precision;
mod product;
mod reduced;
mod right;
mod training;

pub use general::Quantised;
pub use layer::Int8Linear;
pub use matrix::Int8Matrix;
pub use precision::Precision;
pub use product::{Epilogue, Threads};
pub use reduced::WeightRange;
pub use training::{backward, forward};

/// The largest magnitude of a quantised value. −128 is not used, because its negative does not fit in 8 bits.
const MAX_LEVEL: f32 = 127.0;
/// With more terms, a sum of products could overflow 32 bits.
const MAX_TERMS: usize = 1 << 16;

/// Rounds a number from −127 to 127 to the nearest whole number. Unlike `as i8`, the compiler can vectorise this.
#[inline(always)]
fn round_to_i8(x: f32) -> i8 {
    // Adding 1.5·2²³ rounds to a whole number, and leaves that number in the low bits.
    (x + 12_582_912.0).to_bits() as i8
}

/// The scale at which `magnitude` is the highest level. It is never so small that its inverse overflows.
#[inline(always)]
fn scale_for(magnitude: f32) -> f32 {
    magnitude / MAX_LEVEL + f32::MIN_POSITIVE
}

#[cfg(test)]
mod tests;
