//! Preconditioned nonlinear conjugate gradients (Polak and Ribière).
//!
//! Scores are linear in the weights, so the line search needs only the scores. That makes it cheap and nearly exact,
//! and one iteration takes two passes over the features.

use ndarray::Array2;
use sentsh_compute::matmul::into_matrix;
use sentsh_compute::simd::{add_scaled, dot, vectorised};
use sentsh_runtime::{Result, cancel, ensure, threads};

use super::design::{Design, Preconditioner};
use super::loss::Targets;

/// The solver gives up after this many iterations. The standard models need fewer than 100 on the benchmarks.
pub const MAX_ITERATIONS: usize = 12_000;
/// The objective is computed, and convergence is tested, once in this many iterations.
const ITERATIONS_PER_CHECK: usize = 3;
/// The solver has converged when the objective is estimated to be within this fraction of its minimum.
const TOLERANCE: f64 = 2e-5;
/// A problem that needs more iterations than this is treated as ill-conditioned.
const ILL_CONDITIONED_AFTER: usize = 300;
/// An ill-conditioned problem has converged when the last tenth of the iterations gained less than this fraction.
const ILL_CONDITIONED_TOLERANCE: f64 = 1e-4;
const MAX_LINE_SEARCH_STEPS: usize = 20;

/// How a call of [`Solver::minimise`] ended.
#[derive(Debug, PartialEq)]
pub enum Status {
    Converged {
        objective: f64,
    },
    /// It reached the iteration limit, so its parameters must not be used.
    NotConverged,
}

/// Solves one problem for increasing values of C. Each solution is the starting point for the next.
pub struct Solver<'a> {
    design: &'a Design,
    targets: &'a Targets,
    max_iterations: usize,
    parameters: Vec<f32>,
    /// Once this is set, it stays set: a larger C only makes the conditioning worse.
    is_ill_conditioned: bool,
}

impl<'a> Solver<'a> {
    pub fn new(design: &'a Design, targets: &'a Targets, max_iterations: usize) -> Self {
        Solver { design, targets, max_iterations, parameters: vec![0.0; design.len()], is_ill_conditioned: false }
    }

    /// The current solution: a row for each feature, and a last row for the intercepts.
    pub fn weights(&self) -> Result<Array2<f32>> {
        let shape = (self.design.len() / self.design.width, self.design.width);
        Ok(into_matrix(shape, self.design.weights(&self.parameters)))
    }

    /// Minimises ½‖W‖² + `c` · Σ loss.
    pub fn minimise(&mut self, c: f64) -> Result<Status> {
        let mut descent = Descent::new(self.design, self.targets, c, &mut self.parameters)?;
        let mut objectives = vec![descent.objective()];
        for iterations in (ITERATIONS_PER_CHECK..=self.max_iterations).step_by(ITERATIONS_PER_CHECK) {
            cancel::check()?;
            threads::in_pool(|| (0..ITERATIONS_PER_CHECK).try_for_each(|_| descent.iterate()))?;
            let objective = descent.objective();
            ensure!(objective.is_finite(), "the feature values are too large: they caused an overflow in training");
            objectives.push(objective);
            let converged = if iterations > ILL_CONDITIONED_AFTER {
                self.is_ill_conditioned = true;
                has_stopped_improving(&objectives)
            } else {
                !self.is_ill_conditioned && is_near_minimum(&objectives)
            };
            if converged {
                return Ok(Status::Converged { objective });
            }
        }
        Ok(Status::NotConverged)
    }
}

/// The convergence test for a well-conditioned problem. There the gains shrink about geometrically, so the last two
/// give an estimate of the sum of all that would follow.
fn is_near_minimum(objectives: &[f64]) -> bool {
    let last = objectives.len() - 1;
    let gain = objectives[last - 1] - objectives[last];
    let previous_gain = if last > 1 { objectives[last - 2] - objectives[last - 1] } else { 0.0 };
    let ratio = (gain / previous_gain).clamp(0.5, 0.98);
    gain <= 0.0 || gain * ratio / (1.0 - ratio) <= TOLERANCE * objectives[last]
}

/// The convergence test for an ill-conditioned problem. There the gains are small and irregular long before the
/// minimum is reached, so only a long stretch without progress means anything.
fn has_stopped_improving(objectives: &[f64]) -> bool {
    let latest = objectives[objectives.len() - 1];
    objectives[objectives.len() * 9 / 10] - latest <= ILL_CONDITIONED_TOLERANCE * latest
}

/// The state of the conjugate gradient method for one value of C.
struct Descent<'a> {
    design: &'a Design,
    targets: &'a Targets,
    c: f64,
    preconditioner: Preconditioner,
    parameters: &'a mut [f32],
    /// The scores of the training rows under `parameters`.
    scores: Vec<f32>,
    /// The gradient of the loss with respect to `scores`.
    score_gradients: Vec<f32>,
    /// The search direction of the last iteration.
    direction: Vec<f32>,
    /// The preconditioned gradient of the last iteration.
    preconditioned: Vec<f32>,
    /// Its dot product with that iteration's gradient.
    squared_gradient_norm: f64,
}

impl<'a> Descent<'a> {
    fn new(design: &'a Design, targets: &'a Targets, c: f64, parameters: &'a mut [f32]) -> Result<Self> {
        let scores = design.scores(parameters)?;
        let mut score_gradients = scores.clone();
        targets.differentiate(&mut score_gradients, &scores);
        Ok(Descent {
            design,
            targets,
            c,
            preconditioner: design.preconditioner((c * targets.typical_curvature()) as f32),
            direction: vec![0.0; parameters.len()],
            preconditioned: vec![0.0; parameters.len()],
            squared_gradient_norm: f64::INFINITY,
            parameters,
            scores,
            score_gradients,
        })
    }

    /// How many parameters are penalised. The intercepts come after them.
    fn penalised(&self) -> usize {
        self.parameters.len() - self.design.width
    }

    fn penalised_dot(&self, a: &[f32], b: &[f32]) -> f64 {
        dot(&a[..self.penalised()], &b[..self.penalised()])
    }

    fn objective(&self) -> f64 {
        self.penalised_dot(self.parameters, self.parameters) / 2.0 + self.c * self.targets.total_loss(&self.scores)
    }

    fn iterate(&mut self) -> Result<()> {
        if self.squared_gradient_norm == 0.0 {
            return Ok(());
        }
        for score_gradient in &mut self.score_gradients {
            *score_gradient *= self.c as f32;
        }
        let mut gradient = self.design.gradient(&self.score_gradients)?;
        let penalised = self.penalised();
        vectorised!(add_scaled(&mut gradient[..penalised], 1.0, self.parameters));

        let overlap_with_previous = dot(&gradient, &self.preconditioned);
        self.preconditioner.apply(&gradient, &mut self.preconditioned);
        let squared_norm = dot(&gradient, &self.preconditioned);
        let previous_squared_norm = std::mem::replace(&mut self.squared_gradient_norm, squared_norm);
        if squared_norm == 0.0 {
            return Ok(());
        }
        let beta = ((squared_norm - overlap_with_previous) / previous_squared_norm).max(0.0);
        // Restart if the new direction would not lead downhill.
        let beta = if beta * dot(&gradient, &self.direction) < squared_norm { beta as f32 } else { 0.0 };
        vectorised! {
            for (direction, preconditioned) in self.direction.iter_mut().zip(&self.preconditioned) {
                *direction = beta * *direction - preconditioned;
            }
        }

        let score_changes = self.design.scores(&self.direction)?;
        let line = Line {
            targets: self.targets,
            c: self.c,
            scores: &self.scores,
            score_changes: &score_changes,
            penalty_slope: self.penalised_dot(self.parameters, &self.direction),
            penalty_curvature: self.penalised_dot(&self.direction, &self.direction),
        };
        let step = line.search(&mut self.score_gradients);
        vectorised!(add_scaled(self.parameters, step, &self.direction));
        vectorised!(add_scaled(&mut self.scores, step, &score_changes));
        Ok(())
    }
}

/// The objective along one search direction.
struct Line<'a> {
    targets: &'a Targets,
    c: f64,
    scores: &'a [f32],
    /// What a step of length 1 adds to the scores.
    score_changes: &'a [f32],
    /// The first derivative of the L2 penalty at the start of the line.
    penalty_slope: f64,
    /// Its second derivative, which is constant.
    penalty_curvature: f64,
}

impl Line<'_> {
    /// The step to the minimum, by Newton's method with bisection as a safeguard.
    ///
    /// On entry, `score_gradients` is C times the gradient of the loss at the start of the line. On return, it is the
    /// gradient of the loss at the step.
    fn search(&self, score_gradients: &mut [f32]) -> f32 {
        let first_slope = self.penalty_slope + dot(score_gradients, self.score_changes);
        let loss_curvature = self.c * self.targets.typical_curvature() * dot(self.score_changes, self.score_changes);
        let mut step = (-first_slope / (self.penalty_curvature + loss_curvature)).max(0.0);
        let mut low = 0.0;
        let mut high = f64::INFINITY;
        for attempt in 1.. {
            vectorised! {
                for ((moved, score), change) in score_gradients.iter_mut().zip(self.scores).zip(self.score_changes) {
                    *moved = score + step as f32 * change;
                }
            }
            let loss_curvature = self.c * self.targets.differentiate(score_gradients, self.score_changes);
            let loss_slope = self.c * dot(score_gradients, self.score_changes);
            let slope = self.penalty_slope + step * self.penalty_curvature + loss_slope;
            if slope.abs() <= 0.01 * first_slope.abs() || attempt == MAX_LINE_SEARCH_STEPS {
                break;
            }
            if slope < 0.0 {
                low = step;
            } else {
                high = step;
            }
            let newton = step - slope / (self.penalty_curvature + loss_curvature);
            step = if low < newton && newton < high { newton } else { ((low + high) / 2.0).min(2.0 * step) };
        }
        step as f32
    }
}
