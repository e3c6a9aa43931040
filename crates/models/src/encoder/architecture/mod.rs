//! Transformer architectures. Each is one file, which lists its weights by name and defines its forward pass.
//!
//! To add one, implement [`Architecture`] and add a line to [`ARCHITECTURES`].

mod bert;
mod deberta;
mod distilbert;
mod model2vec;
mod modernbert;
mod mpnet;

use std::sync::Arc;

pub use bert::config_of_format_1;
use sentsh_compute::tape::{Pooling, Value};
use sentsh_runtime::options::within;
use sentsh_runtime::{Context, Result, bail, ensure, failure};
use serde::Deserialize;
use serde_json::Value as Json;

use super::pass::Pass;

/// Reads an architecture's settings from the content of `config.json`.
type Configure = fn(&Json) -> Result<Arc<dyn Architecture>>;

/// Each supported `model_type`.
const ARCHITECTURES: &[(&str, Configure)] = &[
    ("bert", bert::configure),
    ("camembert", bert::configure),
    ("deberta-v2", deberta::configure),
    ("distilbert", distilbert::configure),
    ("model2vec", model2vec::configure),
    ("modernbert", modernbert::configure),
    ("mpnet", mpnet::configure),
    ("roberta", bert::configure),
    ("xlm-roberta", bert::configure),
];

/// The name of the table of token embeddings, which every architecture has.
pub const TOKENS: &str = "tokens";

/// The limit of each size in a [`Shape`].
const MAX_SIZE: usize = (1 << 24) - 1;

/// A kind of transformer encoder with its settings, but without weights.
pub trait Architecture: Send + Sync {
    /// Its sizes.
    fn shape(&self) -> Shape;

    /// Its weights from the input to the output, without a classification head.
    fn parts(&self) -> Vec<Part>;

    /// The input of the first layer.
    fn embed(&self, pass: &mut Pass) -> Result<Value>;

    /// Runs layer number `layer`, counted from 0.
    fn layer(&self, pass: &mut Pass, layer: usize, x: Value) -> Result<Value>;

    /// Turns the output of a layer into token vectors.
    fn finish(&self, _pass: &mut Pass, x: Value) -> Result<Value> {
        Ok(x)
    }

    /// The weights of the head in a checkpoint that was published as a classifier.
    fn classifier_parts(&self, classes: usize) -> Vec<Part>;

    /// How that head's input is pooled.
    fn classifier_pooling(&self) -> Pooling {
        Pooling::Cls
    }

    /// The logits that this head gives for pooled vectors. It is never trained.
    fn classify(&self, pass: &mut Pass, pooled: Value) -> Result<Value>;
}

/// The architecture that `config.json` describes. Fails if it is not supported.
pub fn configure(config: &Json) -> Result<Arc<dyn Architecture>> {
    let Some(model_type) = config["model_type"].as_str() else {
        bail!("there is no `model_type`, and `architectures` does not name a supported class")
    };
    let Some((_, configure)) = ARCHITECTURES.iter().find(|(name, _)| *name == model_type) else {
        let supported: Vec<&str> = ARCHITECTURES.iter().map(|(name, _)| *name).collect();
        bail!(
            "the architecture `{model_type}` is not supported. The supported ones are {}. MiniLM and E5 are bert, \
             and DeBERTa-v3 is deberta-v2",
            supported.join(", ")
        )
    };
    ensure!(config["is_decoder"] != true, "a decoder is not supported");
    let architecture = configure(config)?;
    architecture.shape().check()?;
    ensure!(architecture.shape().is_static() == (model_type == "model2vec"), "the number of layers is zero");
    Ok(architecture)
}

/// The `model_type` of a `config.json` that has none. It is that of the class in `architectures`, such as "bert" for
/// `BertForSequenceClassification`.
pub fn infer_model_type(config: &Json) -> Option<&'static str> {
    // model2vec writes this key even if it writes no class.
    if config["embedding_dtype"].is_string() {
        return Some("model2vec");
    }
    let class = config["architectures"][0].as_str()?;
    let family = class.split("For").next()?.trim_end_matches("Model");
    ARCHITECTURES.iter().map(|(name, _)| *name).find(|name| name.replace('-', "").eq_ignore_ascii_case(family))
}

/// A whole number in `config.json`.
fn size(config: &Json, key: &str) -> Result<usize> {
    config[key].as_u64().map(|size| size as usize).ok_or_else(|| failure!("`{key}` must be a whole number"))
}

/// Fails if `config.json` gives `key` any other value than `supported`.
fn require(config: &Json, key: &str, supported: impl Into<Json>) -> Result<()> {
    ensure!(config[key].is_null() || config[key] == supported.into(), "`{key}` {} is not supported", config[key]);
    Ok(())
}

/// The function that follows a linear layer.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    Gelu,
    Relu,
    /// x · sigmoid(x).
    #[serde(alias = "swish")]
    Silu,
    Tanh,
}

impl Activation {
    /// The one that `key` of `config.json` names. The default is GELU.
    fn from_config(config: &Json, key: &str) -> Result<Activation> {
        let activation = Option::deserialize(&config[key]).context(format_args!("`{key}` is not supported"))?;
        Ok(activation.unwrap_or(Activation::Gelu))
    }
}

/// The sizes and constants that every transformer has. Classifier files of format 1 hold it in this form.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Shape {
    /// The number of token embeddings.
    pub vocabulary: usize,
    /// The most tokens that it can read at once.
    pub positions: usize,
    /// The hidden size.
    pub width: usize,
    /// The intermediate size of the feed-forward blocks.
    #[serde(rename = "inner")]
    pub feed_forward_width: usize,
    pub layers: usize,
    pub heads: usize,
    /// Layer normalisation's ε.
    pub epsilon: f32,
}

impl Shape {
    /// Reads the sizes under the names that most architectures use.
    fn from_config(config: &Json, epsilon: f64) -> Result<Shape> {
        Ok(Shape {
            vocabulary: size(config, "vocab_size")?,
            positions: size(config, "max_position_embeddings")?,
            width: size(config, "hidden_size")?,
            feed_forward_width: size(config, "intermediate_size")?,
            layers: size(config, "num_hidden_layers")?,
            heads: size(config, "num_attention_heads")?,
            epsilon: epsilon as f32,
        })
    }

    fn check(&self) -> Result<()> {
        let sizes = [self.vocabulary, self.positions, self.width, self.feed_forward_width, self.heads];
        let in_range = sizes.iter().all(|size| (1..=MAX_SIZE).contains(size)) && self.layers <= 1000;
        ensure!(in_range, "a size of the transformer is zero or too large");
        ensure!(
            self.width.is_multiple_of(self.heads),
            "the hidden size {} is not divisible by {} attention heads",
            self.width,
            self.heads
        );
        within("layer_norm_eps", self.epsilon, 0.0..=1.0)
    }

    /// Whether the model is only a table of token vectors.
    pub fn is_static(&self) -> bool {
        self.layers == 0
    }

    /// Roughly how many multiplications each token takes, not counting attention.
    pub fn cost(&self) -> f64 {
        self.layers as f64 * self.width as f64 * (4 * self.width + 2 * self.feed_forward_width) as f64
    }
}

/// A table, a linear layer or a layer norm.
pub struct Part {
    /// The name that the forward pass and classifier files use.
    pub name: String,
    /// The numbers of rows and columns of its matrix. A linear layer's is inputs × outputs, and a norm's scale is one row.
    pub shape: (usize, usize),
    pub kind: PartKind,
}

/// What a part is, and the names of its weights in a checkpoint, without `.weight` and `.bias`. If the checkpoint has no
/// bias by design, the part gets one of zeros.
pub enum PartKind {
    /// The rows of `source` from `first_row` on, each plus the first row of `added` if that is given.
    Table { source: String, first_row: usize, added: Option<String> },
    /// Layers with the same input, whose outputs are concatenated. That output is divided into `pieces` equal pieces, of
    /// which this part is number `piece`.
    Linear { sources: Vec<String>, has_bias: bool, piece: usize, pieces: usize },
    /// A layer norm.
    Norm { source: String, has_bias: bool },
}

impl Part {
    fn table(name: &str, source: &str, shape: (usize, usize)) -> Part {
        Part { name: name.into(), shape, kind: PartKind::Table { source: source.into(), first_row: 0, added: None } }
    }

    pub fn linear(name: &str, sources: &[impl ToString], shape: (usize, usize), has_bias: bool) -> Part {
        let sources = sources.iter().map(ToString::to_string).collect();
        Part { name: name.into(), shape, kind: PartKind::Linear { sources, has_bias, piece: 0, pieces: 1 } }
    }

    fn norm(name: &str, source: &str, width: usize, has_bias: bool) -> Part {
        Part { name: name.into(), shape: (1, width), kind: PartKind::Norm { source: source.into(), has_bias } }
    }

    /// The layer that it belongs to, counted from 0. The name of such a part starts with that number and a dot.
    pub fn layer(&self) -> Option<usize> {
        self.name.split_once('.')?.0.parse().ok()
    }

    /// The shape of its matrix, followed by that of its bias unless it is a table.
    pub fn tensor_shapes(&self) -> Vec<(usize, usize)> {
        match self.kind {
            PartKind::Table { .. } => vec![self.shape],
            PartKind::Linear { .. } | PartKind::Norm { .. } => vec![self.shape, (1, self.shape.1)],
        }
    }
}
