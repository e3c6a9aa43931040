//! Draws datasets from known sources, and compares what sentsh reports with the results on fresh rows.
//!
//! `cargo test --release --test integration full_simulation -- --ignored --nocapture` prints the table of docs/leakage.md.

use std::path::Path;

use rand::RngExt;
use sentsh::data::DatasetOptions;
use sentsh::data::read::{self, Column, Grouping};
use sentsh::experiment::{CompareOptions, LearningCurveOptions, Results, Term};
use sentsh::model::features::Features;
use sentsh::model::{Confusion, FitOptions, Metric};
use sentsh::{Classifier, Dataset, Model, RunSettings, compare, learning_curve};
use serde_json::json;

use crate::leakage::generator;
use crate::leakage::sources::{Edit, LABELS, Sample, Source};

const DRAW_COUNT: u64 = 200;
/// With 50 rows, the mean score of 200 draws is itself uncertain by a point.
const DRAW_COUNT_FOR_FEW_ROWS: u64 = 1000;
/// Each classifier is scored on this many other files. Only some draws reach the target accuracy, and so have kept rows.
const LATER_FILE_COUNT: usize = 3;
const FRESH_ROW_COUNT: usize = 30_000;
const MIN_COVERAGE: f64 = 0.91;
const MAX_BIAS: f64 = 0.015;
const MAX_SIGNIFICANT_FRACTION: f64 = 0.08;
const MAX_WIDTH_RATIO: f64 = 1.15;

/// Each source, with the number of rows in a dataset.
const SCENARIOS: [(Source, usize); 17] = [
    (Source::Copies(Edit::Typos), 1000),
    (Source::Copies(Edit::Chinese), 1000),
    (Source::Copies(Edit::Thai), 1000),
    (Source::MostlyEmpty, 3000),
    (Source::Copies(Edit::Truncation), 1000),
    (Source::Copies(Edit::Retweet), 1000),
    (Source::Copies(Edit::Nothing), 1000),
    (Source::StockAnswers, 1000),
    (Source::Independent, 1000),
    (Source::Imbalance, 1000),
    (Source::Groups(200), 1500),
    (Source::Groups(30), 1500),
    (Source::Groups(10), 1500),
    (Source::Groups(5), 1500),
    (Source::Dated, 1000),
    (Source::Drift, 1500),
    (Source::Independent, 50),
];

#[derive(Clone, Copy, PartialEq)]
enum Statistic {
    /// 1 if an interval covers the truth, and otherwise 0.
    Coverage,
    /// A score minus the truth.
    Bias,
    /// 1 if a test of a true null hypothesis is significant, and otherwise 0.
    Significance,
    /// The width of an interval divided by that of Wilson's.
    WidthRatio,
}

/// The values of one draw, each with the name of its column in the table.
type Observations = Vec<(Statistic, &'static str, f64)>;

/// Logistic regression on word counts, without the words that start with one of `ignored_letters`.
fn build_model(ignored_letters: &str) -> Model {
    let pattern = format!(r"(^| )[{ignored_letters}][a-z]+");
    let replacements = if ignored_letters.is_empty() { json!([]) } else { json!([[pattern, ""]]) };
    let options = serde_json::from_value(json!({ "tokenizer": { "replace": replacements } })).unwrap();
    Model::logreg(Features::ngrams(options).unwrap(), Default::default())
        .unwrap()
        .named(&format!("no {ignored_letters}"))
}

/// The results of a classifier on fresh rows.
struct Truth {
    confusion: Confusion,
    kept_accuracy: f64,
}

fn measure_truth(classifier: &Classifier, rows: &[Sample]) -> Truth {
    let decisions = classifier.decide(&Vec::from_iter(rows.iter().map(|row| row.text.as_str()))).unwrap();
    let pairs = || rows.iter().zip(&decisions);
    let kept = pairs().filter(|(_, decision)| !decision.review).map(|(row, decision)| (row.label, decision.label));
    Truth {
        confusion: Confusion::of_labels(pairs().map(|(row, decision)| (row.label, decision.label))).1,
        kept_accuracy: Confusion::of_labels(kept).1.accuracy(),
    }
}

fn compute_wilson_width(accuracy: f64, row_count: usize) -> f64 {
    let ratio = 1.959964f64.powi(2) / row_count as f64;
    2.0 * (ratio * accuracy * (1.0 - accuracy) + ratio * ratio / 4.0).sqrt() / (1.0 + ratio)
}

fn check_coverage(name: &'static str, [low, high]: [f64; 2], truth: f64) -> (Statistic, &'static str, f64) {
    (Statistic::Coverage, name, f64::from((low..=high).contains(&truth)))
}

fn check_significance(name: &'static str, is_significant: bool) -> (Statistic, &'static str, f64) {
    (Statistic::Significance, name, f64::from(is_significant))
}

fn get_p_value(results: &Results, dataset: &str) -> f64 {
    results.cell("no x", dataset).unwrap().p_value(&results.cell("no y", dataset).unwrap(), Metric::Accuracy)
}

fn simulate_draw(source: Source, row_count: usize, fresh_rows: &[Sample], seed: u64, directory: &Path) -> Observations {
    let generator = &mut generator(seed);
    let run = RunSettings { seed: generator.random(), ..Default::default() };
    let group = matches!(source, Source::Groups(_)).then(|| Grouping::Column(Column::Name("shop".into())));
    let reading = DatasetOptions { group, run, ..Default::default() };
    let mut write_rows = |name: &str, has_signal: bool| {
        let path = directory.join(format!("{name}.csv"));
        std::fs::write(&path, source.format_csv(&source.draw(row_count, has_signal, generator))).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let data = Dataset::load(&write_rows("data", true), &reading).unwrap();
    let later_files = [(); LATER_FILE_COUNT].map(|()| read::rows(write_rows("later", true), &reading).unwrap().all());
    let random = Dataset::load(&write_rows("random", false), &reading).unwrap();

    let model = build_model("");
    let fitting = FitOptions { target_accuracy: Some(0.6), run, ..Default::default() };
    let scores = model.evaluate(&data, &fitting).unwrap();
    let truth = measure_truth(&scores.classifier, fresh_rows);
    let accuracy = truth.confusion.accuracy();
    let trained = scores.assess(Metric::Accuracy);
    let mut observations = vec![
        check_coverage("train", trained.interval, accuracy),
        check_coverage("macro-F1", scores.assess(Metric::MacroF1).interval, truth.confusion.macro_f1()),
        (Statistic::Bias, "train", trained.score - accuracy),
    ];
    for later in later_files {
        let later_scores = scores.classifier.score(&later).unwrap();
        let scored = later_scores.assess(Metric::Accuracy);
        observations.extend([
            check_coverage("score", scored.interval, accuracy),
            (Statistic::Bias, "score", scored.score - accuracy),
        ]);
        for slice in later_scores.by("label").unwrap().slices {
            let class = LABELS.iter().position(|label| *label == slice.name).unwrap();
            observations.push(check_coverage("slices", slice.interval, truth.confusion.per_class()[class].recall));
        }
        let kept_interval = later_scores.kept().and_then(|kept| kept.interval);
        observations.extend(kept_interval.map(|interval| check_coverage("kept", interval, truth.kept_accuracy)));
    }
    if matches!(source, Source::Independent | Source::StockAnswers | Source::Imbalance | Source::MostlyEmpty) {
        let width_ratio =
            (trained.interval[1] - trained.interval[0]) / compute_wilson_width(trained.score, trained.rows);
        observations.push((Statistic::WidthRatio, "train", width_ratio));
    }

    let models = [model.clone(), build_model("x"), build_model("y")];
    for (name, folds) in [("one split", None), ("folds", Some(5))] {
        let options = CompareOptions { folds, run, ..Default::default() };
        let results = compare(&models, std::slice::from_ref(&data), &options).unwrap();
        observations.push(check_coverage(
            name,
            results.cell("no ", "data").unwrap().interval(Metric::Accuracy),
            accuracy,
        ));
        if matches!(source, Source::Copies(Edit::Chinese | Edit::Thai)) {
            // These texts have no `x` or `y`, so the two models are the same.
            continue;
        }
        observations.push(check_significance(name, get_p_value(&results, "data") <= 0.05));
        if folds.is_none() {
            let terms = [("no x", 1.0), ("no y", -1.0)].map(|(model, weight)| Term {
                model: model.into(),
                dataset: "data".into(),
                weight,
            });
            observations.push(check_significance("contrast", results.contrast(&terms).unwrap().p <= 0.05));
        }
    }
    // With drift, the labels follow the hashtags even if the cue words are random. That does not help on new weeks either.
    let baseline = model.evaluate(&random, &fitting).unwrap().assess(Metric::Accuracy).baseline;
    observations.push(check_significance("baseline", baseline.is_some_and(|baseline| baseline.is_beaten)));
    observations
}

/// Prints the mean of each column over all draws, and returns those that are outside their limits.
fn summarise_draws(title: &str, draw_count: u64, simulate: impl Fn(u64, &Path) -> Observations + Sync) -> Vec<String> {
    let simulate_half = |first_seed: u64| {
        let directory = tempfile::tempdir().unwrap();
        (first_seed..draw_count).step_by(2).flat_map(|seed| simulate(seed, directory.path())).collect::<Observations>()
    };
    let observations = std::thread::scope(|scope| {
        [scope.spawn(|| simulate_half(0)), scope.spawn(|| simulate_half(1))].map(|half| half.join().unwrap())
    })
    .concat();
    let mut columns: Vec<(Statistic, &str, Vec<f64>)> = Vec::new();
    for (statistic, name, value) in observations {
        match columns.iter_mut().find(|column| (column.0, column.1) == (statistic, name)) {
            Some(column) => column.2.push(value),
            None => columns.push((statistic, name, vec![value])),
        }
    }
    assert!(!columns.is_empty(), "{title}: the draws gave no observations");
    columns.sort_by_key(|column| column.0 as usize);
    let mut failures = Vec::new();
    println!("{title}");
    for (statistic, name, values) in columns {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let (description, is_within_limit) = match statistic {
            Statistic::Coverage => ("coverage", mean >= MIN_COVERAGE),
            Statistic::Bias => ("bias", mean.abs() <= MAX_BIAS),
            Statistic::Significance => ("significant", mean <= MAX_SIGNIFICANT_FRACTION),
            Statistic::WidthRatio => ("width ratio", mean <= MAX_WIDTH_RATIO),
        };
        let line = format!("{description} of {name}: {:.1}% in {} values", 100.0 * mean, values.len());
        println!("  {line}");
        failures.extend((!is_within_limit).then(|| format!("{title}: {line}")));
    }
    failures
}

fn assert_figures_hold(scenarios: &[(Source, usize)]) {
    let simulate = |&(source, row_count): &(Source, usize)| {
        let fresh_source = match source {
            Source::Groups(_) => Source::Groups(FRESH_ROW_COUNT / 4),
            Source::MostlyEmpty => Source::Independent,
            _ => source,
        };
        let fresh_rows = fresh_source.draw(FRESH_ROW_COUNT, true, &mut generator(u64::MAX));
        let draw_count = if row_count <= 50 { DRAW_COUNT_FOR_FEW_ROWS } else { DRAW_COUNT };
        summarise_draws(&format!("{source:?}, {row_count} rows"), draw_count, |seed, directory| {
            simulate_draw(source, row_count, &fresh_rows, seed, directory)
        })
    };
    let failures: Vec<String> = scenarios.iter().flat_map(simulate).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn figures_hold_with_few_groups_and_with_stock_answers() {
    assert_figures_hold(&[(Source::Groups(10), 500), (Source::StockAnswers, 400)]);
}

#[test]
#[ignore = "takes several minutes"]
fn full_simulation() {
    assert_figures_hold(&SCENARIOS);
}

#[test]
fn a_learning_curve_allows_for_the_variation_between_samples() {
    let models = [build_model("x"), build_model("y")];
    let simulate = |seed: u64, _: &Path| {
        let generator = &mut generator(seed);
        let run = RunSettings { seed: generator.random(), ..Default::default() };
        let rows = Source::Independent.draw(2000, true, generator);
        let pairs = rows.into_iter().map(|row| (row.text, row.label.into())).collect();
        let data = Dataset::from_pairs("data", pairs, &DatasetOptions { run, ..Default::default() }).unwrap();
        let results =
            learning_curve(&models, &data, &[60], &LearningCurveOptions { run, ..Default::default() }).unwrap();
        // The truth is the mean accuracy of models that are trained on fresh samples.
        let fresh_rows = Source::Independent.draw(2000, true, generator);
        let score_sample = |number: u64| {
            let sample = data.sample_with_seed(60, number);
            measure_truth(
                &models[0].fit(&sample, &Default::default()).unwrap(),
                &fresh_rows[100 * number as usize..][..100],
            )
        };
        let truth = (0..20).map(|number| score_sample(number).confusion.accuracy()).sum::<f64>() / 20.0;
        vec![
            check_coverage("60 rows", results.cell("no x", "60 rows").unwrap().interval(Metric::Accuracy), truth),
            check_significance("60 rows", get_p_value(&results, "60 rows") <= 0.05),
        ]
    };
    assert_eq!(summarise_draws("Learning curve", DRAW_COUNT, simulate), Vec::<String>::new());
}
