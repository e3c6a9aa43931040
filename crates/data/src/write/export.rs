//! Writes a new table, such as a split for another program.

use std::path::Path;

use sentsh_io::table::{Detail, Format, Record, Shape, Value};
use sentsh_io::write::{Output, OutputFormat};
use sentsh_runtime::{Result, atomic};
use serde_json::{Map, Value as Json};

use crate::split::Split;

const BATCH_ROWS: usize = 8192;

/// Writes `rows`, which have a value for each of the `columns`, as `.csv`, `.tsv`, `.json`, `.jsonl`, `.xlsx` or
/// `.parquet`.
///
/// JSON contains the exact values. In other formats, a list or an object is written as JSON. In CSV and TSV, a null is
/// an empty cell, and a text that a spreadsheet would run as a formula gets an apostrophe before it.
pub fn table(path: &Path, columns: &[&str], rows: impl IntoIterator<Item = Vec<Json>>) -> Result<()> {
    let format = OutputFormat::from_path(path)?;
    let shape = Shape {
        format: Format::Records,
        names: columns.iter().map(|name| name.to_string()).collect(),
        ..Shape::default()
    };
    let mut records = rows.into_iter().map(|row| to_record(row, &shape.names, format.detail())).peekable();
    atomic::write(path, |file| {
        let mut output = Output::new(file, format, &shape, &[]);
        while records.peek().is_some() {
            output.write(&Vec::from_iter(records.by_ref().take(BATCH_ROWS)), &[])?;
        }
        output.finish().map(drop)
    })
}

fn to_record(mut row: Vec<Json>, columns: &[String], detail: Detail) -> Record {
    let mut record = Record::default();
    if detail == Detail::Json {
        record.json = Json::from(columns.iter().cloned().zip(row).collect::<Map<_, _>>()).to_string();
        return record;
    }
    row.resize(columns.len(), Json::Null);
    for value in row {
        match value {
            Json::Null => record.push("", Value::Null),
            Json::String(text) => record.push(&text, Value::Text),
            other => record.push(&other.to_string(), Value::from_json(&other.to_string())),
        }
    }
    record
}

impl Split {
    /// Writes each row's id, text and label, as [`table`] does.
    pub fn save(&self, path: &Path) -> Result<()> {
        let rows = self.iter().map(|row| vec![row.id.to_string().into(), (*row.text).into(), (*row.label).into()]);
        table(path, &["id", "text", "label"], rows)
    }
}
