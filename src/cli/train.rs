//! `sentsh train`.

use std::path::{Path, PathBuf};

use clap::Args;
use sentsh_data::Dataset;
use sentsh_models::{Classifier, FitOptions, Model};
use sentsh_runtime::text::{counted, excerpt, list_with_and, percent};
use sentsh_runtime::{Options, Result, RunSettings, atomic, notice};

use super::flags::{DataFlags, usage};
use super::models::{DEFAULT_MODELS, ModelFlags, offer_auto, select_best};
use super::output::{announce_classifier, check_not_an_input};
use crate::report::ScoreReport;
use crate::script::print_line;

#[derive(Args)]
pub struct Train {
    /// The labelled texts: a file, a folder, a name from `sentsh data list`, or hf://owner/name
    data: String,
    /// Where to save the classifier
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// The model to train, such as tfidf, auto or best. If you list several, separated by commas, the best is kept
    #[arg(long = "model", value_name = "NAME", value_delimiter = ',', default_value = DEFAULT_MODELS)]
    names: Vec<String>,
    /// After testing, trains again on all rows with the same settings, and saves that classifier
    #[arg(long)]
    all: bool,
    /// An accuracy such as 0.9. `predict` then marks the rows that a person should review, so that the other rows reach
    /// this accuracy
    #[arg(long, value_name = "ACCURACY")]
    target_accuracy: Option<f64>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    reading: DataFlags,
}

impl Train {
    pub fn run(self, run: RunSettings) -> Result<()> {
        let options =
            FitOptions { metric: self.model.metric, target_accuracy: self.target_accuracy, run, ..Default::default() };
        usage(options.check())?;
        check_not_an_input(&self.out, [&self.data].into_iter().chain(&self.model.vectors).map(Path::new))?;
        atomic::check_writable(&self.out)?;
        Classifier::check_extension(&self.out)?;
        let dataset = Dataset::load(&self.data, &self.reading.options(run)?)?;
        let candidates = self.model.models(&self.names, run)?;
        let names: Vec<String> = candidates.iter().map(Model::name).collect();
        let model = select_best(candidates)?;
        let (mut summary, mut classifier) = if dataset.test.is_empty() {
            let classifier = model.fit(&dataset, &options)?;
            let threshold = classifier.threshold().map(|threshold| format!("\n\n{threshold}"));
            (without_test_rows(&dataset) + threshold.as_deref().unwrap_or_default(), classifier)
        } else {
            let scores = model.evaluate(&dataset, &options)?;
            (scores.summary()?, scores.classifier)
        };
        summary += &format!("\n\nThe model is {}.", excerpt(classifier.name(), 60));
        if names.len() > 1 {
            let names = list_with_and(&names, names.len());
            summary += &format!(" Of {names}, it did best on the rows set aside to choose settings.");
        }
        // The classifier is saved even if printing fails.
        let printed = print_line(summary);
        if self.all {
            classifier = classifier.refit(&dataset, &options)?;
            notice(format!(
                "The saved classifier was trained again on all {}, including the test rows.",
                counted(dataset.rows().count(), "row")
            ));
        }
        self.advise_on_threshold(&classifier);
        classifier.save(&self.out)?;
        announce_classifier(&self.out);
        offer_auto(&self.names, "--model");
        printed
    }

    fn advise_on_threshold(&self, classifier: &Classifier) {
        let Some(threshold) = classifier.threshold() else { return };
        if threshold.confidence.is_none() {
            notice(
                "To keep some rows without review, lower --target-accuracy, or set more rows aside to check it, as with \
                 `--split 0.6,0.2,0.2`.",
            );
        } else if self.all {
            notice("It has the threshold of the tested classifier, because no unseen row is left to check its own.");
        }
    }
}

/// What can be said about a classifier that could not be scored.
fn without_test_rows(dataset: &Dataset) -> String {
    let label = dataset.train.majority_label().unwrap_or_default();
    let rows = dataset.train.iter().filter(|row| *row.label == *label).count();
    format!(
        "There are no test rows, so the model was not scored. Always predicting `{}` (the majority baseline) is correct \
         on {}% of the training rows.",
        excerpt(label, 40),
        percent(rows as f64 / dataset.train.len() as f64)
    )
}
