//! Works out where the texts, labels and splits are in a table or a folder.

pub(crate) mod collection;
mod folder;
pub(crate) mod guess;
pub(crate) mod labelled;
mod one_hot;
mod parallel;
mod paths;
pub(crate) mod roles;
pub(crate) mod source;
