//! What the commands report for files that mislead a simple guard.

use super::{Example, csv, generator, parse_accuracy, shuffled, unrelated, words};
use crate::leakage::sources::{Edit, Source};
use crate::program::Sandbox;

fn write_rows(sandbox: &Sandbox, name: &str, source: Source, row_count: usize, seed: u64) {
    sandbox.write(name, source.format_csv(&source.draw(row_count, true, &mut generator(seed))));
}

fn train(sandbox: &Sandbox, arguments: &[&str]) -> crate::program::Output {
    sandbox.run(&[&["train", "--model", "bow", "--out", "m"], arguments].concat())
}

fn add_suffix(rows: &[Example], suffix: &str) -> Vec<Example> {
    rows.iter().map(|row| Example { text: format!("{}{suffix}", row.text), ..row.clone() }).collect()
}

/// The mean accuracy of BOW in `compare`.
fn compare_accuracy(sandbox: &Sandbox, name: &str) -> f64 {
    sandbox.ok(&["compare", name, "--models", "bow", "--folds", "5", "--out", "table.json"]);
    let runs = sandbox.runs("table.json");
    runs.iter().map(|run| run["accuracy"].as_f64().unwrap()).sum::<f64>() / runs.len() as f64
}

#[test]
fn stock_answers_are_learned_and_scored() {
    let sandbox = Sandbox::new();
    write_rows(&sandbox, "survey.csv", Source::StockAnswers, 3000, 1);
    write_rows(&sandbox, "later.csv", Source::StockAnswers, 2000, 2);
    // 60% of the rows allow 92%, and the others about 75%.
    for output in [train(&sandbox, &["survey.csv"]).ok(), sandbox.ok(&["score", "m", "later.csv"])] {
        assert!((parse_accuracy(&output) - 0.85).abs() < 0.035, "{output}");
    }
    assert_eq!(sandbox.eval(r#"classifier("m").predict("Great service")"#), "positive");
    let score_file =
        |name: &str| sandbox.eval(&format!(r#"classifier("m").score(dataset(#{{ test: "{name}" }}).test).left_out"#));
    assert_eq!(score_file("later.csv"), "0");
    // Of its own file, 80% were train and dev rows, and that holds for the stock answers too.
    let left_out: usize = score_file("survey.csv").parse().unwrap();
    assert!((2300..2500).contains(&left_out), "{left_out}");
    train(&sandbox, &["survey.csv", "--all"]).ok();
    sandbox.run(&["score", "m", "survey.csv"]).fails(1, "none is left to score");
}

#[test]
fn rows_without_text_are_counted_and_not_used() {
    let sandbox = Sandbox::new();
    let mut rows = unrelated(2400, 1);
    for row in &mut rows {
        row.label = if row.source % 200 == 0 || row.source % 20 != 0 { "positive" } else { "negative" };
        row.text = if row.source % 20 == 0 { row.text.clone() } else { [" ", "", "\u{200b}"][row.source % 3].into() };
    }
    sandbox.write("data.csv", csv(&rows));
    let output = train(&sandbox, &["data.csv"]);
    assert!(output.stderr.contains("left out 2,280 rows with no text (the first is in line 3)"), "{output:?}");
    let output = output.ok();
    assert!(output.starts_with("The model does not beat the majority baseline."), "{output}");
    assert!(output.contains("on 120 rows") && output.contains("predicting `negative` gives 90.0%"), "{output}");
    assert_eq!(
        sandbox.eval(r#"let audit = dataset("data.csv").audit(); print([audit.empty, audit.baseline > 0.85])"#),
        "[2280, true]"
    );
}

#[test]
fn the_baseline_is_the_best_constant_on_the_scored_rows() {
    let sandbox = Sandbox::new();
    let with_labels = |labels: [&'static str; 5], seed: u64| {
        csv(&unrelated(100, seed)
            .into_iter()
            .map(|row| Example { label: labels[row.source % 5], ..row })
            .collect::<Vec<_>>())
    };
    sandbox.write("data/train.csv", with_labels(["1", "1", "1", "3", "5"], 1));
    sandbox.write("data/test.csv", with_labels(["1", "2", "3", "5", "5"], 2));
    assert!(train(&sandbox, &["data"]).ok().contains("predicting `5` gives 40.0%"));
    assert!(sandbox.ok(&["score", "m", "data", "--metric", "mae"]).contains("predicting `3` gives 1.400"));
    assert!(sandbox.ok(&["compare", "data", "--models", "bow"]).contains("most common label gives 40.0%"));
    assert!(sandbox.ok(&["audit", "data"]).contains("40.0% of the test rows, by always predicting 5"));
}

#[test]
fn drifting_rows_are_split_by_time() {
    let sandbox = Sandbox::new();
    write_rows(&sandbox, "drift.csv", Source::Drift, 1500, 1);
    write_rows(&sandbox, "later.csv", Source::Drift, 3000, 2);
    let output = train(&sandbox, &["drift.csv"]);
    assert!(output.stderr.contains("was split by time"), "{output:?}");
    let by_time = parse_accuracy(&output.ok());
    let later = parse_accuracy(&sandbox.ok(&["score", "m", "later.csv"]));
    let at_random = parse_accuracy(&train(&sandbox, &["drift.csv", "--no-time"]).ok());
    assert!((by_time - later).abs() < 0.06 && at_random > later + 0.05, "{by_time}, {later}, {at_random}");
    assert!(sandbox.run(&["compare", "drift.csv", "--models", "bow"]).stderr.contains("was split by time"));
    let is_in_order = r#"let data = dataset("drift.csv");
        let times = [data.train, data.dev, data.test].map(|split| { let all = []; for row in split { all.push(row.time); } all.sort(); all });
        times[0][-1] <= times[1][0] && times[1][-1] <= times[2][0]"#;
    assert_eq!(sandbox.eval(is_in_order), "true");

    // Without a telling name, numbers are dates only if the column is named.
    sandbox.write("renamed.csv", sandbox.read("drift.csv").replacen("time", "sent", 1));
    assert!(train(&sandbox, &["renamed.csv"]).stderr.contains("was split at random"));
    assert!(train(&sandbox, &["renamed.csv", "--time", "Sent"]).stderr.contains("was split by time"));
    write_rows(&sandbox, "steady.csv", Source::Dated, 1500, 1);
    assert!(train(&sandbox, &["steady.csv"]).stderr.contains("was split at random"));
}

#[test]
fn a_time_column_that_cannot_be_read_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("data.csv", "text,label,day\nfine,positive,01/02/2024\nawful,negative,03/04/2024\n");
    train(&sandbox, &["data.csv", "--time", "day"]).fails(1, "`01/02/2024` can have the day or the month first");
    assert!(sandbox.run(&["audit", "data.csv"]).stderr.contains("the dates in `day` are ignored"));
    sandbox.write("data.csv", "text,label,day\nfine,positive,2024-01-31\nawful,negative,soon\n");
    train(&sandbox, &["data.csv", "--time", "day"]).fails(1, "line 3: `soon` in the time column `day` is not a date");
}

#[test]
fn dates_are_sliced_by_day_week_or_month() {
    let sandbox = Sandbox::new();
    train(&sandbox, &["sample-products"]).ok();
    for (row_count, slice_count, name) in
        [(200, 29, "2023-11-20"), (500, 11, "week of 2023-11-20"), (1500, 8, "2023-12")]
    {
        write_rows(&sandbox, "dated.csv", Source::Dated, row_count, 1);
        let slices = sandbox
            .eval(r#"classifier("m").score(dataset(#{ test: "dated.csv" }).test).by("time").slices.map(|it| it.name)"#);
        let names: Vec<String> = serde_json::from_str(&slices).unwrap();
        assert!(names.len().abs_diff(slice_count) <= 1 && names.iter().any(|own| own == name), "{names:?}");
    }
}

#[test]
fn few_groups_are_cross_validated_and_give_no_narrower_interval() {
    let sandbox = Sandbox::new();
    // The shops are all alike, which twelve of them cannot prove.
    let mut rows = Source::Independent.draw(3600, true, &mut generator(1));
    rows.iter_mut().enumerate().for_each(|(index, row)| row.cell = format!("shop{}", (index / 25).isqrt()));
    sandbox.write("shops.csv", Source::Groups(12).format_csv(&rows));
    let output = train(&sandbox, &["shops.csv", "--group", "shop"]).ok();
    assert!(output.contains("on 3,600 rows, cross-validated in 5 folds"), "{output}");
    assert!(output.contains("from 12 independent groups") && output.contains("It beats the majority"), "{output}");
    let measure_width = |options: &str| -> f64 {
        let interval = format!(r#"models::bow().evaluate(dataset("shops.csv", {options})).interval"#);
        sandbox.eval(&format!("let ends = {interval}; ends[1] - ends[0]")).parse().unwrap()
    };
    assert!(measure_width(r#"#{ group: "shop" }"#) >= measure_width("#{}"));
    let table = sandbox.ok(&["compare", "shops.csv", "--group", "shop", "--models", "bow"]);
    assert!(table.contains("5-fold") && table.contains("12 independent groups"), "{table}");

    let get_test_size = |seed: u64| {
        sandbox.ok(&["--seed", &seed.to_string(), "-e", r#"dataset("shops.csv", #{ group: "shop" }).test.len"#])
    };
    let sizes: std::collections::BTreeSet<String> = (1..=6).map(get_test_size).collect();
    assert!(sizes.len() >= 4, "{sizes:?}");
}

#[test]
fn near_copies_in_a_given_test_split_are_in_the_first_sentence() {
    let sandbox = Sandbox::new();
    let rows = unrelated(1000, 1);
    sandbox.write("given/train.csv", csv(&rows));
    let run_commands = || {
        let outputs = [
            train(&sandbox, &["given"]),
            sandbox.run(&["score", "m", "given"]),
            sandbox.run(&["compare", "given", "--models", "bow"]),
        ];
        outputs.map(|output| output.ok().replace('\n', " ").split(". ").next().unwrap().to_owned())
    };
    sandbox.write("given/test.csv", csv(&add_suffix(&rows[..200], ".")));
    for sentence in run_commands() {
        assert!(
            sentence.contains("ll 200 test rows") && sentence.contains("near-copies of training rows"),
            "{sentence}"
        );
    }
    sandbox.run(&["score", "m", "given", "--min", "0.8"]).fails(1, "the limit cannot be checked");

    sandbox.write("given/test.csv", csv(&[add_suffix(&rows[..150], "."), unrelated(200, 2)].concat()));
    let [trained, scored, compared] = run_commands();
    assert!((parse_accuracy(&trained) - 0.5).abs() < 0.08 && trained.contains("without the 150"), "{trained}");
    assert_eq!(trained, scored);
    sandbox.ok(&["score", "m", "given", "--out", "scores.json"]);
    let report: serde_json::Value = serde_json::from_str(&sandbox.read("scores.json")).unwrap();
    let code = r#"let scores = classifier("m").score(dataset("given").test);
        print([scores.groups, scores.overlap.near_copies, scores.overlap.other_rows.baseline.is_beaten])"#;
    assert_eq!(sandbox.eval(code), format!("[{}, 150, false]", report["groups"]));
    assert!(
        compared.contains(&format!("but {:.1}% on given without the 150", 100.0 * parse_accuracy(&trained))),
        "{compared}"
    );
    sandbox.run(&["score", "m", "given", "--min", "0.65"]).fails(1, "below the minimum");

    sandbox.write("given/test.csv", csv(&[add_suffix(&rows[..1], "."), unrelated(200, 2)].concat()));
    assert!(run_commands().iter().all(|sentence| !sentence.contains("near-cop")));
}

#[test]
fn a_saved_classifier_recognises_near_copies() {
    let sandbox = Sandbox::new();
    let rows = unrelated(1000, 1);
    sandbox.write("random.csv", csv(&rows));
    train(&sandbox, &["random.csv"]).ok();
    let edits: [fn(&str) -> String; 4] = [
        |text| format!("{text}."),
        |text| format!("{}…", &text[..35]),
        |text| format!("q{}q{}", &text[1..20], &text[21..]),
        |text| text.rsplit(' ').collect::<Vec<_>>().join(" "),
    ];
    for edit in edits {
        sandbox.write(
            "edited.csv",
            csv(&rows.iter().map(|row| Example { text: edit(&row.text), ..row.clone() }).collect::<Vec<_>>()),
        );
        let output = sandbox.run(&["score", "m", "edited.csv", "--min", "0.8"]);
        output.fails(1, "below the minimum");
        assert!(output.stdout.contains("on 200 test rows"), "{output:?}");
    }
}

#[test]
fn a_limit_is_not_met_by_a_handful_of_remaining_rows() {
    let sandbox = Sandbox::new();
    let new_rows = "Excellent and I love it,positive\nIt broke and was a waste of money,negative\n";
    write_rows(&sandbox, "data.csv", Source::Independent, 300, 1);
    train(&sandbox, &["data.csv", "--all"]).ok();
    sandbox.write("mixed.csv", sandbox.read("data.csv") + new_rows.replace('\n', ",\n").as_str());
    sandbox.run(&["score", "m", "mixed.csv", "--min", "0"]).fails(1, "300 of 302 rows are copies");
    sandbox.write("new.csv", format!("text,label\n{new_rows}"));
    sandbox.ok(&["score", "m", "new.csv", "--min", "0"]);
}

#[test]
fn copies_of_every_kind_give_no_score_above_chance() {
    let sandbox = Sandbox::new();
    for edit in [Edit::Truncation, Edit::Typos, Edit::Chinese, Edit::Thai] {
        let source = Source::Copies(edit);
        sandbox.write("copies.csv", source.format_csv(&source.draw(6000, false, &mut generator(1))));
        let accuracy = compare_accuracy(&sandbox, "copies.csv");
        assert!((accuracy - 0.5).abs() < 0.04, "{edit:?}: {accuracy}");
    }
}

#[test]
fn a_column_of_topics_is_not_a_group() {
    let sandbox = Sandbox::new();
    let generator = &mut generator(1);
    for topic_count in [12, 100] {
        let topics: Vec<String> = (0..topic_count).map(|_| words(generator, 3).join(" ")).collect();
        let add_topic = |row: Example| {
            let source = row.source % topic_count;
            Example { source, text: format!("{} {}", topics[source], &row.text[..23]), ..row }
        };
        sandbox
            .write("topics.csv", csv(&shuffled(&unrelated(3000, 2).into_iter().map(add_topic).collect::<Vec<_>>(), 1)));
        assert!(compare_accuracy(&sandbox, "topics.csv") > 0.99, "{topic_count}");
    }
}

#[test]
fn a_split_column_is_recognised_by_its_values() {
    let sandbox = Sandbox::new();
    let get_sizes = |values: [&str; 4]| {
        let lines = unrelated(200, 1)
            .into_iter()
            .map(|row| format!("{}\t{}\t{}\n", row.text, values[row.source / 2 % 4], row.label));
        sandbox.write("data.tsv", format!("Sentence\tTrain/Dev/Test\tSentiment\n{}", lines.collect::<String>()));
        sandbox.eval(r#"let data = dataset("data.tsv"); print([data.train.len, data.dev.len, data.test.len])"#)
    };
    assert_eq!(get_sizes(["train", "train", "dev", "test"]), "[100, 50, 50]");
    assert_eq!(get_sizes(["train", "train", "train", "bus"]), "[140, 20, 40]");
}

#[test]
fn labels_cannot_drop_a_class_of_a_classifier_with_a_threshold() {
    let sandbox = Sandbox::new();
    train(&sandbox, &["sample-transit", "--target-accuracy", "0.85"]).ok();
    sandbox.write("new.txt", "The bus was late again\n");
    sandbox
        .run(&["predict", "m", "new.txt", "--labels", "negative,positive", "--review"])
        .fails(1, "the threshold of --target-accuracy");
    let renamed = sandbox.ok(&["predict", "m", "new.txt", "--labels", "negative=bad,neutral=fair,positive=good"]);
    assert!(renamed.ends_with("\ttrue"), "{renamed}");
}

#[test]
fn the_only_row_of_a_label_is_not_a_suspect() {
    let sandbox = Sandbox::new();
    let mut rows = Source::Independent.draw(100, true, &mut generator(1));
    rows[0].label = "neutral";
    sandbox.write("data.csv", Source::Independent.format_csv(&rows));
    let labels = sandbox.eval(r#"dataset("data.csv").suspects(models::tfidf(), 100).rows.map(|row| row.label)"#);
    assert!(labels.contains("positive") && !labels.contains("neutral"), "{labels}");
}

#[test]
fn test_rows_alone_are_scored_whole() {
    let sandbox = Sandbox::new();
    write_rows(&sandbox, "data.csv", Source::Independent, 300, 1);
    write_rows(&sandbox, "new.csv", Source::Independent, 200, 2);
    train(&sandbox, &["data.csv"]).ok();
    let setup = r#"let data = dataset(#{ test: "new.csv" });"#;
    let code = r#"let run = compare([classifier("m")], [data]).rows[0];
        print([run.predictions.len, run.accuracy == classifier("m").score(data.test).accuracy])"#;
    assert_eq!(sandbox.eval(&format!("{setup} {code}")), "[200, true]");
    sandbox.run(&["-e", &format!("{setup} models::bow().fit(data)")]).fails(1, "the train split is empty");
}

#[test]
fn the_same_notice_is_given_once_for_all_columns() {
    let sandbox = Sandbox::new();
    let rows = unrelated(400, 1);
    sandbox.write("data/train.csv", csv(&rows[..300]));
    sandbox.write("data/test.csv", csv(&rows[280..]));
    let output = sandbox.run(&["-e", r#"learning_curve([models::bow()], dataset("data"), [20, 50, 1000])"#]);
    for text in [&output.stderr, &output.stdout] {
        assert_eq!(text.matches("are duplicates of training rows").count(), 1, "{output:?}");
        assert!(text.contains("20 rows, 50 rows and data: 20 of 120"), "{output:?}");
    }
}
