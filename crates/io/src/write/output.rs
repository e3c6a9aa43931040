//! Chooses an output format, and passes the rows of a table to its writer.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use sentsh_runtime::text::printable;
use sentsh_runtime::{Error, Result, failure, memory};

use super::text::Row;
use super::{Prediction, parquet, text, workbook};
use crate::input::extension;
use crate::table::{Detail, Format, Record, Shape, Value};

/// About how much memory a row and a cell take beside their text, until a whole file has been written.
const BUFFERED_ROW_BYTES: usize = 256;
const BUFFERED_CELL_BYTES: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OutputFormat {
    /// Only the added cells, separated by tabs.
    Lines,
    Delimited(u8),
    Json,
    JsonLines,
    Workbook,
    Parquet,
}

impl OutputFormat {
    /// The format that the extension of `path` names.
    pub fn from_path(path: &Path) -> Result<OutputFormat> {
        match extension(path).as_str() {
            "csv" => Ok(OutputFormat::Delimited(b',')),
            "tsv" => Ok(OutputFormat::Delimited(b'\t')),
            "json" => Ok(OutputFormat::Json),
            "jsonl" | "ndjson" => Ok(OutputFormat::JsonLines),
            "xlsx" => Ok(OutputFormat::Workbook),
            "parquet" => Ok(OutputFormat::Parquet),
            _ => Err(failure!(
                "{}: a table can be saved as .csv, .tsv, .json, .jsonl, .xlsx or .parquet",
                path.display()
            )),
        }
    }

    /// The `requested` format, or else that of the `input` if it is a text format, or else CSV.
    pub fn choose(requested: Option<OutputFormat>, input: &Format) -> OutputFormat {
        let own = match input {
            Format::Lines => OutputFormat::Lines,
            Format::Json => OutputFormat::Json,
            Format::JsonLines => OutputFormat::JsonLines,
            Format::Delimited(separator) if separator.len() > 1 => OutputFormat::Delimited(b'\t'),
            Format::Delimited(separator) => OutputFormat::Delimited(separator.as_bytes()[0]),
            Format::Sheet | Format::Tagged | Format::Records => OutputFormat::Delimited(b','),
        };
        match (requested, own) {
            // A spreadsheet that writes CSV with semicolons also expects to read it with semicolons.
            (Some(OutputFormat::Delimited(b',')), OutputFormat::Delimited(b';')) | (None, _) => own,
            (Some(requested), _) => requested,
        }
    }

    /// What its writer needs of each record.
    pub fn detail(self) -> Detail {
        match self {
            OutputFormat::Lines | OutputFormat::Delimited(_) => Detail::Cells,
            OutputFormat::Json | OutputFormat::JsonLines => Detail::Json,
            OutputFormat::Workbook | OutputFormat::Parquet => Detail::Types,
        }
    }
}

/// A table that is being written: the columns of an input, followed by added ones.
pub struct Output<'a> {
    sink: &'a mut (dyn Write + Send),
    format: OutputFormat,
    /// A different name for each column.
    keys: Vec<String>,
    /// The header, until it has been written.
    header: Option<Record>,
    needs_byte_order_mark: bool,
    /// Keeps its memory from one batch to the next.
    text_buffer: Vec<u8>,
    /// The rows of a format that is written as a whole, and about how much memory they take.
    buffered: Vec<Record>,
    buffered_bytes: usize,
    /// How many of the columns come from the input.
    input_width: usize,
    /// Whether the sink is a terminal, to which control characters must not be sent.
    pub is_terminal: bool,
    /// A Parquet input, whose columns are copied to a Parquet output.
    pub parquet_input: Option<File>,
    row_count: usize,
}

impl<'a> Output<'a> {
    /// Prepares to write the columns of `shape` and the `added` ones.
    pub fn new(sink: &'a mut (dyn Write + Send), format: OutputFormat, shape: &Shape, added: &[String]) -> Self {
        let mut shape = shape.clone();
        if shape.format == Format::Lines {
            shape.names = vec!["text".into()];
        }
        let header = Record { cells: shape.names.iter().chain(added).collect(), ..Record::default() };
        Output {
            sink,
            format,
            keys: [&shape.unique_keys(), added].concat(),
            header: shape.has_header().then_some(header),
            // Without the mark, Excel does not read a CSV file as UTF-8.
            needs_byte_order_mark: shape.has_byte_order_mark || shape.format == Format::Sheet,
            text_buffer: Vec::new(),
            buffered: Vec::new(),
            buffered_bytes: 0,
            input_width: shape.names.len(),
            is_terminal: false,
            parquet_input: None,
            row_count: 0,
        }
    }

    /// Whether there is a column for every cell of the input's `record`.
    pub fn has_room_for(&self, record: &Record) -> bool {
        record.cells.len() <= self.input_width || (!record.json.is_empty() && self.format.detail() == Detail::Json)
    }

    /// Writes `records` with their `predictions`, which are empty if no columns are added. A line that could not be read
    /// keeps its position in the output, but gets no prediction. Text formats are flushed.
    pub fn write(&mut self, records: &[Record], predictions: &[Prediction]) -> Result<()> {
        let get_prediction = |row: usize| predictions.get(row).filter(|_| records[row].error.is_none());
        let rows = (0..records.len()).map(|row| (&records[row], get_prediction(row)));
        let mut bytes = std::mem::take(&mut self.text_buffer);
        bytes.clear();
        match self.format {
            OutputFormat::Lines => text::write_lines(rows, &mut bytes),
            OutputFormat::Delimited(separator) => {
                if std::mem::take(&mut self.needs_byte_order_mark) && !self.is_terminal {
                    bytes.extend("\u{feff}".bytes());
                }
                let header = self.header.take();
                let header = header.iter().map(|header| (header, None));
                text::write_delimited(header, self.input_width, self.keys.len(), separator, &mut bytes)?;
                text::write_delimited(rows, self.input_width, self.keys.len(), separator, &mut bytes)?;
            }
            OutputFormat::Json => {
                for (row, index) in rows.zip(self.row_count..) {
                    bytes.extend(if index == 0 { b"[\n" } else { b",\n" });
                    text::write_object(row, &self.keys, self.input_width, &mut bytes)?;
                }
            }
            OutputFormat::JsonLines => {
                for row in rows {
                    text::write_object(row, &self.keys, self.input_width, &mut bytes)?;
                    bytes.push(b'\n');
                }
            }
            OutputFormat::Workbook | OutputFormat::Parquet => self.buffer(rows)?,
        }
        self.row_count += records.len();
        if self.is_terminal {
            bytes = printable(&String::from_utf8_lossy(&bytes)).into_owned().into_bytes();
        }
        self.write_bytes(&bytes)?;
        self.text_buffer = bytes;
        Ok(())
    }

    /// How many of the first columns are copied from a file, and so are not buffered.
    fn count_copied_columns(&self) -> usize {
        if self.format == OutputFormat::Parquet && self.parquet_input.is_some() { self.input_width } else { 0 }
    }

    fn buffer<'r>(&mut self, rows: impl Iterator<Item = Row<'r>>) -> Result<()> {
        let mut text = Vec::new();
        for (input, prediction) in rows {
            let mut record = Record::default();
            let end = if prediction.is_some() { self.input_width } else { self.keys.len() };
            for column in self.count_copied_columns()..end {
                match input.cells.get(column) {
                    Some(cell) => record.push(cell, input.values.get(column).cloned().unwrap_or(Value::Untyped)),
                    None => record.push("", Value::Null),
                }
            }
            if let Some(prediction) = prediction {
                record.push(&prediction.label, Value::Text);
                for cell in prediction.iter_cells() {
                    text.clear();
                    cell.write(&mut text);
                    record.push(&String::from_utf8_lossy(&text), cell.to_value());
                }
            }
            self.buffered_bytes += BUFFERED_ROW_BYTES + 2 * record.size() + BUFFERED_CELL_BYTES * record.cells.len();
            self.buffered.push(record);
        }
        if self.format == OutputFormat::Workbook {
            workbook::check_row_count(self.buffered.len())?;
        }
        memory::check("the rows of an .xlsx or .parquet file", &[self.buffered_bytes])
    }

    fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.sink.write_all(bytes).and_then(|()| self.sink.flush()).map_err(|error| match error.kind() {
            // A closed pipe, as after `| head`, is not a failure.
            io::ErrorKind::BrokenPipe => Error::Finished,
            _ => failure!("cannot write the rows: {error}"),
        })
    }

    /// Ends the table, and returns the number of rows. A table without rows still gets its header.
    pub fn finish(mut self) -> Result<usize> {
        self.write(&[], &[])?;
        let keys = &self.keys[self.count_copied_columns()..];
        infer_numbers(&mut self.buffered, keys.len());
        match self.format {
            OutputFormat::Json => self.write_bytes(if self.row_count == 0 { b"[]\n" } else { b"\n]\n" })?,
            OutputFormat::Workbook => {
                let header = self.header.unwrap_or_else(|| Record { cells: keys.into(), ..Record::default() });
                workbook::write(&header, &self.buffered, self.sink)?;
            }
            OutputFormat::Parquet => parquet::write(self.parquet_input.as_ref(), keys, &self.buffered, self.sink)
                .map_err(|error| failure!("cannot write the rows: {error}"))?,
            _ => (),
        }
        Ok(self.row_count)
    }
}

/// Makes each untyped column numeric if all its cells would be displayed unchanged, so `007` and `1.10` stay text.
fn infer_numbers(records: &mut [Record], width: usize) {
    let parse = |record: &Record, column: usize| match (&record.cells[column], &record.values[column]) {
        ("", Value::Untyped | Value::Null) => Some(Value::Null),
        (cell, Value::Untyped) => match Value::from_json(cell) {
            Value::Integer(number, _) if number.to_string() == cell => Some(Value::Integer(number, None)),
            Value::Float(number, _) if number.to_string() == cell && cell.len() <= 16 => {
                Some(Value::Float(number, None))
            }
            _ => None,
        },
        _ => None,
    };
    for column in 0..width {
        let numbers: Option<Vec<Value>> = records.iter().map(|record| parse(record, column)).collect();
        for (record, number) in records.iter_mut().zip(numbers.unwrap_or_default()) {
            record.values[column] = number;
        }
    }
}
