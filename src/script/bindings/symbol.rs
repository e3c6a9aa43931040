//! The operations inside a layer that a script defines.

use rhai::plugin::*;
use rhai::{Array, Map};
use sentsh_compute::ops::{Binary, Unary};
use sentsh_compute::tape::Pooling;
use sentsh_models::network::layers::Pool;
use sentsh_models::network::{Layer, Symbol};
use sentsh_runtime::Result;

use crate::script::convert::{self, Outcome, argument, list};

/// A Symbol, or a number or an array of numbers as a constant in the layer of `x`.
fn operand(x: &Symbol, value: Dynamic) -> Result<Symbol> {
    match value.flatten().try_cast_result() {
        Ok(symbol) => Ok(symbol),
        Err(row) if row.is_array() => x.constant_row(&argument::<Vec<f32>>("other", &row)?),
        Err(number) => x.constant(argument("other", &number)?),
    }
}

/// x ∘ other. With a number, it is one pass over x wherever that is possible.
fn combine(x: &Symbol, function: Binary, other: Dynamic) -> Outcome<Symbol> {
    let affine = match (function, argument::<f32>("other", &other)) {
        (Binary::Add, Ok(shift)) => Unary::Affine { scale: 1.0, shift },
        (Binary::Subtract, Ok(number)) => Unary::Affine { scale: 1.0, shift: -number },
        (Binary::Multiply, Ok(scale)) => Unary::Affine { scale, shift: 0.0 },
        (Binary::Divide, Ok(number)) => Unary::Affine { scale: number.recip(), shift: 0.0 },
        _ => return Ok(x.combine(function, &operand(x, other)?)?),
    };
    Ok(x.map(affine)?)
}

fn negated(x: &Symbol) -> Result<Symbol> {
    x.map(Unary::Affine { scale: -1.0, shift: 0.0 })
}

fn pooled(x: &Symbol, pooling: Pooling) -> Outcome<Symbol> {
    Ok(x.apply(&[Layer::new(Pool(pooling))?])?)
}

/// Registers the operators that have a number on their left.
pub fn register_operators(engine: &mut Engine) {
    fn register<N: Into<Dynamic> + Clone + Send + Sync + 'static>(engine: &mut Engine) {
        engine.register_fn("+", |number: N, x: Symbol| combine(&x, Binary::Add, number.into()));
        engine.register_fn("*", |number: N, x: Symbol| combine(&x, Binary::Multiply, number.into()));
        engine.register_fn("-", |number: N, x: Symbol| -> Outcome<Symbol> {
            Ok(x.map(Unary::Affine { scale: -1.0, shift: argument("other", &number.into())? })?)
        });
        engine.register_fn("/", |number: N, x: Symbol| -> Outcome<Symbol> {
            Ok(operand(&x, number.into())?.combine(Binary::Divide, &x)?)
        });
    }
    register::<i64>(engine);
    register::<f64>(engine);
    engine.register_fn("-", |x: Symbol| -> Outcome<Symbol> { Ok(negated(&x)?) });
}

#[export_module]
pub mod functions {
    /// The number of columns.
    #[rhai_fn(get = "width", pure)]
    pub fn width(x: &mut Symbol) -> i64 {
        x.width() as i64
    }

    /// Its shape as text: "words × 64" for a vector for each word, and "64" for a vector for each text.
    #[rhai_fn(get = "shape", pure)]
    pub fn shape(x: &mut Symbol) -> String {
        x.shape_text()
    }

    /// The sum. `other` is a Symbol, a number, or an array with a number for each column. A single column is repeated to the other's width, a parameter's row is
    /// repeated for every word or text, and a text's vector is repeated for each of its words.
    #[rhai_fn(name = "+", return_raw)]
    pub fn add(x: Symbol, other: Dynamic) -> Outcome<Symbol> {
        combine(&x, Binary::Add, other)
    }

    /// The difference, with the broadcasting of `+`.
    #[rhai_fn(name = "-", return_raw)]
    pub fn subtract(x: Symbol, other: Dynamic) -> Outcome<Symbol> {
        combine(&x, Binary::Subtract, other)
    }

    /// The elementwise product, with the broadcasting of `+`.
    #[rhai_fn(name = "*", return_raw)]
    pub fn multiply(x: Symbol, other: Dynamic) -> Outcome<Symbol> {
        combine(&x, Binary::Multiply, other)
    }

    /// The elementwise quotient, with the broadcasting of `+`.
    #[rhai_fn(name = "/", return_raw)]
    pub fn divide(x: Symbol, other: Dynamic) -> Outcome<Symbol> {
        combine(&x, Binary::Divide, other)
    }

    /// The larger of each pair of values, with the broadcasting of `+`. `x.maximum(0.1 * x)` is a leaky ReLU.
    #[rhai_fn(return_raw)]
    pub fn maximum(x: Symbol, other: Dynamic) -> Outcome<Symbol> {
        combine(&x, Binary::Maximum, other)
    }

    /// A linear map to `units` columns. Each call has weights of its own.
    #[rhai_fn(return_raw)]
    pub fn linear(x: Symbol, units: Dynamic, options: Map) -> Outcome<Symbol> {
        Ok(x.linear(argument("units", &units)?, &convert::options(options)?)?)
    }

    /// A new trained value with `units` columns, in the layer that `x` belongs to.
    ///
    /// ```rhai
    /// let scaled = nn::layer(|x| x * x.parameter(x.width, #{ value: 1 }));
    /// network([nn::embed(8), scaled, nn::pool("mean")])
    /// ```
    #[rhai_fn(return_raw)]
    pub fn parameter(x: Symbol, units: Dynamic, options: Map) -> Outcome<Symbol> {
        Ok(x.parameter(argument("units", &units)?, &convert::options(options)?)?)
    }

    /// The product with a parameter that has a row for each column of `x`. Use it to share weights between two maps.
    #[rhai_fn(return_raw)]
    pub fn matmul(x: Symbol, weights: Symbol) -> Outcome<Symbol> {
        Ok(x.matmul(&weights)?)
    }

    /// max(0, x).
    #[rhai_fn(return_raw)]
    pub fn relu(x: Symbol) -> Outcome<Symbol> {
        Ok(x.map(Unary::Relu)?)
    }

    /// The logistic function.
    #[rhai_fn(return_raw)]
    pub fn sigmoid(x: Symbol) -> Outcome<Symbol> {
        Ok(x.map(Unary::Sigmoid)?)
    }

    /// The hyperbolic tangent.
    #[rhai_fn(return_raw)]
    pub fn tanh(x: Symbol) -> Outcome<Symbol> {
        Ok(x.map(Unary::Tanh)?)
    }

    /// The Gaussian error linear unit.
    #[rhai_fn(return_raw)]
    pub fn gelu(x: Symbol) -> Outcome<Symbol> {
        Ok(x.map(Unary::Gelu)?)
    }

    /// ln(1 + exp(x)).
    #[rhai_fn(return_raw)]
    pub fn softplus(x: Symbol) -> Outcome<Symbol> {
        Ok(x.map(Unary::Softplus)?)
    }

    /// The exponential function.
    #[rhai_fn(return_raw)]
    pub fn exp(x: Symbol) -> Outcome<Symbol> {
        Ok(x.map(Unary::Exp)?)
    }

    /// The natural logarithm.
    #[rhai_fn(return_raw)]
    pub fn ln(x: Symbol) -> Outcome<Symbol> {
        Ok(x.map(Unary::Log)?)
    }

    /// The square root.
    #[rhai_fn(return_raw)]
    pub fn sqrt(x: Symbol) -> Outcome<Symbol> {
        Ok(x.map(Unary::Sqrt)?)
    }

    /// The absolute value.
    #[rhai_fn(return_raw)]
    pub fn abs(x: Symbol) -> Outcome<Symbol> {
        Ok(x.combine(Binary::Maximum, &negated(&x)?)?)
    }

    /// The columns from `start` up to, but not including, `end`.
    #[rhai_fn(return_raw)]
    pub fn slice(x: Symbol, start: Dynamic, end: Dynamic) -> Outcome<Symbol> {
        Ok(x.slice(argument("start", &start)?, argument("end", &end)?)?)
    }

    /// Cuts the columns into an array of `count` parts of equal width.
    #[rhai_fn(return_raw)]
    pub fn split(x: Symbol, count: Dynamic) -> Outcome<Array> {
        Ok(x.split(argument("count", &count)?)?.into_iter().map(Dynamic::from).collect())
    }

    /// The sum of the columns, as one column. `(a * b).sum_columns()` is a dot product.
    #[rhai_fn(return_raw)]
    pub fn sum_columns(x: Symbol) -> Outcome<Symbol> {
        Ok(x.sum_columns()?)
    }

    /// The largest of the columns, as one column.
    #[rhai_fn(return_raw)]
    pub fn max_columns(x: Symbol) -> Outcome<Symbol> {
        Ok(x.max_columns()?)
    }

    /// For each column, the sum of the columns up to and including it.
    #[rhai_fn(return_raw)]
    pub fn cumsum_columns(x: Symbol) -> Outcome<Symbol> {
        Ok(x.cumsum_columns()?)
    }

    /// The logarithm of the softmax over the columns. `logits.log_softmax().exp()` gives the probabilities.
    #[rhai_fn(return_raw)]
    pub fn log_softmax(x: Symbol) -> Outcome<Symbol> {
        Ok(x.log_softmax()?)
    }

    /// Each value to the power `exponent`, which is a number. It can also be written `x ** exponent`.
    #[rhai_fn(name = "pow", name = "**", return_raw)]
    pub fn pow(x: Symbol, exponent: Dynamic) -> Outcome<Symbol> {
        Ok(x.map(Unary::Power(argument("exponent", &exponent)?))?)
    }

    /// Limits each value to the range from `low` to `high`.
    #[rhai_fn(return_raw)]
    pub fn clamp(x: Symbol, low: Dynamic, high: Dynamic) -> Outcome<Symbol> {
        Ok(x.clamp(argument("low", &low)?, argument("high", &high)?)?)
    }

    /// The same value, through which no gradient flows.
    #[rhai_fn(return_raw)]
    pub fn detach(x: Symbol) -> Outcome<Symbol> {
        Ok(x.detach()?)
    }

    /// Layer normalisation, with a trained scale and shift.
    #[rhai_fn(return_raw)]
    pub fn layer_norm(x: Symbol) -> Outcome<Symbol> {
        Ok(x.layer_norm()?)
    }

    /// In training, sets each value to zero with probability `rate`.
    #[rhai_fn(return_raw)]
    pub fn dropout(x: Symbol, rate: Dynamic) -> Outcome<Symbol> {
        Ok(x.dropout(argument("rate", &rate)?)?)
    }

    /// Gives each word the vector of the word `count` places before it, or zeros. A negative `count` looks ahead.
    #[rhai_fn(return_raw)]
    pub fn shift(x: Symbol, count: Dynamic) -> Outcome<Symbol> {
        Ok(x.shift(argument("count", &count)?)?)
    }

    /// The softmax of each column over the words of the text.
    ///
    /// ```rhai
    /// let attention = nn::layer(|x| (x * x.linear(16).tanh().linear(1).softmax()).sum());
    /// network([nn::embed(8), attention])
    /// ```
    #[rhai_fn(return_raw)]
    pub fn softmax(x: Symbol) -> Outcome<Symbol> {
        Ok(x.softmax()?)
    }

    /// The sum over the words of the text.
    #[rhai_fn(return_raw)]
    pub fn sum(x: Symbol) -> Outcome<Symbol> {
        Ok(x.sum()?)
    }

    /// The mean over the words of the text.
    #[rhai_fn(return_raw)]
    pub fn mean(x: Symbol) -> Outcome<Symbol> {
        pooled(&x, Pooling::Mean)
    }

    /// The largest value of each column over the words of the text.
    #[rhai_fn(return_raw)]
    pub fn max(x: Symbol) -> Outcome<Symbol> {
        pooled(&x, Pooling::Max)
    }

    /// Scaled dot-product attention between the words of the text. All three must have the same width.
    #[rhai_fn(return_raw)]
    pub fn attend(queries: Symbol, keys: Symbol, values: Symbol, options: Map) -> Outcome<Symbol> {
        Ok(queries.attend(&keys, &values, &convert::options(options)?)?)
    }

    /// Passes the value through a layer, or through an array of layers. Each call has weights of its own.
    #[rhai_fn(return_raw)]
    pub fn apply(x: Symbol, layers: Dynamic) -> Outcome<Symbol> {
        Ok(x.apply(&list("layers", layers)?)?)
    }

    /// Puts the columns of several values side by side, with the broadcasting of `+` for their rows.
    ///
    /// ```rhai
    /// network([nn::embed(8), nn::layer(|x| concat([x.shift(1), x, x.mean()])), nn::pool("max")])
    /// ```
    #[rhai_fn(return_raw)]
    pub fn concat(symbols: Array) -> Outcome<Symbol> {
        Ok(Symbol::concat(&list("symbols", symbols.into())?)?)
    }
}
