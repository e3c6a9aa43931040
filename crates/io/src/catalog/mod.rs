//! The datasets, corpora, lexicons and vectors that sentsh knows by name.
//!
//! A name is looked up in the data folders, then in the cache, and is otherwise downloaded.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use sentsh_runtime::error::{nearest, unknown};
use sentsh_runtime::{Context, Error, Result, bail, ensure, failure, notice, settings};
use serde::{Deserialize, Serialize};

use crate::download::{Checksum, Downloader, hub};
use crate::input::missing;

static SAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../data/samples");
static CATALOG: LazyLock<BTreeMap<String, Entry>> =
    LazyLock::new(|| toml::from_str(include_str!("../../../../data/catalog.toml")).expect("the catalog is valid"));

/// The type of a resource.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Labelled texts.
    Dataset,
    /// Unlabelled text.
    Corpus,
    /// Words and their related words.
    Lexicon,
    /// Word vectors.
    Vectors,
}

impl std::fmt::Display for Kind {
    /// Writes the name of the script function that reads this kind.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// How the files of a catalog dataset are laid out.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// `SPLIT.txt`, with a bracketed tree on each line.
    Treebank,
    /// `SPLIT/LABEL.txt`, with a text on each line.
    LabelFiles,
    /// `SPLIT.tsv`, with the columns id, user, label and text. The text is not quoted.
    Semeval,
    /// One CSV file of training rows, with the label in the first column and the text in the last.
    Sentiment140,
    /// A bundled file with the columns text, label and split.
    Sample,
}

/// One resource of `data/catalog.toml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// The type of the resource.
    pub kind: Kind,
    /// A description in one line.
    pub about: String,
    /// The authors to credit.
    pub citation: String,
    /// The terms of use.
    pub licence: String,
    /// For a dataset, the layout of its files.
    pub format: Option<Format>,
    /// For a dataset, the number of train, dev and test rows.
    pub sizes: Option<[usize; 3]>,
    /// Maps each label in the files to its name. Rows whose label has an empty name are not part of the dataset.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// The file in `data/samples`, if the resource is built into the program.
    bundled: Option<String>,
    /// The name of the folder that holds the files, if it differs from the name of the resource.
    folder: Option<String>,
    /// The URL of a file is this prefix followed by the file's path.
    #[serde(default)]
    pub url: String,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    path: String,
    bytes: u64,
    checksum: Checksum,
}

impl File {
    fn has_right_size_in(&self, folder: &Path) -> bool {
        folder.join(&self.path).metadata().is_ok_and(|metadata| metadata.len() == self.bytes)
    }
}

/// Where a resource was found.
pub enum Location {
    /// Built into the program, with this content.
    Embedded(&'static str),
    /// In this file or folder.
    Disk(PathBuf),
}

/// Every resource, by name.
pub fn entries() -> &'static BTreeMap<String, Entry> {
    &CATALOG
}

/// The resource called `name`.
pub fn entry(name: &str) -> Option<&'static Entry> {
    CATALOG.get(name)
}

/// Finds a resource by name or path, and downloads it if necessary. A catalog name takes precedence over a file.
pub fn locate(name: &str, kind: Kind) -> Result<Location> {
    if let Some(entry) = entry(name) {
        ensure!(entry.kind == kind, "`{name}` cannot be loaded with {kind}(..): write {}(\"{name}\")", entry.kind);
        return entry.fetch(name);
    }
    ensure!(!name.is_empty(), "the name of the {kind} is empty");
    let path = Path::new(name);
    if path.exists() {
        return Ok(Location::Disk(path.into()));
    }
    if let Some(folder) = find_in_data_folders(name) {
        return Ok(Location::Disk(folder));
    }
    let names: Vec<&String> = CATALOG.iter().filter(|(_, entry)| entry.kind == kind).map(|(name, _)| name).collect();
    let looks_like_path = name.contains(['/', '\\', '.']) && nearest(name, &names).is_none();
    if looks_like_path {
        bail!("{}", missing(path));
    }
    Err(unknown(&format!("{kind} name or file"), name, names))
}

/// Whether the resource `name` can be used. It is downloaded if necessary.
///
/// The result is false only if none of its files is on disk and there is no network. Any other problem is an error.
pub fn available(name: &str) -> Result<bool> {
    let outcome = if name.starts_with(hub::SCHEME) {
        hub::fetch(name).map(drop)
    } else {
        locate(name, entry(name).map_or(Kind::Dataset, |entry| entry.kind)).map(drop)
    };
    match outcome {
        Ok(()) => Ok(true),
        Err(Error::Unavailable(_)) => Ok(false),
        Err(error) => Err(error),
    }
}

/// The subfolder `name` of the first data folder that has one.
pub fn find_in_data_folders(name: &str) -> Option<PathBuf> {
    settings().data_dirs.iter().map(|folder| folder.join(name)).find(|path| path.is_dir())
}

impl Entry {
    /// The size of the download.
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    /// Where the resource is, if it is on this machine. Of files in the cache, only the sizes are checked.
    pub fn find(&self, name: &str) -> Option<Location> {
        let folder = Downloader::new().folder.join(self.folder_name(name));
        let is_cached = self.files.iter().all(|file| file.has_right_size_in(&folder));
        self.find_outside_cache(name).or(is_cached.then_some(Location::Disk(folder)))
    }

    /// Where the resource is. Files that the cache lacks, or holds in damaged form, are downloaded.
    pub fn fetch(&self, name: &str) -> Result<Location> {
        self.fetch_with(name, &Downloader::new())
    }

    pub fn fetch_with(&self, name: &str, downloader: &Downloader) -> Result<Location> {
        if let Some(location) = self.find_outside_cache(name) {
            return Ok(location);
        }
        let folder = downloader.folder.join(self.folder_name(name));
        let mut downloaded_any = false;
        for file in &self.files {
            let url = match &settings().mirror {
                Some(mirror) => format!("{}/{}/{}", mirror.trim_end_matches('/'), self.folder_name(name), file.path),
                None => format!("{}{}", self.url, file.path),
            };
            let outcome = downloader.fetch(&url, file.bytes, &file.checksum, &folder.join(&file.path));
            downloaded_any |= outcome.map_err(|error| self.explain_download_error(error, name, &url, &folder))?;
        }
        if downloaded_any {
            notice(format!("Downloaded {name}. Credit: {}. Terms: {}.", self.citation, self.licence));
        }
        Ok(Location::Disk(folder))
    }

    /// Whether `folder` holds exactly the files that the catalog lists. A data folder may hold another version.
    pub fn is_original(&self, name: &str, folder: &Path) -> Result<bool> {
        for file in &self.files {
            if !file.has_right_size_in(folder) || !file.checksum.matches_file(&folder.join(&file.path)).context(name)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn folder_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.folder.as_deref().unwrap_or(name)
    }

    fn find_outside_cache(&self, name: &str) -> Option<Location> {
        if let Some(file) = &self.bundled {
            return SAMPLES.get_file(file).and_then(|file| file.contents_utf8()).map(Location::Embedded);
        }
        find_in_data_folders(name).or_else(|| find_in_data_folders(self.folder_name(name))).map(Location::Disk)
    }

    fn explain_download_error(&self, error: Error, name: &str, url: &str, cache_folder: &Path) -> Error {
        let manual_alternative = format!("put its files in the folder {}/ under --data-dir", self.folder_name(name));
        match error {
            Error::Failed(cause) => {
                failure!("cannot download {name} from {url}: {cause}. You can also {manual_alternative}")
            }
            Error::Unavailable(cause) => {
                let explanation = format!(
                    "{url} cannot be downloaded because {cause}. Run `sentsh data fetch {name}` with a network, or \
                     {manual_alternative}"
                );
                if self.files.iter().any(|file| cache_folder.join(&file.path).exists()) {
                    failure!("{name} is incomplete or damaged in {}, and {explanation}", cache_folder.display())
                } else {
                    Error::Unavailable(format!("{name} is not on this machine, and {explanation}"))
                }
            }
            other => other,
        }
    }
}
