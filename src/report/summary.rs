//! What the subcommands print: the answer in a sentence, and then the details.

use sentsh_models::Scores;
use sentsh_runtime::text::{counted, excerpt, list_with_and, terminal_width, with_commas, wrapped};
use sentsh_statistics::{Assessment, Baseline, Metric, Overlap, mean};

use super::{ordinal, slices, terminal};
use crate::experiment::{Cell, Leaderboard, Line, Results, Standing};

pub const RECALL_LEGEND: &str = "Macro recall is the mean over the labels of the share of their rows that were found.";
pub const F1_LEGEND: &str = "Precision is the share of a label's predictions that are correct. Recall is the share of its \
                         rows that were found.\nF1 combines the two, and macro-F1 is the mean F1 of the labels.";
const MACRO_F1_LEGEND: &str = "Macro-F1 is a score in which every label counts equally, however few rows it has.";

/// The score with its interval, and whether it beats the majority baseline.
pub(super) fn format_verdict(scores: &Scores) -> String {
    let all = scores.assess(scores.options.metric);
    let metric = all.metric;
    let other_rows = all.overlap.as_ref().and_then(|overlap| overlap.other_rows.as_deref());
    let assessment = other_rows.unwrap_or(&all);
    let mut rows = match scores.fold_count {
        Some(fold_count) => format!("{}, cross-validated in {fold_count} folds", counted(assessment.rows, "row")),
        None => counted(assessment.rows, "test row"),
    };
    let [low, high] = assessment.interval.map(|end| metric.quantity(end));
    rows += &format!(" (95% interval: {low} to {high}");
    if assessment.groups < assessment.rows {
        rows += &format!(", from {}", counted(assessment.groups, "independent group"));
    }
    let result = format!("{metric} is {} on {rows})", metric.quantity(assessment.score));
    let result = match &all.overlap {
        None => result,
        Some(Overlap { other_rows: None, .. }) => {
            return format!("{} The model's {result}.", describe_total_overlap(&all));
        }
        Some(Overlap { near_copies, .. }) => format!(
            "{result}, without the {} that are near-copies of training rows; with them it is {}",
            with_commas(*near_copies),
            metric.quantity(all.score)
        ),
    };
    let Some(baseline) = &assessment.baseline else { return format!("The model's {result}.") };
    let guess = format!("predicting `{}` gives {}.", excerpt(&baseline.label, 40), metric.quantity(baseline.score));
    if baseline.is_beaten {
        return format!("The model's {result}.\nIt beats the majority baseline: always {guess}");
    }
    let margin = if is_ahead_of_baseline(assessment) { " by more than chance" } else { "" };
    if all.overlap.is_some() {
        return format!("The model's {result}.\nIt does not beat the majority baseline{margin}: always {guess}");
    }
    format!("The model does not beat the majority baseline{margin}.\nIts {result}.\nAlways {guess}")
}

fn describe_total_overlap(assessment: &Assessment) -> String {
    format!(
        "All {} are near-copies of training rows, so their score does not predict the score on new rows.",
        counted(assessment.rows, "test row")
    )
}

fn is_ahead_of_baseline(Assessment { metric, score, baseline, .. }: &Assessment) -> bool {
    baseline.as_ref().is_some_and(|it| if *metric == Metric::Mae { *score < it.score } else { *score > it.score })
}

impl Results {
    /// Which model is best, followed by the table, the metrics of ordered labels, and the slices.
    pub fn summary(&self) -> String {
        let board = self.leaderboard();
        let mut table = board.to_string();
        for (term, legend) in [("macro-F1", MACRO_F1_LEGEND), ("macro recall", RECALL_LEGEND)] {
            if table.contains(term) {
                table += &format!("\n{legend}");
            }
        }
        let mut paragraphs: Vec<String> = board.headline().into_iter().chain([table]).collect();
        let ordinal = ordinal::section(&board);
        if !ordinal.is_empty() {
            paragraphs.extend(ordinal.tables.iter().map(terminal::plain_table));
            paragraphs.push(wrapped(&ordinal.caption, "", "", terminal_width()));
        }
        paragraphs.extend(slices::paragraphs(&board));
        paragraphs.join("\n\n")
    }
}

impl Leaderboard<'_> {
    /// The outcome in a sentence or two, if any model has a score on every dataset.
    pub(super) fn headline(&self) -> Option<String> {
        let averages = || self.lines.iter().filter_map(|line| Some((line.average?, line)));
        let (highest, best) = averages().min_by(|a, b| b.0.total_cmp(&a.0))?;
        let datasets = &self.results.datasets;
        let metric = self.results.metric;
        let measure = if datasets.len() > 1 { format!("mean {metric}") } else { metric.to_string() };
        let name = excerpt(&best.model.name, 60);
        let score = metric.quantity(highest);
        let extreme = if metric == Metric::Mae { "lowest" } else { "highest" };
        let mut outcome = if self.lines.len() == 1 {
            format!("The {measure} of {name} is {score}")
        } else if averages().filter(|(average, _)| *average == highest).count() == 1 {
            format!("{name} has the {extreme} {measure}, {score}")
        } else {
            format!("{name} shares the {extreme} {measure}, {score}")
        };
        let cells: Vec<&Cell> = best.entries.iter().filter_map(|entry| entry.cell.as_ref()).collect();
        let has_near_copies = datasets.iter().any(|dataset| !dataset.near_copies.is_empty());
        let assessments: Vec<Assessment> =
            cells.iter().filter(|_| has_near_copies || cells.len() == 1).map(|cell| cell.assess(metric)).collect();
        for (assessment, dataset) in assessments.iter().zip(datasets) {
            let Some(Overlap { near_copies, other_rows }) = &assessment.overlap else { continue };
            let name = excerpt(&dataset.name, 60);
            outcome += &match other_rows {
                Some(others) => format!(
                    ", but {} on {name} without the {} that are near-copies of training rows",
                    metric.quantity(others.score),
                    counted(*near_copies, "test row")
                ),
                None => format!(
                    ", but all {} of {name} are near-copies of training rows",
                    counted(*near_copies, "test row")
                ),
            };
        }
        if assessments.iter().any(|assessment| assessment.overlap.is_some()) {
            return Some(format!(
                "{outcome}. The table includes those rows, so it does not predict the scores on new rows."
            ));
        }
        let is_close = |line: &&Line| !std::ptr::eq(*line, best) && line.entries[0].standing != Standing::Behind;
        let close: Vec<&str> = self.lines.iter().filter(is_close).map(|line| line.model.name.as_str()).collect();
        if datasets.len() == 1 && !close.is_empty() {
            outcome += &format!(", but its lead over {} may be due to chance", list_with_and(&close, 4));
        }
        let baseline = mean(datasets.iter().map(|dataset| dataset.baseline(metric)));
        let contrast = if highest <= baseline {
            "No model beats the majority baseline: always"
        } else if matches!(&assessments[..], [Assessment { baseline: Some(Baseline { is_beaten: false, .. }), .. }]) {
            "That is not clearly above the majority baseline: always"
        } else {
            "Always"
        };
        let label = if metric == Metric::Mae { "median" } else { "most common" };
        Some(format!("{outcome}. {contrast} predicting the {label} label gives {}.", metric.quantity(baseline)))
    }
}
