//! What can be done with a [`Symbol`]. Each operation checks the shapes at once, so a mistake is found where it is made.

use schemars::JsonSchema;
use sentsh_compute::ops::{Binary, Unary};
use sentsh_runtime::limits::MAX_UNITS;
use sentsh_runtime::options::within;
use sentsh_runtime::text::counted;
use sentsh_runtime::{Options, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::operation::width_of_tokens;
use super::{Operation, Rows, Symbol};
use crate::network::layers::{AnyModule, Parameter};

const LAYER_NORM_EPSILON: f32 = 1e-5;
/// A linear map may give the four gates of the widest recurrent layer.
const MAX_OUTPUTS: usize = 4 * MAX_UNITS;

/// The options of [`Symbol::linear`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LinearMapOptions {
    /// Whether a trained bias is added.
    pub bias: bool,
}

impl Default for LinearMapOptions {
    fn default() -> Self {
        LinearMapOptions { bias: true }
    }
}

impl Options for LinearMapOptions {}

/// The options of [`Symbol::parameter`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ParameterOptions {
    /// The number of rows. With more than one, it is a matrix for `matmul`.
    pub rows: usize,
    /// The number that all its values start as. By default they are random, with Glorot's bound.
    pub value: Option<f32>,
}

impl Default for ParameterOptions {
    fn default() -> Self {
        ParameterOptions { rows: 1, value: None }
    }
}

impl Options for ParameterOptions {}

/// The options of [`Symbol::attend`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AttentionOptions {
    /// The number of heads, between which the columns are divided.
    pub heads: usize,
    /// Whether queries and keys get rotary position embeddings. Without them, attention ignores the order of the words.
    pub rotary: bool,
}

impl Default for AttentionOptions {
    fn default() -> Self {
        AttentionOptions { heads: 1, rotary: false }
    }
}

impl Options for AttentionOptions {}

/// The order in which a recurrent layer reads a text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// From its first word.
    #[default]
    Forward,
    /// From its last word.
    Backward,
    /// Both ways, each with its own weights. The outputs are concatenated.
    Both,
}

/// The options of a recurrent layer.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RecurrentOptions {
    /// "forward", "backward" or "both". With "both", each direction has its own weights, and the outputs are concatenated.
    pub direction: Direction,
}

impl Options for RecurrentOptions {}

impl Symbol {
    fn then(&self, operation: Operation) -> Result<Symbol> {
        self.record(operation, &[self])
    }

    fn new_parameter(&self, parameter: Parameter) -> Result<Symbol> {
        self.record(Operation::Parameter(parameter), &[])
    }

    /// A new trained value of this width, in the same layer as this symbol.
    pub fn parameter(&self, width: usize, options: &ParameterOptions) -> Result<Symbol> {
        let rows = options.rows;
        within("width", width, 1..=MAX_OUTPUTS)?;
        within("rows", rows, 1..=MAX_OUTPUTS)?;
        self.new_parameter(match options.value {
            Some(value) => Parameter::Filled { rows, width, value: finite(value)? },
            None => Parameter::glorot(rows, width),
        })
    }

    /// x · weight + bias, with new weights.
    pub fn linear(&self, units: usize, options: &LinearMapOptions) -> Result<Symbol> {
        within("units", units, 1..=MAX_OUTPUTS)?;
        // The map of a concatenation is the sum of maps of its parts. In a cell, those of the input need no time step.
        let parts = if self.shape.rows == Rows::Steps { self.parts() } else { vec![self.clone()] };
        let fan = self.width() + units;
        let mut sum: Option<Symbol> = None;
        for part in parts {
            let weight = self.new_parameter(Parameter::Weight { inputs: part.width(), outputs: units, fan })?;
            sum = Some(match sum {
                None if options.bias => {
                    let bias = self.new_parameter(Parameter::Filled { rows: 1, width: units, value: 0.0 })?;
                    self.record(Operation::Linear, &[&part, &weight, &bias])?
                }
                None => part.matmul(&weight)?,
                Some(sum) => sum.combine(Binary::Add, &part.matmul(&weight)?)?,
            });
        }
        Ok(sum.expect("a concatenation has parts"))
    }

    /// x · `weight`, where `weight` is a parameter with a row for each column of x.
    pub fn matmul(&self, weight: &Symbol) -> Result<Symbol> {
        self.record(Operation::Linear, &[self, weight])
    }

    /// `function` of each value.
    pub fn map(&self, function: Unary) -> Result<Symbol> {
        if let Unary::Affine { scale, shift } = function {
            finite(scale)?;
            finite(shift)?;
        } else if let Unary::Power(exponent) = function {
            finite(exponent)?;
        }
        self.then(Operation::Unary(function))
    }

    /// A single row of this number, in the same layer as this symbol.
    pub fn constant(&self, value: f32) -> Result<Symbol> {
        let ones = self.record(Operation::Ones { rows: 1, width: self.width() }, &[])?;
        ones.map(Unary::Affine { scale: value, shift: 0.0 })
    }

    /// `function` of the matching values of this symbol and of `other`, with broadcasting.
    pub fn combine(&self, function: Binary, other: &Symbol) -> Result<Symbol> {
        self.record(Operation::Binary(function), &[&self.widened(other.width())?, &other.widened(self.width())?])
    }

    /// Limits each value to the range from `low` to `high`.
    pub fn clamp(&self, low: f32, high: f32) -> Result<Symbol> {
        ensure!(low <= high, "clamp needs `low` to be at most `high`, but they are {low} and {high}");
        self.map(Unary::Clamp { low: finite(low)?, high: finite(high)? })
    }

    /// Repeats a single column `width` times. Any other value is not changed.
    fn widened(&self, width: usize) -> Result<Symbol> {
        if self.width() > 1 || width == 1 {
            return Ok(self.clone());
        }
        self.matmul(&self.record(Operation::Ones { rows: 1, width }, &[])?)
    }

    /// The sum of the columns, as one column.
    pub fn sum_columns(&self) -> Result<Symbol> {
        self.matmul(&self.record(Operation::Ones { rows: self.width(), width: 1 }, &[])?)
    }

    /// The largest value of each row, as one column.
    pub fn max_columns(&self) -> Result<Symbol> {
        let width = self.width();
        if width == 1 {
            return Ok(self.clone());
        }
        self.slice(0, width.div_ceil(2))?.combine(Binary::Maximum, &self.slice(width / 2, width)?)?.max_columns()
    }

    /// For each column, the sum of the columns up to and including it.
    pub fn cumsum_columns(&self) -> Result<Symbol> {
        self.matmul(&self.record(Operation::UpperTriangle { width: self.width() }, &[])?)
    }

    /// The logarithm of the softmax over the columns of each row.
    pub fn log_softmax(&self) -> Result<Symbol> {
        self.then(Operation::LogSoftmax)
    }

    /// The same value, through which no gradient flows.
    pub fn detach(&self) -> Result<Symbol> {
        self.then(Operation::Detach)
    }

    /// A single row of these numbers, in the same layer as this symbol.
    pub fn constant_row(&self, values: &[f32]) -> Result<Symbol> {
        self.record(Operation::Constant(values.iter().copied().map(finite).collect::<Result<_>>()?), &[])
    }

    /// The columns of all `parts` side by side. A text's vector is repeated for each word, if another part has words.
    pub fn concat(parts: &[Symbol]) -> Result<Symbol> {
        match parts {
            [] => bail!("there must be at least one value to concatenate"),
            [only] => Ok(only.clone()),
            [first, ..] => first.record(Operation::Concat, &Vec::from_iter(parts)),
        }
    }

    /// The columns from `start` up to, but not including, `end`.
    pub fn slice(&self, start: usize, end: usize) -> Result<Symbol> {
        self.then(Operation::Slice { start, end })
    }

    /// Cuts the columns into `count` parts of equal width.
    pub fn split(&self, count: usize) -> Result<Vec<Symbol>> {
        let width = self.width();
        ensure!(width.is_multiple_of(count), "a value of width {width} cannot be split into {count} equal parts");
        (0..count).map(|part| self.slice(part * (width / count), (part + 1) * (width / count))).collect()
    }

    /// Layer normalisation, with a new trained scale and shift.
    pub fn layer_norm(&self) -> Result<Symbol> {
        let row = |value| self.new_parameter(Parameter::Filled { rows: 1, width: self.width(), value });
        let standardised = self.then(Operation::Standardise { epsilon: LAYER_NORM_EPSILON })?;
        standardised.combine(Binary::Multiply, &row(1.0)?)?.combine(Binary::Add, &row(0.0)?)
    }

    /// In training, sets each value to zero with probability `rate`, and scales up the others.
    pub fn dropout(&self, rate: f32) -> Result<Symbol> {
        if self.shape.rows != Rows::Steps {
            return self.then(Operation::Dropout { rate });
        }
        self.combine(Binary::Multiply, &self.record(Operation::DropoutMask { rate, width: self.width() }, &[])?)
    }

    /// Gives each word the vector of the word `steps` places before it, or zeros. A negative number looks ahead.
    pub fn shift(&self, steps: isize) -> Result<Symbol> {
        self.then(Operation::Shift { steps })
    }

    /// The softmax of each column over the words of each text.
    pub fn softmax(&self) -> Result<Symbol> {
        self.then(Operation::Softmax)
    }

    /// The sum over the words of each text.
    pub fn sum(&self) -> Result<Symbol> {
        self.then(Operation::Sum)
    }

    /// Scaled dot-product attention within each text, with this symbol as the queries.
    pub fn attend(&self, keys: &Symbol, values: &Symbol, options: &AttentionOptions) -> Result<Symbol> {
        let widths = [self, keys, values].map(Symbol::width);
        ensure!(widths == [self.width(); 3], "queries, keys and values must have the same width, not {widths:?}");
        let joined = Symbol::concat(&[self.clone(), keys.clone(), values.clone()])?;
        joined.then(Operation::Attention { heads: options.heads, rotary: options.rotary })
    }

    /// Applies a built-in layer that reads whole texts.
    pub(in crate::network) fn built_in(&self, layer: AnyModule) -> Result<Symbol> {
        self.then(Operation::Layer(layer.into()))
    }

    /// Runs `cell` over each text. It is given this symbol and states of the given widths, and returns the next states.
    pub(in crate::network) fn recur(
        &self,
        widths: &[usize],
        reverse: bool,
        cell: impl FnOnce(&Symbol, &[Symbol]) -> Result<Vec<Symbol>>,
    ) -> Result<Symbol> {
        width_of_tokens("a recurrent layer", &self.shape)?;
        let states = widths.iter().map(|&width| self.record(Operation::State { width }, &[]));
        let states = states.collect::<Result<Vec<_>>>()?;
        let next_states = cell(self, &states)?;
        ensure!(
            next_states.len() == states.len(),
            "the cell has {}, but it returned {}",
            counted(states.len(), "state"),
            counted(next_states.len(), "value")
        );
        self.record(Operation::Recurrence { reverse }, &Vec::from_iter(states.iter().chain(&next_states)))
    }
}

/// A classifier file could not hold an infinite number.
fn finite(number: f32) -> Result<f32> {
    ensure!(number.is_finite(), "a number in a layer must be finite, not {number}");
    Ok(number)
}
