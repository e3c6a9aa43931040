//! The Parquet copy of a dataset: `hf://owner/name`, optionally followed by `/config` and by `/split+split`.
//!
//! The hub keeps a Parquet copy of each dataset, as files named `CONFIG/SPLIT/0000.parquet`. Once downloaded, a config
//! is read like any other folder.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sentsh_runtime::error::unknown;
use sentsh_runtime::text::{excerpt, list};
use sentsh_runtime::{Error, Result, bail, ensure, failure, notice};

use super::api::Listing;
use super::uri::{HubUri, SCHEME, is_safe_path};
use super::{Download, Kind, Repository, is_valid_name};
use crate::download::Downloader;
use crate::input::is_data_path;
use crate::names::split_of;

/// The branch that holds the copy.
pub const PARQUET_BRANCH: &str = "refs/convert/parquet";
/// What a split's folder starts with if the hub converted only the first rows of the split.
const PARTIAL_PREFIX: &str = "partial-";
/// What a split can be used for, in the order of [`split_of`].
const ROLES: [&str; 3] = ["training", "validation", "testing"];
const TRAINING: usize = 0;

/// The directory with the Parquet files of the config that `uri` names.
pub fn fetch_config(downloader: &Downloader, uri: &HubUri) -> Result<PathBuf> {
    let mut parts = uri.path.split_terminator('/');
    let config = parts.next();
    let splits = parts.next().map_or(Vec::new(), |splits| splits.split('+').collect());
    ensure!(
        parts.next().is_none() && config.iter().chain(&splits).all(|name| is_valid_name(name)),
        "expected hf://owner/name, hf://owner/name/config or hf://owner/name/config/split+split"
    );
    let key = format!("{}/{}", uri.id, uri.path).trim_end_matches('/').replace('/', "+");
    let mut repository = Repository::new(downloader, Kind::Dataset, uri.id, PARQUET_BRANCH, &key);
    if !splits.is_empty() {
        // All files in the config's folder are read, so each choice of splits needs a folder of its own.
        repository.folder.set_file_name(format!("datasets--{key}"));
    }
    let address = Address { id: uri.id, config, splits };
    let snapshot = repository.cached_or_download(None, |download| address.download(download))?;
    let paths = snapshot.paths();
    let files = address.choose_splits(&address.files_of_config(&paths)?)?;
    for split in sorted_distinct(files.iter().filter(|file| file.is_partial).map(|file| file.split)) {
        notice(format!(
            "{SCHEME}{}: the split `{split}` is partial. The hub converts only the start of a very large dataset to \
             Parquet, so the later rows are missing.",
            uri.id
        ));
    }
    Ok(snapshot.folder.join(files[0].config))
}

/// The error for a dataset that exists and has no Parquet copy. `listing` is that of its main branch.
pub fn explain_missing_copy(id: &str, listing: &Listing) -> Error {
    let reason = if listing.is_private {
        "it is private"
    } else if listing.card["viewer"] == false {
        "its owner has turned the dataset viewer off"
    } else {
        "the hub has not converted it yet, or cannot convert it"
    };
    let mut files = listing.paths();
    files.retain(|file| is_data_path(file));
    let files = if files.is_empty() { "none".into() } else { list(&files, 12) };
    failure!(
        "the dataset has no Parquet copy, because {reason}. Name one of its own files or folders, as in \
         {SCHEME}datasets/{id}/FILE. Its files are: {files}"
    )
}

/// The parts of an `hf://` address: `owner/name`, and optionally the config and the splits.
struct Address<'a> {
    id: &'a str,
    config: Option<&'a str>,
    splits: Vec<&'a str>,
}

impl Address<'_> {
    fn download(&self, download: &mut Download) -> Result<()> {
        let paths = download.listed_files.clone();
        let available = self.files_of_config(&paths)?;
        let chosen = self.choose_splits(&available)?;
        let mut unused = sorted_distinct(available.iter().map(|file| file.split));
        unused.retain(|split| chosen.iter().all(|file| file.split != *split));
        if !unused.is_empty() {
            notice(format!("{SCHEME}{}: these splits are not used: {}.", self.id, list(&unused, 30)));
        }
        download.fetch_with_notice(&chosen.iter().map(|file| file.path).collect::<Vec<_>>())
    }

    /// The Parquet files of the config that the address names, or else of the only or default config.
    fn files_of_config<'p>(&self, paths: &'p [String]) -> Result<Vec<ParquetFile<'p>>> {
        let parquet_paths = paths.iter().filter(|path| path.ends_with(".parquet"));
        let files = parquet_paths.map(|path| ParquetFile::parse(path)).collect::<Result<Vec<_>>>()?;
        let configs = sorted_distinct(files.iter().map(|file| file.config));
        let config = match (self.config, &configs[..]) {
            (_, []) => bail!("the hub has no Parquet files of this dataset"),
            (Some(requested), _) if configs.contains(&requested) => requested,
            (Some(requested), _) => return Err(unknown("config", requested, &configs)),
            (None, [only]) => only,
            (None, _) if configs.contains(&"default") => "default",
            (None, [first, ..]) => bail!(
                "the dataset has several configs: {}. Add one to the address, as in {SCHEME}{}/{first}",
                list(&configs, 30),
                self.id
            ),
        };
        Ok(files.into_iter().filter(|file| file.config == config).collect())
    }

    /// Keeps the files of the splits that the address names, and of the only split for each other role.
    fn choose_splits<'p>(&self, files: &[ParquetFile<'p>]) -> Result<Vec<ParquetFile<'p>>> {
        let available = sorted_distinct(files.iter().map(|file| file.split));
        let requested = &self.splits;
        if let Some(missing) = requested.iter().find(|split| !available.contains(split)) {
            return Err(unknown("split", missing, &available));
        }
        let mut chosen = requested.clone();
        let mut suggestion = requested.clone();
        let mut ambiguities = Vec::new();
        for (role, role_name) in ROLES.iter().enumerate() {
            if requested.iter().any(|split| split_of(split).unwrap_or(TRAINING) == role) {
                continue;
            }
            let candidates = splits_for_role(&available, role);
            if candidates.len() > 1 {
                ambiguities.push(format!("for {role_name} ({})", list(&candidates, 30)));
                suggestion.push(candidates[0]);
            }
            chosen.extend(candidates);
        }
        ensure!(
            ambiguities.is_empty(),
            "the dataset has several splits {}. Add the ones that you mean to the address, as in {SCHEME}{}/{}/{}",
            ambiguities.join(" and "),
            self.id,
            files[0].config,
            suggestion.join("+")
        );
        Ok(files.iter().filter(|file| chosen.contains(&file.split)).copied().collect())
    }
}

/// The splits that are named for `role`. If none is named for training, those whose names give no role are used for it.
fn splits_for_role<'a>(splits: &[&'a str], role: usize) -> Vec<&'a str> {
    let named_for = |role| -> Vec<&str> { splits.iter().copied().filter(|split| split_of(split) == role).collect() };
    let named = named_for(Some(role));
    if role == TRAINING && named.is_empty() { named_for(None) } else { named }
}

/// One file of a dataset's Parquet copy.
#[derive(Clone, Copy)]
struct ParquetFile<'a> {
    path: &'a str,
    config: &'a str,
    split: &'a str,
    is_partial: bool,
}

impl<'a> ParquetFile<'a> {
    fn parse(path: &'a str) -> Result<Self> {
        let parts: Vec<&str> = path.split('/').collect();
        let (config, folder) = match parts[..] {
            [config, folder, _] if is_safe_path(path) => (config, folder),
            _ => bail!("expected files named CONFIG/SPLIT/FILE on the hub, not {}", excerpt(path, 100)),
        };
        // A split of very many files is spread over `train-part0`, `train-part1` and so on. No split's name has a dash.
        let split = folder.trim_start_matches(PARTIAL_PREFIX);
        let split = split.split_once("-part").map_or(split, |(split, _)| split);
        Ok(ParquetFile { path, config, split, is_partial: folder.starts_with(PARTIAL_PREFIX) })
    }
}

/// The different `names`, sorted.
fn sorted_distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    names.collect::<BTreeSet<_>>().into_iter().collect()
}
