//! The LSTM and BiLSTM layers. Each direction has three parameters: input weights, a bias and recurrent weights.

use std::fmt;
use std::sync::Arc;

use sentsh_compute::ops::{Axis, LstmCache, Sequences};
use sentsh_compute::tape::{Tape, Value};
use sentsh_compute::{Ops, Sparse, Tensor};
use sentsh_runtime::limits::MAX_UNITS;
use sentsh_runtime::options::within;
use sentsh_runtime::{Result, threads};
use serde::{Deserialize, Serialize};

use super::{Activations, Module, Parameter, Scope};

/// An LSTM that reads each text from its start.
pub type Lstm = Recurrent<1>;
/// Two LSTMs with concatenated outputs. The second reads each text from its end.
pub type Bilstm = Recurrent<2>;

/// An LSTM with one or two directions.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Recurrent<const DIRECTIONS: usize> {
    /// The size of the hidden state of each direction.
    pub units: usize,
}

impl<const DIRECTIONS: usize> Module for Recurrent<DIRECTIONS> {
    fn check(&self) -> Result<()> {
        within("units", self.units, 1..=MAX_UNITS)
    }

    fn scope(&self) -> Scope {
        Scope::Text
    }

    fn output_width(&self, _input_width: usize) -> usize {
        DIRECTIONS * self.units
    }

    fn parameters(&self, input_width: usize) -> Vec<Parameter> {
        let units = self.units;
        // The bias of the forget gate, which is the second of four, starts at 1.
        let mut bias = vec![0.0; 4 * units];
        bias[units..2 * units].fill(1.0);
        let direction =
            [Parameter::glorot(input_width, 4 * units), Parameter::Bias(bias), Parameter::glorot(units, 4 * units)];
        vec![direction; DIRECTIONS].into_flattened()
    }

    fn floats_per_token(&self) -> usize {
        8 * DIRECTIONS * self.units
    }

    fn projection_count(&self) -> usize {
        DIRECTIONS
    }

    fn project(&self, tape: &mut Tape, weights: &[Value], x: &Value) -> Result<Vec<Value>> {
        let mut projections = Vec::new();
        for [input_weights, bias, _] in weights.as_chunks().0 {
            projections.push(tape.linear(x.clone(), input_weights, Some(bias))?);
        }
        Ok(projections)
    }

    /// The recurrence of all directions is a single operation on the tape, so that the directions run in parallel.
    fn forward(
        &self,
        tape: &mut Tape,
        weights: &[Value],
        input: Activations,
        projections: Vec<Value>,
    ) -> Result<Activations> {
        let ops = tape.ops();
        let training = tape.is_training();
        let starts = input.layout.starts.clone();
        let input_rows = input.values.row_count();
        let token_rows: Vec<u32> = (0..input.layout.tokens()).map(|token| input.layout.row(token) as u32).collect();
        let recurrent_weights: Vec<&Value> = weights.as_chunks().0.iter().map(|[_, _, weights]| weights).collect();

        let directions = threads::map(0..DIRECTIONS, |index| {
            let weights = recurrent_weights[index].tensor.clone();
            let reverse = index == 1;
            let sequences = Sequences { starts: &starts, reverse };
            let (hidden, cache) = ops.lstm(&projections[index].tensor, &token_rows, &weights, sequences, training)?;
            Ok(Direction { reverse, weights, hidden: hidden.into(), cache })
        });
        let directions = directions.into_iter().collect::<Result<Vec<_>>>()?;
        let output = match &directions[..] {
            [only] => only.hidden.clone(),
            all => ops.concat(&Vec::from_iter(all.iter().map(|direction| &*direction.hidden)), Axis::Columns)?.into(),
        };

        let inputs: Vec<_> = projections.iter().zip(recurrent_weights).flat_map(|(x, w)| [x.node, w.node]).collect();
        let values = tape.record(output, &inputs, move |ops, dy| {
            let sum_by_row = Sparse::one_hot(input_rows, token_rows.iter().map(|&row| row as usize)).transposed();
            let gradients = threads::map(directions, |direction| direction.backward(ops, &starts, &sum_by_row, &dy));
            Ok(gradients.into_iter().collect::<Result<Vec<_>>>()?.into_flattened())
        });
        let reversed = (0..DIRECTIONS * self.units).map(|column| column >= self.units).collect();
        Ok(Activations { reversed, ..Activations::new(values, input.layout.starts) })
    }
}

/// What the backward pass needs from the forward pass of one direction.
struct Direction {
    reverse: bool,
    weights: Arc<Tensor>,
    hidden: Arc<Tensor>,
    cache: Option<LstmCache>,
}

impl Direction {
    /// The gradients of the projected input and of the recurrent weights. `dy` covers all directions, and `sum_by_row`
    /// adds up the tokens that share an input row.
    fn backward(self, ops: &Ops, starts: &[usize], sum_by_row: &Sparse, dy: &Tensor) -> Result<[Arc<Tensor>; 2]> {
        let (tokens, units) = (self.hidden.dims()[0], self.hidden.dims()[1]);
        let sequences = Sequences { starts, reverse: self.reverse };
        let cache = self.cache.expect("a training pass has a cache");
        let start = if self.reverse { units } else { 0 };
        let d_hidden =
            if dy.dims()[1] == units { dy.clone() } else { ops.slice(dy, start..start + units, Axis::Columns)? };
        let d_gates = ops.lstm_backward(cache, &self.weights, sequences, &d_hidden)?;
        let weight_gradient = || {
            let mut previous = Sparse::new(tokens);
            for token in sequences.previous_tokens() {
                previous.push(token.map(|token| (token as u32, 1.0)));
            }
            ops.multiply_transposed(&ops.sparse_matmul(&previous, &self.hidden)?, &d_gates)
        };
        let (d_input, d_weights) = threads::join(|| ops.sparse_matmul(sum_by_row, &d_gates), weight_gradient);
        Ok([d_input?.into(), d_weights?.into()])
    }
}

impl<const DIRECTIONS: usize> fmt::Display for Recurrent<DIRECTIONS> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = if DIRECTIONS == 2 { "bilstm" } else { "lstm" };
        write!(f, "nn::{name}({})", self.units)
    }
}
