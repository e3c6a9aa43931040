//! The command line.

mod accelerate;
mod audit;
mod catalog;
mod classifier;
mod compare;
mod errors;
mod flags;
mod llm;
mod models;
mod output;
mod parity;
mod predict;
mod repl;
mod sample;
mod score;
mod serve;
mod summarize;
mod train;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};
use sentsh_compute::device;
use sentsh_compute::device::Hardware;
use sentsh_runtime::error::nearest;
use sentsh_runtime::{Error, Result, RunSettings, atomic, cancel, failure, termination};

use self::errors::{check_runs, print_error};
use self::flags::Globals;
use crate::script::{self, Script, Session, print_line};

/// The stack size of the thread that runs a command. Rhai evaluates deeply nested scripts recursively.
const STACK_SIZE: usize = 256 << 20;

/// How long running work has to stop after Ctrl-C, before the process exits anyway.
const GRACE_PERIOD: Duration = Duration::from_secs(1);

const DATA_EXTENSIONS: [&str; 6] = ["csv", "tsv", "json", "jsonl", "xlsx", "parquet"];

const USAGE: &str = "sentsh COMMAND [OPTIONS]     run one of the commands below
       sentsh SCRIPT [OPTIONS]      run a script, such as scripts/paper.rhai
       sentsh -e CODE               run one line of script and print its value
       sentsh                       start an interactive session (the REPL)";

const EXAMPLES: &str = "Examples:
  sentsh summarize feedback.csv --out report.html   find out what share is unhappy, about what, and since when
  sentsh compare reviews.csv                        find the best model for a file of texts and labels
  sentsh train reviews.csv --out reviews.model      train a classifier and save it
  sentsh predict reviews.model new.csv              label new texts
  sentsh score reviews.model later.csv --by shop    find out where the classifier fails
  sentsh audit reviews.csv --suspects 20            list the labels that are most likely wrong

To try compare or train without a file, write sample-products in place of reviews.csv.
`sentsh COMMAND --help` lists the options of a command.";

/// Trains and compares sentiment classifiers on your data, and tells you how far to trust them
#[derive(Parser)]
#[command(name = "sentsh", version, override_usage = USAGE, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Runs this script code and prints its value
    #[arg(short, long, value_name = "CODE", allow_hyphen_values = true)]
    eval: Option<String>,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    /// Trains several models on labelled texts and ranks them
    Compare(compare::Compare),
    /// Trains a classifier, tests it on rows that it has not seen, and saves it
    Train(train::Train),
    /// Labels new texts with a saved classifier
    Predict(predict::Predict),
    /// Measures how accurate a saved classifier is on labelled texts, and where it fails
    Score(score::Score),
    /// Answers HTTP requests with the predictions of a saved classifier
    Serve(serve::Serve),
    /// Checks labelled texts for duplicates, imbalance and wrong labels
    Audit(audit::Audit),
    /// Reports what share of the texts is negative, about what, and since when. It needs no labels
    Summarize(summarize::Summarize),
    /// Marks a random sample of a table's rows for you to label, so that summarize can give the true shares
    Sample(sample::Sample),
    /// Makes a slow classifier several times as fast for your texts, with nearly the same predictions
    Accelerate(accelerate::Accelerate),
    /// Lists and downloads public datasets and word vectors, and cleans the cache
    #[command(subcommand)]
    Data(catalog::Data),
    /// Checks that a GPU gives the same results as the CPU
    #[command(hide = !cfg!(feature = "cuda"))]
    Parity(parity::Parity),
    /// Prints a script that sets up Tab completion for sentsh in your shell
    Completions {
        /// The shell that you use
        shell: clap_complete::Shell,
    },
    /// Prints the documentation of every script function, as Markdown
    Reference,
    #[command(external_subcommand)]
    Script(Vec<OsString>),
}

/// Runs the program with the arguments of the process.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse_from(flags::globals_first(std::env::args_os())) {
        Ok(cli) => cli,
        Err(wrong_usage) if wrong_usage.use_stderr() => wrong_usage.exit(),
        // clap's own `exit` would ignore a failed write of `--help` or `--version`.
        Err(help) => return exit_code(script::output::check_write(help.print())),
    };
    let mut settings = cli.globals.settings();
    // `parity` must compute its results. Reading them from the cache would check nothing.
    settings.cache &= !matches!(cli.command, Some(Command::Parity(_)));
    let run_settings = cli.globals.run_settings();
    device::fix_thread_count(settings.threads);
    let run = move || {
        settings.install()?;
        // `parity` must be able to show why a GPU fails its check.
        if !matches!(cli.command, Some(Command::Parity(_))) {
            run_settings.device.check()?;
        }
        let is_interactive = cli.command.is_none() && cli.eval.is_none() && std::io::stdin().is_terminal();
        handle_ctrl_c(is_interactive)?;
        termination::install_handler()?;
        cli.run(run_settings).and(cancel::check())
    };
    match std::thread::Builder::new().stack_size(STACK_SIZE).spawn(run) {
        // A thread that panicked has already printed its message.
        Ok(thread) => thread.join().map_or(ExitCode::FAILURE, exit_code),
        Err(error) => exit_code(Err(error.into())),
    }
}

fn handle_ctrl_c(is_interactive: bool) -> Result<()> {
    let interrupt = move || {
        cancel::request();
        // Computations stop by themselves, but a blocked read does not. The REPL never exits here, to keep its variables.
        if !is_interactive {
            std::thread::sleep(GRACE_PERIOD);
            atomic::abandon_writes();
            std::process::exit(Error::Cancelled.exit_status().into());
        }
    };
    ctrlc::set_handler(interrupt).map_err(|error| failure!("{error}"))
}

/// Prints the error, if there is one, and returns the exit status.
fn exit_code(outcome: Result<()>) -> ExitCode {
    match outcome {
        Ok(()) | Err(Error::Finished) => ExitCode::SUCCESS,
        Err(error) => {
            print_error(&error);
            error.exit_status().into()
        }
    }
}

impl Cli {
    fn run(self, run: RunSettings) -> Result<()> {
        match (self.command, self.eval) {
            (None, None) => repl::run(run),
            (None, Some(code)) => run_script(&Script::inline("-e", &code), true, run),
            (Some(command), None) => command.run(run),
            (Some(_), Some(_)) => Err(Error::Usage(
                "-e cannot be combined with a script or a command. Put all of the code in one pair of quotes".into(),
            )),
        }
    }
}

impl Command {
    fn run(self, run: RunSettings) -> Result<()> {
        match self {
            Command::Compare(command) => command.run(run),
            Command::Train(command) => command.run(run),
            Command::Predict(command) => command.run(run),
            Command::Summarize(command) => command.run(run),
            Command::Sample(command) => command.run(run),
            Command::Accelerate(command) => command.run(run),
            Command::Score(command) => command.run(run),
            Command::Serve(command) => command.run(run),
            Command::Audit(command) => command.run(run),
            Command::Data(command) => command.run(),
            Command::Parity(command) => command.run(run.device),
            Command::Completions { shell } => print_line(completions(shell)),
            Command::Reference => print_line(script::help::reference(&Session::new()?.index())),
            Command::Script(words) => run_script(&open_script(&words)?, false, run),
        }
    }
}

fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "sentsh", &mut script);
    String::from_utf8_lossy(&script).trim_end().into()
}

/// Opens the script that the first word names. The other words are its arguments.
fn open_script(words: &[OsString]) -> Result<Script> {
    let path = Path::new(&words[0]);
    let name = path.to_string_lossy();
    if !path.exists() && path.extension().is_none() && !name.contains(std::path::is_separator) {
        return Err(unknown_command(&name));
    }
    if path.is_dir() || DATA_EXTENSIONS.contains(&&*sentsh_io::input::extension(path)) {
        let quoted = shlex::try_quote(&name).unwrap_or_default();
        return Err(Error::Usage(format!("{name} is data, not a script. Try `sentsh compare {quoted}`")));
    }
    let arguments = words[1..].iter().map(|word| word.to_string_lossy().into_owned()).collect();
    Ok(Script { arguments, ..Script::open(path)? })
}

fn unknown_command(name: &str) -> Error {
    let cli = Cli::command();
    let commands: Vec<&str> =
        cli.get_subcommands().filter(|command| !command.is_hide_set()).map(clap::Command::get_name).collect();
    let similar = nearest(name, &commands).map(ToString::to_string).or_else(|| Script::similar_bundled(name.as_ref()));
    let suggestion = similar.map(|similar| format!(" Did you mean `{similar}`?")).unwrap_or_default();
    Error::Usage(format!(
        "`{name}` is not a command or a script file.{suggestion}\nThe commands are: {}. `sentsh --help` describes them.",
        commands.join(", ")
    ))
}

fn run_script(script: &Script, print_value: bool, run: RunSettings) -> Result<()> {
    let mut session = Session::with_settings(run)?;
    match session.run(script) {
        Ok(value) if print_value && !value.is_unit() => print_line(session.show(value)?)?,
        Ok(_) | Err(Error::Finished) => (),
        Err(error) => return Err(error),
    }
    check_runs(session.any_run_failed())
}
