//! Splits text into records with the `csv` crate, and checks their quotes.
//!
//! The crate accepts any input: after a stray quote it merges all rows up to the next one. It is therefore given one
//! line at a time, so that each record can be compared with its source and, if need be, read again without quoting.

use std::io::{self, Cursor, Read};
use std::mem::take;

use csv::{ReaderBuilder, StringRecord, Terminator};
use encoding_rs::UTF_8;
use memchr::memchr;
use sentsh_runtime::Result;
use sentsh_runtime::limits::{MAX_CELLS, MAX_TEXT};

use super::formula::unescape;
use crate::table::{HEAD_RECORDS, Record, Window};

/// Gives the CSV reader the lines of a window, without taking them from it.
struct LineFeeder {
    window: Window,
    /// How many bytes of the window the reader has been given.
    offset: usize,
    /// The offset after the line that it is being given.
    line_end: usize,
    /// How many lines end at or before `line_end`.
    line_count: usize,
    /// The length after which a record cannot continue on another line.
    max_record_length: usize,
}

impl Read for LineFeeder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.offset == self.line_end {
            // The reader asks for another line only inside quotes. If there is none, a quote ends the record.
            let line_end = self.window.find_line_end(self.offset).map_err(io::Error::other)?;
            let Some(line_end) = line_end.filter(|_| self.offset < self.max_record_length) else {
                return "\"\n".as_bytes().read(buffer);
            };
            self.line_end = line_end;
            self.line_count += 1;
        }
        let length = (&self.window.rest().as_bytes()[self.offset..self.line_end]).read(buffer)?;
        self.offset += length;
        Ok(length)
    }
}

pub struct Splitter {
    reader: csv::Reader<LineFeeder>,
    separator: String,
    /// The last line that an invalid record reached. Records before it get one line, so that reading takes linear time.
    last_invalid_line: usize,
}

impl Splitter {
    pub fn new(window: Window, separator: &str) -> Self {
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator.as_bytes()[0])
            .terminator(Terminator::Any(b'\n'))
            .from_reader(LineFeeder { window, offset: 0, line_end: 0, line_count: 0, max_record_length: 0 });
        Splitter { reader, separator: separator.into(), last_invalid_line: 0 }
    }

    /// The first records of `text` that are not blank.
    pub fn preview(text: &str, separator: &str) -> Result<Vec<Record>> {
        let window = Window::open(Box::new(Cursor::new(text.to_owned())), UTF_8, "", false)?;
        let mut splitter = Splitter::new(window, separator);
        let mut records = Vec::new();
        let mut record = Record::default();
        while records.len() < HEAD_RECORDS && splitter.split_next(&mut record)?.is_some() {
            if !record.is_blank() {
                records.push(record.clone());
            }
        }
        Ok(records)
    }

    /// Fills `record` with the next one, and returns whether its quotes follow RFC 4180. If they do not, it is one
    /// line whose quotes are ordinary characters. Returns `None` at the end.
    pub fn split_next(&mut self, record: &mut Record) -> Result<Option<bool>> {
        let feeder = self.reader.get_mut();
        feeder.window.skip_lines(take(&mut feeder.line_end), take(&mut feeder.line_count));
        let Some(line_end) = feeder.window.find_line_end(0)? else { return Ok(None) };
        record.line = feeder.window.line;
        feeder.offset = 0;
        feeder.line_end = line_end;
        feeder.line_count = 1;
        feeder.max_record_length = if record.line < self.last_invalid_line { 0 } else { MAX_TEXT };
        // The crate skips empty lines, and supports only separators of one byte.
        if line_end == 1 || self.separator.len() > 1 {
            self.split_without_quoting(record);
            return Ok(Some(true));
        }
        self.read_cells(&mut record.cells)?;
        let source = self.source();
        let is_valid = memchr(b'"', source.as_bytes()).is_none() || strip_cells(source, &record.cells) == Some("");
        if record.cells.iter().any(|cell| cell.starts_with('\'')) {
            record.cells = record.cells.iter().map(unescape).collect();
        }
        if !is_valid {
            let last_line = record.line + self.count_line_breaks();
            self.last_invalid_line = self.last_invalid_line.max(last_line);
            self.split_without_quoting(record);
        }
        Ok(Some(is_valid))
    }

    /// Reduces the current record to its first line, and splits that at every separator.
    pub fn split_without_quoting(&mut self, record: &mut Record) {
        let feeder = self.reader.get_mut();
        feeder.line_end = feeder.window.rest().find('\n').map_or(0, |end| end + 1);
        feeder.line_count = 1;
        record.cells.clear();
        record.cells.extend(self.source().split(&self.separator).take(MAX_CELLS + 1).map(unescape));
    }

    /// Reads a record. The reader ends it at a line feed only, and leaves any carriage returns in its last cell.
    fn read_cells(&mut self, cells: &mut StringRecord) -> Result<()> {
        self.reader.read_record(cells).map_err(std::io::Error::from)?;
        let feeder = self.reader.get_ref();
        let carriage_returns = &feeder.window.rest()[self.source().len()..feeder.line_end - 1];
        if !carriage_returns.is_empty()
            && let Some(last) = cells.iter().next_back().and_then(|cell| cell.strip_suffix(carriage_returns))
        {
            let last = last.to_owned();
            cells.truncate(cells.len() - 1);
            cells.push_field(&last);
        }
        Ok(())
    }

    /// The text of the current record, without its line end.
    pub fn source(&self) -> &str {
        let feeder = self.reader.get_ref();
        feeder.window.rest()[..feeder.line_end - 1].trim_end_matches('\r')
    }

    /// How many line breaks the current record has inside its cells.
    pub fn count_line_breaks(&self) -> usize {
        self.reader.get_ref().line_count - 1
    }

    /// Whether the next record can be read without blocking.
    pub fn is_ready(&self) -> bool {
        let feeder = self.reader.get_ref();
        feeder.window.is_ready_at(feeder.line_end)
    }
}

/// The rest of `source`, if it starts with `cells` as RFC 4180 writes them. The separator is one byte.
fn strip_cells<'a>(source: &'a str, cells: &StringRecord) -> Option<&'a str> {
    let mut rest = source;
    for (index, cell) in cells.iter().enumerate() {
        rest = rest.get(usize::from(index > 0)..)?;
        rest = if rest.starts_with('"') { strip_quoted(rest, cell)? } else { rest.get(cell.len()..)? };
    }
    Some(rest)
}

/// The rest of `source`, if it starts with `cell` in quotes and with its own quotes doubled.
fn strip_quoted<'a>(source: &'a str, cell: &str) -> Option<&'a str> {
    let mut rest = source;
    for (index, part) in cell.split('"').enumerate() {
        rest = rest.strip_prefix(if index == 0 { "\"" } else { "\"\"" })?.strip_prefix(part)?;
    }
    rest.strip_prefix('"')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_rows(separator: &str, text: &str) -> Vec<String> {
        Splitter::preview(text, separator).unwrap().iter().map(|row| Vec::from_iter(&row.cells).join("|")).collect()
    }

    #[test]
    fn quoted_cells_contain_separators_quotes_and_line_breaks() {
        assert_eq!(split_rows(",", "\"a, \"\"b\"\"\nc\",\"d\",\n\"\",x"), ["a, \"b\"\nc|d|", "|x"]);
        assert_eq!(split_rows("\t", "1\t\"a\n\tb\nc\"\tpos\n"), ["1|a\n\tb\nc|pos"]);
        assert_eq!(split_rows(",", "a,b\r\n\r\n1,\"c\r\nd\r\"\r\n2,e\rf\r\n"), ["a|b", "1|c\r\nd\r", "2|e\rf"]);
    }

    #[test]
    fn stray_quotes_merge_no_rows() {
        assert_eq!(split_rows(",", "\"a,1\n\"b\" c,0\n\"d\",1\n\"e,0"), ["\"a|1", "\"b\" c|0", "d|1", "\"e|0"]);
    }
}
