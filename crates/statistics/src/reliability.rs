//! How well confidences predict which rows are correct.

use serde::Serialize;

/// The number of equally wide ranges of confidence.
const BINS: usize = 10;
/// The number of steps from keeping no row to keeping all.
const COVERAGE_STEPS: usize = 10;

/// The accuracy of predictions, by their confidence.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Reliability {
    /// The expected calibration error: the mean over the rows of the gap between their bin's confidence and accuracy.
    pub error: f64,
    /// The rows with a confidence of up to 0.1, of up to 0.2 and so on. Empty bins are left out.
    pub bins: Vec<Bin>,
    /// The most confident 10% of the rows, the most confident 20% and so on.
    pub coverage: Vec<Coverage>,
}

/// The rows in one range of confidence.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Bin {
    /// Their mean confidence.
    pub confidence: f64,
    /// The fraction of them that are correct.
    pub accuracy: f64,
    /// How many there are.
    pub rows: usize,
}

/// The rows that one threshold keeps.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Coverage {
    /// The lowest confidence among them.
    pub confidence: f32,
    /// Their share of all rows. Equally confident rows are kept together, so it can be more than a round number.
    pub share: f64,
    /// The fraction of them that are correct.
    pub accuracy: f64,
}

impl Reliability {
    /// From each row's confidence, and whether it is correct. There must be at least one row.
    #[doc(hidden)]
    pub fn new(rows: impl Iterator<Item = (f32, bool)>) -> Reliability {
        let mut rows: Vec<(f32, bool)> = rows.collect();
        rows.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let accuracy = |rows: &[(f32, bool)]| rows.iter().filter(|row| row.1).count() as f64 / rows.len() as f64;

        let bin_of = |row: &(f32, bool)| ((row.0 * BINS as f32).ceil() as usize).clamp(1, BINS);
        let bins = rows.chunk_by(|a, b| bin_of(a) == bin_of(b)).rev().map(|rows| Bin {
            confidence: rows.iter().map(|row| f64::from(row.0)).sum::<f64>() / rows.len() as f64,
            accuracy: accuracy(rows),
            rows: rows.len(),
        });
        let bins: Vec<Bin> = bins.collect();
        let gaps = bins.iter().map(|bin| bin.rows as f64 * (bin.confidence - bin.accuracy).abs());

        let coverage = (1..=COVERAGE_STEPS).map(|step| {
            let (confidence, _) = rows[(step * rows.len()).div_ceil(COVERAGE_STEPS) - 1];
            let kept = &rows[..rows.partition_point(|row| row.0 >= confidence)];
            Coverage { confidence, share: kept.len() as f64 / rows.len() as f64, accuracy: accuracy(kept) }
        });
        Reliability { error: gaps.sum::<f64>() / rows.len() as f64, bins, coverage: coverage.collect() }
    }
}
