//! The tiny models and their vectors come from tests/oracles/encoders.py.

use std::fs;
use std::path::Path;

use sentsh_compute::Ops;
use sentsh_data::{Dataset, Row, Split};
use sentsh_runtime::Device;
use serde::Deserialize;
use serde_json::json;

use super::quantise::{centred, mean_cosine};
use super::*;
use crate::features::Features;
use crate::network::FinetuneOptions;
use crate::{Classifier, FitOptions, Model};

pub(super) const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/encoders/");

pub(super) fn load(name: &str, precision: Precision) -> Encoder {
    Encoder::load(name, EncoderOptions { precision, ..Default::default() }).unwrap()
}

fn tiny(name: &str) -> Encoder {
    load(&format!("{FIXTURES}{name}"), Precision::F32)
}

fn both_backends() -> [Ops; 2] {
    [Ops::fused(), Ops::portable()]
}

#[derive(Deserialize)]
pub(super) struct Oracle {
    pub texts: Vec<String>,
    models: Vec<Expected>,
    pub classifiers: Vec<Expected>,
}

#[derive(Deserialize)]
pub(super) struct Expected {
    pub model: String,
    rows: Vec<Vec<f32>>,
}

impl Expected {
    pub fn assert_matches(&self, found: &ndarray::Array2<f32>) {
        let expected = self.rows.concat();
        // In this order, the absolute value of NaN is the largest.
        let error = found.iter().zip(&expected).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap();
        println!("{}: {error:e}", self.model);
        assert!(found.len() == expected.len() && error < 1e-4, "{} is off by {error}", self.model);
    }
}

pub(super) fn check_against(oracle: &str, folder: &str) {
    let Oracle { texts, models, .. } = serde_json::from_slice(&fs::read(oracle).unwrap()).unwrap();
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
    for expected in models {
        let encoder = load(&format!("{folder}{}", expected.model), Precision::F32);
        for device in [Device::Cpu, Device::PortableCpu] {
            expected.assert_matches(&encoder.encode(&texts, device).unwrap());
        }
    }
}

#[test]
fn every_architecture_and_file_layout_matches_transformers() {
    check_against(&format!("{FIXTURES}vectors.json"), FIXTURES);
    check_against(&format!("{FIXTURES}variants.json"), FIXTURES);
}

#[test]
#[ignore = "downloads 2 GB, and needs ENCODER_ORACLE to name what `tests/oracles/encoders.py --real` wrote"]
fn real_models_match_transformers() {
    check_against(&std::env::var("ENCODER_ORACLE").unwrap(), "");
}

#[test]
fn an_embedding_does_not_depend_on_the_batch_or_on_the_other_layers_requested() {
    let texts = ["this film is not good", "dull", "the book"];
    for precision in [Precision::F32, Precision::Int8] {
        let name = format!("{FIXTURES}e5");
        let options = EncoderOptions { layers: Some(vec![1, 2]), precision, ..Default::default() };
        let together = Encoder::load(&name, options).unwrap().encode(&texts, Device::Cpu).unwrap();
        let encoder = load(&name, precision);
        for (text, row) in texts.iter().zip(together.rows()) {
            assert_eq!(encoder.encode(&[text], Device::Cpu).unwrap().row(0), row.slice(ndarray::s![8..]));
        }
        assert_eq!(encoder.encode(&[], Device::Cpu).unwrap().dim(), (0, 8));
    }
}

#[test]
fn a_long_text_is_read_to_its_end_unless_max_tokens_is_given() {
    let texts = ["good", "awful"].map(|verdict| format!("{} {verdict}", "the film ".repeat(100)));
    let texts = [&*texts[0], &texts[1], &"the film ".repeat(4)];
    let whole = tiny("distilbert").encode(&texts, Device::Cpu).unwrap();
    assert_ne!(whole.row(0), whole.row(1));
    let options = EncoderOptions { max_tokens: Some(10), precision: Precision::F32, ..Default::default() };
    let truncated = Encoder::load(&format!("{FIXTURES}distilbert"), options).unwrap().encode(&texts, Device::Cpu);
    assert!(truncated.unwrap().rows().into_iter().all(|row| row == whole.row(2)));
}

#[test]
fn eight_bits_stay_close_to_32_in_every_architecture() {
    let books = Dataset::load("sample-books", &Default::default()).unwrap();
    let texts = books.test.texts();
    for name in ["e5", "distilbert", "roberta", "modernbert", "mpnet", "deberta", "camembert", "dense"] {
        let exact = centred(tiny(name).encode(&texts, Device::Cpu).unwrap());
        let quantised = load(&format!("{FIXTURES}{name}"), Precision::Int8).for_inference(Device::Cpu).unwrap();
        // Any other device computes with the same weights in 32 bits.
        for device in [Device::Cpu, Device::PortableCpu] {
            let found = centred(quantised.encode(&texts, device).unwrap());
            assert!(found != exact && mean_cosine(&found, &exact) > 0.99, "{name}: {}", mean_cosine(&found, &exact));
        }
    }
}

#[test]
fn a_model_that_quantises_badly_keeps_32_bits() {
    let encoder = load(&format!("{FIXTURES}modernbert"), Precision::Auto).pretrained;
    let precision = |encoder: &Pretrained| encoder.for_inference(Device::Cpu).unwrap().precision;
    assert_eq!(precision(&encoder) == Precision::Int8, Precision::Auto.allows_int8());
    // Layer norm removes a constant that is added to every embedding, but 8 bits cannot hold the rest beside it.
    let mut transformer = encoder.transformer.copy_to(&Ops::fused()).unwrap();
    transformer.weights[0] = (&transformer.weights[0] + 300.0).unwrap();
    assert_eq!(precision(&encoder.with_transformer(transformer)), Precision::F32);
}

#[test]
fn clipping_limits_the_global_norm() {
    for ops in both_backends() {
        for (max_norm, expected) in [(2.5, 0.5), (6.0, 1.0)] {
            let gradients = [ops.tensor(vec![3.0], 1).unwrap(), ops.tensor(vec![0.0, 4.0], 2).unwrap()];
            assert_eq!(ops.clipping_factor(&gradients.each_ref(), max_norm).unwrap(), expected);
        }
    }
}

pub(super) fn reviews() -> Dataset {
    let words = [("good", "+"), ("great", "+"), ("love", "+"), ("awful", "-"), ("dull", "-"), ("hate", "-")];
    let rows = |starts: &[&str]| -> Split {
        let all = starts.iter().flat_map(|start| words.map(|(word, label)| (format!("{start} {word}"), label)));
        all.enumerate().map(|(index, (text, label))| Row::new(index, text, label.into())).collect()
    };
    let train = rows(&["", "the film", "this book", "film", "the", "this film"]);
    let dev = rows(&["the book"]);
    Dataset { train, dev, test: rows(&["book"]), ..Dataset::default() }
}

fn finetuned() -> Model {
    let options = FinetuneOptions { epochs: 30, batch: 6, lr: Some(0.02), patience: 30, ..Default::default() };
    Model::finetune(&format!("{FIXTURES}distilbert"), options).unwrap()
}

#[test]
fn fine_tuning_learns_and_is_reproducible_even_without_dev() {
    let data = reviews();
    let seeded = |seed| FitOptions { seed: Some(seed), ..Default::default() };
    let probabilities = |classifier: &Classifier| classifier.probabilities(&data.test.texts()).unwrap();
    let model = finetuned();
    let first = model.fit(&data, &seeded(1)).unwrap();
    assert_eq!((first.report().dev_accuracy, first.report().history.len()), (Some(1.0), 30));
    assert_eq!(
        probabilities(&first),
        probabilities(&model.fit(&data, &seeded(1)).unwrap()),
        "the pretrained weights changed"
    );
    assert_ne!(probabilities(&first), probabilities(&model.fit(&data, &seeded(2)).unwrap()));
    let without_dev = Dataset { dev: Split::default(), test: Split::default(), ..data.clone() };
    assert_eq!(probabilities(&first), probabilities(&first.refit(&without_dev, &seeded(1)).unwrap()));
}

#[test]
fn saved_classifiers_need_no_model_folder() {
    let folder = copy_of("e5");
    let data = reviews();
    let name = folder.path().to_str().unwrap();
    let mut models = Vec::new();
    for precision in [Precision::F32, Precision::Int8] {
        let options = EncoderOptions { prefix: Some("the ".into()), precision, ..Default::default() };
        models.push(Model::logreg(Features::encoder(name, options).unwrap(), Default::default()));
        models.push(Model::finetune(name, FinetuneOptions { precision, ..Default::default() }));
    }
    drop(folder);
    for model in models {
        let file = tempfile::NamedTempFile::new().unwrap();
        let texts = data.test.texts();
        let classifier = model.unwrap().fit(&data, &FitOptions::default()).unwrap();
        classifier.save(file.path()).unwrap();
        let loaded = Classifier::load(file.path()).unwrap();
        assert_eq!(loaded.probabilities(&texts).unwrap(), classifier.probabilities(&texts).unwrap());
    }
}

pub(super) fn copy_of(name: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in
        files::required(&Path::new(FIXTURES).join(name)).unwrap().iter().map(String::as_str).chain(files::OPTIONAL)
    {
        fs::create_dir_all(folder.path().join(file).parent().unwrap()).unwrap();
        fs::copy(Path::new(FIXTURES).join(name).join(file), folder.path().join(file)).ok();
    }
    folder
}

#[test]
fn a_recipes_digest_depends_only_on_the_content_of_the_files() {
    let folder = copy_of("distilbert");
    let digest = |name: &str| Model::finetune(name, Default::default()).unwrap().digest();
    let original = digest(&format!("{FIXTURES}distilbert"));
    let weights = folder.path().join("model.safetensors");
    assert_eq!(digest(folder.path().to_str().unwrap()), original);
    let mut bytes = fs::read(&weights).unwrap();
    *bytes.iter_mut().nth_back(3).unwrap() ^= 1;
    fs::write(weights, bytes).unwrap();
    assert_ne!(digest(folder.path().to_str().unwrap()), original);
}

#[test]
fn damaged_and_unsupported_folders_give_clear_errors() {
    let error_after = |file: &str, change: &dyn Fn(&Path)| {
        let folder = copy_of("e5");
        change(&folder.path().join(file));
        let encoder = Encoder::load(folder.path().to_str().unwrap(), EncoderOptions::default());
        encoder.and_then(|encoder| encoder.encode(&["good"], Default::default())).unwrap_err().to_string()
    };
    for file in ["config.json", "tokenizer.json", "model.safetensors", "1_Pooling/config.json"] {
        assert!(error_after(file, &|path| fs::remove_file(path).unwrap()).contains(file));
        let halve = |path: &Path| fs::read(path).and_then(|all| fs::write(path, &all[..all.len() / 2])).unwrap();
        assert!(error_after(file, &halve).contains(file.split('.').next().unwrap()));
    }
    let edits = [
        ("config.json", "/model_type", json!("gpt2"), "`gpt2` is not supported"),
        ("config.json", "/hidden_act", json!("mish"), "not supported"),
        ("config.json", "/num_attention_heads", json!(0), "zero"),
        ("config.json", "/num_attention_heads", json!(3), "not divisible"),
        ("config.json", "/num_hidden_layers", json!(3), "has no `encoder.layer.2"),
        ("config.json", "/hidden_size", json!(16), "the config asks for"),
        ("config.json", "/vocab_size", json!(-1), "whole number"),
        ("tokenizer.json", "/model/vocab/good", json!(5000), "have no embedding"),
        ("modules.json", "/2/type", json!("sentence_transformers.models.Dense"), "`Dense` module"),
        ("sentence_bert_config.json", "/max_seq_length", json!(2), "no room"),
    ];
    for (file, pointer, value, expected) in edits {
        let message = error_after(file, &|path| {
            let mut content: serde_json::Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
            *content.pointer_mut(pointer).unwrap() = value.clone();
            fs::write(path, content.to_string()).unwrap();
        });
        assert!(message.contains(expected), "{pointer}: {message}");
    }
}

#[test]
fn a_truncated_or_changed_pytorch_file_is_an_error_or_is_read_without_a_panic() {
    for (model, file) in [("roberta-old", "pytorch_model.bin"), ("bert-shards", "pytorch_model-00001-of-00002.bin")] {
        let folder = copy_of(model);
        let path = folder.path().join(file);
        let bytes = fs::read(&path).unwrap();
        let load = |content: &[u8]| {
            fs::write(&path, content).unwrap();
            Encoder::load(folder.path().to_str().unwrap(), Default::default())
        };
        for position in (0..bytes.len()).step_by(bytes.len() / 60) {
            assert!(load(&bytes[..position]).unwrap_err().to_string().contains(file));
            let mut changed = bytes.clone();
            changed[position] ^= 0x41;
            load(&changed).ok();
        }
    }
}

#[test]
fn files_outside_the_folder_and_unknown_tokenizers_are_refused() {
    for (file, content, expected) in [
        ("pytorch_model.bin.index.json", json!({ "weight_map": { "a": "../bert/model.safetensors" } }), "own folder"),
        ("tokenizer_config.json", json!({ "tokenizer_class": "BertweetTokenizer" }), "`BertweetTokenizer` are not"),
    ] {
        let folder = copy_of("bert-shards");
        fs::write(folder.path().join(file), content.to_string()).unwrap();
        let message = Encoder::load(folder.path().to_str().unwrap(), Default::default()).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn another_language_has_few_whole_words() {
    let coverage =
        |text| tiny("bert").pretrained.coverage(&(0..20).map(|index| Row::new(index, text, "+".into())).collect());
    assert_eq!(coverage("I love this GREAT film!"), Some(1.0));
    assert_eq!(coverage("Ein wunderbarer Film, sehr schön"), Some(0.25));
    assert_eq!(coverage("很好看"), Some(0.0));
    assert_eq!(coverage("ok :)"), None);
}
