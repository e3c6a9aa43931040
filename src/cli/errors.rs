//! Error reporting that the subcommands and the REPL share.

use std::io::Write;

use sentsh_runtime::{Error, Result, ensure, text};

pub fn print_error(error: &Error) {
    let prefix = console::style("error:").for_stderr().red().bold();
    writeln!(std::io::stderr(), "{prefix} {}", text::printable(&error.to_string())).ok();
}

/// Fails if a run of an experiment has failed, so that the exit status is 1.
pub fn check_runs(any_run_failed: bool) -> Result<()> {
    ensure!(!any_run_failed, "some runs failed. The results table gives the reason for each");
    Ok(())
}
