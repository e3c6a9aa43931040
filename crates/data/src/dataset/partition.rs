//! Divides rows into parts: with related rows kept together, and either at random or in the order of time.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;
use sentsh_runtime::random;

use crate::related::Groups;
use crate::split::{Row, Split};

/// The fractions of train, dev and test when none are given.
pub const DEFAULT_FRACTIONS: [f64; 3] = [0.7, 0.1, 0.2];

/// Divides `rows` in proportion to `fractions`. The first part is for training, and the others are held out.
pub fn divide(rows: &Split, fractions: &[f64], seed: u64) -> Vec<Split> {
    let assignment = Assignment::new(rows, fractions, Order::Stratified, seed);
    let held_out = (1..fractions.len()).map(|part| assignment.held_out_rows(part));
    [assignment.rows_where(|row| assignment.parts[row] == 0)].into_iter().chain(held_out).collect()
}

/// Takes a dev split from `train`, in the default proportion.
pub fn hold_out_dev(train: &Split, seed: u64) -> [Split; 2] {
    divide(train, &DEFAULT_FRACTIONS[..2], seed).try_into().expect("two fractions give two parts")
}

/// How groups are assigned to parts, unless they are periods of time.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Each part gets the same proportions of the labels.
    Stratified,
    /// Labels do not matter. Stratified folds would overrate a model on few rows: a label that is common in them by chance
    /// would be common in the training and the test rows of every fold.
    Random,
}

/// The part that each row belongs to.
pub struct Assignment<'a> {
    rows: &'a Split,
    groups: Groups,
    parts: Vec<usize>,
}

impl<'a> Assignment<'a> {
    /// Assigns whole groups of related rows to parts, in proportion to `fractions`.
    pub fn new(rows: &'a Split, fractions: &[f64], order: Order, seed: u64) -> Self {
        let groups = Groups::of(rows);
        let parts = assign(rows, &groups, |_| true, fractions, order, seed);
        Assignment { rows, groups, parts }
    }

    /// The rows of `part` that may be scored.
    pub fn held_out_rows(&self, part: usize) -> Split {
        self.rows_where(|row| self.parts[row] == part && !self.rows[row].train_only)
    }

    /// The rows of all other parts.
    pub fn rows_outside(&self, part: usize) -> Split {
        self.rows_where(|row| self.parts[row] != part)
    }

    /// A train and a dev split from the rows outside `part`.
    pub fn train_and_dev_without(&self, part: usize, seed: u64) -> [Split; 2] {
        let is_outside = |row: usize| self.parts[row] != part;
        let train_or_dev =
            assign(self.rows, &self.groups, is_outside, &DEFAULT_FRACTIONS[..2], Order::Stratified, seed);
        [
            self.rows_where(|row| is_outside(row) && train_or_dev[row] == 0),
            self.rows_where(|row| is_outside(row) && train_or_dev[row] == 1 && !self.rows[row].train_only),
        ]
    }

    fn rows_where(&self, is_chosen: impl Fn(usize) -> bool) -> Split {
        select_grouped_rows(self.rows, &self.groups, (0..self.rows.len()).filter(|&row| is_chosen(row)))
    }
}

/// The rows at `indices`. Each remembers its group, which later splits and statistics then keep.
pub fn select_grouped_rows(rows: &Split, groups: &Groups, indices: impl IntoIterator<Item = usize>) -> Split {
    let with_group = |row: usize| Row { group: Some(groups.ids[groups.of_rows[row] as usize]), ..rows[row].clone() };
    let mut selected = rows.select_with(indices, with_group);
    selected.handling.groups = Some(groups.provenance);
    selected.handling.is_given = false;
    selected
}

/// The part of each row that `is_included`.
fn assign(
    rows: &[Row],
    groups: &Groups,
    is_included: impl Fn(usize) -> bool,
    fractions: &[f64],
    order: Order,
    seed: u64,
) -> Vec<usize> {
    let mut group_sizes = vec![0.0; groups.count()];
    // Each group with its label, in the order of the rows. Groups that have several labels share the stratum `None`.
    let mut labels: Vec<Option<&str>> = vec![None; groups.count()];
    let mut included_groups = Vec::new();
    for row in (0..rows.len()).filter(|&row| is_included(row) && !rows[row].train_only) {
        let group = groups.of_rows[row] as usize;
        let is_first = group_sizes[group] == 0.0;
        included_groups.extend(is_first.then_some(group));
        labels[group] = Some(&*rows[row].label).filter(|&label| is_first || labels[group] == Some(label));
        group_sizes[group] += 1.0;
    }
    let mut strata: BTreeMap<Option<&str>, Vec<usize>> = BTreeMap::new();
    included_groups.into_iter().for_each(|group| strata.entry(labels[group]).or_default().push(group));
    let mut strata = Vec::from_iter(strata.into_values());
    let shuffle = |stratum: &mut Vec<usize>, number: usize| {
        stratum.shuffle(&mut random::stream(seed, "partition", number as u64));
        // Single rows come last, so that they correct the proportions.
        stratum.sort_by_key(|&group| group_sizes[group] == 1.0);
    };
    strata.iter_mut().enumerate().for_each(|(number, stratum)| shuffle(stratum, number));
    let is_chronological = groups.provenance.is_chronological;
    if is_chronological {
        strata = vec![strata.concat()];
        strata[0].sort_by_key(|&group| groups.ids[group]);
    } else if order == Order::Random {
        // Two groups of each label stay adjacent, which usually puts them in different parts.
        let mut others = strata.iter_mut().flat_map(|stratum| stratum.split_off(stratum.len().min(2))).collect();
        shuffle(&mut others, strata.len());
        strata = vec![[strata.concat(), others].concat()];
    }

    let total_fraction: f64 = fractions.iter().sum();
    let total_size: f64 = group_sizes.iter().sum();
    let parts: Vec<usize> = (0..fractions.len()).filter(|&part| fractions[part] > 0.0).collect();
    // The first group of a stratum cannot fill an empty part, so it is not counted.
    let mut remaining_count: usize = strata.iter().map(|stratum| stratum.len().saturating_sub(1)).sum();
    let mut part_of_group = vec![0; groups.count()];
    let mut part_sizes = vec![0.0; fractions.len()];
    for (index, group) in strata.into_iter().flat_map(|stratum| stratum.into_iter().enumerate()) {
        let size = group_sizes[group];
        let assigned_size: f64 = part_sizes.iter().sum();
        let empty_parts = || parts.iter().filter(|&&part| part_sizes[part] == 0.0);
        let part = if index == 0 {
            // Training gets every label.
            parts.first()
        } else if remaining_count <= empty_parts().count() {
            // The last groups fill the parts that are still empty. The test part comes before dev.
            empty_parts().nth_back(remaining_count - 1)
        } else if is_chronological {
            let get_end = |part: usize| total_size * fractions[..=part].iter().sum::<f64>() / total_fraction;
            parts.iter().find(|&&part| assigned_size + size / 2.0 < get_end(part))
        } else {
            // Shortfalls carry over from label to label, so that rounding does not leave a small part empty.
            let get_shortfall =
                |part: usize| (assigned_size + size) * fractions[part] / total_fraction - part_sizes[part];
            parts.iter().min_by(|&&a, &&b| get_shortfall(b).total_cmp(&get_shortfall(a)))
        };
        part_of_group[group] = part.copied().unwrap_or(0);
        part_sizes[part_of_group[group]] += size;
        remaining_count -= usize::from(index > 0);
    }
    groups.of_rows.iter().map(|&group| part_of_group[group as usize]).collect()
}

/// Exactly `count` of the rows, or all if there are fewer, stratified. A smaller sample is part of a larger one.
pub fn sample(rows: &Split, count: usize, seed: u64) -> Split {
    let mut strata: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (position, row) in rows.iter().enumerate() {
        strata.entry(&row.label).or_default().push(position);
    }
    let mut generator = random::stream(seed, "sample", 0);
    let mut ranked = Vec::with_capacity(rows.len());
    for mut positions in strata.into_values() {
        positions.shuffle(&mut generator);
        ranked.extend(positions.iter().enumerate().map(|(rank, &at)| (rank as f64 / positions.len() as f64, at)));
    }
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut chosen: Vec<usize> = ranked.into_iter().take(count).map(|(_, position)| position).collect();
    chosen.sort_unstable();
    rows.select(chosen)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::split::{Fingerprint, GroupId};

    fn rows(pairs: impl IntoIterator<Item = (String, String)>) -> Split {
        pairs.into_iter().enumerate().map(|(at, (text, label))| Row::new(at, text, label.into())).collect()
    }

    #[test]
    fn parts_and_samples_keep_the_label_balance() {
        let all = rows((0..1000).map(|i| (format!("text {i}"), (i % 10 == 0).to_string())));
        let rare = |split: &Split| split.iter().filter(|row| &*row.label == "true").count();
        let parts = divide(&all, &[0.7, 0.1, 0.2], 1);
        assert_eq!(
            parts.iter().map(|part| (part.len(), rare(part))).collect::<Vec<_>>(),
            [(700, 70), (100, 10), (200, 20)]
        );
        assert_ne!(parts[2].digest(), divide(&all, &[0.7, 0.1, 0.2], 2)[2].digest());
        let small = sample(&all, 50, 1);
        assert_eq!((small.len(), rare(&small)), (50, 5));
        assert!(small.iter().all(|row| sample(&all, 200, 1).contains(row)));
    }

    #[test]
    fn three_groups_fill_every_part_whatever_their_sizes_and_labels() {
        for seed in 0..50 {
            let all = rows((0..111).map(|row| (format!("text {row}"), ((row + seed) % 3).to_string())));
            let group = |index: usize| Some(GroupId::of_value(&(index.max(2) - 1).ilog(9).to_string()));
            let all =
                all.with_rows(all.iter().enumerate().map(|(index, row)| Row { group: group(index), ..row.clone() }));
            assert!(divide(&all, &DEFAULT_FRACTIONS, seed).iter().all(|part| !part.is_empty()), "{seed}");
            let folds = Assignment::new(&all, &[1.0; 3], Order::Random, seed);
            assert!((0..3).all(|fold| !folds.held_out_rows(fold).is_empty()), "{seed}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn every_row_is_in_one_part_with_its_duplicates(pairs in prop::collection::vec(("[aAb ]{0,3}", "[xyz]"), 0..60), seed: u64) {
            let all = rows(pairs.into_iter().map(|(text, label)| (format!("{text} and ten more words, which make this too long for a stock answer"), label)));
            let parts = divide(&all, &[0.6, 0.0, 0.4], seed);
            prop_assert_eq!(parts[0].len() + parts[2].len(), all.len());
            prop_assert!(parts[0].iter().all(|a| parts[2].iter().all(|b| Fingerprint::of(&a.text) != Fingerprint::of(&b.text))));
        }
    }
}
