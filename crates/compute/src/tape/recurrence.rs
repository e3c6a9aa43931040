//! Runs a user's recurrent cell over the texts of a batch.
//!
//! On the CPU, the whole recurrence is one operation of the tape. On other devices, each time step is made of the
//! tape's ordinary operations. That plain form is also what the first is tested against.

use std::sync::Arc;

use candle_core::Tensor;
use sentsh_runtime::Result;

use super::{Tape, Value};
use crate::Sparse;
use crate::ops::cell::{differentiate_cell, run_cell};
use crate::ops::{Axis, Binary, Cell, Instruction, Sequences};

/// A cell with everything that it reads.
pub struct Recurrence {
    pub cell: Arc<Cell>,
    pub inputs: Vec<Value>,
    /// For each input, each token's row in it. It is empty for the weight and the bias of a linear instruction.
    pub token_rows: Vec<Vec<u32>>,
    /// The index of each text's first token, followed by the total number of tokens. The longest text is first.
    pub starts: Arc<[usize]>,
    /// Whether each text is read from its last token to its first.
    pub reverse: bool,
}

impl Recurrence {
    fn sequences(&self) -> Sequences<'_> {
        Sequences { starts: &self.starts, reverse: self.reverse }
    }

    fn tensors(&self) -> Vec<&Tensor> {
        self.inputs.iter().map(|input| &*input.tensor).collect()
    }
}

impl Tape<'_> {
    /// The cell's output for every token.
    pub fn recurrence(&mut self, recurrence: Recurrence) -> Result<Value> {
        if !self.ops().uses_host_memory() {
            return self.recurrence_step_by_step(&recurrence);
        }
        let Recurrence { cell, inputs, token_rows, .. } = &recurrence;
        let training = self.is_training();
        let (y, cache) = run_cell(cell, &recurrence.tensors(), token_rows, recurrence.sequences(), training)?;
        let nodes: Vec<_> = inputs.iter().map(|input| input.node).collect();
        Ok(self.record(y, &nodes, move |ops, dy| {
            let tensors = recurrence.tensors();
            let mut sums: Vec<Option<Tensor>> = vec![None; tensors.len()];
            for (input, mut gradient) in
                differentiate_cell(&recurrence.cell, &tensors, cache, recurrence.sequences(), &dy)?
            {
                let token_rows = recurrence.token_rows[input].iter().map(|&row| row as usize);
                if token_rows.len() > 0 {
                    let sum_by_row = Sparse::one_hot(tensors[input].dims()[0], token_rows).transposed();
                    gradient = ops.sparse_matmul(&sum_by_row, &gradient)?;
                }
                sums[input] = Some(match sums[input].take() {
                    Some(sum) => ops.binary(Binary::Add, sum, &gradient)?,
                    None => gradient,
                });
            }
            Ok(sums.into_iter().map(|sum| sum.expect("the cell reads every input").into()).collect())
        }))
    }

    fn recurrence_step_by_step(&mut self, recurrence: &Recurrence) -> Result<Value> {
        let Recurrence { cell, inputs, token_rows, .. } = recurrence;
        let (tokens, steps) = recurrence.sequences().time_major();
        let sizes: Vec<usize> = steps.iter().map(|&(_, texts)| texts).collect();
        let mut inputs_by_step = vec![Vec::new(); inputs.len()];
        for ((input, rows), by_step) in inputs.iter().zip(token_rows).zip(&mut inputs_by_step) {
            if !rows.is_empty() {
                let in_order = tokens.iter().map(|&token| rows[token as usize] as usize);
                let all_steps = self.select_rows(input.clone(), in_order)?;
                self.split_rows(all_steps, &sizes, by_step)?;
            }
        }

        let zeros = cell.next_states.iter().map(|&next| self.filled(sizes[0], cell.widths[next], 0.0));
        let mut states = zeros.collect::<Result<Vec<_>>>()?;
        let mut outputs = Vec::new();
        for (time, &texts) in sizes.iter().enumerate() {
            let mut results: Vec<Value> = Vec::new();
            for (index, instruction) in cell.instructions.iter().enumerate() {
                let operand = |x: &usize| results[*x].clone();
                results.push(match instruction {
                    Instruction::State => self.slice(states[index].clone(), 0..texts, Axis::Rows)?,
                    Instruction::Input(input) => inputs_by_step[*input][time].clone(),
                    Instruction::Linear { x, weight, bias } => {
                        self.linear(operand(x), &inputs[*weight], bias.map(|bias| &inputs[bias]))?
                    }
                    Instruction::Unary(function, x) => self.unary(*function, operand(x))?,
                    Instruction::Binary(function, [a, b]) => self.binary(*function, operand(a), operand(b))?,
                    Instruction::Concat(parts) => self.concat(parts.iter().map(operand).collect(), Axis::Columns)?,
                    Instruction::Slice { x, start } => {
                        self.slice(operand(x), *start..start + cell.widths[index], Axis::Columns)?
                    }
                    Instruction::Standardise { x, epsilon } => self.standardise(operand(x), *epsilon)?,
                });
            }
            states = cell.next_states.iter().map(|&next| results[next].clone()).collect();
            outputs.push(states[0].clone());
        }
        let outputs = self.concat(outputs, Axis::Rows)?;
        self.sparse_matmul(
            Sparse::one_hot(tokens.len(), tokens.iter().map(|&token| token as usize)).transposed(),
            outputs,
        )
    }

    /// Cuts x into parts with these numbers of rows. It halves x again and again, because cutting each part from the
    /// whole would give each part a gradient as large as x.
    fn split_rows(&mut self, x: Value, sizes: &[usize], parts: &mut Vec<Value>) -> Result<()> {
        if sizes.len() == 1 {
            parts.push(x);
            return Ok(());
        }
        let mut start = 0;
        for half in sizes.chunks(sizes.len().div_ceil(2)) {
            let end = start + half.iter().sum::<usize>();
            let rows = self.slice(x.clone(), start..end, Axis::Rows)?;
            self.split_rows(rows, half, parts)?;
            start = end;
        }
        Ok(())
    }
}
