//! All metrics of a set of predictions, side by side.

use sentsh_labels::Scale;
use serde::Serialize;

use crate::{Confusion, Metric, Reliability, ordinal};

/// Every metric that reports show.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Metrics {
    /// The fraction of rows that are correct.
    pub accuracy: f64,
    /// The mean of the labels' F1.
    pub macro_f1: f64,
    /// The mean of the labels' recall.
    pub macro_recall: f64,
    /// For ordered labels, the mean absolute error.
    pub mae: Option<f64>,
    /// For ordered labels, the fraction of rows whose prediction is at most 1 from their label.
    pub within_one: Option<f64>,
    /// For ordered labels, Cohen's kappa with quadratic weights.
    pub quadratic_kappa: Option<f64>,
    /// The expected calibration error, if the predictions have confidences.
    pub calibration_error: Option<f64>,
}

impl Metrics {
    /// `labels` are those of `confusion`, which must have been made with the same `scale`.
    #[doc(hidden)]
    pub fn new(
        labels: &[String],
        confusion: &Confusion,
        scale: Option<&Scale>,
        reliability: Option<&Reliability>,
    ) -> Metrics {
        Metrics {
            accuracy: confusion.accuracy(),
            macro_f1: confusion.macro_f1(),
            macro_recall: Metric::MacroRecall.of(confusion),
            mae: scale.map(|_| Metric::Mae.reported(Metric::Mae.of(confusion))),
            within_one: scale.map(|scale| ordinal::within_one(scale, labels, confusion)),
            quadratic_kappa: scale.and_then(|scale| ordinal::quadratic_kappa(scale, labels, confusion)),
            calibration_error: reliability.map(|reliability| reliability.error),
        }
    }

    /// The mean of each metric over one or more runs.
    #[doc(hidden)]
    pub fn mean(runs: &[Metrics]) -> Metrics {
        let count = runs.len() as f64;
        let mean = |metric: fn(&Metrics) -> f64| runs.iter().map(metric).sum::<f64>() / count;
        let mean_if_any =
            |metric: fn(&Metrics) -> Option<f64>| Some(runs.iter().map(metric).sum::<Option<f64>>()? / count);
        Metrics {
            accuracy: mean(|run| run.accuracy),
            macro_f1: mean(|run| run.macro_f1),
            macro_recall: mean(|run| run.macro_recall),
            mae: mean_if_any(|run| run.mae),
            within_one: mean_if_any(|run| run.within_one),
            quadratic_kappa: mean_if_any(|run| run.quadratic_kappa),
            calibration_error: mean_if_any(|run| run.calibration_error),
        }
    }
}
