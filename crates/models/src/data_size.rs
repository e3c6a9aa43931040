//! The size of the training data, from which each family estimates its memory use.

use sentsh_data::Training;

/// The average length of a token in bytes, including the space after it.
const BYTES_PER_TOKEN: usize = 5;

/// The size of the train and dev splits together. The numbers of tokens are estimated from the texts' lengths in bytes.
#[derive(Debug, Clone, Copy, Default)]
pub struct DataSize {
    /// The number of rows.
    pub rows: usize,
    /// The number of distinct labels.
    pub labels: usize,
    /// The number of tokens in all texts.
    pub tokens: usize,
    /// The number of distinct tokens.
    pub distinct_words: usize,
    /// The number of tokens in the longest text.
    pub longest_text: usize,
}

impl DataSize {
    /// Measures `training` without tokenising it.
    pub fn of(training: &Training) -> DataSize {
        let mut size = DataSize { labels: training.labels.len(), ..DataSize::default() };
        for row in training.train.iter().chain(training.dev.iter()) {
            let tokens = row.text.len().div_ceil(BYTES_PER_TOKEN);
            size.rows += 1;
            size.tokens += tokens;
            size.longest_text = size.longest_text.max(tokens);
        }
        // Heaps' law, fitted to SST and Sentiment140.
        size.distinct_words = size.tokens.min((12.0 * (size.tokens as f64).powf(0.6)) as usize);
        size
    }
}
