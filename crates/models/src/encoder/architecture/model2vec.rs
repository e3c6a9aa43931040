//! Static embeddings in the layout of model2vec (Tulkens and van Dongen 2024): a table of token vectors, and no layers.

use std::sync::Arc;

use sentsh_compute::tape::Value;
use sentsh_runtime::{Result, bail};
use serde_json::Value as Json;

use super::{Architecture, MAX_SIZE, Part, Pass, Shape, TOKENS};

struct Model2Vec(Shape);

/// A published `config.json` need not have the sizes. They are added to it when the table is read.
pub fn configure(config: &Json) -> Result<Arc<dyn Architecture>> {
    let get_size = |key: &str| config[key].as_u64().map_or(1, |size| size as usize);
    Ok(Arc::new(Model2Vec(Shape {
        vocabulary: get_size("vocab_size"),
        positions: MAX_SIZE,
        width: get_size("hidden_dim"),
        feed_forward_width: 1,
        layers: 0,
        heads: 1,
        epsilon: 0.0,
    })))
}

impl Architecture for Model2Vec {
    fn shape(&self) -> Shape {
        self.0
    }

    fn parts(&self) -> Vec<Part> {
        vec![Part::table(TOKENS, "embeddings", (self.0.vocabulary, self.0.width))]
    }

    fn embed(&self, pass: &mut Pass) -> Result<Value> {
        let x = pass.token_embeddings(TOKENS)?;
        pass.dropout(x)
    }

    fn layer(&self, _: &mut Pass, _: usize, _: Value) -> Result<Value> {
        bail!("static embeddings have no layers")
    }

    fn classifier_parts(&self, _: usize) -> Vec<Part> {
        Vec::new()
    }

    fn classify(&self, _: &mut Pass, _: Value) -> Result<Value> {
        bail!("static embeddings have no classification head")
    }
}
