//! Text files, regular expressions and array and number functions that Rhai does not have.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::path::Path;

use regex::Regex;
use rhai::plugin::*;
use rhai::{Array, FnPtr};
use sentsh_data::tokenizer::check_groups;
use sentsh_io::input::{Input, missing};
use sentsh_runtime::options::within;
use sentsh_runtime::{Result, atomic, ensure, failure};

use crate::script::convert::{Outcome, argument, as_number, strings, type_name};

/// How many compiled regular expressions are cached.
const MAX_CACHED_PATTERNS: usize = 256;

/// Calls `action` with the compiled pattern. Patterns are cached, because a closure uses the same one for every row.
fn with_regex<T>(pattern: &str, action: impl FnOnce(&Regex) -> T) -> Result<T> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        if !compiled.contains_key(pattern) {
            if compiled.len() == MAX_CACHED_PATTERNS {
                compiled.clear();
            }
            compiled.insert(pattern.into(), Regex::new(pattern).map_err(|error| failure!("{error}"))?);
        }
        Ok(action(&compiled[pattern]))
    })
}

fn read(path: &Path) -> Result<String> {
    ensure!(path.exists(), "{}", missing(path));
    ensure!(!path.is_dir(), "{} is a folder, not a text file", path.display());
    Input::file(path).read_to_string(None)
}

fn total(numbers: &Array) -> Result<f64> {
    let mut sum = 0.0;
    for item in numbers {
        sum += as_number(item).map_or_else(|| argument("numbers", item), Ok)?;
    }
    Ok(sum)
}

/// The value that an item is sorted by.
enum SortKey {
    /// A number, and its exact value as an integer. Long ids can differ and still round to the same float.
    Number(f64, i64),
    String(String),
}

impl SortKey {
    fn new(key: &Dynamic) -> Result<SortKey> {
        if let Ok(whole) = key.as_int() {
            return Ok(SortKey::Number(whole as f64, whole));
        }
        if let Ok(float) = key.as_float() {
            return Ok(SortKey::Number(float, float as i64));
        }
        ensure!(
            key.is_string(),
            "sorted needs numbers or strings, not {}. Pass a key, such as |row| row.text",
            type_name(key.type_name())
        );
        Ok(SortKey::String(key.to_string()))
    }

    /// Numbers come before strings.
    fn compare(&self, other: &SortKey) -> Ordering {
        match (self, other) {
            (SortKey::Number(a, exact_a), SortKey::Number(b, exact_b)) => a.total_cmp(b).then(exact_a.cmp(exact_b)),
            (SortKey::Number(..), SortKey::String(_)) => Ordering::Less,
            (SortKey::String(_), SortKey::Number(..)) => Ordering::Greater,
            (SortKey::String(a), SortKey::String(b)) => a.cmp(b),
        }
    }
}

fn sorted_by(items: Array, key: impl Fn(&Dynamic) -> Outcome<Dynamic>) -> Outcome<Array> {
    let mut keyed = Vec::with_capacity(items.len());
    for item in items {
        keyed.push((SortKey::new(&key(&item)?)?, item));
    }
    keyed.sort_by(|(a, _), (b, _)| a.compare(b));
    Ok(keyed.into_iter().map(|(_, item)| item).collect())
}

#[export_module]
pub mod functions {
    /// Reads a text file. The file may be compressed, and its encoding is detected.
    #[rhai_fn(return_raw, volatile)]
    pub fn read_text(path: &str) -> Outcome<String> {
        Ok(read(Path::new(path))?)
    }

    /// Reads the lines of a text file, without their line endings.
    #[rhai_fn(return_raw, volatile)]
    pub fn read_lines(path: &str) -> Outcome<Array> {
        Ok(strings(read(Path::new(path))?.lines()))
    }

    /// Writes a text file as UTF-8. The file is written completely or not at all. Missing folders are created.
    ///
    /// ```rhai
    /// write_text("words.txt", ["good", "fine"].join("\n"));
    /// read_lines("words.txt")
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn write_text(path: &str, text: &str) -> Outcome<()> {
        Ok(atomic::write_bytes(Path::new(path), text)?)
    }

    /// Returns the text with every match of a regular expression replaced. `$1` or `${1}` inserts the first group.
    ///
    /// ```rhai
    /// "not good at all".sub("not (\\w+)", "not_$1")
    /// ```
    #[rhai_fn(return_raw)]
    pub fn sub(text: &str, pattern: &str, replacement: &str) -> Outcome<String> {
        let replace =
            |regex: &Regex| check_groups(regex, replacement).map(|()| regex.replace_all(text, replacement).into());
        Ok(with_regex(pattern, replace)??)
    }

    /// Returns every match of a regular expression in the text.
    ///
    /// ```rhai
    /// "SO late, AGAIN".matches("[A-Z]{2,}")
    /// ```
    #[rhai_fn(return_raw)]
    pub fn matches(text: &str, pattern: &str) -> Outcome<Array> {
        Ok(with_regex(pattern, |regex| strings(regex.find_iter(text).map(|found| found.as_str())))?)
    }

    /// Joins the items into one string, with `separator` between them.
    #[rhai_fn(return_raw)]
    pub fn join(context: NativeCallContext, items: Array, separator: &str) -> Outcome<String> {
        let shown = items.into_iter().map(|item| context.call_fn::<String>("to_string", (item,)));
        Ok(shown.collect::<Outcome<Vec<_>>>()?.join(separator))
    }

    /// Rounds a number to `digits` decimal places.
    ///
    /// ```rhai
    /// round(2.0 / 3.0, 2)
    /// ```
    #[rhai_fn(return_raw)]
    pub fn round(number: Dynamic, digits: Dynamic) -> Outcome<f64> {
        let digits: usize = argument("digits", &digits)?;
        within("digits", digits, 0..=300)?;
        let number = number.as_float().or_else(|_| argument("number", &number))?;
        Ok(format!("{number:.digits$}").parse().unwrap_or(number))
    }

    #[rhai_fn(return_raw)]
    pub fn sorted(items: Array) -> Outcome<Array> {
        sorted_by(items, |item| Ok(item.clone()))
    }

    /// Returns a copy of the array in ascending order. If `key` is given, the items are sorted by the number or string
    /// that it returns for each.
    ///
    /// ```rhai
    /// dataset("sample-books").test.texts.sorted(|text| -text.len)[0]
    /// ```
    #[rhai_fn(name = "sorted", return_raw)]
    pub fn sorted_with(context: NativeCallContext, items: Array, key: FnPtr) -> Outcome<Array> {
        sorted_by(items, |item| key.call_within_context(&context, (item.clone(),)))
    }

    /// The sum of an array of numbers. `true` counts as 1.
    #[rhai_fn(return_raw)]
    pub fn sum(numbers: Array) -> Outcome<f64> {
        Ok(total(&numbers)?)
    }

    /// The mean of an array of numbers. For an array of booleans, this is the fraction that is `true`.
    ///
    /// ```rhai
    /// dataset("sample-books").train.texts.map(|text| tokens(text).len).mean()
    /// ```
    #[rhai_fn(return_raw)]
    pub fn mean(numbers: Array) -> Outcome<f64> {
        if numbers.is_empty() {
            return Err(failure!("an empty array has no mean").into());
        }
        Ok(total(&numbers)? / numbers.len() as f64)
    }
}
