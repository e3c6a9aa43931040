//! The metrics of ordered labels, macro recall and the calibration error.

use serde_json::Value;

use super::{Sandbox, json, table};

const METRICS: [&str; 5] = ["macro_recall", "mae", "within_one", "quadratic_kappa", "calibration_error"];
const WORDS: [&str; 5] = ["very negative", "negative", "neutral", "positive", "very positive"];

/// The metrics of 200 fixed predictions. Only the first `true_labels` of the labels occur in the test split.
fn metrics(labels: &[&str], true_labels: usize) -> [f64; METRICS.len()] {
    let sandbox = Sandbox::new();
    let gold = |row: usize| (row * 3 + row / 9) % true_labels;
    let predicted =
        |row: usize| gold(row).saturating_add_signed([0, 0, 1, -1, 0, 2, -3][row % 7]).min(labels.len() - 1);
    let mut data = String::from("text,label,split\n");
    data.extend(labels.iter().zip(0..).map(|(label, row)| format!("known{row},{label},train\n")));
    data.extend((0..200).map(|row| format!("new{row},{},test\n", labels[gold(row)])));
    sandbox.write("data.csv", data);
    let dataset = r#"dataset("data.csv", #{ text: "text", label: "label" })"#;
    sandbox.eval(&format!(r#"{dataset}.test.save("test.csv")"#));
    let ids = table(&sandbox, "test.csv").1.into_iter().map(|cells| cells[0].clone());
    let answers: String = ids.zip(0..).map(|(id, row)| format!("{id},{}\n", labels[predicted(row)])).collect();
    sandbox.write("answers.csv", format!("id,predicted\n{answers}"));
    sandbox.eval(&format!(r#"compare([predictions("answers.csv").named("fixed")], [{dataset}]).save("results.json")"#));

    let mut results = json(&sandbox, "results.json");
    results["runs"][0]["confidences"] = (0..200).map(|row| (f64::from(row * 37 % 100) + 0.5) / 100.0).collect();
    sandbox.write("results.json", results.to_string());
    let code = format!(
        r#"let all = results("results.json").metrics("fixed", "data"); print({METRICS:?}.map(|name| all[name]))"#
    );
    serde_json::from_str(&sandbox.eval(&code)).unwrap()
}

#[test]
fn the_metrics_equal_those_of_scikit_learn() {
    // tests/oracles/metrics.py prints the expected values.
    let five_grades = [0.535153221, 0.69, 0.83, 0.705975749, 0.245];
    for (labels, true_labels, expected) in [
        (&["1", "2", "3", "4", "5"][..], 5, five_grades),
        (&WORDS, 5, five_grades),
        (&["1 star", "2 stars", "4 stars", "8 stars"], 4, [0.567109528, 1.265, 0.7, 0.650362062, 0.245]),
        (&WORDS, 4, [0.395909845, 0.68, 0.83, 0.646900311, 0.23]),
        (&["0.5", "1", "1.5", "2", "2.5"], 5, [0.535153221, 0.345, 0.945, 0.705975749, 0.245]),
    ] {
        for ((name, ours), expected) in METRICS.into_iter().zip(metrics(labels, true_labels)).zip(expected) {
            assert!((ours - expected).abs() < 1e-7, "{name} of {labels:?}: {ours}, expected {expected}");
        }
    }
}

#[test]
fn mae_chooses_the_model_that_is_nearly_right_and_accuracy_the_other() {
    // The word `near` gives a wrong but close rating on dev and test. The word `hit` is either right or far off.
    let sandbox = Sandbox::new();
    let mut data = String::from("text,label,split\n");
    for row in 0..300 {
        let split = ["train", "dev", "test"][row / 100];
        let stars = [1, 2, 9, 10][row % 4];
        let near = if split == "train" { stars } else { [2, 1, 10, 9][row % 4] };
        let hit = if split == "train" || row % 3 > 0 { stars } else { 11 - stars };
        data += &format!("near{near} hit{hit} row{row},{stars},{split}\n");
    }
    sandbox.write("stars.csv", data);
    let code = r#"
        let data = dataset("stars.csv", #{ text: "text", label: "label", group: false });
        let without = |word| models::bow(#{ tokenizer: #{ replace: [[word + "[0-9]+", ""]] } });
        let both = [without.call("near").named("hit"), without.call("hit").named("near")];
        for metric in ["accuracy", "mae"] {
            let results = compare(both, [data], #{ metric: metric, by: "label" });
            print([best_of(both).fit(data, #{ metric: metric }).name, results.best(data).name, results.mean_rank("near")]);
            for format in ["csv", "html", "md", "tex", "json"] { results.save("out." + format); }
        }
        print(results("out.json").interval("near", "stars")[1] > 1)"#;
    assert_eq!(sandbox.eval(code), "[\"hit\", \"hit\", 2.0]\n[\"near\", \"near\", 1.0]\ntrue");
    let report = sandbox.read("out.md");
    assert!(report.contains("near has the lowest MAE, 1.000.") && report.contains("| near | **1.000** |"), "{report}");
    for format in ["csv", "md", "html"] {
        let text = sandbox.read(&format!("out.{format}"));
        assert!(!text.contains("-1.0") && !text.contains("NaN"), "{text}");
    }
}

#[test]
fn graded_labels_get_the_extra_metrics_and_unordered_labels_an_error() {
    let sandbox = Sandbox::new();
    let printed = sandbox.ok(&["train", "sample-books", "--model", "bow", "--metric", "mae", "--out", "m"]);
    assert!(printed.contains("MAE is ") && printed.contains(", quadratic kappa 0."), "{printed}");
    sandbox
        .run(&["score", "m", "sample-books", "--metric", "mae", "--max", "0.1"])
        .fails(1, "above the maximum of 0.1");
    sandbox.run(&["score", "m", "sample-books", "--metric", "mae", "--min", "0.1"]).fails(2, "use --max");
    sandbox.ok(&["score", "m", "sample-books", "--metric", "mae", "--max", "3"]);

    let rows: String =
        (0..60).map(|row| format!("topic{} row{row},{}\n", row % 3, ["art", "law", "war"][row % 3])).collect();
    sandbox.write("topics.csv", format!("text,label\n{rows}"));
    sandbox.run(&["compare", "topics.csv", "--metric", "mae"]).fails(1, "needs ordered labels");
    sandbox.ok(&["train", "topics.csv", "--model", "bow", "--metric", "macro_recall", "--out", "m"]);
    sandbox.run(&["predict", "m", "topics.csv", "--expected"]).fails(1, "needs ordered labels");
    sandbox.ok(&["score", "m", "topics.csv", "--out", "scores.json"]);
    assert_eq!(json(&sandbox, "scores.json")["metrics"]["mae"], Value::Null);
}
