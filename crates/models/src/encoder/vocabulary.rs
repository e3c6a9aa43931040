//! The definition of a model's tokenizer: its `tokenizer.json` with the settings that override it, or one that is built
//! from the vocabulary files of an older model.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use sentsh_runtime::{Context, Result, bail, ensure, failure};
use serde_json::value::to_raw_value;
use serde_json::{Map, Value, json};

use super::files::{
    self, ADDED_TOKENS, BPE_MERGES, BPE_VOCABULARY, SENTENCEPIECE, TOKENIZER, TOKENIZER_CONFIG, WORDPIECE_VOCABULARY,
};
use super::sentencepiece::SentencePieceModel;
use super::subwords::RawFields;

const WORDPIECE_FAMILIES: [&str; 4] = ["bert", "distilbert", "electra", "mpnet"];
const SENTENCEPIECE_FAMILIES: [&str; 3] = ["camembert", "debertav2", "xlmroberta"];

/// The definition of the tokenizer of the model in `folder`, whose `config.json` is `config`.
pub fn tokenizer_definition(folder: &Path, config: &Value) -> Result<String> {
    let read = |file: &str| fs::read_to_string(folder.join(file)).context(file);
    let first_file = files::tokenizer_files(|file| folder.join(file).is_file())?[0];
    let settings = files::json(folder, TOKENIZER_CONFIG)?;
    if first_file == TOKENIZER {
        return apply_settings(read(TOKENIZER)?, config, &settings).context(TOKENIZER);
    }
    let family = check_class(config, &settings, first_file)?;
    let special = get_special_tokens(&family, &settings);
    let builder = Builder { file: first_file, special, added_tokens: files::json(folder, ADDED_TOKENS)? };

    let definition = if SENTENCEPIECE.contains(&first_file) {
        let model = SentencePieceModel::parse(&fs::read(folder.join(first_file)).context(first_file)?);
        builder.build_unigram(&model.context(first_file)?, &family, &settings)?
    } else if first_file == WORDPIECE_VOCABULARY {
        builder.build_wordpiece(&read(first_file)?, &settings)?
    } else {
        builder.build_bpe(&read(first_file)?, &read(BPE_MERGES)?, &settings)?
    };
    Ok(definition.to_string())
}

/// The first, the separator, the unknown, the padding and the mask token.
fn get_special_tokens<'a>(family: &str, settings: &'a Value) -> [&'a str; 5] {
    let keys = ["cls_token", "sep_token", "unk_token", "pad_token", "mask_token"];
    let defaults = match family {
        "roberta" | "xlmroberta" | "camembert" => ["<s>", "</s>", "<unk>", "<pad>", "<mask>"],
        "mpnet" => ["<s>", "</s>", "[UNK]", "<pad>", "<mask>"],
        _ => ["[CLS]", "[SEP]", "[UNK]", "[PAD]", "[MASK]"],
    };
    std::array::from_fn(|index| {
        let given = &settings[keys[index]];
        given.as_str().or(given["content"].as_str()).unwrap_or(defaults[index])
    })
}

/// Builds a definition from vocabulary files.
struct Builder<'a> {
    /// The file that lists the tokens.
    file: &'a str,
    /// The result of [`get_special_tokens`].
    special: [&'a str; 5],
    /// The content of `added_tokens.json`.
    added_tokens: Value,
}

impl Builder<'_> {
    fn build_wordpiece(&self, lines: &str, settings: &Value) -> Result<Value> {
        let vocabulary: Map<_, _> = lines.lines().zip(0..).map(|(token, id)| (token.into(), id.into())).collect();
        let mut definition = self.build_special_steps(|token| vocabulary.get(token).cloned(), &[])?;
        definition["normalizer"] = build_bert_normalizer(settings);
        definition["pre_tokenizer"] = json!({ "type": "BertPreTokenizer" });
        definition["model"] = json!({
            "type": "WordPiece",
            "unk_token": self.special[2],
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": vocabulary,
        });
        Ok(definition)
    }

    fn build_bpe(&self, vocabulary: &str, merges: &str, settings: &Value) -> Result<Value> {
        let vocabulary: Map<String, Value> = serde_json::from_str(vocabulary).context(BPE_VOCABULARY)?;
        let merges: Vec<&str> =
            merges.lines().filter(|line| !line.is_empty() && !line.starts_with("#version")).collect();
        let mut definition = self.build_special_steps(|token| vocabulary.get(token).cloned(), &[])?;
        definition["pre_tokenizer"] = build_byte_level_step(settings);
        definition["model"] = json!({ "type": "BPE", "vocab": vocabulary, "merges": merges });
        Ok(definition)
    }

    fn build_unigram(&self, model: &SentencePieceModel, family: &str, settings: &Value) -> Result<Value> {
        let [_, _, unknown, _, mask] = self.special;
        let tokens = model.list_tokens(family, mask);
        let find_id = |token: &str| tokens.iter().position(|(other, _)| *other == token).map(Value::from);
        let mut definition = self.build_special_steps(find_id, &Vec::from_iter(model.list_control_pieces()))?;
        let unknown_id = find_id(unknown).ok_or_else(|| failure!("{} does not have the token {unknown}", self.file))?;
        definition["normalizer"] = model.build_normalizer(family, settings);
        definition["pre_tokenizer"] = if family == "debertav2" {
            ensure!(settings["split_by_punct"] != true, "{TOKENIZER_CONFIG}: `split_by_punct` true is not supported");
            let scheme = if settings["add_prefix_space"] == false { "first" } else { "always" };
            json!({ "type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme })
        } else {
            build_metaspace_step(settings)
        };
        definition["model"] = json!({ "type": "Unigram", "unk_id": unknown_id, "vocab": tokens });
        Ok(definition)
    }

    /// A definition with only `added_tokens` and `post_processor`. `control_tokens` are further special tokens.
    fn build_special_steps(&self, find_id: impl Fn(&str) -> Option<Value>, control_tokens: &[&str]) -> Result<Value> {
        let [cls, sep, _, _, mask] = self.special;
        let with_id = |token: &str| match find_id(token) {
            Some(id) => Ok(json!([token, id])),
            None => Err(failure!("{} does not have the token {token}", self.file)),
        };
        let post_processor = json!({ "type": "BertProcessing", "cls": with_id(cls)?, "sep": with_id(sep)? });

        let special: BTreeSet<&str> = self.special.iter().chain(control_tokens).copied().collect();
        let mut added_tokens = Vec::new();
        for &token in &special {
            // RoBERTa's mask token includes the space before it.
            let takes_space_before = token == mask && self.file == BPE_VOCABULARY;
            added_tokens.extend(find_id(token).map(|id| added_token(token, &id, true, takes_space_before)));
        }
        let others = self.added_tokens.as_object().into_iter().flatten();
        let others = others.filter(|(token, _)| !special.contains(token.as_str()));
        added_tokens.extend(others.map(|(token, id)| added_token(token, id, false, false)));
        added_tokens.sort_by_key(|token| token["id"].as_u64());
        Ok(json!({ "added_tokens": added_tokens, "post_processor": post_processor }))
    }
}

fn build_bert_normalizer(settings: &Value) -> Value {
    json!({
        "type": "BertNormalizer",
        "clean_text": true,
        "handle_chinese_chars": settings["tokenize_chinese_chars"] != false,
        "strip_accents": settings["strip_accents"],
        "lowercase": settings["do_lower_case"] != false,
    })
}

fn build_byte_level_step(settings: &Value) -> Value {
    json!({ "type": "ByteLevel", "add_prefix_space": settings["add_prefix_space"] == true, "trim_offsets": true })
}

fn build_metaspace_step(settings: &Value) -> Value {
    let scheme = if settings["add_prefix_space"] == false { "never" } else { "always" };
    let metaspace = json!({ "type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme });
    json!({ "type": "Sequence", "pretokenizers": [{ "type": "WhitespaceSplit" }, metaspace] })
}

/// The steps of format 2.0 that are equivalent to [`build_metaspace_step`].
fn build_metaspace_steps_2(settings: &Value) -> Vec<(&'static str, Value)> {
    let split = json!({ "type": "Split", "pattern": { "String": "▁" }, "behavior": "MergedWithNext", "invert": false });
    let (metaspace, split) = if settings["add_prefix_space"] == false {
        (Value::Null, json!({ "type": "Sequence", "pretokenizers": [{ "type": "WhitespaceSplit" }, split] }))
    } else {
        (
            json!({ "type": "Metaspace", "replacement": "▁", "prepend": "always", "whitespace_match": "any_unicode" }),
            split,
        )
    };
    vec![("piece_normalizer", metaspace), ("pre_tokenizer", split)]
}

/// Replaces the steps of `definition` that the `settings` of `tokenizer_config.json` describe, as transformers does.
fn apply_settings(definition: String, config: &Value, settings: &Value) -> Result<String> {
    // The vocabulary, which may be large, is only scanned.
    let mut fields: RawFields = serde_json::from_str(&definition)?;
    let is_format_2 = fields.get("version").is_some_and(|version| version.get() == "\"2.0\"");
    let is_set = |name: &str| settings[name].is_boolean();
    let sets_normalizer = ["do_lower_case", "strip_accents", "tokenize_chinese_chars"].into_iter().any(is_set);
    let steps = match get_class(config, settings).1.as_str() {
        _ if config["model_type"] == "model2vec" => return Ok(definition),
        family if WORDPIECE_FAMILIES.contains(&family) && sets_normalizer => {
            vec![("normalizer", build_bert_normalizer(settings))]
        }
        "roberta" if is_set("add_prefix_space") && is_format_2 => {
            let step = (settings["add_prefix_space"] == true).then(|| json!({ "type": "PrefixSpace" }));
            vec![("piece_normalizer", step.into())]
        }
        "roberta" if is_set("add_prefix_space") => vec![("pre_tokenizer", build_byte_level_step(settings))],
        "xlmroberta" | "camembert" if is_set("add_prefix_space") && is_format_2 => build_metaspace_steps_2(settings),
        "xlmroberta" | "camembert" if is_set("add_prefix_space") => {
            vec![("pre_tokenizer", build_metaspace_step(settings))]
        }
        // A generic class, such as ModernBERT's, has no such settings.
        _ => return Ok(definition),
    };
    let steps = steps.into_iter().map(|(key, step)| Ok((key, to_raw_value(&step)?))).collect::<Result<Vec<_>>>()?;
    fields.extend(steps.iter().map(|(key, step)| (*key, &**step)));
    Ok(serde_json::to_string(&fields)?)
}

/// The name of the tokenizer's class in transformers, and its family, such as "bert" for `BertTokenizerFast`.
fn get_class<'a>(config: &'a Value, settings: &'a Value) -> (&'a str, String) {
    let named = settings["tokenizer_class"].as_str().or(config["tokenizer_class"].as_str());
    let class = named.or(config["model_type"].as_str()).unwrap_or_default();
    (class, class.to_lowercase().trim_end_matches("fast").trim_end_matches("tokenizer").replace('-', ""))
}

/// The family of the tokenizer's class. Fails unless it is known to read `file`: other tokenizers, such as BERTweet's,
/// have files of the same names but split texts differently.
fn check_class(config: &Value, settings: &Value, file: &str) -> Result<String> {
    let (class, family) = get_class(config, settings);
    let known_families: &[&str] = match file {
        WORDPIECE_VOCABULARY => &WORDPIECE_FAMILIES,
        BPE_VOCABULARY => &["roberta"],
        _ => &SENTENCEPIECE_FAMILIES,
    };
    if !known_families.contains(&family.as_str()) {
        bail!("there is no {TOKENIZER}, and the vocabulary files of the tokenizer `{class}` are not supported");
    }
    ensure!(settings["do_basic_tokenize"] != false, "{TOKENIZER_CONFIG}: `do_basic_tokenize` false is not supported");
    Ok(family)
}

fn added_token(content: &str, id: &Value, is_special: bool, takes_space_before: bool) -> Value {
    json!({
        "id": id,
        "content": content,
        "single_word": false,
        "lstrip": takes_space_before,
        "rstrip": false,
        "normalized": !is_special,
        "special": is_special,
    })
}
