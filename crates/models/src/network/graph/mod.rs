//! Layers that users write.
//!
//! A user's function runs once, on a [`Symbol`], when the network is built. It leaves a [`Graph`]: a list of operations,
//! which is plain data. So it can be hashed and saved, and training calls no code of the user's.

mod cell;
mod evaluate;
mod function;
mod operation;
mod symbol;
mod symbol_operations;
mod windows;

use std::fmt;
use std::sync::Arc;

use cell::CompiledCell;
pub use function::{Function, Loss};
use operation::Operation;
pub(super) use operation::{Rows, Shape};
use sentsh_compute::tape::{Tape, Value};
use sentsh_runtime::limits::MAX_OPERATIONS;
use sentsh_runtime::{Error, Result, bail, ensure};
use serde::{Deserialize, Serialize, Serializer};
pub use symbol::Symbol;
pub use symbol_operations::{AttentionOptions, Direction, LinearMapOptions, ParameterOptions, RecurrentOptions};
pub(crate) use windows::WordWindows;

use super::layers::{Activations, Module, Parameter, Scope};

/// An operation, and the positions of the earlier nodes that it reads.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Node {
    operation: Operation,
    inputs: Vec<usize>,
}

/// A graph as a classifier file holds it. The first node is the input, and the last is the output.
#[derive(Debug, Serialize, Deserialize)]
struct Definition {
    name: String,
    nodes: Vec<Node>,
}

/// A user's layer, whose shapes have been checked.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Definition")]
pub struct Graph(Arc<Checked>);

#[derive(Debug)]
struct Checked {
    definition: Definition,
    shapes: Vec<Shape>,
    /// The program of each recurrence.
    cells: Vec<Option<CompiledCell>>,
    /// The position of each node's first weight matrix, followed by their total number.
    weight_starts: Vec<usize>,
    /// For each node, the last node that reads it. That of the output is past the end.
    last_readers: Vec<usize>,
    /// The nodes that depend on single words, and whose values the other nodes need.
    projected: Vec<usize>,
}

impl TryFrom<Definition> for Graph {
    type Error = Error;

    fn try_from(definition: Definition) -> Result<Graph> {
        let nodes = &definition.nodes;
        ensure!((1..=MAX_OPERATIONS).contains(&nodes.len()), "a layer must have 1 to {MAX_OPERATIONS} operations");
        let mut shapes: Vec<Shape> = Vec::new();
        let mut cells = Vec::new();
        let mut weight_starts = vec![0];
        for (index, node) in nodes.iter().enumerate() {
            let is_input = matches!(node.operation, Operation::Input(_));
            ensure!(is_input == (index == 0) && node.inputs.iter().all(|&input| input < index), "a layer is not valid");
            let inputs: Vec<Shape> = node.inputs.iter().map(|&input| shapes[input]).collect();
            let shape = node.operation.shape(&inputs)?;
            ensure!(
                shapes.first().is_none_or(|input| input.rows == Rows::Words)
                    || matches!(shape.rows, Rows::Fixed(_) | Rows::Texts),
                "this layer needs a vector for each word, so it must come before pooling"
            );
            shapes.push(shape);
            let is_recurrence = matches!(node.operation, Operation::Recurrence { .. });
            cells.push(if is_recurrence { Some(cell::compile(nodes, &shapes, node)?) } else { None });
            let weights = node.operation.parameters(inputs.first().map_or(0, |input| input.width));
            weight_starts.push(weight_starts[index] + weights.len());
        }
        match shapes[shapes.len() - 1].rows {
            Rows::Fixed(_) => bail!("the result of the layer does not depend on its input"),
            Rows::Steps => bail!("a cell's state cannot be used outside the cell"),
            Rows::Words | Rows::Tokens | Rows::Texts => (),
        }
        let mut graph =
            Checked { definition, shapes, cells, weight_starts, last_readers: Vec::new(), projected: Vec::new() };
        graph.plan_evaluation();
        Ok(Graph(Arc::new(graph)))
    }
}

impl Serialize for Graph {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.definition.serialize(serializer)
    }
}

impl Checked {
    fn nodes(&self) -> &[Node] {
        &self.definition.nodes
    }

    fn output(&self) -> Shape {
        self.shapes[self.shapes.len() - 1]
    }
}

impl Module for Graph {
    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn required_input(&self) -> Option<Shape> {
        Some(self.0.shapes[0])
    }

    fn scope(&self) -> Scope {
        match self.0.output().rows {
            rows if rows == self.0.shapes[0].rows => Scope::Row,
            Rows::Texts => Scope::Pooling,
            _ => Scope::Text,
        }
    }

    fn output_width(&self, _input_width: usize) -> usize {
        self.0.output().width
    }

    fn parameters(&self, _input_width: usize) -> Vec<Parameter> {
        let input_width = |node: &Node| node.inputs.first().map_or(0, |&input| self.0.shapes[input].width);
        self.0.nodes().iter().flat_map(|node| node.operation.parameters(input_width(node))).collect()
    }

    fn floats_per_token(&self) -> usize {
        let floats = |(node, shape): (&Node, &Shape)| match (&node.operation, shape.rows) {
            (Operation::Layer(layer), _) => layer.module().floats_per_token(),
            (_, Rows::Fixed(_) | Rows::Texts) => 0,
            _ => 2 * shape.width,
        };
        self.0.nodes().iter().zip(&self.0.shapes).map(floats).sum()
    }

    fn project(&self, tape: &mut Tape, weights: &[Value], x: &Value) -> Result<Vec<Value>> {
        evaluate::project(&self.0, tape, weights, x)
    }

    fn forward(
        &self,
        tape: &mut Tape,
        weights: &[Value],
        input: Activations,
        projections: Vec<Value>,
    ) -> Result<Activations> {
        evaluate::forward(&self.0, tape, weights, input, projections)
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.definition.name)
    }
}

#[cfg(test)]
mod tests;
