//! General functions that are not methods of any type.

use std::path::Path;

use rhai::plugin::*;
use rhai::{Array, Map};
use sentsh_data::Tokenizer;
use sentsh_io::catalog;
use sentsh_runtime::error::unknown;
use sentsh_runtime::{atomic, random};

use crate::script::convert::{self, Outcome, argument, strings};
use crate::script::state::run_settings;

#[export_module]
pub mod functions {
    // Closures call this for every text, so it avoids the cost of parsing an empty map of options.
    pub fn tokens(text: &str) -> Array {
        strings(Tokenizer::default().tokens(text))
    }

    /// Splits a text into tokens. The `tokenizer` option of models and word vectors takes the same options.
    ///
    /// ```rhai
    /// tokens("I don't like it :-(");
    /// tokens("Sooooo good<br>", #{ replace: [["<br>", " "], ["o{3,}", "o"]] })
    /// ```
    #[rhai_fn(name = "tokens", return_raw)]
    pub fn tokens_with(text: &str, options: Map) -> Outcome<Array> {
        Ok(strings(convert::options::<Tokenizer>(options)?.tokens(text)))
    }

    /// Whether a catalog resource is on this machine or can be downloaded now. Incomplete or damaged data is an error.
    ///
    /// ```rhai
    /// available("sample-books")
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn available(name: &str) -> Outcome<bool> {
        Ok(catalog::available(name)?)
    }

    /// Prints a message to standard error, so that it is not mixed with the results. `--quiet` hides it.
    ///
    /// ```rhai
    /// notice("This may take a minute.")
    /// ```
    #[rhai_fn(volatile)]
    pub fn notice(message: &str) {
        sentsh_runtime::notice(message);
    }

    /// Checks that a file can be written, and returns its path. Call it before a long job. Missing folders are created.
    ///
    /// ```rhai
    /// let out = writable("results/mine.json");
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn writable(path: &str) -> Outcome<String> {
        atomic::check_writable(Path::new(path))?;
        Ok(path.into())
    }

    /// Returns `defaults` updated with `given`. An unknown key is an error. Use it to give your own functions options.
    ///
    /// ```rhai
    /// options(#{ hidden: 128, dropout: 0.5 }, #{ hidden: 64 })
    /// ```
    #[rhai_fn(return_raw)]
    pub fn options(defaults: Map, given: Map) -> Outcome<Map> {
        match given.keys().find(|key| !defaults.contains_key(*key)) {
            Some(key) => Err(unknown("option", key, defaults.keys()).into()),
            None => Ok(defaults.into_iter().chain(given).collect()),
        }
    }

    /// Samples `count` integers from `0..limit` without replacement, or all of them if `count` is larger than `limit`.
    /// The result depends on `--seed`.
    ///
    /// ```rhai
    /// draw(3, 10)
    /// ```
    #[rhai_fn(return_raw)]
    pub fn draw(context: NativeCallContext, count: Dynamic, limit: Dynamic) -> Outcome<Array> {
        let count: usize = argument("count", &count)?;
        let limit: usize = argument("limit", &limit)?;
        sentsh_runtime::options::within("count", count, 0..=10_000_000)?;
        let drawn = rand::seq::index::sample(
            &mut random::stream(run_settings(&context).seed, "draw", 0),
            limit,
            count.min(limit),
        );
        Ok(drawn.into_iter().map(|number| (number as i64).into()).collect())
    }

    /// Formats a fraction as a percentage with one decimal, as in the result tables.
    ///
    /// ```rhai
    /// percent(0.8147)
    /// ```
    #[rhai_fn(return_raw)]
    pub fn percent(share: Dynamic) -> Outcome<String> {
        Ok(sentsh_runtime::text::percent(argument("share", &share)?))
    }
}
