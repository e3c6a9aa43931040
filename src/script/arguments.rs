//! A script's own command-line options. `args(#{ runs: 3 })` gives the script `--runs` and `--help`.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};
use rhai::plugin::*;
use rhai::{Array, Map};
use sentsh_runtime::{Error, Result, ensure};

use super::convert::Outcome;
use super::output::print_line;
use super::source::Script;
use super::state::SessionState;

/// The options that the `sentsh` program reads before a script can see them.
const RESERVED_OPTIONS: [&str; 10] =
    ["help", "device", "fused_kernels", "threads", "seed", "data_dir", "offline", "no_cache", "quiet", "shard"];

#[export_module]
pub mod functions {
    /// Gives a script its own command-line options and `--help`, and returns their values. Each key of `defaults` is
    /// an option. Its default sets its type: a number, a string, a flag, or an array (`--dims 50,100`). A `//` comment
    /// after a key becomes its help text.
    ///
    /// ```rhai
    /// let opts = args(#{ runs: 3, full: false });
    /// print(opts.runs);
    /// ```
    #[rhai_fn(name = "args", return_raw, volatile)]
    pub fn parse_arguments(context: NativeCallContext, defaults: Map) -> Outcome<Map> {
        Ok(parse(&SessionState::of(&context).script, &defaults)?)
    }
}

/// Parses the script's arguments. The result has the same keys as `defaults`.
pub fn parse(script: &Script, defaults: &Map) -> Result<Map> {
    let matches = match command(script, defaults)?.try_get_matches_from(&script.arguments) {
        Ok(matches) => matches,
        Err(help) if help.kind() == ErrorKind::DisplayHelp => {
            print_line(help.to_string().trim_end())?;
            return Err(Error::Finished);
        }
        Err(error) => return Err(Error::Usage(error.to_string().trim_start_matches("error: ").trim_end().into())),
    };
    defaults.iter().map(|(key, default)| Ok((key.clone(), option_value(&matches, key, default)?))).collect()
}

/// The script's command line. Its help text is the script's opening `//!` lines and the `//` comment after each option.
fn command(script: &Script, defaults: &Map) -> Result<Command> {
    let description: Vec<&str> = script
        .source
        .lines()
        .map_while(|line| line.strip_prefix("//!"))
        .map(|line| line.strip_prefix(' ').unwrap_or(line))
        .collect();
    let mut command = Command::new(format!("sentsh {}", script.name))
        .no_binary_name(true)
        .args_override_self(true)
        .about(description.join("\n"))
        .after_help("The options of sentsh itself work here too. See `sentsh --help`.");

    // A Rhai map sorts its keys, but the help should list them in the script's order.
    let mut options: Vec<_> =
        defaults.iter().map(|(key, default)| (find_declaration(&script.source, key), key, default)).collect();
    options.sort_by_key(|((line_number, _), ..)| *line_number);
    for ((_, comment), key, default) in options {
        ensure!(
            !RESERVED_OPTIONS.contains(&key.as_str()),
            "--{} is an option of sentsh itself. Choose another name",
            flag_name(key)
        );
        ensure!(key.starts_with(char::is_alphabetic), "the option name `{key}` must start with a letter");
        command = command.arg(option(key, default, comment));
    }
    Ok(command)
}

fn flag_name(key: &str) -> String {
    key.replace('_', "-")
}

/// Returns the number of the line that gives `key` its default, and the comment at the end of that line.
fn find_declaration<'a>(source: &'a str, key: &str) -> (usize, &'a str) {
    for (line_number, line) in source.lines().enumerate() {
        if line.trim_start().strip_prefix(key).is_some_and(|rest| rest.starts_with(':')) {
            return (line_number, line.rsplit_once(" // ").map_or("", |(_, comment)| comment.trim()));
        }
    }
    (usize::MAX, "")
}

fn option(key: &str, default: &Dynamic, comment: &str) -> Arg {
    let default_text = match default.as_array_ref() {
        Ok(items) => items.iter().map(Dynamic::to_string).collect::<Vec<_>>().join(","),
        Err(_) if default.as_bool() == Ok(false) => String::new(),
        Err(_) => default.to_string(),
    };
    let help = if default_text.is_empty() { comment.into() } else { format!("{comment} [default: {default_text}]") };
    let option = Arg::new(key.to_owned())
        .long(flag_name(key))
        .value_name(key.to_uppercase())
        .allow_negative_numbers(true)
        .help(help.trim().to_owned());
    if default.is_array() {
        option.num_args(1..).value_delimiter(',').action(ArgAction::Append)
    } else if default.is_bool() {
        option.num_args(0..=1).value_name("true|false").default_missing_value("true")
    } else {
        option
    }
}

fn option_value(matches: &ArgMatches, key: &str, default: &Dynamic) -> Result<Dynamic> {
    let Some(mut given) = matches.get_many::<String>(key) else { return Ok(default.clone()) };
    if let Ok(items) = default.as_array_ref() {
        let example = items.first().unwrap_or(&Dynamic::UNIT);
        return Ok(given.map(|text| parse_like(key, text, example)).collect::<Result<Array>>()?.into());
    }
    given.next().map_or(Ok(default.clone()), |text| parse_like(key, text, default))
}

/// Converts `text` to the type of `example`.
fn parse_like(key: &str, text: &str, example: &Dynamic) -> Result<Dynamic> {
    let wrong_type = |expected: &str| Error::Usage(format!("--{} takes {expected}, not `{text}`", flag_name(key)));
    Ok(if example.is_int() {
        text.trim().trim_end_matches(".0").parse::<i64>().map_err(|_| wrong_type("a whole number"))?.into()
    } else if example.is_float() {
        text.trim().parse::<f64>().map_err(|_| wrong_type("a number"))?.into()
    } else if example.is_bool() {
        text.parse::<bool>().map_err(|_| wrong_type("true or false"))?.into()
    } else {
        text.into()
    })
}
