//! Writes labelled rows with all their columns, their line in the source, and some added columns.

use std::path::Path;

use foldhash::HashMap;
use sentsh_io::names;
use sentsh_io::options::UsedColumns;
use sentsh_io::write::OutputFormat;
use sentsh_runtime::{Result, atomic};
use serde_json::Value;

use super::export::table;
use crate::split::Split;

/// A table of rows. Its columns are the file if there are several, the line, the label, the added columns, the text,
/// and the rows' other columns.
pub struct RowTable<'a> {
    pub rows: &'a Split,
    /// The names of the text and label columns.
    pub used: &'a UsedColumns,
    /// Whether it has the column `file`: see [`needs_file`](Self::needs_file).
    pub shows_file: bool,
    /// The names of the added columns.
    pub added: Vec<String>,
    /// The added cells of the row at a position.
    pub added_cells: &'a dyn Fn(usize) -> Vec<Value>,
}

impl RowTable<'_> {
    /// Whether a line number is not enough to find one of `rows`: they come from several files.
    pub fn needs_file(rows: &Split) -> bool {
        rows.iter().any(|row| row.file != rows[0].file)
    }

    /// Whether the extension of `path` is one of the formats.
    pub fn has_format_of(path: &Path) -> bool {
        OutputFormat::from_path(path).is_ok()
    }

    /// Fails now if rows could not be saved to `path` later.
    pub fn check_savable(path: &Path) -> Result<()> {
        OutputFormat::from_path(path)?;
        atomic::check_writable(path)
    }

    /// A cell for a probability, with four decimals.
    pub fn probability(probability: f32) -> Value {
        ((f64::from(probability) * 1e4).round() / 1e4).into()
    }

    /// Writes the table in the format that the extension names.
    pub fn save(&self, path: &Path) -> Result<()> {
        Self::check_savable(path)?;
        let columns = self.rows.column_names();
        let header = self.header(&columns);
        let positions: HashMap<&str, usize> = columns.iter().map(String::as_str).zip(0..).collect();
        let records = (0..self.rows.len()).map(|row| self.record(row, &positions));
        table(path, &header.iter().map(String::as_str).collect::<Vec<_>>(), records)
    }

    fn header(&self, columns: &[String]) -> Vec<String> {
        // The source's columns keep their names, and any other column with the same name gets a number.
        let label = names::unused(self.used.label.as_deref().unwrap_or("label"), columns);
        let text = names::unused(self.used.text.as_deref().unwrap_or("text"), columns);
        let taken = [columns, &[label.clone(), text.clone()]].concat();
        let mut header = Vec::new();
        if self.shows_file {
            header.push(names::unused("file", &taken));
        }
        header.extend([names::unused("line", &taken), label]);
        header.extend(self.added.iter().map(|name| names::unused(name, &taken)));
        header.push(text);
        header.extend_from_slice(columns);
        header
    }

    /// `columns` has the position of each of the rows' other columns.
    fn record(&self, position: usize, columns: &HashMap<&str, usize>) -> Vec<Value> {
        let row = &self.rows[position];
        let mut cells: Vec<Value> = Vec::new();
        if self.shows_file {
            cells.push(row.file.as_deref().into());
        }
        cells.extend([row.line.map(u32::from).into(), (*row.label).into()]);
        cells.extend((self.added_cells)(position));
        cells.push((*row.text).into());
        let first_other = cells.len();
        cells.resize(first_other + columns.len(), Value::Null);
        for (name, cell) in row.columns.iter().flat_map(|cells| cells.iter()) {
            cells[first_other + columns[&**name]] = (**cell).into();
        }
        cells
    }
}
