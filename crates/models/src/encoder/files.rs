//! The files that a model is published as.

use std::collections::BTreeSet;
use std::path::Path;

use sentsh_io::download::hub::is_valid_name;
use sentsh_runtime::{Context, Result, bail, ensure};
use serde_json::Value;

use super::architecture;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WORDPIECE_VOCABULARY: &str = "vocab.txt";
pub const BPE_VOCABULARY: &str = "vocab.json";
pub const BPE_MERGES: &str = "merges.txt";
/// XLM-RoBERTa's and CamemBERT's name for a SentencePiece model, and DeBERTa's.
pub const SENTENCEPIECE: [&str; 2] = ["sentencepiece.bpe.model", "spm.model"];
pub const ADDED_TOKENS: &str = "added_tokens.json";
pub const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub const MODULES: &str = "modules.json";
pub const POOLING: &str = "1_Pooling/config.json";
pub const SENTENCE_CONFIG: &str = "sentence_bert_config.json";
pub const PROMPTS: &str = "config_sentence_transformers.json";

/// The files that are read if the model has them.
pub const OPTIONAL: [&str; 5] = [TOKENIZER_CONFIG, MODULES, POOLING, SENTENCE_CONFIG, PROMPTS];

/// The files that can hold the weights or list their shards, the preferred one first.
const WEIGHTS: [&str; 4] =
    ["model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"];

/// A file's content, or null if there is no such file.
pub fn json(folder: &Path, file: &str) -> Result<Value> {
    match std::fs::read(folder.join(file)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Value::Null),
        bytes => serde_json::from_slice(&bytes.context(file)?).context(file),
    }
}

/// The content of `config.json`.
pub fn config(folder: &Path) -> Result<Value> {
    let mut config = json(folder, CONFIG)?;
    let Some(settings) = config.as_object_mut() else { bail!("there is no {CONFIG}, so this is not a model") };
    // This may be a path on the publisher's machine, and would be copied into saved classifiers.
    settings.shift_remove("_name_or_path");
    if config["model_type"].is_null()
        && let Some(model_type) = architecture::infer_model_type(&config)
    {
        config["model_type"] = model_type.into();
    }
    Ok(config)
}

/// The files to build the tokenizer from. `has` tells whether the model has a file.
pub fn tokenizer_files(has: impl Fn(&str) -> bool) -> Result<Vec<&'static str>> {
    let mut files = if has(TOKENIZER) {
        return Ok(vec![TOKENIZER]);
    } else if has(BPE_VOCABULARY) && has(BPE_MERGES) {
        vec![BPE_VOCABULARY, BPE_MERGES]
    } else if has(WORDPIECE_VOCABULARY) {
        vec![WORDPIECE_VOCABULARY]
    } else if let Some(file) = SENTENCEPIECE.into_iter().find(|file| has(file)) {
        vec![file]
    } else {
        bail!(
            "there is no {TOKENIZER}, no {WORDPIECE_VOCABULARY}, no {BPE_VOCABULARY} with {BPE_MERGES}, and no \
             SentencePiece model. To write one with Hugging Face transformers, call save_pretrained(folder) on the tokenizer"
        )
    };
    if has(ADDED_TOKENS) {
        files.push(ADDED_TOKENS);
    }
    Ok(files)
}

/// The file that holds the weights, or lists their shards.
pub fn weights_file(has: impl Fn(&str) -> bool) -> Result<&'static str> {
    match WEIGHTS.into_iter().find(|file| has(file)) {
        Some(file) => Ok(file),
        None => bail!("there are no weights: neither {} nor {}, whole or in shards", WEIGHTS[0], WEIGHTS[2]),
    }
}

pub fn is_index(file: &str) -> bool {
    file.ends_with(".index.json")
}

/// The files that hold the weights: `file` itself, or the shards that it lists.
pub fn shards(folder: &Path, file: &str) -> Result<Vec<String>> {
    if !is_index(file) {
        return Ok(vec![file.into()]);
    }
    let index = json(folder, file)?;
    let entries = index["weight_map"].as_object().into_iter().flatten();
    let names: BTreeSet<&str> = entries.map(|(_, shard)| shard.as_str().unwrap_or_default()).collect();
    ensure!(
        !names.is_empty() && names.iter().all(|name| is_valid_name(name)),
        "{file}: `weight_map` must list files in the model's own folder"
    );
    Ok(names.into_iter().map(String::from).collect())
}

/// The name of the class of an entry in `modules.json`.
pub fn get_module_class(module: &Value) -> &str {
    module["type"].as_str().and_then(|class| class.rsplit('.').next()).unwrap_or("unnamed")
}

/// The file with the settings and the file with the weights of each `Dense` module.
pub fn list_dense_files(directory: &Path, has: impl Fn(&str) -> bool) -> Result<Vec<[String; 2]>> {
    let mut files = Vec::new();
    let modules = json(directory, MODULES)?;
    for module in modules.as_array().into_iter().flatten().filter(|module| get_module_class(module) == "Dense") {
        let Some(path) = module["path"].as_str().filter(|path| is_valid_name(path)) else {
            bail!("{MODULES}: the `path` of a `Dense` module must be a subdirectory, but is {}", module["path"])
        };
        let config = format!("{path}/{CONFIG}");
        ensure!(has(&config), "there is no {config}");
        let weights = weights_file(|file| !is_index(file) && has(&format!("{path}/{file}"))).context(path)?;
        files.push([config, format!("{path}/{weights}")]);
    }
    Ok(files)
}

/// All files that the model in `folder` needs. Fails if it has no tokenizer or no weights.
pub fn required(folder: &Path) -> Result<Vec<String>> {
    let has = |file: &str| folder.join(file).is_file();
    let weights = weights_file(has)?;
    let mut files: BTreeSet<String> =
        [CONFIG, weights].into_iter().chain(tokenizer_files(has)?).map(Into::into).collect();
    files.extend(shards(folder, weights)?);
    files.extend(list_dense_files(folder, has)?.into_iter().flatten());
    Ok(files.into_iter().collect())
}
