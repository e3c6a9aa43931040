//! Script functions that read and write tables as arrays of maps.

use std::path::Path;

use indexmap::IndexSet;
use rhai::plugin::*;
use rhai::{Array, Map};
use sentsh_data::read::{self, TableOptions};
use sentsh_data::write;
use sentsh_runtime::error::unknown;
use sentsh_runtime::{Context, Result, ensure};
use serde_json::Value;

use crate::script::convert::{self, Outcome, argument, strings, type_name};

/// Converts a value without changing it. Unlike in options, `1.0` stays a float.
fn convert_cell(value: &Dynamic) -> Result<Value> {
    ensure!(!value.is_variant() && !value.is_fnptr(), "a table cannot hold a {}", type_name(value.type_name()));
    Ok(serde_json::to_value(value)?)
}

fn write_rows(path: &str, rows: Array, chosen_columns: Option<Vec<String>>) -> Result<()> {
    let rows: Vec<Map> = convert::list("rows", rows.into())?;
    let keys: IndexSet<&str> = rows.iter().flat_map(Map::keys).map(|key| key.as_str()).collect();
    let columns: IndexSet<&str> = match &chosen_columns {
        Some(chosen) => chosen.iter().map(String::as_str).collect(),
        None => keys.clone(),
    };
    if let Some(missing) = columns.difference(&keys).next().filter(|_| !rows.is_empty()) {
        return Err(unknown("column", missing, &keys));
    }
    ensure!(rows.is_empty() || !columns.is_empty(), "the table has no columns");
    sentsh_runtime::memory::check("the table", &[rows.len(), columns.len(), size_of::<Value>()])?;
    let mut values = Vec::with_capacity(rows.len());
    for (row, number) in rows.iter().zip(1..) {
        let cell = |column: &&str| match row.get(*column) {
            Some(value) => convert::to_json(value, 0, convert_cell).context(format_args!("row {number}, `{column}`")),
            None => Ok(Value::Null),
        };
        values.push(columns.iter().map(cell).collect::<Result<_>>()?);
    }
    write::table(Path::new(path), &Vec::from_iter(columns), values)
}

#[export_module]
pub mod functions {
    /// Reads a table as an array with a map for each row. It needs no labels, and can have any format that `dataset`
    /// reads. A column of a CSV file holds numbers only if that changes none of its cells, so `007` stays a string.
    ///
    /// ```rhai
    /// write_text("new.csv", "stars,review\n5,I love it\n1,It broke after a day\n");
    /// read_table("new.csv").filter(|row| row.stars < 3)
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn read_table(path: &str, options: Map) -> Outcome<Array> {
        let options: TableOptions = convert::options(options)?;
        read::table(Path::new(path), &options.into())?.into_iter().map(rhai::serde::to_dynamic).collect()
    }

    /// Reads the text of each row that `read_table` returns. Their column is guessed as in `sentsh predict`.
    ///
    /// ```rhai
    /// write_text("new.csv", "stars,review\n5,I love it\n1,It broke after a day\n");
    /// models::bow().fit(dataset("sample-products")).predict(read_texts("new.csv"))
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn read_texts(path: &str, options: Map) -> Outcome<Array> {
        let options: TableOptions = convert::options(options)?;
        Ok(strings(read::texts(Path::new(path), &options.into())?))
    }

    #[rhai_fn(return_raw, volatile)]
    pub fn write_table(path: &str, rows: Array) -> Outcome<()> {
        Ok(write_rows(path, rows, None)?)
    }

    /// Writes an array of maps as `.csv`, `.tsv`, `.json`, `.jsonl`, `.xlsx` or `.parquet`. A map keeps its keys in
    /// alphabetical order, so give `columns` to choose the columns and their order. A key that a row lacks gives an empty cell.
    ///
    /// ```rhai
    /// let books = dataset("sample-books");
    /// let mistakes = models::bow().fit(books).score(books.test).mistakes(10);
    /// write_table("mistakes.csv", mistakes, ["text", "label", "predicted"])
    /// ```
    #[rhai_fn(name = "write_table", return_raw, volatile)]
    pub fn write_table_with(path: &str, rows: Array, columns: Array) -> Outcome<()> {
        Ok(write_rows(path, rows, Some(argument("columns", &columns.into())?))?)
    }
}
