//! Models that need few labels or none, and classifiers as rows of a table. The encoders are the tiny ones in
//! tests/fixtures/encoders.

use crate::program::{Output, Sandbox};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/encoders");
const TEXTS: &str = "a good film\na dull book\n";

fn run(sandbox: &Sandbox, args: &[&str]) -> Output {
    sandbox.pipe(&[&["--data-dir", FIXTURES], args].concat(), TEXTS)
}

fn eval(sandbox: &Sandbox, code: &str) -> Output {
    run(sandbox, &["-e", code])
}

#[test]
fn ready_is_fitted_once_and_predicts_the_labels_that_are_asked_for() {
    let sandbox = Sandbox::new();
    let first = run(&sandbox, &["predict", "ready", "--encoder", "e5", "--probabilities"]);
    assert!(first.stderr.contains("This is done only once"), "{first:?}");
    let second = run(&sandbox, &["predict", "ready", "--encoder", "e5", "--probabilities"]);
    assert!(!second.stderr.contains("only once"), "{second:?}");
    assert_eq!(first.ok(), second.ok());

    let code = r#"let all = classifier("ready", #{ encoder: "e5" }).probabilities("a good film");
        let two = classifier("ready", #{ encoder: "e5", labels: ["good", "bad"] });
        two.save("two.model");
        let saved = classifier("two.model").probabilities("a good film");
        `${two.labels} ${abs(saved.good - all.positive / (all.positive + all.negative)) < 1e-5}`"#;
    assert_eq!(eval(&sandbox, code).ok(), r#"["bad", "good"] true"#);
    run(&sandbox, &["predict", "ready", "--labels", "sports,politics"]).fails(1, "cannot be matched");
}

#[test]
fn ready_is_scored_on_nps_groups_and_on_stars() {
    let sandbox = Sandbox::new();
    for (labels, expected) in [
        (&["Detractor", "Promoter"][..], "`negative` as `detractor`, `positive` as `promoter`"),
        (&["1", "2", "3", "4", "5"], "`2` as `negative`, `3` as `neutral`, `4` as `positive`"),
    ] {
        let rows: String =
            (0..20).map(|row| format!("a film of part {row},{}\n", labels[row % labels.len()])).collect();
        sandbox.write("rows.csv", format!("text,label\n{rows}"));
        run(&sandbox, &["score", "ready", "rows.csv", "--encoder", "e5"]).fails(0, expected);
    }
}

#[test]
fn ready_chooses_its_encoder_by_the_language() {
    let sandbox = Sandbox::new();
    let (english, indonesian) =
        ("The room was clean, but it was far too loud", "Makanannya enak dan pelayanannya cepat");
    sandbox.pipe(&["predict", "ready"], english).fails(1, "intfloat/e5-base-v2 is not in the cache");
    let output = sandbox.pipe(&["predict", "ready"], indonesian);
    assert!(output.stderr.contains("do not seem to be English"), "{output:?}");
    output.fails(1, "multilingual-e5-base is not in the cache");
}

#[test]
fn ready_reads_emoji_and_ignores_mentions() {
    let code = r#"let ready = classifier("ready", #{ encoder: "e5" });
        ready.save("ready.model");
        let texts = ["a film 👍", "a film 👎", "@someone a film 👍🏽 https://example.com"];
        let found = ready.probabilities(texts);
        [found[0] != found[1], found[0] == found[2], found == classifier("ready.model").probabilities(texts)]"#;
    assert_eq!(eval(&Sandbox::new(), code).ok(), "[true, true, true]");
}

#[test]
fn ready_learns_nothing_from_a_dataset() {
    let code = r#"let books = dataset("sample-books");
        let fitted = models::ready(#{ encoder: "e5" }).fit(books).predict(books.test);
        fitted == classifier("ready", #{ encoder: "e5", labels: books.labels }).predict(books.test)"#;
    assert_eq!(eval(&Sandbox::new(), code).ok(), "true");
}

#[test]
fn few_labels_are_added_to_the_sentences_only_if_they_are_sentiment() {
    let sandbox = Sandbox::new();
    let train = |labels: [&str; 2]| {
        let books = r#"let books = dataset("sample-books").train"#;
        let rows = format!(
            r#"{books}; write_table("few.csv", books.texts.map(|text, row| #{{ text: text, label: {labels:?}[row % 2] }}))"#
        );
        eval(&sandbox, &rows).ok();
        let output = run(&sandbox, &["train", "few.csv", "--model", "auto", "--encoder", "e5", "--all", "--out", "m"]);
        let uses_sentences = output.stderr.contains("also learns from");
        output.ok();
        assert_eq!(sandbox.eval(r#"classifier("m").labels"#), format!("{labels:?}"));
        uses_sentences
    };
    assert!(train(["bad", "good"]));
    assert!(!train(["fiction", "history"]));
    assert!(!train(["0", "1"]));
}

#[test]
fn settings_are_not_chosen_by_a_dev_split_that_one_label_wins() {
    let sandbox = Sandbox::new();
    let row = |number: usize| match number % 4 {
        0 => format!("lovely item{number},positive\n"),
        _ => format!("awful item{number},negative\n"),
    };
    let table = |rows: Vec<usize>| format!("text,label\n{}", String::from_iter(rows.into_iter().map(row)));
    sandbox.write("few/train.csv", table((0..40).collect()));
    sandbox.write("few/dev.csv", table(vec![41, 42, 43]));
    sandbox.write("few/test.csv", table((44..52).collect()));
    let code = r#"logreg(ngrams(), #{ c: [0.0001, 10] }).fit(dataset("few")).predict(["lovely", "awful"])"#;
    assert_eq!(sandbox.eval(code), r#"["positive", "negative"]"#);
}

#[test]
fn a_published_classifier_is_a_row_that_is_marked_as_possibly_trained_on_the_test_rows() {
    let sandbox = Sandbox::new();
    let stars = format!("{FIXTURES}/bert-classifier");
    let output = run(&sandbox, &["compare", "sample-books", "--models", &format!("bow,{stars}"), "--out", "table.md"]);
    assert!(output.stderr.contains("`5 stars` as `very positive`"), "{output:?}");
    assert!(output.ok().contains("texts/s"));
    assert!(sandbox.read("table.md").contains("was trained elsewhere, possibly on these test rows"));
    let scored = run(&sandbox, &["score", &stars, "sample-books"]);
    assert!(scored.stderr.contains("cannot be checked for leakage"), "{scored:?}");
    scored.ok();
}

#[test]
fn labels_without_a_meaning_need_a_mapping() {
    let sandbox = Sandbox::new();
    let unnamed = format!("{FIXTURES}/roberta-classifier");
    assert!(run(&sandbox, &["predict", &unnamed]).ok().contains("LABEL_"));
    run(&sandbox, &["score", &unnamed, "sample-books"]).fails(1, "--labels 'LABEL_0=very negative,..'");
    run(&sandbox, &["score", &unnamed, "sample-books", "--labels", "LABEL_0=negative,LABEL_2=positive"]).ok();
    run(&sandbox, &["predict", &unnamed, "--labels", "LABEL_0=bad,LABEL_9=good"]).fails(1, "LABEL_9");
    run(&sandbox, &["predict", &format!("{FIXTURES}/e5")]).fails(1, "no classification head");
}

#[test]
fn a_saved_classifier_is_never_compared_on_its_own_training_rows() {
    let sandbox = Sandbox::new();
    let code = r#"let books = dataset("sample-books");
        let trained = models::tfidf().fit(books);
        trained.save("books.model");
        let saved = classifier("books.model");
        compare([saved], [books]).accuracy(saved, books) == trained.score(books.test).accuracy"#;
    assert_eq!(sandbox.eval(code), "true");
    let table = sandbox.run(&["compare", "sample-books", "--models", "tfidf,books.model"]).ok();
    assert!(table.contains("books.model") && !table.contains("TF-IDF (2)"), "{table}");
    let summary = sandbox.run(&["train", "sample-books", "--model", "books.model", "--out", "copy.model"]).ok();
    assert!(summary.contains("The model is TF-IDF."), "{summary}");
    sandbox.run(&["train", "sample-books", "--all", "--out", "all.model"]).ok();
    sandbox.run(&["compare", "sample-books", "--models", "bow,all.model"]).fails(1, "none is left to score");
}
