//! The fully connected layer.

use std::fmt;

use sentsh_compute::ops::{Binary, Unary};
use sentsh_compute::tape::{Tape, Value};
use sentsh_runtime::Result;
use sentsh_runtime::limits::MAX_UNITS;
use sentsh_runtime::options::within;
use serde::{Deserialize, Serialize};

use super::{Activations, Module, Parameter, Scope};

/// A linear layer followed by a ReLU.
pub type Dense = Linear<true>;
/// A linear layer with one logit for each class. Training adds it to the end of every network.
pub type Output = Linear<false>;

/// A linear layer, with or without a ReLU.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Linear<const HAS_RELU: bool> {
    /// The number of outputs.
    pub units: usize,
}

impl<const HAS_RELU: bool> Module for Linear<HAS_RELU> {
    fn check(&self) -> Result<()> {
        within("units", self.units, 1..=MAX_UNITS)
    }

    fn scope(&self) -> Scope {
        Scope::Row
    }

    fn output_width(&self, _input_width: usize) -> usize {
        self.units
    }

    fn parameters(&self, input_width: usize) -> Vec<Parameter> {
        vec![Parameter::glorot(input_width, self.units), Parameter::zeros(self.units)]
    }

    fn floats_per_token(&self) -> usize {
        2 * self.units
    }

    fn forward(&self, tape: &mut Tape, weights: &[Value], input: Activations, _: Vec<Value>) -> Result<Activations> {
        // Passing the bias to `linear` would sum in another order, and change the last bits of saved networks' outputs.
        let product = tape.linear(input.values, &weights[0], None)?;
        let sum = tape.binary(Binary::Add, product, weights[1].clone())?;
        let values = if HAS_RELU { tape.unary(Unary::Relu, sum)? } else { sum };
        Ok(Activations { values, layout: input.layout, reversed: Vec::new() })
    }
}

impl<const HAS_RELU: bool> fmt::Display for Linear<HAS_RELU> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}({})", if HAS_RELU { "nn::dense" } else { "softmax" }, self.units)
    }
}
