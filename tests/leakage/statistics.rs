//! Intervals, significance and choices on dev.

use super::{csv, unrelated};
use crate::program::Sandbox;

fn number(sandbox: &Sandbox, code: &str) -> f64 {
    sandbox.eval(code).parse().unwrap()
}

#[test]
fn repeating_the_rows_does_not_narrow_the_interval() {
    let sandbox = Sandbox::new();
    let mut rows = unrelated(40, 1);
    for row in rows.iter_mut().step_by(3) {
        row.text += " shared";
    }
    sandbox.write("once.csv", csv(&rows));
    sandbox.write("repeated.csv", csv(&vec![rows; 50].concat()));
    let width = |name: &str| {
        let results = format!(r#"compare([models::bow()], [dataset("{name}.csv")], #{{ folds: 5 }})"#);
        number(&sandbox, &format!(r#"let ends = {results}.interval("BOW", "{name}"); ends[1] - ends[0]"#))
    };
    assert!(width("once") > 0.25 && width("repeated") > 0.25, "{} and {}", width("once"), width("repeated"));
}

/// Defines `results`: two outside systems on 200 test rows. `a` is right on all but 2, and `b` on all but 12 others.
fn two_systems(sandbox: &Sandbox) -> &'static str {
    sandbox.write("data.csv", csv(&unrelated(1000, 1)));
    sandbox.eval(r#"dataset("data.csv").test.save("test.jsonl")"#);
    for (name, wrong) in [("a.csv", 0..2), ("b.csv", 2..14)] {
        let mut lines = String::from("id,predicted\n");
        for (position, line) in sandbox.read("test.jsonl").lines().enumerate() {
            let row: serde_json::Value = serde_json::from_str(line).unwrap();
            let is_positive = (row["label"] == "positive") != wrong.contains(&position);
            lines +=
                &format!("{},{}\n", row["id"].as_str().unwrap(), if is_positive { "positive" } else { "negative" });
        }
        sandbox.write(name, lines);
    }
    r#"let results = compare(["a", "b"].map(|name| predictions(name + ".csv").named(name)), [dataset("data.csv")]);"#
}

#[test]
fn marks_and_wins_use_the_same_rule() {
    let sandbox = Sandbox::new();
    let results = two_systems(&sandbox);
    // The exact p-value is 0.013: significant for the marks, but not by the paper's rule.
    let p = number(&sandbox, &format!(r#"{results} results.p_value("a", "b", "data")"#));
    assert!((0.01..0.02).contains(&p), "{p}");
    assert_eq!(sandbox.eval(&format!("{results} print(results.wins)")), "[[0, 1], [0, 0]]");
    assert!(
        sandbox.eval(&format!("{results} results")).lines().any(|line| line.starts_with('b') && !line.contains('~'))
    );
}

#[test]
fn a_contrast_of_two_models_is_the_paired_t_test() {
    let sandbox = Sandbox::new();
    let contrast = format!(r#"{} results.contrast([["a", "data", 1], ["b", "data", -1]])"#, two_systems(&sandbox));
    // Of 200 paired differences, 12 are 1 and 2 are -1.
    let standard_error = ((14.0 - 200.0 * 0.05 * 0.05) / 199.0 / 200.0f64).sqrt();
    assert!((number(&sandbox, &format!("{contrast}.estimate")) - 0.05).abs() < 1e-9);
    assert!((number(&sandbox, &format!("{contrast}.interval[0]")) - (0.05 - 1.971957 * standard_error)).abs() < 1e-5);
    assert!((number(&sandbox, &format!("{contrast}.p")) - 0.0072).abs() < 2e-4);
}

#[test]
fn a_contrast_is_in_the_metric_of_the_table() {
    let sandbox = Sandbox::new();
    for metric in ["macro_f1", "mae"] {
        let code = format!(
            r#"let results = compare([models::bow(), models::tfidf()], [dataset("sample-books")], #{{ metric: "{metric}" }});
               let scores = ["BOW", "TF-IDF"].map(|model| results.metrics(model, "sample-books").{metric});
               results.contrast([["BOW", "sample-books", 1], ["TF-IDF", "sample-books", -1]]).estimate - (scores[0] - scores[1])"#
        );
        assert!(number(&sandbox, &code).abs() < 1e-6, "{metric}");
    }
}

/// Prints the difference in accuracy between a dataset and its unchanged copy, with its interval.
fn contrast_with_unchanged_copy(name: &str) -> String {
    format!(
        r#"let data = dataset("{name}");
           let results = compare([models::bow()], [data.named("a"), data.map(|text| text).named("b")]);
           let difference = results.contrast([["BOW", "a", 1], ["BOW", "b", -1]]);
           print(([difference.estimate] + difference.interval).map(|value| value.abs() < 1e-9))"#
    )
}

#[test]
fn a_rewritten_dataset_is_paired_with_its_original() {
    assert_eq!(Sandbox::new().eval(&contrast_with_unchanged_copy("sample-products")), "[true, true, true]");
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_rewritten_benchmark_is_scored_on_the_same_rows() {
    let data_directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data");
    let output = Sandbox::new().ok(&["--data-dir", data_directory, "-e", &contrast_with_unchanged_copy("opener")]);
    assert_eq!(output, "[true, true, true]");
}

#[test]
fn a_sample_depends_on_its_seed() {
    let code = r#"let data = dataset("sample-books");
        print([data.sample(20, 1), data.sample(20, 2)].map(|sample| sample.train.texts == data.sample(20).train.texts))"#;
    assert_eq!(Sandbox::new().eval(code), "[true, false]");
}

#[test]
fn the_papers_claims_are_tested_and_not_read_from_signs() {
    let sandbox = Sandbox::new();
    two_systems(&sandbox);
    let claims = |retrofit: &str, average: &str| {
        sandbox.eval(&format!(
            r#"let data = dataset("data.csv");
               let models = ["BOW", "JOINT", "LSTM", "BiLSTM", "CNN"].map(|name| predictions("a.csv").named(name))
                   + [predictions("{retrofit}").named("RETROFIT"), predictions("{average}").named("AVE")];
               print(paper::claims(compare(models, [data]), [data]))"#
        ))
    };
    let verdict = |claims: String| claims.lines().find(|line| line.contains("Retrofitting")).unwrap().trim().to_owned();
    // One more wrong row than `a`.
    let a = sandbox.read("a.csv");
    let (start, last) = a.trim_end().rsplit_once(',').unwrap();
    sandbox.write("c.csv", format!("{start},{}\n", if last == "positive" { "negative" } else { "positive" }));
    assert!(verdict(claims("a.csv", "b.csv")).starts_with("holds"));
    assert!(verdict(claims("b.csv", "a.csv")).starts_with("does not hold"));
    assert!(verdict(claims("a.csv", "c.csv")).starts_with("too close to tell"));
}

#[test]
fn the_best_model_may_be_one_that_needed_no_dev_split() {
    let code = r#"
        let sample = dataset("sample-products");
        let data = dataset(#{ train: sample.train, test: sample.test }, #{ split: [0.8, 0.2] });
        let weak = logreg(features(|text| text.len), #{ c: [0.1, 1] }).named("length");
        let results = compare([weak, models::bow()], [data]);
        print([results.rows[1].dev_score, results.best(data).name])"#;
    assert_eq!(Sandbox::new().eval(code), r#"[(), "BOW"]"#);
}

#[test]
fn train_always_shows_the_majority_baseline() {
    let sandbox = Sandbox::new();
    let output = sandbox.ok(&["train", "sample-products", "--model", "tfidf", "--out", "m"]);
    assert!(output.starts_with("The model's accuracy is") && output.contains("It beats the majority"), "{output}");
    sandbox.write("data.csv", csv(&unrelated(100, 1)));
    let output = sandbox.ok(&["train", "data.csv", "--model", "bow", "--split", "1,0", "--out", "m"]);
    assert!(output.contains("(the majority baseline) is correct on 50.0%"), "{output}");
}
