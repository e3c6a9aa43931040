//! Decompresses gzip, Zstandard, bzip2, xz and zip, and rejects decompression bombs.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use niffler::send::compression::Format;
use sentsh_runtime::limits::{MAX_RATIO, RATIO_EXEMPT_BYTES};
use sentsh_runtime::{Result, failure};
use zip::ZipArchive;

/// A stream of bytes.
pub type Stream = Box<dyn BufRead + Send>;

/// How many bytes a stream reads at a time.
pub const BUFFER: usize = 1 << 18;
/// How many bytes are needed to recognise a compressed file.
pub const SIGNATURE_LENGTH: usize = 5;

/// Fails if expanding `packed` bytes to `unpacked` bytes exceeds the limit on the compression ratio.
pub fn check_ratio(packed: u64, unpacked: u64) -> io::Result<()> {
    if unpacked > packed.saturating_mul(MAX_RATIO).max(RATIO_EXEMPT_BYTES) {
        return Err(io::Error::other(format!("it unpacks to more than {MAX_RATIO} times its size")));
    }
    Ok(())
}

/// Decompresses `raw` if it starts with the signature of a compression format. It comes from a file of at most `size` bytes.
pub fn unpack(mut raw: Box<dyn Read + Send>, size: u64) -> Result<Stream> {
    // niffler rejects shorter input, which cannot be compressed anyway.
    let mut start = Vec::new();
    raw.by_ref().take(SIGNATURE_LENGTH as u64).read_to_end(&mut start)?;
    if start.len() < SIGNATURE_LENGTH {
        return Ok(Box::new(Cursor::new(start)));
    }
    // The ratio is computed from the bytes read so far, so that a large bomb is rejected as early as a small one.
    let bytes_read = Arc::new(AtomicU64::new(0));
    let counter = bytes_read.clone();
    let raw = CountingReader::new(Cursor::new(start).chain(raw), move |count| {
        counter.store(count, Ordering::Relaxed);
        Ok(())
    });
    let check = move |unpacked| check_ratio(bytes_read.load(Ordering::Relaxed).min(size), unpacked);
    let unpacked = match niffler::send::sniff(Box::new(raw)).map_err(io::Error::other)? {
        (plain, Format::No) => return Ok(Box::new(BufReader::with_capacity(BUFFER, plain))),
        // niffler would stop silently after the first of several xz streams.
        (packed, Format::Lzma) => Box::new(liblzma::read::XzDecoder::new_multi_decoder(packed)),
        (packed, _) => niffler::send::get_reader(packed).map_err(io::Error::other)?.0,
    };
    Ok(Box::new(BufReader::with_capacity(BUFFER, CountingReader::new(unpacked, check))))
}

/// Opens a zip archive, unless its directory shows that it exceeds the limit on the compression ratio.
pub fn open_zip<R: Read + Seek>(mut file: R) -> Result<ZipArchive<R>> {
    let size = file.seek(io::SeekFrom::End(0))?;
    let archive = ZipArchive::new(file).map_err(|error| failure!("{error}"))?;
    check_ratio(size, archive.decompressed_size().unwrap_or(0).try_into().unwrap_or(u64::MAX))?;
    Ok(archive)
}

/// A member's decompressed bytes. They pass through a temporary file, because the zip reader borrows its archive.
pub fn zip_member(archive: &mut ZipArchive<File>, member: &str) -> Result<Stream> {
    let mut unpacked = tempfile::spooled_tempfile(1 << 26);
    let entry = archive.by_name(member).map_err(|error| failure!("{error}"))?;
    let size = entry.compressed_size();
    io::copy(&mut CountingReader::new(entry, |unpacked| check_ratio(size, unpacked)), &mut unpacked)?;
    unpacked.rewind()?;
    unpack(Box::new(unpacked), size)
}

/// The real decompressed size of the zip archive in `bytes`, or 0 if it is not one. Damage is not reported here.
pub fn unpacked_size(bytes: &[u8]) -> Result<u64> {
    let Ok(mut archive) = ZipArchive::new(Cursor::new(bytes)) else { return Ok(0) };
    let size = bytes.len() as u64;
    let mut total = 0;
    for index in 0..archive.len() {
        let Ok(entry) = archive.by_index(index) else { continue };
        let before = total;
        let count = |unpacked| {
            total = before + unpacked;
            check_ratio(size, total)
        };
        io::copy(&mut CountingReader::new(entry, count), &mut io::sink()).ok();
        check_ratio(size, total)?;
    }
    Ok(total)
}

/// Calls `on_read` after each read, with the total number of bytes so far.
struct CountingReader<R, F> {
    inner: R,
    count: u64,
    on_read: F,
}

impl<R: Read, F: FnMut(u64) -> io::Result<()>> CountingReader<R, F> {
    fn new(inner: R, on_read: F) -> Self {
        CountingReader { inner, count: 0, on_read }
    }
}

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for CountingReader<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.count += count as u64;
        (self.on_read)(self.count).map(|()| count)
    }
}
