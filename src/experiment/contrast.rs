//! Tests a weighted sum of scores, such as the difference between two models' means over several datasets.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use sentsh_runtime::{Result, ensure};
use sentsh_statistics::{Metric, Variance};
use serde::Serialize;

use super::{Cell, Results};

/// One score in a weighted sum.
#[derive(Debug, Clone)]
pub struct Term {
    /// The model's name.
    pub model: String,
    /// The dataset's name.
    pub dataset: String,
    /// What the score is multiplied by.
    pub weight: f64,
}

/// A weighted sum of scores, with its uncertainty.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Contrast {
    /// The sum.
    pub estimate: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
    /// The two-sided p-value of the hypothesis that the sum is 0.
    pub p: f64,
}

impl Results {
    /// Tests a weighted sum of scores in the table's metric. Columns with the same test rows are paired, and other
    /// columns count as independent. Related rows count as one observation, and the variance between runs is added.
    pub fn contrast(&self, terms: &[Term]) -> Result<Contrast> {
        ensure!(!terms.is_empty(), "a contrast needs at least one term");
        ensure!(terms.iter().all(|term| term.weight.is_finite()), "the weights of a contrast must be finite numbers");
        // The score of an error is negative, but the sum is of the errors as they are reported.
        let sign = if self.metric == Metric::Mae { -1.0 } else { 1.0 };
        let mut weights: BTreeMap<(&str, &str), f64> = BTreeMap::new();
        for term in terms {
            *weights.entry((&term.model, &term.dataset)).or_default() += sign * term.weight;
        }
        let cells = weights.keys().map(|(model, dataset)| self.cell(model, dataset)).collect::<Result<Vec<_>>>()?;
        Ok(Contrast::new(self.metric, &Vec::from_iter(cells.iter().zip(weights.into_values()))))
    }
}

/// A cell and its weight.
type WeightedCell<'a> = (&'a Cell<'a>, f64);

impl Contrast {
    pub(super) fn new(metric: Metric, terms: &[WeightedCell]) -> Contrast {
        let mut by_test_rows: IndexMap<_, Vec<WeightedCell>> = IndexMap::new();
        let mut by_runs: IndexMap<_, Vec<WeightedCell>> = IndexMap::new();
        for (index, &(cell, weight)) in terms.iter().enumerate() {
            let dataset = cell.dataset;
            let test_rows = (dataset.scored_rows_hash.unwrap_or(dataset.hash), &dataset.gold, &dataset.groups);
            by_test_rows.entry(test_rows).or_default().push((cell, weight));
            // The runs of a learning curve are paired, because all models of a run have the same sample.
            let seeds: Vec<u64> = cell.runs.iter().map(|run| run.seed).collect();
            let runs = (&dataset.name, seeds, (!dataset.is_resampled).then_some(index));
            by_runs.entry(runs).or_default().push((cell, weight));
        }
        let from_rows = by_test_rows.values().map(|terms| {
            let mut systems = Vec::new();
            let mut weights = Vec::new();
            for (cell, weight) in terms {
                systems.extend(cell.get_predictions());
                weights.resize(systems.len(), weight / cell.repeats.len() as f64);
            }
            Variance::of_weighted_sum(metric, &terms[0].0.rows, &systems, &weights)
        });
        let from_runs = by_runs.values().map(|terms| {
            let mut sums = vec![0.0; terms[0].0.repeats.len()];
            for (cell, weight) in terms {
                sums.iter_mut().zip(cell.scores(metric)).for_each(|(sum, score)| *sum += weight * score);
            }
            Variance::of_mean(&sums)
        });
        let variance: Variance = from_rows.chain(from_runs).sum();
        let estimate: f64 = terms.iter().map(|(cell, weight)| weight * cell.mean(metric)).sum();
        let p = variance.get_p_value(estimate);
        let margin = variance.get_margin();
        Contrast { estimate, interval: [estimate - margin, estimate + margin], p }
    }
}
