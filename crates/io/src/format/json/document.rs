//! Finds the rows in a file that is one JSON object, such as an API's response or a table saved by pandas.

use indexmap::IndexMap;
use sentsh_labels::label;
use sentsh_runtime::notice;
use serde_json::value::RawValue;

use super::columns::number_columns;
use super::raw::{Members, RawParts, serialize};
use crate::names;
use crate::table::Request;

/// The rows in `document`, or `None` if the document is itself one row.
pub fn find_rows(document: &RawValue, request: &Request) -> Option<Vec<Box<RawValue>>> {
    let members = document.members();
    let is_row = members.iter().any(|(key, value)| names::suggests_text(key) && value.is_string());
    // An API's envelope: `{"status": "ok", "data": {"reviews": [..]}}`.
    if !is_row
        && let [inner] = members.values().filter(|value| contains_rows(value)).collect::<Vec<_>>()[..]
        && inner.is_object()
    {
        return find_rows(inner, request);
    }
    // The index is of no use for training, and must not be mistaken for a label.
    let with_index = |index: &RawValue, row: Members| {
        if !request.is_for_prediction() {
            return serialize(&row);
        }
        serialize(&[(find_unused_key("index", &row), index)].into_iter().chain(row).collect::<Members>())
    };
    let mut lists = members.clone();
    lists.retain(|_, value| value.is_array());
    // pandas' `split` form.
    if let (Some(columns), Some(data)) = (lists.get("columns"), lists.get("data")) {
        let columns: Vec<String> = columns.items().into_iter().map(|name| name.to_cell().into()).collect();
        let mut indexes = lists.get("index").into_iter().flat_map(|index| index.items());
        let name_cells = |row: &RawValue| {
            let cells: Members = columns.iter().cloned().zip(row.items()).collect();
            match indexes.next() {
                _ if !row.is_array() => row.to_owned(),
                Some(index) => with_index(index, cells),
                None => serialize(&cells),
            }
        };
        return Some(data.items().into_iter().map(name_cells).collect());
    }
    let keys_are_columns = members.keys().any(|key| names::suggests_text(key));
    // pandas' `columns` and `index` forms.
    if !members.is_empty() && members.values().all(|value| value.is_object()) {
        let rows = if keys_are_columns {
            transpose(&members)
        } else {
            members.iter().map(|(key, row)| (key.clone(), row.members())).collect()
        };
        return Some(rows.into_iter().map(|(index, row)| with_index(&serialize(&index), row)).collect());
    }
    let is_nested = |list: &RawValue| list.items().first().is_some_and(|item| item.is_object() || item.is_array());
    let has_only_lists = lists.len() == members.len();
    let has_only_flat_lists = has_only_lists && !lists.values().any(|list| is_nested(list));
    if has_only_flat_lists && keys_are_columns {
        return Some(transpose(&members).values().map(serialize).collect());
    }
    if lists.keys().filter(|key| names::split_of(key).is_some()).count() > 1 {
        return Some(concatenate(&lists, "split"));
    }
    if lists.len() > 1 && has_only_flat_lists {
        return Some(concatenate(&lists, "group"));
    }
    let candidates = lists.iter().filter(|(_, list)| !is_row && (has_only_lists || is_nested(list)));
    let (key, longest) = candidates.max_by_key(|(_, list)| list.items().len())?;
    let get_row_keys = |list: &RawValue| list.items().first().map(|row| Vec::from_iter(row.members().into_keys()));
    let row_keys = get_row_keys(longest).filter(|keys| !keys.is_empty());
    let has_same_columns = row_keys.is_some() && lists.values().all(|list| get_row_keys(list) == row_keys);
    if lists.len() > 1 && (has_same_columns || lists.keys().all(|key| label::strength(key).is_some())) {
        return Some(concatenate(&lists, "group"));
    }
    notice(format!("{}: read the rows under `{key}`.", request.source_name));
    Some(longest.items().into_iter().map(RawValue::to_owned).collect())
}

/// Whether `value` is a list of objects, or an object that contains one.
fn contains_rows(value: &RawValue) -> bool {
    value.items().first().is_some_and(|item| item.is_object()) || value.members().into_values().any(contains_rows)
}

/// `name`, with underscores added until it is not a key of `row`.
fn find_unused_key(name: &str, row: &Members) -> String {
    let mut name = name.to_owned();
    while row.contains_key(&name) {
        name.push('_');
    }
    name
}

/// The rows of `{"text": [..], "label": [..]}` or `{"text": {"0": ..}, "label": {"0": ..}}`, by their index.
fn transpose<'a>(columns: &Members<'a>) -> IndexMap<String, Members<'a>> {
    let mut rows: IndexMap<String, Members> = IndexMap::new();
    for (name, &column) in columns {
        let numbered = column.items().into_iter().enumerate().map(|(index, value)| (index.to_string(), value));
        for (index, value) in numbered.chain(column.members()) {
            rows.entry(index).or_default().insert(name.clone(), value);
        }
    }
    rows
}

/// The rows of `{"train": [..], "test": [..]}` or `{"good": [..], "bad": [..]}`, with their list's key in `column`.
fn concatenate(lists: &Members, column: &str) -> Vec<Box<RawValue>> {
    let mut rows = Vec::new();
    for (key, list) in lists {
        let key = serialize(key);
        for item in list.items() {
            let mut row = if item.is_object() {
                item.members()
            } else if item.is_array() {
                number_columns(item.items())
            } else {
                Members::from_iter([("text".into(), item)])
            };
            row.insert(find_unused_key(column, &row), &key);
            rows.push(serialize(&row));
        }
    }
    rows
}
