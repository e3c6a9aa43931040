//! Finds the periods in which a share differs from its value at other times by more than chance.
//!
//! Each series gets a z-statistic for every window of periods. The dates are then shuffled many times, and a window counts
//! only if it beats the largest statistic of all series and windows in 95% of the shuffles (Westfall and Young 1993). So
//! the chance of any false finding is 5%, however many groups and periods there are.

use std::ops::Range;

use rand::seq::SliceRandom;
use sentsh_runtime::{random, threads};

const SHUFFLE_COUNT: usize = 199;
/// A statistic is significant if fewer shuffles than this reach it: (9 + 1) / (199 + 1) = 5%.
const MAX_SHUFFLES_ABOVE: usize = 10;
/// A window has at most this many periods, unless it reaches to the last one.
const MAX_WINDOW_LENGTH: usize = 7;
/// A window is tested only if it has this many rows, and leaves this many.
const MIN_ROWS: f64 = 20.0;

/// The rows of some periods of time.
pub struct Timeline<'a> {
    /// The period of each row, counted from 0 in the order of time.
    pub periods: &'a [u32],
    /// A value from 0 to 1 for each row, such as the probability that it is negative.
    pub values: &'a [f32],
}

/// What is followed over time. It holds the indices of some rows.
pub enum Series {
    /// The mean of the values of these rows.
    Mean(Vec<usize>),
    /// The share that these rows have of all rows.
    Frequency(Vec<usize>),
}

/// A window in which a series differs from its value in all other periods.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// The index of the series.
    pub series: usize,
    pub periods: Range<usize>,
    /// The size of the difference, in standard errors.
    pub statistic: f64,
}

impl Timeline<'_> {
    /// The strongest change of each series that has a significant one, the strongest first.
    pub fn find_changes(&self, all_series: &[Series], seed: u64) -> Vec<Change> {
        let mut row_counts = vec![0.0; self.periods.iter().max().map_or(0, |&last| last as usize + 1)];
        self.periods.iter().for_each(|&period| row_counts[period as usize] += 1.0);
        let scan = |periods: &[u32]| -> Vec<Change> {
            let timeline = Timeline { periods, values: self.values };
            let strongest = all_series.iter().map(|series| timeline.find_strongest_window(series, &row_counts));
            strongest.enumerate().map(|(series, (periods, statistic))| Change { series, periods, statistic }).collect()
        };
        let maxima = threads::map(0..SHUFFLE_COUNT as u64, |index| {
            let mut periods = self.periods.to_vec();
            periods.shuffle(&mut random::stream(seed, "changes", index));
            scan(&periods).iter().map(|change| change.statistic).fold(0.0, f64::max)
        });
        let mut changes = scan(self.periods);
        changes.retain(|change| {
            maxima.iter().filter(|&&maximum| maximum >= change.statistic).count() < MAX_SHUFFLES_ABOVE
        });
        changes.sort_by(|a, b| b.statistic.total_cmp(&a.statistic));
        changes
    }

    /// The window with the largest statistic, and that statistic. `row_counts` has the size of each period.
    fn find_strongest_window(&self, series: &Series, row_counts: &[f64]) -> (Range<usize>, f64) {
        let period_count = row_counts.len();
        let mut sums = vec![0.0; period_count];
        let mut squares = 0.0;
        let counts = match series {
            Series::Mean(rows) => {
                let mut counts = vec![0.0; period_count];
                for &row in rows {
                    let (period, value) = (self.periods[row] as usize, f64::from(self.values[row]));
                    counts[period] += 1.0;
                    sums[period] += value;
                    squares += value * value;
                }
                counts
            }
            Series::Frequency(rows) => {
                rows.iter().for_each(|&row| sums[self.periods[row] as usize] += 1.0);
                squares = rows.len() as f64;
                row_counts.to_vec()
            }
        };
        let [counts, sums] = [counts, sums].map(accumulate);
        let total = counts[period_count];
        let mean = sums[period_count] / total;
        // Below this variance, rounding errors would decide.
        let variance = (squares / total - mean * mean).max(1e-9);
        let mut strongest = (0..0, 0.0);
        // A window at the start is the complement of one that reaches to the end.
        for start in 1..period_count {
            for end in (start + 1..period_count.min(start + MAX_WINDOW_LENGTH + 1)).chain([period_count]) {
                let count = counts[end] - counts[start];
                let excess = sums[end] - sums[start] - count * mean;
                let statistic = excess.abs() / (variance * count * (total - count) / (total - 1.0)).sqrt();
                if count.min(total - count) >= MIN_ROWS && statistic > strongest.1 {
                    strongest = (start..end, statistic);
                }
            }
        }
        strongest
    }
}

/// The sum of the values before each index, and then that of all.
fn accumulate(values: Vec<f64>) -> Vec<f64> {
    let mut sums = vec![0.0];
    for value in values {
        sums.push(sums[sums.len() - 1] + value);
    }
    sums
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    /// The changes among five groups and eight periods, where group 3 has a higher share in the periods `planted`.
    fn simulate(row_count: usize, planted: Range<u32>, seed: u64) -> Vec<Change> {
        let mut generator = random::stream(seed, "test", 0);
        let periods: Vec<u32> = (0..row_count).map(|_| generator.random_range(0..8)).collect();
        let get_share = |row: usize| if row % 5 == 3 && planted.contains(&periods[row]) { 0.45 } else { 0.3 };
        let values: Vec<f32> = (0..row_count).map(|row| generator.random_bool(get_share(row)).into()).collect();
        let groups = || (0..5).map(|group| (group..row_count).step_by(5).collect());
        let series: Vec<Series> = groups().map(Series::Mean).chain(groups().map(Series::Frequency)).collect();
        Timeline { periods: &periods, values: &values }.find_changes(&series, seed)
    }

    #[test]
    fn chance_is_reported_in_one_run_of_twenty() {
        let false_count = (0..400).filter(|&seed| !simulate(1000, 0..0, seed).is_empty()).count();
        assert!((10..=28).contains(&false_count), "{false_count} of 400");
    }

    #[test]
    fn a_rise_in_one_period_and_a_lasting_rise_are_located() {
        for planted in [4..5, 5..8] {
            let change = &simulate(20_000, planted.clone(), 1)[0];
            assert_eq!((change.series, change.periods.clone()), (3, planted.start as usize..planted.end as usize));
        }
    }

    #[test]
    fn constant_values_and_a_single_period_give_no_change() {
        let series = [Series::Mean((0..100).collect()), Series::Mean(Vec::new())];
        let periods: Vec<u32> = (0..100).map(|row| row / 50).collect();
        assert_eq!(Timeline { periods: &periods, values: &[0.3; 100] }.find_changes(&series, 1), []);
        assert_eq!(Timeline { periods: &[0; 100], values: &[0.3; 100] }.find_changes(&series, 1), []);
    }
}
