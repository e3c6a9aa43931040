//! The forward pass of a graph, on the tape.
//!
//! It has two stages. [`project`] computes the nodes that depend on single words, once for each distinct word.
//! [`forward`] computes the others, except those of a time step, which their recurrence computes.

use sentsh_compute::ops::{Attention, Axis};
use sentsh_compute::tape::{Recurrence, Tape, Value, text_of_each_token};
use sentsh_runtime::Result;

use super::{Checked, Graph, Operation, Rows, WordWindows};
use crate::network::layers::{Activations, AnyModule, Layout};

/// The base of the rotary position embeddings.
const ROTARY_BASE: f32 = 10_000.0;

impl Checked {
    fn is_projected(&self, node: usize) -> bool {
        matches!(self.shapes[node].rows, Rows::Fixed(_) | Rows::Words)
    }

    /// Whether the tape computes `node` in the first stage, if `projected` is true, or else in the second.
    fn is_in_stage(&self, node: usize, projected: bool) -> bool {
        self.shapes[node].rows != Rows::Steps && self.is_projected(node) == projected
    }

    fn stage(&self, projected: bool) -> impl Iterator<Item = usize> {
        (0..self.shapes.len()).filter(move |&node| self.is_in_stage(node, projected))
    }

    /// The nodes whose values the tape needs to compute `node`.
    fn operands(&self, node: usize) -> &[usize] {
        self.cells[node].as_ref().map_or(&self.nodes()[node].inputs, |cell| &cell.inputs)
    }

    /// Finds out when each value is last needed, and which values pass from the first stage to the second.
    pub(super) fn plan_evaluation(&mut self) {
        let count = self.shapes.len();
        let mut last_readers = vec![0; count];
        for node in self.stage(true).chain(self.stage(false)) {
            for &operand in self.operands(node) {
                last_readers[operand] = node;
            }
        }
        last_readers[count - 1] = count;
        let is_needed_later = |&node: &usize| last_readers[node] == count || !self.is_projected(last_readers[node]);
        self.projected = self.stage(true).filter(is_needed_later).collect();
        self.last_readers = last_readers;
    }

    /// The built-in layers whose input depends on single words, so that their own projections do too.
    fn projecting_layers(&self) -> impl Iterator<Item = (usize, &AnyModule)> {
        self.nodes().iter().enumerate().filter_map(|(index, node)| match &node.operation {
            Operation::Layer(layer) if self.is_projected(node.inputs[0]) => Some((index, &**layer)),
            _ => None,
        })
    }
}

/// The values of [`Checked::projected`], followed by the projections of the built-in layers.
pub fn project(graph: &Checked, tape: &mut Tape, weights: &[Value], x: &Value) -> Result<Vec<Value>> {
    let mut pass = Pass::new(graph, tape, weights, x.clone(), None)?;
    for node in graph.stage(true) {
        pass.evaluate(node)?;
    }
    let mut projections: Vec<Value> = graph.projected.iter().map(|&node| pass.value(node)).collect();
    for (node, layer) in graph.projecting_layers() {
        let input = pass.value(graph.operands(node)[0]);
        projections.extend(layer.module().project(pass.tape, pass.weights_of(node), &input)?);
    }
    Ok(projections)
}

pub fn forward(
    graph: &Checked,
    tape: &mut Tape,
    weights: &[Value],
    input: Activations,
    projections: Vec<Value>,
) -> Result<Activations> {
    let mut pass = Pass::new(graph, tape, weights, input.values, Some(&input.layout))?;
    let mut projections = projections.into_iter();
    for &node in &graph.projected {
        pass.values[node] = projections.next();
    }
    for (node, layer) in graph.projecting_layers() {
        pass.layer_projections[node] = Some(projections.by_ref().take(layer.module().projection_count()).collect());
    }
    pass.reversed[0] = input.reversed;
    for node in 0..graph.shapes.len() {
        pass.inherit_reversed_columns(node);
        if graph.is_in_stage(node, false) {
            pass.evaluate(node)?;
        }
    }
    let output = graph.shapes.len() - 1;
    let values = pass.value(output);
    let reversed = pass.reversed.swap_remove(output);
    Ok(match graph.output().rows {
        Rows::Words => Activations { values, layout: input.layout, reversed },
        _ => Activations { reversed, ..Activations::new(values, input.layout.starts) },
    })
}

impl Graph {
    /// Like [`call`](Self::call), with one argument. Its matrix is built only if more than linear maps read it.
    pub(crate) fn call_on_windows(&self, tape: &mut Tape, weights: &[Value], windows: &WordWindows) -> Result<Value> {
        let graph = &*self.0;
        let output = graph.shapes.len() - 1;
        let maps_input =
            |node: usize| matches!(graph.nodes()[node].operation, Operation::Linear) && graph.operands(node)[0] == 0;
        let needs_input =
            output == 0 || (1..=output).any(|node| !maps_input(node) && graph.operands(node).contains(&0));
        let input = if needs_input { windows.build_matrix(tape)? } else { windows.words.clone() };
        let layout = Activations::new(input.clone(), (0..=windows.indices.len() / windows.size).collect()).layout;
        let mut pass = Pass::new(graph, tape, weights, input, Some(&layout))?;
        for node in graph.stage(true).chain(graph.stage(false)) {
            if maps_input(node) {
                let parameters = Vec::from_iter(graph.operands(node)[1..].iter().map(|&operand| pass.value(operand)));
                let value = windows.map_linearly(pass.tape, &parameters[0], parameters.get(1))?;
                pass.store_value(node, value)?;
            } else {
                pass.evaluate(node)?;
            }
        }
        Ok(pass.value(output))
    }
}

/// The state of one stage.
struct Pass<'a, 't> {
    graph: &'a Checked,
    tape: &'a mut Tape<'t>,
    weights: &'a [Value],
    input: Value,
    input_rows: usize,
    /// Only the second stage knows which tokens belong to which text.
    layout: Option<&'a Layout>,
    /// The value of each node, from when it is computed until it is last read.
    values: Vec<Option<Value>>,
    layer_projections: Vec<Option<Vec<Value>>>,
    /// For each node, what [`Activations::reversed`] says of it.
    reversed: Vec<Vec<bool>>,
}

impl<'a, 't> Pass<'a, 't> {
    fn new(
        graph: &'a Checked,
        tape: &'a mut Tape<'t>,
        weights: &'a [Value],
        input: Value,
        layout: Option<&'a Layout>,
    ) -> Result<Self> {
        let count = graph.shapes.len();
        Ok(Pass {
            graph,
            tape,
            weights,
            input_rows: input.row_count(),
            input,
            layout,
            values: vec![None; count],
            layer_projections: vec![None; count],
            reversed: vec![Vec::new(); count],
        })
    }

    fn layout(&self) -> &'a Layout {
        self.layout.expect("only the second stage reads whole texts")
    }

    fn value(&self, node: usize) -> Value {
        self.values[node].clone().expect("a value is kept until it is last read")
    }

    fn weights_of(&self, node: usize) -> &'a [Value] {
        &self.weights[self.graph.weight_starts[node]..self.graph.weight_starts[node + 1]]
    }

    /// Each token's row in a value that has these rows.
    fn token_rows(&self, rows: Rows) -> Vec<usize> {
        let layout = self.layout();
        match rows {
            Rows::Fixed(_) => vec![0; layout.tokens()],
            Rows::Words => (0..layout.tokens()).map(|token| layout.row(token)).collect(),
            Rows::Texts => text_of_each_token(&layout.starts).collect(),
            Rows::Tokens | Rows::Steps => (0..layout.tokens()).collect(),
        }
    }

    /// Repeats the rows of x, which is the value of `node`, so that it has these `rows`.
    fn broadcast(&mut self, x: Value, node: usize, rows: Rows) -> Result<Value> {
        let own_rows = self.graph.shapes[node].rows;
        let sources = match rows {
            _ if own_rows == rows => return Ok(x),
            Rows::Tokens if own_rows == Rows::Words && !self.layout().shares_rows() => return Ok(x),
            Rows::Tokens | Rows::Steps => self.token_rows(own_rows),
            Rows::Fixed(count) => vec![0; count],
            Rows::Words => vec![0; self.input_rows],
            Rows::Texts => vec![0; self.layout().texts().count()],
        };
        self.tape.select_rows(x, sources)
    }

    fn evaluate(&mut self, node: usize) -> Result<()> {
        let graph = self.graph;
        let operands = graph.operands(node);
        let mut values: Vec<Value> = operands.iter().map(|&operand| self.value(operand)).collect();
        // A value that nothing else holds can be overwritten, or freed.
        for &operand in operands.iter().filter(|&&operand| graph.last_readers[operand] == node) {
            self.values[operand] = None;
        }
        let rows = match graph.nodes()[node].operation {
            Operation::Binary(_) | Operation::Concat => Some(graph.shapes[node].rows),
            Operation::Shift { .. } | Operation::Softmax | Operation::Sum | Operation::Attention { .. } => {
                Some(Rows::Tokens)
            }
            _ => None,
        };
        if let Some(rows) = rows {
            let broadcast = values.into_iter().zip(operands).map(|(x, &operand)| self.broadcast(x, operand, rows));
            values = broadcast.collect::<Result<_>>()?;
        }
        let value = self.compute(node, values)?;
        self.store_value(node, value)
    }

    fn store_value(&mut self, node: usize, value: Value) -> Result<()> {
        let graph = self.graph;
        let get_name = || format!("`{}` in {}", graph.nodes()[node].operation.get_name(), graph.definition.name);
        self.tape.check_output(&value, get_name)?;
        self.values[node] = Some(value);
        Ok(())
    }

    fn compute(&mut self, node: usize, mut operands: Vec<Value>) -> Result<Value> {
        let starts = self.layout.map_or(&[][..], |layout| &layout.starts);
        match &self.graph.nodes()[node].operation {
            Operation::Input(_) => Ok(self.input.clone()),
            Operation::Parameter(_) => Ok(self.weights_of(node)[0].clone()),
            Operation::Ones { rows, width } => self.tape.filled(*rows, *width, 1.0),
            Operation::Constant(values) => Ok(Value::constant(self.tape.ops().tensor(values.clone(), values.len())?)),
            &Operation::UpperTriangle { width } => {
                let values = (0..width * width).map(|index| f32::from(index / width <= index % width));
                Ok(Value::constant(self.tape.ops().tensor(values.collect(), width)?))
            }
            Operation::LogSoftmax => self.tape.log_softmax(operands.remove(0)),
            Operation::Detach => Ok(operands.remove(0).detach()),
            Operation::Linear => self.tape.linear(operands.remove(0), &operands[0], operands.get(1)),
            Operation::Unary(function) => self.tape.unary(*function, operands.remove(0)),
            Operation::Binary(function) => self.tape.binary(*function, operands.remove(0), operands.remove(0)),
            Operation::Concat => self.tape.concat(operands, Axis::Columns),
            Operation::Slice { start, end } => self.tape.slice(operands.remove(0), *start..*end, Axis::Columns),
            Operation::Standardise { epsilon } => self.tape.standardise(operands.remove(0), *epsilon),
            Operation::Dropout { rate } => self.tape.dropout(operands.remove(0), *rate),
            Operation::DropoutMask { rate, width } => {
                let ones = self.tape.filled(self.layout().tokens(), *width, 1.0)?;
                self.tape.dropout(ones, *rate)
            }
            Operation::Shift { steps } => self.tape.shift(operands.remove(0), starts, *steps),
            Operation::Softmax => self.tape.softmax_over_tokens(operands.remove(0), starts),
            Operation::Sum => self.tape.sum_over_tokens(operands.remove(0), starts),
            Operation::Attention { heads, rotary } => self.attention(operands.remove(0), *heads, *rotary),
            Operation::Layer(layer) => self.built_in_layer(node, layer, operands.remove(0)),
            Operation::Recurrence { reverse } => self.recurrence(node, operands, *reverse),
            Operation::State { .. } => unreachable!("a state is computed by its recurrence"),
        }
    }

    fn attention(&mut self, mut qkv: Value, heads: usize, rotary: bool) -> Result<Value> {
        let starts = &self.layout().starts;
        if rotary {
            qkv = self.tape.rotate(qkv, starts.clone(), heads, ROTARY_BASE)?;
        }
        self.tape.observe_attention(|ops| {
            // The gradient of a token's value, for a gradient of ones, is the sum of the attention that it gets.
            let tokens = qkv.row_count();
            let width = qkv.width() / 3;
            let settings = Attention { starts, heads, max_distance: None, dropout: None };
            let gradient =
                ops.attention_backward(&qkv.tensor, settings, &ops.tensor(vec![1.0; tokens * width], width)?)?;
            let of_values = ops.matrix(&ops.slice(&gradient, 2 * width..3 * width, Axis::Columns)?)?;
            Ok(of_values.rows().into_iter().map(|row| row.sum() / (width * tokens) as f32).collect())
        })?;
        self.tape.self_attention(qkv, starts.clone(), heads, None, None)
    }

    fn built_in_layer(&mut self, node: usize, layer: &AnyModule, x: Value) -> Result<Value> {
        let module = layer.module();
        let weights = self.weights_of(node);
        let reversed = self.reversed[self.graph.operands(node)[0]].clone();
        let (input, projections) = match self.layer_projections[node].take() {
            Some(projections) => (Activations { values: x, layout: self.layout().clone(), reversed }, projections),
            None => {
                let projections = module.project(self.tape, weights, &x)?;
                (Activations { reversed, ..Activations::new(x, self.layout().starts.clone()) }, projections)
            }
        };
        let output = module.forward(self.tape, weights, input, projections)?;
        self.reversed[node] = output.reversed;
        Ok(output.values)
    }

    fn recurrence(&mut self, node: usize, inputs: Vec<Value>, reverse: bool) -> Result<Value> {
        let compiled = self.graph.cells[node].as_ref().expect("a recurrence has a cell");
        let mut token_rows = Vec::new();
        for (&input, &is_read_by_token) in compiled.inputs.iter().zip(&compiled.is_read_by_token) {
            let rows = if is_read_by_token { self.token_rows(self.graph.shapes[input].rows) } else { Vec::new() };
            token_rows.push(rows.into_iter().map(|row| row as u32).collect());
        }
        let starts = self.layout().starts.clone();
        self.tape.recurrence(Recurrence { cell: compiled.cell.clone(), inputs, token_rows, starts, reverse })
    }

    /// A column counts as reversed as long as it stays a column of its own. A linear map mixes the columns.
    fn inherit_reversed_columns(&mut self, node: usize) {
        let graph = self.graph;
        let inputs = &graph.nodes()[node].inputs;
        let width = graph.shapes[node].width;
        let is_reversed = |input: usize, column: usize| self.reversed[input].get(column) == Some(&true);
        self.reversed[node] = match graph.nodes()[node].operation {
            Operation::Input(_) => return,
            Operation::Recurrence { reverse: true } => vec![true; width],
            _ if inputs.iter().all(|&input| self.reversed[input].is_empty()) => return,
            Operation::Unary(_) | Operation::Binary(_) | Operation::Standardise { .. } | Operation::Dropout { .. } => {
                (0..width).map(|column| inputs.iter().any(|&input| is_reversed(input, column))).collect()
            }
            Operation::Slice { start, end } => (start..end).map(|column| is_reversed(inputs[0], column)).collect(),
            Operation::Concat => {
                let columns =
                    |&part: &usize| (0..graph.shapes[part].width).map(move |column| is_reversed(part, column));
                inputs.iter().flat_map(columns).collect()
            }
            _ => return,
        };
    }
}
