//! The rows that a model or its vectors were trained on, and how other rows are related to them.

use std::sync::Arc;

use foldhash::HashSet;
use sentsh_runtime::archive::{Reader, Writer};
use sentsh_runtime::{Result, threads};
use serde_json::{Value, json};

use super::evidence::DistinctTexts;
use super::near_copies::RankedTexts;
use crate::split::terms::{TERM_COUNT, Term, TermSets};
use crate::split::{GroupId, Split};

/// A set of rows, as hashes of their texts.
#[derive(Debug, Clone, Default)]
pub struct SeenRows {
    /// The rows whose near-copies are recognised too.
    term_sets: Vec<Arc<TermSets>>,
    /// The sorted fingerprints of other rows.
    texts: Arc<[u64]>,
    /// Sorted row ids, which is all that a file of format 1 has. They find a row only at its position in its source.
    row_ids: Arc<[u64]>,
}

/// How a row is related to the rows that were seen.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Relation {
    Unrelated,
    NearCopy,
    Copy,
}

/// The share of a text's distinct words that no seen row has.
#[derive(Debug, Clone)]
pub struct Novelty {
    /// Its mean for new texts from the source of the seen rows, estimated by leaving out each of those in turn.
    pub expected: f64,
    /// Its value for each measured row. A row without words has none.
    pub of_rows: Vec<Option<f64>>,
}

fn sort_distinct(values: impl IntoIterator<Item = u64>) -> Arc<[u64]> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable();
    values.dedup();
    values.into()
}

impl SeenRows {
    /// The rows of these splits.
    pub fn of<'a>(splits: impl IntoIterator<Item = &'a Split>) -> SeenRows {
        let splits = splits.into_iter().filter(|split| !split.is_empty());
        SeenRows { term_sets: splits.map(|split| split.term_sets().clone()).collect(), ..SeenRows::default() }
    }

    /// The rows of a split, of which only exact copies are recognised. This takes a fifth of the memory.
    pub fn of_fingerprints(split: &Split) -> SeenRows {
        SeenRows { texts: sort_distinct(split.fingerprints().iter().map(|text| text.0)), ..SeenRows::default() }
    }

    /// The rows that are in any of `sets`.
    pub fn union<'a>(sets: impl IntoIterator<Item = &'a SeenRows>) -> SeenRows {
        let mut sets: Vec<&SeenRows> = sets.into_iter().filter(|set| !set.is_empty()).collect();
        sets.dedup_by(|a, b| a.texts == b.texts && a.row_ids == b.row_ids && a.term_sets == b.term_sets);
        if let [only] = sets[..] {
            return only.clone();
        }
        SeenRows {
            term_sets: sets.iter().flat_map(|set| set.term_sets.iter().cloned()).collect(),
            texts: sort_distinct(sets.iter().flat_map(|set| set.texts.iter().copied())),
            row_ids: sort_distinct(sets.iter().flat_map(|set| set.row_ids.iter().copied())),
        }
    }

    /// Whether the set has no rows.
    pub fn is_empty(&self) -> bool {
        self.term_sets.is_empty() && self.texts.is_empty() && self.row_ids.is_empty()
    }

    /// Whether some rows are known only by their position, so that their copies cannot be found.
    pub fn is_by_position(&self) -> bool {
        !self.row_ids.is_empty()
    }

    /// The relation of each of `rows` to the set.
    ///
    /// A stock answer does not show whether its row was seen. If a fraction of the other rows are copies, the same
    /// fraction of each seen stock answer counts as copies, so that the remaining rows keep their proportions.
    pub fn find_relations(&self, rows: &Split) -> Vec<Relation> {
        if self.is_empty() || rows.is_empty() {
            return vec![Relation::Unrelated; rows.len()];
        }
        let texts = DistinctTexts::new([rows.term_sets()].into_iter().chain(&self.term_sets).map(Arc::as_ref));
        let (row_texts, seen_texts) = texts.of_rows.split_at(rows.len());
        let mark_texts = |indices: &[u32]| {
            let mut is_marked = vec![false; texts.texts.len()];
            indices.iter().for_each(|&text| is_marked[text as usize] = true);
            is_marked
        };
        let is_seen = mark_texts(seen_texts);
        let mut is_near_copy = vec![false; texts.texts.len()];
        if !rows.handling.duplicates_only && !seen_texts.is_empty() {
            let is_in_rows = mark_texts(row_texts);
            let is_new = |text: usize| is_in_rows[text] && !is_seen[text];
            // Each direction has its own index, because a full bucket would otherwise hide texts of the other side.
            let ranked = RankedTexts::new(&texts);
            let (shorter, longer) = threads::join(
                || ranked.find_near_copies(is_new, |text| is_seen[text]),
                || ranked.find_near_copies(|text| is_seen[text], is_new),
            );
            for text in shorter.iter().map(|found| found.texts[0]).chain(longer.iter().map(|found| found.texts[1])) {
                is_near_copy[text as usize] = true;
            }
        }

        let mut relations = Vec::with_capacity(rows.len());
        let mut stock_rows = Vec::new();
        for (index, (row, &text)) in rows.iter().zip(row_texts).enumerate() {
            let text = text as usize;
            let is_copy = is_seen[text]
                || self.texts.binary_search(&texts.texts[text].fingerprint.0).is_ok()
                || self.row_ids.binary_search(&row.id.0).is_ok();
            let is_stock_answer = texts.is_stock_answer(texts.texts[text]);
            if is_stock_answer {
                stock_rows.push((text, index, is_copy));
            }
            relations.push(match (is_copy && !is_stock_answer, is_near_copy[text]) {
                (true, _) => Relation::Copy,
                (false, true) => Relation::NearCopy,
                (false, false) => Relation::Unrelated,
            });
        }
        let copy_count = relations.iter().filter(|&&relation| relation == Relation::Copy).count();
        let copied_fraction = copy_count as f64 / (rows.len() - stock_rows.len()).max(1) as f64;
        let count_copies = |row_count: usize| (copied_fraction * row_count as f64).round();
        stock_rows.sort_unstable();
        for (rank, &(_, index, is_copy)) in stock_rows.iter().enumerate() {
            if is_copy && count_copies(rank + 1) > count_copies(rank) {
                relations[index] = Relation::Copy;
            }
        }
        relations
    }

    /// How new the words of `rows` are. It is `None` if the words of the seen rows are not known.
    pub fn measure_novelty(&self, rows: &Split) -> Option<Novelty> {
        let iter_seen = || self.term_sets.iter().flat_map(|sets| sets.iter());
        // Copies count once, or they would make each other's words look common.
        let mut fingerprints = HashSet::default();
        let distinct: Vec<&[Term]> =
            iter_seen().filter(|(fingerprint, _)| fingerprints.insert(fingerprint.0)).map(|(_, terms)| terms).collect();
        let mut row_counts = vec![0u32; TERM_COUNT];
        distinct.iter().copied().flatten().for_each(|&term| row_counts[usize::from(term)] += 1);
        let compute_share = |terms: &[Term], row_count: u32| {
            let new_count = terms.iter().filter(|&&term| row_counts[usize::from(term)] == row_count).count();
            (!terms.is_empty()).then(|| new_count as f64 / terms.len() as f64)
        };
        let shares: Vec<f64> = distinct.iter().filter_map(|terms| compute_share(terms, 1)).collect();
        (!shares.is_empty()).then(|| Novelty {
            expected: shares.iter().sum::<f64>() / shares.len() as f64,
            of_rows: rows.term_sets().iter().map(|(_, terms)| compute_share(terms, 0)).collect(),
        })
    }

    /// Adds the set to an archive. Rows are sorted by fingerprint, which hides their order.
    pub fn write(&self, writer: &mut Writer) -> Value {
        let mut rows: Vec<_> = self.term_sets.iter().flat_map(|sets| sets.iter()).collect();
        rows.sort_unstable();
        json!({
            "texts": writer.long_integers(self.texts.iter().copied()),
            "row_ids": writer.long_integers(self.row_ids.iter().copied()),
            "term_sets": (!rows.is_empty()).then(|| TermSets::from_iter(rows).write(writer)),
        })
    }

    /// Reads the set from an archive.
    pub fn read(content: &Value, reader: &Reader) -> Result<Self> {
        let read_set = |name: &Value| {
            if name.is_null() { Ok(Arc::default()) } else { reader.long_integers(name).map(sort_distinct) }
        };
        // Format 1 has only the array of row ids, or null for an empty set. Format 2 has no terms.
        let row_ids = if content.is_object() { &content["row_ids"] } else { content };
        let term_sets = Some(&content["term_sets"]).filter(|sets| !sets.is_null());
        Ok(SeenRows {
            term_sets: term_sets
                .map(|sets| TermSets::read(sets, reader).map(Arc::new))
                .into_iter()
                .collect::<Result<_>>()?,
            texts: read_set(&content["texts"])?,
            row_ids: read_set(row_ids)?,
        })
    }
}

impl Split {
    /// Whether one search for groups has shown that none of these rows is related to a row of `others`.
    pub(crate) fn is_separated_from(&self, others: &[&Split]) -> bool {
        let others = || others.iter().filter(|other| !other.is_empty());
        let provenance = self.handling.groups;
        if !provenance.is_some_and(|it| it.is_complete) || others().any(|other| other.handling.groups != provenance) {
            return false;
        }
        let own_groups: HashSet<Option<GroupId>> = self.iter().map(|row| row.group).collect();
        others().flat_map(|other| other.iter()).all(|row| !own_groups.contains(&row.group))
    }
}
