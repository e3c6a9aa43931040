//! The recurrence of a cell that a user wrote, on the CPU. The portable form is in `tape::recurrence`.
//!
//! A cell is a short program that computes the next states from the current ones. Texts are independent, so each group
//! of texts runs all its time steps on one core. A weight's gradient is one matrix product over all steps of a group.

use candle_core::Tensor;
use sentsh_runtime::threads;

use super::norm::{standardise, standardise_backward};
use super::{Binary, Sequences, Unary, host};
use crate::Result;
use crate::matmul::{Packed, add_product, matrix, matrix_mut};
use crate::simd::{add_scaled, vectorised};

/// The number of texts in a group. It does not depend on the number of threads, because it fixes the order of sums.
const GROUP_SIZE: usize = 16;

/// The program of one time step.
#[derive(Debug, Clone, Default)]
pub struct Cell {
    /// The first ones are the states, which start as zeros.
    pub instructions: Vec<Instruction>,
    /// The number of columns in the result of each instruction.
    pub widths: Vec<usize>,
    /// For each state, the instruction that gives its next value. The first of them is also the output.
    pub next_states: Vec<usize>,
}

/// One operation of a cell. `x` and the unnamed operands are the positions of earlier instructions.
#[derive(Debug, Clone)]
pub enum Instruction {
    State,
    /// The current token's row of this input.
    Input(usize),
    /// x · weight + bias, where `weight` and `bias` are the positions of inputs.
    Linear {
        x: usize,
        weight: usize,
        bias: Option<usize>,
    },
    Unary(Unary, usize),
    Binary(Binary, [usize; 2]),
    Concat(Vec<usize>),
    Slice {
        x: usize,
        start: usize,
    },
    /// Layer normalisation without a scale and a shift.
    Standardise {
        x: usize,
        epsilon: f32,
    },
}

/// What the forward pass saves: for each group and instruction, the results of all time steps, one step after another.
pub struct CellCache(Vec<Vec<Vec<f32>>>);

/// A cell with its inputs, which are borrowed from their tensors.
struct Run<'a> {
    cell: &'a Cell,
    inputs: Vec<host::Floats<'a>>,
    /// The weights of each linear instruction. In the backward pass, they are transposed.
    weights: Vec<Option<Packed>>,
}

fn groups(sequences: Sequences) -> impl Iterator<Item = Sequences> {
    let firsts = (0..sequences.texts()).step_by(GROUP_SIZE);
    firsts.map(move |first| Sequences {
        starts: &sequences.starts[first..=sequences.texts().min(first + GROUP_SIZE)],
        ..sequences
    })
}

/// The output of every token and, in `training`, the cache for the backward pass.
///
/// For each of `inputs` that an [`Instruction::Input`] reads, `token_rows` gives each token's row in it.
pub fn run_cell(
    cell: &Cell,
    inputs: &[&Tensor],
    token_rows: &[Vec<u32>],
    sequences: Sequences,
    training: bool,
) -> Result<(Tensor, CellCache)> {
    let run = Run::new(cell, inputs, false)?;
    let results = threads::map(groups(sequences), |group| run.forward(group, token_rows, training));
    let (outputs, caches): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    Ok((host::build(outputs.concat(), cell.widths[0])?, CellCache(caches)))
}

/// For each instruction of [`run_cell`], the gradients of the inputs that it reads, with their positions.
/// The gradient that an [`Instruction::Input`] gives has a row for each token.
pub fn differentiate_cell(
    cell: &Cell,
    inputs: &[&Tensor],
    CellCache(caches): CellCache,
    sequences: Sequences,
    dy: &Tensor,
) -> Result<Vec<(usize, Tensor)>> {
    let run = Run::new(cell, inputs, true)?;
    let dy = &*host::read(dy)?;
    let of_groups = threads::map(groups(sequences).zip(caches), |(group, cache)| run.backward(group, &cache, dy));
    let mut gradients = Vec::new();
    for (index, (instruction, &width)) in cell.instructions.iter().zip(&cell.widths).enumerate() {
        let parts: Vec<&[f32]> = of_groups.iter().map(|gradients| &gradients[index][..]).collect();
        match *instruction {
            Instruction::Input(input) => gradients.push((input, host::build(parts.concat(), width)?)),
            Instruction::Linear { weight, bias, .. } => {
                let mut d_weight = vec![0.0; parts[0].len()];
                for part in parts {
                    vectorised!(add_scaled(&mut d_weight, 1.0, part));
                }
                let d_bias = d_weight.split_off(d_weight.len() - width);
                gradients.push((weight, host::build(d_weight, width)?));
                if let Some(bias) = bias {
                    gradients.push((bias, host::build(d_bias, width)?));
                }
            }
            _ => (),
        }
    }
    Ok(gradients)
}

impl<'a> Run<'a> {
    fn new(cell: &'a Cell, inputs: &[&'a Tensor], transposed: bool) -> Result<Self> {
        let inputs = inputs.iter().map(|input| host::read(input)).collect::<Result<Vec<_>, _>>()?;
        let weights = threads::map(cell.instructions.iter().zip(&cell.widths), |(instruction, &width)| {
            let Instruction::Linear { weight, .. } = *instruction else { return None };
            let weight = matrix(&inputs[weight], width);
            Some(Packed::new(if transposed { weight.t() } else { weight }))
        });
        Ok(Run { cell, inputs, weights })
    }

    fn weights(&self, instruction: usize) -> &Packed {
        self.weights[instruction].as_ref().expect("a linear instruction has weights")
    }

    /// The output of each token of the group, and the results of its instructions.
    fn forward(&self, group: Sequences, token_rows: &[Vec<u32>], training: bool) -> (Vec<f32>, Vec<Vec<f32>>) {
        let Cell { instructions, widths, next_states } = self.cell;
        let kept_rows = if training { group.tokens() } else { group.texts() };
        let mut results: Vec<Vec<f32>> = widths.iter().map(|width| Vec::with_capacity(kept_rows * width)).collect();
        let mut states: Vec<Vec<f32>> =
            next_states.iter().map(|&next| vec![0.0; group.texts() * widths[next]]).collect();
        let mut output = vec![0.0; group.tokens() * widths[0]];
        for time in 0..group.length(0) {
            let rows = group.tokens_at(time).count();
            for (index, (instruction, &width)) in instructions.iter().zip(widths).enumerate() {
                let (earlier, later) = results.split_at_mut(index);
                let operand = |x: usize| &earlier[x][earlier[x].len() - rows * widths[x]..];
                let result = &mut later[0];
                if !training {
                    result.clear();
                }
                let start = result.len();
                match instruction {
                    Instruction::State => result.extend_from_slice(&states[index][..rows * width]),
                    Instruction::Input(input) => {
                        for token in group.tokens_at(time) {
                            let row = token_rows[*input][token] as usize;
                            result.extend_from_slice(&self.inputs[*input][row * width..][..width]);
                        }
                    }
                    Instruction::Linear { x, bias, .. } => {
                        match bias {
                            Some(bias) => (0..rows).for_each(|_| result.extend_from_slice(&self.inputs[*bias])),
                            None => result.resize(start + rows * width, 0.0),
                        }
                        let y = matrix_mut(&mut result[start..], width);
                        self.weights(index).add_product(y, matrix(operand(*x), widths[*x]));
                    }
                    Instruction::Unary(function, x) => {
                        result.extend_from_slice(operand(*x));
                        function.apply(&mut result[start..]);
                    }
                    Instruction::Binary(function, [a, b]) => {
                        result.extend_from_slice(operand(*a));
                        function.apply(&mut result[start..], operand(*b));
                    }
                    Instruction::Concat(parts) => {
                        for row in 0..rows {
                            for &part in parts {
                                result.extend_from_slice(&operand(part)[row * widths[part]..][..widths[part]]);
                            }
                        }
                    }
                    Instruction::Slice { x, start } => {
                        for row in operand(*x).chunks_exact(widths[*x]) {
                            result.extend_from_slice(&row[*start..][..width]);
                        }
                    }
                    Instruction::Standardise { x, epsilon } => {
                        result.extend_from_slice(operand(*x));
                        vectorised! {
                            for row in result[start..].chunks_exact_mut(width) {
                                standardise(row, *epsilon);
                            }
                        }
                    }
                }
            }
            for (state, &next) in states.iter_mut().zip(next_states) {
                let size = rows * widths[next];
                state[..size].copy_from_slice(&results[next][results[next].len() - size..]);
            }
            for (token, state) in group.tokens_at(time).zip(states[0].chunks_exact(widths[0])) {
                output[(token - group.starts[0]) * widths[0]..][..widths[0]].copy_from_slice(state);
            }
        }
        (output, results)
    }

    /// For each instruction that reads an input, that input's gradient. For a linear one, it is the gradient of the
    /// weight, followed by that of a bias.
    fn backward(&self, group: Sequences, results: &[Vec<f32>], dy: &[f32]) -> Vec<Vec<f32>> {
        let Cell { instructions, widths, next_states } = self.cell;
        let for_each_token = |(instruction, width): (&Instruction, &usize)| match instruction {
            Instruction::Input(_) | Instruction::Linear { .. } => vec![0.0; group.tokens() * width],
            _ => Vec::new(),
        };
        let mut kept: Vec<Vec<f32>> = instructions.iter().zip(widths).map(for_each_token).collect();
        // The gradient of each instruction's result in the current time step.
        let mut gradients: Vec<Vec<f32>> = vec![Vec::new(); widths.len()];
        let mut d_states: Vec<Vec<f32>> = vec![Vec::new(); next_states.len()];
        let mut first_row = group.tokens();
        for time in (0..group.length(0)).rev() {
            let rows = group.tokens_at(time).count();
            first_row -= rows;
            for (gradient, width) in gradients.iter_mut().zip(widths) {
                gradient.clear();
                gradient.resize(rows * width, 0.0);
            }
            vectorised! {
                for (d_state, &next) in d_states.iter().zip(next_states) {
                    for (sum, &value) in gradients[next].iter_mut().zip(d_state) {
                        // Over a long text the gradient would vanish into subnormal numbers, which are very slow.
                        *sum += if value.abs() < 1e-20 { 0.0 } else { value };
                    }
                }
                for (token, sum) in group.tokens_at(time).zip(gradients[next_states[0]].chunks_exact_mut(widths[0])) {
                    add_scaled(sum, 1.0, &dy[token * widths[0]..]);
                }
            }
            let result = |index: usize| &results[index][first_row * widths[index]..][..rows * widths[index]];
            for (index, (instruction, &width)) in instructions.iter().zip(widths).enumerate().rev() {
                let (earlier, later) = gradients.split_at_mut(index);
                let dy = &mut later[0][..];
                match instruction {
                    Instruction::State => d_states[index].clone_from(&later[0]),
                    Instruction::Input(_) => {
                        for (token, row) in group.tokens_at(time).zip(dy.chunks_exact(width)) {
                            kept[index][(token - group.starts[0]) * width..][..width].copy_from_slice(row);
                        }
                    }
                    Instruction::Linear { x, .. } => {
                        kept[index][first_row * width..][..dy.len()].copy_from_slice(dy);
                        self.weights(index).add_product(matrix_mut(&mut earlier[*x], widths[*x]), matrix(dy, width));
                    }
                    Instruction::Unary(function, x) => {
                        function
                            .apply_derivative(dy, result(if function.is_derived_from_input() { *x } else { index }));
                        vectorised!(add_scaled(&mut earlier[*x], 1.0, dy));
                    }
                    Instruction::Binary(function, operands) => {
                        for (position, &operand) in operands.iter().enumerate() {
                            function.backward(position, operands.map(result), dy, &mut earlier[operand]);
                        }
                    }
                    Instruction::Concat(parts) => {
                        let mut start = 0;
                        for &part in parts {
                            add_columns(&mut earlier[part], widths[part], &dy[start..], width, widths[part]);
                            start += widths[part];
                        }
                    }
                    Instruction::Slice { x, start } => {
                        add_columns(&mut earlier[*x][*start..], widths[*x], dy, width, width)
                    }
                    Instruction::Standardise { x, epsilon } => {
                        let mut dx = result(*x).to_vec();
                        vectorised! {
                            for (row, dy) in dx.chunks_exact_mut(width).zip(dy.chunks_exact(width)) {
                                let inverse_std = standardise(row, *epsilon);
                                standardise_backward(row, inverse_std, dy);
                            }
                            add_scaled(&mut earlier[*x], 1.0, &dx);
                        }
                    }
                }
            }
        }
        for ((instruction, &width), kept) in instructions.iter().zip(widths).zip(&mut kept) {
            if let Instruction::Linear { x, .. } = *instruction {
                *kept = weight_and_bias_gradients(&results[x], kept, widths[x], width);
            }
        }
        kept
    }
}

/// Adds the first `columns` values of each row of `source` to those of `target`. The widths are those of whole rows.
fn add_columns(target: &mut [f32], target_width: usize, source: &[f32], source_width: usize, columns: usize) {
    vectorised! {
        for (target, source) in target.chunks_mut(target_width).zip(source.chunks(source_width)) {
            add_scaled(&mut target[..columns], 1.0, source);
        }
    }
}

/// xᵀ · dy, followed by the sum of the rows of dy.
fn weight_and_bias_gradients(x: &[f32], dy: &[f32], inputs: usize, outputs: usize) -> Vec<f32> {
    let mut gradients = vec![0.0; (inputs + 1) * outputs];
    let (d_weight, d_bias) = gradients.split_at_mut(inputs * outputs);
    add_product(matrix_mut(d_weight, outputs), matrix(x, inputs).t(), matrix(dy, outputs));
    vectorised! {
        for row in dy.chunks_exact(outputs) {
            add_scaled(d_bias, 1.0, row);
        }
    }
    gradients
}
