//! Estimates the size of a feature matrix before it is built.

use super::{Block, Features, NgramOptions};
use crate::DataSize;

/// The estimated size of the training matrix.
#[derive(Default)]
pub(crate) struct MatrixSize {
    /// The memory of the matrix, its transpose and its vocabulary.
    pub bytes: usize,
    pub columns: usize,
}

impl Features {
    pub(crate) fn estimated_size(&self, data: &DataSize) -> MatrixSize {
        let sparse = |entries: usize, columns: usize| (28 * entries + 40 * columns, columns);
        let mut total = MatrixSize::default();
        for block in &self.0 {
            let (bytes, columns) = match block {
                Block::Ngrams(NgramOptions { chars: Some([shortest, longest]), .. }) => {
                    sparse(4 * data.tokens * (longest - shortest + 1), data.distinct_words * longest)
                }
                Block::Ngrams(options) => {
                    let [shortest, longest] = options.words.unwrap_or([1, 1]);
                    // Most n-grams of several words occur only once.
                    let columns = data.distinct_words + data.tokens * (longest - 1) / 2;
                    sparse(data.tokens * (longest - shortest + 1), columns)
                }
                Block::Dense(source) => (12 * data.rows * source.columns(), source.columns()),
                Block::Computed(_) => sparse(data.tokens, data.distinct_words),
            };
            total.bytes += bytes;
            total.columns += columns;
        }
        total
    }
}
