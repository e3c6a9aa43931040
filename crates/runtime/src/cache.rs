//! The disk cache for trained vectors and finished runs. The key of an entry is the hash of all its inputs.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use crate::archive::{self, Stored};
use crate::{Digest, Result, cancel, notice, settings};

/// The subfolder of the cache for everything that can be computed again without the network.
pub const COMPUTED: &str = "computed";

/// The subfolder of the cache for the answers of LLMs, which may have cost money.
pub const ANSWERS: &str = "answers";

/// The location of one value in the cache.
pub struct Entry {
    /// The kind and the key. They are also stored inside the file, so a file that holds another entry is detected.
    identity: String,
    /// `None` if the cache is turned off.
    path: Option<PathBuf>,
}

impl Entry {
    /// The entry for the `kind` of value that is computed from `inputs`, which must include the device and the seed.
    /// `source_hash` identifies the code that computes it.
    pub fn new(kind: &'static str, source_hash: &str, inputs: &impl Serialize) -> Self {
        Entry::in_folder(&Path::new(COMPUTED).join(kind), kind, &(source_hash, inputs))
    }

    /// The entry for a server's answer to `request`. sentsh does not compute it, so it stays valid after an upgrade.
    pub fn for_answer(request: &impl Serialize) -> Self {
        Entry::in_folder(Path::new(ANSWERS), "answer", request)
    }

    fn in_folder(folder: &Path, kind: &str, inputs: &impl Serialize) -> Self {
        if !settings().cache {
            return Entry { identity: kind.into(), path: None };
        }
        let key = Digest::of(inputs).to_string();
        let path = settings().cache_dir.join(folder).join(&key);
        Entry { identity: format!("{kind} {key}"), path: Some(path) }
    }

    /// An entry in the file at `path`, for tests.
    pub fn at(path: PathBuf) -> Self {
        Entry { identity: "test".into(), path: Some(path) }
    }

    /// The value, unless it is missing or damaged.
    pub fn get<T: Stored>(&self) -> Option<T> {
        archive::load(self.path.as_ref()?, &self.identity).ok()
    }

    /// The value, which is computed and stored if it is missing. If several processes need it, one computes it and the
    /// others wait.
    pub fn get_or<T: Stored>(&self, compute: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(path) = &self.path else { return compute() };
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let _lock = lock(path)?;
        // Another process may have stored it while this one was waiting for the lock.
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let value = compute()?;
        self.put(&value);
        Ok(value)
    }

    /// Stores the value. If that fails, the user is told, and the job continues.
    pub fn put(&self, value: &impl Stored) {
        if self.path.as_ref().is_some_and(|path| archive::save(path, &self.identity, value).is_err()) {
            notice(format!("Cannot write to the cache in {}. Continuing without it.", settings().cache_dir.display()));
        }
    }
}

/// A folder for large temporary files. The cache is preferred, because the system's own folder may be held in memory.
pub fn folder_for_temporary_files() -> PathBuf {
    let use_cache = settings().cache && tempfile::tempfile_in(&settings().cache_dir).is_ok();
    if use_cache { settings().cache_dir.clone() } else { std::env::temp_dir() }
}

/// Waits for an exclusive lock on creating `path`. The lock is released when the file is dropped or the process ends.
///
/// Writes are atomic, so the lock only avoids duplicate work. If locking is not possible, this returns `None` and the
/// caller continues.
pub fn lock(path: &Path) -> Result<Option<File>> {
    let Ok(file) = create_lock_file(path) else { return Ok(None) };
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::Error(_)) => return Ok(None),
            Err(TryLockError::WouldBlock) => notice("Waiting for another job that is writing the same cache entry."),
        }
        cancel::check()?;
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn create_lock_file(path: &Path) -> std::io::Result<File> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    File::create(path.with_file_name(format!(".{}.lock", path.file_name().unwrap_or_default().display())))
}
