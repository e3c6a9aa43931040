//! Features, vectors and lexicons that a script defines itself.

use rhai::plugin::*;
use rhai::{Array, FnPtr, Map};
use sentsh_compute::matmul::into_matrix;
use sentsh_data::{Lexicon, Vocabulary};
use sentsh_models::embedding::Vectors;
use sentsh_models::features::Features;
use sentsh_runtime::{Result, bail, ensure};

use super::closure;
use crate::script::convert::{self, Outcome, argument, plain};

/// Converts a map to `[key, value]` pairs.
fn to_pairs(entries: Map) -> Array {
    entries.into_iter().map(|(key, value)| vec![key.as_str().into(), value].into()).collect::<Vec<Dynamic>>()
}

/// Reads `[word, values]` pairs. `example` shows what the values look like.
fn read_pairs<T: serde::de::DeserializeOwned>(pairs: &Array, example: &str) -> Result<Vec<(String, Vec<T>)>> {
    let mut entries = Vec::with_capacity(pairs.len());
    for (index, pair) in pairs.iter().enumerate() {
        let Ok(entry) = argument("entry", pair) else {
            bail!("entry {} must be a word and an array, such as \"good\" and {example}", index + 1);
        };
        entries.push(entry);
    }
    Ok(entries)
}

fn build_vectors(pairs: &Array) -> Result<Vectors> {
    let entries: Vec<(String, Vec<f32>)> = read_pairs(pairs, "[0.5, -1]")?;
    let dim = entries.first().map_or(0, |(_, vector)| vector.len());
    let mut words = Vocabulary::default();
    for (word, vector) in &entries {
        ensure!(vector.len() == dim, "the vector of `{word}` has length {}, but the first has {dim}", vector.len());
        ensure!(words.find(word).is_none(), "`{word}` has two vectors");
        words.intern(word);
    }
    let values = entries.into_iter().flat_map(|(_, vector)| vector).collect();
    let matrix = into_matrix((words.len(), dim), values);
    Vectors::new("own", words, matrix)
}

fn build_lexicon(pairs: &Array) -> Result<Lexicon> {
    let entries: Vec<(String, Vec<String>)> = read_pairs(pairs, "[\"fine\", \"nice\"]")?;
    let lines = entries.iter().map(|(word, neighbours)| [word].into_iter().chain(neighbours).map(String::as_str));
    let lexicon = Lexicon::new("own", lines);
    ensure!(!lexicon.is_empty(), "the lexicon is empty: at least one word needs a neighbour");
    Ok(lexicon)
}

#[export_module]
pub mod functions {
    /// Custom features, computed by a closure that takes the text. The closure can return a number or an array of
    /// numbers (which are standardised), an array of strings (which are counted), or a map from feature names to
    /// numbers (which are used unchanged).
    ///
    /// Later changes to outer variables do not affect the closure. A classifier with these features cannot be saved.
    ///
    /// ```rhai
    /// let style = features(|text| [text.len, text.matches("!").len]);
    /// logreg(ngrams() + style).fit(dataset("sample-transit")).predict("Late again!!")
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn features(context: NativeCallContext, compute: FnPtr, options: Map) -> Outcome<Features> {
        Ok(closure::features(&context, compute, convert::options(options)?)?)
    }

    /// Builds word vectors from `[word, vector]` pairs, such as those that `to_array` returns.
    #[rhai_fn(name = "vectors", return_raw)]
    pub fn vectors_from_pairs(pairs: Array) -> Outcome<Vectors> {
        Ok(build_vectors(&pairs)?)
    }

    /// Builds word vectors from a map of words to arrays of numbers.
    ///
    /// ```rhai
    /// vectors(#{ good: [1, 0], fine: [0.9, 0.1], bad: [-1, 0] }).nearest("good", 1)
    /// ```
    #[rhai_fn(name = "vectors", return_raw)]
    pub fn vectors_from_map(words: Map) -> Outcome<Vectors> {
        Ok(build_vectors(&to_pairs(words))?)
    }

    /// Returns a `[word, vector]` pair for each word. Vectors that you build from these pairs are not checked for
    /// leakage, because they do not record which labelled rows they were trained on.
    ///
    /// ```rhai
    /// let words = skipgram(corpus("sample-books"), #{ dim: 20 });
    /// vectors(words.to_array().map(|pair| [pair[0], pair[1].extract(0, 10)]))
    /// ```
    #[rhai_fn(return_raw)]
    pub fn to_array(vectors: Vectors) -> Outcome<Array> {
        vectors.words().iter().enumerate().map(|(row, word)| plain(&(word, vectors.row(row)))).collect()
    }

    /// Builds a lexicon from `[word, neighbours]` pairs.
    #[rhai_fn(name = "lexicon", return_raw)]
    pub fn lexicon_from_pairs(pairs: Array) -> Outcome<Lexicon> {
        Ok(build_lexicon(&pairs)?)
    }

    /// Builds a lexicon from a map of words to their neighbours. `retrofit` moves each word towards its neighbours.
    ///
    /// ```rhai
    /// let words = vectors(#{ good: [1, 0], fine: [0, 1] });
    /// retrofit(words, lexicon(#{ fine: ["good"] })).similarity("good", "fine")
    /// ```
    #[rhai_fn(name = "lexicon", return_raw)]
    pub fn lexicon_from_map(words: Map) -> Outcome<Lexicon> {
        Ok(build_lexicon(&to_pairs(words))?)
    }
}
