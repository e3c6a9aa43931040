//! Datasets, corpora and lexicons: where they come from, how they are read, and how text becomes tokens.
//!
//! Each directory uses only those before it: `tokenizer`, `split`, `related`, `dataset`, `layout`, `read`, `write`.

pub mod corpus;
pub mod dataset;
mod layout;
mod lexicon;
pub mod read;
pub mod related;
mod split;
pub mod tokenizer;
pub mod vocabulary;
pub mod word_scores;
pub mod write;

pub use corpus::{Corpus, Source};
pub use dataset::{Dataset, Origin, SMALL_DEV_ROWS, SliceBy, Slicing, Training};
pub use lexicon::Lexicon;
pub use split::{Row, Split};
pub use tokenizer::{Replacement, RulesVersion, Tokenizer};
pub use vocabulary::Vocabulary;
