//! Launches the kernels of `lstm.cu`.

use candle_core::Tensor;

use super::{Kernels, MAX_BLOCK_SIZE, divides_tokens, narrowed, require};
use crate::Result;
use crate::cuda::Argument::{self, Floats, Indices, Size};
use crate::ops::lstm::portable;
use crate::ops::{LinearOps, LstmCache, LstmOps, Sequences};

pub(super) const TEXTS_PER_BLOCK: usize = 4;

impl LstmOps for Kernels {
    fn lstm(
        &self,
        inputs: &Tensor,
        token_rows: &[u32],
        w: &Tensor,
        sequences: Sequences,
        training: bool,
    ) -> Result<(Tensor, Option<LstmCache>)> {
        if w.dim(0)? > Self::MAX_LSTM_UNITS {
            return portable::forward(inputs, token_rows, w, sequences, training);
        }
        let tokens = token_rows.len();
        let (units, gate_width) = w.dims2()?;
        let (rows, input_width) = inputs.dims2()?;
        require("lstm_forward", input_width == gate_width && token_rows.iter().all(|&row| (row as usize) < rows))?;
        let token_rows = self.upload(token_rows.to_vec())?;
        let gates = self.floats((tokens, gate_width))?;
        let cells = self.floats((tokens, units))?;
        let hidden = self.floats((tokens, units))?;
        let arguments =
            [Indices(&token_rows), Floats(inputs), Floats(w), Floats(&gates), Floats(&cells), Floats(&hidden)];
        // SAFETY: each token has a row of the inputs, and of each output.
        unsafe { self.launch_lstm("lstm_forward", w, sequences, tokens, &arguments) }?;
        Ok((hidden, training.then_some(LstmCache { cells, gates })))
    }

    /// Overwrites the cached gates with the gradient, and returns them.
    fn lstm_backward(&self, cache: LstmCache, w: &Tensor, sequences: Sequences, d_hidden: &Tensor) -> Result<Tensor> {
        if w.dim(0)? > Self::MAX_LSTM_UNITS {
            return portable::backward(&cache, w, sequences, d_hidden);
        }
        let LstmCache { gates, cells } = &cache;
        let (tokens, gate_width) = gates.dims2()?;
        let units = w.dim(0)?;
        require("lstm_backward", gate_width == 4 * units)?;
        require("lstm_backward", cells.dims() == [tokens, units] && d_hidden.dims() == [tokens, units])?;
        let arguments = [Floats(&self.transpose(w)?), Floats(gates), Floats(cells), Floats(d_hidden)];
        // SAFETY: every tensor has a row for each token.
        unsafe { self.launch_lstm("lstm_backward", w, sequences, tokens, &arguments) }?;
        Ok(cache.gates)
    }
}

impl Kernels {
    /// The most units that the LSTM kernels can have.
    pub const MAX_LSTM_UNITS: usize = MAX_BLOCK_SIZE;

    /// Checks the weights and the texts, which both kernels take first.
    ///
    /// # Safety
    ///
    /// `others` must be valid as the kernel's other arguments, for this number of tokens.
    unsafe fn launch_lstm(
        &self,
        name: &str,
        w: &Tensor,
        Sequences { starts, reverse }: Sequences,
        tokens: usize,
        others: &[Argument],
    ) -> Result<()> {
        let (units, gate_width) = w.dims2()?;
        require(name, gate_width == 4 * units && (1..=Self::MAX_LSTM_UNITS).contains(&units))?;
        require(name, divides_tokens(starts, tokens))?;
        let texts = starts.len() - 1;
        let starts = self.upload(narrowed(starts.iter().copied())?)?;
        let arguments = [&[Indices(&starts), Size(texts), Size(reverse.into()), Size(units)], others].concat();
        // SAFETY: each token is in one text, and the caller guarantees the rest.
        unsafe { self.stream.launch(name, (texts.div_ceil(TEXTS_PER_BLOCK), MAX_BLOCK_SIZE), &arguments) }
    }
}
