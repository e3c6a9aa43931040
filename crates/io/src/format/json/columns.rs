//! Turns JSON rows into cells. The keys of nested objects are joined with dots: `user.name`.

use std::borrow::Cow;

use sentsh_runtime::limits::MAX_COLUMNS;
use serde_json::value::RawValue;

use super::label_studio::merge_annotations;
use super::raw::{Members, RawParts, serialize};
use crate::table::{Detail, Record, Request, Shape, Value};

/// The text of a cell, and the JSON value that it comes from.
type Cell<'a> = (Cow<'a, str>, &'a RawValue);

pub struct Columns {
    /// The column of each key.
    indexes: foldhash::HashMap<String, usize>,
    /// Annotation tools write one label as a list of one item, which is read as that item. When rows are written
    /// out again, lists are kept, except in the `text_columns`.
    is_for_prediction: bool,
    text_columns: Vec<String>,
    needs_types: bool,
}

impl Columns {
    pub fn new(request: &Request) -> Self {
        Columns {
            indexes: Default::default(),
            is_for_prediction: request.is_for_prediction(),
            text_columns: request.hints.clone(),
            needs_types: request.get_detail() == Detail::Types,
        }
    }

    /// Fills `record` from `row`, and adds new columns to `shape`.
    pub fn fill(&mut self, row: &RawValue, record: &mut Record, shape: &mut Shape) {
        let mut cells = Vec::with_capacity(shape.names.len());
        if row.is_object() {
            cells.resize(shape.names.len(), ("".into(), RawValue::NULL));
            self.flatten(row, "", shape, &mut cells);
            record.json.push_str(row.get());
        } else {
            let values = if row.is_array() { row.items() } else { vec![row] };
            cells.extend(values.into_iter().take(MAX_COLUMNS + 1).map(|value| self.to_cell("", value)));
            shape.names.resize(shape.names.len().max(cells.len()), String::new());
            record.json.push_str(serialize(&number_columns(cells.iter().map(|(_, value)| *value))).get());
        }
        record.cells.extend(cells.iter().map(|(text, _)| &**text));
        if self.needs_types {
            record.values.extend(cells.iter().map(|(_, value)| Value::from_json(value.get())));
        }
    }

    /// Puts each member of `object` in the column whose name is `prefix` followed by its key.
    fn flatten<'a>(&mut self, object: &'a RawValue, prefix: &str, shape: &mut Shape, cells: &mut Vec<Cell<'a>>) {
        object.for_each_member(|key, value| {
            let name = if prefix.is_empty() { key } else { format!("{prefix}{key}").into() };
            // Annotation tools also wrap an object in a list of one item.
            let inner = if let [item] = value.items()[..] { item } else { value };
            if !self.is_for_prediction
                && name == "annotations"
                && let Some(labels) = merge_annotations(value)
            {
                // A Label Studio task gets a column for each question.
                for (question, label) in labels {
                    self.set_cell(&question, (label.into(), RawValue::NULL), shape, cells);
                    shape.label_columns.insert(question);
                }
            } else if inner.is_object() {
                self.flatten(inner, &format!("{name}."), shape, cells);
            } else {
                self.set_cell(&name, self.to_cell(&name, value), shape, cells);
            }
        });
    }

    fn set_cell<'a>(&mut self, name: &str, cell: Cell<'a>, shape: &mut Shape, cells: &mut Vec<Cell<'a>>) {
        if let Some(&column) = self.indexes.get(name) {
            cells[column] = cell;
        } else if shape.names.len() <= MAX_COLUMNS {
            self.indexes.insert(name.into(), shape.names.len());
            shape.names.push(name.into());
            cells.push(cell);
        }
    }

    fn to_cell<'a>(&self, column: &str, value: &'a RawValue) -> Cell<'a> {
        let keeps_lists = || self.is_for_prediction && !self.text_columns.iter().any(|name| name == column);
        (if value.is_array() && !keeps_lists() { unwrap_list(value) } else { value.to_cell() }, value)
    }
}

/// `values` under the keys `column1`, `column2` and so on.
pub fn number_columns<'a>(values: impl IntoIterator<Item = &'a RawValue>) -> Members<'a> {
    values.into_iter().zip(1..).map(|(value, number)| (format!("column{number}"), value)).collect()
}

/// `value` as a cell, where an empty list is nothing and a list of one item is that item.
pub fn unwrap_list(value: &RawValue) -> Cow<'_, str> {
    match value.items()[..] {
        [] if value.is_array() => "".into(),
        [item] => unwrap_list(item),
        _ => value.to_cell(),
    }
}
