//! Guarantees for every model: it never sees test labels, its results do not depend on the number of threads, and its
//! saved file is self-contained.

use rand::RngExt;

use crate::program::Sandbox;

/// Defines `all`: one model of every kind, on vectors that are trained here.
const MODELS: &str = r#"
    let texts = paper::sample_texts();
    let words = skipgram(corpus(texts), #{ dim: 12, min_count: 1, sample: 0 });
    let small = #{ hidden: 8, epochs: 2 };
    let all = [
        models::bow(#{ tokenizer: #{ replace: [["zzz", "love"]] } }), models::tfidf(), models::nbsvm(),
        models::ave(retrofit(words, lexicon("sample-lexicon"))), models::joint(sswe(texts, #{ dim: 12 })),
        logreg(ngrams() + pooled(words)), models::lstm(words, small), models::bilstm(words, small), models::cnn(8, small),
        network([nn::embed(words, #{ frozen: true }), nn::pool("attention")], #{ epochs: 2 }),
        best_of([models::bow(), models::cnn(words, small)]), ensemble([models::nbsvm(), models::lstm(words, small)]),
        models::fast(),
        network([
            nn::parallel([[nn::embed(words, #{ frozen: true }), nn::conv(2, 4)], [nn::embed(4), nn::bigru(3)]]),
            nn::residual(nn::self_attention(8)), nn::layer(|x| x.layer_norm() * x.shift(1)), nn::pool(["last", "mean"]),
        ], #{ epochs: 2 }),
    ];
"#;
const KINDS: usize = 14;
const TEXTS: &str = r#"["I zzz it, works great", "", "qqq wwww", "It didn't last :(", "a gripping novel", "很好"]"#;

#[test]
fn changing_the_test_labels_changes_no_prediction() {
    let sandbox = Sandbox::new();
    sandbox.eval(&format!(
        r#"{MODELS}
        let data = dataset("sample-products");
        let flipped = data.relabel(#{{ negative: "positive", positive: "negative" }});
        compare(all, [data, dataset(#{{ train: data.train, dev: data.dev, test: flipped.test }})]).save("out.json")"#
    ));
    let runs = sandbox.runs("out.json");
    assert_eq!(runs.len(), 2 * KINDS);
    for pair in runs.chunks(2) {
        assert_eq!(pair[0]["predictions"], pair[1]["predictions"], "{}", pair[0]["model"]);
        assert!((pair[0]["accuracy"].as_f64().unwrap() + pair[1]["accuracy"].as_f64().unwrap() - 1.0).abs() < 1e-9);
    }
}

#[test]
fn a_saved_classifier_gives_the_same_probabilities_in_a_new_process() {
    let first = Sandbox::new();
    let second = Sandbox::new();
    let before = first.eval(&format!(
        r#"{MODELS} for (model, at) in all {{
            let trained = model.fit(dataset("sample-products"));
            trained.save(`${{at}}.model`);
            print(trained.probabilities({TEXTS}));
        }}"#
    ));
    for name in (0..KINDS).map(|at| format!("{at}.model")) {
        second.write(&name, std::fs::read(first.path(&name)).unwrap());
    }
    let predict = format!("for at in 0..{KINDS} {{ print(classifier(`${{at}}.model`).probabilities({TEXTS})); }}");
    for threads in ["1", "5"] {
        assert_eq!(before, second.ok(&["--threads", threads, "-e", &predict]).trim_end());
    }
    assert!(before.lines().count() == KINDS && !before.contains("()") && !before.contains("NaN"), "{before}");
    assert_eq!(
        second.eval(r#"let c = classifier("0.model"); c.probabilities("zzz") == c.probabilities("love")"#),
        "true"
    );
}

#[test]
fn a_classifier_of_format_1_still_opens() {
    let sandbox = Sandbox::new();
    sandbox.write("old.model", include_bytes!("fixtures/classifiers/format-1.model"));
    let positive: f64 =
        sandbox.eval(r#"classifier("old.model").probabilities("a good film, never dull").positive"#).parse().unwrap();
    assert!((positive - 0.278519).abs() < 1e-5, "{positive}");
}

#[test]
fn a_damaged_or_newer_classifier_file_is_a_clear_error() {
    let sandbox = Sandbox::new();
    let whole = include_bytes!("fixtures/classifiers/format-1.model");
    let flipped = [&whole[..whole.len() - 1], &[!whole[whole.len() - 1]]].concat();
    let at = whole.windows(12).position(|bytes| bytes == br#"\"version\":"#).unwrap() + 12;
    let newer = [&whole[..at], b"9", &whole[at + 1..]].concat();
    for (bytes, expected) in [
        (&whole[..whole.len() / 2], "truncated"),
        (b"text,label\n", "not a sentsh classifier"),
        (&flipped, "damaged"),
        (&newer, "upgrade sentsh"),
    ] {
        sandbox.write("bad.model", bytes);
        sandbox.pipe(&["predict", "bad.model"], "fine\n").fails(1, expected);
    }
}

#[test]
fn a_classifier_trained_on_texts_that_a_closure_rewrote_is_not_saved() {
    let sandbox = Sandbox::new();
    let data = r#"let d = dataset("sample-products").map(|text| text.to_upper());"#;
    for derived in ["d", "d.sample(50) + d", "dataset(#{ train: d.train.filter(|row| true) })"] {
        sandbox
            .run(&["-e", &format!(r#"{data} models::bow().fit({derived}).save("x")"#)])
            .fails(1, "tokenizer: #{ replace:");
    }
    assert!(!sandbox.path("x").exists());
}

/// Texts of 1 to 40 words from a Zipf-like vocabulary. The distribution of the words depends slightly on the label.
fn generated_rows(rows: usize) -> String {
    let mut generator = <rand_xoshiro::Xoshiro256PlusPlus as rand::SeedableRng>::seed_from_u64(1);
    let row = |row: usize| {
        let length = generator.random_range(1..=40);
        let word = |_| format!("w{} ", 4000f64.powf(generator.random()) as usize + generator.random_range(0..=row % 3));
        format!("{}\t{}\n", (0..length).map(word).collect::<String>(), ["negative", "neutral", "positive"][row % 3])
    };
    format!("text\tlabel\n{}", (0..rows).map(row).collect::<String>())
}

#[test]
fn one_two_and_five_threads_give_identical_results() {
    let script = r#"
        let data = dataset("rows.tsv");
        let words = skipgram(corpus(data), #{ dim: 100, sample: 0.001, epochs: 2 });
        let tweets = sswe(data, #{ dim: 100, epochs: 1 });
        let retro = retrofit(words, lexicon("pairs.txt"));
        for (made, at) in [words, tweets, retro] { made.save(`${at}.bin`); }
        let once = #{ epochs: 1 };
        let all = [models::tfidf(), models::ave(retro), models::joint(tweets, #{ c: 1 }),
                   models::lstm(words, once), models::bilstm(words, once), models::cnn(words, once), models::fast(),
                   network([nn::embed(words), nn::bigru(64), nn::highway(), nn::pool("last")], once)];
        let few = data.sample(1000);
        for model in all { print(model.fit(few).probabilities(data.dev)); }
        print(compare(all, [few]).rows.map(|run| [run.predictions, run.mistakes]));"#;
    let outcome = |threads: &str| {
        let sandbox = Sandbox::new();
        sandbox.write("rows.tsv", generated_rows(8000));
        sandbox.write(
            "pairs.txt",
            (1..4000).map(|word| format!("w{word} w{} w{}\n", word / 2, word + 1)).collect::<String>(),
        );
        let printed = sandbox.ok(&["--threads", threads, "-e", script]);
        (printed, ["0.bin", "1.bin", "2.bin"].map(|name| std::fs::read(sandbox.path(name)).unwrap()))
    };
    let one = outcome("1");
    for threads in ["2", "5"] {
        let other = outcome(threads);
        assert!(one.1 == other.1, "the vectors differ on {threads} threads");
        assert!(one.0 == other.0, "the probabilities differ on {threads} threads");
    }
}
