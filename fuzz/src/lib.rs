//! Code that the fuzz targets share: a scratch folder, and mutations that keep a JSON document valid.

use std::path::PathBuf;
use std::sync::LazyLock;

use sentsh::script::{Script, Session};
use serde_json::{Value, json};

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

/// A path in the scratch folder.
pub fn path(name: &str) -> PathBuf {
    FOLDER.path().join(name)
}

/// Writes a file in the scratch folder, and returns its path.
pub fn file(name: &str, bytes: &[u8]) -> String {
    // sentsh remembers each notice, which over millions of inputs would look like a memory leak.
    sentsh_runtime::progress::forget_notices();
    std::fs::write(path(name), bytes).unwrap();
    path(name).display().to_string()
}

/// Runs a script with three variables: the scratch `folder`, the folder of the tiny `encoders`, and a tiny dataset `data`.
pub fn run(code: &str) {
    let encoders = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/encoders");
    let prelude = format!(
        r#"let folder = {:?}; let encoders = {encoders:?}; let rows = [];
           for at in 0..24 {{ rows.push([`${{["bad", "a", "good"][at % 3]}} ${{at % 8}}`, `${{at % 3}}`]); }}
           let data = dataset(rows);"#,
        FOLDER.path()
    );
    drop(Session::new().unwrap().run(&Script::inline("seeds", &format!("{prelude}{code}"))).unwrap());
}

/// Applies up to eight edits to `document`. Each takes five bytes: two choose a value, one the kind of edit, and two
/// are its argument.
pub fn mutate(document: &mut Value, edits: &[u8]) {
    for &[target_high, target_low, kind, argument_high, argument] in edits.as_chunks().0.iter().take(8) {
        let mut pointers = Vec::new();
        collect_pointers(document, String::new(), &mut pointers);
        let choose = |high, low| &pointers[usize::from(u16::from_be_bytes([high, low])) % pointers.len()];
        let other = document.pointer(choose(argument_high, argument)).unwrap().clone();
        let value = document.pointer_mut(choose(target_high, target_low)).unwrap();
        match (kind % 8, value) {
            (0, value) => *value = other,
            (1, value) => *value = extreme_value(argument),
            (2, Value::Array(items)) => items.truncate(argument.into()),
            (3, Value::Array(items)) => items.push(other),
            (kind, Value::Array(items)) if !items.is_empty() => {
                let index = usize::from(argument) % items.len();
                match kind {
                    4 => drop(items.remove(index)),
                    5 => items.rotate_left(index),
                    _ => items.push(items[index].clone()),
                }
            }
            (_, Value::Object(map)) if !map.is_empty() => {
                let key = map.keys().nth(usize::from(argument) % map.len()).unwrap().clone();
                map.remove(&key);
            }
            (_, Value::String(text)) => *text = String::from_utf8_lossy(&[argument_high, argument]).into(),
            (_, Value::Bool(flag)) => *flag = !*flag,
            (2, value) => *value = json!(value.as_f64().map(|number| -number)),
            (3 | 4, value) => *value = json!(value.as_u64().map(|number| number.saturating_add(1))),
            (_, value) => *value = argument.into(),
        }
    }
}

/// Collects the JSON pointers of `value` and its parts. Of a long array, only the first and last items and the objects
/// are included, or nearly every edit would change one of its numbers.
fn collect_pointers(value: &Value, pointer: String, pointers: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                if item.is_object() || index < 4 || index + 1 == items.len() {
                    collect_pointers(item, format!("{pointer}/{index}"), pointers);
                }
            }
        }
        Value::Object(map) => {
            for (key, item) in map {
                let escaped_key = key.replace('~', "~0").replace('/', "~1");
                collect_pointers(item, format!("{pointer}/{escaped_key}"), pointers);
            }
        }
        _ => (),
    }
    pointers.push(pointer);
}

fn extreme_value(choice: u8) -> Value {
    let values =
        json!([null, 0, 1, -1, 0.5, 1e-40, 3e38, -3e38, 1e300, u32::MAX, 1u64 << 32, 1u64 << 62, u64::MAX, "", [], {}]);
    values[usize::from(choice) % 16].clone()
}
