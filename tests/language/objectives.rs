//! Losses, auxiliary tasks, encoders as layers, continued training, and variants of SSWE and of retrofitting.

use crate::program::Sandbox;

const ENCODER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/encoders/distilbert");
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const PRELUDE: &str = r#"
    let books = dataset("sample-books");
    let products = dataset("sample-products");
    let layers = [nn::embed(12), nn::dropout(0.2), nn::conv(2, 12), nn::pool("max")];
    let quick = #{ epochs: 3, lr: 0.02 };
    let texts = ["a wonderful book", "it broke after a day", ""];
"#;

fn evaluate(sandbox: &Sandbox, code: &str) -> String {
    sandbox.eval(&format!("{PRELUDE}{}", code.replace("ENCODER", ENCODER).replace("FIXTURES", FIXTURES)))
}

fn parse_numbers(printed: &str) -> Vec<f64> {
    let numbers = printed.split(|c: char| !(c.is_ascii_digit() || "-.e".contains(c))).filter_map(|it| it.parse().ok());
    let numbers: Vec<f64> = numbers.collect();
    assert!(!numbers.is_empty(), "{printed}");
    numbers
}

fn assert_close(found: &str, expected: &str, tolerance: f64) {
    let [found, expected] = [found, expected].map(parse_numbers);
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= tolerance), "{found:?}, not {expected:?}");
}

fn assert_fails(code: &str, expected: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.write("a.rhai", format!("{PRELUDE}{code}"));
    let output = sandbox.run(&["a.rhai"]);
    expected.iter().for_each(|expected| output.fails(1, expected));
}

#[test]
fn a_scripts_cross_entropy_trains_like_the_built_in_one() {
    let sandbox = Sandbox::new();
    let [built_in, own, focal] = ["()", "|logits, target| -(target * logits.log_softmax()).sum_columns()", "loss::focal(0)"].map(|loss| {
        evaluate(&sandbox, &format!("network(layers, #{{ epochs: 1, optimizer: \"sgd\", label_smoothing: 0.1, loss: {loss} }}).fit(books).probabilities(texts)"))
    });
    assert_close(&own, &built_in, 1e-4);
    assert_close(&focal, &built_in, 1e-4);
}

/// With a learning rate near 0, the logits stay those that give the printed probabilities.
#[test]
fn the_standard_losses_follow_their_formulas() {
    let sandbox = Sandbox::new();
    type Formula = fn(&[f64], usize) -> f64;
    let cases: [(&str, Formula); 4] = [
        ("cross_entropy()", |p, class| -p[class].ln()),
        ("focal(1.5)", |p, class| -(1.0 - p[class]).powf(1.5) * p[class].ln()),
        ("hinge(0.5)", |p, class| {
            (0..3)
                .map(|other| (p[other] / p[class]).ln() + 0.5 * f64::from(other != class))
                .max_by(f64::total_cmp)
                .unwrap()
        }),
        ("ordinal()", |p, class| {
            (0..3).map(|last| (p[..=last].iter().sum::<f64>() - f64::from(last >= class)).powi(2)).sum()
        }),
    ];
    for (loss, formula) in cases {
        let numbers = parse_numbers(&sandbox.eval(&format!(
            r#"
            let data = dataset([["aa", "a"], ["bb", "b"], ["cc", "c"]], #{{ split: [1, 0, 0] }});
            let words = nn::embed(vectors(#{{ aa: [1, 2], bb: [-1, 3], cc: [2, -2] }}));
            let model = network([words, nn::pool("mean")], #{{ epochs: 1, patience: 0, lr: 1e-12, loss: loss::{loss} }});
            let trained = model.fit(data, #{{ calibrate: false }});
            [trained.history[0].loss, trained.probabilities(["aa", "bb", "cc"]).map(|it| [it.a, it.b, it.c])]"#
        )));
        let expected = numbers[1..].chunks(3).enumerate().map(|(class, p)| formula(p, class)).sum::<f64>() / 3.0;
        assert!((numbers[0] - expected).abs() < 1e-4, "{loss}: {}, not {expected}", numbers[0]);
    }
}

#[test]
fn each_variant_saves_and_predicts_the_same_in_a_new_process() {
    let sandbox = Sandbox::new();
    for model in [
        "network(layers, quick + #{ loss: loss::focal(2), class_weights: #{ negative: 2 } })",
        "network(layers, quick + #{ loss: loss::hinge(), auxiliary: [#{ data: products, weight: 0.3, loss: loss::ordinal() }] })",
        "network(layers + [nn::layer(|x| x.log_softmax().cumsum_columns().clamp(-9, 0) + x.max_columns().detach() ** 2)], quick)",
        "network(network(layers, quick).fit(products), #{ epochs: 1 })",
        "models::ave(network(layers, quick).fit(products).vectors())",
        "models::ave(sswe(products, #{ dim: 8, network: |window| window.linear(6).tanh().linear(2) }))",
        r#"models::ave(retrofit(sswe(products, #{ dim: 8 }), lexicon("sample-lexicon"), #{ antonyms: lexicon(#{ good: ["bad"] }) }))"#,
        r#"network([nn::encoder("ENCODER", #{ frozen: true }), nn::bilstm(4), nn::pool("max")], #{ epochs: 1 })"#,
        r#"network([nn::encoder("ENCODER", #{ frozen_layers: 1 }), nn::pool("attention")], #{ epochs: 1 })"#,
        r#"finetune("ENCODER", #{ epochs: 1, loss: loss::focal(), auxiliary: [#{ data: products }] })"#,
    ] {
        let trained = evaluate(
            &sandbox,
            &format!(r#"let trained = {model}.fit(books); trained.save("a.model"); trained.probabilities(texts)"#),
        );
        assert_eq!(evaluate(&sandbox, r#"classifier("a.model").probabilities(texts)"#), trained, "{model}");
    }
}

#[test]
fn training_continues_from_the_saved_weights() {
    let sandbox = Sandbox::new();
    for model in ["network(layers, quick)", r#"finetune("ENCODER", #{ epochs: 1, precision: "float32" })"#] {
        let save = format!(
            r#"let first = {model}.fit(books, #{{ calibrate: false }}); first.save("a.model"); first.probabilities(texts)"#
        );
        let before = evaluate(&sandbox, &save);
        let resume = |options: &str| {
            let code = format!(
                r#"network(classifier("a.model"), {options}).fit(books, #{{ calibrate: false }}).probabilities(texts)"#
            );
            evaluate(&sandbox, &code)
        };
        assert_close(
            &resume(
                r#"#{ epochs: 1, patience: 0, class_weights: books.labels.reduce(|all, label| { all[label] = 0; all }, #{}) }"#,
            ),
            &before,
            1e-5,
        );
        assert_ne!(resume("#{ epochs: 1, patience: 0 }"), before);
        let labels = r#"classifier("a.model").fit(products.relabel(#{ negative: "con", positive: "pro" })).labels.contains("pro")"#;
        assert_eq!(evaluate(&sandbox, labels), "true");
    }
    for name in ["classifiers/format-1-finetuned.model", "classifiers/format-1-cnn.model", "encoders/bert-classifier"] {
        let code =
            format!(r#"network(classifier("FIXTURES/{name}"), #{{ epochs: 1 }}).fit(books).labels == books.labels"#);
        assert_eq!(evaluate(&sandbox, &code), "true", "{name}");
    }
    assert_fails("models::bow().fit(books).fit(products);", &["is not a network"]);
}

#[test]
fn no_row_of_an_earlier_or_auxiliary_dataset_is_scored() {
    let sandbox = Sandbox::new();
    for model in [
        "network(layers, quick + #{ auxiliary: [#{ data: products }] })",
        "network(network(layers, quick).fit(products))",
        "network(network(layers, quick + #{ auxiliary: [#{ data: products }] }).fit(dataset(\"sample-transit\")))",
        "models::ave(0.5 * sswe(books, #{ dim: 12 }) + network(layers, quick).fit(products).vectors())",
    ] {
        evaluate(&sandbox, &format!(r#"{model}.fit(books).save("a.model")"#));
        let code = r#"let saved = classifier("a.model");
            let all_seen = false;
            try { saved.score(products.train); } catch (error) { all_seen = error.contains("none is left"); }
            [all_seen, saved.score(products.test).rows.len > products.test.len / 2]"#;
        assert_eq!(evaluate(&sandbox, code), "[true, true]", "{model}");
    }
}

#[test]
fn the_cache_distinguishes_losses_and_auxiliary_rows() {
    let sandbox = Sandbox::new();
    let compare = |options: &str| {
        evaluate(
            &sandbox,
            &format!(
                r#"compare([network(layers, quick + {options}).named("a")], [books], #{{ runs: 1 }}).save("a.json")"#
            ),
        );
        sandbox.runs("a.json")[0]["history"][0]["loss"].as_f64().unwrap()
    };
    let scaled = |factor: u32| {
        compare(&format!("#{{ loss: |logits, target| -{factor} * (target * logits.log_softmax()).sum_columns() }}"))
    };
    assert!(scaled(2) > 1.5 * scaled(1));
    let sampled = |row_count: u32| {
        compare(&format!(r#"#{{ auxiliary: [#{{ data: products.sample({row_count}).named("p") }}] }}"#))
    };
    assert_ne!(sampled(50), sampled(60));
}

#[test]
fn a_shape_mistake_in_a_loss_is_reported_at_its_line() {
    let model = "\nnetwork(layers, #{ loss: own });";
    assert_fails(
        &format!("let own = |logits, target| {{\nlet wrong = target * concat([logits, logits]);\nwrong }};{model}"),
        &["cannot multiply", "a.rhai:8", "let wrong"],
    );
    assert_fails(
        &format!("let own = |logits, target| logits * target;{model}"),
        &["one value for each text", "a.rhai:7", "let own"],
    );
    assert_fails(&format!("let own = |logits, target| (logits * target).sum();{model}"), &["sum_columns", "a.rhai:7"]);
    assert_fails("network(layers, #{ loss: |logits, target| logits.linear(1) });", &["cannot have trained weights"]);
    assert_fails("network(layers, #{ loss: \"focal\" });", &["`loss` must be a closure"]);
    assert_fails("network(layers, #{ auxiliary: [#{ data: books, wieght: 1 }] });", &["Did you mean `weight`"]);
    assert_fails("network(layers, #{ class_weights: #{ negatve: 2 } }).fit(books);", &["Did you mean `negative`"]);
    assert_fails("network(layers, #{ soft_labels: true }).fit(books);", &["column `probability_very negative`"]);
}

#[test]
fn a_value_that_is_not_a_number_names_its_operation() {
    assert_fails(
        "network(layers, #{ loss: |logits, target| (target * logits.ln()).sum_columns() }).fit(books);",
        &["`ln` in the loss"],
    );
    assert_fails(
        "network(layers, #{ loss: |logits, target| (0 * logits).sqrt().sum_columns() }).fit(books);",
        &["the gradient of `sqrt` in the loss"],
    );
    assert_fails(r#"network(layers + [nn::layer(|x| x / (x - x)).named("mine")]).fit(books);"#, &["`/` in mine"]);
    assert_fails("sswe(books, #{ dim: 4, network: |window| window.linear(2).sqrt() });", &["`sqrt` in the network"]);
}

#[test]
fn sswe_written_in_a_script_trains_like_the_default_graphs() {
    let sandbox = Sandbox::new();
    let network = "network: |window| window.linear(20).clamp(-1, 1).linear(2, #{ bias: false })";
    let loss = "loss: |real, corrupted, polarity| { let gap = real - corrupted; 0.5 * relu(1 - gap.slice(0, 1)) + 0.5 * relu(1 - polarity * gap.slice(1, 2)) }";
    let train =
        |options: &str| evaluate(&sandbox, &format!(r#"sswe(books, #{{ dim: 6, epochs: 1, {options} }})["good"]"#));
    assert_close(&train(loss), &train(network), 1e-4);
    assert_ne!(train(&loss.replace("polarity *", "-polarity *")), train(loss));
}

#[test]
fn retrofitting_can_be_written_with_the_arithmetic_of_vectors() {
    let sandbox = Sandbox::new();
    let start = r#"let words = sswe(products, #{ dim: 5, min_count: 1 }); let related = lexicon("sample-lexicon");"#;
    let built_in =
        evaluate(&sandbox, &format!(r#"{start} retrofit(words, related, #{{ alpha: 3, iterations: 4 }})["good"]"#));
    let own = r#"let unit = words.normalised(); let moved = unit;
        for step in 0..4 { moved = (3 * unit + moved.neighbour_means(related)) / 4; } moved["good"]"#;
    assert_close(&evaluate(&sandbox, &format!("{start}{own}")), &built_in, 1e-5);
    let code = r#"let a = vectors(#{ x: [1, 2], y: [3, 6] }); let b = vectors(#{ y: [1, -1], z: [5, 5] });
        [(a - a.mean())["x"], (a + b)["x"], (a + b)["y"], (a * (a * b).sum_columns())["y"], concat(a, b)["x"], a.maximum(2)["x"]]"#;
    assert_close(&sandbox.eval(code), "-1 -2, 1 2, 4 5, -9 -18, 1 2 0 0, 2 2", 0.0);
}
