//! Compares both CPU backends with candle-nn. The tests of whole networks compare the backends with each other.

use candle_core::{Device, Tensor, Var};
use candle_nn::{Optimizer, RNN};
use sentsh_runtime::random;

use super::*;
use crate::Result;

fn random_tensor(rows: usize, width: usize) -> Tensor {
    let values = random::uniform(&mut random::stream(rows as u64, "test", width as u64), rows * width, 0.7);
    Ops::fused().tensor(values, width).unwrap()
}

fn assert_close(a: &Tensor, b: &Tensor) {
    for error in Ops::fused().values(&(a - b).unwrap()).unwrap() {
        assert!(error.abs() < 1e-5, "they differ by {error}");
    }
}

fn both_backends() -> [Ops; 2] {
    [Ops::fused(), Ops::portable()]
}

#[test]
fn lstm_matches_candle_nn_and_its_autograd() -> Result<()> {
    let texts = 3;
    let length = 4;
    let units = 19;
    let inputs = Var::from_tensor(&random_tensor(texts * length, 4 * units))?;
    let w = random_tensor(units, 4 * units);
    let weights = [("weight_ih_l0", Tensor::eye(4 * units, w.dtype(), &Device::Cpu)?), ("weight_hh_l0", w.t()?)];
    let weights = weights.map(|(name, tensor)| (name.to_owned(), tensor)).into();
    let config = candle_nn::LSTMConfig::default_no_bias();
    let reference = candle_nn::lstm(
        4 * units,
        units,
        config,
        candle_nn::VarBuilder::from_tensors(weights, w.dtype(), &Device::Cpu),
    )?;
    let states = reference.seq(&inputs.reshape((texts, length, 4 * units))?)?;
    let hidden = Tensor::stack(&states.iter().map(|state| state.h()).collect::<Vec<_>>(), 1)?.flatten_to(1)?;
    let d_hidden = random_tensor(texts * length, units);
    let gradients = (&hidden * &d_hidden)?.sum_all()?.backward()?;
    for ops in both_backends() {
        for reverse in [false, true] {
            // Sequences mirrored texts in reverse must give the mirrored result.
            let mirror =
                |token: usize| if reverse { token - token % length + length - 1 - token % length } else { token };
            let token_rows: Vec<u32> = (0..texts * length).map(|token| mirror(token) as u32).collect();
            let mirrored =
                |tensor: &Tensor| tensor.contiguous()?.index_select(&Tensor::new(&token_rows[..], &Device::Cpu)?, 0);
            let sequences = Sequences { starts: &[0, length, 2 * length, 3 * length], reverse };
            let (ours, cache) = ops.lstm(&inputs.detach(), &token_rows, &w, sequences, true)?;
            assert_close(&mirrored(&ours)?, &hidden);
            let d_inputs = ops.lstm_backward(cache.unwrap(), &w, sequences, &mirrored(&d_hidden)?)?;
            assert_close(&mirrored(&d_inputs)?, gradients.get(&inputs).unwrap());
        }
    }
    Ok(())
}

#[test]
fn adam_matches_candle_nn_and_does_not_change_other_rows() -> Result<()> {
    let start = random_tensor(3, 21);
    let reference = Var::from_tensor(&start.narrow(0, 1, 2)?)?;
    let settings = candle_nn::ParamsAdamW { lr: 0.01, weight_decay: 0.5, ..Default::default() };
    let mut optimiser = candle_nn::AdamW::new(vec![reference.clone()], settings)?;
    for _ in 0..5 {
        optimiser.backward_step(&(reference.as_tensor() - 3.0)?.sqr()?.sum_all()?)?;
    }
    for ops in both_backends() {
        let parameter = Optimised::new(start.copy()?, Optimiser::Adam)?;
        for number in 1..=5 {
            let gradient = ((parameter.value.narrow(0, 1, 2)? - 3.0)? * 2.0)?;
            let step = Step { number, weight_decay: 0.5, ..Step::new(0.01) };
            ops.update(&[Update { weights: &parameter, step, gradient: &gradient, rows: Some(&[1, 2]) }])?;
        }
        assert_close(&parameter.value, &Tensor::cat(&[&start.narrow(0, 0, 1)?, reference.as_tensor()], 0)?);
    }
    Ok(())
}

#[test]
fn dropout_keeps_the_mean() -> Result<()> {
    let ops = Ops::fused();
    let dropped = ops.values(&ops.dropout(&ops.tensor(vec![1.0; 100_000], 100)?, 0.3, 7)?)?;
    assert!((dropped.iter().filter(|&&value| value == 0.0).count() as f32 / 1e5 - 0.3).abs() < 0.005);
    assert!((dropped.iter().sum::<f32>() / 1e5 - 1.0).abs() < 0.01);
    Ok(())
}

#[test]
fn transpose_matches_candle() -> Result<()> {
    for ops in both_backends() {
        for (rows, width) in [(1, 1), (7, 3), (8, 1), (9, 40), (16, 17), (43, 67)] {
            let x = random_tensor(rows, width);
            assert_eq!(ops.transpose(&x)?.to_vec2::<f32>()?, x.t()?.to_vec2::<f32>()?);
        }
    }
    Ok(())
}
