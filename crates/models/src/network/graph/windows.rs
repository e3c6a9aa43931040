//! Windows of words as the input of a graph.

use sentsh_compute::Sparse;
use sentsh_compute::ops::Axis;
use sentsh_compute::tape::{Tape, Value};
use sentsh_runtime::Result;

/// A matrix that is not yet built. Each of its rows is the concatenation of `size` rows of `words`.
pub(crate) struct WordWindows {
    /// The vector of each distinct word.
    pub words: Value,
    /// The row in `words` of each word of each window.
    pub indices: Vec<u32>,
    pub size: usize,
}

impl WordWindows {
    pub(super) fn build_matrix(&self, tape: &mut Tape) -> Result<Value> {
        let selection = Sparse::one_hot(self.words.row_count(), self.indices.iter().map(|&word| word as usize));
        tape.sparse_matmul_reshaped(selection, self.words.clone(), self.size * self.words.width())
    }

    /// The matrix · `weight` + `bias`. Each distinct word is projected once for each position, and a window sums its words.
    pub(super) fn map_linearly(&self, tape: &mut Tape, weight: &Value, bias: Option<&Value>) -> Result<Value> {
        let (dim, units) = (self.words.width(), weight.width());
        let blocks = (0..self.size).map(|index| tape.slice(weight.clone(), index * dim..(index + 1) * dim, Axis::Rows));
        let blocks = blocks.collect::<Result<_>>()?;
        let weight = tape.concat(blocks, Axis::Columns)?;
        // The first position carries the bias.
        let mut biases = vec![tape.filled(1, units, 0.0)?; self.size];
        if let Some(bias) = bias {
            biases[0] = bias.clone();
        }
        let bias = tape.concat(biases, Axis::Columns)?;
        let projected = tape.linear(self.words.clone(), &weight, Some(&bias))?;
        let mut sums = Sparse::new(self.words.row_count() * self.size);
        for window in self.indices.chunks(self.size) {
            sums.push(window.iter().zip(0..).map(|(word, position)| (word * self.size as u32 + position, 1.0)));
        }
        tape.sparse_matmul_reshaped(sums, projected, units)
    }
}
