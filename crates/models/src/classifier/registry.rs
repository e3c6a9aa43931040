//! The families whose trained models can be loaded from a file.

use crate::fitted::Restore;
use crate::{cascade, encoder, ensemble, linear, network, ready, relabel};

/// The `kind` that each family writes to a file, and the function that reads it back.
///
/// `best_of` is not listed because it saves its winner, and `predictions` has nothing to save.
pub const FAMILIES: &[(&str, Restore)] = &[
    (linear::KIND, linear::restore),
    (linear::hashed::KIND, linear::hashed::restore),
    (network::family::KIND, network::family::restore),
    (encoder::fitted::KIND, encoder::fitted::restore),
    (ensemble::KIND, ensemble::restore),
    (relabel::KIND, relabel::restore),
    (ready::fitted::KIND, ready::fitted::restore),
    (cascade::KIND, cascade::restore),
    #[cfg(test)]
    (crate::majority::KIND, crate::majority::restore),
];
