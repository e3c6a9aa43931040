//! Resuming, shards, and which changes cause a cache miss.

use std::process::Stdio;
use std::time::{Duration, Instant};

use super::{cached, runs, write_reviews};
use crate::program::{Output, Sandbox};

/// 18 runs on shared vectors: on each dataset BOW, AVE, three seeds of an LSTM, two candidates and two more seeds.
const GRID: &str = r#"
    let words = skipgram(corpus("sample-books"), #{ dim: 8, min_count: 1, sample: 0 });
    let quick = #{ hidden: 8, epochs: 10, patience: 0 };
    let tuned = search::grid(#{ dropout: [0.1, 0.5] }, |p| models::cnn(words, quick + p));
    compare([models::bow(), models::ave(words), models::lstm(words, quick), tuned],
        [dataset("sample-products"), dataset("sample-transit")], #{ runs: 3 })"#;
const GRID_RUNS: usize = 18;

#[test]
fn a_killed_run_resumes_to_the_same_results() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command(&["--quiet", "--threads", "1", "-e", GRID]).stdout(Stdio::null()).spawn().unwrap();
    let started = Instant::now();
    while cached(&sandbox, "run") < 2 && started.elapsed() < Duration::from_secs(120) {
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let kept = cached(&sandbox, "run");
    assert!((2..GRID_RUNS).contains(&kept), "the kill came after {kept} runs");

    let resumed = sandbox.run(&["-e", GRID]);
    assert!(resumed.stderr.contains("The cache has the results of"), "{resumed:?}");
    assert_eq!(cached(&sandbox, "run"), GRID_RUNS);
    assert_eq!(runs(&sandbox, GRID), runs(&Sandbox::new(), GRID));
}

#[test]
fn three_shards_at_once_give_the_same_results() {
    let sandbox = Sandbox::new();
    let code = format!(r#"{GRID}.save("early.json")"#);
    let start = |shard| {
        sandbox.command(&["--shard", shard, "-e", &code]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let shards = ["1/3", "2/3", "3/3"].map(start).map(|shard| Output::from(shard.wait_with_output().unwrap()));
    assert!(shards.iter().all(|shard| shard.status == 0), "{shards:?}");
    assert!(!sandbox.path("early.json").exists());
    assert_eq!((cached(&sandbox, "run"), cached(&sandbox, "skipgram")), (GRID_RUNS, 1));
    assert_eq!(runs(&sandbox, GRID), runs(&Sandbox::new(), GRID));
    assert_eq!(cached(&sandbox, "run"), GRID_RUNS);
}

#[test]
fn shards_share_no_run_and_train_their_vectors_once() {
    let sandbox = Sandbox::new();
    let mut totals = Vec::new();
    let mut written = Vec::new();
    for shard in ["1/3", "2/3", "3/3"] {
        let output = sandbox.run(&["--shard", shard, "-e", GRID]);
        assert!(output.status == 0 && !output.stderr.contains("in the cache"), "{output:?}");
        totals.push(cached(&sandbox, "run"));
        let files = std::fs::read_dir(sandbox.cache().join("computed/skipgram")).unwrap();
        written.push(files.map(|file| file.unwrap().metadata().unwrap().modified().unwrap()).max());
    }
    assert!(0 < totals[0] && totals[0] < totals[1] && totals[1] < totals[2] && totals[2] == GRID_RUNS, "{totals:?}");
    assert_eq!(written, [written[0]; 3]);
}

#[test]
fn every_changed_input_misses_the_cache() {
    let sandbox = Sandbox::new();
    write_reviews(&sandbox, "reviews.csv", 60);
    sandbox.write("corpus.txt", "a good film and a bad film and a fine play\n".repeat(20));
    sandbox.write("lexicon.txt", "good fine\nfine good\nfilm play\n");
    sandbox.write("vectors.txt", "good 1 0\nbad -1 0\nfilm 0 1\n");
    sandbox.write(
        "run.rhai",
        r#"let trained = skipgram(corpus("corpus.txt"), #{ dim: 4, min_count: 1, sample: 0, epochs: 100 });
           let features = pooled(retrofit(trained, lexicon("lexicon.txt"), #{ iterations: 2 })) + pooled(vectors("vectors.txt"));
           compare([logreg(features, #{ c: 1 })], [dataset("reviews.csv")], #{ metric: "accuracy" });"#,
    );
    let new_runs = |flags: &[&str]| {
        let before = cached(&sandbox, "run");
        sandbox.ok(&[&["run.rhai"], flags].concat());
        cached(&sandbox, "run") - before
    };
    assert_eq!([new_runs(&[]), new_runs(&[]), new_runs(&["--threads", "1"]), new_runs(&["--seed", "2"])], [1, 0, 0, 1]);
    for (file, old, new) in [
        ("reviews.csv", "number 7", "figure 7"),
        ("corpus.txt", "play", "film"),
        ("lexicon.txt", "fine", "bad"),
        ("vectors.txt", "0 1", "0 2"),
        ("run.rhai", "dim: 4", "dim: 5"),
        ("run.rhai", "iterations: 2", "iterations: 1"),
        ("run.rhai", "c: 1", "c: 2"),
        ("run.rhai", "accuracy", "macro_f1"),
    ] {
        sandbox.write(file, sandbox.read(file).replacen(old, new, 1));
        assert_eq!(new_runs(&[]), 1, "{old} became {new} in {file}");
    }
}

#[test]
fn renaming_or_adding_a_model_trains_nothing_again() {
    let sandbox = Sandbox::new();
    // With no dev split, a search holds out some training rows. The other models must still train on all rows.
    let table = |models: &str| {
        let data = r#"dataset(#{ train: dataset("sample-books").train, test: dataset("sample-books").test })"#;
        runs(&sandbox, &format!("compare([{models}], [{data}])"))
    };
    let alone = table("models::bow()");
    table(r#"models::bow().named("other")"#);
    assert_eq!(cached(&sandbox, "run"), 1);
    let joined = table("search::grid(#{ c: [2, 3] }, |p| models::bow(p)), models::bow()");
    assert_eq!(cached(&sandbox, "run"), 3);
    assert_eq!(joined[1]["predictions"], alone[0]["predictions"]);
}
