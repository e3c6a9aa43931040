//! The portable backward pass of an operation that is written in differentiable candle operations.

use candle_core::{Tensor, Var};

use crate::Result;

/// The gradient of each input of y = `forward(inputs)`, given the gradient of y.
pub fn gradients<const N: usize>(
    inputs: [&Tensor; N],
    dy: &Tensor,
    forward: impl FnOnce([&Tensor; N]) -> Result<Tensor>,
) -> Result<[Tensor; N]> {
    let variables = inputs.into_iter().map(Var::from_tensor).collect::<Result<Vec<_>, _>>()?;
    let y = forward(std::array::from_fn(|index| variables[index].as_tensor()))?;
    let gradients = (y * dy)?.sum_all()?.backward()?;
    Ok(std::array::from_fn(|index| gradients.get(&variables[index]).expect("every input is used").detach()))
}
