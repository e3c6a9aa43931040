//! Translates serde's errors, which name Rust types, into messages for users.

use serde_json::Value;
use serde_json::error::Category;

use crate::error::unknown;

/// What is expected where serde wants an enum variant and does not list the variants.
const A_CHOICE: &str = "one of the documented choices, in quotes";

/// Describes an error in reading JSON, a saved file or a script's value, with its line and column if it has them.
pub fn describe(error: &serde_json::Error) -> String {
    let position =
        if error.line() > 0 { format!(" at line {} column {}", error.line(), error.column()) } else { String::new() };
    let message = error.to_string();
    let message = message.strip_suffix(&position).unwrap_or(&message);
    let description = match error.classify() {
        Category::Io => return error.to_string(),
        Category::Eof => "the JSON ends unexpectedly".into(),
        Category::Syntax if message.starts_with("recursion limit") => "the JSON is nested too deeply".into(),
        Category::Syntax => "the JSON is not valid".into(),
        Category::Data => describe_wrong_value(message),
    };
    format!("{description}{position}")
}

/// Says why a value that a user gave was rejected. `read` must try to read another value in its place.
pub fn describe_rejection<T>(error: &serde_json::Error, read: impl Fn(Value) -> serde_json::Result<T>) -> String {
    let description = describe(error);
    if description.contains(A_CHOICE)
        // serde lists the variants of an enum only in the error for an unknown name.
        && let Err(listing) = read("".into())
        && let Some(("", choices)) = listing.to_string().strip_prefix("unknown variant ").and_then(name_and_choices)
    {
        let quoted: Vec<String> = choices.iter().map(|choice| format!("{choice:?}")).collect();
        return format!("expected one of {}", quoted.join(", "));
    }
    description
}

/// Translates the messages of `serde::de::Error`. Any other message was written for users already.
fn describe_wrong_value(message: &str) -> String {
    for (prefix, noun) in [("unknown variant ", "choice"), ("unknown field ", "key")] {
        if let Some((name, choices)) = message.strip_prefix(prefix).and_then(name_and_choices) {
            return unknown(noun, name, choices).to_string();
        }
    }
    let is_mismatch =
        ["invalid type", "invalid value", "invalid length"].iter().any(|start| message.starts_with(start));
    if let Some((_, expected)) = message.rsplit_once(", expected ").filter(|_| is_mismatch) {
        format!("expected {}", describe_type(expected))
    } else if let Some(key) = message.strip_prefix("missing field ") {
        format!("the key {key} is missing")
    } else if let Some(key) = message.strip_prefix("duplicate field ") {
        format!("the key {key} appears twice")
    } else if message.starts_with("data did not match") || message.starts_with("no variant of enum") {
        "a value has the wrong type".into()
    } else {
        message.into()
    }
}

/// Splits "`x`, expected one of `a`, `b`" into `x` and the list of choices.
fn name_and_choices(text: &str) -> Option<(&str, Vec<&str>)> {
    let text = text.strip_prefix('`')?;
    let (name, choices) = text.rsplit_once("`, expected ").or_else(|| text.rsplit_once("`, there are no "))?;
    Some((name, choices.split('`').skip(1).step_by(2).collect()))
}

fn describe_type(expected: &str) -> String {
    if let Some(length) = expected.strip_prefix("a tuple of size ").or(expected.strip_prefix("an array of length ")) {
        return format!("an array of {length} items");
    }
    let description = match expected {
        "usize" | "u64" => "a whole number, 0 or more",
        "u32" => "a whole number from 0 to 4294967295",
        "u16" => "a whole number from 0 to 65535",
        "u8" => "a whole number from 0 to 255",
        "isize" | "i64" | "i32" | "i16" | "i8" => "a whole number",
        "f32" | "f64" => "a number",
        "a boolean" => "true or false",
        "a string" | "a borrowed string" | "path string" => "a string",
        "a character" => "a single character",
        "a sequence" => "an array",
        "a map" => "a map",
        "unit" | "string or map" | "map with a single key" | "variant identifier" => A_CHOICE,
        _ if expected.starts_with("fewer elements") => "fewer items",
        _ if expected.starts_with("a nonzero") => "a whole number, 1 or more",
        _ if expected.starts_with("struct ") => "a map",
        _ if expected.starts_with("tuple ") => "an array",
        _ if expected.starts_with("enum ") || expected.ends_with(" variant") => A_CHOICE,
        _ => "a different type of value",
    };
    description.into()
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde::de::DeserializeOwned;

    use super::*;

    #[derive(Debug, Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Weight {
        Count,
        Tfidf,
    }

    #[derive(Debug, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Saved {
        #[serde(rename = "size")]
        _size: usize,
    }

    fn message<T: DeserializeOwned + std::fmt::Debug>(json: &str) -> String {
        let value: Value = serde_json::from_str(json).unwrap();
        describe_rejection(&T::deserialize(value).unwrap_err(), T::deserialize)
    }

    #[test]
    fn wrong_values_are_described_without_rust_types() {
        for json in ["3", "[]", "null", "{}", r#"{"count": 1}"#] {
            assert_eq!(message::<Weight>(json), r#"expected one of "count", "tfidf""#, "{json}");
        }
        assert_eq!(
            message::<Weight>(r#""cont""#),
            "unknown choice `cont`. Did you mean `count`? Choose from: count, tfidf"
        );
        assert_eq!(message::<Vec<Weight>>("[1]"), format!("expected {A_CHOICE}"));
        assert_eq!(message::<Saved>("1"), "expected a map");
        assert_eq!(message::<Saved>("{}"), "the key `size` is missing");
        assert_eq!(message::<Saved>(r#"{"x": 1}"#), "unknown key `x`. Choose from: size");
        assert_eq!(message::<(f32, f32)>("[1]"), "expected an array of 2 items");
        assert_eq!(message::<(f32, f32)>("[1, 2, 3]"), "expected fewer items");
        assert_eq!(message::<usize>(r#""a, expected b""#), "expected a whole number, 0 or more");
    }

    #[test]
    fn errors_in_a_file_keep_their_position() {
        let message = |json: &str| describe(&serde_json::from_str::<Saved>(json).unwrap_err());
        assert_eq!(message("{\n\"size\": -1}"), "expected a whole number, 0 or more at line 2 column 10");
        assert_eq!(message("{\"size\": "), "the JSON ends unexpectedly at line 1 column 9");
        assert_eq!(message("<html>"), "the JSON is not valid at line 1 column 1");
    }
}
