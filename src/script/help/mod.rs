//! `help` and `docs/reference.md`. Both are generated from the doc comments of the bindings, their options and the
//! standard library.

mod function;
mod index;
mod options;
mod pages;
mod reference;
mod topics;

pub use function::{Form, Function, Parameter};
pub(crate) use function::{is_custom_type, script_type};
pub use index::{Index, OptionHelp};
pub use pages::{page, topics};
pub use reference::reference;
use rhai::plugin::*;

use super::convert::Outcome;
use super::output::print_line;

#[export_module]
pub(super) mod functions {
    #[rhai_fn(return_raw, volatile)]
    pub fn help(context: NativeCallContext) -> Outcome<()> {
        help_on(context, "".into())
    }

    /// Prints the documentation of a function, type or module. Pass its name, or pass a value to see its methods. Any
    /// other word is searched for. For your own functions, it prints their `///` comments.
    ///
    /// ```rhai
    /// help("ngrams");
    /// help(dataset("sample-books"))
    /// ```
    #[rhai_fn(name = "help", return_raw, volatile)]
    pub fn help_on(context: NativeCallContext, topic: Dynamic) -> Outcome<()> {
        let topic = match script_type(topic.type_name()).as_str() {
            "string" => topic.to_string(),
            "map" => "Map".into(),
            other => other.into(),
        };
        Ok(print_line(page(&Index::new(&context), &topic)?)?)
    }
}
