//! Tests of the tape on graphs with branches, and of batching. The tests of networks and encoders cover the layers.

use std::sync::Arc;

use rand::RngExt;
use sentsh_compute::ops::{Binary, Unary};
use sentsh_compute::tape::{Pooling, PoolingChoices, Tape, Value};
use sentsh_compute::{Ops, Tensor};
use sentsh_runtime::{Result, random};

use super::*;

const WIDTH: usize = 6;
/// Three texts of different lengths.
const STARTS: [usize; 4] = [0, 4, 6, 7];
const TOKENS: usize = 7;

fn both_backends() -> [Ops; 2] {
    [Ops::fused(), Ops::portable()]
}

fn random_tensor(ops: &Ops, rows: usize, width: usize, index: u64) -> Tensor {
    ops.tensor(random::uniform(&mut random::stream(1, "tensor", index), rows * width, 0.7), width).unwrap()
}

/// Two inputs, a weight matrix, two rows, a query column and an attention projection.
fn parameters(ops: &Ops) -> Vec<Tensor> {
    let shapes =
        [(TOKENS, WIDTH), (TOKENS, WIDTH), (WIDTH, WIDTH), (1, WIDTH), (1, WIDTH), (WIDTH, 1), (WIDTH, 3 * WIDTH)];
    shapes.into_iter().zip(0..).map(|((rows, width), index)| random_tensor(ops, rows, width, index)).collect()
}

/// A graph in which each operation reads randomly chosen earlier values, so that many are used several times and some
/// not at all. Its operations are smooth, because finite differences are wrong at a kink.
fn random_graph(tape: &mut Tape, seed: u64) -> Result<Value> {
    let mut rng = random::stream(seed, "graph", 0);
    let starts: Arc<[usize]> = STARTS.into();
    let mut values = vec![tape.parameter(0)?, tape.parameter(1)?];
    let weight = tape.parameter(2)?;
    let scale = tape.parameter(3)?;
    let shift = tape.parameter(4)?;
    for _ in 0..8 {
        let x = values[values.len() - 1 - rng.random_range(0..2)].clone();
        let other = values[rng.random_range(0..values.len())].clone();
        let y = match rng.random_range(0..9) {
            0 => tape.linear(x, &weight, Some(&shift))?,
            1 => tape.unary(Unary::Gelu, x)?,
            2 => tape.dropout(x, 0.2)?,
            3 => tape.layer_norm(x, &scale, &shift, 0.1)?,
            4 => tape.binary(Binary::Add, x, shift.clone())?,
            5 => {
                let projection = tape.parameter(6)?;
                let qkv = tape.linear(x, &projection, None)?;
                tape.self_attention(qkv, starts.clone(), 2, None, Some(0.1))?
            }
            _ => tape.binary(Binary::Add, x, other.clone())?,
        };
        values.push(y);
    }
    let last = values.pop().expect("there are values");
    let query = tape.parameter(5)?;
    let scores = tape.linear(last.clone(), &query, None)?;
    let mut sum = tape.attention_pool(last, scores, starts)?;
    for pooling in [Pooling::Mean, Pooling::Cls, Pooling::Last] {
        let pooled = tape.pool(values[rng.random_range(0..values.len())].clone(), &STARTS, pooling)?;
        sum = tape.binary(Binary::Add, sum, pooled.clone())?;
    }
    Ok(sum)
}

/// Checks the gradient of a random projection of the output, and that no parameter is overwritten.
fn assert_gradients_match(ops: &Ops, name: &str, forward: impl Fn(&mut Tape) -> Result<Value>) {
    let parameters = parameters(ops);
    let original: Vec<Vec<f32>> = parameters.iter().map(|tensor| ops.values(tensor).unwrap()).collect();
    let d_output = || random_tensor(ops, STARTS.len() - 1, WIDTH, 99);
    let mut rng = random::stream(1, "dropout", 0);
    let mut tape = Tape::training(ops, &parameters, &mut rng);
    let output = forward(&mut tape).unwrap();
    let mut exact: Vec<Vec<f32>> = original.iter().map(|values| vec![0.0; values.len()]).collect();
    for gradient in tape.backward(output, d_output()).unwrap() {
        exact[gradient.index] = ops.values(&gradient.values).unwrap();
    }
    assert!(exact.iter().flatten().any(|gradient| gradient.abs() > 0.01), "{name} has no gradient");

    for (index, values) in original.iter().enumerate() {
        assert_eq!(&ops.values(&parameters[index]).unwrap(), values, "{name} overwrote parameter {index}");
        for position in (0..values.len()).step_by(5) {
            let loss_after = |change: f32| {
                let mut values = values.clone();
                values[position] += change;
                let mut changed = parameters.clone();
                changed[index] = ops.tensor(values, parameters[index].dim(1).unwrap()).unwrap();
                let mut rng = random::stream(1, "dropout", 0);
                let output = forward(&mut Tape::training(ops, &changed, &mut rng)).unwrap();
                ops.values(&(&*output.tensor * d_output()).unwrap()).unwrap().iter().sum::<f32>()
            };
            let measured = (loss_after(2e-3) - loss_after(-2e-3)) / 4e-3;
            let exact = exact[index][position];
            assert!(
                (measured - exact).abs() < 2e-3 + exact.abs() / 200.0,
                "{name}, parameter {index}, value {position}: measured {measured}, computed {exact}"
            );
        }
    }
}

#[test]
fn gradients_of_random_graphs_match_finite_differences() {
    for ops in both_backends() {
        for seed in 0..25 {
            assert_gradients_match(&ops, &format!("graph {seed}"), |tape| random_graph(tape, seed));
        }
    }
}

#[test]
fn max_and_min_pooling_pass_the_gradient_to_the_selected_values() -> Result<()> {
    for ops in both_backends() {
        // The first text has three tokens, and the second has one.
        let parameters = [ops.tensor(vec![1.0, 5.0, 3.0, -2.0, 2.0, 0.0, 7.0, 8.0], 2)?];
        let mut rng = random::stream(1, "dropout", 0);
        let mut tape = Tape::training(&ops, &parameters, &mut rng);
        let x = tape.parameter(0)?;
        let max = tape.pool(x.clone(), &[0, 3, 4], Pooling::Max)?;
        let min = tape.pool(x, &[0, 3, 4], Pooling::Min)?;
        assert_eq!(ops.values(&max.tensor)?, [3.0, 5.0, 7.0, 8.0]);
        assert_eq!(ops.values(&min.tensor)?, [1.0, -2.0, 7.0, 8.0]);
        let sum = tape.binary(Binary::Add, max, min.clone())?;
        let gradients = tape.backward(sum, ops.tensor(vec![1.0, 2.0, 3.0, 4.0], 2)?)?;
        assert_eq!(ops.values(&gradients[0].values)?, [1.0, 2.0, 1.0, 2.0, 0.0, 0.0, 6.0, 8.0]);
    }
    Ok(())
}

#[test]
fn a_value_is_overwritten_only_if_nothing_else_refers_to_it() -> Result<()> {
    let ops = Ops::fused();
    let address = |value: &Value| std::ptr::from_ref(&*value.tensor.storage_and_layout().0);
    let mut tape = Tape::inference(&ops, &[]);
    let x = Value::constant(ops.tensor(vec![1.0, 2.0], 2)?);
    let doubled = tape.binary(Binary::Add, x.clone(), x.clone())?;
    assert_eq!(ops.values(&x.tensor)?, [1.0, 2.0]);
    let before = address(&doubled);
    let tripled = tape.binary(Binary::Add, doubled, x.clone())?;
    assert_eq!(ops.values(&tripled.tensor)?, [3.0, 6.0]);
    assert_eq!(address(&tripled), before);
    Ok(())
}

#[test]
fn an_embedding_has_a_sparse_gradient_and_a_detached_value_has_none() -> Result<()> {
    let ops = Ops::fused();
    let mut rng = random::stream(1, "dropout", 0);
    let mut tape = Tape::training(&ops, &parameters(&ops), &mut rng);
    let trained = tape.embedding(0, vec![5, 2])?;
    let frozen = tape.embedding(1, vec![0, 1])?.detach();
    assert!(tape.embedding(0, vec![1]).is_err() && tape.parameter(0).is_err());
    let sum = tape.binary(Binary::Add, trained, frozen.clone())?;
    let output = tape.select_rows(sum, [0, 0, 1])?;
    let gradients = tape.backward(output, ops.tensor(vec![1.0; 3 * WIDTH], WIDTH)?)?;
    assert_eq!(gradients.len(), 1);
    assert_eq!((gradients[0].index, gradients[0].rows.as_deref()), (0, Some(&[5, 2][..])));
    assert_eq!(ops.values(&gradients[0].values)?, [[2.0; WIDTH], [1.0; WIDTH]].concat());
    Ok(())
}

#[test]
fn a_pooling_that_a_model_does_not_accept_is_an_error() {
    let choices = PoolingChoices(&["mean", "cls"]);
    assert_eq!(choices.parse::<serde_json::Error>("cls").unwrap(), Pooling::Cls);
    assert!(choices.parse::<serde_json::Error>("max").unwrap_err().to_string().ends_with("`mean` or `cls`"));
    assert!(choices.check(Pooling::Mean).is_ok() && choices.check(Pooling::Max).is_err());
}

#[test]
fn an_epoch_has_every_example_once_in_sorted_batches_of_limited_size() {
    let texts: Vec<Vec<u32>> = (0..101).map(|index| vec![0; 1 + index * 7 % 13]).collect();
    let classes: Vec<usize> = (0..101).map(|index| index % 3).collect();
    let batches = batch::shuffled_batches(&texts, &classes, 4, 30, &mut random::stream(1, "batches", 0)).unwrap();
    let mut seen: Vec<_> = batches.iter().flatten().map(|example| (example.text, example.class)).collect();
    seen.sort();
    assert_eq!(seen, classes.into_iter().enumerate().collect::<Vec<_>>());
    for batch in batches {
        let lengths: Vec<usize> = batch.iter().map(|example| texts[example.text].len()).collect();
        assert!(lengths.len() <= 4 && lengths.is_sorted_by(|a, b| a >= b), "{lengths:?}");
        assert!(lengths[..lengths.len() - 1].iter().sum::<usize>() < 30, "{lengths:?}");
    }
}
