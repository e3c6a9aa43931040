//! The common form of all file formats: named columns, and records that are read one at a time.

mod grid;
pub(crate) mod header;
mod profile;
mod request;
mod value;
mod window;

use std::collections::VecDeque;
use std::fs::File;

use csv::StringRecord;
use encoding_rs::Encoding;
use indexmap::IndexSet;
use sentsh_runtime::limits::{MAX_CELLS, MAX_COLUMNS, MAX_ROW};
use sentsh_runtime::text::{counted, excerpt, list, with_commas};
use sentsh_runtime::{Context, Error, Result, bail, cancel, ensure, failure, notice};

pub use self::grid::Grid;
pub use self::profile::Profile;
pub(crate) use self::request::Request;
pub use self::request::{Detail, Purpose};
pub use self::value::{FormatCode, Value};
pub(crate) use self::window::Window;
use crate::advice::advice;
use crate::input::check_length;

/// How many records are used to find a table's header and columns.
pub(crate) const HEAD_RECORDS: usize = 300;

/// One row of a table.
#[derive(Debug, Clone, Default)]
pub struct Record {
    /// The cells. There may be more or fewer than the table has columns.
    pub cells: StringRecord,
    /// The line or row of the file on which the record starts.
    pub line: usize,
    /// The record as a JSON object, if its values have types. Otherwise this is empty.
    pub json: String,
    /// The value of each cell, if the format has types and they were requested. Otherwise this is empty.
    pub values: Vec<Value>,
    /// Why this line could not be read, starting with `line N: `. Reading can continue with the next line.
    pub error: Option<String>,
}

impl Record {
    /// The cell in `column` without its padding, or an empty string if there is none.
    pub fn cell(&self, column: usize) -> &str {
        trimmed(self.cells.get(column).unwrap_or_default())
    }

    /// About how many bytes of memory the cells take.
    pub fn size(&self) -> usize {
        self.cells.as_slice().len() + size_of::<usize>() * self.cells.len()
    }

    fn check_limits(&self) -> Result<()> {
        ensure!(self.cells.len() <= MAX_CELLS, "a row has more cells than the limit of {}", with_commas(MAX_CELLS));
        // If all cells together are short enough, each one is.
        check_length(self.cells.as_slice().len())
            .or_else(|_| self.cells.iter().map(str::len).try_for_each(check_length))
    }

    /// How many cells are not blank.
    pub(crate) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    /// Whether all cells are blank.
    pub(crate) fn is_blank(&self) -> bool {
        self.cells.iter().all(|cell| cell.trim().is_empty())
    }

    /// Adds a cell with its value.
    pub fn push(&mut self, cell: &str, value: Value) {
        self.values.push(value);
        self.cells.push_field(cell);
    }

    /// The record reduced to `width` cells, assuming that its extra separators are part of the cell in `column`.
    pub fn with_extra_cells_joined(&self, width: usize, column: usize, separator: &str) -> Record {
        let cells: Vec<&str> = self.cells.iter().collect();
        let after = column + 1 + cells.len() - width;
        let joined = cells[column..after].join(separator);
        let cells = [&cells[..column], &[joined.as_str()], &cells[after..]].concat();
        Record { cells: cells.into(), line: self.line, ..Record::default() }
    }
}

/// `cell` without the spaces around it, or the NUL characters with which fixed-width exports pad it.
pub fn trimmed(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || c == '\0')
}

/// Produces the records of a table. Each file format implements this.
pub(crate) trait Source {
    /// Fills the empty `record` with the next row, or returns false at the end. New columns are added to `shape`.
    fn read(&mut self, record: &mut Record, shape: &mut Shape) -> Result<bool>;

    /// Whether the next record can be read without blocking.
    fn ready(&self) -> bool {
        true
    }
}

impl Source for std::vec::IntoIter<Record> {
    fn read(&mut self, record: &mut Record, _: &mut Shape) -> Result<bool> {
        let Some(next) = self.next() else { return Ok(false) };
        *record = next;
        Ok(true)
    }
}

/// How the rows of a file are arranged. Several file formats can share one arrangement.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Format {
    /// A text on each line, and nothing else.
    #[default]
    Lines,
    /// Cells between separators.
    Delimited(String),
    /// One JSON document.
    Json,
    /// A JSON value on each line.
    JsonLines,
    /// A sheet of a workbook.
    Sheet,
    /// A text and its label on each line.
    Tagged,
    /// Rows with a fixed set of named columns, as in Parquet.
    Records,
}

/// The description of a table, without its records.
#[derive(Debug, Clone, Default)]
pub struct Shape {
    /// The name of the file in messages.
    pub place: String,
    /// How its rows are arranged.
    pub format: Format,
    /// The name of each column, or an empty string for a column without one.
    pub names: Vec<String>,
    /// For each column of class numbers, its name and the names of the classes.
    pub classes: Vec<(String, Vec<String>)>,
    /// The survey question of each column, if the file has a row of them beside its header.
    pub questions: Vec<String>,
    /// The names of the columns that the format marks as labels, such as the questions of an annotation tool.
    pub label_columns: IndexSet<String>,
    /// The encoding of a text file that is not all ASCII, unless the user gave one.
    pub detected_encoding: Option<&'static Encoding>,
    /// Whether the file starts with a byte-order mark.
    pub has_byte_order_mark: bool,
}

impl Shape {
    /// Whether any column has a name.
    pub fn has_header(&self) -> bool {
        self.names.iter().any(|name| !name.is_empty())
    }

    /// A column's name, or a name made from its number.
    pub fn key(&self, column: usize) -> String {
        if self.names[column].is_empty() { format!("column{}", column + 1) } else { self.names[column].clone() }
    }

    /// Whether another column has exactly the name of `column`.
    pub fn has_duplicate_name(&self, column: usize) -> bool {
        self.names.iter().filter(|name| **name == self.names[column]).count() > 1
    }

    /// The [`key`](Self::key) of each column, with its number added to one that an earlier column has.
    pub fn unique_keys(&self) -> Vec<String> {
        let mut keys = IndexSet::new();
        for column in 0..self.names.len() {
            let mut key = self.key(column);
            while !keys.insert(key.clone()) {
                key = format!("{key}_{}", column + 1);
            }
        }
        keys.into_iter().collect()
    }

    /// How messages refer to a column: by its name, its number if that is not enough, and its question.
    pub fn title(&self, column: usize) -> String {
        let title = match &self.names[column] {
            name if name.is_empty() => format!("column {}", column + 1),
            name if self.has_duplicate_name(column) => format!("`{name}` in column {}", column + 1),
            name => format!("`{name}`"),
        };
        match self.questions.get(column).filter(|question| !question.is_empty()) {
            Some(question) => format!("{title} \"{}\"", excerpt(question, 60)),
            None => title,
        }
    }

    /// How messages refer to several columns.
    pub fn titles(&self, columns: impl IntoIterator<Item = usize>) -> String {
        list(&columns.into_iter().map(|column| self.title(column)).collect::<Vec<_>>(), 20)
    }

    /// How messages refer to a line or row of the file.
    pub fn at(&self, line: usize) -> String {
        let unit = if matches!(self.format, Format::Sheet | Format::Records) { "row" } else { "line" };
        format!("{}, {unit} {line}", self.place)
    }

    /// The error for a `record` that has more cells than there are columns.
    pub fn describe_extra_cells(&self, record: &Record) -> Error {
        failure!(
            "{}: `{}` has {} cells, but the table has {}. Put quotes around a cell that contains the separator, or give \
             the right one with {}",
            self.at(record.line),
            excerpt(&Vec::from_iter(&record.cells).join(self.separator()), 50),
            record.cells.len(),
            counted(self.names.len(), "column"),
            advice("separator", "TEXT")
        )
    }

    /// The separator between cells, or an empty string if the format has none.
    pub fn separator(&self) -> &str {
        if let Format::Delimited(separator) = &self.format { separator } else { "" }
    }

    /// Whether people edit this format by hand, so that it may have titles, blank rows and totals.
    pub fn is_hand_edited(&self) -> bool {
        matches!(self.format, Format::Delimited(_) | Format::Sheet)
    }
}

/// A table that is being read.
pub struct Table {
    /// Its format and columns.
    pub shape: Shape,
    /// The first records, which [`Table::read`] has not returned yet.
    pub head: VecDeque<Record>,
    /// Whether the rows end in extra separators that the header does not have.
    pub(crate) padded: bool,
    /// The file, if it is Parquet, whose columns can be copied without being decoded.
    pub parquet_file: Option<File>,
    source: Box<dyn Source>,
    blank_rows: usize,
}

impl Table {
    /// Reads the first records of `source`: one good record, and then as many as are available without blocking.
    pub(crate) fn new(place: &str, format: Format, names: Vec<String>, source: impl Source + 'static) -> Result<Self> {
        let mut table = Table {
            shape: Shape { place: place.into(), format, names, ..Shape::default() },
            head: VecDeque::new(),
            padded: false,
            parquet_file: None,
            source: Box::new(source),
            blank_rows: 0,
        };
        let mut size = 0;
        while table.head.len() < HEAD_RECORDS
            && size < MAX_ROW
            && (table.head.iter().all(|record| record.error.is_some()) || table.source.ready())
        {
            let mut record = Record::default();
            if !table.read_source(&mut record)? {
                break;
            }
            size += record.size();
            table.head.push_back(record);
        }
        Ok(table)
    }

    fn read_source(&mut self, record: &mut Record) -> Result<bool> {
        record.cells.clear();
        record.json.clear();
        record.values.clear();
        record.error = None;
        let found = self.source.read(record, &mut self.shape);
        // An interruption inside a library's reader arrives as an I/O error.
        let found = found.or_else(|error| cancel::check().and(Err(error))).context(&self.shape.place)?;
        if let Err(error) = record.check_limits() {
            if !matches!(self.shape.format, Format::Lines | Format::Tagged | Format::JsonLines) {
                return Err(error).context(self.shape.at(record.line));
            }
            record.cells.clear();
            record.error = Some(format!("line {}: {error}", record.line));
        }
        Ok(found)
    }

    /// Whether the next record can be read without blocking.
    pub fn ready(&self) -> bool {
        !self.head.is_empty() || self.source.ready()
    }

    /// Puts the next row in `record`, or returns false at the end. Blank rows are skipped, except in a table of one
    /// column, where they are empty texts.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        let found = self.read_including_bad_lines(record)?;
        if let Some(error) = &record.error {
            bail!("{}: {error}", self.shape.place);
        }
        Ok(found)
    }

    /// Like [`Table::read`], but a line that cannot be read gives a record with an [`error`](Record::error).
    pub fn read_including_bad_lines(&mut self, record: &mut Record) -> Result<bool> {
        let width = self.shape.names.len();
        ensure!(
            width <= MAX_COLUMNS,
            "{} has {}; the limit is {}",
            self.shape.place,
            counted(width, "column"),
            with_commas(MAX_COLUMNS)
        );
        loop {
            if let Some(next) = self.head.pop_front() {
                *record = next;
            } else if !self.read_source(record)? {
                break;
            }
            while self.padded && record.cells.len() > width && record.cell(record.cells.len() - 1).is_empty() {
                record.cells.truncate(record.cells.len() - 1);
            }
            if width < 2 || !self.shape.is_hand_edited() || !record.is_blank() {
                return Ok(true);
            }
            self.blank_rows += 1;
        }
        if self.blank_rows > 0 {
            notice(format!("{}: skipped {}.", self.shape.place, counted(self.blank_rows, "blank row")));
        }
        Ok(false)
    }
}
