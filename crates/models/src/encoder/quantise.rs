//! Converts a transformer to 8 bits, and checks that this hardly changes its output.
//!
//! A few fixed texts go through the 32-bit model. They show each linear layer's typical input, and give the sentence
//! embeddings that the 8-bit model must come close to. If it does not, the layers with the largest errors keep 32 bits.

use std::sync::Arc;

use ndarray::{Array2, Axis};
use sentsh_compute::int8::{Epilogue, Int8Linear, Int8Matrix, Precision, WeightRange};
use sentsh_compute::matmul::into_matrix;
use sentsh_compute::tape::{Pooling, Tape, Value};
use sentsh_runtime::{Result, notice};

use super::Pretrained;
use super::architecture::TOKENS;
use super::pass::{Observer, Pass};
use super::transformer::{Transformer, Weights};

/// The texts, one on each line. They are model-written.
const CALIBRATION_TEXTS: &str = include_str!("calibration.txt");
/// The least mean cosine similarity of the centred embeddings. It leaves a margin, so that other texts reach 0.99.
const MIN_COSINE: f32 = 0.994;
/// The fractions of the linear layers that keep 32 bits, in the order in which they are tried.
const FLOAT_FRACTIONS: [f32; 4] = [0.0, 0.1, 0.25, 0.5];

/// A linear layer in 8 bits.
struct Candidate {
    name: String,
    layer: Arc<Int8Linear>,
    /// The squared error of its output, relative to the variance of that output.
    error: f32,
}

/// The 8-bit form of a 32-bit transformer on the CPU, or `None` if it should stay in 32 bits.
pub fn quantise(encoder: &Pretrained) -> Result<Option<Transformer>> {
    if !encoder.precision.allows_int8() {
        return Ok(None);
    }
    for &range in WeightRange::list_useful() {
        if let Some(quantised) = quantise_in_range(encoder, range)? {
            return Ok(Some(quantised));
        }
    }
    notice(format!("{} is not accurate enough in 8 bits, so it computes in 32 bits, which is slower.", encoder.name));
    Ok(None)
}

/// The 8-bit form whose weights have this `range`, or `None` if it is not accurate enough.
fn quantise_in_range(encoder: &Pretrained, range: WeightRange) -> Result<Option<Transformer>> {
    let is_forced = encoder.precision == Precision::Int8 && range == WeightRange::Full;
    // A reduced range gains less speed than 32-bit layers lose.
    let float_fractions = if range == WeightRange::Full { &FLOAT_FRACTIONS[..] } else { &[0.0] };
    let original = &*encoder.transformer;
    let pooling = encoder.sentence_config().pooling;
    let texts = encoder.tokenize_start(&Vec::from_iter(CALIBRATION_TEXTS.lines()))?;
    let texts: Vec<&[u32]> = texts.iter().map(Vec::as_slice).collect();

    let mut candidates = Vec::new();
    let mut observe = |name: &str, x: &Value, y: &Value| {
        candidates.extend(quantise_layer(original, name, x, y, range)?);
        Ok(())
    };
    let expected = centred_embeddings(original, &texts, pooling, Some(&mut observe))?;
    candidates.sort_by(|a, b| b.error.total_cmp(&a.error));
    let tokens = &original.weights[original.slot(TOKENS).position()];
    let table = Arc::new(original.ops.with_values(tokens, |values| Int8Matrix::new(values, original.shape().width))?);

    for fraction in float_fractions {
        let float_layers = (fraction * candidates.len() as f32).ceil() as usize;
        let quantised = original.rebuild(|part| {
            Ok(match candidates[float_layers..].iter().find(|candidate| candidate.name == part.name) {
                Some(candidate) => Weights::Int8Linear(candidate.layer.clone()),
                None if part.name == TOKENS => Weights::Int8Table(table.clone()),
                None => original.weights_of(part),
            })
        })?;
        if is_forced || mean_cosine(&centred_embeddings(&quantised, &texts, pooling, None)?, &expected) >= MIN_COSINE {
            return Ok(Some(quantised));
        }
    }
    Ok(None)
}

/// Quantises the layer `name`, which gave the output `y` for the input `x`.
fn quantise_layer(
    transformer: &Transformer,
    name: &str,
    x: &Value,
    y: &Value,
    range: WeightRange,
) -> Result<Option<Candidate>> {
    let ops = &transformer.ops;
    let position = transformer.slot(name).position();
    let bias = ops.values(&transformer.weights[position + 1])?;
    let x = ops.values(&x.tensor)?;
    let layer = ops.with_values(&transformer.weights[position], |weight| Int8Linear::new(weight, &bias, &x, range))?;
    let Some(layer) = layer else { return Ok(None) };

    let expected = ops.matrix(&y.tensor)?;
    let found = into_matrix(expected.dim(), layer.apply(&x, Epilogue::None));
    let error = (found - &expected).pow2().sum() / centred(expected).pow2().sum();
    Ok(Some(Candidate { name: name.into(), layer: layer.into(), error }))
}

fn centred_embeddings(
    transformer: &Transformer,
    texts: &[&[u32]],
    pooling: Pooling,
    observer: Option<Observer>,
) -> Result<Array2<f32>> {
    let mut tape = Tape::inference(&transformer.ops, &transformer.weights);
    let mut pass = Pass::new(transformer, &mut tape, texts);
    pass.observer = observer.map(|observer| observer as Observer);
    Ok(centred(transformer.ops.matrix(&pass.pooled(pooling)?.tensor)?))
}

/// The rows, minus their mean.
pub(super) fn centred(rows: Array2<f32>) -> Array2<f32> {
    let mean = rows.mean_axis(Axis(0)).expect("there are rows");
    rows - mean
}

/// The mean cosine similarity of matching rows.
pub(super) fn mean_cosine(a: &Array2<f32>, b: &Array2<f32>) -> f32 {
    let cosines = a.rows().into_iter().zip(b.rows()).map(|(a, b)| a.dot(&b) / (a.dot(&a) * b.dot(&b)).sqrt());
    cosines.sum::<f32>() / a.nrows() as f32
}
