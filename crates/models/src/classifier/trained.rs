//! The family of models that are already trained, so that a classifier can be a row of a table.

use std::fmt;

use sentsh_compute::device::Work;
use sentsh_data::Training;
use sentsh_data::related::SeenRows;
use sentsh_runtime::archive::Writer;
use sentsh_runtime::{Context, Digest, Result};
use serde::Serialize;

use super::Origin;
use crate::relabel::Relabelled;
use crate::{Classifier, DataSize, Family, Fit, FitKind, FitOptions, Model, Properties, RunContext};

#[derive(Debug, Clone, Serialize)]
struct Trained {
    #[serde(skip)]
    classifier: Classifier,
    /// The digest of all that the classifier's file would hold.
    content: Digest,
}

impl Model {
    /// A model that learns nothing, and predicts as `classifier` does. Its labels are matched to a dataset's by meaning,
    /// and the rows that it was trained on are not scored.
    pub fn from_classifier(classifier: &Classifier) -> Result<Model> {
        if let Origin::Ready(model) = &classifier.origin {
            return Ok(model.clone());
        }
        // The content names each array by its digest.
        let content = classifier.store(&mut Writer::default());
        let content = Digest::of(&content.context("a classifier can be compared only if it can be saved")?);
        Ok(Model::new(Trained { classifier: classifier.clone(), content }).named(classifier.name()))
    }
}

impl Family for Trained {
    fn properties(&self) -> Properties<'_> {
        Properties {
            family_name: "Trained",
            fit_kind: FitKind::Pretrained { has_unknown_rows: self.classifier.has_unknown_training_rows() },
            needs_dev: false,
            is_random: false,
            vectors: Vec::new(),
            has_closure: false,
            work: Work::Light,
            cost: self.classifier.parameters() as f64 / 100.0,
        }
    }

    fn fit(&self, training: &Training, options: &FitOptions, context: &RunContext) -> Result<Fit> {
        let classifier = &self.classifier;
        let targets = Relabelled::targets(classifier.name(), classifier.labels(), &training.labels)?;
        let fitted = Relabelled::new(classifier.fitted.clone(), targets, training.labels.len());
        Fit::score_on_dev(fitted, self.clone(), training, options, context)
    }

    fn pretraining_rows(&self) -> SeenRows {
        self.classifier.collect_seen_rows()
    }

    fn estimated_memory(&self, _: &DataSize) -> usize {
        0
    }
}

impl fmt::Display for Trained {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "classifier({:?})", self.classifier.name())
    }
}
