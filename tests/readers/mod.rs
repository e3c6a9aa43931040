//! Users' own files, through the library's public functions.

mod annotate;
mod encodings;
mod exports;
mod folders;
mod guesses;
mod mutations;
use crate::parquet_file;
mod round_trips;
mod tables;
mod typed_output;

use std::fs;
use std::path::Path;

use proptest::test_runner::{Config, RngSeed};
use sentsh::data::read::{self, DatasetOptions};
use sentsh::{Dataset, Options};
use serde_json::{Value, json};
use tempfile::TempDir;

const WORKBOOK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/readers/sheets.xlsx");

fn configure_proptest() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn options(given: Value) -> DatasetOptions {
    DatasetOptions::parse(given.as_object().unwrap().clone()).unwrap()
}

fn folder(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

/// Reads `path`. Returns the rows as `text=label`, with ` | ` between rows and ` / ` between splits, or else the error.
fn shown(path: impl AsRef<Path>, given: Value) -> String {
    match read::rows(path, &options(given)) {
        Ok(dataset) => {
            let rows =
                |split: &sentsh::Split| Vec::from_iter(split.iter().map(|row| format!("{}={}", row.text, row.label)));
            dataset.splits().map(|split| rows(split).join(" | ")).join(" / ").trim_end_matches([' ', '/']).into()
        }
        Err(error) => format!("error: {error}"),
    }
}

fn read_with(name: &str, content: impl AsRef<[u8]>, given: Value) -> String {
    shown(folder(&[(name, content)]).path().join(name), given)
}

fn read(name: &str, content: impl AsRef<[u8]>) -> String {
    read_with(name, content, json!({}))
}

#[track_caller]
fn assert_fails(outcome: String, cause: &str) {
    assert!(outcome.starts_with("error: ") && outcome.contains(cause), "{outcome}");
    assert!(!outcome.contains("a file was left"), "{outcome}");
}

#[test]
fn missing_splits_are_made_and_given_ones_kept() {
    let rows: String = (0..100).map(|row| format!("text number {row},{}\n", row % 2)).collect();
    let table = format!("Review,label\n{rows}");
    let files =
        folder(&[("reviews.csv", &*table), ("both/train.csv", &table), ("both/test.csv", "Review,label\nnew one,1\n")]);
    let load = |name: &str, given| Dataset::load(files.path().join(name).to_str().unwrap(), &options(given));
    let dataset = load("reviews.csv", json!({})).unwrap();
    assert_eq!((&*dataset.name, &*dataset.sizes()), ("reviews", "70 train, 10 dev, 20 test"));
    assert_eq!(dataset.origin.columns.text.as_deref(), Some("Review"));
    for split in [json!([0.6, 0.4]), json!("0.6,0.4"), json!([60, 0, 40])] {
        assert_eq!(load("reviews.csv", json!({ "split": split })).unwrap().sizes(), "60 train, 0 dev, 40 test");
    }
    assert_eq!(load("both", json!({})).unwrap().test.texts(), ["new one"]);
    assert!(load("both", json!({ "split": [0.5, 0.5] })).unwrap_err().to_string().contains("has its own splits"));
}

#[test]
fn options_that_are_wrong_or_cannot_apply_are_errors() {
    for (given, cause) in [
        (json!({ "split": [0.5, 0.2] }), "add up to 1"),
        (json!({ "split": [1] }), "[train, test]"),
        (json!({ "encoding": "klingon" }), "unknown encoding"),
        (json!({ "separator": "" }), "cannot be empty"),
        (json!({ "text": true }), "a column's name"),
    ] {
        let error = DatasetOptions::parse(given.as_object().unwrap().clone()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_fails(shown("sample-books", json!({ "text": 1 })), "`text` does not apply");
    assert_fails(shown(WORKBOOK, json!({ "separator": ";" })), "`separator` does not apply");
    assert_fails(read_with("a.csv", "text,label\na,1\n", json!({ "label": "lable" })), "Did you mean `label`?");
    assert_fails(read_with("a.csv", "text,label\na,1\n", json!({ "text": 3 })), "no column 3");
}

#[test]
fn pairs_become_a_dataset() {
    let pairs = [("fine", "Good"), ("dull", "bad"), ("unsure", ""), ("nice", "good ")];
    let pairs = pairs.map(|(text, label)| (text.to_owned(), label.to_owned())).to_vec();
    let dataset = Dataset::from_pairs("pairs", pairs, &options(json!({ "split": [1, 0] }))).unwrap();
    assert_eq!(dataset.train.labels(), ["good", "bad", "good"]);
}

#[test]
fn columns_are_picked_by_any_of_their_names() {
    let files = folder(&[("a.tsv", "Prediction\tID\npos\tr1\nneg\tr2\n"), ("b.jsonl", "{\"id\": 1}\n")]);
    let columns =
        |name: &str| read::columns(&files.path().join(name), &[&["id"], &["predicted", "prediction"]], |_| Ok(()));
    assert_eq!(columns("a.tsv").unwrap(), [["r1", "pos"], ["r2", "neg"]]);
    assert!(columns("b.jsonl").unwrap_err().to_string().contains("`predicted` or `prediction`, and has `id`"));
}

#[test]
#[ignore = "needs third-party files in ../shared/wild"]
fn real_files_load_with_no_options() {
    for (name, sizes, labels) in [
        ("airline", [14_640, 0, 0], "negative neutral positive"),
        ("uci-sentences/amazon_cells_labelled.txt", [1000, 0, 0], "0 1"),
        ("uci-sentences/imdb_labelled.txt", [1000, 0, 0], "0 1"),
        ("uci-sentences/yelp_labelled.txt", [1000, 0, 0], "0 1"),
        ("uci-sentences", [3000, 0, 0], "0 1"),
        ("rt-polarity", [10_662, 0, 0], "neg pos"),
        ("nusax-indonesian", [500, 100, 400], "negative neutral positive"),
        ("tweeteval", [0, 2000, 0], "negative neutral positive"),
        ("parquet", [0, 872, 0], "negative positive"),
    ] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/wild").join(name);
        let dataset = read::rows(path, &DatasetOptions::default()).unwrap();
        assert_eq!(
            (dataset.splits().map(|split| split.len()), &*dataset.labels().join(" ")),
            (sizes, labels),
            "{name}"
        );
    }
}
