//! An encoder's subword tokenizer: from texts to token ids.

use std::borrow::Cow;
use std::sync::Arc;

use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::text::counted;
use sentsh_runtime::{Result, cancel, ensure, notice, threads};
use serde_json::{Value, json};

use super::config::SentenceConfig;
use super::subwords::Subwords;
use super::windows;

/// A Hugging Face tokenizer, with the prefix and the length limit that go with it.
pub struct SubwordTokenizer {
    subwords: Arc<Subwords>,
    /// How many tokens of the prefix are repeated in each window.
    prefix_tokens: usize,
    pub config: SentenceConfig,
}

impl SubwordTokenizer {
    pub fn new(definition: String, config: SentenceConfig) -> Result<Self> {
        let subwords = Subwords::load(definition)?;
        let special_tokens = if config.is_static { 0 } else { subwords.special_token_counts.iter().sum() };
        ensure!(
            config.max_tokens > special_tokens,
            "a limit of {} leaves no room for text, because the encoder adds {}",
            counted(config.max_tokens, "token"),
            counted(special_tokens, "special token")
        );
        let prefix_tokens = subwords.encode(config.prefix.trim_end(), false).map_or(0, |prefix| prefix.len());
        // A very long prefix would leave too little room for the text, so only the first window has it.
        let prefix_tokens = if 2 * prefix_tokens < config.max_tokens - special_tokens { prefix_tokens } else { 0 };
        Ok(SubwordTokenizer { subwords, prefix_tokens, config })
    }

    /// The number of subwords in the vocabulary.
    pub fn vocabulary_size(&self) -> usize {
        self.subwords.get_vocabulary_size()
    }

    /// The token ids of each text. Fails if an id is not below `embedding_rows`.
    pub fn encode(&self, texts: &[&str], embedding_rows: usize) -> Result<Vec<Vec<u32>>> {
        let chunks = threads::map(texts.chunks(128), |texts| {
            cancel::check()?;
            texts
                .iter()
                .map(|text| self.encode_one(text, self.config.reads_whole_text, embedding_rows))
                .collect::<Result<Vec<_>>>()
        });
        let mut encoded = Vec::with_capacity(texts.len());
        let mut truncated = 0;
        for chunk in chunks {
            for (ids, was_truncated) in chunk? {
                encoded.push(ids);
                truncated += usize::from(was_truncated);
            }
        }
        if truncated > 0 {
            notice(format!(
                "Truncated {truncated} of {} at the limit of {} tokens.",
                counted(texts.len(), "text"),
                self.config.max_tokens
            ));
        }
        Ok(encoded)
    }

    /// A text's token ids, and whether it was truncated. With `whole`, a long text gets several windows instead.
    pub fn encode_one(&self, text: &str, whole: bool, embedding_rows: usize) -> Result<(Vec<u32>, bool)> {
        let SentenceConfig { prefix, lowercase, is_static, .. } = &self.config;
        let text = if *is_static { text } else { text.trim() };
        let text = if prefix.is_empty() { Cow::from(text) } else { [prefix, text].concat().into() };
        let text = if *lowercase { text.to_lowercase().into() } else { text };
        let mut ids = self.subwords.encode(&text, !is_static)?;
        if *is_static && let Some(unknown_id) = self.subwords.unknown_id {
            ids.retain(|&id| id != unknown_id);
        }
        let all_have_embeddings = ids.iter().all(|&id| (id as usize) < embedding_rows);
        ensure!(all_have_embeddings, "the encoder's tokenizer has tokens that have no embedding in its weights");
        let max_tokens = self.config.max_tokens;
        if ids.len() <= max_tokens {
            return Ok((ids, false));
        }

        let [leading, trailing] = if *is_static { [0, 0] } else { self.subwords.special_token_counts };
        let leading = leading + self.prefix_tokens;
        let (text, end) = ids.split_at(ids.len() - trailing);
        if whole {
            Ok((windows::join(&text[..leading], &text[leading..], end, max_tokens), false))
        } else {
            Ok(([&text[..max_tokens - trailing], end].concat(), true))
        }
    }

    /// Whether `word` is a single token of the vocabulary.
    pub fn has_word(&self, word: &str) -> bool {
        matches!(self.subwords.encode(&format!(" {word}"), false).as_deref(), Ok(&[id]) if Some(id) != self.subwords.unknown_id)
    }
}

impl Stored for SubwordTokenizer {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(json!({ "tokenizer": writer.words([&self.subwords.definition]), "usage": self.config }))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        SubwordTokenizer::new(reader.words::<String>(&content["tokenizer"])?, field(content, "usage")?)
    }
}

#[cfg(test)]
mod tests {
    use sentsh_compute::tape::Pooling;

    use super::*;

    /// A saved classifier holds whichever tokenizer its encoder had, so an upgrade of the library must still read it.
    #[test]
    fn wordpiece_may_follow_a_byte_level_step() {
        let definition = json!({
            "pre_tokenizer": { "type": "ByteLevel", "add_prefix_space": true, "trim_offsets": true },
            "model": {
                "type": "WordPiece",
                "unk_token": "[UNK]",
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
                "vocab": { "[UNK]": 0, "Ġgood": 1, "Ġfilm": 2, "##s": 3 },
            },
        });
        let config = SentenceConfig {
            prefix: String::new(),
            lowercase: false,
            max_tokens: 8,
            reads_whole_text: false,
            pooling: Pooling::Mean,
            normalise: false,
            truncate_dim: None,
            excludes_prefix: false,
            is_static: false,
        };
        let tokenizer = SubwordTokenizer::new(definition.to_string(), config).unwrap();
        assert_eq!(tokenizer.encode(&["good films"], 4).unwrap(), [[1, 2, 3]]);
    }
}
