//! What follows a score: slices, calibration, ordered labels, suspect labels and the gate.

use std::path::Path;

use rhai::plugin::*;
use rhai::{Array, Map};
use sentsh_data::Dataset;
use sentsh_models::{Model, Scores};
use sentsh_statistics::Breakdown;

use super::dataset::row_map_with;
use super::registration::properties;
use crate::experiment::{Suspect, Suspects};
use crate::report::ScoreReport;
use crate::script::convert::{Outcome, argument, plain};
use crate::script::state::run_settings;

fn suspect_map(suspect: &Suspect) -> Outcome<Dynamic> {
    let added = Map::from([
        ("line".into(), plain(&suspect.row.line)?),
        ("suggested".into(), suspect.suggested.as_str().into()),
        ("confidence".into(), plain(&suspect.confidence)?),
        ("label_probability".into(), plain(&suspect.label_probability)?),
    ]);
    Ok(row_map_with(&suspect.row, added).into())
}

properties! {
    scores: Scores {
        /// The mean recall of the labels that are true or predicted, from 0 to 1.
        macro_recall: f64 = scores.metrics().macro_recall;
        /// For ordered labels, the mean absolute error. Otherwise `()`.
        mae: Dynamic = plain(&scores.metrics().mae)?;
        /// For ordered labels, the fraction of rows whose prediction is at most 1 from their label. Otherwise `()`.
        within_one: Dynamic = plain(&scores.metrics().within_one)?;
        /// For ordered labels, Cohen's kappa with quadratic weights. Otherwise `()`.
        quadratic_kappa: Dynamic = plain(&scores.metrics().quadratic_kappa)?;
        /// The expected calibration error: the mean gap between confidence and accuracy in ten bins, from 0 to 1.
        calibration_error: f64 = scores.reliability().error;
        /// The data of the confidence charts. `bins` has the mean `confidence`, the `accuracy` and the `rows` of each bin.
        /// `coverage` has the lowest `confidence`, the `share` and the `accuracy` of the surest 10%, 20% and so on.
        reliability: Dynamic = plain(&scores.reliability())?;
        /// The rows that need no review: their number as `rows`, their `share`, their `accuracy` and its `interval`. It is
        /// `()` unless the classifier was fitted with a `target_accuracy`.
        kept: Dynamic = plain(&scores.kept())?;
    }

    breakdown: Breakdown {
        /// A map for each slice, worst first: `name`, `rows`, `score`, `interval`, `p`, and `gap`, which is "worse" or
        /// "better" if chance does not explain it, and otherwise `()`.
        slices: Dynamic = plain(&breakdown.slices)?;
    }

    suspects: Suspects {
        /// A map for each row, the most suspect first: its columns, its `line`, the `suggested` label with its `confidence`,
        /// and the `label_probability` of its own label.
        rows: Array = suspects.rows.iter().map(suspect_map).collect::<Outcome<_>>()?;
    }
}

#[export_module]
pub mod functions {
    /// The score on each slice of the rows. `column` is one of their columns, or "length", "negation" or "label".
    /// "tags:split=;" splits the column `tags` at each `;`, and counts a row under each of its tags.
    ///
    /// ```rhai
    /// let reviews = dataset("sample-products");
    /// models::bow().fit(reviews).score(reviews.test).by("negation")
    /// ```
    #[rhai_fn(return_raw)]
    pub fn by(scores: Scores, column: &str) -> Outcome<Breakdown> {
        Ok(scores.by(column)?)
    }

    /// Fails if the score is below `limit`. For the metric "mae", it fails if the error is above `limit`.
    ///
    /// ```rhai
    /// let reviews = dataset("sample-products");
    /// models::tfidf().fit(reviews).score(reviews.test, #{ metric: "macro_f1" }).require(0.6)
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn require(scores: Scores, limit: Dynamic) -> Outcome<()> {
        Ok(scores.require(argument("limit", &limit)?)?)
    }

    /// Writes a report as .json, .md or .html, or every row with its probabilities as a table such as .csv or .xlsx.
    /// For "out.svg", each chart gets a file named `out-SECTION-TITLE.svg`.
    ///
    /// ```rhai
    /// let books = dataset("sample-books");
    /// models::bow().fit(books).score(books.test, #{ by: "length" }).save("scores.html")
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn save(scores: Scores, path: &str) -> Outcome<()> {
        Ok(scores.save(Path::new(path))?)
    }

    /// The `count` rows that are most likely to have a wrong label. The model is trained five times, so that it predicts
    /// every row without having seen it.
    ///
    /// ```rhai
    /// dataset("sample-products").suspects(models::tfidf(), 5)
    /// ```
    #[rhai_fn(return_raw)]
    pub fn suspects(context: NativeCallContext, dataset: Dataset, model: Model, count: Dynamic) -> Outcome<Suspects> {
        Ok(Suspects::find(&dataset, &model, argument("count", &count)?, run_settings(&context))?)
    }

    /// Writes the rows as .csv, .tsv, .json, .jsonl, .xlsx or .parquet.
    #[rhai_fn(name = "save", return_raw, volatile)]
    pub fn save_suspects(suspects: Suspects, path: &str) -> Outcome<()> {
        Ok(suspects.save(Path::new(path))?)
    }
}
