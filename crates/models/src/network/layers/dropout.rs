//! The dropout layer.

use std::fmt;

use sentsh_compute::tape::{Tape, Value};
use sentsh_runtime::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Activations, Module, Parameter, Scope};

/// Sets a random fraction of its input to zero, in training only.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Dropout {
    /// The probability that a value is set to zero.
    pub rate: f32,
}

impl Module for Dropout {
    fn check(&self) -> Result<()> {
        ensure!((0.0..1.0).contains(&self.rate), "dropout must be at least 0 and below 1, not {}", self.rate);
        Ok(())
    }

    fn scope(&self) -> Scope {
        Scope::Row
    }

    fn output_width(&self, input_width: usize) -> usize {
        input_width
    }

    fn parameters(&self, _input_width: usize) -> Vec<Parameter> {
        Vec::new()
    }

    fn floats_per_token(&self) -> usize {
        0
    }

    fn forward(&self, tape: &mut Tape, _: &[Value], input: Activations, _: Vec<Value>) -> Result<Activations> {
        Ok(Activations { values: tape.dropout(input.values, self.rate)?, ..input })
    }
}

impl fmt::Display for Dropout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "nn::dropout({})", self.rate)
    }
}
