//! The types of cells, for output formats that store them.

use std::sync::Arc;

use chrono::NaiveDateTime;

/// A spreadsheet's number format, such as `00000` or `dd/mm/yyyy`.
pub type FormatCode = Option<Arc<str>>;

/// What a cell stores. Its text is in [`Record::cells`](super::Record::cells).
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Text,
    /// A cell of a format that has no types, such as CSV.
    Untyped,
    Boolean(bool),
    Integer(i64, FormatCode),
    Float(f64, FormatCode),
    /// A date, with or without a time of day. It has no time zone, and whole milliseconds.
    DateTime(NaiveDateTime, FormatCode),
    /// A spreadsheet's duration or time of day, in days.
    Duration(f64, FormatCode),
}

impl Value {
    /// The value of the JSON `source`. A list, and a number that 64 bits would round, are text.
    pub fn from_json(source: &str) -> Value {
        if source == "null" {
            Value::Null
        } else if let Ok(flag) = source.parse() {
            Value::Boolean(flag)
        } else if let Ok(integer) = source.parse() {
            Value::Integer(integer, None)
        } else {
            let is_exact = |number: &f64| {
                number.is_finite() && significant_digits(source) == significant_digits(&number.to_string())
            };
            source.parse().ok().filter(is_exact).map_or(Value::Text, |number| Value::Float(number, None))
        }
    }
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').into()
}
