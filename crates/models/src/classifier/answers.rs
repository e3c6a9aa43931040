//! The predicted classes and the probabilities of a batch of texts.

use ndarray::Array2;
use sentsh_compute::matmul::flat_mut;
use sentsh_labels::label;
use sentsh_runtime::threads;
use sentsh_statistics::Calibration;

/// How many texts one thread calibrates, or looks up in the vocabulary, at a time.
pub(super) const TEXTS_PER_TASK: usize = 2048;

/// What a classifier gives for several texts.
pub(super) struct Answers {
    /// The predicted class of each text.
    pub classes: Vec<usize>,
    /// A row for each text.
    pub probabilities: Array2<f32>,
}

impl Answers {
    /// The predicted one of `labels`. An LLM or a rule can give none, and then all probabilities are 0.
    pub fn label<'a>(&self, row: usize, labels: &'a [String]) -> &'a str {
        if self.confidence(row) == 0.0 { label::NO_LABEL } else { &labels[self.classes[row]] }
    }

    pub fn confidence(&self, row: usize) -> f32 {
        self.probabilities[(row, self.classes[row])]
    }

    /// Calibrates the probabilities. The classes stay, so that rounding cannot change a prediction.
    pub fn calibrate(&mut self, calibration: Option<&Calibration>) {
        let Some(calibration) = calibration else { return };
        let labels = self.probabilities.ncols();
        threads::map(flat_mut(&mut self.probabilities).chunks_mut(labels * TEXTS_PER_TASK), |rows| {
            for row in rows.chunks_mut(labels) {
                calibration.apply(row);
            }
        });
    }
}
