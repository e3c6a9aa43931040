//! Writes rows as CSV, TSV, JSON or plain lines.

use csv::{QuoteStyle, WriterBuilder};
use memchr::memchr;
use sentsh_runtime::Result;

use super::Prediction;
use crate::format::formula::escape;
use crate::table::Record;

/// The cells of the input, and those that are added. A line that could not be read has no prediction.
pub type Row<'a> = (&'a Record, Option<&'a Prediction>);

/// Writes the added cells of each row, separated by tabs.
pub fn write_lines<'a>(rows: impl Iterator<Item = Row<'a>>, bytes: &mut Vec<u8>) {
    for (_, prediction) in rows {
        if let Some(prediction) = prediction {
            bytes.extend_from_slice(prediction.label.as_bytes());
            for cell in prediction.iter_cells() {
                bytes.push(b'\t');
                cell.write(bytes);
            }
        }
        bytes.push(b'\n');
    }
}

/// Writes rows of `width` cells, of which the first `input_width` come from the input.
pub fn write_delimited<'a>(
    rows: impl Iterator<Item = Row<'a>>,
    input_width: usize,
    width: usize,
    separator: u8,
    bytes: &mut Vec<u8>,
) -> Result<()> {
    // Such a record could be mistaken for several rows with stray quotes, unless all its cells are quoted.
    let is_ambiguous = |record: &Record| {
        let content = record.cells.as_slice().as_bytes();
        memchr(b'\n', content).is_some() && memchr(separator, content).is_some()
    };
    let mut rows = rows.map(|row| (row, is_ambiguous(row.0))).peekable();
    let mut field = Vec::new();
    while let Some(&(_, quotes_all)) = rows.peek() {
        let style = if quotes_all { QuoteStyle::Always } else { QuoteStyle::Necessary };
        let mut table = WriterBuilder::new().delimiter(separator).quote_style(style).from_writer(&mut *bytes);
        while let Some(((record, prediction), _)) = rows.next_if(|&(_, is_ambiguous)| is_ambiguous == quotes_all) {
            for column in 0..if prediction.is_some() { input_width } else { width } {
                table
                    .write_field(escape(record.cells.get(column).unwrap_or_default()).as_bytes())
                    .map_err(std::io::Error::from)?;
            }
            if let Some(prediction) = prediction {
                table.write_field(escape(&prediction.label).as_bytes()).map_err(std::io::Error::from)?;
                for cell in prediction.iter_cells() {
                    field.clear();
                    cell.write(&mut field);
                    table.write_field(&field).map_err(std::io::Error::from)?;
                }
            }
            table.write_record(None::<&[u8]>).map_err(std::io::Error::from)?;
        }
        table.flush()?;
    }
    Ok(())
}

/// Writes a row under `keys`, of which the first `input_width` are those of the input.
pub fn write_object((record, prediction): Row, keys: &[String], input_width: usize, bytes: &mut Vec<u8>) -> Result<()> {
    if let Some(error) = &record.error {
        return Ok(serde_json::to_writer(bytes, &serde_json::json!({ "error": error }))?);
    }
    if let Some(unclosed) = record.json.strip_suffix('}') {
        // An input object is copied as it was written, so that its numbers, types and nesting do not change.
        unclosed.lines().for_each(|line| bytes.extend_from_slice(line.trim().as_bytes()));
    } else {
        bytes.push(b'{');
        for (column, key) in keys[..input_width].iter().enumerate() {
            write_key(key, bytes)?;
            serde_json::to_writer(&mut *bytes, record.cells.get(column).unwrap_or_default())?;
        }
    }
    if let Some(prediction) = prediction {
        write_key(&keys[input_width], bytes)?;
        serde_json::to_writer(&mut *bytes, &prediction.label)?;
        for (key, cell) in keys[input_width + 1..].iter().zip(prediction.iter_cells()) {
            write_key(key, bytes)?;
            cell.write(bytes);
            if bytes.ends_with(b":") {
                bytes.extend_from_slice(b"null");
            }
        }
    }
    bytes.push(b'}');
    Ok(())
}

/// Starts the next member of the object at the end of `bytes`.
fn write_key(key: &str, bytes: &mut Vec<u8>) -> Result<()> {
    if !bytes.ends_with(b"{") {
        bytes.push(b',');
    }
    serde_json::to_writer(&mut *bytes, key)?;
    bytes.push(b':');
    Ok(())
}
