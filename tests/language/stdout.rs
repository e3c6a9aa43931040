//! Standard output that is closed early, as by `| head`, or that cannot be written.

use std::fs::File;
use std::process::Stdio;

use crate::program::{Output, Sandbox};

fn run_with_stdout(sandbox: &Sandbox, args: &[&str], input: &str, stdout: impl Into<Stdio>) -> Output {
    sandbox.write("stdin", input);
    let stdin = File::open(sandbox.path("stdin")).unwrap();
    sandbox.command(&[&["--quiet"], args].concat()).stdin(stdin).stdout(stdout).output().unwrap().into()
}

fn run_with_closed_stdout(sandbox: &Sandbox, args: &[&str], input: &str) -> Output {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    run_with_stdout(sandbox, args, input, writer)
}

#[track_caller]
fn assert_silent_success(output: Output) {
    assert_eq!((output.status, &*output.stderr), (0, ""));
}

#[test]
fn a_script_saves_its_files_however_much_it_printed() {
    let sandbox = Sandbox::new();
    sandbox.write("long.rhai", r#"for n in 0..150000 { print(n); } help(); write_text("long.txt", "done");"#);
    assert_silent_success(run_with_closed_stdout(&sandbox, &["long.rhai"], ""));
    assert_eq!(sandbox.read("long.txt"), "done");

    assert_silent_success(run_with_closed_stdout(&sandbox, &[], "1\nprint(2)\nwrite_text(\"piped.txt\", \"done\")"));
    assert_eq!(sandbox.read("piped.txt"), "done");

    assert_silent_success(run_with_closed_stdout(&sandbox, &["scripts/own_data.rhai"], ""));
    assert!(sandbox.path("results/own_data-sample.model").exists());
}

#[test]
fn a_later_error_is_still_reported() {
    run_with_closed_stdout(&Sandbox::new(), &["-e", "print(1); dataset(\"none.csv\")"], "").fails(1, "none.csv");
}

#[test]
fn subcommands_save_their_files() {
    let sandbox = Sandbox::new();
    for (command, model_option, out) in [("train", "--model", "a.model"), ("compare", "--models", "a.json")] {
        let args = [command, "sample-books", model_option, "bow", "--out", out];
        assert_silent_success(run_with_closed_stdout(&sandbox, &args, ""));
        assert!(sandbox.path(out).exists(), "{out}");
    }
}

#[test]
fn an_endless_loop_is_stopped_with_an_error_whatever_words_its_source_contains() {
    let sandbox = Sandbox::new();
    let message = "stopped after 1,000,000 failed writes";
    run_with_closed_stdout(&sandbox, &["-e", r#"loop { print("save"); }"#], "").fails(1, message);
    // No search of the source finds this side effect. Skipping it must not give status 0.
    let input = "loop { print(1); }\nFn(\"write\" + \"_text\").call(\"a.txt\", \"\")";
    let output = run_with_closed_stdout(&sandbox, &[], input);
    output.fails(1, message);
    assert_eq!(output.stderr.lines().count(), 1, "{output:?}");
    assert!(!sandbox.path("a.txt").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_failed_write_gives_status_1() {
    let sandbox = Sandbox::new();
    sandbox.write("options.rhai", "args(#{ runs: 1 })");
    for (args, input) in [
        (&["-e", "print(1)"][..], ""),
        (&["-e", "1"], ""),
        (&["-e", "loop { print(1); }"], ""),
        (&["-e", "print(1); write_text(\"saved.txt\", \"done\")"], ""),
        (&[], "print(1)"),
        (&["options.rhai", "--help"], ""),
        (&["--help"], ""),
        (&["--version"], ""),
        (&["audit", "sample-books"], ""),
    ] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        run_with_stdout(&sandbox, args, input, full).fails(1, "cannot write to standard output");
    }
    assert_eq!(sandbox.read("saved.txt"), "done");
}
