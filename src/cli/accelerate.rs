//! `sentsh accelerate`.

use std::path::PathBuf;

use clap::Args;
use sentsh_data::read::Feedback;
use sentsh_io::options::{DatasetOptions, TimeColumn};
use sentsh_models::{AccelerateOptions, Classifier};
use sentsh_runtime::{Context, Options, Result, RunSettings, atomic};

use super::classifier::{CLASSIFIER_HELP, ClassifierFlags};
use super::flags::{TableFlags, usage};
use super::output::{announce_classifier, check_not_an_input};
use crate::script::print_line;

#[derive(Args)]
pub struct Accelerate {
    #[arg(help = CLASSIFIER_HELP)]
    model: PathBuf,
    /// Texts like those that you will label, some thousands if possible. They need no labels
    texts: PathBuf,
    /// Where to save the faster classifier
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// The least share of new texts that must get the same label as from MODEL. A lower one is faster, and 0 never uses MODEL
    #[arg(long, value_name = "SHARE", default_value_t = AccelerateOptions::default().agreement)]
    agreement: f64,
    /// The most texts that MODEL labels for the student, the fast model that learns from it
    #[arg(long, value_name = "N", default_value_t = AccelerateOptions::default().rows)]
    rows: usize,
    /// The encoder that the student may use beside n-grams [default: minishlab/potion-base-8M]
    #[arg(long, value_name = "NAME|PATH")]
    student_encoder: Option<String>,
    #[command(flatten)]
    classifier: ClassifierFlags,
    #[command(flatten)]
    reading: TableFlags,
}

impl Accelerate {
    pub fn run(self, run: RunSettings) -> Result<()> {
        let options = AccelerateOptions {
            agreement: self.agreement,
            rows: self.rows,
            encoder: self.student_encoder,
            seed: run.seed,
        };
        usage(options.check())?;
        check_not_an_input(&self.out, [&*self.model, &self.texts])?;
        atomic::check_writable(&self.out)?;
        Classifier::check_extension(&self.out)?;
        let reading = self.reading.parse_options(run)?;
        let classifier = self.classifier.open(&self.model, run)?;
        let reading =
            DatasetOptions { trained: classifier.columns().clone(), time: Some(TimeColumn::Enabled(false)), ..reading };
        let feedback = Feedback::read(&self.texts, &reading)?;
        let acceleration = classifier.accelerate(&feedback.rows.texts(), &options).context(&feedback.name)?;
        // The classifier is saved even if printing fails.
        let printed = print_line(&acceleration);
        acceleration.classifier.save(&self.out)?;
        announce_classifier(&self.out);
        printed
    }
}
