//! Reads vector files, including the irregular ones that are published: words with spaces, duplicates, invalid UTF-8.

use std::io::{BufRead, Cursor, Read};

use sentsh_compute::matmul::into_matrix;
use sentsh_data::Vocabulary;
use sentsh_runtime::limits::MAX_DIM;
use sentsh_runtime::text::{counted, excerpt, with_commas};
use sentsh_runtime::{Context, Result, bail, cancel, ensure, failure, memory, notice, threads};

use super::Vectors;

/// The approximate size of the text that one thread parses at a time. It is also the maximum length of a line.
const BLOCK_BYTES: u64 = 1 << 20;
const MAX_WORD_BYTES: u64 = 1 << 16;

/// Reads at most `limit` words.
pub(super) fn read(name: &str, file: &mut dyn BufRead, limit: usize) -> Result<Vectors> {
    let mut start = Vec::new();
    file.take(BLOCK_BYTES).read_to_end(&mut start)?;
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
    let mut lines = start.split_inclusive(|&byte| byte == b'\n');
    let first_line = lines.next().ok_or_else(|| failure!("the file is empty"))?;
    let (count, dim, body) = match parse_header(first_line) {
        Some((count, dim)) => (Some(count), dim, &start[first_line.len()..]),
        None => (None, infer_dim(first_line, lines), start),
    };
    ensure!(
        dim > 0,
        "line 1: expected `COUNT DIM`, or a word and its numbers, as in word2vec, GloVe and fastText .vec files"
    );
    ensure!(dim <= MAX_DIM, "line 1: vectors have at most {MAX_DIM} dimensions, not {dim}");

    let mut reader = Reader { words: Vocabulary::default(), values: Vec::new(), dim, duplicates: 0, records: 0, limit };
    // Memory that is only reserved costs nothing, so a header with too large a count does no harm.
    reader.values.try_reserve_exact(count.unwrap_or(0).min(limit).saturating_mul(dim).min(memory::total() / 4)).ok();
    let mut file = Cursor::new(body).chain(file);
    match count {
        Some(count) if first_record_is_binary(body, dim) || has_binary_layout(body, count, dim) => {
            reader.read_binary(&mut file, count)?
        }
        Some(_) => reader.read_text(&mut file, 2)?,
        None => reader.read_text(&mut file, 1)?,
    }
    if let Some(count) = count
        && reader.records < limit
    {
        check_count(reader.records, count)?;
    }
    if reader.duplicates > 0 {
        notice(format!(
            "{name}: kept the first vector of each word, and skipped {}.",
            counted(reader.duplicates, "duplicate")
        ));
    }
    let matrix = into_matrix((reader.words.len(), dim), reader.values);
    Vectors::new(name, reader.words, matrix)
}

/// The number of words and the number of dimensions, if `line` is a header.
fn parse_header(line: &[u8]) -> Option<(usize, usize)> {
    match str::from_utf8(line).ok()?.split_ascii_whitespace().collect::<Vec<_>>()[..] {
        [count, dim] => count.parse().ok().zip(dim.parse().ok()),
        _ => None,
    }
}

/// The number of dimensions in a file with no header. A word may end in a number, so the first line is not trusted if
/// the next two lines agree with each other.
fn infer_dim<'a>(first_line: &[u8], other_lines: impl Iterator<Item = &'a [u8]>) -> usize {
    let mut dims = other_lines.filter(|line| !line.trim_ascii().is_empty()).map(count_trailing_numbers);
    match (dims.next(), dims.next()) {
        (Some(second), Some(third)) if second == third => second,
        _ => count_trailing_numbers(first_line),
    }
}

/// Fails unless the number of words that were read is the number in the header.
fn check_count(read: usize, in_header: usize) -> Result<()> {
    let words = counted(read, "word");
    let expected = with_commas(in_header);
    ensure!(read <= in_header, "there are {words}, but the header in line 1 says {expected}");
    ensure!(read == in_header, "line {}: the file ends after {words}, but its header says {expected}", read + 2);
    Ok(())
}

/// Whether the bytes after the first word are raw floats and not digits.
fn first_record_is_binary(body: &[u8], dim: usize) -> bool {
    let first_line = body.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    let mut after_word = body.iter().skip_while(|&&byte| byte != b' ').take(4 * dim.max(16));
    count_trailing_numbers(first_line) < dim.min(2) && after_word.any(is_unprintable)
}

/// Whether the first records have the exact size of binary ones, and contain an unprintable byte. This detects a binary
/// file whose first floats happen to look like digits.
fn has_binary_layout(mut body: &[u8], count: usize, dim: usize) -> bool {
    let mut has_unprintable = false;
    for _ in 0..count.min(16) {
        let record = memchr::memchr(b' ', body).and_then(|space| body[space + 1..].split_at_checked(4 * dim));
        let Some((floats, [b'\n', rest @ ..])) = record else { return false };
        has_unprintable |= floats.iter().any(is_unprintable);
        body = rest;
    }
    has_unprintable
}

fn is_unprintable(byte: &u8) -> bool {
    !byte.is_ascii_graphic() && !byte.is_ascii_whitespace()
}

fn is_separator(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// How many numbers are at the end of `line`. The first field is the word, so it is never counted.
fn count_trailing_numbers(line: &[u8]) -> usize {
    let mut fields = line.trim_ascii_end().split(is_separator);
    fields.next();
    fields
        .rev()
        .filter(|field| !field.is_empty())
        .take_while(|field| fast_float2::parse::<f32, _>(field).is_ok())
        .count()
}

/// Appends the `dim` numbers of `line` to `values`, and returns its word.
fn parse_line<'a>(line: &'a [u8], dim: usize, values: &mut Vec<f32>) -> Result<&'a [u8]> {
    let line = line.trim_ascii_end();
    let start = values.len();
    // The word may contain spaces, or be a space. So each separator is tried as its end, until exactly `dim` numbers
    // follow.
    for word_end in (0..line.len()).filter(|&index| is_separator(&line[index])).take(64) {
        let mut rest = &line[word_end..];
        values.truncate(start);
        while rest.first().is_some_and(is_separator)
            && let Ok((value, length)) = fast_float2::parse_partial::<f32, _>(rest.trim_ascii_start())
        {
            values.push(value);
            rest = &rest.trim_ascii_start()[length..];
        }
        if !rest.is_empty() {
            continue;
        }
        let found = values.len() - start;
        if found == dim && !is_separator(&line[word_end + 1]) {
            ensure!(values[start..].iter().all(|value| value.is_finite()), "a number is infinite or NaN");
            return Ok(&line[..word_end]);
        }
        // An extra integer may be the end of the word, as in `route 66`. An extra fraction is an error.
        if found < dim || (found > dim && values[start].fract() != 0.0) {
            break;
        }
    }
    bail!(
        "expected a word and {}, found {}: `{}`",
        counted(dim, "number"),
        count_trailing_numbers(line),
        excerpt(&String::from_utf8_lossy(line), 40)
    )
}

/// The words and vectors that have been read so far.
struct Reader {
    words: Vocabulary,
    values: Vec<f32>,
    dim: usize,
    /// How many records were skipped because their word had occurred before.
    duplicates: usize,
    /// How many records were read, including duplicates.
    records: usize,
    limit: usize,
}

impl Reader {
    fn add(&mut self, word: &[u8], values: impl IntoIterator<Item = f32>) -> Result<()> {
        self.records += 1;
        let what = "unless you set a lower `limit`, the vectors read so far";
        memory::check(what, &[self.words.len() + 1, 4 * self.dim + 2 * word.len() + 64])?;
        self.values.try_reserve(self.dim)?;
        let next_id = self.words.len() as u32;
        if self.words.intern(&String::from_utf8_lossy(word)) == next_id {
            self.values.extend(values);
        } else {
            self.duplicates += 1;
        }
        Ok(())
    }

    fn read_binary(&mut self, file: &mut impl BufRead, count: usize) -> Result<()> {
        let mut word = Vec::new();
        let mut bytes = vec![0; 4 * self.dim];
        while self.records < count.min(self.limit) {
            cancel::check()?;
            word.clear();
            file.take(MAX_WORD_BYTES).read_until(b' ', &mut word)?;
            let number = self.records + 1;
            let location = format_args!("word {number} of {count}");
            ensure!(
                word.pop() == Some(b' ') && file.read_exact(&mut bytes).is_ok(),
                "{location}: the file is truncated or damaged"
            );
            let values = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
            // Unlike `all`, `fold` has no early exit, so the compiler can vectorise it.
            let all_finite = values.clone().fold(true, |all, value| all & value.is_finite());
            ensure!(all_finite, "{location}: a number is infinite or NaN");
            self.add(word.strip_prefix(b"\n").unwrap_or(&word), values).context(location)?;
        }
        let mut rest = Vec::new();
        file.take(16).read_to_end(&mut rest)?;
        ensure!(
            self.records == self.limit || rest.trim_ascii().is_empty(),
            "the file continues after the {count} words that its header declares"
        );
        Ok(())
    }

    /// `line` is the number of the first line of `file`, for error messages.
    fn read_text(&mut self, file: &mut impl BufRead, mut line: usize) -> Result<()> {
        loop {
            cancel::check()?;
            let mut blocks = Vec::new();
            for _ in 0..4 * threads::count() {
                let mut block = Vec::with_capacity(2 * BLOCK_BYTES as usize);
                file.take(BLOCK_BYTES).read_to_end(&mut block)?;
                file.take(BLOCK_BYTES).read_until(b'\n', &mut block)?;
                if !block.is_empty() {
                    blocks.push(block);
                }
            }
            if blocks.is_empty() {
                return Ok(());
            }
            for (words, values) in threads::map(&blocks, |block| parse_block(block, self.dim)) {
                let mut vectors = values.chunks(self.dim);
                for word in words {
                    if let Some(word) = word.context(format_args!("line {line}"))? {
                        let vector = vectors.next().unwrap_or_default();
                        self.add(word, vector.iter().copied()).context(format_args!("line {line}"))?;
                    }
                    if self.records == self.limit {
                        return Ok(());
                    }
                    line += 1;
                }
            }
        }
    }
}

/// The word of a line, or `None` for an empty line.
type ParsedLine<'a> = Result<Option<&'a [u8]>>;

/// The lines of `block` up to and including the first invalid one, and all their numbers.
fn parse_block(block: &[u8], dim: usize) -> (Vec<ParsedLine<'_>>, Vec<f32>) {
    let mut lines = Vec::new();
    let mut values = Vec::with_capacity(block.len() / 6);
    let mut start = 0;
    while start < block.len() {
        let end = memchr::memchr(b'\n', &block[start..]).map_or(block.len(), |length| start + length);
        let line = &block[start..end];
        start = end + 1;
        let parsed = if line.trim_ascii().is_empty() { Ok(None) } else { parse_line(line, dim, &mut values).map(Some) };
        let failed = parsed.is_err();
        lines.push(parsed);
        if failed {
            break;
        }
    }
    (lines, values)
}
