//! `sentsh predict`.

use std::path::{Path, PathBuf};

use clap::{Arg, Args};
use sentsh_models::ExtraColumns;
use sentsh_runtime::{Error, Result, RunSettings, atomic};

use super::classifier::{CLASSIFIER_HELP, ClassifierFlags};
use super::flags::DataFlags;
use super::llm::LlmFlags;
use super::output::{check_not_an_input, check_stdout_not_the_input};

/// The options for reading data that apply only to labelled rows. The help of `predict` does not list them.
const LABELLED_DATA_FLAGS: [&str; 6] = ["label", "split", "group", "no_group", "score_all", "phrases"];

fn hide_if_for_labelled_data(flag: Arg) -> Arg {
    if LABELLED_DATA_FLAGS.contains(&flag.get_id().as_str()) { flag.hide(true) } else { flag }
}

#[derive(Args)]
#[command(mut_args = hide_if_for_labelled_data)]
pub struct Predict {
    #[arg(required_unless_present = "llm", help = format!("{CLASSIFIER_HELP}. Leave it out with --llm"))]
    model: Option<PathBuf>,
    /// A table, or a file with one text on each line [default: standard input]
    file: Option<PathBuf>,
    /// The file to write; the extension .csv, .tsv, .json, .jsonl, .xlsx or .parquet sets its format [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Adds a column for each label, with its probability
    #[arg(long)]
    probabilities: bool,
    /// For ordered labels such as stars: adds the column `expected`, the mean rating under the probabilities
    #[arg(long)]
    expected: bool,
    /// Adds the column `review`, which is true for a text that has no known word. A classifier that was trained with
    /// --target-accuracy always adds it, and also marks the rows that it is not sure of
    #[arg(long)]
    review: bool,
    #[command(flatten)]
    classifier: ClassifierFlags,
    #[command(flatten)]
    llm: LlmFlags,
    #[command(flatten)]
    reading: DataFlags,
}

impl Predict {
    pub fn run(self, run: RunSettings) -> Result<()> {
        let llm = self.llm.labeller(&self.classifier.labels)?;
        if llm.is_some() && (self.file.is_some() || self.review || self.expected || self.probabilities) {
            return Err(Error::Usage(
                "--llm takes the place of a classifier, and gives no probabilities. Write: sentsh predict --llm URL FILE".into(),
            ));
        }
        // With an LLM there is no classifier, so the first argument is the file.
        let input = unless_dash(if llm.is_some() { &self.model } else { &self.file });
        let output = unless_dash(&self.out);
        match output {
            Some(output) => {
                check_not_an_input(output, input.into_iter().chain(self.model.as_deref()))?;
                atomic::check_writable(output)?;
            }
            None => check_stdout_not_the_input(input)?,
        }
        let options = self.reading.options(run)?;
        let extra = ExtraColumns { review: self.review, expected: self.expected, probabilities: self.probabilities };
        match (llm, &self.model) {
            (Some(llm), _) => llm.label_file(input, output, &options)?,
            (None, model) => {
                let classifier = self.classifier.open(model.as_ref().expect("it is required without --llm"), run)?;
                classifier.label_file(input, output, &options, extra)?
            }
        };
        Ok(())
    }
}

/// The path, unless it is `-`, which means standard input or standard output.
fn unless_dash(path: &Option<PathBuf>) -> Option<&Path> {
    path.as_deref().filter(|path| *path != Path::new("-"))
}
