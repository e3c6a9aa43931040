//! The example scripts, with no downloaded data and with a user's files.

use super::write_reviews;
use crate::program::Sandbox;

#[test]
fn without_data_scripts_use_the_samples_and_another_file_name() {
    for (script, printed, reported) in [
        ("low_resource", "█", "By training size"),
        ("transfer", "Lexical similarity", "Transfer"),
        ("variants", "BiGRU, attention", "By epoch"),
        ("objectives", "JOINT, smooth SSWE", "By epoch"),
        ("own_data", "confidently wrong", "Confusion"),
    ] {
        let sandbox = Sandbox::new();
        let output = sandbox.run(&[&format!("scripts/{script}.rhai")]);
        assert!(output.stderr.contains("model-written"), "{output:?}");
        assert!(output.ok().contains(printed), "{script}");
        assert!(sandbox.read(&format!("results/{script}-sample.html")).contains(&format!("<h2>{reported}</h2>")));
        assert!(!sandbox.path(&format!("results/{script}.html")).exists());
    }
}

#[test]
fn each_script_accepts_the_users_files() {
    let sandbox = Sandbox::new();
    write_reviews(&sandbox, "reviews.csv", 100);
    sandbox.write("words.txt", "good 1 0\nbad -1 0\nfilm 0 1\n");
    for (script, options) in [
        ("low_resource", "--data reviews.csv --sizes 10,20 --vectors words.txt"),
        ("transfer", "--datasets reviews.csv,sample-products"),
        ("variants", "--datasets reviews.csv --hidden 4 --runs 1 --vectors words.txt"),
        ("own_data", "--data reviews.csv --label label"),
    ] {
        let path = format!("scripts/{script}.rhai");
        sandbox.ok(&[path.as_str()].into_iter().chain(options.split(' ')).collect::<Vec<_>>());
        assert!(sandbox.path(&format!("results/{script}.html")).exists());
        sandbox.run(&[&path, options.split(' ').next().unwrap(), "missing.csv"]).fails(1, "missing.csv");
    }
    assert_eq!(sandbox.eval(r#"print(classifier("results/own_data.model").predict("a good one"))"#), "positive");
}
