//! The REPL, which reads entries from a terminal or a pipe.

mod completion;
mod cursor;
mod editor;
mod transcript;

use std::cell::RefCell;
use std::io::{BufRead, BufReader, IsTerminal, Stdin};
use std::path::Path;
use std::rc::Rc;

use sentsh_runtime::error::unknown;
use sentsh_runtime::text::{counted, excerpt, terminal_width};
use sentsh_runtime::{Error, Result, RunSettings, atomic, bail, cancel, ensure, failure, notice, progress};

use self::editor::Terminal;
use self::transcript::Transcript;
use super::errors::{check_runs, print_error};
use crate::script::{Script, Session, help, lexer, output, print_line};

const COMMANDS: [&str; 5] = [":help", ":load", ":quit", ":save", ":vars"];
/// A piped line that starts with one of these continues the previous line.
const CONTINUATIONS: [&str; 7] = [".", "+", "else", "catch", "&&", "||", "??"];

struct Repl {
    /// Shared with the editor, which reads it for completion between entries.
    session: Rc<RefCell<Session>>,
    transcript: Transcript,
    failures: usize,
}

pub fn run(run: RunSettings) -> Result<()> {
    let repl =
        Repl { session: Rc::new(Session::with_settings(run)?.into()), transcript: Transcript::default(), failures: 0 };
    if std::io::stdin().is_terminal() { repl.run_interactive() } else { repl.run_piped() }
}

/// Whether an entry needs another line.
fn is_unfinished(entry: &str) -> bool {
    !entry.trim_start().starts_with([':', '?']) && lexer::is_unfinished(entry)
}

/// Reads the next entry. It looks ahead only at input that has already arrived, so a program can wait for each answer.
fn read_piped_entry(input: &mut BufReader<Stdin>) -> Result<Option<String>> {
    let mut entry = Vec::new();
    while input.read_until(b'\n', &mut entry)? > 0 {
        let next_line = input.buffer().trim_ascii_start();
        let continues = CONTINUATIONS.iter().any(|start| next_line.starts_with(start.as_bytes()));
        if !continues && !is_unfinished(&String::from_utf8_lossy(&entry)) {
            break;
        }
    }
    Ok(if entry.is_empty() { None } else { Some(String::from_utf8_lossy(&entry).into_owned()) })
}

impl Repl {
    fn run_interactive(mut self) -> Result<()> {
        let mut terminal = Terminal::new(self.session.clone())?;
        let version = env!("CARGO_PKG_VERSION");
        notice(format!("sentsh {version}. Type help() for an example. Press Tab to complete, and Ctrl-D to quit."));
        while let Some(entry) = terminal.read()? {
            cancel::reset();
            let outcome = self.run_entry(&entry);
            cancel::reset();
            match outcome {
                Err(Error::Cancelled) => notice("\nInterrupted. Your variables are kept."),
                other => other?,
            }
        }
        Ok(())
    }

    fn run_piped(mut self) -> Result<()> {
        let mut input = BufReader::with_capacity(1 << 16, std::io::stdin());
        while let Some(entry) = read_piped_entry(&mut input)? {
            match self.run_entry(&entry) {
                Err(Error::Finished) => break,
                other => other?,
            }
        }
        ensure!(self.failures == 0, "{} failed", counted(self.failures, "line"));
        check_runs(self.session.borrow().any_run_failed())
    }

    /// Runs an entry and prints its error, if any. It returns an error only after Ctrl-C, or when the REPL should quit.
    fn run_entry(&mut self, entry: &str) -> Result<()> {
        progress::forget_notices();
        match self.dispatch(entry.trim()) {
            Err(stop @ (Error::Finished | Error::Cancelled)) => return Err(stop),
            Err(error) if output::check_failed_write_count().is_err() => return Err(error),
            Err(error) => {
                print_error(&error);
                self.failures += 1;
            }
            Ok(()) => (),
        }
        Ok(())
    }

    fn dispatch(&mut self, entry: &str) -> Result<()> {
        if let Some(topic) = entry.strip_prefix('?') {
            return self.help(topic);
        }
        if entry.starts_with(':') {
            return self.run_command(&shlex::split(entry).ok_or_else(|| failure!("a closing quote is missing"))?);
        }
        match entry.trim_end_matches(';') {
            "exit" | "quit" | "exit()" | "quit()" => Err(Error::Finished),
            "help" => self.help(""),
            _ => self.evaluate(&Script::inline("repl", entry), true),
        }
    }

    fn run_command(&mut self, words: &[String]) -> Result<()> {
        match (words[0].as_str(), &words[1..]) {
            (":quit" | ":q", _) => Err(Error::Finished),
            (":help", topic) => self.help(topic.first().map_or("repl", String::as_str)),
            (":vars", _) => self.list_variables(),
            (":load", [path, arguments @ ..]) => {
                let script = Script { arguments: arguments.to_vec(), ..Script::open(Path::new(path))? };
                match self.evaluate(&script, false) {
                    // A script ends after printing its --help, but the REPL continues.
                    Err(Error::Finished) => Ok(()),
                    outcome => outcome,
                }
            }
            (":save", [path]) => {
                let source = self.transcript.to_source();
                ensure!(!source.is_empty(), "nothing has run yet, so there is nothing to save");
                atomic::write_bytes(Path::new(path), source)?;
                notice(format!("Saved. Run it with: sentsh {}", shlex::try_quote(path).unwrap_or_default()));
                Ok(())
            }
            (command @ (":load" | ":save"), _) => bail!("{command} needs a file name, as in {command} mine.rhai"),
            (other, _) => Err(unknown("command", other, COMMANDS)),
        }
    }

    fn help(&self, topic: &str) -> Result<()> {
        print_line(help::page(&self.session.borrow().index(), topic)?)
    }

    fn list_variables(&self) -> Result<()> {
        let session = self.session.borrow();
        for (name, value) in session.variables() {
            print_line(excerpt(&format!("{name:12} {}", session.summary(value)), terminal_width()))?;
        }
        Ok(())
    }

    fn evaluate(&mut self, script: &Script, print_value: bool) -> Result<()> {
        let mut session = self.session.borrow_mut();
        let outcome = session.run(script);
        let prints = print_value && outcome.as_ref().is_ok_and(|value| !value.is_unit());
        self.transcript.record(script, &session, prints);
        let value = outcome?;
        if prints { print_line(session.preview(&value)) } else { Ok(()) }
    }
}
