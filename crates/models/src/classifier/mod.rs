//! A trained model, which can predict, be scored and be saved.

mod accelerate;
mod answers;
mod assessment;
mod continued;
mod decision;
mod display;
mod duration;
mod evaluation;
mod explain;
mod fit;
pub mod job;
mod open;
mod registry;
mod scores;
mod scoring;
mod trained;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use accelerate::{AccelerateOptions, Acceleration};
use answers::{Answers, TEXTS_PER_TASK};
pub use assessment::Kept;
pub use decision::{Decision, ExtraColumns};
pub use explain::Explanation;
use ndarray::{Array2, Axis};
pub use open::{Labels, OpenOptions};
pub use scores::{Prediction, ScoreOptions, Scores};
use sentsh_data::related::{Novelty, Relation, SeenRows};
use sentsh_data::{Split, Tokenizer, Training, tokenizer};
use sentsh_io::options::UsedColumns;
use sentsh_labels::Scale;
use sentsh_runtime::archive::{self, Reader, Writer, field};
use sentsh_runtime::{Device, Digest, Result, cancel, ensure, threads};
use sentsh_statistics::{Calibration, Threshold, argmax};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::fitted::Loader;
use crate::{Fit, Fitted, Model, Report, RunContext};

/// The most texts whose features are in memory at once.
const PREDICTION_BATCH: usize = 1 << 14;

/// A trained model.
#[derive(Clone)]
pub struct Classifier {
    metadata: Arc<Metadata>,
    fitted: Arc<dyn Fitted>,
    device: Device,
    calibration: Option<Calibration>,
    threshold: Option<Threshold>,
    scale: Option<Scale>,
    /// The recipe with the hyperparameters that were chosen on dev. A loaded classifier has none.
    tuned: Option<Model>,
    /// Whether a closure rewrote the training texts.
    rewritten: bool,
    training_rows: TrainingRows,
    /// The rows whose labels trained its vectors, or a classifier that it is built on.
    pretraining_rows: SeenRows,
    origin: Origin,
}

/// Where a classifier comes from.
#[derive(Clone)]
enum Origin {
    /// It was trained on a user's data, so it has the labels of that data.
    Trained,
    /// It was trained on other data. When it is scored, its labels are matched to those of the rows by meaning.
    Published,
    /// The same holds for `ready`, which this model trains.
    Ready(Model),
}

/// The train and dev rows of a classifier, which it is never scored on.
#[derive(Clone)]
enum TrainingRows {
    /// It was trained in this process. The texts are hashed only if it is scored or saved.
    InMemory([Split; 2]),
    /// It was loaded.
    Hashed(SeenRows),
    /// Others have published it, or it was loaded from a file of format 1, which does not record them.
    Unknown,
}

impl TrainingRows {
    fn hashes(&self) -> Option<SeenRows> {
        match self {
            TrainingRows::InMemory(splits) => Some(SeenRows::of(splits)),
            TrainingRows::Hashed(rows) => Some(rows.clone()),
            TrainingRows::Unknown => None,
        }
    }
}

impl fmt::Debug for Classifier {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Classifier").field("name", &self.name()).finish_non_exhaustive()
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Metadata {
    name: String,
    recipe: String,
    labels: Vec<String>,
    #[serde(flatten)]
    columns: UsedColumns,
    #[serde(serialize_with = "Report::serialize_without_timings")]
    report: Report,
    /// If it was trained on a benchmark's own splits, the digest of the benchmark's test split.
    benchmark_test: Option<Digest>,
}

impl Classifier {
    /// A classifier that is not calibrated, and has no recipe to train again.
    fn new(metadata: Metadata, fitted: Arc<dyn Fitted>, training_rows: TrainingRows, device: Device) -> Self {
        Classifier {
            scale: scale_of(&metadata.labels),
            metadata: metadata.into(),
            fitted,
            device,
            calibration: None,
            threshold: None,
            tuned: None,
            rewritten: false,
            training_rows,
            pretraining_rows: SeenRows::default(),
            origin: Origin::Trained,
        }
    }

    fn from_fit(name: String, training: &Training, fit: Fit, device: Device) -> Self {
        let metadata = Metadata {
            name,
            recipe: fit.tuned.recipe.to_string(),
            labels: training.labels.clone(),
            columns: training.columns.clone(),
            report: fit.report,
            benchmark_test: training.benchmark_test,
        };
        let training_rows = if fit.tuned.has_unknown_training_rows() {
            TrainingRows::Unknown
        } else {
            TrainingRows::InMemory([training.train.clone(), training.dev.clone()])
        };
        Classifier {
            tuned: Some(fit.tuned.named(&metadata.name)),
            rewritten: training.train.handling.rewritten,
            pretraining_rows: fit.tuned.pretraining_rows(),
            ..Classifier::new(metadata, fit.fitted.into(), training_rows, device)
        }
    }

    fn has_unknown_training_rows(&self) -> bool {
        matches!(self.training_rows, TrainingRows::Unknown)
    }

    /// The name of its model.
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    /// Its recipe, with the settings that were chosen on dev.
    pub fn recipe(&self) -> &str {
        &self.metadata.recipe
    }

    /// The labels that it can predict, in the order of its probabilities.
    pub fn labels(&self) -> &[String] {
        &self.metadata.labels
    }

    /// The values of its labels, if they are ordered.
    pub fn scale(&self) -> Option<&Scale> {
        self.scale.as_ref()
    }

    /// How its probabilities were calibrated, if they were. Those of a file of format 1 were not.
    pub fn calibration(&self) -> Option<&Calibration> {
        self.calibration.as_ref()
    }

    /// The confidence below which it marks a row for review, if it was trained with a target accuracy.
    pub fn threshold(&self) -> Option<&Threshold> {
        self.threshold.as_ref()
    }

    /// The columns that it was trained on.
    pub fn columns(&self) -> &UsedColumns {
        &self.metadata.columns
    }

    /// What happened in training.
    pub fn report(&self) -> &Report {
        &self.metadata.report
    }

    /// The number of trained parameters.
    pub fn parameters(&self) -> usize {
        self.fitted.parameters()
    }

    /// Roughly how many multiplications its transformers take for each token. It is 0 if it has none.
    #[doc(hidden)]
    pub fn estimate_cost(&self) -> f64 {
        self.fitted.estimate_cost()
    }

    /// How each of `rows` is related to the rows that it has learned from.
    #[doc(hidden)]
    pub fn find_relations(&self, rows: &Split) -> Vec<Relation> {
        self.collect_seen_rows().find_relations(rows)
    }

    /// How much of the vocabulary of `rows` its training texts lack. It is `None` unless it was trained on a user's texts.
    #[doc(hidden)]
    pub fn measure_novelty(&self, rows: &Split) -> Option<Novelty> {
        matches!(self.origin, Origin::Trained).then(|| self.collect_seen_rows().measure_novelty(rows))?
    }

    /// A row for each text, with each label's probability.
    pub fn probabilities(&self, texts: &[&str]) -> Result<Array2<f32>> {
        Ok(self.answers(texts, &RunContext::for_new_texts(self.device))?.probabilities)
    }

    /// Like [`probabilities`](Self::probabilities), for texts that a later run may need again.
    #[doc(hidden)]
    pub fn predict_for_dataset(&self, texts: &[&str]) -> Result<Array2<f32>> {
        Ok(self.answers(texts, &RunContext::for_dataset(self.device))?.probabilities)
    }

    fn answers(&self, texts: &[&str], context: &RunContext) -> Result<Answers> {
        let mut all = Array2::zeros((0, self.labels().len()));
        for texts in texts.chunks(PREDICTION_BATCH) {
            cancel::check()?;
            all.append(Axis(0), self.fitted.probabilities(texts, context)?.view())
                .expect("each row has a value for each class");
        }
        // Weights that have overflowed give NaN, which would otherwise be reported as the first label.
        let valid = all.iter().all(|probability| (0.0..=1.001).contains(probability));
        ensure!(
            valid,
            "the probabilities of {} are not finite numbers. Its weights are damaged or too large, or a layer of your own \
             divides by zero, or takes `ln` or `sqrt` of a number that is too small",
            self.name()
        );
        let mut answers = Answers { classes: all.rows().into_iter().map(argmax).collect(), probabilities: all };
        answers.calibrate(self.calibration());
        Ok(answers)
    }

    /// For each text, whether it has a word that the model knows. A model with no vocabulary knows every word.
    fn known_texts(&self, texts: &[&str]) -> Vec<bool> {
        let has_word = |text: &str| Tokenizer::default().any_word(text, |_| true);
        let is_known = |text: &&str| self.fitted.has_known_word(text).unwrap_or_else(|| has_word(text));
        threads::map(texts.chunks(TEXTS_PER_TASK), |texts| texts.iter().map(is_known).collect::<Vec<_>>()).concat()
    }

    /// Each text's most probable label, and its probability.
    pub fn predict(&self, texts: &[&str]) -> Result<Vec<(&str, f32)>> {
        let answers = self.answers(texts, &RunContext::for_new_texts(self.device))?;
        Ok((0..texts.len()).map(|row| (answers.label(row, self.labels()), answers.confidence(row))).collect())
    }

    /// Writes one file that holds all it needs: tokenizer, labels, vectors, weights, and hashes of its training texts.
    pub fn save(&self, path: &Path) -> Result<()> {
        Classifier::check_extension(path)?;
        let mut writer = Writer::default();
        let content = self.store(&mut writer)?;
        archive::write(path, "classifier", content, &writer)
    }

    /// Fails if the extension of `path` names another format, such as `.onnx`.
    #[doc(hidden)]
    pub fn check_extension(path: &Path) -> Result<()> {
        sentsh_io::input::check_extension(path, "a classifier", &["model", "safetensors", "bin"])
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: &Path) -> Result<Classifier> {
        Classifier::load_on(path, Device::default())
    }

    /// Like [`load`](Self::load), for a classifier that computes on `device`.
    pub fn load_on(path: &Path, device: Device) -> Result<Classifier> {
        ensure!(path.exists(), "{}", sentsh_io::input::missing(path));
        archive::load_with(path, "classifier", |content, reader| Classifier::restore(content, reader, device))
    }

    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        ensure!(
            !self.rewritten,
            "this classifier was trained on texts that dataset.map(..) rewrote, and a file cannot hold that code. Give \
             the model the rule instead: #{{ tokenizer: #{{ replace: [[\"pattern\", \"replacement\"]] }} }}"
        );
        let training_rows = self.training_rows.hashes().map(|rows| rows.write(writer));
        Ok(json!({
            "about": self.metadata,
            "fitted": self.fitted.store(writer)?,
            "calibration": self.calibration,
            "threshold": self.threshold,
            "training_rows": training_rows,
            "labelled_by": self.pretraining_rows.write(writer),
        }))
    }

    fn restore(content: &Value, reader: &Reader, device: Device) -> Result<Self> {
        let metadata: Metadata = field(content, "about")?;
        let mut fitted = content["fitted"].clone();
        tokenizer::add_missing_versions(&mut fitted);
        let fitted = Loader { reader, device, families: registry::FAMILIES }.restore(&fitted)?;
        ensure!(
            fitted.has_classes(metadata.labels.len()),
            "the shape of the weights does not match the number of labels"
        );
        let training_rows = match &content["training_rows"] {
            Value::Null => TrainingRows::Unknown,
            rows => TrainingRows::Hashed(SeenRows::read(rows, reader)?),
        };
        let calibration: Option<Calibration> = field(content, "calibration")?;
        calibration.as_ref().map_or(Ok(()), Calibration::check)?;
        Ok(Classifier {
            calibration,
            threshold: field(content, "threshold")?,
            pretraining_rows: SeenRows::read(&content["labelled_by"], reader)?,
            ..Classifier::new(metadata, fitted.into(), training_rows, device)
        })
    }
}

/// The values of a scale are in its own order, so that must be the order of the probabilities.
fn scale_of(labels: &[String]) -> Option<Scale> {
    Scale::of(labels).filter(|scale| scale.labels() == labels)
}

#[cfg(test)]
mod tests {
    use sentsh_data::Dataset;

    use super::*;
    use crate::ensemble::FittedEnsemble;
    use crate::features::Features;

    #[test]
    fn weights_that_give_no_probabilities_are_an_error() {
        let dataset = Dataset::load("sample-books", &Default::default()).unwrap();
        let bow = Model::logreg(Features::ngrams(Default::default()).unwrap(), Default::default()).unwrap();
        for weight in [f32::NAN, f32::INFINITY, -1.0, 7.0] {
            let whole = bow.fit(&dataset, &Default::default()).unwrap();
            let fit = bow.recipe.fit(
                &dataset.training().unwrap(),
                &Default::default(),
                &RunContext::for_dataset(Device::Cpu),
            );
            let fitted = FittedEnsemble { members: vec![fit.unwrap().fitted], weights: vec![weight] };
            let message = Classifier { fitted: Arc::new(fitted), ..whole }.predict(&["fine"]).unwrap_err().to_string();
            assert!(message.contains("damaged or too large"), "{message}");
        }
    }
}
