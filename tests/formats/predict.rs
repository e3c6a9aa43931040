//! `sentsh predict` on bad lines, slow pipes and unclear columns.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::Value;

use crate::program::Sandbox;

/// A sandbox with the classifier `m`, trained on a table that has `header` and its texts in column 2.
fn with_classifier(header: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let row =
        |number: usize| format!("{},a {} day {number}\n", ["neg", "pos"][number % 2], ["dull", "fine"][number % 2]);
    sandbox.write("rows.csv", format!("{header}{}", (0..40).map(row).collect::<String>()));
    sandbox.ok(&["train", "rows.csv", "--text", "2", "--label", "1", "--model", "bow", "--out", "m"]);
    sandbox
}

#[test]
fn a_bad_line_gets_an_error_and_the_others_get_labels() {
    let sandbox = with_classifier("label,text\n");
    for bad in [r#"{"text": oops}"#, r#"{"text": "cut sho"#, "hello", "2024 was good", "[1, 2]", r#"{"x": NaN}"#] {
        let input = format!("{{\"text\": \"fine\"}}\n{bad}\n{{\"text\": \"dull NaN\", \"x\": null}}\n");
        let piped = sandbox.pipe(&["predict", "m"], &*input);
        piped.fails(1, "labelled 2 rows, but could not read 1 line. The first error is in line 2: ");
        let rows: Vec<Value> = piped.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(rows.len(), 3, "{bad}");
        assert_eq!([&rows[0]["predicted"], &rows[2]["predicted"], &rows[2]["text"]], ["pos", "neg", "dull NaN"]);
        assert!(rows[1]["error"].as_str().unwrap().starts_with("line 2: "));

        sandbox.write("new.jsonl", input);
        sandbox.run(&["predict", "m", "new.jsonl", "--out", "out.jsonl"]).fails(1, "new.jsonl: line 2: ");
        assert_eq!(sandbox.read("out.jsonl"), piped.stdout);
    }
}

#[test]
fn the_first_line_may_be_the_bad_one() {
    let sandbox = with_classifier("label,text\n");
    sandbox.write("new.jsonl", "{\"text\": \"cut\n{\"id\": 2, \"text\": \"fine\"}\n");
    sandbox.run(&["predict", "m", "new.jsonl", "--out", "out.csv"]).fails(1, "line 1: not valid JSON");
    assert!(sandbox.read("out.csv").starts_with("id,text,predicted,confidence\n,,,\n2,fine,pos,"));
}

#[test]
fn each_line_of_a_slow_pipe_is_answered_before_the_next_one() {
    let sandbox = with_classifier("label,text\n");
    let short_texts = [("a", "\t"), ("fine", "pos\t")];
    let objects = [(r#"{"text": "fine"}"#, "pos"), (r#"{"text": "cut"#, "error"), (r#"{"text": "dull"}"#, "neg")];
    for (conversation, expected_status) in [(&short_texts[..], 0), (&objects, 1)] {
        let mut command = sandbox.command(&["predict", "m"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
        for (line, expected) in conversation {
            input.write_all(format!("{line}\n").as_bytes()).unwrap();
            assert!(answers.next().unwrap().unwrap().contains(expected), "{line}");
        }
        drop(input);
        assert_eq!(child.wait().unwrap().code(), Some(expected_status));
    }
}

#[test]
fn a_column_that_was_not_found_by_name_is_stated() {
    let sandbox = with_classifier("");
    for (header, expected) in [("", "the text is in column 1"), ("text,date\n", "the text is in `text`")] {
        sandbox.write("new.csv", format!("{header}a fine day,2024-03-01\na dull day,2024-03-02\n"));
        let output = sandbox.run(&["predict", "m", "new.csv"]);
        assert!(output.stderr.contains(expected), "{output:?}");
    }
}

#[test]
fn a_column_of_lists_is_not_read_as_text() {
    let sandbox = with_classifier("label,text\n");
    sandbox.write("a.parquet", include_bytes!("../fixtures/formats/nested.parquet"));
    sandbox.run(&["predict", "m", "a.parquet", "--text", "tokens"]).fails(1, "`tokens` contains lists or objects");
}
