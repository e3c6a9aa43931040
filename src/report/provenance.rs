//! How results were produced: the selected hyperparameters, the failed runs, and the inputs.

use indexmap::{IndexMap, IndexSet};
use sentsh_runtime::Digest;
use sentsh_runtime::text::{excerpt, with_commas};
use serde_json::Value;

use super::document::Section;
use super::table::{Field, Kind, Table, row};
use crate::experiment::{Results, Run};

/// The data that the models' vectors come from. It is shown with the scores, so that a reader notices substitute data.
pub fn vectors(results: &Results) -> Option<String> {
    let sources: Vec<_> =
        results.sources().iter().map(|source| format!("{} ({})", excerpt(&source.name, 60), source.size)).collect();
    (!sources.is_empty()).then(|| format!("Vectors from: {}.", sources.join(", ")))
}

pub fn failures(results: &Results) -> Section {
    let rows = results.failures.iter().map(|failure| {
        let error = Field::new(Kind::Prose, excerpt(&failure.error, 400));
        row(&failure.model, [Field::short(&failure.dataset), Field::number(failure.seed.to_string()), error])
    });
    let table = Table::new(["model", "dataset", "seed", "error"], rows);
    Section::new("Failures", "These runs failed, so no score includes them.", [table])
}

pub fn chosen(results: &Results) -> Section {
    let training_sets = results.training_sets();
    let mut rows = Vec::new();
    for model in &results.models {
        let mut fields = Vec::new();
        for &(_, column) in &training_sets {
            let runs = results.runs_of(&model.name, &results.datasets[column].name);
            fields.push(Field::new(Kind::Code, chosen_settings(runs)));
        }
        if fields.iter().any(|field| !field.text.is_empty()) {
            rows.push(row(&model.name, fields));
        }
    }
    let table = Table::new([""].into_iter().chain(training_sets.iter().map(|(name, _)| *name)), rows);
    let caption = "The settings that were chosen on the dev (validation) split, and the epoch that was kept. \
                   If they differ between seeds or folds, all are listed.";
    Section::new("Chosen settings", caption, [table])
}

/// The settings that were chosen in `runs`, such as `hidden: 64; epoch: 3 / 5`.
fn chosen_settings<'a>(runs: impl Iterator<Item = &'a Run>) -> String {
    let mut choices: IndexMap<&str, IndexSet<String>> = IndexMap::new();
    for (key, value) in runs.flat_map(|run| &run.chosen) {
        if !["recipe", "hash", "members"].contains(&key.as_str()) {
            choices.entry(key).or_default().insert(value_text(value));
        }
    }
    let mut parts = Vec::new();
    for (key, values) in choices {
        let values = Vec::from_iter(values).join(" / ");
        parts.push(if key == "candidate" { values } else { format!("{key}: {values}") });
    }
    excerpt(&parts.join("; "), 240)
}

/// A value as text, without JSON's quotes. Numbers are rounded to `f32`.
fn value_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.as_f64().map(|number| (number as f32).to_string()).unwrap_or_default(),
        Value::Array(items) => format!("[{}]", items.iter().map(value_text).collect::<Vec<_>>().join(", ")),
        Value::Object(map) => {
            let given = map.iter().filter(|(_, value)| !value.is_null());
            given.map(|(key, value)| format!("{key}: {}", value_text(value))).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

fn hash(digest: &Digest) -> Field {
    Field::short(digest.to_string().chars().take(12).collect::<String>())
}

pub fn origins(results: &Results) -> Section {
    let experiments = results.provenance.iter().map(|entry| {
        let texts = [entry.source.clone(), entry.seed.to_string(), entry.device.clone(), value_text(&entry.settings)];
        row(&entry.version, texts.map(Field::short))
    });
    let datasets = results.datasets.iter().map(|dataset| {
        let counts = dataset.sizes.into_iter().chain([dataset.labels.len()]).map(with_commas).map(Field::number);
        let note = match (dataset.folds, &dataset.benchmark) {
            (Some(folds), _) => format!("the first of {folds} folds"),
            (None, Some(benchmark)) => format!("the benchmark {benchmark}"),
            (None, None) => String::new(),
        };
        row(&dataset.name, counts.chain([hash(&dataset.hash), Field::short(note)]))
    });
    let sources =
        results.sources().into_iter().map(|source| row(&source.name, [Field::short(&source.size), hash(&source.hash)]));
    let models = results
        .models
        .iter()
        .map(|model| row(&model.name, [hash(&model.hash), Field::new(Kind::Code, excerpt(&model.recipe, 400))]));
    let tables = [
        Table::new(["sentsh", "source hash", "seed", "device", "settings"], experiments).titled("Experiment"),
        Table::new(["name", "train", "dev", "test", "labels", "hash", ""], datasets).titled("Datasets"),
        Table::new(["name", "size", "hash"], sources).titled("Vectors were made from"),
        Table::new(["name", "hash", "recipe"], models).titled("Models"),
    ];
    Section::new(
        "Provenance",
        "The data and models that were actually used. Each hash is the start of a hash of the content.",
        tables,
    )
}
