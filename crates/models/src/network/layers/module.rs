//! The trait that every layer implements, and the description of a layer's weights.

use std::fmt;

use sentsh_compute::matmul::transposed;
use sentsh_compute::tape::{Tape, Value};
use sentsh_runtime::Result;
use sentsh_runtime::random::{self, Generator};
use serde::{Deserialize, Serialize};

use super::Activations;
use crate::network::graph::Shape;

/// A layer of a network. It holds settings only: the network owns the weights, and the tape derives the gradients.
/// `Display` writes the layer as a script would.
pub trait Module: fmt::Display {
    /// Fails if a setting is out of range. The other methods are called only after this has passed.
    fn check(&self) -> Result<()>;

    /// The shape that its input must have, if it was made for one shape.
    fn required_input(&self) -> Option<Shape> {
        None
    }

    /// Which input rows an output row depends on.
    fn scope(&self) -> Scope;

    /// The number of columns in the output.
    fn output_width(&self, input_width: usize) -> usize;

    /// The weight matrices, in the order in which `project` and `forward` receive them.
    fn parameters(&self, input_width: usize) -> Vec<Parameter>;

    /// Roughly how many floats the layer keeps for each token in training. This is for memory estimates.
    fn floats_per_token(&self) -> usize;

    /// The part of the forward pass that depends on each row of x separately. The result is passed to `forward`.
    ///
    /// Implementing this is an optimisation. In prediction, the first layer that reads whole texts gets its projections
    /// once for each distinct word, instead of once for each batch.
    fn project(&self, _tape: &mut Tape, _weights: &[Value], _x: &Value) -> Result<Vec<Value>> {
        Ok(Vec::new())
    }

    /// How many values `project` returns. A user's layer that contains this layer needs to know.
    fn projection_count(&self) -> usize {
        0
    }

    /// The forward pass.
    fn forward(
        &self,
        tape: &mut Tape,
        weights: &[Value],
        input: Activations,
        projections: Vec<Value>,
    ) -> Result<Activations>;
}

/// Which input rows an output row of a layer depends on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scope {
    /// Only the same row. Such a layer may come before or after pooling.
    Row,
    /// Other tokens of the same text. The output has a row for each token.
    Text,
    /// All tokens of one text. The output has a row for each text.
    Pooling,
}

/// The shape and the initialisation of a weight matrix or a bias.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Parameter {
    /// An inputs × outputs matrix, drawn uniformly from ±√(6 / `fan`). Glorot's `fan` is inputs + outputs.
    Weight { inputs: usize, outputs: usize, fan: usize },
    /// A single row, which starts with these values.
    Bias(Vec<f32>),
    /// A matrix that starts with the same value everywhere.
    Filled { rows: usize, width: usize, value: f32 },
}

impl Parameter {
    /// A weight matrix with Glorot (Xavier) uniform initialisation.
    pub fn glorot(inputs: usize, outputs: usize) -> Parameter {
        Parameter::Weight { inputs, outputs, fan: inputs + outputs }
    }

    /// A bias that starts as zeros.
    pub fn zeros(width: usize) -> Parameter {
        Parameter::Filled { rows: 1, width, value: 0.0 }
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        match self {
            Parameter::Weight { inputs, outputs, .. } => (*inputs, *outputs),
            Parameter::Bias(values) => (1, values.len()),
            Parameter::Filled { rows, width, .. } => (*rows, *width),
        }
    }

    /// The number of values.
    pub fn size(&self) -> usize {
        let (rows, columns) = self.shape();
        rows * columns
    }

    /// Whether classifier files hold the transpose. They store a weight matrix as outputs × inputs, as PyTorch does.
    pub fn is_stored_transposed(&self) -> bool {
        match self {
            Parameter::Weight { .. } => true,
            Parameter::Bias(_) | Parameter::Filled { .. } => false,
        }
    }

    /// The initial values, in row-major order. Random values are drawn in the order in which files store them.
    pub fn initial_values(&self, rng: &mut Generator) -> Vec<f32> {
        match self {
            Parameter::Weight { inputs, fan, .. } => {
                transposed(&random::uniform(rng, self.size(), (6.0 / *fan as f32).sqrt()), *inputs)
            }
            Parameter::Bias(values) => values.clone(),
            Parameter::Filled { value, .. } => vec![*value; self.size()],
        }
    }
}
