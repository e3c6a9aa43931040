//! Compares the 8-bit layer with the same layer in 32 bits, and the kernels with each other.

use sentsh_runtime::random;

use super::kernels::KERNELS;
use super::product::{Threads, approximate_gelu};
use super::*;
use crate::Ops;
use crate::matmul::{flat, matrix, product};

const SHAPES: [(usize, usize, usize); 5] = [(1, 1, 1), (5, 7, 3), (6, 64, 64), (13, 130, 65), (101, 384, 200)];

struct Layer {
    x: Vec<f32>,
    weight: Vec<f32>,
    bias: Vec<f32>,
}

impl Layer {
    fn random((rows, inputs, outputs): (usize, usize, usize)) -> Layer {
        let mut rng = random::stream(1, "test", inputs as u64);
        let mut values = |count| random::uniform(&mut rng, count, 1.0);
        Layer { x: values(rows * inputs), weight: values(inputs * outputs), bias: values(outputs) }
    }

    fn quantised(&self) -> Int8Linear {
        Int8Linear::new(&self.weight, &self.bias, &self.x, WeightRange::Full).unwrap()
    }

    fn exact(&self) -> Vec<f32> {
        let outputs = self.bias.len();
        let y = product(matrix(&self.x, self.weight.len() / outputs), matrix(&self.weight, outputs));
        (y + ndarray::aview1(&self.bias)).into_iter().collect()
    }
}

fn relative_error(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    let distance: f32 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    (distance / expected.iter().map(|value| value * value).sum::<f32>()).sqrt()
}

#[test]
fn the_output_is_close_to_that_in_32_bits() {
    for layer in SHAPES.map(Layer::random) {
        let quantised = layer.quantised();
        assert!(relative_error(&quantised.apply(&layer.x, Epilogue::None), &layer.exact()) < 0.012);
        let (weight, bias) = quantised.dequantise();
        assert!(relative_error(&Layer { weight, bias, x: layer.x.clone() }.exact(), &layer.exact()) < 0.008);
    }
}

#[test]
fn the_products_of_training_are_close_to_those_in_32_bits() {
    for shape @ (rows, inputs, outputs) in SHAPES {
        let layer = Layer::random(shape);
        // Gradients are tiny, and they differ in size between the tokens.
        let mut dy = random::uniform(&mut random::stream(2, "test", 0), rows * outputs, 1e-6);
        dy[..outputs].iter_mut().for_each(|value| *value *= 3.0);
        let (y, input) = forward(&layer.x, &layer.weight, &layer.bias).unwrap();
        let (dx, d_weight) = backward(&input, &layer.weight, &dy);
        let exact_dx = product(matrix(&dy, outputs), matrix(&layer.weight, outputs).t());
        let exact_d_weight = product(matrix(&layer.x, inputs).t(), matrix(&dy, outputs));
        assert!(relative_error(&y, &layer.exact()) < 0.012);
        assert!(relative_error(&dx, flat(&exact_dx)) < 0.012);
        assert!(relative_error(&d_weight, flat(&exact_d_weight)) < 0.012);
    }
}

#[test]
fn a_general_product_is_close_to_that_in_32_bits_in_every_layout() {
    for shape @ (rows, inputs, outputs) in SHAPES {
        let Layer { x, weight, bias } = Layer::random(shape);
        for a in [matrix(&x, inputs), matrix(&x, rows).reversed_axes()] {
            for b in [matrix(&weight, outputs), matrix(&weight, inputs).reversed_axes()] {
                let quantised = Quantised::of_any_size(b);
                let found = quantised.multiply(a, Some(&bias), Threads::Idle);
                assert!(relative_error(&found, flat(&(product(a, b) + ndarray::aview1(&bias)))) < 0.012);
                assert_eq!(quantised.multiply(a, Some(&bias), Threads::One), found);
            }
        }
    }
}

#[test]
fn a_few_very_large_inputs_do_not_spoil_the_others() {
    let mut layer = Layer::random((50, 384, 200));
    for row in layer.x.chunks_mut(384) {
        row[7] = 100.0 * row[7] + 300.0;
    }
    for weight in &mut layer.weight[7 * 200..8 * 200] {
        *weight /= 100.0;
    }
    assert!(relative_error(&layer.quantised().apply(&layer.x, Epilogue::None), &layer.exact()) < 0.03);
}

#[test]
fn every_kernel_gives_the_same_bits_in_any_batch() {
    for shape @ (_, inputs, outputs) in SHAPES {
        let mut layer = Layer::random(shape);
        // Inputs and weights at the ends of their ranges would overflow a careless kernel.
        if inputs == 64 {
            layer.x.iter_mut().chain(&mut layer.weight).for_each(|value| *value = value.signum());
        }
        let quantised = layer.quantised();
        let other = layer.exact();
        for epilogue in [Epilogue::None, Epilogue::Gelu, Epilogue::Add(&other)] {
            let expected = quantised.apply(&layer.x, epilogue);
            assert_eq!(quantised.apply(&layer.x[..inputs], epilogue), expected[..outputs]);
            for &kernel in KERNELS.iter() {
                assert_eq!(quantised.apply_with(kernel, &layer.x, epilogue, Threads::Idle), expected);
            }
        }
    }
}

#[test]
fn reduced_weights_give_the_same_bits_with_every_kernel() {
    for shape @ (_, inputs, outputs) in SHAPES {
        for has_extreme_values in [false, true] {
            let mut layer = Layer::random(shape);
            if has_extreme_values {
                layer.x.iter_mut().chain(&mut layer.weight).for_each(|value| *value = value.signum());
            }
            let quantised = Int8Linear::new(&layer.weight, &layer.bias, &layer.x, WeightRange::Reduced).unwrap();
            let found = quantised.apply(&layer.x, Epilogue::None);
            assert!(relative_error(&found, &layer.exact()) < 0.025);
            for &kernel in KERNELS.iter() {
                assert_eq!(quantised.apply_with(kernel, &layer.x, Epilogue::None, Threads::One), found);
            }
            let is_reduced = |range| {
                let weights = right::Right::new(matrix(&layer.weight, outputs), None, range);
                weights.panels.iter().all(|panel| reduced::is_reduced(&panel.blocks))
            };
            assert_eq!(is_reduced(WeightRange::Reduced), inputs.div_ceil(4) % 2 == 0);
            assert!(!is_reduced(WeightRange::Full));
        }
    }
}

#[test]
fn the_epilogues_equal_the_separate_operations() {
    let layer = Layer::random((13, 130, 65));
    let quantised = layer.quantised();
    let plain = quantised.apply(&layer.x, Epilogue::None);
    let doubled: Vec<f32> = plain.iter().map(|value| 2.0 * value).collect();
    assert_eq!(quantised.apply(&layer.x, Epilogue::Add(&plain)), doubled);
    let activated: Vec<f32> = plain.iter().copied().map(approximate_gelu).collect();
    assert_eq!(quantised.apply(&layer.x, Epilogue::Gelu), activated);

    let ops = Ops::portable();
    let x: Vec<f32> = (-3000..3000).map(|step| step as f32 / 100.0).collect();
    let exact = ops.values(&ops.unary(crate::ops::Unary::Gelu, ops.tensor(x.clone(), 1).unwrap()).unwrap()).unwrap();
    for (x, exact) in x.into_iter().zip(exact) {
        assert!((approximate_gelu(x) - exact).abs() < 3e-4, "gelu({x})");
    }
}
