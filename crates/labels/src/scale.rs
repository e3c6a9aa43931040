//! Ordered labels, such as stars, as numbers.

use crate::label;

/// Labels that have an order, each with its value.
///
/// The value of a rating, such as `4` or `4 stars`, is its number. Sentiment words are numbered from 1, starting with
/// the most negative.
#[derive(Debug, Clone, PartialEq)]
pub struct Scale {
    labels: Vec<String>,
    values: Vec<f64>,
    are_ratings: bool,
}

impl Scale {
    /// Which labels make a scale, for error messages.
    #[doc(hidden)]
    pub const DESCRIPTION: &str = "ordered labels, such as 1 to 5 or `very negative` to `very positive`";

    /// The scale of `labels`, which may repeat. There is none unless all are ratings or all are sentiment words, and no
    /// two of them mean the same.
    pub fn of<S: AsRef<str>>(labels: &[S]) -> Option<Scale> {
        let labels = label::sorted(labels.iter().map(AsRef::as_ref));
        let ratings: Option<Vec<f64>> = labels.iter().map(|name| label::rating(name)).collect();
        let strengths: Option<Vec<i8>> = labels.iter().map(|name| label::strength(name)).collect();
        match (ratings, strengths) {
            (Some(values), _) if values.is_sorted_by(|a, b| a < b) => Some(Scale { labels, values, are_ratings: true }),
            (_, Some(strengths)) if strengths.is_sorted_by(|a, b| a < b) => {
                let values = (1..=labels.len()).map(|number| number as f64).collect();
                Some(Scale { labels, values, are_ratings: false })
            }
            _ => None,
        }
    }

    /// The labels, from the lowest to the highest.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// The position of a label in [`labels`](Self::labels).
    pub fn position(&self, label: &str) -> Option<usize> {
        self.labels.iter().position(|own| own == label)
    }

    /// The value of a label.
    pub fn value(&self, label: &str) -> Option<f64> {
        Some(self.values[self.position(label)?])
    }

    /// The difference between the highest and the lowest value.
    pub fn range(&self) -> f64 {
        self.values.last().zip(self.values.first()).map_or(0.0, |(highest, lowest)| highest - lowest)
    }

    /// Whether it has grades, and is more than negative, neutral and positive.
    pub fn is_graded(&self) -> bool {
        self.labels.len() >= if self.are_ratings { 3 } else { 4 }
    }

    /// The mean value, given the probability of each label.
    pub fn expected(&self, probabilities: &[f32]) -> f64 {
        self.values.iter().zip(probabilities).map(|(value, &probability)| value * f64::from(probability)).sum()
    }
}
