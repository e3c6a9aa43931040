//! The settings in a model's smaller files. The expected vectors come from tests/oracles/encoder_settings.py.

use std::fs;

pub use sentsh_compute::int8::precision::Precision;
use sentsh_runtime::{Device, Result, archive};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::tests::{Expected, FIXTURES, copy_of};
use super::{Encoder, EncoderOptions};

#[derive(Deserialize)]
struct Case {
    #[serde(flatten)]
    expected: Expected,
    file: String,
    content: Value,
    texts: Vec<String>,
}

/// Loads a tiny model after `content` was written to its `file`.
fn load_with_file(model: &str, file: &str, content: &Value, prefix: Option<&str>) -> Result<Encoder> {
    load_from(&copy_of(model), file, content, prefix)
}

fn load_from(directory: &TempDir, file: &str, content: &Value, prefix: Option<&str>) -> Result<Encoder> {
    fs::write(directory.path().join(file), content.to_string()).unwrap();
    let options = EncoderOptions { precision: Precision::F32, prefix: prefix.map(Into::into), ..Default::default() };
    Encoder::load(directory.path().to_str().unwrap(), options)
}

#[test]
fn settings_change_the_vectors_as_in_sentence_transformers_and_are_saved() {
    let cases: Vec<Case> = serde_json::from_slice(&fs::read(format!("{FIXTURES}settings.json")).unwrap()).unwrap();
    assert_eq!(cases.len(), 6);
    for Case { expected, file, content, texts } in cases {
        let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
        let encoder = load_with_file(&expected.model, &file, &content, None).unwrap();
        let directory = copy_of(&expected.model);
        let path = directory.path().join("tokenizer.json");
        fs::write(&path, tokenizers::canonicalize_file(&path).unwrap()).unwrap();
        let of_format_2 = load_from(&directory, &file, &content, None).unwrap();
        let [restored, restored_format_2] = [&encoder, &of_format_2].map(|encoder| {
            let saved = tempfile::NamedTempFile::new().unwrap();
            archive::save(saved.path(), "encoder", encoder).unwrap();
            archive::load(saved.path(), "encoder").unwrap()
        });
        for encoder in [encoder, of_format_2, restored, restored_format_2] {
            let vectors = encoder.encode(&texts, Device::Cpu).unwrap();
            expected.assert_matches(&vectors);
            assert_eq!(vectors.ncols(), encoder.columns());
        }
    }
}

#[test]
fn a_setting_that_cannot_be_honoured_is_an_error() {
    let pooling = json!({ "pooling_mode": "mean", "include_prompt": false });
    for (model, file, content, expected) in [
        ("e5", "1_Pooling/config.json", &pooling, "`include_prompt` false is not supported with a prefix"),
        ("e5", "config_sentence_transformers.json", &json!({ "truncate_dim": 0 }), "`truncate_dim`"),
        ("e5", "tokenizer.json", &json!({ "version": "3.0" }), "unknown tokenizer.json version \"3.0\""),
    ] {
        let message = load_with_file(model, file, content, Some("query: ")).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let without_prefix = load_with_file("e5", "1_Pooling/config.json", &pooling, Some("")).unwrap();
    assert_eq!(without_prefix.encode(&["good"], Device::Cpu).unwrap().dim(), (1, 8));
}
