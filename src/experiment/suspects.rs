//! Finds the rows that are most likely to have a wrong label, from out-of-fold probabilities.
//!
//! Rows are ranked by self-confidence, as in cleanlab (Northcutt et al. 2021): the probability that a model which has not
//! seen a row gives to that row's label.

use std::path::Path;

use sentsh_compute::device::Hardware;
use sentsh_data::write::RowTable;
use sentsh_data::{Dataset, Row, Split};
use sentsh_io::options::UsedColumns;
use sentsh_labels::label::NO_LABEL;
use sentsh_models::{DataSize, FitOptions, Model};
use sentsh_runtime::{Context, Progress, Result, RunSettings, ensure, threads};

/// The number of folds, and so of models that are trained.
const FOLDS: usize = 5;

/// A row whose label a model disagrees with.
#[derive(Debug, Clone)]
pub struct Suspect {
    /// The row, with its line and all its columns.
    pub row: Row,
    /// The label that the model predicts instead.
    pub suggested: String,
    /// The probability of `suggested`.
    pub confidence: f32,
    /// The probability of the row's own label.
    pub label_probability: f32,
}

/// The rows of a dataset that are most likely to have a wrong label.
#[derive(Debug, Clone)]
pub struct Suspects {
    /// The most suspect row comes first.
    pub rows: Vec<Suspect>,
    /// The name of the model.
    pub model: String,
    /// How many rows were checked.
    pub checked: usize,
    /// How many of them the model disagrees with. `rows` may hold fewer.
    pub disagreements: usize,
    columns: UsedColumns,
    has_several_files: bool,
}

impl Suspects {
    /// The `count` most suspect rows of all splits. Each row is predicted by a `model` that was trained on neither that
    /// row nor a related one.
    pub fn find(dataset: &Dataset, model: &Model, count: usize, run: RunSettings) -> Result<Suspects> {
        ensure!(count > 0, "the number of suspects must be at least 1");
        model.advise(dataset, run.device);
        let model = Model::all_precomputed(std::slice::from_ref(model), std::slice::from_ref(dataset))?.remove(0);
        let folds = dataset.folds(FOLDS)?;
        let size = DataSize::of(&folds[0].training().context(&dataset.name)?);
        let workers = run.device.jobs_at_once([(model.work(), model.recipe.estimated_memory(&size)); FOLDS]);
        let progress = Progress::new("Checking labels", FOLDS as u64);
        let of_folds = threads::queue(&folds, workers, |fold| {
            let found = disagreements(fold, &model, run);
            progress.advance(1)?;
            found
        });
        let mut rows = of_folds.into_iter().collect::<Result<Vec<_>>>().context(&dataset.name)?.concat();
        rows.sort_by(|a, b| {
            a.label_probability.total_cmp(&b.label_probability).then(b.confidence.total_cmp(&a.confidence))
        });
        let disagreements = rows.len();
        rows.truncate(count);
        let checked = folds.iter().map(|fold| fold.test.len()).sum();
        Ok(Suspects {
            rows,
            model: model.name(),
            checked,
            disagreements,
            columns: dataset.origin.columns.clone(),
            has_several_files: RowTable::needs_file(&dataset.all()),
        })
    }

    /// Fails now if suspects could not be saved to `path` later.
    pub fn check_savable(path: &Path) -> Result<()> {
        RowTable::check_savable(path)
    }

    /// Writes each row with its line, the suggested label and all its columns, as a table such as `.csv`.
    pub fn save(&self, path: &Path) -> Result<()> {
        let added_cells = |position: usize| {
            let suspect = &self.rows[position];
            let [confidence, own] = [suspect.confidence, suspect.label_probability].map(RowTable::probability);
            vec![suspect.suggested.as_str().into(), confidence, own]
        };
        let table = RowTable {
            rows: &self.rows.iter().map(|suspect| suspect.row.clone()).collect::<Split>(),
            used: &self.columns,
            shows_file: self.has_several_files,
            added: ["suggested", "confidence", "label_probability"].map(String::from).into(),
            added_cells: &added_cells,
        };
        table.save(path)
    }
}

/// The test rows of `fold` for which the model predicts another label. It has no opinion on a text with no known word, or
/// on a label that it has not seen.
fn disagreements(fold: &Dataset, model: &Model, run: RunSettings) -> Result<Vec<Suspect>> {
    let training = fold.training()?;
    let classifier = model.train(&training, &FitOptions { run, ..Default::default() })?;
    let decisions = classifier.decide_for_dataset(&fold.test.texts())?;
    let mut found = Vec::new();
    for (row, decision) in fold.test.iter().zip(decisions) {
        let Some(class) = classifier.labels().iter().position(|label| **label == *row.label) else { continue };
        if decision.has_known_word && decision.label != NO_LABEL && *decision.label != *row.label {
            found.push(Suspect {
                row: row.clone(),
                suggested: decision.label.into(),
                confidence: decision.confidence,
                label_probability: decision.probabilities[class],
            });
        }
    }
    Ok(found)
}
