//! How a model's texts are prepared and pooled, according to the JSON files in its folder.

use std::num::NonZeroUsize;
use std::path::Path;

use sentsh_compute::tape::{Pooling, PoolingChoices};
use sentsh_runtime::{Context, Result, bail, ensure};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::architecture;
use super::files::{CONFIG, MODULES, POOLING, PROMPTS, SENTENCE_CONFIG, TOKENIZER_CONFIG, get_module_class, json};

/// The poolings that an encoder accepts.
pub const POOLINGS: PoolingChoices = PoolingChoices(&["mean", "cls"]);

/// The longest window, unless the user sets `max_tokens`. The cost of attention grows with the square of the length.
const MAX_WINDOW: usize = 512;

/// Whether the content of `config.json` is that of a model with a classification head.
pub fn is_classifier(config: &Value) -> bool {
    config["architectures"][0].as_str().is_some_and(|name| name.ends_with("SequenceClassification"))
}

/// Reads the `pooling` option of an encoder.
pub fn optional_pooling<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Pooling>, D::Error> {
    Option::<String>::deserialize(deserializer)?.map(|name| POOLINGS.parse(&name)).transpose()
}

/// How a text is prepared for the transformer, and how the output becomes a sentence embedding.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SentenceConfig {
    pub prefix: String,
    pub lowercase: bool,
    /// The maximum number of tokens that are read at once, including special tokens.
    #[serde(rename = "limit")]
    pub max_tokens: usize,
    /// Whether a longer text is divided into windows. If not, it is truncated, as in classifier files of format 1.
    #[serde(default)]
    pub reads_whole_text: bool,
    pub pooling: Pooling,
    /// Whether a sentence embedding is scaled to unit length.
    pub normalise: bool,
    /// How many leading dimensions of a sentence embedding are kept, after it is scaled. The default is all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub truncate_dim: Option<NonZeroUsize>,
    /// Whether a text is tokenised as model2vec does it: without special tokens and without the unknown token.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_static: bool,
    /// Whether the model leaves the prefix out of its pooling. Such a model can be used only with no prefix.
    #[serde(skip)]
    pub excludes_prefix: bool,
}

impl SentenceConfig {
    /// Reads the settings as sentence-transformers or model2vec does. `model` is the content of `config.json`.
    pub fn read(folder: &Path, model: &Value) -> Result<Self> {
        let shape = architecture::configure(model).context(CONFIG)?.shape();
        let defaults = SentenceConfig {
            prefix: String::new(),
            lowercase: false,
            max_tokens: shape.positions.min(MAX_WINDOW),
            reads_whole_text: true,
            pooling: Pooling::Mean,
            normalise: false,
            truncate_dim: None,
            is_static: false,
            excludes_prefix: false,
        };
        if shape.is_static() {
            return Ok(SentenceConfig { normalise: model["normalize"] == true, is_static: true, ..defaults });
        }
        let sentence = json(folder, SENTENCE_CONFIG)?;
        let prompts = json(folder, PROMPTS)?;
        let limit =
            sentence["max_seq_length"].as_u64().or(json(folder, TOKENIZER_CONFIG)?["model_max_length"].as_u64());
        let prompt = prompts["default_prompt_name"].as_str().and_then(|prompt| prompts["prompts"][prompt].as_str());
        let mut config = SentenceConfig {
            prefix: prompt.unwrap_or(infer_prefix(&folder.to_string_lossy())).into(),
            lowercase: sentence["do_lower_case"] == true,
            max_tokens: defaults.max_tokens.min(limit.map_or(usize::MAX, |limit| limit as usize)),
            truncate_dim: Deserialize::deserialize(&prompts["truncate_dim"])
                .context(format_args!("{PROMPTS}: `truncate_dim`"))?,
            ..defaults
        };
        for module in json(folder, MODULES)?.as_array().into_iter().flatten() {
            match get_module_class(module) {
                "Dense" => ensure!(!config.normalise, "{MODULES}: a `Dense` module after `Normalize` is not supported"),
                "Transformer" => (),
                "Pooling" => {
                    let settings = json(folder, POOLING)?;
                    config.pooling = pooling(&settings).context(POOLING)?;
                    config.excludes_prefix = settings["include_prompt"] == false;
                }
                "Normalize" => config.normalise = true,
                other => bail!("{MODULES}: a `{other}` module is not supported"),
            }
        }
        Ok(config)
    }
}

/// The prefix of the model in the directory `path`. E5 was trained with one, which only its model card mentions.
fn infer_prefix(path: &str) -> &'static str {
    let mut components = path.rsplit(['/', '\\']).filter(|component| !component.is_empty());
    let last = components.next();
    // In a cache, a model's directory is models--OWNER--NAME/snapshots/COMMIT.
    let is_cached = components.next() == Some("snapshots");
    let name = if is_cached { components.next().and_then(|name| name.rsplit("--").next()) } else { last };
    let has_word = |word| name.unwrap_or_default().split(['-', '_']).any(|part| part.eq_ignore_ascii_case(word));
    match (has_word("e5"), has_word("instruct")) {
        (true, true) => "Instruct: Classify the sentiment of the text\nQuery: ",
        (true, false) => "query: ",
        (false, _) => "",
    }
}

fn pooling(config: &Value) -> Result<Pooling> {
    // Older files have a flag for each mode, and newer ones name the mode.
    let enabled = config.as_object().into_iter().flatten().filter(|(_, flag)| **flag == true);
    let modes = enabled.filter_map(|(key, _)| key.strip_prefix("pooling_mode_")).chain(config["pooling_mode"].as_str());
    match modes.collect::<Vec<_>>()[..] {
        ["mean_tokens" | "mean"] => Ok(Pooling::Mean),
        ["cls_token" | "cls"] => Ok(Pooling::Cls),
        [] => bail!("the file is missing, or does not say which pooling to use"),
        ref other => bail!("pooling by {} is not supported: only mean and cls pooling are", other.join(" and ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recognises_e5_by_its_name() {
        let names =
            ["intfloat/e5-small-v2", "my/multilingual-E5-base/", "hub/models--intfloat--e5-base/snapshots/ab12"];
        assert_eq!(names.map(infer_prefix), ["query: "; 3]);
        let others = ["e5-trials/roberta-base", "base5", "", "hub/models--e5--bert/snapshots/ab12", "bert-instruct"];
        assert_eq!(others.map(infer_prefix), [""; 5]);
        let instruction = infer_prefix("intfloat/multilingual-e5-large-instruct");
        assert_eq!(instruction, "Instruct: Classify the sentiment of the text\nQuery: ");
    }
}
