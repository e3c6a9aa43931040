//! Results as CSV: a row for each model and dataset. Scores are between 0 and 1.

use sentsh_io::format::formula;
use sentsh_runtime::{Result, failure};
use sentsh_statistics::Metric;

use crate::experiment::{DatasetInfo, Entry, Results, Standing};

pub fn render(results: &Results) -> Result<String> {
    let mut table = csv::Writer::from_writer(Vec::new());
    let mut needs_header = true;
    for line in results.leaderboard().lines {
        for (entry, dataset) in line.entries.iter().zip(&results.datasets) {
            let record = format_record(&line.model.name, dataset, entry, results.metric);
            if std::mem::take(&mut needs_header) {
                table.write_record(record.iter().map(|(name, _)| name)).map_err(std::io::Error::from)?;
            }
            table
                .write_record(record.iter().map(|(_, value)| formula::escape(value).into_owned()))
                .map_err(std::io::Error::from)?;
        }
    }
    String::from_utf8(table.into_inner().map_err(|error| failure!("{error}"))?).map_err(|error| failure!("{error}"))
}

/// The name and the value of each column.
fn format_record(model: &str, dataset: &DatasetInfo, entry: &Entry, metric: Metric) -> Vec<(&'static str, String)> {
    let number = |value: Option<f64>| value.map(|value| format!("{value:.6}")).unwrap_or_default();
    let cell = entry.cell.as_ref();
    let metrics = cell.map(|cell| cell.metrics());
    let interval = cell.map(|cell| metric.reported_interval(cell.interval(metric)));
    let standing = match entry.standing {
        Standing::Best => "best",
        Standing::Close => "not significantly worse",
        Standing::Behind => "",
    };
    vec![
        ("model", model.into()),
        ("dataset", dataset.name.clone()),
        ("runs", cell.map_or(0, |cell| cell.repeats.len()).to_string()),
        ("accuracy", number(metrics.map(|metrics| metrics.accuracy))),
        ("accuracy_sd", number(cell.and_then(|cell| cell.deviation(Metric::Accuracy)))),
        ("macro_f1", number(metrics.map(|metrics| metrics.macro_f1))),
        ("macro_f1_sd", number(cell.and_then(|cell| cell.deviation(Metric::MacroF1)))),
        ("interval_low", number(interval.map(|[low, _]| low))),
        ("interval_high", number(interval.map(|[_, high]| high))),
        ("standing", standing.into()),
        ("published", number(entry.published)),
        ("baseline", number(Some(metric.reported(dataset.baseline(metric))))),
        ("seconds", number(cell.map(|cell| cell.seconds()))),
        ("error", entry.failure.unwrap_or_default().into()),
        ("macro_recall", number(metrics.map(|metrics| metrics.macro_recall))),
        ("mae", number(metrics.and_then(|metrics| metrics.mae))),
        ("within_one", number(metrics.and_then(|metrics| metrics.within_one))),
        ("quadratic_kappa", number(metrics.and_then(|metrics| metrics.quadratic_kappa))),
        ("calibration_error", number(metrics.and_then(|metrics| metrics.calibration_error))),
    ]
}
