//! Fine-tuning: a network of an encoder, a pooling and dropout, with gradient clipping and a linear warm-up and decay.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use sentsh_compute::int8::Precision;
use sentsh_compute::tape::Pooling;
use sentsh_runtime::options::ignore_value;
use sentsh_runtime::{Options, Result};
use serde::{Deserialize, Serialize};

use super::layers::Dropout;
use super::{Auxiliary, Decay, Layer, Loss, Network, NetworkOptions};
use crate::Model;
use crate::encoder::{EncoderLayer, EncoderLayerOptions, optional_pooling};

/// The options of fine-tuning.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FinetuneOptions {
    /// The maximum number of passes over the training rows. The learning rate reaches zero at the end of the last.
    pub epochs: usize,
    /// The number of texts in a batch.
    pub batch: usize,
    /// Adam's peak learning rate. The default is 0.0001 up to a hidden size of 384, and 0.000025 at 768.
    /// For static embeddings it is 0.01.
    pub lr: Option<f32>,
    /// Each layer's learning rate is this factor times that of the layer above it. With 1, all have the same.
    pub layer_decay: f32,
    /// The weight decay, as in AdamW.
    pub weight_decay: f32,
    /// The fraction of training during which the learning rate rises from zero.
    pub warmup: f32,
    /// The gradient is clipped to this norm.
    pub clip: f32,
    /// The dropout rate of the embeddings, the attention weights, each block's output and the sentence embedding.
    pub dropout: f32,
    /// Training stops after this many epochs without improvement on dev, and the best epoch is kept. With 0, all epochs
    /// run and the last is kept.
    pub patience: usize,
    /// If true, rows are weighted so that every label contributes equally to the loss.
    pub balanced: bool,
    /// As in `network`.
    #[serde(deserialize_with = "ignore_value")]
    #[schemars(with = "Option<String>")]
    pub loss: Option<Loss>,
    /// As in `network`.
    pub class_weights: BTreeMap<String, f32>,
    /// As in `network`.
    pub soft_labels: bool,
    /// As in `network`.
    #[serde(deserialize_with = "ignore_value")]
    #[schemars(with = "Vec<String>")]
    pub auxiliary: Vec<Auxiliary>,
    /// A string that is put before each text. The default is the model's own, such as "query: " for E5.
    pub prefix: Option<String>,
    /// Truncates texts to this many tokens. By default, a long text is read whole, in windows of the model's own limit.
    pub max_tokens: Option<usize>,
    /// "mean" or "cls" (the first token). The default is the model's own, or else "mean".
    #[serde(deserialize_with = "optional_pooling")]
    pub pooling: Option<Pooling>,
    /// "auto" computes in 8 bits where that is faster and nearly as exact. "float32" forces 32 bits, and "int8" 8.
    /// A GPU trains in TF32, unless this is "float32".
    pub precision: Precision,
}

impl Default for FinetuneOptions {
    fn default() -> Self {
        FinetuneOptions {
            epochs: 4,
            batch: 32,
            lr: None,
            layer_decay: 1.0,
            weight_decay: 0.0,
            warmup: 0.1,
            clip: 1.0,
            dropout: 0.1,
            patience: 2,
            balanced: false,
            loss: None,
            class_weights: BTreeMap::new(),
            soft_labels: false,
            auxiliary: Vec::new(),
            prefix: None,
            max_tokens: None,
            pooling: None,
            precision: Precision::Auto,
        }
    }
}

impl FinetuneOptions {
    fn get_encoder_options(&self) -> EncoderLayerOptions {
        let FinetuneOptions { lr, layer_decay, dropout, pooling, max_tokens, precision, .. } = *self;
        let prefix = self.prefix.clone();
        EncoderLayerOptions { lr, layer_decay, dropout, pooling, prefix, max_tokens, precision, ..Default::default() }
    }

    pub(super) fn get_network_options(&self, learning_rate: Option<f32>) -> NetworkOptions {
        NetworkOptions {
            epochs: self.epochs,
            batch: self.batch,
            lr: learning_rate,
            schedule: Decay::Linear,
            warmup: self.warmup,
            weight_decay: self.weight_decay,
            clip: Some(self.clip),
            patience: self.patience,
            balanced: self.balanced,
            loss: self.loss.clone(),
            class_weights: self.class_weights.clone(),
            soft_labels: self.soft_labels,
            auxiliary: self.auxiliary.clone(),
            precision: self.precision,
            ..Default::default()
        }
    }
}

impl Options for FinetuneOptions {
    fn check(&self) -> Result<()> {
        self.get_encoder_options().check()?;
        self.get_network_options(self.lr).check()
    }
}

impl Model {
    /// Fine-tunes the encoder in the directory `name`, or the one of that name on the Hugging Face hub.
    pub fn finetune(name: &str, options: FinetuneOptions) -> Result<Model> {
        options.check()?;
        let encoder = EncoderLayer::load(name, options.get_encoder_options())?.with_default_pooling();
        let network_options = options.get_network_options(Some(encoder.get_learning_rate()));
        let layers = vec![Layer::of_encoder(encoder), Layer::new(Dropout { rate: options.dropout })?];
        let title = Some(format!("finetune({name:?}{})", options.as_argument()));
        Ok(Model::new(Network { title, ..Network::new(layers, network_options)? }))
    }
}
