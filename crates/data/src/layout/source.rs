//! Reads the rows of a file, a folder or a list of pairs.

use std::path::Path;

use sentsh_io::format::open_file;
use sentsh_io::input::Input;
use sentsh_io::names;
use sentsh_io::options::{Column, DatasetOptions};
use sentsh_io::table::{Grid, Purpose};
use sentsh_runtime::{Context, Result, bail};

use super::collection::Collection;
use super::roles::Roles;
use super::{folder, labelled, one_hot};
use crate::dataset::Dataset;

/// The labelled rows of a file or folder, in the splits that it gives them.
pub fn from_files(name: &str, path: &Path, options: &DatasetOptions) -> Result<Dataset> {
    let inputs = Input::all_under(path)?;
    let mut rows = Collection::default();
    if let [input] = &inputs[..] {
        let grid = read_labelled_table(input, options)?;
        let roles = Roles::require(&grid, options)?;
        roles.announce(&grid.shape, options);
        labelled::collect(&grid, &roles, 0, None, &mut rows)?;
    } else {
        folder::collect(name, inputs, options, &mut rows)?;
    }
    // A column that has no name is recorded by the number that the user gave.
    rows.columns.text = rows.columns.text.or(options.text.as_ref().map(Column::to_string));
    rows.columns.label = rows.columns.label.or(options.label.as_ref().map(Column::to_string));
    rows.finish(name)
}

fn read_labelled_table(input: &Input, options: &DatasetOptions) -> Result<Grid> {
    Grid::read(open_file(input, options, Purpose::Labelled)?).map(one_hot::decode)
}

/// Whether `path` is a file that has texts, and no column that is chosen as the label or looks like it.
pub fn is_unlabelled(path: &Path, options: &DatasetOptions) -> bool {
    let has_only_texts =
        |grid: Grid| !grid.is_empty() && matches!(Roles::choose(&grid, options), Ok(Some(Roles { label: None, .. })));
    path.is_file()
        && Input::only_under(path).and_then(|input| read_labelled_table(&input, options)).is_ok_and(has_only_texts)
}

/// Pairs of a text and its label, all in the train split.
pub fn from_pairs(name: &str, pairs: Vec<(String, String)>) -> Result<Dataset> {
    let mut rows = Collection::default();
    for ((text, label), number) in pairs.into_iter().zip(1..) {
        rows.add(0, text.trim(), &label, None, 0, || format!("pair {number}"))?;
    }
    rows.finish(name)
}

/// Reads some columns of a table, row by row. Each entry of `names` lists the accepted names of one column, the
/// preferred name first. `check` can reject the table by its header.
pub fn columns(
    path: &Path,
    names: &[&[&str]],
    check: impl FnOnce(&[String]) -> Result<()>,
) -> Result<Vec<Vec<String>>> {
    let input = Input::only_under(path)?;
    let grid = Grid::read(open_file(&input, &DatasetOptions::default(), Purpose::Columns(&names.concat()))?)?;
    let mut columns = Vec::new();
    for accepted in names {
        let Some(column) = accepted.iter().find_map(|name| names::find(&grid.shape.names, name)) else {
            let found = if grid.shape.has_header() { grid.shape.titles(0..grid.width()) } else { "no header".into() };
            bail!("{input} needs a column called `{}`, and has {found}", accepted.join("` or `"));
        };
        columns.push(column);
    }
    check(&grid.shape.names).context(&input)?;
    grid.check_widths()?;
    Ok((0..grid.len()).map(|row| columns.iter().map(|&column| grid.cell(row, column).into()).collect()).collect())
}
