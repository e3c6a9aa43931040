//! Trains a model of any family into a classifier. Training is given a [`Training`], so it cannot reach test rows.

use sentsh_data::related::Groups;
use sentsh_data::{Dataset, Split, Training};
use sentsh_runtime::text::counted;
use sentsh_runtime::{Context, Error, Options, Result, bail, notice};
use sentsh_statistics::{Calibration, Threshold, Trial};
use serde_json::Value;

use super::Classifier;
use crate::context::{FitOptions, RunContext};
use crate::family::Model;

impl Model {
    /// Trains on the dataset's train split, and tunes hyperparameters on its dev split.
    pub fn fit(&self, dataset: &Dataset, options: &FitOptions) -> Result<Classifier> {
        self.advise(dataset, options.run.device);
        let training = dataset.training().context(&dataset.name)?;
        let classifier = self.train(&training, options)?;
        if self.is_calibrated(options) && training.dev.is_empty() && !self.recipe.properties().needs_dev {
            return self.calibrate_on_second_model(classifier, &training, options);
        }
        Ok(classifier)
    }

    /// An LLM or a rule has no probabilities to calibrate.
    fn is_calibrated(&self, options: &FitOptions) -> bool {
        options.calibrate && self.recipe.external_predictions().is_none()
    }

    /// Calibrates a classifier that was trained on all rows of `training`. A second model is trained without some of the
    /// rows and is calibrated on them, and the classifier takes over its temperature and its threshold.
    fn calibrate_on_second_model(
        &self,
        classifier: Classifier,
        training: &Training,
        options: &FitOptions,
    ) -> Result<Classifier> {
        let second = training.hold_out_dev().and_then(|smaller| {
            notice(format!(
                "There is no validation (dev) split, so the model is trained once more without {}, to calibrate its \
                 probabilities on them.",
                counted(smaller.dev.len(), "row")
            ));
            self.train(&smaller, options)
        });
        match second {
            Ok(second) => Ok(classifier.calibrated_like(&second)),
            Err(Error::Failed(reason)) => {
                notice(format!("The probabilities are not calibrated: {reason}."));
                Ok(classifier)
            }
            Err(error) => Err(error),
        }
    }

    /// Trains on `training.train`, and tunes hyperparameters on `training.dev`.
    pub fn train(&self, training: &Training, options: &FitOptions) -> Result<Classifier> {
        self.train_in(training, options, &RunContext::for_dataset(options.run.device))
    }

    /// Like [`train`](Self::train), as part of a run that the caller has started.
    pub(super) fn train_in(
        &self,
        training: &Training,
        options: &FitOptions,
        context: &RunContext,
    ) -> Result<Classifier> {
        options.check()?;
        options.metric.check(&training.labels)?;
        let training = self.prepare(training)?;
        let rows: Vec<_> = training.train.iter().chain(training.dev.iter()).collect();
        let fit = self.precomputed(&rows)?.recipe.fit(&training, options, context)?;
        let name = match fit.report.chosen.get("candidate").and_then(Value::as_str) {
            Some(winner) if !self.is_named() => winner.to_owned(),
            _ => self.name(),
        };
        let classifier = Classifier::from_fit(name, &training, fit, context.device);
        if self.is_calibrated(options) { classifier.calibrated_on_dev(&training, options) } else { Ok(classifier) }
    }
}

impl Classifier {
    /// Fits the temperature on the dev rows, and then the threshold if `options` have a target accuracy.
    fn calibrated_on_dev(self, training: &Training, options: &FitOptions) -> Result<Classifier> {
        let dev = training.unseen_dev_rows();
        let texts = dev.texts();
        let true_classes = training.classes_of(&dev);
        // Training has already counted the time to encode these texts, so this has a context of its own.
        let mut answers = self.answers(&texts, &RunContext::for_dataset(self.device))?;
        let calibration = Calibration::fit(&answers.probabilities, &true_classes);
        let threshold = options.target_accuracy.map(|target| {
            answers.calibrate(calibration.as_ref());
            let groups = Groups::of(&dev).of_rows;
            let known = self.known_texts(&texts);
            let trials = (0..dev.len()).filter(|&row| known[row]).map(|row| Trial {
                confidence: answers.confidence(row),
                is_correct: true_classes[row] == Some(answers.classes[row]),
                group: groups[row],
            });
            Threshold::choose(target, trials.collect())
        });
        Ok(Classifier { calibration, threshold, ..self })
    }

    fn calibrated_like(self, other: &Classifier) -> Classifier {
        Classifier { calibration: other.calibration, threshold: other.threshold, ..self }
    }

    /// Trains again on every row of `dataset`, including its test rows, with the hyperparameters that were chosen.
    /// No held-out row is then left, so the result keeps this classifier's temperature and threshold.
    pub fn refit(&self, dataset: &Dataset, options: &FitOptions) -> Result<Classifier> {
        let Some(tuned) = &self.tuned else { bail!("a loaded classifier cannot be trained again") };
        let all_rows = Training::new(dataset.all(), Split::default(), dataset.origin.columns.clone(), dataset.seed)?;
        Ok(tuned.train(&all_rows, options)?.calibrated_like(self))
    }
}
