//! Tests of users' layers against finite differences, the built-in LSTM and their plain form.

use rand::RngExt;
use rand::seq::IndexedRandom;
use sentsh_compute::Ops;
use sentsh_compute::ops::{Binary, Unary};
use sentsh_compute::tape::Pooling;
use sentsh_runtime::Device;
use sentsh_runtime::random::{self, Generator};

use super::*;
use crate::network::layers::{Bilstm, Conv, Lstm, Pool};
use crate::network::tests::{
    TEXTS, assert_gradients_match, both_backends, compute_loss_and_gradients, fit, layer, training,
};
use crate::network::{EmbedOptions, Layer, Network, NetworkOptions};

const WIDTH: usize = 4;

fn network(layers: Vec<Layer>) -> Result<Network> {
    let embed = Layer::random_embed(WIDTH, EmbedOptions::default())?;
    Network::new([vec![embed], layers].concat(), NetworkOptions { epochs: 2, batch: 3, ..Default::default() })
}

fn linear(x: &Symbol, units: usize) -> Result<Symbol> {
    x.linear(units, &LinearMapOptions::default())
}

/// An operation that a cell may also use. It is smooth, because finite differences are wrong at a kink.
fn row_operation(x: &Symbol, other: &Symbol, rng: &mut Generator) -> Result<Symbol> {
    let positive = |x: &Symbol| x.map(Unary::Softplus)?.map(Unary::Affine { scale: 1.0, shift: 0.5 });
    match rng.random_range(0..12) {
        0 => linear(x, WIDTH),
        1 => x.map(*[Unary::Sigmoid, Unary::Tanh, Unary::Gelu].choose(rng).unwrap()),
        2 => positive(x)?.map(*[Unary::Log, Unary::Sqrt].choose(rng).unwrap()),
        3 => x.map(Unary::Tanh)?.map(Unary::Exp),
        4 => x.combine(*[Binary::Add, Binary::Subtract].choose(rng).unwrap(), other),
        5 => x.combine(Binary::Multiply, &other.map(Unary::Tanh)?),
        6 => x.combine(Binary::Divide, &positive(other)?),
        7 => Symbol::concat(&[x.slice(1, 3)?, other.slice(0, 1)?, other.map(Unary::Tanh)?.sum_columns()?]),
        8 => linear(&Symbol::concat(&[other.clone(), x.clone()])?, WIDTH),
        9 => x.combine(Binary::Multiply, &linear(other, 1)?.map(Unary::Sigmoid)?),
        // A parameter keeps the columns apart, which layer norm needs to be smooth.
        10 => Symbol::concat(&[x.clone(), x.parameter(WIDTH, &Default::default())?])?.layer_norm()?.slice(1, 1 + WIDTH),
        _ => x.dropout(0.2),
    }
}

/// Applies `count` random operations, each to the last value and to any earlier one.
fn chain(
    mut values: Vec<Symbol>,
    count: usize,
    rng: &mut Generator,
    operation: fn(&Symbol, &Symbol, &mut Generator) -> Result<Symbol>,
) -> Result<Vec<Symbol>> {
    for _ in 0..count {
        let other = values.choose(rng).unwrap().clone();
        values.push(operation(&values[values.len() - 1], &other, rng)?);
    }
    Ok(values)
}

fn any_operation(x: &Symbol, other: &Symbol, rng: &mut Generator) -> Result<Symbol> {
    match rng.random_range(0..10) {
        0 => x.shift(rng.random_range(-2..3i32) as isize),
        1 => x.combine(Binary::Multiply, &other.softmax()?),
        2 => x.combine(Binary::Subtract, &other.sum()?.map(Unary::Tanh)?),
        3 => x.attend(other, x, &AttentionOptions { heads: 2, rotary: rng.random() }),
        4 => x.apply(&[layer(Bilstm { units: WIDTH / 2 })]),
        5 | 6 => x.recur(&[WIDTH, WIDTH], rng.random(), |x, states| {
            let first = states[0].combine(Binary::Add, x)?.combine(Binary::Subtract, &states[1])?;
            let values = chain(vec![other.clone(), other.sum()?, states[1].clone(), first], 4, rng, row_operation)?;
            Ok(vec![values[values.len() - 1].map(Unary::Tanh)?, values[4].map(Unary::Tanh)?])
        }),
        _ => row_operation(x, other, rng),
    }
}

/// A network of two random layers, followed by a third after pooling.
fn random_network(seed: u64) -> Network {
    let random_layer = |index: u64, operation| {
        Layer::from_function(move |x| {
            let mut values = chain(vec![x.clone()], 3, &mut random::stream(seed, "graph", index), operation)?;
            // The residual connection keeps the gradients large enough to measure.
            values.pop().unwrap().combine(Binary::Add, x)
        })
    };
    let pool = layer(Pool(if seed.is_multiple_of(2) { Pooling::Mean } else { Pooling::Last }));
    let layers =
        vec![random_layer(0, any_operation as _), random_layer(1, any_operation), pool, random_layer(2, row_operation)];
    network(layers).unwrap()
}

#[test]
fn gradients_of_random_graphs_match_finite_differences() {
    let mut has_gradient = Vec::new();
    for seed in 0..30 {
        // The portable backend is slow, and the next test compares it with the fused one on all these graphs.
        for device in both_backends().into_iter().take(if seed < 4 { 2 } else { 1 }) {
            has_gradient.extend(assert_gradients_match(&random_network(seed), device, 3, &[1e-3, 5e-3, 2e-4], 0.01));
        }
    }
    // Some weights rightly have none, such as a bias before a softmax.
    assert!(10 * has_gradient.iter().filter(|&&it| it).count() > 9 * has_gradient.len());
}

/// The loss, followed by the gradient of each weight matrix. `change` may first overwrite the weights.
fn loss_and_gradient_values(
    recipe: &Network,
    device: Device,
    texts: &[&str],
    change: impl Fn(&[sentsh_compute::Tensor]),
) -> Vec<Vec<f32>> {
    let row = |(index, text): (usize, &&str)| sentsh_data::Row::new(index, *text, (index % 3).to_string().into());
    let training = sentsh_data::Training::new(
        texts.iter().enumerate().map(row).collect(),
        Default::default(),
        Default::default(),
        1,
    );
    let mut trainer = recipe.start_training(device, &training.unwrap(), 1).unwrap();
    change(&trainer.network.weights);
    let (loss, gradients) = compute_loss_and_gradients(&mut trainer);
    let ops = &trainer.network.ops;
    [vec![loss]].into_iter().chain(gradients.iter().map(|gradient| ops.values(&gradient.values).unwrap())).collect()
}

fn assert_close(found: &[Vec<f32>], expected: &[Vec<f32>]) {
    assert!(found.iter().map(Vec::len).eq(expected.iter().map(Vec::len)));
    for (found, expected) in found.concat().iter().zip(expected.concat()) {
        assert!((found - expected).abs() < 2e-5 + 1e-4 * expected.abs(), "{found} instead of {expected}");
    }
}

/// More texts than a cell has in one group, sorted longest first.
fn many_texts() -> Vec<&'static str> {
    TEXTS.iter().flat_map(|&text| [text; 7]).collect()
}

#[test]
fn both_backends_agree_on_random_graphs_and_on_kinks() {
    let kinks = Layer::recurrent(vec![WIDTH], &Default::default(), |x, states| {
        let larger = linear(&states[0], WIDTH)?.combine(Binary::Maximum, x)?;
        Ok(vec![linear(&larger, WIDTH)?.map(Unary::Relu)?])
    });
    let with_kinks = network(vec![kinks.unwrap(), layer(Pool(Pooling::Mean))]).unwrap();
    for recipe in (0..30).map(random_network).chain([with_kinks]) {
        let [fused, portable] =
            both_backends().map(|device| loss_and_gradient_values(&recipe, device, &many_texts(), |_| ()));
        assert_close(&fused, &portable);
    }
}

#[test]
fn a_texts_result_does_not_depend_on_its_batch() {
    let long = "a b zzz c ".repeat(30);
    let texts = [many_texts(), vec![&long, "zzz"]].concat();
    for seed in 0..30 {
        let fitted = fit(&random_network(seed), Device::Cpu);
        let together = fitted.probabilities(&texts).unwrap();
        for (text, row) in texts.iter().zip(together.rows()).step_by(4) {
            assert_eq!(fitted.probabilities(&[text]).unwrap().row(0), row, "graph {seed}");
        }
    }
}

#[test]
fn an_lstm_written_as_a_cell_equals_the_built_in_one() {
    const UNITS: usize = 5;
    let cell = |x: &Symbol, states: &[Symbol]| {
        let from_input = linear(x, 4 * UNITS)?;
        let from_state = states[0].linear(4 * UNITS, &LinearMapOptions { bias: false })?;
        let gates = from_input.combine(Binary::Add, &from_state)?.split(4)?;
        let kept = gates[1].map(Unary::Sigmoid)?.combine(Binary::Multiply, &states[1])?;
        let added = gates[0].map(Unary::Sigmoid)?.combine(Binary::Multiply, &gates[2].map(Unary::Tanh)?)?;
        let c = kept.combine(Binary::Add, &added)?;
        Ok(vec![gates[3].map(Unary::Sigmoid)?.combine(Binary::Multiply, &c.map(Unary::Tanh)?)?, c])
    };
    let cases = [(Direction::Forward, layer(Lstm { units: UNITS })), (Direction::Both, layer(Bilstm { units: UNITS }))];
    for (direction, built_in) in cases {
        let own = Layer::recurrent(vec![UNITS; 2], &RecurrentOptions { direction }, cell).unwrap();
        for device in both_backends() {
            let same_weights = |weights: &[sentsh_compute::Tensor]| {
                for (tensor, index) in weights.iter().zip(0..) {
                    let values = random::uniform(&mut random::stream(2, "weights", index), tensor.elem_count(), 0.8);
                    tensor.slice_set(&Ops::fused().tensor(values, tensor.dim(1).unwrap()).unwrap(), 0, 0).unwrap();
                }
            };
            let [own, built_in] = [&own, &built_in].map(|recurrent| {
                let recipe = network(vec![recurrent.clone(), layer(Pool(Pooling::Last))]).unwrap();
                loss_and_gradient_values(&recipe, device, &many_texts(), same_weights)
            });
            assert_close(&own, &built_in);
        }
    }
}

#[test]
fn a_single_branch_equals_its_layers() {
    let stacks = [
        vec![layer(Bilstm { units: 3 }), layer(Pool(Pooling::Last))],
        vec![layer(Conv { widths: vec![2, 3], filters: 3 }), layer(Lstm { units: 2 }), layer(Pool(Pooling::Attention))],
    ];
    for stack in stacks {
        let [plain, nested] = [stack.clone(), vec![Layer::parallel(vec![stack]).unwrap()]]
            .map(|layers| fit(&network(layers).unwrap(), Device::Cpu).probabilities(&TEXTS).unwrap());
        assert_eq!(plain, nested);
    }
}

#[test]
fn a_changed_graph_in_a_file_is_an_error_or_is_valid() {
    fn numbers(value: &mut serde_json::Value) -> Vec<&mut serde_json::Value> {
        match value {
            serde_json::Value::Array(items) => items.iter_mut().flat_map(numbers).collect(),
            serde_json::Value::Object(map) => map.values_mut().flat_map(numbers).collect(),
            serde_json::Value::Number(_) => vec![value],
            _ => Vec::new(),
        }
    }
    let mut accepted = 0;
    for seed in 0..600 {
        let mut rng = random::stream(seed, "changes", 0);
        let mut recipe = random_network(seed % 30);
        let mut content = serde_json::to_value(&recipe.layers).unwrap();
        let mut places = numbers(&mut content);
        let place = rng.random_range(0..places.len());
        *places[place] = (*[0, 1, 2, 3, 4, 5, 8, 12, u64::MAX].choose(&mut rng).unwrap()).into();
        if let Ok(layers) = serde_json::from_value::<Vec<_>>(content)
            && crate::network::layers::parameters(recipe.input.get_shape(), &layers).is_ok()
        {
            recipe.layers = layers;
            let network = recipe.start_training(Device::Cpu, &training(), seed).unwrap().network;
            assert_eq!(network.probabilities(&TEXTS).unwrap().dim(), (TEXTS.len(), 3));
            accepted += 1;
        }
    }
    assert!((50..550).contains(&accepted), "{accepted}");
}
