//! Reads labels that are stored as one column of 0 and 1 for each class, such as spaCy's `cats`.

use indexmap::IndexMap;
use sentsh_io::names::{self, LabelRank};
use sentsh_io::table::Grid;
use sentsh_labels::label;
use sentsh_runtime::notice;

/// `grid` with a label column that names each row's class, if it has one-hot columns and no other labels.
pub fn decode(grid: Grid) -> Grid {
    // The classes of each group of columns, such as `pos` and `neg` for `cats.pos` and `cats.neg`.
    let mut groups: IndexMap<&str, Vec<(usize, &str)>> = IndexMap::new();
    let mut has_other_labels = !grid.shape.label_columns.is_empty();
    for (column, name) in grid.shape.names.iter().enumerate() {
        match split_class(name) {
            Some((prefix, class)) if (0..grid.len()).all(|row| parse_flag(grid.cell(row, column)).is_some()) => {
                groups.entry(prefix).or_default().push((column, class));
            }
            _ => has_other_labels |= names::label_rank(name) >= LabelRank::Rating,
        }
    }
    groups.retain(|_, classes| classes.len() > 1);
    if has_other_labels || groups.is_empty() {
        return grid;
    }
    let mut decoded = grid.clone();
    for (prefix, classes) in groups {
        let name = names::unused(prefix, &decoded.shape.names);
        decoded = decoded.with_column(&name, |row| {
            let active = classes.iter().filter(|(column, _)| parse_flag(grid.cell(row, *column)) == Some(true));
            match &Vec::from_iter(active.map(|(_, class)| *class))[..] {
                [] => String::new(),
                [class] => class.to_string(),
                several => serde_json::Value::from(several).to_string(),
            }
        });
        let titles = grid.shape.titles(classes.iter().map(|(column, _)| *column));
        notice(format!("{}: read the one-hot columns {titles} as the column `{name}`.", grid.shape.place));
        decoded.shape.label_columns.insert(name);
    }
    decoded
}

/// The name of the label column and the class that a column such as `cats.joy`, `label_joy` or `positive` stands for.
fn split_class(name: &str) -> Option<(&str, &str)> {
    if label::strength(name).is_some() {
        return Some(("label", name));
    }
    let (prefix, class) = name.rsplit_once('.').or_else(|| name.split_once('_'))?;
    let key = prefix.rsplit('.').next()?;
    let is_label = key == "cats" || key == "emotion" || names::label_rank(key) >= LabelRank::Class;
    (is_label && !names::is_metadata(class)).then_some((prefix, class))
}

fn parse_flag(cell: &str) -> Option<bool> {
    match &*cell.to_lowercase() {
        "1" | "1.0" | "true" => Some(true),
        "0" | "0.0" | "false" | "" => Some(false),
        _ => None,
    }
}
