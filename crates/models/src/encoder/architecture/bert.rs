//! BERT (Devlin et al. 2019), and RoBERTa and CamemBERT, which differ only in their first position and classification head.
//!
//! The input is x = dropout(norm(token embedding + position embedding)). Each layer then has two residual blocks:
//!
//! x = norm(x + dropout(linear(attention(linear(x))))),  x = norm(x + dropout(linear(gelu(linear(x)))))

use std::sync::Arc;

use sentsh_compute::ops::Binary;
use sentsh_compute::tape::Value;
use sentsh_runtime::Result;
use serde_json::{Value as Json, json};

use super::{Activation, Architecture, Part, PartKind, Pass, Shape, TOKENS, require};

struct Bert {
    shape: Shape,
    activation: Activation,
    is_roberta: bool,
    /// The position embedding of a text's first token. RoBERTa starts counting after the id of its padding token.
    first_position: usize,
}

pub fn configure(config: &Json) -> Result<Arc<dyn Architecture>> {
    let activation = Activation::from_config(config, "hidden_act")?;
    require(config, "position_embedding_type", "absolute")?;
    let is_roberta = config["model_type"] != "bert";
    let padding_id = config["pad_token_id"].as_u64().unwrap_or(1) as usize;
    let first_position = if is_roberta { padding_id.saturating_add(1) } else { 0 };
    let mut shape = Shape::from_config(config, config["layer_norm_eps"].as_f64().unwrap_or(1e-12))?;
    shape.positions = shape.positions.saturating_sub(first_position);
    Ok(Arc::new(Bert { shape, activation, is_roberta, first_position }))
}

/// Classifier files of format 1 hold only a shape, and BERT's weights in the order of its parts.
pub fn config_of_format_1(shape: Shape) -> Json {
    json!({
        "model_type": "bert",
        "vocab_size": shape.vocabulary,
        "max_position_embeddings": shape.positions,
        "hidden_size": shape.width,
        "intermediate_size": shape.feed_forward_width,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "layer_norm_eps": shape.epsilon,
    })
}

/// The names of a layer's weights in a checkpoint.
pub(super) struct LayerNames {
    /// What comes before the number of the layer.
    pub prefix: &'static str,
    pub query_key_value: [&'static str; 3],
    pub attention_output: &'static str,
    pub attention_norm: &'static str,
    pub feed_forward_input: &'static str,
    pub feed_forward_output: &'static str,
    pub feed_forward_norm: &'static str,
}

pub(super) const NAMES: LayerNames = LayerNames {
    prefix: "encoder.layer",
    query_key_value: ["attention.self.query", "attention.self.key", "attention.self.value"],
    attention_output: "attention.output.dense",
    attention_norm: "attention.output.LayerNorm",
    feed_forward_input: "intermediate.dense",
    feed_forward_output: "output.dense",
    feed_forward_norm: "output.LayerNorm",
};

pub(super) fn embedding_parts(shape: Shape, first_position: usize, token_types: Option<&str>) -> Vec<Part> {
    let width = shape.width;
    let positions = PartKind::Table {
        source: "embeddings.position_embeddings".into(),
        first_row: first_position,
        // Every token has type 0, so that type's embedding is added to those of the positions.
        added: token_types.map(String::from),
    };
    vec![
        Part::table(TOKENS, "embeddings.word_embeddings", (shape.vocabulary, width)),
        Part { name: "positions".into(), shape: (shape.positions, width), kind: positions },
        Part::norm("embedding_norm", "embeddings.LayerNorm", width, true),
    ]
}

pub(super) fn layer_parts(shape: Shape, names: &LayerNames) -> Vec<Part> {
    let width = shape.width;
    let mut parts = Vec::new();
    for layer in 0..shape.layers {
        let source = |name: &str| format!("{}.{layer}.{name}", names.prefix);
        let linear = |name: &str, sources: &[&str], shape| {
            let sources: Vec<String> = sources.iter().map(|name| source(name)).collect();
            Part::linear(&format!("{layer}.{name}"), &sources, shape, true)
        };
        let norm = |name: &str, own_name: &str| Part::norm(&format!("{layer}.{name}"), &source(own_name), width, true);
        parts.extend([
            linear("query_key_value", &names.query_key_value, (width, 3 * width)),
            linear("attention_output", &[names.attention_output], (width, width)),
            norm("attention_norm", names.attention_norm),
            linear("feed_forward_input", &[names.feed_forward_input], (width, shape.feed_forward_width)),
            linear("feed_forward_output", &[names.feed_forward_output], (shape.feed_forward_width, width)),
            norm("feed_forward_norm", names.feed_forward_norm),
        ]);
    }
    parts
}

pub(super) fn embed(pass: &mut Pass) -> Result<Value> {
    let tokens = pass.token_embeddings(TOKENS)?;
    let positions = pass.position_embeddings("positions")?;
    let x = pass.tape.binary(Binary::Add, tokens, positions)?;
    let x = pass.norm("embedding_norm", x)?;
    pass.dropout(x)
}

pub(super) fn layer(pass: &mut Pass, layer: usize, x: Value, activation: Activation) -> Result<Value> {
    let qkv = pass.linear(&format!("{layer}.query_key_value"), x.clone())?;
    let attended = pass.attention(qkv, None)?;
    finish_layer(pass, layer, x, attended, activation)
}

/// The part of a layer that follows attention. `x` is the layer's input, and `attended` is the output of attention.
pub(super) fn finish_layer(
    pass: &mut Pass,
    layer: usize,
    x: Value,
    attended: Value,
    activation: Activation,
) -> Result<Value> {
    let name = |part: &str| format!("{layer}.{part}");

    let y = pass.linear_with_residual(&name("attention_output"), attended, &x)?;
    let x = pass.norm(&name("attention_norm"), y)?;

    let y = pass.linear_with_activation(&name("feed_forward_input"), x.clone(), activation)?;
    let y = pass.linear_with_residual(&name("feed_forward_output"), y, &x)?;
    pass.norm(&name("feed_forward_norm"), y)
}

/// A head of two linear layers, which a checkpoint calls `sources`.
pub(super) fn classifier_parts(sources: [&str; 2], width: usize, classes: usize) -> Vec<Part> {
    vec![
        Part::linear("head_input", &sources[..1], (width, width), true),
        Part::linear("head_output", &sources[1..], (width, classes), true),
    ]
}

/// The forward pass of [`classifier_parts`].
pub(super) fn classify(pass: &mut Pass, pooled: Value, activation: Activation) -> Result<Value> {
    let hidden = pass.linear_with_activation("head_input", pooled, activation)?;
    pass.linear("head_output", hidden)
}

impl Architecture for Bert {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn parts(&self) -> Vec<Part> {
        let mut parts = embedding_parts(self.shape, self.first_position, Some("embeddings.token_type_embeddings"));
        parts.extend(layer_parts(self.shape, &NAMES));
        parts
    }

    fn embed(&self, pass: &mut Pass) -> Result<Value> {
        embed(pass)
    }

    fn layer(&self, pass: &mut Pass, number: usize, x: Value) -> Result<Value> {
        layer(pass, number, x, self.activation)
    }

    fn classifier_parts(&self, classes: usize) -> Vec<Part> {
        let sources =
            if self.is_roberta { ["classifier.dense", "classifier.out_proj"] } else { ["pooler.dense", "classifier"] };
        classifier_parts(sources, self.shape.width, classes)
    }

    fn classify(&self, pass: &mut Pass, pooled: Value) -> Result<Value> {
        classify(pass, pooled, Activation::Tanh)
    }
}
