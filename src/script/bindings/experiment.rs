//! Experiments and their results.

use std::path::Path;
use std::sync::Arc;

use rhai::plugin::*;
use rhai::{Array, Map};
use sentsh_data::{Corpus, Dataset};
use sentsh_models::{Classifier, Model};
use sentsh_runtime::{Result, bail, ensure, failure};
use sentsh_statistics::{Breakdown, Metric};

use super::dataset::cell_value;
use super::registration::properties;
use crate::experiment::{self, Cell, CompareOptions, LearningCurveOptions, Term, Transfer, TransferOptions, lexical};
use crate::script::convert::{self, Outcome, argument, list, plain, strings};
use crate::script::state::{SessionState, run_settings};

pub type Results = Arc<experiment::Results>;

/// Records in the session whether a run has failed, so that the exit status can report it.
fn record_failures(context: &NativeCallContext, results: experiment::Results) -> Results {
    if !results.failures.is_empty() {
        SessionState::of(context).record_failed_run();
    }
    results.into()
}

/// Turns a Classifier into a Model, and returns any other value as it is.
fn with_classifier_as_model(value: Dynamic) -> Result<Dynamic> {
    match value.flatten().try_cast_result::<Classifier>() {
        Ok(classifier) => Ok(Dynamic::from(Model::from_classifier(&classifier)?)),
        Err(other) => Ok(other),
    }
}

/// Reads an array of Models and Classifiers.
fn models_of(value: Dynamic) -> Result<Vec<Model>> {
    let models = convert::into_array(value).into_iter().map(with_classifier_as_model);
    list("models", models.collect::<Result<Array>>()?.into())
}

/// The name of the row for a Model, a Classifier or a name.
fn model_name(results: &Results, model: Dynamic) -> Result<String> {
    let model = match with_classifier_as_model(model)?.try_cast_result::<Model>() {
        Ok(model) => model,
        Err(name) => return argument("model", &name),
    };
    let name = model.name();
    let hash = model.digest();
    // If several rows have this recipe, the one with the same name is preferred.
    if let Some(row) = results.models.iter().filter(|row| row.hash == hash).min_by_key(|row| row.name != name) {
        return Ok(row.name.clone());
    }
    // A model with a closure's features has a different hash in each table, so it can only be found by its name.
    ensure!(model.has_closure(), "the table has no model with this recipe: {}", model.recipe);
    let is_ambiguous = results.models.iter().any(|row| row.name == format!("{name} (2)"));
    ensure!(!is_ambiguous, "several models are called {name}: give each its own name with .named(..)");
    Ok(name)
}

/// The name of the column for a Dataset, a name or a `[source, target]` pair.
fn dataset_name(results: &Results, dataset: Dynamic) -> Result<String> {
    if let Ok([source, target]) = dataset.as_array_ref().as_deref().map(Vec::as_slice) {
        let name = |part: &Dynamic| {
            part.clone().try_cast::<Dataset>().map_or_else(|| argument("dataset", part), |part| Ok(part.name))
        };
        return Ok(Transfer::column(&name(source)?, &name(target)?));
    }
    let dataset = match dataset.flatten().try_cast_result::<Dataset>() {
        Ok(dataset) => dataset,
        Err(name) => return argument("dataset", &name),
    };
    // If several columns have these rows, the one with the same name is preferred.
    let columns = results.datasets.iter().filter(|column| column.is_of(&dataset));
    let Some(column) = columns.min_by_key(|column| column.name != dataset.name) else {
        bail!("the table has no dataset with these rows: {}, {}", dataset.name, dataset.sizes());
    };
    Ok(column.name.clone())
}

fn cell(results: &Results, model: Dynamic, dataset: Dynamic) -> Result<Cell<'_>> {
    results.cell(&model_name(results, model)?, &dataset_name(results, dataset)?)
}

fn term(results: &Results, item: Dynamic) -> Result<Term> {
    let parts = item.flatten().into_array().ok().and_then(|parts| <[Dynamic; 3]>::try_from(parts).ok());
    let [model, dataset, weight] = parts.ok_or_else(|| failure!("each term must be [model, dataset, weight]"))?;
    Ok(Term {
        model: model_name(results, model)?,
        dataset: dataset_name(results, dataset)?,
        weight: argument("weight", &weight)?,
    })
}

/// Reads a Corpus, or makes one from all rows of a Dataset.
fn texts(value: Dynamic) -> Result<Corpus> {
    value.flatten().try_cast_result::<Corpus>().or_else(|value| {
        let dataset: Dataset = value.try_cast().ok_or_else(|| failure!("expected a Dataset or a Corpus"))?;
        Ok(Corpus::of(&Dataset { train: dataset.all(), ..dataset }))
    })
}

/// The table of predictions as an array of maps. The datasets' other columns have the same types as in their rows.
fn convert_predictions(table: &experiment::PredictionTable) -> Outcome<Array> {
    let convert_row = |values: &Vec<serde_json::Value>| -> Outcome<Dynamic> {
        let mut row = Map::new();
        for (index, (column, value)) in table.columns.iter().zip(values).enumerate() {
            let value = match value.as_str() {
                Some(cell) if index >= table.data_column_start => cell_value(cell),
                _ => plain(value)?,
            };
            row.insert(column.into(), value);
        }
        Ok(row.into())
    };
    table.rows.iter().map(convert_row).collect()
}

properties! {
    results: Results {
        /// `wins[i][j]` is the number of datasets on which model i is significantly better than model j. The test is the
        /// same as in the printed table. For the paper's models on its benchmarks, the paper's rule is used: p < 0.01 in most runs.
        wins: Dynamic = plain(&results.leaderboard().wins())?;
        /// The models' names, in order.
        models: Array = strings(results.models.iter().map(|model| &model.name));
        /// The datasets' names, in order.
        datasets: Array = strings(results.datasets.iter().map(|dataset| &dataset.name));
        /// A map for each run: `model`, `dataset`, `seed`, `accuracy`, `macro_f1`, `dev_accuracy`, `seconds`, `chosen`,
        /// `predictions` and more, as in the saved JSON.
        rows: Dynamic = plain(&results.runs)?;
        /// A map for each test row in each run: `dataset`, `run`, `fold`, `id`, `text`, `label`, its other columns, each
        /// model's prediction under the model's name, and `correct_count`, the number of models that predict `label`. It
        /// fails for results that were read from a file, which does not store the test rows.
        predictions: Array = convert_predictions(&results.predictions()?)?;
    }
}

#[export_module]
pub mod functions {
    /// Trains and tests every model on every dataset, several at once. Finished runs come from the cache. A Classifier
    /// among the models is only tested.
    ///
    /// ```rhai
    /// compare([models::bow(), models::tfidf()], [dataset("sample-books"), dataset("sample-transit")])
    /// ```
    #[rhai_fn(return_raw)]
    pub fn compare(context: NativeCallContext, models: Dynamic, datasets: Dynamic, options: Map) -> Outcome<Results> {
        let models = models_of(models)?;
        let datasets = list("datasets", datasets)?;
        let options = CompareOptions { run: run_settings(&context), ..convert::options(options)? };
        Ok(record_failures(&context, experiment::compare(&models, &datasets, &options)?))
    }

    /// Trains on each dataset and tests on all, over the labels that they share. A column is named `[source, target]`.
    ///
    /// ```rhai
    /// let results = transfer([models::tfidf()], [dataset("sample-books"), dataset("sample-products")]);
    /// results.accuracy("TF-IDF", ["sample-books", "sample-products"])
    /// ```
    #[rhai_fn(return_raw)]
    pub fn transfer(context: NativeCallContext, models: Dynamic, datasets: Dynamic, options: Map) -> Outcome<Results> {
        let models = models_of(models)?;
        let datasets = list("datasets", datasets)?;
        let options = TransferOptions { run: run_settings(&context), ..convert::options(options)? };
        Ok(record_failures(&context, experiment::transfer(&models, &datasets, &options)?))
    }

    /// Trains on samples of the train split, with each number of rows in `sizes`. Each run draws another sample, so
    /// intervals and tests include the variation between samples. A column has a name such as "30 rows", or the dataset's
    /// name if it has the whole split.
    ///
    /// ```rhai
    /// learning_curve([models::bow(), models::nbsvm()], dataset("sample-products"), [30, 100])
    /// ```
    #[rhai_fn(return_raw)]
    pub fn learning_curve(
        context: NativeCallContext,
        models: Dynamic,
        dataset: Dataset,
        sizes: Dynamic,
        options: Map,
    ) -> Outcome<Results> {
        let sizes: Vec<usize> = argument("sizes", &sizes)?;
        let options = LearningCurveOptions { run: run_settings(&context), ..convert::options(options)? };
        Ok(record_failures(&context, experiment::learning_curve(&models_of(models)?, &dataset, &sizes, &options)?))
    }

    /// Reads results that were saved as .json, to report on them or add them to others.
    #[rhai_fn(return_raw, volatile)]
    pub fn results(path: &str) -> Outcome<Results> {
        Ok(experiment::Results::load(Path::new(path))?.into())
    }

    /// Writes the results as .json (all of them), .csv (a row for each cell), .md, .tex or .html (a full report). For
    /// "out.svg", each chart gets a file named `out-SECTION-TITLE.svg`.
    ///
    /// ```rhai
    /// compare([models::bow()], [dataset("sample-books")]).save("books.json");
    /// results("books.json").save("books.csv")
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn save(results: Results, path: &str) -> Outcome<()> {
        Ok(results.save(Path::new(path))?)
    }

    /// Joins two tables of results into one.
    #[rhai_fn(name = "+", return_raw)]
    pub fn concat(first: Results, second: Results) -> Outcome<Results> {
        Ok(first.concat(&second)?.into())
    }

    /// A model's mean test accuracy on a dataset, from 0 to 1. Either may be given by its name.
    #[rhai_fn(return_raw)]
    pub fn accuracy(results: Results, model: Dynamic, dataset: Dynamic) -> Outcome<f64> {
        Ok(cell(&results, model, dataset)?.mean(Metric::Accuracy))
    }

    /// A model's mean test macro-F1 on a dataset, from 0 to 1.
    #[rhai_fn(return_raw)]
    pub fn macro_f1(results: Results, model: Dynamic, dataset: Dynamic) -> Outcome<f64> {
        Ok(cell(&results, model, dataset)?.mean(Metric::MacroF1))
    }

    /// A model's mean `accuracy`, `macro_f1`, `macro_recall` and `calibration_error` on a dataset, and for ordered labels
    /// its `mae`, `within_one` and `quadratic_kappa`.
    ///
    /// ```rhai
    /// compare([models::bow()], [dataset("sample-books")]).metrics("BOW", "sample-books").mae
    /// ```
    #[rhai_fn(return_raw)]
    pub fn metrics(results: Results, model: Dynamic, dataset: Dynamic) -> Outcome<Dynamic> {
        plain(&cell(&results, model, dataset)?.metrics())
    }

    /// A model's score on each slice of a dataset. `column` must have been given to `compare` in the option `by`.
    ///
    /// ```rhai
    /// compare([models::bow()], [dataset("sample-books")], #{ by: "length" }).by("BOW", "sample-books", "length")
    /// ```
    #[rhai_fn(return_raw)]
    pub fn by(results: Results, model: Dynamic, dataset: Dynamic, column: &str) -> Outcome<Breakdown> {
        Ok(results.by(&model_name(&results, model)?, &dataset_name(&results, dataset)?, column)?)
    }

    /// The 95% interval of a model's mean score on a dataset, as `[low, high]`.
    #[rhai_fn(return_raw)]
    pub fn interval(results: Results, model: Dynamic, dataset: Dynamic) -> Outcome<Dynamic> {
        plain(&results.metric.reported_interval(cell(&results, model, dataset)?.interval(results.metric)))
    }

    /// The p-value of the difference between two models on a dataset: approximate randomisation, the median over runs.
    /// For a learning curve, it is that of `contrast`.
    ///
    /// ```rhai
    /// compare([models::bow(), models::tfidf()], [dataset("sample-books")]).p_value("BOW", "TF-IDF", "sample-books")
    /// ```
    #[rhai_fn(return_raw)]
    pub fn p_value(results: Results, a: Dynamic, b: Dynamic, dataset: Dynamic) -> Outcome<f64> {
        Ok(cell(&results, a, dataset.clone())?.p_value(&cell(&results, b, dataset)?, results.metric))
    }

    /// Tests a weighted sum of scores, in the table's metric. Each term is `[model, dataset, weight]`. The result has the `estimate`, its 95%
    /// `interval`, and the `p` value of the hypothesis that the sum is 0.
    ///
    /// ```rhai
    /// let results = compare([models::bow(), models::tfidf()], [dataset("sample-books")]);
    /// results.contrast([["TF-IDF", "sample-books", 1], ["BOW", "sample-books", -1]])
    /// ```
    #[rhai_fn(return_raw)]
    pub fn contrast(results: Results, terms: Array) -> Outcome<Dynamic> {
        let terms = terms.into_iter().map(|item| term(&results, item)).collect::<Result<Vec<_>>>()?;
        plain(&results.contrast(&terms)?)
    }

    /// The model with the best score on a dataset's dev split, ready to `fit`.
    #[rhai_fn(return_raw)]
    pub fn best(results: Results, dataset: Dynamic) -> Outcome<Model> {
        Ok(results.best(&dataset_name(&results, dataset)?)?)
    }

    /// A model's mean rank over the datasets. The best of a dataset has rank 1.
    #[rhai_fn(return_raw)]
    pub fn mean_rank(results: Results, model: Dynamic) -> Outcome<f64> {
        let name = &results.model(&model_name(&results, model)?)?.name;
        let rank =
            results.leaderboard().lines.iter().find(|line| line.model.name == *name).and_then(|line| line.mean_rank);
        Ok(rank.ok_or_else(|| failure!("{name} has no mean rank, because it has no score on at least one dataset"))?)
    }

    /// The paper's measure of how alike two datasets or corpora are: `chi2` over the counts of six emoticons, and its `p`.
    ///
    /// ```rhai
    /// emoticon_chi2(dataset("sample-books"), dataset("sample-transit"))
    /// ```
    #[rhai_fn(return_raw)]
    pub fn emoticon_chi2(a: Dynamic, b: Dynamic) -> Outcome<Map> {
        let (chi2, p) = lexical::emoticon_chi2(&texts(a)?, &texts(b)?)?;
        Ok([("chi2".into(), chi2.into()), ("p".into(), p.into())].into())
    }

    /// The Jensen-Shannon divergence of the words of two datasets or corpora: 0 if they are the same, 1 if none is shared.
    ///
    /// ```rhai
    /// divergence(dataset("sample-books"), dataset("sample-transit"))
    /// ```
    #[rhai_fn(return_raw)]
    pub fn divergence(a: Dynamic, b: Dynamic) -> Outcome<f64> {
        Ok(lexical::divergence(&texts(a)?, &texts(b)?)?)
    }
}
