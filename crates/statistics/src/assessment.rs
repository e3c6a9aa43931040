//! How far one classifier's score can be trusted: its interval, and whether it beats the majority baseline.

use sentsh_runtime::{Result, ensure};
use serde::Serialize;

use crate::{LEVEL, Metric, TestRows, compute_interval, mean, randomisation_test};

/// A score with its uncertainty.
#[derive(Debug, Clone, Serialize)]
pub struct Assessment {
    /// What was measured.
    pub metric: Metric,
    /// Its value: from 0 to 1, or a positive error.
    pub score: f64,
    /// The 95% interval of the score on new rows.
    pub interval: [f64; 2],
    /// How many rows were scored.
    pub rows: usize,
    /// How many independent groups they form.
    pub groups: usize,
    /// The majority baseline, unless all rows have the same label.
    pub baseline: Option<Baseline>,
    /// The scored near-copies of training rows, if they change the score by more than chance or are most of the rows.
    pub overlap: Option<Overlap>,
}

/// The result of the best constant prediction.
#[derive(Debug, Clone, Serialize)]
pub struct Baseline {
    /// The most common label of the scored rows, or for the mean absolute error their median label.
    pub label: String,
    /// Its score on those rows.
    pub score: f64,
    /// Whether the classifier is significantly better.
    pub is_beaten: bool,
}

/// The near-copies of training rows in a test split that the user gave.
#[derive(Debug, Clone, Serialize)]
pub struct Overlap {
    /// How many there are.
    pub near_copies: usize,
    /// The assessment of the other rows, if there are any.
    pub other_rows: Option<Box<Assessment>>,
}

impl Assessment {
    /// Assesses the mean score of `runs`. `near_copies` has the sorted indices of the near-copies of training rows.
    #[doc(hidden)]
    pub fn new(metric: Metric, rows: &TestRows, runs: &[&[&str]], near_copies: &[usize]) -> Assessment {
        let overlap = Overlap::find(metric, rows, runs, near_copies);
        Assessment { overlap, ..Assessment::estimate(metric, rows, runs).with_baseline(rows, runs) }
    }

    /// The score of the rows at `indices` and its interval, without the tests of the baseline and the overlap.
    #[doc(hidden)]
    pub fn of_subset(metric: Metric, rows: &TestRows, runs: &[&[&str]], indices: &[usize]) -> Option<Assessment> {
        let estimate = || rows.measure_subset(runs, indices, |rows, runs| Assessment::estimate(metric, rows, runs));
        (!indices.is_empty()).then(estimate)
    }

    fn estimate(metric: Metric, rows: &TestRows, runs: &[&[&str]]) -> Assessment {
        Assessment {
            metric,
            score: metric.reported(mean(rows.score_runs(metric, runs))),
            interval: metric.reported_interval(compute_interval(metric, rows, runs)),
            rows: rows.gold.len(),
            groups: rows.count_groups(),
            baseline: None,
            overlap: None,
        }
    }

    fn with_baseline(self, rows: &TestRows, runs: &[&[&str]]) -> Assessment {
        let Assessment { metric, score, interval, .. } = self;
        let baseline = rows.gold.iter().any(|label| *label != rows.gold[0]).then(|| {
            let (label, baseline) = rows.find_best_constant(metric);
            let constant = vec![label.as_str(); rows.gold.len()];
            let is_better = |reported: f64| baseline < if metric == Metric::Mae { -reported } else { reported };
            // The test cannot be significant with five groups or fewer, but the interval can.
            let is_significant = |run: &&[&str]| randomisation_test(metric, rows, run, &constant) <= LEVEL;
            let is_beaten =
                interval.into_iter().all(is_better) || (is_better(score) && runs.iter().all(is_significant));
            Baseline { label, score: metric.reported(baseline), is_beaten }
        });
        Assessment { baseline, ..self }
    }
}

impl Overlap {
    /// The value of [`Assessment::overlap`].
    #[doc(hidden)]
    pub fn find(metric: Metric, rows: &TestRows, runs: &[&[&str]], near_copies: &[usize]) -> Option<Overlap> {
        if near_copies.is_empty() {
            return None;
        }
        let score = metric.reported(mean(rows.score_runs(metric, runs)));
        let indices: Vec<usize> = (0..rows.gold.len()).filter(|row| near_copies.binary_search(row).is_err()).collect();
        let others = Assessment::of_subset(metric, rows, runs, &indices);
        // By chance alone, the variance of the difference is that of the other rows' score times this fraction.
        let fraction = near_copies.len() as f64 / rows.gold.len() as f64;
        let differs = |others: &Assessment| {
            (score - others.score).abs() > fraction.sqrt() * (others.interval[1] - others.interval[0]) / 2.0
        };
        (fraction > 0.5 || others.as_ref().is_some_and(differs)).then(|| {
            let others =
                others.map(|it| rows.measure_subset(runs, &indices, |rows, runs| it.with_baseline(rows, runs)));
            Overlap { near_copies: near_copies.len(), other_rows: others.map(Box::new) }
        })
    }
}

impl Metric {
    /// Fails if `limit` is not a value that the metric can have.
    pub fn check_limit(self, limit: f64) -> Result<()> {
        if self == Metric::Mae {
            ensure!(limit >= 0.0, "the limit of the {self} must be 0 or more, not {limit}");
        } else {
            ensure!((0.0..=1.0).contains(&limit), "the limit must be from 0 to 1, such as 0.8 for 80%, not {limit}");
        }
        Ok(())
    }
}
