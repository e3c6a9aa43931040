//! `sentsh score`.

use std::path::{Path, PathBuf};

use clap::Args;
use sentsh_data::read;
use sentsh_io::options::DatasetOptions;
use sentsh_models::{ScoreOptions, Scores};
use sentsh_runtime::text::excerpt;
use sentsh_runtime::{Context, Error, Result, RunSettings, notice};
use sentsh_statistics::Metric;

use super::classifier::{CLASSIFIER_HELP, ClassifierFlags};
use super::flags::{DataFlags, SliceFlags, metric, usage};
use super::output::check_not_an_input;
use crate::report::ScoreReport;
use crate::script::print_line;

#[derive(Args)]
pub struct Score {
    #[arg(help = CLASSIFIER_HELP)]
    model: PathBuf,
    /// The labelled texts. If they have a test split, only that split is scored
    data: String,
    /// Also lists this many of the most confident mistakes
    #[arg(long, value_name = "N", default_value_t = 0)]
    mistakes: usize,
    #[command(flatten)]
    slices: SliceFlags,
    /// The main score: accuracy, macro_f1, macro_recall, or for ordered labels mae (the mean absolute error)
    #[arg(long, default_value = "accuracy", value_parser = metric)]
    metric: Metric,
    /// Saves a report as .html, .md or .json, each chart as NAME-CHART.svg for NAME.svg, or every row with its
    /// probabilities as a table such as .csv. It can be given several times
    #[arg(long, value_name = "FILE")]
    out: Vec<PathBuf>,
    /// Exits with status 1 if the score is below this, such as 0.8
    #[arg(long, value_name = "SCORE")]
    min: Option<f64>,
    /// With --metric mae: exits with status 1 if the error is above this
    #[arg(long, value_name = "ERROR", conflicts_with = "min")]
    max: Option<f64>,
    #[command(flatten)]
    classifier: ClassifierFlags,
    #[command(flatten)]
    reading: DataFlags,
}

impl Score {
    pub fn run(self, run: RunSettings) -> Result<()> {
        let options = self.reading.options(run)?;
        let limit = self.limit()?;
        for out in &self.out {
            check_not_an_input(out, [&*self.model, Path::new(&self.data)])?;
            Scores::check_savable(out)?;
        }
        let classifier = self.classifier.open(&self.model, run)?;
        let dataset = read::rows(&self.data, &DatasetOptions { trained: classifier.columns().clone(), ..options })?;
        let rows = if dataset.test.is_empty() { dataset.all() } else { dataset.test.clone() };
        if rows.len() < dataset.rows().count() {
            notice(format!("{} has splits, so only its test rows are scored.", dataset.name));
        }
        let options = ScoreOptions { metric: self.metric, by: self.slices.option() };
        let scores = classifier.score_with(&rows, &options).context(&dataset.name)?;
        let summary = scores.summary().context(&dataset.name)?;
        // The files are saved even if the score is too low, and the limit is checked even if printing fails.
        let printed = self.print(&summary, &scores);
        self.out.iter().try_for_each(|out| scores.save(out))?;
        limit.map_or(Ok(()), |limit| scores.require(limit)).and(printed)
    }

    /// The value of `--min` or `--max`, whichever suits the metric.
    fn limit(&self) -> Result<Option<f64>> {
        if self.metric == Metric::Mae && self.min.is_some() {
            return Err(Error::Usage("a lower MAE is better, so use --max instead of --min".into()));
        }
        if self.metric != Metric::Mae && self.max.is_some() {
            return Err(Error::Usage(format!("--max is for --metric mae. For the {}, use --min", self.metric)));
        }
        let limit = self.min.or(self.max);
        usage(limit.map_or(Ok(()), |limit| self.metric.check_limit(limit)))?;
        Ok(limit)
    }

    fn print(&self, summary: &str, scores: &Scores) -> Result<()> {
        print_line(summary)?;
        for row in scores.mistakes(self.mistakes) {
            print_line(format!(
                "\nLabelled {}, predicted {} ({:.0}%): {}",
                excerpt(&row.label, 60),
                excerpt(&row.predicted, 60),
                100.0 * row.confidence,
                excerpt(&row.text, 300)
            ))?;
        }
        Ok(())
    }
}
