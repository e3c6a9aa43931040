//! A pretrained encoder as the first layer of a network.

use std::fmt;
use std::sync::Arc;

use indicatif::HumanDuration;
use ndarray::Array2;
use schemars::JsonSchema;
use sentsh_compute::device::{Hardware, Work};
use sentsh_compute::int8::Precision;
use sentsh_compute::tape::{Pooling, Tape, Value};
use sentsh_compute::{Ops, Tensor};
use sentsh_data::Dataset;
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::options::within;
use sentsh_runtime::{Device, Options, Result, ensure, notice};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::config::optional_pooling;
use super::fitted::SequenceClassifier;
use super::pass::Pass;
use super::pretrained::Overrides;
use super::transformer::{Head, Transformer};
use super::windows::{Windows, mean_over_windows};
use super::{Pretrained, duration};
use crate::neural::{Batch, map_batches};

/// With a pooling, training reads at most this many windows of a text, which limits its memory.
const MAX_TRAINING_WINDOWS: usize = 8;
/// The default learning rate of static embeddings.
const STATIC_LEARNING_RATE: f32 = 0.01;
/// The expected time is stated if training takes more multiplications than this, which is some seconds of work.
const LONG_TRAINING: f64 = 5e12;
/// About how many bytes of text a token has, and how many tokens a text gets besides those.
const BYTES_PER_TOKEN: usize = 4;
const SPECIAL_TOKENS: usize = 2;

/// The options of an encoder that is a layer.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EncoderLayerOptions {
    /// If true, training does not change the encoder.
    pub frozen: bool,
    /// Training does not change this many of its first layers, nor the embeddings below them.
    pub frozen_layers: usize,
    /// The encoder's own peak learning rate. The default is 0.0001 up to a hidden size of 384, and 0.000025 at 768.
    /// For static embeddings it is 0.01.
    pub lr: Option<f32>,
    /// Each layer's learning rate is this factor times that of the layer above it. With 1, all have the same.
    pub layer_decay: f32,
    /// The dropout rate of the embeddings, the attention weights and each block's output, unless all are frozen.
    pub dropout: f32,
    /// "mean" or "cls" (the first token) gives one vector for each text. By default there is one for each token.
    #[serde(deserialize_with = "optional_pooling")]
    pub pooling: Option<Pooling>,
    /// A string that is put before each text. The default is the model's own, such as "query: " for E5.
    pub prefix: Option<String>,
    /// Truncates texts to this many tokens. By default, a long text is read whole, in windows of the model's own limit.
    pub max_tokens: Option<usize>,
    /// "auto" computes in 8 bits where that is faster and nearly as exact. "float32" forces 32 bits, and "int8" 8.
    pub precision: Precision,
}

impl Default for EncoderLayerOptions {
    fn default() -> Self {
        EncoderLayerOptions {
            frozen: false,
            frozen_layers: 0,
            lr: None,
            layer_decay: 1.0,
            dropout: 0.1,
            pooling: None,
            prefix: None,
            max_tokens: None,
            precision: Precision::Auto,
        }
    }
}

impl Options for EncoderLayerOptions {
    fn check(&self) -> Result<()> {
        within("lr", self.lr.unwrap_or(1.0), 0.000_000_01..=1.0)?;
        within("layer_decay", self.layer_decay, 0.0..=1.0)?;
        within("dropout", self.dropout, 0.0..=0.9)
    }
}

/// An encoder without a head. Its weights must be the first parameters of a tape.
#[derive(Debug, Clone, Serialize)]
pub struct EncoderLayer {
    pretrained: Pretrained,
    pub options: EncoderLayerOptions,
    /// The layers that train in 8 bits. They are those in which the pretrained encoder predicts in 8 bits.
    #[serde(skip)]
    int8_products: Arc<[String]>,
}

impl EncoderLayer {
    /// Reads the model in the directory `name`, or the one of that name on the Hugging Face hub.
    pub fn load(name: &str, options: EncoderLayerOptions) -> Result<Self> {
        options.check()?;
        let EncoderLayerOptions { max_tokens, pooling, precision, .. } = options;
        let overrides = Overrides { prefix: options.prefix.as_deref(), max_tokens, pooling, precision };
        Self::new(Pretrained::load(name, overrides)?, options)
    }

    /// Reads static embeddings, as a table without dropout. Fails if the model `name` has layers.
    pub fn load_static(name: &str, frozen: bool) -> Result<Self> {
        let layer = Self::load(name, EncoderLayerOptions { frozen, dropout: 0.0, ..Default::default() })?;
        ensure!(
            layer.is_static(),
            "{name} is a transformer, not a table of static embeddings. Use nn::encoder({name:?})"
        );
        Ok(layer)
    }

    fn new(pretrained: Pretrained, options: EncoderLayerOptions) -> Result<Self> {
        within("frozen_layers", options.frozen_layers, 0..=pretrained.transformer.shape().layers)?;
        Ok(EncoderLayer { pretrained, options, int8_products: Arc::default() })
    }

    /// The encoder of `classifier`, and the values of its head's weights if that is one linear layer.
    pub fn split_classifier(classifier: &SequenceClassifier) -> Result<(Self, Option<Vec<Vec<f32>>>)> {
        let transformer = &classifier.encoder.transformer;
        let body = transformer.without_head()?;
        let head = transformer.weights[body.weights.len()..].iter().map(|tensor| transformer.ops.values(tensor));
        let head = head.collect::<Result<Vec<_>, _>>()?;
        let is_linear = matches!(transformer.head, Some(Head::Linear { .. })) && !head.is_empty();
        let layer = Self::new(classifier.encoder.with_transformer(body), EncoderLayerOptions::default())?;
        Ok((layer.with_default_pooling(), is_linear.then_some(head)))
    }

    /// The same layer, which pools as the model does unless its options name a pooling.
    pub fn with_default_pooling(mut self) -> Self {
        self.options.pooling = Some(self.pretrained.sentence_config().pooling);
        self
    }

    pub fn get_width(&self) -> usize {
        self.pretrained.transformer.shape().width
    }

    /// Whether it is a table of token vectors without layers.
    pub fn is_static(&self) -> bool {
        self.pretrained.is_static()
    }

    pub fn get_work(&self) -> Work {
        self.pretrained.get_work()
    }

    pub fn get_ops(&self) -> &Ops {
        &self.pretrained.transformer.ops
    }

    /// Its 32-bit weights.
    pub fn get_weights(&self) -> &[Tensor] {
        &self.pretrained.transformer.weights
    }

    pub fn count_parameters(&self) -> usize {
        self.pretrained.transformer.parameters()
    }

    /// Whether training changes none of its weights.
    pub fn is_frozen(&self) -> bool {
        self.options.frozen
            || !self.is_static() && self.options.frozen_layers == self.pretrained.transformer.shape().layers
    }

    /// The peak learning rate of its last layer.
    pub fn get_learning_rate(&self) -> f32 {
        let transformer_rate = 1e-4 * (384.0 / self.get_width() as f32).powi(2).min(1.0);
        self.options.lr.unwrap_or(if self.is_static() { STATIC_LEARNING_RATE } else { transformer_rate })
    }

    /// The peak learning rate of each of its weights. The frozen ones come first, and have none.
    pub fn list_learning_rates(&self) -> Vec<Option<f32>> {
        let EncoderLayerOptions { frozen, frozen_layers, layer_decay, .. } = self.options;
        let trained_layer_count = self.pretrained.transformer.shape().layers - frozen_layers;
        let get_rate = |layers_above: usize| {
            let is_trained = !frozen && (frozen_layers == 0 || layers_above < trained_layer_count);
            is_trained.then(|| self.get_learning_rate() * layer_decay.powi(layers_above as i32))
        };
        self.pretrained.transformer.layers_above_weights().into_iter().map(get_rate).collect()
    }

    /// The layer with weights on `device`. Unless it is frozen, they are a 32-bit copy that training may change.
    pub fn prepare_training(&self, device: Device) -> Result<Self> {
        if self.is_frozen() {
            return self.prepare_inference(self.get_weights(), device);
        }
        let ops = device.ops(self.get_work())?;
        let mut pretrained = self.pretrained.with_transformer(self.pretrained.transformer.copy_to(&ops)?);
        pretrained.precision = self.options.precision;
        let int8_products = match ops.uses_host_memory() {
            true => self.pretrained.for_inference(device)?.transformer.int8_layers(),
            false => Vec::new(),
        };
        Ok(EncoderLayer { pretrained, int8_products: int8_products.into(), ..self.clone() })
    }

    /// The layer with these `weights`, in the precision that it predicts with.
    pub fn prepare_inference(&self, weights: &[Tensor], device: Device) -> Result<Self> {
        let mut pretrained = self.pretrained.clone();
        if !self.is_frozen() {
            let mut transformer = Transformer::clone(&pretrained.transformer);
            transformer.weights = weights.to_vec();
            pretrained = pretrained.with_transformer(transformer);
        }
        Self::new(pretrained.for_inference(device)?, self.options.clone())
    }

    /// The token ids of each text.
    pub fn tokenize(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        self.pretrained.tokenize(texts)
    }

    /// The number of tokens in an inference batch.
    pub fn get_batch_token_count(&self) -> usize {
        self.pretrained.transformer.batch_tokens()
    }

    /// A row for each token, or with a pooling for each text, and the index of each text's first token.
    pub fn forward(&self, tape: &mut Tape, texts: &[&[u32]]) -> Result<(Value, Arc<[usize]>)> {
        let max_windows = if self.options.pooling.is_some() { MAX_TRAINING_WINDOWS } else { usize::MAX };
        let windows = Windows::new(texts.iter().copied(), self.pretrained.sentence_config().max_tokens, max_windows);
        let mut pass = Pass::new(&self.pretrained.transformer, tape, &windows.all);
        pass.dropout = Some(self.options.dropout).filter(|&rate| rate > 0.0 && !self.is_frozen());
        pass.int8_products = &self.int8_products;
        let values = match self.options.pooling {
            Some(pooling) => {
                let pooled = pass.pooled(pooling)?;
                tape.sparse_matmul(windows.means, pooled)?
            }
            None => pass.encode_tokens()?,
        };
        Ok((values, Batch::starts_of(texts)))
    }

    /// In inference, the pooled vector of each text, from all of its windows.
    pub fn pool_texts(&self, texts: &[Vec<u32>], pooling: Pooling) -> Result<Array2<f32>> {
        let transformer = &*self.pretrained.transformer;
        mean_over_windows(texts, self.pretrained.sentence_config().max_tokens, |windows| {
            map_batches(windows, transformer.batch_tokens(), self.get_width(), |windows| {
                let mut tape = Tape::inference(&transformer.ops, &transformer.weights);
                Ok(transformer.ops.values(&Pass::new(transformer, &mut tape, windows).pooled(pooling)?.tensor)?)
            })
        })
    }

    /// Roughly how many multiplications an epoch takes for each token.
    pub fn estimate_cost(&self) -> f64 {
        self.pretrained.transformer.shape().cost() * if self.is_frozen() { 1.0 } else { 3.0 }
    }

    /// Roughly how many floats training keeps for each token.
    pub fn estimate_floats_per_token(&self) -> usize {
        let shape = self.pretrained.transformer.shape();
        (12 * shape.width + 2 * shape.feed_forward_width) * if self.is_frozen() { 1 } else { shape.layers.max(1) }
    }

    /// How many tokens training reads of a text that has `token_count`.
    pub fn limit_token_count(&self, token_count: usize) -> usize {
        let limit = MAX_TRAINING_WINDOWS * self.pretrained.sentence_config().max_tokens;
        if self.options.pooling.is_some() { token_count.min(limit) } else { token_count }
    }

    /// Warns if the encoder does not suit `dataset`, and states the time of a long training run on a CPU.
    pub fn advise(&self, dataset: &Dataset, epochs: usize, device: Device) {
        self.pretrained.advise(dataset);
        let max_tokens = self.options.max_tokens.unwrap_or(usize::MAX);
        let lengths = dataset.train.iter().map(|row| max_tokens.min(row.text.len() / BYTES_PER_TOKEN + SPECIAL_TOKENS));
        let token_count = epochs * lengths.sum::<usize>();
        let shape = self.pretrained.transformer.shape();
        if !self.is_frozen()
            && self.estimate_cost() * token_count as f64 >= LONG_TRAINING
            && device.ops(Work::Transformer).is_ok_and(|ops| ops.uses_host_memory())
            && let Ok(time) = duration::of_training(shape, token_count, self.options.precision.allows_int8())
        {
            notice(format!(
                "Each run that fine-tunes {} on {} takes about {} on this CPU.",
                self.pretrained.name,
                dataset.name,
                HumanDuration(time)
            ));
        }
    }
}

impl fmt::Display for EncoderLayer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "nn::encoder({:?}{})", self.pretrained, self.options.as_argument())
    }
}

impl Stored for EncoderLayer {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Json> {
        Ok(json!({ "model": self.pretrained.store(writer)?, "options": self.options }))
    }

    fn restore(content: &Json, reader: &Reader) -> Result<Self> {
        let options: EncoderLayerOptions = field(content, "options")?;
        options.check()?;
        EncoderLayer::new(Pretrained::restore(&content["model"], reader)?, options)
    }
}
