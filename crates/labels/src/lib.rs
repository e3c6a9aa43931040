//! Labels: their spellings, their order, and their values on a scale.

pub mod label;
mod scale;

use std::hash::Hash;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
pub use scale::Scale;

/// How often each of `values` occurs, in the order of their first occurrences.
pub fn count_values<T: Hash + Eq>(values: impl IntoIterator<Item = T>) -> IndexMap<T, usize, RandomState> {
    let mut counts = IndexMap::default();
    for value in values {
        *counts.entry(value).or_default() += 1;
    }
    counts
}
