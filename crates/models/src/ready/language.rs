//! Tells English texts from others, one text at a time.

use std::sync::{Arc, LazyLock};

use foldhash::HashSet;
use sentsh_runtime::Result;
use sentsh_runtime::archive::{Reader, Stored, Writer};
use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

use super::sentences::ENGLISH_SENTENCES;

/// The language is judged from this many words at the start of a text.
const MAX_WORDS: usize = 50;

/// Where one encoder reads all texts, it is multilingual if more than this share of them are not English.
const MAX_OTHER_SHARE: f64 = 0.1;
/// That share is measured on about this many texts.
const SAMPLE_SIZE: usize = 2000;

/// The texts that one of the models reads.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub enum Language {
    English,
    Other,
}

/// whatlang alone takes a tenth of short English posts for another language, so common English words overrule it. A saved
/// classifier holds these words.
#[derive(Clone)]
pub struct LanguageDetector {
    english_words: Arc<HashSet<Box<str>>>,
}

/// The detector that knows the words of the bundled English sentences.
pub static DETECTOR: LazyLock<LanguageDetector> = LazyLock::new(|| {
    let words = ENGLISH_SENTENCES.iter().flat_map(|row| list_words(&row.text));
    LanguageDetector { english_words: Arc::new(words.map(Into::into).collect()) }
});

impl LanguageDetector {
    pub fn detect_language(&self, text: &str) -> Language {
        let words = list_words(text);
        let english_count = words.iter().filter(|word| self.english_words.contains(word.as_str())).count();
        let is_english =
            2 * english_count >= words.len() || whatlang::detect_lang(&words.join(" ")) == Some(whatlang::Lang::Eng);
        if is_english { Language::English } else { Language::Other }
    }

    /// The language of one encoder for all `texts`.
    pub fn select_language(&self, texts: &[&str]) -> Language {
        let sample = texts.iter().step_by(1 + texts.len() / SAMPLE_SIZE);
        let other_count = sample.clone().filter(|text| self.detect_language(text) == Language::Other).count();
        if other_count as f64 > MAX_OTHER_SHARE * sample.len() as f64 { Language::Other } else { Language::English }
    }
}

/// The first words of a text in lower case, without numbers, mentions, hashtags and URLs.
fn list_words(text: &str) -> Vec<String> {
    let parts = text.split_whitespace().filter(|part| !part.starts_with(['@', '#']) && !part.contains("://"));
    let words = parts.flat_map(UnicodeSegmentation::unicode_words).filter(|word| !word.contains(char::is_numeric));
    words.take(MAX_WORDS).map(|word| word.to_lowercase().replace('’', "'")).collect()
}

impl Stored for LanguageDetector {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        let mut words = Vec::from_iter(self.english_words.iter());
        words.sort_unstable();
        Ok(writer.words(words))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        Ok(LanguageDetector { english_words: Arc::new(reader.words(content)?) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn english_is_told_from_other_languages() {
        for text in ["@airline my bag is still in Lisbon, thanks a lot #fail", "meh", "5/5", "", "👍"] {
            assert_eq!(DETECTOR.detect_language(text), Language::English, "{text}");
        }
        for text in
            ["Makanannya enak dan cepat", "Das Zimmer war sauber, aber viel zu laut", "很好", "बहुत अच्छा", "muy malo"]
        {
            assert_eq!(DETECTOR.detect_language(text), Language::Other, "{text}");
        }
    }
}
