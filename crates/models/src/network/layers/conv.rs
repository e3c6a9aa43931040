//! One-dimensional convolutions over the tokens of a text.
//!
//! For each kernel width: yₜ = ReLU(b + Σₖ xₜ₊ₖ·wₖ), with zeros beyond the end of the text. Each wₖ is called a tap.
//! Every input row is first multiplied by all taps of all widths in one matrix product. A window is then only a sum of
//! these projections, which is a sparse matrix product.

use std::fmt;

use sentsh_compute::Sparse;
use sentsh_compute::ops::{Binary, Unary};
use sentsh_compute::tape::{Tape, Value};
use sentsh_runtime::limits::MAX_UNITS;
use sentsh_runtime::options::within;
use sentsh_runtime::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Activations, Module, Parameter, Scope};

/// Convolutions of several widths, concatenated and followed by a ReLU.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "(Vec<usize>, usize)", into = "(Vec<usize>, usize)")]
pub struct Conv {
    /// The kernel widths, in tokens.
    pub widths: Vec<usize>,
    /// The number of filters for each width.
    pub filters: usize,
}

impl Conv {
    fn taps(&self) -> usize {
        self.widths.iter().sum()
    }

    fn outputs(&self) -> usize {
        self.widths.len() * self.filters
    }
}

impl Module for Conv {
    fn check(&self) -> Result<()> {
        ensure!((1..=32).contains(&self.widths.len()), "a convolution needs 1 to 32 widths, such as [2, 3, 4]");
        for &width in &self.widths {
            within("width", width, 1..=64)?;
        }
        within("filters", self.filters, 1..=MAX_UNITS)
    }

    fn scope(&self) -> Scope {
        Scope::Text
    }

    fn output_width(&self, _input_width: usize) -> usize {
        self.outputs()
    }

    fn parameters(&self, input_width: usize) -> Vec<Parameter> {
        // Glorot's fan for a kernel of the mean width.
        let fan = (input_width + self.filters) * self.taps() / self.widths.len();
        let taps = Parameter::Weight { inputs: input_width, outputs: self.taps() * self.filters, fan };
        vec![taps, Parameter::zeros(self.outputs())]
    }

    fn floats_per_token(&self) -> usize {
        3 * self.outputs()
    }

    fn projection_count(&self) -> usize {
        1
    }

    fn project(&self, tape: &mut Tape, weights: &[Value], x: &Value) -> Result<Vec<Value>> {
        Ok(vec![tape.linear(x.clone(), &weights[0], None)?])
    }

    fn forward(
        &self,
        tape: &mut Tape,
        weights: &[Value],
        input: Activations,
        mut projections: Vec<Value>,
    ) -> Result<Activations> {
        let layout = input.layout;
        let taps = self.taps();
        // One row for each token and width, and one column for each input row and tap.
        let mut windows = Sparse::new(input.values.row_count() * taps);
        for text in layout.texts() {
            for token in text.clone() {
                let mut first_tap = 0;
                for &width in &self.widths {
                    let window = (token..text.end).zip(first_tap..first_tap + width);
                    windows.push(window.map(|(token, tap)| ((layout.row(token) * taps + tap) as u32, 1.0)));
                    first_tap += width;
                }
            }
        }
        let sums = tape.sparse_matmul_reshaped(windows, projections.remove(0), self.outputs())?;
        let sums = tape.binary(Binary::Add, sums, weights[1].clone())?;
        Ok(Activations::new(tape.unary(Unary::Relu, sums)?, layout.starts))
    }
}

impl fmt::Display for Conv {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "nn::conv({:?}, {})", self.widths, self.filters)
    }
}

impl From<(Vec<usize>, usize)> for Conv {
    fn from((widths, filters): (Vec<usize>, usize)) -> Self {
        Conv { widths, filters }
    }
}

impl From<Conv> for (Vec<usize>, usize) {
    fn from(conv: Conv) -> Self {
        (conv.widths, conv.filters)
    }
}
