//! A buffer that slides over a stream and decodes it. Every line in it ends in a line feed, even the last.

use encoding_rs::{Decoder, Encoding};
use memchr::{memchr, memchr_iter};
use sentsh_runtime::limits::MAX_ROW;
use sentsh_runtime::{Result, cancel, ensure};

use crate::decoding::warn_invalid_encoding;
use crate::input::Stream;

/// How many bytes of a file are used to recognise its format.
const HEAD_BYTES: usize = 1 << 18;

/// The part of a text that has been read and not yet parsed.
pub struct Window {
    stream: Stream,
    decoder: Decoder,
    source_name: String,
    text: String,
    /// The buffer that each read is decoded into.
    chunk: String,
    /// Where the unparsed part of `text` starts.
    start: usize,
    /// Whether a carriage return alone ends a line, as it does the first one. Otherwise it is part of a text.
    has_cr_line_ends: bool,
    /// Whether input may arrive slowly, so that nothing is read before it is needed.
    is_live: bool,
    /// Whether the end of the stream has been reached.
    pub ended: bool,
    /// The number of the line on which [`Window::rest`] starts.
    pub line: usize,
}

impl Window {
    /// Reads the start of `stream`. A byte-order mark overrides `encoding`, and is removed.
    pub fn open(stream: Stream, encoding: &'static Encoding, source_name: &str, is_live: bool) -> Result<Self> {
        let mut window = Window {
            stream,
            decoder: encoding.new_decoder(),
            source_name: source_name.into(),
            text: String::new(),
            chunk: String::new(),
            start: 0,
            has_cr_line_ends: false,
            is_live,
            ended: false,
            line: 1,
        };
        while !window.ended && window.text.len() < HEAD_BYTES && !(is_live && window.has_line()) {
            window.extend()?;
        }
        window.has_cr_line_ends = window.text.lines().next().is_some_and(|line| line.trim_end().contains('\r'));
        if window.has_cr_line_ends {
            window.text = replace_carriage_returns(&window.text);
        }
        Ok(window)
    }

    /// The text that has been read and not yet skipped.
    pub fn rest(&self) -> &str {
        &self.text[self.start..]
    }

    /// The complete lines of [`Window::rest`], or the start of a very long line.
    pub fn head(&self) -> &str {
        let rest = self.rest();
        rest.rfind('\n').map_or(rest, |end| &rest[..=end])
    }

    /// Moves past `length` bytes.
    pub fn skip(&mut self, length: usize) {
        self.skip_lines(length, memchr_iter(b'\n', &self.rest().as_bytes()[..length]).count());
    }

    /// Moves past `length` bytes that are known to have `line_count` line ends, and returns them.
    pub fn skip_lines(&mut self, length: usize, line_count: usize) -> &str {
        self.line += line_count;
        self.start += length;
        &self.text[self.start - length..self.start]
    }

    /// Whether [`Window::rest`] contains a line end.
    pub fn has_line(&self) -> bool {
        memchr(b'\n', self.rest().as_bytes()).is_some()
    }

    /// Whether the first line after `offset` that is not blank can be read without blocking.
    pub fn is_ready_at(&self, offset: usize) -> bool {
        !self.is_live || self.ended || self.rest()[offset..].trim_start().contains('\n')
    }

    /// The offset in [`Window::rest`] after the line that starts at `offset`, or `None` at the end of the stream.
    pub fn find_line_end(&mut self, offset: usize) -> Result<Option<usize>> {
        loop {
            match memchr(b'\n', &self.rest().as_bytes()[offset..]) {
                Some(length) => return Ok(Some(offset + length + 1)),
                None if self.ended => return Ok(None),
                None => self.extend()?,
            }
        }
    }

    /// The next line, without its line end.
    pub fn next_line(&mut self) -> Result<Option<&str>> {
        Ok(self.find_line_end(0)?.map(|end| self.skip_lines(end, 1).trim_end_matches(['\r', '\n'])))
    }

    /// Reads more text because the current row is incomplete, and fails if that row is too long.
    pub fn extend(&mut self) -> Result<()> {
        ensure!(
            self.rest().len() < MAX_ROW,
            "line {}: a row is longer than the limit of {} MiB",
            self.line,
            MAX_ROW >> 20
        );
        self.extend_without_limit()
    }

    /// Reads more text. The buffer doubles, so that parsing a long record again after each read takes linear time.
    pub fn extend_without_limit(&mut self) -> Result<()> {
        cancel::check()?;
        self.text.drain(..self.start);
        self.start = 0;
        let length = self.text.len();
        let target_length = length + if self.is_live && length < HEAD_BYTES { 1 } else { length.max(HEAD_BYTES) };
        while !self.ended && self.text.len() < target_length {
            self.decode_chunk()?;
        }
        if self.ended && !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        Ok(())
    }

    /// Appends the bytes that one read gives.
    fn decode_chunk(&mut self) -> Result<()> {
        let bytes = self.stream.fill_buf()?;
        self.ended = bytes.is_empty();
        self.chunk.clear();
        self.chunk.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).expect("a chunk is small"));
        let (_, consumed, had_errors) = self.decoder.decode_to_string(bytes, &mut self.chunk, self.ended);
        self.stream.consume(consumed);
        if had_errors {
            warn_invalid_encoding(&self.source_name);
        }
        if self.has_cr_line_ends {
            self.chunk = replace_carriage_returns(&self.chunk);
        }
        self.text += &self.chunk;
        Ok(())
    }
}

fn replace_carriage_returns(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use super::*;

    #[test]
    fn line_ends_and_characters_survive_arriving_byte_by_byte() {
        for (text, second) in [("é\r\n好\r\r\n\nz", "好"), ("é\r好\r\rz\r", "好"), ("é\na\rb\n\nz\n", "a\rb")] {
            let stream = Box::new(BufReader::with_capacity(1, text.as_bytes()));
            let mut window = Window::open(stream, encoding_rs::UTF_8, "", true).unwrap();
            let lines: Vec<_> = std::iter::from_fn(|| window.next_line().unwrap().map(String::from)).collect();
            assert_eq!(lines, ["é", second, "", "z"]);
        }
    }
}
