//! Scores models by the number of training rows.

use schemars::JsonSchema;
use sentsh_data::Dataset;
use sentsh_models::Model;
use sentsh_models::job::Task;
use sentsh_runtime::options::within;
use sentsh_runtime::{Context, Digest, Options, Result, RunSettings, ensure};
use sentsh_statistics::Metric;
use serde::{Deserialize, Serialize};

use super::column::Column;
use super::results::distinct;
use super::{DatasetInfo, Results, schedule};

/// The options of [`learning_curve`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LearningCurveOptions {
    /// How many samples of each size are drawn. Each has its own seed, which also trains the networks.
    pub runs: usize,
    /// The metric that chooses settings and ranks models: "accuracy", "macro_f1", "macro_recall" or "mae".
    pub metric: Metric,
    /// The seed of the first run, the device and the shard. Scripts get them from the command line.
    #[serde(skip)]
    pub run: RunSettings,
}

impl Default for LearningCurveOptions {
    fn default() -> Self {
        LearningCurveOptions { runs: 5, metric: Metric::Accuracy, run: RunSettings::default() }
    }
}

impl Options for LearningCurveOptions {
    fn check(&self) -> Result<()> {
        within("runs", self.runs, 2..=1000)
    }
}

/// Trains each model on samples of the train split, and tests all on the same rows. Each of `sizes` is a column with a
/// name such as `30 rows`. A size that reaches the whole split is a column with the dataset's name.
pub fn learning_curve(
    models: &[Model],
    dataset: &Dataset,
    sizes: &[usize],
    options: &LearningCurveOptions,
) -> Result<Results> {
    options.check()?;
    ensure!(!models.is_empty() && !sizes.is_empty(), "learning_curve needs at least one model and one size");
    sizes.iter().try_for_each(|&size| within("sizes", size, 2..=usize::MAX))?;
    ensure!(!dataset.test.is_empty(), "{} has no test rows: give it a `split`", dataset.name);
    let datasets = std::slice::from_ref(dataset);
    let models = &Model::all_precomputed(models, datasets)?[..];
    let Column { info, tests } = Column::new(dataset.name.clone(), datasets, models)?;
    // Every sample is tuned on the dev rows that suit the whole train split.
    let dataset = Dataset { dev: dataset.training().context(&dataset.name)?.dev, ..dataset.clone() };
    let mut columns = Vec::new();
    let mut tasks = Vec::new();
    for size in distinct(sizes.iter().map(|&size| size.min(dataset.train.len()))) {
        let tests = vec![(columns.len(), tests[0].clone())];
        if size == dataset.train.len() {
            tasks.push(Task::new(&dataset, tests, None));
            columns.push(info.clone());
            continue;
        }
        let seeds = (0..options.runs as u64).map(|run| options.run.seed.wrapping_add(run));
        tasks.extend(
            seeds.map(|seed| Task::new(&dataset.sample_with_seed(size, seed), tests.clone(), None).with_seed(seed)),
        );
        columns.push(DatasetInfo {
            name: format!("{size} rows"),
            benchmark: None,
            hash: Digest::of(&(info.hash, size)),
            sizes: [size, info.sizes[1], info.sizes[2]],
            is_resampled: true,
            trainings: vec![dataset.sample_with_seed(size, options.run.seed).training()?],
            ..info.clone()
        });
    }
    models.iter().for_each(|model| model.advise(&dataset, options.run.device));
    let results = Results::new(models, columns, options.metric, options, options.run)?;
    schedule::fill(results, models, &tasks, options.runs)
}
