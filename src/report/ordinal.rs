//! The metrics of ordered labels in reports.

use sentsh_statistics::{ORDINAL_METRIC_NAMES, has_ordinal_metrics};

use super::document::Section;
use super::table::{Field, Table, row};
use crate::experiment::Leaderboard;

pub const LEGEND: &str = "MAE (mean absolute error) is the mean distance between the predicted and the true rating. \
    Within one is the share of rows that are at most one step from the true rating. Quadratic kappa is 1 for perfect \
    predictions and 0 for chance.";

/// A table for each dataset that has graded labels, with the lowest error first.
pub fn section(board: &Leaderboard) -> Section {
    let mut tables = Vec::new();
    for (column, dataset) in board.results.datasets.iter().enumerate() {
        if has_ordinal_metrics(dataset.scale().as_ref(), board.results.metric) {
            let cells = board.ranked_cells(column).into_iter();
            let mut models: Vec<_> = cells.map(|(name, cell)| (name, cell.metrics())).collect();
            models.sort_by(|a, b| a.1.mae.unwrap_or(0.0).total_cmp(&b.1.mae.unwrap_or(0.0)));
            let rows =
                models.iter().map(|(name, metrics)| row(name, metrics.format_ordinal_values().map(Field::number)));
            tables.push(Table::new([dataset.name.as_str()].into_iter().chain(ORDINAL_METRIC_NAMES), rows));
        }
    }
    Section::new("Ordered labels", LEGEND, tables)
}
