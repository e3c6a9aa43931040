//! Reads a table that need not have labels. It accepts the same files as `predict`.

use std::path::Path;

use schemars::JsonSchema;
use sentsh_io::format::open_file;
use sentsh_io::input::Input;
use sentsh_io::options::{Column, DatasetOptions};
use sentsh_io::table::{Detail, Format, Grid, Purpose, Record, Shape, Table};
use sentsh_runtime::{Context, Options, Result, cancel, ensure, memory};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::layout::roles::choose_text_column;

/// Roughly the memory that one cell takes as a value in a map, without its text.
const BYTES_PER_VALUE: usize = 200;

/// How a table is read. Options that are not given are guessed.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TableOptions {
    /// The column of texts: its name, or its number from 1.
    pub text: Option<Column>,
    /// The text between columns, such as ";" or "tab".
    pub separator: Option<String>,
    /// Whether the table starts with a row of column names.
    pub header: Option<bool>,
    /// The file's character encoding, such as "utf-8", "windows-1252" or "gbk".
    pub encoding: Option<String>,
}

impl Options for TableOptions {
    fn check(&self) -> Result<()> {
        DatasetOptions::from(self.clone()).check()
    }
}

impl From<TableOptions> for DatasetOptions {
    fn from(TableOptions { text, separator, header, encoding }: TableOptions) -> Self {
        DatasetOptions { text, separator, header, encoding, ..Default::default() }
    }
}

fn open(path: &Path, options: &DatasetOptions, detail: Detail) -> Result<Table> {
    options.check()?;
    open_file(&Input::only_under(path)?, options, Purpose::Texts(None, detail))
}

/// The text of each row of a file. Their column is guessed, unless `options` name it.
pub fn texts(path: &Path, options: &DatasetOptions) -> Result<Vec<String>> {
    let table = open(path, options, Detail::Cells)?;
    let column = choose_text_column(&table, options, None)?;
    let grid = Grid::read(table)?;
    grid.check_widths()?;
    Ok((0..grid.len()).map(|row| grid.cell(row, column).into()).collect())
}

/// The number of rows of a file.
pub fn count_rows(path: &Path, options: &DatasetOptions) -> Result<usize> {
    let mut table = open(path, options, Detail::Cells)?;
    let mut record = Record::default();
    let mut row_count = 0;
    while table.read_including_bad_lines(&mut record)? {
        cancel::check()?;
        row_count += 1;
    }
    Ok(row_count)
}

/// Each row of a file, as a map from the names of the columns to their values. In a file with one text on each line,
/// the only column is `text`.
///
/// JSON and Parquet keep their types. In other formats, a column holds numbers only if each of them would be written
/// again exactly as it was, so `007` and `1.10` stay strings. An empty cell among numbers is null.
pub fn table(path: &Path, options: &DatasetOptions) -> Result<Vec<Map<String, Value>>> {
    let mut table = open(path, options, Detail::Json)?;
    let mut records = Vec::new();
    let mut record = Record::default();
    let mut text_bytes = 0;
    while table.read(&mut record)? {
        cancel::check()?;
        if record.cells.len() > table.shape.names.len() {
            return Err(table.shape.describe_extra_cells(&record));
        }
        text_bytes += record.size() + record.json.len();
        let bytes = 3 * text_bytes + BYTES_PER_VALUE * records.len() * table.shape.names.len();
        memory::check("the rows up to here", &[bytes]).context(&table.shape.place)?;
        records.push(record.clone());
    }
    let shape = &table.shape;
    let keys = column_keys(shape)?;
    let is_numeric = |column: usize| {
        let mut cells = records.iter().map(|record| record.cell(column)).filter(|cell| !cell.is_empty()).peekable();
        shape.format != Format::Lines && cells.peek().is_some() && cells.all(|cell| exact_number(cell).is_some())
    };
    let numeric_columns: Vec<bool> = (0..keys.len()).map(is_numeric).collect();

    let mut rows = Vec::with_capacity(records.len());
    for record in &records {
        if !record.json.is_empty() {
            rows.push(typed_row(record, &keys).context(shape.at(record.line))?);
            continue;
        }
        let value = |column: usize| match numeric_columns[column] {
            true => exact_number(record.cell(column)).unwrap_or_default(),
            false => record.cells.get(column).unwrap_or_default().into(),
        };
        rows.push(keys.iter().cloned().zip((0..keys.len()).map(value)).collect());
    }
    Ok(rows)
}

fn column_keys(shape: &Shape) -> Result<Vec<String>> {
    if shape.format == Format::Lines {
        return Ok(vec!["text".into()]);
    }
    let mut keys = indexmap::IndexSet::new();
    for column in 0..shape.names.len() {
        let is_new = keys.insert(shape.key(column));
        ensure!(is_new, "{}: two columns are called {}. Rename one of them", shape.place, shape.title(column));
    }
    Ok(keys.into_iter().collect())
}

/// The number in `cell`, if writing it gives the same characters.
fn exact_number(cell: &str) -> Option<Value> {
    let number: serde_json::Number = cell.parse().ok()?;
    (!is_too_large(&number) && number.to_string() == cell).then_some(number.into())
}

/// Whether a script could hold `number` only by rounding it.
fn is_too_large(number: &serde_json::Number) -> bool {
    !number.is_i64() && number.as_f64().is_none_or(|value| value.abs() >= 1e15)
}

/// The row of a format that has types. A number with too many digits, such as an id, becomes a string.
fn typed_row(record: &Record, keys: &[String]) -> Result<Map<String, Value>> {
    let mut row: Map<String, Value> = serde_json::from_str(&record.json)?;
    for (key, cell) in keys.iter().zip(&record.cells) {
        if let Some(value) = row.get_mut(key)
            && value.as_number().is_some_and(is_too_large)
        {
            *value = cell.into();
        }
    }
    Ok(row)
}
