//! Tuning, failures, folds, metrics, other systems, transfer, and saved results.

use serde_json::{Value, json};

use super::{cached, runs, write_reviews};
use crate::program::Sandbox;

const DIVERGING: &str = r#"network([nn::embed(8), nn::pool("mean"), nn::dense(8)], #{ lr: 1e30, epochs: 2 })"#;

fn column<'a>(runs: &'a [Value], key: &str) -> Vec<&'a Value> {
    runs.iter().map(|run| &run[key]).collect()
}

#[test]
fn the_best_candidate_is_selected_once_and_runs_with_every_seed() {
    let sandbox = Sandbox::new();
    let models = r#"let all = [0.000001, 0.03, 0.00001].map(|lr| models::cnn(8, #{ hidden: 8, epochs: 6, lr: lr }).named(`${lr}`));
                    let data = dataset("sample-products");"#;
    let tuned = runs(&sandbox, &format!("{models} compare([best_of(all)], [data], #{{ runs: 3 }})"));
    assert_eq!(cached(&sandbox, "run"), 3 + 2);
    assert_eq!(column(&tuned, "seed"), [1, 2, 3]);

    let trials = runs(&sandbox, &format!("{models} compare(all, [data])"));
    let dev = |run: &Value| run["dev_accuracy"].as_f64().unwrap();
    assert!(dev(&trials[1]) > dev(&trials[0]).max(dev(&trials[2])));
    assert!(tuned.iter().all(|run| run["chosen"]["candidate"] == trials[1]["model"]));
    let alone = runs(&sandbox, &format!("{models} compare([all[1]], [data], #{{ runs: 3 }})"));
    assert_eq!(column(&tuned, "predictions"), column(&alone, "predictions"));
}

#[test]
fn a_diverged_candidate_does_not_fail_the_search() {
    let code = format!(
        r#"compare([best_of([{DIVERGING}, models::bow()])], [dataset("sample-books")]).rows[0].chosen.candidate"#
    );
    let output = Sandbox::new().run(&["-e", &code]);
    assert!(output.stderr.contains("Left out the candidate") && output.stderr.contains("diverged"), "{output:?}");
    assert!(output.ok().contains("BOW"));
}

#[test]
fn a_failed_run_keeps_the_others_and_sets_the_exit_status() {
    let sandbox = Sandbox::new();
    let code = format!(
        r#"let all = compare([{DIVERGING}.named("unstable"), models::bow()], [dataset("sample-books")]);
           for format in ["json", "csv", "md", "tex", "html"] {{ all.save(`out.${{format}}`); }}
           (all + all).save("twice.json");
           all"#
    );
    let output = sandbox.run(&["-e", &code]);
    assert!(output.status == 1 && output.stdout.contains("unstable failed on sample-books"), "{output:?}");
    assert_eq!(column(&sandbox.runs("out.json"), "model"), ["BOW"]);
    for format in ["csv", "md", "tex", "html"] {
        assert!(sandbox.read(&format!("out.{format}")).contains("diverged"), "{format}");
    }
    assert_eq!(sandbox.read("twice.json"), sandbox.read("out.json"));
}

#[test]
fn folds_test_every_row_once() {
    let sandbox = Sandbox::new();
    let folds = runs(&sandbox, r#"compare([models::bow()], [dataset("sample-products")], #{ folds: 4 })"#);
    assert_eq!(column(&folds, "fold"), [1, 2, 3, 4]);
    assert!(
        folds.iter().all(|run| run["predictions"].as_array().unwrap().len() == 100 && run["dev_accuracy"].is_f64())
    );
    let pooled: f64 = sandbox.eval(r#"results("runs.json").accuracy("BOW", "sample-products")"#).parse().unwrap();
    assert!((pooled - folds.iter().map(|run| run["accuracy"].as_f64().unwrap()).sum::<f64>() / 4.0).abs() < 1e-9);
    assert!(sandbox.eval(r#"results("runs.json")"#).contains("4-fold cross-validated accuracy"));
}

#[test]
fn rows_that_trained_the_vectors_are_not_scored_under_folds() {
    let sandbox = Sandbox::new();
    let code = |options| {
        format!(
            r#"let data = dataset("sample-products"); compare([models::joint(sswe(data, #{{ dim: 4 }}))], [data], {options})"#
        )
    };
    sandbox.eval(&code("#{}"));
    let folds = sandbox.run(&["-e", &code("#{ folds: 3 }")]);
    assert!(folds.ok().contains("280 of 400 test rows are duplicates of training rows, so they were not scored"));
}

#[test]
fn saved_vectors_and_classifiers_record_the_rows_that_they_were_trained_on() {
    let sandbox = Sandbox::new();
    let data = r#"let data = dataset("sample-products");"#;
    let run = |code: &str| sandbox.run(&["-e", &format!("{data} {code}")]);
    let eval = |code: &str| sandbox.eval(&format!("{data} {code}"));
    eval(r#"let v = sswe(data, #{ dim: 4 }); v.save("own/v.vec.gz"); models::joint(v).fit(data).save("v.model")"#);
    let folds = r#"compare([models::joint(vectors("own", #{ limit: 90 }))], [data], #{ folds: 3 })"#;
    assert!(eval(folds).contains("280 of 400 test rows"));
    run(r#"classifier("v.model").score(data.train)"#).fails(1, "none is left to score");
    eval(r#"classifier("v.model").score(data.test)"#);
    eval(r#"skipgram(corpus(data), #{ dim: 4 }).save("own/v.vec.gz")"#);
    assert!(!eval(folds).contains("not scored"));
}

/// Saves the test rows of `data`, and writes predictions for them to `file`, as another system would.
fn write_predictions(sandbox: &Sandbox, data: &str, file: &str, predict: impl Fn(usize, &str) -> String) {
    sandbox.eval(&format!(r#"{data}.test.save("test.tsv")"#));
    let saved = sandbox.read("test.tsv");
    // The order is reversed, to check that predictions are matched to rows by id.
    let rows = saved.lines().rev().filter(|line| !line.starts_with("id\t")).enumerate().map(|(at, line)| {
        format!("{},{}\n", line.split('\t').next().unwrap(), predict(at, line.rsplit('\t').next().unwrap()))
    });
    sandbox.write(file, format!("id,predicted\n{}", rows.collect::<String>()));
}

#[test]
fn predictions_of_other_systems_are_ranked_and_tested() {
    let sandbox = Sandbox::new();
    let data = r#"dataset("sample-products")"#;
    write_predictions(&sandbox, data, "oracle.csv", |_, label| label.into());
    let table = format!(r#"let all = compare([predictions("oracle.csv").named("oracle"), models::bow()], [{data}]);"#);
    let facts = format!(
        r#"{table} print(all.accuracy("oracle", {data})); print(all.p_value("oracle", "oracle", {data})); print(all.wins)"#
    );
    assert_eq!(sandbox.eval(&facts), "1.0\n1.0\n[[0, 1], [0, 0]]");

    sandbox.write("oracle.csv", sandbox.read("oracle.csv").lines().take(71).collect::<Vec<_>>().join("\n"));
    let output = sandbox.run(&["-e", &format!("{table} all")]);
    assert!(output.status == 1 && output.stdout.contains("no prediction for 10 rows"), "{output:?}");
}

#[test]
fn the_metric_decides_the_ranking_and_the_choice() {
    let sandbox = Sandbox::new();
    let row =
        |at: usize| format!("word{} text {at},{}\n", at % 5, if at.is_multiple_of(10) { "rare" } else { "common" });
    sandbox.write("skewed.csv", format!("text,label\n{}", (0..1500).map(row).collect::<String>()));
    let data = r#"dataset("skewed.csv")"#;
    write_predictions(&sandbox, data, "majority_only.csv", |_, _| "common".into());
    write_predictions(&sandbox, data, "finds_rare.csv", |at, label| {
        if at.is_multiple_of(5) { "rare" } else { label }.into()
    });
    for (metric, rank, choice) in [("accuracy", "1.0", "plain"), ("macro_f1", "2.0", "balanced")] {
        let options = format!(r#"[{data}], #{{ metric: "{metric}" }}"#);
        let outside = r#"[predictions("majority_only.csv").named("majority_only"), predictions("finds_rare.csv")]"#;
        assert_eq!(sandbox.eval(&format!(r#"compare({outside}, {options}).mean_rank("majority_only")"#)), rank);
        let tuned = r#"best_of([models::bow(#{ c: 0.001 }).named("plain"), models::bow(#{ balanced: true }).named("balanced")])"#;
        assert_eq!(runs(&sandbox, &format!("compare([{tuned}], {options})"))[0]["chosen"]["candidate"], choice);
    }
}

#[test]
fn transfer_leaves_out_and_counts_the_texts_that_were_trained_on() {
    let sandbox = Sandbox::new();
    write_reviews(&sandbox, "a.csv", 40);
    sandbox.write("a-test.csv", "text,label\ngood day,positive\nbad day,negative\n");
    sandbox.write("b.csv", "text,label\ngood play,very positive\nbad play,negative\na play,neutral\n");
    sandbox.write(
        "b-test.csv",
        "text,label\nBAD  film number 0,negative\ngood one,very positive\nso so,neutral\nbad one,negative\n",
    );
    let data = r#"["a", "b"].map(|name| dataset(#{ train: name + ".csv", test: name + "-test.csv" }).named(name))"#;
    let pairs = runs(&sandbox, &format!("transfer([models::bow()], {data})"));
    assert_eq!(column(&pairs, "dataset"), ["a → a", "a → b", "b → a", "b → b"]);
    assert_eq!(pairs[1]["predictions"], json!(["positive", "negative"]));
    assert_eq!(cached(&sandbox, "run"), 2);
    let saved: Value = serde_json::from_str(&sandbox.read("runs.json")).unwrap();
    let left_out: Vec<_> = saved["datasets"].as_array().unwrap().iter().map(|it| &it["transfer"]["left_out"]).collect();
    assert_eq!(left_out, [0, 1, 0, 0]);
    assert!(sandbox.eval(r#"results("runs.json")"#).contains("duplicates of training rows, not scored"));
}

#[test]
fn joined_results_equal_those_of_a_single_comparison() {
    let sandbox = Sandbox::new();
    let data = r#"[dataset("sample-books"), dataset("sample-products")]"#;
    sandbox.eval(&format!(r#"compare([models::bow()], {data}).save("bow.json")"#));
    assert_eq!(
        sandbox.eval(&format!(r#"results("bow.json") + compare([models::nbsvm()], {data}) + results("bow.json")"#)),
        sandbox.eval(&format!("compare([models::bow(), models::nbsvm()], {data})"))
    );
    let same_name = format!(r#"print((results("bow.json") + compare([models::bow(#{{ c: 5 }})], {data})).models)"#);
    assert_eq!(sandbox.eval(&same_name), r#"["BOW", "BOW (2)"]"#);
    let by_f1 = format!(r#"results("bow.json") + compare([models::bow()], {data}, #{{ metric: "macro_f1" }})"#);
    sandbox.run(&["-e", &by_f1]).fails(1, "cannot be added");
}
