//! Finds an encoder's folder: on disk, or as a model of the Hugging Face hub.

use std::path::{Path, PathBuf};

use sentsh_io::catalog;
use sentsh_io::download::Downloader;
use sentsh_io::download::hub::{self, Download};
use sentsh_runtime::{Context, Error, Result, ensure};
use serde_json::Value;

use super::architecture;
use super::config::SentenceConfig;
use super::files::{self, CONFIG, OPTIONAL};

/// The folder `name` itself, or the folder of that name in a data folder, or else the folder of the hub's model `name`.
/// `check` can reject a model by its `config.json`, before its weights are downloaded.
pub fn locate(name: &str, check: impl FnOnce(&Value) -> Result<()>) -> Result<PathBuf> {
    ensure!(!name.is_empty(), "an encoder needs a folder, or a name on the hub such as intfloat/e5-small-v2");
    if Path::new(name).is_dir() {
        return Ok(name.into());
    }
    if let Some(folder) = catalog::find_in_data_folders(name) {
        return Ok(folder);
    }
    ensure!(!Path::new(name).is_file(), "{name} is a file: give the model's folder, which holds {CONFIG}");
    let is_hub_id = name.split('/').count() <= 2 && name.split('/').all(hub::is_valid_name);
    ensure!(is_hub_id || name.starts_with(hub::SCHEME), "there is no folder {name}");

    let downloader = Downloader::new();
    match hub::fetch_model(&downloader, name, files::required, &OPTIONAL, |download| fetch_files(download, check)) {
        Err(Error::Unavailable(cause)) => Err(Error::Unavailable(format!(
            "{name} is not in the cache, and it cannot be downloaded because {cause}. Run once with the network, or \
             give a folder that holds the model's files"
        ))),
        outcome => outcome.context(name),
    }
}

/// The small files come first, so that an unsupported model is rejected before its weights are downloaded.
fn fetch_files(download: &mut Download, check: impl FnOnce(&Value) -> Result<()>) -> Result<()> {
    if download.has(CONFIG) {
        download.fetch(CONFIG)?;
    }
    let config = files::config(download.folder())?;
    architecture::configure(&config).context(CONFIG)?;
    check(&config)?;
    let weights = files::weights_file(|file| download.has(file))?;
    let mut small_files = files::tokenizer_files(|file| download.has(file))?;
    small_files.extend(OPTIONAL.into_iter().filter(|file| download.has(file)));
    if files::is_index(weights) {
        small_files.push(weights);
    }
    for file in small_files {
        download.fetch(file)?;
    }
    SentenceConfig::read(download.folder(), &config)?;
    let mut large_files = files::shards(download.folder(), weights)?;
    large_files.extend(files::list_dense_files(download.folder(), |file| download.has(file))?.into_iter().flatten());
    download.fetch_with_notice(&Vec::from_iter(large_files.iter().map(String::as_str)))
}
