//! One run: trains a model, tests it, and keeps the outcome in the cache.

use std::panic::{AssertUnwindSafe, catch_unwind};

use sentsh_compute::device::Hardware;
use sentsh_data::{Dataset, Split, Training};
use sentsh_labels::label;
use sentsh_runtime::archive::StoredAsJson;
use sentsh_runtime::{Device, Result, cache, cancel, failure};
use sentsh_statistics::Metric;
use serde::{Deserialize, Serialize};

use crate::{DataSize, ExternalPredictions, FitKind, FitOptions, Model, Prediction, Report, RunContext};

/// How many of its most confident mistakes a run keeps.
const MISTAKES_KEPT: usize = 5;

/// The data that models are trained on, and the rows that each is then tested on.
pub struct Task {
    /// If this is an error, the task's cells fail with it, and the other tasks still run.
    training: Result<Training>,
    size: DataSize,
    /// Each test split, with the index of its column in the table.
    pub tests: Vec<(usize, Split)>,
    /// Which fold this is, counted from 1.
    pub fold: Option<usize>,
    /// The seed of its only run, unless it has all runs of the experiment.
    pub seed: Option<u64>,
    /// If there are no training rows, the test rows. Only a model that learns nothing gets them, to match their labels.
    test_only: Option<Result<Training>>,
}

impl Task {
    pub fn new(dataset: &Dataset, tests: Vec<(usize, Split)>, fold: Option<usize>) -> Task {
        let training = dataset.training();
        let size = training.as_ref().map(DataSize::of).unwrap_or_default();
        let test_only = dataset
            .train
            .is_empty()
            .then(|| dataset.with_splits([dataset.test.clone(), Split::default(), Split::default()]).training());
        Task { training, size, tests, fold, seed: None, test_only }
    }

    pub fn with_seed(self, seed: u64) -> Task {
        Task { seed: Some(seed), ..self }
    }

    /// The data that `model` is trained on.
    ///
    /// The candidates of a `best_of` are separate jobs, so the dev split that compares them is made here. Other models
    /// still get all training rows, because a model's score must not depend on which other models are in the table.
    pub fn training_for(&self, model: &Model) -> Result<Training> {
        let is_pretrained = matches!(model.recipe.properties().fit_kind, FitKind::Pretrained { .. });
        let training = self.test_only.as_ref().filter(|_| is_pretrained).unwrap_or(&self.training).clone()?;
        if model.is_search() { model.prepare(&training) } else { Ok(training) }
    }
}

/// One model, one task and one seed.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub model: &'a Model,
    pub task: &'a Task,
    pub training: &'a Result<Training>,
    pub seed: u64,
    pub metric: Metric,
    pub device: Device,
}

/// The result of a job.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub report: Report,
    /// The training time.
    pub seconds: f64,
    /// One for each of the task's test splits.
    pub tests: Vec<TestOutcome>,
}

/// The predictions for one test split.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TestOutcome {
    pub predictions: Vec<String>,
    pub confidences: Vec<f32>,
    pub mistakes: Vec<Prediction>,
    /// The prediction time.
    pub seconds: f64,
}

impl StoredAsJson for Outcome {}

impl Job<'_> {
    /// A rough measure of the work, good only for sorting jobs and for dividing them between shards.
    pub fn cost(&self) -> u64 {
        let Ok(training) = self.training else { return 1 };
        let sampled_bytes: usize = training.train.iter().step_by(16).map(|row| row.text.len() + 10).sum();
        1 + (self.model.recipe.properties().cost * sampled_bytes as f64 / 1e4) as u64
    }

    /// Roughly how many bytes of memory it needs.
    pub fn estimated_memory(&self) -> usize {
        self.model.recipe.estimated_memory(&self.task.size)
    }

    fn cache_entry(&self, training: &Training) -> cache::Entry {
        let tests: Vec<_> = self.task.tests.iter().map(|(_, rows)| rows.digest()).collect();
        let device = self.device.description(self.model.work());
        let inputs = (self.model, training.digest(), tests, self.seed, self.metric, device);
        cache::Entry::new("run", crate::SOURCE_HASH, &inputs)
    }

    /// The outcome, if the cache has it.
    pub fn cached(&self) -> Option<Outcome> {
        self.cache_entry(self.training.as_ref().ok()?).get()
    }

    /// The outcome, from the cache or computed now.
    pub fn run(&self) -> Result<Outcome> {
        cancel::check()?;
        if let Some(external) = self.model.recipe.external_predictions() {
            return self.look_up(external);
        }
        let training = self.training.as_ref().map_err(Clone::clone)?;
        self.cache_entry(training).get_or(|| {
            // A panic fails this run only.
            catch_unwind(AssertUnwindSafe(|| self.train_and_test(training)))
                .unwrap_or_else(|_| Err(failure!("a bug in sentsh stopped this run")))
        })
    }

    fn train_and_test(&self, training: &Training) -> Result<Outcome> {
        let options = FitOptions { seed: Some(self.seed), metric: self.metric, ..Default::default() };
        let context = RunContext::for_dataset(self.device);
        let (classifier, seconds) = context.timed(|| self.model.train_in(training, &options, &context))?;
        let mut tests = Vec::new();
        for (_, rows) in &self.task.tests {
            let (scores, seconds) = context.timed(|| classifier.score_unchecked(rows, &context))?;
            let predictions = scores.rows.iter().map(|row| row.predicted.clone()).collect();
            // Rounding keeps results files small.
            let confidences = scores.rows.iter().map(|row| (row.confidence * 1e4).round() / 1e4).collect();
            tests.push(TestOutcome { predictions, confidences, mistakes: scores.mistakes(MISTAKES_KEPT), seconds });
        }
        Ok(Outcome { report: classifier.report().clone(), seconds, tests })
    }

    /// The outcome of a model that is not trained, because it already holds its predictions.
    fn look_up(&self, external: &dyn ExternalPredictions) -> Result<Outcome> {
        let mut tests = Vec::new();
        for (_, rows) in &self.task.tests {
            let train = self.training.as_ref().map(|training| training.train.clone()).unwrap_or_default();
            let labels = label::ordered(rows.iter().chain(train.iter()));
            let answers = external.labels_for(rows, &labels, &train, self.seed)?;
            tests.push(TestOutcome { predictions: answers.labels, seconds: answers.seconds, ..Default::default() });
        }
        Ok(Outcome { report: Report::default(), seconds: 0.0, tests })
    }
}
