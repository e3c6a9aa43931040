//! Users' functions of one vector for each example: losses, and the network of SSWE.

use std::fmt;
use std::sync::Arc;

use sentsh_compute::ops::{Axis, Binary, Unary};
use sentsh_compute::tape::{Tape, Value};
use sentsh_runtime::{Result, ensure};
use serde::{Serialize, Serializer};

use super::{Graph, Rows, Shape, Symbol};
use crate::network::layers::{Activations, Module};

/// A named function of `N` symbols, each of which has one row for each example.
#[derive(Clone)]
pub struct Function<const N: usize> {
    name: String,
    body: Arc<dyn Fn([Symbol; N]) -> Result<Symbol> + Send + Sync>,
}

/// A loss. It is given the logits and the target probabilities, with a column for each label, and returns one column.
pub type Loss = Function<2>;

impl<const N: usize> Function<N> {
    /// `body` is called before training, and only records its operations.
    pub fn new(name: &str, body: impl Fn([Symbol; N]) -> Result<Symbol> + Send + Sync + 'static) -> Self {
        Function { name: name.into(), body: Arc::new(body) }
    }

    /// The same function under another name, which is shown in recipes and errors.
    pub fn named(&self, name: &str) -> Self {
        Function { name: name.into(), ..self.clone() }
    }

    /// Applies it to `arguments`, inside another function.
    pub fn apply(&self, arguments: [Symbol; N]) -> Result<Symbol> {
        (self.body)(arguments)
    }

    /// The graph for arguments of these widths. Its input is their concatenation. `role` starts its name.
    pub(crate) fn trace(&self, role: &str, widths: [usize; N]) -> Result<Graph> {
        let input = Shape { rows: Rows::Texts, width: widths.iter().sum() };
        Graph::trace(format!("{role} ({self})"), input, |x| {
            let mut arguments = std::array::from_fn(|_| x.clone());
            let mut start = 0;
            for (argument, width) in arguments.iter_mut().zip(widths).filter(|(_, width)| *width < x.width()) {
                *argument = x.slice(start, start + width)?;
                start += width;
            }
            (self.body)(arguments)
        })
    }

    /// Like [`trace`](Self::trace), for a loss.
    pub(crate) fn trace_loss(&self, widths: [usize; N]) -> Result<Graph> {
        let body = self.body.clone();
        let graph =
            Function::new(&self.name, move |arguments| body(arguments)?.require_loss()).trace("the loss", widths)?;
        ensure!(
            graph.parameters(0).is_empty(),
            "a loss cannot have trained weights, but {self} has: put them in a layer"
        );
        Ok(graph)
    }
}

impl Loss {
    /// −Σ target · ln softmax(logits).
    pub fn cross_entropy() -> Loss {
        Loss::new("cross-entropy", |[logits, target]| {
            let terms = target.combine(Binary::Multiply, &logits.log_softmax()?)?;
            terms.sum_columns()?.map(Unary::Affine { scale: -1.0, shift: 0.0 })
        })
    }
}

impl Symbol {
    /// Fails unless this is a valid result of a loss.
    #[doc(hidden)]
    pub fn require_loss(self) -> Result<Symbol> {
        ensure!(self.shape.rows == Rows::Texts, "the result of the loss does not depend on its arguments");
        ensure!(
            self.width() == 1,
            "a loss must return one value for each text, but this one returns {}: add them with sum_columns()",
            self.width()
        );
        Ok(self)
    }
}

impl Graph {
    /// The result of a graph that [`Function::trace`] made.
    pub(crate) fn call(&self, tape: &mut Tape, weights: &[Value], arguments: Vec<Value>) -> Result<Value> {
        let x = tape.concat(arguments, Axis::Columns)?;
        let projections = self.project(tape, weights, &x)?;
        let starts = (0..=x.row_count()).collect();
        Ok(self.forward(tape, weights, Activations::new(x, starts), projections)?.values)
    }
}

impl<const N: usize> fmt::Display for Function<N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl<const N: usize> fmt::Debug for Function<N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Options show only the name. A cache key must also cover the graph.
impl<const N: usize> Serialize for Function<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name.serialize(serializer)
    }
}
