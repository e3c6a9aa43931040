//! Decides which held-out rows are scored. Every score on dev or test rows goes through this module.

use foldhash::HashSet;

use super::{Relation, SeenRows};
use crate::split::Split;

/// A benchmark is scored whole if vectors were trained on at most this fraction of its rows, beyond the rows that its own
/// training data has too. A large corpus of tweets contains a few of any benchmark's short texts by chance.
const CHANCE_OVERLAP: f64 = 0.03;

/// The rows that may be scored.
pub struct ScorableRows {
    pub rows: Split,
    /// The indices in `rows` of the near-copies of training rows.
    pub near_copies: Vec<usize>,
    /// How many of `rows` are copies of training rows. Only the option `score_all` keeps those.
    pub copy_count: usize,
}

impl ScorableRows {
    /// `rows` without the copies and near-copies of the rows that a model was `trained` on, or that it or its vectors
    /// were `pretrained` on. There are three exceptions:
    ///
    /// - In a split that the user gave, near-copies stay, because challenge sets are built from them.
    /// - With the option `score_all`, the relation to `trained` leaves out no row.
    /// - A benchmark's own splits (`is_benchmark`) stay whole, as published, unless `pretrained` has more of their rows
    ///   than chance explains.
    pub fn select(
        rows: &Split,
        trained: impl FnOnce() -> SeenRows,
        pretrained: &SeenRows,
        is_benchmark: bool,
    ) -> ScorableRows {
        let whole = || ScorableRows { rows: rows.clone(), near_copies: Vec::new(), copy_count: 0 };
        if is_benchmark && pretrained.is_empty() {
            return whole();
        }
        let to_training = trained().find_relations(rows);
        let to_pretraining = pretrained.find_relations(rows);
        let is_leaked =
            |relation| relation == Relation::Copy || (relation == Relation::NearCopy && !rows.handling.is_given);
        let is_leaked_by_pretraining = |row: usize| is_leaked(to_pretraining[row]) && !is_leaked(to_training[row]);
        let overlap = (0..rows.len()).filter(|&row| is_leaked_by_pretraining(row)).count();
        if is_benchmark && overlap as f64 <= CHANCE_OVERLAP * rows.len() as f64 {
            return whole();
        }
        let is_kept =
            |&row: &usize| !is_leaked_by_pretraining(row) && (rows.handling.score_all || !is_leaked(to_training[row]));
        let kept: Vec<usize> = (0..rows.len()).filter(is_kept).collect();
        let is_copy = |row: usize| to_training[row] == Relation::Copy;
        let is_near_copy =
            |row: usize| !is_copy(row) && [to_training[row], to_pretraining[row]].contains(&Relation::NearCopy);
        ScorableRows {
            near_copies: (0..kept.len()).filter(|&index| is_near_copy(kept[index])).collect(),
            copy_count: kept.iter().filter(|&&row| is_copy(row)).count(),
            rows: if kept.len() == rows.len() { rows.clone() } else { rows.select(kept) },
        }
    }

    /// Like [`select`](Self::select), for a model that is trained on the splits `training`.
    pub fn select_against(
        rows: &Split,
        training: &[&Split],
        pretrained: &SeenRows,
        is_benchmark: bool,
    ) -> ScorableRows {
        let trained = || {
            if rows.is_separated_from(training) { SeenRows::default() } else { SeenRows::of(training.iter().copied()) }
        };
        ScorableRows::select(rows, trained, pretrained, is_benchmark)
    }

    /// How many rows are near-copies of `training` rows, or share their value of the group column, and are not copies.
    pub fn count_related(&self, training: &[&Split]) -> usize {
        let training_groups: HashSet<_> =
            training.iter().flat_map(|split| split.iter()).filter_map(|row| row.group).collect();
        let is_in_training_group =
            |row: usize| self.rows[row].group.is_some_and(|group| training_groups.contains(&group));
        let is_related = |&row: &usize| is_in_training_group(row) || self.near_copies.binary_search(&row).is_ok();
        (0..self.rows.len()).filter(is_related).count()
    }
}
