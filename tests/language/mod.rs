//! The scripting language: operators, closures, error messages, the REPL and the documentation.

mod closures;
mod commands;
mod documentation;
mod extensions;
mod layers;
mod mistakes;
mod numbers;
mod objectives;
mod piped;
mod rules;
mod stdout;
mod tables;
#[cfg(unix)]
mod terminal;
