//! Labels texts by asking a large language model (LLM), with one request for each text.

mod answer;
mod counts;
mod parameters;
mod prompt;
mod requester;
mod session;

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use sentsh_data::{Split, read, write};
pub use sentsh_io::download::chat::Address;
use sentsh_io::options::DatasetOptions;
use sentsh_runtime::limits::MAX_LABELS;
use sentsh_runtime::options::within;
use sentsh_runtime::{Options, Result, ensure};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};
use session::Session;

use crate::Labelling;
use crate::label_counts::LabelCounts;

/// The options of [`Model::llm`](crate::Model::llm).
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LlmOptions {
    /// The name of the model. It can be left out if the server has only one.
    pub model: Option<String>,
    /// How many rows of the train split are shown as examples, with each label equally often. The seed chooses them.
    pub examples: usize,
    /// Your own instructions. `{labels}` becomes the list of labels. `{text}` becomes the text, which otherwise
    /// follows in a message of its own.
    pub prompt: Option<String>,
    /// The labels to choose from if there is no dataset.
    pub labels: Vec<String>,
    /// How many requests are sent at the same time.
    pub concurrency: usize,
    /// How many seconds to wait for an answer.
    pub timeout: f64,
    /// How often a request is sent again after a timeout, a rate limit or a server error.
    pub retries: u32,
    /// A longer text is cut to this many characters.
    pub max_chars: usize,
    /// More fields for each request, which replace the defaults for `temperature`, `max_tokens` and `response_format`.
    /// The value `()` removes a field.
    pub request: Map<String, Value>,
    /// The name of the environment variable that holds the API key.
    pub key_variable: String,
}

impl Default for LlmOptions {
    fn default() -> Self {
        LlmOptions {
            model: None,
            examples: 0,
            prompt: None,
            labels: ["negative", "neutral", "positive"].map(String::from).into(),
            concurrency: 4,
            timeout: 120.0,
            retries: 5,
            max_chars: 8000,
            request: Map::new(),
            key_variable: "SENTSH_LLM_KEY".into(),
        }
    }
}

impl Options for LlmOptions {
    fn check(&self) -> Result<()> {
        within("examples", self.examples, 0..=1000)?;
        within("concurrency", self.concurrency, 1..=256)?;
        within("timeout", self.timeout, 0.01..=3600.0)?;
        within("retries", self.retries, 0..=10)?;
        within("max_chars", self.max_chars, 1..=1_000_000)?;
        let are_labels = self.labels.iter().all(|label| !label.trim().is_empty());
        ensure!(
            are_labels && (2..=MAX_LABELS).contains(&self.labels.len()),
            "`labels` needs from 2 to {MAX_LABELS} names"
        );
        for field in ["model", "messages", "stream"] {
            ensure!(!self.request.contains_key(field), "`request` cannot set `{field}`");
        }
        // The message does not repeat the value, because the usual mistake is to give the key itself.
        let is_name = self.key_variable.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        ensure!(
            is_name && !self.key_variable.is_empty(),
            "`key_variable` is the name of an environment variable in capitals, such as OPENAI_API_KEY, and not the key"
        );
        Ok(())
    }
}

/// An LLM, and how it is asked. It never holds the key.
#[derive(Debug, Serialize)]
pub struct Llm {
    #[serde(serialize_with = "serialize_address")]
    address: Address,
    options: LlmOptions,
}

fn serialize_address<S: Serializer>(address: &Address, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(address)
}

impl Llm {
    /// Checks the address and the options.
    pub fn new(url: &str, options: LlmOptions) -> Result<Llm> {
        options.check()?;
        Ok(Llm { address: Address::parse(url)?, options })
    }

    /// Labels a file with the `labels` of its options, as [`write::annotate`] does, and returns the number of rows.
    /// An LLM gives no probabilities, so the column `confidence` is empty.
    pub fn label_file(&self, input: Option<&Path>, output: Option<&Path>, options: &DatasetOptions) -> Result<usize> {
        let mut session = Session::new(self, &[], &Split::default(), 0)?;
        let mut unread_file = input.filter(|path| path.is_file());
        let mut counts = LabelCounts::new(&[]);
        let rows = write::annotate(input, output, options, None, |batch| {
            // A whole file is sent at once, so that the user is told the total first. If it has lines that cannot be
            // read, it is sent in batches like a stream, and `annotate` reports those lines.
            if let Some(Ok(all)) = unread_file.take().map(|path| read::texts(path, options)) {
                session.label(&all.iter().map(String::as_str).collect::<Vec<_>>())?;
            }
            let labels = session.label(batch)?;
            counts.add(labels.iter().map(String::as_str));
            Ok(labels.into_iter().map(|label| (label, f32::NAN)).collect())
        });
        session.report();
        rows.inspect(|&row_count| counts.announce(row_count, output))
    }

    pub(super) fn uses_examples(&self) -> bool {
        self.options.examples > 0
    }

    pub(super) fn label(&self, texts: &[&str], labels: &[String], train: &Split, seed: u64) -> Result<Labelling> {
        let mut session = Session::new(self, labels, train, seed)?;
        let labels = session.label(texts);
        session.report();
        Ok(Labelling { labels: labels?, seconds: session.seconds() })
    }
}

impl fmt::Display for Llm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "llm({:?}{})", self.address.to_string(), self.options.as_argument())
    }
}
