//! Options that several commands share.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Args, Command};
use sentsh_data::SliceBy;
use sentsh_io::options::{Column, DatasetOptions, Grouping, TimeColumn};
use sentsh_runtime::run_settings::{DEFAULT_SEED, Shard};
use sentsh_runtime::{Device, Error, Options, Result, RunSettings, Settings};
use sentsh_statistics::Metric;
use serde::Serialize;
use serde_json::Value;

/// The options that can be given anywhere on the command line.
#[derive(Args)]
#[command(next_help_heading = "Options for any command or script")]
pub struct Globals {
    /// Where to compute: auto, cpu, or cuda[:N] for an NVIDIA GPU
    #[arg(long, global = true, default_value = "auto")]
    device: Device,
    /// Whether a GPU must run sentsh's own CUDA kernels [default: if they pass a check against the CPU]
    #[arg(long, global = true, value_name = "true|false", hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", hide = !cfg!(feature = "cuda"))]
    fused_kernels: Option<bool>,
    /// How many threads to use. Results do not depend on it [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    threads: Option<usize>,
    /// The random seed. The same seed gives the same results
    #[arg(long, global = true, value_name = "N", default_value_t = DEFAULT_SEED, value_parser = clap::value_parser!(u64).range(..1 << 53))]
    seed: u64,
    /// A folder with a subfolder for each named dataset or model. It is searched before SENTSH_DATA
    #[arg(long, global = true, value_name = "DIR", value_parser = existing_folder)]
    data_dir: Vec<PathBuf>,
    /// Never uses the network
    #[arg(long, global = true)]
    offline: bool,
    /// Trains everything again, and caches no results
    #[arg(long, global = true)]
    no_cache: bool,
    /// Shows no progress and no notices
    #[arg(long, global = true)]
    quiet: bool,
    /// Runs only part I of N of each comparison, and caches it. A last run without this option prints the whole table
    #[arg(long, global = true, value_name = "I/N", conflicts_with = "no_cache")]
    shard: Option<Shard>,
}

fn existing_folder(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    if path.is_dir() { Ok(path) } else { Err("there is no such folder") }
}

impl Globals {
    pub fn settings(&self) -> Settings {
        let defaults = Settings::default();
        Settings {
            threads: self.threads.unwrap_or(defaults.threads),
            data_dirs: [&self.data_dir[..], &defaults.data_dirs].concat(),
            cache: !self.no_cache,
            offline: self.offline,
            quiet: self.quiet,
            ..defaults
        }
    }

    pub fn run_settings(&self) -> RunSettings {
        RunSettings { seed: self.seed, device: self.device.with_fused_kernels(self.fused_kernels), shard: self.shard }
    }
}

/// Moves the global options to the front, because clap passes everything after a script's name to the script.
pub fn globals_first(mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let globals = Globals::augment_args(Command::new(""));
    let mut front: Vec<OsString> = words.next().into_iter().collect();
    let mut rest = Vec::new();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        let name = text.strip_prefix("--").and_then(|flag| flag.split('=').next());
        match globals.get_arguments().find(|global| global.get_long() == name) {
            Some(global) => {
                front.push(word);
                if global.get_action().takes_values() && !text.contains('=') {
                    // If the value is missing, an empty one keeps clap from using the script's name as the value.
                    front.push(words.next().unwrap_or_default());
                }
            }
            None if text == "--" => rest.extend([word].into_iter().chain(&mut words)),
            None => rest.push(word),
        }
    }
    [front, rest].concat()
}

/// The options of `read_table`, as flags.
#[derive(Args, Serialize)]
#[command(next_help_heading = "Reading the data (guessed unless given)")]
pub struct TableFlags {
    /// The column of texts: its name, or its number from 1
    #[arg(long, value_name = "COLUMN")]
    text: Option<String>,
    /// The separator between columns, such as ";" or "tab"
    #[arg(long)]
    separator: Option<String>,
    /// Whether the table starts with a row of column names
    #[arg(long, value_name = "true|false", num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    header: Option<bool>,
    /// The character encoding, such as utf-8, windows-1252 or gbk
    #[arg(long)]
    encoding: Option<String>,
}

impl TableFlags {
    pub fn parse_options(&self, run: RunSettings) -> Result<DatasetOptions> {
        parse_dataset_options(self, run)
    }
}

fn parse_dataset_options(flags: &impl Serialize, run: RunSettings) -> Result<DatasetOptions> {
    let options = usage(DatasetOptions::parse(serde_json::from_value(serde_json::to_value(flags)?)?))?;
    Ok(DatasetOptions { run, ..options })
}

/// The options of `dataset`, as flags.
#[derive(Args, Serialize)]
#[command(next_help_heading = "Reading the data (guessed unless given)")]
pub struct DataFlags {
    #[command(flatten)]
    #[serde(flatten)]
    table: TableFlags,
    /// The column of labels
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// The fractions of rows to train on, to choose settings and to test, such as 0.8,0.1,0.1. Or a column whose
    /// values are train, dev and test
    #[arg(long)]
    split: Option<String>,
    /// A column such as a user's id. Rows that share a value in it are never divided between training and testing
    #[arg(long, value_name = "COLUMN")]
    #[serde(skip)]
    group: Option<String>,
    /// Lets similar texts, and the rows of a group, be divided between training and testing. Duplicates still stay
    /// together
    #[arg(long, conflicts_with = "group")]
    #[serde(skip)]
    no_group: bool,
    /// The column of dates. If later rows are harder than random ones, the latest rows are the test rows
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// Ignores dates, so that rows are split at random
    #[arg(long, conflicts_with = "time")]
    #[serde(skip)]
    no_time: bool,
    /// Also scores the test rows that are copies of training rows. Such a score is usually too high
    #[arg(long)]
    score_all: bool,
    /// For sst-fine and sst-binary: trains on the labelled phrases too
    #[arg(long)]
    phrases: bool,
}

impl DataFlags {
    pub fn options(&self, run: RunSettings) -> Result<DatasetOptions> {
        let mut options = parse_dataset_options(self, run)?;
        if self.no_group {
            options.group = Some(Grouping::Enabled(false));
        } else if let Some(column) = &self.group {
            options.group = Some(Grouping::Column(Column::Name(column.clone())));
        }
        if self.no_time {
            options.time = Some(TimeColumn::Enabled(false));
        }
        Ok(options)
    }
}

/// The option `--by`.
#[derive(Args)]
pub struct SliceFlags {
    /// Shows where the model fails: its score for each value or period of this column. `length`, `negation` and `label` work for
    /// any data. `tags:split=::` counts a row under each tag of a value such as `negated::positive`. Separate several by
    /// commas
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    by: Vec<String>,
}

impl SliceFlags {
    pub fn option(&self) -> Option<SliceBy> {
        (!self.by.is_empty()).then(|| SliceBy::Several(self.by.clone()))
    }
}

/// Turns a failure into a usage error, which has the exit status 2.
pub fn usage<T>(result: Result<T>) -> Result<T> {
    result.map_err(|error| if let Error::Failed(message) = error { Error::Usage(message) } else { error })
}

pub fn metric(text: &str) -> Result<Metric, &'static str> {
    serde_json::from_value(Value::from(text.to_lowercase()))
        .map_err(|_| "expected accuracy, macro_f1, macro_recall or mae")
}
