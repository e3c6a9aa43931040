//! Splits that the user gives, the options of the guard, and what `audit` counts.

use super::{Example, csv, unrelated};
use crate::program::Sandbox;

/// A folder with 200 training rows and 100 test rows, of which 30 are duplicates and 20 near-duplicates of training rows.
fn write_folder(sandbox: &Sandbox) {
    let rows = unrelated(250, 1);
    let near = |row: &Example| Example { text: format!("{} again", row.text), ..row.clone() };
    let test = [&rows[..30], &rows[30..50].iter().map(near).collect::<Vec<_>>(), &rows[200..]].concat();
    sandbox.write("data/train.csv", csv(&rows[..180]));
    sandbox.write("data/dev.csv", csv(&rows[180..200]));
    sandbox.write("data/test.csv", csv(&test));
}

#[test]
fn duplicates_are_not_scored_and_near_duplicates_are_only_counted() {
    let sandbox = Sandbox::new();
    write_folder(&sandbox);
    let table = sandbox.ok(&["compare", "data", "--models", "bow", "--out", "out.json", "--out", "out.html"]);
    for report in [table, sandbox.read("out.html"), sandbox.eval(r#"results("out.json")"#)] {
        assert!(report.contains("30 of 100 test rows are duplicates of training rows, so they were not"), "{report}");
        assert!(report.contains("20 of 100 test rows are near-duplicates"), "{report}");
    }
    assert_eq!(sandbox.runs("out.json")[0]["predictions"].as_array().unwrap().len(), 70);
    assert_eq!(sandbox.eval(r#"dataset("data").test.len"#), "100");
    let facts = r#"let audit = dataset("data").audit();
        print([audit.duplicates, audit.near_duplicates, audit.groups, audit.overlap, audit.related])"#;
    assert_eq!(sandbox.eval(facts), "[30, 20, 50, 30, 20]");
}

#[test]
fn score_all_scores_every_row_and_says_so() {
    let sandbox = Sandbox::new();
    write_folder(&sandbox);
    let table = sandbox.ok(&["compare", "data", "--models", "bow", "--score-all", "--out", "out.json"]);
    assert!(table.contains("30 of 100 test rows are duplicates of training rows and were scored"), "{table}");
    assert_eq!(sandbox.runs("out.json")[0]["predictions"].as_array().unwrap().len(), 100);
    let trained = sandbox.ok(&["train", "data", "--model", "bow", "--out", "m"]);
    assert!(
        trained.contains("on 50 test rows") && trained.contains("without the 20") && trained.contains("on 70 rows"),
        "{trained}"
    );
    assert!(sandbox.ok(&["score", "m", "data", "--score-all"]).contains("on 100 test rows"));
}

#[test]
fn dev_rows_that_duplicate_training_rows_choose_nothing() {
    let sandbox = Sandbox::new();
    let rows = unrelated(500, 1);
    sandbox.write("data/train.csv", csv(&rows[..300]));
    sandbox.write("data/dev.csv", csv(&rows[..400]));
    sandbox.write("data/test.csv", csv(&rows[400..]));
    let on_dev = sandbox.eval(r#"compare([models::bow()], [dataset("data")]).rows[0].dev_accuracy"#);
    assert!(on_dev.parse::<f64>().unwrap() < 0.65, "{on_dev}");
}

#[test]
fn a_named_source_gives_only_the_split_that_it_is_named_for() {
    let sandbox = Sandbox::new();
    let sizes = |source: &str| format!("let d = dataset({source}); print([d.train.len, d.dev.len, d.test.len])");
    let parts = r#"#{ train: "sample-products", dev: "sample-products", test: "sample-products" }"#;
    assert_eq!(sandbox.eval(&sizes(parts)), sandbox.eval(&sizes(r#""sample-products""#)));
    let rows = unrelated(40, 1);
    sandbox.write("two/train.csv", csv(&rows[..30]));
    sandbox.write("two/test.csv", csv(&rows[30..]));
    sandbox.run(&["-e", &sizes(r#"#{ train: "two", dev: "two" }"#)]).fails(1, "two has no dev split");
}

#[test]
fn the_group_column_can_be_named_or_numbered() {
    let sandbox = Sandbox::new();
    let by_author = |row: &Example| Example { source: row.source / 10, ..row.clone() };
    sandbox.write("data.csv", csv(&unrelated(300, 1).iter().map(by_author).collect::<Vec<_>>()));
    let shared_authors = |options: &str| {
        sandbox.eval(&format!(
            r#"let data = dataset("data.csv", {options});
               let authors = [];
               for row in data.train {{ authors.push(row.source); }}
               data.test.filter(|row| row.source in authors).len"#
        ))
    };
    assert_eq!(shared_authors("#{}"), "60");
    assert_eq!(shared_authors(r#"#{ group: "Source" }"#), "0");
    assert_eq!(shared_authors("#{ group: 1 }"), "0");
    assert!(sandbox.ok(&["audit", "data.csv", "--group", "source"]).contains("300 in 30 groups"));
    sandbox.run(&["audit", "data.csv", "--group", "sorce"]).fails(1, "Did you mean `source`?");
}
