//! Symbolic values, which record the operations that are applied to them.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sentsh_runtime::limits::{MAX_LAYER_DEPTH, MAX_OPERATIONS};
use sentsh_runtime::text::with_commas;
use sentsh_runtime::{Result, ensure};

use super::{Definition, Graph, Node, Operation, Shape};

/// The operations that a layer's function has applied so far.
#[derive(Default)]
struct Trace {
    nodes: Vec<Node>,
    shapes: Vec<Shape>,
    /// How many layers are being applied inside each other.
    depth: usize,
}

/// A value inside a layer: a vector for each word, a vector for each text, or a parameter. It has a shape, but no numbers.
#[derive(Clone)]
pub struct Symbol {
    trace: Arc<Mutex<Trace>>,
    node: usize,
    pub(in crate::network) shape: Shape,
}

impl Graph {
    /// Calls `function` with a symbol of the shape `input`, and keeps the operations that its result depends on.
    pub(in crate::network) fn trace(
        name: String,
        input: Shape,
        function: impl FnOnce(&Symbol) -> Result<Symbol>,
    ) -> Result<Graph> {
        let start = Symbol { trace: Arc::default(), node: 0, shape: input };
        let output = function(&start.record(Operation::Input(input), &[])?)?;
        start.check_same_layer(&output)?;
        let nodes = start.lock().nodes[..=output.node].to_vec();
        Graph::try_from(Definition { name, nodes: without_unused(nodes) })
    }
}

/// The first node, and those that the last node depends on.
fn without_unused(nodes: Vec<Node>) -> Vec<Node> {
    let mut is_used = vec![false; nodes.len()];
    is_used[0] = true;
    is_used[nodes.len() - 1] = true;
    for (index, node) in nodes.iter().enumerate().rev() {
        for &input in &node.inputs {
            is_used[input] |= is_used[index];
        }
    }
    let mut new_positions = Vec::new();
    let mut kept = Vec::new();
    for (node, is_used) in nodes.into_iter().zip(is_used) {
        new_positions.push(kept.len());
        if is_used {
            kept.push(Node { inputs: node.inputs.iter().map(|&input| new_positions[input]).collect(), ..node });
        }
    }
    kept
}

impl Symbol {
    /// The number of columns.
    pub fn width(&self) -> usize {
        self.shape.width
    }

    /// Its shape, as a printed network shows it.
    pub fn shape_text(&self) -> String {
        self.shape.to_string()
    }

    fn lock(&self) -> MutexGuard<'_, Trace> {
        self.trace.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check_same_layer(&self, other: &Symbol) -> Result<()> {
        ensure!(Arc::ptr_eq(&self.trace, &other.trace), "a value of one layer cannot be used in another layer");
        Ok(())
    }

    /// Adds a node to the layer that this symbol belongs to.
    pub(super) fn record(&self, operation: Operation, inputs: &[&Symbol]) -> Result<Symbol> {
        for input in inputs {
            self.check_same_layer(input)?;
        }
        let shape = operation.shape(&Vec::from_iter(inputs.iter().map(|input| input.shape)))?;
        let mut trace = self.lock();
        ensure!(trace.nodes.len() < MAX_OPERATIONS, "a layer has more than {} operations", with_commas(MAX_OPERATIONS));
        trace.nodes.push(Node { operation, inputs: inputs.iter().map(|input| input.node).collect() });
        trace.shapes.push(shape);
        Ok(Symbol { trace: self.trace.clone(), node: trace.nodes.len() - 1, shape })
    }

    /// The values that were concatenated into this one, or else this value alone.
    pub(super) fn parts(&self) -> Vec<Symbol> {
        let trace = self.lock();
        let Node { operation: Operation::Concat, inputs } = &trace.nodes[self.node] else { return vec![self.clone()] };
        inputs.iter().map(|&node| Symbol { trace: self.trace.clone(), node, shape: trace.shapes[node] }).collect()
    }

    /// Calls the function of a layer that is applied to this value.
    pub(in crate::network) fn nested(&self, function: impl FnOnce() -> Result<Symbol>) -> Result<Symbol> {
        ensure!(self.lock().depth < MAX_LAYER_DEPTH, "layers are nested more than {MAX_LAYER_DEPTH} deep");
        self.lock().depth += 1;
        let output = function();
        self.lock().depth -= 1;
        output
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Symbol: {}", self.shape)
    }
}
