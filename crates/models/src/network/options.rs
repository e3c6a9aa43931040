//! The training options of a network.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use sentsh_compute::int8::Precision;
use sentsh_compute::ops::Optimiser;
use sentsh_data::{Dataset, Tokenizer};
use sentsh_runtime::options::{ignore_value, within};
use sentsh_runtime::{Options, Result, ensure};
use serde::{Deserialize, Serialize, Serializer};

use super::{Decay, Loss};

/// The options of a network.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkOptions {
    /// The maximum number of passes over the training rows.
    pub epochs: usize,
    /// The number of texts in a batch.
    pub batch: usize,
    /// "adam", "sgd" (with a momentum of 0.9), "adagrad" or "adadelta".
    pub optimizer: Optimiser,
    /// The learning rate. The default is 0.001 for Adam, 0.05 for SGD and AdaGrad, and 1 for Adadelta.
    pub lr: Option<f32>,
    /// "constant", or "linear" or "cosine" for a learning rate that falls to zero at the end of the last epoch.
    pub schedule: Decay,
    /// The fraction of training during which the learning rate rises from zero.
    pub warmup: f32,
    /// Each update multiplies the weights by 1 − lr · `weight_decay`, as in AdamW. Biases do not decay, nor do the
    /// vectors of words that are not in the batch.
    pub weight_decay: f32,
    /// The gradient is clipped to this norm. By default it is not clipped.
    pub clip: Option<f32>,
    /// The share of each row's target that is spread evenly over all labels.
    pub label_smoothing: f32,
    /// Training stops after this many epochs without improvement on dev, and the best epoch is kept. With 0, all epochs
    /// run and the last is kept.
    pub patience: usize,
    /// If true, rows are weighted so that every label contributes equally to the loss.
    pub balanced: bool,
    /// A loss of your own: a closure `|logits, target| ..` that returns one value for each text, or one from the module
    /// `loss`. The default is the cross-entropy.
    #[serde(deserialize_with = "ignore_value")]
    #[schemars(with = "Option<String>")]
    pub loss: Option<Loss>,
    /// What the loss of the rows of each label is multiplied by, such as #{ neutral: 2 }. Other labels have the weight 1.
    pub class_weights: BTreeMap<String, f32>,
    /// If true, a row's target is read from its columns `probability_LABEL`, which `predict --probabilities` writes.
    pub soft_labels: bool,
    /// Further tasks, each of which trains an output layer of its own on the train split of a dataset:
    /// [#{ data: tweets, weight: 0.3 }]. Each may also have a `loss`.
    #[serde(deserialize_with = "ignore_value")]
    #[schemars(with = "Vec<String>")]
    pub auxiliary: Vec<Auxiliary>,
    /// "auto" trains the large matrix products in 8 bits on CPUs where that is faster. "float32" forces 32 bits, and
    /// "int8" 8. A GPU trains in TF32, unless this is "float32". The weights and all predictions are in 32 bits.
    pub precision: Precision,
    /// How text is split into tokens: see `tokens`.
    pub tokenizer: Tokenizer,
}

/// A further task of a network. It shares every layer but the output layer.
#[derive(Debug, Clone, Serialize)]
pub struct Auxiliary {
    /// Its train split is trained on.
    #[serde(serialize_with = "serialize_name")]
    pub data: Dataset,
    /// What its loss is multiplied by.
    pub weight: f32,
    /// Its loss, unless that is the cross-entropy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<Loss>,
}

fn serialize_name<S: Serializer>(dataset: &Dataset, serializer: S) -> Result<S::Ok, S::Error> {
    dataset.name.serialize(serializer)
}

impl Default for NetworkOptions {
    fn default() -> Self {
        NetworkOptions {
            epochs: 15,
            batch: 32,
            optimizer: Optimiser::Adam,
            lr: None,
            schedule: Decay::Constant,
            warmup: 0.0,
            weight_decay: 0.0,
            clip: None,
            label_smoothing: 0.0,
            patience: 4,
            balanced: false,
            loss: None,
            class_weights: BTreeMap::new(),
            soft_labels: false,
            auxiliary: Vec::new(),
            precision: Precision::Auto,
            tokenizer: Tokenizer::default(),
        }
    }
}

impl NetworkOptions {
    pub(super) fn learning_rate(&self) -> f32 {
        self.lr.unwrap_or(match self.optimizer {
            Optimiser::Adam => 0.001,
            Optimiser::Sgd | Optimiser::Adagrad => 0.05,
            Optimiser::Adadelta => 1.0,
        })
    }
}

impl Options for NetworkOptions {
    fn check(&self) -> Result<()> {
        within("epochs", self.epochs, 1..=10_000)?;
        within("batch", self.batch, 1..=65_536)?;
        let lr = self.learning_rate();
        ensure!(lr > 0.0 && lr.is_finite(), "`lr` must be above 0, not {lr}");
        within("warmup", self.warmup, 0.0..=1.0)?;
        within("weight_decay", self.weight_decay, 0.0..=100.0)?;
        if let Some(clip) = self.clip {
            within("clip", clip, 0.001..=1_000_000.0)?;
        }
        for (label, &weight) in &self.class_weights {
            within(&format!("class_weights.{label}"), weight, 0.0..=1_000_000.0)?;
        }
        for task in &self.auxiliary {
            within("weight", task.weight, 0.0..=1_000_000.0)?;
        }
        within("label_smoothing", self.label_smoothing, 0.0..=0.9)
    }
}
