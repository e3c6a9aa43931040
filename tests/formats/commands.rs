//! What `audit`, `score`, `train` and `save` make of users' files and labels.

use crate::program::Sandbox;

/// 40 rows that alternate between the `negative` and the `positive` labels. `topic` makes their texts new.
fn build_table(topic: &str, negative: &[&str], positive: &[&str]) -> String {
    let row = |number: usize| {
        let (word, labels) = [("dull", negative), ("fine", positive)][number % 2];
        format!("a {word} {topic} {number},{}\n", labels[number / 2 % labels.len()])
    };
    format!("text,label\n{}", (0..40).map(row).collect::<String>())
}

fn train_classifier(negative: &str, positive: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", build_table("day", &[negative], &[positive]));
    sandbox.ok(&["train", "rows.csv", "--model", "bow", "--out", "m"]);
    sandbox
}

#[test]
fn score_matches_numbers_stars_and_nps_groups_to_sentiments() {
    let sandbox = train_classifier("negative", "positive");
    for (negative, positive, accuracy, notice) in [
        (&["0"][..], &["1"][..], "100.0", "`0` as `negative`, `1` as `positive`"),
        (&["1", "2"], &["4", "5"], "100.0", "`2` as `negative`, `4` as `positive`"),
        (&["1 star"], &["5 stars"], "100.0", "`1 star` as `negative`"),
        (&["Detractor"], &["Promoter"], "100.0", "`detractor` as `negative`, `promoter` as `positive`"),
        (&["Passive"], &["Promoter"], "50.0", "count as wrong: 20 (passive)"),
        (&["4"], &["5"], "50.0", "`4` as `positive`, `5` as `positive`"),
    ] {
        sandbox.write("new.csv", build_table("trip", negative, positive));
        let output = sandbox.run(&["score", "m", "new.csv"]);
        assert!(
            output.stdout.contains(&format!("accuracy is {accuracy}%")) && output.stderr.contains(notice),
            "{output:?}"
        );
    }
    sandbox.write("new.csv", build_table("trip", &["ham"], &["spam"]));
    sandbox.run(&["score", "m", "new.csv"]).fails(1, "but the classifier knows negative, positive");
}

#[test]
fn score_does_not_match_two_numeric_scales_by_meaning() {
    let sandbox = train_classifier("0", "1");
    sandbox.write("new.csv", build_table("trip", &["2"], &["5"]));
    sandbox.run(&["score", "m", "new.csv"]).fails(1, "but the classifier knows 0, 1");
    sandbox.write("new.csv", build_table("trip", &["bad"], &["good"]));
    assert!(sandbox.ok(&["score", "m", "new.csv"]).contains("accuracy is 100.0%"));
}

#[test]
fn audit_describes_a_file_without_labels() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "Well, a fine day\nIt broke at once\nIt broke at once\n");
    sandbox.write("b.csv", "id,text,label\n1,a fine day,\n2,it broke at once,\n3,it broke at once,\n");
    for name in ["a.txt", "b.csv"] {
        let audit = sandbox.ok(&["audit", name]);
        assert!(audit.starts_with(&format!("{name} has 3 rows and no labels, with 1 duplicate.\n")), "{audit}");
        assert!(audit.contains("Text length") && !audit.contains("baseline"), "{audit}");
    }
    assert_eq!(sandbox.eval(r#"audit(read_texts("b.csv")).duplicates"#), "1");
    sandbox.run(&["audit", "b.csv", "--suspects", "1"]).fails(1, "no column looks like the label");
}

#[test]
fn notices_name_an_encoding_disputed_rows_and_an_outlying_label() {
    let sandbox = Sandbox::new();
    let utf16 = "\u{feff}text,label\na b,1\n".encode_utf16().flat_map(u16::to_le_bytes);
    let annotations = |labels: [&str; 2]| {
        labels.map(|label| serde_json::json!({ "result": [{ "from_name": "q", "value": { "choices": [label] } }] }))
    };
    let tasks = [["x", "x"], ["x", "y"]]
        .map(|labels| serde_json::json!({ "data": { "text": "a b" }, "annotations": annotations(labels) }));
    for (name, content, expected) in [
        (
            "a.csv",
            b"text,label\nA clich\xe9 and a d\xe9j\xe0 vu,1\n".to_vec(),
            "read as windows-1252. If that is wrong, use `--encoding NAME`",
        ),
        ("b.csv", utf16.collect(), "read as UTF-16LE"),
        ("c.json", serde_json::to_vec(&tasks).unwrap(), "left out 1 row whose annotations disagree"),
        ("d.csv", b"text,label\na b,1\nc d,0\nSource,our survey\n".to_vec(), "one row has the label `our survey`"),
    ] {
        sandbox.write(name, content);
        sandbox.run(&["audit", name]).fails(0, expected);
    }
}

#[test]
fn an_extension_that_is_not_written_is_an_error() {
    let sandbox = train_classifier("negative", "positive");
    for (args, expected) in [
        (&["predict", "m", "rows.csv", "--out", "x.pdf"][..], "x.pdf: a table can be saved as .csv"),
        (&["train", "rows.csv", "--out", "x.onnx"], "x.onnx: a classifier cannot be saved as .onnx"),
        (&["-e", r#"classifier("m").save("x.onnx")"#], "a classifier cannot be saved as .onnx"),
        (&["-e", r#"vectors(#{ a: [1] }).save("x.npy.gz")"#], "vectors cannot be saved as .npy"),
    ] {
        sandbox.run(args).fails(1, expected);
    }
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 2);
    sandbox.eval(r#"classifier("m").save("m.v2")"#);
}
