//! Decompresses and decodes a file or a stream, and passes it to the reader for its format.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use sentsh_runtime::{Context, Result};

use super::{delimited, json, lines, parquet, unsupported, workbook};
use crate::decoding::{detect_encoding, report_encoding};
use crate::input::{self, Input, Stream, catch_panic};
use crate::options::DatasetOptions;
use crate::packing::{SIGNATURE_LENGTH, unpack};
use crate::table::{Purpose, Request, Table, Window};

/// Opens a file or a named pipe.
pub fn open_file(input: &Input, options: &DatasetOptions, purpose: Purpose) -> Result<Table> {
    let source_name = input.to_string();
    if input.path.metadata().is_ok_and(|found| !found.is_file()) {
        return open_stream(File::open(&input.path).context(input)?, &source_name, options, purpose);
    }
    let request = Request {
        extension: input::extension(Path::new(&input.name())),
        path: input.member.is_none().then_some(input.path.as_path()),
        ..Request::new(&source_name, options, purpose)
    };
    open_bytes(input.bytes()?, &request, || input.detect_encoding())
}

/// Opens input that can be read only once.
pub fn open_stream(
    mut stream: impl Read + Send + 'static,
    source_name: &str,
    options: &DatasetOptions,
    purpose: Purpose,
) -> Result<Table> {
    let mut request = Request::new(source_name, options, purpose);
    request.is_live = request.is_for_prediction();
    let start = if request.is_live { read_available(&mut stream) } else { input::read_whole(&mut stream) };
    let start = start.context(source_name)?;
    let length = start.len();
    // The decompressor would wait for a signature that is longer than such a first line.
    let is_short_line = length < SIGNATURE_LENGTH && start.ends_with(b"\n");
    let raw = Box::new(Cursor::new(start).chain(stream));
    let mut bytes: Stream =
        if is_short_line { Box::new(BufReader::new(raw)) } else { unpack(raw, u64::MAX).context(source_name)? };
    // This many bytes have already arrived, so reading them does not block.
    let mut start = Vec::new();
    bytes.by_ref().take(length as u64).read_to_end(&mut start).context(source_name)?;
    let encoding = detect_encoding(&start[..])?;
    open_bytes(Box::new(BufReader::new(Cursor::new(start).chain(bytes))), &request, || Ok(encoding))
}

/// The bytes that one read gives.
fn read_available(stream: &mut impl Read) -> Result<Vec<u8>> {
    let mut bytes = vec![0; 1 << 16];
    let length = stream.read(&mut bytes)?;
    bytes.truncate(length);
    Ok(bytes)
}

/// Opens decompressed `bytes`. `detect_encoding` is only called for text whose encoding the user did not give.
fn open_bytes(
    mut bytes: Stream,
    request: &Request,
    detect_encoding: impl FnOnce() -> Result<Option<&'static Encoding>>,
) -> Result<Table> {
    let source_name = request.source_name;
    let start = bytes.fill_buf().context(source_name)?;
    if parquet::is_recognised(start) {
        return catch_panic(|| parquet::open(bytes, request)).context(source_name)?;
    }
    if workbook::is_recognised(start) {
        return catch_panic(|| workbook::open(bytes, request)).context(source_name)?;
    }
    let has_byte_order_mark = Encoding::for_bom(start).is_some();
    let given = request.options.charset()?;
    let detected = if given.is_none() { detect_encoding()? } else { None };
    report_encoding(source_name, detected);
    let window =
        Window::open(bytes, given.or(detected).unwrap_or(UTF_8), source_name, request.is_live).context(source_name)?;
    let mut table = open_text(window, request)?;
    table.shape.has_byte_order_mark = has_byte_order_mark;
    table.shape.detected_encoding = detected;
    Ok(table)
}

/// Text that no other format recognises is a table with separators, or one text on each line.
fn open_text(window: Window, request: &Request) -> Result<Table> {
    unsupported::check(window.head(), request)?;
    if json::is_recognised(window.head(), request) {
        json::open(window, request)
    } else if let Some(tagging) = lines::detect(window.head(), request) {
        tagging.table(window, request.source_name)
    } else {
        delimited::open(window, request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_json_row_may_be_cut_anywhere_by_the_window() {
        let row = "{\"text\": \"half \\ud83d of it\", \"score\": -1.5e3, \"more\": [true]}\n";
        let options = DatasetOptions::default();
        for shift in 0..row.len() + 4 {
            for (opening, closing) in [("", ""), ("[", "]")] {
                let first = format!("{opening}{{\"text\": \"{}\"}}", "a".repeat((1 << 18) - 11 - shift));
                let text = Cursor::new(format!("{first},\n{row},{row}{closing}"));
                let head = open_stream(text, "", &options, Purpose::Labelled).unwrap().head;
                assert_eq!((head.len(), head[1].cell(0)), (3, "half \u{fffd} of it"));
            }
        }
    }
}
