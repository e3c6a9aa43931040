//! Formats values for the REPL. `print` shows all of a value, but a preview shows only what fits on a screen.

use rhai::{Array, Dynamic, Map};
use sentsh_runtime::text::{counted, excerpt, list, table, terminal_width, wrapped};

/// How many items are shown if each takes a line.
const MAX_LINES: usize = 20;
/// How many items are shown if they are numbers or single words, which share lines.
const MAX_ITEMS: usize = 100;
/// How many characters of a string are shown.
const MAX_CHARACTERS: usize = 4000;
/// Maps are shown as a table only if each column can be this wide.
const MIN_COLUMN_WIDTH: usize = 12;
/// The columns that are shown of labelled rows that have too many for a table.
const MAIN_COLUMNS: [&str; 6] = ["text", "label", "predicted", "suggested", "confidence", "line"];

/// Formats a value as `print` does.
type Show<'a> = &'a dyn Fn(Dynamic) -> String;

pub fn preview(value: &Dynamic, show: Show) -> String {
    let width = terminal_width();
    if value.is_array() || value.is_map() {
        let line = one_line(value, width + 1, show);
        if line.chars().count() <= width {
            return line;
        }
    }
    if let Ok(items) = value.as_array_ref() {
        long_array(&items, width, show)
    } else if let Ok(map) = value.as_map_ref() {
        let lines = map.iter().map(|(key, value)| format!("{}: {}", key_literal(key), one_line(value, width, show)));
        format!("#{{\n{}}}{}", indented(lines, width), truncation_note(map.len(), MAX_LINES, "key"))
    } else if let Ok(text) = value.as_immutable_string_ref() {
        let start: String = text.chars().take(MAX_CHARACTERS).collect();
        format!("{start}{}", truncation_note(text.chars().count(), MAX_CHARACTERS, "character"))
    } else {
        show(value.clone()).lines().map(|line| wrap_if_long(line, width)).collect::<Vec<_>>().join("\n")
    }
}

/// Wraps a long line, unless it is a row of a table, whose columns would no longer line up.
fn wrap_if_long(line: &str, width: usize) -> String {
    let is_table_row = line.trim().contains("  ");
    if is_table_row || line.chars().count() <= width {
        return line.into();
    }
    let indent = &line[..line.len() - line.trim_start().len()];
    wrapped(line, indent, "    ", width)
}

fn long_array(items: &Array, width: usize, show: Show) -> String {
    if let Some(table) = as_table(&items[..items.len().min(MAX_LINES)], width, show) {
        return format!("{table}{}", truncation_note(items.len(), MAX_LINES, "row"));
    }
    let shown: Vec<String> = items.iter().take(MAX_ITEMS).map(|item| one_line(item, width, show)).collect();
    if shown.iter().any(|item| item.contains(' ')) {
        format!("[\n{}]{}", indented(shown.into_iter(), width), truncation_note(items.len(), MAX_LINES, "item"))
    } else {
        let text = format!("[{}]", shown.join(", "));
        format!("{}{}", wrapped(&text, "", " ", width), truncation_note(items.len(), MAX_ITEMS, "item"))
    }
}

/// Formats `items` as a table, if they are all maps with the same few keys.
fn as_table(items: &[Dynamic], width: usize, show: Show) -> Option<String> {
    let maps: Vec<_> = items.iter().map(|item| item.as_map_ref().ok()).collect::<Option<_>>()?;
    let first: &Map = maps.first()?;
    let have_same_keys = maps.iter().all(|map| map.keys().eq(first.keys()));
    let max_columns = width / MIN_COLUMN_WIDTH;
    let is_too_wide = first.len() > max_columns && first.contains_key("text");
    let (keys, hidden): (Vec<&str>, Vec<&str>) =
        first.keys().map(|key| key.as_str()).partition(|key| !is_too_wide || MAIN_COLUMNS.contains(key));
    if !have_same_keys || !(1..=max_columns).contains(&keys.len()) {
        return None;
    }
    let cell = |value: &Dynamic| match value.as_float() {
        Ok(number) if number == 0.0 || number.abs() >= 0.001 => format!("{number:.4}"),
        _ if value.is_string() => value.to_string(),
        _ => one_line(value, width, show),
    };
    let header = keys.iter().map(ToString::to_string).collect();
    let rows = maps.iter().map(|map| keys.iter().map(|&key| cell(&map[key])).collect());
    let is_numeric: Vec<bool> = keys.iter().map(|&key| first[key].is_float() || first[key].is_int()).collect();
    let table = table([header].into_iter().chain(rows), |column| is_numeric[column]);
    if hidden.is_empty() {
        return Some(table);
    }
    Some(format!("{table}\n{}", wrapped(&format!("Other columns: {}.", list(&hidden, MAX_LINES)), "", "", width)))
}

fn indented(lines: impl Iterator<Item = String>, width: usize) -> String {
    lines.take(MAX_LINES).map(|line| format!("  {},\n", excerpt(&line, width - 3))).collect()
}

fn truncation_note(total: usize, shown: usize, noun: &str) -> String {
    if total <= shown {
        return String::new();
    }
    format!("\n… and {}. Use print(..) to see everything.", counted(total - shown, &format!("more {noun}")))
}

fn key_literal(key: &str) -> String {
    if rhai::is_valid_identifier(key) { key.into() } else { format!("{key:?}") }
}

/// Formats a value in Rhai syntax, with floats rounded. However large the value is, this stops soon after `width`.
pub fn one_line(value: &Dynamic, width: usize, show: Show) -> String {
    if let Ok(items) = value.as_array_ref() {
        format!("[{}]", join_items(items.iter().map(|item| (String::new(), item)), width, show))
    } else if let Ok(map) = value.as_map_ref() {
        let entries = join_items(map.iter().map(|(key, item)| (format!("{}: ", key_literal(key)), item)), width, show);
        if map.is_empty() { "#{}".into() } else { format!("#{{ {entries} }}") }
    } else if let Ok(text) = value.as_immutable_string_ref() {
        format!("{:?}", text.chars().take(width).collect::<String>())
    } else if let Ok(number) = value.as_float() {
        let rounded = if number.abs() < 100.0 { format!("{number:.3e}") } else { format!("{number:.2}") };
        format!("{:?}", rounded.parse().unwrap_or(number))
    } else {
        // `print` uses a one-line form for a value inside an array.
        let in_array = show(vec![value.clone()].into());
        in_array.strip_circumfix('[', ']').unwrap_or(&in_array).into()
    }
}

/// Joins items with commas until the line is `width` characters long. Each item follows its prefix.
fn join_items<'a>(items: impl Iterator<Item = (String, &'a Dynamic)>, width: usize, show: Show) -> String {
    let mut line = String::new();
    for (prefix, item) in items {
        let Some(remaining) = width.checked_sub(line.chars().count() + 1) else { break };
        if !line.is_empty() {
            line.push_str(", ");
        }
        line.push_str(&prefix);
        line.push_str(&one_line(item, remaining, show));
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_are_wrapped_and_table_rows_are_not() {
        assert_eq!(wrap_if_long("  one two three", 12), "  one two\n    three");
        assert_eq!(wrap_if_long("  one two  three", 12), "  one two  three");
    }
}
