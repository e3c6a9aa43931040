//! Writes vector files that gensim can also read.

use std::io::Write;

use sentsh_runtime::text::counted;
use sentsh_runtime::{Result, cancel, notice, threads};

use super::{FileFormat, Vectors};

/// How many words one thread formats at a time.
const WORDS_PER_TASK: usize = 256;
/// How many tasks are formatted in parallel before their output is written.
const TASKS_PER_WRITE: usize = 32;

pub(super) fn write(vectors: &Vectors, format: FileFormat, file: &mut dyn Write) -> Result<()> {
    if format != FileFormat::Glove {
        writeln!(file, "{} {}", vectors.len(), vectors.dim())?;
    }
    let format_rows = |&first_row: &usize| -> Vec<u8> {
        let rows = first_row..vectors.len().min(first_row + WORDS_PER_TASK);
        rows.flat_map(|row| record(vectors, row, format)).collect()
    };
    let first_rows: Vec<usize> = (0..vectors.len()).step_by(WORDS_PER_TASK).collect();
    for tasks in first_rows.chunks(TASKS_PER_WRITE) {
        cancel::check()?;
        for bytes in threads::map(tasks, format_rows) {
            file.write_all(&bytes)?;
        }
    }
    let changed = vectors.words().iter().filter(|word| without_spaces(word) != ***word).count();
    if changed > 0 {
        notice(format!(
            "A word in a vector file cannot contain spaces, so they were replaced with `_` in {}.",
            counted(changed, "word")
        ));
    }
    Ok(())
}

fn without_spaces(word: &str) -> String {
    if word.is_empty() { "_".into() } else { word.replace([' ', '\n', '\r'], "_") }
}

fn record(vectors: &Vectors, row: usize, format: FileFormat) -> Vec<u8> {
    let mut bytes = without_spaces(&vectors.words()[row]).into_bytes();
    if format == FileFormat::Binary {
        bytes.push(b' ');
        bytes.extend(vectors.row(row).iter().flat_map(|value| value.to_le_bytes()));
    } else {
        for value in vectors.row(row) {
            write!(bytes, " {value:?}").expect("writing to a Vec does not fail");
        }
    }
    bytes.push(b'\n');
    bytes
}
