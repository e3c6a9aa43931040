//! A model that is a function from a text to its label.
//!
//! As for computed features, the function is called only on the thread that calls `fit`, `compare` or `predict`.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use sentsh_data::Row;
use sentsh_labels::label::NO_LABEL;
use sentsh_runtime::digest::Hasher;
use sentsh_runtime::text::{counted, excerpt, list};
use sentsh_runtime::{Digest, Result, cancel, ensure, notice};
use serde::Serialize;

use crate::Labelling;
use crate::predictions::known_spellings;

type Function = dyn Fn(&str) -> Result<Option<String>> + Send + Sync;

#[derive(Clone, Serialize)]
pub(super) struct Rule {
    #[serde(skip)]
    name: String,
    #[serde(skip)]
    function: Arc<Function>,
    #[serde(skip)]
    outputs_by_text: Arc<HashMap<Arc<str>, Output>>,
    /// The digest of the precomputed outputs, which stands for the code in the recipe.
    outputs: Option<Digest>,
}

#[derive(Clone)]
struct Output {
    label: Option<String>,
    seconds: f64,
}

impl Rule {
    pub fn new(name: &str, function: Arc<Function>) -> Rule {
        Rule { name: name.into(), function, outputs_by_text: Arc::default(), outputs: None }
    }

    fn output(&self, text: &str) -> Result<Output> {
        if let Some(output) = self.outputs_by_text.get(text) {
            return Ok(output.clone());
        }
        cancel::check()?;
        let started = Instant::now();
        let label = (self.function)(text)?;
        Ok(Output { label, seconds: started.elapsed().as_secs_f64() })
    }

    /// The same rule, which now holds its output for the text of each of `rows`.
    pub fn precomputed(&self, rows: &[&Row]) -> Result<Rule> {
        let mut outputs_by_text = HashMap::default();
        let mut hasher = Hasher::default();
        for row in rows {
            let output = self.output(&row.text)?;
            hasher.part(output.label.as_deref().unwrap_or(NO_LABEL));
            outputs_by_text.insert(row.text.clone(), output);
        }
        Ok(Rule { outputs_by_text: outputs_by_text.into(), outputs: Some(hasher.finish()), ..self.clone() })
    }

    /// The rule's label for each text, spelled as in `labels` unless that is empty.
    pub fn label(&self, texts: &[&str], labels: &[String]) -> Result<Labelling> {
        let outputs: Vec<Output> = texts.iter().map(|text| self.output(text)).collect::<Result<_>>()?;
        let seconds = outputs.iter().map(|output| output.seconds).sum();
        let given: Vec<&str> = outputs.iter().filter_map(|output| output.label.as_deref()).collect();
        let spellings = if labels.is_empty() {
            given.iter().map(|label| (*label, *label)).collect()
        } else {
            known_spellings(&self.to_string(), &given, labels)
        };
        ensure!(
            given.is_empty() || !spellings.is_empty(),
            "{self} returns labels such as `{}`, but the labels are {}",
            excerpt(given[0], 40),
            list(labels, 12)
        );
        if given.len() < texts.len() && !labels.is_empty() {
            let count = counted(texts.len() - given.len(), "text");
            notice(format!("{self} returns no label for {count}. They count as wrong."));
        }
        let spelled = |output: &Output| {
            output.label.as_deref().and_then(|label| spellings.get(label)).map(|label| label.to_string())
        };
        let labels = outputs.iter().map(|output| spelled(output).unwrap_or(NO_LABEL.into())).collect();
        Ok(Labelling { labels, seconds })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rule({})", self.name)
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
