//! The trained form of a model: it predicts, and it can be saved and loaded.

use ndarray::Array2;
use sentsh_runtime::archive::{Reader, Writer, field};
use sentsh_runtime::{Device, Result, bail};
use serde::Serialize;
use serde_json::Value;

use crate::context::RunContext;

/// What [`Family::fit`](crate::Family::fit) learned from the data.
pub trait Fitted: std::any::Any + Send + Sync {
    /// A row for each text, with the probability of each label in the order of `Training::labels`.
    fn probabilities(&self, texts: &[&str], context: &RunContext) -> Result<Array2<f32>>;

    /// Whether `text` has a word that the model knows, or `None` if the model has no vocabulary of words. A text with no
    /// known word is always marked for review.
    fn has_known_word(&self, _text: &str) -> Option<bool> {
        None
    }

    /// The attention weights of the tokens of `text`, or `None` if the model has no such weights to show.
    fn attention(&self, _text: &str) -> Result<Option<Attention>> {
        Ok(None)
    }

    /// The number of trained parameters.
    fn parameters(&self) -> usize;

    /// Roughly how many multiplications its transformers take for each token. All other work is small beside theirs.
    fn estimate_cost(&self) -> f64 {
        0.0
    }

    /// Whether it gives probabilities for exactly this many labels. A loaded file is checked with this.
    fn has_classes(&self, classes: usize) -> bool;

    /// Describes it as a JSON object, and adds its arrays to `writer`. The object's `kind` is the name under which the
    /// family's `restore` function is listed in `classifier::registry`. A model that cannot be saved returns an error.
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value>;
}

/// The attention that a network pays to the tokens of one text.
#[derive(Debug, Clone, Serialize)]
pub struct Attention {
    /// The tokens, in order.
    pub tokens: Vec<String>,
    /// For each attention operation of the network in turn, a weight for each token. These add up to 1. For
    /// self-attention, a weight is the mean over all heads and all queries.
    pub weights: Vec<Vec<f32>>,
}

/// [`Fitted::has_known_word`] for a model that has several parts, from the answer of each.
pub(super) fn any_known(answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut answers = answers.flatten().peekable();
    answers.peek()?;
    Some(answers.any(|is_known| is_known))
}

/// Sets the rows of `probabilities` at `indices` to what `predict` gives for the `texts` at those indices.
pub(super) fn predict_rows(
    texts: &[&str],
    indices: &[usize],
    probabilities: &mut Array2<f32>,
    predict: impl FnOnce(&[&str]) -> Result<Array2<f32>>,
) -> Result<()> {
    if !indices.is_empty() {
        let selected = predict(&indices.iter().map(|&index| texts[index]).collect::<Vec<_>>())?;
        for (&index, row) in indices.iter().zip(selected.rows()) {
            probabilities.row_mut(index).assign(&row);
        }
    }
    Ok(())
}

/// A family's function that rebuilds what [`Fitted::store`] described.
pub(super) type Restore = fn(&Value, &Loader) -> Result<Box<dyn Fitted>>;

/// Loads trained models of any registered family from one file.
pub(super) struct Loader<'a> {
    /// The arrays of the file.
    pub reader: &'a Reader<'a>,
    /// Where the model will compute.
    pub device: Device,
    /// Each `kind`, with the function that restores it.
    pub families: &'a [(&'a str, Restore)],
}

impl Loader<'_> {
    pub fn restore(&self, content: &Value) -> Result<Box<dyn Fitted>> {
        let kind: String = field(content, "kind")?;
        match self.families.iter().find(|(name, _)| *name == kind) {
            Some((_, restore)) => restore(content, self),
            None => bail!("this version of sentsh cannot load a model of the kind `{kind}`"),
        }
    }
}
