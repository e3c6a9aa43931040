//! Another system's predictions, matched to rows by the ids that `Split::save` writes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use sentsh_compute::device::Work;
use sentsh_data::{Split, Training, read};
use sentsh_labels::label;
use sentsh_runtime::text::{counted, excerpt, list};
use sentsh_runtime::{Result, bail, ensure, notice};
use serde::Serialize;

use crate::{
    DataSize, ExternalPredictions, Family, Fit, FitKind, FitOptions, Labelling, Model, Properties, RunContext,
};

/// The predicted label for each row id.
#[derive(Debug, Clone, Serialize)]
struct Predictions {
    /// The file that they came from.
    #[serde(skip)]
    name: String,
    labels: BTreeMap<String, String>,
}

impl Model {
    /// Another system's predictions, from a table with the columns `id` and `predicted` (or `prediction`). A column
    /// `label` is accepted only if the table has no other column beside `text`, because an exported split has the true
    /// labels under that name.
    pub fn predictions(path: &Path) -> Result<Model> {
        let check_header = |header: &[String]| {
            let names = header.iter().map(|name| name.trim().to_lowercase());
            let others: Vec<String> = names.filter(|name| !["", "id", "text", "label"].contains(&&**name)).collect();
            if !others.iter().any(|name| name == "predicted" || name == "prediction") {
                ensure!(
                    others.is_empty(),
                    "the predictions could be in `label` or in {}. Rename their column to `predicted`",
                    list(&others, 8)
                );
                notice(format!(
                    "{} has no `predicted` column, so its `label` column is read as the predictions.",
                    path.display()
                ));
            }
            Ok(())
        };
        let mut labels = BTreeMap::new();
        for row in read::columns(path, &[&["id"], &["predicted", "prediction", "label"]], check_header)? {
            let id = row[0].trim().to_lowercase();
            let label = label::canonical(&row[1]);
            let is_consistent = labels.insert(id, label.clone()).is_none_or(|earlier| earlier == label);
            ensure!(is_consistent, "{}: the id {} has two different predictions", path.display(), excerpt(&row[0], 40));
        }
        Ok(Model::new(Predictions { name: path.display().to_string(), labels }))
    }
}

impl ExternalPredictions for Predictions {
    /// Fails unless every row has a prediction.
    fn labels_for(&self, rows: &Split, labels: &[String], _: &Split, _: u64) -> Result<Labelling> {
        let ids: Vec<String> = rows.iter().map(|row| row.id.to_string()).collect();
        let missing: Vec<_> = ids.iter().filter(|id| self.labels.get(*id).is_none_or(String::is_empty)).collect();
        ensure!(
            missing.is_empty(),
            "{} has no prediction for {}, such as {}. Its ids must be those that split.save(..) wrote",
            self.name,
            counted(missing.len(), "row"),
            missing[0]
        );
        let answers: Vec<&str> = ids.iter().map(|id| self.labels[id].as_str()).collect();
        let known = known_spellings(&self.name, &answers, labels);
        ensure!(
            !known.is_empty() || rows.is_empty(),
            "{} predicts labels such as `{}`, but the labels are {}",
            self.name,
            excerpt(answers[0], 40),
            labels.join(", ")
        );
        let labels = answers.iter().map(|answer| known.get(answer).unwrap_or(answer).to_string()).collect();
        Ok(Labelling { labels, seconds: 0.0 })
    }
}

/// For each of the `answers` of the model `name`, the one of `labels` that it spells. If only some answers have one,
/// the user is told.
pub(super) fn known_spellings<'a>(name: &str, answers: &[&'a str], labels: &'a [String]) -> BTreeMap<&'a str, &'a str> {
    let distinct: BTreeSet<&str> = answers.iter().copied().collect();
    let found = label::sorted(distinct.iter().copied());
    let known: BTreeMap<&str, &str> = distinct
        .into_iter()
        .filter_map(|answer| Some((answer, label::known_spelling(answer, labels, &found)?)))
        .collect();
    let unknown: Vec<_> = answers.iter().filter(|answer| !known.contains_key(**answer)).collect();
    if !unknown.is_empty() && !known.is_empty() {
        notice(format!(
            "{name} predicts an unknown label, such as `{}`, for {}. They count as wrong.",
            excerpt(unknown[0], 40),
            counted(unknown.len(), "row")
        ));
    }
    known
}

impl Family for Predictions {
    fn properties(&self) -> Properties<'_> {
        Properties {
            family_name: "Predictions",
            fit_kind: FitKind::Training,
            needs_dev: false,
            is_random: false,
            vectors: Vec::new(),
            has_closure: false,
            work: Work::Light,
            cost: 1.0,
        }
    }

    fn fit(&self, _: &Training, _: &FitOptions, _: &RunContext) -> Result<Fit> {
        bail!("predictions(..) cannot be trained: pass it to compare(..) instead")
    }

    fn estimated_memory(&self, _: &DataSize) -> usize {
        0
    }

    fn external_predictions(&self) -> Option<&dyn ExternalPredictions> {
        Some(self)
    }
}

impl fmt::Display for Predictions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "predictions({:?})", self.name)
    }
}
