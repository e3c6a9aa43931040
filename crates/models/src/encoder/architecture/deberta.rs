//! DeBERTa-v3 (He et al. 2021): BERT's layers with disentangled attention, and without position embeddings in the input.
//!
//! Each offset between a query and a key has an embedding. A layer projects these with the same weights as the tokens,
//! and its attention scores have three terms: content to content, content to offset, and offset to content.

use std::sync::Arc;

use sentsh_compute::ops::{Axis, RelativeScore};
use sentsh_compute::tape::Value;
use sentsh_runtime::options::within;
use sentsh_runtime::{Result, ensure};
use serde_json::{Value as Json, json};

use super::bert::{self, LayerNames};
use super::{Activation, Architecture, MAX_SIZE, Part, Pass, Shape, TOKENS, require, size};

const NAMES: LayerNames = LayerNames {
    query_key_value: ["attention.self.query_proj", "attention.self.key_proj", "attention.self.value_proj"],
    ..bert::NAMES
};

struct Deberta {
    shape: Shape,
    /// The number of offset embeddings for each direction.
    bucket_count: usize,
    /// The distance that reaches the last of them.
    max_distance: usize,
    activation: Activation,
    pooler_activation: Activation,
}

pub fn configure(config: &Json) -> Result<Arc<dyn Architecture>> {
    // The defaults of transformers are not those of DeBERTa-v3, so these keys must be present.
    for (key, expected) in [
        ("relative_attention", json!(true)),
        ("share_att_key", json!(true)),
        ("position_biased_input", json!(false)),
        ("norm_rel_ebd", json!("layer_norm")),
    ] {
        ensure!(config[key] == expected, "`{key}` must be {expected}, as in DeBERTa-v3, but is {}", config[key]);
    }
    let terms = config["pos_att_type"].to_string();
    ensure!(terms.contains("c2p") && terms.contains("p2c"), "`pos_att_type` must be \"p2c|c2p\", but is {terms}");
    require(config, "conv_kernel_size", 0)?;
    require(config, "type_vocab_size", 0)?;

    let shape = Shape::from_config(config, config["layer_norm_eps"].as_f64().unwrap_or(1e-7))?;
    let bucket_count = size(config, "position_buckets")?;
    within("position_buckets", bucket_count, 4..=MAX_SIZE)?;
    let limit = size(config, "max_relative_positions").ok().filter(|&limit| limit > 0).unwrap_or(shape.positions);
    within("max_relative_positions", limit, bucket_count / 2 + 2..=MAX_SIZE)?;
    Ok(Arc::new(Deberta {
        shape,
        bucket_count,
        max_distance: limit - 1,
        activation: Activation::from_config(config, "hidden_act")?,
        pooler_activation: Activation::from_config(config, "pooler_hidden_act")?,
    }))
}

impl Deberta {
    /// In each direction, half of the buckets hold one distance each, and the others grow geometrically.
    fn find_bucket(&self, offset: isize) -> usize {
        let exact_count = (self.bucket_count / 2) as f64;
        let mut distance = offset.unsigned_abs() as f64;
        if distance > exact_count {
            let fraction = (distance / exact_count).ln() / (self.max_distance as f64 / exact_count).ln();
            distance = exact_count + (fraction * (exact_count - 1.0)).ceil();
        }
        self.bucket_count.saturating_add_signed(offset.signum() * distance as isize).min(2 * self.bucket_count - 1)
    }
}

impl Architecture for Deberta {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn parts(&self) -> Vec<Part> {
        let Shape { vocabulary, width, .. } = self.shape;
        let mut parts = vec![
            Part::table(TOKENS, "embeddings.word_embeddings", (vocabulary, width)),
            Part::norm("embedding_norm", "embeddings.LayerNorm", width, true),
            Part::table("offsets", "encoder.rel_embeddings", (2 * self.bucket_count, width)),
            Part::norm("offset_norm", "encoder.LayerNorm", width, true),
        ];
        parts.extend(bert::layer_parts(self.shape, &NAMES));
        parts
    }

    fn embed(&self, pass: &mut Pass) -> Result<Value> {
        let x = pass.token_embeddings(TOKENS)?;
        let x = pass.norm("embedding_norm", x)?;
        pass.dropout(x)
    }

    fn layer(&self, pass: &mut Pass, layer: usize, x: Value) -> Result<Value> {
        let offsets = pass.offset_embeddings("offsets", |offset| self.find_bucket(offset))?;
        let offsets = pass.norm("offset_norm", offsets)?;
        let offsets = pass.dropout(offsets)?;
        // With one product for both, quantisation sees both kinds of input.
        let both = pass.tape.concat(vec![x.clone(), offsets], Axis::Rows)?;
        let both = pass.linear(&format!("{layer}.query_key_value"), both)?;
        let qkv = pass.tape.slice(both.clone(), 0..x.row_count(), Axis::Rows)?;
        let offsets = pass.tape.slice(both.clone(), x.row_count()..both.row_count(), Axis::Rows)?;
        let attended = pass.relative_attention(qkv, offsets, RelativeScore::Disentangled)?;
        bert::finish_layer(pass, layer, x, attended, self.activation)
    }

    fn classifier_parts(&self, classes: usize) -> Vec<Part> {
        bert::classifier_parts(["pooler.dense", "classifier"], self.shape.width, classes)
    }

    fn classify(&self, pass: &mut Pass, pooled: Value) -> Result<Value> {
        bert::classify(pass, pooled, self.pooler_activation)
    }
}
