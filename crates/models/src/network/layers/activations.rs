//! The input and output of a layer.

use std::ops::Range;
use std::sync::Arc;

use sentsh_compute::tape::{Tape, Value};
use sentsh_runtime::Result;

/// The vectors of a batch. Its texts are packed one after another, longest first, so nothing is padded.
pub struct Activations {
    /// One row for each distinct word or for each token, or after pooling for each text.
    pub values: Value,
    /// Which rows belong to which text.
    pub layout: Layout,
    /// For each column, whether it comes from a layer that read the text from its end. It may be empty if none does.
    pub reversed: Vec<bool>,
}

/// How the rows of a batch map to its texts and tokens.
#[derive(Clone)]
pub struct Layout {
    /// The index of each text's first token, followed by the total number of tokens.
    pub starts: Arc<[usize]>,
    /// Each token's row, as long as all occurrences of a word share one row. This holds up to the first layer that
    /// reads whole texts, and saves that layer from projecting a word more than once. `None` means row = token.
    token_rows: Option<Arc<[u32]>>,
}

impl Layout {
    /// The tokens of each text.
    pub fn texts(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts.windows(2).map(|text| text[0]..text[1])
    }

    /// The number of tokens.
    pub fn tokens(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// Whether the occurrences of a word share one row.
    pub fn shares_rows(&self) -> bool {
        self.token_rows.is_some()
    }

    /// The row that holds a token's vector.
    pub fn row(&self, token: usize) -> usize {
        self.token_rows.as_ref().map_or(token, |rows| rows[token] as usize)
    }
}

impl Activations {
    /// Activations with one row for each distinct word. `token_rows` gives each token's row.
    pub fn of_words(values: Value, starts: Arc<[usize]>, token_rows: Arc<[u32]>) -> Self {
        Activations { values, layout: Layout { starts, token_rows: Some(token_rows) }, reversed: Vec::new() }
    }

    /// Activations with one row for each token, or after pooling for each text.
    pub fn new(values: Value, starts: Arc<[usize]>) -> Self {
        Activations { values, layout: Layout { starts, token_rows: None }, reversed: Vec::new() }
    }

    /// Gives each token its own row, if tokens still share rows.
    pub fn expand(self, tape: &mut Tape) -> Result<Self> {
        let Some(token_rows) = &self.layout.token_rows else { return Ok(self) };
        let values = tape.select_rows(self.values, token_rows.iter().map(|&row| row as usize))?;
        Ok(Activations::new(values, self.layout.starts))
    }
}
