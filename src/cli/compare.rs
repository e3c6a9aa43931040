//! `sentsh compare`.

use std::path::{Path, PathBuf};

use clap::Args;
use sentsh_data::{Dataset, read};
use sentsh_runtime::{Options, Result, RunSettings, notice};

use super::errors::check_runs;
use super::flags::{DataFlags, SliceFlags, usage};
use super::llm::LlmFlags;
use super::models::{DEFAULT_MODELS, ModelFlags, offer_auto};
use super::output::check_not_an_input;
use crate::experiment::{self, CompareOptions, Results};
use crate::script::print_line;

/// A dataset with at most `FEW_ROWS` rows and no test split is cross-validated.
const FEW_ROWS: usize = 2000;

#[derive(Args)]
pub struct Compare {
    /// The labelled texts: files, folders, names from `sentsh data list`, or hf://owner/name
    #[arg(required = true)]
    data: Vec<String>,
    /// The models to compare, separated by commas. bow counts words. tfidf and nbsvm also use word pairs, and weight
    /// them. fast is for very large files. auto, finetune and best build on a pretrained language model, and ready needs no labels. `all` adds the models
    /// of Barnes et al. 2017 to the default ones. A saved classifier, or owner/name on the Hugging Face hub, is only tested
    #[arg(long, value_name = "NAMES", value_delimiter = ',', default_value = DEFAULT_MODELS)]
    models: Vec<String>,
    /// Saves the results as .json, .csv, .md, .tex or .html, or each chart as NAME-CHART.svg for NAME.svg. It can be given several times
    #[arg(long, value_name = "FILE")]
    out: Vec<PathBuf>,
    /// How many times each neural network is trained, each time with another random seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    runs: usize,
    /// Cross-validates: divides the rows into N parts, and tests on each after training on the others
    /// [default: 5 if there is no test split, and there are at most 2,000 rows or few groups]
    #[arg(long, value_name = "N")]
    folds: Option<usize>,
    #[command(flatten)]
    slices: SliceFlags,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    llm: LlmFlags,
    /// How many training rows the LLM is shown as examples
    #[arg(long, value_name = "N", requires = "llm", default_value_t = 0)]
    llm_examples: usize,
    #[command(flatten)]
    reading: DataFlags,
}

impl Compare {
    pub fn run(self, run: RunSettings) -> Result<()> {
        let options = CompareOptions {
            runs: self.runs,
            folds: self.folds,
            metric: self.model.metric,
            by: self.slices.option(),
            run,
        };
        let reading = self.reading.options(run)?;
        usage(options.check())?;
        let llm = self.llm.model(self.llm_examples)?;
        for out in &self.out {
            check_not_an_input(out, self.data.iter().chain(&self.model.vectors).chain(&self.models).map(Path::new))?;
            Results::check_savable(out)?;
        }
        let mut datasets = Vec::new();
        for source in &self.data {
            if reading.split_fractions()?.is_some() {
                datasets.push((Dataset::load(source, &reading)?, self.folds));
                continue;
            }
            let mut given = read::rows(source, &reading)?;
            let mut folds = self.folds;
            if folds.is_none() && given.test.is_empty() {
                given = given.with_grouped_train();
                folds = given.choose_fold_count(FEW_ROWS).inspect(|count| {
                    let name = &given.name;
                    notice(format!(
                        "{name} has few independent rows and no test split, so it is cross-validated in {count} folds."
                    ));
                });
            }
            datasets.push((if folds.is_some() { given } else { read::with_missing_splits(given, &reading)? }, folds));
        }
        let mut models = self.model.models(&self.models, run)?;
        models.extend(llm);
        let mut parts = datasets.chunk_by(|a, b| a.1 == b.1).map(|group| {
            let datasets: Vec<Dataset> = group.iter().map(|(dataset, _)| dataset.clone()).collect();
            experiment::compare(&models, &datasets, &CompareOptions { folds: group[0].1, ..options.clone() })
        });
        let first = parts.next().expect("DATA is required")?;
        let results = parts.try_fold(first, |results, more| results.concat(&more?))?;
        // The files are saved even if printing fails, and the table is printed even if saving fails.
        let printed = print_line(results.summary());
        for out in &self.out {
            results.save(out)?;
        }
        offer_auto(&self.models, "--models");
        check_runs(!results.failures.is_empty()).and(printed)
    }
}
