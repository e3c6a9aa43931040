//! Metrics for ordered labels, where a prediction that is nearly right is better than one that is far off.

use sentsh_labels::Scale;

use crate::Confusion;

/// The value of each class on a scale.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ClassValues {
    values: Vec<Option<f64>>,
    range: f64,
}

impl ClassValues {
    /// `labels` has the label of each class.
    pub fn new<S: AsRef<str>>(scale: &Scale, labels: &[S]) -> Self {
        ClassValues { values: labels.iter().map(|label| scale.value(label.as_ref())).collect(), range: scale.range() }
    }

    /// The absolute error of a prediction. If either class is not on the scale, it is the largest possible error.
    #[inline]
    pub fn distance(&self, gold: usize, predicted: usize) -> f64 {
        match (self.values.get(gold), self.values.get(predicted)) {
            (Some(Some(gold)), Some(Some(predicted))) => (gold - predicted).abs(),
            _ => self.range,
        }
    }
}

/// The fraction of rows whose prediction is at most 1 from their label. `labels` are those of `confusion`.
pub(super) fn within_one(scale: &Scale, labels: &[String], confusion: &Confusion) -> f64 {
    let values = ClassValues::new(scale, labels);
    // The tolerance is for ratings such as 1.2 and 2.2, whose difference is not exactly 1.
    let near = confusion.entries().filter(|&(gold, predicted, _)| values.distance(gold, predicted) <= 1.0 + 1e-9);
    let near: usize = near.map(|(_, _, rows)| rows).sum();
    let all: usize = confusion.0.iter().flatten().sum();
    near as f64 / all.max(1) as f64
}

/// Cohen's kappa with quadratic weights: 1 − Σ w·observed / Σ w·expected, where w is the squared difference between two
/// positions on the scale. It is undefined if only one label occurs, or if one is not on the scale.
pub(super) fn quadratic_kappa(scale: &Scale, labels: &[String], confusion: &Confusion) -> Option<f64> {
    let positions: Vec<usize> = labels.iter().map(|label| scale.position(label)).collect::<Option<_>>()?;
    let true_rows: Vec<usize> = confusion.0.iter().map(|counts| counts.iter().sum()).collect();
    let predicted_rows: Vec<usize> =
        (0..labels.len()).map(|class| confusion.0.iter().map(|counts| counts[class]).sum()).collect();
    let all = true_rows.iter().sum::<usize>() as f64;
    let mut observed = 0.0;
    let mut expected = 0.0;
    for (gold, predicted, rows) in confusion.entries() {
        let weight = positions[gold].abs_diff(positions[predicted]).pow(2) as f64;
        observed += weight * rows as f64;
        expected += weight * true_rows[gold] as f64 * predicted_rows[predicted] as f64 / all;
    }
    (expected > 0.0).then(|| 1.0 - observed / expected)
}
