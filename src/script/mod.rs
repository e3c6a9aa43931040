//! The Rhai host: the engine, the standard library, and one binding module for each type of value.
//!
//! A [`Session`] runs scripts as the `sentsh` program does. [`register`] adds the same functions to your own engine.

mod arguments;
mod bindings;
mod captures;
mod convert;
mod diagnostic;
pub mod help;
mod imports;
pub(crate) mod lexer;
mod operators;
pub(crate) mod output;
mod preview;
mod session;
mod source;
pub(crate) mod standard_models;
mod state;
mod stdlib;
mod syntax_tree;

pub use bindings::register;
pub(crate) use output::print_line;
pub use session::Session;
pub use source::Script;
