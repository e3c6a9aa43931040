//! `score --out` and `score --min`.

use super::{Sandbox, json, with_classifier};

#[test]
fn the_gate_fails_below_the_minimum_and_still_saves_the_report() {
    let sandbox = with_classifier();
    let score = |more: &[&str]| sandbox.run(&[&["score", "bow.model", "later.csv"], more].concat());
    let failed = score(&["--metric", "macro_f1", "--min", "0.99", "--out", "scores.json"]);
    failed.fails(1, "below the minimum of 0.99");
    assert!(failed.stdout.contains("macro-F1 is "));
    let report = json(&sandbox, "scores.json");
    assert!(report["metric"] == "macro_f1" && report["score"] == report["metrics"]["macro_f1"], "{report}");

    let accuracy = report["metrics"]["accuracy"].as_f64().unwrap();
    score(&["--min", &accuracy.to_string()]).ok();
    score(&["--min", &(accuracy + 1e-6).to_string()]).fails(1, "below the minimum");
    score(&["--min", "80"]).fails(2, "such as 0.8");
    score(&["--min", "NaN"]).fails(2, "such as 0.8");
    score(&["--max", "0.5"]).fails(2, "use --min");
    score(&["--out", "later.csv"]).fails(2, "would replace an input");
    score(&["--out", "scores.pdf"]).fails(1, ".json, .md or .html");
}

#[test]
fn a_report_has_its_sections_and_users_text_stays_text() {
    const ODD: &str = "=<script>|*";
    let sandbox = Sandbox::new();
    let row = |row: usize| format!("{ODD} w{} r{row}\t{}\t{ODD}{}\n", row % 3, [ODD, "plain"][row % 2], row % 2);
    sandbox.write("odd.tsv", format!("text\tlabel\t{ODD}\n{}", (0..300).map(row).collect::<String>()));
    let columns = ["--text", "text", "--label", "label", "--no-group"];
    sandbox.ok(&[&["train", "odd.tsv", "--model", "bow", "--out", "m"], &columns[..]].concat());
    let outputs = ["--by", ODD, "--out", "out.html", "--out", "out.md", "--out", "out.csv"];
    sandbox.ok(&[&["score", "m", "odd.tsv"], &outputs[..], &columns].concat());

    let page = sandbox.read("out.html");
    let headings: Vec<_> = page.lines().filter_map(|line| line.strip_prefix("<h2>")?.strip_suffix("</h2>")).collect();
    assert_eq!(headings, ["Metrics", "Where it fails", "Confidence", "Confusion", "Confident mistakes"]);
    assert!(page.matches("<svg").count() == 3 && !page.contains("<script") && !page.contains("NaN"));
    let markdown = sandbox.read("out.md");
    assert!(markdown.contains(r"=&lt;script>\|\*0") && !markdown.contains("<script"), "{markdown}");
    assert!(!sandbox.read("out.csv").contains(",="));
}

#[test]
fn a_classifier_of_format_1_is_reported_as_not_calibrated() {
    let sandbox = Sandbox::new();
    sandbox.write("old.model", include_bytes!("../fixtures/classifiers/format-1.model"));
    let printed = sandbox.ok(&["score", "old.model", "sample-products", "--out", "out.html"]);
    assert!(printed.contains("This classifier is not calibrated."), "{printed}");
}
