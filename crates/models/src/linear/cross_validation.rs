//! Chooses C by cross-validation inside train, for data whose dev split is too small to choose it.

use ndarray::Array2;
use sentsh_data::{SMALL_DEV_ROWS, Training};
use sentsh_runtime::Result;
use sentsh_statistics::{Metric, argmax};

use super::Linear;
use super::design::Design;
use super::fitted::{logits, transform};
use super::search::Problem;
use super::solver::{MAX_ITERATIONS, Solver, Status};
use crate::RunContext;
use crate::report::selection_metric;

const FOLDS: usize = 5;
/// With more training rows than this, the user has chosen a small dev split on purpose, and it is used.
const MAX_ROWS: usize = 2000;
/// With more bytes of training text than this, training six times would take too long, and the dev split is used.
const MAX_BYTES: usize = 4 << 20;

impl Linear {
    /// The best value of C, and its score on the held-out folds. Returns `None` if the dev split should be used, or if
    /// the rows cannot be divided into folds.
    pub(super) fn cross_validate(
        &self,
        training: &Training,
        metric: Metric,
        context: &RunContext,
    ) -> Result<Option<(f64, f64)>> {
        let is_small = (1..SMALL_DEV_ROWS).contains(&training.dev.len())
            && training.train.len() <= MAX_ROWS
            && training.train.iter().map(|row| row.text.len()).sum::<usize>() <= MAX_BYTES;
        // Such vectors may have seen the labels of the held-out folds.
        let has_supervised_vectors = self.features.vectors().iter().any(|(vectors, _)| !vectors.labelled_by.is_empty());
        if !is_small || has_supervised_vectors {
            return Ok(None);
        }
        let Some(folds) = training.folds(FOLDS) else { return Ok(None) };

        // The caller has already counted the time to encode these texts, so this has a context of its own.
        let context = &RunContext::for_dataset(context.device);
        let values = self.options.c.values();
        let mut true_classes = Vec::new();
        let mut predicted_classes = vec![Vec::new(); values.len()];
        for fold in &folds {
            let (extractors, Problem { blocks, targets }) = Problem::new(self, fold, context)?;
            let held_out = transform(&extractors, &fold.dev.texts(), context)?;
            let design = Design::new(blocks, &extractors, &targets)?;
            let mut solver = Solver::new(&design, &targets, MAX_ITERATIONS);
            for (&c, predicted) in values.iter().zip(&mut predicted_classes) {
                if solver.minimise(c)? == Status::NotConverged {
                    break;
                }
                for row in logits(&held_out, solver.weights()?.view())?.rows() {
                    // A fold's training rows can lack a rare label, so its classes have other numbers.
                    let label = &fold.labels[argmax(row)];
                    predicted.extend(training.labels.iter().position(|other| other == label));
                }
            }
            true_classes.extend(training.classes_of(&fold.dev));
        }

        let metric = selection_metric(metric, training.dev.len());
        let mut best: Option<(f64, f64)> = None;
        // A value that did not converge on every fold is not compared. A tie goes to the smaller value.
        for (c, predicted) in values.into_iter().zip(predicted_classes) {
            if predicted.len() < true_classes.len() {
                break;
            }
            let shape = (predicted.len(), training.labels.len());
            let one_hot = Array2::from_shape_fn(shape, |(row, class)| f32::from(predicted[row] == class));
            let score = metric.of_scores(&true_classes, &one_hot, &training.labels);
            if best.is_none_or(|(_, best_score)| score > best_score) {
                best = Some((c, score));
            }
        }
        Ok(best)
    }
}
