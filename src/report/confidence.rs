//! Calibration and review in reports: the calibration error, the reliability chart, and accuracy by the share kept.

use sentsh_models::Scores;
use sentsh_runtime::text::{counted, percent, with_commas};
use sentsh_statistics::{Bin, Coverage, Metric, Reliability};

use super::chart::{Axis, Chart, Point, REFERENCE_COLOUR, Scale, Series};
use super::document::Section;
use super::figures;
use super::table::{Field, Table, row};
use crate::experiment::Leaderboard;

/// A bin with fewer rows has an accuracy that is mostly chance, so the chart leaves it out.
const MIN_ROWS_IN_CHART: usize = 10;
/// The positions in [`Reliability::coverage`] that the table of an experiment shows.
const SHOWN_SHARES: [(usize, &str); 3] = [(1, "surest 20%"), (4, "surest 50%"), (7, "surest 80%")];

const CAPTION: &str = "A model is well calibrated if, of the predictions with a confidence of 80%, about 80% are \
    correct: its line then follows the dashed one. The calibration error is the mean gap, in percentage points. Chance \
    alone gives a few points on a small test set. The other chart shows the accuracy if only the surest predictions are \
    kept.";

/// One model's line in the charts.
struct Curve<'a> {
    name: &'a str,
    /// The name and the colour of its entry in the legend.
    legend: (&'a str, usize),
    reliability: Reliability,
}

impl Curve<'_> {
    fn series(&self, points: impl Iterator<Item = Point>) -> Series {
        Series { name: self.legend.0.into(), colour: self.legend.1, points: points.collect() }
    }

    fn reliability_series(&self) -> Series {
        let point = |bin: &Bin| {
            let tooltip = format!("{}: {}% of {} correct", self.name, percent(bin.accuracy), counted(bin.rows, "row"));
            Point::new([100.0 * bin.confidence, 100.0 * bin.accuracy], tooltip)
        };
        self.series(self.reliability.bins.iter().filter(|bin| bin.rows >= MIN_ROWS_IN_CHART).map(point))
    }

    fn coverage_series(&self) -> Series {
        let point = |Coverage { confidence, share, accuracy }: &Coverage| {
            let tooltip = format!("{}: {}% correct from confidence {confidence:.2}", self.name, percent(*accuracy));
            Point::new([100.0 * share, 100.0 * accuracy], tooltip)
        };
        self.series(self.reliability.coverage.iter().map(point))
    }
}

/// The reliability chart and the chart of accuracy by the share kept, if they have something to show.
fn charts(title: &str, curves: &[Curve]) -> Vec<Chart> {
    let chart = |what: &str, x_title: &str, series: Vec<Series>| Chart {
        title: if title.is_empty() { what.into() } else { format!("{title}: {}", what.to_lowercase()) },
        x: Axis(x_title.into(), Scale::Linear),
        y: super::chart::get_score_axis(Metric::Accuracy),
        series,
    };
    let mut series: Vec<Series> = curves.iter().map(Curve::reliability_series).collect();
    let lowest = series.iter().flat_map(|series| &series.points).map(|point| point.at[0]).reduce(f64::min);
    if let Some(lowest) = lowest {
        let points = [lowest, 100.0].map(|end| Point::new([end, end], String::new())).into();
        series.insert(0, Series { name: "perfect calibration".into(), colour: REFERENCE_COLOUR, points });
    }
    let reliability = chart("Reliability", "confidence, %", series);
    let coverage =
        chart("Accuracy of the surest rows", "rows kept, %", curves.iter().map(Curve::coverage_series).collect());
    [reliability, coverage].into_iter().filter(|chart| !chart.is_empty()).collect()
}

/// The section of an experiment. It shows the first run of each model.
pub fn of_results(board: &Leaderboard) -> Section {
    let families = figures::families(board);
    let mut all_charts = Vec::new();
    let mut tables = Vec::new();
    let mut has_uncalibrated = false;
    // A transfer experiment would have two charts for every pair of datasets, so it gets only the tables.
    for (column, dataset) in board.results.datasets.iter().enumerate() {
        let mut curves = Vec::new();
        for (colour, (family, lines)) in families.iter().enumerate() {
            for line in lines {
                let Some(cell) = &line.entries[column].cell else { continue };
                let Some(reliability) = cell.reliability(&cell.repeats[0]) else { continue };
                has_uncalibrated |= cell.runs[0].dev_score.is_none();
                curves.push(Curve { name: &line.model.name, legend: (family, colour), reliability });
            }
        }
        if dataset.transfer.is_none() {
            all_charts.extend(charts(&dataset.name, &curves));
        }
        let rows = curves.iter().map(|curve| {
            let accuracies = SHOWN_SHARES.map(|(position, _)| curve.reliability.coverage[position].accuracy);
            row(curve.name, [curve.reliability.error].into_iter().chain(accuracies).map(percent).map(Field::number))
        });
        let header = [&dataset.name, "calibration error"].into_iter().chain(SHOWN_SHARES.map(|(_, name)| name));
        tables.push(Table::new(header, rows));
    }
    let mut caption =
        format!("{CAPTION} So do the last columns of the table. The figures are from each model's first run.");
    if has_uncalibrated {
        caption += " Models that were trained with no dev split are not calibrated.";
    }
    Section { charts: all_charts, ..Section::new("Confidence", caption, tables) }
}

/// The section of one classifier.
pub fn of_scores(scores: &Scores) -> Section {
    let name = scores.classifier.name();
    let curve = Curve { name, legend: (name, figures::SINGLE_COLOUR), reliability: scores.reliability() };
    let share = |fraction: f64| Field::number(percent(fraction) + "%");
    let Reliability { bins, coverage, .. } = &curve.reliability;
    let bins =
        bins.iter().map(|bin| vec![share(bin.confidence), share(bin.accuracy), Field::number(with_commas(bin.rows))]);
    let coverage =
        coverage.iter().map(|kept| vec![share(kept.share), share(kept.accuracy), share(kept.confidence.into())]);
    let tables = [
        Table::new(["mean confidence", "accuracy", "rows"], bins).titled("By confidence"),
        Table::new(["rows kept", "accuracy", "lowest confidence"], coverage).titled("By share kept"),
    ];
    let section = Section::new("Confidence", format!("{} {CAPTION}", calibration_sentence(scores)), tables);
    Section { charts: charts("", &[curve]), ..section }
}

/// How far the confidences are from the accuracy.
pub fn calibration_sentence(scores: &Scores) -> String {
    let error = percent(scores.reliability().error);
    let mut sentence =
        format!("On average, a confidence is {error} points from the real accuracy (the calibration error).");
    if scores.classifier.calibration().is_none() {
        sentence += " This classifier is not calibrated.";
    }
    sentence
}

/// What the threshold does to the scored rows, if the classifier has one.
pub fn review_sentences(scores: &Scores) -> Option<String> {
    let threshold = scores.classifier.threshold()?;
    let kept = threshold.confidence.and_then(|_| scores.kept());
    Some(kept.map_or(threshold.to_string(), |kept| format!("{threshold}\n{kept}")))
}
