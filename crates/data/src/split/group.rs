//! What rows and splits record about their groups of related rows.

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::Fingerprint;

/// Rows that have the same id always belong to one group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct GroupId(pub(crate) u64);

impl GroupId {
    /// The id of the rows that have `value` in the group column.
    pub fn of_value(value: &str) -> GroupId {
        GroupId(xxh3_64(value.as_bytes()))
    }

    /// The id of the rows that have this text, or were taken from it.
    pub fn of_text(text: Fingerprint) -> GroupId {
        GroupId(text.0)
    }
}

/// Identifies one search for groups. Splits that are made from its groups keep it, so that the search is not repeated on
/// a part of the rows, where it could give another answer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Provenance {
    pub(crate) search_number: u64,
    /// Whether every pair of related rows is in one group. It is false if a chain of them had to be cut.
    pub is_complete: bool,
    /// Whether the groups are periods of time, in the order of their ids.
    pub is_chronological: bool,
}
