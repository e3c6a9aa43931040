//! Models and datasets of the Hugging Face hub.
//!
//! sentsh calls the hub's HTTP API itself. The `hf-hub` crate (1.0.0) stores the body of an error response as the file,
//! has requests with no timeout, and downloads large files through a client that sends telemetry.

mod api;
mod dataset;
mod environment;
mod model;
mod parquet;
mod snapshot;
mod uri;

use std::fs;
use std::path::{Path, PathBuf};

pub use dataset::fetch;
use indicatif::DecimalBytes;
pub use model::fetch_model;
use sentsh_runtime::{Context, Error, Result, atomic, bail, cache, failure, notice};
use snapshot::Snapshot;
pub use uri::SCHEME;

use super::failure::Failure;
use super::{Downloader, RemoteFile};

const MAIN_BRANCH: &str = "main";

#[derive(Clone, Copy)]
enum Kind {
    Model,
    Dataset,
}

impl Kind {
    /// The word for this kind in addresses and in the names of cache folders.
    fn plural(self) -> &'static str {
        match self {
            Kind::Model => "models",
            Kind::Dataset => "datasets",
        }
    }

    fn not_found_message(self) -> &'static str {
        match self {
            Kind::Model => "there is no such folder, and the hub has no such model",
            Kind::Dataset => "the hub has no such dataset",
        }
    }
}

/// A repository on the hub, and the place of its files in sentsh's cache.
struct Repository<'a> {
    downloader: &'a Downloader,
    kind: Kind,
    /// `owner/name`
    id: String,
    /// The branch, tag or commit that a first download is of.
    revision: &'a str,
    folder: PathBuf,
    manifest: PathBuf,
}

impl<'a> Repository<'a> {
    /// `manifest_name` must differ for each set of files that can be downloaded from the repository.
    fn new(downloader: &'a Downloader, kind: Kind, id: &str, revision: &'a str, manifest_name: &str) -> Self {
        let cache = downloader.folder.join("hub");
        let folder = cache.join(folder_name(kind, id));
        let manifest = cache.join(format!("{manifest_name}.txt"));
        Repository { downloader, kind, id: id.into(), revision, folder, manifest }
    }

    /// The repository's folder in the cache of Hugging Face's own libraries.
    fn folder_in_hf_cache(&self) -> Option<PathBuf> {
        Some(environment::cache_folder()?.join(folder_name(self.kind, &self.id)))
    }

    /// The files in sentsh's cache. If there are none, or one is damaged, `choose_files` downloads what it needs.
    ///
    /// A first download is of `preferred_commit` if that is given, and else of the newest commit of the revision.
    fn cached_or_download(
        &self,
        preferred_commit: Option<String>,
        choose_files: impl FnOnce(&mut Download) -> Result<()>,
    ) -> Result<Snapshot> {
        let _lock = cache::lock(&self.manifest)?;
        let mut damaged_file = None;
        let mut commit = preferred_commit;
        if let Some(cached) = Snapshot::from_manifest(&self.manifest) {
            damaged_file = cached.find_damaged_file(self.downloader)?;
            if damaged_file.is_none() {
                return Ok(cached);
            }
            commit = Some(cached.commit());
        }
        match (self.download(commit, choose_files), damaged_file) {
            (Err(Error::Unavailable(cause)), Some(file)) => {
                bail!("{} is missing or damaged, and it cannot be downloaded again because {cause}", file.display())
            }
            (outcome, _) => outcome,
        }
    }

    fn download(
        &self,
        preferred_commit: Option<String>,
        choose_files: impl FnOnce(&mut Download) -> Result<()>,
    ) -> Result<Snapshot> {
        self.downloader.check_online()?;
        if environment::is_offline() {
            return Err(Error::Unavailable("HF_HUB_OFFLINE is set".into()));
        }
        let listing = match preferred_commit.map(|commit| api::list_files(self, &commit)) {
            // A commit disappears when the history of its branch is rewritten.
            None | Some(Err(Failure::NotAccessible(_))) => api::list_files(self, self.revision),
            Some(listing) => listing,
        };
        let listing = listing.map_err(|failure| self.explain_missing_revision(failure))?;
        let snapshot = Snapshot::new(&self.folder, &listing.commit);
        let mut download = Download { repository: self, listed_files: listing.paths(), snapshot };
        choose_files(&mut download)?;
        download.snapshot.write_manifest(&self.manifest)?;
        Ok(download.snapshot)
    }

    /// The main branch tells whether the repository is missing, or only the revision that was asked for.
    fn explain_missing_revision(&self, failure: Failure) -> Error {
        if self.revision == MAIN_BRANCH || !matches!(failure, Failure::NotAccessible(_)) {
            return explain_access(failure, self.kind.not_found_message());
        }
        match api::list_files(self, MAIN_BRANCH) {
            Ok(listing) if self.revision == parquet::PARQUET_BRANCH => {
                parquet::explain_missing_copy(&self.id, &listing)
            }
            Ok(_) => failure!("the repository has no branch, tag or commit `{}`", self.revision),
            Err(failure) => explain_access(failure, self.kind.not_found_message()),
        }
    }
}

/// A download from one commit of a repository.
pub struct Download<'a> {
    repository: &'a Repository<'a>,
    listed_files: Vec<String>,
    snapshot: Snapshot,
}

impl Download<'_> {
    /// The folder that the files are downloaded to.
    pub fn folder(&self) -> &Path {
        &self.snapshot.folder
    }

    /// Whether the repository has this file.
    pub fn has(&self, file: &str) -> bool {
        self.listed_files.iter().any(|listed| listed == file)
    }

    /// Downloads a small file, without a notice.
    pub fn fetch(&mut self, file: &str) -> Result<()> {
        match self.register(file)? {
            Some(remote) => self.transfer(file, &remote),
            None => Ok(()),
        }
    }

    /// Downloads files that may be large, after a notice that gives their size.
    pub fn fetch_with_notice(&mut self, files: &[&str]) -> Result<()> {
        let mut missing = Vec::new();
        for file in files {
            if let Some(remote) = self.register(file)? {
                missing.push((file, remote));
            }
        }
        if !missing.is_empty() {
            let size = DecimalBytes(missing.iter().fold(0, |sum, (_, remote)| remote.bytes.saturating_add(sum)));
            let Repository { id, downloader, .. } = self.repository;
            notice(format!("Downloading {id} ({size}) from the Hugging Face hub to {}.", downloader.folder.display()));
        }
        missing.iter().try_for_each(|(file, remote)| self.transfer(file, remote))
    }

    /// Adds `file` to the snapshot. Returns where to download it from, unless this machine has an intact copy.
    fn register(&mut self, file: &str) -> Result<Option<RemoteFile>> {
        let remote = api::describe_file(self.repository, &self.snapshot.commit(), file);
        let remote = remote.map_err(|failure| explain_access(failure, "the hub did not give access to the file"));
        let remote = remote.context(file)?;
        self.snapshot.add(file, remote.checksum.clone());
        let is_on_disk = self.repository.downloader.is_intact(&self.folder().join(file), &remote.checksum)?
            || self.take_from_hf_cache(file, &remote)?;
        Ok(if is_on_disk { None } else { Some(remote) })
    }

    /// Links or copies `file` from Hugging Face's cache. Returns false if that has no intact copy.
    fn take_from_hf_cache(&self, file: &str, remote: &RemoteFile) -> Result<bool> {
        let Some(folder) = self.repository.folder_in_hf_cache() else { return Ok(false) };
        let source = Snapshot::new(&folder, &self.snapshot.commit()).folder.join(file);
        if !self.repository.downloader.is_intact(&source, &remote.checksum)? {
            return Ok(false);
        }
        let target = self.folder().join(file);
        fs::create_dir_all(target.with_file_name("")).in_file(&target)?;
        // The source is a relative symbolic link, which would lead nowhere from another folder.
        if source.canonicalize().and_then(|blob| fs::hard_link(blob, &target)).is_err() {
            let mut content = fs::File::open(&source).in_file(&source)?;
            atomic::write(&target, |copy| Ok(std::io::copy(&mut content, copy)?))?;
        }
        Ok(true)
    }

    fn transfer(&self, file: &str, remote: &RemoteFile) -> Result<()> {
        self.repository.downloader.download(remote, &self.folder().join(file)).context(file)
    }
}

/// The hub gives the same answer for what does not exist and for what the user may not see, so the error names both.
fn explain_access(failure: Failure, problem: &str) -> Error {
    match failure {
        Failure::NotAccessible(cause) => {
            failure!("{problem}. If it is private or gated, set HF_TOKEN to a token that has access. {cause}")
        }
        other => other.into(),
    }
}

fn folder_name(kind: Kind, id: &str) -> String {
    format!("{}--{}", kind.plural(), id.replace('/', "--"))
}

/// Whether `part` can be a part of a name on the hub. Such a part is also safe as the name of a folder.
pub fn is_valid_name(part: &str) -> bool {
    let is_allowed = |character: char| character.is_alphanumeric() || "-_.=".contains(character);
    !part.is_empty() && !part.starts_with('.') && part.chars().all(is_allowed)
}
