//! Models with relative positions, SentencePiece files or `Dense` modules, or without a `model_type`.

use std::fs;

use sentsh_runtime::{Device, Result};
use serde_json::{Value, json};

use super::tests::{FIXTURES, copy_of, load, reviews};
use super::{Encoder, EncoderOptions, Precision, published};
use crate::features::Features;
use crate::network::FinetuneOptions;
use crate::{Classifier, FitOptions, Fitted, Model, RunContext};

const TEXTS: [&str; 3] = ["this film is not good", "", "dull book"];

/// Loads a copy of `model` after `key` of its JSON `file` was set to `value`.
fn load_with_value(model: &str, file: &str, key: &str, value: Value) -> Result<Encoder> {
    let directory = copy_of(model);
    let mut content = super::files::json(directory.path(), file).unwrap();
    content[key] = value;
    fs::write(directory.path().join(file), content.to_string()).unwrap();
    Encoder::load(
        directory.path().to_str().unwrap(),
        EncoderOptions { precision: Precision::F32, ..Default::default() },
    )
}

#[test]
fn a_missing_model_type_is_inferred_from_the_class() {
    for model in ["bert-classifier", "xlm-roberta", "deberta", "mpnet"] {
        let encoder = load_with_value(model, "config.json", "model_type", Value::Null).unwrap();
        let expected = load(&format!("{FIXTURES}{model}"), Precision::F32).encode(&TEXTS, Device::Cpu).unwrap();
        assert_eq!(encoder.encode(&TEXTS, Device::Cpu).unwrap(), expected);
    }
    let error = load_with_value("bert-shards", "config.json", "model_type", Value::Null).unwrap_err();
    assert!(error.to_string().contains("there is no `model_type`"), "{error}");
}

#[test]
fn an_embedding_does_not_depend_on_the_longest_text_of_its_batch() {
    for model in ["mpnet", "deberta", "dense"] {
        for precision in [Precision::F32, Precision::Int8] {
            let encoder = load(&format!("{FIXTURES}{model}"), precision);
            let together = encoder.encode(&TEXTS, Device::Cpu).unwrap();
            for (text, row) in TEXTS.iter().zip(together.rows()) {
                assert_eq!(encoder.encode(&[text], Device::Cpu).unwrap().row(0), row, "{model}");
            }
            assert_eq!(encoder.encode(&[], Device::Cpu).unwrap().dim(), (0, encoder.columns()));
        }
    }
}

#[test]
fn dense_modules_apply_to_each_requested_layer() {
    let name = format!("{FIXTURES}dense");
    let options = EncoderOptions { layers: Some(vec![1, 2]), precision: Precision::F32, ..Default::default() };
    let both = Encoder::load(&name, options).unwrap().encode(&TEXTS, Device::Cpu).unwrap();
    assert_eq!(both.slice(ndarray::s![.., 5..]), load(&name, Precision::F32).encode(&TEXTS, Device::Cpu).unwrap());
}

#[test]
fn published_classifiers_are_close_in_8_bits() {
    for model in ["mpnet", "deberta", "camembert"] {
        let [exact, quantised] = [Precision::F32, Precision::Int8].map(|precision| {
            let (classifier, _) = published::load(&format!("{FIXTURES}{model}"), precision, Device::Cpu).unwrap();
            classifier.probabilities(&TEXTS, &RunContext::for_new_texts(Device::Cpu)).unwrap()
        });
        assert!(exact != quantised && (exact - quantised).iter().all(|error| error.abs() < 0.01), "{model}");
    }
}

#[test]
fn saved_classifiers_give_the_same_probabilities() {
    let dataset = reviews();
    for model in ["mpnet", "deberta", "camembert", "dense"] {
        let name = format!("{FIXTURES}{model}");
        for precision in [Precision::F32, Precision::Int8] {
            let features = Features::encoder(&name, EncoderOptions { precision, ..Default::default() }).unwrap();
            let options = FinetuneOptions { precision, epochs: 1, ..Default::default() };
            for recipe in [Model::logreg(features, Default::default()), Model::finetune(&name, options)] {
                let classifier = recipe.unwrap().fit(&dataset, &FitOptions::default()).unwrap();
                let file = tempfile::NamedTempFile::new().unwrap();
                classifier.save(file.path()).unwrap();
                let loaded = Classifier::load(file.path()).unwrap();
                assert_eq!(loaded.probabilities(&TEXTS).unwrap(), classifier.probabilities(&TEXTS).unwrap());
            }
        }
    }
}

#[test]
fn unsupported_settings_are_errors_that_name_the_key() {
    for (model, file, key, value) in [
        ("deberta", "config.json", "conv_kernel_size", json!(3)),
        ("deberta", "config.json", "position_biased_input", json!(true)),
        ("deberta", "config.json", "pos_att_type", json!(["c2p"])),
        ("deberta", "config.json", "position_buckets", json!(0)),
        ("deberta", "config.json", "max_relative_positions", json!(5)),
        ("deberta", "tokenizer_config.json", "split_by_punct", json!(true)),
        ("mpnet", "config.json", "relative_attention_num_buckets", json!(64)),
        ("dense", "2_Dense/config.json", "activation_function", json!("torch.nn.modules.activation.Mish")),
        ("dense", "2_Dense/config.json", "use_residual", json!(true)),
        ("dense", "2_Dense/config.json", "in_features", json!(0)),
    ] {
        let message = load_with_value(model, file, key, value).unwrap_err().to_string();
        assert!(message.contains(file) && message.contains(key), "{message}");
    }
}

#[test]
fn a_truncated_or_missing_file_is_an_error_that_names_it() {
    for (model, file) in
        [("deberta", "spm.model"), ("dense", "2_Dense/model.safetensors"), ("dense", "2_Dense/config.json")]
    {
        let directory = copy_of(model);
        let path = directory.path().join(file);
        let bytes = fs::read(&path).unwrap();
        let read_error =
            || Encoder::load(directory.path().to_str().unwrap(), Default::default()).unwrap_err().to_string();
        for length in (0..bytes.len() - 1).step_by(bytes.len() / 20) {
            fs::write(&path, &bytes[..length]).unwrap();
            assert!(read_error().contains(file), "{}", read_error());
        }
        fs::remove_file(&path).unwrap();
        assert!(["SentencePiece", "2_Dense"].iter().any(|name| read_error().contains(name)), "{}", read_error());
    }
}
