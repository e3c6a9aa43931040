//! Trains on each dataset and tests on every one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use sentsh_data::Dataset;
use sentsh_labels::label;
use sentsh_models::Model;
use sentsh_models::job::Task;
use sentsh_runtime::options::within;
use sentsh_runtime::text::{counted, list};
use sentsh_runtime::{Options, Result, RunSettings, bail, ensure, notice};
use sentsh_statistics::Metric;
use serde::{Deserialize, Serialize};

use super::column::Column;
use super::results::{distinct, unique_name};
use super::{DatasetInfo, Results, Transfer, schedule};

/// The options of [`transfer`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TransferOptions {
    /// How many seeds each network is trained with. A model that does not depend on the seed runs once.
    pub runs: usize,
    /// The metric that chooses settings and ranks models: "accuracy", "macro_f1", "macro_recall" or "mae".
    pub metric: Metric,
    /// The seed of the first run, the device and the shard. Scripts get them from the command line.
    #[serde(skip)]
    pub run: RunSettings,
}

impl Default for TransferOptions {
    fn default() -> Self {
        TransferOptions { runs: 1, metric: Metric::Accuracy, run: RunSettings::default() }
    }
}

impl Options for TransferOptions {
    fn check(&self) -> Result<()> {
        within("runs", self.runs, 1..=1000)
    }
}

impl Transfer {
    /// The name of the column for training on `source` and testing on `target`.
    pub fn column(source: &str, target: &str) -> String {
        format!("{source} → {target}")
    }
}

impl Results {
    /// The sources and targets of a transfer experiment, if every column belongs to one.
    pub fn transfer_axes(&self) -> Option<[Vec<&str>; 2]> {
        let pairs = self.datasets.iter().map(|dataset| dataset.transfer.as_ref()).collect::<Option<Vec<_>>>()?;
        let sources = distinct(pairs.iter().map(|pair| pair.source.as_str()));
        let targets = distinct(pairs.iter().map(|pair| pair.target.as_str()));
        Some([sources, targets])
    }

    /// The name of each dataset that was trained on, with the index of its first column.
    pub fn training_sets(&self) -> Vec<(&str, usize)> {
        let mut training_sets = Vec::new();
        for (column, dataset) in self.datasets.iter().enumerate() {
            let name = dataset.transfer.as_ref().map_or(&dataset.name, |pair| &pair.source);
            training_sets.push((name.as_str(), column));
        }
        training_sets.dedup_by_key(|(name, _)| *name);
        training_sets
    }

    /// The position of the column for training on `source` and testing on `target`.
    pub fn transfer_column(&self, source: &str, target: &str) -> Option<usize> {
        self.datasets
            .iter()
            .position(|dataset| dataset.transfer.iter().any(|pair| pair.source == source && pair.target == target))
    }
}

/// Trains each model on each dataset and tests it on all, over the labels that all share.
/// Test rows that duplicate the source's train or dev rows are left out.
pub fn transfer(models: &[Model], datasets: &[Dataset], options: &TransferOptions) -> Result<Results> {
    options.check()?;
    ensure!(!models.is_empty() && datasets.len() >= 2, "transfer needs at least one model and two datasets");
    let datasets = with_shared_labels(datasets)?;
    let models = &Model::all_precomputed(models, &datasets)?[..];
    let mut columns = Vec::new();
    let mut tasks = Vec::new();
    for source in &datasets {
        let mut tests = Vec::new();
        for target in &datasets {
            let name = Transfer::column(&source.name, &target.name);
            ensure!(!target.test.is_empty(), "{} has no test rows: give it a `split`", target.name);
            let pair = source.with_splits([source.train.clone(), source.dev.clone(), target.test.clone()]);
            let mut column = Column::new(name, &[pair], models)?;
            let left_out = column.info.left_out;
            let transfer = Transfer { source: source.name.clone(), target: target.name.clone(), left_out };
            tests.push((columns.len(), column.tests.remove(0)));
            columns.push(DatasetInfo { transfer: Some(transfer), ..column.info });
        }
        tasks.push(Task::new(source, tests, None));
        for model in models {
            model.advise(source, options.run.device);
        }
    }
    let results = Results::new(models, columns, options.metric, options, options.run)?;
    schedule::fill(results, models, &tasks, options.runs)
}

/// The datasets with only the labels that they all share, and with unique names.
fn with_shared_labels(datasets: &[Dataset]) -> Result<Vec<Dataset>> {
    let labels: Vec<Vec<String>> = datasets.iter().map(Dataset::labels).collect();
    let names = comparable_names(&labels);
    let is_shared = |name: &&str| names.iter().all(|of_dataset| of_dataset.contains(&Some(*name)));
    if label::sorted(names[0].iter().flatten().copied().filter(is_shared)).len() < 2 {
        let describe = |dataset: &Dataset| format!("{} has {}", dataset.name, list(&dataset.labels(), 8));
        let descriptions: Vec<String> = datasets.iter().map(describe).collect();
        bail!("the datasets share fewer than two labels, so relabel them: {}", descriptions.join("; "));
    }

    let mut reduced: Vec<Dataset> = Vec::new();
    for (index, dataset) in datasets.iter().enumerate() {
        let mut changes = BTreeMap::new();
        let mut descriptions = Vec::new();
        for (old, new) in labels[index].iter().zip(&names[index]) {
            let new = new.filter(is_shared);
            match new {
                Some(new) if new == old => continue,
                Some(new) => descriptions.push(format!("`{old}` becomes `{new}`")),
                None => descriptions.push(format!("`{old}` is left out")),
            }
            changes.insert(old.clone(), new.map(String::from));
        }
        let relabelled = dataset.relabel(&changes)?;
        if !changes.is_empty() {
            let dropped = counted(dataset.rows().count() - relabelled.rows().count(), "row");
            notice(format!("{}: for transfer, {} ({dropped} left out).", dataset.name, descriptions.join(", ")));
        }
        reduced.push(relabelled.named(&unique_name(&dataset.name, reduced.iter().map(|dataset| &dataset.name))));
    }
    Ok(reduced)
}

/// For each label of each dataset, the name under which it is matched with the labels of the other datasets.
///
/// If the datasets have different sentiment labels, that name is the polarity: negative, neutral or positive, or `None`
/// for a label that has none. Otherwise it is the label itself.
fn comparable_names(labels: &[Vec<String>]) -> Vec<Vec<Option<&str>>> {
    let differ = labels.iter().any(|of_dataset| *of_dataset != labels[0]);
    let polarities: Option<Vec<_>> = labels.iter().map(|of_dataset| label::polarities(of_dataset)).collect();
    match polarities {
        Some(polarities) if differ => {
            let get_name = |sign: &Option<i8>| Some(["negative", "neutral", "positive"][((*sign)? + 1) as usize]);
            polarities.iter().map(|signs| signs.iter().map(get_name).collect()).collect()
        }
        _ => labels.iter().map(|of_dataset| of_dataset.iter().map(|label| Some(label.as_str())).collect()).collect(),
    }
}
