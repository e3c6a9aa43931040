//! The command line: scripts, options and subcommands.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::program::{Output, Sandbox};

/// A sandbox with `reviews.csv`: 400 rows with an id, a text and a label, and no split.
fn with_reviews() -> Sandbox {
    let rows = include_str!("../data/samples/sample-products.tsv").lines().skip(1).zip(1..);
    let row = |(line, id): (&str, usize)| {
        format!("{id},\"{}\",{}\n", line.split('\t').next().unwrap(), line.split('\t').nth(1).unwrap())
    };
    let sandbox = Sandbox::new();
    sandbox.write("reviews.csv", format!("id,Review,Sentiment\n{}", rows.map(row).collect::<String>()));
    sandbox
}

fn with_classifier() -> Sandbox {
    let sandbox = with_reviews();
    sandbox.ok(&["train", "reviews.csv", "--model", "bow", "--out", "bow.model"]);
    sandbox
}

#[test]
fn without_the_benchmarks_the_paper_runs_on_samples() {
    let sandbox = Sandbox::new();
    sandbox.write("results/paper.json", "real results");
    let output = sandbox.run(&["scripts/paper.rhai", "--runs", "2"]);
    assert!(output.stderr.contains("The benchmarks are not on this machine"));
    let table = output.ok();
    assert!(table.contains("sample-books") && !table.contains("  paper"), "{table}");
    assert_eq!(sandbox.runs("results/paper-sample.json").len(), 3 * (4 + 3 * 2));
    assert_eq!(sandbox.read("results/paper-sample.csv").lines().count(), 1 + 7 * 3);
    assert_eq!(sandbox.read("results/paper.json"), "real results");
}

#[test]
fn only_a_cuda_build_lists_the_gpu_commands_but_any_build_accepts_them() {
    let sandbox = Sandbox::new();
    let help = sandbox.ok(&["--help"]);
    for name in ["parity", "--fused-kernels"] {
        assert_eq!(help.contains(name), cfg!(feature = "cuda"), "{help}");
    }
    assert!(sandbox.ok(&["--device", "cpu", "--fused-kernels=false", "parity"]).contains("All checks passed"));
}

#[test]
fn a_script_has_typed_options_and_help() {
    let sandbox = Sandbox::new();
    let script = "//! Shows its options.\nprint(args(#{\n  max_runs: 3, // How many\n  rate: 0.5,\n  dims: [1],\n  full: false,\n}));";
    sandbox.write("show.rhai", script);
    let given = sandbox.ok(&["show.rhai", "--dims", "50,100", "--seed", "2", "--rate=2", "--full", "--threads=1"]);
    assert_eq!(given, r#"#{"dims": [50, 100], "full": true, "max_runs": 3, "rate": 2.0}"#);
    let help = sandbox.ok(&["show.rhai", "--help"]);
    assert!(help.starts_with("Shows its options.") && help.contains("How many [default: 3]"), "{help}");
    sandbox.run(&["show.rhai", "--max-runs", "many"]).fails(2, "--max-runs takes a whole number");
    sandbox.run(&["show.rhai", "--ful"]).fails(2, "--full");
}

#[test]
fn the_exit_status_is_2_for_wrong_usage_and_1_for_a_failed_job() {
    let sandbox = with_reviews();
    sandbox.write("bad.rhai", "let a = 1;\nlogreg(ngrams(), #{ cc: 1 });");
    for (args, status, expected) in [
        (&["compair", "reviews.csv"][..], 2, "Did you mean `compare`?"),
        (&["reviews.csv"], 2, "sentsh compare reviews.csv"),
        (&["compare", "reviews.csv", "--models", "bwo"], 2, "unknown model"),
        (&["compare", "reviews.csv", "--out", "reviews.csv"], 2, "would replace an input"),
        (&["--threads", "0", "-e", "1"], 2, "--threads"),
        (&["bad.rhai", "--runs", "2"], 2, "--runs"),
        (&["bad.rhai"], 1, "bad.rhai:2"),
        (&["compare", "review.csv"], 1, "Did you mean reviews.csv?"),
        (&["train", "reviews.csv", "--out", "reviews.csv/x.model"], 1, "cannot write"),
        (
            &["--device", "cuda:99", "-e", "1"],
            1,
            if cfg!(feature = "cuda") { "no usable GPU" } else { "no CUDA support" },
        ),
    ] {
        sandbox.run(args).fails(status, expected);
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_training_or_waiting_with_status_130() {
    let sandbox = with_classifier();
    let code = r#"print("go"); models::bilstm(64, #{ epochs: 10000, patience: 0 }).fit(dataset("sample-books"))"#;
    for args in [["-e", code], ["predict", "bow.model"]] {
        let mut child =
            sandbox.command(&args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        writeln!(input, "fine").unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130));
    }
}

#[test]
fn compare_cross_validates_a_small_file_and_shows_the_baseline() {
    let sandbox = with_reviews();
    let output = sandbox.run(&["compare", "reviews.csv", "--out", "out.json"]);
    assert!(output.stderr.contains("`--models auto`") && output.stderr.contains("133 MB"));
    let table = output.ok();
    assert!(table.contains("5-fold") && table.lines().any(|line| line.starts_with("majority")), "{table}");
    let runs = sandbox.runs("out.json");
    assert_eq!(runs.len(), 3 * 5);
    assert_eq!(runs.iter().map(|run| run["predictions"].as_array().unwrap().len()).sum::<usize>(), 3 * 400);
}

#[test]
fn compare_uses_the_given_vectors() {
    let sandbox = with_reviews();
    sandbox.write("tiny.txt", "love 1 0\ngreat 1 0.1\nbroke -1 0\n");
    let output = sandbox.run(&[
        "compare",
        "reviews.csv",
        "--models",
        "ave,cnn",
        "--vectors",
        "tiny.txt",
        "--split",
        "0.7,0.1,0.2",
    ]);
    assert!(output.stderr.contains("cover only"), "{output:?}");
    let table = output.ok();
    assert!(table.contains("AVE") && table.contains("CNN") && !table.contains("fold"), "{table}");
}

#[test]
fn train_all_refits_on_every_row() {
    let sandbox = with_reviews();
    let accuracy = |model: &str, more: &[&str]| {
        assert!(sandbox.ok(&[&["train", "reviews.csv", "--out", model], more].concat()).contains("on 80 test rows"));
        let scores = sandbox.ok(&["score", model, "reviews.csv", "--score-all"]);
        assert!(scores.contains("on 400 test rows"), "{scores}");
        let (_, rest) = scores.split_once("accuracy is ").unwrap();
        rest.split('%').next().unwrap().parse::<f64>().unwrap()
    };
    assert!(accuracy("all.model", &["--all"]) > accuracy("part.model", &[]));
}

#[test]
fn predict_gives_one_row_for_each_row() {
    let sandbox = with_classifier();
    let lines = sandbox.pipe(&["predict", "bow.model"], "Excellent, I love it\n\nUseless, it broke\r\nqqq").ok();
    let labels: Vec<_> = lines.lines().map(|line| line.split('\t').next().unwrap()).collect();
    assert_eq!((labels.len(), labels[0], labels[2]), (4, "positive", "negative"));

    sandbox.write("new.csv", "note;review\nUseless, it broke;Excellent, I love it\n");
    let table = sandbox.ok(&["predict", "bow.model", "new.csv"]);
    assert!(
        table.starts_with("note;review;predicted;confidence\nUseless, it broke;Excellent, I love it;positive;0"),
        "{table}"
    );
}

#[test]
fn predict_answers_a_slow_pipe_at_once_and_ends_quietly_when_it_closes() {
    let sandbox = with_classifier();
    let mut command = sandbox.command(&["predict", "bow.model"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut answer = String::new();
    writeln!(input, "Excellent, I love it").unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut answer).unwrap();
    assert!(answer.starts_with("positive\t"));
    writeln!(input, "nobody is reading this").unwrap();
    drop(input);
    assert_eq!(Output::from(child.wait_with_output().unwrap()).ok(), "");
}

#[test]
fn scripts_work_with_rows() {
    let sandbox = with_reviews();
    let data = r#"let d = dataset("reviews.csv"); let size = |d| d.train.len + d.dev.len + d.test.len;"#;
    for (code, expected) in [
        ("size.call(d.filter(|row| row.id <= 100))", "100"),
        ("size.call(d.relabel(#{ Negative: () }) + d)", "600"),
        ("[d.sample(10).train.labels.filter(|label| label == \"positive\").len, d.sample(10).test.len]", "[5, 80]"),
        ("d.labels.map(|label| d.test.filter(|row| row.label == label).len)", "[40, 40]"),
        ("let e = d; let cut = || { e = e.sample(4) }; cut.call(); e.train.len", "4"),
        ("let r = compare([models::bow()], [d], #{ folds: 2 }); r.models.map(|m| r.accuracy(m, d) > 0.5)", "[true]"),
        ("d.map(|text| \"x\").dev.texts[0]", "x"),
        ("let n = 0; for row in d.dev { if row.label == \"negative\" { n += 1 } } n", "20"),
        ("dataset([[\"a\", 1], [\"b\", 1.0], [\"c\", 0]], #{ split: [1, 0] }).labels", "[\"0\", \"1\"]"),
        ("models::bow().fit(d).explain(\"the love\").words.map(|pair| pair[1] > 0.5)", "[false, true]"),
    ] {
        assert_eq!(sandbox.eval(&format!("{data} {code}")), expected, "{code}");
    }
}

#[test]
fn balanced_models_find_the_rare_label() {
    let sandbox = with_reviews();
    let code = r#"
        let d = dataset("reviews.csv");
        let skewed = dataset(#{ train: d.train.filter(|row| row.label == "positive" || row.id % 6 == 0), dev: d.dev, test: d.test });
        let recall = |model| model.fit(skewed).score(d.test).per_label.negative.recall;
        [|on| models::bow(#{ c: 0.05, balanced: on }), |on| models::cnn(16, #{ epochs: 3, patience: 0, balanced: on })]
            .map(|make| recall.call(make.call(true)) > recall.call(make.call(false)) + 0.1)"#;
    assert_eq!(sandbox.eval(code), "[true, true]");
}

#[test]
fn an_unknown_or_ambiguous_lookup_is_an_error() {
    let sandbox = with_reviews();
    sandbox.write("answers.csv", "id,text,label,y_pred\nr1,fine,positive,negative\nr2,poor,negative,negative\n");
    let setup = r#"let d = dataset("reviews.csv"); let r = compare([models::bow()], [d]);"#;
    for (code, expected) in [
        ("r.accuracy(models::bow(#{ c: 0.001 }), d)", "no model with this recipe"),
        ("r.accuracy(\"BOW\", d.sample(30))", "no dataset with these rows"),
        ("predictions(\"answers.csv\")", "could be in `label` or in y_pred"),
        ("\"not good\".sub(\"not (.+)\", \"$1_neg\")", "no group `1_neg`"),
    ] {
        sandbox.run(&["-e", &format!("{setup} {code}")]).fails(1, expected);
    }
    let leaky =
        sandbox.run(&["-e", r#"compare([models::bow()], [dataset(#{ train: "reviews.csv", test: "reviews.csv" })])"#]);
    leaky.fails(1, "all 400 test rows are duplicates of training rows");
}

#[test]
fn no_output_replaces_an_input() {
    let sandbox = with_reviews();
    sandbox.write("tiny.txt", "love 1 0\n");
    for name in ["set/train.csv", "set/test.csv"] {
        sandbox.write(name, sandbox.read("reviews.csv"));
    }
    sandbox.run(&["compare", "set", "--out", "set/test.csv"]).fails(2, "would replace an input");
    sandbox
        .run(&["train", "set", "--model", "ave", "--vectors", "tiny.txt", "--out", "tiny.txt"])
        .fails(2, "would replace an input");
}

#[test]
fn score_and_predict_read_the_columns_that_the_classifier_was_trained_on() {
    let sandbox = Sandbox::new();
    let row = |at: usize| {
        format!(
            "@a {} {at},the same longer text in each row {at},{},{}\n",
            ["poor", "fine"][at % 2],
            at / 2 % 2,
            ["no", "yes"][at % 2]
        )
    };
    let rows: String = (0..100).map(row).collect();
    for (header, text, label) in [("title,text,label,verdict\n", "title", "verdict"), ("", "1", "4")] {
        sandbox.write("rows.csv", format!("{header}{rows}"));
        sandbox.ok(&["train", "rows.csv", "--text", text, "--label", label, "--model", "bow", "--out", "m"]);
        assert!(sandbox.ok(&["score", "m", "rows.csv"]).contains("accuracy is 100.0%"), "{text}");
        let predicted = sandbox.ok(&["predict", "m", "rows.csv"]);
        assert_eq!(
            predicted.lines().filter(|line| line.starts_with("@a fine") && line.contains(",yes,yes,")).count(),
            50,
            "{predicted}"
        );
    }
    sandbox.eval(r#"let d = dataset("rows.csv", #{ text: 1, label: 4 }).relabel(#{ yes: "Good" }); models::bow().fit(d).save("m"); d.test.save("t.csv")"#);
    assert!(sandbox.ok(&["score", "m", "t.csv"]).contains("accuracy is 100.0%"));
}

#[test]
fn deeply_nested_json_rows_are_found() {
    let sandbox = Sandbox::new();
    let rows = |row: fn(usize, &str) -> String| {
        (0..20).map(|at| row(at, ["neg", "pos"][at % 2])).collect::<Vec<_>>().join(",")
    };
    let plain = rows(|at, label| format!(r#"{{"text": "some words {at}", "label": "{label}"}}"#));
    let studio = rows(|at, label| {
        format!(
            r#"{{"data": {{"text": "some words {at}"}}, "annotations": [{{"result": [{{"choices": ["{label}"]}}]}}]}}"#
        )
    });
    for json in [format!(r#"{{"status": "ok", "data": {{"page": 1, "reviews": [{plain}]}}}}"#), format!("[{studio}]")] {
        sandbox.write("rows.json", json);
        assert_eq!(
            sandbox.eval(r#"let d = dataset("rows.json", #{ split: [1, 0] }); [d.train.len, d.labels]"#),
            r#"[20, ["neg", "pos"]]"#
        );
    }
}
