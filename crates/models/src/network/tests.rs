use rand::RngExt;
use sentsh_compute::check::{Outputs, largest_error};
use sentsh_compute::matmul::transposed;
use sentsh_compute::ops::LossSum;
use sentsh_compute::tape::{ParameterGradient, Pooling};
use sentsh_compute::{Ops, Tensor};
use sentsh_data::{Row, Split, Training};
use sentsh_runtime::{Device, random, threads};

use super::input::Input;
use super::layers::{AnyModule, Bilstm, Conv, Dense, Dropout, Lstm, Pool};
use super::trainer::Trainer;
use super::*;
use crate::FitOptions;
use crate::embedding::Vectors;

/// Sorted longest first. They include repeated words, a single word and an empty text.
pub(super) const TEXTS: [&str; 5] = ["a b c a d e f", "c c new b a", "f e d", "b", ""];

pub(super) fn training() -> Training {
    let row = |(index, text): (usize, &str)| Row::new(index, text, (index % 3).to_string().into());
    let rows: Split = TEXTS.into_iter().enumerate().map(row).collect();
    Training::new(rows.clone(), rows, Default::default(), 1).unwrap()
}

pub(super) fn layer(layer: impl Into<AnyModule>) -> Layer {
    Layer::new(layer).unwrap()
}

/// Together these use every layer, both first and later in a network, and every pooling after each kind of input.
fn networks() -> Vec<Network> {
    let dropout = |rate| layer(Dropout { rate });
    let lstm = |units| layer(Lstm { units });
    let bilstm = |units| layer(Bilstm { units });
    let conv = |widths: &[usize], filters| layer(Conv { widths: widths.into(), filters });
    let dense = |units| layer(Dense { units });
    let pool = |pooling| layer(Pool(pooling));
    let stacks = [
        vec![dropout(0.3), lstm(5), pool(Pooling::Last), dense(4)],
        vec![bilstm(3), dropout(0.2), pool(Pooling::Last)],
        vec![conv(&[1, 2, 4], 3), pool(Pooling::Max), dropout(0.3), dense(4)],
        vec![bilstm(3), lstm(4), pool(Pooling::Attention)],
        vec![lstm(4), conv(&[3], 5), dense(6), pool(Pooling::Mean)],
        vec![dense(8), bilstm(3), pool(Pooling::Max)],
        vec![pool(Pooling::Mean)],
        vec![pool(Pooling::Max)],
        vec![pool(Pooling::Attention)],
    ];
    let embed = Layer::embed(&Vectors::random("a b c d e f unseen", 6), EmbedOptions::default());
    let options = NetworkOptions { epochs: 3, batch: 2, lr: Some(0.01), ..Default::default() };
    stacks.map(|stack| Network::new([vec![embed.clone()], stack].concat(), options.clone()).unwrap()).into()
}

pub(super) fn both_backends() -> [Device; 2] {
    [Device::Cpu, Device::PortableCpu]
}

pub(super) fn fit(recipe: &Network, device: Device) -> Fitted {
    let (fitted, _, _) = recipe.fit(device, &training(), &FitOptions::default()).unwrap();
    fitted
}

/// The sum of the tasks' mean losses on all their examples, and its gradients. The dropout masks are always the same.
pub(super) fn compute_loss_and_gradients(trainer: &mut Trainer) -> (f32, Vec<ParameterGradient>) {
    trainer.rng = random::stream(1, "noise", 0);
    let batches: Vec<Vec<usize>> = trainer.tasks.iter().map(|task| (0..task.texts.len()).collect()).collect();
    let mut losses = Vec::from_iter(batches.iter().map(|_| LossSum::default()));
    let gradients = trainer.compute_gradients(&batches, &mut losses).unwrap();
    let totals = losses.into_iter().map(|sum| sum.get_total(&trainer.network.ops).unwrap() as f32);
    (totals.zip(&batches).map(|(total, batch)| total / batch.len() as f32).sum(), gradients)
}

/// Checks every `stride`th value, by changing it by ± a step. One of `steps` must agree: a small step suffers from
/// rounding, and a large one from curvature.
/// Besides rounding errors, it allows an error of the fraction `relative`.
/// For each weight matrix, it returns whether its gradient was large enough to test anything.
pub(super) fn assert_gradients_match(
    recipe: &Network,
    device: Device,
    stride: usize,
    steps: &[f32],
    relative: f32,
) -> Vec<bool> {
    let recipe =
        Network { options: NetworkOptions { label_smoothing: 0.1, ..recipe.options.clone() }, ..recipe.clone() };
    let training = training().with_row_weights([1.0, 2.0, 0.5, 1.0, 1.0].into());
    let mut trainer = recipe.start_training(device, &training, 1).unwrap();
    let network = trainer.network.clone();
    let ops = &network.ops;
    let set = |tensor: &Tensor, values: &[f32]| {
        tensor.slice_set(&ops.tensor(values.to_vec(), tensor.dim(1).unwrap()).unwrap(), 0, 0).unwrap();
    };
    // With zero biases, the empty text would be exactly at the ReLU's kink, where finite differences are wrong.
    for (tensor, index) in network.weights.iter().zip(0..) {
        let values = random::uniform(&mut random::stream(2, "weights", index), tensor.elem_count(), 0.8);
        // As in initialisation, a layer's weights are drawn one output at a time.
        set(tensor, &if index == 0 { values } else { transposed(&values, tensor.dim(0).unwrap()) });
    }
    let mut run = || compute_loss_and_gradients(&mut trainer);
    let (_, gradients) = run();
    assert_eq!(gradients.len(), network.weights.len());
    let table_rows = gradients[0].rows.clone().expect("an embedding has a sparse gradient");
    assert_eq!(table_rows.len(), network.weights[0].dims()[0], "the batch uses every row");
    let mut has_gradient = Vec::new();
    for (index, (tensor, gradient)) in network.weights.iter().zip(gradients).enumerate() {
        let values = ops.values(tensor).unwrap();
        let exact = ops.values(&gradient.values).unwrap();
        has_gradient.push(exact.iter().any(|value| value.abs() > 1e-4));
        for (position, exact) in exact.into_iter().enumerate().step_by(stride) {
            let width = tensor.dims()[1];
            let position =
                if index == 0 { table_rows[position / width] as usize * width + position % width } else { position };
            let mut loss_after = |change: f32| {
                let mut changed = values.clone();
                changed[position] += change;
                set(tensor, &changed);
                run().0
            };
            let mut measured = steps.iter().map(|&step| (loss_after(step) - loss_after(-step)) / (2.0 * step));
            let mut tried = Vec::new();
            assert!(
                measured
                    .by_ref()
                    .inspect(|&measured| tried.push(measured))
                    .any(|measured| (measured - exact).abs() < 3e-4 + relative * exact.abs()),
                "{recipe}: weight {index}, value {position}: measured {tried:?}, computed {exact}"
            );
        }
        set(tensor, &values);
    }
    has_gradient
}

#[test]
fn gradients_match_finite_differences() {
    for recipe in networks() {
        for device in both_backends() {
            assert!(!assert_gradients_match(&recipe, device, 1, &[1e-3], 0.0).contains(&false), "{recipe}");
        }
    }
}

#[test]
fn gradients_in_8_bits_are_close_to_those_in_32_bits_on_any_number_of_threads() {
    let mut rng = random::stream(1, "texts", 0);
    let mut text = |length: usize| (0..length).map(|_| format!("w{} ", rng.random_range(0..200))).collect::<String>();
    let rows: Split = (0..32).map(|index| Row::new(index, text(40 - index), (index % 3).to_string().into())).collect();
    let training = Training::new(rows.clone(), rows, Default::default(), 1).unwrap();
    let gradients = |precision: Precision| -> Outputs {
        let embed = Layer::embed(&Vectors::random("w0 w1", 70), EmbedOptions::default());
        let layers = vec![embed, layer(Bilstm { units: 50 }), layer(Pool(Pooling::Mean))];
        let recipe = Network::new(layers, NetworkOptions { precision, ..Default::default() }).unwrap();
        let (_, gradients) = compute_loss_and_gradients(&mut recipe.start_training(Device::Cpu, &training, 1).unwrap());
        gradients.iter().map(|gradient| Ops::fused().values(&gradient.values).unwrap()).collect()
    };
    let in_8_bits = gradients(Precision::Int8);
    let error = largest_error(&in_8_bits, &gradients(Precision::F32)).unwrap();
    assert!(error > 1e-4 && error < 0.05, "the relative error is {error}");
    assert!(in_8_bits == threads::serially(|| gradients(Precision::Int8)));
}

#[test]
fn fused_and_portable_training_agree() {
    for recipe in networks() {
        let [fused, portable] = both_backends().map(|device| fit(&recipe, device).probabilities(&TEXTS).unwrap());
        assert!((fused - portable).iter().all(|error| error.abs() < 1e-4), "{recipe}");
    }
}

#[test]
fn a_texts_probabilities_do_not_depend_on_its_batch() {
    let long = "a b zzz c ".repeat(700);
    let texts = [&TEXTS[..], &["unseen a", "zzz", &long]].concat();
    for recipe in networks() {
        let fitted = fit(&recipe, Device::Cpu);
        let together = fitted.probabilities(&texts).unwrap();
        for (text, row) in texts.iter().zip(together.rows()) {
            assert!((fitted.probabilities(&[text]).unwrap() - row).iter().all(|error| error.abs() < 1e-5), "{recipe}");
        }
    }
}

#[test]
fn a_word_unseen_in_training_keeps_its_pretrained_vector() {
    let probabilities = fit(&networks()[0], Device::Cpu).probabilities(&["unseen", "zzz", "yyy"]).unwrap();
    assert_ne!(probabilities.row(0), probabilities.row(1));
    assert_eq!(probabilities.row(1), probabilities.row(2));
}

#[test]
fn training_changes_every_weight_except_a_frozen_embedding() {
    let ops = Ops::fused();
    let embed = Layer::random_embed(4, EmbedOptions { frozen: true }).unwrap();
    let layers = vec![embed, layer(Dropout { rate: 0.1 }), layer(Lstm { units: 3 }), layer(Pool(Pooling::Max))];
    let recipe = Network::new(layers, NetworkOptions { epochs: 1, ..Default::default() }).unwrap();
    let initial = recipe.start_training(Device::Cpu, &training(), FitOptions::default().seed()).unwrap().network;
    let trained = fit(&recipe, Device::Cpu);
    for (index, (before, after)) in initial.weights.iter().zip(&trained.weights).enumerate() {
        let unchanged = ops.values(before).unwrap() == ops.values(after).unwrap();
        assert_eq!(unchanged, index == 0, "weight {index}");
    }
}

#[test]
fn each_channel_has_its_own_vocabulary_and_only_unfrozen_ones_train() {
    let ops = Ops::fused();
    let frozen = Layer::embed(&Vectors::random("a b c d e f", 3), EmbedOptions { frozen: true });
    let trained = Layer::embed(&Vectors::random("a-b new c", 2), EmbedOptions::default());
    let channels = Layer::parallel(vec![vec![frozen, layer(Lstm { units: 2 })], vec![trained]]).unwrap();
    let recipe = Network::new(vec![channels, layer(Pool(Pooling::Attention))], NetworkOptions::default()).unwrap();
    let initial = recipe.start_training(Device::Cpu, &training(), FitOptions::default().seed()).unwrap().network;
    let trained = fit(&recipe, Device::Cpu);
    for (index, (before, after)) in initial.weights.iter().zip(&trained.weights).enumerate() {
        assert_eq!(ops.values(before).unwrap() == ops.values(after).unwrap(), index == 0, "weight {index}");
    }
    // The first channel reads "a-b" as two words, and the second as one.
    let Input::Words { channels, .. } = &trained.input else { panic!("it has embeddings") };
    assert_eq!(channels.encode("a-b c"), [0, 0, 1, 0, 2, 2]);
    let attention = trained.attention("a-b c").unwrap().unwrap();
    assert_eq!(attention.tokens, ["a-b", "c"]);
    assert!(attention.weights[0].len() == 2 && (attention.weights.concat().iter().sum::<f32>() - 1.0).abs() < 1e-6);
}

#[test]
fn rejects_invalid_sequences_of_layers() {
    let embed = || Layer::random_embed(4, EmbedOptions::default()).unwrap();
    let pool = || layer(Pool(Pooling::Max));
    let lstm = || layer(Lstm { units: 3 });
    let branches = |branches| Layer::parallel(branches).unwrap();
    assert!(
        layers::parameters(graph::Shape { rows: graph::Rows::Words, width: 4 }, &[Dropout { rate: 1.5 }.into()])
            .unwrap_err()
            .to_string()
            .contains("below 1")
    );
    for (layers, expected) in [
        (vec![lstm(), pool()], "starts with nn::embed"),
        (vec![embed(), lstm()], "add nn::pool"),
        (vec![embed(), pool(), lstm()], "before nn::pool"),
        (vec![branches(vec![vec![embed()], vec![lstm()]]), pool()], "every branch must start with nn::embed"),
        (vec![embed(), branches(vec![vec![embed()]]), pool()], "must be the first layer"),
        (vec![embed(), branches(vec![vec![pool()], vec![lstm()]])], "all branches of nn::parallel must pool"),
    ] {
        assert!(Network::new(layers, NetworkOptions::default()).unwrap_err().to_string().contains(expected));
    }
}

#[test]
fn texts_keep_their_order_when_prediction_needs_several_chunks() {
    let words: Vec<String> = (0..5000).map(|word| format!("w{word}")).collect();
    let embed = Layer::embed(&Vectors::random(&words.join(" "), 2), EmbedOptions::default());
    let layers = vec![embed, layer(Conv { widths: vec![1], filters: 4096 }), layer(Pool(Pooling::Mean))];
    let recipe = Network::new(layers, NetworkOptions { epochs: 1, ..Default::default() }).unwrap();
    let fitted = fit(&recipe, Device::Cpu);
    let texts: Vec<&str> = words.iter().map(String::as_str).collect();
    let together = fitted.probabilities(&texts).unwrap();
    for text in [0, 2047, 2048, 4999] {
        assert_eq!(fitted.probabilities(&[texts[text]]).unwrap().row(0), together.row(text));
    }
}
