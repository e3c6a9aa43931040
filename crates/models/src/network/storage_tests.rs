//! Tests of saved networks and fine-tuned encoders.

use std::path::Path;

use sentsh_compute::tape::Pooling;
use sentsh_data::Dataset;

use crate::network::layers::{Lstm, Pool};
use crate::network::{FinetuneOptions, Layer, NetworkOptions};
use crate::{Classifier, Model};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures");

/// Release 0.1.0 wrote these files, and gave these probabilities of "positive". Together they have every kind of layer.
#[test]
fn classifiers_of_format_1_give_the_same_predictions() {
    let texts = ["a good film, never dull", "awful book", ""];
    for (name, expected) in [
        ("bilstm", [0.4800119, 0.47618154, 0.5257833]),
        ("cnn", [0.49538484, 0.444447, 0.48245293]),
        ("finetuned", [0.48954743, 0.53762096, 0.5884935]),
    ] {
        let original = Classifier::load(Path::new(&format!("{FIXTURES}/classifiers/format-1-{name}.model"))).unwrap();
        assert!(original.report().history[2].seconds.is_some(), "{name} was saved with its timings");
        let file = tempfile::NamedTempFile::new().unwrap();
        original.save(file.path()).unwrap();
        for classifier in [original, Classifier::load(file.path()).unwrap()] {
            let probabilities = classifier.probabilities(&texts).unwrap();
            for (found, expected) in probabilities.column(1).iter().zip(expected) {
                assert!((found - expected).abs() < 1e-6, "{name}: {found} instead of {expected}");
            }
        }
    }
}

#[test]
fn the_same_seed_gives_a_byte_identical_file() {
    let dataset = Dataset::load("sample-books", &Default::default()).unwrap().sample(20);
    let layers = vec![
        Layer::random_embed(4, Default::default()).unwrap(),
        Layer::new(Lstm { units: 3 }).unwrap(),
        Layer::new(Pool(Pooling::Max)).unwrap(),
    ];
    let network = Model::network(layers, NetworkOptions { epochs: 2, ..Default::default() }).unwrap();
    let options = FinetuneOptions { epochs: 2, ..Default::default() };
    let finetuned = Model::finetune(&format!("{FIXTURES}/encoders/bert"), options).unwrap();
    for model in [network, finetuned] {
        let train_and_save = || {
            let classifier = model.fit(&dataset, &Default::default()).unwrap();
            let file = tempfile::NamedTempFile::new().unwrap();
            classifier.save(file.path()).unwrap();
            assert!(classifier.report().history[1].seconds.is_some(), "a classifier in memory keeps its timings");
            std::fs::read(file.path()).unwrap()
        };
        assert!(train_and_save() == train_and_save(), "{model}");
    }
}
