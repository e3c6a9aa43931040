//! Features, vectors, lexicons, files and modules that a script defines itself.

use crate::program::Sandbox;

const BOOKS: &str = r#"let books = dataset("sample-books");"#;

fn eval(code: &str) -> String {
    Sandbox::new().eval(&format!("{BOOKS} {code}"))
}

#[test]
fn a_closure_that_returns_tokens_matches_bag_of_words() {
    let code = r#"[features(|text| tokens(text)), ngrams()].map(|f| round(logreg(f).fit(books).probabilities("a fine read").positive, 3))"#;
    let both: [f64; 2] = serde_json::from_str(&eval(code)).unwrap();
    assert_eq!(both[0], both[1]);
}

#[test]
fn a_model_learns_from_every_type_of_closure_output() {
    let code = r#"
        let rows = [];
        for n in 0..60 { rows.push([`text ${n}${if n % 2 == 0 { "!" } else { "" }}`, n % 2]); }
        let loud = |text| "!" in text;
        [loud, |t| [t.len, loud.call(t)], |t| #{ loud: loud.call(t) }, |t| t.matches("!"), |t| `${loud.call(t)}`]
            .map(|f| logreg(features(f)).fit(dataset(rows)).predict(["unseen!", "unseen"]).join(""))"#;
    assert_eq!(eval(code), r#"["01", "01", "01", "01", "01"]"#);
}

#[test]
fn runs_are_cached_by_the_closures_output() {
    let sandbox = Sandbox::new();
    let run = |closure: &str| {
        let row = format!(
            "{BOOKS} let row = compare([logreg(features({closure}))], [books]).rows[0]; [row.seconds, row.predictions]"
        );
        sandbox.eval(&row)
    };
    let first = run("|text| text.len");
    assert_eq!(run("|other| 1 * other.len"), first);
    assert_ne!(run("|text| tokens(text)"), first);
}

#[test]
fn a_closure_runs_once_for_each_text_however_many_models_use_it() {
    let code = r#"
        let own = features(|text| { print("called"); tokens(text) });
        let tuned = search::grid(#{ c: [0.1, 1] }, |p| logreg(own, p));
        let results = compare([tuned, ensemble([svm(own), models::bow()])], [books], #{ folds: 2 });"#;
    assert_eq!(eval(code).lines().count(), 400);
}

#[test]
fn a_closure_keeps_the_values_that_it_captured() {
    let code = r#"
        let word = "good";
        let clf = logreg(features(|text| word in text)).fit(books);
        let before = clf.probabilities("so good");
        word = "bad";
        before == clf.probabilities("so good") && clf.explain("so good").words[1][1] != 0"#;
    assert_eq!(eval(code), "true");
}

#[test]
fn results_do_not_confuse_models_that_differ_only_in_their_closure() {
    let both = r#"let both = [|t| t.len, |t| tokens(t)].map(|f| logreg(features(f)));"#;
    assert_eq!(
        eval(&format!(
            "{both} let r = compare(both, books); [0, 1].map(|row| r.accuracy(both[1], books) == r.rows[row].accuracy)"
        )),
        "[false, true]"
    );
    let same_name = format!(
        r#"{BOOKS} {both} let same_name = both.map(|m| m.named("A")); compare(same_name, books).accuracy(same_name[1], books)"#
    );
    Sandbox::new().run(&["-e", &same_name]).fails(1, "several models are called A");
}

#[test]
fn a_classifier_with_a_closure_is_not_saved() {
    let sandbox = Sandbox::new();
    let code = format!(r#"{BOOKS} logreg(ngrams() + features(|text| text.len)).fit(books).save("a.model")"#);
    sandbox.run(&["-e", &code]).fails(1, "a file cannot hold that code");
    assert!(!sandbox.path("a.model").exists());
}

#[test]
fn vectors_convert_to_arrays_and_back_and_can_be_retrofitted() {
    let code = r#"
        let words = vectors(vectors(#{ good: [1, 0], fine: [0, 0.5] }).to_array());
        [words["fine"], retrofit(words, lexicon([["fine", ["good"]]]))["fine"]]"#;
    assert_eq!(eval(code), "[[0.0, 0.5], [0.5, 0.5]]");
}

#[test]
fn text_and_number_functions() {
    assert_eq!(eval(r#"write_text("a/b.txt", "é\r\nb\n"); read_lines("a/b.txt")"#), r#"["é", "b"]"#);
    assert_eq!(
        eval(r#"[["b", "a"].sorted(), [1, 2.5].sorted(|x| -x), [true, false].mean()]"#),
        r#"[["a", "b"], [2.5, 1], 0.5]"#
    );
    assert_eq!(eval(r#""not good".sub("not (\\w+)", "not_$1")"#), "not_good");
    assert_eq!(eval("[round(2.0 / 3, 2), round(7, 1), [1, 2.5].sum(), [1, 2].mean()]"), "[0.67, 7.0, 3.5, 1.5]");
}

#[test]
fn a_script_can_catch_sentsh_errors() {
    assert!(eval("try { models::lstm(5, #{ dropout: 2 }); } catch (error) { print(error); }").contains("dropout"));
}

#[test]
fn modules_are_found_beside_the_script_and_their_errors_are_quoted() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "study/main.rhai",
        "#!/usr/bin/env sentsh\nimport \"lib/nets\" as nets;\nprint(nets::small(0.1));\nnets::small(1.5);",
    );
    sandbox.write(
        "study/lib/nets.rhai",
        "import \"sizes\" as sizes;\nfn small(p) {\n\tmodels::cnn(sizes::DIM, #{ dropout: p })\n}",
    );
    sandbox.write("study/lib/sizes.rhai", "export const DIM = 8;");
    let output = sandbox.run(&["study/main.rhai"]);
    assert!(output.stdout.starts_with("Model CNN"), "{output:?}");
    insta::assert_snapshot!("through_imports", output.stderr);

    sandbox.write("study/lib/sizes.rhai", "import \"nets\" as nets;");
    sandbox.run(&["study/main.rhai"]).fails(1, "imports itself");
}
