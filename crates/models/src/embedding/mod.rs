//! Word vectors: reading and writing their files, skip-gram, retrofitting and arithmetic.

mod arithmetic;
pub(crate) mod encoded_corpus;
mod file;
mod lookup;
mod retrofit;
mod shards;
mod similarity;
mod sketch;
mod skipgram;
mod vectors;

pub use file::{FileFormat, LoadOptions, SaveOptions};
pub use retrofit::{RetrofitOptions, retrofit};
pub use sentsh_runtime::limits::MAX_DIM;
pub use skipgram::{SkipgramOptions, skipgram, train_in_whole_rounds};
pub use vectors::Vectors;
