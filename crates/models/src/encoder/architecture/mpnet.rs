//! MPNet (Song et al. 2020): RoBERTa without token types. In every layer, each head adds a learned bias to its attention
//! scores, which depends on the offset between the query and the key.

use std::sync::Arc;

use sentsh_compute::ops::RelativeScore;
use sentsh_compute::tape::Value;
use sentsh_runtime::Result;
use serde_json::Value as Json;

use super::bert::{self, LayerNames};
use super::{Activation, Architecture, Part, Pass, Shape, require};

const NAMES: LayerNames = LayerNames {
    query_key_value: ["attention.attn.q", "attention.attn.k", "attention.attn.v"],
    attention_output: "attention.attn.o",
    attention_norm: "attention.LayerNorm",
    ..bert::NAMES
};
/// The position embedding of a text's first token.
const FIRST_POSITION: usize = 2;
/// The number of biases of each head.
const BUCKET_COUNT: usize = 32;

struct MpNet {
    shape: Shape,
    activation: Activation,
}

pub fn configure(config: &Json) -> Result<Arc<dyn Architecture>> {
    require(config, "relative_attention_num_buckets", BUCKET_COUNT)?;
    let mut shape = Shape::from_config(config, config["layer_norm_eps"].as_f64().unwrap_or(1e-12))?;
    shape.positions = shape.positions.saturating_sub(FIRST_POSITION);
    Ok(Arc::new(MpNet { shape, activation: Activation::from_config(config, "hidden_act")? }))
}

/// Half of the buckets are for keys after the query. In each half, the distances below 8 have a bucket each, and then
/// each doubling of the distance has two.
fn find_bucket(offset: isize) -> usize {
    let distance = offset.unsigned_abs();
    let bucket = if distance < 8 { distance } else { distance.saturating_pow(2).ilog2() as usize + 2 };
    bucket.min(BUCKET_COUNT / 2 - 1) + if offset < 0 { BUCKET_COUNT / 2 } else { 0 }
}

impl Architecture for MpNet {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn parts(&self) -> Vec<Part> {
        let mut parts = bert::embedding_parts(self.shape, FIRST_POSITION, None);
        parts.push(Part::table("offsets", "encoder.relative_attention_bias", (BUCKET_COUNT, self.shape.heads)));
        parts.extend(bert::layer_parts(self.shape, &NAMES));
        parts
    }

    fn embed(&self, pass: &mut Pass) -> Result<Value> {
        bert::embed(pass)
    }

    fn layer(&self, pass: &mut Pass, layer: usize, x: Value) -> Result<Value> {
        let biases = pass.offset_embeddings("offsets", find_bucket)?;
        let qkv = pass.linear(&format!("{layer}.query_key_value"), x.clone())?;
        let attended = pass.relative_attention(qkv, biases, RelativeScore::Bias)?;
        bert::finish_layer(pass, layer, x, attended, self.activation)
    }

    fn classifier_parts(&self, classes: usize) -> Vec<Part> {
        bert::classifier_parts(["classifier.dense", "classifier.out_proj"], self.shape.width, classes)
    }

    fn classify(&self, pass: &mut Pass, pooled: Value) -> Result<Value> {
        bert::classify(pass, pooled, Activation::Tanh)
    }
}
