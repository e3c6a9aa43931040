//! Reads users' labelled files.

mod benchmark;
mod feedback;
mod prepare;
mod unlabelled;

use std::path::{Path, PathBuf};

pub use feedback::Feedback;
use sentsh_io::catalog::{self, Kind, Location};
use sentsh_io::download::hub;
use sentsh_io::input::Input;
pub use sentsh_io::options::{Column, DatasetOptions, Grouping, SplitBy, TimeColumn};
use sentsh_runtime::{Options, Result, ensure};
pub use unlabelled::{TableOptions, count_rows, table, texts};

use self::benchmark::NO_PHRASES;
use self::prepare::prepare_rows;
use crate::dataset::{Dataset, Origin, SPLIT_NAMES};
use crate::layout::source;
pub use crate::layout::source::{columns, is_unlabelled};
use crate::split::Split;

/// The options that describe the layout of a file.
const FILE_OPTIONS: [&str; 5] = ["text", "label", "separator", "header", "encoding"];

/// Where the rows of one split come from.
pub enum Part {
    /// These rows.
    Rows(Split),
    /// A name, path or address, as for [`Dataset::load`]. If it has several splits, only the requested one is used.
    Source(String),
}

impl Dataset {
    /// Reads a dataset by its catalog name, its path or its `hf://` address, and makes the splits that it lacks.
    pub fn load(source: &str, options: &DatasetOptions) -> Result<Dataset> {
        with_missing_splits(prepare_rows(read_source(Path::new(source), options)?, options)?, options)
    }

    /// A dataset of texts, each with its label, split as `options` say.
    pub fn from_pairs(name: &str, pairs: Vec<(String, String)>, options: &DatasetOptions) -> Result<Dataset> {
        options.check()?;
        options.refuse(&FILE_OPTIONS, "pairs of text and label")?;
        ensure!(options.split_column().is_none(), "pairs of text and label have no columns: give `split` as fractions");
        ensure!(!options.phrases, "{NO_PHRASES}");
        with_missing_splits(prepare_rows(source::from_pairs(name, pairs)?, options)?, options)
    }

    /// A dataset whose train, dev and test rows come from separate sources. Missing splits are taken from train, as
    /// `options` say. With test rows and no train rows, it can only score classifiers that are already trained.
    pub fn from_parts(parts: [Option<Part>; 3], options: &DatasetOptions) -> Result<Dataset> {
        options.check()?;
        let mut dataset = Dataset { name: "dataset".into(), ..Dataset::default() };
        let mut splits = <[Split; 3]>::default();
        for (index, part) in parts.into_iter().enumerate() {
            splits[index] = match part {
                None => Split::default(),
                Some(Part::Rows(rows)) => rows,
                Some(Part::Source(source)) => {
                    let given = read_source(Path::new(&source), &DatasetOptions { split: None, ..options.clone() })?;
                    if index == 0 {
                        dataset.name = given.name.clone();
                        dataset.origin = Origin { from_catalog: false, ..given.origin.clone() };
                    }
                    one_split(&given, index)?
                }
            };
        }
        let dataset = prepare_rows(dataset.with_splits(splits), options)?;
        if dataset.train.is_empty() && !dataset.test.is_empty() {
            return Ok(dataset);
        }
        dataset.with_missing_splits(options.split_fractions()?)
    }
}

/// Like [`Dataset::load`], but makes no random split. Rows that the source does not assign to a split are in train.
pub fn rows(source: impl AsRef<Path>, options: &DatasetOptions) -> Result<Dataset> {
    ensure!(
        options.split_fractions()?.is_none(),
        "the rows are not split at random here, so `split` must be the name of a column and not fractions"
    );
    prepare_rows(read_source(source.as_ref(), options)?, options)
}

/// The split of `given` at `index`, or all its rows if they are in a single split.
fn one_split(given: &Dataset, index: usize) -> Result<Split> {
    if given.splits().iter().filter(|split| !split.is_empty()).count() == 1 {
        return Ok(given.all());
    }
    let split = given.splits()[index];
    ensure!(!split.is_empty(), "{} has no {} split ({})", given.name, SPLIT_NAMES[index], given.sizes());
    Ok(split.clone())
}

/// Reads `source` with only the splits that it has itself.
fn read_source(source: &Path, options: &DatasetOptions) -> Result<Dataset> {
    options.check()?;
    let text = source.to_string_lossy();
    if let Some(entry) = catalog::entry(&text).filter(|entry| entry.kind == Kind::Dataset) {
        options.refuse(&[&FILE_OPTIONS[..], &["split"]].concat(), format_args!("{text}, whose layout is known"))?;
        return benchmark::load(&text, entry, options.phrases);
    }
    ensure!(!options.phrases, "{NO_PHRASES}");
    let (name, path) = if text.starts_with(hub::SCHEME) { hub::fetch(&text)? } else { on_disk(source)? };
    source::from_files(&name, &path, options)
}

/// The name of the file or folder that `source` leads to, and its path.
fn on_disk(source: &Path) -> Result<(String, PathBuf)> {
    let path = match source.to_str().map(|name| catalog::locate(name, Kind::Dataset)).transpose()? {
        Some(Location::Disk(path)) => path,
        _ => source.to_owned(),
    };
    let name = if !path.is_dir() {
        Path::new(&Input::file(&path).name()).file_stem().map(ToOwned::to_owned)
    } else if let Some(name) = path.file_name() {
        Some(name.to_owned())
    } else {
        // A path such as `.` does not end in the folder's name.
        path.canonicalize()?.file_name().map(ToOwned::to_owned)
    };
    Ok((name.map_or("dataset".into(), |name| name.to_string_lossy().into_owned()), path))
}

/// Makes the splits that the dataset lacks.
pub fn with_missing_splits(given: Dataset, options: &DatasetOptions) -> Result<Dataset> {
    if given.origin.from_catalog {
        return Ok(given);
    }
    let fractions = options.split_fractions()?;
    let is_needed = |fractions: [f64; 3]| {
        given.splits().iter().zip(fractions).any(|(split, fraction)| split.is_empty() && fraction > 0.0)
    };
    ensure!(
        !given.has_splits() || fractions.is_none_or(is_needed),
        "{} has its own splits ({}), so the fractions of `split` do not apply",
        given.name,
        given.sizes()
    );
    given.with_missing_splits(fractions)
}
