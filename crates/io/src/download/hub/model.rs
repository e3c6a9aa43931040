//! Finds a model of the hub: in sentsh's cache, in the cache of Hugging Face's libraries, or by download.

use std::path::{Path, PathBuf};

use sentsh_runtime::text::list;
use sentsh_runtime::{Digest, Error, Result, ensure, notice};

use super::uri::{HubUri, SCHEME};
use super::{Download, Kind, MAIN_BRANCH, Repository, Snapshot, folder_name};
use crate::download::Downloader;

type RequiredFiles = fn(&Path) -> Result<Vec<String>>;

/// The folder of the model `name`, which is an id or an `hf://` address. The commit that was downloaded first is used
/// from then on, with no further request.
///
/// `required` lists the files that the model in a folder needs. It may also have the `optional` ones.
/// `choose_files` downloads them.
pub fn fetch_model(
    downloader: &Downloader,
    name: &str,
    required: RequiredFiles,
    optional: &[&str],
    choose_files: impl FnOnce(&mut Download) -> Result<()>,
) -> Result<PathBuf> {
    let uri = name.starts_with(SCHEME).then(|| HubUri::parse(name, Kind::Model)).transpose()?;
    ensure!(uri.as_ref().is_none_or(|uri| uri.path.is_empty()), "a model is a whole repository, so remove the path");
    let (id, revision) = uri.as_ref().map_or((name, None), |uri| (uri.id, uri.revision.as_deref()));
    let manifest_name = match revision {
        Some(revision) => Digest::of(&(id, revision)).to_string(),
        None => folder_name(Kind::Model, id),
    };
    let repository = Repository::new(downloader, Kind::Model, id, revision.unwrap_or(MAIN_BRANCH), &manifest_name);
    let existing = if repository.manifest.exists() { None } else { find_in_hf_cache(&repository, required, optional)? };
    let Some(ExistingCopy { snapshot, unknown_files }) = existing else {
        return Ok(repository.cached_or_download(None, choose_files)?.folder);
    };
    if unknown_files.is_empty() {
        return Ok(snapshot.folder);
    }
    // `transformers` does not download the files that set the pooling, and without them the vectors would differ.
    match repository.cached_or_download(Some(snapshot.commit()), choose_files) {
        Err(Error::Unavailable(cause)) => {
            notice(format!(
                "{id}: using the copy in {}. Because {cause}, sentsh cannot check whether the model also has {}. \
                 Default values are used for what those files would set: pooling, length limit or prefix.",
                snapshot.folder.display(),
                list(&unknown_files, optional.len())
            ));
            Ok(snapshot.folder)
        }
        completed => Ok(completed?.folder),
    }
}

/// An intact copy of a model in Hugging Face's cache.
struct ExistingCopy<'a> {
    snapshot: Snapshot,
    /// The optional files that it lacks, and that the hub may have.
    unknown_files: Vec<&'a str>,
}

fn find_in_hf_cache<'a>(
    repository: &Repository,
    required: RequiredFiles,
    optional: &[&'a str],
) -> Result<Option<ExistingCopy<'a>>> {
    let Some(folder) = repository.folder_in_hf_cache() else { return Ok(None) };
    let Some(mut snapshot) = Snapshot::of_revision(&folder, repository.revision) else { return Ok(None) };
    let Ok(required) = required(&snapshot.folder) else { return Ok(None) };
    for file in required.iter().map(String::as_str).chain(optional.iter().copied()) {
        snapshot.add_if_present(file);
    }
    if !required.iter().all(|file| snapshot.has(file)) {
        return Ok(None);
    }
    if let Some(file) = snapshot.find_damaged_file(repository.downloader)? {
        notice(format!("{} is damaged, so it is not used.", file.display()));
        return Ok(None);
    }
    // That cache keeps an empty file here for each file that was asked for and that the hub does not have.
    let known_absent = folder.join(".no_exist").join(snapshot.commit());
    let is_unknown = |file: &&str| !snapshot.has(file) && !known_absent.join(file).exists();
    let unknown_files = optional.iter().copied().filter(is_unknown).collect();
    Ok(Some(ExistingCopy { snapshot, unknown_files }))
}
