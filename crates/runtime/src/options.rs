//! The options of a function are one serde struct. The doc comments and defaults of its fields are shown by `help`.

use std::fmt::Display;
use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::error::unknown;
use crate::serde_errors::describe_rejection;
use crate::{Result, ensure, failure};

/// One option, as `help` shows it.
#[derive(Debug, Clone)]
pub struct Documented {
    /// Its name.
    pub key: String,
    /// Its default value.
    pub default: Value,
    /// What it does.
    pub about: String,
}

/// The options of one function.
pub trait Options: Default + Serialize + DeserializeOwned + JsonSchema {
    /// Fails if a value is out of range.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The documentation of every option, in the order of the struct's fields.
    fn documented() -> Vec<Documented> {
        let schema = schemars::schema_for!(Self);
        let defaults = as_map(&Self::default());
        let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        let document = |(key, property): (&String, &Value)| Documented {
            key: key.clone(),
            default: defaults.get(key).cloned().unwrap_or_default(),
            about: property["description"].as_str().unwrap_or_default().replace('\n', " "),
        };
        properties.map(document).collect()
    }

    /// Reads and checks the options that a user gave. An unknown key is an error.
    fn parse(given: Map<String, Value>) -> Result<Self> {
        let defaults = as_map(&Self::default());
        for (key, value) in &given {
            let default = defaults.get(key).ok_or_else(|| unknown("option", key, defaults.keys()))?;
            // serde's errors do not name the field, so each key is first read on its own.
            let read_alone = |value: Value| Self::deserialize(Value::from_iter([(key.clone(), value)]));
            if let Err(error) = read_alone(value.clone()) {
                let shows_default = !default.is_null() && !default.is_object();
                let example = if shows_default { format!(" (default {})", literal(default)) } else { String::new() };
                let reason = describe_rejection(&error, read_alone);
                return Err(failure!("option `{key}`{example} cannot be {}: {reason}", literal(value)));
            }
        }
        let options = Self::deserialize(Value::Object(given))?;
        options.check()?;
        Ok(options)
    }

    /// The options that differ from the defaults, written as the last argument of a call: `, #{ dim: 50 }` or nothing.
    fn as_argument(&self) -> String {
        let changed = differences(as_map(self), &as_map(&Self::default()));
        if changed.is_empty() { String::new() } else { format!(", {}", literal(&changed.into())) }
    }
}

fn as_map(options: &impl Serialize) -> Map<String, Value> {
    // Converting through text keeps the f32 0.1 from becoming 0.10000000149.
    serde_json::to_string(options).and_then(|text| serde_json::from_str(&text)).expect("options are plain structs")
}

/// The entries of `values` that differ from `defaults`, compared recursively.
fn differences(values: Map<String, Value>, defaults: &Map<String, Value>) -> Map<String, Value> {
    let mut changed = Map::new();
    for (key, value) in values {
        let difference = match (value, defaults.get(&key)) {
            (value, Some(default)) if value == *default => continue,
            (Value::Object(nested), Some(Value::Object(default))) => differences(nested, default).into(),
            (value, _) => value,
        };
        changed.insert(key, difference);
    }
    changed
}

/// Formats a value in Rhai syntax.
pub fn literal(value: &Value) -> String {
    let join = |items: Vec<String>| items.join(", ");
    match value {
        Value::Null => "()".into(),
        Value::Array(items) => format!("[{}]", join(items.iter().map(literal).collect())),
        Value::Object(map) if map.is_empty() => "#{}".into(),
        Value::Object(map) => {
            let entries = map.iter().map(|(key, value)| format!("{key}: {}", literal(value)));
            format!("#{{ {} }}", join(entries.collect()))
        }
        Value::Number(number) => number.to_string().trim_end_matches(".0").into(),
        other => other.to_string(),
    }
}

/// Deserialises an option that JSON cannot hold, such as a closure, as its default. The caller sets the field.
pub fn ignore_value<'de, D: serde::Deserializer<'de>, T: Default>(deserializer: D) -> Result<T, D::Error> {
    deserializer.deserialize_ignored_any(serde::de::IgnoredAny).map(|_| T::default())
}

/// Fails unless the value of the option `name` is in `range`.
pub fn within<T: PartialOrd + Display>(name: &str, value: T, range: RangeInclusive<T>) -> Result<()> {
    ensure!(range.contains(&value), "`{name}` must be from {} to {}, not {value}", range.start(), range.end());
    Ok(())
}
