//! The LSTM recurrence on the CPU. Texts are independent, so each group of texts runs all its time steps on one core.

use candle_core::Tensor;
use ndarray::ArrayView2;
use sentsh_runtime::threads;

use super::{LstmCache, LstmOps, Sequences};
use crate::Result;
use crate::int8::{Quantised, Threads};
use crate::matmul::{MIN_WORK_PER_THREAD, Packed, matrix, matrix_mut};
use crate::ops::{Cpu, host};
use crate::simd::{add_scaled, kernel, kernel_sigmoid, kernel_tanh, vectorised};

/// The maximum number of texts in a group. A larger group reads the weights less often for each text, and a smaller one
/// keeps its gates in the L1 cache.
const MAX_GROUP_SIZE: usize = 24;

/// Splits a batch into groups of texts, so that each thread gets about the same number of tokens.
fn groups(sequences: Sequences, units: usize) -> Vec<Sequences> {
    let thread_count = threads::threads_per_job().min(sequences.tokens() * 4 * units * units / MIN_WORK_PER_THREAD + 1);
    let thread_of = |text| (sequences.starts[text] + sequences.length(text) / 2) * thread_count / sequences.tokens();
    let mut groups = Vec::new();
    let mut first = 0;
    for end in 1..=sequences.texts() {
        if end == sequences.texts() || end - first == MAX_GROUP_SIZE || thread_of(end) > thread_of(first) {
            groups.push(Sequences { starts: &sequences.starts[first..=end], ..sequences });
            first = end;
        }
    }
    groups
}

/// Splits a group's rows off the front of `rest`. If `rest` is empty, so is the result.
fn take_rows<'a>(rest: &mut &'a mut [f32], group: Sequences, width: usize) -> &'a mut [f32] {
    rest.split_off_mut(..group.tokens() * width).unwrap_or_default()
}

/// The recurrent weights or their transpose, prepared once for the products of all time steps.
enum Weights {
    Float(Packed),
    Int8(Quantised),
}

impl Weights {
    fn new(ops: &Cpu, w: ArrayView2<f32>, sequences: Sequences) -> Self {
        ops.quantised(w, sequences.tokens()).map_or_else(|| Weights::Float(Packed::new(w)), Weights::Int8)
    }

    /// x · these weights, which have `width` columns.
    fn multiply(&self, x: ArrayView2<f32>, width: usize) -> Vec<f32> {
        match self {
            Weights::Float(packed) => {
                let mut product = vec![0.0; x.nrows() * width];
                packed.add_product(matrix_mut(&mut product, width), x);
                product
            }
            Weights::Int8(quantised) => quantised.multiply(x, None, Threads::One),
        }
    }
}

impl LstmOps for Cpu {
    fn lstm(
        &self,
        inputs: &Tensor,
        token_rows: &[u32],
        w: &Tensor,
        sequences: Sequences,
        training: bool,
    ) -> Result<(Tensor, Option<LstmCache>)> {
        let (units, gate_width) = w.dims2()?;
        let inputs = &*host::read(inputs)?;
        let w = Weights::new(self, matrix(&host::read(w)?, gate_width), sequences);
        // tanh(x) = 2σ(2x) − 1, so with these factors one loop applies σ to all four gates.
        let mut factors = vec![1.0; gate_width];
        factors[2 * units..3 * units].fill(2.0);
        let cached_tokens = if training { token_rows.len() } else { 0 };
        let mut hidden = vec![0.0; token_rows.len() * units];
        let mut cells = vec![0.0; cached_tokens * units];
        let mut gates = vec![0.0; cached_tokens * gate_width];

        let mut hidden_rest = &mut hidden[..];
        let mut cells_rest = &mut cells[..];
        let mut gates_rest = &mut gates[..];
        let tasks = groups(sequences, units).into_iter().map(|group| {
            let hidden = take_rows(&mut hidden_rest, group, units);
            let cells = take_rows(&mut cells_rest, group, units);
            let gates = take_rows(&mut gates_rest, group, gate_width);
            (group, hidden, cells, gates)
        });
        threads::map(tasks, |(group, hidden, cells, gates)| {
            let mut h = vec![0.0; group.texts() * units];
            let mut c = vec![0.0; group.texts() * units];
            for time in 0..group.length(0) {
                let size = group.tokens_at(time).count() * units;
                let h = &mut h[..size];
                let c = &mut c[..size];
                let mut a = if time == 0 { vec![0.0; 4 * size] } else { w.multiply(matrix(h, units), gate_width) };
                let input_rows: Vec<&[f32]> =
                    group.tokens_at(time).map(|token| &inputs[token_rows[token] as usize * gate_width..]).collect();
                step_forward(&input_rows, &factors, &mut a, c, h);
                for (text, token) in group.tokens_at(time).enumerate() {
                    let row = token - group.starts[0];
                    hidden[row * units..][..units].copy_from_slice(&h[text * units..][..units]);
                    if training {
                        cells[row * units..][..units].copy_from_slice(&c[text * units..][..units]);
                        gates[row * gate_width..][..gate_width].copy_from_slice(&a[text * gate_width..][..gate_width]);
                    }
                }
            }
        });
        let cache = LstmCache { cells: host::build(cells, units)?, gates: host::build(gates, gate_width)? };
        Ok((host::build(hidden, units)?, training.then_some(cache)))
    }

    /// Overwrites the cached gates with the gradient of a, and returns them.
    fn lstm_backward(&self, cache: LstmCache, w: &Tensor, sequences: Sequences, d_hidden: &Tensor) -> Result<Tensor> {
        let (units, gate_width) = w.dims2()?;
        let cells = &*host::read(&cache.cells)?;
        let d_hidden = &*host::read(d_hidden)?;
        let w_t = Weights::new(self, matrix(&host::read(w)?, gate_width).t(), sequences);
        let zeros = vec![0.0; units];
        host::write(&cache.gates, |mut rest| {
            let tasks =
                groups(sequences, units).into_iter().map(|group| (group, take_rows(&mut rest, group, gate_width)));
            threads::map(tasks, |(group, gates)| {
                let mut tanh_cells = vec![0.0; group.tokens() * units];
                write_tanh(&cells[group.starts[0] * units..], &mut tanh_cells);
                let mut dh = Vec::new();
                let mut dc = vec![0.0; group.texts() * units];
                let mut da = Vec::with_capacity(group.texts() * gate_width);
                for time in (0..group.length(0)).rev() {
                    da.clear();
                    // A text whose last token is read at this time step has no gradient from a later one.
                    dh.resize(group.tokens_at(time).count() * units, 0.0);
                    let state_gradients = dh.chunks_exact_mut(units).zip(dc.chunks_exact_mut(units));
                    for (token, (dh, dc)) in group.tokens_at(time).zip(state_gradients) {
                        let previous_cell = if time == 0 {
                            &zeros[..]
                        } else if group.reverse {
                            &cells[(token + 1) * units..]
                        } else {
                            &cells[(token - 1) * units..]
                        };
                        let row = token - group.starts[0];
                        let gates = &mut gates[row * gate_width..][..gate_width];
                        cell_backward(
                            gates,
                            previous_cell,
                            &tanh_cells[row * units..],
                            &d_hidden[token * units..],
                            dh,
                            dc,
                        );
                        da.extend_from_slice(gates);
                    }
                    if time > 0 {
                        dh = w_t.multiply(matrix(&da, gate_width), units);
                    }
                }
            });
            Ok(())
        })?;
        Ok(cache.gates.clone())
    }
}

#[inline(always)]
fn split_gates(gates: &mut [f32]) -> [&mut [f32]; 4] {
    let units = gates.len() / 4;
    let (i, rest) = gates.split_at_mut(units);
    let (f, rest) = rest.split_at_mut(units);
    let (g, o) = rest.split_at_mut(units);
    [i, f, g, &mut o[..units]]
}

kernel! {
    /// One time step of several texts. `gates` holds h′ · w on entry, and i, f, g and o on exit. `cells` holds c′ on entry.
    ///
    /// The loops over σ and tanh are as long as possible, because the end of each loop is not vectorised.
    fn step_forward<'a>(
        _simd,
        inputs: &'a [&'a [f32]],
        factors: &'a [f32],
        gates: &'a mut [f32],
        cells: &'a mut [f32],
        hidden: &'a mut [f32],
    ) {
        let units = factors.len() / 4;
        let texts = inputs.iter().zip(gates.chunks_exact_mut(4 * units)).zip(cells.chunks_exact_mut(units));
        for ((&input, gates), cell) in texts {
            for ((gate, input), factor) in gates.iter_mut().zip(input).zip(factors) {
                *gate = kernel_sigmoid::<S>(factor * (input + *gate));
            }
            let [i, f, g, _] = split_gates(gates);
            for (((cell, g), i), f) in cell.iter_mut().zip(g).zip(&*i).zip(&*f) {
                *g = 2.0 * *g - 1.0;
                *cell = f * *cell + i * *g;
            }
        }
        write_tanh(cells, hidden);
        for (hidden, gates) in hidden.chunks_exact_mut(units).zip(gates.chunks_exact(4 * units)) {
            for (hidden, o) in hidden.iter_mut().zip(&gates[3 * units..]) {
                *hidden *= o;
            }
        }
    }
}

kernel! {
    /// Fills `out` with the tanh of the first `values`.
    fn write_tanh<'a>(_simd, values: &'a [f32], out: &'a mut [f32]) {
        for (out, value) in out.iter_mut().zip(values) {
            *out = kernel_tanh::<S>(*value);
        }
    }
}

/// The backward pass of one time step of one text.
///
/// | Argument | On entry | On exit |
/// |---|---|---|
/// | `gates` | i, f, g and o | the gradient of a |
/// | `d_state` | the gradient of h from later steps | the whole gradient of h |
/// | `d_cell` | the gradient of c from later steps | the gradient of c′ |
fn cell_backward(
    gates: &mut [f32],
    previous_cell: &[f32],
    tanh_cell: &[f32],
    d_hidden: &[f32],
    d_state: &mut [f32],
    d_cell: &mut [f32],
) {
    vectorised! {
        add_scaled(d_state, 1.0, d_hidden);
        let [i, f, g, o] = split_gates(gates);
        for (((o, dc), tanh_cell), dh) in o.iter_mut().zip(d_cell.iter_mut()).zip(tanh_cell).zip(&*d_state) {
            *dc += dh * *o * (1.0 - tanh_cell * tanh_cell);
            *o = dh * tanh_cell * *o * (1.0 - *o);
        }
        for ((i, g), dc) in i.iter_mut().zip(g).zip(&*d_cell) {
            let di = dc * *g * *i * (1.0 - *i);
            *g = dc * *i * (1.0 - *g * *g);
            *i = di;
        }
        for ((f, dc), previous_cell) in f.iter_mut().zip(d_cell).zip(previous_cell) {
            // Over a long text the gradient would vanish into subnormal numbers, which are very slow.
            let d_previous = if dc.abs() < 1e-20 { 0.0 } else { *dc * *f };
            *f = d_previous * previous_cell * (1.0 - *f);
            *dc = d_previous;
        }
    }
}
