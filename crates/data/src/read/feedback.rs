//! Reads a table of texts of which some, all or none have a label.

use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

use sentsh_io::format::open_file;
use sentsh_io::input::Input;
use sentsh_io::options::{DatasetOptions, UsedColumns};
use sentsh_io::table::{Detail, Grid, Purpose};
use sentsh_labels::label;
use sentsh_runtime::{Context, Options, Result, ensure};

use super::prepare::{add_dates, remove_empty_texts};
use crate::dataset::{Dataset, Origin};
use crate::layout::guess;
use crate::layout::roles::choose_text_column;
use crate::split::{Row, Split};

/// The rows of a file, in their order. A row that nobody has labelled has an empty label.
#[derive(Debug, Clone)]
pub struct Feedback {
    /// The name of the file.
    pub name: String,
    /// The rows that have a text.
    pub rows: Split,
    /// The columns of the texts and the labels.
    pub columns: UsedColumns,
}

impl Feedback {
    /// Reads any file that `predict` reads. Labels come only from the column that `options` name, and dates as in a dataset.
    pub fn read(path: &Path, options: &DatasetOptions) -> Result<Feedback> {
        options.check()?;
        let trained_column = options.trained.text.as_deref();
        let table = open_file(&Input::only_under(path)?, options, Purpose::Texts(trained_column, Detail::Cells))?;
        let text_column = choose_text_column(&table, options, trained_column)?;
        let grid = Grid::read(table)?;
        grid.check_widths()?;
        let shape = &grid.shape;
        ensure!(!grid.is_empty(), "{} has no rows", shape.place);
        let label_column = options.label.as_ref().map(|column| guess::find(shape, column)).transpose()?;
        ensure!(label_column != Some(text_column), "{}: `text` and `label` name the same column", shape.place);

        let header = shape.unique_keys();
        let other_columns = (0..header.len()).filter(|&column| column != text_column && Some(column) != label_column);
        let other_columns: Vec<(usize, Arc<str>)> =
            other_columns.map(|column| (column, (*header[column]).into())).collect();
        let build_row = |index: usize| {
            let name = label_column.map(|column| label::canonical(grid.cell(index, column)));
            let name = name.filter(|name| !label::is_missing(name)).unwrap_or_default();
            let cells = other_columns.iter().map(|(column, name)| (name.clone(), grid.cell(index, *column).into()));
            Row {
                columns: Some(cells.collect()),
                line: u32::try_from(grid.line(index)).ok().and_then(NonZeroU32::new),
                ..Row::new(index, grid.cell(index, text_column), name.into())
            }
        };
        let columns = UsedColumns {
            text: header.get(text_column).cloned(),
            label: label_column.map(|column| header[column].clone()),
        };
        let mut dataset = Dataset {
            name: shape.place.clone(),
            train: (0..grid.len()).map(build_row).collect(),
            origin: Origin { header: header.clone(), ..Origin::default() },
            ..Dataset::default()
        };
        remove_empty_texts(&mut dataset)?;
        add_dates(&mut dataset, options.time.as_ref()).context(&shape.place)?;
        Ok(Feedback { name: dataset.name, rows: dataset.train, columns })
    }
}
