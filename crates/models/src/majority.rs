//! The smallest complete model family, as an example to copy. It predicts the most frequent label of train.
//!
//! It is compiled only for tests, which check that this file and one line in `classifier/registry.rs` are all that
//! a family needs.

use std::fmt;

use ndarray::Array2;
use sentsh_compute::device::Work;
use sentsh_data::Training;
use sentsh_runtime::Result;
use sentsh_runtime::archive::{Writer, field};
use serde::Serialize;
use serde_json::{Value, json};

use crate::fitted::Loader;
use crate::{DataSize, Family, Fit, FitKind, FitOptions, Fitted, Properties, RunContext};

/// The name of this family in a saved classifier.
pub(super) const KIND: &str = "majority";

/// The recipe. It has no options.
#[derive(Debug, Serialize)]
pub(super) struct Majority;

impl Family for Majority {
    fn properties(&self) -> Properties<'_> {
        Properties {
            family_name: "Majority",
            fit_kind: FitKind::Training,
            needs_dev: false,
            is_random: false,
            vectors: Vec::new(),
            has_closure: false,
            work: Work::Light,
            cost: 1.0,
        }
    }

    fn fit(&self, training: &Training, options: &FitOptions, context: &RunContext) -> Result<Fit> {
        let mut shares = vec![0.0; training.labels.len()];
        for class in training.classes() {
            shares[class] += 1.0 / training.train.len() as f32;
        }
        Fit::score_on_dev(LabelShares(shares), Majority, training, options, context)
    }

    fn estimated_memory(&self, size: &DataSize) -> usize {
        8 * size.rows
    }
}

impl fmt::Display for Majority {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("majority()")
    }
}

/// The trained model: each label's share of the training rows.
struct LabelShares(Vec<f32>);

impl Fitted for LabelShares {
    fn probabilities(&self, texts: &[&str], _: &RunContext) -> Result<Array2<f32>> {
        Ok(Array2::from_shape_fn((texts.len(), self.0.len()), |(_, class)| self.0[class]))
    }

    fn parameters(&self) -> usize {
        self.0.len()
    }

    fn has_classes(&self, classes: usize) -> bool {
        self.0.len() == classes
    }

    fn store<'a>(&'a self, _: &mut Writer<'a>) -> Result<Value> {
        Ok(json!({ "kind": KIND, "shares": self.0 }))
    }
}

pub(super) fn restore(content: &Value, _: &Loader) -> Result<Box<dyn Fitted>> {
    Ok(Box::new(LabelShares(field(content, "shares")?)))
}
