//! Experiments, tested through the `sentsh` binary.

mod cache;
mod figures;
mod method;
mod predictions;
mod reports;
mod scripts;

use serde_json::Value;

use crate::program::Sandbox;

/// Runs code whose value is Results, and returns their runs without the timings, which differ every time.
fn runs(sandbox: &Sandbox, code: &str) -> Vec<Value> {
    sandbox.eval(&format!(r#"{code}.save("runs.json")"#));
    let mut runs = sandbox.runs("runs.json");
    for run in &mut runs {
        run["seconds"] = Value::Null;
        run["predict_seconds"] = Value::Null;
        for epoch in run["history"].as_array_mut().unwrap() {
            epoch["seconds"] = Value::Null;
        }
    }
    runs
}

/// How many values of a kind the cache holds: `run`, `skipgram` or `sswe`.
fn cached(sandbox: &Sandbox, kind: &str) -> usize {
    let entries = std::fs::read_dir(sandbox.cache().join("computed").join(kind)).into_iter().flatten();
    entries.filter(|entry| !entry.as_ref().unwrap().file_name().to_string_lossy().starts_with('.')).count()
}

/// Writes `count` different texts, with no splits. The first word of a text determines its label.
fn write_reviews(sandbox: &Sandbox, name: &str, count: usize) {
    let row =
        |at: usize| format!("{} film number {at},{}\n", ["bad", "good"][at % 2], ["negative", "positive"][at % 2]);
    sandbox.write(name, format!("text,label\n{}", (0..count).map(row).collect::<String>()));
}
