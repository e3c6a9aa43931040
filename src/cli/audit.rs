//! `sentsh audit`.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::RangedU64ValueParser;
use sentsh_data::{Dataset, read};
use sentsh_models::embedding::Vectors;
use sentsh_runtime::text::counted;
use sentsh_runtime::{Result, RunSettings, notice};

use super::flags::DataFlags;
use super::models::{ModelFlags, select_best};
use super::output::check_not_an_input;
use crate::experiment::{self, Suspects};
use crate::script::print_line;

#[derive(Args)]
pub struct Audit {
    /// The texts, with or without labels: a file, a folder, a name from `sentsh data list`, or hf://owner/name
    data: String,
    /// Also reports how many of the words have a vector in these word vectors
    #[arg(long, value_name = "NAME|PATH")]
    vectors: Option<String>,
    /// Also lists the N rows that are most likely to have a wrong label. This trains a model five times
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    suspects: Option<usize>,
    /// Saves those rows as a table such as .csv or .xlsx, with their line, a suggested label and all their columns
    #[arg(long, value_name = "FILE", requires = "suspects")]
    out: Option<PathBuf>,
    /// The model that looks for wrong labels, such as tfidf or auto
    #[arg(long, value_name = "NAME", default_value = "tfidf", requires = "suspects")]
    model: String,
    #[command(flatten)]
    reading: DataFlags,
}

impl Audit {
    pub fn run(self, run: RunSettings) -> Result<()> {
        let options = self.reading.options(run)?;
        if let Some(out) = &self.out {
            check_not_an_input(out, [&self.data].into_iter().chain(&self.vectors).map(Path::new))?;
            Suspects::check_savable(out)?;
        }
        let dataset = if options.split_fractions()?.is_some() {
            Dataset::load(&self.data, &options)
        } else {
            read::rows(&self.data, &options)
        };
        let load_vectors = || self.vectors.as_ref().map(|name| Vectors::load(name, &Default::default())).transpose();
        let path = Path::new(&self.data);
        let dataset = match dataset {
            Err(reason) if self.suspects.is_none() && read::is_unlabelled(path, &options) => {
                notice(format!("{reason}."));
                let texts = read::texts(path, &options)?;
                return print_line(experiment::Audit::from_texts(
                    &self.data,
                    &texts,
                    load_vectors()?.as_ref(),
                    &Default::default(),
                ));
            }
            dataset => dataset?,
        };
        let audit = experiment::Audit::new(&dataset, load_vectors()?.as_ref(), &Default::default());
        let Some(count) = self.suspects else { return print_line(audit) };

        let model = select_best(ModelFlags::default().models(std::slice::from_ref(&self.model), run)?)?;
        let suspects = Suspects::find(&dataset, &model, count, run)?;
        // The file is saved even if printing fails.
        let printed = print_line(format!("{suspects}\n\n{audit}"));
        if let Some(out) = &self.out {
            suspects.save(out)?;
            notice(format!("Wrote {} to {}.", counted(suspects.rows.len(), "row"), out.display()));
        } else {
            notice("Add `--out suspects.csv` to save these rows with their whole texts and all their columns.");
        }
        printed
    }
}
