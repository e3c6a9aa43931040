//! Detects quotes that can be read in two ways.
//!
//! A quote at the start of one text and a quote at the end of a later one are valid CSV: they enclose a single cell
//! with line breaks. If the file was written without escaping, that reading would merge all the rows between them.

use csv::StringRecord;
use foldhash::HashSet;

use crate::table::Record;

/// Longer cells are texts, and are not remembered as values of their column.
const MAX_VALUE_LENGTH: usize = 40;

/// The short values of each column in the first records of a file.
pub struct ColumnValues(HashSet<(usize, String)>);

impl ColumnValues {
    pub fn of(records: &[Record]) -> Self {
        let cells = records.iter().flat_map(|record| record.cells.iter().enumerate());
        let short = cells.filter(|(_, cell)| cell.len() <= MAX_VALUE_LENGTH);
        ColumnValues(short.map(|(column, cell)| (column, cell.to_owned())).collect())
    }

    /// Whether `source`, which was read as the one record `cells`, could also be one row on each line.
    pub fn could_be_rows(&self, source: &str, cells: &StringRecord, separator: &str) -> bool {
        let width = cells.len();
        // Two quoted cells side by side show that the writer quotes its cells.
        if width < 2 || source.contains(&format!("\"{separator}\"")) {
            return false;
        }
        let Some(text_column) = cells.iter().position(|cell| cell.contains('\n')) else { return false };
        let lines: Vec<Vec<&str>> = source.lines().map(|line| line.split(separator).collect()).collect();
        let looks_like_row = |(number, parts): &(usize, &Vec<&str>)| {
            let Some(extra) = parts.len().checked_sub(width) else { return false };
            // The columns that the quotes would hide: those after the opening quote and before the closing one.
            let mut hidden = Vec::new();
            if *number > 0 {
                hidden.extend((0..text_column).map(|column| (column, parts[column])));
            }
            if number + 1 < lines.len() {
                hidden.extend((text_column + 1..width).map(|column| (column, parts[column + extra])));
            }
            // In a sentence, a comma is followed by a space.
            let is_regular = extra == 0 && !parts.iter().any(|part| part.starts_with(' '));
            hidden.is_empty()
                || (is_regular && lines.len() > 3)
                || hidden.iter().any(|(column, value)| self.is_plausible(*column, value, &cells[*column]))
        };
        // A few of many rows may be blank or incomplete.
        lines.iter().enumerate().filter(looks_like_row).count() * 5 >= lines.len() * 4
    }

    /// Whether `value` occurs in `column`, or is a number, id or date of about the same length as `example`.
    fn is_plausible(&self, column: usize, value: &str, example: &str) -> bool {
        let has_digit = |text: &str| text.contains(|c: char| c.is_ascii_digit());
        let is_similar = has_digit(value)
            && has_digit(example)
            && value.len().abs_diff(example.len()) <= 1
            && value.matches(' ').count() == example.matches(' ').count();
        !value.is_empty() && (is_similar || value == example || self.0.contains(&(column, value.to_owned())))
    }
}
