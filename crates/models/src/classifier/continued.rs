//! A trained network as the start of other models: its word vectors, and further training.

use sentsh_data::Dataset;
use sentsh_data::related::SeenRows;
use sentsh_runtime::archive::Writer;
use sentsh_runtime::{Context, Digest, Result, notice};

use super::Classifier;
use crate::embedding::Vectors;
use crate::network::NetworkOptions;
use crate::network::continued::{Predecessor, TrainedParts};
use crate::{FitOptions, Model};

impl Classifier {
    fn take_parts(&self) -> Result<TrainedParts> {
        TrainedParts::new(&*self.fitted, self.name())
    }

    /// All labelled rows that it is known to have learned from.
    pub(super) fn collect_seen_rows(&self) -> SeenRows {
        SeenRows::union([&self.training_rows.hashes().unwrap_or_default(), &self.pretraining_rows])
    }

    fn warn_of_unknown_rows(&self) {
        if self.has_unknown_training_rows() {
            notice(format!(
                "{} does not record its training rows, so they cannot be kept out of later scores.",
                self.name()
            ));
        }
    }

    /// The word vectors of a network after training. A word that training did not see keeps its pretrained vector.
    /// A model that uses them is never scored on the rows that this classifier has learned from.
    pub fn vectors(&self) -> Result<Vectors> {
        let mut vectors = self.take_parts()?.get_vectors(self.name())?;
        self.warn_of_unknown_rows();
        vectors.labelled_by = self.collect_seen_rows();
        Ok(vectors)
    }

    /// The options that a network or an encoder was trained with, without `loss`, `class_weights`, `soft_labels` and
    /// `auxiliary`.
    pub fn get_network_options(&self) -> Result<NetworkOptions> {
        Ok(self.take_parts()?.options)
    }

    /// Trains a copy of a network or of an encoder further, with [its own options](Self::get_network_options).
    pub fn fit(&self, dataset: &Dataset, options: &FitOptions) -> Result<Classifier> {
        Model::network_from(self, self.get_network_options()?)?.named(self.name()).fit(dataset, options)
    }
}

impl Model {
    /// A network that starts from the weights of `classifier`, which is a network or an encoder. It gets a new output
    /// layer if its data has other labels, and is never scored on the rows that `classifier` has learned from.
    pub fn network_from(classifier: &Classifier, options: NetworkOptions) -> Result<Model> {
        let parts = classifier.take_parts()?;
        classifier.warn_of_unknown_rows();
        // The content names each array by its digest.
        let content = classifier.store(&mut Writer::default()).context("training cannot continue")?;
        let predecessor = Predecessor {
            digest: Digest::of(&content),
            name: classifier.name().into(),
            labels: classifier.labels().to_vec(),
            seen_rows: classifier.collect_seen_rows(),
        };
        parts.into_model(predecessor, options)
    }
}
