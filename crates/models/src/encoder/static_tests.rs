//! Static embeddings. The tiny models and their vectors come from tests/oracles/encoder_static.py.

use std::collections::HashMap;

use candle_core::Tensor;
use sentsh_compute::tape::Pooling;
use sentsh_runtime::Device;

use super::tests::{FIXTURES, check_against, copy_of, reviews};
use super::{Encoder, EncoderOptions, Precision};
use crate::features::Features;
use crate::network::layers::Pool;
use crate::network::{EmbedOptions, Layer, NetworkOptions};
use crate::{Classifier, FitOptions, Model};

#[test]
fn every_table_layout_matches_model2vec() {
    check_against(&format!("{FIXTURES}static.json"), FIXTURES);
}

#[test]
fn the_precision_option_does_not_change_the_table() {
    let [exact, quantised] = [Precision::F32, Precision::Int8].map(|precision| {
        let encoder =
            Encoder::load(&format!("{FIXTURES}model2vec"), EncoderOptions { precision, ..Default::default() });
        encoder.unwrap().for_inference(Device::Cpu).unwrap().encode(&["good film"], Device::Cpu).unwrap()
    });
    assert_eq!(exact, quantised);
}

#[test]
fn classifiers_learn_and_need_no_model_directory() {
    let directory = copy_of("model2vec");
    let name = directory.path().to_str().unwrap();
    let build_network = |frozen| {
        let layers = vec![Layer::static_embed(name, EmbedOptions { frozen })?, Layer::new(Pool(Pooling::Mean))?];
        Model::network(
            layers,
            NetworkOptions { epochs: 40, batch: 6, lr: Some(0.05), patience: 0, ..Default::default() },
        )
    };
    let features = Features::encoder(name, Default::default()).unwrap();
    let models = [Model::logreg(features, Default::default()), build_network(false), build_network(true)];
    drop(directory);
    let dataset = reviews();
    let [features, trained, frozen] = models.map(|model| {
        let classifier = model.unwrap().fit(&dataset, &FitOptions::default()).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        classifier.save(file.path()).unwrap();
        let texts = ["good book", "", "好"];
        let probabilities = classifier.probabilities(&texts).unwrap();
        assert_eq!(Classifier::load(file.path()).unwrap().probabilities(&texts).unwrap(), probabilities);
        (classifier.report().dev_accuracy.unwrap(), probabilities)
    });
    assert!(features.0 > 0.5 && frozen.0 > 0.5 && trained.0 == 1.0, "{features:?} {trained:?} {frozen:?}");
    assert_ne!(trained.1, frozen.1, "the table was not trained");
}

#[test]
fn options_that_need_a_transformer_are_errors() {
    let load = |options| Encoder::load(&format!("{FIXTURES}model2vec"), options).unwrap_err().to_string();
    assert!(load(EncoderOptions { layers: Some(vec![1]), ..Default::default() }).contains("remove `layers`"));
    assert!(load(EncoderOptions { pooling: Some(Pooling::Cls), ..Default::default() }).contains("no [CLS] token"));
    let error = Layer::static_embed(&format!("{FIXTURES}bert"), Default::default()).unwrap_err();
    assert!(error.to_string().contains("Use nn::encoder"));
}

#[test]
fn inconsistent_tensors_are_errors() {
    for (name, values, expected) in [
        ("embeddings", [1f32, 2.0], "must be a matrix"),
        ("mapping", [0.0, 500.0], "`mapping` has an index outside"),
        ("mapping", [0.0, 1.0], "have no embedding"),
        ("weights", [1.0, 2.0], "`weights` has 2 values"),
    ] {
        let directory = copy_of("model2vec");
        let path = directory.path().join("model.safetensors");
        let mut tensors: HashMap<_, _> = candle_core::safetensors::load(&path, &candle_core::Device::Cpu).unwrap();
        tensors.insert(name.into(), Tensor::new(&values, &candle_core::Device::Cpu).unwrap());
        candle_core::safetensors::save(&tensors, &path).unwrap();
        let encoder = Encoder::load(directory.path().to_str().unwrap(), Default::default());
        let message = encoder.and_then(|encoder| encoder.encode(&["good"], Device::Cpu)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
