//! Selective classification: the confidence from which predictions reach a target accuracy.
//!
//! The method is fixed-sequence testing (Angelopoulos et al. 2021, "Learn then Test"). Lower and lower thresholds are
//! tested on held-out rows, and the search stops at the first that fails. Because the order is fixed in advance, trying
//! many thresholds needs no further correction.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use statrs::function::beta::beta_reg;

/// The level of each one-sided test. A threshold passes if the whole 95% interval of its accuracy is above the target.
const LEVEL: f64 = 0.025;

/// Which predictions are sure enough to be kept without review.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Threshold {
    /// The accuracy that the kept rows should reach.
    pub target_accuracy: f64,
    /// Rows with at least this confidence are kept. If it is `None`, the target is out of reach and no row is kept.
    pub confidence: Option<f32>,
    /// How many held-out rows it was chosen on.
    pub rows: usize,
}

/// The prediction for one held-out row.
pub struct Trial {
    pub confidence: f32,
    pub is_correct: bool,
    /// Its group of related rows.
    pub group: u32,
}

/// The held-out rows that one threshold keeps.
#[derive(Clone, Copy, Default)]
struct Candidate {
    threshold: f32,
    rows: f64,
    correct: f64,
    confidence_sum: f64,
    /// The sum over the groups of the square of their kept rows.
    squared_group_sizes: f64,
}

impl Candidate {
    /// Kish's effective sample size, assuming that the rows of a group are all correct or all wrong.
    fn effective_rows(&self) -> f64 {
        self.rows * self.rows / self.squared_group_sizes
    }

    /// The chance of at least this `accuracy` on these rows, if the true accuracy is `target`: the exact binomial test.
    fn p_value(&self, accuracy: f64, target: f64) -> f64 {
        if accuracy <= target {
            return 1.0;
        }
        let rows = self.effective_rows();
        beta_reg(rows * accuracy, rows * (1.0 - accuracy.min(1.0)) + 1.0, target)
    }
}

impl Threshold {
    /// The lowest threshold at which the held-out rows show an accuracy above `target_accuracy`.
    #[doc(hidden)]
    pub fn choose(target_accuracy: f64, mut trials: Vec<Trial>) -> Threshold {
        trials.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        let candidates = candidates(&trials);
        // The highest thresholds keep too few rows to pass. So the search starts at the threshold that is most likely
        // to pass, judged by the confidences and not by which rows are correct.
        let expected = candidates.iter().map(|it| it.p_value(it.confidence_sum / it.rows, target_accuracy));
        let start = expected.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(position, _)| position);
        let passes = |it: &&Candidate| it.p_value(it.correct / it.rows, target_accuracy) <= LEVEL;
        let confidence = candidates[start..].iter().take_while(passes).last().map(|it| it.threshold);
        Threshold { target_accuracy, confidence, rows: trials.len() }
    }

    /// The lowest threshold at which all held-out rows show an accuracy above `target_accuracy`, if each row below the
    /// threshold is answered correctly by other means.
    #[doc(hidden)]
    pub fn choose_with_fallback(target_accuracy: f64, mut trials: Vec<Trial>) -> Threshold {
        trials.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        let candidates = candidates(&trials);
        let all = candidates.last().copied().unwrap_or_default();
        let passes = |it: &&Candidate| all.p_value(1.0 - (it.rows - it.correct) / all.rows, target_accuracy) <= LEVEL;
        let confidence = candidates.iter().take_while(passes).last().map(|it| it.threshold);
        Threshold { target_accuracy, confidence, rows: trials.len() }
    }

    /// Whether a prediction with this confidence is kept.
    pub fn keeps(&self, confidence: f32) -> bool {
        self.confidence.is_some_and(|threshold| confidence >= threshold)
    }

    /// The fewest held-out rows that can show the target accuracy, even if all of them are correct.
    pub fn fewest_rows_needed(&self) -> usize {
        (LEVEL.ln() / self.target_accuracy.ln()).ceil() as usize
    }
}

/// A candidate for each distinct confidence. `trials` are sorted from the most confident down.
fn candidates(trials: &[Trial]) -> Vec<Candidate> {
    let mut group_sizes: HashMap<u32, f64> = HashMap::default();
    let mut kept = Candidate::default();
    let mut candidates = Vec::new();
    for tied in trials.chunk_by(|a, b| a.confidence == b.confidence) {
        for trial in tied {
            let size = group_sizes.entry(trial.group).or_default();
            kept.squared_group_sizes += 2.0 * *size + 1.0;
            *size += 1.0;
            kept.rows += 1.0;
            kept.correct += f64::from(trial.is_correct);
            kept.confidence_sum += f64::from(trial.confidence);
        }
        candidates.push(Candidate { threshold: tied[0].confidence, ..kept });
    }
    candidates
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use sentsh_runtime::random;

    use super::*;

    /// Equally confident rows, in groups of `copies`, of which the first `correct` are correct.
    fn is_reached(rows: u32, correct: u32, copies: u32) -> bool {
        let trial = |row| Trial { confidence: 0.95, is_correct: row < correct, group: row / copies };
        Threshold::choose(0.9, (0..rows).map(trial).collect()).confidence.is_some()
    }

    #[test]
    fn the_test_is_the_exact_binomial_one() {
        // scipy.stats.binom.sf(k - 1, 1000, 0.9) is 0.023 for k = 919 and 0.030 for k = 918.
        assert!(is_reached(1000, 919, 1) && !is_reached(1000, 918, 1));
        assert!(is_reached(36, 36, 1) && !is_reached(35, 35, 1) && !is_reached(0, 0, 1));
        assert_eq!(Threshold::choose(0.9, Vec::new()).fewest_rows_needed(), 36);
    }

    #[test]
    fn copies_of_a_row_add_no_evidence() {
        assert!(is_reached(360, 360, 10) && !is_reached(350, 350, 10));
    }

    #[test]
    fn with_a_fallback_the_target_is_rarely_missed_and_barely_exceeded() {
        // Confidences are uniform from 0.5 to 1 and calibrated, so the threshold t gives the accuracy 1 − (1 − t)².
        let mut generator = random::stream(1, "test", 0);
        let mut simulate_accuracy = |_| {
            let trials = (0..1000).map(|group| {
                let confidence: f32 = generator.random_range(0.5..1.0);
                Trial { confidence, is_correct: generator.random::<f32>() < confidence, group }
            });
            1.0 - (1.0 - Threshold::choose_with_fallback(0.95, trials.collect()).confidence.unwrap()).powi(2)
        };
        let accuracies: Vec<f32> = (0..400).map(&mut simulate_accuracy).collect();
        assert!(accuracies.iter().filter(|&&accuracy| accuracy < 0.95).count() <= 15);
        assert!(accuracies.iter().sum::<f32>() / 400.0 < 0.966);
    }

    #[test]
    fn the_target_is_rarely_missed_even_by_an_overconfident_model() {
        // Confidences are uniform from 0.5 to 1, so the true accuracy above t is (1 + t) / 2 − overconfidence.
        for (overconfidence, fewest_found) in [(0.0, 100), (0.05, 5), (0.1, 0)] {
            let mut generator = random::stream(1, "test", 0);
            let mut thresholds = Vec::new();
            for _ in 0..400 {
                let trials = (0..600).map(|group| {
                    let confidence: f32 = generator.random_range(0.5..1.0);
                    Trial { confidence, is_correct: generator.random::<f32>() < confidence - overconfidence, group }
                });
                thresholds.extend(Threshold::choose(0.9, trials.collect()).confidence);
            }
            let missed = thresholds.iter().filter(|&&t| (1.0 + t) / 2.0 - overconfidence < 0.9).count();
            assert!(missed <= 15 && thresholds.len() >= fewest_found, "{missed} of {}", thresholds.len());
        }
    }
}
