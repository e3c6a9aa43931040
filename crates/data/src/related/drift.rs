//! Tests whether later rows are harder than random ones. If so, a random split would overrate a model.
//!
//! The test uses naive Bayes on the rows' terms, which costs about as much as reading them.

use std::cmp::Reverse;

use sentsh_labels::count_values;
use sentsh_runtime::threads;
use sentsh_statistics::{argmax, count_effective_groups};
use xxhash_rust::xxh3::xxh3_64;

use super::Groups;
use crate::split::terms::{TERM_COUNT, TermSets};
use crate::split::{GroupId, Split};

/// The rows are divided into this many periods of equal size. The default test split then has six.
const PERIOD_COUNT: usize = 30;
/// The latest of this many parts is compared with random parts.
const PART_COUNT: usize = 5;
/// The accuracy on the latest part must be lower by this many standard errors.
const MIN_STANDARD_ERRORS: f64 = 2.0;
/// Rarer labels than this many share one class, which limits the memory.
const MAX_CLASS_COUNT: usize = 16;

/// The period of each row, if later rows are measurably harder. Each of the `groups` stays in one period.
pub fn find_periods(rows: &Split, groups: &Groups) -> Option<Vec<GroupId>> {
    let first_time = rows.iter().find_map(|row| row.time)?;
    rows.iter().filter_map(|row| row.time).find(|&time| time != first_time)?;
    let sizes = groups.count_rows();
    let hashes: Vec<u64> = groups.ids.iter().map(|id| xxh3_64(&id.0.to_le_bytes())).collect();

    // A group's time is the mean of its dates. One with no date counts as the earliest.
    let mut time_sums = vec![(0i64, 0i64); groups.count()];
    for (row, &group) in rows.iter().zip(&groups.of_rows) {
        if let Some(time) = row.time {
            let (sum, count) = &mut time_sums[group as usize];
            *sum += time.and_utc().timestamp();
            *count += 1;
        }
    }
    let mut order: Vec<usize> = (0..groups.count()).collect();
    order.sort_by_cached_key(|&group| (time_sums[group].0.checked_div(time_sums[group].1), hashes[group]));
    let mut periods = vec![0; groups.count()];
    let mut earlier_row_count = 0;
    for group in order {
        periods[group] = PERIOD_COUNT * (2 * earlier_row_count + sizes[group]) / (2 * rows.len());
        earlier_row_count += sizes[group];
    }

    let get_period = |row: usize| periods[groups.of_rows[row] as usize];
    let get_part = |row: usize| get_period(row) * PART_COUNT / PERIOD_COUNT;
    let classes = number_labels(rows);
    let term_sets = rows.term_sets();
    // The last task tests on the latest part, and each other on one random part.
    let mut correct_rows = threads::map(0..=PART_COUNT, |task| {
        let is_tested = |row: usize| match task {
            PART_COUNT => get_part(row) == PART_COUNT - 1,
            _ => hashes[groups.of_rows[row] as usize] % PART_COUNT as u64 == task as u64,
        };
        find_correct_rows(term_sets, &classes, is_tested)
    });
    let count_by_part = |rows: &mut dyn Iterator<Item = usize>| {
        let mut counts = [0.0; PART_COUNT];
        rows.for_each(|row| counts[get_part(row)] += 1.0);
        counts
    };
    let part_sizes = count_by_part(&mut (0..rows.len()));
    let latest_accuracy = correct_rows.pop()?.len() as f64 / part_sizes[PART_COUNT - 1];
    let correct_counts = count_by_part(&mut correct_rows.into_iter().flatten());
    let random_accuracy = correct_counts.iter().sum::<f64>() / rows.len() as f64;

    // The error is that of sampling the latest part, or the usual change from one earlier part to the next if that is more.
    let mean_accuracy = latest_accuracy.midpoint(random_accuracy);
    let latest_groups =
        (0..groups.count()).filter(|&group| periods[group] * PART_COUNT / PERIOD_COUNT == PART_COUNT - 1);
    let sampling_variance =
        mean_accuracy * (1.0 - mean_accuracy) / count_effective_groups(latest_groups.map(|group| sizes[group]));
    let get_change =
        |part: usize| correct_counts[part] / part_sizes[part] - correct_counts[part - 1] / part_sizes[part - 1];
    let change_variance =
        (1..PART_COUNT - 1).map(|part| get_change(part).powi(2)).sum::<f64>() / (2 * (PART_COUNT - 2)) as f64;
    (random_accuracy - latest_accuracy > MIN_STANDARD_ERRORS * sampling_variance.max(change_variance).sqrt())
        .then(|| (0..rows.len()).map(|row| GroupId(get_period(row) as u64)).collect())
}

/// The class of each row. The most common label is class 0.
fn number_labels(rows: &Split) -> Vec<usize> {
    let mut counts = count_values(rows.iter().map(|row| &*row.label));
    counts.sort_by_key(|label, count| (Reverse(*count), *label));
    rows.iter().filter_map(|row| counts.get_index_of(&*row.label)).map(|rank| rank.min(MAX_CLASS_COUNT - 1)).collect()
}

/// The tested rows that multinomial naive Bayes gets right, after training on the other rows.
fn find_correct_rows(term_sets: &TermSets, classes: &[usize], is_tested: impl Fn(usize) -> bool) -> Vec<usize> {
    let class_count = classes.iter().max().map_or(0, |last| last + 1);
    let mut term_counts = vec![0f32; TERM_COUNT * class_count];
    let mut row_counts = vec![0f32; class_count];
    let mut total_term_counts = vec![0f64; class_count];
    for row in (0..classes.len()).filter(|&row| !is_tested(row)) {
        let (_, terms) = term_sets.get(row);
        terms.iter().for_each(|&term| term_counts[usize::from(term) * class_count + classes[row]] += 1.0);
        row_counts[classes[row]] += 1.0;
        total_term_counts[classes[row]] += terms.len() as f64;
    }
    // An unknown term keeps its logarithms of 0, and so has no effect.
    let is_known = |counts: &[f32]| counts.iter().any(|&count| count > 0.0);
    let vocabulary_size = term_counts.chunks(class_count).filter(|counts| is_known(counts)).count() as f32;
    let mut log_probabilities = term_counts;
    for values in log_probabilities.chunks_mut(class_count).filter(|counts| is_known(counts)) {
        for (value, &total) in values.iter_mut().zip(&total_term_counts) {
            *value = ((*value + 1.0) / (total as f32 + vocabulary_size)).ln();
        }
    }
    let is_correct = |&row: &usize| {
        let (_, terms) = term_sets.get(row);
        let score = |class: usize| {
            let term_scores = terms.iter().map(|&term| log_probabilities[usize::from(term) * class_count + class]);
            row_counts[class].ln() + term_scores.sum::<f32>()
        };
        argmax(&(0..class_count).map(score).collect::<Vec<f32>>()) == classes[row]
    };
    (0..classes.len()).filter(|&row| is_tested(row)).filter(is_correct).collect()
}
