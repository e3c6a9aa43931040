//! Guesses about columns, labels and header rows: each gives the right rows, or an error that names the cause.

use proptest::prelude::*;

use super::*;

pub fn sentence(row: usize) -> String {
    format!("The {} was {} on day {row}", ["lamp", "stool", "kettle"][row % 3], ["shoddy", "superb"][row % 2])
}

pub fn sentiment(row: usize) -> &'static str {
    ["negative", "positive"][row % 2]
}

/// `header`, then 60 rows.
pub fn table(header: &str, row: impl Fn(usize) -> String) -> String {
    let rows: String = (0..60).map(|number| row(number) + "\n").collect();
    format!("{header}{rows}")
}

/// What [`read`] returns for the given rows, each with its [`sentence`] and [`sentiment`].
pub fn expected(rows: impl Iterator<Item = usize>) -> String {
    rows.map(|row| format!("{}={}", sentence(row), sentiment(row))).collect::<Vec<_>>().join(" | ")
}

/// Reads a table that has one row for each of `labels`, and returns the labels that were read, or else the error.
fn read_labels(labels: &[&str]) -> String {
    let rows = labels.iter().enumerate().map(|(row, label)| json!({ "text": "a b", "label": label, "id": row }));
    read("a.json", Value::from_iter(rows).to_string()).replace("a b=", "")
}

#[test]
fn an_explanation_of_the_label_is_never_guessed_to_be_the_text() {
    let why =
        |row: usize| format!("The writer is clearly {} about the item that is named in row {row}", sentiment(row));
    let with_header = |header: &str| table(header, |row| format!("{},{},{}", sentence(row), why(row), sentiment(row)));
    for name in ["rationale", "comment"] {
        let content = with_header(&format!("input,{name},label\n"));
        assert_fails(read("a.csv", &content), &format!("the text could be in any of `input`, `{name}`"));
        assert_eq!(read_with("a.csv", content, json!({ "text": "input" })), expected(0..60));
    }
    assert_fails(read("a.csv", with_header("")), "any of column 1, column 2");
    assert_fails(read("a.csv", with_header("input,review,label\n")), "any of `input`, `review`");
    assert_eq!(read("a.csv", with_header("sentence,rationale,label\n")), expected(0..60));
    let words = table("word,why,label\n", |row| format!("superb{row},{},{}", why(row), sentiment(row)));
    assert_fails(read("a.csv", words), "any of `word`, `why`");
}

#[test]
fn names_and_identifiers_are_not_text() {
    let cells: [fn(usize) -> String; 4] = [
        |row| ["acme", "globex", "initech"][row % 3].into(),
        |row| format!("Firstname Lastname{row}"),
        |row| format!("https://example.org/posts/{row}"),
        |row| format!("10059395684019{row:04}"),
    ];
    for cell in cells {
        let content = table("", |row| format!("{},{},77{row:016}", cell(row), sentiment(row)));
        assert_fails(read("a.csv", content), "no column holds text");
        let content = table("tweet_source,label\n", |row| format!("{},{}", cell(row), sentiment(row)));
        assert_fails(read_with("a.csv", content, json!({ "label": "label" })), "no column holds text");
    }
}

#[test]
fn a_column_that_only_repeats_is_not_the_label() {
    for (name, values) in
        [("airline", ["United", "Delta"]), ("verified", ["0", "1"]), ("product_category", ["toy", "tea"])]
    {
        let content = table(&format!("id,{name},text\n"), |row| format!("{row},{},{}", values[row % 2], sentence(row)));
        assert_fails(read("a.csv", &content), &format!("The candidates are `{name}` (2 values)"));
        let files = folder(&[("january.csv", &content), ("february.csv", &content)]);
        assert_fails(shown(files.path(), json!({})), &format!("`--label {name}`"));
    }
}

#[test]
fn the_only_other_column_and_a_column_of_sentiments_are_labels() {
    let content = table(",text,kind,\n", |row| format!("{row},{},{},", sentence(row), ["ham", "spam"][row % 2]));
    assert!(read("a.csv", content).starts_with(&format!("{}=ham | {}=spam", sentence(0), sentence(1))));
    let content = table("shop,mood,text\n", |row| format!("s{},{},{}", row % 3, sentiment(row), sentence(row)));
    assert_eq!(read("a.csv", content), expected(0..60));
}

#[test]
fn a_suggested_option_can_be_pasted_into_a_shell() {
    for name in ["How would you rate your visit?", "It's worth $5!", "-stay"] {
        let content = table(&format!("Which store?,{name},Tell us more\n"), |row| {
            format!("{},{},{}", ["North", "Centre"][row % 2], row % 5 + 1, sentence(row))
        });
        let error = read("a.csv", &content);
        let words = shlex::split(error.rsplit('`').nth(1).unwrap()).unwrap();
        assert!(words == ["--label", name] || words == [format!("--label={name}")], "{error}");
        assert!(!error.contains("#{"), "{error}");
        assert!(read_with("a.csv", content, json!({ "label": name })).starts_with(&format!("{}=1 | ", sentence(0))));
    }
}

#[test]
fn a_trained_column_number_is_used_only_if_that_column_still_fits() {
    let files = folder(&[(
        "a.csv",
        table("", |row| format!("{},2024-03-{:02},{}", sentence(row), row % 28 + 1, sentiment(row))),
    )]);
    let mut options = DatasetOptions::default();
    options.trained.text = Some("2".into());
    options.trained.label = Some("1".into());
    let rows = read::rows(files.path().join("a.csv"), &options).unwrap().train;
    assert_eq!((&*rows[0].text, &*rows[0].label), (&*sentence(0), "negative"));
}

#[test]
fn different_labels_stay_different() {
    for labels in [
        &["1.1", "1.10", "1.2"][..],
        &["1", "01", "001"],
        &["a", "a+", "a-"],
        &["c", "c#", "c++"],
        &["yes", "yes, definitely", "no", "no, never"],
        &["food#price", "food#quality", "service#general"],
        &["science", "fiction", "science fiction"],
    ] {
        assert_eq!(read_labels(labels), labels.join(" | "));
    }
    assert_eq!(read_labels(&["3", "3,5", "4"]), "3 | 3.5 | 4");
    assert_eq!(read_labels(&["3,0", "3,5", "4,0"]), "3 | 3.5 | 4");
}

#[test]
fn a_row_with_several_labels_is_an_error() {
    for labels in [
        &["1", "2", "1,2", "1,20"][..],
        &["0,1", "0,10"],
        &["0", "1", "1,0"],
        &["1", "3;4"],
        &["negative", "positive", "negative#delivery"],
        &["joy|anger", "anger|fear"],
        &["joy", "anger", "Joy, Anger"],
        &["joy", "anger", "fear", "joy anger", "anger fear"],
        &["positive", "negative", "positive/negative"],
        &["['joy']", "['joy', 'anger']"],
    ] {
        assert_fails(read_labels(labels), "several labels");
    }
    let many = table("text\tlabel\n", |row| format!("{}\t{},{}", sentence(row), row % 7, row + 1));
    assert_fails(read("a.tsv", many), "several labels");
    assert_fails(read("a.tsv", "text\tlabel\na b\t1\nc d\t2\ne f\t1,2\n"), "a.tsv, line 4: `1,2` holds several labels");
    assert_fails(
        read("a.csv", "text,label\na b,1\nc d,2\ne f,1,2\n"),
        "line 4: `e f,1,2` seems to have several labels",
    );
    assert_fails(read("a.csv", "label,text\n1,a b\n2,c d\n1,2,e f\n"), "several labels");
    assert_fails(read("a.jsonl", "{\"text\": \"a b\", \"label\": [\"x\", \"y\"]}\n"), "several labels");
}

#[test]
fn extra_header_rows_are_not_data() {
    let given = json!({ "label": 3 });
    let row = |row: usize| format!("2024-03-01 10:{row:02}:00,100,{},{}", sentiment(row), sentence(row));
    let import_ids = r#""{""ImportId"":""startDate""}","{""ImportId"":""progress""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2""}""#;
    for header in [
        format!("StartDate,Progress,Q1,Q2\nStart Date,Progress,How was it?,Please tell us why\n{import_ids}\n"),
        format!("StartDate,Progress,Q1,Q2\nStart Date,Progress,Sentiment,Comments\n{import_ids}\n"),
        format!("V1,V2,Q1,Q2\nStart,Percent done,Your opinion,Your reasons\n{}\n", import_ids.replace("\"\"", "'")),
        "Start Date,Collector ID,How was it?,Why?\n,,Response,Open-Ended Response\n".into(),
    ] {
        assert_eq!(read_with("a.csv", table(&header, row), given.clone()), expected(0..60), "{header}");
    }
    let rare_first = table("text,label\nWhat is it?,question\n", |row| format!("{},{}", sentence(row), sentiment(row)));
    assert_eq!(read("a.csv", rare_first), format!("What is it?=question | {}", expected(0..60)));
}

#[test]
fn an_unusual_first_or_last_row_is_data() {
    let rows = table("", |row| format!("{},{},{}", sentence(row), row % 11, ["UK", "US"][row % 2]));
    let unusual = "I never got my refund,Don't know,Malta\n";
    for content in [format!("text,nps,country\n{unusual}{rows}"), format!("text,nps,country\n{rows}{unusual}")] {
        let found = read_with("a.csv", &content, json!({ "label": "nps" }));
        assert!(found.contains("I never got my refund=don't know") && found.matches('=').count() == 61, "{found}");
        assert_eq!(annotate::annotated("a.csv", content, "out.jsonl").lines().count(), 61);
    }
    // Without a header, there is no title above it either.
    let headerless = annotate::annotated("a.csv", format!("{},,\n{rows}", sentence(60)), "out.jsonl");
    assert_eq!(headerless.lines().count(), 61);
}

#[test]
fn a_label_column_may_be_mostly_empty() {
    // There are more rows than the sample that guesses use.
    for row_count in [60, 50_000] {
        let row =
            |row: usize| format!("{},{},s{}\n", sentence(row), if row < 2 { sentiment(row) } else { "" }, row % 3);
        let rows: String = (0..row_count).map(row).collect();
        assert_eq!(read("a.csv", format!("text,label,shop\n{rows}")), expected(0..2));
    }
}

#[test]
fn rejected_and_ignored_rows_are_left_out() {
    for (key, values) in [
        ("answer", [json!("accept"), json!("reject"), json!("ignore")]),
        ("AssignmentStatus", [json!("Approved"), json!("Rejected"), json!("Rejected")]),
        ("was_cancelled", [json!(false), json!(true), json!(true)]),
    ] {
        let row =
            |row: usize| json!({ "text": sentence(row), "label": sentiment(row), key: values[row % 3] }).to_string();
        assert_eq!(read("a.jsonl", table("", row)), expected((0..60).step_by(3)), "{key}");
    }
    let claims = table("text,label,claim_status\n", |row| format!("{},{},rejected", sentence(row), sentiment(row)));
    assert_eq!(read("a.csv", claims), expected(0..60));
}

#[test]
fn a_header_that_was_sorted_among_the_rows_loses_no_data() {
    for (above, below) in [(10, 20), (20, 0)] {
        let label = |row: usize| if row < above { "anger" } else { "sadness" };
        let mut lines: Vec<String> =
            (0..above + below).map(|row| format!("{},{}", label(row), sentence(row))).collect();
        lines.insert(above, "label,text".into());
        let rows: Vec<String> = (0..above + below).map(|row| format!("{}={}", sentence(row), label(row))).collect();
        assert_eq!(read("a.csv", lines.join("\n")), rows.join(" | "));
    }
}

#[test]
fn titles_with_numbers_are_not_data() {
    let content =
        table("Customer survey\nRows,60\nVersion:,1\ntext,label\n", |row| format!("{},{}", sentence(row), row % 2));
    assert_eq!(read("a.csv", content), expected(0..60).replace("negative", "0").replace("positive", "1"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..configure_proptest() })]

    #[test]
    fn a_header_in_any_row_loses_no_data(position in 0..=60usize, header in "(polarity|mood),tweet") {
        let mut lines: Vec<String> = (0..60).map(|row| format!("{},{}", sentiment(row), sentence(row))).collect();
        lines.insert(position, header);
        prop_assert_eq!(read("a.csv", lines.join("\n")), expected(0..60));
    }
}
