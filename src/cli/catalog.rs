//! `sentsh data`: lists and downloads the catalog's resources, and empties the cache.

use std::io::ErrorKind;
use std::path::Path;

use clap::Subcommand;
use indicatif::DecimalBytes;
use sentsh_io::catalog::{self, Location};
use sentsh_io::download::{DOWNLOADS, Downloader};
use sentsh_runtime::error::unknown;
use sentsh_runtime::text::table;
use sentsh_runtime::{Context, Result, Settings, cache, settings};

use super::flags::usage;
use crate::script::print_line;

#[derive(Subcommand)]
pub enum Data {
    /// Shows each named resource, and whether it is on this machine
    List,
    /// Downloads resources into the cache, verifies them, and prints where they are
    Fetch {
        /// Names from `sentsh data list`
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Deletes the trained vectors, text embeddings and finished runs in the cache
    Clean {
        /// Also deletes the downloads, and the answers of LLMs
        #[arg(long)]
        all: bool,
    },
}

impl Data {
    pub fn run(self) -> Result<()> {
        let settings = settings();
        match self {
            Data::List => list(settings),
            Data::Fetch { names } => names.iter().try_for_each(|name| fetch(name)),
            Data::Clean { all } => {
                // Only sentsh's own subfolders are deleted, because `SENTSH_CACHE` may hold other files too.
                delete(&settings.cache_dir.join(cache::COMPUTED))?;
                if all {
                    delete(&settings.cache_dir.join(DOWNLOADS))?;
                    delete(&settings.cache_dir.join(cache::ANSWERS))?;
                }
                Ok(())
            }
        }
    }
}

fn list(settings: &Settings) -> Result<()> {
    let mut entries: Vec<_> = catalog::entries().iter().collect();
    entries.sort_by_key(|(_, entry)| entry.kind as usize);
    let mut rows = vec![["name", "kind", "where", "what"].map(String::from).to_vec()];
    for (name, entry) in entries {
        let location = match entry.find(name) {
            Some(Location::Embedded(_)) => "bundled".into(),
            Some(Location::Disk(path)) if path.starts_with(&settings.cache_dir) => "cache".into(),
            Some(Location::Disk(_)) => "data folder".into(),
            None => format!("download, {}", DecimalBytes(entry.bytes())),
        };
        rows.push(vec![name.clone(), entry.kind.to_string(), location, entry.about.clone()]);
    }
    print_line(table(rows, |_| false))?;
    print_line("")?;
    for folder in settings.data_dirs.iter().filter(|folder| folder.is_dir()) {
        print_line(format!("Data folder: {}", folder.display()))?;
    }
    print_line(format!("Cache: {}", settings.cache_dir.display()))
}

fn fetch(name: &str) -> Result<()> {
    let entry = usage(catalog::entry(name).ok_or_else(|| unknown("resource", name, catalog::entries().keys())))?;
    let mut downloader = Downloader::new();
    downloader.hash_all_files = true;
    let location = match entry.fetch_with(name, &downloader)? {
        Location::Embedded(_) => "bundled".into(),
        Location::Disk(path) if path.starts_with(&downloader.folder) || entry.is_original(name, &path)? => {
            path.display().to_string()
        }
        Location::Disk(path) => format!("{} (these files differ from the published ones)", path.display()),
    };
    print_line(format!("{name}: {location}\n  {}. Credit: {}. Terms: {}.", entry.about, entry.citation, entry.licence))
}

fn delete(folder: &Path) -> Result<()> {
    match std::fs::remove_dir_all(folder) {
        Ok(()) => print_line(format!("Deleted {}.", folder.display())),
        Err(error) if error.kind() == ErrorKind::NotFound => print_line(format!("{} is empty.", folder.display())),
        Err(error) => Err(error).in_file(folder),
    }
}
