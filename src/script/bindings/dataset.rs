//! Datasets, their splits and their audits.

use std::collections::BTreeMap;
use std::path::Path;

use rhai::plugin::*;
use rhai::{Array, FnPtr, Map};
use sentsh_data::dataset::SPLIT_NAMES;
use sentsh_data::read::Part;
use sentsh_data::{Dataset, Row, Split};
use sentsh_io::options::DatasetOptions;
use sentsh_models::embedding::Vectors;
use sentsh_runtime::error::unknown;
use sentsh_runtime::text::counted;
use sentsh_runtime::{Result, bail, ensure, failure};

use super::registration::properties;
use crate::experiment::Audit;
use crate::script::convert::{self, Outcome, argument, call, plain, strings, type_name};
use crate::script::state::run_settings;

/// A cell as a script sees it. It becomes a number only if the number keeps all of its digits.
pub fn cell_value(cell: &str) -> Dynamic {
    match (cell.parse::<i64>(), cell.parse::<f64>()) {
        (Ok(number), _) if number.to_string() == cell => number.into(),
        (Err(_), Ok(number)) if number.abs() < 1e15 && cell.contains('.') => number.into(),
        _ => cell.to_owned().into(),
    }
}

/// A row as a script sees it: a map of its text, its label and its other columns.
fn row_map(row: &Row) -> Map {
    let other_columns = row.columns.iter().flat_map(|columns| columns.iter());
    let mut map: Map = other_columns.map(|(name, cell)| ((&**name).into(), cell_value(cell))).collect();
    map.insert("text".into(), (&*row.text).into());
    map.insert("label".into(), (&*row.label).into());
    map
}

/// The same with `added` entries. A column whose name is among them gets `_2` after its name.
pub fn row_map_with(row: &Row, added: Map) -> Map {
    let mut map = row_map(row);
    for (key, value) in added {
        if let Some(column) = map.insert(key.clone(), value) {
            map.entry(format!("{key}_2").into()).or_insert(column);
        }
    }
    map
}

/// The iterator of a `for` loop over a split.
pub fn iterate_rows(split: Dynamic) -> Box<dyn Iterator<Item = Dynamic>> {
    let split = split.cast::<Split>();
    Box::new((0..split.len()).map(move |index| row_map(&split[index]).into()))
}

fn call_predicate(context: &NativeCallContext, keep: &FnPtr, row: &Row) -> Outcome<bool> {
    call(context, keep, row_map(row).into(), "Write a test, such as |row| row.text.len > 20")
}

/// A label as text. A script may write it as a number.
fn label_text(label: &Dynamic) -> Result<String> {
    let is_compound = label.is_array() || label.is_map() || label.is_blob() || label.is_fnptr() || label.is_variant();
    ensure!(!is_compound, "a label is a string or a number, not a {}", type_name(label.type_name()));
    Ok(label.to_string())
}

/// Reads rows that are given as `[text, label]` or as `#{ text, label }`.
fn from_pairs(items: Array, options: &DatasetOptions) -> Result<Dataset> {
    let mut pairs = Vec::with_capacity(items.len());
    for (item, number) in items.into_iter().zip(1..) {
        let fields: Array = match item.flatten().try_cast_result::<Map>() {
            Ok(mut row) => ["text", "label"].into_iter().filter_map(|key| row.remove(key)).collect(),
            Err(item) => item.into_array().unwrap_or_default(),
        };
        match &fields[..] {
            [text, label] if text.is_string() => pairs.push((text.to_string(), label_text(label)?)),
            _ => bail!("item {number} must be a pair such as [\"a fine film\", \"positive\"]"),
        }
    }
    Dataset::from_pairs("dataset", pairs, options)
}

fn from_parts(parts: Map, options: &DatasetOptions) -> Result<Dataset> {
    let mut sources = [None, None, None];
    for (key, part) in parts {
        let index =
            SPLIT_NAMES.iter().position(|name| *name == key).ok_or_else(|| unknown("split", &key, SPLIT_NAMES))?;
        sources[index] = Some(match part.flatten().try_cast_result::<Split>() {
            Ok(rows) => Part::Rows(rows),
            Err(source) => Part::Source(argument(&key, &source)?),
        });
    }
    Dataset::from_parts(sources, options)
}

properties! {
    dataset: Dataset {
        /// The dataset's name.
        name: String = dataset.name.clone();
        /// The dataset's labels, sorted from negative to positive if they are sentiment labels.
        labels: Array = strings(dataset.labels());
        /// The rows that models learn from.
        train: Split = dataset.train.clone();
        /// The validation rows, which hyperparameters are tuned on.
        dev: Split = dataset.dev.clone();
        /// The rows that are only scored.
        test: Split = dataset.test.clone();
    }

    split: Split {
        /// Each row's text.
        texts: Array = strings(split.texts());
        /// Each row's label.
        labels: Array = strings(split.labels());
    }
}

#[export_module]
pub mod functions {
    /// Reads labelled texts, and makes the splits that they lack. `source` is a catalog name, a file, a folder,
    /// `hf://owner/name`, an array of `[text, label]` pairs, or `#{ train, dev, test }` with a Split or a source for each.
    /// There, a source that has its own splits gives only the split that its key names. `#{ test }` alone stays
    /// whole, to score classifiers that are already trained.
    ///
    /// ```rhai
    /// let reviews = dataset("sample-products");
    /// dataset(#{ train: reviews.train, test: dataset("sample-products").test })
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn dataset(context: NativeCallContext, source: Dynamic, options: Map) -> Outcome<Dataset> {
        let options = DatasetOptions { run: run_settings(&context), ..convert::options(options)? };
        Ok(match source.flatten() {
            pairs if pairs.is_array() => from_pairs(pairs.cast(), &options),
            parts if parts.is_map() => from_parts(parts.cast(), &options),
            name => Dataset::load(&argument::<String>("source", &name)?, &options),
        }?)
    }

    /// The same dataset under another name.
    pub fn named(dataset: Dataset, name: &str) -> Dataset {
        dataset.named(name)
    }

    /// Renames labels. Those that are not listed stay, and `()` drops a label's rows.
    ///
    /// ```rhai
    /// dataset("sample-books").relabel(#{ "very negative": "negative", "very positive": "positive", neutral: () })
    /// ```
    #[rhai_fn(return_raw)]
    pub fn relabel(dataset: Dataset, names: Map) -> Outcome<Dataset> {
        let mut new_names = BTreeMap::new();
        for (old, new) in &names {
            let new = if new.is_unit() { None } else { Some(label_text(new)?) };
            new_names.insert(old.to_string(), new);
        }
        Ok(dataset.relabel(&new_names)?)
    }

    /// Keeps the rows for which `keep` is true, in every split. A row is a map of `text`, `label` and the other columns.
    ///
    /// ```rhai
    /// dataset("sample-books").filter(|row| row.text.len > 40)
    /// ```
    #[rhai_fn(return_raw)]
    pub fn filter(context: NativeCallContext, dataset: Dataset, keep: FnPtr) -> Outcome<Dataset> {
        dataset.filter(|row| call_predicate(&context, &keep, row))
    }

    /// Rewrites every text. A classifier trained on the result cannot be saved: for that, use the `tokenizer` option.
    ///
    /// ```rhai
    /// dataset("sample-books").map(|text| text.sub_string(0, 30))
    /// ```
    #[rhai_fn(return_raw)]
    pub fn map(context: NativeCallContext, dataset: Dataset, rewrite: FnPtr) -> Outcome<Dataset> {
        let advice = "Methods such as trim and replace change a string in place, so write |text| { text.trim(); text }, or use text.sub(pattern, replacement)";
        dataset.map(|text| call::<ImmutableString>(&context, &rewrite, text.into(), advice).map(Into::into))
    }

    #[rhai_fn(return_raw)]
    pub fn sample(dataset: Dataset, count: Dynamic) -> Outcome<Dataset> {
        Ok(dataset.sample(argument("count", &count)?))
    }

    /// Reduces the train split to `count` rows, and keeps the proportions of the labels. Dev and test stay whole. The
    /// default `seed` is the value of `--seed`.
    ///
    /// ```rhai
    /// dataset("sample-books").sample(100, 7)
    /// ```
    #[rhai_fn(name = "sample", return_raw)]
    pub fn sample_with_seed(dataset: Dataset, count: Dynamic, seed: Dynamic) -> Outcome<Dataset> {
        Ok(dataset.sample_with_seed(argument("count", &count)?, argument("seed", &seed)?))
    }

    /// Joins two datasets, split by split.
    #[rhai_fn(name = "+")]
    pub fn concat(first: Dataset, second: Dataset) -> Dataset {
        first.concat(&second)
    }

    /// Describes an array of texts that have no labels: their lengths, duplicates and related rows.
    #[rhai_fn(name = "audit", return_raw)]
    pub fn audit_texts(texts: Array) -> Outcome<Audit> {
        let texts: Vec<String> = argument("texts", &texts.into())?;
        Ok(Audit::from_texts("the array", &texts, None, &Default::default()))
    }

    #[rhai_fn(name = "audit", return_raw)]
    pub fn audit_options(dataset: Dataset, options: Map) -> Outcome<Audit> {
        Ok(Audit::new(&dataset, None, &convert::options(options)?))
    }

    /// Finds problems in a dataset: imbalance, duplicates, related rows, conflicting labels and low vector coverage.
    /// The facts are also properties: `baseline`, `duplicates`, `near_duplicates`, `groups`, `conflicts`,
    /// `ceiling`, `overlap` and more.
    ///
    /// ```rhai
    /// dataset("sample-transit").audit()
    /// ```
    #[rhai_fn(name = "audit", return_raw)]
    pub fn audit_with(dataset: Dataset, vectors: Vectors, options: Map) -> Outcome<Audit> {
        Ok(Audit::new(&dataset, Some(&vectors), &convert::options(options)?))
    }

    /// One of the audit's facts. `audit.baseline` is short for `audit["baseline"]`.
    #[rhai_fn(index_get, pure, return_raw)]
    pub fn fact(audit: &mut Audit, key: &str) -> Outcome<Dynamic> {
        let facts: Map = plain(audit)?.cast();
        Ok(facts.get(key).cloned().ok_or_else(|| unknown("property of an Audit", key, facts.keys()))?)
    }

    /// The number of rows.
    #[rhai_fn(name = "len", get = "len", pure)]
    pub fn len(split: &mut Split) -> i64 {
        split.len() as i64
    }

    /// The row at a position, from 0.
    #[rhai_fn(index_get, pure, return_raw)]
    pub fn row(split: &mut Split, position: i64) -> Outcome<Map> {
        let from_start = if position < 0 { position + split.len() as i64 } else { position };
        let row = usize::try_from(from_start).ok().and_then(|index| split.get(index));
        Ok(row_map(row.ok_or_else(|| {
            failure!("there is no row {position}, because the split has {}", counted(split.len(), "row"))
        })?))
    }

    /// Keeps the rows for which `keep` is true.
    #[rhai_fn(name = "filter", return_raw)]
    pub fn filter_rows(context: NativeCallContext, split: Split, keep: FnPtr) -> Outcome<Split> {
        split.filter(|row| call_predicate(&context, &keep, row))
    }

    /// Writes each row's id, text and label for another system to predict: see `predictions`. The format is .jsonl,
    /// which holds every text exactly, or .csv or .tsv.
    ///
    /// ```rhai
    /// dataset("sample-books").test.save("test.jsonl")
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn save(split: Split, path: &str) -> Outcome<()> {
        Ok(split.save(Path::new(path))?)
    }
}
