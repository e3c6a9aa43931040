//! Every model on every dataset.

use schemars::JsonSchema;
use sentsh_data::{Dataset, SliceBy, Slicing, Split};
use sentsh_models::Model;
use sentsh_models::job::Task;
use sentsh_runtime::options::within;
use sentsh_runtime::{Context, Options, Result, RunSettings, ensure};
use sentsh_statistics::Metric;
use serde::{Deserialize, Serialize};

use super::column::Column;
use super::results::unique_name;
use super::{DatasetInfo, Results, schedule};

/// The options of [`compare`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CompareOptions {
    /// How many seeds each network is trained with. A model that does not depend on the seed runs once.
    pub runs: usize,
    /// Cross-validates on all rows with this many folds, in place of the dataset's own splits.
    pub folds: Option<usize>,
    /// The metric that chooses settings and ranks models: "accuracy", "macro_f1", "macro_recall" or "mae".
    pub metric: Metric,
    /// Also scores each slice of the test rows: by a column, "length", "negation" or "label", or by each of an array.
    /// "tags:split=;" splits the column `tags` at each `;`, and counts a row under each of its tags.
    pub by: Option<SliceBy>,
    /// The seed of the first run, the device and the shard. Scripts get them from the command line.
    #[serde(skip)]
    pub run: RunSettings,
}

impl Default for CompareOptions {
    fn default() -> Self {
        CompareOptions { runs: 1, folds: None, metric: Metric::Accuracy, by: None, run: RunSettings::default() }
    }
}

impl Options for CompareOptions {
    fn check(&self) -> Result<()> {
        within("runs", self.runs, 1..=1000)?;
        self.folds.map_or(Ok(()), |folds| within("folds", folds, 2..=100))
    }
}

/// Trains and tests each model on each dataset. A run that fails is recorded in the results, and the others go on.
pub fn compare(models: &[Model], datasets: &[Dataset], options: &CompareOptions) -> Result<Results> {
    options.check()?;
    ensure!(!models.is_empty() && !datasets.is_empty(), "compare needs at least one model and one dataset");
    let models = &Model::all_precomputed(models, datasets)?[..];
    let mut columns: Vec<DatasetInfo> = Vec::new();
    let mut tasks = Vec::new();
    for (position, dataset) in datasets.iter().enumerate() {
        let folds = match options.folds {
            Some(count) => dataset.folds(count)?,
            None => vec![dataset.clone()],
        };
        ensure!(!folds[0].test.is_empty(), "{} has no test rows: give it a `split`, or use `folds`", dataset.name);
        let name = unique_name(&dataset.name, columns.iter().map(|column| &column.name));
        let Column { info, tests } = Column::new(name, &folds, models)?;
        let slicings = options.by.as_ref().map_or(Ok(Vec::new()), |by| slicings(by, dataset, &tests))?;
        columns.push(DatasetInfo { folds: options.folds, source_hash: Some(dataset.digest()), slicings, ..info });
        for ((fold, test), number) in folds.iter().zip(tests).zip(1..) {
            tasks.push(Task::new(fold, vec![(position, test)], options.folds.map(|_| number)));
        }
        for model in models {
            model.advise(dataset, options.run.device);
        }
    }
    let results = Results::new(models, columns, options.metric, options, options.run)?;
    schedule::fill(results, models, &tasks, options.runs)
}

/// The slices of a dataset's scored rows. `tests` has those of each fold.
fn slicings(by: &SliceBy, dataset: &Dataset, tests: &[Split]) -> Result<Vec<Slicing>> {
    let scored: Split = tests.iter().flat_map(|test| test.iter().cloned()).collect();
    by.names().into_iter().map(|by| Slicing::new(&scored, by, &dataset.origin.columns).context(&dataset.name)).collect()
}
