//! Variances by the jackknife, and intervals that hold with few rows or few groups.
//!
//! An interval is Wilson's, for an effective number of rows that allows for groups and for the uncertainty of the
//! variance itself (Korn and Graubard 1998).

use std::iter::Sum;

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::{ClassCounts, GroupKinds, LEVEL, Metric, TestRows, count_effective_groups, mean, variance};

/// The intraclass correlation of the prior, which counts as one more group. A few groups can look alike by chance.
const PRIOR_CORRELATION: f64 = 0.1;
/// What cross-validation multiplies the variance of a score by. Its errors are correlated, and a trained
/// classifier differs from those of the folds. The simulation of docs/leakage.md needs about this much with 50 rows.
const CROSS_VALIDATION_VARIANCE_FACTOR: f64 = 1.3;

/// An estimated variance.
#[derive(Debug, Clone, Copy)]
pub struct Variance {
    pub value: f64,
    /// It is infinite for a variance that counts as known.
    degrees_of_freedom: f64,
}

impl Variance {
    /// The variance of the mean of the scores of several runs. It is 0 for one run.
    pub fn of_mean(scores: &[f64]) -> Variance {
        let count = scores.len() as f64;
        Variance { value: variance(scores).unwrap_or(0.0) / count, degrees_of_freedom: (count - 1.0).max(1.0) }
    }

    /// The variance that comes from the test rows, for the sum of each system's score times its weight.
    pub fn of_weighted_sum(metric: Metric, rows: &TestRows, systems: &[&[&str]], weights: &[f64]) -> Variance {
        let (independent, design_effect) = estimate_variance(metric, rows, systems, weights);
        let degrees_of_freedom = design_effect.degrees_of_freedom.min(rows.gold.len().max(2) as f64 - 1.0);
        Variance { degrees_of_freedom, ..design_effect.scale(independent * rows.get_difference_variance_factor()) }
    }

    fn scale(self, factor: f64) -> Variance {
        Variance { value: self.value * factor, ..self }
    }

    /// The distribution of an error divided by its standard error, unless it is the normal one to within 0.2%. The
    /// quantile function of `StudentsT` never returns for infinite degrees of freedom.
    fn get_t_distribution(self) -> Option<StudentsT> {
        StudentsT::new(0.0, 1.0, self.degrees_of_freedom).ok().filter(|_| self.degrees_of_freedom < 1000.0)
    }

    /// Half the width of the 95% interval.
    pub fn get_margin(self) -> f64 {
        let level = 1.0 - LEVEL / 2.0;
        let quantile =
            self.get_t_distribution().map_or_else(|| Normal::standard().inverse_cdf(level), |t| t.inverse_cdf(level));
        quantile * self.value.sqrt()
    }

    /// The two-sided p-value of the hypothesis that an `estimate` with this variance has the mean 0.
    pub fn get_p_value(self, estimate: f64) -> f64 {
        let statistic = estimate.abs() / self.value.sqrt().max(1e-9);
        2.0 * self.get_t_distribution().map_or_else(|| Normal::standard().sf(statistic), |t| t.sf(statistic))
    }
}

/// The sum of independent variances, with Satterthwaite's degrees of freedom.
impl Sum for Variance {
    fn sum<I: Iterator<Item = Variance>>(parts: I) -> Variance {
        let (value, spread) = parts.fold((0.0, 0.0), |(value, spread), part| {
            (value + part.value, spread + part.value * part.value / part.degrees_of_freedom)
        });
        Variance { value, degrees_of_freedom: if spread > 0.0 { value * value / spread } else { f64::INFINITY } }
    }
}

/// The 95% interval of the mean score of `runs` on new rows. It includes the variation between the runs.
pub fn compute_interval(metric: Metric, rows: &TestRows, runs: &[&[&str]]) -> [f64; 2] {
    let [worst, best] = match &rows.scale {
        Some(scale) if metric == Metric::Mae => [-scale.range(), 0.0],
        _ => [0.0, 1.0],
    };
    let width = (best - worst).max(f64::MIN_POSITIVE);
    let scores = rows.score_runs(metric, runs);
    let proportion = ((mean(scores.iter().copied()) - worst) / width).clamp(0.0, 1.0);
    // Variances are in units of that of one row, so that each is 1 divided by an effective number of rows.
    let row_variance = (proportion * (1.0 - proportion) * width * width).max(f64::MIN_POSITIVE);
    let (independent, design_effect) =
        estimate_variance(metric, rows, runs, &vec![1.0 / runs.len() as f64; runs.len()]);
    let mut relative_variance =
        if independent > 1e-20 { independent / row_variance } else { 1.0 / rows.gold.len() as f64 };
    if matches!(metric, Metric::MacroF1 | Metric::MacroRecall) {
        // A rare label that was never found has no variance on these rows, yet its score is far from certain.
        let (_, confusion) = rows.confusion(&rows.gold);
        let label_scores = confusion.per_class();
        let mean_inverse_support = mean(label_scores.iter().map(|label| 1.0 / label.support as f64));
        relative_variance = relative_variance.max(mean_inverse_support / label_scores.len() as f64);
    }
    if rows.is_cross_validated {
        relative_variance *= CROSS_VALIDATION_VARIANCE_FACTOR;
    }
    let parts = [design_effect.scale(relative_variance), Variance::of_mean(&scores).scale(1.0 / row_variance)];
    let ratio = parts.into_iter().sum::<Variance>().get_margin().powi(2);
    let centre = (proportion + ratio / 2.0) / (1.0 + ratio);
    let margin = (ratio * proportion * (1.0 - proportion) + ratio * ratio / 4.0).sqrt() / (1.0 + ratio);
    [(centre - margin).clamp(0.0, proportion), (centre + margin).clamp(proportion, 1.0)].map(|end| worst + width * end)
}

/// The variance of a weighted sum of scores if the rows were independent, and the factor by which their groups raise it.
fn estimate_variance(metric: Metric, rows: &TestRows, systems: &[&[&str]], weights: &[f64]) -> (f64, Variance) {
    let independent = GroupKinds::new(metric, &TestRows { groups: None, ..rows.clone() }, systems).jackknife(weights);
    if rows.groups.is_none() {
        return (independent, Variance { value: 1.0, degrees_of_freedom: f64::INFINITY });
    }
    let kinds = GroupKinds::new(metric, rows, systems);
    let group_sizes = kinds
        .kinds
        .iter()
        .flat_map(|kind| std::iter::repeat_n(kind.outcomes.iter().map(|(_, rows)| rows).sum(), kind.groups));
    let group_count = count_effective_groups(group_sizes);
    let prior = 1.0 + PRIOR_CORRELATION * (rows.gold.len() as f64 / group_count - 1.0);
    let observed = if independent > 1e-20 { kinds.jackknife(weights) / independent } else { prior };
    let design_effect = ((group_count - 1.0) * observed + prior) / group_count;
    (independent, Variance { value: design_effect.max(1.0), degrees_of_freedom: (group_count - 1.0).max(1.0) })
}

impl GroupKinds {
    /// The variance of the weighted sum of the systems' scores, from leaving out one group at a time.
    fn jackknife(&self, weights: &[f64]) -> f64 {
        let totals = self.count_classes(&mut |groups| groups);
        let score_without = |kind: &super::GroupKind| {
            let score = |(system, total): (usize, &ClassCounts)| {
                let mut counts = total.clone();
                kind.outcomes.iter().for_each(|(outcome, rows)| counts.remove(outcome[0], outcome[1 + system], *rows));
                weights[system] * counts.score(self.metric)
            };
            (totals.iter().enumerate().map(score).sum::<f64>(), kind.groups as f64)
        };
        let scores: Vec<(f64, f64)> = self.kinds.iter().map(score_without).collect();
        let group_count = self.groups() as f64;
        let centre = scores.iter().map(|(score, count)| score * count).sum::<f64>() / group_count;
        let squares: f64 = scores.iter().map(|(score, count)| count * (score - centre).powi(2)).sum();
        squares * (group_count - 1.0) / group_count
    }
}
