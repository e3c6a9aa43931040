//! Script functions that build features and models, and train a model.

use std::path::Path;

use rhai::plugin::*;
use rhai::{Array, FnPtr, Map};
use sentsh_data::Dataset;
use sentsh_models::embedding::Vectors;
use sentsh_models::features::{Features, PoolingArgument};
use sentsh_models::network::{Layer, NetworkOptions};
use sentsh_models::{Classifier, FitOptions, Model, Scores};

use super::classifier::for_texts;
use super::closure;
use super::objective::take_objective;
use super::registration::properties;
use crate::script::convert::{self, Outcome, argument, list, strings};
use crate::script::state::run_settings;

properties! {
    model: Model {
        /// The model's name: the one that it was given, or else the start of its recipe.
        name: String = model.name();
    }
}

#[export_module]
pub mod functions {
    /// Features from word and character n-grams. With no options, they are word counts.
    ///
    /// ```rhai
    /// ngrams(#{ words: [1, 2], chars: [2, 5], weight: "tfidf" })
    /// ```
    #[rhai_fn(return_raw)]
    pub fn ngrams(options: Map) -> Outcome<Features> {
        Ok(Features::ngrams(convert::options(options)?)?)
    }

    #[rhai_fn(name = "pooled", return_raw)]
    pub fn pooled_mean(vectors: Vectors) -> Outcome<Features> {
        pooled(vectors, "mean".into())
    }

    #[rhai_fn(return_raw)]
    pub fn pooled(vectors: Vectors, how: Dynamic) -> Outcome<Features> {
        if how.is_map() {
            pooled_with(vectors, "mean".into(), how.cast())
        } else {
            pooled_with(vectors, how, Map::new())
        }
    }

    /// Features from the vectors of a text's words: their "max", "min" or "mean", as listed in `how`. The default is the mean.
    ///
    /// ```rhai
    /// pooled(sswe(dataset("sample-transit"), #{ dim: 20 }), ["max", "min", "mean"])
    /// ```
    #[rhai_fn(name = "pooled", return_raw)]
    pub fn pooled_with(vectors: Vectors, how: Dynamic, options: Map) -> Outcome<Features> {
        let how: Vec<PoolingArgument> =
            if how.is_array() { argument("how", &how)? } else { vec![argument("how", &how)?] };
        let how = how.into_iter().map(|argument| argument.0).collect();
        Ok(Features::pooled(&vectors, how, convert::options(options)?)?)
    }

    /// Features from a sentiment lexicon such as VADER's or AFINN's: a file with a word and its score on each line.
    /// Negated words are counted separately. A saved classifier holds the whole lexicon.
    ///
    /// ```rhai
    /// write_text("scores.txt", "love\t3\nsturdy\t2\nbroke\t-2\nwaste of money\t-3\n");
    /// logreg(ngrams() + word_scores("scores.txt")).fit(dataset("sample-products")).predict("Not sturdy")
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn word_scores(path: &str, options: Map) -> Outcome<Features> {
        Ok(Features::word_scores(Path::new(path), convert::options(options)?)?)
    }

    /// Concatenates two sets of features. Dense features are then centred, and scaled to the norm in their `length` option.
    #[rhai_fn(name = "+", return_raw)]
    pub fn concat(first: Features, second: Features) -> Outcome<Features> {
        Ok(first.concat(&second)?)
    }

    /// Logistic regression with an L2 penalty.
    ///
    /// ```rhai
    /// logreg(ngrams(), #{ c: [0.1, 1, 10] })
    /// ```
    #[rhai_fn(return_raw)]
    pub fn logreg(features: Features, options: Map) -> Outcome<Model> {
        Ok(Model::logreg(features, convert::options(options)?)?)
    }

    /// A linear support vector machine with squared hinge loss, one-vs-rest. Its probabilities are calibrated on dev.
    ///
    /// ```rhai
    /// svm(ngrams(#{ weight: "tfidf" }), #{ balanced: true })
    /// ```
    #[rhai_fn(return_raw)]
    pub fn svm(features: Features, options: Map) -> Outcome<Model> {
        Ok(Model::svm(features, convert::options(options)?)?)
    }

    /// Logistic regression on hashed word n-grams, trained in one or a few passes. It is made for very large datasets.
    ///
    /// ```rhai
    /// hashed_logreg(#{ longest: 3, epochs: 5 })
    /// ```
    #[rhai_fn(return_raw)]
    pub fn hashed_logreg(options: Map) -> Outcome<Model> {
        Ok(Model::hashed_logreg(convert::options(options)?)?)
    }

    /// A neural network of `nn::` layers. The softmax over the labels is added for you.
    ///
    /// ```rhai
    /// network([nn::embed(32), nn::dropout(0.3), nn::bilstm(32), nn::pool("max")], #{ epochs: 5 })
    /// ```
    #[rhai_fn(return_raw)]
    pub fn network(context: NativeCallContext, layers: Array, mut options: Map) -> Outcome<Model> {
        let (loss, auxiliary) = take_objective(&context, &mut options)?;
        let options = NetworkOptions { loss, auxiliary, ..convert::options(options)? };
        Ok(Model::network(list("layers", layers.into())?, options)?)
    }

    /// The candidate that scores best on each dataset's dev split. A candidate that fails is left out, with a notice.
    ///
    /// ```rhai
    /// best_of([models::bow(), models::tfidf()]).fit(dataset("sample-products")).chosen
    /// ```
    #[rhai_fn(return_raw)]
    pub fn best_of(candidates: Array) -> Outcome<Model> {
        Ok(Model::best_of(list("candidates", candidates.into())?)?)
    }

    /// The mean of several models' probabilities, with weights that are fitted on dev.
    ///
    /// ```rhai
    /// ensemble([models::tfidf(), models::nbsvm()]).fit(dataset("sample-products")).chosen.weights
    /// ```
    #[rhai_fn(return_raw)]
    pub fn ensemble(members: Array) -> Outcome<Model> {
        Ok(Model::ensemble(list("members", members.into())?)?)
    }

    /// Another system's predictions, for use in `compare`. The file is a table with the columns `id`, as a Split's `save`
    /// wrote it, and `predicted`.
    ///
    /// ```rhai
    /// let books = dataset("sample-books");
    /// books.test.save("answers.csv");
    /// compare([models::bow(), predictions("answers.csv").named("oracle")], [books])
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn predictions(path: &str) -> Outcome<Model> {
        Ok(Model::predictions(Path::new(path))?)
    }

    /// The same model under another name.
    pub fn named(model: Model, name: &str) -> Model {
        model.named(name)
    }

    /// The same layer under another name, which is shown when a network is printed.
    #[rhai_fn(name = "named")]
    pub fn named_layer(layer: Layer, name: &str) -> Layer {
        layer.named(name)
    }

    /// Marks the model as one of the paper's rows, such as "LSTM", so that tables show the published figures beside it.
    pub fn reproducing(model: Model, row: &str) -> Model {
        model.reproducing(row)
    }

    /// Trains the model on the train split, and tunes its hyperparameters on dev. It never sees the test split.
    ///
    /// ```rhai
    /// models::bow().fit(dataset("sample-products"))
    /// ```
    #[rhai_fn(return_raw)]
    pub fn fit(context: NativeCallContext, model: Model, dataset: Dataset, options: Map) -> Outcome<Classifier> {
        Ok(model.fit(&dataset, &FitOptions { run: run_settings(&context), ..convert::options(options)? })?)
    }

    /// Fits the model and scores it on the test split, as `sentsh train` does. If sentsh split a dataset that has few rows
    /// or few groups, the scores are cross-validated. `scores.classifier` is the classifier.
    ///
    /// ```rhai
    /// models::bow().evaluate(dataset("sample-products")).interval
    /// ```
    #[rhai_fn(return_raw)]
    pub fn evaluate(context: NativeCallContext, model: Model, dataset: Dataset, options: Map) -> Outcome<Scores> {
        Ok(model.evaluate(&dataset, &FitOptions { run: run_settings(&context), ..convert::options(options)? })?)
    }

    /// A large language model behind an OpenAI-compatible chat API, such as llama.cpp, Ollama, vLLM or a hosted service.
    /// Your texts are sent to `url`. Each answer is cached, and one that is not a label counts as wrong.
    ///
    /// ```rhai,no_run
    /// let judge = llm("http://localhost:11434/v1", #{ model: "llama3.2", examples: 6 });
    /// compare([models::tfidf(), judge], [dataset("sample-products")])
    /// ```
    #[rhai_fn(return_raw)]
    pub fn llm(url: &str, options: Map) -> Outcome<Model> {
        Ok(Model::llm(url, convert::options(options)?)?)
    }

    /// A model that is a closure from a text to its label. `()`, or a label that the dataset lacks, counts as wrong.
    ///
    /// ```rhai
    /// let mine = rule(|text| if text.to_lower().matches("love|great").len > 0 { "positive" } else { "negative" });
    /// compare([models::bow(), mine.named("keywords")], [dataset("sample-products")])
    /// ```
    #[rhai_fn(volatile)]
    pub fn rule(context: NativeCallContext, label_of: FnPtr) -> Model {
        closure::rule(&context, label_of)
    }

    /// The label of a text, or of each of an array of texts, from a model that needs no training: `llm` or `rule`.
    /// Where its answer is not a label, the result is "(no label)".
    ///
    /// ```rhai
    /// rule(|text| if ":)" in text { "positive" }).predict(["Thanks :)", "Hello"])
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn predict(model: Model, texts: Dynamic) -> Outcome<Dynamic> {
        for_texts(texts, |texts| Ok(strings(model.predict(texts)?)))
    }
}
