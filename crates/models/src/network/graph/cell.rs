//! Turns the part of a graph that depends on a recurrent state into the program of one time step.
//!
//! Everything else that the cell uses, such as the linear maps of its input, is computed for all tokens at once.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use sentsh_compute::ops::{Cell, Instruction};
use sentsh_runtime::{Result, bail, ensure};

use super::{Node, Operation, Rows, Shape};

#[derive(Debug)]
pub struct CompiledCell {
    pub cell: Arc<Cell>,
    /// The node that gives each input of the cell.
    pub inputs: Vec<usize>,
    /// For each input, whether each token reads its own row of it. The others are weights and biases.
    pub is_read_by_token: Vec<bool>,
}

struct Compiler<'a> {
    shapes: &'a [Shape],
    cell: Cell,
    inputs: Vec<usize>,
    is_read_by_token: Vec<bool>,
    /// The instruction that gives each node's value.
    positions: HashMap<usize, usize>,
}

/// The cell of `recurrence`, whose shapes have been checked.
pub fn compile(nodes: &[Node], shapes: &[Shape], recurrence: &Node) -> Result<CompiledCell> {
    let (states, next_states) = recurrence.inputs.split_at(recurrence.inputs.len() / 2);
    let mut compiler = Compiler {
        shapes,
        cell: Cell::default(),
        inputs: Vec::new(),
        is_read_by_token: Vec::new(),
        positions: HashMap::new(),
    };
    for &state in states {
        let is_state = matches!(nodes[state].operation, Operation::State { .. });
        ensure!(is_state && !compiler.positions.contains_key(&state), "the states of a cell are not valid");
        compiler.push(state, Instruction::State);
    }
    for index in nodes_in_time_step(nodes, shapes, next_states) {
        if !compiler.positions.contains_key(&index) {
            let instruction = compiler.instruction(&nodes[index])?;
            compiler.push(index, instruction);
        }
    }
    compiler.cell.next_states = next_states.iter().map(|&next| compiler.operand(next)).collect();
    let Compiler { cell, inputs, is_read_by_token, .. } = compiler;
    Ok(CompiledCell { cell: cell.into(), inputs, is_read_by_token })
}

/// The nodes that depend on a state, and on which `next_states` depend.
fn nodes_in_time_step(nodes: &[Node], shapes: &[Shape], next_states: &[usize]) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    let mut pending = next_states.to_vec();
    while let Some(index) = pending.pop() {
        if shapes[index].rows == Rows::Steps && found.insert(index) {
            pending.extend(&nodes[index].inputs);
        }
    }
    found
}

impl Compiler<'_> {
    fn push(&mut self, node: usize, instruction: Instruction) -> usize {
        let position = self.cell.instructions.len();
        self.cell.instructions.push(instruction);
        self.cell.widths.push(self.shapes[node].width);
        self.positions.insert(node, position);
        position
    }

    fn input(&mut self, node: usize, is_read_by_token: bool) -> usize {
        self.inputs.push(node);
        self.is_read_by_token.push(is_read_by_token);
        self.inputs.len() - 1
    }

    /// The instruction that gives a node's value. A node outside the time step becomes an input.
    fn operand(&mut self, node: usize) -> usize {
        if let Some(&position) = self.positions.get(&node) {
            return position;
        }
        let input = self.input(node, true);
        self.push(node, Instruction::Input(input))
    }

    fn instruction(&mut self, node: &Node) -> Result<Instruction> {
        let inputs = &node.inputs;
        Ok(match node.operation {
            Operation::Linear => Instruction::Linear {
                x: self.operand(inputs[0]),
                weight: self.input(inputs[1], false),
                bias: inputs.get(2).map(|&bias| self.input(bias, false)),
            },
            Operation::Unary(function) => Instruction::Unary(function, self.operand(inputs[0])),
            Operation::Binary(function) => {
                Instruction::Binary(function, [self.operand(inputs[0]), self.operand(inputs[1])])
            }
            Operation::Concat => Instruction::Concat(inputs.iter().map(|&part| self.operand(part)).collect()),
            Operation::Slice { start, .. } => Instruction::Slice { x: self.operand(inputs[0]), start },
            Operation::Standardise { epsilon } => Instruction::Standardise { x: self.operand(inputs[0]), epsilon },
            _ => bail!("a cell cannot use the state of another cell"),
        })
    }
}
