//! A trained linear model.

use ndarray::{Array2, ArrayView2};
use sentsh_compute::matmul::{flat_mut, into_matrix};
use sentsh_compute::simd::softmax;
use sentsh_runtime::archive::{Stored, Writer};
use sentsh_runtime::{Result, ensure};
use serde_json::{Value, json};

use super::design;
use crate::features::{Extractor, Matrix};
use crate::fitted::{Loader, any_known};
use crate::{Fitted, RunContext};

/// The name of this family in a saved classifier.
pub(crate) const KIND: &str = "linear";

pub(super) struct FittedLinear {
    pub extractors: Vec<Extractor>,
    /// A row for each feature, and a last row for the intercepts.
    pub weights: Array2<f32>,
}

impl Fitted for FittedLinear {
    fn probabilities(&self, texts: &[&str], context: &RunContext) -> Result<Array2<f32>> {
        let blocks = transform(&self.extractors, texts, context)?;
        Ok(to_probabilities(logits(&blocks, self.weights.view())?))
    }

    fn has_known_word(&self, text: &str) -> Option<bool> {
        any_known(self.extractors.iter().map(|extractor| extractor.has_known_word(text)))
    }

    fn parameters(&self) -> usize {
        self.weights.len()
    }

    fn estimate_cost(&self) -> f64 {
        self.extractors.iter().map(Extractor::estimate_cost).sum()
    }

    fn has_classes(&self, classes: usize) -> bool {
        self.weights.ncols().max(2) == classes
    }

    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        let model = json!({ "features": self.extractors.store(writer)?, "weights": self.weights.store(writer)? });
        Ok(json!({ "kind": KIND, "model": model }))
    }
}

pub(crate) fn restore(content: &Value, loader: &Loader) -> Result<Box<dyn Fitted>> {
    let extractors: Vec<Extractor> = Vec::restore(&content["model"]["features"], loader.reader)?;
    let weights = loader.reader.matrix(&content["model"]["weights"])?;
    let columns: usize = extractors.iter().map(Extractor::columns).sum();
    ensure!(
        columns > 0 && weights.nrows() == columns + 1 && weights.ncols() > 0,
        "the number of weights does not match the number of features"
    );
    Ok(Box::new(FittedLinear { extractors, weights }))
}

/// The features of `texts`, as one matrix for each block.
pub(super) fn transform(extractors: &[Extractor], texts: &[&str], context: &RunContext) -> Result<Vec<Matrix>> {
    extractors.iter().map(|extractor| extractor.transform(texts, context)).collect()
}

/// A score for each text and label.
pub(super) fn logits(blocks: &[Matrix], weights: ArrayView2<f32>) -> Result<Array2<f32>> {
    let values = weights.to_slice().expect("rows are contiguous");
    let (coefficients, intercepts) = values.split_at(weights.len() - weights.ncols());
    logits_of_scores(design::scores(blocks, coefficients, intercepts)?, weights.ncols())
}

/// `scores` has `width` values for each text.
pub(super) fn logits_of_scores(mut scores: Vec<f32>, width: usize) -> Result<Array2<f32>> {
    if width == 1 {
        // With two labels there is one score, for the second label. The first label's score is zero.
        scores = scores.into_iter().flat_map(|score| [0.0, score]).collect();
    }
    let classes = width.max(2);
    Ok(into_matrix((scores.len() / classes, classes), scores))
}

/// The softmax of each row.
pub(super) fn to_probabilities(mut logits: Array2<f32>) -> Array2<f32> {
    let classes = logits.ncols();
    softmax(flat_mut(&mut logits), classes);
    logits
}
