//! The record of one training run: its epochs, its dev scores and the hyperparameters that it chose.

use ndarray::Array2;
use sentsh_data::SMALL_DEV_ROWS;
use sentsh_statistics::Metric;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

/// What happened in training.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// The hyperparameters that were chosen on the dev split.
    pub chosen: Map<String, Value>,
    /// The epochs of a neural model. For other models it is empty.
    pub history: Vec<Epoch>,
    /// The accuracy on the dev split, if there was one.
    pub dev_accuracy: Option<f64>,
    /// The score that the hyperparameters were chosen by. An error is negative. If the dev split has fewer than 100 rows,
    /// macro-F1 takes the place of accuracy, and a linear model is cross-validated inside train.
    pub dev_score: Option<f64>,
}

/// One pass over the training rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// The number of the epoch, counted from 1.
    pub epoch: usize,
    /// The mean loss of the training rows.
    pub loss: f64,
    /// The accuracy on the dev split after this epoch.
    pub dev_accuracy: Option<f64>,
    /// The training time, not counting the evaluation on dev. A saved classifier does not store it.
    pub seconds: Option<f64>,
}

impl Report {
    /// A report with the dev scores. `gold` has the true class of each dev row, and `scores` a row for each.
    pub(super) fn on_dev(gold: &[Option<usize>], scores: &Array2<f32>, metric: Metric, labels: &[String]) -> Report {
        let score = |metric: Metric| (!gold.is_empty()).then(|| metric.of_scores(gold, scores, labels));
        let dev_score = score(selection_metric(metric, gold.len()));
        Report { dev_accuracy: score(Metric::Accuracy), dev_score, ..Report::default() }
    }

    /// Serialises the report for a classifier file. Timings differ between runs, so they are left out: the same seed
    /// must give a byte-identical file.
    pub(super) fn serialize_without_timings<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut report = self.clone();
        for epoch in &mut report.history {
            epoch.seconds = None;
        }
        report.serialize(serializer)
    }
}

/// The metric that chooses settings. With few rows, always predicting one label can have the best accuracy, but it cannot
/// have the best macro-F1.
pub(super) fn selection_metric(metric: Metric, dev_rows: usize) -> Metric {
    if metric == Metric::Accuracy && dev_rows < SMALL_DEV_ROWS { Metric::MacroF1 } else { metric }
}
