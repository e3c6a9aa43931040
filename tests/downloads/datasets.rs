//! Datasets of the hub: configs, splits and the cache.

use crate::downloads::hub::{COMMIT, Files, Hub, NEWER_COMMIT, TOKEN, dataset_files};
use crate::downloads::notices;
use crate::downloads::server::Fault;

/// Prints the dataset's name, and for each split the files that its rows labelled `good` come from.
fn describe(address: &str) -> String {
    format!(
        r#"let data = dataset("hf://{address}");
        print(data.name);
        for rows in [data.train, data.dev, data.test] {{
            let files = [];
            for row in rows {{ if row.label == "good" {{ files.push(row.text.split(" ")[0]); }} }}
            print(files);
        }}"#
    )
}

fn expected(name: &str, splits: [&[&str]; 3]) -> String {
    format!("{name}\n{:?}\n{:?}\n{:?}", splits[0], splits[1], splits[2])
}

const TRAIN: &str = "default/train/0000";
const DEV: &str = "default/validation/0000";
const TEST: &str = "default/test/0000";

#[test]
fn keeps_splits_and_label_names_and_then_works_offline() {
    let hub = Hub::start(dataset_files(&[TRAIN, "default/train/0001", DEV, TEST, "default/unsupervised/0000"]));
    let code = describe("me/repo");
    hub.run_offline(&code).fails(1, "hf://me/repo is not in the cache, and it cannot be downloaded because --offline");
    assert!(hub.server.requests().is_empty());

    let expected = expected("repo", [&[TRAIN, "default/train/0001"], &[DEV], &[TEST]]);
    let first = hub.run(&code);
    assert!(first.stderr.contains("these splits are not used: unsupervised"), "{first:?}");
    assert_eq!(first.ok(), expected);
    assert_eq!(hub.cdn.requests().len(), 4);
    let requests = hub.server.requests().len();
    assert_eq!(hub.run(&code).ok(), expected);
    assert_eq!(hub.run_offline(&code).ok(), expected);
    assert_eq!(hub.server.requests().len(), requests);
}

#[test]
fn a_test_split_whose_labels_are_withheld_is_left_out() {
    let mut files = dataset_files(&[TRAIN, DEV]);
    files.insert(format!("{TEST}.parquet"), crate::parquet_file::bytes(&[("withheld", -1)]));
    let code = r#"let data = dataset("hf://me/repo"); [data.labels.len, "withheld" in data.test.texts]"#;
    assert_eq!(Hub::start(files).run(code).ok(), "[2, false]");
}

#[test]
fn downloads_only_the_config_that_is_named() {
    let files = ["en/train/0000", "fr/train/0000", "fr/validation/0000", "fr/test/0000"];
    let hub = Hub::start(dataset_files(&files));
    hub.run(&describe("me/repo")).fails(1, "several configs: en, fr. Add one to the address, as in hf://me/repo/en");
    hub.run(&describe("me/repo/de")).fails(1, "unknown config `de`");
    assert_eq!(hub.run(&describe("me/repo/fr")).ok(), expected("repo/fr", [&[files[1]], &[files[2]], &[files[3]]]));
    assert!(hub.transfers("en/train/0000.parquet").is_empty());
}

#[test]
fn several_splits_for_one_role_need_a_choice() {
    let files = ["default/train_a/0000", "default/train_b/0000", "default/test_a/0000", "default/test_b/0000", DEV];
    let [train_a, train_b, test_a, test_b, _] = files;
    let hub = Hub::start(dataset_files(&files));
    let output = hub.run(&describe("me/repo"));
    output.fails(1, "several splits for training (train_a, train_b) and for testing (test_a, test_b)");
    output.fails(1, "as in hf://me/repo/default/train_a+test_a");
    hub.run(&describe("me/repo/default/train_b")).fails(1, "as in hf://me/repo/default/train_b+test_a");
    hub.run(&describe("me/repo/default/train_c")).fails(1, "unknown split `train_c`");
    assert!(hub.cdn.requests().is_empty());

    for (choice, train, test) in [
        ("train_a+test_a", &[train_a][..], test_a),
        ("train_b+test_b", &[train_b], test_b),
        ("train_a+train_b+test_a", &[train_a, train_b], test_a),
    ] {
        let name = format!("repo/default/{choice}");
        assert_eq!(hub.run(&describe(&format!("me/{name}"))).ok(), expected(&name, [train, &[DEV], &[test]]));
    }
}

#[test]
fn splits_that_are_named_for_no_role_are_not_concatenated() {
    let hub = Hub::start(dataset_files(&["default/english/0000", "default/french/0000", DEV, TEST]));
    hub.run(&describe("me/repo")).fails(1, "several splits for training (english, french)");
    let expected = expected("repo/default/french", [&["default/french/0000"], &[DEV], &[TEST]]);
    assert_eq!(hub.run(&describe("me/repo/default/french")).ok(), expected);
}

#[test]
fn a_partial_split_is_announced_on_every_load_and_its_parts_are_one_split() {
    let parts = ["default/partial-train-part0/0000", "default/partial-train-part1/0000"];
    let hub = Hub::start(dataset_files(&[parts[0], parts[1], DEV, TEST]));
    for output in [hub.run(&describe("me/repo")), hub.run_offline(&describe("me/repo"))] {
        assert!(output.stderr.contains("the split `train` is partial"), "{output:?}");
        assert_eq!(output.stderr.matches("is partial").count(), 1);
        assert_eq!(output.ok(), expected("repo", [&parts, &[DEV], &[TEST]]));
    }
}

#[test]
fn an_error_page_is_never_cached_as_a_parquet_file() {
    let hub = Hub::start(dataset_files(&[TRAIN, DEV, TEST]));
    hub.fail("train/0000.parquet", &[Fault::Status(429); 5]);
    hub.run(&describe("me/repo")).fails(1, "a rate limit was reached");
    assert!(notices(hub.run(&describe("me/repo"))).contains("Downloading me/repo"));
    assert_eq!(hub.run_offline(&describe("me/repo")).ok(), expected("repo", [&[TRAIN], &[DEV], &[TEST]]));
}

#[cfg(unix)]
#[test]
fn an_error_page_that_the_previous_version_cached_is_replaced() {
    let files = dataset_files(&[TRAIN, DEV, TEST]);
    let hub = Hub::start(files.clone());
    let cache = hub.sandbox.cache().join("downloads/hub");
    let error_page = ("default/train/0000.parquet", "Too many requests");
    crate::downloads::hub::write_hf_layout(&cache.join("datasets--me--repo"), &files, &[error_page]);
    let lines =
        files.keys().map(|file| format!("datasets--me--repo/snapshots/{}/{file}\n", crate::downloads::hub::COMMIT));
    std::fs::write(cache.join("me+repo.txt"), String::from_iter(lines)).unwrap();

    assert_eq!(hub.run(&describe("me/repo")).ok(), expected("repo", [&[TRAIN], &[DEV], &[TEST]]));
    assert_eq!(hub.cdn.requests().len(), 1);
}

/// A repository's own files. The text of each row labelled `good` starts with the name of its file.
fn build_csv_files() -> Files {
    let paths = ["data/train.csv", "data/dev.csv", "data/test.csv", "data-old/all rows.csv", "README.md"];
    let format_table = |path: &str| format!("text,label\n{path} is fine,good\n{path} is dull,bad\n").into_bytes();
    paths.map(|path| (path.into(), format_table(path))).into()
}

#[test]
fn an_address_can_name_a_file_or_a_directory_at_a_revision() {
    let hub = Hub::start(build_csv_files());
    hub.state.lock().unwrap().branches.extend(["refs%2Fpr%2F3", "feature%2Fx"]);
    hub.state.lock().unwrap().commits.push(NEWER_COMMIT);
    let expected = expected("repo/data", [&["data/train.csv"], &["data/dev.csv"], &["data/test.csv"]]);
    for revision in ["", "@refs/pr/3", "@feature%2Fx", &format!("@{COMMIT}")] {
        let code = describe(&format!("datasets/me/repo{revision}/data"));
        assert_eq!(hub.run(&code).ok(), expected);
        assert_eq!(hub.run_offline(&code).ok(), expected);
    }
    let transfers = hub.transfers("train.csv");
    assert!(transfers.len() == 2 && transfers[0].path.contains(NEWER_COMMIT) && transfers[1].path.contains(COMMIT));
    assert!(hub.transfers("rows.csv").is_empty() && hub.transfers("README.md").is_empty());

    let file = r#""hf://datasets/me/repo/data-old/all rows.csv""#;
    let code = format!(r#"dataset(#{{ train: {file}, dev: {file}, test: {file} }}).test.texts[0]"#);
    assert_eq!(hub.run(&code).ok(), "data-old/all rows.csv is fine");
    hub.run(&describe("datasets/me/repo/data/trian.csv")).fails(1, "Did you mean `data/train.csv`?");
    hub.run(&describe("datasets/me/repo@v9/data")).fails(1, "no branch, tag or commit `v9`");
    hub.run(&describe("spaces/me/repo/data")).fails(1, "expected one of the hub's datasets, not one of its spaces");
}

#[test]
fn files_of_the_parquet_branch_do_not_join_the_splits_of_a_config() {
    let hub = Hub::start(dataset_files(&[TRAIN, DEV, TEST, "default/train_extra/0000"]));
    hub.run(r#"available("hf://datasets/me/repo@refs/convert/parquet/default/train_extra")"#).ok();
    assert_eq!(hub.cdn.requests().len(), 1);
    hub.state.lock().unwrap().files = dataset_files(&[TRAIN, DEV, TEST]);
    assert_eq!(hub.run(&describe("datasets/me/repo")).ok(), expected("repo", [&[TRAIN], &[DEV], &[TEST]]));
}

#[test]
fn a_dataset_without_a_parquet_copy_gets_the_reason_and_its_files() {
    for (is_private, has_viewer, reason) in
        [(true, true, "it is private"), (false, false, "turned the dataset viewer off"), (false, true, "not converted")]
    {
        let hub = Hub::start(build_csv_files());
        {
            let mut state = hub.state.lock().unwrap();
            (state.branches, state.is_private, state.has_viewer) = (vec!["main"], is_private, has_viewer);
        }
        let output = crate::downloads::run(hub.command(&describe("me/repo")).env("HF_TOKEN", TOKEN));
        for part in [reason, "hf://datasets/me/repo/FILE", "data/test.csv, data/train.csv"] {
            output.fails(1, part);
        }
        assert!(!output.stderr.contains("HF_TOKEN"), "{output:?}");
    }
}

#[test]
fn wrong_addresses_and_paths_are_errors() {
    let hub = Hub::start(dataset_files(&["../../0000"]));
    hub.run(&describe("me/nothing")).fails(1, "no such dataset");
    hub.run(&describe("me/repo")).fails(1, "expected files named CONFIG/SPLIT/FILE");
    hub.state.lock().unwrap().files = [("data/a\\b.csv".into(), Vec::new())].into();
    hub.run(&describe("datasets/me/repo/data")).fails(1, "a file with the invalid path");
    for address in [
        "datasets/me/repo/../a.csv",
        "me/repo@",
        "me/repo@../a",
        "repo",
        "me/../repo",
        "me/repo/default/..",
        "me/repo/default/train+",
        "me/repo/a/b/c",
    ] {
        hub.run(&describe(address)).fails(1, "expected hf://owner/name");
    }
}
