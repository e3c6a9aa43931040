//! Runs the definition of a tokenizer with the tokenizers library.
//!
//! Version 1.0 of the library is used if it accepts the definition. Otherwise version 0.23 is, which is slower.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use indexmap::IndexMap;
use sentsh_runtime::digest::Hasher;
use sentsh_runtime::{Context, Digest, Result, failure};
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use tokenizers::{EncodeOptions, Token};

use super::normaliser::Normaliser;

/// A text that every tokenizer must be able to encode.
const PROBE_TEXT: &str = "A test, 𓂀.";
const DAMAGED: &str = "the tokenizer is damaged";

/// The tokenizers that are in use, so that each definition is parsed once.
static LOADED: Mutex<BTreeMap<Digest, Weak<Subwords>>> = Mutex::new(BTreeMap::new());

/// A JSON object whose values are not parsed.
pub type RawFields<'a> = IndexMap<&'a str, &'a RawValue>;

/// A tokenizer that neither pads nor truncates.
pub struct Subwords {
    /// The content of `tokenizer.json`.
    pub definition: String,
    /// The numbers of special tokens that it puts before and after a text.
    pub special_token_counts: [usize; 2],
    pub unknown_id: Option<u32>,
    /// If there is one, `library` has no normalizer.
    normaliser: Option<Normaliser>,
    library: Library,
    /// The complete tokenizer, for the rare texts that `normaliser` rejects.
    fallback: OnceLock<Result<Library>>,
}

impl Subwords {
    pub fn load(definition: String) -> Result<Arc<Subwords>> {
        let mut hasher = Hasher::default();
        hasher.part(&definition);
        let key = hasher.finish();
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(subwords) = loaded.get(&key).and_then(Weak::upgrade) {
            return Ok(subwords);
        }
        let subwords = Arc::new(Subwords::parse(definition)?);
        loaded.insert(key, Arc::downgrade(&subwords));
        Ok(subwords)
    }

    fn parse(definition: String) -> Result<Subwords> {
        let (mut fields, model) = split_definition(&definition)?;
        let steps = fields.get("normalizer").zip(fields.get("added_tokens"));
        let normaliser = steps.and_then(|(normalizer, added_tokens)| Normaliser::new(normalizer, added_tokens));
        if normaliser.is_some() {
            fields.insert("normalizer", RawValue::NULL);
        }
        let library = Library::parse(&fields, &model)?;
        let unknown_id =
            parse_field(&model, "unk_id").or_else(|| library.find_id(&parse_field::<String>(&model, "unk_token")?));
        let special_token_counts = library.count_special_tokens().context(DAMAGED)?;
        Ok(Subwords { definition, special_token_counts, unknown_id, normaliser, library, fallback: OnceLock::new() })
    }

    pub fn encode(&self, text: &str, adds_special_tokens: bool) -> Result<Vec<u32>> {
        match self.normaliser.as_ref().map(|normaliser| normaliser.normalise_text(text)) {
            None => self.library.encode(text, adds_special_tokens),
            Some(Some(normalised)) => self.library.encode(&normalised, adds_special_tokens),
            Some(None) => {
                let parse =
                    || split_definition(&self.definition).and_then(|(fields, model)| Library::parse(&fields, &model));
                self.fallback.get_or_init(parse).as_ref().map_err(Clone::clone)?.encode(text, adds_special_tokens)
            }
        }
    }

    /// The number of subwords, without added tokens.
    pub fn get_vocabulary_size(&self) -> usize {
        match &self.library {
            Library::Current(tokenizer) => tokenizer.get_vocab_size(false),
            Library::Legacy(tokenizer) => tokenizer.get_vocab_size(false),
        }
    }
}

/// The fields of a definition, and those of its `model`.
fn split_definition(definition: &str) -> Result<(RawFields<'_>, RawFields<'_>)> {
    let fields: RawFields = serde_json::from_str(definition).context(DAMAGED)?;
    let model = serde_json::from_str(fields.get("model").map_or("{}", |model| model.get())).context(DAMAGED)?;
    Ok((fields, model))
}

fn parse_field<T: DeserializeOwned>(fields: &RawFields, key: &str) -> Option<T> {
    serde_json::from_str(fields.get(key)?.get()).ok()
}

/// The JSON text of `fields`, with `value` under `key`.
fn replace_field(fields: &RawFields, key: &str, value: &RawValue) -> serde_json::Result<Box<RawValue>> {
    let mut fields = fields.clone();
    fields.insert(key, value);
    to_raw_value(&fields)
}

/// Converts a definition to format 2.0. The vocabulary is the same in both formats, and bypasses the conversion, which
/// would parse it once more.
fn convert_definition(fields: &RawFields, model: &RawFields) -> tokenizers::Result<Box<RawValue>> {
    let outline = replace_field(fields, "model", &replace_field(model, "vocab", serde_json::from_str("[]")?)?)?;
    let converted = tokenizers::canonicalize_str(outline.get())?;
    let (fields, converted_model) = split_definition(&converted)?;
    let vocabulary = model.get("vocab").ok_or("`model` has no `vocab`")?;
    Ok(replace_field(&fields, "model", &replace_field(&converted_model, "vocab", vocabulary)?)?)
}

enum Library {
    Current(tokenizers::Tokenizer),
    Legacy(Box<tokenizers_legacy::Tokenizer>),
}

impl Library {
    fn parse(fields: &RawFields, model: &RawFields) -> Result<Library> {
        let current =
            Library::build(|| Ok(Library::Current(tokenizers::from_json(convert_definition(fields, model)?.get())?)));
        current.or_else(|error| {
            let legacy = Library::build(|| {
                let mut tokenizer = tokenizers_legacy::Tokenizer::from_bytes(serde_json::to_vec(fields)?)?;
                tokenizer.with_padding(None).with_truncation(None)?;
                Ok(Library::Legacy(tokenizer.into()))
            });
            legacy.map_err(|_| error)
        })
    }

    /// Both versions panic on some damaged definitions, either while reading them or at their first use.
    fn build(read: impl FnOnce() -> tokenizers::Result<Library>) -> Result<Library> {
        let read_and_probe = || -> tokenizers::Result<Library> {
            let library = read()?;
            library.encode(PROBE_TEXT, true)?;
            Ok(library)
        };
        let outcome = catch_unwind(AssertUnwindSafe(read_and_probe)).map_err(|_| failure!("{DAMAGED}"))?;
        outcome.map_err(|error| failure!("{DAMAGED}: {error}"))
    }

    fn encode(&self, text: &str, adds_special_tokens: bool) -> Result<Vec<u32>> {
        let ids = match self {
            Library::Current(tokenizer) => {
                let options = EncodeOptions::default().with_add_special_tokens(adds_special_tokens);
                let mut tokens = Vec::with_capacity(text.len() / 3);
                let outcome = tokenizer.encode_into(text, &options.without_padding().without_truncation(), &mut tokens);
                outcome.map(|()| tokens.into_iter().map(Token::id).collect())
            }
            Library::Legacy(tokenizer) => {
                tokenizer.encode_fast(text, adds_special_tokens).map(|encoding| encoding.get_ids().to_vec())
            }
        };
        ids.map_err(|error| failure!("the tokenizer failed: {error}"))
    }

    fn find_id(&self, token: &str) -> Option<u32> {
        match self {
            Library::Current(tokenizer) => tokenizer.token_to_id(token),
            Library::Legacy(tokenizer) => tokenizer.token_to_id(token),
        }
    }

    fn count_special_tokens(&self) -> Result<[usize; 2]> {
        match self {
            Library::Current(tokenizer) => {
                let template = tokenizer.get_post_processor().single();
                Ok([template.prefix.len(), template.suffix.len()])
            }
            Library::Legacy(tokenizer) => {
                let probe = tokenizer.encode_fast(PROBE_TEXT, true).map_err(|error| failure!("{error}"))?;
                let flags = probe.get_special_tokens_mask();
                let leading_count = flags.iter().take_while(|&&flag| flag == 1).count();
                Ok([leading_count, flags[leading_count..].iter().rev().take_while(|&&flag| flag == 1).count()])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::encoder::tests::FIXTURES;

    /// A fixture's definition, with two added tokens. Normalisation can produce the second.
    fn read_definition(model: &str) -> String {
        let content = std::fs::read(format!("{FIXTURES}{model}/tokenizer.json")).unwrap();
        let mut definition: Value = serde_json::from_slice(&content).unwrap();
        let build_token = |content| {
            json!({
                "id": 0,
                "content": content,
                "single_word": false,
                "lstrip": false,
                "rstrip": false,
                "normalized": false,
                "special": true,
            })
        };
        definition["added_tokens"] = ["[SEP]", "<s>"].map(build_token).into();
        definition.to_string()
    }

    #[test]
    fn both_versions_give_the_same_ids() {
        for model in ["bert", "roberta", "xlm-roberta"] {
            let definition = read_definition(model);
            let mut legacy = tokenizers_legacy::Tokenizer::from_bytes(&definition).unwrap();
            legacy.with_padding(None).with_truncation(None).unwrap();
            let subwords = Subwords::parse(definition).unwrap();
            assert_eq!(subwords.normaliser.is_some(), model == "bert");
            assert_eq!(subwords.special_token_counts, [1, 1]);
            proptest!(|(text in "([a-zA-Z .:\t\n\u{0}\u{7f}\u{301}\u{200b}Éİ好]|the|GOOD|\\[SEP\\]|<[sS]>){0,20}")| {
                let expected = legacy.encode_fast(&*text, true).unwrap();
                prop_assert_eq!(subwords.encode(&text, true).unwrap(), expected.get_ids());
            });
        }
    }

    #[test]
    fn a_definition_in_use_is_shared() {
        let [first, second] = [0, 1].map(|_| Subwords::load(read_definition("bert")).unwrap());
        assert!(Arc::ptr_eq(&first, &second) && matches!(first.library, Library::Current(_)));
    }
}
