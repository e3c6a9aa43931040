//! One model on one dataset: its runs, taken together.

use sentsh_data::Slicing;
use sentsh_runtime::error::unknown;
use sentsh_runtime::{Error, Result, bail};
use sentsh_statistics::{
    Assessment, Breakdown, Confusion, Metric, Metrics, Reliability, TestRows, compute_interval, mean,
    randomisation_test, variance,
};

use super::{Contrast, DatasetInfo, Results, Run};

/// The paper's threshold: two models differ if most runs give a smaller p-value.
const PAPER_LEVEL: f64 = 0.01;

/// The runs of one model on one dataset.
#[derive(Debug, Clone)]
pub struct Cell<'a> {
    /// The rows that were scored.
    pub rows: TestRows<'a>,
    /// One for each seed.
    pub repeats: Vec<Repeat<'a>>,
    /// All its runs.
    pub runs: Vec<&'a Run>,
    pub(super) dataset: &'a DatasetInfo,
}

/// The predictions of one seed. With folds, those of all folds together.
#[derive(Debug, Clone)]
pub struct Repeat<'a> {
    /// The predicted label of each test row.
    pub predictions: Vec<&'a str>,
    /// The confidence of each prediction. It is empty for another system's predictions and for results of format 1.
    pub confidences: Vec<f32>,
    /// The labels that are true or predicted, in the order of `confusion`.
    pub labels: Vec<String>,
    /// The confusion matrix.
    pub confusion: Confusion,
}

impl Cell<'_> {
    /// The score of each seed.
    pub fn scores(&self, metric: Metric) -> Vec<f64> {
        self.repeats.iter().map(|repeat| metric.of(&repeat.confusion)).collect()
    }

    /// The mean score over the seeds.
    pub fn mean(&self, metric: Metric) -> f64 {
        mean(self.scores(metric))
    }

    /// The mean of every metric over the seeds.
    pub fn metrics(&self) -> Metrics {
        let metrics = |repeat: &Repeat| {
            Metrics::new(&repeat.labels, &repeat.confusion, self.rows.scale.as_ref(), self.reliability(repeat).as_ref())
        };
        Metrics::mean(&self.repeats.iter().map(metrics).collect::<Vec<_>>())
    }

    /// The accuracy by confidence for one seed, if its predictions have confidences.
    pub fn reliability(&self, repeat: &Repeat) -> Option<Reliability> {
        let is_correct = repeat.predictions.iter().zip(&self.rows.gold).map(|(predicted, gold)| predicted == gold);
        let has_confidences = repeat.confidences.len() == self.rows.gold.len();
        has_confidences.then(|| Reliability::new(repeat.confidences.iter().copied().zip(is_correct)))
    }

    /// The sample standard deviation over the seeds, if there are several.
    pub fn deviation(&self, metric: Metric) -> Option<f64> {
        variance(&self.scores(metric)).map(f64::sqrt)
    }

    /// The 95% interval of the mean score.
    pub fn interval(&self, metric: Metric) -> [f64; 2] {
        compute_interval(metric, &self.rows, &self.get_predictions())
    }

    /// The mean score with its interval, beside the majority baseline.
    pub fn assess(&self, metric: Metric) -> Assessment {
        Assessment::new(metric, &self.rows, &self.get_predictions(), &self.dataset.near_copies)
    }

    /// The mean score over the seeds on each slice.
    pub fn by(&self, metric: Metric, slicing: &Slicing) -> Breakdown {
        let Slicing { by, names, of_rows, overlaps } = slicing;
        Breakdown::new(metric, &self.rows, &self.get_predictions(), by, names, of_rows, overlaps)
    }

    /// The predictions of each seed.
    pub(super) fn get_predictions(&self) -> Vec<&[&str]> {
        self.repeats.iter().map(|repeat| &repeat.predictions[..]).collect()
    }

    /// The mean time that training took.
    pub fn seconds(&self) -> f64 {
        mean(self.runs.iter().map(|run| run.seconds))
    }

    /// How many test texts a second were predicted. Another system's predictions have no speed.
    pub fn texts_per_second(&self) -> Option<f64> {
        let seconds: f64 = self.runs.iter().map(|run| run.predict_seconds).sum();
        (seconds > 0.0).then(|| (self.rows.gold.len() * self.repeats.len()) as f64 / seconds)
    }

    /// The p-values of run i against the other's run i, each computed when it is read. A model with fewer runs
    /// repeats them.
    fn p_values(&self, other: &Cell, metric: Metric) -> impl ExactSizeIterator<Item = f64> {
        (0..self.repeats.len().max(other.repeats.len())).map(move |run| {
            let a = &self.repeats[run % self.repeats.len()];
            let b = &other.repeats[run % other.repeats.len()];
            randomisation_test(metric, &self.rows, &a.predictions, &b.predictions)
        })
    }

    /// The median over the runs of the p-value of the difference from `other`. In a learning curve, where each run has
    /// other training rows, it is that of a [`Contrast`], which includes their variation.
    pub fn p_value(&self, other: &Cell, metric: Metric) -> f64 {
        if self.dataset.is_resampled {
            return Contrast::new(metric, &[(self, 1.0), (other, -1.0)]).p;
        }
        let mut values: Vec<f64> = self.p_values(other, metric).collect();
        values.sort_by(f64::total_cmp);
        (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
    }

    /// Whether this cell is better than `other` by the paper's rule: most runs give p < 0.01.
    pub(super) fn beats_by_paper_rule(&self, other: &Cell, metric: Metric) -> bool {
        if self.mean(metric) <= other.mean(metric) {
            return false;
        }
        let p_values = self.p_values(other, metric);
        let runs = p_values.len();
        let mut significant = 0;
        // A large table has thousands of pairs, so the tests stop once the majority is decided.
        for (index, p) in p_values.enumerate() {
            significant += usize::from(p < PAPER_LEVEL);
            let not_significant = index + 1 - significant;
            if 2 * significant > runs || 2 * not_significant >= runs {
                break;
            }
        }
        2 * significant > runs
    }
}

impl Results {
    /// The cell of a model and a dataset. It is an error if the cell has no runs.
    pub fn cell(&self, model: &str, dataset: &str) -> Result<Cell<'_>> {
        let model = &self.model(model)?.name;
        let dataset = self.dataset(dataset)?;
        let rows = dataset.get_test_rows();
        let mut runs: Vec<&Run> = self.runs_of(model, &dataset.name).collect();
        runs.sort_by_key(|run| (run.seed, run.fold));
        let mut repeats = Vec::new();
        for folds in runs.chunk_by(|a, b| a.seed == b.seed) {
            let predictions: Vec<&str> = folds.iter().flat_map(|&run| &run.predictions).map(String::as_str).collect();
            if predictions.len() == rows.gold.len() {
                let (labels, confusion) = rows.confusion(&predictions);
                let confidences = folds.iter().flat_map(|run| &run.confidences).copied().collect();
                repeats.push(Repeat { predictions, confidences, labels, confusion });
            }
        }
        if !repeats.is_empty() {
            return Ok(Cell { rows, repeats, runs, dataset });
        }
        match self.failure(model, &dataset.name) {
            Some(failure) => bail!("{model} failed on {}: {}", dataset.name, failure.error),
            // A script that reads another shard's cell has done all that this shard can do.
            None if self.is_shard() => Err(Error::Finished),
            None => bail!("{model} was not run on {}", dataset.name),
        }
    }

    /// A model's score on each slice of a dataset. `by` must have been given to `compare` as an option.
    pub fn by(&self, model: &str, dataset: &str, by: &str) -> Result<Breakdown> {
        let slicings = &self.dataset(dataset)?.slicings;
        if slicings.is_empty() {
            bail!("these results have no slices. Give `compare` the option #{{ by: {by:?} }}");
        }
        let slicing = slicings.iter().find(|slicing| slicing.by.to_lowercase() == by.to_lowercase());
        let slicing = slicing.ok_or_else(|| unknown("column", by, slicings.iter().map(|slicing| &slicing.by)))?;
        Ok(self.cell(model, dataset)?.by(self.metric, slicing))
    }
}
