//! The one definition of related rows, which every split, audit and score uses.
//!
//! Rows are related if what they share is unlikely to be written twice by chance. Their position in a file never matters.
//!
//! | Relation | Meaning | Module |
//! |---|---|---|
//! | Copies | They have the same tokens, and are not a stock answer that many people write | `split::fingerprint`, `evidence` |
//! | Near-copies | They share more rare words than chance explains | `evidence`, `near_copies` |
//! | Same group | They have the same value in the group column | `group_column` |
//! | Same period | They are close in time, and later rows are harder than random ones | `drift` |
//!
//! [`Groups`] joins related rows, so that splits keep them together and statistics count them as one observation.
//! [`SeenRows`] records what a model was trained on, so that copies of those rows are not scored.

mod drift;
mod evidence;
mod group_column;
mod groups;
mod near_copies;
mod scorable;
mod seen;
#[cfg(test)]
mod tests;

pub(crate) use group_column::{assign_groups, find_group_column};
pub use groups::Groups;
pub use scorable::ScorableRows;
pub use seen::{Novelty, Relation, SeenRows};

pub use crate::split::Fingerprint;
