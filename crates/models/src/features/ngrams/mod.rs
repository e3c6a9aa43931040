//! Word and character n-grams.

mod characters;
mod trie;

use ndarray::Array2;
use schemars::JsonSchema;
use sentsh_compute::Sparse;
use sentsh_data::{Tokenizer, Vocabulary};
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::{Options, Result, cancel, ensure, threads};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::characters::TokenNgrams;
use self::trie::Trie;
use super::matrix::Matrix;

/// The symbol of a word that does not occur in the training texts.
const UNSEEN: u32 = u32::MAX;

/// The value of an n-gram's feature.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Weight {
    /// How often it occurs in the text.
    Count,
    /// 1 if it occurs.
    Binary,
    /// (1 + ln count) · (1 + ln((1 + texts) / (1 + texts that have it))), and each text's row is scaled to an L2 norm of 1.
    #[serde(alias = "tf-idf")]
    Tfidf,
    /// If it occurs, its naive Bayes log-count ratio for the label (Wang and Manning 2012).
    #[serde(alias = "naive-bayes", alias = "naive_bayes")]
    Nb,
}

/// The options of n-grams.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NgramOptions {
    /// The range of lengths of word n-grams, such as [1, 2]. If neither this nor `chars` is given, single words are used.
    pub words: Option<[usize; 2]>,
    /// The range of lengths of character n-grams, such as [2, 5]. They are taken from each token, padded with spaces.
    pub chars: Option<[usize; 2]>,
    /// "count", "binary", "tfidf" or "nb" (naive Bayes).
    pub weight: Weight,
    /// An n-gram must occur in at least this many training texts.
    pub min_count: u32,
    /// How text is split into tokens: see `tokens`.
    pub tokenizer: Tokenizer,
}

impl Default for NgramOptions {
    fn default() -> Self {
        NgramOptions { words: None, chars: None, weight: Weight::Count, min_count: 1, tokenizer: Tokenizer::default() }
    }
}

impl Options for NgramOptions {
    fn check(&self) -> Result<()> {
        for (name, range) in [("words", self.words), ("chars", self.chars)] {
            let valid = range.is_none_or(|[min, max]| 1 <= min && min <= max && max <= 16);
            ensure!(valid, "`{name}` must be the n-gram lengths [min, max], with 1 <= min <= max <= 16");
        }
        ensure!(self.min_count >= 1, "`min_count` must be 1 or more");
        Ok(())
    }
}

impl NgramOptions {
    /// Splits options that ask for both words and characters into one block for each.
    pub(super) fn blocks(self) -> Vec<NgramOptions> {
        if self.words.is_some() && self.chars.is_some() {
            vec![NgramOptions { chars: None, ..self.clone() }, NgramOptions { words: None, ..self }]
        } else {
            vec![self]
        }
    }
}

/// Counts the n-grams of texts, reusing its buffers from one text to the next.
#[derive(Default)]
struct Counter {
    symbols: Vec<u32>,
    grams: Vec<u32>,
    token_ngrams: TokenNgrams,
}

impl Counter {
    /// The n-grams of `text` with their counts. `word` returns the id of a word. For `extend`, see [`trie::walk`].
    #[inline]
    fn count(
        &mut self,
        options: &NgramOptions,
        text: &str,
        mut word: impl FnMut(&str) -> u32,
        extend: impl FnMut(u32, u32) -> Option<u32>,
    ) -> impl Iterator<Item = (u32, f32)> {
        let Counter { symbols, grams, token_ngrams } = self;
        grams.clear();
        if options.chars.is_some() {
            token_ngrams.for_each_token(options, text, extend, |_, of_token| grams.extend(of_token));
        } else {
            symbols.clear();
            options.tokenizer.each(text, |token| symbols.push(word(token)));
            trie::walk(symbols, options.words.unwrap_or([1, 1]), extend, |gram| grams.push(gram));
        }
        value_counts(grams)
    }
}

/// The distinct `items`, with their counts.
fn value_counts(items: &mut [u32]) -> impl Iterator<Item = (u32, f32)> {
    items.sort_unstable();
    items.chunk_by(u32::eq).map(|run| (run[0], run.len() as f32))
}

/// The vocabulary of n-grams that was learned from the training texts.
pub struct Extractor {
    pub options: NgramOptions,
    words: Vocabulary,
    trie: Trie,
    /// One row, with each column's inverse document frequency.
    idf: Array2<f32>,
}

impl Extractor {
    pub fn fit(options: &NgramOptions, texts: &[&str]) -> Result<(Extractor, Matrix)> {
        if options.chars.is_some() {
            return characters::fit(options, texts);
        }
        let mut words = Vocabulary::default();
        let mut trie = Trie::default();
        let mut counter = Counter::default();
        let mut all = Sparse::new(0);
        for text in texts {
            cancel::check()?;
            let extend = |gram, symbol| Some(trie.intern(gram, symbol));
            all.push(counter.count(options, text, |word| words.intern(word), extend));
        }
        let mut counts = vec![0; trie.count as usize];
        for &(gram, _) in all.rows().flatten() {
            counts[gram as usize] += 1;
        }
        let (extractor, new_ids) = Extractor::new(options, words, trie, counts, texts.len())?;
        all.renumber(&new_ids, extractor.columns());
        all.change_rows(|row| _ = extractor.apply_weighting(row));
        Ok((extractor, Matrix::Sparse(all)))
    }

    /// Keeps the n-grams that occur in at least `min_count` texts. `counts` has each n-gram's document frequency, and
    /// `texts` is the number of texts. Also returns the new id of each n-gram.
    fn new(
        options: &NgramOptions,
        words: Vocabulary,
        trie: Trie,
        mut counts: Vec<u32>,
        texts: usize,
    ) -> Result<(Extractor, Vec<Option<u32>>)> {
        let (trie, new_ids) = trie::prune(trie, &counts, options.min_count);
        counts.retain(|&count| count >= options.min_count);
        ensure!(!counts.is_empty(), "no n-gram occurs in {} or more training texts", options.min_count);
        let idf = |(_, column): (usize, usize)| 1.0 + ((1 + texts) as f32 / (1 + counts[column]) as f32).ln();
        let extractor =
            Extractor { options: options.clone(), words, trie, idf: Array2::from_shape_fn((1, counts.len()), idf) };
        Ok((extractor, new_ids))
    }

    pub fn transform(&self, texts: &[&str]) -> Sparse {
        // A counter caches the character n-grams of each token, which pays off more in a larger chunk.
        let texts_per_chunk = if self.options.chars.is_some() { 4096 } else { 512 };
        let chunks = threads::map(texts.chunks(texts_per_chunk), |texts| {
            let mut counter = Counter::default();
            let mut rows = Sparse::new(self.columns());
            let word = |word: &str| self.words.find(word).unwrap_or(UNSEEN);
            for text in texts {
                let grams = counter.count(&self.options, text, word, |gram, symbol| self.trie.find(gram, symbol));
                rows.push(grams.filter(|&(gram, _)| (gram as usize) < self.columns()));
            }
            rows.change_rows(|row| _ = self.apply_weighting(row));
            rows
        });
        let mut all = Sparse::new(self.columns());
        for row in chunks.iter().flat_map(Sparse::rows) {
            all.push(row.iter().copied());
        }
        all
    }

    /// Whether a word of `text` starts a known n-gram. Character n-grams have no vocabulary of words.
    pub fn has_known_word(&self, text: &str) -> Option<bool> {
        let is_known = |word: &str| self.words.find(word).is_some_and(|id| self.trie.starts_with(id));
        self.options.chars.is_none().then(|| self.options.tokenizer.any_word(text, is_known))
    }

    /// The value of an n-gram that occurs once, before its row is normalised.
    fn column_weight(&self, column: u32) -> f32 {
        if self.options.weight == Weight::Tfidf { self.idf[(0, column as usize)] } else { 1.0 }
    }

    /// Turns a text's counts into feature values. Returns the factor by which the row was normalised.
    fn apply_weighting(&self, row: &mut [(u32, f32)]) -> f32 {
        match self.options.weight {
            Weight::Binary | Weight::Nb => {
                for (_, value) in row {
                    *value = 1.0;
                }
            }
            Weight::Tfidf if !row.is_empty() => {
                for (column, value) in row.iter_mut() {
                    let term_frequency = if *value == 1.0 { 1.0 } else { 1.0 + value.ln() };
                    *value = self.column_weight(*column) * term_frequency;
                }
                let norm = row.iter().map(|(_, value)| value * value).sum::<f32>().sqrt();
                for (_, value) in row {
                    *value /= norm;
                }
                return norm.recip();
            }
            Weight::Count | Weight::Tfidf => (),
        }
        1.0
    }

    pub fn columns(&self) -> usize {
        self.idf.ncols()
    }
}

impl Stored for Extractor {
    /// The IDF has the key `rarity`, which saved classifiers already use.
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        let mut grams: Vec<[u32; 3]> = self.trie.entries().collect();
        grams.sort_unstable();
        let words = writer.words(self.words.iter());
        let grams = writer.integers(grams.into_flattened());
        Ok(json!({ "options": self.options, "words": words, "grams": grams, "rarity": self.idf.store(writer)? }))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        let integers = reader.integers(&content["grams"])?;
        let grams: &[[u32; 3]] = integers.as_chunks().0;
        let idf = reader.matrix(&content["rarity"])?;
        let words: Vocabulary = reader.words(&content["words"])?;
        let symbols = words.len().max(char::MAX as usize + 1);
        ensure!(
            grams.iter().all(|&[_, _, symbol]| (symbol as usize) < symbols),
            "an n-gram refers to a word or character that is not in the vocabulary"
        );
        let options: NgramOptions = field(content, "options")?;
        options.check()?;
        ensure!(idf.nrows() == 1, "the n-gram weights must be a matrix with one row");
        Ok(Extractor { options, words, trie: grams.iter().copied().collect(), idf })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXTS: [&str; 3] = ["good good film", "bad film", "not good film"];

    fn fitted(options: &NgramOptions) -> (Extractor, Sparse) {
        let (extractor, _) = Extractor::fit(options, &TEXTS).unwrap();
        let rows = extractor.transform(&TEXTS);
        (extractor, rows)
    }

    #[test]
    fn fit_and_transform_give_the_same_matrix() {
        let texts = [&TEXTS[..], &["", "zq", "banana banana bandana good", "a bandana"]].concat();
        let weights = [Weight::Count, Weight::Binary, Weight::Tfidf, Weight::Nb];
        for (weight, min_count) in weights.into_iter().flat_map(|weight| [(weight, 1), (weight, 2)]) {
            let both =
                NgramOptions { words: Some([1, 2]), chars: Some([2, 4]), weight, min_count, ..Default::default() };
            for options in both.blocks() {
                let (extractor, matrix) = Extractor::fit(&options, &texts).unwrap();
                let plain = Matrix::Sparse(extractor.transform(&texts));
                let size = extractor.columns();
                for (matrix, plain, size) in
                    [(matrix.transposed(), plain.transposed(), texts.len()), (matrix, plain, size)]
                {
                    let identity = Array2::eye(size).into_raw_vec_and_offset().0;
                    let [ours, plain] = [matrix, plain].map(|matrix| matrix.product(&identity, size).unwrap());
                    assert!(!ours.is_empty() && ours.len() == plain.len());
                    assert!(ours.iter().zip(plain).all(|(a, b)| (a - b).abs() < 1e-6));
                }
            }
        }
    }

    fn sorted_values(rows: &Sparse) -> Vec<Vec<f32>> {
        let values = |row: &[(u32, f32)]| {
            let mut values: Vec<f32> = row.iter().map(|(_, value)| (value * 1e4).round() / 1e4).collect();
            values.sort_by(f32::total_cmp);
            values
        };
        rows.rows().map(values).collect()
    }

    #[test]
    fn tfidf_matches_scikit_learn() {
        // TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2)
        let options = NgramOptions { words: Some([1, 2]), weight: Weight::Tfidf, min_count: 2, ..Default::default() };
        let (extractor, rows) = fitted(&options);
        assert_eq!(sorted_values(&rows), [vec![0.3673, 0.473, 0.8008], vec![1.0], vec![0.4813, 0.6198, 0.6198]]);
        assert_eq!(sorted_values(&extractor.transform(&["", "good unseen film"])), [vec![], vec![0.6134, 0.7898]]);
    }

    #[test]
    fn character_counts_match_scikit_learn() {
        // CountVectorizer(analyzer="char_wb", ngram_range=(2, 4))
        let (extractor, rows) = fitted(&NgramOptions { chars: Some([2, 4]), ..Default::default() });
        let totals: Vec<f32> = sorted_values(&rows).iter().map(|row| row.iter().sum()).collect();
        assert_eq!((extractor.columns(), totals), (41, vec![36.0, 21.0, 33.0]));
    }
}
