//! Solves a linear model for each value of C, and keeps the solution that is best on dev.

use ndarray::{Array2, ArrayView2};
use sentsh_compute::device::{Hardware, Work};
use sentsh_data::Training;
use sentsh_runtime::text::excerpt;
use sentsh_runtime::{Progress, Result, ensure, memory, notice};
use sentsh_statistics::Metric;

use super::design::Design;
use super::dual::{DualSolver, Snapshot};
use super::fitted::logits;
use super::loss::Targets;
use super::solver::{MAX_ITERATIONS, Solver, Status};
use super::{Linear, naive_bayes};
use crate::features::{Extractor, Matrix};
use crate::{Report, RunContext};

/// From this many scores on, counted over all training rows, a sparse problem is given to the dual solver.
const LARGE_PROBLEM: usize = 50_000;
/// So is a problem whose rows have this many entries on average. Such rows are few, and are far from each other.
const LONG_ROW: usize = 2000;
/// The dual solver is slower than the primal one if C·‖x‖² is above this. The limit is higher for long rows, and with many
/// labels, because most scores of a row are then where the loss is flat.
const MAX_CONDITION: f64 = 10.0;
const MAX_CONDITION_WITH_MANY_LABELS: f64 = 100.0;
const MAX_CONDITION_WITH_LONG_ROWS: f64 = 10_000.0;
const MANY_LABELS: usize = 16;
/// How close to the minimum the dual solver gets for each value of C that it compares, and then for the best one.
const SEARCH_TOLERANCE: f64 = 5e-2;
const FINAL_TOLERANCE: f64 = 1e-3;
/// A change of the dev score by less than this is not worth trying a larger C for.
const SMALL_GAIN: f64 = 0.003;

/// The rows that choose between the values of C.
pub(super) struct DevSet {
    pub features: Vec<Matrix>,
    pub classes: Vec<Option<usize>>,
    pub labels: Vec<String>,
    pub metric: Metric,
}

impl DevSet {
    fn report(&self, weights: ArrayView2<f32>) -> Result<Report> {
        Ok(Report::on_dev(&self.classes, &logits(&self.features, weights)?, self.metric, &self.labels))
    }
}

/// The training rows, in the form that the solvers take.
pub(super) struct Problem {
    pub blocks: Vec<Matrix>,
    pub targets: Targets,
}

impl Problem {
    /// Fits the features to the training texts.
    pub fn new(recipe: &Linear, training: &Training, context: &RunContext) -> Result<(Vec<Extractor>, Problem)> {
        let (extractors, blocks) = recipe.features.fit(&training.train.texts(), context)?;
        let labels = training.labels.len();
        let targets = Targets::new(recipe.loss, training.classes(), labels, training.weights(recipe.options.balanced));
        let columns: usize = extractors.iter().map(Extractor::columns).sum();
        memory::check(format!("weights for {columns} features and {labels} labels"), &[columns, targets.width, 24])?;
        let ops = context.device.ops(Work::Light)?;
        let blocks = blocks.into_iter().map(|block| block.into_device(&ops)).collect::<Result<_>>()?;
        Ok((extractors, Problem { blocks, targets }))
    }

    /// The dual solver, if it can take this problem and is likely to be faster around this value of C.
    fn dual_solver(&self, extractors: &[Extractor], c: f64) -> Option<DualSolver<'_>> {
        let Problem { blocks, targets } = self;
        let mut entries = 0;
        for (block, extractor) in blocks.iter().zip(extractors) {
            entries += match block {
                Matrix::Sparse(sparse) => sparse.entry_count(),
                Matrix::Factored { outer, .. } if !extractor.is_naive_bayes() => outer.entry_count(),
                _ => return None,
            };
        }
        let has_long_rows = entries >= LONG_ROW * targets.one_hot.len() / targets.width;
        if targets.one_hot.len() < LARGE_PROBLEM && !has_long_rows {
            return None;
        }
        let solver = DualSolver::new(blocks, targets, naive_bayes::scales(blocks, extractors, targets));
        let limit = if has_long_rows {
            MAX_CONDITION_WITH_LONG_ROWS
        } else if targets.width >= MANY_LABELS {
            MAX_CONDITION_WITH_MANY_LABELS
        } else {
            MAX_CONDITION
        };
        (c * solver.mean_squared_norm <= limit).then_some(solver)
    }
}

/// The model for one value of C.
pub(super) struct Solution {
    pub c: f64,
    pub weights: Array2<f32>,
    pub report: Report,
}

impl Linear {
    /// Solves for each C from the smallest up, and returns the best on dev. A tie goes to the smaller C.
    pub(super) fn search(
        &self,
        problem: Problem,
        extractors: &[Extractor],
        dev: &DevSet,
        progress: &Progress,
    ) -> Result<Solution> {
        let values = self.options.c.values();
        if let Some(solver) = problem.dual_solver(extractors, values[values.len() / 2])
            && let Some(solution) = self.search_in_dual(solver, dev, progress)?
        {
            return Ok(solution);
        }
        let design = Design::new(problem.blocks, extractors, &problem.targets)?;
        self.search_in_primal(Solver::new(&design, &problem.targets, MAX_ITERATIONS), dev, progress)
    }

    /// The search ends at the first C that does not converge, because larger values converge even more slowly.
    pub(super) fn search_in_primal(&self, mut solver: Solver, dev: &DevSet, progress: &Progress) -> Result<Solution> {
        let mut best: Option<Solution> = None;
        for c in self.options.c.values() {
            if solver.minimise(c)? == Status::NotConverged {
                ensure!(
                    best.is_some(),
                    "training did not converge with c: {c}. Use a smaller `c`, or scale the features to similar ranges"
                );
                notice(format!(
                    "Training did not converge with c: {c}, so only smaller values were compared for {}.",
                    excerpt(&self.to_string(), 80)
                ));
                break;
            }
            let weights = solver.weights()?;
            let report = dev.report(weights.view())?;
            if best.as_ref().is_none_or(|best| report.dev_score > best.report.dev_score) {
                best = Some(Solution { c, weights, report });
            }
            progress.advance(1)?;
        }
        Ok(best.expect("there is a value of C"))
    }

    /// Each C is solved roughly, which is enough to compare them, and only the best is then solved closely. The search
    /// ends once the dev score has peaked. It returns `None` if the solver does not converge.
    pub(super) fn search_in_dual(
        &self,
        mut solver: DualSolver,
        dev: &DevSet,
        progress: &Progress,
    ) -> Result<Option<Solution>> {
        let values = self.options.c.values();
        let mut scores: Vec<f64> = Vec::new();
        let mut best: Option<(usize, Snapshot)> = None;
        for &c in &values {
            if !solver.minimise(c, SEARCH_TOLERANCE)? {
                return Ok(None);
            }
            progress.advance(1)?;
            let score = dev.report(solver.weights())?.dev_score.unwrap_or_default();
            if best.as_ref().is_none_or(|(index, _)| score > scores[*index]) {
                best = Some((scores.len(), solver.snapshot()));
            }
            scores.push(score);
            if has_peaked(&scores) {
                break;
            }
        }
        let (index, snapshot) = best.expect("there is a value of C");
        let c = values[index];
        if index + 1 < scores.len() {
            solver.restore(snapshot)?;
        }
        if !solver.minimise(c, FINAL_TOLERANCE)? {
            return Ok(None);
        }
        let weights = solver.into_weights()?;
        Ok(Some(Solution { c, report: dev.report(weights.view())?, weights }))
    }
}

/// Whether the scores have risen, and their last step then gained next to nothing. At first they can stay flat for several
/// values of C, while the model still predicts one label.
pub(super) fn has_peaked(scores: &[f64]) -> bool {
    let [earlier @ .., previous, last] = scores else { return false };
    let has_risen = earlier.first().is_some_and(|first| previous - first >= SMALL_GAIN);
    let gain = last - previous;
    gain <= -SMALL_GAIN || (has_risen && gain < SMALL_GAIN)
}
