//! Joins related rows into groups.

use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;

use super::drift;
use super::evidence::DistinctTexts;
use super::near_copies::RankedTexts;
use crate::split::{GroupId, Provenance, Row, Split};

/// The groups of related rows in a split. A row that is related to no other is a group of its own.
#[derive(Debug, Clone)]
pub struct Groups {
    /// The group of each row. Groups are numbered from 0, in the order of their first rows.
    pub of_rows: Vec<u32>,
    /// An id for each group, which depends only on its content.
    pub ids: Vec<GroupId>,
    pub provenance: Provenance,
}

impl Groups {
    /// The groups for splits and statistics: those that the rows already have, or else periods of time if later rows are
    /// harder, or else those of [`find`](Self::find).
    pub fn of(rows: &Split) -> Groups {
        if let Some(provenance) = rows.handling.groups {
            return Groups::from_ids(rows.iter().map(|row| row.group.expect("grouped rows have ids")), provenance);
        }
        let (groups, _) = Groups::find(rows);
        match drift::find_periods(rows, &groups) {
            Some(periods) => Groups::from_ids(periods, Provenance { is_chronological: true, ..groups.provenance }),
            None => groups,
        }
    }

    /// Groups the rows by their texts and their group column, in linear time. It also returns how many distinct texts are
    /// a near-copy of another, not counting one text in each set of them.
    pub fn find(rows: &Split) -> (Groups, usize) {
        static SEARCH_COUNT: AtomicU64 = AtomicU64::new(0);
        let mut provenance = Provenance {
            search_number: SEARCH_COUNT.fetch_add(1, Ordering::Relaxed),
            is_complete: true,
            is_chronological: false,
        };
        let texts = DistinctTexts::new([&**rows.term_sets()]);
        let is_stock_answer: Vec<bool> = texts.texts.iter().map(|&text| texts.is_stock_answer(text)).collect();
        let get_id = |(row, &text): (&Row, &u32)| match row.group {
            Some(group) => group,
            None if is_stock_answer[text as usize] => GroupId(row.id.0),
            None => GroupId::of_text(texts.texts[text as usize].fingerprint),
        };
        // A unit is a set of rows that is never separated, however large it is.
        let units = Groups::from_ids(rows.iter().zip(&texts.of_rows).map(get_id), provenance);

        let mut texts_and_units: Vec<(u32, GroupId, u32)> = (texts.of_rows.iter().zip(&units.of_rows))
            .map(|(&text, &unit)| (text, units.ids[unit as usize], unit))
            .collect();
        texts_and_units.sort_unstable();
        texts_and_units.dedup();
        let mut unit_sizes = vec![0; units.count()];
        let mut unit_of_text = vec![0; texts.texts.len()];
        for &(text, _, unit) in &texts_and_units {
            unit_sizes[unit as usize] += 1;
            unit_of_text[text as usize] = unit;
        }
        let copies = texts_and_units.array_windows().filter(|[a, b]| a.0 == b.0 && !is_stock_answer[a.0 as usize]);
        let near_copies = if rows.handling.duplicates_only {
            Vec::new()
        } else {
            RankedTexts::new(&texts).find_near_copies(|_| true, |_| true)
        };
        let links = (copies.map(|[a, b]| [a.2, b.2]))
            .chain(near_copies.iter().map(|found| found.texts.map(|text| unit_of_text[text as usize])));

        let mut sets = DisjointSets::new(unit_sizes, get_max_group_size(texts.texts.len()));
        for link in links {
            provenance.is_complete &= sets.join(link);
        }
        let mut similar_texts = DisjointSets::new(vec![1; texts.texts.len()], usize::MAX);
        for found in near_copies {
            similar_texts.join(found.texts);
        }
        let near_copy_count =
            (0..texts.texts.len() as u32).filter(|&text| similar_texts.find_root(text) != text).count();
        let ids = units.of_rows.iter().map(|&unit| units.ids[sets.find_root(unit) as usize]);
        (Groups::from_ids(ids, provenance), near_copy_count)
    }

    fn from_ids(row_ids: impl IntoIterator<Item = GroupId>, provenance: Provenance) -> Groups {
        let row_ids = row_ids.into_iter();
        let mut numbers = HashMap::with_capacity_and_hasher(row_ids.size_hint().0, Default::default());
        let mut ids = Vec::new();
        let get_number = |id| {
            *numbers.entry(id).or_insert_with(|| {
                ids.push(id);
                ids.len() as u32 - 1
            })
        };
        Groups { of_rows: row_ids.map(get_number).collect(), ids, provenance }
    }

    /// The number of groups.
    pub fn count(&self) -> usize {
        self.ids.len()
    }

    /// The number of rows in each group.
    pub fn count_rows(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.count()];
        self.of_rows.iter().for_each(|&group| sizes[group as usize] += 1);
        sizes
    }
}

impl Split {
    /// The group of each row, or `None` if all rows are independent.
    #[doc(hidden)]
    pub fn find_groups(&self) -> Option<Vec<u32>> {
        let groups = Groups::of(self);
        (groups.count() < self.len()).then_some(groups.of_rows)
    }
}

/// The most distinct texts that copies may join into one group: a tenth of all texts, or a fifth in a tiny dataset.
/// A longer chain of near-copies is cut at its weakest links, so that the rows can still be split.
pub(super) fn get_max_group_size(text_count: usize) -> usize {
    (text_count / 10).max((text_count / 5).clamp(2, 20))
}

/// A union-find structure that refuses to make a set larger than `max_size`.
struct DisjointSets {
    parents: Vec<u32>,
    sizes: Vec<usize>,
    max_size: usize,
}

impl DisjointSets {
    fn new(sizes: Vec<usize>, max_size: usize) -> DisjointSets {
        DisjointSets { parents: (0..sizes.len() as u32).collect(), sizes, max_size }
    }

    fn find_root(&mut self, mut member: u32) -> u32 {
        while self.parents[member as usize] != member {
            let grandparent = self.parents[self.parents[member as usize] as usize];
            self.parents[member as usize] = grandparent;
            member = grandparent;
        }
        member
    }

    /// Joins the sets of two members if the result is small enough, and returns whether they are now in one set.
    fn join(&mut self, members: [u32; 2]) -> bool {
        let [a, b] = members.map(|member| self.find_root(member) as usize);
        let size = self.sizes[a] + self.sizes[b];
        if a == b || size > self.max_size {
            return a == b;
        }
        let (larger, smaller) = if self.sizes[a] >= self.sizes[b] { (a, b) } else { (b, a) };
        self.parents[smaller] = larger as u32;
        self.sizes[larger] = size;
        true
    }
}
