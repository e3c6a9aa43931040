//! The elementwise functions on slices, which the fused CPU backend and its recurrent cells share.

use serde::{Deserialize, Serialize};

use crate::simd::{exp, sigmoid, tanh, vectorised};

/// A function y = f(x).
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unary {
    /// max(0, x).
    Relu,
    /// 1 / (1 + e⁻ˣ).
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// x · Φ(x).
    Gelu,
    /// ln(1 + eˣ).
    Softplus,
    /// eˣ.
    Exp,
    /// The natural logarithm.
    Log,
    /// The square root.
    Sqrt,
    /// x, limited to a range. At its ends the gradient is 0.
    Clamp {
        /// The lowest result.
        low: f32,
        /// The highest result.
        high: f32,
    },
    /// x to this power.
    Power(f32),
    /// scale · x + shift.
    Affine {
        /// The factor.
        scale: f32,
        /// What is then added.
        shift: f32,
    },
}

/// A function y = f(a, b).
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Binary {
    /// a + b.
    Add,
    /// a − b.
    Subtract,
    /// a · b.
    Multiply,
    /// a / b.
    Divide,
    /// The larger of a and b. In a tie, a gets the gradient.
    Maximum,
}

/// Sets each value of `out` to `function` of that value and of the matching values of `inputs`.
#[inline(always)]
fn map_into<const N: usize>(out: &mut [f32], inputs: [&[f32]; N], function: impl Fn(f32, [f32; N]) -> f32) {
    let inputs = inputs.map(|input| &input[..out.len()]);
    for index in 0..out.len() {
        let mut values = [0.0; N];
        for input in 0..N {
            values[input] = inputs[input][index];
        }
        // Without the addition, a function that keeps some values compiles to a masked store, which is slow on AMD processors.
        out[index] = function(out[index], values) + 0.0;
    }
}

impl Unary {
    /// Whether its derivative is computed from x. Otherwise it is computed from y, or is a constant.
    pub(crate) fn is_derived_from_input(self) -> bool {
        matches!(self, Unary::Gelu | Unary::Softplus | Unary::Log | Unary::Power(_))
    }

    /// Overwrites x with y.
    pub(super) fn apply(self, x: &mut [f32]) {
        vectorised! {
            match self {
                Unary::Relu => map_into(x, [], |x, []| if x < 0.0 { 0.0 } else { x }),
                Unary::Sigmoid => map_into(x, [], #[inline(always)] |x, []| sigmoid(x)),
                Unary::Tanh => map_into(x, [], #[inline(always)] |x, []| tanh(x)),
                Unary::Gelu => map_into(x, [], #[inline(always)] |x, []| gelu(x)),
                Unary::Softplus => map_into(x, [], |x, []| x.max(0.0) + exp(-x.abs()).ln_1p()),
                Unary::Exp => map_into(x, [], #[inline(always)] |x, []| exp(x)),
                Unary::Log => map_into(x, [], |x, []| x.ln()),
                Unary::Sqrt => map_into(x, [], |x, []| x.sqrt()),
                Unary::Clamp { low, high } => map_into(x, [], |x, []| if x < low { low } else if x > high { high } else { x }),
                Unary::Power(exponent) => map_into(x, [], |x, []| x.powf(exponent)),
                Unary::Affine { scale, shift } => map_into(x, [], |x, []| scale * x + shift),
            }
        }
    }

    /// Overwrites dy with the gradient of x. `saved` is x or y: see [`is_derived_from_input`](Self::is_derived_from_input).
    pub(super) fn apply_derivative(self, dy: &mut [f32], saved: &[f32]) {
        vectorised! {
            match self {
                Unary::Relu => map_into(dy, [saved], |dy, [y]| if y > 0.0 { dy } else { 0.0 }),
                Unary::Sigmoid => map_into(dy, [saved], |dy, [y]| dy * y * (1.0 - y)),
                Unary::Tanh => map_into(dy, [saved], |dy, [y]| dy * (1.0 - y * y)),
                Unary::Gelu => map_into(dy, [saved], #[inline(always)] |dy, [x]| dy * gelu_derivative(x)),
                Unary::Softplus => map_into(dy, [saved], #[inline(always)] |dy, [x]| dy * sigmoid(x)),
                Unary::Exp => map_into(dy, [saved], |dy, [y]| dy * y),
                Unary::Log => map_into(dy, [saved], |dy, [x]| dy / x),
                Unary::Sqrt => map_into(dy, [saved], |dy, [y]| 0.5 * dy / y),
                Unary::Clamp { low, high } => map_into(dy, [saved], |dy, [y]| if (y > low) & (y < high) { dy } else { 0.0 }),
                Unary::Power(exponent) => map_into(dy, [saved], |dy, [x]| dy * exponent * x.powf(exponent - 1.0)),
                Unary::Affine { scale, .. } => map_into(dy, [], |dy, []| scale * dy),
            }
        }
    }
}

impl Binary {
    /// Overwrites a with y. If b is shorter than a, it is repeated.
    #[doc(hidden)]
    pub fn apply(self, a: &mut [f32], b: &[f32]) {
        vectorised! {
            for a in a.chunks_exact_mut(b.len()) {
                match self {
                    Binary::Add => map_into(a, [b], |a, [b]| a + b),
                    Binary::Subtract => map_into(a, [b], |a, [b]| a - b),
                    Binary::Multiply => map_into(a, [b], |a, [b]| a * b),
                    Binary::Divide => map_into(a, [b], |a, [b]| a / b),
                    Binary::Maximum => map_into(a, [b], |a, [b]| if a >= b { a } else { b }),
                }
            }
        }
    }

    /// Adds the gradient of a (operand 0) or of b (operand 1) to `sum`.
    pub(super) fn backward(self, operand: usize, [a, b]: [&[f32]; 2], dy: &[f32], sum: &mut [f32]) {
        vectorised! {
            match (self, operand) {
                (Binary::Add, _) | (Binary::Subtract, 0) => map_into(sum, [dy], |sum, [dy]| sum + dy),
                (Binary::Subtract, _) => map_into(sum, [dy], |sum, [dy]| sum - dy),
                (Binary::Multiply, 0) => map_into(sum, [b, dy], |sum, [b, dy]| sum + dy * b),
                (Binary::Multiply, _) => map_into(sum, [a, dy], |sum, [a, dy]| sum + dy * a),
                (Binary::Divide, 0) => map_into(sum, [b, dy], |sum, [b, dy]| sum + dy / b),
                (Binary::Divide, _) => map_into(sum, [a, b, dy], |sum, [a, b, dy]| sum - dy * a / b / b),
                (Binary::Maximum, 0) => map_into(sum, [a, b, dy], |sum, [a, b, dy]| if a >= b { sum + dy } else { sum }),
                (Binary::Maximum, _) => map_into(sum, [a, b, dy], |sum, [a, b, dy]| if a >= b { sum } else { sum + dy }),
            }
        }
    }
}

/// The Gaussian error linear unit (Hendrycks and Gimpel 2016).
#[inline(always)]
fn gelu(x: f32) -> f32 {
    x * normal_cdf_and_pdf(x).0
}

#[inline(always)]
fn gelu_derivative(x: f32) -> f32 {
    let (cdf, pdf) = normal_cdf_and_pdf(x);
    cdf + x * pdf
}

/// The standard normal distribution's Φ(x), to within 1e-7, and φ(x). See Abramowitz and Stegun, formula 26.2.17.
#[inline(always)]
fn normal_cdf_and_pdf(x: f32) -> (f32, f32) {
    let density = 0.398_942_3 * exp(-0.5 * x * x);
    let t = 1.0 / (1.0 + 0.231_641_9 * x.abs());
    let series = t * (0.319_381_54 + t * (-0.356_563_78 + t * (1.781_477_9 + t * (-1.821_255_9 + t * 1.330_274_5))));
    let tail = density * series;
    (if x < 0.0 { tail } else { 1.0 - tail }, density)
}
