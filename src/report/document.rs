//! The content of a report and the order of its sections, independent of the file format.

use sentsh_runtime::text::counted;

use super::chart::Chart;
use super::table::Table;
use super::{confidence, mistakes, ordinal, provenance, slices};
use crate::experiment::{Leaderboard, Results};

/// A whole report.
pub struct Document {
    pub title: String,
    /// The answer, in a sentence or two.
    pub headline: Option<String>,
    pub sections: Vec<Section>,
}

/// One topic of a report.
#[derive(Default)]
pub struct Section {
    pub title: &'static str,
    /// How to read it.
    pub caption: String,
    /// Notices about these particular results, such as leakage. LaTeX keeps them out of the caption.
    pub notes: Vec<String>,
    pub tables: Vec<Table>,
    /// Groups of further tables under their headings, which HTML shows collapsed and other formats omit.
    pub collapsed: Vec<(String, Vec<Table>)>,
    pub charts: Vec<Chart>,
}

impl Section {
    pub fn new(title: &'static str, caption: impl Into<String>, tables: impl IntoIterator<Item = Table>) -> Section {
        let tables = tables.into_iter().filter(|table| !table.rows.is_empty()).collect();
        Section { title, caption: caption.into(), tables, ..Section::default() }
    }

    /// The caption and the notes as one paragraph.
    pub fn format_caption_with_notes(&self) -> String {
        [std::slice::from_ref(&self.caption), &self.notes[..]].concat().join(" ")
    }

    /// Whether it has nothing to show.
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty() && self.charts.is_empty()
    }
}

/// `7 models on 6 datasets`.
fn title(results: &Results) -> String {
    let models = counted(results.models.len(), "model");
    match (results.transfer_axes(), &results.datasets[..]) {
        (Some([sources, _]), _) => format!("{models} across {}", counted(sources.len(), "dataset")),
        (None, [dataset]) => format!("{models} on {}", dataset.name),
        (None, datasets) => format!("{models} on {}", counted(datasets.len(), "dataset")),
    }
}

/// The main tables. `marks` names the styles for the best score and for those not significantly worse, such as `Bold`.
pub fn scores(board: &Leaderboard, marks: [&str; 2]) -> Section {
    let tables = board.scoreboard();
    let mut caption = vec![board.caption()];
    let is_transfer = board.results.transfer_axes().is_some();
    if is_transfer {
        caption.push("Models are trained on the row's dataset, and tested on the column's.".into());
    }
    if board.lines.len() > 1 {
        let among = if is_transfer { " model for that pair" } else { "" };
        caption.push(format!(
            "{}: best{among}. {}: not significantly worse ({}).",
            marks[0],
            marks[1],
            Leaderboard::TEST
        ));
    }
    if tables.iter().flat_map(|table| table.rows.iter().flatten()).any(|field| field.published.is_some()) {
        caption.push("In brackets: as published by Barnes, Klinger and Schulte im Walde (2017).".into());
    }
    let notes = board.leakage_notes().into_iter().chain(provenance::vectors(board.results)).collect();
    Section { notes, ..Section::new(if is_transfer { "Transfer" } else { "Scores" }, caption.join(" "), tables) }
}

/// Confidence intervals and significance tests.
pub fn statistics(board: &Leaderboard) -> [Section; 2] {
    let intervals = format!(
        "95% intervals of the {} on new rows. They allow for related test rows, and for the variation between runs.",
        board.results.metric
    );
    let rule = if board.results.reproduces_paper() {
        "As in the paper, a win needs p < 0.01 in most runs of a paired randomisation test, with no correction.".into()
    } else {
        format!("The test is the same as for the scores: a {}.", Leaderboard::TEST)
    };
    let wins = format!("The number of test sets on which the row's model beats the column's. {rule}");
    [
        Section::new("Intervals", intervals, board.intervals()),
        Section::new("Significant wins", wins, (board.lines.len() > 1).then(|| board.win_matrix())),
    ]
}

/// The report of an experiment: all sections that apply, with a format's own `figures` after the scores.
pub fn of_results(board: &Leaderboard, marks: [&str; 2], figures: Vec<Section>) -> Document {
    let mut sections = vec![scores(board, marks), provenance::failures(board.results)];
    sections.extend([ordinal::section(board), slices::of_results(board)]);
    sections.extend(figures);
    sections.extend(statistics(board));
    sections.push(confidence::of_results(board));
    sections.extend([mistakes::confusions(board), mistakes::most_confident(board)]);
    sections.extend([provenance::chosen(board.results), provenance::origins(board.results)]);
    sections.retain(|section| !section.is_empty());
    Document { title: title(board.results), headline: board.headline(), sections }
}
