//! ModernBERT (Warner et al. 2024). Its positions are rotary, most layers attend only to nearby tokens, and the norms come
//! before the blocks:
//!
//! x = x + dropout(linear(attention(rotate(linear(norm(x)))))),  x = x + dropout(linear(gelu(linear(n)) ∘ linear(n)))
//!
//! where n = norm(x).

use std::sync::Arc;

use sentsh_compute::ops::Binary;
use sentsh_compute::tape::{Pooling, Value};
use sentsh_runtime::{Result, ensure};
use serde_json::Value as Json;

use super::{Activation, Architecture, Part, PartKind, Pass, Shape, TOKENS, require, size};

struct ModernBert {
    shape: Shape,
    activation: Activation,
    classifier_activation: Activation,
    /// For each layer, whether it attends to the whole text.
    is_global: Vec<bool>,
    /// How many positions away a token can see in the other layers.
    max_distance: usize,
    global_rotary_base: f32,
    local_rotary_base: f32,
    has_attention_bias: bool,
    has_feed_forward_bias: bool,
    has_norm_bias: bool,
    has_classifier_bias: bool,
    classifier_pooling: Pooling,
}

pub fn configure(config: &Json) -> Result<Arc<dyn Architecture>> {
    ensure!(config["rope_scaling"].is_null(), "`rope_scaling` is not supported");
    let shape = Shape::from_config(config, config["norm_eps"].as_f64().unwrap_or(1e-5))?;
    shape.check()?;
    ensure!((shape.width / shape.heads).is_multiple_of(2), "rotary positions need heads of an even size");

    // transformers 5 lists each layer's type and groups the rotary settings. Earlier versions have a key for each.
    let period = config["global_attn_every_n_layers"].as_u64().unwrap_or(3).max(1) as usize;
    let is_global = |layer: usize| match config["layer_types"][layer].as_str() {
        Some(layer_type) => layer_type == "full_attention",
        None => layer.is_multiple_of(period),
    };
    let rotary_base = |layer_type: &str, key: &str, default: f32| -> Result<f32> {
        let settings = &config["rope_parameters"][layer_type];
        require(settings, "rope_type", "default")?;
        Ok(settings["rope_theta"].as_f64().or(config[key].as_f64()).map_or(default, |base| base as f32))
    };
    Ok(Arc::new(ModernBert {
        shape,
        activation: Activation::from_config(config, "hidden_activation")?,
        classifier_activation: Activation::from_config(config, "classifier_activation")?,
        is_global: (0..shape.layers).map(is_global).collect(),
        max_distance: size(config, "local_attention")? / 2,
        global_rotary_base: rotary_base("full_attention", "global_rope_theta", 160_000.0)?,
        local_rotary_base: rotary_base("sliding_attention", "local_rope_theta", 10_000.0)?,
        has_attention_bias: config["attention_bias"] == true,
        has_feed_forward_bias: config["mlp_bias"] == true,
        has_norm_bias: config["norm_bias"] == true,
        has_classifier_bias: config["classifier_bias"] == true,
        classifier_pooling: if config["classifier_pooling"] == "mean" { Pooling::Mean } else { Pooling::Cls },
    }))
}

impl ModernBert {
    fn norm(&self, name: &str, source: &str) -> Part {
        Part::norm(name, source, self.shape.width, self.has_norm_bias)
    }

    fn layer_parts(&self, layer: usize) -> Vec<Part> {
        let Shape { width, feed_forward_width, .. } = self.shape;
        let name = |part: &str| format!("{layer}.{part}");
        let source = |part: &str| format!("layers.{layer}.{part}");
        // A checkpoint has both inputs of the gate in one matrix.
        let half = |part: &str, piece: usize| {
            let has_bias = self.has_feed_forward_bias;
            let kind = PartKind::Linear { sources: vec![source("mlp.Wi")], has_bias, piece, pieces: 2 };
            Part { name: name(part), shape: (width, feed_forward_width), kind }
        };
        let mut parts = vec![
            Part::linear(&name("query_key_value"), &[source("attn.Wqkv")], (width, 3 * width), self.has_attention_bias),
            Part::linear(&name("attention_output"), &[source("attn.Wo")], (width, width), self.has_attention_bias),
            self.norm(&name("feed_forward_norm"), &source("mlp_norm")),
            half("feed_forward_input", 0),
            half("feed_forward_gate", 1),
            Part::linear(
                &name("feed_forward_output"),
                &[source("mlp.Wo")],
                (feed_forward_width, width),
                self.has_feed_forward_bias,
            ),
        ];
        // The input of the first layer has just been normalised.
        if layer > 0 {
            parts.push(self.norm(&name("attention_norm"), &source("attn_norm")));
        }
        parts
    }
}

impl Architecture for ModernBert {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn parts(&self) -> Vec<Part> {
        let mut parts = vec![
            Part::table(TOKENS, "embeddings.tok_embeddings", (self.shape.vocabulary, self.shape.width)),
            self.norm("embedding_norm", "embeddings.norm"),
        ];
        parts.extend((0..self.shape.layers).flat_map(|layer| self.layer_parts(layer)));
        parts.push(self.norm("final_norm", "final_norm"));
        parts
    }

    fn embed(&self, pass: &mut Pass) -> Result<Value> {
        let x = pass.token_embeddings(TOKENS)?;
        let x = pass.norm("embedding_norm", x)?;
        pass.dropout(x)
    }

    fn layer(&self, pass: &mut Pass, layer: usize, x: Value) -> Result<Value> {
        let name = |part: &str| format!("{layer}.{part}");
        let is_global = self.is_global[layer];

        let y = if layer > 0 { pass.norm(&name("attention_norm"), x.clone())? } else { x.clone() };
        let y = pass.linear(&name("query_key_value"), y)?;
        let y = pass.rotate(y, if is_global { self.global_rotary_base } else { self.local_rotary_base })?;
        let y = pass.attention(y, (!is_global).then_some(self.max_distance))?;
        let x = pass.linear_with_residual(&name("attention_output"), y, &x)?;

        let y = pass.norm(&name("feed_forward_norm"), x.clone())?;
        let gate = pass.linear(&name("feed_forward_gate"), y.clone())?;
        let y = pass.linear_with_activation(&name("feed_forward_input"), y, self.activation)?;
        let y = pass.tape.binary(Binary::Multiply, y, gate)?;
        pass.linear_with_residual(&name("feed_forward_output"), y, &x)
    }

    fn finish(&self, pass: &mut Pass, x: Value) -> Result<Value> {
        pass.norm("final_norm", x)
    }

    fn classifier_parts(&self, classes: usize) -> Vec<Part> {
        let width = self.shape.width;
        vec![
            Part::linear("head_input", &["head.dense"], (width, width), self.has_classifier_bias),
            self.norm("head_norm", "head.norm"),
            Part::linear("head_output", &["classifier"], (width, classes), true),
        ]
    }

    fn classifier_pooling(&self) -> Pooling {
        self.classifier_pooling
    }

    fn classify(&self, pass: &mut Pass, pooled: Value) -> Result<Value> {
        let hidden = pass.linear_with_activation("head_input", pooled, self.classifier_activation)?;
        let hidden = pass.norm("head_norm", hidden)?;
        pass.linear("head_output", hidden)
    }
}
