//! Tests of networks that start with an encoder.

use sentsh_compute::Tensor;
use sentsh_compute::tape::Pooling;
use sentsh_data::{Row, Training};
use sentsh_runtime::{Device, random};

use super::layers::{Bilstm, Dropout, Pool};
use super::tests::{both_backends, compute_loss_and_gradients, layer};
use super::*;
use crate::encoder::{EncoderLayer, EncoderLayerOptions};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/encoders/");

fn build_training() -> Training {
    let long = "the film is not good ".repeat(5);
    let rows = [(&*long, "a"), ("", "c"), ("dull film", "b")].into_iter().enumerate();
    let rows = rows.map(|(index, (text, label))| Row::new(index, text, label.into())).collect();
    Training::new(rows, Default::default(), Default::default(), 1).unwrap().with_row_weights([1.0, 2.0, 0.5].into())
}

fn build_network(name: &str, options: EncoderLayerOptions, layers: Vec<Layer>) -> Network {
    let encoder = Layer::encoder(&format!("{FIXTURES}{name}"), options).unwrap();
    Network::new([vec![encoder], layers].concat(), NetworkOptions { epochs: 2, patience: 0, ..Default::default() })
        .unwrap()
}

/// The network of `finetune`.
fn build_pooled_network(name: &str, precision: Precision) -> Network {
    let options = EncoderLayerOptions { precision, pooling: Some(Pooling::Mean), ..Default::default() };
    build_network(name, options, vec![layer(Dropout { rate: 0.1 })])
}

fn build_bilstm_network(name: &str, options: EncoderLayerOptions) -> Network {
    let layers = vec![layer(Bilstm { units: 3 }), layer(Pool(Pooling::Mean))];
    build_network(name, EncoderLayerOptions { precision: Precision::F32, ..options }, layers)
}

#[test]
fn the_learning_rate_decays_from_the_last_layer_to_the_embeddings() {
    for name in ["bert", "modernbert", "mpnet", "deberta"] {
        let options = EncoderLayerOptions { layer_decay: 0.5, lr: Some(1.0), ..Default::default() };
        let mut rates = EncoderLayer::load(&format!("{FIXTURES}{name}"), options).unwrap().list_learning_rates();
        rates.dedup();
        let config: serde_json::Value =
            serde_json::from_slice(&std::fs::read(format!("{FIXTURES}{name}/config.json")).unwrap()).unwrap();
        let layer_count = config["num_hidden_layers"].as_i64().unwrap() as i32;
        assert_eq!(rates, Vec::from_iter((0..=layer_count).rev().map(|above| Some(0.5f32.powi(above)))), "{name}");
    }
}

#[test]
fn gradients_in_8_bits_point_the_same_way_as_those_in_32() {
    for name in ["bert", "roberta", "modernbert", "mpnet", "deberta"] {
        let [exact, quantised] = [Precision::F32, Precision::Int8].map(|precision| {
            let recipe = build_pooled_network(name, precision);
            let mut trainer = recipe.start_training(Device::Cpu, &build_training(), 1).unwrap();
            let (_, gradients) = compute_loss_and_gradients(&mut trainer);
            Vec::from_iter(
                gradients.iter().map(|it| ndarray::Array1::from(trainer.network.ops.values(&it.values).unwrap())),
            )
        });
        assert!(exact != quantised && exact.len() == quantised.len());
        for (index, (exact, quantised)) in exact.iter().zip(&quantised).enumerate() {
            let cosine = exact.dot(quantised) / (exact.dot(exact) * quantised.dot(quantised)).sqrt();
            assert!(cosine > 0.99, "{name}, weight {index}: {cosine}");
        }
    }
}

fn assert_gradients_match(recipe: &Network, device: Device, min_gradient: f32) {
    let mut trainer = recipe.start_training(device, &build_training(), 1).unwrap();
    let Fitted { ops, weights, .. } = trainer.network.clone();
    let set =
        |tensor: &Tensor, values: Vec<f32>| ops.assign(tensor, &ops.tensor(values, tensor.dims()[1]).unwrap()).unwrap();
    // A larger head gives the other weights gradients that are large enough to measure.
    let head = &weights[weights.len() - 2];
    set(head, random::uniform(&mut random::stream(2, "test", 0), head.elem_count(), 1.0));
    let (_, gradients) = compute_loss_and_gradients(&mut trainer);
    assert_eq!(gradients.len(), weights.len());
    for (index, (tensor, gradient)) in weights.iter().zip(gradients).enumerate() {
        let width = tensor.dims()[1];
        let values = ops.values(tensor).unwrap();
        let exact = ops.values(&gradient.values).unwrap();
        assert!(exact.iter().any(|value| value.abs() > min_gradient), "weight {index} gets no gradient");
        for (offset, exact) in exact.into_iter().enumerate().step_by(1 + values.len() / 40) {
            let element =
                gradient.rows.as_ref().map_or(offset, |rows| rows[offset / width] as usize * width + offset % width);
            let mut loss_after = |change: f32| {
                let mut changed = values.clone();
                changed[element] += change;
                set(tensor, changed);
                compute_loss_and_gradients(&mut trainer).0
            };
            let measured = (loss_after(0.003) - loss_after(-0.003)) / 0.006;
            assert!(
                (measured - exact).abs() < 3e-4 + exact.abs() / 200.0,
                "{recipe}: weight {index}, value {element}: measured {measured}, computed {exact}"
            );
        }
        set(tensor, values);
    }
}

#[test]
fn gradients_match_finite_differences() {
    for name in ["bert", "roberta", "modernbert", "mpnet", "deberta", "camembert"] {
        for device in both_backends() {
            assert_gradients_match(&build_pooled_network(name, Precision::F32), device, 1e-3);
        }
    }
    assert_gradients_match(&build_bilstm_network("bert", Default::default()), Device::Cpu, 1e-4);
}

#[test]
fn training_changes_exactly_the_weights_that_are_not_frozen() {
    let mut frozen_counts = Vec::new();
    for (frozen, frozen_layers) in [(false, 0), (false, 1), (true, 0)] {
        let recipe = build_bilstm_network("bert", EncoderLayerOptions { frozen, frozen_layers, ..Default::default() });
        let before = recipe.start_training(Device::Cpu, &build_training(), 1).unwrap().network;
        let (after, _, _) = recipe.fit(Device::Cpu, &build_training(), &Default::default()).unwrap();
        let is_same = |(a, b): (&Tensor, &Tensor)| before.ops.values(a).unwrap() == before.ops.values(b).unwrap();
        let is_frozen = Vec::from_iter(before.weights.iter().zip(&after.weights).map(is_same));
        assert!(is_frozen.is_sorted_by(|a, b| a >= b), "{is_frozen:?}");
        frozen_counts.push((is_frozen.iter().filter(|&&it| it).count(), before.input.count_weights()));
    }
    // BERT's embeddings have 4 matrices, and each of its layers has 12.
    assert_eq!(frozen_counts, [(0, 28), (16, 28), (28, 28)]);
}

#[test]
fn a_long_texts_probabilities_do_not_depend_on_its_batch() {
    let long = format!("{} good", "the film ".repeat(200));
    for recipe in
        [build_bilstm_network("distilbert", Default::default()), build_pooled_network("distilbert", Precision::F32)]
    {
        let (network, _, _) = recipe.fit(Device::Cpu, &build_training(), &Default::default()).unwrap();
        let texts = ["dull", &long, "", &long.replace("good", "awful")];
        let together = network.probabilities(&texts).unwrap();
        assert_ne!(together.row(1), together.row(3), "the last window was not read");
        for (text, row) in texts.iter().zip(together.rows()) {
            assert!((network.probabilities(&[text]).unwrap() - row).iter().all(|error| error.abs() < 1e-5), "{recipe}");
        }
    }
}
