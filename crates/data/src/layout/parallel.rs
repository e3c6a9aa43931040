//! Reads texts from one file, and their labels, line by line, from another.

use sentsh_io::format::open_file;
use sentsh_io::options::DatasetOptions;
use sentsh_io::table::{Grid, Purpose};
use sentsh_runtime::text::{counted, with_commas};
use sentsh_runtime::{Result, bail, ensure};

use super::collection::Collection;
use super::guess::{self, Guess};
use super::paths::Member;

/// Adds a row for each text and its label. Either file may be a table: the labels are then its last column.
pub fn collect(texts: &Member, labels: &Member, options: &DatasetOptions, rows: &mut Collection) -> Result<()> {
    options.refuse(&["label"], format_args!("{}, whose labels are in {}", texts.input, labels.path))?;
    let read = |member: &Member| Grid::read(open_file(&member.input, options, Purpose::Lines)?);
    let split = texts.split.unwrap_or(0);
    let texts = read(texts)?;
    let labels = read(labels)?;
    for grid in [&texts, &labels] {
        rows.check_encoding(&grid.shape.place, grid.shape.detected_encoding)?;
    }
    let text = match &options.text {
        Some(column) => guess::find(&texts.shape, column)?,
        None => Guess::new(&texts).sole_text()?,
    };
    let label = labels.width().saturating_sub(1);
    let count = filled_rows(&texts, text).max(filled_rows(&labels, label));
    ensure!(
        count <= texts.len().min(labels.len()),
        "{} has {}, but {} has {}: there must be one label for each text",
        texts.shape.place,
        counted(texts.len(), "line"),
        labels.shape.place,
        with_commas(labels.len())
    );
    let has_ids = text > 0 && label > 0;
    if has_ids && let Some(row) = (0..count).find(|&row| texts.cell(row, 0) != labels.cell(row, 0)) {
        bail!("{}: the rows are not in the order of {}", labels.shape.at(labels.line(row)), texts.shape.place);
    }
    rows.file = Some(labels.shape.place.as_str().into());
    for row in 0..count {
        let line = labels.line(row);
        rows.add(split, texts.cell(row, text), labels.cell(row, label), None, line, || labels.shape.at(line))?;
    }
    Ok(())
}

/// The number of rows, without the blank ones at the end.
fn filled_rows(grid: &Grid, column: usize) -> usize {
    (0..grid.len()).rposition(|row| !grid.cell(row, column).is_empty()).map_or(0, |row| row + 1)
}
