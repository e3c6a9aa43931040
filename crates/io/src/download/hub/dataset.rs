//! Datasets of the hub: the files of a repository, or the Parquet copy that the hub makes of them.

use std::path::{Path, PathBuf};

use sentsh_runtime::error::unknown;
use sentsh_runtime::text::excerpt;
use sentsh_runtime::{Context, Digest, Error, Result, ensure};

use super::uri::{HubUri, is_safe_path};
use super::{Download, Kind, MAIN_BRANCH, Repository, parquet};
use crate::download::Downloader;
use crate::input::is_data_path;

/// The dataset's name, and its file or directory, which is downloaded if it is not in the cache.
pub fn fetch(url: &str) -> Result<(String, PathBuf)> {
    let uri = HubUri::parse(url, Kind::Dataset).context(url)?;
    let downloader = Downloader::new();
    // Without a type or a revision, the path names a config and splits.
    let names_files = uri.revision.is_some() || (uri.has_type && !uri.path.is_empty());
    let outcome = if names_files { fetch_files(&downloader, &uri) } else { parquet::fetch_config(&downloader, &uri) };
    match outcome {
        Err(Error::Unavailable(cause)) => {
            Err(Error::Unavailable(format!("{url} is not in the cache, and it cannot be downloaded because {cause}")))
        }
        outcome => Ok((format!("{}/{}", uri.get_name(), uri.path).trim_end_matches('/').into(), outcome.context(url)?)),
    }
}

/// The file or the directory at the path of `uri`.
fn fetch_files(downloader: &Downloader, uri: &HubUri) -> Result<PathBuf> {
    let revision = uri.revision.as_deref().unwrap_or(MAIN_BRANCH);
    let manifest_name = Digest::of(&(uri.id, revision, uri.path)).to_string();
    let mut repository = Repository::new(downloader, Kind::Dataset, uri.id, revision, &manifest_name);
    // All files in a config's directory are read, so these must not join those of the Parquet copy.
    repository.folder.add_extension("files");
    let snapshot = repository.cached_or_download(None, |download| download_path(download, uri.path))?;
    Ok(snapshot.folder.join(uri.path))
}

fn download_path(download: &mut Download, path: &str) -> Result<()> {
    let listed_files = download.listed_files.clone();
    let data_files = || listed_files.iter().map(String::as_str).filter(|file| is_data_path(file));
    let selected: Vec<&str> = match download.has(path) {
        true => vec![path],
        false => data_files().filter(|file| Path::new(file).starts_with(path)).collect(),
    };
    if selected.is_empty() {
        return Err(unknown("file", path, data_files()));
    }
    for file in &selected {
        ensure!(is_safe_path(file), "the hub lists a file with the invalid path {}", excerpt(file, 100));
    }
    download.fetch_with_notice(&selected)
}
