//! The table `results.predictions`.

use std::collections::BTreeSet;

use sentsh::model::features::Features;
use sentsh::{Dataset, Model};
use serde_json::{Value, json};

use super::write_reviews;
use crate::program::Sandbox;

/// Runs `code`, which defines `results`, and returns their table of predictions.
fn read_predictions(sandbox: &Sandbox, code: &str) -> Vec<Value> {
    sandbox.eval(&format!(r#"{code}; write_table("table.json", results.predictions); results.save("results.json")"#));
    serde_json::from_str(&sandbox.read("table.json")).unwrap()
}

#[test]
fn predictions_of_all_runs_and_folds_give_the_reported_accuracy() {
    let sandbox = Sandbox::new();
    let code = r#"let models = [models::bow(), models::cnn(4, #{ epochs: 1 }).named("CNN")];
        let results = compare(models, [dataset("sample-books"), dataset("sample-transit")], #{ runs: 2, folds: 2 })"#;
    let rows = read_predictions(&sandbox, code);
    assert_eq!(rows.len(), 2 * (400 + 360));
    let keys: BTreeSet<String> =
        rows.iter().map(|row| json!([row["dataset"], row["run"], row["id"]]).to_string()).collect();
    assert_eq!(keys.len(), rows.len());
    let runs = sandbox.runs("results.json");
    assert_eq!(runs.len(), 12);
    for run in runs {
        let model = run["model"].as_str().unwrap();
        // The first seed is 1, so a run's number is its seed.
        let is_of_run =
            |row: &&Value| row["dataset"] == run["dataset"] && row["fold"] == run["fold"] && row["run"] == run["seed"];
        let outcomes: Vec<bool> = rows.iter().filter(is_of_run).map(|row| row[model] == row["label"]).collect();
        let accuracy = outcomes.iter().filter(|&&is_correct| is_correct).count() as f64 / outcomes.len() as f64;
        assert!((accuracy - run["accuracy"].as_f64().unwrap()).abs() < 1e-9, "{model}: {accuracy}");
    }
    for row in &rows {
        assert!(row["BOW"].is_string());
        assert_eq!(row["correct_count"], ["BOW", "CNN"].iter().filter(|&&model| row[model] == row["label"]).count());
    }
}

#[test]
fn conflicting_column_names_get_a_suffix() {
    let sandbox = Sandbox::new();
    write_reviews(&sandbox, "train.csv", 40);
    sandbox.write("test.csv", "text,label,id,BOW,stars\nso good,negative,007,mine,4\n");
    let code = r#"let data = dataset(#{ train: "train.csv", test: "test.csv" }, #{ label: "label" }).named("films");
        let results = compare([models::bow(), models::bow().named("label")], [data])"#;
    let rows = read_predictions(&sandbox, code);
    let expected = json!({
        "dataset": "films", "run": 1, "fold": null, "id": rows[0]["id"], "text": "so good", "label": "negative",
        "correct_count": 0, "BOW": "positive", "label_2": "positive", "id_2": "007", "BOW_2": "mine", "stars": 4,
    });
    assert_eq!(rows, [expected]);
}

#[test]
fn saved_results_store_no_test_rows() {
    let sandbox = Sandbox::new();
    write_reviews(&sandbox, "films.csv", 100);
    let compare = |model: &str| format!(r#"compare([models::{model}()], [dataset("films.csv")])"#);
    let rows = read_predictions(&sandbox, &format!("let results = {}", compare("bow")));
    assert!(rows.iter().all(|row| row["correct_count"] == 1) && !sandbox.read("results.json").contains("film number"));
    sandbox.run(&["-e", r#"results("results.json").predictions"#]).fails(1, "the test texts of films are not known");

    let joined =
        read_predictions(&sandbox, &format!(r#"let results = results("results.json") + {}"#, compare("nbsvm")));
    assert!(joined[0]["text"] == rows[0]["text"] && joined[0]["correct_count"] == 2, "{joined:?}");
}

#[test]
fn the_library_gives_null_for_a_model_that_was_not_run() {
    let compare = |model_name: &str, dataset_name: &str| {
        let model = Model::logreg(Features::ngrams(Default::default()).unwrap(), Default::default()).unwrap();
        let dataset = Dataset::load(dataset_name, &Default::default()).unwrap();
        let mut results = sentsh::compare(&[model], &[dataset], &Default::default()).unwrap();
        results.models[0].name = model_name.into();
        results.runs[0].model = model_name.into();
        results
    };
    let table = compare("a", "sample-books").concat(&compare("b", "sample-transit")).unwrap().predictions().unwrap();
    assert_eq!(table.columns[..9].join(" "), "dataset run fold id text label correct_count a b");
    for row in [&table.rows[0], table.rows.last().unwrap()] {
        assert_eq!((row[7].is_null(), row[8].is_null()), (row[0] == "sample-transit", row[0] == "sample-books"));
    }
}
