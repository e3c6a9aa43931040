//! The embedding layer: from texts to word ids, and from word ids to vectors.
//!
//! A word's id is its row in the pretrained vectors. Training words without a pretrained vector get the ids after
//! those. One more id is used for unknown words and for empty texts. Only the vectors of the training words are copied
//! into the trained table. Any other word keeps its pretrained vector.

use std::fmt;

use indexmap::IndexSet;
use ndarray::Array2;
use schemars::JsonSchema;
use sentsh_compute::matmul::{flat, into_matrix};
use sentsh_compute::{Ops, Sparse, Tensor};
use sentsh_data::{Tokenizer, Vocabulary};
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::random::{self, Generator};
use sentsh_runtime::{Options, Result, cancel, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::embedding::Vectors;

/// A word without a pretrained vector starts with values drawn uniformly from ± this bound.
const INITIAL_BOUND: f32 = 0.25;
/// The id of an unknown word, and of the single token of an empty text.
pub(super) const UNKNOWN: u32 = u32::MAX;

type IdSet = IndexSet<u32, foldhash::fast::RandomState>;

/// The options of the embedding layer.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EmbedOptions {
    /// If true, training does not change the word vectors.
    pub frozen: bool,
}

impl Options for EmbedOptions {}

/// The settings of the embedding layer.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Embed {
    pub vectors: Option<Vectors>,
    pub dim: usize,
    pub options: EmbedOptions,
}

impl fmt::Display for Embed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let source = self.vectors.as_ref().map_or(self.dim.to_string(), |vectors| vectors.name.clone());
        write!(f, "nn::embed({source}{})", self.options.as_argument())
    }
}

/// The vocabulary of a network: it maps words to ids, and ids to rows of the trained table.
pub(super) struct WordIndex {
    pub tokenizer: Tokenizer,
    pretrained: Option<Vectors>,
    /// The training words that have no pretrained vector.
    extra_words: Vocabulary,
    /// The id of the word in each row of the trained table.
    trained_ids: IdSet,
}

impl WordIndex {
    /// Builds the vocabulary of the training texts. Also returns the word ids of these texts.
    pub fn fit(embed: &Embed, tokenizer: &Tokenizer, texts: &[&str]) -> Result<(WordIndex, Vec<Vec<u32>>)> {
        let mut index = WordIndex {
            tokenizer: tokenizer.clone(),
            pretrained: embed.vectors.clone(),
            extra_words: Vocabulary::default(),
            trained_ids: IdSet::default(),
        };
        let mut extra_words = Vocabulary::default();
        let mut encoded = Vec::with_capacity(texts.len());
        for text in texts {
            cancel::check()?;
            let mut ids = Vec::new();
            tokenizer.each(text, |token| index.push_ids_with(token, &mut ids, |word| Some(extra_words.intern(word))));
            encoded.push(if ids.is_empty() { vec![UNKNOWN] } else { ids });
        }
        index.extra_words = extra_words;
        index.trained_ids.extend(encoded.iter().flatten());
        Ok((index, encoded))
    }

    /// Adds the ids of a token to `ids`. It has at least one.
    pub fn push_ids(&self, token: &str, ids: &mut Vec<u32>) {
        self.push_ids_with(token, ids, |word| self.extra_words.find(word));
    }

    /// Whether a word of `text` is a training word or has a pretrained vector.
    pub fn has_known_word(&self, text: &str) -> bool {
        let is_pretrained = |word: &str| self.pretrained.as_ref().is_some_and(|it| it.resolve(word, &mut |_| ()));
        self.tokenizer.any_word(text, |word| is_pretrained(word) || self.extra_words.find(word).is_some())
    }

    /// `find_extra` looks up a word that has no pretrained vector.
    fn push_ids_with(&self, token: &str, ids: &mut Vec<u32>, find_extra: impl FnOnce(&str) -> Option<u32>) {
        let mut push_row = |row: usize| ids.push(row as u32);
        if !self.pretrained.as_ref().is_some_and(|vectors| vectors.resolve(token, &mut push_row)) {
            let first_extra_id = self.pretrained.as_ref().map_or(0, Vectors::len) as u32;
            ids.push(find_extra(token).map_or(UNKNOWN, |index| first_extra_id + index));
        }
    }

    fn pretrained_vector(&self, id: u32) -> Option<&[f32]> {
        let vectors = self.pretrained.as_ref()?;
        ((id as usize) < vectors.len()).then(|| vectors.row(id as usize))
    }

    /// The number of rows in the trained table.
    pub fn table_len(&self) -> usize {
        self.trained_ids.len()
    }

    /// The values of the trained table before training.
    pub fn initial_table(&self, dim: usize, rng: &mut Generator) -> Vec<f32> {
        let mut table = Vec::with_capacity(self.table_len() * dim);
        for &id in &self.trained_ids {
            match self.pretrained_vector(id) {
                Some(vector) => table.extend(vector),
                None => table.extend(random::uniform(rng, dim, if id == UNKNOWN { 0.0 } else { INITIAL_BOUND })),
            }
        }
        table
    }

    /// The vector of every known word: from the trained `table`, or else the pretrained one.
    pub fn export_vectors(&self, name: &str, table: &Array2<f32>) -> Result<Vectors> {
        let dim = table.ncols();
        let mut words = self.pretrained.as_ref().map(|vectors| vectors.words().clone()).unwrap_or_default();
        self.extra_words.iter().for_each(|word| _ = words.intern(word));
        let mut values = self.pretrained.as_ref().map(|vectors| flat(vectors.matrix()).to_vec()).unwrap_or_default();
        values.resize(words.len() * dim, 0.0);
        let mut matrix = into_matrix((words.len(), dim), values);
        for (&id, row) in self.trained_ids.iter().zip(table.rows()).filter(|(id, _)| (**id as usize) < words.len()) {
            matrix.row_mut(id as usize).assign(&row);
        }
        Vectors::new(format!("vectors({name})"), words, matrix)
    }

    /// Whether the trained table can have this shape.
    pub fn matches_table(&self, (rows, dim): (usize, usize)) -> bool {
        let matches_pretrained = self.pretrained.as_ref().is_none_or(|vectors| vectors.dim() == dim);
        rows == self.table_len() && rows * dim > 0 && matches_pretrained
    }

    /// The row of each id in the trained table, or `None` for a word that training did not see.
    pub fn table_rows(&self, ids: &[u32]) -> impl Iterator<Item = Option<u32>> {
        ids.iter().map(|id| self.trained_ids.get_index_of(id).map(|row| row as u32))
    }

    /// The vector of each id: from the trained `table`, or else from the pretrained vectors, or else zeros.
    pub fn vectors(&self, ops: &Ops, table: &Tensor, ids: &[u32]) -> Result<Tensor> {
        let dim = table.dims()[1];
        let mut selection = Sparse::new(self.table_len());
        let mut untrained = vec![0.0; ids.len() * dim];
        for ((row, &id), values) in self.table_rows(ids).zip(ids).zip(untrained.chunks_mut(dim)) {
            selection.push(row.map(|row| (row, 1.0)));
            if row.is_none()
                && let Some(vector) = self.pretrained_vector(id)
            {
                values.copy_from_slice(vector);
            }
        }
        Ok(ops.binary(super::Binary::Add, ops.sparse_matmul(&selection, table)?, &ops.tensor(untrained, dim)?)?)
    }
}

impl Stored for WordIndex {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<serde_json::Value> {
        Ok(json!({
            "tokenizer": self.tokenizer,
            "vectors": self.pretrained.store(writer)?,
            "extra": writer.words(self.extra_words.iter()),
            "trained": writer.integers(self.trained_ids.iter().copied()),
        }))
    }

    fn restore(content: &serde_json::Value, reader: &Reader) -> Result<Self> {
        let index = WordIndex {
            tokenizer: field(content, "tokenizer")?,
            pretrained: Stored::restore(&content["vectors"], reader)?,
            extra_words: reader.words(&content["extra"])?,
            trained_ids: reader.integers(&content["trained"])?.into_iter().collect(),
        };
        ensure!(index.table_len() > 0, "the network's vocabulary is empty");
        Ok(index)
    }
}
