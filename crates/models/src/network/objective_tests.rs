//! Tests of losses and of auxiliary tasks, against finite differences and the fused cross-entropy.

use rand::RngExt;
use rand::seq::IndexedRandom;
use sentsh_compute::check::{Outputs, largest_error};
use sentsh_compute::tape::Pooling;
use sentsh_data::{Dataset, Row, Training};
use sentsh_runtime::random::{self, Generator};
use sentsh_runtime::{Device, Result};

use super::layers::{Bilstm, Dropout, Pool};
use super::tests::{assert_gradients_match, both_backends, compute_loss_and_gradients, layer, training};
use super::*;

/// A network whose objective is ready for the rows of `training`.
fn build_network(options: NetworkOptions, training: &Training) -> Network {
    let embed = Layer::random_embed(4, Default::default()).unwrap();
    let layers = vec![embed, layer(Dropout { rate: 0.1 }), layer(Bilstm { units: 2 }), layer(Pool(Pooling::Mean))];
    let network = Network::new(layers, options).unwrap();
    Network {
        objective: network.objective.complete(&network.options, &Vec::from_iter(training.train.iter())),
        ..network
    }
}

fn apply_random_operation(x: &Symbol, other: &Symbol, rng: &mut Generator) -> Result<Symbol> {
    let positive = |x: &Symbol| x.map(Unary::Softplus)?.map(Unary::Affine { scale: 1.0, shift: 0.5 });
    match rng.random_range(0..8) {
        0 => x.log_softmax(),
        1 => x.log_softmax()?.map(Unary::Exp),
        2 => x.cumsum_columns(),
        3 => positive(x)?.map(Unary::Power(*[0.5, 1.5, -1.0].choose(rng).unwrap())),
        4 => x.combine(Binary::Multiply, &x.constant_row(&random::uniform(rng, x.width(), 1.0))?),
        5 => x.combine(Binary::Subtract, &other.sum_columns()?),
        6 => x.combine(Binary::Divide, &positive(other)?),
        _ => x.combine(Binary::Multiply, &other.map(Unary::Tanh)?),
    }
}

fn build_random_loss(seed: u64) -> Loss {
    Loss::new("random", move |[logits, target]| {
        let mut rng = random::stream(seed, "loss", 0);
        let mut values = vec![target.clone(), logits];
        for _ in 0..4 {
            let other = values.choose(&mut rng).unwrap().clone();
            values.push(apply_random_operation(&values[values.len() - 1], &other, &mut rng)?);
        }
        values[values.len() - 1].combine(Binary::Add, &values[1])?.combine(Binary::Multiply, &target)?.sum_columns()
    })
}

fn build_task(weight: f32, loss: Option<Loss>) -> Auxiliary {
    let rows = [("x a y b c z d e", "+"), ("y", "-"), ("b x c", "-"), ("z z", "+")].into_iter().enumerate();
    let train = rows.map(|(index, (text, label))| Row::new(index, text, label.into())).collect();
    Auxiliary { data: Dataset { train, ..Dataset::default() }, weight, loss }
}

fn compute_outputs(recipe: &Network, training: &Training) -> Outputs {
    let mut trainer = recipe.start_training(Device::Cpu, training, 1).unwrap();
    let (loss, gradients) = compute_loss_and_gradients(&mut trainer);
    [vec![loss]].into_iter().chain(gradients.iter().map(|it| trainer.network.ops.values(&it.values).unwrap())).collect()
}

#[test]
fn gradients_of_random_losses_match_finite_differences() {
    for seed in 0..20 {
        let recipe =
            build_network(NetworkOptions { loss: Some(build_random_loss(seed)), ..Default::default() }, &training());
        for device in both_backends().into_iter().take(if seed < 4 { 2 } else { 1 }) {
            assert!(!assert_gradients_match(&recipe, device, 3, &[2e-3, 1e-2], 0.01).contains(&false), "loss {seed}");
        }
    }
}

#[test]
fn gradients_of_networks_with_several_heads_match_finite_differences() {
    let own_loss = || Some(build_random_loss(1));
    for (loss, auxiliary) in
        [(None, vec![build_task(0.3, None)]), (own_loss(), vec![build_task(2.0, None), build_task(0.5, own_loss())])]
    {
        let recipe = build_network(NetworkOptions { loss, auxiliary, ..Default::default() }, &training());
        for device in both_backends() {
            assert!(!assert_gradients_match(&recipe, device, 1, &[2e-3, 1e-2], 0.01).contains(&false), "{recipe}");
        }
    }
}

#[test]
fn the_cross_entropy_as_a_graph_gives_the_gradients_of_the_fused_one() {
    let options =
        NetworkOptions { label_smoothing: 0.1, class_weights: [("1".into(), 3.0)].into(), ..Default::default() };
    let fused = Network {
        objective: objective::Objective::new(&options).unwrap(),
        ..build_network(options.clone(), &training())
    };
    let own = build_network(NetworkOptions { loss: Some(Loss::cross_entropy()), ..options }, &training());
    let error = largest_error(&compute_outputs(&own, &training()), &compute_outputs(&fused, &training())).unwrap();
    assert!(error > 0.0 && error < 1e-5, "the relative error is {error}");
}

#[test]
fn class_weights_multiply_the_weights_of_rows() {
    let weighted = NetworkOptions { class_weights: [("1".into(), 3.0)].into(), ..Default::default() };
    let by_row = training().with_row_weights([1.0, 3.0, 1.0, 1.0, 3.0].into());
    let expected = compute_outputs(&build_network(Default::default(), &by_row), &by_row);
    assert_eq!(compute_outputs(&build_network(weighted, &training()), &training()), expected);
}

#[test]
fn soft_labels_that_equal_smoothed_ones_give_the_same_gradients() {
    let add_columns = |row: &Row| {
        let cell = |label: &str| if *row.label == *label { "0.8" } else { "0.1" };
        let columns = ["0", "1", "2"].map(|label| (format!("probability_{label}").into(), cell(label).into()));
        Row { columns: Some(columns.into()), ..row.clone() }
    };
    let rows = training().train.iter().map(add_columns).collect();
    let soft = Training::new(rows, Default::default(), Default::default(), 1).unwrap();
    let found =
        compute_outputs(&build_network(NetworkOptions { soft_labels: true, ..Default::default() }, &soft), &soft);
    let smoothed = build_network(NetworkOptions { label_smoothing: 0.3, ..Default::default() }, &training());
    assert!(largest_error(&found, &compute_outputs(&smoothed, &training())).unwrap() < 1e-5);
}
