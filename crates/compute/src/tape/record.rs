//! Reverse-mode automatic differentiation.
//!
//! In training, every operation records a backward function on the tape. [`Tape::backward`] calls these functions in
//! reverse order, and sums the gradients of any value that was used more than once. In inference nothing is recorded.
//!
//! Tensors are reference counted. An operation overwrites its input only if nothing else refers to that input, and
//! copies it otherwise. For this to hold, the output of an operation must never be a view of another value's memory.

use std::sync::Arc;

use candle_core::Tensor;
use rand::RngExt;
use sentsh_runtime::random::Generator;
use sentsh_runtime::{Result, ensure};

use crate::ops::Binary::Add;
use crate::{Ops, Sparse};

/// A matrix in a forward pass. Cloning it is cheap.
#[derive(Clone)]
pub struct Value {
    /// The contents.
    pub tensor: Arc<Tensor>,
    /// Where its gradient goes.
    pub node: Node,
}

/// The position of a value on the tape, or nothing if the value needs no gradient.
#[derive(Clone, Copy)]
pub struct Node(Option<usize>);

impl Value {
    /// A value that needs no gradient. Operations may overwrite `tensor`, so it must not share memory with another.
    pub fn constant(tensor: Tensor) -> Value {
        Value { tensor: tensor.into(), node: Node(None) }
    }

    /// The same contents, with no gradient flowing back through them.
    pub fn detach(self) -> Value {
        Value { tensor: self.tensor, node: Node(None) }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.tensor.dims()[0]
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.tensor.dims()[1]
    }

    /// Whether the backward pass computes a gradient for this value.
    pub fn requires_gradient(&self) -> bool {
        self.node.0.is_some()
    }
}

/// The gradient of one of a model's weight matrices.
pub struct ParameterGradient {
    /// The position of the matrix among the tape's parameters.
    pub index: usize,
    /// The gradient. Operations may overwrite it.
    pub values: Tensor,
    /// For an embedding table, the rows that the batch used. `values` then has one row for each of them.
    pub rows: Option<Vec<u32>>,
}

/// Computes the gradient of each input of an operation from the gradient of its output.
type BackwardFn = Box<dyn FnOnce(&Ops, Arc<Tensor>) -> Result<Vec<Arc<Tensor>>>>;

struct Operation {
    inputs: Vec<Node>,
    backward: BackwardFn,
}

/// One forward pass of a model.
///
/// Node `i` is parameter `i`. The output of operation `i` is node `parameters.len() + i`.
pub struct Tape<'a> {
    ops: &'a Ops,
    /// The tape keeps a reference to each weight matrix, so that no operation overwrites one.
    parameters: Vec<Arc<Tensor>>,
    /// For each parameter, how this pass has used it.
    uses: Vec<ParameterUse>,
    operations: Vec<Operation>,
    /// Present only in training.
    dropout_rng: Option<&'a mut Generator>,
    /// If it is `Some`, each attention operation adds the weight that it gave to each token.
    pub attention: Option<Vec<Vec<f32>>>,
}

#[derive(Clone, PartialEq)]
enum ParameterUse {
    Unused,
    Whole,
    Rows(Vec<u32>),
}

impl<'a> Tape<'a> {
    /// A pass that records its operations and applies dropout.
    pub fn training(ops: &'a Ops, parameters: &[Tensor], dropout_rng: &'a mut Generator) -> Self {
        Tape { dropout_rng: Some(dropout_rng), ..Tape::inference(ops, parameters) }
    }

    /// A pass that records nothing and applies no dropout.
    pub fn inference(ops: &'a Ops, parameters: &[Tensor]) -> Self {
        Tape {
            ops,
            parameters: parameters.iter().cloned().map(Arc::new).collect(),
            uses: vec![ParameterUse::Unused; parameters.len()],
            operations: Vec::new(),
            dropout_rng: None,
            attention: None,
        }
    }

    /// The device and backend of this pass.
    pub fn ops(&self) -> &'a Ops {
        self.ops
    }

    /// Whether this is a training pass.
    pub fn is_training(&self) -> bool {
        self.dropout_rng.is_some()
    }

    /// In training, draws the seed of one dropout mask.
    pub fn dropout_seed(&mut self) -> Option<u32> {
        self.dropout_rng.as_mut().map(|rng| rng.random())
    }

    /// Adds the weights of an attention operation to [`attention`](Self::attention), if they are wanted.
    pub fn observe_attention(&mut self, weights: impl FnOnce(&Ops) -> Result<Vec<f32>>) -> Result<()> {
        if let Some(observed) = &mut self.attention {
            observed.push(weights(self.ops)?);
        }
        Ok(())
    }

    /// The model's weight matrix number `index`.
    pub fn parameter(&mut self, index: usize) -> Result<Value> {
        ensure!(!matches!(self.uses[index], ParameterUse::Rows(_)), "an embedding table cannot also be used whole");
        self.uses[index] = ParameterUse::Whole;
        Ok(Value { tensor: self.parameters[index].clone(), node: self.parameter_node(index) })
    }

    /// The given distinct rows of weight matrix number `index`. Its gradient is sparse: it has only these rows.
    ///
    /// A table can be looked up once in a pass. The result can be used any number of times.
    pub fn embedding(&mut self, index: usize, rows: Vec<u32>) -> Result<Value> {
        ensure!(self.uses[index] == ParameterUse::Unused, "an embedding table can be looked up only once in a pass");
        let table = &self.parameters[index];
        let selection = Sparse::one_hot(table.dims()[0], rows.iter().map(|&row| row as usize));
        let vectors = self.ops.sparse_matmul(&selection, table)?;
        self.uses[index] = ParameterUse::Rows(rows);
        Ok(Value { tensor: vectors.into(), node: self.parameter_node(index) })
    }

    fn parameter_node(&self, index: usize) -> Node {
        Node(self.is_training().then_some(index))
    }

    /// Records an operation that computed `output` from `inputs`.
    ///
    /// `backward` is given the gradient of the output, and returns the gradient of each input, in order. It is dropped
    /// at once if no input needs a gradient.
    pub fn record(
        &mut self,
        output: impl Into<Arc<Tensor>>,
        inputs: &[Node],
        backward: impl FnOnce(&Ops, Arc<Tensor>) -> Result<Vec<Arc<Tensor>>> + 'static,
    ) -> Value {
        let tensor = output.into();
        if inputs.iter().all(|input| input.0.is_none()) {
            return Value { tensor, node: Node(None) };
        }
        let node = Node(Some(self.parameters.len() + self.operations.len()));
        self.operations.push(Operation { inputs: inputs.to_vec(), backward: Box::new(backward) });
        Value { tensor, node }
    }

    /// The gradient of every parameter that `output` depends on, in the order of the parameters.
    /// `d_output` is the gradient of the loss with respect to `output`.
    pub fn backward(mut self, output: Value, d_output: Tensor) -> Result<Vec<ParameterGradient>> {
        let mut gradients: Vec<Option<Arc<Tensor>>> = vec![None; self.parameters.len() + self.operations.len()];
        accumulate(self.ops, &mut gradients, output.node, d_output.into())?;
        // An operation comes after its inputs, so its gradient is complete by the time that it is popped.
        while let Some(operation) = self.operations.pop() {
            let Some(dy) = gradients.pop().flatten() else { continue };
            let input_gradients = (operation.backward)(self.ops, dy)?;
            assert_eq!(input_gradients.len(), operation.inputs.len(), "each input needs one gradient");
            for (input, gradient) in operation.inputs.into_iter().zip(input_gradients) {
                accumulate(self.ops, &mut gradients, input, gradient)?;
            }
        }

        let mut parameter_gradients = Vec::new();
        for (index, (gradient, used)) in gradients.into_iter().zip(self.uses).enumerate() {
            let Some(gradient) = gradient else { continue };
            let rows = if let ParameterUse::Rows(rows) = used { Some(rows) } else { None };
            parameter_gradients.push(ParameterGradient { index, values: writable(self.ops, gradient)?, rows });
        }
        Ok(parameter_gradients)
    }
}

/// Adds `gradient` to the gradient of `node`.
fn accumulate(ops: &Ops, gradients: &mut [Option<Arc<Tensor>>], node: Node, gradient: Arc<Tensor>) -> Result<()> {
    let Node(Some(index)) = node else { return Ok(()) };
    let sum = match gradients[index].take() {
        None => gradient,
        // Overwrite whichever term is not shared, to avoid a copy. The sum is the same in either order.
        Some(earlier) if Arc::strong_count(&earlier) == 1 => {
            ops.binary(Add, writable(ops, earlier)?, &gradient)?.into()
        }
        Some(earlier) => ops.binary(Add, writable(ops, gradient)?, &earlier)?.into(),
    };
    gradients[index] = Some(sum);
    Ok(())
}

/// A tensor that an operation of `ops` may overwrite. It is a copy if anything else refers to `tensor`.
pub(super) fn writable(ops: &Ops, tensor: Arc<Tensor>) -> Result<Tensor> {
    match Arc::try_unwrap(tensor) {
        Ok(tensor) => Ok(tensor),
        Err(shared) if ops.uses_host_memory() => Ok(ops.copy(&shared)?),
        Err(shared) => Ok(Tensor::clone(&shared)),
    }
}
