//! The vocabularies of a network's embeddings, which are called its channels.
//!
//! A text is a list of ids: for each position, the id in each channel. A token can take several positions, because
//! "well-made" becomes two words for vectors that do not have it. A channel that needs fewer repeats its last id.

use indexmap::IndexSet;
use sentsh_data::Tokenizer;
use sentsh_runtime::archive::{Reader, Stored, Writer};
use sentsh_runtime::{Result, ensure};
use serde_json::Value;

use super::embedding::{Embed, UNKNOWN, WordIndex};
use crate::neural::Batch;

/// The vocabulary of each channel. There is at least one, and all have the same tokenizer.
pub(super) struct Channels(pub Vec<WordIndex>);

impl Channels {
    /// Builds the vocabularies of the training texts. Also returns the ids of these texts.
    pub fn fit(embeddings: &[Embed], tokenizer: &Tokenizer, texts: &[&str]) -> Result<(Channels, Vec<Vec<u32>>)> {
        let fitted = embeddings.iter().map(|embed| WordIndex::fit(embed, tokenizer, texts));
        let (indexes, mut ids): (Vec<_>, Vec<_>) = fitted.collect::<Result<_>>()?;
        let channels = Channels(indexes);
        let ids = if ids.len() == 1 { ids.remove(0) } else { texts.iter().map(|text| channels.encode(text)).collect() };
        Ok((channels, ids))
    }

    /// The number of channels.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The ids of a text. There is always at least one position.
    pub fn encode(&self, text: &str) -> Vec<u32> {
        self.encode_tokens(text, |_, _| ())
    }

    /// Like [`encode`](Self::encode). `visit` is given each token, and the number of positions that it takes.
    pub fn encode_tokens(&self, text: &str, mut visit: impl FnMut(&str, usize)) -> Vec<u32> {
        let mut ids = Vec::new();
        let mut of_channels = vec![Vec::new(); self.len()];
        self.0[0].tokenizer.each(text, |token| {
            for (index, own_ids) in self.0.iter().zip(&mut of_channels) {
                own_ids.clear();
                index.push_ids(token, own_ids);
            }
            let positions = of_channels.iter().map(Vec::len).max().unwrap_or(0);
            for position in 0..positions {
                ids.extend(of_channels.iter().map(|own_ids| own_ids[position.min(own_ids.len() - 1)]));
            }
            visit(token, positions);
        });
        if ids.is_empty() { vec![UNKNOWN; self.len()] } else { ids }
    }

    /// Packs texts into a batch. Its distinct ids have an id for each channel, as a text's ids have.
    pub fn batch(&self, texts: &[&[u32]]) -> Batch {
        if self.len() == 1 {
            return Batch::new(texts);
        }
        let mut distinct = IndexSet::<&[u32], foldhash::fast::RandomState>::default();
        let positions = texts.iter().flat_map(|text| text.chunks_exact(self.len()));
        let token_rows = positions.map(|ids| distinct.insert_full(ids).0 as u32).collect();
        let starts = Batch::starts_of(texts).iter().map(|start| start / self.len()).collect();
        Batch { starts, distinct_ids: distinct.into_iter().flatten().copied().collect(), token_rows }
    }
}

impl Stored for Channels {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        self.0.store(writer)
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        // Format 1 has one vocabulary, which is not in a list.
        let indexes = if content.is_array() {
            Vec::restore(content, reader)?
        } else {
            vec![WordIndex::restore(content, reader)?]
        };
        ensure!(!indexes.is_empty(), "the network has no vocabulary");
        Ok(Channels(indexes))
    }
}
