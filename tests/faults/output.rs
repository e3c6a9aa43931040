//! An output file is complete or unchanged, and one that cannot be written stops the job before it starts.

use super::{FULL_DISK, names, under};
use crate::program::Sandbox;

const TRAIN: [&str; 5] = ["train", "sample-books", "--model", "bow", "--out"];
const COMPARE: [&str; 5] = ["compare", "sample-books", "--models", "bow", "--out"];
const PREDICT: [&str; 4] = ["predict", "books.model", "texts.txt", "--out"];

fn with_classifier() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&[&TRAIN[..], &["books.model"]].concat());
    sandbox.write("texts.txt", "a gripping novel\n".repeat(500));
    sandbox
}

#[test]
fn a_full_disk_keeps_the_old_file_and_leaves_no_other() {
    let sandbox = with_classifier();
    let vectors = r#"skipgram(corpus("sample-books")).save(args(#{ out: "" }).out)"#;
    sandbox.write("vectors.rhai", vectors);
    sandbox.write("split.rhai", r#"dataset("sample-books").train.save(args(#{ out: "" }).out)"#);
    for (command, out) in [
        (&TRAIN[..], "out.model"),
        (&COMPARE, "out.html"),
        (&COMPARE, "out.json"),
        (&PREDICT, "out.csv"),
        (&["vectors.rhai", "--out"], "out.bin"),
        (&["vectors.rhai", "--out"], "out.txt.gz"),
        (&["split.rhai", "--out"], "out.tsv"),
    ] {
        sandbox.write(out, "old");
        let before = names(&sandbox.path(""));
        under(FULL_DISK, &sandbox, &[command, &[out]].concat()).fails(1, &format!("{out}: File too large"));
        assert_eq!((sandbox.read(out), names(&sandbox.path(""))), ("old".into(), before));
    }
}

#[test]
fn an_output_that_cannot_be_written_fails_before_training() {
    let sandbox = with_classifier();
    sandbox.write("folder.csv/file", "");
    let long = format!("{}.csv", "long".repeat(100));
    for command in [&TRAIN[..], &COMPARE, &PREDICT] {
        // Not even root can create a file in /proc.
        let paths = ["texts.txt/out.csv", "folder.csv", "new.csv/", "/proc/out.csv", &long].map(|out| ("true", out));
        for (limits, out) in [&paths[..], &[("trap '' XFSZ; ulimit -f 0", "out.csv")]].concat() {
            let output = under(limits, &sandbox, &[command, &[out]].concat());
            output.fails(1, &format!("cannot write {out}"));
            assert!(output.stdout.is_empty() && !sandbox.cache().exists(), "{output:?}");
        }
    }
}

#[test]
fn every_bundled_script_tries_its_output_before_training() {
    let sandbox = Sandbox::new();
    sandbox.write("taken", "");
    let mut scripts = names(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts").as_ref());
    scripts.retain(|name| name.ends_with(".rhai"));
    assert!(scripts.len() >= 6);
    for script in scripts {
        let output = sandbox.run(&[&format!("scripts/{script}"), "--out", "taken"]);
        output.fails(1, "cannot write taken/");
        assert!(output.stdout.is_empty() && !sandbox.cache().exists(), "{output:?}");
    }
}

#[test]
fn predict_fails_when_its_output_cannot_be_written() {
    let sandbox = with_classifier();
    under("exec > /dev/full", &sandbox, &PREDICT[..3]).fails(1, "No space left");
    sandbox.run(&[&PREDICT[..], &["/dev/full"]].concat()).fails(1, "No space left");
}

#[test]
fn a_redirected_input_is_never_replaced() {
    let sandbox = with_classifier();
    let texts = sandbox.read("texts.txt");
    for command in [&TRAIN[..], &COMPARE, &["predict", "books.model", "--out"]] {
        let args = [command, &["texts.txt"]].concat();
        under("exec < texts.txt", &sandbox, &args).fails(2, "would replace an input");
    }
    under("exec >> texts.txt", &sandbox, &PREDICT[..3]).fails(2, "redirected to the input");
    under("exec < texts.txt >> texts.txt", &sandbox, &PREDICT[..2]).fails(2, "redirected to the input");
    assert_eq!(sandbox.read("texts.txt"), texts);
}

#[test]
fn a_redirected_output_keeps_what_it_already_held() {
    let sandbox = with_classifier();
    let predictions = sandbox.ok(&PREDICT[..3]);
    for (redirection, out) in [(">>", "/dev/stdout"), ("2>>", "/dev/stderr"), ("3>>", "/dev/fd/3"), (">>", "all.txt")] {
        sandbox.write("all.txt", "earlier\n");
        under(&format!("exec {redirection} all.txt"), &sandbox, &[&PREDICT[..], &[out, "--quiet"]].concat()).ok();
        assert_eq!(sandbox.read("all.txt"), format!("earlier\n{predictions}\n"), "{out}");
    }
}

#[test]
fn no_file_of_a_dataset_is_replaced() {
    let sandbox = Sandbox::new();
    let table = "text,label\nso good,1\nso bad,0\n";
    for name in ["data/shop/train.csv", "data/shop/more/1.md", "elsewhere.csv"] {
        sandbox.write(name, table);
    }
    std::os::unix::fs::symlink(sandbox.path("elsewhere.csv"), sandbox.path("data/shop/test.csv")).unwrap();
    for command in ["train", "compare"] {
        for source in ["shop", "data/shop"] {
            for out in ["data/shop/train.csv", "data/shop/test.csv", "data/shop/more/1.md"] {
                sandbox.run(&[command, source, "--data-dir", "data", "--out", out]).fails(2, "would replace an input");
                assert_eq!(sandbox.read(out), table);
            }
        }
    }
}
