//! Compares a backend with the fused CPU backend. `sentsh parity` shows these checks, and a GPU must pass them before its
//! first use.

mod first_use;
mod operations;

pub use first_use::{Verdict, check_gpu};
pub use operations::OPERATIONS;
use sentsh_runtime::{Result, ensure};

/// The largest relative error that passes.
pub const TOLERANCE: f64 = 1e-3;

/// The outputs of a check. The error of each is measured separately.
pub type Outputs = Vec<Vec<f32>>;

/// The largest ‖found − expected‖ / ‖expected‖ among the outputs.
pub fn largest_error(found: &Outputs, expected: &Outputs) -> Result<f64> {
    ensure!(found.iter().map(Vec::len).eq(expected.iter().map(Vec::len)), "the outputs differ in size");
    let mut largest = 0.0;
    for (found, expected) in found.iter().zip(expected) {
        let squared_distance: f64 = found.iter().zip(expected).map(|(a, b)| f64::from(a - b).powi(2)).sum();
        let squared_norm: f64 = expected.iter().map(|&value| f64::from(value).powi(2)).sum();
        let error = (squared_distance / squared_norm).sqrt();
        ensure!(error.is_finite(), "an output is not finite, or is all zeros on the CPU");
        largest = error.max(largest);
    }
    Ok(largest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_output_does_not_pass() {
        let error = |found: &[f32]| largest_error(&vec![vec![1e6], found.to_vec()], &vec![vec![1e6], vec![3.0, 4.0]]);
        assert_eq!(error(&[3.0, 4.5]), Ok(0.1));
        assert!(error(&[3.0, f32::NAN]).is_err() && error(&[3.0]).is_err());
    }
}
