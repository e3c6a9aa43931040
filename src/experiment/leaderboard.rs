//! The table that every report shows: mean scores, significance marks, averages and ranks.

use sentsh_runtime::threads;
use sentsh_statistics::{LEVEL, Metric, holm, mean};

use super::{Cell, DatasetInfo, ModelInfo, Results, published};

/// A summary of results.
pub struct Leaderboard<'a> {
    /// The results. Its datasets are the columns.
    pub results: &'a Results,
    /// One for each model.
    pub lines: Vec<Line<'a>>,
}

/// One model's row.
pub struct Line<'a> {
    /// The model.
    pub model: &'a ModelInfo,
    /// One for each dataset.
    pub entries: Vec<Entry<'a>>,
    /// The mean over the datasets, if no cell is empty.
    pub average: Option<f64>,
    /// The mean of the paper's scores over the same datasets.
    pub published_average: Option<f64>,
    /// Its mean rank over the datasets, if no cell is empty. The best has rank 1, and ties get their average rank.
    pub mean_rank: Option<f64>,
}

/// One cell of the table.
pub struct Entry<'a> {
    /// The runs, if any succeeded.
    pub cell: Option<Cell<'a>>,
    /// Why a run failed, if any did.
    pub failure: Option<&'a str>,
    /// How it compares with the column's best.
    pub standing: Standing,
    /// The paper's accuracy for exactly this model and benchmark, if the table shows accuracy.
    pub published: Option<f64>,
}

/// How a cell compares with the best of its column.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Standing {
    /// It has the highest mean.
    Best,
    /// It is not significantly worse.
    Close,
    /// It is significantly worse, or empty, or the only cell of its column.
    #[default]
    Behind,
}

impl Leaderboard<'_> {
    /// The significance test that decides each [`Standing`], as reports describe it.
    pub const TEST: &'static str = "paired randomisation test at the 5% level, with Holm's correction";

    /// For each pair of models, on how many datasets the first is significantly better than the second. The test is
    /// [`Self::TEST`], or the paper's own test if the results reproduce the paper.
    pub fn wins(&self) -> Vec<Vec<usize>> {
        threads::map(0..self.lines.len(), |model| {
            let mut wins = vec![0; self.lines.len()];
            for dataset in 0..self.results.datasets.len() {
                let column: Vec<_> = self.lines.iter().map(|line| line.entries[dataset].cell.as_ref()).collect();
                for beaten in self.beaten_by(model, &column) {
                    wins[beaten] += 1;
                }
            }
            wins
        })
    }

    /// The cells of a column that are not empty, each with its model's name, from the best to the worst.
    pub fn ranked_cells(&self, column: usize) -> Vec<(&str, &Cell<'_>)> {
        let cells = self.lines.iter().filter_map(|line| Some((&*line.model.name, line.entries[column].cell.as_ref()?)));
        let mut cells: Vec<_> = cells.collect();
        cells.sort_by(|a, b| b.1.mean(self.results.metric).total_cmp(&a.1.mean(self.results.metric)));
        cells
    }

    fn beaten_by(&self, model: usize, column: &[Option<&Cell>]) -> Vec<usize> {
        let metric = self.results.metric;
        if !self.results.reproduces_paper() {
            return significantly_worse(model, column, metric);
        }
        let Some(own) = column[model] else { return Vec::new() };
        let is_beaten = |other: &usize| column[*other].is_some_and(|other| own.beats_by_paper_rule(other, metric));
        (0..column.len()).filter(is_beaten).collect()
    }
}

/// The positions of the cells that are significantly worse than `column[model]`. Holm's correction covers all
/// comparisons of that model in the column.
fn significantly_worse(model: usize, column: &[Option<&Cell>], metric: Metric) -> Vec<usize> {
    let Some(own) = column[model] else { return Vec::new() };
    let others = column.iter().enumerate().filter(|(other, _)| *other != model);
    let test = |cell: &Cell| if cell.mean(metric) < own.mean(metric) { own.p_value(cell, metric) } else { 1.0 };
    let (others, p_values): (Vec<_>, Vec<_>) = others.filter_map(|(other, cell)| Some((other, test((*cell)?)))).unzip();
    let tested = others.into_iter().zip(holm(&p_values, LEVEL));
    tested.filter(|(_, is_significant)| *is_significant).map(|(other, _)| other).collect()
}

impl DatasetInfo {
    /// The score of the best constant prediction on the scored rows.
    pub fn baseline(&self, metric: Metric) -> f64 {
        match metric {
            Metric::Accuracy => self.baseline_accuracy,
            Metric::MacroF1 => self.baseline_macro_f1,
            Metric::MacroRecall => self.baseline_macro_recall.unwrap_or(f64::NAN),
            Metric::Mae => -self.baseline_mae.unwrap_or(f64::NAN),
        }
    }
}

impl Results {
    /// Summarises the runs, and tests each model against the best one of each dataset.
    pub fn leaderboard(&self) -> Leaderboard<'_> {
        let columns = threads::map(&self.datasets, |dataset| self.column(dataset));
        let score = |entry: &Entry| entry.cell.as_ref().map(|cell| cell.mean(self.metric));
        let scores: Vec<Vec<Option<f64>>> = columns.iter().map(|column| column.iter().map(score).collect()).collect();
        let mut columns: Vec<_> = columns.into_iter().map(Vec::into_iter).collect();
        // A mean is `None` if one of its values is missing.
        let mean_of = |values: Option<Vec<f64>>| values.map(mean);
        let mut lines = Vec::new();
        for (row, model) in self.models.iter().enumerate() {
            let entries: Vec<Entry> = columns.iter_mut().filter_map(Iterator::next).collect();
            lines.push(Line {
                model,
                average: mean_of(entries.iter().map(score).collect()),
                published_average: mean_of(entries.iter().map(|entry| entry.published).collect()),
                mean_rank: mean_of(scores.iter().map(|column| rank(row, column)).collect()),
                entries,
            });
        }
        Leaderboard { results: self, lines }
    }

    /// The paper's accuracy for this model and dataset, if it has one and the table shows accuracy.
    fn published_accuracy(&self, model: &ModelInfo, dataset: &DatasetInfo) -> Option<f64> {
        if self.metric != Metric::Accuracy {
            return None;
        }
        published::accuracy(model.published.as_ref()?, dataset.benchmark.as_ref()?)
    }

    fn column<'a>(&'a self, dataset: &'a DatasetInfo) -> Vec<Entry<'a>> {
        let entry = |model: &ModelInfo| Entry {
            cell: self.cell(&model.name, &dataset.name).ok(),
            failure: self.failure(&model.name, &dataset.name).map(|failure| &*failure.error),
            standing: Standing::Behind,
            published: self.published_accuracy(model, dataset),
        };
        let mut entries: Vec<Entry> = self.models.iter().map(entry).collect();
        let cells: Vec<_> = entries.iter().map(|entry| entry.cell.as_ref()).collect();
        let scores = cells.iter().enumerate().filter_map(|(model, cell)| Some((model, (*cell)?.mean(self.metric))));
        let mut scores: Vec<(usize, f64)> = scores.collect();
        scores.sort_by(|a, b| b.1.total_cmp(&a.1));
        if let [(best, best_score), _, ..] = scores[..] {
            let worse = significantly_worse(best, &cells, self.metric);
            for (model, score) in scores.into_iter().filter(|(model, _)| !worse.contains(model)) {
                entries[model].standing = if is_tie(score, best_score) { Standing::Best } else { Standing::Close };
            }
        }
        entries
    }
}

/// The rank of `scores[row]`, where the highest score has rank 1. Tied scores get the average of their ranks.
fn rank(row: usize, scores: &[Option<f64>]) -> Option<f64> {
    let own = scores[row]?;
    let tied_count = scores.iter().flatten().filter(|&&score| is_tie(score, own)).count();
    let higher_count = scores.iter().flatten().filter(|&&score| score > own && !is_tie(score, own)).count();
    Some(higher_count as f64 + (1 + tied_count) as f64 / 2.0)
}

fn is_tie(a: f64, b: f64) -> bool {
    (a - b).abs() < 1e-12
}
