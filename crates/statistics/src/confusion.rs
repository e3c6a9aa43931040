//! Classification metrics. The definitions are scikit-learn's.

use std::collections::BTreeMap;

use ndarray::Array2;
use schemars::JsonSchema;
use sentsh_labels::{Scale, label};
use sentsh_runtime::text::list;
use sentsh_runtime::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::ClassValues;

/// What models are chosen and ranked by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The fraction of rows that are correct.
    #[default]
    Accuracy,
    /// The mean of the labels' F1.
    #[serde(alias = "macro-f1", alias = "f1")]
    MacroF1,
    /// The mean of the labels' recall.
    #[serde(alias = "macro-recall")]
    MacroRecall,
    /// The mean absolute error, for ordered labels.
    Mae,
}

impl Metric {
    /// The score. Higher is better for every metric, so that choosing and ranking need no special case: the score of
    /// [`Mae`](Metric::Mae) is minus the error, like scikit-learn's `neg_mean_absolute_error`.
    pub fn of(self, confusion: &Confusion) -> f64 {
        confusion.class_counts().score(self)
    }

    /// The score when each row predicts the class with its highest value in `scores`. `labels` has the label of each
    /// class. A row whose label was not in training is wrong.
    pub fn of_scores(self, gold: &[Option<usize>], scores: &Array2<f32>, labels: &[String]) -> f64 {
        let scale = if self == Metric::Mae { Scale::of(labels) } else { None };
        let values = scale.map(|scale| ClassValues::new(&scale, labels));
        let unknown_class = scores.ncols();
        let mut counts = ClassCounts::new(unknown_class + 1, values.as_ref());
        for (gold, row) in gold.iter().zip(scores.rows()) {
            counts.add(gold.unwrap_or(unknown_class), argmax(row), 1);
        }
        counts.score(self)
    }

    /// A score as people read it: an error is positive.
    pub fn reported(self, score: f64) -> f64 {
        if self == Metric::Mae { score.abs() } else { score }
    }

    /// The same for an interval. Its lower end comes first.
    pub fn reported_interval(self, interval: [f64; 2]) -> [f64; 2] {
        let [a, b] = interval.map(|end| self.reported(end));
        [a.min(b), a.max(b)]
    }

    /// Fails if the metric is not defined for these labels.
    #[doc(hidden)]
    pub fn check(self, labels: &[String]) -> Result<()> {
        ensure!(
            self != Metric::Mae || Scale::of(labels).is_some(),
            "the metric mae needs {}, but the labels are {}",
            Scale::DESCRIPTION,
            list(labels, 8)
        );
        Ok(())
    }
}

impl std::fmt::Display for Metric {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Metric::Accuracy => "accuracy",
            Metric::MacroF1 => "macro-F1",
            Metric::MacroRecall => "macro recall",
            Metric::Mae => "MAE",
        })
    }
}

/// How many rows of each true class (outer) got each prediction (inner). The mean absolute error also needs the classes'
/// values: see [`on_scale`](Self::on_scale).
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Confusion(pub Vec<Vec<usize>>, #[serde(skip)] NoLabelClass, #[serde(skip)] Option<ClassValues>);

/// The class of [`label::NO_LABEL`], if that was predicted.
type NoLabelClass = Option<usize>;

/// The scores of one label.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct LabelScores {
    /// The fraction of its predictions that are correct.
    pub precision: f64,
    /// The fraction of its rows that were found.
    pub recall: f64,
    /// The harmonic mean of both.
    pub f1: f64,
    /// How many rows have it.
    pub support: usize,
}

/// The index of the largest value. In a tie, the first one.
pub fn argmax<'a>(values: impl IntoIterator<Item = &'a f32>) -> usize {
    values.into_iter().enumerate().min_by(|a, b| b.1.total_cmp(a.1)).map_or(0, |(position, _)| position)
}

/// A fraction that is 0 if `whole` is 0, as in scikit-learn.
fn fraction(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// The counts of one class that all metrics are computed from.
#[derive(Debug, Clone, Copy, Default)]
struct Counts {
    support: usize,
    predicted: usize,
    correct: usize,
}

impl Counts {
    fn scores(&self) -> LabelScores {
        LabelScores {
            precision: fraction(self.correct, self.predicted),
            recall: fraction(self.correct, self.support),
            f1: fraction(2 * self.correct, self.support + self.predicted),
            support: self.support,
        }
    }
}

/// The counts of each class. It is smaller than a confusion matrix, so resampling uses it.
#[derive(Debug, Clone)]
pub(crate) struct ClassCounts<'a> {
    classes: Vec<Counts>,
    values: Option<&'a ClassValues>,
    /// The sum of the rows' absolute errors, if the classes have values.
    absolute_error: f64,
}

impl<'a> ClassCounts<'a> {
    /// A prediction that is wrong, but is no class of its own. As a class, its F1 of 0 would be part of macro-F1, and a
    /// single such row would lower that by a third.
    pub const NO_CLASS: usize = usize::MAX;

    pub fn new(classes: usize, values: Option<&'a ClassValues>) -> Self {
        ClassCounts { classes: vec![Counts::default(); classes], values, absolute_error: 0.0 }
    }

    /// Adds `rows` rows of the class `gold` that got the class `predicted`.
    #[inline]
    pub fn add(&mut self, gold: usize, predicted: usize, rows: usize) {
        self.classes[gold].support += rows;
        if predicted != Self::NO_CLASS {
            self.classes[predicted].predicted += rows;
        }
        if gold == predicted {
            self.classes[gold].correct += rows;
        } else if let Some(values) = self.values {
            self.absolute_error += rows as f64 * values.distance(gold, predicted);
        }
    }

    /// Undoes [`add`](Self::add).
    pub fn remove(&mut self, gold: usize, predicted: usize, rows: usize) {
        self.classes[gold].support -= rows;
        if predicted != Self::NO_CLASS {
            self.classes[predicted].predicted -= rows;
        }
        if gold == predicted {
            self.classes[gold].correct -= rows;
        } else if let Some(values) = self.values {
            self.absolute_error -= rows as f64 * values.distance(gold, predicted);
        }
    }

    /// The value of [`Metric::of`]. A macro average is over the classes that are true or predicted at least once.
    pub fn score(&self, metric: Metric) -> f64 {
        let rows = || self.classes.iter().map(|class| class.support).sum::<usize>();
        let present = || self.classes.iter().filter(|class| class.support + class.predicted > 0).map(Counts::scores);
        let per_class = |sum: f64| sum / present().count().max(1) as f64;
        match metric {
            Metric::Accuracy => fraction(self.classes.iter().map(|class| class.correct).sum(), rows()),
            Metric::MacroF1 => per_class(present().map(|class| class.f1).sum()),
            Metric::MacroRecall => per_class(present().map(|class| class.recall).sum()),
            Metric::Mae if self.values.is_none() => f64::NAN,
            Metric::Mae => -self.absolute_error / rows().max(1) as f64,
        }
    }
}

impl Confusion {
    /// Counts pairs of a true and a predicted class.
    pub fn new(classes: usize, pairs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut counts = vec![vec![0; classes]; classes];
        for (gold, predicted) in pairs {
            counts[gold][predicted] += 1;
        }
        Confusion(counts, None, None)
    }

    /// The same matrix, with the value that each of its `labels` has on `scale`.
    pub fn on_scale(self, scale: Option<&Scale>, labels: &[String]) -> Self {
        Confusion(self.0, self.1, scale.map(|scale| ClassValues::new(scale, labels)))
    }

    /// Counts pairs of a true and a predicted label. It also returns the labels that occur, in the order of the classes.
    pub fn of_labels<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)> + Clone) -> (Vec<String>, Self) {
        let mut classes: BTreeMap<&str, usize> = BTreeMap::new();
        classes.extend(pairs.clone().flat_map(|(gold, predicted)| [(gold, 0), (predicted, 0)]));
        let labels = label::sorted(classes.keys().copied());
        let classes: BTreeMap<&str, usize> = labels.iter().map(String::as_str).zip(0..).collect();
        let confusion =
            Confusion::new(labels.len(), pairs.map(|(gold, predicted)| (classes[gold], classes[predicted])));
        let no_label = classes.get(label::NO_LABEL).copied();
        (labels, Confusion(confusion.0, no_label, None))
    }

    /// Each pair of a true and a predicted class, with its number of rows.
    #[doc(hidden)]
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let rows = self.0.iter().enumerate();
        rows.flat_map(|(gold, counts)| counts.iter().enumerate().map(move |(predicted, &rows)| (gold, predicted, rows)))
    }

    fn class_counts(&self) -> ClassCounts<'_> {
        let mut counts = ClassCounts::new(self.0.len(), self.2.as_ref());
        self.entries().for_each(|(gold, predicted, rows)| {
            let is_no_label = Some(predicted) == self.1 && predicted != gold;
            counts.add(gold, if is_no_label { ClassCounts::NO_CLASS } else { predicted }, rows);
        });
        counts
    }

    /// The fraction of rows that are correct.
    pub fn accuracy(&self) -> f64 {
        Metric::Accuracy.of(self)
    }

    /// The mean F1 of the classes that are true or predicted at least once.
    pub fn macro_f1(&self) -> f64 {
        Metric::MacroF1.of(self)
    }

    /// The scores of each class.
    pub fn per_class(&self) -> Vec<LabelScores> {
        self.class_counts().classes.iter().map(Counts::scores).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metrics_match_scikit_learn_with_absent_labels() {
        // f1_score(gold, predicted, average="macro") is 0.2678571: c is never predicted, and d is never true.
        let gold = "a a a a b b b c c".split(' ');
        let predicted = "a a b d b b a a b".split(' ');
        let (labels, confusion) = Confusion::of_labels(gold.zip(predicted));
        assert_eq!(labels, ["a", "b", "c", "d"]);
        assert_eq!(confusion.accuracy(), 4.0 / 9.0);
        assert!((confusion.macro_f1() - 0.2678571).abs() < 1e-7);
        assert_eq!(confusion.per_class()[2], LabelScores { precision: 0.0, recall: 0.0, f1: 0.0, support: 2 });
        assert_eq!(Confusion::new(5, [(0, 0), (1, 1)]).macro_f1(), 1.0);
    }
}
