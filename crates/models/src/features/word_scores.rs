//! Features from a sentiment lexicon, which gives words and phrases a score.
//!
//! Negated words have columns of their own, so the model learns what negation does: "not bad" is rarely as positive as
//! "bad" is negative.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ndarray::Array2;
use schemars::JsonSchema;
use sentsh_compute::matmul::into_matrix;
use sentsh_data::{Tokenizer, Vocabulary, word_scores};
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::options::within;
use sentsh_runtime::text::excerpt;
use sentsh_runtime::{Digest, Options, Result, ensure, threads};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{DenseSource, Features};

/// The number of features. [`summarise`] lists them.
pub(super) const COLUMNS: usize = 8;
/// The most tokens that a phrase can have.
const MAX_PHRASE_TOKENS: usize = 16;
/// How many texts one thread scores at a time.
const TEXTS_PER_CHUNK: usize = 256;

const ENGLISH_NEGATIONS: &str = "not no never none nobody nothing nowhere neither nor without hardly barely cannot n't \
    aint arent cant couldnt didnt doesnt dont hasnt havent isnt shouldnt wasnt werent wont wouldnt";

/// The options of [`Features::word_scores`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WordScoreOptions {
    /// How many tokens after a negation are negated. Punctuation ends it earlier. 0 ignores negation.
    pub negation: usize,
    /// The words that negate. The default is an English list: not, no, never, words that end in n't, and others.
    pub negators: Option<Vec<String>>,
    /// A factor for every feature. A larger one gives these features more influence than the others in the model.
    pub weight: f32,
    /// How texts, and the lexicon's own entries, are split into tokens. It takes the options of `tokens`.
    pub tokenizer: Tokenizer,
}

impl Default for WordScoreOptions {
    fn default() -> Self {
        WordScoreOptions { negation: 3, negators: None, weight: 1.0, tokenizer: Tokenizer::default() }
    }
}

impl Options for WordScoreOptions {
    fn check(&self) -> Result<()> {
        within("negation", self.negation, 0..=1000)?;
        within("weight", self.weight, 0.001..=1000.0)
    }
}

/// A lexicon, with the options for applying it.
#[derive(Debug, Clone, Serialize)]
pub struct WordScores {
    #[serde(skip)]
    name: String,
    #[serde(skip)]
    index: Arc<Index>,
    /// Stands for the lexicon in the recipe.
    digest: Digest,
    options: WordScoreOptions,
}

#[derive(Debug)]
struct Index {
    /// Each word or phrase, as its tokens with spaces between them.
    entries: Vocabulary,
    /// The score of each entry, from -1 to 1.
    scores: Vec<f32>,
    /// Every shorter start of a phrase.
    prefixes: Vocabulary,
    negators: Vocabulary,
}

/// An entry of the lexicon that was found in a text.
struct Match {
    score: f32,
    is_negated: bool,
}

impl Features {
    /// Features from a file of words and their scores. A saved classifier holds the whole lexicon.
    pub fn word_scores(path: &Path, options: WordScoreOptions) -> Result<Features> {
        options.check()?;
        // Different spellings, such as `:D` and `:d`, can have the same tokens. They get their mean score.
        let mut scores_by_entry: BTreeMap<String, Vec<f64>> = BTreeMap::new();
        for (word, score) in word_scores::read(path)? {
            let tokens = options.tokenizer.tokens(&word);
            ensure!(
                tokens.len() <= MAX_PHRASE_TOKENS,
                "{}: `{}` has more than {MAX_PHRASE_TOKENS} tokens, so it is not a word or a phrase",
                path.display(),
                excerpt(&word, 40)
            );
            scores_by_entry.entry(tokens.join(" ")).or_default().push(score.into());
        }
        let means = || scores_by_entry.values().map(|scores| scores.iter().sum::<f64>() / scores.len() as f64);
        let largest = means().map(f64::abs).fold(f64::MIN_POSITIVE, f64::max);
        let scores = means().map(|mean| (mean / largest) as f32).collect();
        let lexicon = WordScores::new(path.display().to_string(), scores_by_entry.keys().collect(), scores, options);
        Ok(Features::dense(DenseSource::WordScores(lexicon)))
    }
}

impl WordScores {
    fn new(name: String, entries: Vocabulary, scores: Vec<f32>, options: WordScoreOptions) -> Self {
        let prefixes =
            entries.iter().flat_map(|entry| entry.match_indices(' ').map(|(end, _)| &entry[..end])).collect();
        let negators = match &options.negators {
            Some(words) => words.iter().map(|word| options.tokenizer.tokens(word).join(" ").to_lowercase()).collect(),
            None => ENGLISH_NEGATIONS.split(' ').collect(),
        };
        let digest = Digest::of(&(&entries[..], &scores));
        WordScores { name, index: Index { entries, scores, prefixes, negators }.into(), digest, options }
    }

    pub(super) fn encode(&self, texts: &[&str]) -> Result<Array2<f32>> {
        let chunks = threads::map(texts.chunks(TEXTS_PER_CHUNK), |texts| {
            texts.iter().flat_map(|text| summarise(&self.matches(text))).collect::<Vec<f32>>()
        });
        Ok(into_matrix((texts.len(), COLUMNS), chunks.concat()) * self.options.weight)
    }

    /// The entries in `text`, in order. The longest phrase wins, so an entry such as "not good" is not negated again.
    fn matches(&self, text: &str) -> Vec<Match> {
        let tokens = self.options.tokenizer.tokens(text);
        let mut matches = Vec::new();
        let mut position = 0;
        let mut negated_until = 0;
        while let Some(token) = tokens.get(position) {
            let entry = self.longest_entry(&tokens[position..]);
            let length = entry.map_or(1, |(length, _)| length);
            if !token.contains(char::is_alphanumeric) {
                negated_until = 0;
            }
            if let Some((_, score)) = entry {
                matches.push(Match { score, is_negated: position < negated_until });
            }
            if length == 1 && self.is_negator(token) {
                negated_until = position + 1 + self.options.negation;
            }
            position += length;
        }
        matches
    }

    /// The length and the score of the longest entry that `tokens` start with.
    fn longest_entry(&self, tokens: &[String]) -> Option<(usize, f32)> {
        let mut longest = None;
        let mut phrase = String::new();
        for (token, length) in tokens.iter().zip(1..=MAX_PHRASE_TOKENS) {
            phrase.push_str(token);
            if let Some(id) = self.index.entries.find(&phrase) {
                longest = Some((length, self.index.scores[id as usize]));
            }
            if self.index.prefixes.find(&phrase).is_none() {
                break;
            }
            phrase.push(' ');
        }
        longest
    }

    fn is_negator(&self, token: &str) -> bool {
        let token = token.to_lowercase();
        self.index.negators.find(&token).is_some() || (self.options.negators.is_none() && token.ends_with("n't"))
    }
}

/// The features of one text. Sums are compressed with a logarithm, so that long texts do not dominate training.
fn summarise(matches: &[Match]) -> [f32; COLUMNS] {
    let scores =
        |is_negated: bool| matches.iter().filter(move |found| found.is_negated == is_negated).map(|found| found.score);
    let positive_sum = |is_negated: bool| scores(is_negated).map(|score| score.max(0.0)).sum::<f32>().ln_1p();
    let negative_sum = |is_negated: bool| scores(is_negated).map(|score| (-score).max(0.0)).sum::<f32>().ln_1p();
    let total = scores(false).sum::<f32>().tanh();
    let highest = scores(false).fold(0.0, f32::max);
    let lowest = scores(false).fold(0.0, f32::min);
    let last = scores(false).next_back().unwrap_or_default();
    [positive_sum(false), negative_sum(false), positive_sum(true), negative_sum(true), total, highest, lowest, last]
}

impl fmt::Display for WordScores {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "word_scores({:?}{})", self.name, self.options.as_argument())
    }
}

impl Stored for WordScores {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        let scores = ndarray::aview1(&self.index.scores).insert_axis(ndarray::Axis(0));
        Ok(json!({
            "name": self.name,
            "entries": writer.words(self.index.entries.iter()),
            "scores": writer.matrix(scores),
            "options": self.options,
        }))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        let entries: Vocabulary = reader.words(&content["entries"])?;
        let scores: Vec<f32> = reader.matrix(&content["scores"])?.into_iter().collect();
        ensure!(entries.len() == scores.len(), "the number of scores does not match the number of words");
        ensure!(entries.iter().all(|entry| entry.split(' ').count() <= MAX_PHRASE_TOKENS), "a phrase is too long");
        let options: WordScoreOptions = field(content, "options")?;
        options.check()?;
        Ok(WordScores::new(field(content, "name")?, entries, scores, options))
    }
}
