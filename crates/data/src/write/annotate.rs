//! Streams a file of texts through a classifier.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use sentsh_io::format::{open_file, open_stream};
use sentsh_io::input::{Input, extension};
use sentsh_io::options::DatasetOptions;
use sentsh_io::table::{Detail, Format, Grid, Purpose, Record, Table};
use sentsh_io::write::{Output, OutputFormat, Prediction, name_added_columns};
use sentsh_runtime::text::counted;
use sentsh_runtime::{Options, Result, atomic, bail, cancel, ensure, notice};

use crate::layout::collection::Tally;
use crate::layout::guess::Guess;
use crate::layout::labelled::EXTRA_SEPARATORS;
use crate::layout::roles::choose_text_column;

/// A batch ends when it has this many rows or this many bytes.
const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 1 << 23;
/// A record with more bytes than this does not keep its buffer for the next batch.
const MAX_REUSED_BYTES: usize = 4096;
/// How many bad lines are reported one by one.
const MAX_REPORTED_LINES: usize = 100;

/// Writes each row of `input` to `output` with the label and probability that `predict` gives its text, and returns
/// the number of rows. `None` means standard input or standard output.
///
/// The texts are in the column that `options` name, or else in `trained_column`, or else in a guessed column. If some
/// lines cannot be read, the other rows are still written, and then an error is returned. If standard output is closed
/// early, the error is [`Error::Finished`](sentsh_runtime::Error::Finished).
pub fn annotate(
    input: Option<&Path>,
    output: Option<&Path>,
    options: &DatasetOptions,
    trained_column: Option<&str>,
    mut predict: impl FnMut(&[&str]) -> Result<Vec<(String, f32)>> + Send,
) -> Result<usize> {
    annotate_with(input, output, options, trained_column, &[], |texts| {
        let prediction = |(label, confidence)| Prediction { label, confidence, extra: Vec::new() };
        Ok(predict(texts)?.into_iter().map(prediction).collect())
    })
}

/// Like [`annotate`], with further columns. Each prediction must have one cell for each of the `extra_columns`.
pub fn annotate_with(
    input: Option<&Path>,
    output: Option<&Path>,
    options: &DatasetOptions,
    trained_column: Option<&str>,
    extra_columns: &[String],
    mut predict: impl FnMut(&[&str]) -> Result<Vec<Prediction>> + Send,
) -> Result<usize> {
    options.check()?;
    options.refuse(&["label", "split"], "texts that are to be labelled")?;
    let names_format = |path: &&Path| !matches!(extension(path).as_str(), "" | "txt");
    let requested = output.filter(names_format).map(OutputFormat::from_path).transpose()?;
    let detail = requested.map_or(Detail::Cells, OutputFormat::detail);
    let purpose = Purpose::Texts(trained_column, detail);
    let table = match input {
        Some(path) => open_file(&Input::only_under(path)?, options, purpose)?,
        None => open_stream(io::stdin(), "standard input", options, purpose)?,
    };
    let text_column = choose_text_column(&table, options, trained_column)?;
    let format = OutputFormat::choose(requested, &table.shape.format);
    let added_columns = name_added_columns(&table.shape, extra_columns);
    let mut reader = BatchReader {
        is_only_prose_column: !Guess::new(&Grid::from_head(&table)).has_prose_beside(&[Some(text_column)]),
        table,
        text_column,
        tally: Tally::default(),
        has_more: true,
        bad_lines: 0,
        first_error: None,
    };
    let mut write_rows = |sink: &mut (dyn Write + Send), is_terminal: bool| {
        let mut output = Output::new(sink, format, &reader.table.shape, &added_columns);
        output.is_terminal = is_terminal;
        output.parquet_input = reader.table.parquet_file.take();
        label_rows(&mut reader, output, &mut predict)
    };
    let rows = match output {
        Some(path) => atomic::write(path, |file| write_rows(file, false)),
        None => write_rows(&mut io::stdout(), io::stdout().is_terminal()),
    }?;
    let source_name = &reader.table.shape.place;
    reader.tally.announce(source_name);
    if let Some(error) = reader.first_error {
        let labelled = counted(rows - reader.bad_lines, "row");
        bail!(
            "{source_name}: labelled {labelled}, but could not read {}. The first error is in {error}",
            counted(reader.bad_lines, "line")
        );
    }
    Ok(rows)
}

/// Labels and writes all rows, and returns their number.
fn label_rows(
    reader: &mut BatchReader,
    mut output: Output,
    predict: &mut (impl FnMut(&[&str]) -> Result<Vec<Prediction>> + Send),
) -> Result<usize> {
    let mut batch = Batch::default();
    let mut next_batch = Batch::default();
    while reader.has_more || batch.rows > 0 {
        cancel::check()?;
        if batch.rows == 0 {
            reader.fill(&mut batch, &output, true)?;
            continue;
        }
        let records = &batch.records[..batch.rows];
        let text_column = reader.text_column;
        // While one batch is predicted, the next one is read, as far as that is possible without blocking.
        let (predictions, reading) = std::thread::scope(|scope| {
            let predicting =
                scope.spawn(|| predict(&records.iter().map(|record| record.cell(text_column)).collect::<Vec<_>>()));
            let reading = reader.fill(&mut next_batch, &output, false);
            (predicting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), reading)
        });
        let predictions = predictions?;
        ensure!(
            predictions.len() == records.len(),
            "the classifier gave {} predictions for {} texts",
            predictions.len(),
            records.len()
        );
        output.write(records, &predictions)?;
        reading?;
        std::mem::swap(&mut batch, &mut next_batch);
    }
    output.finish()
}

/// Records that keep their buffers from one batch to the next. The first `rows` of them are in use.
#[derive(Default)]
struct Batch {
    records: Vec<Record>,
    rows: usize,
}

struct BatchReader {
    table: Table,
    text_column: usize,
    /// Whether extra separators in a row can only belong to its text.
    is_only_prose_column: bool,
    tally: Tally,
    has_more: bool,
    bad_lines: usize,
    first_error: Option<String>,
}

impl BatchReader {
    /// Reads the rows that are available. With `wait`, it blocks until there is one row or the table ends.
    fn fill(&mut self, batch: &mut Batch, output: &Output, wait: bool) -> Result<()> {
        // Without this, every buffer would in time grow to the size of the longest text.
        for record in &mut batch.records[..batch.rows] {
            if record.cells.as_slice().len() > MAX_REUSED_BYTES {
                *record = Record::default();
            }
        }
        batch.rows = 0;
        let mut bytes = 0;
        while self.has_more
            && batch.rows < BATCH_ROWS
            && bytes < BATCH_BYTES
            && ((wait && batch.rows == 0) || self.table.ready())
        {
            if batch.records.len() == batch.rows {
                batch.records.push(Record::default());
            }
            let record = &mut batch.records[batch.rows];
            self.has_more = self.table.read_including_bad_lines(record)?;
            if self.has_more {
                self.prepare(record, output)?;
                batch.rows += 1;
                bytes += record.cells.as_slice().len();
            }
        }
        Ok(())
    }

    /// Makes `record` fit the columns of `output`, and counts anything unusual about it.
    fn prepare(&mut self, record: &mut Record, output: &Output) -> Result<()> {
        let shape = &self.table.shape;
        let line = record.line;
        if let Some(error) = &record.error {
            self.bad_lines += 1;
            self.first_error.get_or_insert_with(|| error.clone());
            if self.bad_lines <= MAX_REPORTED_LINES {
                notice(format!("{}: {error}", shape.place));
            }
            return Ok(());
        }
        if !output.has_room_for(record) {
            ensure!(
                !shape.separator().is_empty(),
                "{}: {} is not in the first rows, so the table has no column for it. Write a .jsonl file instead",
                shape.at(line),
                shape.title(shape.names.len() - 1)
            );
            let width = shape.names.len().max(1);
            // In a sentence, a space follows a comma or a semicolon.
            let mut extra_cells = record.cells.iter().skip(self.text_column + 1).take(record.cells.len() - width);
            if !self.is_only_prose_column || !extra_cells.all(|cell| cell.is_empty() || cell.starts_with(' ')) {
                return Err(shape.describe_extra_cells(record));
            }
            *record = record.with_extra_cells_joined(width, self.text_column, shape.separator());
            self.tally.add(EXTRA_SEPARATORS.0, 1, EXTRA_SEPARATORS.1, || shape.at(line));
        }
        if record.cell(self.text_column).is_empty() && shape.format != Format::Lines {
            self.tally.add("labelled", 1, "with an empty text", || shape.at(line));
        }
        Ok(())
    }
}
