//! Joins the results of two experiments.

use std::collections::BTreeMap;

use sentsh_runtime::{Result, ensure};

use super::results::unique_name;
use super::{DatasetInfo, Failure, ModelInfo, Results, Run};

impl Results {
    /// Joins two tables. Rows or columns with the same name are merged if their content is the same, and renamed if not.
    pub fn concat(&self, other: &Results) -> Result<Results> {
        ensure!(
            self.metric == other.metric,
            "results that are ranked by {} cannot be added to results that are ranked by {}",
            other.metric,
            self.metric
        );
        let mut both = self.clone();
        both.run_settings.shard = self.run_settings.shard.or(other.run_settings.shard);
        let mut model_names = BTreeMap::new();
        for model in &other.models {
            let is_same = |known: &ModelInfo| known.hash == model.hash && has_base_name(&known.name, &model.name);
            let index = self.models.iter().position(is_same).unwrap_or_else(|| {
                let name = unique_name(&model.name, both.models.iter().map(|known| &known.name));
                both.models.push(ModelInfo { name, ..model.clone() });
                both.models.len() - 1
            });
            model_names.insert(&model.name, both.models[index].name.clone());
        }
        let mut dataset_names = BTreeMap::new();
        for dataset in &other.datasets {
            // The same dataset may have had different rows left out, or been grouped differently.
            let is_same = |known: &DatasetInfo| {
                (known.hash, &known.gold, &known.groups) == (dataset.hash, &dataset.gold, &dataset.groups)
                    && has_base_name(&known.name, &dataset.name)
            };
            let index = self.datasets.iter().position(is_same).unwrap_or_else(|| {
                let name = unique_name(&dataset.name, both.datasets.iter().map(|known| &known.name));
                both.datasets.push(DatasetInfo { name, ..dataset.clone() });
                both.datasets.len() - 1
            });
            let merged = &mut both.datasets[index];
            if merged.tests.is_empty() && merged.scored_rows_hash == dataset.scored_rows_hash {
                merged.tests = dataset.tests.clone();
            }
            for slicing in &dataset.slicings {
                if merged.slicings.iter().all(|known| known.by != slicing.by) {
                    merged.slicings.push(slicing.clone());
                }
            }
            dataset_names.insert(&dataset.name, merged.name.clone());
        }
        let renamed = |names: &BTreeMap<&String, String>, old: &String| names.get(old).unwrap_or(old).clone();
        for run in &other.runs {
            let run = Run {
                model: renamed(&model_names, &run.model),
                dataset: renamed(&dataset_names, &run.dataset),
                ..run.clone()
            };
            if !self.runs_of(&run.model, &run.dataset).any(|known| known.seed == run.seed) {
                both.runs.push(run);
            }
        }
        for failure in &other.failures {
            let model = renamed(&model_names, &failure.model);
            let dataset = renamed(&dataset_names, &failure.dataset);
            let failure = Failure { model, dataset, ..failure.clone() };
            if !self.failures.contains(&failure) {
                both.failures.push(failure);
            }
        }
        // A run that failed once and succeeded another time has not failed.
        both.failures.retain(|failure| !both.runs.iter().any(|run| failure.is_of(run)));
        both.provenance.extend(other.provenance.iter().filter(|entry| !self.provenance.contains(entry)).cloned());
        Ok(both)
    }
}

/// Whether `known` is `name`, or `name` with the number that [`unique_name`] adds.
fn has_base_name(known: &str, name: &str) -> bool {
    let number = |rest: &str| rest.strip_circumfix(" (", ')')?.parse::<usize>().ok();
    known.strip_prefix(name).is_some_and(|rest| rest.is_empty() || number(rest).is_some())
}
