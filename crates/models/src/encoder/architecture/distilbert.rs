//! DistilBERT (Sanh et al. 2019): BERT's layers under other names, without token types.

use std::sync::Arc;

use sentsh_compute::tape::Value;
use sentsh_runtime::Result;
use serde_json::Value as Json;

use super::bert::{self, LayerNames};
use super::{Activation, Architecture, Part, Pass, Shape, size};

const NAMES: LayerNames = LayerNames {
    prefix: "transformer.layer",
    query_key_value: ["attention.q_lin", "attention.k_lin", "attention.v_lin"],
    attention_output: "attention.out_lin",
    attention_norm: "sa_layer_norm",
    feed_forward_input: "ffn.lin1",
    feed_forward_output: "ffn.lin2",
    feed_forward_norm: "output_layer_norm",
};

struct DistilBert {
    shape: Shape,
    activation: Activation,
}

pub fn configure(config: &Json) -> Result<Arc<dyn Architecture>> {
    let shape = Shape {
        vocabulary: size(config, "vocab_size")?,
        positions: size(config, "max_position_embeddings")?,
        width: size(config, "dim")?,
        feed_forward_width: size(config, "hidden_dim")?,
        layers: size(config, "n_layers")?,
        heads: size(config, "n_heads")?,
        epsilon: 1e-12,
    };
    Ok(Arc::new(DistilBert { shape, activation: Activation::from_config(config, "activation")? }))
}

impl Architecture for DistilBert {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn parts(&self) -> Vec<Part> {
        let mut parts = bert::embedding_parts(self.shape, 0, None);
        parts.extend(bert::layer_parts(self.shape, &NAMES));
        parts
    }

    fn embed(&self, pass: &mut Pass) -> Result<Value> {
        bert::embed(pass)
    }

    fn layer(&self, pass: &mut Pass, layer: usize, x: Value) -> Result<Value> {
        bert::layer(pass, layer, x, self.activation)
    }

    fn classifier_parts(&self, classes: usize) -> Vec<Part> {
        bert::classifier_parts(["pre_classifier", "classifier"], self.shape.width, classes)
    }

    fn classify(&self, pass: &mut Pass, pooled: Value) -> Result<Value> {
        bert::classify(pass, pooled, Activation::Relu)
    }
}
