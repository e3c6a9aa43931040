//! The results are the same whatever state the cache is in.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use super::{FULL_DISK, names, through, under};
use crate::program::{Output, Sandbox};

/// A script that writes two cache entries of each kind.
const CODE: &str = r#"
    let d = dataset("sample-books");
    let all = [4, 8].map(|dim| pooled(skipgram(corpus(d), #{ dim: dim, sample: 0 })) + pooled(sswe(d, #{ dim: dim })));
    compare(all.map(|features| logreg(features)), [d]).rows.map(|run| run.mistakes.map(|row| row.confidence))"#;
const KINDS: [&str; 3] = ["run", "skipgram", "sswe"];
const CANNOT_WRITE: &str = "Cannot write to the cache";

static EXPECTED: LazyLock<String> = LazyLock::new(|| Sandbox::new().ok(&["--no-cache", "-e", CODE]));

/// The files of one kind, other than locks.
fn entries(sandbox: &Sandbox, kind: &str) -> Vec<PathBuf> {
    let folder = sandbox.cache().join("computed").join(kind);
    names(&folder).into_iter().filter(|name| !name.ends_with(".lock")).map(|name| folder.join(name)).collect()
}

#[test]
fn a_damaged_entry_is_computed_again() {
    let sandbox = Sandbox::new();
    sandbox.eval(CODE);
    type Damage = fn(&mut Vec<u8>, Vec<u8>);
    let damages: [Damage; 5] = [
        |bytes, _| *bytes.iter_mut().rev().nth(99).unwrap() ^= 1,
        |bytes, _| bytes.truncate(bytes.len() / 2),
        |bytes, _| bytes.clear(),
        |bytes, _| bytes[..8].fill(0x7f),
        |bytes, other_entry| *bytes = other_entry,
    ];
    for damage in damages {
        let damaged = KINDS.map(|kind| {
            let [entry, other] = entries(&sandbox, kind).try_into().unwrap();
            let mut bytes = fs::read(&entry).unwrap();
            damage(&mut bytes, fs::read(other).unwrap());
            fs::write(&entry, &bytes).unwrap();
            (entry, bytes)
        });
        assert_eq!(sandbox.eval(CODE), *EXPECTED);
        assert!(damaged.iter().all(|(entry, bytes)| fs::read(entry).unwrap() != *bytes));
    }
}

#[test]
fn a_file_at_the_path_of_the_cache_changes_no_result() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.cache(), "a file where the folder should be").unwrap();
    let output = sandbox.run(&["-e", CODE]);
    assert!(output.stderr.contains(CANNOT_WRITE), "{output:?}");
    assert_eq!(output.ok(), *EXPECTED);
}

#[test]
fn a_read_only_cache_is_read_and_not_changed() {
    let sandbox = Sandbox::new();
    sandbox.eval(CODE);
    fs::remove_file(&entries(&sandbox, "run")[0]).unwrap();
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_sentsh")]).current_dir(sandbox.path(""));
        assert!(shell.status().unwrap().success());
    };
    // Root can write to read-only folders. So under root, the user `nobody` runs a copy of the program.
    shell(r#"(ln "$0" sentsh || cp "$0" sentsh) 2>/dev/null && chmod -R a+rX .. && chmod -R a-w ../cache"#);
    let mut command = through(sandbox.path("sentsh"), &[], &sandbox.command(&["-e", CODE]));
    if sandbox.cache().metadata().unwrap().uid() == 0 {
        command.uid(65_534).gid(65_534);
    }
    let output = Output::from(command.output().unwrap());
    shell("chmod -R u+w ../cache");
    assert!(output.stderr.contains("the results of 1 more") && output.stderr.contains(CANNOT_WRITE), "{output:?}");
    assert_eq!(output.ok(), *EXPECTED);
    assert_eq!(entries(&sandbox, "run").len(), 1);
}

#[test]
fn a_full_disk_changes_no_result_and_leaves_no_entry() {
    let sandbox = Sandbox::new();
    let output = under(FULL_DISK, &sandbox, &["-e", CODE]);
    assert!(output.stderr.contains(CANNOT_WRITE), "{output:?}");
    assert_eq!(output.ok(), *EXPECTED);
    assert!(KINDS.iter().all(|kind| entries(&sandbox, kind).is_empty()));
}

#[test]
fn a_partial_entry_from_a_killed_process_is_not_used() {
    let sandbox = Sandbox::new();
    assert_eq!(under("ulimit -f 1", &sandbox, &["-e", CODE]).status, -1);
    assert_eq!(sandbox.eval(CODE), *EXPECTED);
}

#[test]
fn processes_that_share_a_cache_agree() {
    let sandbox = Sandbox::new();
    let start = || sandbox.command(&["-e", CODE]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    for child in [start(), start(), start()] {
        assert_eq!(Output::from(child.wait_with_output().unwrap()).ok(), *EXPECTED);
    }
    assert_eq!(KINDS.map(|kind| entries(&sandbox, kind).len()), [2; 3]);
}
