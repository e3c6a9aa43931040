//! Corpora, lexicons and word vectors.

use std::path::Path;

use rhai::plugin::*;
use rhai::{Array, Map};
use sentsh_compute::ops::Binary;
use sentsh_data::{Corpus, Dataset, Lexicon, Tokenizer};
use sentsh_models::embedding::{self, RetrofitOptions, SkipgramOptions, Vectors};
use sentsh_models::network::Symbol;
use sentsh_models::sswe::{self, SsweOptions};

use super::closure;
use crate::script::convert::{self, Outcome, argument, plain, strings, take_option};
use crate::script::state::run_settings;

/// `function` of `vectors` and of other Vectors, an array or a number.
fn combine(vectors: &Vectors, function: Binary, other: Dynamic) -> Outcome<Vectors> {
    Ok(match other.flatten().try_cast_result::<Vectors>() {
        Ok(other) => vectors.combine(function, &other)?,
        Err(row) if row.is_array() => vectors.combine_row(function, &argument::<Vec<f32>>("other", &row)?)?,
        Err(number) => vectors.combine_row(function, &[argument("other", &number)?])?,
    })
}

/// Registers the products that have a number on their left.
pub fn register_operators(engine: &mut Engine) {
    engine.register_fn("*", |number: i64, vectors: Vectors| combine(&vectors, Binary::Multiply, number.into()));
    engine.register_fn("*", |number: f64, vectors: Vectors| combine(&vectors, Binary::Multiply, number.into()));
}

#[export_module]
pub mod functions {
    /// Opens unlabelled text from a catalog name, a file or a folder. Files may be compressed. The text is streamed, so
    /// it can be larger than memory.
    #[rhai_fn(return_raw, volatile)]
    pub fn corpus(name: &str) -> Outcome<Corpus> {
        Ok(Corpus::open(name)?)
    }

    /// Uses the texts of a dataset's train split as a corpus.
    ///
    /// ```rhai
    /// corpus(dataset("sample-books"))
    /// ```
    #[rhai_fn(name = "corpus")]
    pub fn corpus_of(dataset: Dataset) -> Corpus {
        Corpus::of(&dataset)
    }

    /// Reads a lexicon from a catalog name or a file. Each line has a word followed by its neighbours.
    ///
    /// ```rhai
    /// lexicon("sample-lexicon")["good"]
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn lexicon(name: &str) -> Outcome<Lexicon> {
        Ok(Lexicon::load(name)?)
    }

    /// The number of words that have neighbours.
    #[rhai_fn(name = "len", get = "len", pure)]
    pub fn lexicon_len(lexicon: &mut Lexicon) -> i64 {
        lexicon.len() as i64
    }

    /// A word's neighbours.
    #[rhai_fn(index_get, pure)]
    pub fn neighbours(lexicon: &mut Lexicon, word: &str) -> Array {
        strings(lexicon.neighbours(word))
    }

    /// Reads word vectors from a catalog name or a file. The formats are word2vec (text or binary), GloVe and fastText
    /// .vec.
    #[rhai_fn(return_raw, volatile)]
    pub fn vectors(name: &str, options: Map) -> Outcome<Vectors> {
        Ok(Vectors::load(name, &convert::options(options)?)?)
    }

    /// Trains word vectors with word2vec's skip-gram model and negative sampling (Mikolov et al. 2013).
    ///
    /// ```rhai
    /// skipgram(corpus("sample-books"), #{ dim: 20, min_count: 2, sample: 0 })
    /// ```
    #[rhai_fn(return_raw)]
    pub fn skipgram(context: NativeCallContext, corpus: Corpus, options: Map) -> Outcome<Vectors> {
        Ok(embedding::skipgram(
            &corpus,
            &SkipgramOptions { run: run_settings(&context), ..convert::options(options)? },
        )?)
    }

    /// Trains sentiment-specific word vectors (Tang et al. 2014) on the negative and positive rows of a train split.
    ///
    /// ```rhai
    /// sswe(dataset("sample-transit"), #{ dim: 20 })
    /// ```
    #[rhai_fn(return_raw)]
    pub fn sswe(context: NativeCallContext, dataset: Dataset, mut options: Map) -> Outcome<Vectors> {
        let network = take_option(&mut options, "network", "a closure `|window| ..`")?;
        let loss = take_option(&mut options, "loss", "a closure `|real, corrupted, polarity| ..`")?;
        let options = SsweOptions {
            network: network.map(|network| closure::function(&context, network, Ok)),
            loss: loss.map(|loss| closure::function(&context, loss, Symbol::require_loss)),
            run: run_settings(&context),
            ..convert::options(options)?
        };
        Ok(sswe::sswe(&dataset, &options)?)
    }

    /// Moves each word's vector towards the vectors of its neighbours in a lexicon (Faruqui et al. 2015).
    ///
    /// ```rhai
    /// let words = skipgram(corpus("sample-products"), #{ dim: 20, min_count: 1 });
    /// retrofit(words, lexicon("sample-lexicon")).nearest("good", 3)
    /// ```
    #[rhai_fn(return_raw)]
    pub fn retrofit(
        context: NativeCallContext,
        vectors: Vectors,
        lexicon: Lexicon,
        mut options: Map,
    ) -> Outcome<Vectors> {
        let antonyms = take_option(&mut options, "antonyms", "a lexicon")?;
        Ok(embedding::retrofit(
            &vectors,
            &lexicon,
            &RetrofitOptions { antonyms, run: run_settings(&context), ..convert::options(options)? },
        )?)
    }

    /// The sum. `other` is a number, an array with a number for each dimension, or Vectors. Those are matched by word,
    /// and count as zero where they lack one. If either has the dimension 1, that value is repeated. The result has the
    /// words of `vectors`.
    ///
    /// ```rhai
    /// let words = vectors(#{ good: [1, 0], fine: [0, 1] });
    /// (0.8 * words + 0.2 * words.neighbour_means(lexicon(#{ fine: ["good"] })))["fine"]
    /// ```
    #[rhai_fn(name = "+", return_raw)]
    pub fn add(vectors: Vectors, other: Dynamic) -> Outcome<Vectors> {
        combine(&vectors, Binary::Add, other)
    }

    /// The difference, with the operands of `+`. `words - words.mean()` centres the vectors.
    #[rhai_fn(name = "-", return_raw)]
    pub fn subtract(vectors: Vectors, other: Dynamic) -> Outcome<Vectors> {
        combine(&vectors, Binary::Subtract, other)
    }

    /// The elementwise product, with the operands of `+`.
    #[rhai_fn(name = "*", return_raw)]
    pub fn multiply(vectors: Vectors, other: Dynamic) -> Outcome<Vectors> {
        combine(&vectors, Binary::Multiply, other)
    }

    /// The elementwise quotient, with the operands of `+`.
    #[rhai_fn(name = "/", return_raw)]
    pub fn divide(vectors: Vectors, other: Dynamic) -> Outcome<Vectors> {
        combine(&vectors, Binary::Divide, other)
    }

    /// The larger of each pair of values, with the operands of `+`.
    #[rhai_fn(return_raw)]
    pub fn maximum(vectors: Vectors, other: Dynamic) -> Outcome<Vectors> {
        combine(&vectors, Binary::Maximum, other)
    }

    /// The sum of each vector's values, as Vectors of the dimension 1. `(a * b).sum_columns()` is each word's dot product.
    #[rhai_fn(return_raw)]
    pub fn sum_columns(vectors: Vectors) -> Outcome<Vectors> {
        Ok(vectors.sum_columns()?)
    }

    /// The mean of all vectors, as an array.
    #[rhai_fn(return_raw)]
    pub fn mean(vectors: Vectors) -> Outcome<Dynamic> {
        plain(&vectors.compute_mean())
    }

    /// The vectors, scaled to length 1.
    #[rhai_fn(return_raw)]
    pub fn normalised(vectors: Vectors) -> Outcome<Vectors> {
        Ok(vectors.normalise()?)
    }

    /// For each word, the mean of the vectors of its neighbours in `lexicon`. A word that has none keeps its own.
    #[rhai_fn(return_raw)]
    pub fn neighbour_means(vectors: Vectors, lexicon: Lexicon) -> Outcome<Vectors> {
        Ok(vectors.average_neighbours(&lexicon)?)
    }

    /// Appends to each vector the same word's vector in `other`, or zeros if it has none.
    #[rhai_fn(return_raw)]
    pub fn concat(vectors: Vectors, other: Vectors) -> Outcome<Vectors> {
        Ok(Vectors::concat(&[vectors, other])?)
    }

    /// The same vectors under another name, which tables and recipes show.
    pub fn named(vectors: Vectors, name: &str) -> Vectors {
        vectors.named(name)
    }

    /// The number of words.
    #[rhai_fn(name = "len", get = "len", pure)]
    pub fn len(vectors: &mut Vectors) -> i64 {
        vectors.len() as i64
    }

    /// The dimension of the vectors.
    #[rhai_fn(get = "dim", pure)]
    pub fn dim(vectors: &mut Vectors) -> i64 {
        vectors.dim() as i64
    }

    /// The name of the vectors.
    #[rhai_fn(get = "name", pure)]
    pub fn name(vectors: &mut Vectors) -> String {
        vectors.name.clone()
    }

    /// The vocabulary. It is in file order for loaded vectors, and most frequent first for trained ones.
    #[rhai_fn(get = "words", pure)]
    pub fn words(vectors: &mut Vectors) -> Array {
        strings(vectors.words().iter())
    }

    /// Whether a word has a vector, ignoring case. It can also be written `"good" in words`.
    #[rhai_fn(pure)]
    pub fn contains(vectors: &mut Vectors, word: &str) -> bool {
        vectors.find(word).is_some()
    }

    /// A word's vector, as an array.
    #[rhai_fn(index_get, pure, return_raw)]
    pub fn vector(vectors: &mut Vectors, word: &str) -> Outcome<Dynamic> {
        plain(&vectors.row(vectors.index(word)?))
    }

    /// The cosine similarity of two words.
    #[rhai_fn(return_raw)]
    pub fn similarity(vectors: Vectors, a: &str, b: &str) -> Outcome<f64> {
        Ok(vectors.similarity(a, b)?)
    }

    #[rhai_fn(name = "nearest", return_raw)]
    pub fn nearest_ten(vectors: Vectors, word: &str) -> Outcome<Dynamic> {
        nearest(vectors, word, 10.into())
    }

    /// The `count` most similar words (10 by default), as `[word, cosine similarity]` pairs.
    #[rhai_fn(return_raw)]
    pub fn nearest(vectors: Vectors, word: &str, count: Dynamic) -> Outcome<Dynamic> {
        plain(&vectors.nearest(word, argument("count", &count)?)?)
    }

    /// The word that is to `c` as `b` is to `a`: `analogy("man", "king", "woman")`.
    #[rhai_fn(return_raw)]
    pub fn analogy(vectors: Vectors, a: &str, b: &str, c: &str) -> Outcome<String> {
        Ok(vectors.analogy(a, b, c)?.into())
    }

    /// The fraction of a dataset's tokens that have a vector, from 0 to 1.
    pub fn coverage(vectors: Vectors, dataset: Dataset) -> f64 {
        vectors.coverage(dataset.rows(), &Tokenizer::default())
    }

    /// Evaluates the vectors on a word similarity file, which has two words and a human rating on each line. Returns
    /// Spearman's correlation between the ratings and the cosine similarities.
    #[rhai_fn(return_raw, volatile)]
    pub fn spearman(vectors: Vectors, path: &str) -> Outcome<f64> {
        Ok(vectors.spearman(Path::new(path))?)
    }

    /// Saves the vectors in a format that gensim can read. The file is compressed if the path ends in .gz or .zst.
    ///
    /// ```rhai
    /// sswe(dataset("sample-transit"), #{ dim: 20 }).save("tweets.bin");
    /// vectors("tweets.bin")
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn save(vectors: Vectors, path: &str, options: Map) -> Outcome<()> {
        Ok(vectors.save(Path::new(path), &convert::options(options)?)?)
    }
}
