//! Temperature scaling (Guo et al. 2017): it makes a confidence of 80% mean that about 80% of such rows are correct.
//!
//! The calibrated probabilities are softmax(ln p / T). Their order does not change, so no prediction changes.

use ndarray::{Array2, Axis};
use sentsh_runtime::{Result, ensure};
use serde::{Deserialize, Serialize};

/// The temperature is between the inverse of this number and this number.
const MAX_TEMPERATURE: f64 = 50.0;
/// How many times the search for the temperature halves its range.
const BISECTIONS: usize = 16;
/// A probability that has underflowed to zero counts as this much.
const MIN_PROBABILITY: f32 = 1e-37;

/// How a classifier's probabilities are corrected.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// The logits are divided by it. It is above 1 for a model that was too confident.
    pub temperature: f32,
    /// How many held-out rows it was fitted on.
    pub rows: usize,
}

impl Calibration {
    /// The temperature that minimises the log loss of held-out rows. `classes` has the true class of each row, or `None`
    /// if training did not have its label.
    ///
    /// The penalty (ln T)² is added to the summed loss. It keeps T near 1 if there are few rows, and finite if they
    /// have no mistakes.
    #[doc(hidden)]
    pub fn fit(probabilities: &Array2<f32>, classes: &[Option<usize>]) -> Option<Calibration> {
        let get_target = |(row, class): (usize, usize)| f32::from(classes[row] == Some(class));
        Calibration::fit_to_probabilities(probabilities, &Array2::from_shape_fn(probabilities.dim(), get_target))
    }

    /// Like [`fit`](Self::fit), with a probability for each class in place of the true class. A row of zeros is ignored.
    #[doc(hidden)]
    pub fn fit_to_probabilities(probabilities: &Array2<f32>, targets: &Array2<f32>) -> Option<Calibration> {
        let logits = probabilities.mapv(|probability| f64::from(probability.max(MIN_PROBABILITY).ln()));
        let target_logits = (&logits * &targets.mapv(f64::from)).sum_axis(Axis(1));
        let is_known = targets.sum_axis(Axis(1)).mapv(|sum| sum > 0.0);
        let known_rows =
            || (0..logits.nrows()).filter(|&row| is_known[row]).map(|row| (logits.row(row), target_logits[row]));
        // The derivative of the objective with respect to ln T.
        let gradient = |log_temperature: f64| {
            let factor = (-log_temperature).exp();
            let mut sum = 2.0 * log_temperature;
            for (logits, target_logit) in known_rows() {
                let mut total = 0.0;
                let mut weighted_logits = 0.0;
                for logit in logits {
                    let weight = (factor * logit).exp();
                    total += weight;
                    weighted_logits += weight * logit;
                }
                sum += factor * (target_logit - weighted_logits / total);
            }
            sum
        };
        let mut low = -MAX_TEMPERATURE.ln();
        let mut high = MAX_TEMPERATURE.ln();
        for _ in 0..BISECTIONS {
            let middle = (low + high) / 2.0;
            if gradient(middle) > 0.0 {
                high = middle;
            } else {
                low = middle;
            }
        }
        let rows = known_rows().count();
        (rows > 0).then(|| Calibration { temperature: ((low + high) / 2.0).exp() as f32, rows })
    }

    /// Calibrates the probabilities of one text.
    #[doc(hidden)]
    pub fn apply(&self, probabilities: &mut [f32]) {
        // Dividing by the largest probability first keeps the sum from underflowing.
        let largest = probabilities.iter().copied().fold(MIN_PROBABILITY, f32::max);
        for probability in probabilities.iter_mut() {
            *probability = (probability.max(MIN_PROBABILITY) / largest).powf(self.temperature.recip());
        }
        let total: f32 = probabilities.iter().sum();
        for probability in probabilities {
            *probability /= total;
        }
    }

    /// Fails if a file holds a temperature that training cannot give.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        let range = MAX_TEMPERATURE.recip()..=MAX_TEMPERATURE;
        ensure!(range.contains(&f64::from(self.temperature)), "the temperature of the calibration is out of range");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows that all give the first of two classes the probability `confidence`. It is true for the first `correct`.
    fn fit(rows: usize, confidence: f32, correct: usize) -> Calibration {
        let probabilities = Array2::from_shape_fn((rows, 2), |(_, class)| [confidence, 1.0 - confidence][class]);
        let classes: Vec<_> = (0..rows).map(|row| Some(usize::from(row >= correct))).collect();
        Calibration::fit(&probabilities, &classes).unwrap()
    }

    fn calibrated(calibration: Calibration, confidence: f32) -> f32 {
        let mut probabilities = [confidence, 1.0 - confidence];
        calibration.apply(&mut probabilities);
        probabilities[0]
    }

    #[test]
    fn the_confidence_becomes_the_share_of_correct_rows() {
        for confidence in [0.55, 0.8, 0.999] {
            assert!((calibrated(fit(10_000, confidence, 8000), confidence) - 0.8).abs() < 0.002);
        }
    }

    #[test]
    fn a_few_correct_rows_do_not_make_a_model_certain() {
        assert!((0.7..0.9).contains(&calibrated(fit(5, 0.7, 5), 0.7)));
    }

    #[test]
    fn probabilities_of_zero_and_unknown_labels_are_handled() {
        assert!((calibrated(fit(1000, 1.0, 900), 1.0) - 0.9).abs() < 0.01);
        assert_eq!(Calibration::fit(&Array2::from_elem((1, 2), 0.5), &[None]), None);
    }
}
