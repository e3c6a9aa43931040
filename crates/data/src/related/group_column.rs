//! The column whose repeated values mark related rows, such as the id of a tweet that has several paraphrases.

use sentsh_labels::count_values;
use sentsh_runtime::threads;

use crate::split::terms::{TERM_COUNT, Term, TermSets, intersect};
use crate::split::{GroupId, Row, Split};

/// A column with fewer values is a category, such as a brand.
const MIN_VALUES: usize = 10;
/// A column whose values have more rows on average is a topic. New rows will have the same topics.
const MAX_MEAN_GROUP_SIZE: usize = 25;
/// The minimum and maximum number of pairs of rows that are sampled to score a column.
const MIN_PAIRS: usize = 10;
const MAX_PAIRS: usize = 1000;
/// Rows with the same value must share this fraction of their words on average, weighted by IDF.
const MIN_OVERLAP: f32 = 0.2;
/// They must also share this many times as much as rows with different values.
const MIN_RATIO: f32 = 3.0;

/// The group id of a row's value in `column`, or `None` if the cell is blank.
fn group_in(row: &Row, column: &str) -> Option<GroupId> {
    let value = row.cell(column).trim();
    (!value.is_empty()).then(|| GroupId::of_value(value))
}

/// Assigns each row to the group of its value in `column`.
/// With `ignore_placeholders`, a value that a fifth of all rows share, such as `none` or `0`, is not a group.
pub fn assign_groups(splits: [&Split; 3], column: &str, ignore_placeholders: bool) -> [Split; 3] {
    let rows = || splits.iter().flat_map(|split| split.iter());
    let sizes = count_values(rows().filter_map(|row| group_in(row, column)));
    let max_size = if ignore_placeholders { rows().count() / 5 } else { usize::MAX };
    let with_group = |row: &Row| Row {
        group: group_in(row, column).filter(|group| sizes[group] <= max_size).or(row.group),
        ..row.clone()
    };
    splits.map(|split| split.with_rows(split.iter().map(with_group)))
}

/// The column in which rows that share a value are much more alike than other rows, if there is one.
pub fn find_group_column(rows: &Split) -> Option<String> {
    let names = rows.column_names();
    let scores = threads::map(&names, |name| score_column(rows, name));
    let candidates = names.into_iter().zip(scores).filter_map(|(name, score)| Some((name, score?)));
    candidates.min_by(|a, b| b.1.total_cmp(&a.1)).map(|(name, _)| name)
}

/// How much similarity the column explains: the mean overlap of rows with the same value, times the number of rows that
/// repeat a value. `None` if it is not a group column.
fn score_column(rows: &[Row], column: &str) -> Option<f32> {
    let entries = rows.iter().filter_map(|row| Some((group_in(row, column)?, row)));
    let mut entries: Vec<(GroupId, &Row)> = entries.collect();
    entries.sort_unstable_by_key(|(group, _)| *group);
    let mut groups: Vec<&mut [(GroupId, &Row)]> = entries.chunk_by_mut(|a, b| a.0 == b.0).collect();
    let value_count = groups.len();
    groups.retain(|group| (2..=rows.len() / 5).contains(&group.len()));
    let repeats: usize = groups.iter().map(|group| group.len() - 1).sum();
    if value_count < MIN_VALUES || repeats >= MAX_MEAN_GROUP_SIZE.min(value_count) * groups.len() {
        return None;
    }

    // The groups are in the order of their hashes, so the first ones are a random sample.
    let pairs_per_group = (MAX_PAIRS / groups.len().max(1)).max(1);
    let mut sample: Vec<Row> = Vec::new();
    for group in groups.into_iter().take(MAX_PAIRS) {
        group.sort_by_cached_key(|(_, row)| GroupId::of_value(&row.text));
        let pairs = group.windows(2).filter(|pair| pair[0].1.text != pair[1].1.text).take(pairs_per_group);
        sample.extend(pairs.flatten().map(|(_, row)| (*row).clone()));
    }
    let pairs = sample.len() / 2;
    if pairs < MIN_PAIRS {
        return None;
    }

    let term_sets = TermSets::of_rows(&sample);
    let mut frequencies = vec![0f32; TERM_COUNT];
    term_sets.iter().flat_map(|(_, terms)| terms).for_each(|&term| frequencies[usize::from(term)] += 1.0);
    let get_idf = |term: Term| ((sample.len() + 1) as f32 / frequencies[usize::from(term)]).ln();
    let overlap = |a: usize, b: usize| {
        let [a, b] = [a, b].map(|row| term_sets.get(row).1);
        let [a_total, b_total] = [a, b].map(|terms| terms.iter().copied().map(get_idf).sum::<f32>());
        intersect(a, b).map(get_idf).sum::<f32>() / a_total.min(b_total).max(f32::MIN_POSITIVE)
    };
    let within = (0..pairs).map(|pair| overlap(2 * pair, 2 * pair + 1)).sum::<f32>() / pairs as f32;
    let distant = |pair: usize| 2 * ((pair + pairs / 2) % pairs);
    let between = (0..pairs).map(|pair| overlap(2 * pair, distant(pair))).sum::<f32>() / pairs as f32;
    (within >= MIN_OVERLAP && within >= MIN_RATIO * between).then_some(within * repeats as f32)
}
