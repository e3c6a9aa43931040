//! Conversions between script values and the library's types.

use std::any::Any;

use rhai::{Array, Dynamic, EvalAltResult, FnPtr, Map, NativeCallContext};
use sentsh_runtime::limits::MAX_JSON_DEPTH;
use sentsh_runtime::options::literal;
use sentsh_runtime::serde_errors::describe_rejection;
use sentsh_runtime::text::excerpt;
use sentsh_runtime::{Context, Error, Options, Result, bail, ensure, failure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The result type of a binding.
pub type Outcome<T> = std::result::Result<T, Box<EvalAltResult>>;

/// The name that messages use for a Rust type.
pub fn type_name(rust_name: &str) -> &str {
    match rust_name.trim_end_matches('>').rsplit("::").next().unwrap_or(rust_name) {
        "i64" | "f64" => "number",
        "ImmutableString" | "String" => "string",
        "Fn" | "FnPtr" => "function",
        other => other,
    }
}

/// Converts nested arrays and maps to JSON, and every other value with `convert_scalar`.
pub fn to_json(value: &Dynamic, depth: usize, convert_scalar: fn(&Dynamic) -> Result<Value>) -> Result<Value> {
    ensure!(depth <= MAX_JSON_DEPTH, "values are nested more than {MAX_JSON_DEPTH} levels deep");
    if let Ok(items) = value.as_array_ref() {
        items.iter().map(|item| to_json(item, depth + 1, convert_scalar)).collect()
    } else if let Ok(map) = value.as_map_ref() {
        map.iter()
            .map(|(key, item)| Ok((key.to_string(), to_json(item, depth + 1, convert_scalar).context(key)?)))
            .collect()
    } else {
        convert_scalar(&value.flatten_clone())
    }
}

/// Converts a value in an argument or an option that is neither an array nor a map.
fn convert_argument(value: &Dynamic) -> Result<Value> {
    Ok(if let Ok(number) = value.as_float() {
        // 1.0 is accepted wherever a whole number is expected.
        if number.fract() == 0.0 && number.abs() < 1e15 { (number as i64).into() } else { number.into() }
    } else if let Some(range) = value.read_lock::<std::ops::RangeInclusive<i64>>() {
        [*range.start(), *range.end()].into()
    } else if value.is::<std::ops::Range<i64>>() {
        bail!("a range excludes its end, so write the first and last values as a pair, such as [1, 2]")
    } else if value.is_variant() || value.is_fnptr() {
        bail!("expected a number, string, array or map, not a {}", type_name(value.type_name()))
    } else {
        serde_json::to_value(value)?
    })
}

/// The value of a number, or 0 or 1 for a boolean.
pub fn as_number(value: &Dynamic) -> Option<f64> {
    let number = value.as_float().or_else(|_| value.as_int().map(|whole| whole as f64));
    number.or_else(|_| value.as_bool().map(f64::from)).ok()
}

/// Reads and checks the map of options that is a function's last argument.
pub fn options<T: Options>(given: Map) -> Result<T> {
    T::parse(serde_json::from_value(to_json(&given.into(), 0, convert_argument)?)?)
}

/// Removes an option that is not plain data, and returns its value. `expected` describes a `T` in the error.
pub fn take_option<T: Any + Clone>(options: &mut Map, name: &str, expected: &str) -> Result<Option<T>> {
    let Some(value) = options.remove(name).filter(|value| !value.is_unit()) else { return Ok(None) };
    let value = value.flatten().try_cast_result().map(Some);
    value.map_err(|value| failure!("`{name}` must be {expected}, not a {}", type_name(value.type_name())))
}

/// Reads an argument. `name` is the parameter's name, for the error message.
pub fn argument<T: DeserializeOwned>(name: &str, value: &Dynamic) -> Result<T> {
    let value = to_json(value, 0, convert_argument).context(name)?;
    T::deserialize(&value).map_err(|error| {
        let reason = describe_rejection(&error, serde_json::from_value::<T>);
        failure!("`{name}` cannot be {}: {reason}", excerpt(&literal(&value), 60))
    })
}

/// The array itself, or an array of this one value.
pub fn into_array(value: Dynamic) -> Array {
    value.flatten().try_cast_result().unwrap_or_else(|single| vec![single])
}

/// Reads an array of values of type `T`. A single value is read as an array of one.
pub fn list<T: Any + Clone>(name: &str, value: Dynamic) -> Result<Vec<T>> {
    let items = into_array(value);
    let mut values = Vec::with_capacity(items.len());
    for (item, number) in items.into_iter().zip(1..) {
        match item.flatten().try_cast_result() {
            Ok(value) => values.push(value),
            Err(item) => return Err(wrong_item(name, type_name(std::any::type_name::<T>()), &item, number)),
        }
    }
    Ok(values)
}

fn wrong_item(name: &str, expected: &str, item: &Dynamic, number: usize) -> Error {
    let found = type_name(item.type_name());
    let advice = match (expected, found) {
        ("Dataset", "string") => format!(". Write dataset({item:?})"),
        ("Model", "Dataset") => ". Pass the models first, then the datasets".into(),
        ("Model", "Features") => ". Write logreg(features) or svm(features)".into(),
        (_, "array") => ". Join arrays with +".into(),
        _ => String::new(),
    };
    let article = if found == "array" { "an" } else { "a" };
    failure!("`{name}` must hold {expected} values, but item {number} is {article} {found}{advice}")
}

/// Converts serialisable data to script maps, arrays, numbers and strings.
pub fn plain(value: &impl Serialize) -> Outcome<Dynamic> {
    // Converting through text keeps the f32 0.1 from becoming 0.10000000149.
    let value: Value =
        serde_json::to_string(value).and_then(|text| serde_json::from_str(&text)).map_err(Error::from)?;
    rhai::serde::to_dynamic(value)
}

/// Converts strings to a script array.
pub fn strings<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> Array {
    items.into_iter().map(|item| item.as_ref().into()).collect()
}

/// Calls a script's closure, which must return a `T`. If it does not, `advice` is added to the error.
pub fn call<T: Any + Clone>(context: &NativeCallContext, closure: &FnPtr, input: Dynamic, advice: &str) -> Outcome<T> {
    let output: Dynamic = closure.call_within_context(context, (input,))?;
    output.flatten().try_cast_result().map_err(|output| {
        let expected = type_name(std::any::type_name::<T>());
        let found = type_name(output.type_name());
        failure!("the closure must return a {expected}, but it returned {found}. {advice}").into()
    })
}
