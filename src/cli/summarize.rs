//! `sentsh summarize`.

use std::path::PathBuf;

use clap::Args;
use sentsh_data::SliceBy;
use sentsh_io::options::{Column, DatasetOptions, TimeColumn};
use sentsh_models::topics::TopicChoice;
use sentsh_runtime::{Options, Result, RunSettings, notice};

use super::classifier::{CLASSIFIER_HELP, ClassifierFlags};
use super::flags::{TableFlags, usage};
use super::output::check_not_an_input;
use crate::script::print_line;
use crate::summary::{Summary, SummaryOptions, summarize};

const EXAMPLES: &str = "Examples:
  sentsh summarize feedback.csv --by shop --out report.html
  sentsh summarize feedback.csv --topics delivery,price,staff

Without labels, the shares are only predictions. To get the true shares:
  sentsh sample feedback.csv --rows 200 --out sample.xlsx     then fill in `label` for the marked rows
  sentsh summarize sample.xlsx --label label --out report.html";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Summarize {
    /// A table, or a file with one text on each line
    file: PathBuf,
    #[arg(long, help = CLASSIFIER_HELP, default_value = "ready")]
    model: PathBuf,
    /// The column of labels, which may be empty in most rows. If a random sample has labels, they correct the model's shares
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// Also gives the shares for each value of this column, such as a shop. Separate several by commas
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    by: Vec<String>,
    /// The column of dates, to show what changed [default: the first column of dates]
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// Ignores dates
    #[arg(long, conflicts_with = "time")]
    no_time: bool,
    /// How many topics to find, or your own names such as delivery,price,staff. 0 turns them off [default: up to 10]
    #[arg(long, value_name = "N|NAMES", value_parser = parse_topics)]
    topics: Option<TopicChoice>,
    /// The sentence encoder of the topics [default: a MiniLM for the language of the texts]
    #[arg(long, value_name = "NAME|PATH")]
    topic_encoder: Option<String>,
    /// Reads a random sample of this many rows, beside the labelled ones [default: as many as take some minutes]
    #[arg(long, value_name = "N")]
    rows: Option<usize>,
    /// Saves a report with charts as .html, its tables as .md, or all figures as .json. It can be given several times
    #[arg(long, value_name = "FILE")]
    out: Vec<PathBuf>,
    #[command(flatten)]
    classifier: ClassifierFlags,
    #[command(flatten)]
    reading: TableFlags,
}

fn parse_topics(text: &str) -> Result<TopicChoice, &'static str> {
    match text.trim().parse() {
        Ok(count) => Ok(TopicChoice::Count(count)),
        Err(_) if text.contains(char::is_alphabetic) => {
            Ok(TopicChoice::Names(text.split(',').map(|name| name.trim().into()).collect()))
        }
        Err(_) => Err("expected a whole number, or names separated by commas"),
    }
}

impl Summarize {
    pub fn run(self, run: RunSettings) -> Result<()> {
        let DatasetOptions { text, separator, header, encoding, .. } = self.reading.parse_options(run)?;
        let mut options = SummaryOptions {
            model: None,
            label: self.label.map(Column::Name),
            by: Some(SliceBy::Several(self.by)),
            time: Some(
                self.time.map_or(TimeColumn::Enabled(!self.no_time), |name| TimeColumn::Column(Column::Name(name))),
            ),
            topics: self.topics,
            topic_encoder: self.topic_encoder,
            rows: self.rows,
            text,
            separator,
            header,
            encoding,
            run,
        };
        usage(options.check())?;
        for output in &self.out {
            check_not_an_input(output, [&*self.file, &self.model])?;
            Summary::check_savable(output)?;
        }
        options.model = Some(self.classifier.open(&self.model, run)?);
        let summary = summarize(&self.file, &options)?;
        // The files are saved even if printing fails.
        let printed = print_line(&summary);
        for output in &self.out {
            summary.save(output)?;
            notice(format!("Saved {}.", output.display()));
        }
        if self.out.is_empty() {
            notice("For a report with charts and typical texts, add --out report.html.");
        }
        printed
    }
}
