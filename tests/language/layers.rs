//! Layers that are written in scripts.

use crate::program::Sandbox;

#[test]
fn a_printed_network_shows_each_layers_shape_and_parameters() {
    let printed = Sandbox::new().eval(
        r#"
        let channels = nn::parallel([[nn::embed(10, #{ frozen: true })], [nn::embed(6), nn::dense(4, "tanh")]]);
        let own = nn::layer(|x| x.linear(8).tanh() * x.linear(8).sigmoid()).named("gate");
        print(network([channels, nn::bigru(5), own, nn::residual(nn::highway()), nn::pool(["max", "last"]), nn::dense(3)]))"#,
    );
    insta::assert_snapshot!(printed);
}

#[test]
fn a_closure_runs_once_and_keeps_the_values_that_it_captured() {
    let printed = Sandbox::new().eval(
        r#"
        let layers = [];
        for units in [3, 5] { layers.push(nn::layer(|x| { print(`${x.shape} to ${units}`); x.linear(units) })); }
        let trained = network([nn::embed(2)] + layers + [nn::pool("mean")], #{ epochs: 2 }).fit(dataset("sample-books"));"#,
    );
    assert_eq!(printed, "words × 2 to 3\nwords × 3 to 5");
}

/// The layer has no weights, and the words have fixed vectors, so the attention weights show what the operators compute.
#[test]
fn operators_compute_what_they_say() {
    let sandbox = Sandbox::new();
    type Expected = fn([f64; 3], usize) -> f64;
    let cases: [(&str, Expected); 9] = [
        ("2 - x", |x, at| 2.0 - x[at]),
        ("-x / 4 + 1.5", |x, at| -x[at] / 4.0),
        ("3 / x - x * x", |x, at| 3.0 / x[at] - x[at] * x[at]),
        ("abs(x) - 0.5 * x", |x, at| x[at].abs() - 0.5 * x[at]),
        ("x.maximum(0.7)", |x, at| x[at].max(0.7)),
        ("x.shift(1)", |x, at| if at == 0 { 0.0 } else { x[at - 1] }),
        ("x * (x.mean() + x.max() - 2 * x.sum())", |x, at| x[at] * (0.5 + 2.0 - 3.0)),
        ("concat([x, x * x]).split(2)[1].sqrt().ln()", |x, at| x[at].abs().ln()),
        ("x.apply(nn::recurrent(1, |x, h| x + h / 2, #{ direction: \"backward\" }))", |x, at| {
            (at..3).map(|later| x[later] / 2f64.powi((later - at) as i32)).sum()
        }),
    ];
    for (expression, expected) in cases {
        let printed = sandbox.eval(&format!(
            r#"
            let words = nn::embed(vectors(#{{ aa: [0.5], bb: [-1], cc: [2] }}), #{{ frozen: true }});
            let model = network([words, nn::layer(|x| (x * softmax({{ {expression} }})).sum())], #{{ epochs: 1 }});
            let data = dataset([["aa", "+"], ["bb", "-"], ["cc", "+"], ["bb aa", "-"]], #{{ split: [1, 0, 0] }});
            print(model.fit(data).attention("aa bb cc").weights[0])"#
        ));
        let weights: Vec<f64> = serde_json::from_str(&printed).unwrap();
        let powers = [0, 1, 2].map(|at| expected([0.5, -1.0, 2.0], at).exp());
        for (weight, power) in weights.iter().zip(powers) {
            assert!((weight - power / powers.iter().sum::<f64>()).abs() < 1e-5, "{expression}: {printed}");
        }
    }
}

#[test]
fn every_optimiser_and_ready_made_layer_learns() {
    let printed = Sandbox::new().eval(
        r#"
        let pairs = [];
        for filler in 0..60 { pairs += [[`w${filler} good thing`, "+"], [`the bad w${filler}`, "-"]]; }
        let data = dataset(pairs);
        let regularised = #{ weight_decay: 0.01, clip: 1, label_smoothing: 0.1, schedule: "cosine", warmup: 0.1, lr: 0.02 };
        let cases = [
            [nn::gru(6), #{ optimizer: "sgd" }], [nn::bigru(4), #{ optimizer: "adagrad" }],
            [nn::highway(), #{ optimizer: "adadelta" }], [nn::residual(nn::self_attention(8)), regularised],
        ];
        for pair in cases {
            let model = network([nn::embed(8), pair[0], nn::pool("max")], pair[1] + #{ batch: 4, epochs: 12, patience: 0 });
            let trained = model.fit(data);
            print(trained.score(data.test).accuracy == 1 && trained.history[-1].loss < 0.6 * trained.history[0].loss);
        }"#,
    );
    assert_eq!(printed, ["true"; 4].join("\n"));
}

#[test]
fn self_attention_gives_weights_that_add_up_to_one() {
    let printed = Sandbox::new().eval(
        r#"
        let model = network([nn::embed(8), nn::self_attention(8), nn::pool("attention")], #{ epochs: 1 });
        let attention = model.fit(dataset("sample-books")).attention("A dull book!");
        print(attention.tokens);
        print(attention.weights.map(|weights| abs(weights.reduce(|sum, weight| sum + weight, 0.0) - 1) < 0.00001));"#,
    );
    assert_eq!(printed, "[\"a\", \"dull\", \"book\", \"!\"]\n[true, true]");
}

#[test]
fn a_value_that_is_not_a_number_is_an_error_and_is_not_replaced_by_that_of_another_text() {
    for text in ["cc", "aa cc", "zero"] {
        let code = format!(
            r#"
            let words = nn::embed(vectors(#{{ aa: [1], bb: [2], cc: [-1] }}), #{{ frozen: true }});
            let data = dataset([["aa", "+"], ["bb", "-"], ["aa aa", "+"], ["bb aa", "-"]], #{{ split: [1, 0, 0] }});
            let model = network([words, nn::layer(|x| x.ln()), nn::pool("max")], #{{ epochs: 1, patience: 0 }});
            model.fit(data, #{{ calibrate: false }}).probabilities(["bb bb bb", "{text}"])"#
        );
        Sandbox::new().run(&["-e", &code]).fails(1, "not finite numbers");
    }
}

#[test]
fn a_shape_mistake_is_reported_at_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.rhai", "let own = nn::layer(|x| {\n    x + x.linear(5)\n});\nnetwork([nn::embed(4), own]);");
    let output = sandbox.run(&["mine.rhai"]);
    output.fails(1, "cannot add values of the widths 4 and 5");
    assert!(output.stderr.contains("--> mine.rhai:2:7"), "{}", output.stderr);
}
