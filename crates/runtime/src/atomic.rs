//! Writes files atomically: a file is either complete or unchanged.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use same_file::Handle;
use tempfile::NamedTempFile;

use crate::{Context, Digest, Result, ensure};

/// The paths of the temporary files that are being written.
static TEMPORARY_PATHS: Mutex<Vec<Weak<Path>>> = Mutex::new(Vec::new());

/// A temporary file, which [`abandon_writes`] knows for as long as it exists.
struct Temporary {
    file: NamedTempFile,
    _registration: Arc<Path>,
}

/// Writes `path` through a temporary file in the same folder. If `fill` fails, an existing file is left unchanged.
/// A pipe, a device or an already open file such as `/dev/stdout` is appended to instead.
pub fn write<T>(path: &Path, fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>) -> Result<T> {
    let write_to = |file: &File| {
        let mut buffered = BufWriter::with_capacity(1 << 16, NamedWriter { file, path });
        let value = fill(&mut buffered)?;
        buffered.flush()?;
        Ok(value)
    };
    if let Some(stream) = redirected_stream(path) {
        return write_to(stream.as_file());
    }
    if is_stream(path) {
        return write_to(&File::options().append(true).open(path).in_file(path)?);
    }
    let (target, temporary) = create_temporary(path).in_file(path)?;
    let value = write_to(temporary.file.as_file())?;
    temporary.file.as_file().sync_data().in_file(path)?;
    temporary.file.persist(target).map_err(|failed| failed.error).in_file(path)?;
    Ok(value)
}

/// Writes `bytes` to `path` atomically.
pub fn write_bytes(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write(path, |file| Ok(file.write_all(bytes.as_ref())?))
}

/// Fails now if `path` could not be written later. Missing folders are created.
pub fn check_writable(path: &Path) -> Result<()> {
    if is_stream(path) || redirected_stream(path).is_some() {
        return Ok(());
    }
    // One byte is written, because an empty file can be created even on a full disk.
    let attempt = create_temporary(path).and_then(|(_, temporary)| Ok(temporary.file.as_file().write_all(b"\n")?));
    attempt.context(format!("cannot write {}", path.display()))
}

/// Deletes this process's temporary files, and blocks every later write. Call it just before the process is ended.
pub fn abandon_writes() {
    let paths = TEMPORARY_PATHS.lock().unwrap_or_else(PoisonError::into_inner);
    for path in paths.iter().filter_map(Weak::upgrade) {
        fs::remove_file(path).ok();
    }
    std::mem::forget(paths);
}

/// Deletes the temporary files that killed processes left for `path`. No other process may be writing it.
pub fn remove_leftovers(path: &Path) {
    let prefix = temporary_prefix(path);
    let Some(Ok(entries)) = path.parent().map(fs::read_dir) else { return };
    for entry in entries.flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            fs::remove_file(entry.path()).ok();
        }
    }
}

/// The start of the names of temporary files for `path`. It uses a hash, because the name itself may be too long.
fn temporary_prefix(path: &Path) -> String {
    format!(".partial-{:.8}-", Digest::of(&path.file_name().map(|name| name.to_string_lossy())).to_string())
}

/// Standard output or standard error, if it is redirected to the file `path`. Replacing that file would lose what it
/// held before `>>`, and all that is printed later.
fn redirected_stream(path: &Path) -> Option<Handle> {
    if !path.is_file() {
        return None;
    }
    let file = Handle::from_path(path).ok()?;
    [Handle::stdout(), Handle::stderr()].into_iter().flatten().find(|stream| *stream == file)
}

/// Whether `path` is a pipe, a device or a file descriptor, which must be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    let is_descriptor = path.parent().is_some_and(|folder| folder == "/dev/fd" || folder == "/proc/self/fd");
    is_descriptor || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The file that `path` points to, and a temporary file in the same folder that has the same permissions.
fn create_temporary(path: &Path) -> Result<(PathBuf, Temporary)> {
    let ends_in_separator = path.to_string_lossy().trim_end_matches('.').ends_with(std::path::is_separator);
    ensure!(!path.is_dir() && !ends_in_separator, "it is a folder");
    let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().unwrap_or(&target);
    ensure!(!folder.is_file(), "{} is a file, not a folder", folder.display());
    fs::create_dir_all(folder)?;
    let mut paths = TEMPORARY_PATHS.lock().unwrap_or_else(PoisonError::into_inner);
    let file =
        tempfile::Builder::new().prefix(&temporary_prefix(path)).make_in(folder, |name| File::create_new(name))?;
    let registration = Arc::from(file.path());
    paths.retain(|path| path.strong_count() > 0);
    paths.push(Arc::downgrade(&registration));
    drop(paths);
    match target.metadata() {
        Ok(existing) => file.as_file().set_permissions(existing.permissions())?,
        Err(error) if error.kind() == ErrorKind::InvalidFilename => return Err(error.into()),
        Err(_) => (),
    }
    Ok((target, Temporary { file, _registration: registration }))
}

/// Adds the path to write errors only, so that the errors of a file that is read at the same time keep their own.
struct NamedWriter<'a> {
    file: &'a File,
    path: &'a Path,
}

impl Write for NamedWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file
            .write(bytes)
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.path.display())))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bail;

    #[test]
    fn a_failed_write_keeps_the_old_file_and_leaves_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/out.txt");
        write_bytes(&path, "old").unwrap();
        let failed: Result<()> = write(&path, |file| {
            file.write_all(b"half")?;
            bail!("stopped")
        });
        assert!(failed.is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_full_disk_is_an_error_that_names_the_file() {
        let message = write_bytes(Path::new("/dev/full"), "text").unwrap_err().to_string();
        assert!(message.contains("/dev/full") && message.contains("No space"), "{message}");
    }
}
