//! The exports of annotation and survey tools.

use super::guesses::{expected, sentence, sentiment, table};
use super::*;

/// A Label Studio annotation that gives each question one choice.
fn annotate_task(answers: &[(&str, &str)], was_cancelled: bool) -> Value {
    let result =
        answers.iter().map(|(question, choice)| json!({ "from_name": question, "value": { "choices": [choice] } }));
    json!({ "completed_by": 1, "was_cancelled": was_cancelled, "result": Value::from_iter(result) })
}

fn export_tasks(get_annotations: impl Fn(usize) -> Vec<Value>) -> String {
    let task = |row| json!({ "id": row, "data": { "text": sentence(row) }, "annotations": get_annotations(row) });
    Value::from_iter((0..40).map(task)).to_string()
}

#[test]
fn label_studio_tasks_are_kept_if_their_annotations_agree() {
    let export = export_tasks(|row| {
        let annotate = |label_row, was_cancelled| annotate_task(&[("mood", sentiment(label_row))], was_cancelled);
        match row % 5 {
            0 => vec![annotate(row, false), annotate(row, false)],
            1 => vec![annotate(row, false)],
            2 => vec![annotate(row + 1, true), annotate(row, false)],
            3 => vec![annotate(row, false), annotate(row + 1, false), annotate(row, false)],
            _ => vec![annotate(row, true)],
        }
    });
    assert_eq!(read("a.json", export), expected((0..40).filter(|row| row % 5 < 3)));
}

#[test]
fn several_label_studio_questions_are_offered_by_name() {
    let export = export_tasks(|row| vec![annotate_task(&[("sentiment", sentiment(row)), ("topic", "Price")], false)]);
    assert_fails(read("a.json", &export), "the label could be in any of `sentiment`, `topic`. Choose one");
    assert_eq!(read_with("a.json", &export, json!({ "label": "sentiment" })), expected(0..40));
    assert_eq!(read_with("a.json", export, json!({ "label": "topic" })).matches("=price").count(), 40);
}

#[test]
fn one_hot_columns_are_labels() {
    let spacy = |row: usize| {
        let cats = json!({ "NEGATIVE": (1 - row % 2) as f64, "POSITIVE": (row % 2) as f64 });
        json!({ "text": sentence(row), "cats": cats }).to_string()
    };
    assert_eq!(read("a.jsonl", table("", spacy)), expected(0..60));
    for header in ["text,negative,positive\n", "text,label_negative,label_positive\n"] {
        let flags = table(header, |row| format!("{},{}", sentence(row), ["True,False", "False,True"][row % 2]));
        assert_eq!(read("a.csv", &flags), expected(0..60), "{header}");
        assert_fails(
            read("a.csv", flags + "Both at once,True,True\n"),
            "line 62: `[\"negative\",\"positive\"]` holds several",
        );
    }
    let beside_labels = table("text,good,bad,label\n", |row| format!("{},1,0,{}", sentence(row), sentiment(row)));
    assert_eq!(read("a.csv", beside_labels), expected(0..60));
}

#[test]
fn errors_name_the_questions_of_a_survey() {
    let header = "When,How likely are you to recommend us?,,What went wrong?,,What could be better?,\n\
                  ,Score,Label,Answer,Note,Answer,Note\n";
    let survey = table(header, |row| {
        format!("2024-03-01,{},{},{},,{},", row % 11, sentiment(row), sentence(row + 100), sentence(row))
    });
    let candidates = "`Answer` in column 4 \"What went wrong?\", `Answer` in column 6 \"What could be better?\"";
    assert_fails(read("a.csv", &survey), &format!("{candidates}. Choose one, for example with `--text 4`"));
    assert_fails(read_with("a.csv", &survey, json!({ "text": "Answer" })), candidates);
    assert_eq!(read_with("a.csv", survey, json!({ "text": 6 })), expected(0..60));

    let header = "Q1\tQ2\tQ3\nHow was it?\tWhat went wrong?\tWhat went well?\n\
                  {\"ImportId\":\"QID1\"}\t{\"ImportId\":\"QID2\"}\t{\"ImportId\":\"QID3\"}\n";
    let qualtrics = table(header, |row| format!("{}\t{}\t{}", row % 5 + 1, sentence(row + 100), sentence(row)));
    assert_fails(read("a.tsv", qualtrics), "any of `Q2` \"What went wrong?\", `Q3` \"What went well?\"");
}

#[test]
fn the_tokens_of_a_conll_file_are_not_offered_as_texts() {
    let tokens = table("", |row| format!("meta\t{row}\t{}\nyeh\tHin\nkettle\tEng\nhai\tHin\n", sentiment(row)));
    for name in ["a.conll", "a.txt", "a.tsv"] {
        let error = read(name, &tokens);
        assert!(error.contains("has a token on each line") && !error.contains("--text"), "{error}");
    }
}
