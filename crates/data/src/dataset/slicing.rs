//! Divides rows into slices by a column, by tags, by date, by the length of their text, by negation or by label.

use std::cmp::Reverse;

use chrono::{NaiveDate, NaiveDateTime, Weekday};
use indexmap::IndexSet;
use schemars::JsonSchema;
use sentsh_io::names;
use sentsh_io::options::UsedColumns;
use sentsh_labels::count_values;
use sentsh_runtime::error::unknown;
use sentsh_runtime::{Result, ensure, notice};
use serde::{Deserialize, Serialize};

use super::dates::{TIME_WORDS, parse_dates};
use crate::split::{Row, Split};
use crate::tokenizer::Tokenizer;

/// What every dataset can be sliced by. A column with one of these names is used instead.
const BUILT_IN: [&str; 3] = ["length", "negation", "label"];
/// Up to this many different values each get a slice. With more, numbers are put in ranges and rare values are joined.
const FEW_VALUES: usize = 20;
/// Among many values, one with fewer rows is rare.
const MIN_ROWS: usize = 10;
/// The most values that get a slice of their own.
const MAX_VALUES: usize = 200;
/// The longest spans of dates that are divided into days, and into weeks.
const MAX_SPAN_FOR_DAYS: i64 = 31;
const MAX_SPAN_FOR_WEEKS: i64 = 26 * 7;
/// The slice of the rows that have no value.
const EMPTY: &str = "(empty)";
/// Stands between the name of a column of tags and their separator, as in `tags:split=;`.
const SPLIT_MARKER: &str = ":split=";
/// English words of negation, apart from those that end with `n't`.
const NEGATIONS: &str = "not no never none nothing nobody nowhere neither nor cannot without hardly barely aint arent \
    cant couldnt didnt doesnt dont hasnt havent isnt shouldnt wasnt werent wont wouldnt";

/// What to slice rows by.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected the name of a column, or an array of names")]
pub enum SliceBy {
    /// One column, `COLUMN:split=SEPARATOR` for a column of tags, or `length`, `negation` or `label`.
    One(String),
    /// Each of these in turn.
    Several(Vec<String>),
}

impl SliceBy {
    /// The names, without repeats.
    pub fn names(&self) -> Vec<&str> {
        match self {
            SliceBy::One(name) => vec![name],
            SliceBy::Several(names) => names.iter().map(String::as_str).collect::<IndexSet<_>>().into_iter().collect(),
        }
    }
}

/// One way to divide some rows into slices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Slicing {
    /// What they are divided by.
    pub by: String,
    /// The name of each slice.
    pub names: Vec<String>,
    /// The slice of each row, as a position in `names`. For a row with several tags, it is that of the first.
    pub of_rows: Vec<u32>,
    /// A row index and a slice index for each further tag of a row, in ascending order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overlaps: Vec<[u32; 2]>,
}

impl Slicing {
    /// Divides `rows` by one of their columns, or by `length`, `negation` or `label`. With
    /// `COLUMN:split=SEPARATOR`, each cell is a list of tags, and a row is in the slice of each of its tags.
    pub fn new(rows: &Split, by: &str, used: &UsedColumns) -> Result<Slicing> {
        let columns = rows.column_names();
        let column = names::find(&columns, by).map(|index| &columns[index]);
        if let (None, Some((name, separator))) = (column, by.rsplit_once(SPLIT_MARKER)) {
            let index = names::find(&columns, name).ok_or_else(|| unknown("column", name, &columns))?;
            return Slicing::from_tags(rows, &columns[index], separator);
        }
        let is_label = names::same(by, "label") || used.label.as_deref().is_some_and(|label| names::same(label, by));
        let values = match column {
            Some(column) => by_cell(column, rows.iter().map(|row| row.cell(column).trim()).collect()),
            None if is_label => join_rare(rows.labels(), FEW_VALUES),
            None if names::same(by, "length") => by_length(rows),
            None if names::same(by, "negation") => rows.iter().map(|row| negation(row).into()).collect(),
            None => return Err(unknown("column", by, BUILT_IN.into_iter().chain(columns.iter().map(String::as_str)))),
        };
        let mut names = IndexSet::new();
        let of_rows = values.into_iter().map(|value| names.insert_full(value).0 as u32).collect();
        let by = column.map_or(by, String::as_str).into();
        Ok(Slicing { by, names: names.into_iter().collect(), of_rows, overlaps: Vec::new() })
    }

    fn from_tags(rows: &Split, column: &str, separator: &str) -> Result<Slicing> {
        let by = format!("{column}{SPLIT_MARKER}{separator}");
        ensure!(!separator.is_empty(), "`{by}` has no separator. For a comma, write `{by}comma`");
        // The command line uses commas between the values of `--by`.
        let separator = if separator == "comma" { "," } else { separator };
        let parse_tags = |row| {
            let tags = Row::cell(row, column).split(separator).map(str::trim);
            let tags: IndexSet<&str> = tags.filter(|tag| !tag.is_empty()).collect();
            if tags.is_empty() { vec![EMPTY] } else { Vec::from_iter(tags) }
        };
        let tags_by_row: Vec<Vec<&str>> = rows.iter().map(parse_tags).collect();
        let mut slice_names = join_rare(tags_by_row.concat(), FEW_VALUES).into_iter();
        let mut names = IndexSet::new();
        let mut of_rows = Vec::new();
        let mut overlaps = Vec::new();
        for (tags, row_index) in tags_by_row.iter().zip(0..) {
            // Rare tags share a slice, in which a row must count only once.
            let slices: IndexSet<u32> =
                slice_names.by_ref().take(tags.len()).map(|name| names.insert_full(name).0 as u32).collect();
            of_rows.push(slices[0]);
            overlaps.extend(slices.iter().skip(1).map(|&slice| [row_index, slice]));
        }
        overlaps.sort_unstable();
        Ok(Slicing { by, names: names.into_iter().collect(), of_rows, overlaps })
    }

    /// The indices of the rows of each slice, in ascending order.
    pub fn list_members(&self) -> Vec<Vec<usize>> {
        let mut members = vec![Vec::new(); self.names.len()];
        for [row, slice] in
            (0..).zip(&self.of_rows).map(|(row, &slice)| [row, slice]).chain(self.overlaps.iter().copied())
        {
            members[slice as usize].push(row as usize);
        }
        members.iter_mut().for_each(|rows| rows.sort_unstable());
        members
    }

    /// Whether it has a slice for each of `rows` rows, and no empty slice. Results that are read are checked with this.
    pub fn fits(&self, rows: usize) -> bool {
        let used: IndexSet<u32> =
            self.of_rows.iter().copied().chain(self.overlaps.iter().map(|&[_, slice]| slice)).collect();
        self.of_rows.len() == rows
            && self.overlaps.is_sorted_by(|a, b| a < b)
            && self
                .overlaps
                .iter()
                .all(|&[row, slice]| self.of_rows.get(row as usize).is_some_and(|&first| first != slice))
            && used.len() == self.names.len()
            && used.len() <= MAX_VALUES + 1
            && used.iter().all(|&slice| (slice as usize) < used.len())
    }
}

/// The name of each row's slice, from its cell.
fn by_cell(column: &str, cells: Vec<&str>) -> Vec<String> {
    let filled = || cells.iter().filter(|cell| !cell.is_empty());
    let number = |cell: &&str| cell.parse().ok().filter(|number: &f64| number.is_finite());
    let has_many_values = filled().collect::<IndexSet<_>>().len() > FEW_VALUES;
    if has_many_values {
        match parse_dates(&cells, names::has_word(column, TIME_WORDS)) {
            Ok(Some(dates)) => return join_rare(name_periods(&dates).iter().map(String::as_str).collect(), MAX_VALUES),
            Ok(None) => {}
            Err(error) => notice(format!("`{column}` is not divided into periods: {error}.")),
        }
    }
    // Whole numbers that all have the same number of digits are codes, such as the ids of shops, and not amounts.
    let is_code = |cell: &&str| cell.bytes().all(|byte| byte.is_ascii_digit());
    let are_codes = filled().all(is_code) && filled().map(|cell| cell.len()).collect::<IndexSet<_>>().len() == 1;
    match filled().map(number).collect::<Option<Vec<f64>>>() {
        Some(numbers) if has_many_values && !are_codes => {
            let mut ranges = quartile_ranges(&numbers).into_iter();
            let name = |cell: &&str| if cell.is_empty() { EMPTY.into() } else { ranges.next().unwrap_or_default() };
            cells.iter().map(name).collect()
        }
        _ => join_rare(cells.iter().map(|&cell| if cell.is_empty() { EMPTY } else { cell }).collect(), FEW_VALUES),
    }
}

/// The day, the week or the month of each date, whichever suits their span. The names sort in the order of time.
pub fn name_periods(dates: &[Option<NaiveDateTime>]) -> Vec<String> {
    let days = || dates.iter().flatten().map(NaiveDateTime::date);
    let span = days().max().zip(days().min()).map_or(0, |(last, first)| (last - first).num_days());
    let name_period = |day: NaiveDate| {
        if span <= MAX_SPAN_FOR_DAYS {
            day.to_string()
        } else if span <= MAX_SPAN_FOR_WEEKS {
            format!("week of {}", day.week(Weekday::Mon).first_day())
        } else {
            day.format("%Y-%m").to_string()
        }
    };
    dates.iter().map(|date| date.map_or(EMPTY.into(), |date| name_period(date.date()))).collect()
}

/// The same values, but if there are more than `max_count` different ones, the rare ones all get one name.
fn join_rare(values: Vec<&str>, max_count: usize) -> Vec<String> {
    let mut counts = count_values(values.iter().copied());
    if counts.len() > max_count {
        counts.retain(|_, rows| *rows >= MIN_ROWS);
        counts.sort_by_key(|_, rows| Reverse(*rows));
        counts.truncate(MAX_VALUES);
    }
    values.into_iter().map(|value| if counts.contains_key(value) { value } else { "(rare values)" }.into()).collect()
}

/// For each number, the range of the quarter that it falls in, such as `3 to 11`. Equal numbers share a range.
fn quartile_ranges(numbers: &[f64]) -> Vec<String> {
    let mut sorted = numbers.to_vec();
    sorted.sort_by(f64::total_cmp);
    let mut ranges: Vec<(f64, String)> = Vec::new();
    let mut start = 0;
    for quarter in 1..=4 {
        let end = (quarter * sorted.len()).div_ceil(4);
        if end > start {
            let low = sorted[start];
            let high = sorted[end - 1];
            ranges.push((high, if low == high { low.to_string() } else { format!("{low} to {high}") }));
            start = sorted.partition_point(|&number| number <= high);
        }
    }
    numbers.iter().map(|number| ranges[ranges.partition_point(|(high, _)| high < number)].1.clone()).collect()
}

fn by_length(rows: &Split) -> Vec<String> {
    let tokenizer = Tokenizer::default();
    let words = |row: &Row| {
        let mut count = 0.0;
        tokenizer.each_word(&row.text, |_| count += 1.0);
        count
    };
    let ranges = quartile_ranges(&rows.iter().map(words).collect::<Vec<_>>());
    ranges.into_iter().map(|range| if range == "1" { "1 word".into() } else { range + " words" }).collect()
}

fn negation(row: &Row) -> &'static str {
    let is_negation = |word: &str| word.ends_with("n't") || names::among(NEGATIONS, word);
    if Tokenizer::default().any_word(&row.text, is_negation) { "texts with negation" } else { "texts without negation" }
}
