//! JSON and JSON Lines. Each object is a row.

pub(super) mod columns;
mod document;
mod label_studio;
pub(super) mod raw;

use std::sync::LazyLock;

use regex::Regex;
use sentsh_runtime::limits::{MAX_COLUMNS, MAX_JSON_DEPTH};
use sentsh_runtime::text::{excerpt, with_commas};
use sentsh_runtime::{Context, Result, bail, ensure, memory};
use serde::Deserialize;
use serde_json::Deserializer;
use serde_json::value::RawValue;

use self::columns::Columns;
use self::raw::RawParts;
use crate::table::{Format, Record, Request, Shape, Source, Table, Window};

/// About how much memory one value takes while the rows of a document are collected.
const BYTES_PER_VALUE: usize = 200;

/// Whether the file that starts with `head` is JSON.
pub fn is_recognised(head: &str, request: &Request) -> bool {
    let has_key = |key: &str| head.to_lowercase().contains(&format!("\"{}\"", key.to_lowercase()));
    matches!(request.extension.as_str(), "json" | "jsonl" | "ndjson")
        || (looks_like_json(head)
            && request.options.separator.is_none()
            && request.required_column().is_none_or(has_key))
}

/// Whether `head` starts like JSON rows, and unlike a sentence.
pub fn looks_like_json(head: &str) -> bool {
    static START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^[\s\[]*\{\s*"[^"\n]*"\s*:|^\s*\[\s*\[\s*""#).expect("the pattern is valid"));
    START.is_match(head)
}

/// Opens an array of rows, a row on each line, or one object that contains the rows.
pub fn open(window: Window, request: &Request) -> Result<Table> {
    let source_name = request.source_name;
    request.options.refuse(&["separator", "header"], format_args!("{source_name}, which is JSON"))?;
    let columns = Columns::new(request);
    let mut rows =
        Rows { window, in_array: false, by_line: false, pending: Vec::new().into_iter(), first_line: 1, columns };
    let format = rows.start(request).context(source_name)?;
    Table::new(source_name, format, Vec::new(), rows)
}

struct Rows {
    window: Window,
    in_array: bool,
    /// Whether each value ends on the line where it starts, so that reading can continue after a bad line.
    by_line: bool,
    /// The rows of the first value, which has been parsed to find the format.
    pending: std::vec::IntoIter<Box<RawValue>>,
    /// The line on which the first value starts.
    first_line: usize,
    columns: Columns,
}

impl Rows {
    /// Reads as much as is needed to tell one document from JSON Lines.
    fn start(&mut self, request: &Request) -> Result<Format> {
        let first_character = self.peek()?;
        self.first_line = self.window.line;
        let mut lines = self.window.rest().lines().map(str::trim);
        let first_line = lines.next().unwrap_or_default();
        let second_line = lines.next().unwrap_or_default();
        if first_character == Some('[') {
            // `["text", "label"]` on each line is a row, and not the array of all rows.
            self.by_line = first_line.ends_with(']') && second_line.starts_with('[');
            if self.by_line {
                return Ok(Format::JsonLines);
            }
            self.in_array = true;
            self.window.skip(1);
            return Ok(Format::Json);
        }
        if first_character.is_none() {
            return Ok(Format::JsonLines);
        }
        let looks_like_lines = (first_line.starts_with('{') && first_line.ends_with('}'))
            || (second_line.starts_with('{') && !first_line.ends_with(['[', '{', ':', ',']));
        let value = match self.parse_value(Window::extend_without_limit, |value, _| value.to_owned())? {
            Ok(value) => value,
            Err(message) => {
                ensure!(looks_like_lines, "{message}");
                self.by_line = true;
                return Ok(Format::JsonLines);
            }
        };
        self.by_line = !value.get().contains('\n');
        // In a pipe, a complete line must be answered before the next one comes.
        let would_block = self.by_line && self.window.has_line() && !self.window.is_ready_at(0);
        let is_whole_file = !would_block && self.peek()?.is_none();
        let rows = if is_whole_file { document::find_rows(&value, request) } else { None };
        let format = if rows.is_some() { Format::Json } else { Format::JsonLines };
        self.pending = rows.unwrap_or_else(|| vec![value]).into_iter();
        Ok(format)
    }

    /// Moves to the next value, past any comma, and returns its first character.
    fn peek(&mut self) -> Result<Option<char>> {
        loop {
            let rest = self.window.rest();
            let next = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',' || c == '\u{feff}');
            let first = next.chars().next();
            self.window.skip(rest.len() - next.len());
            match first {
                Some(']') if self.in_array => {
                    self.window.skip(1);
                    self.in_array = false;
                }
                None if !self.window.ended => self.window.extend()?,
                None if self.in_array => bail!("line {}: the file ends before the array's `]`", self.window.line),
                _ => return Ok(first),
            }
        }
    }

    /// Moves past the value at the start of the window and passes it to `convert`, or returns a message that says why
    /// it is not valid. While the value is incomplete, `read_more` is called.
    fn parse_value<T>(
        &mut self,
        read_more: fn(&mut Window) -> Result<()>,
        convert: impl FnOnce(&RawValue, &mut Columns) -> T,
    ) -> Result<Result<T, String>> {
        let line = self.window.line;
        let line_end = if self.by_line { self.window.find_line_end(0)? } else { None };
        loop {
            let rest = self.window.rest();
            let text = line_end.map_or(rest, |end| &rest[..end - 1]);
            let may_continue = line_end.is_none() && !self.window.ended;
            // The buffer may end inside a number, which then looks shorter or invalid.
            let text = if may_continue { text.trim_end_matches(|c| "0123456789+-.eE".contains(c)) } else { text };
            match <&RawValue>::deserialize(&mut Deserializer::from_str(text)) {
                Ok(value) if value.exceeds_depth(MAX_JSON_DEPTH) => {
                    return Ok(Err(format!("line {line}: JSON is nested more than {MAX_JSON_DEPTH} deep")));
                }
                Ok(value) => {
                    let converted = convert(value, &mut self.columns);
                    self.window.skip(value.get().len());
                    return Ok(Ok(converted));
                }
                Err(error) if error.is_eof() && may_continue => read_more(&mut self.window)?,
                Err(error) => return Ok(Err(describe_error(&error, text, line))),
            }
            let rest = self.window.rest();
            let value_count = memchr::memchr2_iter(b',', b'[', rest.as_bytes()).count();
            let size = 3 * rest.len() + BYTES_PER_VALUE * value_count;
            memory::check(format_args!("line {line}: the JSON value"), &[size])?;
        }
    }
}

/// The message for an `error` in `text`, which starts on `first_line`.
fn describe_error(error: &serde_json::Error, text: &str, first_line: usize) -> String {
    let message = error.to_string();
    let last_line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let at_error = last_line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    let cause = match message.split(" at line ").next() {
        Some("expected value") => &format!("expected a value, but found `{}`", excerpt(at_error, 20)),
        Some(cause) if !error.is_eof() => cause,
        _ => "a closing quote or bracket is missing",
    };
    match first_line + error.line().saturating_sub(1) {
        line if line == first_line => format!("line {line}: not valid JSON: {cause}"),
        line => format!("line {line}: not valid JSON in the record from line {first_line}: {cause}"),
    }
}

impl Source for Rows {
    fn read(&mut self, record: &mut Record, shape: &mut Shape) -> Result<bool> {
        let pending_row = self.pending.next();
        if pending_row.is_none() && self.peek()?.is_none() {
            return Ok(false);
        }
        let line = if pending_row.is_some() { self.first_line } else { self.window.line };
        record.line = line;
        let mut fill = |row: &RawValue, columns: &mut Columns| {
            if !row.is_object() && shape.has_header() {
                return Err(format!("line {line}: expected an object, like the rows before"));
            }
            columns.fill(row, record, shape);
            Ok(())
        };
        let outcome = match pending_row {
            Some(row) => fill(&row, &mut self.columns),
            None => self.parse_value(Window::extend, fill)?.flatten(),
        };
        if let Err(message) = outcome {
            ensure!(self.by_line, "{message}");
            record.error = Some(message);
            if self.window.line == line {
                self.window.next_line()?;
            }
        }
        let key_count = shape.names.len();
        ensure!(
            key_count <= MAX_COLUMNS,
            "line {line}: the rows have over {} different keys",
            with_commas(MAX_COLUMNS)
        );
        Ok(true)
    }

    fn ready(&self) -> bool {
        self.pending.len() > 0 || self.window.is_ready_at(0)
    }
}
