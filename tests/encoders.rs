//! Pretrained encoders run through the program, with the tiny models in tests/fixtures/encoders.

use crate::program::{Output, Sandbox};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/encoders");

fn with_fixtures(sandbox: &Sandbox, args: &[&str]) -> Output {
    sandbox.run(&[&["--data-dir", FIXTURES], args].concat())
}

fn cached_encodings(sandbox: &Sandbox) -> usize {
    let entries = std::fs::read_dir(sandbox.cache().join("computed/encodings")).unwrap();
    entries.filter(|entry| !entry.as_ref().unwrap().file_name().to_string_lossy().starts_with('.')).count()
}

#[test]
fn encodings_of_splits_are_cached_and_those_of_piped_texts_are_not() {
    let sandbox = Sandbox::new();
    let code = r#"let books = dataset("sample-books");
        compare([logreg(encoder("e5")), svm(encoder("e5", #{ length: 2 }))], [books]);
        models::auto(#{ encoder: "e5", bundled: false, epochs: 1 }).fit(books).save("auto.model")"#;
    let output = with_fixtures(&sandbox, &["-e", code]);
    assert!(output.stderr.contains("does not seem to be in the language of e5"), "{output:?}");
    output.ok();
    // The three splits, and both sides of the five folds that choose C.
    assert_eq!(cached_encodings(&sandbox), 13);
    assert_eq!(sandbox.pipe(&["predict", "auto.model"], "a good book\na dull book\n").ok().lines().count(), 2);
    assert_eq!(cached_encodings(&sandbox), 13);
}

#[test]
fn fine_tuning_gives_identical_results_on_any_number_of_threads() {
    let code =
        r#"finetune("roberta", #{ epochs: 2, lr: 0.01, balanced: true }).fit(dataset("sample-books")).save("m")"#;
    let saved = ["1", "3"].map(|threads| {
        let sandbox = Sandbox::new();
        with_fixtures(&sandbox, &["--threads", threads, "-e", code]).ok();
        sandbox.eval(r#"classifier("m").probabilities(dataset("sample-books").test.texts)"#)
    });
    assert_eq!(saved[0], saved[1]);
}

#[test]
fn sst_phrases_are_added_only_to_train_and_change_the_dataset_name() {
    let sandbox = Sandbox::new();
    sandbox.write("data/sst/train.txt", "(4 (3 (2 a) (3 joy)) (4 wow))\n(0 (2 a) (0 (1 bore) (0 ugh)))\n");
    sandbox.write("data/sst/dev.txt", "(3 (2 so) (3 fine))\n");
    sandbox.write("data/sst/test.txt", "(0 (1 Bore) (0 ugh))\n");
    let code =
        r#"let d = dataset("sst-binary", #{ phrases: true }); `${d.name} ${d.train.texts} ${d.dev.len} ${d.test.len}`"#;
    let output = sandbox.run(&["--data-dir", "data", "-e", code]);
    assert!(output.stderr.contains("Training leaves out 1 phrase"), "{output:?}");
    let train = r#"["a joy wow", "a bore ugh", "joy", "a joy", "wow", "bore", "ugh"]"#;
    assert_eq!(output.ok(), format!("sst-binary+phrases {train} 1 1"));
    sandbox.run(&["audit", "sample-books", "--phrases"]).fails(1, "only to sst-fine and sst-binary");
}
