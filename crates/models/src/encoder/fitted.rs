//! An encoder with a classification head.

use ndarray::Array2;
use sentsh_compute::matmul::flat_mut;
use sentsh_compute::simd::softmax;
use sentsh_compute::tape::Tape;
use sentsh_runtime::archive::{Stored, Writer};
use sentsh_runtime::{Device, Result, ensure};
use serde_json::json;

use super::Pretrained;
use super::pass::Pass;
use super::transformer::Head;
use super::windows::mean_over_windows;
use crate::fitted::Loader;
use crate::neural::map_batches;
use crate::{Fitted, RunContext};

/// The name of this family in a saved classifier.
pub(crate) const KIND: &str = "finetuned";

/// A published classifier, or a fine-tuned one from a file of format 1 or 2. A long text's logits are the mean of those of its windows.
pub struct SequenceClassifier {
    pub(super) encoder: Pretrained,
}

impl SequenceClassifier {
    /// A classifier from an encoder that has a head.
    pub(super) fn for_inference(encoder: &Pretrained, device: Device) -> Result<Self> {
        ensure!(encoder.transformer.head.is_some(), "the output layer is missing");
        Ok(SequenceClassifier { encoder: encoder.for_inference(device)? })
    }

    fn classes(&self) -> usize {
        self.encoder.transformer.head.map_or(0, Head::classes)
    }

    /// A row of class probabilities for each text.
    pub(super) fn probabilities_of_ids(&self, texts: &[Vec<u32>]) -> Result<Array2<f32>> {
        let transformer = &*self.encoder.transformer;
        let config = self.encoder.sentence_config();
        let mut rows = mean_over_windows(texts, config.max_tokens, |windows| {
            map_batches(windows, transformer.batch_tokens(), self.classes(), |windows| {
                let mut tape = Tape::inference(&transformer.ops, &transformer.weights);
                let logits = Pass::new(transformer, &mut tape, windows).logits(config.pooling)?;
                Ok(transformer.ops.values(&logits.tensor)?)
            })
        })?;
        softmax(flat_mut(&mut rows), self.classes());
        Ok(rows)
    }
}

impl Fitted for SequenceClassifier {
    fn probabilities(&self, texts: &[&str], _: &RunContext) -> Result<Array2<f32>> {
        self.probabilities_of_ids(&self.encoder.tokenize(texts)?)
    }

    fn parameters(&self) -> usize {
        self.encoder.transformer.parameters()
    }

    fn estimate_cost(&self) -> f64 {
        self.encoder.transformer.shape().cost()
    }

    fn has_classes(&self, classes: usize) -> bool {
        self.classes() == classes
    }

    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<serde_json::Value> {
        Ok(json!({ "kind": KIND, "model": self.encoder.store(writer)? }))
    }
}

pub(crate) fn restore(content: &serde_json::Value, loader: &Loader) -> Result<Box<dyn Fitted>> {
    let encoder = Pretrained::restore(&content["model"], loader.reader)?;
    Ok(Box::new(SequenceClassifier::for_inference(&encoder, loader.device)?))
}
