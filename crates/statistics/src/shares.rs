//! The share of a label, from a model's probabilities for all rows and true labels for a random few.
//!
//! The method is prediction-powered inference with a tuned weight λ (PPI++, Angelopoulos, Duchi and Zrnic 2023). With the
//! model's probability f and the true indicator y:
//!
//! share = λ · mean of f on the unlabelled rows + mean of (y − λ·f) on the labelled rows
//!
//! It is unbiased for any model, and a good model makes its variance small.

use ndarray::ArrayView2;
use serde::Serialize;
use statrs::function::erf::erfc;

/// The 97.5% quantile of the standard normal distribution.
const Z: f64 = 1.959_963_984_540_054;
/// A few labelled rows cannot show how much variance the model removes. This is added to the sums of squares with and
/// without the model, which draws their ratio towards 1. It equals that of four rows with a share of one half.
const PRIOR_SUM_OF_SQUARES: f64 = 1.0;
/// The chance that a random sample is rejected as not random.
const BIAS_LEVEL: f64 = 0.001;

/// A share from 0 to 1, with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Share {
    /// The estimate.
    pub estimate: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// The upper end of the interval.
    pub high: f64,
}

impl Share {
    /// The share `estimate` of `row_count` independent rows, with Wilson's interval.
    pub fn from_proportion(estimate: f64, row_count: f64) -> Share {
        let estimate = estimate.clamp(0.0, 1.0);
        let centre = row_count * estimate + Z * Z / 2.0;
        let margin = Z * (row_count * estimate * (1.0 - estimate) + Z * Z / 4.0).sqrt();
        let [low, high] = [centre - margin, centre + margin].map(|count| count / (row_count + Z * Z));
        Share { estimate, low: low.clamp(0.0, estimate), high: high.clamp(estimate, 1.0) }
    }
}

/// The count, the sum and the sum of squares of some numbers.
#[derive(Default, Clone, Copy)]
struct Moments {
    count: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    fn add(&mut self, value: f64) {
        self.count += 1.0;
        self.sum += value;
        self.squares += value * value;
    }

    /// It is 0 for no numbers.
    fn compute_mean(self) -> f64 {
        self.sum / self.count.max(1.0)
    }

    /// The sum of the squared deviations from the mean.
    fn sum_deviations(self) -> f64 {
        (self.squares - self.sum * self.compute_mean()).max(0.0)
    }
}

/// Estimates shares in any subset of some rows.
pub struct ShareEstimator<'a> {
    probabilities: ArrayView2<'a, f32>,
    true_classes: &'a [Option<usize>],
    /// λ. All labels and all subsets share it, so that the shares add up to 1 and a small subset need not tune it.
    weight: f64,
}

impl<'a> ShareEstimator<'a> {
    /// The rows that have a true class must be a random sample, and the model must not have learned from them.
    pub fn new(probabilities: ArrayView2<'a, f32>, true_classes: &'a [Option<usize>]) -> Self {
        let row_count = true_classes.len() as f64;
        let labelled_count = true_classes.iter().flatten().count() as f64;
        let (mut covariance, mut variance) = (0.0, 0.0);
        for (class, column) in probabilities.columns().into_iter().enumerate() {
            let [mut all, mut labelled, mut of_class] = [Moments::default(); 3];
            for (&probability, true_class) in column.iter().zip(true_classes) {
                all.add(probability.into());
                if let Some(true_class) = *true_class {
                    labelled.add(probability.into());
                    if true_class == class {
                        of_class.add(probability.into());
                    }
                }
            }
            covariance += (of_class.sum - of_class.count * labelled.compute_mean()) / labelled_count;
            variance += all.sum_deviations() / (row_count - 1.0);
        }
        let weight = (1.0 - labelled_count / row_count) * covariance / variance;
        ShareEstimator {
            probabilities,
            true_classes,
            weight: if weight.is_finite() { weight.clamp(0.0, 1.0) } else { 0.0 },
        }
    }

    /// The share of `rows` whose class is one of `classes`. If none of them has a label, its interval is 0 to 1.
    pub fn estimate_share(&self, rows: &[usize], classes: &[usize]) -> Share {
        let get_probability =
            |row: usize| classes.iter().map(|&class| f64::from(self.probabilities[(row, class)])).sum::<f64>();
        let has_unlabelled_row = rows.iter().any(|&row| self.true_classes[row].is_none());
        let weight = if has_unlabelled_row { self.weight } else { 0.0 };
        let [mut all, mut unlabelled, mut indicators, mut residuals] = [Moments::default(); 4];
        for &row in rows {
            let probability = get_probability(row);
            all.add(probability);
            match self.true_classes[row] {
                Some(class) => {
                    let indicator = f64::from(classes.contains(&class));
                    indicators.add(indicator);
                    residuals.add(indicator - weight * probability);
                }
                None => unlabelled.add(probability),
            }
        }
        if indicators.count == 0.0 {
            return Share::from_proportion(all.compute_mean(), 0.0);
        }
        // The interval is Wilson's, for the number of labels that would give the same variance without a model. With many
        // labels it is the normal interval of PPI++, and with few it still holds.
        let model_variance = weight * weight * all.sum_deviations() / all.count / unlabelled.count.max(1.0);
        let with_model = residuals.sum_deviations() + indicators.count.powi(2) * model_variance;
        let gain = (indicators.sum_deviations() + PRIOR_SUM_OF_SQUARES) / (with_model + PRIOR_SUM_OF_SQUARES);
        Share::from_proportion(weight * unlabelled.compute_mean() + residuals.compute_mean(), gain * indicators.count)
    }
}

/// The index of the feature whose mean differs most between the sampled rows and the others, if chance does not explain
/// that. Each feature has a value from 0 to 1 for each row.
///
/// It is a z-test with Bonferroni's correction. The variance has a floor, because a rare indicator has a heavy tail.
pub fn find_sampling_bias(is_sampled: &[bool], features: impl Iterator<Item = Vec<f64>>) -> Option<usize> {
    const MIN_VARIANCE_OF_SUM: f64 = 5.0;
    let compute_p_value = |values: Vec<f64>| {
        let [mut all, mut sampled] = [Moments::default(); 2];
        for (value, &is_sampled) in values.into_iter().zip(is_sampled) {
            all.add(value);
            if is_sampled {
                sampled.add(value);
            }
        }
        let variance =
            all.sum_deviations() / (all.count - 1.0).max(1.0) * sampled.count * (1.0 - sampled.count / all.count);
        let excess = sampled.sum - sampled.count * all.compute_mean();
        erfc(excess.abs() / (2.0 * variance.max(MIN_VARIANCE_OF_SUM)).sqrt())
    };
    let p_values: Vec<f64> = features.map(compute_p_value).collect();
    let (index, p_value) = p_values.iter().enumerate().min_by(|a, b| a.1.total_cmp(b.1))?;
    (p_value * p_values.len() as f64 <= BIAS_LEVEL).then_some(index)
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::RngExt;
    use sentsh_runtime::random;

    use super::*;

    #[test]
    fn the_estimate_equals_that_of_ppi_py() {
        // tests/oracles/shares.py prints the expected values.
        let probabilities = Array2::from_shape_fn((3000, 2), |(row, class)| {
            let first = (row * 37 % 100) as f32 / 100.0;
            [first, 1.0 - first][class]
        });
        let get_class = |row: usize| usize::from(row * 37 % 100 + row * 11 % 61 < 70);
        let classes: Vec<_> = (0..3000).map(|row| (row < 333).then(|| get_class(row))).collect();
        let share = ShareEstimator::new(probabilities.view(), &classes).estimate_share(&Vec::from_iter(0..3000), &[0]);
        assert!((share.estimate - 0.600_516_15).abs() < 1e-6, "{share:?}");
        assert!((share.low - 0.562_62).abs() < 0.003 && (share.high - 0.638_41).abs() < 0.003, "{share:?}");
    }

    #[test]
    fn intervals_cover_the_true_share_however_biased_the_model_is() {
        let mut generator = random::stream(1, "test", 0);
        // The probability that the model gives to the first class, if that is false and if it is true.
        for model in [[0.1, 0.9], [0.6, 0.99], [0.9, 0.1], [0.5, 0.5]] {
            for (true_share, subset_size) in [(0.6, 1000), (0.1, 1000), (0.4, 40), (0.15, 100)] {
                let mut covered_count = 0;
                for _ in 0..500 {
                    let classes: Vec<usize> =
                        (0..1000).map(|_| usize::from(!generator.random_bool(true_share))).collect();
                    let first =
                        classes.iter().map(|&class| model[usize::from((class == 0) == generator.random_bool(0.9))]);
                    let values: Vec<f32> = first.flat_map(|first: f32| [first, 1.0 - first]).collect();
                    let probabilities = Array2::from_shape_vec((1000, 2), values).unwrap();
                    let sample: Vec<_> =
                        classes.iter().map(|&class| generator.random_bool(0.2).then_some(class)).collect();
                    let rows = Vec::from_iter(0..subset_size);
                    let share = ShareEstimator::new(probabilities.view(), &sample).estimate_share(&rows, &[0]);
                    covered_count += usize::from((share.low..=share.high).contains(&true_share));
                }
                assert!(covered_count >= 460, "{covered_count} of 500 for {model:?}, {true_share}, {subset_size}");
            }
        }
    }

    #[test]
    fn only_a_sample_that_is_not_random_is_rejected() {
        let features =
            || [|row| row as f64 / 2000.0, |row| f64::from(row % 500 == 0)].map(|get| (0..2000).map(get).collect());
        let mut generator = random::stream(1, "test", 0);
        let mut draw_sample = |_| (0..2000).map(|_| generator.random_bool(0.05)).collect::<Vec<_>>();
        let rejected =
            (0..1000).map(&mut draw_sample).filter_map(|sample| find_sampling_bias(&sample, features().into_iter()));
        assert!(rejected.count() <= 3);
        let first_rows: Vec<bool> = (0..2000).map(|row| row < 50).collect();
        assert_eq!(find_sampling_bias(&first_rows, features().into_iter()), Some(0));
        assert_eq!(find_sampling_bias(&[true; 2000], features().into_iter()), None);
    }
}
