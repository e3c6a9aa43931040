//! The pooling layer.

use std::fmt;

use sentsh_compute::tape::{Pooling, PoolingChoices, Tape, Value};
use sentsh_runtime::Result;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Activations, Module, Parameter, Scope};

const CHOICES: PoolingChoices = PoolingChoices(&["last", "max", "mean", "attention"]);

/// Reduces the vectors of a text's tokens to one vector. It accepts last, max, mean and attention pooling.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Pool(pub Pooling);

impl Module for Pool {
    fn check(&self) -> Result<()> {
        CHOICES.check(self.0)
    }

    fn scope(&self) -> Scope {
        Scope::Pooling
    }

    fn output_width(&self, input_width: usize) -> usize {
        input_width
    }

    fn parameters(&self, input_width: usize) -> Vec<Parameter> {
        if self.0 == Pooling::Attention { vec![Parameter::glorot(input_width, 1)] } else { Vec::new() }
    }

    fn floats_per_token(&self) -> usize {
        0
    }

    fn forward(&self, tape: &mut Tape, weights: &[Value], input: Activations, _: Vec<Value>) -> Result<Activations> {
        let input = input.expand(tape)?;
        let starts = input.layout.starts.clone();
        let pooled = if self.0 == Pooling::Attention {
            let scores = tape.linear(input.values.clone(), &weights[0], None)?;
            tape.attention_pool(input.values, scores, starts.clone())?
        } else if self.0 == Pooling::Last && input.reversed.contains(&true) {
            final_states(tape, input)?
        } else {
            tape.pool(input.values, &starts, self.0)?
        };
        Ok(Activations::new(pooled, starts))
    }
}

/// The final states of recurrent layers: each text's last row, or its first in the columns that were read in reverse.
fn final_states(tape: &mut Tape, input: Activations) -> Result<Value> {
    let mut rows = Vec::new();
    for text in input.layout.texts() {
        rows.extend(input.reversed.iter().map(|&reversed| if reversed { text.start } else { text.end - 1 } as u32));
    }
    let rows = tape.ops().upload_indices(rows, &input.values.tensor)?;
    tape.gather(rows, input.values)
}

impl<'de> Deserialize<'de> for Pool {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        CHOICES.deserialize(deserializer).map(Pool)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "nn::pool({})", serde_json::json!(self.0))
    }
}
