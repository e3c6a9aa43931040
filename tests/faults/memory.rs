//! Jobs adapt to the available memory, or are rejected with an error. One very long text must not make a job fail.

use crate::faults::under;
use crate::program::Sandbox;

/// 60 short rows, and one of 100,000 words in the middle.
fn with_long_text() -> Sandbox {
    let sandbox = Sandbox::new();
    let long: String = (0..100_000).map(|i| format!("w{}{} ", i * 7919 % 5003, ["", ",", ""][i % 3])).collect();
    let row = |i: usize| format!("{} film {i},{}\n", ["dull", "fine"][i % 2], ["negative", "positive"][i % 2]);
    let [before, after] = [0..30, 30..60].map(|rows| rows.map(row).collect::<String>());
    sandbox.write("rows.csv", format!("text,label\n{before}\"dull dull {long}\",positive\n{after}"));
    sandbox
}

#[test]
fn one_huge_text_among_short_ones_breaks_no_model() {
    let code = concat!(
        r#"let bert = ""#,
        env!("CARGO_MANIFEST_DIR"),
        r#"/tests/fixtures/encoders/bert";
        let data = dataset("rows.csv", #{ split: [1, 0] });
        let huge = data.train.texts.find(|text| text.len > 10000);
        let words = skipgram(corpus(data), #{ dim: 8, epochs: 1 });
        let small = #{ hidden: 8, epochs: 1, patience: 0 };
        let once = #{ epochs: 1, patience: 0 };
        let all = [
            models::tfidf(#{ c: 1 }), models::nbsvm(#{ c: 1 }), models::ave(words, #{ c: 1 }),
            models::joint(sswe(data, #{ dim: 8, epochs: 1 }), #{ c: 1 }),
            models::lstm(words, small), models::bilstm(8, small), models::cnn(8, small),
            network([nn::embed(8), nn::pool("attention")], once), logreg(encoder(bert)), finetune(bert, once),
        ];
        all.filter(|model| model.fit(data).predict([huge, "fine"])[0] in data.labels).len"#
    );
    assert_eq!(under("ulimit -v 2000000", &with_long_text(), &["-e", code]).ok(), "10");
}

#[test]
fn one_huge_text_among_short_ones_breaks_no_command_or_report() {
    let sandbox = with_long_text();
    let assert_short_output = |args: &[&str]| {
        let printed = under("ulimit -v 2000000", &sandbox, args).ok();
        assert!(printed.len() < 10_000, "{args:?} printed {} bytes", printed.len());
    };
    assert_short_output(&["audit", "rows.csv"]);
    assert_short_output(&["train", "rows.csv", "--model", "bow", "--all", "--out", "a.model"]);
    assert_short_output(&["score", "a.model", "rows.csv", "--score-all", "--mistakes", "5"]);
    assert_short_output(&["predict", "a.model", "rows.csv", "--out", "a.jsonl"]);
    assert_eq!(sandbox.read("a.jsonl").lines().count(), 61);
    let reports = ["a.html", "a.md", "a.tex", "a.csv"];
    assert_short_output(
        &[&["compare", "rows.csv", "--models", "bow"], reports.map(|report| ["--out", report]).as_flattened()].concat(),
    );
    assert!(reports.iter().all(|report| sandbox.read(report).len() < 100_000));
}

#[test]
fn models_that_do_not_fit_together_are_trained_one_at_a_time() {
    let sandbox = Sandbox::new();
    let code = r#"
        let wide = network([nn::embed(512), nn::pool("max")], #{ epochs: 1 });
        compare([wide], [dataset("sample-books")], #{ runs: 2 }).rows.map(|run| run.mistakes)"#;
    let [enough_memory, little_memory] =
        ["1", "0.03"].map(|size| under(&format!("export SENTSH_MEMORY={size}"), &sandbox, &["--no-cache", "-e", code]));
    let notice = "Training 1 model at a time, because more might not fit in the 30.00 MB";
    assert!(
        little_memory.stderr.contains(notice) && !enough_memory.stderr.contains("at a time"),
        "{little_memory:?} {enough_memory:?}"
    );
    assert_eq!(little_memory.ok(), enough_memory.ok());
    under("export SENTSH_MEMORY=plenty", &sandbox, &["-e", "1"]).fails(2, "a number of gigabytes");
}

#[test]
fn work_that_cannot_fit_is_rejected() {
    let sandbox = with_long_text();
    let rows: String = (0..6000).map(|i| format!("a{i} b{i} c{i} d{i} e{i},{}\n", i % 1000)).collect();
    sandbox.write("many.csv", format!("text,label\n{rows}"));
    let start = r#"let many = dataset("many.csv", #{ split: [1, 0] }); let long = dataset("rows.csv", #{ split: [1, 0] });
        let wide = #{ dim: 16384, min_count: 1 }; let once = #{ epochs: 1, patience: 0 };"#;
    for (code, expected) in [
        ("skipgram(corpus(many), wide)", "vectors for 30,000 words would take"),
        ("sswe(many, wide)", "vectors for 30,000 words would take"),
        ("models::cnn(16384, once).fit(many)", "vectors for 30,000 words would take"),
        ("models::lstm(8, once + #{ hidden: 8000 }).fit(long)", "this network's layers and vectors"),
        ("sswe(long, #{ dim: 4096, window: 21, hidden: 1024 })", "the hidden layer would take"),
        ("models::bilstm(8, once + #{ hidden: 512 }).fit(long)", "a text of 133,335 tokens would take"),
        ("models::nbsvm(#{ c: 1 }).fit(many)", "weights for 54000 features and 1000 labels would take"),
        ("let row = []; row.pad(16384, 1); models::joint(vectors(#{ a: row })).fit(many)", "would take"),
    ] {
        under("ulimit -v 2000000", &sandbox, &["-e", &format!("{start} {code}")]).fails(1, expected);
    }
    under("export SENTSH_MEMORY=0.1; ulimit -v 2000000", &sandbox, &["audit", "/dev/zero"])
        .fails(1, "/dev/zero: reading all of it would take more than the available 100.00 MB of memory");
}
