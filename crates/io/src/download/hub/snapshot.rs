//! A repository's files on disk, in the layout of Hugging Face's cache: `REPOSITORY/snapshots/COMMIT/FILE`.
//!
//! sentsh writes only to its own cache. There, a manifest lists the files of a finished download with their checksums.
//! The manifest is written last, so that an interrupted download never counts as complete.

use std::fs;
use std::path::{Path, PathBuf};

use sentsh_runtime::{Result, atomic};

use super::api::is_commit;
use crate::download::{Checksum, Downloader};

/// Some files of a repository at one commit.
pub struct Snapshot {
    /// The folder that holds them, which is named after the commit.
    pub folder: PathBuf,
    /// The path of each file within the folder, and its checksum if that is known.
    files: Vec<(String, Option<Checksum>)>,
}

impl Snapshot {
    /// A snapshot with no files yet.
    pub(super) fn new(repository_folder: &Path, commit: &str) -> Self {
        Snapshot { folder: repository_folder.join("snapshots").join(commit), files: Vec::new() }
    }

    /// The snapshot of a branch, a tag or a commit in a repository's folder of Hugging Face's cache, with no files yet.
    pub(super) fn of_revision(repository_folder: &Path, revision: &str) -> Option<Self> {
        let commit = fs::read_to_string(repository_folder.join("refs").join(revision)).unwrap_or(revision.into());
        Some(Snapshot::new(repository_folder, Some(commit.trim()).filter(|commit| is_commit(commit))?))
    }

    /// Adds a file of Hugging Face's cache, if that has it.
    pub(super) fn add_if_present(&mut self, file: &str) {
        let path = self.folder.join(file);
        if let Ok(metadata) = path.metadata() {
            // Where symbolic links are not available, as on Windows, that cache records no checksums.
            self.add(file, checksum_in_link(&path).unwrap_or(Checksum::size_only(metadata.len())));
        }
    }

    /// Reads a manifest. Each line holds a path relative to the manifest, and may add a tab and a checksum.
    pub(super) fn from_manifest(manifest: &Path) -> Option<Self> {
        let mut snapshot = None;
        for line in fs::read_to_string(manifest).ok()?.lines() {
            let (path, checksum) = line.split_once('\t').unwrap_or((line, ""));
            let parts: Vec<&str> = path.split(['/', '\\']).collect();
            let [repository, "snapshots", commit, file @ ..] = &parts[..] else { return None };
            let snapshot = snapshot.get_or_insert_with(|| Snapshot::new(&manifest.with_file_name(repository), commit));
            let file = file.join("/");
            let checksum =
                checksum.to_owned().try_into().ok().or_else(|| checksum_in_link(&snapshot.folder.join(&file)));
            snapshot.files.push((file, checksum));
        }
        snapshot
    }

    pub(super) fn write_manifest(&self, manifest: &Path) -> Result<()> {
        let folder = self.folder.strip_prefix(manifest.with_file_name("")).unwrap_or(&self.folder).display();
        let mut lines = String::new();
        for (file, checksum) in &self.files {
            let checksum = checksum.as_ref().map(Checksum::to_string).unwrap_or_default();
            lines += &format!("{folder}/{file}\t{checksum}\n");
        }
        atomic::write_bytes(manifest, lines)
    }

    pub(super) fn add(&mut self, file: &str, checksum: Checksum) {
        self.files.push((file.into(), Some(checksum)));
    }

    pub(super) fn commit(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The path of each file within the folder.
    pub(super) fn paths(&self) -> Vec<String> {
        self.files.iter().map(|(file, _)| file.clone()).collect()
    }

    pub(super) fn has(&self, file: &str) -> bool {
        self.files.iter().any(|(path, _)| path == file)
    }

    /// The first file that is missing, does not match its checksum, or has no checksum.
    pub(super) fn find_damaged_file(&self, downloader: &Downloader) -> Result<Option<PathBuf>> {
        for (file, checksum) in &self.files {
            let path = self.folder.join(file);
            match checksum {
                Some(checksum) if downloader.is_intact(&path, checksum)? => (),
                _ => return Ok(Some(path)),
            }
        }
        Ok(None)
    }
}

/// In Hugging Face's cache, each file of a snapshot is a symbolic link to `blobs/ETAG`.
fn checksum_in_link(path: &Path) -> Option<Checksum> {
    Checksum::from_etag(fs::read_link(path).ok()?.file_name()?.to_str()?)
}
