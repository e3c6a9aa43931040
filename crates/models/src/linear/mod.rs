//! Logistic regression and the linear SVM. Both minimise ½‖W‖² + C · Σ loss. The intercept is not penalised.
//!
//! As in scikit-learn, two labels share one column of weights. With more labels, each has its own column.

mod cross_validation;
mod dense_weights;
mod design;
mod distillation;
mod dual;
mod fitted;
pub(super) mod hashed;
mod loss;
mod naive_bayes;
mod row_buffer;
mod search;
mod solver;

use std::fmt;

pub(super) use dense_weights::DenseWeights;
pub(super) use distillation::{Examples, distil};
use fitted::{FittedLinear, logits, to_probabilities, transform};
pub(super) use fitted::{KIND, restore};
pub use hashed::HashedOptions;
use loss::Loss;
use schemars::JsonSchema;
use search::{DevSet, Problem, Solution};
use sentsh_data::{Dataset, Row, Training};
use sentsh_runtime::options::within;
use sentsh_runtime::{Device, Options, Progress, Result, ensure};
use sentsh_statistics::Calibration;
use serde::{Deserialize, Serialize};

use crate::features::Features;
use crate::{DataSize, Family, Fit, FitKind, FitOptions, Model, Properties, RunContext};

/// The factor that turns an SVM's margins into logits, before temperature scaling on dev corrects it.
const DEFAULT_INVERSE_TEMPERATURE: f32 = 3.0;

/// C, the inverse of the regularisation strength: one value, or several to choose from.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number or an array of numbers")]
pub enum InverseRegularisation {
    /// This value.
    One(f64),
    /// The one of these values that scores best on dev.
    Several(Vec<f64>),
}

impl InverseRegularisation {
    /// The values, smallest first.
    fn values(&self) -> Vec<f64> {
        let mut values = match self {
            InverseRegularisation::One(value) => vec![*value],
            InverseRegularisation::Several(values) => values.clone(),
        };
        values.sort_by(f64::total_cmp);
        values
    }
}

/// The options of linear models.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LinearOptions {
    /// The inverse of the regularisation strength, as in scikit-learn: a number, or an array to choose from on dev.
    pub c: InverseRegularisation,
    /// Whether to weight the rows so that every label counts equally in training, however few rows it has.
    pub balanced: bool,
}

impl Default for LinearOptions {
    fn default() -> Self {
        LinearOptions { c: InverseRegularisation::One(1.0), balanced: false }
    }
}

impl Options for LinearOptions {
    fn check(&self) -> Result<()> {
        ensure!(!self.c.values().is_empty(), "`c` needs at least one value");
        for c in self.c.values() {
            within("c", c, 0.000_001..=1_000_000.0)?;
        }
        Ok(())
    }
}

/// A recipe for a linear model.
#[derive(Debug, Clone, Serialize)]
struct Linear {
    loss: Loss,
    features: Features,
    options: LinearOptions,
    /// The factor that turns scores into logits. It is `None` until the model has been trained once.
    #[serde(rename = "sharpness")]
    inverse_temperature: Option<f32>,
}

impl Model {
    /// L2-regularised logistic regression.
    pub fn logreg(features: Features, options: LinearOptions) -> Result<Model> {
        Linear::model(Loss::Logistic, features, options)
    }

    /// A linear support vector machine.
    pub fn svm(features: Features, options: LinearOptions) -> Result<Model> {
        Linear::model(Loss::SquaredHinge, features, options)
    }
}

impl Linear {
    fn model(loss: Loss, features: Features, options: LinearOptions) -> Result<Model> {
        options.check()?;
        Ok(Model::new(Linear { loss, features, options, inverse_temperature: None }))
    }

    fn with_c(&self, c: f64) -> Linear {
        Linear { options: LinearOptions { c: InverseRegularisation::One(c), ..self.options.clone() }, ..self.clone() }
    }
}

impl Family for Linear {
    fn properties(&self) -> Properties<'_> {
        Properties {
            family_name: "Linear",
            fit_kind: FitKind::Training,
            needs_dev: self.options.c.values().len() > 1,
            is_random: false,
            vectors: self.features.vectors(),
            has_closure: self.features.has_closure(),
            work: self.features.work(),
            cost: self.features.cost() * 100.0 * (1 + self.options.c.values().len()) as f64,
        }
    }

    fn fit(&self, training: &Training, options: &FitOptions, context: &RunContext) -> Result<Fit> {
        let progress = Progress::new("Fitting", self.options.c.values().len() as u64);
        let (extractors, problem) = Problem::new(self, training, context)?;
        let dev = DevSet {
            features: transform(&extractors, &training.dev.texts(), context)?,
            classes: training.classes_of(&training.dev),
            labels: training.labels.clone(),
            metric: options.metric,
        };
        let Solution { c, weights, mut report } = match self.cross_validate(training, options.metric, context)? {
            None => self.search(problem, &extractors, &dev, &progress)?,
            Some((c, score)) => {
                let mut solution = self.with_c(c).search(problem, &extractors, &dev, &progress)?;
                solution.report.dev_score = Some(score);
                solution
            }
        };
        let inverse_temperature = match (self.inverse_temperature, self.loss) {
            (Some(fixed), _) => fixed,
            (None, Loss::Logistic) => 1.0,
            (None, Loss::SquaredHinge) => {
                let margins = logits(&dev.features, weights.view())?;
                let calibration =
                    Calibration::fit(&to_probabilities(margins * DEFAULT_INVERSE_TEMPERATURE), &dev.classes);
                DEFAULT_INVERSE_TEMPERATURE / calibration.map_or(1.0, |calibration| calibration.temperature)
            }
        };
        report.chosen.insert("c".into(), c.into());
        let tuned = Linear { inverse_temperature: Some(inverse_temperature), ..self.with_c(c) };
        let fitted = FittedLinear { extractors, weights: weights * inverse_temperature };
        Ok(Fit { fitted: Box::new(fitted), report, tuned: Model::new(tuned) })
    }

    fn estimated_memory(&self, size: &DataSize) -> usize {
        let matrix = self.features.estimated_size(size);
        let scores_per_row = if size.labels > 2 { size.labels } else { 1 };
        // The solver keeps several copies of the weights and of the scores.
        matrix.bytes + (32 * matrix.columns + 20 * size.rows) * scores_per_row
    }

    fn precompute(&self, rows: &[&Row]) -> Result<Model> {
        Ok(Model::new(Linear { features: self.features.precomputed(rows)?, ..self.clone() }))
    }

    fn advise(&self, dataset: &Dataset, _device: Device) {
        self.features.advise(dataset);
    }
}

impl fmt::Display for Linear {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let function = if self.loss == Loss::Logistic { "logreg" } else { "svm" };
        write!(f, "{function}({}{})", self.features, self.options.as_argument())
    }
}

#[cfg(test)]
mod tests;
