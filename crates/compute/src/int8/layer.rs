//! The quantised linear layer.

use sentsh_runtime::archive::{Reader, Stored, Writer};
use sentsh_runtime::{Result, ensure, threads};
use serde_json::{Value, json};

use super::columns::ColumnStatistics;
use super::kernels::Kernel;
use super::left::{Left, Smoothing};
use super::product::{Threads, product};
use super::right::Right;
use super::{Epilogue, Int8Matrix, MAX_TERMS, WeightRange};
use crate::matmul::{matrix, transposed};
use crate::simd::{add_scaled, dot, vectorised};

/// The number of rows of the weight matrix that one task measures.
const ROWS_PER_TASK: usize = 96;

/// y = x · weight + bias, with 8-bit weights that are packed for the kernels.
pub struct Int8Linear {
    smoothing: Smoothing,
    weights: Right,
    bias: Vec<f32>,
    kernel: Kernel,
}

impl Int8Linear {
    /// Quantises a layer whose `weight` is inputs × outputs. `sample` holds some typical input rows. It returns `None`
    /// if the layer has too many inputs.
    pub fn new(weight: &[f32], bias: &[f32], sample: &[f32], range: WeightRange) -> Option<Self> {
        let inputs = weight.len() / bias.len();
        (inputs <= MAX_TERMS)
            .then(|| Self::for_input(weight, bias, &ColumnStatistics::new(matrix(sample, inputs), None), range))
    }

    /// Quantises a layer for inputs that have these statistics.
    pub(super) fn for_input(weight: &[f32], bias: &[f32], input: &ColumnStatistics, range: WeightRange) -> Self {
        let outputs = bias.len();
        let mut bias = bias.to_vec();
        let mut weight_sizes = Vec::with_capacity(input.means.len());
        let parts = weight.chunks(ROWS_PER_TASK * outputs).zip(input.means.chunks(ROWS_PER_TASK));
        for (norms, output) in threads::map(parts, |(rows, means)| norms_and_output(rows, means)) {
            weight_sizes.extend(norms);
            add_scaled(&mut bias, 1.0, &output);
        }
        let divisors = smoothing_divisors(&input.reaches(&input.means), &weight_sizes);
        let smoothing = Smoothing {
            factors: divisors.iter().map(|divisor| divisor.recip()).collect(),
            shifts: input.means.iter().zip(&divisors).map(|(mean, divisor)| -mean / divisor).collect(),
        };
        let weights = Right::new(matrix(weight, outputs), Some(&divisors), range);
        let kernel = if range == WeightRange::Full { Kernel::fastest() } else { weights.select_kernel() };
        Int8Linear { smoothing, weights, bias, kernel }
    }

    /// The numbers of inputs and outputs.
    pub fn shape(&self) -> (usize, usize) {
        (self.weights.height, self.bias.len())
    }

    /// The 32-bit weight matrix (inputs × outputs) and the bias of the same layer.
    pub fn dequantise(&self) -> (Vec<f32>, Vec<f32>) {
        let (inputs, outputs) = self.shape();
        let mut rows = self.weights.unpack_transpose().dequantise(0..outputs);
        let mut bias = self.bias.clone();
        for (row, bias) in rows.chunks_exact_mut(inputs).zip(&mut bias) {
            *bias += dot(row, &self.smoothing.shifts) as f32;
            for (weight, factor) in row.iter_mut().zip(&self.smoothing.factors) {
                *weight *= factor;
            }
        }
        (transposed(&rows, inputs), bias)
    }

    /// The output for each row of x, on one thread.
    pub fn apply(&self, x: &[f32], epilogue: Epilogue) -> Vec<f32> {
        self.apply_with(self.kernel, x, epilogue, Threads::One)
    }

    pub(super) fn apply_with(&self, kernel: Kernel, x: &[f32], epilogue: Epilogue, threads: Threads) -> Vec<f32> {
        let (inputs, _) = self.shape();
        let quantise = |rows: std::ops::Range<usize>| {
            let values = &x[rows.start * inputs..rows.end * inputs];
            (Left::new(kernel, values, inputs, Some(&self.smoothing)), 0..rows.len())
        };
        product(x.len() / inputs, quantise, &self.weights, &self.bias, epilogue, threads)
    }
}

/// The norm of each row of `weights`, and the product `input` · `weights`.
fn norms_and_output(weights: &[f32], input: &[f32]) -> (Vec<f32>, Vec<f32>) {
    let mut output = vec![0.0; weights.len() / input.len()];
    let mut norms = Vec::with_capacity(input.len());
    vectorised! {
        for (row, &value) in weights.chunks_exact(output.len()).zip(input) {
            add_scaled(&mut output, value, row);
            norms.push(dot(row, row).sqrt() as f32);
        }
    }
    (norms, output)
}

/// What each input is divided by, and its weights are multiplied by. A few inputs of a transformer are far larger than
/// the others. This moves part of their size into their weights, so that they do not take up the whole 8-bit range.
fn smoothing_divisors(input_sizes: &[f32], weight_sizes: &[f32]) -> Vec<f32> {
    // An input that is small in the sample may be large in another text, so none counts as smaller than the mean.
    let sizes = relative_to_mean(input_sizes).zip(relative_to_mean(weight_sizes));
    sizes.map(|(input, weight)| (input.max(1.0) / weight.clamp(0.1, 10.0)).sqrt()).collect()
}

fn relative_to_mean(sizes: &[f32]) -> impl Iterator<Item = f32> {
    let mean = (sizes.iter().sum::<f32>() / sizes.len() as f32).max(f32::MIN_POSITIVE);
    sizes.iter().map(move |size| size / mean)
}

impl Stored for Int8Linear {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(json!({
            "weights": self.weights.unpack_transpose().write(writer),
            "bias": writer.floats(&self.bias),
            "input_factors": writer.floats(&self.smoothing.factors),
            "input_shifts": writer.floats(&self.smoothing.shifts),
        }))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        let weights = Int8Matrix::restore(&content["weights"], reader)?;
        let bias = reader.floats(&content["bias"])?;
        let factors = reader.floats(&content["input_factors"])?;
        let shifts = reader.floats(&content["input_shifts"])?;
        ensure!(
            weights.shape() == (bias.len(), factors.len())
                && shifts.len() == factors.len()
                && shifts.len() <= MAX_TERMS,
            "the parts of an 8-bit layer have different sizes"
        );
        let weights = Right::pack_transpose(&weights);
        Ok(Int8Linear { smoothing: Smoothing { factors, shifts }, kernel: weights.select_kernel(), weights, bias })
    }
}
