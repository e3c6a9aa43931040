//! A whole table in memory. It takes little more space than its file.

use sentsh_labels::label;
use sentsh_runtime::{Context, Result, cancel, ensure, memory};
use serde::de::IgnoredAny;

use super::{Format, Profile, Record, Shape, Table, trimmed};
use crate::advice::advice;
use crate::names::{self, LabelRank};

/// About how many rows are used to guess what the columns contain.
const SAMPLE_ROWS: usize = 10_000;

/// Every record of a table.
#[derive(Clone)]
pub struct Grid {
    /// Its format and columns.
    pub shape: Shape,
    /// All cells, one after the other.
    text: String,
    /// Where each cell starts in `text`, and where the last one ends.
    cells: Vec<usize>,
    /// Where each row starts in `cells`, and where the last one ends.
    rows: Vec<usize>,
    /// The line of the file on which each row starts.
    lines: Vec<usize>,
}

impl Grid {
    fn new(shape: Shape) -> Grid {
        Grid { shape, text: String::new(), cells: vec![0], rows: vec![0], lines: Vec::new() }
    }

    /// A grid of the first records of `table`.
    pub fn from_head(table: &Table) -> Grid {
        let mut grid = Grid::new(table.shape.clone());
        table.head.iter().filter(|record| !record.is_blank()).for_each(|record| grid.push(record));
        grid
    }

    /// Reads the remaining rows of `table`.
    pub fn read(mut table: Table) -> Result<Grid> {
        let mut grid = Grid::new(Shape::default());
        let mut record = Record::default();
        while table.read(&mut record)? {
            if let Err(error) = grid.reserve(&record, table.shape.names.len()) {
                return Err(error).context(table.shape.at(record.line));
            }
            grid.push(&record);
            cancel::check()?;
        }
        Ok(Grid { shape: table.shape, ..grid })
    }

    /// Reserves memory for `record` in a table of `width` columns, or fails if there is not enough.
    fn reserve(&mut self, record: &Record, width: usize) -> Result<()> {
        // The dataset will hold a copy of each cell, in an allocation of its own.
        let dataset_bytes = self.text.len() + self.len() * (24 + 40 * width);
        memory::check("the rows read so far", &[self.text.len() + 8 * self.cells.len() + dataset_bytes])?;
        self.text.try_reserve(record.cells.as_slice().len())?;
        Ok(self.cells.try_reserve(record.cells.len())?)
    }

    fn push(&mut self, record: &Record) {
        for cell in &record.cells {
            self.text.push_str(cell);
            self.cells.push(self.text.len());
        }
        self.rows.push(self.cells.len() - 1);
        self.lines.push(record.line);
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.shape.names.len()
    }

    /// The line or row of the file on which a row starts.
    pub fn line(&self, row: usize) -> usize {
        self.lines[row]
    }

    fn bounds(&self, row: usize) -> &[usize] {
        &self.cells[self.rows[row]..=self.rows[row + 1]]
    }

    /// A cell without its padding, or an empty string if there is none.
    pub fn cell(&self, row: usize, column: usize) -> &str {
        self.bounds(row).get(column..column + 2).map_or("", |cell| trimmed(&self.text[cell[0]..cell[1]]))
    }

    /// Copies a row to `record`.
    pub fn copy(&self, row: usize, record: &mut Record) {
        record.cells.clear();
        record.cells.extend(self.bounds(row).windows(2).map(|cell| &self.text[cell[0]..cell[1]]));
        record.line = self.lines[row];
    }

    /// The rows that have no more cells than there are columns.
    pub fn regular(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&row| self.bounds(row).len() <= self.width() + 1)
    }

    /// Fails if a row has more cells than there are columns.
    pub fn check_widths(&self) -> Result<()> {
        let Some(row) = (0..self.len()).find(|&row| self.bounds(row).len() > self.width() + 1) else { return Ok(()) };
        let mut record = Record::default();
        self.copy(row, &mut record);
        Err(self.shape.describe_extra_cells(&record))
    }

    /// An even sample of the [`regular`](Self::regular) rows. It does not take every nth row, because files are often sorted by label or
    /// alternate between labels.
    pub fn sample(&self) -> Vec<usize> {
        let fraction = SAMPLE_ROWS as f64 / self.len() as f64;
        self.regular().filter(|&row| (row as f64 * std::f64::consts::SQRT_2).fract() < fraction).collect()
    }

    /// Fails if `column` contains lists or objects, whose brackets and keys would be learned as words.
    pub fn check_is_text(&self, column: usize) -> Result<()> {
        if !matches!(self.shape.format, Format::Json | Format::JsonLines | Format::Records) {
            return Ok(());
        }
        let cells: Vec<&str> = self.sample().into_iter().map(|row| self.cell(row, column)).collect();
        let is_nested = |cell: &&&str| cell.starts_with(['[', '{']) && serde_json::from_str::<IgnoredAny>(cell).is_ok();
        ensure!(
            cells.iter().filter(is_nested).count() * 2 <= cells.len(),
            "{}: {} contains lists or objects, not texts. Choose another column with {}",
            self.shape.place,
            self.shape.title(column),
            advice("text", "NAME")
        );
        Ok(())
    }

    /// The grid with one more column. `get_cell` is given the index of each row.
    pub fn with_column(&self, name: &str, get_cell: impl Fn(usize) -> String) -> Grid {
        let mut grid = Grid::new(self.shape.clone());
        grid.shape.names.push(name.into());
        let mut record = Record::default();
        for row in 0..self.len() {
            self.copy(row, &mut record);
            record.cells.extend(std::iter::repeat_n("", self.width().saturating_sub(record.cells.len())));
            record.cells.push_field(&get_cell(row));
            grid.push(&record);
        }
        grid
    }

    /// A summary of the values in each column. Someone who has begun to label leaves most of the column `label` empty,
    /// so there the empty cells do not count.
    pub fn profiles(&self) -> Vec<Profile> {
        let sample = self.sample();
        let profile_column = |column: usize| {
            let profile = Profile::of(sample.iter().map(|&row| self.cell(row, column)));
            let name = &self.shape.names[column];
            let is_label = names::label_rank(name) == LabelRank::Label || self.shape.label_columns.contains(name);
            if !is_label || !profile.is_mostly_empty() {
                return profile;
            }
            let cells = self.regular().map(|row| self.cell(row, column));
            Profile::of(cells.filter(|cell| !label::is_missing(&cell.to_lowercase())).take(SAMPLE_ROWS))
        };
        (0..self.width()).map(profile_column).collect()
    }
}
