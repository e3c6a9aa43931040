//! Downloads and LLMs, against servers on the loopback interface.

mod catalog;
mod datasets;
mod hub;
mod llm;
mod llm_failures;
mod llm_services;
mod models;
mod network;
mod server;

use std::process::Command;

use crate::program::{Output, Sandbox};

/// The program, with `url` as both its hub and its mirror, so that it contacts no other server.
fn command(sandbox: &Sandbox, url: &str, args: &[&str]) -> Command {
    let mut command = sandbox.online(args);
    for (name, _) in std::env::vars_os() {
        if ["HF_", "HUGGINGFACE_", "XDG_CACHE"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command.env("HF_ENDPOINT", url).env("SENTSH_MIRROR", url).env("HF_HOME", sandbox.path("hf"));
    command.env("NO_PROXY", "127.0.0.1");
    command
}

fn run(command: &mut Command) -> Output {
    command.output().unwrap().into()
}

/// The standard error of a run that must succeed.
#[track_caller]
fn notices(output: Output) -> String {
    assert_eq!(output.status, 0, "{output:#?}");
    output.stderr
}
