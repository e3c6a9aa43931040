//! The record of an experiment. Saved as JSON, it holds all that a report needs.

use std::path::Path;

use sentsh_compute::device::{Hardware, Work};
use sentsh_data::corpus::Source;
use sentsh_data::{Slicing, Split, Training};
use sentsh_io::input::Input;
use sentsh_labels::Scale;
use sentsh_models::{Epoch, Model, Prediction, Published};
use sentsh_runtime::error::unknown;
use sentsh_runtime::limits::MAX_LABELS;
use sentsh_runtime::{Context, Digest, Result, RunSettings, ensure, failure, notice};
use sentsh_statistics::Metric;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::column::merge_notes;

/// The newest format of saved results that this release reads, and the one it writes.
const FORMAT: u32 = 3;

/// Every run of some models on some datasets.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Results {
    format: u32,
    /// The metric that selects and ranks models.
    pub metric: Metric,
    /// How the runs were made: one entry for each experiment that went into these results.
    pub provenance: Vec<Provenance>,
    /// The table's rows.
    pub models: Vec<ModelInfo>,
    /// The table's columns.
    pub datasets: Vec<DatasetInfo>,
    /// The cells that have no runs, and why.
    pub failures: Vec<Failure>,
    /// One entry for each trained model and test split.
    pub runs: Vec<Run>,
    /// The settings of the experiment. Results that were loaded from a file have the default ones.
    #[serde(skip)]
    pub(crate) run_settings: RunSettings,
}

/// How runs were made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    /// The version of sentsh.
    pub version: String,
    /// The hash of its source code.
    pub source: String,
    /// The seed of the first run, and of every other random choice.
    pub seed: u64,
    /// The device that was used.
    pub device: String,
    /// The experiment's options.
    pub settings: Value,
}

/// A model of the table.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ModelInfo {
    /// Its name, which no other row has.
    pub name: String,
    /// Its recipe, as a script would write it.
    pub recipe: String,
    /// The digest of the recipe and of all that it uses.
    pub hash: Digest,
    /// The row of the paper's table that it reproduces.
    pub published: Option<Published>,
    /// The dimension of its word vectors.
    pub dim: Option<usize>,
    /// What its vectors were made from.
    pub sources: Vec<Source>,
    /// Whether it came already trained, on rows that are not known and may include the test rows.
    #[serde(default)]
    pub unknown_training_rows: bool,
    /// The model itself, unless these results were loaded from a file.
    #[serde(skip)]
    pub model: Option<Model>,
}

/// A test set of the table.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DatasetInfo {
    /// Its name, which no other column has.
    pub name: String,
    /// The name of the benchmark, if its rows were scored exactly as published.
    pub benchmark: Option<String>,
    /// The digest of all its rows.
    pub hash: Digest,
    /// The digest of the dataset before it was divided into folds.
    pub source_hash: Option<Digest>,
    /// The digest of its test rows, unless it was cross-validated. Columns that share it differ only in training.
    pub test_hash: Option<Digest>,
    /// The digest of the ids of the scored rows, which a script's rewriting does not change.
    pub scored_rows_hash: Option<Digest>,
    /// Whether each run was trained on another sample of the train split, as in a learning curve.
    #[serde(default)]
    pub is_resampled: bool,
    /// The sizes of train, dev and test. With folds, those of the first fold.
    pub sizes: [usize; 3],
    /// Its labels, in order.
    pub labels: Vec<String>,
    /// The number of folds, if it was cross-validated.
    pub folds: Option<usize>,
    /// Where models were trained and where they were tested, in a transfer experiment.
    pub transfer: Option<Transfer>,
    /// The accuracy of the best constant prediction on the scored rows.
    pub baseline_accuracy: f64,
    /// The best macro-F1 of a constant.
    pub baseline_macro_f1: f64,
    /// The best macro recall of a constant.
    pub baseline_macro_recall: Option<f64>,
    /// The lowest mean absolute error of a constant, if the labels are ordered.
    pub baseline_mae: Option<f64>,
    /// The true label of each scored row. With folds, those of one fold after another.
    pub gold: Vec<String>,
    /// The group of each row in `gold`, unless all are independent. Intervals and tests count each group once.
    pub groups: Option<Vec<u32>>,
    /// The slices of the rows in `gold`, for each column that the option `by` names.
    #[serde(default)]
    pub slicings: Vec<Slicing>,
    /// How many test rows were not scored, because they are copies of rows that trained the models or their vectors.
    #[serde(default)]
    pub left_out: usize,
    /// How many duplicates of training rows were scored, because of the option `score_all`.
    #[serde(default)]
    pub duplicates_scored: usize,
    /// How many other scored rows are related to training rows, in splits that the user gave.
    #[serde(default)]
    pub related_scored: usize,
    /// The indices in `gold` of the near-copies of training rows among those.
    #[serde(default)]
    pub near_copies: Vec<usize>,
    /// The training data of each fold, unless these results were loaded from a file.
    #[serde(skip)]
    pub(super) trainings: Vec<Training>,
    /// The scored rows of each fold. They are never saved, because a results file must not disclose all test texts.
    #[serde(skip)]
    pub(super) tests: Vec<Split>,
}

impl DatasetInfo {
    /// The values of its labels, if they are ordered.
    pub fn scale(&self) -> Option<Scale> {
        Scale::of(&self.labels)
    }
}

/// One pair of a transfer experiment.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Transfer {
    /// The dataset that was trained on.
    pub source: String,
    /// The dataset that was tested on.
    pub target: String,
    /// How many test rows were left out, because they duplicate the source's train or dev rows.
    pub left_out: usize,
}

/// One trained model on one test split.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    /// The model's name.
    pub model: String,
    /// The dataset's name.
    pub dataset: String,
    /// The run's seed.
    pub seed: u64,
    /// Which fold was tested, from 1.
    pub fold: Option<usize>,
    /// The fraction of test rows that are correct.
    pub accuracy: f64,
    /// The mean of the labels' F1 on test.
    pub macro_f1: f64,
    /// The accuracy on dev.
    pub dev_accuracy: Option<f64>,
    /// The score on dev, in [`Results::metric`]. For the mean absolute error, it is minus the error.
    pub dev_score: Option<f64>,
    /// The time that training took, in seconds.
    pub seconds: f64,
    /// The time that predicting the test rows took.
    pub predict_seconds: f64,
    /// The settings that were chosen on dev.
    pub chosen: Map<String, Value>,
    /// A network's epochs.
    pub history: Vec<Epoch>,
    /// The most confident wrong predictions.
    pub mistakes: Vec<Prediction>,
    /// The predicted label of each test row.
    pub predictions: Vec<String>,
    /// The confidence of each prediction, to four decimals. Another system's predictions have none.
    #[serde(default)]
    pub confidences: Vec<f32>,
}

/// Why a cell is empty.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// The model's name.
    pub model: String,
    /// The dataset's name.
    pub dataset: String,
    /// The seed of the run that failed.
    pub seed: u64,
    /// What went wrong.
    pub error: String,
}

impl Failure {
    /// Whether it has the model, the dataset and the seed of `run`.
    pub(super) fn is_of(&self, run: &Run) -> bool {
        (&self.model, &self.dataset, self.seed) == (&run.model, &run.dataset, run.seed)
    }
}

/// The first of `name`, `name (2)`, `name (3)` and so on that is not taken.
pub(super) fn unique_name<'a>(name: &str, taken: impl Iterator<Item = &'a String> + Clone) -> String {
    let candidates = (1..).map(|number| if number == 1 { name.to_owned() } else { format!("{name} ({number})") });
    candidates.into_iter().find(|name| !taken.clone().any(|other| other == name)).expect("some number is free")
}

/// The items in order, without duplicates. This takes quadratic time, so it is only for short lists.
pub(super) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

impl Results {
    /// A table with no runs yet.
    pub(super) fn new(
        models: &[Model],
        datasets: Vec<DatasetInfo>,
        metric: Metric,
        options: &impl Serialize,
        run_settings: RunSettings,
    ) -> Result<Self> {
        for dataset in &datasets {
            metric.check(&dataset.labels).context(&dataset.name)?;
        }
        let provenance = Provenance {
            version: env!("CARGO_PKG_VERSION").into(),
            source: sentsh_models::SOURCE_HASH[..16].into(),
            seed: run_settings.seed,
            device: run_settings.device.description(models.iter().map(Model::work).max().unwrap_or(Work::Light)),
            settings: serde_json::to_value(options)?,
        };
        let mut rows: Vec<ModelInfo> = Vec::new();
        for model in models {
            let vectors: Vec<_> = model.vectors().into_iter().map(|(vectors, _)| vectors).collect();
            let sources = distinct(vectors.iter().flat_map(|vectors| vectors.origins()));
            rows.push(ModelInfo {
                name: unique_name(&model.name(), rows.iter().map(|row| &row.name)),
                recipe: model.recipe.to_string(),
                hash: model.digest(),
                published: model.published.clone(),
                dim: vectors.first().map(|vectors| vectors.dim()),
                sources,
                unknown_training_rows: model.has_unknown_training_rows(),
                model: Some(model.clone()),
            });
        }
        let results = Results {
            format: FORMAT,
            metric,
            provenance: vec![provenance],
            models: rows,
            datasets,
            failures: Vec::new(),
            runs: Vec::new(),
            run_settings,
        };
        merge_notes(&results.datasets, DatasetInfo::leakage_notes).into_iter().for_each(notice);
        Ok(results)
    }

    /// Reads results that were saved as JSON.
    pub fn load(path: &Path) -> Result<Results> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let read = |text: &str| {
            let not_results = |error: serde_json::Error| {
                failure!(
                    "this is not a results file that sentsh saved as .json (see line {}, column {})",
                    error.line(),
                    error.column()
                )
            };
            let Versioned { format } = serde_json::from_str(text).map_err(not_results)?;
            ensure!(
                format <= FORMAT,
                "these results have format {format}; upgrade sentsh, because this version reads formats up to {FORMAT}"
            );
            let mut results = Results { format: FORMAT, ..serde_json::from_str(text).map_err(not_results)? };
            results.check()?;
            // Formats 1 and 2 have the scores of the most common training label instead.
            results.datasets.iter_mut().for_each(DatasetInfo::compute_baselines);
            Ok::<_, sentsh_runtime::Error>(results)
        };
        read(&Input::only_under(path)?.read_to_string(Some(encoding_rs::UTF_8))?).in_file(path)
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.models.is_empty() && !self.datasets.is_empty(), "there are no models or no datasets");
        ensure!(self.datasets.iter().all(|dataset| !dataset.gold.is_empty()), "a dataset has no test rows");
        for dataset in &self.datasets {
            let groups_fit = dataset.groups.as_ref().is_none_or(|groups| groups.len() == dataset.gold.len());
            ensure!(groups_fit, "{} does not have one group for each test row", dataset.name);
            let slices_fit = dataset.slicings.iter().all(|slicing| slicing.fits(dataset.gold.len()));
            ensure!(slices_fit, "{} does not have one slice for each test row", dataset.name);
            let near_copies = &dataset.near_copies;
            let near_copies_fit =
                near_copies.is_sorted_by(|a, b| a < b) && near_copies.last() < Some(&dataset.gold.len());
            ensure!(near_copies_fit, "`near_copies` of {} are not ascending indices of its test rows", dataset.name);
            let count_fits = dataset.gold.len().checked_add(dataset.left_out).is_some();
            ensure!(count_fits, "{} has an impossible number of rows that were left out", dataset.name);
            self.metric.check(&dataset.labels)?;
            let runs = self.runs.iter().filter(|run| run.dataset == dataset.name);
            let labels: foldhash::HashSet<_> = runs.flat_map(|run| &run.predictions).chain(&dataset.gold).collect();
            // Datasets can be joined, so a column may have more labels than the limit for one dataset.
            let labels = labels.len().max(dataset.labels.len());
            ensure!(labels <= 4 * MAX_LABELS, "{} has {labels} different labels, which is too many", dataset.name);
        }
        for run in &self.runs {
            self.model(&run.model)?;
            ensure!(run.fold != Some(0), "folds are numbered from 1");
            let are_probabilities = run.confidences.iter().all(|confidence| (0.0..=1.0).contains(confidence));
            ensure!(are_probabilities, "{} has a confidence that is not from 0 to 1", run.model);
            let rows = self.dataset(&run.dataset)?.gold.len();
            let folds = self.runs_of(&run.model, &run.dataset).filter(|other| other.seed == run.seed);
            let predicted: usize = folds.map(|run| run.predictions.len()).sum();
            ensure!(
                predicted == rows,
                "{} has {predicted} predictions for the {rows} rows of {}",
                run.model,
                run.dataset
            );
        }
        Ok(())
    }

    /// Whether these are the results of one shard, which has run only a part of the table.
    pub fn is_shard(&self) -> bool {
        self.run_settings.shard.is_some()
    }

    /// The model called `name`.
    pub fn model(&self, name: &str) -> Result<&ModelInfo> {
        let names = || self.models.iter().map(|model| &model.name);
        self.models.iter().find(|model| model.name == name).ok_or_else(|| unknown("model", name, names()))
    }

    /// The dataset called `name`.
    pub fn dataset(&self, name: &str) -> Result<&DatasetInfo> {
        let names = || self.datasets.iter().map(|dataset| &dataset.name);
        self.datasets.iter().find(|dataset| dataset.name == name).ok_or_else(|| unknown("dataset", name, names()))
    }

    /// The runs of one cell, by seed and then by fold.
    pub fn runs_of<'a>(&'a self, model: &'a str, dataset: &'a str) -> impl Iterator<Item = &'a Run> {
        self.runs.iter().filter(move |run| run.model == model && run.dataset == dataset)
    }

    /// The first failure in a cell.
    pub fn failure(&self, model: &str, dataset: &str) -> Option<&Failure> {
        self.failures.iter().find(|failure| failure.model == model && failure.dataset == dataset)
    }

    /// Whether these are the paper's models on its benchmarks. Only then does a report use the paper's rule for wins.
    pub fn reproduces_paper(&self) -> bool {
        self.models.iter().any(|model| model.published.is_some())
            && self.datasets.iter().all(|dataset| dataset.benchmark.is_some())
    }

    /// What the models' vectors were made from.
    pub fn sources(&self) -> Vec<&Source> {
        distinct(self.models.iter().flat_map(|model| &model.sources))
    }
}
