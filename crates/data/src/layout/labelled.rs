//! Turns a table into labelled rows, and leaves out the rows that are not data.

use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use sentsh_io::names;
use sentsh_io::options::UsedColumns;
use sentsh_io::table::{Grid, Record, Shape};
use sentsh_labels::{count_values, label};
use sentsh_runtime::text::excerpt;
use sentsh_runtime::{Result, bail, cancel};

use super::collection::{Collection, UNLABELLED};
use super::guess::Guess;
use super::roles::Roles;

/// The words before and after the count, in the notice about rows that have more cells than the table has columns.
pub const EXTRA_SEPARATORS: (&str, &str) = ("read the extra separators as part of the text in", "with unquoted text");

const TOTALS: &str = "total totals sum count average mean grand summe gesamt totale итого 合计 总计 合計";
/// The words in the name of an annotation tool's status column, such as `answer` or `AssignmentStatus`.
const STATUS_NAMES: &str = "answer status decision annotation assignment label review task";
/// The statuses of a row whose label was not accepted.
const REJECTED: &str = "reject rejected ignore ignored skip skipped discard discarded";

/// How many rows have each value of the label column.
type LabelCounts<'a> = IndexMap<&'a str, usize, RandomState>;

/// Adds the rows of `grid` to `rows`. They go to `split` unless a column gives their split, and they get `file_label`
/// if the table has no labels.
pub(super) fn collect(
    grid: &Grid,
    roles: &Roles,
    split: usize,
    file_label: Option<&str>,
    rows: &mut Collection,
) -> Result<()> {
    let shape = &grid.shape;
    if roles.label.is_none() && file_label.is_none() {
        rows.leave_out(grid.len(), UNLABELLED, || shape.place.clone());
        return Ok(());
    }
    if rows.columns.text.is_none() {
        let name = |column: usize| Some(shape.names[column].clone()).filter(|name| !name.is_empty());
        rows.columns = UsedColumns { text: name(roles.text), label: roles.label.and_then(name) };
        rows.header = (0..grid.width()).map(|column| shape.key(column)).collect();
    }
    rows.file = Some(shape.place.as_str().into());
    rows.check_encoding(&shape.place, shape.detected_encoding)?;
    // Extra separators may be part of the text only if no other column could contain them.
    if let Err(error) = grid.check_widths()
        && Guess::new(grid).has_prose_beside(&[Some(roles.text), roles.label])
    {
        return Err(error);
    }
    let counts =
        count_values(roles.label.iter().flat_map(|&column| grid.regular().map(move |row| grid.cell(row, column))));
    let others = other_columns(grid, roles);
    let statuses = rejecting_values(shape, others.iter().map(|(_, column)| *column));
    let mut splits: HashMap<String, Option<usize>> = HashMap::default();
    let mut record = Record::default();
    for row in 0..grid.len() {
        cancel::check()?;
        grid.copy(row, &mut record);
        let get_location = || shape.at(grid.line(row));
        if record.cells.len() > grid.width() {
            record = fit_to_width(record, shape, roles, &counts, rows)?;
        }
        let at_edge = row == 0 || row + 3 >= grid.len();
        if let Some(reason) = reason_to_skip(&record, shape, roles, &counts, at_edge) {
            rows.leave_out(1, reason, get_location);
            continue;
        }
        if statuses.iter().any(|&(column, values)| names::among(values, &record.cell(column).to_lowercase())) {
            rows.leave_out(1, "marked as rejected or ignored", get_location);
            continue;
        }
        let mut row_split = Some(split);
        if let Some(column) = roles.split {
            let name = record.cell(column);
            if !splits.contains_key(name) {
                splits.insert(name.into(), names::split_of(name));
            }
            row_split = splits[name];
        }
        let Some(row_split) = row_split else {
            rows.leave_out(1, "whose split is not train, dev or test", get_location);
            continue;
        };
        let label = match roles.label {
            Some(column) => class_name(shape, column, record.cell(column)),
            None => file_label.unwrap_or_default(),
        };
        let cells = others.iter().map(|(name, column)| (name.clone(), record.cell(*column).into()));
        let columns = (!others.is_empty()).then(|| cells.collect());
        rows.add(row_split, record.cell(roles.text), label, columns, grid.line(row), get_location)?;
    }
    Ok(())
}

/// The name and position of each column that is kept beside the text and the label.
fn other_columns(grid: &Grid, roles: &Roles) -> Vec<(Arc<str>, usize)> {
    let mut others = Vec::new();
    for column in (0..grid.width()).filter(|&column| column != roles.text && Some(column) != roles.label) {
        if !grid.shape.names[column].is_empty() || (0..grid.len()).any(|row| !grid.cell(row, column).is_empty()) {
            others.push((grid.shape.key(column).into(), column));
        }
    }
    others
}

/// The columns in which an annotation tool marks rejected rows, each with the values that do so. Prodigy writes
/// `answer: reject`, for example, and Label Studio writes `was_cancelled: true`.
fn rejecting_values(shape: &Shape, columns: impl Iterator<Item = usize>) -> Vec<(usize, &'static str)> {
    let mut found = Vec::new();
    for column in columns {
        let words = names::words(shape.names[column].rsplit('.').next().unwrap_or_default());
        let flag = words.concat();
        if flag == "wascancelled" || names::among(REJECTED, flag.strip_prefix("is").unwrap_or(&flag)) {
            found.push((column, "true yes 1"));
        } else if !words.is_empty() && words.iter().all(|word| names::among(STATUS_NAMES, word)) {
            found.push((column, REJECTED));
        }
    }
    found
}

/// The name of the class whose number is in `cell`, if the file names the classes of `column`. A negative number
/// means that the row has no label.
fn class_name<'a>(shape: &'a Shape, column: usize, cell: &'a str) -> &'a str {
    let Some((_, classes)) = shape.classes.iter().find(|(name, _)| *name == shape.names[column]) else { return cell };
    match cell.parse::<i64>() {
        Ok(class) if class < 0 => "",
        Ok(class) => classes.get(class as usize).map_or(cell, String::as_str),
        Err(_) => cell,
    }
}

/// Repairs a record that has too many cells. The position of its label shows whether they are part of the text.
fn fit_to_width(
    record: Record,
    shape: &Shape,
    roles: &Roles,
    counts: &LabelCounts,
    rows: &mut Collection,
) -> Result<Record> {
    let width = shape.names.len();
    let get_location = || shape.at(record.line);
    let start = || excerpt(&Vec::from_iter(&record.cells).join(shape.separator()), 50);
    let joined = record.with_extra_cells_joined(width, roles.text, shape.separator());
    let is_label = |cell: &str| !cell.is_empty() && (counts.contains_key(cell) || label::strength(cell).is_some());
    if let Some(column) = roles.label {
        // A second label would be in the cell next to the first, with no space between that cell and the text.
        let last = roles.text + record.cells.len() - width;
        let (neighbour, after_separator) =
            if column > roles.text { (last, last) } else { (roles.text, roles.text + 1) };
        if column.abs_diff(roles.text) == 1
            && is_label(joined.cell(column))
            && !record.cell(neighbour).is_empty()
            && counts.contains_key(record.cell(neighbour))
            && !record.cell(after_separator).is_empty()
            && !record.cells[after_separator].starts_with(' ')
        {
            bail!(
                "{}: `{}` seems to have several labels, and a row can have only one. If the extra cell is part of the \
                 text, put quotes around the text",
                get_location(),
                start()
            );
        }
        if !is_label(joined.cell(column)) && record.cells.iter().skip(width).all(str::is_empty) {
            return Ok(record);
        }
        if !is_label(joined.cell(column)) {
            return Err(shape.describe_extra_cells(&record));
        }
    }
    if width > 1 {
        rows.tally.add(EXTRA_SEPARATORS.0, 1, EXTRA_SEPARATORS.1, get_location);
    }
    Ok(joined)
}

/// Why a record is not data, if it is not. Only the first row and the last few (`at_edge`) can be totals or notes.
fn reason_to_skip(
    record: &Record,
    shape: &Shape,
    roles: &Roles,
    counts: &LabelCounts,
    at_edge: bool,
) -> Option<&'static str> {
    let text = record.cell(roles.text);
    let Some(column) = roles.label else { return text.is_empty().then_some("with no text") };
    let label = record.cell(column);
    if !shape.is_hand_edited() || label.is_empty() {
        return None;
    }
    if record.cells.len() <= roles.text {
        return Some("with too few cells");
    }
    let is_number = |label: &str| label::rating(&label::canonical(label)).is_some();
    let is_unique = counts.get(label) == Some(&1) && label::strength(label).is_none();
    let is_name = |column: usize| record.cell(column).trim_start_matches('\u{feff}') == shape.names[column];
    // Sorting or joining files can put a header anywhere.
    let is_other_header = || is_unique && !is_number(label) && names::is_column_name(text);
    if (is_name(column) && is_name(roles.text)) || is_other_header() {
        return Some("of column names");
    }
    if !at_edge || !is_unique {
        return None;
    }
    let is_total = |cell: &str| names::among(TOTALS, &cell.trim().trim_end_matches(':').to_lowercase());
    (text.is_empty() || record.cells.iter().any(is_total)).then_some("of totals or notes")
}
