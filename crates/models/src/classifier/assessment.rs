//! How far a classifier's scores can be trusted: their intervals, their slices, and the rows that need no review.

use sentsh_data::Slicing;
use sentsh_runtime::text::{counted, with_commas};
use sentsh_runtime::{Result, ensure};
use sentsh_statistics::{Assessment, Breakdown, Metric, Overlap, TestRows};
use serde::Serialize;

use crate::Scores;

/// A limit is not met by fewer groups than this, if they are left over from more rows that could not be scored.
const MIN_REMAINING_GROUP_COUNT: usize = 30;

/// The rows that a classifier does not mark for review.
#[derive(Debug, Clone, Serialize)]
pub struct Kept {
    /// How many there are.
    pub rows: usize,
    /// Their share of the scored rows.
    pub share: f64,
    /// The fraction of them that are correct, if there are any.
    pub accuracy: Option<f64>,
    /// Its 95% interval.
    pub interval: Option<[f64; 2]>,
}

impl Scores {
    /// Calls `measure` with the scored rows, and with their predictions as the only run.
    fn measure<R>(&self, measure: impl FnOnce(&TestRows, &[&[&str]]) -> R) -> R {
        let groups = if self.is_benchmark { None } else { self.split.find_groups() };
        let rows = TestRows {
            gold: self.split.labels(),
            groups: groups.as_deref(),
            scale: self.scale.clone(),
            is_cross_validated: self.fold_count.is_some(),
        };
        measure(&rows, &[&Vec::from_iter(self.rows.iter().map(|row| row.predicted.as_str()))])
    }

    /// The interval of the score, and the comparison with the majority baseline.
    pub fn assess(&self, metric: Metric) -> Assessment {
        self.measure(|rows, runs| Assessment::new(metric, rows, runs, &self.near_copies))
    }

    /// The value of [`Assessment::groups`], without the rest of the assessment.
    #[doc(hidden)]
    pub fn count_groups(&self) -> usize {
        self.measure(|rows, _| rows.count_groups())
    }

    /// The same for [`Assessment::overlap`], in the metric of its options.
    #[doc(hidden)]
    pub fn find_overlap(&self) -> Option<Overlap> {
        self.measure(|rows, runs| Overlap::find(self.options.metric, rows, runs, &self.near_copies))
    }

    /// The rows that need no review, if the classifier was trained with a target accuracy.
    pub fn kept(&self) -> Option<Kept> {
        self.classifier.threshold()?;
        let review = self.review();
        let kept: Vec<usize> = (0..review.len()).filter(|&row| !review[row]).collect();
        let assessment = self.measure(|rows, runs| Assessment::of_subset(Metric::Accuracy, rows, runs, &kept));
        Some(Kept {
            rows: kept.len(),
            share: kept.len() as f64 / review.len() as f64,
            accuracy: assessment.as_ref().map(|it| it.score),
            interval: assessment.map(|it| it.interval),
        })
    }

    /// Fails if the score is below `limit`, or for the mean absolute error if the error is above it. Near-copies of
    /// training rows do not count if they change the score. It also fails if too few other rows are left.
    pub fn require(&self, limit: f64) -> Result<()> {
        let metric = self.options.metric;
        metric.check_limit(limit)?;
        let (score, row_count, group_count) = match self.find_overlap() {
            Some(overlap) => overlap.other_rows.map_or((f64::NAN, 0, 0), |it| (it.score, it.rows, it.groups)),
            None => (metric.reported(metric.of(&self.confusion)), self.rows.len(), self.count_groups()),
        };
        let copy_count = self.left_out + self.rows.len() - row_count;
        ensure!(
            group_count >= MIN_REMAINING_GROUP_COUNT || copy_count <= row_count,
            "the limit cannot be checked: {} of {} are copies or near-copies of training rows, and fewer than \
             {MIN_REMAINING_GROUP_COUNT} independent rows are left. Use other labelled rows",
            with_commas(copy_count),
            counted(copy_count + row_count, "row")
        );
        let shown = (score * 1e6).round() / 1e6;
        // The tolerance lets a score pass that equals the limit but was rounded differently.
        if metric == Metric::Mae {
            ensure!(score <= limit + 1e-12, "the {metric} is {shown}, which is above the maximum of {limit}");
        } else {
            ensure!(score >= limit - 1e-12, "the {metric} is {shown}, which is below the minimum of {limit}");
        }
        Ok(())
    }

    /// The score on each slice of the rows. `by` is a column, `COLUMN:split=SEPARATOR` for a column of tags, or
    /// `length`, `negation` or `label`.
    pub fn by(&self, by: &str) -> Result<Breakdown> {
        let Slicing { by, names, of_rows, overlaps } = Slicing::new(&self.split, by, self.classifier.columns())?;
        let metric = self.options.metric;
        Ok(self.measure(|rows, runs| Breakdown::new(metric, rows, runs, &by, &names, &of_rows, &overlaps)))
    }

    /// The breakdowns that the option `by` asks for.
    pub fn breakdowns(&self) -> Result<Vec<Breakdown>> {
        self.options.by.iter().flat_map(|by| by.names()).map(|by| self.by(by)).collect()
    }
}
