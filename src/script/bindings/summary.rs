//! Summaries of feedback, topics and sentence embeddings.

use std::path::Path;

use rhai::plugin::*;
use rhai::{Array, Map};
use sentsh_data::read::TableOptions;
use sentsh_data::write;
use sentsh_io::options::DatasetOptions;
use sentsh_models::topics::{self, TopicOptions};
use sentsh_models::{Classifier, OpenOptions};

use super::classifier::{for_texts, with_texts};
use super::registration::properties;
use crate::script::convert::{self, Outcome, argument, plain, strings};
use crate::script::state::run_settings;
use crate::summary::{Summary, SummaryOptions};

properties! {
    summary: Summary {
        /// A map from each label to its share: `estimate`, and the `low` and `high` ends of its 95% interval.
        shares: Dynamic = plain(&summary.overall.shares)?;
        /// What the shares rest on: "predicted", "corrected" (with a random sample of labels) or "labels".
        basis: Dynamic = plain(&summary.basis)?;
        /// The three most important findings, as sentences.
        findings: Array = strings(summary.list_findings());
        /// A map from each column of the option `by` to its groups, each with `name`, `rows`, `shares` and `negative`.
        by: Dynamic = plain(&summary.by)?;
        /// The days, weeks or months, in the same form as the groups of `by`.
        periods: Dynamic = plain(&summary.periods)?;
        /// The topics, in the same form as the groups of `by`, and with `phrases` and `examples`.
        topics: Dynamic = plain(&summary.topics)?;
        /// The changes that chance does not explain: `kind`, `name`, `measure`, `first_period`, `last_period`, `during` and
        /// `otherwise`.
        changes: Dynamic = plain(&summary.changes)?;
        /// For a model that was trained on your texts: `has_drifted`, `new_word_share`, `expected_share` and `periods`.
        drift: Dynamic = plain(&summary.drift)?;
    }
}

#[export_module]
pub mod functions {
    /// What share of a table's texts is negative, about what, and since when, as in `sentsh summarize`.
    ///
    /// ```rhai
    /// let books = dataset("sample-books");
    /// write_table("new.csv", books.test.texts.map(|text| #{ text: text }));
    /// summarize("new.csv", #{ model: models::tfidf().fit(books), topics: 0 }).shares
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn summarize(context: NativeCallContext, path: &str, mut options: Map) -> Outcome<Summary> {
        let run = run_settings(&context);
        let model = match options.get("model").and_then(|name| name.clone().into_string().ok()) {
            Some(name) => Some(Classifier::open(&name, &OpenOptions { device: run.device, ..Default::default() })?),
            None => convert::take_option(&mut options, "model", "a Classifier or its name")?,
        };
        options.remove("model");
        Ok(crate::summarize(Path::new(path), &SummaryOptions { model, run, ..convert::options(options)? })?)
    }

    /// Writes a report as `.html` or `.md`, or all figures as `.json`.
    ///
    /// ```rhai
    /// write_text("new.csv", "text,label\nI love it,positive\nIt broke,negative\n");
    /// summarize("new.csv", #{ label: "label" }).save("summary.html")
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn save(summary: Summary, path: &str) -> Outcome<()> {
        Ok(summary.save(Path::new(path))?)
    }

    /// Copies the table `input` to `output`, with `count` random rows marked for labelling, as `sentsh sample` does.
    ///
    /// ```rhai
    /// write_text("new.csv", "text\nI love it\nIt broke after a day\n");
    /// mark_sample("new.csv", "sample.csv", 1);
    /// read_table("sample.csv")
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn mark_sample(
        context: NativeCallContext,
        input: &str,
        output: &str,
        count: Dynamic,
        options: Map,
    ) -> Outcome<Dynamic> {
        let options =
            DatasetOptions { run: run_settings(&context), ..convert::options::<TableOptions>(options)?.into() };
        plain(&write::mark_sample(Path::new(input), Path::new(output), argument("count", &count)?, &options)?)
    }

    /// Divides texts into topics. It returns a map: `topics` has the `name`, `size`, `phrases` and `examples` of each, and
    /// `of_texts` has the index of each text's topic. A text that fits none gets the topic "other".
    ///
    /// ```rhai,no_run
    /// topics(read_texts("feedback.csv"), #{ topics: ["delivery", "price", "staff"] }).topics
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn topics(context: NativeCallContext, texts: Dynamic, options: Map) -> Outcome<Dynamic> {
        let options = TopicOptions { run: run_settings(&context), ..convert::options(options)? };
        with_texts(texts, |texts| plain(&topics::find_topics(texts, &options)?))
    }

    /// The sentence embedding of a text, as an array of numbers, or that of each of an array of texts.
    ///
    /// ```rhai,no_run
    /// encode(["It broke after a day", "I love it"], #{ encoder: "minishlab/potion-base-8M" })
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn encode(context: NativeCallContext, texts: Dynamic, options: Map) -> Outcome<Dynamic> {
        for_texts(texts, |texts| {
            let embeddings = topics::encode_texts(texts, &convert::options(options)?, run_settings(&context).device)?;
            let rows = embeddings.rows().into_iter();
            Ok(rows
                .map(|row| row.iter().map(|&value| Dynamic::from_float(value.into())).collect::<Array>().into())
                .collect())
        })
    }
}
