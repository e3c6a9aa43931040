//! Finds a table's header, and separates the data from titles and extra header rows.

use std::cmp::Reverse;

use sentsh_labels::{count_values, label};
use sentsh_runtime::notice;
use sentsh_runtime::text::{counted, excerpt};

use super::{Profile, Record, Request, Table};
use crate::names;

/// How many rows are searched for the header.
const MAX_TITLE_ROWS: usize = 30;

// The scores that `header_score` gives to a cell.
const LIKE_DATA: i32 = -3;
const NEW_CATEGORY: i32 = 2;
const WRONG_TYPE: i32 = 3;

fn most_common(values: impl Iterator<Item = usize>) -> usize {
    count_values(values).into_iter().max_by_key(|&(value, count)| (count, value)).map_or(0, |(value, _)| value)
}

/// The number of cells that most records have.
pub fn usual_width(records: &[Record]) -> usize {
    most_common(records.iter().map(|record| record.cells.len()))
}

/// The row that holds the most column names, and how many it holds. These are common names such as `label`, and
/// `hints`, which are names that the caller expects.
pub fn named_row(records: &[Record], hints: &[String]) -> Option<(usize, usize)> {
    let is_hint = |cell: &str| hints.iter().any(|hint| names::same(hint, cell));
    let usual_filled = most_common(records.iter().map(Record::filled));
    let mut candidates = Vec::new();
    for (row, record) in records.iter().enumerate().take(MAX_TITLE_ROWS) {
        // `review` is a value if rows other than a repeated header have it in the same column.
        let is_value = |column: usize| {
            records.iter().any(|other| other.cell(column) == record.cell(column) && other.cells != record.cells)
        };
        let columns = (0..record.cells.len()).map(|column| (column, record.cell(column)));
        let found: Vec<_> = columns
            .filter(|&(column, cell)| (names::is_column_name(cell) || is_hint(cell)) && !is_value(column))
            .collect();
        let filled = record.filled();
        let follows_titles = records[..row].iter().all(|above| above.filled() < filled);
        let is_title = filled == 1 && usual_filled > 1 && records[row + 1..].iter().all(|below| below.filled() > 1);
        if found.len() > 1 || (found.len() == 1 && follows_titles && !is_title) {
            let has_hint = found.iter().any(|(_, cell)| is_hint(cell));
            candidates.push((has_hint, found.len(), filled, Reverse(row)));
        }
    }
    candidates.into_iter().max().map(|(_, names, _, Reverse(row))| (row, names))
}

/// The first row that has about as many values as most rows.
fn first_full_row(records: &[Record]) -> usize {
    let width = usual_width(records);
    let filled = most_common(records.iter().map(Record::filled));
    let enough = filled.min(2).max(filled / 2 + 1);
    let is_full = |record: &Record| record.cells.len() + 1 >= width && record.filled() >= enough;
    records.iter().take(MAX_TITLE_ROWS).position(is_full).unwrap_or(0)
}

/// Compares a cell of `record` with the same column of `body`. The score is negative if the cell fits the data there,
/// positive if it does not, and 0 if the column could hold anything.
fn header_score(record: &Record, column: usize, body: &[Record]) -> i32 {
    let cell = record.cell(column);
    let cell_profile = Profile::of([cell]);
    let values = || body.iter().map(|record| record.cell(column));
    let profile = Profile::of(values());
    let is_known_category = || {
        let value = label::canonical(cell);
        profile.is_categorical() && values().any(|other| label::canonical(other) == value)
    };
    if cell_profile.filled == 0 {
        0
    } else if is_known_category() || (profile.is_sentiment() && cell_profile.is_sentiment()) {
        LIKE_DATA
    } else if profile.is_numeric() && cell_profile.is_numeric() {
        // `Rows,600` above labels 0 and 1 is a title.
        if cell_profile.is_scale() || !profile.is_scale() { LIKE_DATA } else { 0 }
    } else if profile.is_numeric() || profile.is_sentiment() {
        WRONG_TYPE
    } else if profile.is_mostly_digits() && cell_profile.is_mostly_digits() {
        LIKE_DATA
    } else if profile.is_mostly_digits() && !cell.contains(char::is_numeric) {
        WRONG_TYPE
    } else if profile.is_categorical() && !profile.is_prose() {
        NEW_CATEGORY
    } else {
        0
    }
}

/// Whether `first`, which has none of the common column names, is a header because it is unlike the rows below it.
fn is_unlike_data(first: &Record, body: &[Record]) -> bool {
    let cells: Vec<&str> = (0..first.cells.len()).map(|column| first.cell(column)).collect();
    // pandas numbers the columns that have no names.
    let after_index = cells.iter().skip_while(|cell| cell.is_empty());
    let numbered = after_index.zip(0..).filter(|(cell, number)| cell.parse() == Ok(*number)).count();
    if numbered > 1 && numbered == first.filled() {
        return true;
    }
    let mut total = 0;
    for (column, cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        let cell_profile = Profile::of([*cell]);
        total += match header_score(first, column, body) {
            _ if cell_profile.is_numeric() || cell_profile.filled == 0 => LIKE_DATA,
            0 if cell_profile.is_prose() && cell.len() > 24 => -2,
            0 => i32::from(cells.len() > 1 && names::suggests_text(cell)),
            score => score,
        };
    }
    total > 0
}

/// Whether a record above the header is data that was sorted or pasted there, and not a title.
fn is_data(record: &Record, body: &[Record]) -> bool {
    let scores = (0..record.cells.len()).map(|column| header_score(record, column, body));
    record.filled() > 1 && !record.cell(0).ends_with(':') && scores.sum::<i32>() < 0
}

/// How many of the first rows of `body` continue the header. Only an export's own markers count.
fn count_extra_header_rows(body: &[Record]) -> usize {
    let is_qualtrics =
        |record: &Record| record.cells.iter().any(|cell| cell.replace('\'', "\"").starts_with("{\"ImportId\":"));
    let is_survey_monkey = |record: &Record| {
        record
            .cells
            .iter()
            .any(|cell| cell == "Open-Ended Response" || (cell == "Response" && record.cell(0).is_empty()))
    };
    let is_markdown = |record: &Record| {
        let rules =
            record.cells.iter().filter(|cell| cell.contains("--") && cell.trim_matches([' ', ':', '-']).is_empty());
        record.filled() > 1 && rules.count() == record.filled()
    };
    match body {
        [_, second, ..] if is_qualtrics(second) => 2,
        [first, ..] => usize::from(is_qualtrics(first) || is_survey_monkey(first) || is_markdown(first)),
        [] => 0,
    }
}

/// The index of the header among `records`, which are not blank.
pub fn find_header(records: &[Record], request: &Request) -> Option<usize> {
    if request.options.header == Some(false) {
        return None;
    }
    named_row(records, &request.hints).map(|(row, _)| row).or_else(|| {
        let row = first_full_row(records);
        let (first, body) = records[row..].split_first()?;
        (request.options.header == Some(true) || is_unlike_data(first, body)).then_some(row)
    })
}

/// Removes the titles and header rows from `table`, and names its columns.
pub fn extract(table: &mut Table, request: &Request) {
    let records: Vec<Record> = table.head.iter().filter(|record| !record.is_blank()).cloned().collect();
    let Some(start) = find_header(&records, request) else {
        table.shape.names = vec![String::new(); width_without_header(&records)];
        return;
    };
    let (header, body) = (&records[start], &records[start + 1..]);
    let source_name = &table.shape.place;
    let others = [&records[..start], body].concat();
    let titles = (0..start).find(|&row| is_data(&others[row], &others[row + 1..])).unwrap_or(start);
    if titles > 0 {
        let title = excerpt(Vec::from_iter(&records[0].cells).join(" ").trim(), 40);
        notice(format!("{source_name}: skipped {} above the table, starting with `{title}`.", counted(titles, "row")));
    }
    let extra = count_extra_header_rows(body);
    if extra > 0 {
        notice(format!("{source_name}: skipped {} below the column names.", counted(extra, "more header row")));
    }
    let header_lines = header.line..=records[start + extra].line;
    table.head.retain(|record| record.line >= records[titles].line && !header_lines.contains(&record.line));
    name_columns(table, header, &body[extra..]);
    // Qualtrics puts the questions below the names, and other tools put them above.
    let is_question_row = |record: &&Record| record.filled() > 1 && record.cells.len() == header.cells.len();
    if let Some(questions) = if extra == 2 { body.first() } else { records[..titles].last() }.filter(is_question_row) {
        table.shape.questions = questions.cells.iter().map(|cell| cell.trim().into()).collect();
    }
}

/// Separators inside texts can only add cells, so the smallest width that is common is the true one.
fn width_without_header(rows: &[Record]) -> usize {
    let is_common = |width: &usize| rows.iter().filter(|row| row.cells.len() == *width).count() * 5 > rows.len();
    let usual = usual_width(rows);
    (2..usual).find(is_common).unwrap_or(usual)
}

fn name_columns(table: &mut Table, header: &Record, body: &[Record]) {
    let width = header.cells.len();
    let longer: Vec<&Record> = body.iter().filter(|record| record.cells.len() > width).collect();
    table.padded =
        longer.iter().filter(|record| record.cell(record.cells.len() - 1).is_empty()).count() * 2 > body.len();
    table.shape.names = (0..width).map(|column| header.cell(column).to_owned()).collect();
    // R writes no name for the column of row names.
    let first_cells = Profile::of(longer.iter().filter(|row| row.cells.len() == width + 1).map(|row| row.cell(0)));
    let has_row_names = first_cells.distinct == body.len() && first_cells.filled > 2 && !first_cells.is_prose();
    let has_commas_in_text = longer.iter().any(|record| record.cells.iter().any(|cell| cell.starts_with(' ')));
    if has_row_names && !table.padded && !has_commas_in_text {
        notice(format!("{}: the header has no name for the first column, as R writes it.", table.shape.place));
        table.shape.names.insert(0, String::new());
    }
}
