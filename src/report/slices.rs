//! The scores of slices, in the terminal and in reports.

use sentsh_runtime::text::{MAX_LINES, excerpt};
use sentsh_statistics::Breakdown;

use super::chart::{Axis, Chart, Point, Scale, Series, get_score_axis};
use super::document::Section;
use super::figures;
use super::table::{Field, Kind, Table};
use crate::experiment::Leaderboard;

const CAPTION: &str = "The score on each group of rows, worst first, with its 95% interval. A group is marked as worse \
    or better only if chance does not explain its gap from all rows (randomisation test at the 5% level, with Holm's \
    correction).";

fn build_table(breakdown: &Breakdown) -> Table {
    let [header, rows @ .., footer] = &breakdown.format_cells(usize::MAX)[..] else { unreachable!() };
    let kinds = [Kind::Short, Kind::Number, Kind::Number, Kind::Short, Kind::Short];
    let to_fields = |cells: &[String; 5]| kinds.iter().zip(cells).map(|(&kind, cell)| Field::new(kind, cell)).collect();
    Table::new(header, rows.iter().map(to_fields)).with_footer(to_fields(footer))
}

fn build_chart(breakdown: &Breakdown, title: &str) -> Chart {
    let metric = breakdown.metric;
    let shown = &breakdown.slices[..breakdown.slices.len().min(MAX_LINES)];
    let series = shown.iter().enumerate().map(|(position, slice)| {
        let point = Point::of_score(&slice.name, metric, slice.score, slice.interval, |score| [score, position as f64]);
        Series { name: slice.name.clone(), colour: figures::gap_colour(slice.gap), points: vec![point] }
    });
    let y = Axis(String::new(), Scale::Named(shown.iter().map(|slice| slice.name.clone()).collect()));
    Chart { title: title.into(), x: get_score_axis(metric), y, series: series.collect() }
}

/// A section with a chart and a table for each breakdown, under its title.
pub fn section(breakdowns: &[(String, Breakdown)]) -> Section {
    let tables = breakdowns.iter().map(|(title, breakdown)| build_table(breakdown).titled(title));
    let charts = breakdowns.iter().map(|(title, breakdown)| build_chart(breakdown, title)).collect();
    Section { charts, ..Section::new("Where it fails", CAPTION, tables) }
}

/// A breakdown for each way in which the rows of `column` are sliced, for its `count` best models.
fn of_best_models<'a>(board: &'a Leaderboard, column: usize, count: usize) -> Vec<Vec<(&'a str, Breakdown)>> {
    let metric = board.results.metric;
    let cells = board.ranked_cells(column);
    let slicings = board.results.datasets[column].slicings.iter();
    slicings
        .map(|slicing| cells.iter().take(count).map(|(name, cell)| (*name, cell.by(metric, slicing))).collect())
        .collect()
}

/// The section of an experiment: each dataset's best model in the open, and the others collapsed.
pub fn of_results(board: &Leaderboard) -> Section {
    let mut best = Vec::new();
    let mut collapsed = Vec::new();
    for (column, dataset) in board.results.datasets.iter().enumerate() {
        let mut others = Vec::new();
        for of_models in of_best_models(board, column, usize::MAX) {
            let mut titled =
                of_models.into_iter().map(|(model, it)| (format!("{model} on {}, by {}", dataset.name, it.by), it));
            best.extend(titled.next());
            others.extend(titled.map(|(title, breakdown)| build_table(&breakdown).titled(title)));
        }
        if !others.is_empty() {
            collapsed.push((format!("More on {}", dataset.name), others));
        }
    }
    Section { collapsed, ..section(&best) }
}

/// The breakdowns of each dataset's best model, as paragraphs for the terminal.
pub fn paragraphs(board: &Leaderboard) -> Vec<String> {
    let mut paragraphs = Vec::new();
    for (column, dataset) in board.results.datasets.iter().enumerate() {
        for (model, breakdown) in of_best_models(board, column, 1).into_iter().flatten() {
            paragraphs.push(format!("{} on {}: {breakdown}", excerpt(model, 60), excerpt(&dataset.name, 60)));
        }
    }
    paragraphs
}
