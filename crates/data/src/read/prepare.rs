//! Prepares the rows that were read for splitting and scoring: leaves out empty texts, and finds groups and dates.

use sentsh_io::names;
use sentsh_io::options::{Column, DatasetOptions, Grouping, TimeColumn};
use sentsh_runtime::error::unknown;
use sentsh_runtime::text::{counted, excerpt};
use sentsh_runtime::{Context, Result, bail, ensure, notice};

use crate::dataset::Dataset;
use crate::dataset::dates::{TIME_WORDS, parse_dates};
use crate::related::{assign_groups, find_group_column};
use crate::split::{Row, Split};
use crate::tokenizer::Tokenizer;

/// Applies the options `group`, `time` and `score_all`, and the seed. A column that they do not name is guessed.
pub fn prepare_rows(mut dataset: Dataset, options: &DatasetOptions) -> Result<Dataset> {
    if !dataset.origin.from_catalog {
        remove_empty_texts(&mut dataset)?;
    }
    add_groups(&mut dataset, options.group.as_ref()).context(&dataset.name)?;
    add_dates(&mut dataset, options.time.as_ref()).context(&dataset.name)?;
    for (index, split) in [&mut dataset.train, &mut dataset.dev, &mut dataset.test].into_iter().enumerate() {
        split.handling.duplicates_only |= options.group == Some(Grouping::Enabled(false));
        split.handling.score_all |= options.score_all;
        split.handling.is_given = index > 0;
    }
    dataset.seed = options.run.seed;
    Ok(dataset)
}

pub(super) fn remove_empty_texts(dataset: &mut Dataset) -> Result<()> {
    let is_empty =
        |row: &&Row| !row.text.contains(char::is_alphanumeric) && Tokenizer::default().tokens(&row.text).is_empty();
    let Some(first) = dataset.rows().find(is_empty) else { return Ok(()) };
    let location = first.line.map(|line| format!(" (the first is in line {line})")).unwrap_or_default();
    let count = dataset.rows().filter(is_empty).count();
    ensure!(count < dataset.rows().count(), "{} has {}, but none has a text", dataset.name, counted(count, "row"));
    notice(format!("{}: left out {} with no text{location}.", dataset.name, counted(count, "row")));
    dataset.origin.empty_row_count += count;
    let remove = |split: &Split| split.select((0..split.len()).filter(|&row| !is_empty(&&split[row])));
    dataset.set_splits(dataset.splits().map(remove));
    Ok(())
}

fn add_groups(dataset: &mut Dataset, option: Option<&Grouping>) -> Result<()> {
    if let Some(Grouping::Column(column)) = option {
        dataset.set_splits(assign_groups(dataset.splits(), &find_column(dataset, "group column", column)?, false));
    } else if option == Some(&Grouping::Enabled(false)) {
        map_rows(dataset, |row| Row { group: None, ..row });
    // Rows that come from another dataset keep the groups that they have.
    } else if dataset.rows().any(|row| row.group.is_none())
        && let Some(column) = find_group_column(&dataset.all())
    {
        notice(format!(
            "{}: rows with the same value in `{}` have similar texts, so they are treated as one group.",
            dataset.name,
            excerpt(&column, 60)
        ));
        dataset.set_splits(assign_groups(dataset.splits(), &column, true));
    }
    Ok(())
}

fn map_rows(dataset: &mut Dataset, mut change: impl FnMut(Row) -> Row) {
    dataset.set_splits(dataset.splits().map(|split| split.with_rows(split.iter().cloned().map(&mut change))));
}

/// Gives each row its date, from the column that `option` names or else from the first column of dates.
pub(super) fn add_dates(dataset: &mut Dataset, option: Option<&TimeColumn>) -> Result<()> {
    let get_cells = |name: &str| dataset.rows().map(|row| row.cell(name)).collect::<Vec<_>>();
    let dates = match option {
        Some(TimeColumn::Enabled(false)) => Some(Vec::new()),
        Some(TimeColumn::Column(column)) => {
            let name = find_column(dataset, "time column", column)?;
            let dates = parse_dates(&get_cells(&name), true).context(format_args!("the time column `{name}`"))?;
            if dates.is_none() {
                let is_invalid = |row: &&Row| {
                    !row.cell(&name).trim().is_empty() && parse_dates(&[row.cell(&name)], true) == Ok(None)
                };
                let Some(row) = dataset.rows().find(is_invalid) else { bail!("the time column `{name}` is empty") };
                let location = row.line.map(|line| format!("line {line}: ")).unwrap_or_default();
                bail!(
                    "{location}`{}` in the time column `{name}` is not a date such as 2024-01-31",
                    excerpt(row.cell(&name), 40)
                );
            }
            dates
        }
        _ => dataset.all().column_names().iter().find_map(|name| {
            let dates = parse_dates(&get_cells(name), names::has_word(name, TIME_WORDS));
            let report = |error: &_| {
                notice(format!("{}: the dates in `{}` are ignored: {error}.", dataset.name, excerpt(name, 60)))
            };
            dates.inspect_err(report).ok().flatten()
        }),
    };
    if let Some(mut dates) = dates.map(Vec::into_iter) {
        map_rows(dataset, |row| Row { time: dates.next().flatten(), ..row });
    }
    Ok(())
}

/// The name of the column that has this name in any letter case, or this number.
fn find_column(dataset: &Dataset, role: &str, column: &Column) -> Result<String> {
    let names = dataset.all().column_names();
    let given = column.to_string();
    let numbered = given.parse::<usize>().ok().and_then(|number| dataset.origin.header.get(number.checked_sub(1)?));
    let exact = [Some(&given), numbered].into_iter().flatten().find(|name| names.contains(name));
    let found = exact.or_else(|| names.iter().find(|name| names::same(name, &given)));
    found.cloned().ok_or_else(|| unknown(role, &given, &names))
}
