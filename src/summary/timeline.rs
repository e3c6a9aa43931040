//! The periods of a summary, what changed between them, and whether the texts have drifted from the model's.

use std::collections::BTreeMap;

use sentsh_data::Split;
use sentsh_data::dataset::name_periods;
use sentsh_models::Classifier;
use sentsh_runtime::text::counted;
use sentsh_statistics::{Series, Timeline, mean};
use serde::Serialize;

use super::{Groups, SegmentBuilder};

/// Texts have drifted if their share of new words exceeds the expected one by this factor and by this amount.
const DRIFT_FACTOR: f64 = 1.5;
const MIN_DRIFT: f64 = 0.05;
/// Fewer texts do not show a drift.
const MIN_DRIFT_ROWS: usize = 30;

/// The rows in which something changed.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "lowercase", tag = "kind")]
pub enum Subject {
    /// All rows.
    All,
    /// The rows that have one value in a column.
    Group {
        /// The column.
        column: String,
        /// The value.
        name: String,
    },
    /// The rows of a topic.
    Topic {
        /// Its name.
        name: String,
    },
}

/// What changed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    /// The negative share of the rows.
    Negative,
    /// The share that the rows have of all rows.
    Size,
}

/// Some consecutive periods in which a share differs from its value at other times.
#[derive(Debug, Clone, Serialize)]
pub struct Change {
    /// Whose share it is.
    #[serde(flatten)]
    pub subject: Subject,
    /// Which share it is.
    pub measure: Measure,
    /// The first of the periods.
    pub first_period: String,
    /// The last of them.
    pub last_period: String,
    /// The share in these periods.
    pub during: f64,
    /// The share in all others.
    pub otherwise: f64,
}

/// How far the words of the texts are from those that the model was trained on.
#[derive(Debug, Clone, Serialize)]
pub struct Drift {
    /// Whether the texts as a whole have drifted.
    pub has_drifted: bool,
    /// The mean share of a text's words that no training text has.
    pub new_word_share: f64,
    /// That share for new texts from the source of the training texts.
    pub expected_share: f64,
    /// The periods whose texts have drifted.
    pub periods: Vec<String>,
}

/// The days, weeks or months that have rows, in order. There are none unless there are at least two.
pub(super) struct Periods {
    pub groups: Groups,
}

impl Periods {
    pub fn new(rows: &Split) -> Periods {
        let dates: Vec<_> = rows.iter().map(|row| row.time).collect();
        let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (row, name) in name_periods(&dates).into_iter().enumerate().filter(|(row, _)| dates[*row].is_some()) {
            groups.entry(name).or_default().push(row);
        }
        Periods { groups: if groups.len() > 1 { Vec::from_iter(groups) } else { Vec::new() } }
    }

    pub fn describe_undated_rows(&self, row_count: usize) -> Option<String> {
        let undated_count = row_count - self.groups.iter().map(|(_, rows)| rows.len()).sum::<usize>();
        (!self.groups.is_empty() && undated_count > 0)
            .then(|| format!("No period includes the {} without a date.", counted(undated_count, "row")))
    }

    /// Labels and predictions are not mixed, because a change in the number of labels would look like a change in opinion.
    pub fn find_changes(
        &self,
        builder: &SegmentBuilder,
        columns: &[(String, Groups)],
        topics: &Groups,
        seed: u64,
    ) -> Vec<Change> {
        // The timeline has only the rows with a date, in the order of their periods.
        let dated: Vec<(u32, usize)> = (0..)
            .zip(&self.groups)
            .flat_map(|(period, (_, rows))| rows.iter().map(move |&row| (period, row)))
            .collect();
        if dated.is_empty() {
            return Vec::new();
        }
        let probabilities = &builder.observations.probabilities;
        let mut timeline_indices = vec![None; probabilities.nrows()];
        dated.iter().enumerate().for_each(|(index, &(_, row))| timeline_indices[row] = Some(index));
        let select_dated = |rows: &[usize]| rows.iter().filter_map(|&row| timeline_indices[row]).collect::<Vec<_>>();

        let mut tracked = vec![(Subject::All, Series::Mean((0..dated.len()).collect()))];
        for (column, groups) in columns {
            for (name, rows) in groups {
                tracked.push((
                    Subject::Group { column: column.clone(), name: name.clone() },
                    Series::Mean(select_dated(rows)),
                ));
            }
        }
        for (name, rows) in topics {
            tracked.extend(
                [Series::Mean, Series::Frequency]
                    .map(|series| (Subject::Topic { name: name.clone() }, series(select_dated(rows)))),
            );
        }
        let (subjects, all_series): (Vec<_>, Vec<_>) = tracked.into_iter().unzip();
        let periods: Vec<u32> = dated.iter().map(|&(period, _)| period).collect();
        // A probability varies less than a predicted label, so it shows a smaller change.
        let sum_negative = |row: usize| builder.negative_classes.iter().map(|&class| probabilities[(row, class)]).sum();
        let values: Vec<f32> = dated.iter().map(|&(_, row)| sum_negative(row)).collect();

        let describe_change = |change: sentsh_statistics::Change| {
            let (Series::Mean(members) | Series::Frequency(members)) = &all_series[change.series];
            let measure =
                if matches!(all_series[change.series], Series::Mean(_)) { Measure::Negative } else { Measure::Size };
            let [during, otherwise] = [true, false].map(|is_inside| {
                let is_selected = |index: &usize| change.periods.contains(&(periods[*index] as usize)) == is_inside;
                let members = members.iter().copied().filter(is_selected);
                match measure {
                    Measure::Negative => mean(members.map(|index| builder.is_negative(dated[index].1).into())),
                    Measure::Size => members.count() as f64 / (0..dated.len()).filter(is_selected).count() as f64,
                }
            });
            let [first_period, last_period] =
                [change.periods.start, change.periods.end - 1].map(|period| self.groups[period].0.clone());
            Change { subject: subjects[change.series].clone(), measure, first_period, last_period, during, otherwise }
        };
        Timeline { periods: &periods, values: &values }
            .find_changes(&all_series, seed)
            .into_iter()
            .map(describe_change)
            .collect()
    }

    pub fn measure_drift(&self, classifier: &Classifier, rows: &Split) -> Option<Drift> {
        let novelty = classifier.measure_novelty(rows)?;
        let has_drifted = |shares: &[f64]| {
            let limit = (DRIFT_FACTOR * novelty.expected).max(novelty.expected + MIN_DRIFT);
            shares.len() >= MIN_DRIFT_ROWS && mean(shares.iter().copied()) > limit
        };
        let collect_shares = |rows: &[usize]| rows.iter().filter_map(|&row| novelty.of_rows[row]).collect::<Vec<_>>();
        let drifted = self.groups.iter().filter(|(_, rows)| has_drifted(&collect_shares(rows)));
        let shares: Vec<f64> = novelty.of_rows.iter().flatten().copied().collect();
        (!shares.is_empty()).then(|| Drift {
            has_drifted: has_drifted(&shares),
            new_word_share: mean(shares.iter().copied()),
            expected_share: novelty.expected,
            periods: drifted.map(|(name, _)| name.clone()).collect(),
        })
    }
}
