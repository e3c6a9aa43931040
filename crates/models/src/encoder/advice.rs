//! Warnings that an encoder may not suit a dataset.

use sentsh_data::{Dataset, Split};
use sentsh_runtime::notice;
use unicode_segmentation::UnicodeSegmentation;

use super::Pretrained;

/// A vocabulary of at least this size is multilingual. It has few whole words of any language, so it is not checked.
const MULTILINGUAL_VOCABULARY_SIZE: usize = 100_000;
/// If a smaller fraction of the words is in the vocabulary, the texts are probably in another language.
const LOW_COVERAGE: f64 = 0.6;
/// The range of the number of words from which the coverage is estimated.
const MIN_SAMPLE: usize = 30;
const MAX_SAMPLE: usize = 2000;

impl Pretrained {
    /// Warns if the dataset is in another language, or if the encoder may have been trained on its labels.
    pub fn advise(&self, dataset: &Dataset) {
        let encoder_name = &self.name;
        let dataset_name = &dataset.name;
        if self.supervised {
            notice(format!(
                "{encoder_name} was already trained as a classifier. If its training data included rows of \
                 {dataset_name}, its scores here are too high."
            ));
        }
        if let Some(coverage) = self.coverage(&dataset.train).filter(|&coverage| coverage < LOW_COVERAGE) {
            notice(format!(
                "{dataset_name} does not seem to be in the language of {encoder_name}, which knows only {:.0}% of its \
                 words. Try a multilingual encoder, such as \
                 sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2.",
                100.0 * coverage
            ));
        }
    }

    /// The fraction of sampled words that are single tokens of the vocabulary. It is `None` if there are too few words,
    /// or if the vocabulary is multilingual.
    pub(super) fn coverage(&self, rows: &Split) -> Option<f64> {
        let mut words = Vec::new();
        for row in rows.iter().step_by(1 + rows.len() / 200) {
            words.extend(row.text.unicode_words().filter(|word| indicates_language(word)).take(50));
        }
        words.truncate(MAX_SAMPLE);
        if words.len() < MIN_SAMPLE || self.tokenizer.vocabulary_size() >= MULTILINGUAL_VOCABULARY_SIZE {
            return None;
        }
        let is_known = |word: &str| self.tokenizer.has_word(word) || self.tokenizer.has_word(&word.to_lowercase());
        Some(words.iter().filter(|word| is_known(word)).count() as f64 / words.len() as f64)
    }
}

/// Short words are in every vocabulary of the same alphabet, so they say nothing about the language. Chinese is an
/// exception, because each character counts as a word.
fn indicates_language(word: &str) -> bool {
    let is_chinese = word.starts_with(|c| matches!(c, '\u{4e00}'..='\u{9fff}'));
    word.chars().all(char::is_alphabetic) && (word.chars().count() >= 4 || is_chinese)
}
