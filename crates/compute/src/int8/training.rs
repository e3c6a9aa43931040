//! The three products of a transformer's linear layer in training, all in 8 bits. The weights and their gradient stay in
//! 32 bits. Each operand is quantised anew for each product, and the input of the forward pass is smoothed first.

use sentsh_runtime::threads;

use super::columns::ColumnStatistics;
use super::kernels::Kernel;
use super::left::Left;
use super::product::{Threads, product};
use super::right::Right;
use super::{Epilogue, Int8Linear, MAX_TERMS, Quantised, WeightRange};
use crate::matmul::matrix;

/// What the backward pass needs of the input x: its transpose, in a quarter of the memory.
pub struct Int8Input(Left);

/// y = x · weight + bias, where `weight` is inputs × outputs. It returns `None` if a matrix is too large for 8 bits.
pub fn forward(x: &[f32], weight: &[f32], bias: &[f32]) -> Option<(Vec<f32>, Int8Input)> {
    let input = matrix(x, weight.len() / bias.len());
    if input.nrows().max(input.ncols()).max(bias.len()) > MAX_TERMS {
        return None;
    }
    let kernel = Kernel::fastest();
    let statistics = ColumnStatistics::new(input, None);
    let (layer, transpose) = threads::join(
        || Int8Linear::for_input(weight, bias, &statistics, WeightRange::Full),
        || Left::of_transpose(kernel, input, &statistics),
    );
    Some((layer.apply_with(kernel, x, Epilogue::None, Threads::Idle), Int8Input(transpose)))
}

/// The gradients of x and of the weight in [`forward`]: dy · weightᵀ and xᵀ · dy.
pub fn backward(Int8Input(x): &Int8Input, weight: &[f32], dy: &[f32]) -> (Vec<f32>, Vec<f32>) {
    let inputs = x.height();
    let outputs = weight.len() / inputs;
    let dy = matrix(dy, outputs);
    let input_gradient = || Quantised::of_any_size(matrix(weight, outputs).t()).multiply(dy, None, Threads::Idle);
    let weight_gradient = || {
        product(
            inputs,
            |rows| (x, rows),
            &Right::new(dy, None, WeightRange::Full),
            &vec![0.0; outputs],
            Epilogue::None,
            Threads::Idle,
        )
    };
    threads::join(input_gradient, weight_gradient)
}
