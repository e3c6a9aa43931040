//! Turns a Rhai error into a message that says what is wrong, quotes the line, and suggests a fix.

mod calls;
mod names;
mod syntax;
mod trace;

use std::collections::BTreeMap;

use rhai::{Dynamic, EvalAltResult};
use sentsh_runtime::Error;
use sentsh_runtime::text::counted;

use self::trace::Trace;
use super::help::{Index, script_type};
use super::source::Sources;

/// Advice for an unexpected `()`, which usually comes from one of these methods.
const IN_PLACE_ADVICE: &str = "methods such as trim, replace, sort and push change a value in place and return (). Call them in a separate statement";

struct Diagnosis {
    message: String,
    /// How to fix the error. It may be empty.
    advice: String,
}

impl Diagnosis {
    fn new(message: impl Into<String>, advice: impl Into<String>) -> Diagnosis {
        Diagnosis { message: message.into(), advice: advice.into() }
    }
}

/// An error, with the variables and functions that existed when it happened.
struct ErrorContext<'a> {
    trace: Trace<'a>,
    variables: &'a BTreeMap<&'a str, &'a Dynamic>,
    index: &'a Index,
}

impl ErrorContext<'_> {
    /// The parts of the line before and after the error. Both are empty for an error inside the standard library.
    fn split_line(&self) -> (&str, &str) {
        match self.trace.locations.last() {
            Some(location) if self.trace.library_function.is_none() => location.split_line(),
            _ => ("", ""),
        }
    }
}

pub fn explain(error: &EvalAltResult, sources: &Sources, variables: &BTreeMap<&str, &Dynamic>, index: &Index) -> Error {
    let context = ErrorContext { trace: Trace::new(error, sources), variables, index };
    if let EvalAltResult::ErrorTerminated(reason, _) = context.trace.cause {
        return reason.clone().try_cast().unwrap_or(Error::Cancelled);
    }
    let Diagnosis { mut message, advice } = diagnose(&context);
    // A closure's name has a `$`, and means nothing to the user.
    if let Some(function) = context.trace.library_function.as_ref().filter(|function| !function.contains('$')) {
        message = format!("in {function}: {message}");
    }
    message += &context.trace.quoted_lines();
    if !advice.is_empty() {
        message += &format!("\nhelp: {}", advice.replace('\n', "\n      "));
    }
    Error::Failed(message)
}

fn diagnose(context: &ErrorContext) -> Diagnosis {
    match context.trace.cause {
        EvalAltResult::ErrorRuntime(message, _) => Diagnosis::new(message.to_string(), ""),
        EvalAltResult::ErrorParsing(error, _) => syntax::diagnose(error, context),
        EvalAltResult::ErrorFunctionNotFound(call, _) => calls::diagnose(call, context),
        EvalAltResult::ErrorVariableNotFound(name, _) => names::unknown_variable(name, context),
        EvalAltResult::ErrorModuleNotFound(name, _) => names::unknown_module(name, context),
        EvalAltResult::ErrorPropertyNotFound(key, _) => names::unknown_key(key, context),
        EvalAltResult::ErrorDotExpr(message, _) => names::unknown_property(message, context),
        EvalAltResult::ErrorIndexingType(types, _) => {
            let indexed = script_type(types.split(" [").next().unwrap_or_default());
            let advice = if indexed == "Dataset" { "index one of its splits instead: data.train[0]" } else { "" };
            Diagnosis::new(format!("{} cannot be indexed like this", with_article(&indexed)), advice)
        }
        EvalAltResult::ErrorFor(_) => Diagnosis::new(
            "`for` cannot iterate over this value",
            "use an array, a range such as 0..10, a split such as data.train, or map.keys()",
        ),
        EvalAltResult::ErrorMismatchDataType(expected, found, _)
        | EvalAltResult::ErrorMismatchOutputType(expected, found, _) => {
            let advice = if expected == "bool" { "write a comparison, such as n > 0 or !list.is_empty()" } else { "" };
            let expected = with_article(&script_type(expected));
            let found = with_article(&script_type(found));
            Diagnosis::new(format!("expected {expected}, not {found}"), advice)
        }
        EvalAltResult::ErrorArrayBounds(length, index, _) => Diagnosis::new(
            format!("index {index} is out of range for an array of {}", counted(*length, "item")),
            "the first item is [0], and the last is [-1]",
        ),
        EvalAltResult::ErrorDataRace(..) => Diagnosis::new(
            "a closure cannot use the array or map whose method is calling it",
            "call the method on a copy, as in (items + []).map(|item| items.len)",
        ),
        EvalAltResult::ErrorStackOverflow(_) => {
            Diagnosis::new("calls are nested too deeply", "check for a function that calls itself and never stops")
        }
        other => Diagnosis::new(other.to_string().split(" (line ").next().unwrap_or_default(), ""),
    }
}

/// A type's name with its article: `an array`, `a Model`, `Vectors`.
fn with_article(type_name: &str) -> String {
    if type_name == "()" {
        "the empty value ()".into()
    } else if type_name.starts_with(['a', 'e', 'i', 'A', 'E']) {
        format!("an {type_name}")
    } else if type_name.ends_with('s') {
        type_name.into()
    } else {
        format!("a {type_name}")
    }
}
