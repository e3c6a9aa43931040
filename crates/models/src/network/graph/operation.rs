//! The operations of a graph, and the shapes of their results.

use std::fmt;

use sentsh_compute::ops::{Binary, Unary};
use sentsh_runtime::limits::{MAX_WEIGHTS, MAX_WIDTH};
use sentsh_runtime::options::within;
use sentsh_runtime::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::network::layers::{AnyModule, Dropout, Module, Parameter, Scope};

/// What a matrix has a row for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rows {
    /// It has this many rows in any batch, as a parameter has.
    Fixed(usize),
    /// Each row of the layer's input, on which alone it depends. All occurrences of a word may share that row.
    Words,
    /// Each token. It may depend on the other tokens of the text.
    Tokens,
    /// Each text.
    Texts,
    /// Each text, anew in every time step: it depends on the state of a recurrent cell.
    Steps,
}

impl Rows {
    /// The rows of an elementwise result. A single row is repeated, and a text's row is repeated for its tokens.
    fn broadcast(self, other: Rows) -> Result<Rows> {
        Ok(match (self, other) {
            (a, b) if a == b => a,
            (Rows::Fixed(1), rows) | (rows, Rows::Fixed(1)) => rows,
            (Rows::Fixed(count), _) | (_, Rows::Fixed(count)) => {
                bail!("a parameter of {count} rows can be combined with other values only by `matmul`")
            }
            (Rows::Steps, _) | (_, Rows::Steps) => Rows::Steps,
            _ => Rows::Tokens,
        })
    }
}

/// The shape of a value.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub rows: Rows,
    pub width: usize,
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.rows {
            Rows::Fixed(rows) => write!(f, "{rows} × {}", self.width),
            Rows::Words | Rows::Tokens => write!(f, "words × {}", self.width),
            Rows::Texts | Rows::Steps => write!(f, "{}", self.width),
        }
    }
}

/// What a node computes. The comments list its inputs, unless it has just one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// None. It is the first node, and the layer's input.
    Input(Shape),
    /// None. It is trained.
    Parameter(Parameter),
    /// None. It is a single row or a single column of ones.
    Ones {
        rows: usize,
        width: usize,
    },
    /// None. It is a single row of these numbers.
    Constant(Vec<f32>),
    /// None. It is a square matrix with ones on and above its diagonal.
    UpperTriangle {
        width: usize,
    },
    /// Over the columns of each row.
    LogSoftmax,
    /// The same value, through which no gradient flows.
    Detach,
    /// x, a weight matrix, and optionally a bias.
    Linear,
    Unary(Unary),
    /// Two of the same width.
    Binary(Binary),
    /// Any number, which are put side by side.
    Concat,
    Slice {
        start: usize,
        end: usize,
    },
    /// Layer normalisation without a scale and a shift.
    Standardise {
        epsilon: f32,
    },
    Dropout {
        rate: f32,
    },
    /// None. For each token, the factors of dropout. A recurrent cell multiplies by them.
    DropoutMask {
        rate: f32,
        width: usize,
    },
    Shift {
        steps: isize,
    },
    /// Over the tokens of each text.
    Softmax,
    /// Over the tokens of each text.
    Sum,
    /// The queries, keys and values side by side.
    Attention {
        heads: usize,
        rotary: bool,
    },
    /// A built-in layer that reads whole texts.
    Layer(Box<AnyModule>),
    /// None. It is a state of a recurrent cell.
    State {
        width: usize,
    },
    /// The states of a cell, followed by their next values.
    Recurrence {
        reverse: bool,
    },
}

impl Operation {
    /// The shape of the result. Fails unless the settings and the shapes of the inputs are valid.
    pub fn shape(&self, inputs: &[Shape]) -> Result<Shape> {
        let shape = self.shape_of_any_width(inputs)?;
        ensure!(
            (1..=MAX_WIDTH).contains(&shape.width),
            "a value must have 1 to {MAX_WIDTH} columns, not {}",
            shape.width
        );
        Ok(shape)
    }

    fn shape_of_any_width(&self, inputs: &[Shape]) -> Result<Shape> {
        Ok(match (self, inputs) {
            (Operation::Input(shape @ Shape { rows: Rows::Words | Rows::Texts, .. }), []) => *shape,
            (Operation::Parameter(parameter), []) => {
                let (rows, width) = parameter.shape();
                ensure!(
                    rows > 0 && rows.saturating_mul(width) <= MAX_WEIGHTS,
                    "a parameter must have 1 to {MAX_WEIGHTS} values"
                );
                Shape { rows: Rows::Fixed(rows), width }
            }
            (&Operation::Ones { rows, width }, []) if rows.min(width) == 1 && rows <= MAX_WIDTH => {
                Shape { rows: Rows::Fixed(rows), width }
            }
            (Operation::Linear, [x, weight, bias @ ..]) if bias.len() <= 1 => {
                ensure!(
                    weight.rows == Rows::Fixed(x.width),
                    "a value of width {0} must be multiplied by a parameter of {0} rows, not by a value of the shape {weight}",
                    x.width
                );
                let row = Shape { rows: Rows::Fixed(1), width: weight.width };
                ensure!(bias.iter().all(|bias| *bias == row), "a bias must have the shape {row}");
                Shape { rows: x.rows, width: weight.width }
            }
            (Operation::Unary(_), [x]) => *x,
            (Operation::Constant(values), []) => Shape { rows: Rows::Fixed(1), width: values.len() },
            (&Operation::UpperTriangle { width }, []) if width.saturating_mul(width) <= MAX_WEIGHTS => {
                Shape { rows: Rows::Fixed(width), width }
            }
            (Operation::LogSoftmax | Operation::Detach, [x]) => {
                ensure!(x.rows != Rows::Steps, "`{}` cannot be applied to a cell's state", self.get_name());
                *x
            }
            (Operation::Binary(function), [a, b]) => {
                let verb = match function {
                    Binary::Add => "add",
                    Binary::Subtract => "subtract",
                    Binary::Multiply => "multiply",
                    Binary::Divide => "divide",
                    Binary::Maximum => "compare",
                };
                ensure!(
                    a.width == b.width,
                    "cannot {verb} values of the widths {} and {}. They must be equal, or one of them must be 1",
                    a.width,
                    b.width
                );
                Shape { rows: a.rows.broadcast(b.rows)?, width: a.width }
            }
            (Operation::Concat, [first, rest @ ..]) => {
                let rows = rest.iter().try_fold(first.rows, |rows, part| rows.broadcast(part.rows))?;
                Shape { rows, width: inputs.iter().map(|part| part.width).sum() }
            }
            (&Operation::Slice { start, end }, [x]) => {
                ensure!(
                    start < end && end <= x.width,
                    "cannot take the columns {start} to {end} of a value of width {}",
                    x.width
                );
                Shape { rows: x.rows, width: end - start }
            }
            (&Operation::Standardise { epsilon }, [x]) if epsilon > 0.0 => *x,
            (&Operation::Dropout { rate }, [x]) if x.rows != Rows::Steps => {
                check_dropout(rate)?;
                *x
            }
            (&Operation::DropoutMask { rate, width }, []) => {
                check_dropout(rate)?;
                Shape { rows: Rows::Tokens, width }
            }
            (Operation::Shift { .. }, [x]) => Shape { rows: Rows::Tokens, width: width_of_tokens("shift", x)? },
            (Operation::Softmax, [x]) => Shape { rows: Rows::Tokens, width: width_of_tokens("softmax", x)? },
            (Operation::Sum, [x]) => Shape { rows: Rows::Texts, width: width_of_tokens("sum", x)? },
            (&Operation::Attention { heads, rotary }, [x]) if x.width.is_multiple_of(3) => {
                let width = width_of_tokens("attention", x)? / 3;
                within("heads", heads, 1..=width)?;
                ensure!(width.is_multiple_of(heads), "the width {width} cannot be divided between {heads} heads");
                ensure!(
                    !rotary || (width / heads).is_multiple_of(2),
                    "rotary positions need an even width for each head, not {}",
                    width / heads
                );
                Shape { rows: Rows::Tokens, width }
            }
            (Operation::Layer(layer), [x]) if layer.is_built_in() && layer.module().scope() != Scope::Row => {
                let module = layer.module();
                module.check()?;
                let width = module.output_width(width_of_tokens(module, x)?);
                Shape { rows: if module.scope() == Scope::Pooling { Rows::Texts } else { Rows::Tokens }, width }
            }
            (&Operation::State { width }, []) => Shape { rows: Rows::Steps, width },
            (Operation::Recurrence { .. }, [first, ..]) if inputs.len().is_multiple_of(2) => {
                let (states, next_states) = inputs.split_at(inputs.len() / 2);
                for (state, next) in states.iter().zip(next_states) {
                    state.rows.broadcast(next.rows)?;
                    ensure!(
                        state.width == next.width,
                        "the cell has a state of width {}, but it returned a value of width {} for it",
                        state.width,
                        next.width
                    );
                }
                Shape { rows: Rows::Tokens, width: first.width }
            }
            _ => bail!("an operation of a layer has invalid settings or inputs"),
        })
    }

    /// How a script writes it.
    pub fn get_name(&self) -> String {
        let name = match self {
            Operation::Unary(Unary::Log) => "ln",
            Operation::Unary(Unary::Clamp { .. }) => "clamp",
            Operation::Unary(Unary::Power(_)) => "pow",
            Operation::Unary(Unary::Affine { .. }) => "arithmetic with a number",
            Operation::Binary(Binary::Add) => "+",
            Operation::Binary(Binary::Subtract) => "-",
            Operation::Binary(Binary::Multiply) => "*",
            Operation::Binary(Binary::Divide) => "/",
            Operation::Binary(Binary::Maximum) => "maximum",
            Operation::Unary(function) => return format!("{function:?}").to_lowercase(),
            Operation::Layer(layer) => return layer.to_string(),
            Operation::Input(_) => "input",
            Operation::Parameter(_) => "parameter",
            Operation::Ones { .. } | Operation::Constant(_) | Operation::UpperTriangle { .. } => "constant",
            Operation::Linear => "linear",
            Operation::LogSoftmax => "log_softmax",
            Operation::Detach => "detach",
            Operation::Concat => "concat",
            Operation::Slice { .. } => "slice",
            Operation::Standardise { .. } => "layer_norm",
            Operation::Dropout { .. } | Operation::DropoutMask { .. } => "dropout",
            Operation::Shift { .. } => "shift",
            Operation::Softmax => "softmax",
            Operation::Sum => "sum",
            Operation::Attention { .. } => "attend",
            Operation::State { .. } | Operation::Recurrence { .. } => "nn::recurrent",
        };
        name.into()
    }

    /// The weights that this operation has, if its first input has this width.
    pub fn parameters(&self, input_width: usize) -> Vec<Parameter> {
        match self {
            Operation::Parameter(parameter) => vec![parameter.clone()],
            Operation::Layer(layer) => layer.module().parameters(input_width),
            _ => Vec::new(),
        }
    }
}

fn check_dropout(rate: f32) -> Result<()> {
    Dropout { rate }.check()
}

/// The width of x. Fails unless it has a row for each token, which `operation` needs.
pub fn width_of_tokens(operation: impl fmt::Display, x: &Shape) -> Result<usize> {
    match x.rows {
        Rows::Words | Rows::Tokens => Ok(x.width),
        Rows::Texts => bail!(
            "{operation} needs a vector for each word, so it must come before pooling. Over the columns of a text's \
             vector, use sum_columns, max_columns or log_softmax"
        ),
        Rows::Fixed(_) => bail!("{operation} needs a vector for each word, not a parameter"),
        Rows::Steps => bail!("{operation} reads the whole text, so it cannot be applied to a cell's state"),
    }
}
