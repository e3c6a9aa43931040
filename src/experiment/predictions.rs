//! Every model's prediction for each scored row, as one table for error analysis.

use indexmap::IndexSet;
use sentsh_data::{Row, Split};
use sentsh_io::names;
use sentsh_runtime::{Error, Result, ensure, memory};
use serde_json::{Value, json};

use super::{Cell, DatasetInfo, Results};

/// The columns before those of the models.
const FIXED_COLUMNS: [&str; 7] = ["dataset", "run", "fold", "id", "text", "label", "correct_count"];

/// The table of [`Results::predictions`]. [`table`](crate::data::write::table) writes it to a file.
#[derive(Debug, Clone)]
pub struct PredictionTable {
    /// `dataset`, `run`, `fold`, `id`, `text`, `label`, `correct_count`, a column for each model, and the other columns
    /// of the datasets. A name that an earlier column has, in any letter case, gets a suffix such as `_2`.
    pub columns: Vec<String>,
    /// The values of each row, in the order of `columns`. A missing value is null.
    pub rows: Vec<Vec<Value>>,
    /// The index in `columns` at which the other columns of the datasets start.
    pub(crate) data_column_start: usize,
}

impl Results {
    /// A row for each dataset, run and scored test row, with the label that each model predicted.
    ///
    /// It fails for results that were loaded from a file, because the file does not store the test rows.
    pub fn predictions(&self) -> Result<PredictionTable> {
        let tests = self.datasets.iter().flat_map(|dataset| &dataset.tests);
        let data_columns: IndexSet<String> = tests.flat_map(Split::column_names).collect();
        let mut columns = Vec::from(FIXED_COLUMNS.map(String::from));
        for name in self.models.iter().map(|model| &model.name).chain(&data_columns) {
            columns.push(names::unused(name, &columns));
        }
        let mut rows = Vec::new();
        for dataset in &self.datasets {
            ensure!(
                !dataset.tests.is_empty(),
                "the test texts of {} are not known, because a results file does not store them. Call `predictions` on \
                 the value of `compare`, which takes finished runs from the cache",
                dataset.name
            );
            let cells = self.find_cells(dataset)?;
            let run_count = cells.iter().flatten().map(|cell| cell.repeats.len()).max().unwrap_or(1);
            let row_count = rows.len() + run_count * dataset.gold.len();
            memory::check("the table of predictions", &[row_count, columns.len(), size_of::<Value>()])?;
            for run_index in 0..run_count {
                for (row_index, (fold, row)) in dataset.iterate_scored_rows().enumerate() {
                    let predictions: Vec<Option<&str>> =
                        cells.iter().map(|cell| cell.as_ref()?.get_prediction(run_index, row_index)).collect();
                    let correct_count = predictions
                        .iter()
                        .flatten()
                        .map(|&label| usize::from(label == &*row.label))
                        .reduce(|a, b| a + b);
                    let mut values = vec![json!(dataset.name), json!(run_index + 1), json!(fold)];
                    values.extend([&*row.id.to_string(), &*row.text, &*row.label].map(Value::from));
                    values.push(json!(correct_count));
                    values.extend(predictions.into_iter().map(Value::from));
                    values.extend(data_columns.iter().map(|column| json!(find_value(row, column))));
                    rows.push(values);
                }
            }
        }
        Ok(PredictionTable { data_column_start: columns.len() - data_columns.len(), columns, rows })
    }

    /// Each model's cell for `dataset`, or `None` if the model failed or was not run on it.
    fn find_cells(&self, dataset: &DatasetInfo) -> Result<Vec<Option<Cell<'_>>>> {
        let cells = self.models.iter().map(|model| match self.cell(&model.name, &dataset.name) {
            Err(Error::Finished) => Err(Error::Finished),
            cell => Ok(cell.ok()),
        });
        cells.collect()
    }
}

impl DatasetInfo {
    /// The rows of `gold`, each with the number of its fold if the dataset was cross-validated.
    fn iterate_scored_rows(&self) -> impl Iterator<Item = (Option<usize>, &Row)> {
        self.tests.iter().zip(1..).flat_map(|(test, fold)| {
            let fold = self.folds.and(Some(fold));
            test.iter().map(move |row| (fold, row))
        })
    }
}

impl Cell<'_> {
    /// The label that a run predicted for a row. A model with only one run has that prediction in every run.
    fn get_prediction(&self, run_index: usize, row_index: usize) -> Option<&str> {
        let run_index = if self.repeats.len() == 1 { 0 } else { run_index };
        Some(self.repeats.get(run_index)?.predictions[row_index])
    }
}

/// The value of `row` in `column`, if its dataset has that column.
fn find_value<'a>(row: &'a Row, column: &str) -> Option<&'a str> {
    row.columns.as_ref()?.iter().find(|(name, _)| **name == *column).map(|(_, value)| &**value)
}
