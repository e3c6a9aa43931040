//! The optimisers. Each updates a whole matrix w, or only the rows that a batch used, from the gradient g.
//!
//! | Optimiser | State | Update of w |
//! |---|---|---|
//! | Adam (Kingma and Ba 2015) | m = β₁·m + (1 − β₁)·g, v = β₂·v + (1 − β₂)·g² | −lr · √(1 − β₂ᵗ) / (1 − β₁ᵗ) · m / (√v + ε) |
//! | SGD with momentum | m = μ·m + g | −lr · m |
//! | AdaGrad (Duchi et al. 2011) | v = v + g² | −lr · g / √v |
//! | Adadelta (Zeiler 2012) | v = ρ·v + (1 − ρ)·g², u = ρ·u + (1 − ρ)·d² | −lr · d, with d = g · √(u′ + ε) / √(v + ε) |
//!
//! u′ is u before the update. Weight decay is decoupled (Loshchilov and Hutter 2019): w is first multiplied by
//! 1 − lr · decay.

use candle_core::Tensor;
use schemars::JsonSchema;
use sentsh_runtime::threads;
use serde::{Deserialize, Serialize};

use super::{Cpu, Portable, build_indices, host};
use crate::Result;
use crate::simd::{dot, vectorised};

const BETA_1: f32 = 0.9;
const BETA_2: f32 = 0.999;
const ADAM_EPSILON: f32 = 1e-8;
const MOMENTUM: f32 = 0.9;
const ADAGRAD_START: f32 = 1e-12;
const RHO: f32 = 0.95;
const ADADELTA_EPSILON: f32 = 1e-6;
/// The constants in the order in which the CUDA kernel takes them.
pub(crate) const CONSTANTS: [f32; 6] = [BETA_1, BETA_2, ADAM_EPSILON, MOMENTUM, RHO, ADADELTA_EPSILON];

/// A rule that updates weights from their gradients.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Optimiser {
    /// Adam, with β₁ = 0.9 and β₂ = 0.999.
    #[default]
    Adam,
    /// Stochastic gradient descent, with a momentum of 0.9.
    Sgd,
    /// AdaGrad.
    Adagrad,
    /// Adadelta, with ρ = 0.95.
    Adadelta,
}

/// A weight matrix, with the state that its optimiser keeps for it.
pub struct Optimised {
    /// The weights. Updates happen in place, so every clone of this tensor sees them.
    pub value: Tensor,
    pub(crate) optimiser: Optimiser,
    pub(crate) state: Vec<Tensor>,
}

impl Optimised {
    /// Starts optimising `value`.
    pub fn new(value: Tensor, optimiser: Optimiser) -> Result<Self> {
        let state = match optimiser {
            Optimiser::Adam | Optimiser::Adadelta => vec![value.zeros_like()?, value.zeros_like()?],
            Optimiser::Sgd => vec![value.zeros_like()?],
            Optimiser::Adagrad => vec![(value.zeros_like()? + f64::from(ADAGRAD_START))?],
        };
        Ok(Optimised { value, optimiser, state })
    }
}

/// The settings of one update.
#[derive(Clone, Copy)]
pub struct Step {
    /// The learning rate.
    pub learning_rate: f32,
    /// The number of this update, counted from 1. Only Adam needs it.
    pub number: usize,
    /// What the gradient is multiplied by first, to clip it.
    pub gradient_scale: f32,
    /// The decoupled weight decay.
    pub weight_decay: f32,
}

impl Step {
    /// A first update with no clipping and no weight decay.
    pub fn new(learning_rate: f32) -> Step {
        Step { learning_rate, number: 1, gradient_scale: 1.0, weight_decay: 0.0 }
    }

    /// The learning rate with Adam's bias correction.
    pub(crate) fn adam_rate(self) -> f32 {
        let correction = |beta: f32| 1.0 - f64::from(beta).powf(self.number as f64);
        (f64::from(self.learning_rate) * correction(BETA_2).sqrt() / correction(BETA_1)) as f32
    }

    pub(crate) fn decay_factor(self) -> f32 {
        (1.0 - self.learning_rate * self.weight_decay).max(0.0)
    }
}

/// The update of one weight matrix.
#[derive(Clone, Copy)]
pub struct Update<'a> {
    pub weights: &'a Optimised,
    pub step: Step,
    pub gradient: &'a Tensor,
    /// If these are given, they must be distinct, and `gradient` has one row for each of them.
    pub rows: Option<&'a [u32]>,
}

/// Weight updates and gradient clipping.
pub trait OptimiserOps {
    /// Updates some weight matrices, each at most once.
    fn update(&self, updates: &[Update]) -> Result<()> {
        updates.iter().copied().try_for_each(update_portable)
    }

    /// The sum of the squares of all values in `tensors`.
    fn sum_squares(&self, tensors: &[&Tensor]) -> Result<f64> {
        // candle computes each sum in one block of threads, so summing by row is more parallel.
        let row_sums = tensors.iter().map(|tensor| tensor.sqr()?.sum(1)).collect::<Result<Vec<_>, _>>()?;
        Ok(Tensor::cat(&row_sums, 0)?.to_vec1::<f32>()?.into_iter().map(f64::from).sum())
    }

    /// What the gradients must be multiplied by, so that their combined L2 norm is at most `max_norm` (Pascanu et al. 2013).
    fn clipping_factor(&self, gradients: &[&Tensor], max_norm: f32) -> Result<f32> {
        Ok((f64::from(max_norm) / self.sum_squares(gradients)?.sqrt()).min(1.0) as f32)
    }
}

impl OptimiserOps for Portable {}

impl OptimiserOps for Cpu {
    fn update(&self, updates: &[Update]) -> Result<()> {
        threads::map(updates.iter().copied(), update_fused).into_iter().collect()
    }

    fn sum_squares(&self, tensors: &[&Tensor]) -> Result<f64> {
        threads::map(tensors, |tensor| Ok(host::read(tensor).map(|values| dot(&values, &values))?)).into_iter().sum()
    }
}

fn update_portable(Update { weights, step, gradient, rows }: Update) -> Result<()> {
    let Optimised { value, optimiser, state } = weights;
    if step.weight_decay > 0.0 {
        update_rows([value], rows, |[w]| Ok([(w * f64::from(step.decay_factor()))?]))?;
    }
    let g = if step.gradient_scale == 1.0 { gradient } else { &(gradient * f64::from(step.gradient_scale))? };
    let rate = f64::from(step.learning_rate);
    match optimiser {
        Optimiser::Adam => update_rows([value, &state[0], &state[1]], rows, |[w, m, v]| {
            let m = moving_average(m, g, BETA_1)?;
            let v = moving_average(v, &g.sqr()?, BETA_2)?;
            let change = ((&m * f64::from(step.adam_rate()))? / (v.sqrt()? + f64::from(ADAM_EPSILON))?)?;
            Ok([(w - change)?, m, v])
        }),
        Optimiser::Adagrad => update_rows([value, &state[0]], rows, |[w, v]| {
            let v = (v + g.sqr()?)?;
            Ok([(w - ((g * rate)? / v.sqrt()?)?)?, v])
        }),
        Optimiser::Sgd => update_rows([value, &state[0]], rows, |[w, m]| {
            let m = ((m * f64::from(MOMENTUM))? + g)?;
            Ok([(w - (&m * rate)?)?, m])
        }),
        Optimiser::Adadelta => update_rows([value, &state[0], &state[1]], rows, |[w, v, u]| {
            let v = moving_average(v, &g.sqr()?, RHO)?;
            let epsilon = f64::from(ADADELTA_EPSILON);
            let d = (g * ((u + epsilon)? / (&v + epsilon)?)?.sqrt()?)?;
            Ok([(w - (&d * rate)?)?, v, moving_average(u, &d.sqr()?, RHO)?])
        }),
    }
}

/// Overwrites `rows` of each matrix with the result of `update`. The rows must be distinct, and `None` means all.
fn update_rows<const N: usize>(
    matrices: [&Tensor; N],
    rows: Option<&[u32]>,
    update: impl FnOnce([&Tensor; N]) -> Result<[Tensor; N]>,
) -> Result<()> {
    let Some(rows) = rows else {
        for (matrix, new) in matrices.iter().zip(update(matrices)?) {
            matrix.slice_set(&new, 0, 0)?;
        }
        return Ok(());
    };
    let rows = build_indices(rows.iter().copied(), matrices[0].device())?;
    let old = matrices.iter().map(|matrix| matrix.index_select(&rows, 0)).collect::<Result<Vec<_>, _>>()?;
    let indices = rows.unsqueeze(1)?.broadcast_as(old[0].shape())?.contiguous()?;
    for (matrix, new) in matrices.iter().zip(update(std::array::from_fn(|index| &old[index]))?) {
        matrix.scatter_set(&indices, &new, 0)?;
    }
    Ok(())
}

fn moving_average(average: &Tensor, new: &Tensor, kept: f32) -> Result<Tensor> {
    Ok(((average * f64::from(kept))? + (new * f64::from(1.0 - kept))?)?)
}

/// Where a gradient stays zero, a moving average would decay into subnormal numbers, which are very slow. So those of
/// g are flushed to zero, and this is added to those of g².
const FLOOR: f32 = 1e-30;

#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.abs() < 1e-25 { 0.0 } else { value }
}

fn update_fused(update: Update) -> Result<()> {
    let rate = update.step.learning_rate;
    let adam_rate = update.step.adam_rate();
    match update.weights.optimiser {
        Optimiser::Adam => apply_rule(update, move |m, v, g| {
            *m = flushed(BETA_1 * *m + (1.0 - BETA_1) * g);
            *v = BETA_2 * *v + (1.0 - BETA_2) * g * g + FLOOR;
            adam_rate * *m / (v.sqrt() + ADAM_EPSILON)
        }),
        Optimiser::Sgd => apply_rule(update, move |m, _, g| {
            *m = flushed(MOMENTUM * *m + g);
            rate * *m
        }),
        Optimiser::Adagrad => apply_rule(update, move |v, _, g| {
            *v += g * g;
            rate * g / v.sqrt()
        }),
        Optimiser::Adadelta => apply_rule(update, move |v, u, g| {
            *v = RHO * *v + (1.0 - RHO) * g * g + FLOOR;
            let d = g * ((*u + ADADELTA_EPSILON) / (*v + ADADELTA_EPSILON)).sqrt();
            *u = RHO * *u + (1.0 - RHO) * d * d + FLOOR;
            rate * d
        }),
    }
}

/// `rule` is given a weight's two state values and its gradient. It updates the state, and returns what to subtract from
/// the weight. For an optimiser that keeps one state value, the second is a placeholder.
fn apply_rule(update: Update, rule: impl Fn(&mut f32, &mut f32, f32) -> f32 + Copy) -> Result<()> {
    let Update { weights: Optimised { value, state, .. }, step, gradient, rows } = update;
    let decay = step.decay_factor();
    #[expect(clippy::redundant_locals, reason = "they are copied out of the closure")]
    let update_row = move |w: &mut [f32], first: &mut [f32], second: Option<&mut [f32]>, g: &[f32]| {
        vectorised! {
            // Local copies stay in registers, which lets the compiler vectorise the loops.
            let rule = rule;
            let decay = decay;
            let scale = step.gradient_scale;
            let values = w.iter_mut().zip(first).zip(g);
            if let Some(second) = second {
                for (((w, first), g), second) in values.zip(second) {
                    *w = *w * decay - rule(first, second, g * scale);
                }
            } else {
                for ((w, first), g) in values {
                    *w = *w * decay - rule(first, &mut 0.0, g * scale);
                }
            }
        }
    };
    let update_all = |w: &mut [f32], first: &mut [f32], mut second: Option<&mut [f32]>| {
        host::each_row(gradient, rows, |start, g| {
            update_row(&mut w[start..], &mut first[start..], second.as_mut().map(|second| &mut second[start..]), g)
        })
    };
    Ok(host::write(value, |w| {
        host::write(&state[0], |first| match state.get(1) {
            Some(second) => host::write(second, |second| update_all(w, first, Some(second))),
            None => update_all(w, first, None),
        })
    })?)
}
