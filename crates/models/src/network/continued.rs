//! What a trained network passes on: its word vectors, and its weights as the start of further training.

use std::any::Any;
use std::sync::Arc;

use sentsh_data::related::SeenRows;
use sentsh_runtime::{Digest, Options, Result, bail, ensure};
use serde::Serialize;

use super::embedding::{Embed, EmbedOptions};
use super::input::{Input, InputRecipe};
use super::layers::{AnyModule, Dropout};
use super::objective::Objective;
use super::{FinetuneOptions, Fitted, Network, NetworkOptions};
use crate::Model;
use crate::embedding::Vectors;
use crate::encoder::EncoderLayer;
use crate::encoder::fitted::SequenceClassifier;

/// A trained model, as further training needs to know it.
#[derive(Debug, Clone, Serialize)]
pub struct Predecessor {
    /// The digest of all that its file would hold.
    pub digest: Digest,
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub labels: Vec<String>,
    /// All labelled rows that it has learned from.
    #[serde(skip)]
    pub seen_rows: SeenRows,
}

/// The weights that training starts from.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Start {
    pub predecessor: Predecessor,
    /// The values of the weights after the input. They end with those of the output layer, if it can be kept.
    #[serde(skip)]
    pub weights: Arc<[Vec<f32>]>,
}

/// The parts of a trained model that a new recipe is made of.
pub struct TrainedParts {
    input: InputRecipe,
    /// Without the output layer.
    layers: Vec<AnyModule>,
    weights: Vec<Vec<f32>>,
    /// The options that it was trained with, apart from those that refer to its data or to a closure.
    pub options: NetworkOptions,
}

impl TrainedParts {
    /// Fails unless `fitted` is a network or an encoder with a head.
    pub fn new(fitted: &dyn Any, name: &str) -> Result<Self> {
        if let Some(classifier) = fitted.downcast_ref::<SequenceClassifier>() {
            let (encoder, head) = EncoderLayer::split_classifier(classifier)?;
            let defaults = FinetuneOptions::default();
            return Ok(TrainedParts {
                options: defaults.get_network_options(Some(encoder.get_learning_rate())),
                input: InputRecipe::Encoder(encoder),
                layers: vec![Dropout { rate: defaults.dropout }.into()],
                weights: head.unwrap_or_default(),
            });
        }
        let Some(network) = fitted.downcast_ref::<Fitted>() else {
            bail!("{name} is not a network or a fine-tuned encoder, so it has no layers to take")
        };
        let (tables, others) = network.weights.split_at(network.input.count_weights());
        let mut options = NetworkOptions { loss: None, auxiliary: Vec::new(), ..network.options.clone() };
        options.class_weights.clear();
        options.soft_labels = false;
        let input = match &network.input {
            Input::Encoder(encoder) => InputRecipe::Encoder(encoder.clone()),
            Input::Words { channels, frozen } => {
                options.tokenizer = channels.0[0].tokenizer.clone();
                let mut embeddings = Vec::new();
                for ((index, table), &frozen) in channels.0.iter().zip(tables).zip(frozen) {
                    let vectors = index.export_vectors(name, &network.ops.matrix(table)?)?;
                    embeddings.push(Embed {
                        dim: vectors.dim(),
                        vectors: Some(vectors),
                        options: EmbedOptions { frozen },
                    });
                }
                InputRecipe::Embeddings(embeddings)
            }
        };
        let weights = others.iter().map(|tensor| network.ops.values(tensor)).collect::<Result<_, _>>()?;
        Ok(TrainedParts { input, layers: network.layers[..network.layers.len() - 1].to_vec(), weights, options })
    }

    /// The trained word vectors, with those of all channels side by side.
    pub fn get_vectors(&self, name: &str) -> Result<Vectors> {
        let InputRecipe::Embeddings(embeddings) = &self.input else {
            bail!("{name} starts with an encoder, so it has no word vectors")
        };
        let vectors = Vectors::concat(&Vec::from_iter(embeddings.iter().filter_map(|embed| embed.vectors.clone())))?;
        Ok(vectors.named(format!("vectors({name})")))
    }

    /// A recipe that trains these parts further.
    pub fn into_model(self, predecessor: Predecessor, options: NetworkOptions) -> Result<Model> {
        options.check()?;
        ensure!(options.tokenizer == self.options.tokenizer, "`tokenizer` cannot change when training continues");
        Ok(Model::new(Network {
            title: Some(format!("network(classifier({:?}){})", predecessor.name, options.as_argument())),
            names: Vec::new(),
            input: self.input,
            layers: self.layers,
            objective: Objective::new(&options)?,
            options,
            start: Some(Start { predecessor, weights: self.weights.into() }),
            last_epoch: None,
        }))
    }
}
