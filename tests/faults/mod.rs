//! Failures of the environment: full disks, damaged caches, too little memory, and input above the limits. They are
//! simulated with `ulimit`, whose limits also apply to root.

#![cfg(target_os = "linux")]

mod cache;
mod limits;
mod memory;
mod output;
use std::path::Path;
use std::process::Command;

use crate::program::{Output, Sandbox};

/// With SIGXFSZ ignored, writing more than one block fails, as it does on a full disk.
const FULL_DISK: &str = "trap '' XFSZ; ulimit -f 1";

/// A copy of `command` that runs `program` instead, with `first_args` before the original arguments.
fn through(program: impl AsRef<Path>, first_args: &[&str], command: &Command) -> Command {
    let mut copy = Command::new(program.as_ref());
    copy.args(first_args).args(command.get_args()).current_dir(command.get_current_dir().unwrap());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => copy.env(name, value),
            None => copy.env_remove(name),
        };
    }
    copy
}

/// Runs sentsh on two threads, under the limits that the shell commands in `limits` set.
fn under(limits: &str, sandbox: &Sandbox, args: &[&str]) -> Output {
    let script = format!("set -e; ulimit -c 0; {limits}; exec \"$@\"");
    let first_args = ["-c", &script, "sh", env!("CARGO_BIN_EXE_sentsh"), "--threads", "2"];
    through("sh", &first_args, &sandbox.command(args)).output().unwrap().into()
}

/// The sorted file names in `folder`, including hidden ones.
fn names(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
