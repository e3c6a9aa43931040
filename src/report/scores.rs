//! One classifier's scores as a file: a report, or the scored rows.

use std::path::Path;

use indexmap::IndexMap;
use sentsh_data::write::RowTable;
use sentsh_io::input::extension;
use sentsh_models::Scores;
use sentsh_runtime::text::{counted, percent, terminal_width, with_commas, wrapped};
use sentsh_runtime::{Result, atomic, ensure};
use sentsh_statistics::{Breakdown, Metric, ORDINAL_METRIC_NAMES, has_ordinal_metrics};
use serde_json::{Value, json};

use super::document::{Document, Section};
use super::table::{Field, Table, row};
use super::{confidence, html, markdown, mistakes, ordinal, slices, summary, svg};

/// The version of the JSON report.
const FORMAT: u32 = 1;
/// How many of the most confident mistakes a report lists.
const MISTAKES_SHOWN: usize = 10;
/// The slices that a report shows unless the option `by` names others.
const DEFAULT_SLICES: [&str; 2] = ["length", "negation"];

/// The reports of a classifier's scores.
pub trait ScoreReport {
    /// Fails now if scores could not be saved to `path` later.
    fn check_savable(path: &Path) -> Result<()>;

    /// Writes a report as `.json`, `.md` or `.html`, or the scored rows as a table such as `.csv`. For `out.svg`,
    /// each chart of the report gets a file named `out-SECTION-TITLE.svg`.
    fn save(&self, path: &Path) -> Result<()>;

    /// The score beside the majority baseline, followed by the rows that need review, the slices and the confusion matrix.
    fn summary(&self) -> Result<String>;
}

impl ScoreReport for Scores {
    fn summary(&self) -> Result<String> {
        let metric = self.options.metric;
        let mut paragraphs = vec![summary::format_verdict(self)];
        paragraphs.extend(confidence::review_sentences(self));
        paragraphs.extend(self.breakdowns()?.iter().map(ToString::to_string));
        paragraphs.push(self.to_string());
        let mut notes = vec![summary::F1_LEGEND.to_owned()];
        if metric == Metric::MacroRecall {
            notes.push(summary::RECALL_LEGEND.into());
        }
        if has_ordinal_metrics(self.scale.as_ref(), metric) {
            notes.push(wrapped(ordinal::LEGEND, "", "", terminal_width()));
        }
        notes.push(confidence::calibration_sentence(self));
        paragraphs.push(notes.join("\n"));
        Ok(paragraphs.join("\n\n"))
    }

    fn check_savable(path: &Path) -> Result<()> {
        ensure!(
            ["json", "md", "html", "svg"].contains(&&*extension(path)) || RowTable::has_format_of(path),
            "{}: scores are saved as a report (.json, .md or .html), as charts (.svg), or row by row (.csv, .tsv, .jsonl, .xlsx or .parquet)",
            path.display()
        );
        atomic::check_writable(path)
    }

    fn save(&self, path: &Path) -> Result<()> {
        Scores::check_savable(path)?;
        match extension(path).as_str() {
            "json" => atomic::write_bytes(path, serde_json::to_string_pretty(&build_json(self)?)? + "\n"),
            "md" => atomic::write_bytes(path, markdown::render_document(&build_document(self)?)),
            "html" => atomic::write_bytes(path, html::render_document(&build_document(self)?)?),
            "svg" => svg::save_figures(&build_document(self)?, path),
            _ => save_rows(self, path),
        }
    }
}

fn save_rows(scores: &Scores, path: &Path) -> Result<()> {
    let review = scores.review();
    let added_cells = |position: usize| {
        let row = &scores.rows[position];
        let mut cells =
            vec![row.predicted.as_str().into(), RowTable::probability(row.confidence), review[position].into()];
        cells.extend(scores.probabilities.row(position).iter().copied().map(RowTable::probability));
        cells
    };
    let mut added: Vec<String> = ["predicted", "confidence", "review"].map(String::from).into();
    added.extend(scores.classifier.probability_columns());
    let table = RowTable {
        rows: &scores.split,
        used: scores.classifier.columns(),
        shows_file: RowTable::needs_file(&scores.split),
        added,
        added_cells: &added_cells,
    };
    table.save(path)
}

fn get_reported_breakdowns(scores: &Scores) -> Result<Vec<Breakdown>> {
    match scores.options.by {
        Some(_) => scores.breakdowns(),
        None => DEFAULT_SLICES.into_iter().map(|by| scores.by(by)).collect(),
    }
}

fn build_json(scores: &Scores) -> Result<Value> {
    let assessment = scores.assess(scores.options.metric);
    Ok(json!({
        "format": FORMAT,
        "metric": assessment.metric,
        "score": assessment.score,
        "interval": assessment.interval,
        "baseline": assessment.baseline,
        "model": scores.classifier.name(),
        "rows": assessment.rows,
        "groups": assessment.groups,
        "folds": scores.fold_count,
        "overlap": assessment.overlap,
        "left_out": scores.left_out,
        "metrics": scores.metrics(),
        "labels": scores.labels,
        "confusion": scores.confusion,
        "per_label": scores.per_label().collect::<IndexMap<_, _>>(),
        "slices": get_reported_breakdowns(scores)?,
        "calibration": scores.classifier.calibration(),
        "reliability": scores.reliability(),
        "threshold": scores.classifier.threshold(),
        "kept": scores.kept(),
        "mistakes": scores.mistakes(MISTAKES_SHOWN),
    }))
}

fn build_document(scores: &Scores) -> Result<Document> {
    let breakdowns = get_reported_breakdowns(scores)?.into_iter().map(|it| (format!("By {}", it.by), it));
    let confusion = mistakes::confusion_table(&scores.labels, &scores.confusion);
    let mut sections = vec![
        build_metrics_section(scores),
        slices::section(&breakdowns.collect::<Vec<_>>()),
        confidence::of_scores(scores),
        Section::new("Confusion", "Rows by true label (down) and predicted label (across).", [confusion]),
        Section::new(
            "Confident mistakes",
            "The wrong predictions that had the highest confidence. They often show a wrong label in the data.",
            [mistakes::mistake_table(scores.mistakes(MISTAKES_SHOWN).iter())],
        ),
    ];
    sections.retain(|section| !section.is_empty());
    let mut headline = vec![summary::format_verdict(scores)];
    headline.extend(confidence::review_sentences(scores));
    Ok(Document {
        title: format!("{} on {}", scores.classifier.name(), counted(scores.rows.len(), "row")),
        // The terminal puts a label between backticks, and a page puts it between quotes.
        headline: Some(headline.join("\n").replace('`', "\"")),
        sections,
    })
}

fn build_metrics_section(scores: &Scores) -> Section {
    let metrics = scores.metrics();
    let mut lines = vec![
        (Metric::Accuracy.to_string(), percent(metrics.accuracy) + "%"),
        (Metric::MacroF1.to_string(), percent(metrics.macro_f1) + "%"),
        (Metric::MacroRecall.to_string(), percent(metrics.macro_recall) + "%"),
    ];
    let mut caption = format!("{} {}", summary::F1_LEGEND, summary::RECALL_LEGEND);
    if has_ordinal_metrics(scores.scale.as_ref(), scores.options.metric) {
        lines.extend(ORDINAL_METRIC_NAMES.map(String::from).into_iter().zip(metrics.format_ordinal_values()));
        caption += &format!(" {}", ordinal::LEGEND);
    }
    if scores.left_out > 0 {
        caption += &format!(" Not scored: {} seen in training.", counted(scores.left_out, "row"));
    }
    let overall = lines.into_iter().map(|(name, value)| row(&name, [Field::number(value)]));
    let per_label = scores.per_label().map(|(label, scores)| {
        let shares = [scores.precision, scores.recall, scores.f1].map(|share| percent(share) + "%");
        row(label, shares.into_iter().chain([with_commas(scores.support)]).map(Field::number))
    });
    let tables = [
        Table::new(["metric", "value"], overall),
        Table::new(["label", "precision", "recall", "F1", "rows"], per_label),
    ];
    Section::new("Metrics", caption, tables)
}
