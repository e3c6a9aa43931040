//! What models get wrong: confusion matrices, and the most confident mistakes.

use std::cmp::Reverse;

use sentsh_models::Prediction;
use sentsh_runtime::text::{excerpt, percent, with_commas};
use sentsh_statistics::Confusion;

use super::document::Section;
use super::table::{Field, Kind, Table, row};
use crate::experiment::{Cell, Leaderboard};

/// With more labels than this, a list of the most common confusions replaces the matrix.
const MAX_MATRIX_LABELS: usize = 10;
const CONFUSIONS_SHOWN: usize = 10;
/// The tables of any further datasets are all collapsed.
const MAX_EXPANDED_TABLES: usize = 9;
const MISTAKES_SHOWN: usize = 5;

pub fn confusions(board: &Leaderboard) -> Section {
    let mut caption = String::from(
        "Test rows by true label (down) and predicted label (across), in the first run of each dataset's best model.",
    );
    if board.results.datasets.iter().any(|dataset| dataset.labels.len() > MAX_MATRIX_LABELS) {
        caption += &format!(" With more than {MAX_MATRIX_LABELS} labels, only the most common confusions are listed.");
    }
    with_table_for_each_cell(board, Section::new("Confusion", caption, []), |cell| {
        confusion_table(&cell.repeats[0].labels, &cell.repeats[0].confusion)
    })
}

/// The matrix, or with many labels the most common confusions.
pub fn confusion_table(labels: &[String], confusion: &Confusion) -> Table {
    if labels.len() <= MAX_MATRIX_LABELS {
        confusion_matrix(labels, confusion)
    } else {
        most_common_confusions(labels, confusion)
    }
}

pub fn most_confident(board: &Leaderboard) -> Section {
    let caption = "The most confident wrong predictions of each dataset's best model, in its first run. \
                   They often show a wrong label in the data.";
    with_table_for_each_cell(board, Section::new("Confident mistakes", caption, []), |cell| {
        // With cross-validation, the first seed has a run for each fold.
        let runs_of_first_seed = cell.runs.iter().filter(|run| run.seed == cell.runs[0].seed);
        let mut mistakes: Vec<_> = runs_of_first_seed.flat_map(|run| &run.mistakes).collect();
        mistakes.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        mistake_table(mistakes.into_iter().take(MISTAKES_SHOWN))
    })
}

pub fn mistake_table<'a>(mistakes: impl Iterator<Item = &'a Prediction>) -> Table {
    let rows = mistakes.map(|mistake| {
        vec![
            Field::new(Kind::Prose, excerpt(&mistake.text, 300)),
            Field::short(&mistake.label),
            Field::short(&mistake.predicted),
            Field::number(format!("{}%", percent(mistake.confidence.into()))),
        ]
    });
    Table::new(["text", "label", "predicted", "confidence"], rows)
}

/// Adds a table for every cell to `section`. That of each dataset's best model is shown, and the others are collapsed.
fn with_table_for_each_cell(board: &Leaderboard, mut section: Section, table: impl Fn(&Cell) -> Table) -> Section {
    for (column, dataset) in board.results.datasets.iter().enumerate() {
        let cells = board.ranked_cells(column).into_iter();
        let mut tables: Vec<Table> =
            cells.map(|(model, cell)| table(cell).titled(format!("{model} on {}", dataset.name))).collect();
        tables.retain(|table| !table.rows.is_empty());
        if !tables.is_empty() && section.tables.len() < MAX_EXPANDED_TABLES {
            section.tables.push(tables.remove(0));
        }
        if !tables.is_empty() {
            section.collapsed.push((format!("More on {}", dataset.name), tables));
        }
    }
    section
}

fn confusion_matrix(labels: &[String], confusion: &Confusion) -> Table {
    let rows = labels.iter().zip(&confusion.0).map(|(label, counts)| {
        let support = counts.iter().sum::<usize>().max(1) as f64;
        row(label, counts.iter().map(|&count| Field::number(with_commas(count)).shaded(count as f64 / support)))
    });
    Table::new([""].into_iter().chain(labels.iter().map(String::as_str)), rows)
}

fn most_common_confusions(labels: &[String], confusion: &Confusion) -> Table {
    let mut confusions =
        Vec::from_iter(confusion.entries().filter(|&(gold, predicted, count)| gold != predicted && count > 0));
    confusions.sort_by_key(|&(_, _, count)| Reverse(count));
    let rows = confusions.into_iter().take(CONFUSIONS_SHOWN).map(|(gold, predicted, count)| {
        row(&labels[gold], [Field::short(&labels[predicted]), Field::number(with_commas(count))])
    });
    Table::new(["label", "predicted", "rows"], rows)
}
