//! BERT's text normalisation, with a fast path for ASCII.
//!
//! The library looks up the Unicode category of every character, which takes most of the time of tokenising English.

use serde::Deserialize;
use serde_json::value::RawValue;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pipeline::Normalize;

/// Each text is searched for every added token, so a tokenizer with more of them gains nothing.
const MAX_ADDED_TOKENS: usize = 64;

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Step {
    BertNormalizer { clean_text: bool, handle_chinese_chars: bool, strip_accents: Option<bool>, lowercase: bool },
}

#[derive(Deserialize)]
struct AddedToken {
    content: String,
    normalized: bool,
}

/// Replaces the `normalizer` of a tokenizer, for texts that contain none of its added tokens.
pub struct Normaliser {
    library: BertNormalizer,
    added_tokens: Vec<AddedToken>,
}

impl Normaliser {
    /// Returns `None` if it cannot replace this `normalizer` of a definition with these `added_tokens`.
    pub fn new(normalizer: &RawValue, added_tokens: &RawValue) -> Option<Self> {
        let Step::BertNormalizer { clean_text, handle_chinese_chars, strip_accents, lowercase } =
            serde_json::from_str(normalizer.get()).ok()?;
        let library = BertNormalizer::new(clean_text, handle_chinese_chars, strip_accents, lowercase);
        let added_tokens: Vec<AddedToken> = serde_json::from_str(added_tokens.get()).ok()?;
        let is_usable = added_tokens.len() <= MAX_ADDED_TOKENS && added_tokens.iter().all(|token| !token.normalized);
        is_usable.then_some(Normaliser { library, added_tokens })
    }

    /// The normalised `text`, or `None` if it contains an added token before or after normalisation.
    pub fn normalise_text(&self, text: &str) -> Option<String> {
        let is_printable = |byte: u8| matches!(byte, b' '..=b'~');
        let mut normalised = String::with_capacity(text.len());
        let mut remaining = text;
        // Combining marks are never reordered across an ASCII character, so the runs are independent.
        while !remaining.is_empty() {
            let (ascii, tail) = remaining.split_at(remaining.bytes().take_while(|&byte| is_printable(byte)).count());
            let (other, tail) = tail.split_at(tail.bytes().take_while(|&byte| !is_printable(byte)).count());
            let start = normalised.len();
            normalised.push_str(ascii);
            if self.library.lowercase {
                normalised[start..].make_ascii_lowercase();
            }
            normalised.push_str(&self.library.normalize(other).ok()?);
            remaining = tail;
        }
        let occurs = |token: &AddedToken| text.contains(&token.content) || normalised.contains(&token.content);
        (!self.added_tokens.iter().any(occurs)).then_some(normalised)
    }
}
