//! All that a linear model on one block of dense features has learned, without the source of those features.

use ndarray::Array2;
use sentsh_runtime::archive::{Reader, Stored, Writer};
use sentsh_runtime::{Device, Result};
use serde_json::{Value, json};

use super::FittedLinear;
use crate::Fitted;
use crate::features::Features;

pub(crate) struct DenseWeights {
    /// The mean of the training texts' features.
    mean: Array2<f32>,
    weights: Array2<f32>,
}

impl DenseWeights {
    /// The weights of `model`, if it is such a model.
    #[cfg(test)]
    pub fn extract(model: &dyn Fitted) -> Option<DenseWeights> {
        let FittedLinear { extractors, weights } = (model as &dyn std::any::Any).downcast_ref()?;
        let [crate::features::Extractor::Dense(extractor)] = &extractors[..] else { return None };
        Some(DenseWeights { mean: extractor.mean.clone(), weights: weights.clone() })
    }

    /// The trained model. `features` must be those that the weights were fitted on.
    pub fn attach_to(self, features: &Features, device: Device) -> Result<Box<dyn Fitted>> {
        Ok(Box::new(FittedLinear { extractors: vec![features.centre_on(self.mean, device)?], weights: self.weights }))
    }
}

impl Stored for DenseWeights {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(json!({ "mean": self.mean.store(writer)?, "weights": self.weights.store(writer)? }))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        Ok(DenseWeights { mean: reader.matrix(&content["mean"])?, weights: reader.matrix(&content["weights"])? })
    }
}
