//! Decides from a file's first lines whether it is a table, and what its separator is.

use super::splitter::Splitter;
use crate::names;
use crate::table::{Profile, Record, Request, header};

/// If two fit equally well, the earlier one is chosen, because texts contain it less often.
const SEPARATORS: [&str; 8] = ["\t", "|||", ";", ",", "|", "::", "\u{1}", "@"];

/// How much evidence is required to read lines of text as a table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Evidence {
    /// The file's extension or an option says that it is a table, so rows of equal width are enough.
    Weak,
    /// It must have a header, tabs, or a column of labels.
    Moderate,
    /// It must have a header or tabs, because it may well be sentences with commas.
    Strong,
}

/// The separator of the file that starts with `head`, if it has one. `is_table` says that it is known to be a table.
pub fn detect(head: &str, request: &Request, is_table: bool) -> Option<&'static str> {
    if let Some(name) = request.required_column().filter(|_| !is_table) {
        return separator_with_column(head, name);
    }
    let required = if is_table {
        Evidence::Weak
    } else if request.is_for_prediction() {
        Evidence::Strong
    } else {
        Evidence::Moderate
    };
    separator(head, &request.hints, required).or_else(|| separator_with_column(head, request.trained_column()?))
}

/// The separator that fits `head` best, if any has the `required` evidence. `hints` are likely column names.
pub fn separator(head: &str, hints: &[String], required: Evidence) -> Option<&'static str> {
    let candidates = SEPARATORS.into_iter().filter(|separator| head.contains(separator));
    let scored = candidates.filter_map(|separator| Some((separator, score(head, separator, hints, required)?)));
    scored.rev().max_by_key(|(_, score)| *score).map(|(separator, _)| separator)
}

/// The separator with which the first line has the column `name`.
fn separator_with_column(head: &str, name: &str) -> Option<&'static str> {
    let line = head.lines().next()?;
    SEPARATORS.into_iter().filter(|separator| *separator == "," || line.contains(separator)).find(|separator| {
        let records = Splitter::preview(line, separator).unwrap_or_default();
        let cells = || records.iter().flat_map(|record| &record.cells);
        let is_sentence = cells().any(|cell| cell.starts_with(' ')) && cells().any(|cell| cell.trim().contains(' '));
        cells().any(|cell| names::same(cell, name)) && !is_sentence
    })
}

/// How well `separator` fits, in order of importance: the number of known column names in the header, whether there is
/// a column of labels, and how many rows have the same width.
fn score(head: &str, separator: &str, hints: &[String], required: Evidence) -> Option<(usize, bool, usize)> {
    let records = Splitter::preview(head, separator).ok()?;
    let header = header::named_row(&records, hints).filter(|(row, _)| records[*row].cells.len() > 1);
    let (start, known_names) = match header {
        Some(header) => header,
        None => (records.iter().take(5).position(|record| record.cells.len() > 1)?, 0),
    };
    let width = header::usual_width(&records);
    let body = &records[start..];
    let percent_split = percent_of_rows(body, |cells| cells > 1);
    let percent_same_width = percent_of_rows(body, |cells| cells == width && cells > 1);
    let columns = profiles(body, width);
    let has_labels = percent_split >= 90 && columns.iter().any(holds_labels);
    let space_follows = || body.iter().all(|record| record.cells.iter().skip(1).all(|cell| cell.starts_with(' ')));
    let is_punctuation =
        separator == "@" || (separator != "\t" && space_follows() && !columns.iter().any(Profile::is_numeric));
    let is_regular = percent_same_width >= 90 && start * 2 <= body.len() && !is_punctuation;
    let has_clear_header = (known_names > 0 && percent_same_width >= 80)
        || (known_names > 1 && (start == 0 || required == Evidence::Weak || has_labels));
    let has_other_evidence = match required {
        Evidence::Weak => has_labels || is_regular || (known_names == 1 && start == 0),
        Evidence::Moderate => has_labels || (is_regular && separator == "\t"),
        Evidence::Strong => is_regular && separator == "\t" && start == 0,
    };
    (has_clear_header || has_other_evidence).then_some((known_names, has_labels, percent_same_width / 5))
}

/// The percentage of `records` whose number of cells passes `test`. One failure is ignored, as it may be a footer.
fn percent_of_rows(records: &[Record], test: impl Fn(usize) -> bool) -> usize {
    let failures = records.iter().filter(|record| !test(record.cells.len())).count();
    let ignored = usize::from(records.len() > 3);
    100 - 100 * failures.saturating_sub(ignored) / records.len()
}

/// Profiles of the inner columns of the records that have `width` cells, and of the first and last cells of all
/// records. Separators inside a text do not move the first and last cells.
fn profiles(records: &[Record], width: usize) -> Vec<Profile> {
    let regular: Vec<&Record> = records.iter().filter(|record| record.cells.len() == width).collect();
    let mut profiles = Vec::new();
    if regular.len() * 2 > records.len() {
        for column in 1..width.saturating_sub(1) {
            profiles.push(Profile::of(regular.iter().map(|record| record.cell(column))));
        }
    }
    profiles.push(Profile::of(records.iter().map(|record| record.cell(0))));
    profiles.push(Profile::of(records.iter().map(|record| record.cell(record.cells.len() - 1))));
    profiles
}

fn holds_labels(column: &Profile) -> bool {
    let has_few_numbers = column.is_numeric() && column.distinct <= 5;
    !column.is_mostly_empty()
        && (has_few_numbers || column.is_sentiment() || (column.is_categorical() && !column.is_prose()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_separator_among_the_punctuation() {
        for (head, expected) in [
            ("text;label\nGood, cheap, fast;1\n", Some(";")),
            ("Well, fine.\t1\nNo, thanks.\t0\n", Some("\t")),
            ("Sales rose, a lot .@positive\nMail a@b.c now@neutral\nA loss, sadly .@negative\n", Some("@")),
            ("Well, it was fine\nNo, thanks\nGood, and cheap\n", None),
            ("@you hello\n@me goodbye\n", None),
        ] {
            assert_eq!(separator(head, &[], Evidence::Moderate), expected, "{head}");
            assert_eq!(separator(head, &[], Evidence::Weak), expected, "{head}");
        }
    }
}
