//! The traceback of an error: the calls and imports that led to it, and their source lines.

use std::sync::Arc;

use console::measure_text_width;
use rhai::EvalAltResult;
use sentsh_runtime::text::excerpt;

use crate::script::lexer;
use crate::script::source::{Location, Sources};
use crate::script::stdlib::STDLIB;

/// How many lines of a traceback are quoted.
const MAX_QUOTED_LINES: usize = 4;
/// How many characters of a line are quoted on each side of the error.
const CONTEXT_WIDTH: usize = 80;

pub struct Trace<'a> {
    /// The innermost error.
    pub cause: &'a EvalAltResult,
    /// The locations in the user's code, outermost first.
    pub locations: Vec<Location>,
    /// The user's innermost function, unless that is a closure.
    pub user_function: Option<&'a str>,
    /// The standard library function that the last location calls, if the error is inside it.
    pub library_function: Option<String>,
}

impl<'a> Trace<'a> {
    pub fn new(error: &'a EvalAltResult, sources: &Sources) -> Trace<'a> {
        let mut trace = Trace { cause: error, locations: Vec::new(), user_function: None, library_function: None };
        // When Rust calls a closure of the standard library, even the outermost position is in that library.
        let is_library_closure = |name: &str| name.contains('$') && !sources.defines(name);
        let starts_in_library =
            matches!(error, EvalAltResult::ErrorInFunctionCall(name, ..) if is_library_closure(name));
        loop {
            if trace.library_function.is_none() && !(starts_in_library && std::ptr::eq(trace.cause, error)) {
                trace.locations.extend(sources.locate(trace.cause.position()));
            }
            trace.cause = match trace.cause {
                EvalAltResult::ErrorInModule(_, inner, _) => inner,
                EvalAltResult::ErrorInFunctionCall(name, path, inner, _) => {
                    trace.enter_function(name, path, sources);
                    inner
                }
                _ => return trace,
            };
        }
    }

    fn enter_function(&mut self, name: &'a str, path: &str, sources: &Sources) {
        // When the library calls a user's closure, Rhai reports the library's path for that closure too.
        let library = STDLIB.iter().find(|library| {
            path == library.path() && (library.source.contains(&format!("fn {name}(")) || !sources.defines(name))
        });
        if let Some(library) = library {
            self.library_function.get_or_insert_with(|| format!("{}::{name}", library.name));
        } else if sources.defines(name) {
            let is_closure = name.contains('$');
            self.library_function = None;
            self.user_function = if is_closure { None } else { Some(name) };
        }
    }

    /// Each line of the traceback with a caret under the error, innermost first. Scripts with no name are skipped.
    pub fn quoted_lines(&self) -> String {
        let mut locations: Vec<&Location> =
            self.locations.iter().rev().filter(|location| !location.script.name.is_empty()).collect();
        locations.dedup_by(|a, b| Arc::ptr_eq(&a.script, &b.script) && a.line == b.line);
        if locations.len() > MAX_QUOTED_LINES {
            locations.drain(MAX_QUOTED_LINES - 1..locations.len() - 1);
        }
        let mut text = String::new();
        for (depth, location) in locations.into_iter().enumerate() {
            text += &quote_line(location, if depth == 0 { "" } else { "called from " });
        }
        text
    }
}

fn quote_line(location: &Location, prefix: &str) -> String {
    let (before, after) = location.split_line();
    let line = location.line;
    let column = before.chars().count() + 1;
    let before = match before.char_indices().rev().nth(CONTEXT_WIDTH) {
        Some((offset, _)) => format!("…{}", &before[offset..]),
        None => before.into(),
    };
    let before = before.replace('\t', "    ");
    let after = excerpt(after, CONTEXT_WIDTH);
    let token_width = match lexer::tokens(&after).first() {
        Some(token) if token.start == 0 => measure_text_width(token.text).max(1),
        _ => 1,
    };
    let name = &location.script.name;
    let margin = " ".repeat(line.to_string().len());
    let indent = " ".repeat(measure_text_width(&before));
    let carets = "^".repeat(token_width);
    format!("\n{margin}--> {prefix}{name}:{line}:{column}\n{line} | {before}{after}\n{margin} | {indent}{carets}")
}
