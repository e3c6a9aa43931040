//! The options that bring an LLM into `compare` and `predict`.

use clap::Args;
use sentsh_models::Model;
use sentsh_models::llm::{Llm, LlmOptions};
use sentsh_runtime::Result;
use serde_json::{Map, Value};

use super::flags::usage;

#[derive(Args)]
#[command(next_help_heading = "Asking a large language model (LLM)")]
pub struct LlmFlags {
    /// Sends the texts to the LLM behind this OpenAI-compatible API, such as http://localhost:8080/v1. If it needs a
    /// key, put that in the environment variable SENTSH_LLM_KEY
    #[arg(long, value_name = "URL")]
    llm: Option<String>,
    /// The name of the model, if the server has several
    #[arg(long, value_name = "NAME", requires = "llm")]
    llm_model: Option<String>,
    /// Your own instructions for the LLM. {labels} becomes the list of labels
    #[arg(long, value_name = "TEXT", requires = "llm")]
    llm_prompt: Option<String>,
    /// How many requests are sent at the same time
    #[arg(long, value_name = "N", requires = "llm", default_value_t = LlmOptions::default().concurrency)]
    llm_concurrency: usize,
    /// More fields for each request, as JSON, such as '{"reasoning_effort": "none"}'. The value null removes a field
    #[arg(long, value_name = "JSON", requires = "llm", value_parser = json_object)]
    llm_request: Option<Map<String, Value>>,
}

fn json_object(text: &str) -> Result<Map<String, Value>, &'static str> {
    serde_json::from_str(text).map_err(|_| r#"expected a JSON object, such as '{"max_tokens": 2000}'"#)
}

impl LlmFlags {
    fn options(&self) -> LlmOptions {
        LlmOptions {
            model: self.llm_model.clone(),
            prompt: self.llm_prompt.clone(),
            concurrency: self.llm_concurrency,
            request: self.llm_request.clone().unwrap_or_default(),
            ..LlmOptions::default()
        }
    }

    /// The row for `compare`, if `--llm` is given.
    pub fn model(&self, examples: usize) -> Result<Option<Model>> {
        self.llm.as_ref().map(|url| usage(Model::llm(url, LlmOptions { examples, ..self.options() }))).transpose()
    }

    /// The LLM for `predict`, if `--llm` is given. If `labels` is empty, it has the default ones.
    pub fn labeller(&self, labels: &[String]) -> Result<Option<Llm>> {
        let mut options = self.options();
        if !labels.is_empty() {
            options.labels = labels.iter().map(|label| label.trim().to_owned()).collect();
        }
        self.llm.as_ref().map(|url| usage(Llm::new(url, options))).transpose()
    }
}
