//! All downloads: the catalog's files, and the models and datasets of the Hugging Face hub.
//!
//! They share one HTTP client and retry policy (`http`), one classification of what went wrong (`failure`), and one
//! rule: a file counts as cached only while it matches its checksum.

pub mod chat;
mod checksum;
mod failure;
mod http;
pub mod hub;

use std::io::Write;
use std::path::{Path, PathBuf};

pub(crate) use checksum::Checksum;
use failure::Failure;
use http::{Body, Request};
use sentsh_runtime::{Digest, Error, Progress, Result, atomic, cache, notice, settings};

/// The subfolder of the cache that holds downloads.
pub const DOWNLOADS: &str = "downloads";

/// A file up to this size is hashed on every use. A larger one is hashed again only when it has been modified.
const ALWAYS_HASHED_BYTES: u64 = 16 << 20;

/// Downloads files into the cache, and verifies those that are already there.
pub struct Downloader {
    /// The folder that holds all downloads.
    pub folder: PathBuf,
    /// Whether large files are hashed even if they have not been modified since they were last verified.
    pub hash_all_files: bool,
    offline: bool,
}

/// A file on a server, and what it must contain.
struct RemoteFile {
    request: Request,
    bytes: u64,
    checksum: Checksum,
}

impl Downloader {
    #[expect(clippy::new_without_default, reason = "it reads the settings of the process")]
    pub fn new() -> Self {
        let settings = settings();
        Downloader { folder: settings.cache_dir.join(DOWNLOADS), hash_all_files: false, offline: settings.offline }
    }

    /// Downloads `url` to `path`, unless the right content is already there. Returns whether it downloaded the file.
    ///
    /// The error is [`Error::Unavailable`] only if there is no network or sentsh is offline.
    pub(crate) fn fetch(&self, url: &str, bytes: u64, checksum: &Checksum, path: &Path) -> Result<bool> {
        if self.is_intact(path, checksum)? {
            return Ok(false);
        }
        self.check_online()?;
        self.download(&RemoteFile { request: Request::new(url)?, bytes, checksum: checksum.clone() }, path)?;
        Ok(true)
    }

    fn check_online(&self) -> Result<()> {
        if self.offline { Err(Error::Unavailable("--offline is set".into())) } else { Ok(()) }
    }

    /// Whether there is a file at `path` that matches `checksum`.
    fn is_intact(&self, path: &Path, checksum: &Checksum) -> Result<bool> {
        let marker = self.verification_marker(path, checksum);
        if !self.hash_all_files && marker.as_ref().is_some_and(|marker| marker.exists()) {
            return Ok(true);
        }
        let intact = checksum.matches_file(path)?;
        if intact {
            create_marker(marker);
        }
        Ok(intact)
    }

    /// For a large file, the path of an empty file whose existence records that this version of it was verified.
    fn verification_marker(&self, path: &Path, checksum: &Checksum) -> Option<PathBuf> {
        let metadata = path.metadata().ok().filter(|metadata| metadata.len() > ALWAYS_HASHED_BYTES)?;
        let modified = metadata.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
        let version = Digest::of(&(path.to_string_lossy(), metadata.len(), modified, checksum.to_string()));
        Some(self.folder.join(".verified").join(version.to_string()))
    }

    /// Downloads `remote` to `path`, unless another process does so first. The file appears only once it is verified.
    fn download(&self, remote: &RemoteFile, path: &Path) -> Result<()> {
        let lock = cache::lock(path)?;
        if lock.is_some() {
            atomic::remove_leftovers(path);
        }
        if self.is_intact(path, &remote.checksum)? {
            return Ok(());
        }
        if path.exists() {
            notice(format!("{} is damaged, so it is downloaded again.", path.display()));
        }
        http::with_retries(&remote.request, || remote.save(path))?;
        create_marker(self.verification_marker(path, &remote.checksum));
        Ok(())
    }
}

/// A marker only saves time, so a read-only cache works without it.
fn create_marker(marker: Option<PathBuf>) {
    if let Some(marker) = marker {
        atomic::write_bytes(&marker, "").ok();
    }
}

impl RemoteFile {
    /// Makes one attempt to download the file to `path`.
    fn save(&self, path: &Path) -> Result<(), Failure> {
        let body = self.request.get()?;
        let name = path.file_name().unwrap_or_default().display();
        let progress = Progress::new(format!("Downloading {name}"), self.bytes);
        // `atomic::write` passes on only an `Error`, which does not say whether another attempt could succeed.
        let mut transfer_failure = None;
        let written = atomic::write(path, |file| {
            self.transfer(body, file, &progress).map_err(|failure| transfer_failure.insert(failure).clone().into())
        });
        written.map_err(|error| transfer_failure.unwrap_or(Failure::Permanent(error)))
    }

    /// Copies `body` to `file`, and fails unless its size and checksum are right.
    fn transfer(&self, mut body: Body, file: &mut dyn Write, progress: &Progress) -> Result<(), Failure> {
        let mut hasher = self.checksum.hasher(self.bytes);
        let mut received = 0;
        // A body that is too long is abandoned, so that it cannot fill the disk.
        while received <= self.bytes
            && let Some(block) = body.next_block()?
        {
            hasher.write_all(&block).and_then(|()| file.write_all(&block)).map_err(Error::from)?;
            received += block.len() as u64;
            progress.advance(block.len() as u64)?;
        }
        let actual = hasher.finish();
        if received != self.bytes || actual != self.checksum {
            return Err(Failure::temporary(format!(
                "the file arrived with a wrong checksum: expected {} ({} bytes), got {actual} ({received} bytes)",
                self.checksum, self.bytes
            )));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn a_large_file_is_hashed_again_when_it_is_modified_or_on_request() {
        let folder = tempfile::tempdir().unwrap();
        let mut downloader = Downloader { folder: folder.path().into(), hash_all_files: false, offline: true };
        let path = folder.path().join("large");
        let write = |byte: u8, second: u64| {
            fs::write(&path, vec![byte; 17 << 20]).unwrap();
            let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(second);
            File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
        };
        // From `head -c 17M /dev/zero | md5sum`.
        let zeros = Checksum::try_from("md5:e3d91b615096b8265b58c5d0efad4254".to_owned()).unwrap();

        write(0, 1_000_000_000);
        assert!(downloader.is_intact(&path, &zeros).unwrap());
        write(1, 1_000_000_010);
        assert!(!downloader.is_intact(&path, &zeros).unwrap());

        write(1, 1_000_000_000);
        assert!(downloader.is_intact(&path, &zeros).unwrap(), "the size and time were verified before");
        downloader.hash_all_files = true;
        assert!(!downloader.is_intact(&path, &zeros).unwrap());
    }
}
