//! Classifiers, their scores and their explanations.

use std::path::Path;

use indexmap::IndexMap;
use rhai::plugin::*;
use rhai::{Array, Map};
use sentsh_data::Split;
use sentsh_models::{AccelerateOptions, Classifier, Decision, Explanation, OpenOptions, Scores};
use sentsh_runtime::notice;

use super::dataset::row_map_with;
use super::registration::properties;
use crate::script::convert::{self, Outcome, argument, list, plain, strings};
use crate::script::output::print_line;
use crate::script::state::run_settings;
use crate::serve::Server;

/// Applies `answer` to the texts. Returns one value for a single text, and an array for an array or a Split.
pub(super) fn for_texts(texts: Dynamic, answer: impl FnOnce(&[&str]) -> Outcome<Array>) -> Outcome<Dynamic> {
    let texts = texts.flatten();
    let is_single = !texts.is_array() && !texts.is::<Split>();
    let mut answers = with_texts(texts, answer)?;
    Ok(if is_single { answers.remove(0) } else { answers.into() })
}

/// Calls `use_texts` with a single text, or with the texts of an array or a Split.
pub(super) fn with_texts<T>(texts: Dynamic, use_texts: impl FnOnce(&[&str]) -> Outcome<T>) -> Outcome<T> {
    match texts.flatten().try_cast_result::<Split>() {
        Ok(split) => use_texts(&split.texts()),
        Err(texts) => {
            use_texts(&list::<ImmutableString>("texts", texts)?.iter().map(ImmutableString::as_str).collect::<Vec<_>>())
        }
    }
}

/// A map from each label to its probability.
fn by_label<'a>(labels: &[String], probabilities: impl IntoIterator<Item = &'a f32>) -> Outcome<Dynamic> {
    plain(&labels.iter().zip(probabilities).collect::<IndexMap<_, _>>())
}

/// The scored rows at `positions`, as maps.
fn scored_rows(scores: &Scores, positions: impl IntoIterator<Item = usize>) -> Outcome<Array> {
    let review = scores.review();
    let as_map = |position: usize| {
        let prediction = &scores.rows[position];
        let added = Map::from([
            ("predicted".into(), prediction.predicted.as_str().into()),
            ("confidence".into(), plain(&prediction.confidence)?),
            ("probabilities".into(), by_label(scores.classifier.labels(), scores.probabilities.row(position))?),
            ("review".into(), review[position].into()),
        ]);
        Ok(row_map_with(&scores.split[position], added).into())
    };
    positions.into_iter().map(as_map).collect()
}

properties! {
    classifier: Classifier {
        /// The `temperature` that calibrates the probabilities, and the number of held-out `rows` that it was fitted on. It is
        /// `()` if they are not calibrated.
        calibration: Dynamic = plain(&classifier.calibration())?;
        /// For a classifier that was fitted with a `target_accuracy`: that target, the number of held-out `rows`, and the
        /// lowest `confidence` that needs no review, which is `()` if the target is out of reach.
        threshold: Dynamic = plain(&classifier.threshold())?;
        /// The accuracy on the dev split, or () if there was none. Use it to choose between models without scoring test rows.
        dev_accuracy: Dynamic = plain(&classifier.report().dev_accuracy)?;
        /// The labels that the classifier can predict.
        labels: Array = strings(classifier.labels());
        /// The name of the classifier's model.
        name: String = classifier.name().into();
        /// A network's epochs, each with `epoch`, `loss`, `dev_accuracy` and `seconds`.
        history: Dynamic = plain(&classifier.report().history)?;
        /// The settings that were chosen on dev.
        chosen: Dynamic = plain(&classifier.report().chosen)?;
    }

    scores: Scores {
        /// The fraction of rows that are correct, from 0 to 1.
        accuracy: f64 = scores.confusion.accuracy();
        /// The mean F1 of the labels that are true or predicted, from 0 to 1.
        macro_f1: f64 = scores.confusion.macro_f1();
        /// How many rows were not scored, because the classifier was trained on the same or nearly the same texts.
        left_out: i64 = scores.left_out as i64;
        /// The 95% interval of the accuracy, or of the `metric` that `score` was given, as `[low, high]`.
        interval: Dynamic = plain(&scores.assess(scores.options.metric).interval)?;
        /// How many independent groups the scored rows form. The interval rests on this number.
        groups: i64 = scores.count_groups() as i64;
        /// In a test split that you gave: the number of `near_copies` of training rows, and the `score` and `interval` of the
        /// `other_rows`. It is `()` unless they change the score by more than chance, or are most of the rows.
        overlap: Dynamic = plain(&scores.find_overlap())?;
        /// The classifier that was scored.
        classifier: Classifier = scores.classifier.clone();
        /// The majority baseline, which always predicts the one `label` that scores best on these rows: its `score`, and
        /// `is_beaten` if the classifier is significantly better. It is `()` if all rows have the same label.
        baseline: Dynamic = plain(&scores.assess(scores.options.metric).baseline)?;
        /// A map from each label to its `precision`, `recall`, `f1` and `support`.
        per_label: Dynamic = plain(&scores.per_label().collect::<IndexMap<_, _>>())?;
        /// The labels that are true or predicted, in the order of `confusion`.
        labels: Array = strings(&scores.labels);
        /// An array for each true label, with how often each label was predicted for it.
        confusion: Dynamic = plain(&scores.confusion)?;
        /// Every row's `text`, `label` and other columns, with `predicted`, `confidence`, `probabilities` and `review`.
        rows: Array = scored_rows(scores, 0..scores.rows.len())?;
    }

    explanation: Explanation {
        /// The label that was predicted.
        label: String = explanation.label.clone();
        /// Each word as `[word, weight]`, in the order of the text. A positive weight supports the label.
        words: Dynamic = plain(&explanation.words)?;
    }
}

#[export_module]
pub mod functions {
    /// A trained classifier. `name` is a file that was saved, or "ready" for the sentiment model that needs no labels, or
    /// a published sequence classifier in a folder or on the Hugging Face hub. `compare` takes it beside Models.
    ///
    /// ```rhai,no_run
    /// let published = classifier("distilbert/distilbert-base-uncased-finetuned-sst-2-english");
    /// compare([models::tfidf(), published], [dataset("sample-products")]);
    /// classifier("ready", #{ labels: ["negative", "positive"] }).predict("It broke after a day")
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn classifier(context: NativeCallContext, name: &str, options: Map) -> Outcome<Classifier> {
        let options = OpenOptions { device: run_settings(&context).device, ..convert::options(options)? };
        Ok(Classifier::open(name, &options)?)
    }

    /// Writes one file that holds all that the classifier needs: tokenizer, labels, vectors and weights.
    ///
    /// ```rhai
    /// models::bow().fit(dataset("sample-products")).save("products.model");
    /// classifier("products.model").predict("It broke after a day")
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn save(classifier: Classifier, path: &str) -> Outcome<()> {
        Ok(classifier.save(Path::new(path))?)
    }

    /// The most probable label of a text, or of each of an array of texts.
    ///
    /// ```rhai
    /// models::bow().fit(dataset("sample-products")).predict(["I love it", "A waste of money"])
    /// ```
    #[rhai_fn(return_raw)]
    pub fn predict(classifier: Classifier, texts: Dynamic) -> Outcome<Dynamic> {
        for_texts(texts, |texts| Ok(strings(classifier.predict(texts)?.into_iter().map(|(label, _)| label))))
    }

    /// A map from each label to its probability, for a text or for each of an array of texts.
    ///
    /// ```rhai
    /// models::bow().fit(dataset("sample-products")).probabilities("I love it").positive
    /// ```
    #[rhai_fn(return_raw)]
    pub fn probabilities(classifier: Classifier, texts: Dynamic) -> Outcome<Dynamic> {
        for_texts(texts, |texts| {
            classifier.probabilities(texts)?.rows().into_iter().map(|row| by_label(classifier.labels(), row)).collect()
        })
    }

    /// The `label`, `confidence`, `probabilities` and `review` of a text, or of each of an array of texts. `review` is
    /// true if the text has no known word, or if the confidence is below the `threshold`. If the labels are ordered,
    /// `expected` is the expected rating.
    ///
    /// ```rhai
    /// let trained = models::tfidf().fit(dataset("sample-products"), #{ target_accuracy: 0.6 });
    /// trained.decide(["I love it", ""]).map(|decision| decision.review)
    /// ```
    #[rhai_fn(return_raw)]
    pub fn decide(classifier: Classifier, texts: Dynamic) -> Outcome<Dynamic> {
        let as_map = |decision: &Decision| {
            Ok(Dynamic::from_map(Map::from([
                ("label".into(), decision.label.into()),
                ("confidence".into(), plain(&decision.confidence)?),
                ("probabilities".into(), by_label(classifier.labels(), &decision.probabilities)?),
                ("review".into(), decision.review.into()),
                ("expected".into(), plain(&decision.expected)?),
            ])))
        };
        for_texts(texts, |texts| classifier.decide(texts)?.iter().map(as_map).collect())
    }

    /// A faster classifier for texts like these, which need no labels. A fast student learns from this classifier, and
    /// sends it only the texts that the student is unsure of. The agreement and the speed are printed as a notice.
    ///
    /// ```rhai,no_run
    /// classifier("ready").accelerate(read_texts("feedback.csv"), #{ agreement: 0.9 }).save("fast.model")
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn accelerate(
        context: NativeCallContext,
        classifier: Classifier,
        texts: Dynamic,
        options: Map,
    ) -> Outcome<Classifier> {
        let options = AccelerateOptions { seed: run_settings(&context).seed, ..convert::options(options)? };
        let acceleration = with_texts(texts, |texts| Ok(classifier.accelerate(texts, &options)?))?;
        notice(&acceleration);
        Ok(acceleration.classifier)
    }

    /// Scores the classifier on labelled rows. Copies of the rows that it was trained on are left out and counted.
    ///
    /// ```rhai
    /// let books = dataset("sample-books");
    /// models::bow().fit(books).score(books.test)
    /// ```
    #[rhai_fn(return_raw)]
    pub fn score(classifier: Classifier, split: Split, options: Map) -> Outcome<Scores> {
        Ok(classifier.score_with(&split, &convert::options(options)?)?)
    }

    /// Shows which words caused a prediction: how much the label's log-odds fall when each is left out.
    ///
    /// ```rhai
    /// models::bow().fit(dataset("sample-products")).explain("Sturdy, but a waste of money")
    /// ```
    #[rhai_fn(return_raw)]
    pub fn explain(classifier: Classifier, text: &str) -> Outcome<Explanation> {
        Ok(classifier.explain(text)?)
    }

    /// A network's attention weights for a text: a map of `tokens`, and of `weights`. That has an array for each attention
    /// operation, with a weight for each token. For self-attention, a weight is the mean over all heads and queries.
    ///
    /// ```rhai
    /// let model = network([nn::embed(8), nn::pool("attention")], #{ epochs: 2 });
    /// model.fit(dataset("sample-products")).attention("Sturdy, but a waste of money")
    /// ```
    #[rhai_fn(return_raw)]
    pub fn attention(classifier: Classifier, text: &str) -> Outcome<Dynamic> {
        plain(&classifier.attention(text)?)
    }

    /// The `count` wrong predictions that were most confident, as in `rows`.
    ///
    /// ```rhai
    /// let books = dataset("sample-books");
    /// models::bow().fit(books).score(books.test).mistakes(3)
    /// ```
    #[rhai_fn(return_raw)]
    pub fn mistakes(scores: Scores, count: Dynamic) -> Outcome<Array> {
        scored_rows(&scores, scores.mistake_positions(argument("count", &count)?))
    }

    /// Answers HTTP requests as `sentsh serve` does, until Ctrl-C or SIGTERM. After SIGTERM, the script continues.
    ///
    /// ```rhai,no_run
    /// models::tfidf().fit(dataset("sample-products")).serve(#{ port: 8000 })
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn serve(classifier: Classifier, options: Map) -> Outcome<()> {
        let server = Server::bind(classifier, convert::options(options)?)?;
        Ok(server.run(|address| print_line(format!("Listening on http://{address}")))?)
    }
}
