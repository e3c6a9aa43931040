//! The masks of dropout, which are hashes of a seed and of each value's index.

use sentsh_runtime::threads;

use super::elementwise::TASK_SIZE;
use crate::simd::vectorised;

/// The hash below which a value is dropped, and the factor for the values that are kept.
pub fn threshold_and_scale(rate: f32) -> (u32, f32) {
    ((f64::from(rate) * f64::from(u32::MAX)) as u32, 1.0 / (1.0 - rate))
}

/// Applies dropout to a slice, in place.
pub(super) fn apply_dropout(values: &mut [f32], rate: f32, seed: u32) {
    threads::map(values.chunks_mut(TASK_SIZE).enumerate(), |(task, values)| {
        vectorised! {
            let factor = dropout_factor(rate, seed);
            let first = task * TASK_SIZE;
            for (index, value) in values.iter_mut().enumerate() {
                *value *= factor(first + index);
            }
        }
    });
}

/// The function that gives what dropout multiplies the value at an index by.
#[inline(always)]
pub(super) fn dropout_factor(rate: f32, seed: u32) -> impl Fn(usize) -> f32 {
    let (threshold, scale) = threshold_and_scale(rate);
    #[inline(always)]
    move |index| if hash(seed, index as u32) < threshold { 0.0 } else { scale }
}

/// A pseudo-random number from a seed and a counter: MurmurHash3's finaliser applied to a Weyl sequence.
#[inline(always)]
pub(super) fn hash(seed: u32, counter: u32) -> u32 {
    let bits = counter.wrapping_mul(0x9e37_79b9) ^ seed;
    let bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
    let bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
    bits ^ bits >> 16
}
