//! A pretrained encoder's sentence embeddings, as features.

use std::fmt;
use std::sync::Arc;

use ndarray::Array2;
use schemars::JsonSchema;
use sentsh_compute::device::{Hardware, Work};
use sentsh_compute::int8::Precision;
use sentsh_compute::matmul::{flat_mut, into_matrix};
use sentsh_compute::ops::Axis;
use sentsh_compute::simd::normalise;
use sentsh_compute::tape::{Pooling, Tape};
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::options::within;
use sentsh_runtime::{Context, Device, Digest, Options, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::config::optional_pooling;
use super::dense::Dense;
use super::pass::Pass;
use super::pretrained::Overrides;
use super::windows::mean_over_windows;
use super::{Pretrained, hub, memory, static_table};
use crate::RunContext;
use crate::neural::map_batches;

/// The options of sentence embeddings.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EncoderOptions {
    /// Each text's embedding is centred and scaled to this L2 norm. A row of TF-IDF has norm 1.
    pub length: f32,
    /// The layers whose outputs are concatenated, counted from 1, such as [8, 12]. The default is the last.
    pub layers: Option<Vec<usize>>,
    /// A string that is put before each text. The default is the model's own, such as "query: " for E5.
    pub prefix: Option<String>,
    /// Truncates texts to this many tokens. By default, a long text is read whole, in windows of the model's own limit.
    pub max_tokens: Option<usize>,
    /// "mean" or "cls" (the first token). The default is the model's own, or else "mean".
    #[serde(deserialize_with = "optional_pooling")]
    pub pooling: Option<Pooling>,
    /// "auto" predicts in 8 bits where that is faster and nearly as exact. "float32" forces 32 bits, and "int8" 8.
    pub precision: Precision,
}

impl Default for EncoderOptions {
    fn default() -> Self {
        EncoderOptions {
            length: 1.5,
            layers: None,
            prefix: None,
            max_tokens: None,
            pooling: None,
            precision: Precision::Auto,
        }
    }
}

impl Options for EncoderOptions {
    fn check(&self) -> Result<()> {
        let is_increasing = |layers: &Vec<usize>| !layers.is_empty() && layers.is_sorted_by(|a, b| a < b);
        ensure!(
            self.layers.as_ref().is_none_or(is_increasing),
            "`layers` needs one or more numbers, in increasing order"
        );
        within("length", self.length, 0.001..=1000.0)
    }
}

/// A recipe for sentence embeddings.
#[derive(Debug, Clone, Serialize)]
pub struct Encoder {
    pub(crate) pretrained: Pretrained,
    pub(crate) options: EncoderOptions,
    /// The modules that follow the pooling.
    #[serde(skip_serializing_if = "<[Dense]>::is_empty")]
    dense: Arc<[Dense]>,
}

impl Encoder {
    /// Reads the model in the folder `name`, or the one of that name on the Hugging Face hub.
    pub fn load(name: &str, options: EncoderOptions) -> Result<Self> {
        options.check()?;
        let EncoderOptions { max_tokens, pooling, precision, .. } = options;
        let overrides = Overrides { prefix: options.prefix.as_deref(), max_tokens, pooling, precision };
        let directory = hub::locate(name, |_| Ok(()))?;
        let pretrained = Pretrained::read(name, &directory, overrides, None).context(name)?;
        // model2vec ignores `modules.json`.
        let dense = if pretrained.is_static() { Vec::new() } else { Dense::read_all(&directory).context(name)? };
        Self::new(pretrained, dense, options)
    }

    fn new(pretrained: Pretrained, dense: Vec<Dense>, options: EncoderOptions) -> Result<Self> {
        ensure!(
            options.layers.is_none() || !pretrained.is_static(),
            "static embeddings have no layers, so remove `layers`"
        );
        for &layer in options.layers.iter().flatten() {
            within("layers", layer, 1..=pretrained.transformer.shape().layers)?;
        }
        let mut width = pretrained.transformer.shape().width;
        for (input_count, output_count) in dense.iter().map(Dense::get_shape) {
            ensure!(
                input_count == width,
                "{}: a `Dense` module has {input_count} inputs, but gets {width}",
                pretrained.name
            );
            width = output_count;
        }
        Ok(Encoder { pretrained, options, dense: dense.into() })
    }

    /// The same encoder with the weights and the precision that it computes with on `device`.
    pub(crate) fn for_inference(&self, device: Device) -> Result<Encoder> {
        Ok(Encoder { pretrained: self.pretrained.for_inference(device)?, ..self.clone() })
    }

    fn layers(&self) -> Vec<usize> {
        self.options.layers.clone().unwrap_or_else(|| vec![self.pretrained.transformer.shape().layers])
    }

    /// The length of a text's embedding.
    pub fn columns(&self) -> usize {
        self.layers().len() * self.get_kept_width()
    }

    /// The length of each layer's pooled output, after the `Dense` modules.
    fn get_width(&self) -> usize {
        self.dense.last().map_or(self.pretrained.transformer.shape().width, |dense| dense.get_shape().1)
    }

    /// How many dimensions of each layer's output an embedding has.
    fn get_kept_width(&self) -> usize {
        let width = self.get_width();
        self.pretrained.sentence_config().truncate_dim.map_or(width, |limit| width.min(limit.get()))
    }

    /// How many multiplications a token takes.
    pub(crate) fn cost(&self) -> f64 {
        self.pretrained.transformer.shape().cost()
    }

    /// The embedding of each text, as sentence-transformers or model2vec computes it. Nothing is cached.
    pub fn encode(&self, texts: &[&str], device: Device) -> Result<Array2<f32>> {
        self.encode_in(texts, &RunContext::for_new_texts(device))
    }

    /// Like [`encode`](Self::encode), but uses the cache of embeddings if `context` allows it.
    pub(crate) fn encode_in(&self, texts: &[&str], context: &RunContext) -> Result<Array2<f32>> {
        let Pretrained { tokenizer, transformer, .. } = &self.pretrained;
        let config = self.pretrained.sentence_config();
        if self.pretrained.is_static() {
            let ids = tokenizer.encode(texts, transformer.shape().vocabulary)?;
            return static_table::average_rows(transformer, &ids, config.normalise);
        }
        let pooled = self.for_inference(context.device)?.run_transformer(texts, context)?;
        // A row for each text and layer.
        let shape = (texts.len() * self.layers().len(), transformer.shape().width);
        let pooled = into_matrix(shape, pooled.into_raw_vec_and_offset().0);
        let mut vectors = self.dense.iter().fold(pooled, |vectors, dense| dense.apply(&vectors));
        if config.normalise {
            for vector in flat_mut(&mut vectors).chunks_mut(self.get_width()) {
                normalise(vector, 1.0);
            }
        }
        let (mut values, _) = vectors.into_raw_vec_and_offset();
        if self.get_kept_width() < self.get_width() {
            values =
                values.chunks(self.get_width()).flat_map(|vector| &vector[..self.get_kept_width()]).copied().collect();
        }
        Ok(into_matrix((texts.len(), self.columns()), values))
    }

    /// The pooled outputs of each text. The weights must be those for the device of `context`.
    fn run_transformer(&self, texts: &[&str], context: &RunContext) -> Result<Array2<f32>> {
        let Pretrained { tokenizer, transformer, .. } = &self.pretrained;
        let key = Digest::of(&(&self.pretrained, self.layers(), context.device.description(Work::Transformer)));
        let column_count = self.layers().len() * transformer.shape().width;
        mean_over_windows(&self.pretrained.tokenize(texts)?, tokenizer.config.max_tokens, |windows| {
            memory::get_or_encode(key, windows, column_count, context, |windows| {
                map_batches(windows, transformer.batch_tokens(), column_count, |windows| self.forward(windows))
            })
        })
    }

    /// The pooled outputs of one batch, in row-major order.
    fn forward(&self, windows: &[&[u32]]) -> Result<Vec<f32>> {
        let transformer = &self.pretrained.transformer;
        let mut tape = Tape::inference(&transformer.ops, &transformer.weights);
        let pooling = self.pretrained.sentence_config().pooling;
        let pooled = Pass::new(transformer, &mut tape, windows).pooled_layers(&self.layers(), pooling)?;
        let rows = transformer.ops.values(&tape.concat(pooled, Axis::Columns)?.tensor)?;
        ensure!(rows.iter().all(|value| value.is_finite()), "{} gives NaN or infinite values", self.pretrained.name);
        Ok(rows)
    }
}

impl fmt::Display for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "encoder({:?}{})", self.pretrained, self.options.as_argument())
    }
}

impl Stored for Encoder {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        let mut content = json!({ "model": self.pretrained.store(writer)?, "options": self.options });
        if !self.dense.is_empty() {
            content["dense"] = self.dense.iter().map(|dense| dense.store(writer)).collect::<Result<_>>()?;
        }
        Ok(content)
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        let options: EncoderOptions = field(content, "options")?;
        options.check()?;
        let dense = Option::<Vec<Dense>>::restore(&content["dense"], reader)?.unwrap_or_default();
        Encoder::new(Pretrained::restore(&content["model"], reader)?, dense, options)
    }
}
