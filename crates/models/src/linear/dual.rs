//! Stochastic dual coordinate ascent (Shalev-Shwartz and Zhang 2013), for large sparse problems.
//!
//! The weights are W = Σᵢ xᵢ·βᵢ, with a dual variable β for each row and score. At the minimum, βᵢ = −C·∇loss(zᵢ). A step
//! moves one row's variables towards that. The number of passes that this needs grows with C·‖x‖², but not with the
//! number of rows, as that of conjugate gradients does. It also keeps only one copy of the weights.
//!
//! The intercepts are the weights of a constant column. Their penalty is removed by the method of multipliers.

use ndarray::{Array2, ArrayView2};
use rand::seq::SliceRandom;
use sentsh_compute::matmul::{into_matrix, matrix};
use sentsh_compute::simd::{add_scaled, prefetch, sigmoid, softmax, vectorised};
use sentsh_compute::sparse::{add_outer_product, weighted_sum};
use sentsh_runtime::{Result, random};

use super::loss::{Loss, Targets, softplus};
use super::row_buffer::for_each_buffer;
use crate::features::Matrix;

/// The solver gives up after this many passes for one value of C.
const MAX_PASSES: usize = 80;
/// The square of the constant column is this share of the mean ‖x‖², or of 1 / C if that is larger. With a smaller column,
/// the intercepts would converge slowly, and the duality gap would not show it.
const CONSTANT_SHARE: f64 = 0.25;

/// Solves one problem for several values of C. Each solution is the starting point for the next.
pub struct DualSolver<'a> {
    blocks: &'a [Matrix],
    targets: &'a Targets,
    /// The square of the factor on each weight, if any block has naive Bayes weights.
    squared_scales: Option<Vec<f32>>,
    /// For each row and score, ‖x‖².
    squared_norms: Vec<f32>,
    /// Their mean, with the sample weights.
    pub mean_squared_norm: f64,
    /// The square of the constant column, for the current C.
    squared_constant: f32,
    /// A row for each feature, and a last row for the intercepts.
    weights: Vec<f32>,
    duals: Vec<f32>,
}

/// The dual variables and the intercepts, from which a solution can be rebuilt.
pub struct Snapshot {
    duals: Vec<f32>,
    intercepts: Vec<f32>,
}

/// What a pass adds up. Each row counts as it was when it was visited.
#[derive(Default)]
struct Totals {
    objective: f64,
    /// The duality gap, which bounds the objective's distance from its minimum.
    gap: f64,
}

impl<'a> DualSolver<'a> {
    /// All `blocks` must be sparse. `scales` has a factor for each weight.
    pub fn new(blocks: &'a [Matrix], targets: &'a Targets, mut scales: Option<Vec<f32>>) -> Self {
        for scale in scales.iter_mut().flatten() {
            *scale *= *scale;
        }
        let squared_norms = squared_norms(blocks, targets, scales.as_deref());
        let weighted = squared_norms.iter().zip(&targets.weights).map(|(norm, weight)| f64::from(norm * weight));
        let mean_squared_norm = weighted.sum::<f64>() / squared_norms.len() as f64;
        DualSolver {
            blocks,
            targets,
            squared_scales: scales,
            mean_squared_norm,
            squared_constant: 0.0,
            weights: vec![0.0; (1 + blocks.iter().map(Matrix::columns).sum::<usize>()) * targets.width],
            duals: vec![0.0; squared_norms.len()],
            squared_norms,
        }
    }

    /// The current solution: a row for each feature, and a last row for the intercepts.
    pub fn weights(&self) -> ArrayView2<'_, f32> {
        matrix(&self.weights, self.targets.width)
    }

    /// The same, without a copy.
    pub fn into_weights(self) -> Result<Array2<f32>> {
        Ok(into_matrix((self.weights.len() / self.targets.width, self.targets.width), self.weights))
    }

    fn intercepts(&mut self) -> &mut [f32] {
        let first = self.weights.len() - self.targets.width;
        &mut self.weights[first..]
    }

    pub fn snapshot(&mut self) -> Snapshot {
        Snapshot { duals: self.duals.clone(), intercepts: self.intercepts().to_vec() }
    }

    /// Returns to an earlier solution.
    pub fn restore(&mut self, snapshot: Snapshot) -> Result<()> {
        self.weights.fill(0.0);
        let width = self.targets.width;
        for_each_buffer(self.blocks, &Vec::from_iter(0..snapshot.duals.len() / width), |rows| {
            for position in 0..rows.len() {
                let (row, entries) = rows.row(position);
                let duals = &snapshot.duals[row * width..][..width];
                add_outer_product(&mut self.weights, entries, duals, self.squared_scales.as_deref());
            }
        })?;
        self.intercepts().copy_from_slice(&snapshot.intercepts);
        self.duals = snapshot.duals;
        Ok(())
    }

    /// Minimises ½‖W‖² + `c` · Σ loss, to within about the fraction `tolerance`. It returns whether that succeeded.
    pub fn minimise(&mut self, c: f64, tolerance: f64) -> Result<bool> {
        let width = self.targets.width;
        self.squared_constant = (CONSTANT_SHARE * self.mean_squared_norm.max(c.recip())) as f32;
        // The order only affects the result within the tolerance, so it does not use the seed of the run.
        let mut rng = random::stream(c.to_bits(), "dual", 0);
        let mut order: Vec<usize> = (0..self.duals.len() / width).collect();
        let mut buffers = [vec![0.0; width], vec![0.0; width]];
        for _ in 0..MAX_PASSES {
            order.shuffle(&mut rng);
            let mut totals = Totals::default();
            for_each_buffer(self.blocks, &order, |rows| {
                for position in 0..rows.len() {
                    let (upcoming, _) = rows.row((position + 2).min(rows.len() - 1));
                    self.prefetch(upcoming);
                    self.step(rows.row(position), c as f32, &mut buffers, &mut totals);
                }
            })?;
            // Without a penalty on the intercepts, the dual variables of each score must add up to zero.
            let mut sums = vec![0.0; width];
            for duals in self.duals.chunks_exact(width) {
                for (sum, &dual) in sums.iter_mut().zip(duals) {
                    *sum += f64::from(dual);
                }
            }
            let squared_constant = f64::from(self.squared_constant);
            totals.gap += squared_constant * sums.iter().map(|sum| sum * sum).sum::<f64>();
            if totals.gap <= tolerance * totals.objective {
                return Ok(true);
            }
            for (intercept, sum) in self.intercepts().iter_mut().zip(sums) {
                *intercept += (squared_constant * sum) as f32;
            }
        }
        Ok(false)
    }

    /// Rows are visited in random order, so a step would wait for these values.
    fn prefetch(&self, row: usize) {
        for values in [&self.duals, &self.squared_norms, &self.targets.one_hot, &self.targets.weights] {
            prefetch(&values[row * self.targets.width..][..1]);
        }
    }

    fn step(
        &mut self,
        (row, entries): (usize, &[(u32, f32)]),
        c: f32,
        [scores, changes]: &mut [Vec<f32>; 2],
        totals: &mut Totals,
    ) {
        let width = self.targets.width;
        let span = row * width..(row + 1) * width;
        weighted_sum(scores, entries, &self.weights);
        let duals = &mut self.duals[span.clone()];
        // ‖W‖² is the sum over the rows of β · (x·W).
        let penalty: f32 = 0.5 * duals.iter().zip(&*scores).map(|(dual, score)| dual * score).sum::<f32>();
        let first_intercept = self.weights.len() - width;
        add_scaled(scores, 1.0, &self.weights[first_intercept..]);

        let cost = c * self.targets.weights[span.start];
        let row_problem = RowProblem {
            cost,
            one_hot: &self.targets.one_hot[span.clone()],
            squared_norms: &self.squared_norms[span],
            squared_constant: self.squared_constant,
            duals,
        };
        let [loss, gap] = match self.targets.loss {
            Loss::SquaredHinge => row_problem.squared_hinge(scores, changes),
            Loss::Logistic => row_problem.logistic(scores, changes),
        };
        totals.objective += f64::from(penalty + cost * loss);
        totals.gap += f64::from(cost * gap);
        if changes.iter().any(|&change| change != 0.0) {
            add_scaled(duals, 1.0, changes);
            add_outer_product(&mut self.weights, entries, changes, self.squared_scales.as_deref());
            add_scaled(&mut self.weights[first_intercept..], self.squared_constant, changes);
        }
    }
}

/// What the step of one row depends on. Each method sets the `changes` of the dual variables, and returns the row's loss
/// and its part of the duality gap, both without the factor `cost`.
struct RowProblem<'a> {
    /// C times the row's sample weight.
    cost: f32,
    one_hot: &'a [f32],
    squared_norms: &'a [f32],
    squared_constant: f32,
    duals: &'a [f32],
}

impl RowProblem<'_> {
    /// The exact step of Hsieh et al. (2008), for a = y·β / C.
    fn squared_hinge(&self, scores: &[f32], changes: &mut [f32]) -> [f32; 2] {
        let mut loss = 0.0;
        let mut gap = 0.0;
        for (label, change) in changes.iter_mut().enumerate() {
            let sign = 2.0 * self.one_hot[label] - 1.0;
            let a = sign * self.duals[label] / self.cost;
            let shortfall = 1.0 - sign * scores[label];
            let own_loss = shortfall.max(0.0).powi(2);
            loss += own_loss;
            gap += own_loss + a * (0.25 * a - shortfall);
            let stiffness = self.cost * (self.squared_norms[label] + self.squared_constant);
            *change = sign * self.cost * ((2.0 * shortfall - a) / (1.0 + 2.0 * stiffness)).max(-a);
        }
        [loss, gap]
    }

    /// The dual variables stand for the probabilities q = y − β / C, which must become the model's own, p. A step moves q
    /// towards p, by a fraction that allows for the largest curvature of the loss between the two.
    fn logistic(&self, scores: &mut [f32], changes: &mut [f32]) -> [f32; 2] {
        let is_binary = scores.len() == 1;
        let loss = if let [score] = scores {
            let loss = softplus((1.0 - 2.0 * self.one_hot[0]) * *score);
            *score = sigmoid(*score);
            loss
        } else {
            softmax(scores, self.one_hot.len());
            -scores.iter().zip(self.one_hot).map(|(p, y)| p * y).sum::<f32>().ln()
        };
        let mut gap = 0.0;
        vectorised! {
            for (label, (change, &p)) in changes.iter_mut().zip(&*scores).enumerate() {
                let q = self.one_hot[label] - self.duals[label] / self.cost;
                let steepest = 0.5f32.max(p.min(q)).min(p.max(q)).max(0.0);
                let middle = (0.5 * (p + q)).clamp(1e-6, 1.0 - 1e-6);
                // The Hessian of the softmax loss is below both diag(p) and 2·diag(p·(1 − p)).
                let (curvature, variance) = if is_binary {
                    (steepest * (1.0 - steepest), middle * (1.0 - middle))
                } else {
                    ((2.0 * steepest * (1.0 - steepest)).min(p.max(q)), middle)
                };
                // This is close to the Kullback-Leibler divergence, which is the exact gap.
                gap += 0.5 * (p - q) * (p - q) / variance;
                let stiffness = self.cost * (self.squared_norms[label] + self.squared_constant);
                let step = self.cost * (q - p) / (1.0 + stiffness * curvature.max(0.0));
                // Tiny steps would fill the weights with subnormal numbers, which are very slow.
                *change = if step.abs() < 1e-20 { 0.0 } else { step };
            }
        }
        [loss, gap]
    }
}

/// ‖x‖² for each row and score. The entries of a factored block's row are not distinct, so that block knows its own norms.
fn squared_norms(blocks: &[Matrix], targets: &Targets, squared_scales: Option<&[f32]>) -> Vec<f32> {
    let width = targets.width;
    let mut norms = vec![0.0; targets.one_hot.len()];
    let mut squares = Vec::new();
    let mut scaled = vec![0.0; width];
    let mut first_column = 0;
    for block in blocks {
        for (row, norms) in norms.chunks_exact_mut(width).enumerate() {
            match squared_scales {
                Some(scales) if matches!(block, Matrix::Sparse(_)) => {
                    squares.clear();
                    block.append_sparse_row(row, first_column, &mut squares);
                    // Naive Bayes features are 0 or 1, so most values are their own squares.
                    for (_, value) in squares.iter_mut().filter(|(_, value)| *value != 1.0) {
                        *value *= *value;
                    }
                    weighted_sum(&mut scaled, &squares, scales);
                }
                _ => scaled.fill(block.squared_norm_of_sparse_row(row)),
            }
            add_scaled(norms, 1.0, &scaled);
        }
        first_column += block.columns() as u32;
    }
    norms
}
