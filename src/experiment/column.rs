//! One column of a table: the test rows that are scored, and what is recorded about them.

use indexmap::IndexMap;
use sentsh_data::related::{ScorableRows, SeenRows};
use sentsh_data::{Dataset, Split};
use sentsh_labels::label;
use sentsh_models::Model;
use sentsh_runtime::text::{counted, list, list_with_and, with_commas};
use sentsh_runtime::{Digest, Result, ensure, notice, threads};
use sentsh_statistics::{Metric, TestRows};

use super::DatasetInfo;

/// A column, and the rows to score for each of its folds.
pub struct Column {
    pub info: DatasetInfo,
    pub tests: Vec<Split>,
}

impl Column {
    /// The column for a dataset, or for its folds. All models are scored on the same rows, so a row that trained the
    /// vectors of one model is left out for all.
    pub fn new(name: String, folds: &[Dataset], models: &[Model]) -> Result<Column> {
        let pretraining_rows = SeenRows::union(&models.iter().map(Model::pretraining_rows).collect::<Vec<_>>());
        let mut tests = Vec::new();
        let mut scored = Split::default();
        let mut near_copies = Vec::new();
        let mut duplicates_scored = 0;
        let mut related_scored = 0;
        let mut trainings = Vec::new();
        for fold in folds {
            let training = [&fold.train, &fold.dev];
            let is_benchmark = fold.origin.has_benchmark_splits;
            if !is_benchmark {
                // Both searches need the training rows' terms, which are computed here once.
                fold.train.fingerprints();
            }
            let (scorable, checked_training) = threads::join(
                || ScorableRows::select_against(&fold.test, &training, &pretraining_rows, is_benchmark),
                || fold.training(),
            );
            trainings.push(checked_training);
            if !fold.test.handling.score_all {
                near_copies.extend(scorable.near_copies.iter().map(|row| scored.len() + row));
            }
            duplicates_scored += scorable.copy_count;
            related_scored += scorable.count_related(&training);
            scored = scored.concat(&scorable.rows);
            tests.push(scorable.rows);
        }
        let given: usize = folds.iter().map(|fold| fold.test.len()).sum();
        let source =
            if pretraining_rows.is_empty() { "training rows" } else { "rows that trained the models or their vectors" };
        ensure!(
            !scored.is_empty(),
            "{name}: all {} are duplicates of {source}, so none is left to score",
            counted(given, "test row")
        );
        let left_out = given - scored.len();
        let is_benchmark = folds[0].origin.has_benchmark_splits && left_out == 0;
        report_unknown_labels(&name, folds, &tests);

        let mut info = DatasetInfo {
            name,
            groups: if is_benchmark { None } else { scored.find_groups() },
            benchmark: folds[0].origin.benchmark.clone().filter(|_| is_benchmark),
            hash: digest(folds),
            source_hash: None,
            test_hash: (folds.len() == 1).then(|| folds[0].test.digest()),
            sizes: folds[0].splits().map(|split| split.len()),
            labels: folds[0].labels(),
            folds: None,
            transfer: None,
            scored_rows_hash: Some(Digest::of(&scored.iter().map(|row| row.id.to_string()).collect::<Vec<_>>())),
            is_resampled: false,
            baseline_accuracy: 0.0,
            baseline_macro_f1: 0.0,
            baseline_macro_recall: None,
            baseline_mae: None,
            slicings: Vec::new(),
            gold: scored.iter().map(|row| row.label.to_string()).collect(),
            left_out,
            duplicates_scored,
            related_scored,
            near_copies,
            trainings: trainings.into_iter().collect::<Result<_>>().unwrap_or_default(),
            tests: tests.clone(),
        };
        info.compute_baselines();
        Ok(Column { info, tests })
    }
}

fn digest(folds: &[Dataset]) -> Digest {
    match folds {
        [whole] => whole.digest(),
        _ => Digest::of(&folds.iter().map(Dataset::digest).collect::<Vec<_>>()),
    }
}

fn report_unknown_labels(name: &str, folds: &[Dataset], tests: &[Split]) {
    let mut unknown = Vec::new();
    for (fold, test) in folds.iter().zip(tests).filter(|(fold, _)| !fold.train.is_empty()) {
        let known = label::ordered(fold.train.iter());
        unknown.extend(test.iter().filter(|row| !known.iter().any(|label| **label == *row.label)));
    }
    if !unknown.is_empty() {
        notice(format!(
            "{name}: test rows whose label is not in the training data count as wrong: {} ({}).",
            with_commas(unknown.len()),
            list(&label::ordered(unknown.iter().copied()), 8)
        ));
    }
}

/// The sentences that `get_notes` gives for `datasets`, each once, after the names of those that it is true of.
pub(crate) fn merge_notes<'a>(
    datasets: impl IntoIterator<Item = &'a DatasetInfo>,
    get_notes: impl Fn(&DatasetInfo) -> Vec<String>,
) -> Vec<String> {
    let mut names_by_note: IndexMap<String, Vec<&str>> = IndexMap::new();
    for dataset in datasets {
        for note in get_notes(dataset) {
            names_by_note.entry(note).or_default().push(&dataset.name);
        }
    }
    names_by_note.into_iter().map(|(note, names)| format!("{}: {note}", list_with_and(&names, 8))).collect()
}

impl DatasetInfo {
    /// The rows that were scored.
    pub(super) fn get_test_rows(&self) -> TestRows<'_> {
        TestRows {
            gold: self.gold.iter().map(String::as_str).collect(),
            groups: self.groups.as_deref(),
            scale: self.scale(),
            is_cross_validated: self.folds.is_some(),
        }
    }

    /// Sets the scores of the best constant predictions for `gold`.
    pub(super) fn compute_baselines(&mut self) {
        let rows = self.get_test_rows();
        let score = |metric: Metric| metric.reported(rows.find_best_constant(metric).1);
        let [accuracy, macro_f1, macro_recall] = [Metric::Accuracy, Metric::MacroF1, Metric::MacroRecall].map(score);
        self.baseline_mae = rows.scale.is_some().then(|| score(Metric::Mae));
        self.baseline_accuracy = accuracy;
        self.baseline_macro_f1 = macro_f1;
        self.baseline_macro_recall = Some(macro_recall);
    }

    /// Sentences about the test rows that are related to training rows.
    pub fn leakage_notes(&self) -> Vec<String> {
        let note = |count: usize, what: &str| {
            let all = counted(self.gold.len() + self.left_out, "test row");
            (count > 0).then(|| format!("{} of {all} {what}.", with_commas(count)))
        };
        let notes = [
            note(self.left_out, "are duplicates of training rows, so they were not scored"),
            note(self.duplicates_scored, "are duplicates of training rows and were scored, so the scores are too high"),
            note(self.related_scored, "are near-duplicates of training rows or in their groups. They were scored"),
        ];
        notes.into_iter().flatten().collect()
    }

    /// A sentence with the number of groups of the test rows, unless all are independent.
    pub(crate) fn describe_groups(&self) -> Option<String> {
        let group_count = self.groups.is_some().then(|| self.get_test_rows().count_groups())?;
        let rows = counted(self.gold.len(), "test row");
        Some(format!("intervals and tests rest on {} among the {rows}.", counted(group_count, "independent group")))
    }

    /// Whether this column has the results for `dataset`, with or without cross-validation.
    pub fn is_of(&self, dataset: &Dataset) -> bool {
        self.transfer.is_none() && self.source_hash.unwrap_or(self.hash) == dataset.digest()
    }
}
