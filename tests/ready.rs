//! `ready` with its real encoders, which are downloaded once to the user's own cache.

use std::process::Command;

use crate::program::{Output, Sandbox};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/cases");

fn run_online(sandbox: &Sandbox, args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_sentsh")).args(args).current_dir(sandbox.path("")).output().unwrap().into()
}

#[test]
#[ignore = "needs ../shared/cases, and downloads 1.5 GB"]
fn ready_reads_emoji_ratings_stock_answers_and_mixed_languages() {
    let sandbox = Sandbox::new();
    let code = format!(
        r#"let rows = [];
        for name in ["emoji", "short-answers", "mixed-languages"] {{ rows += read_table({CASES:?} + `/${{name}}.csv`); }}
        let texts = rows.map(|row| row.text);
        let ready = classifier("ready");
        let together = ready.predict(texts);
        ready.save("ready.model");
        let saved = classifier("ready.model");
        [rows.len, texts.filter(|text, row| together[row] != rows[row].expected || saved.predict(text) != together[row])]"#
    );
    let output = run_online(&sandbox, &["--no-cache", "-e", &code]);
    assert!(!output.stderr.contains("Fitting"), "the shipped weights were not used: {output:?}");
    assert_eq!(output.ok(), "[37, []]");
    let scored = run_online(&sandbox, &["score", "ready", &format!("{CASES}/nps-labels.csv"), "--min", "0.9"]);
    assert!(scored.ok().contains("promoter"));
}
