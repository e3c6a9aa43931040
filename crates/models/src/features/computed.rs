//! Features that are computed by a function that the user wrote.
//!
//! The function is called only on the thread that calls `fit`, `compare` or `predict`: its outputs are precomputed
//! before any worker thread starts. Code cannot be part of a cache key, so the digest of those outputs is used.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;
use ndarray::{Array1, Array2, Axis};
use schemars::JsonSchema;
use sentsh_compute::Sparse;
use sentsh_compute::matmul::into_matrix;
use sentsh_data::{Row, Vocabulary};
use sentsh_runtime::digest::Hasher;
use sentsh_runtime::options::within;
use sentsh_runtime::text::{counted, excerpt};
use sentsh_runtime::{Digest, Options, Result, bail, cancel, ensure};
use serde::{Deserialize, Serialize};

use super::{Block, Features, Matrix};

/// The largest absolute value of a feature. The squares of larger values would overflow in the solver.
const MAX_VALUE: f32 = 1e15;

/// The features that a function returns for one text.
#[derive(Debug, Clone, Serialize)]
pub enum Values {
    /// A column for each number, standardised on the training texts. Every text must have the same number of them.
    Numbers(Vec<f32>),
    /// A column for each name that occurs in training. The values are not scaled. Those of a repeated name are summed.
    Named(Vec<(Box<str>, f32)>),
}

/// The options of computed features.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ComputedOptions {
    /// A factor for every value. A larger one gives these features more influence than the others in the model.
    pub weight: f32,
}

impl Default for ComputedOptions {
    fn default() -> Self {
        ComputedOptions { weight: 1.0 }
    }
}

impl Options for ComputedOptions {
    fn check(&self) -> Result<()> {
        within("weight", self.weight, 0.001..=1000.0)
    }
}

type Compute = dyn Fn(&str) -> Result<Values> + Send + Sync;

/// A function with its precomputed outputs, shared by all models that use it.
struct Function {
    name: String,
    compute: Box<Compute>,
    outputs_by_text: RwLock<HashMap<Arc<str>, Arc<Values>>>,
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[derive(Debug, Clone, Serialize)]
pub(super) struct Computed {
    #[serde(skip)]
    function: Arc<Function>,
    /// The digest of the outputs that were last precomputed for this recipe.
    outputs: Option<Digest>,
    options: ComputedOptions,
}

impl Features {
    /// Features from any function of the text, which must always give the same values for the same text.
    /// A classifier that uses them cannot be saved.
    pub fn computed(
        name: &str,
        options: ComputedOptions,
        compute: impl Fn(&str) -> Result<Values> + Send + Sync + 'static,
    ) -> Result<Features> {
        options.check()?;
        let function = Function { name: name.into(), compute: Box::new(compute), outputs_by_text: RwLock::default() };
        Ok(Features(vec![Block::Computed(Computed { function: function.into(), outputs: None, options })]))
    }
}

impl Computed {
    fn values(&self, text: &str) -> Result<Arc<Values>> {
        if let Some(values) = self.function.outputs_by_text.read().unwrap_or_else(PoisonError::into_inner).get(text) {
            return Ok(values.clone());
        }
        cancel::check()?;
        let values = (self.function.compute)(text)?;
        let invalid = match &values {
            Values::Numbers(numbers) => numbers.iter().copied().find(is_out_of_range),
            Values::Named(pairs) => pairs.iter().map(|(_, value)| *value).find(is_out_of_range),
        };
        match invalid {
            Some(value) => bail!(
                "{self} returned {value} for \"{}\": a feature must be a finite number of at most {MAX_VALUE:e} in absolute value",
                excerpt(text, 40)
            ),
            None => Ok(values.into()),
        }
    }

    /// Calls the function on each text, and keeps its outputs.
    pub(super) fn precompute(&mut self, rows: &[&Row]) -> Result<()> {
        let mut hasher = Hasher::default();
        for row in rows {
            let values = self.values(&row.text)?;
            hasher.part(serde_json::to_vec(&values)?);
            let mut outputs_by_text = self.function.outputs_by_text.write().unwrap_or_else(PoisonError::into_inner);
            outputs_by_text.insert(row.text.clone(), values);
        }
        self.outputs = Some(hasher.finish());
        Ok(())
    }

    /// The outputs as a dense matrix, for a function that returns numbers.
    fn dense_matrix(&self, texts: &[&str], columns: usize) -> Result<Array2<f32>> {
        let mut all = Vec::with_capacity(texts.len() * columns);
        for text in texts {
            match &*self.values(text)? {
                Values::Numbers(numbers) if numbers.len() == columns => all.extend(numbers),
                _ => return self.mismatch(text, &counted(columns, "number")),
            }
        }
        Ok(into_matrix((texts.len(), columns), all))
    }

    /// The outputs as a sparse matrix, for a function that returns names. A name that has no column is skipped.
    fn sparse_matrix(&self, texts: &[&str], mut column_of: impl FnMut(&str) -> Option<u32>) -> Result<Sparse> {
        let mut matrix = Sparse::new(0);
        for text in texts {
            let values = self.values(text)?;
            let Values::Named(pairs) = &*values else { return self.mismatch(text, "a map or strings") };
            let mut row = BTreeMap::new();
            for (name, value) in pairs {
                if let Some(column) = column_of(name) {
                    *row.entry(column).or_insert(0.0) += value * self.options.weight;
                }
            }
            matrix.push(row);
        }
        Ok(matrix)
    }

    fn mismatch<T>(&self, text: &str, expected: &str) -> Result<T> {
        bail!(
            "{self} must return the same kind of value for every text. It returned {expected} for the first text, \
             but not for \"{}\"",
            excerpt(text, 40)
        )
    }
}

fn is_out_of_range(value: &f32) -> bool {
    value.is_nan() || value.abs() > MAX_VALUE
}

impl fmt::Display for Computed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "features({}{})", self.function.name, self.options.as_argument())
    }
}

/// Computed features after fitting on the training texts.
pub struct Extractor {
    source: Computed,
    columns: Columns,
}

enum Columns {
    Numbers { mean: Array1<f32>, scale: Array1<f32> },
    Named(Vocabulary),
}

impl Extractor {
    pub(super) fn fit(source: &Computed, texts: &[&str]) -> Result<(Extractor, Matrix)> {
        let columns = match &*source.values(texts.first().expect("there are training texts"))? {
            Values::Numbers(first) => {
                let rows = source.dense_matrix(texts, first.len())?;
                // The mean squared norm of the rows is then 1, as it is for TF-IDF.
                let target_std = source.options.weight / (first.len() as f32).sqrt();
                let scale = rows.std_axis(Axis(0), 0.0).mapv(|std| if std > 1e-12 { target_std / std } else { 0.0 });
                Columns::Numbers { mean: rows.mean_axis(Axis(0)).expect("there are training texts"), scale }
            }
            Values::Named(_) => {
                let mut names = Vocabulary::default();
                source.sparse_matrix(texts, |name| Some(names.intern(name)))?;
                Columns::Named(names)
            }
        };
        let extractor = Extractor { source: source.clone(), columns };
        ensure!(extractor.columns() > 0, "{source} returned no features for any training text");
        let matrix = extractor.transform(texts)?;
        Ok((extractor, matrix))
    }

    pub(crate) fn transform(&self, texts: &[&str]) -> Result<Matrix> {
        Ok(match &self.columns {
            Columns::Numbers { mean, scale } => {
                Matrix::Dense((self.source.dense_matrix(texts, mean.len())? - mean) * scale)
            }
            Columns::Named(names) => {
                let mut matrix = self.source.sparse_matrix(texts, |name| names.find(name))?;
                matrix.columns = names.len();
                Matrix::Sparse(matrix)
            }
        })
    }

    pub fn columns(&self) -> usize {
        match &self.columns {
            Columns::Numbers { mean, .. } => mean.len(),
            Columns::Named(names) => names.len(),
        }
    }

    pub fn refuse_to_store<T>(&self) -> Result<T> {
        bail!(
            "this classifier cannot be saved: it uses {}, and a file cannot hold that code. Keep the script and train \
             again when you need it. If the code only looks for a pattern, a tokenizer rule can replace it: \
             ngrams(#{{ tokenizer: #{{ replace: [[\"!+\", \" EXCLAIMS \"]] }} }})",
            self.source
        )
    }
}
