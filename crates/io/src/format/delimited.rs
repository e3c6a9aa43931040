//! CSV, TSV and other tables with separators.

use sentsh_runtime::{Result, bail, ensure, notice};

use super::dialect::{self, Evidence};
use super::formula::unescape;
use super::json;
use super::lines::Tagging;
use super::quotes::ColumnValues;
use super::splitter::Splitter;
use crate::table::{Format, Record, Request, Shape, Source, Table, Window, header};

const AMBIGUOUS_QUOTES: &str = "could be one text in quotes, or separate rows that contain stray quotes";

/// Opens text as a table with separators or, if it does not look like one, as one text on each line.
pub(super) fn open(mut window: Window, request: &Request) -> Result<Table> {
    let source_name = request.source_name;
    let declared = take_declared_separator(&mut window)?;
    let given = request.options.delimiter().map(String::from).or(declared);
    let is_table = given.is_some() || request.has_table_extension() || request.has_table_options();
    let head = window.head();
    let separator = given.clone().or_else(|| dialect::detect(head, request, is_table).map(String::from));
    if separator.is_none() {
        if !request.is_for_prediction() && !request.has_table_options() && Tagging::FirstWord.matches(head) {
            return Tagging::FirstWord.table(window, source_name);
        }
        if !is_table {
            if request.is_live
                && (json::looks_like_json(head) || dialect::separator(head, &[], Evidence::Strong).is_some())
            {
                notice(format!(
                    "{source_name}: each line is one text. If this is a table, name its text column with `--text NAME`."
                ));
            }
            return Tagging::None.table(window, source_name);
        }
    }
    // A separator can also be chosen because the first line is nothing but the name of the text column.
    let is_only_a_name = |separator: &String| {
        let first_line = head.lines().next().unwrap_or_default();
        !first_line.contains(separator.as_str()) && dialect::separator(head, &request.hints, Evidence::Weak).is_none()
    };
    let has_one_column = given.is_none() && separator.as_ref().is_none_or(is_only_a_name);
    let separator = separator.unwrap_or(if request.extension == "tsv" { "\t" } else { "," }.into());
    let rows = Rows {
        values: ColumnValues::of(&Splitter::preview(head, &separator)?),
        splitter: Splitter::new(window, &separator),
        has_one_column,
        saw_unescaped_text: false,
        first_multiline_cell: None,
    };
    let mut table = Table::new(source_name, Format::Delimited(separator), Vec::new(), rows)?;
    header::extract(&mut table, request);
    Ok(table)
}

/// Reads Excel's first line `sep=;`, if the file has one.
fn take_declared_separator(window: &mut Window) -> Result<Option<String>> {
    let first_line = window.rest().lines().next().unwrap_or_default().trim_matches('"');
    let Some(separator) = first_line.strip_prefix("sep=").and_then(|rest| rest.chars().next()) else { return Ok(None) };
    window.next_line()?;
    Ok(Some(separator.into()))
}

/// The records of a delimited file. Quotes that can be read in two ways are reported.
struct Rows {
    splitter: Splitter,
    /// With one column, every separator is part of a text.
    has_one_column: bool,
    values: ColumnValues,
    /// Whether a text that needs quotes or escaping has lacked them.
    saw_unescaped_text: bool,
    /// The lines of the first cell with line breaks. It shows that the writer quotes such texts.
    first_multiline_cell: Option<String>,
}

impl Rows {
    /// Handles a valid `record` of several lines, whose quotes could also be stray ones with rows between them.
    fn check_multiline(&mut self, record: &mut Record, shape: &Shape) -> Result<()> {
        let source = self.splitter.source();
        let lines = format!("line {} to line {}", record.line, record.line + self.splitter.count_line_breaks());
        let is_doubtful = self.saw_unescaped_text || self.first_multiline_cell.is_none();
        if is_doubtful && self.values.could_be_rows(source, &record.cells, shape.separator()) {
            ensure!(
                !is_common_in_texts(shape.separator()),
                "{lines} {AMBIGUOUS_QUOTES}. If they are rows, remove the quotes from the first and the last of these \
                 lines. Otherwise save the data as JSON Lines or xlsx"
            );
            self.splitter.split_without_quoting(record);
            return self.check_stray_quote(record, shape);
        }
        if self.has_one_column && self.first_multiline_cell.is_none() {
            notice(format!("{}: quotes enclose {lines}, so they were read as one text.", shape.place));
        }
        self.first_multiline_cell.get_or_insert(lines);
        Ok(())
    }

    /// Reports a `record` whose quotes were read as ordinary characters, and fails if they could enclose a cell.
    fn check_stray_quote(&mut self, record: &Record, shape: &Shape) -> Result<()> {
        let is_unclosed = record.cells.len() > 1 && !record.cells.iter().any(|cell| cell.trim_end().ends_with('"'));
        ensure!(
            is_unclosed || self.has_one_column || !is_common_in_texts(shape.separator()),
            "line {}: a cell has stray quotes. Put quotes around the whole cell, and double each quote inside it",
            record.line
        );
        if !std::mem::replace(&mut self.saw_unescaped_text, true) {
            let location = shape.at(record.line);
            notice(format!("{location}: a quote does not enclose its cell. Such quotes are read as part of the text."));
        }
        Ok(())
    }
}

impl Source for Rows {
    fn read(&mut self, record: &mut Record, shape: &mut Shape) -> Result<bool> {
        let Some(is_valid) = self.splitter.split_next(record)? else { return Ok(false) };
        if !is_valid {
            self.check_stray_quote(record, shape)?;
        } else if self.splitter.count_line_breaks() > 0 {
            self.check_multiline(record, shape)?;
        }
        if !self.has_one_column {
            return Ok(true);
        }
        if record.cells.len() > 1 {
            self.saw_unescaped_text = true;
            record.cells.clear();
            record.cells.push_field(unescape(self.splitter.source()));
        }
        if let Some(lines) = self.first_multiline_cell.as_ref().filter(|_| self.saw_unescaped_text) {
            bail!(
                "{lines} {AMBIGUOUS_QUOTES}. If each line is one text, give the file the extension .txt. Otherwise put \
                 quotes around every text"
            );
        }
        Ok(true)
    }

    fn ready(&self) -> bool {
        self.splitter.is_ready()
    }
}

/// Whether texts often contain `separator`, so that a line cannot be split reliably without its quotes.
fn is_common_in_texts(separator: &str) -> bool {
    matches!(separator, "," | ";" | " ")
}
