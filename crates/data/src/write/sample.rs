//! Copies a table, and marks a random sample of its rows for a person to label.

use std::path::Path;

use indexmap::IndexSet;
use sentsh_io::names;
use sentsh_io::options::DatasetOptions;
use sentsh_io::write::OutputFormat;
use sentsh_runtime::text::counted;
use sentsh_runtime::{Result, ensure, random};
use serde::Serialize;
use serde_json::{Map, Value};

use super::export::table;
use crate::read;

/// The columns that [`mark_sample`] has added.
#[derive(Debug, Clone, Serialize)]
pub struct MarkedSample {
    /// The number of rows of the table.
    pub row_count: usize,
    /// The column that has `yes` in the sampled rows.
    pub mark_column: String,
    /// The empty column for their labels.
    pub label_column: String,
}

/// Writes all rows of `input` to `output`, with `sample_size` random ones marked. With the same seed, a larger sample
/// contains a smaller one.
pub fn mark_sample(input: &Path, output: &Path, sample_size: usize, options: &DatasetOptions) -> Result<MarkedSample> {
    OutputFormat::from_path(output)?;
    let rows = read::table(input, options)?;
    ensure!(
        (1..=rows.len()).contains(&sample_size),
        "{} has {}, so a sample of {sample_size} cannot be drawn",
        input.display(),
        counted(rows.len(), "row")
    );
    let mut order = Vec::from_iter(0..rows.len());
    rand::seq::SliceRandom::shuffle(&mut order[..], &mut random::stream(options.run.seed, "sample for labelling", 0));
    let own_columns = Vec::from_iter(rows.iter().flat_map(Map::keys).cloned().collect::<IndexSet<String>>());
    let [mark_column, label_column] = ["to_label", "label"].map(|name| names::unused(name, &own_columns));
    let columns: Vec<&str> = own_columns.iter().chain([&mark_column, &label_column]).map(String::as_str).collect();
    let row_count = rows.len();
    let records = rows.into_iter().zip(order).map(|(mut row, rank)| {
        let cells = own_columns.iter().map(|column| row.get_mut(column).map(Value::take).unwrap_or_default());
        cells.chain([if rank < sample_size { "yes" } else { "" }.into(), "".into()]).collect()
    });
    table(output, &columns, records)?;
    Ok(MarkedSample { row_count, mark_column, label_column })
}
