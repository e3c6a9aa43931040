//! Distillation (Hinton et al. 2015): logistic regression on another model's probabilities, in place of labels.

use ndarray::Array2;
use sentsh_runtime::{Result, failure};
use sentsh_statistics::Calibration;

use super::design::Design;
use super::fitted::{FittedLinear, logits, to_probabilities, transform};
use super::loss::Targets;
use super::solver::{MAX_ITERATIONS, Solver, Status};
use crate::features::Features;
use crate::{Fitted, RunContext};

/// The values of C that are tried in turn, until the loss on the dev texts stops falling.
const C_VALUES: [f64; 5] = [1.0, 3.0, 10.0, 30.0, 100.0];

/// Texts, with a row of the teacher's probabilities for each.
pub(crate) struct Examples<'a> {
    pub texts: Vec<&'a str>,
    pub probabilities: Array2<f32>,
}

/// Fits a student to `train`. Its C and its temperature minimise the cross-entropy on `dev`, so it is as well calibrated
/// as the teacher.
pub(crate) fn distil(
    features: &Features,
    train: &Examples,
    dev: &Examples,
    context: &RunContext,
) -> Result<Box<dyn Fitted>> {
    let (extractors, blocks) = features.fit(&train.texts, context)?;
    let dev_blocks = transform(&extractors, &dev.texts, context)?;
    let targets = Targets::from_probabilities(&train.probabilities);
    let design = Design::new(blocks, &extractors, &targets)?;
    let mut solver = Solver::new(&design, &targets, MAX_ITERATIONS);
    let mut best: Option<(f32, Array2<f32>)> = None;
    for c in C_VALUES {
        if solver.minimise(c)? == Status::NotConverged {
            break;
        }
        let weights = solver.weights()?;
        let scores = logits(&dev_blocks, weights.view())?;
        let calibration = Calibration::fit_to_probabilities(&to_probabilities(scores.clone()), &dev.probabilities);
        let temperature = calibration.map_or(1.0, |calibration| calibration.temperature);
        let log_probabilities = to_probabilities(scores / temperature).mapv(|value| value.max(f32::MIN_POSITIVE).ln());
        let loss = -(log_probabilities * &dev.probabilities).sum();
        if best.as_ref().is_some_and(|(lowest, _)| loss >= *lowest) {
            break;
        }
        best = Some((loss, weights / temperature));
    }
    let (_, weights) = best.ok_or_else(|| failure!("training on {features} did not converge"))?;
    Ok(Box::new(FittedLinear { extractors, weights }))
}
