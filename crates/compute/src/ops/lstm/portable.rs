//! The LSTM recurrence in candle's own operations, one time step at a time.
//!
//! The rows of its cache are in time-major order: sorted by time step, and then by text.

use candle_core::Tensor;
use candle_nn::ops::sigmoid;

use super::{LstmCache, Sequences};
use crate::Result;
use crate::ops::build_indices;

/// Concatenates the rows of all time steps, and restores the order of the tokens.
fn in_token_order(steps: &[Tensor], tokens: &[u32]) -> Result<Tensor> {
    let mut rows = vec![0; tokens.len()];
    for (row, &token) in tokens.iter().enumerate() {
        rows[token as usize] = row as u32;
    }
    Ok(Tensor::cat(steps, 0)?.contiguous()?.index_select(&build_indices(rows, steps[0].device())?, 0)?)
}

pub fn forward(
    inputs: &Tensor,
    token_rows: &[u32],
    w: &Tensor,
    sequences: Sequences,
    training: bool,
) -> Result<(Tensor, Option<LstmCache>)> {
    let (tokens, steps) = sequences.time_major();
    let inputs =
        inputs.index_select(&build_indices(tokens.iter().map(|&token| token_rows[token as usize]), w.device())?, 0)?;
    let mut hidden: Vec<Tensor> = Vec::new();
    let mut cells: Vec<Tensor> = Vec::new();
    let mut gates = Vec::new();
    for (start, texts) in steps {
        let mut a = inputs.narrow(0, start, texts)?;
        if let Some(previous) = hidden.last() {
            a = (a + previous.narrow(0, 0, texts)?.matmul(w)?)?;
        }
        let a = a.chunk(4, 1)?;
        let i = sigmoid(&a[0].contiguous()?)?;
        let f = sigmoid(&a[1].contiguous()?)?;
        let g = a[2].tanh()?;
        let o = sigmoid(&a[3].contiguous()?)?;
        let mut cell = (&i * &g)?;
        if let Some(previous) = cells.last() {
            cell = (cell + (&f * previous.narrow(0, 0, texts)?)?)?;
        }
        hidden.push((&o * cell.tanh()?)?);
        cells.push(cell);
        if training {
            gates.push(Tensor::cat(&[i, f, g, o], 1)?);
        }
    }
    let hidden = in_token_order(&hidden, &tokens)?;
    if !training {
        return Ok((hidden, None));
    }
    Ok((hidden, Some(LstmCache { cells: Tensor::cat(&cells, 0)?, gates: Tensor::cat(&gates, 0)? })))
}

pub fn backward(cache: &LstmCache, w: &Tensor, sequences: Sequences, d_hidden: &Tensor) -> Result<Tensor> {
    let (tokens, steps) = sequences.time_major();
    let d_hidden = d_hidden.index_select(&build_indices(tokens.iter().copied(), w.device())?, 0)?;
    let mut d_inputs = Vec::new();
    // The gradients that the following time step passes back to h and c.
    let mut from_next_step: Option<[Tensor; 2]> = None;
    for (time, &(start, texts)) in steps.iter().enumerate().rev() {
        let rows = |tensor: &Tensor, start| tensor.narrow(0, start, texts);
        let gates = rows(&cache.gates, start)?.chunk(4, 1)?;
        let [i, f, g, o] = [&gates[0], &gates[1], &gates[2], &gates[3]];
        let tanh_cell = rows(&cache.cells, start)?.tanh()?;
        let padded = |gradient: &Tensor| gradient.pad_with_zeros(0, 0, texts - gradient.dim(0)?);
        let [dh_next, dc_next] = match &from_next_step {
            Some([dh, dc]) => [padded(dh)?, padded(dc)?],
            None => [tanh_cell.zeros_like()?, tanh_cell.zeros_like()?],
        };
        let dh = (rows(&d_hidden, start)? + dh_next)?;
        let dc = (((&dh * o)? * (1.0 - tanh_cell.sqr()?)?)? + dc_next)?;
        let previous_cell = if time == 0 { dc.zeros_like()? } else { rows(&cache.cells, steps[time - 1].0)? };
        let di = sigmoid_backward(i, (&dc * g)?)?;
        let df = sigmoid_backward(f, (&dc * previous_cell)?)?;
        let dg = ((&dc * i)? * (1.0 - g.sqr()?)?)?;
        let d_o = sigmoid_backward(o, (dh * &tanh_cell)?)?;
        let da = Tensor::cat(&[di, df, dg, d_o], 1)?;
        from_next_step = Some([da.matmul(&w.t()?)?, (dc * f)?]);
        d_inputs.push(da);
    }
    d_inputs.reverse();
    in_token_order(&d_inputs, &tokens)
}

/// The gradient of x in y = σ(x).
fn sigmoid_backward(y: &Tensor, dy: Tensor) -> Result<Tensor> {
    Ok(((dy * y)? * (1.0 - y)?)?)
}
