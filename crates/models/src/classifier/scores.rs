//! A classifier's predictions for labelled rows, and their scores.

use std::sync::Arc;

use ndarray::Array2;
use schemars::JsonSchema;
use sentsh_data::{SliceBy, Split};
use sentsh_labels::Scale;
use sentsh_runtime::Options;
use sentsh_statistics::{Confusion, LabelScores, Metric, Metrics, Reliability};
use serde::{Deserialize, Serialize};

use crate::Classifier;

/// The options of [`Classifier::score_with`].
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScoreOptions {
    /// The metric of the interval, the baseline, the slices and `require`: "accuracy", "macro_f1", "macro_recall" or
    /// "mae".
    pub metric: Metric,
    /// The slices that saved reports show: a column, "length", "negation" or "label", or an array of these.
    pub by: Option<SliceBy>,
}

impl Options for ScoreOptions {}

/// A classifier's prediction for one labelled row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    /// The row's text.
    pub text: String,
    /// Its true label.
    pub label: String,
    /// The predicted label.
    pub predicted: String,
    /// The probability given to the predicted label.
    pub confidence: f32,
}

/// A classifier's scores on a split.
#[derive(Debug, Clone)]
pub struct Scores {
    /// The classifier that was scored.
    pub classifier: Classifier,
    /// The options that it was scored with.
    pub options: ScoreOptions,
    /// The labels that are true or predicted, in the order of `confusion`.
    pub labels: Vec<String>,
    /// The confusion matrix.
    pub confusion: Confusion,
    /// The scale of the classifier's labels and the true ones together, if they are ordered.
    pub scale: Option<Scale>,
    /// The rows that were scored, with all their columns.
    pub split: Split,
    /// The prediction for each row of `split`.
    pub rows: Arc<[Prediction]>,
    /// For each row of `split`, the probability of each of the classifier's labels.
    pub probabilities: Arc<Array2<f32>>,
    /// How many rows were not scored, because the classifier or its vectors were trained on them or on near-copies.
    pub left_out: usize,
    /// The most common label of the scored rows.
    pub majority_label: Option<String>,
    /// The number of folds, if the predictions come from cross-validation.
    pub fold_count: Option<usize>,
    /// The indices in `rows` of the near-copies of training rows, in a given test split without `score_all`.
    pub(super) near_copies: Vec<usize>,
    /// Whether the rows are a benchmark's test split, and so count as independent.
    pub(super) is_benchmark: bool,
}

impl Scores {
    pub(super) fn new(
        classifier: &Classifier,
        split: &Split,
        rows: Arc<[Prediction]>,
        probabilities: Array2<f32>,
    ) -> Self {
        let (labels, confusion) = Confusion::of_labels(rows.iter().map(|row| (&*row.label, &*row.predicted)));
        let scale = Scale::of(&classifier.labels_with_those_of(split));
        Scores {
            classifier: classifier.clone(),
            options: ScoreOptions::default(),
            confusion: confusion.on_scale(scale.as_ref(), &labels),
            labels,
            scale,
            split: split.clone(),
            rows,
            probabilities: probabilities.into(),
            left_out: 0,
            majority_label: split.majority_label().map(String::from),
            fold_count: None,
            near_copies: Vec::new(),
            is_benchmark: false,
        }
    }

    /// Each label's scores.
    pub fn per_label(&self) -> impl Iterator<Item = (&str, LabelScores)> {
        self.labels.iter().map(String::as_str).zip(self.confusion.per_class())
    }

    /// All metrics.
    pub fn metrics(&self) -> Metrics {
        Metrics::new(&self.labels, &self.confusion, self.scale.as_ref(), Some(&self.reliability()))
    }

    /// The accuracy by confidence.
    pub fn reliability(&self) -> Reliability {
        Reliability::new(self.rows.iter().map(|row| (row.confidence, row.label == row.predicted)))
    }

    /// For each row, whether the classifier marks it for review.
    pub fn review(&self) -> Vec<bool> {
        let known = self.classifier.known_texts(&self.split.texts());
        self.rows.iter().zip(known).map(|(row, known)| self.classifier.needs_review(row.confidence, known)).collect()
    }

    /// The `count` wrong predictions that were most confident.
    pub fn mistakes(&self, count: usize) -> Vec<Prediction> {
        self.mistake_positions(count).into_iter().map(|position| self.rows[position].clone()).collect()
    }

    /// The positions of those mistakes in `rows`.
    pub fn mistake_positions(&self, count: usize) -> Vec<usize> {
        let rows = &self.rows;
        let mut wrong: Vec<usize> = (0..rows.len()).filter(|&at| rows[at].label != rows[at].predicted).collect();
        wrong.sort_by(|&a, &b| rows[b].confidence.total_cmp(&rows[a].confidence));
        wrong.truncate(count);
        wrong
    }
}
