//! The columns that are added to a table for its predictions.

use sentsh_runtime::notice;

use crate::names;
use crate::table::{Shape, Value};

/// The cells that are added to one row.
#[derive(Debug, Clone)]
pub struct Prediction {
    /// The predicted label.
    pub label: String,
    /// Its probability. NaN, from a model that has none, is written as an empty cell or as null.
    pub confidence: f32,
    /// The cells of the further columns.
    pub extra: Vec<Cell>,
}

impl Prediction {
    /// The cells after the label.
    pub(super) fn iter_cells(&self) -> impl Iterator<Item = Cell> {
        [Cell::Probability(self.confidence)].into_iter().chain(self.extra.iter().copied())
    }
}

/// A value that is written in the same way in every format.
#[derive(Debug, Clone, Copy)]
pub enum Cell {
    /// `true` or `false`.
    Flag(bool),
    /// A number from 0 to 1, with four decimals.
    Probability(f32),
    /// Any other number, with four decimals.
    Number(f64),
}

impl Cell {
    /// Appends its text to `bytes`. A null has none.
    pub(super) fn write(self, bytes: &mut Vec<u8>) {
        match self {
            Cell::Flag(flag) => bytes.extend_from_slice(if flag { b"true" } else { b"false" }),
            Cell::Probability(probability) if probability.is_nan() => (),
            Cell::Probability(probability) => {
                // Formatting it as a float would take longer than writing the rest of its row.
                let units = (f64::from(probability.clamp(0.0, 1.0)) * 1e4).round() as u32;
                let digit = |power: u32| b'0' + (units / power % 10) as u8;
                bytes.extend([digit(10_000), b'.', digit(1000), digit(100), digit(10), digit(1)]);
            }
            Cell::Number(number) => bytes.extend(format!("{number:.4}").bytes()),
        }
    }

    /// Its value in a format that has types.
    pub(super) fn to_value(self) -> Value {
        match self {
            Cell::Flag(flag) => Value::Boolean(flag),
            Cell::Probability(probability) if probability.is_nan() => Value::Null,
            Cell::Probability(probability) => Cell::Number(probability.clamp(0.0, 1.0).into()).to_value(),
            Cell::Number(number) => Value::Float((number * 1e4).round() / 1e4, None),
        }
    }
}

/// `predicted`, `confidence` and the `extra` columns, each with a number if the input already has its name.
pub fn name_added_columns(shape: &Shape, extra: &[String]) -> Vec<String> {
    // A nested column such as `review.text` occupies the key `review`.
    let taken: Vec<String> = shape.names.iter().filter_map(|name| name.split('.').next()).map(String::from).collect();
    let is_taken = |name: &String| taken.iter().any(|own| names::same(own, name));
    let mut added = vec!["predicted".to_owned(), "confidence".to_owned()];
    let mut number = 1;
    while added.iter().any(is_taken) {
        number += 1;
        added = vec![format!("predicted_{number}"), format!("confidence_{number}")];
    }
    if number > 1 {
        notice(format!(
            "{} already has a column `predicted` or `confidence`, so the new columns are `{}` and `{}`.",
            shape.place, added[0], added[1]
        ));
    }
    for name in extra {
        let unused = names::unused(name, &taken);
        if unused != *name {
            notice(format!("{} already has a column `{name}`, so the new column is `{unused}`.", shape.place));
        }
        added.push(unused);
    }
    added
}
