//! The charts of a report: scores by model, dimension and training size, dev accuracy by epoch, and time.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use sentsh_runtime::Digest;
use sentsh_runtime::text::{percent, with_commas};
use sentsh_statistics::{Gap, mean};

use super::chart::{Axis, Chart, Point, Scale, Series, get_axis_position, get_score_axis};
use super::document::Section;
use crate::experiment::{Leaderboard, Line, ModelInfo};

/// The colour of the only model of a report.
pub const SINGLE_COLOUR: usize = 5;
const ERROR_BAR_NOTE: &str = "Error bars are 95% intervals.";

/// Every section of charts. Those that do not apply are empty.
pub fn sections(board: &Leaderboard) -> Vec<Section> {
    let figures = Figures { board, families: families(board) };
    let learning_curves = figures.by_training_size();
    let scores = if learning_curves.is_empty() { figures.by_model() } else { learning_curves };
    vec![scores, figures.by_epoch(), figures.by_time()]
}

/// The rows of the table by family. The position of a family is its colour.
pub fn families<'a>(board: &'a Leaderboard<'a>) -> IndexMap<&'a str, Vec<&'a Line<'a>>> {
    let mut families: IndexMap<&str, Vec<&Line>> = IndexMap::new();
    for line in &board.lines {
        families.entry(family(line.model)).or_default().push(line);
    }
    families
}

/// The colour of a slice: red if it is significantly worse, green if it is better, and otherwise grey.
pub fn gap_colour(gap: Option<Gap>) -> usize {
    match gap {
        Some(Gap::Worse) => 6,
        Some(Gap::Better) => 2,
        None => 0,
    }
}

/// A model's name without the dimension of its vectors. The family of `LSTM 300` is `LSTM`.
fn family(model: &ModelInfo) -> &str {
    let stem = model.dim.and_then(|dim| model.name.strip_suffix(&dim.to_string())?.strip_suffix([' ', '-']));
    stem.unwrap_or(&model.name)
}

fn section(title: &'static str, caption: String, mut charts: Vec<Chart>) -> Section {
    charts.retain(|chart| !chart.is_empty());
    Section { charts, ..Section::new(title, caption, []) }
}

struct Figures<'a> {
    board: &'a Leaderboard<'a>,
    /// The models that differ only in their dimension. They share a colour.
    families: IndexMap<&'a str, Vec<&'a Line<'a>>>,
}

impl Figures<'_> {
    fn score_axis(&self) -> Axis {
        get_score_axis(self.board.results.metric)
    }

    /// A series for each model, in its family's colour.
    fn series_by_model(&self, points: impl Fn(&Line) -> Vec<Point>) -> Vec<Series> {
        let mut series = Vec::new();
        for (colour, (name, lines)) in self.families.iter().enumerate() {
            for line in lines {
                series.push(Series { name: (*name).into(), colour, points: points(line) });
            }
        }
        series
    }

    /// A cell's score with its interval. `position` maps a plotted score to its x and y values.
    fn score_point(&self, line: &Line, column: usize, position: impl Fn(f64) -> [f64; 2]) -> Option<Point> {
        let cell = line.entries[column].cell.as_ref()?;
        let metric = self.board.results.metric;
        Some(Point::of_score(&line.model.name, metric, cell.mean(metric), cell.interval(metric), position))
    }

    /// A horizontal offset for the model's family, from -0.5 to 0.5, so that error bars do not overlap.
    fn offset(&self, model: &ModelInfo) -> f64 {
        let index = self.families.get_index_of(family(model)).unwrap_or(0);
        (index as f64 + 0.5) / self.families.len() as f64 - 0.5
    }

    fn by_model(&self) -> Section {
        let results = self.board.results;
        if results.transfer_axes().is_some() || results.models.len() < 2 {
            return Section::default();
        }
        let caption = format!("Each model's {}. {ERROR_BAR_NOTE}", results.metric);
        let columns = 0..results.datasets.len();
        if self.families.values().any(|lines| lines.len() > 1) {
            section("By dimension", caption, columns.map(|column| self.dimension_chart(column)).collect())
        } else {
            section("By model", caption, columns.map(|column| self.model_chart(column)).collect())
        }
    }

    fn model_chart(&self, column: usize) -> Chart {
        let results = self.board.results;
        let names: Vec<String> = results.models.iter().map(|model| model.name.clone()).collect();
        let series = self.series_by_model(|line| {
            let row = names.iter().position(|name| *name == line.model.name).unwrap_or(0);
            self.score_point(line, column, |score| [score, row as f64]).into_iter().collect()
        });
        let y = Axis(String::new(), Scale::Named(names));
        Chart { title: results.datasets[column].name.clone(), x: self.score_axis(), y, series }
    }

    fn dimension_chart(&self, column: usize) -> Chart {
        let dims: BTreeSet<_> = self.board.lines.iter().map(|line| line.model.dim).collect();
        let mut series = Vec::new();
        for (colour, (name, lines)) in self.families.iter().enumerate() {
            let mut points = Vec::new();
            for line in lines {
                let category = dims.range(..line.model.dim).count();
                let x = category as f64 + 0.6 * self.offset(line.model);
                points.extend(self.score_point(line, column, |score| [x, score]));
            }
            points.sort_by(|a, b| a.at[0].total_cmp(&b.at[0]));
            series.push(Series { name: (*name).into(), colour, points });
        }
        let names = dims.iter().map(|dim| dim.map_or("none".into(), |dim| dim.to_string())).collect();
        Chart {
            title: self.board.results.datasets[column].name.clone(),
            x: Axis("dimension of the vectors".into(), Scale::Named(names)),
            y: self.score_axis(),
            series,
        }
    }

    /// Learning curves: a chart for each test split that was scored after training on different numbers of rows.
    fn by_training_size(&self) -> Section {
        let datasets = &self.board.results.datasets;
        let training_rows = |column: usize| datasets[column].sizes[0];
        let mut columns_by_test_split: IndexMap<Digest, Vec<usize>> = IndexMap::new();
        for (column, dataset) in datasets.iter().enumerate() {
            let Some(test_hash) = dataset.test_hash else { continue };
            if dataset.transfer.is_none() && training_rows(column) > 0 {
                columns_by_test_split.entry(test_hash).or_default().push(column);
            }
        }
        let mut charts = Vec::new();
        for mut columns in columns_by_test_split.into_values() {
            columns.sort_by_key(|&column| training_rows(column));
            let largest = columns[columns.len() - 1];
            if training_rows(columns[0]) < training_rows(largest) {
                charts.push(Chart {
                    title: datasets[largest].name.clone(),
                    x: Axis("training rows".into(), Scale::Logarithmic),
                    y: self.score_axis(),
                    series: self.series_by_model(|line| self.learning_curve(line, &columns)),
                });
            }
        }
        let caption = format!("Scores on the same test rows, by the number of training rows. {ERROR_BAR_NOTE}");
        section("By training size", caption, charts)
    }

    fn learning_curve(&self, line: &Line, columns: &[usize]) -> Vec<Point> {
        // The x axis is logarithmic, so the offset is a factor.
        let offset_factor = 1.0 + 0.12 * self.offset(line.model);
        let mut points = Vec::new();
        for &column in columns {
            let rows = self.board.results.datasets[column].sizes[0];
            if let Some(mut point) = self.score_point(line, column, |score| [rows as f64 * offset_factor, score]) {
                point.tooltip += &format!(", from {} rows", with_commas(rows));
                points.push(point);
            }
        }
        points
    }

    fn by_epoch(&self) -> Section {
        let mut charts = Vec::new();
        for (name, column) in self.board.results.training_sets() {
            charts.push(Chart {
                title: name.into(),
                x: Axis("epoch".into(), Scale::Count),
                y: Axis("dev accuracy, %".into(), Scale::Linear),
                series: self.series_by_model(|line| dev_accuracy_curve(line, column)),
            });
        }
        let caption = "Accuracy on the dev (validation) split in each network's first run. The best epoch is kept.";
        section("By epoch", caption.into(), charts)
    }

    fn by_time(&self) -> Section {
        let metric = self.board.results.metric;
        let series = self.series_by_model(|line| {
            let seconds = mean(line.entries.iter().flat_map(|entry| &entry.cell).map(|cell| cell.seconds()));
            let Some(score) = line.average.filter(|_| seconds > 0.0) else { return Vec::new() };
            let tooltip = format!("{}: {} in {seconds:.2} s", line.model.name, metric.number(score));
            vec![Point::new([seconds, get_axis_position(metric, score)], tooltip)]
        });
        let timed_models = series.iter().filter(|series| !series.points.is_empty()).count();
        if timed_models < 2 {
            return Section::default();
        }
        let x = Axis("seconds to train".into(), Scale::Logarithmic);
        let chart = Chart { title: String::new(), x, y: self.score_axis(), series };
        let caption = "The score against the time of one run, both as means over the test sets. \
                       The time does not include training word vectors or candidates that were not selected.";
        section("Time", caption.into(), vec![chart])
    }
}

/// The dev accuracy after each epoch of the cell's first run.
fn dev_accuracy_curve(line: &Line, column: usize) -> Vec<Point> {
    let Some(cell) = &line.entries[column].cell else { return Vec::new() };
    let mut points = Vec::new();
    for epoch in &cell.runs[0].history {
        if let Some(accuracy) = epoch.dev_accuracy {
            let tooltip = format!("{}: {} in epoch {}", line.model.name, percent(accuracy), epoch.epoch);
            points.push(Point::new([epoch.epoch as f64, 100.0 * accuracy], tooltip));
        }
    }
    points
}
