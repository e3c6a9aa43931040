//! How the command line finds subcommands and standard models.

use crate::program::Sandbox;

#[test]
fn an_unknown_command_lists_the_commands_and_suggests_a_similar_one() {
    let sandbox = Sandbox::new();
    sandbox.run(&["serv", "x"]).fails(2, "The commands are: compare, train, predict, score, serve, audit");
    sandbox.run(&["perdict", "x"]).fails(2, "Did you mean `predict`?");
    sandbox.run(&["paper"]).fails(2, "Did you mean `scripts/paper.rhai`?");
    sandbox.run(&["my reviews.csv"]).fails(2, "`sentsh compare 'my reviews.csv'`");
}

#[test]
fn the_command_line_builds_the_same_models_as_a_script() {
    let sandbox = Sandbox::new();
    sandbox.write("words.txt", "love 1 0\ngreat 1 0.1\nbroke -1 0\n");
    for (name, vectors) in [("TF-IDF", &[][..]), ("ave", &["--vectors", "words.txt"])] {
        let train = ["train", "sample-products", "--balanced", "--model", name, "--out", &format!("{name}.model")];
        sandbox.ok(&[&train, vectors].concat());
    }
    let code = r#"
        let data = dataset("sample-products");
        let options = #{ balanced: true };
        let pairs = [["TF-IDF", models::tfidf(options)], ["ave", models::ave(vectors("words.txt"), options)]];
        pairs.map(|pair| classifier(pair[0] + ".model").probabilities("love it") == pair[1].fit(data).probabilities("love it"))"#;
    assert_eq!(sandbox.eval(code), "[true, true]");
}

#[test]
fn vectors_that_no_model_uses_are_an_error() {
    let args = ["compare", "sample-books", "--models", "bow,joint", "--vectors", "words.txt"];
    Sandbox::new().run(&args).fails(2, "none of these models uses --vectors");
}

#[test]
fn all_skips_the_models_whose_resources_are_missing() {
    let sandbox = Sandbox::new();
    // The vectors are loaded after the models are chosen, so a missing file ends the run before any training.
    let output = sandbox.run(&["compare", "sample-books", "--models", "all", "--vectors", "none.txt"]);
    output.fails(1, "retrofit was skipped because it needs ppdb-xl");
    output.fails(1, "joint was skipped because it needs sentiment140");
    assert_eq!(output.stderr.matches("was skipped").count(), 2);

    let output = sandbox.run(&["compare", "sample-books", "--models", "all"]);
    assert!(output.stderr.contains("lstm was skipped because it needs wikipedia"), "{output:?}");
    assert!(output.ok().contains("NBSVM"));
}
