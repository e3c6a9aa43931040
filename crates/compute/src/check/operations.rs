//! Checks of each operation's outputs and gradients, on texts of different lengths and on odd matrix sizes.

use candle_core::Tensor;
use rand::RngExt;
use sentsh_runtime::random::{self, Generator};

use super::Outputs;
use crate::int8::Precision;
use crate::ops::{
    Attention, Axis, Binary, LossSum, NO_ROW, Optimised, Optimiser, RelativeScore, Rotary, Sequences, SkipgramRound,
    SkipgramTable, Step, Unary, Update, Windows,
};
use crate::{Ops, Result, Sparse};

/// The first token of each text, followed by the total number of tokens.
const STARTS: [usize; 6] = [0, 57, 58, 75, 78, 91];
const TOKENS: usize = STARTS[STARTS.len() - 1];

/// The check of one operation, or of a few related ones.
#[derive(Clone, Copy)]
pub struct Operation {
    /// What it computes.
    pub name: &'static str,
    compute: fn(&Ops, &mut Inputs) -> Result<Vec<Tensor>>,
}

/// All checks of operations. Together they launch every fused CUDA kernel.
pub const OPERATIONS: [Operation; 12] = [
    Operation { name: "matrix products", compute: products },
    Operation { name: "matrix products of training", compute: training_products },
    Operation { name: "sparse matrix products", compute: sparse_products },
    Operation { name: "max pooling, slicing and joining", compute: rearranging },
    Operation { name: "cross-entropy", compute: cross_entropy },
    Operation { name: "elementwise functions and dropout", compute: functions },
    Operation { name: "LSTM forward and backward", compute: lstm },
    Operation { name: "optimisers, dense and sparse", compute: optimisers },
    Operation { name: "rounds of skip-gram", compute: skipgram_rounds },
    Operation { name: "SSWE's loss and gradient", compute: window_loss },
    Operation { name: "layer norm and clipping", compute: norms },
    Operation { name: "attention", compute: attention },
];

impl Operation {
    /// Its outputs on the backend of `ops`.
    pub fn outputs(self, ops: &Ops) -> Result<Outputs> {
        let outputs = (self.compute)(ops, &mut Inputs { ops: ops.clone(), rng: random::stream(1, self.name, 0) })?;
        outputs.iter().map(|output| ops.values(output)).collect()
    }
}

/// Random inputs, which are the same for every backend.
struct Inputs {
    ops: Ops,
    rng: Generator,
}

impl Inputs {
    fn matrix(&mut self, rows: usize, width: usize) -> Result<Tensor> {
        self.ops.tensor(random::uniform(&mut self.rng, rows * width, 1.0), width)
    }

    fn index_below(&mut self, bound: usize) -> u32 {
        self.rng.random_range(0..bound as u32)
    }
}

fn products(ops: &Ops, inputs: &mut Inputs) -> Result<Vec<Tensor>> {
    let mut outputs = Vec::new();
    for (rows, depth, width) in [(1, 1, 1), (1, 7, 3), (5, 33, 1), (TOKENS, 301, 67)] {
        let x = inputs.matrix(rows, depth)?;
        let weight = inputs.matrix(depth, width)?;
        let bias = inputs.matrix(1, width)?;
        let dy = inputs.matrix(rows, width)?;
        outputs.extend([ops.linear(&x, &weight, None)?, ops.linear(&x, &weight, Some(&bias))?]);
        outputs.extend([ops.sum_rows(&dy)?, ops.transpose(&weight)?]);
        // The CPU has a separate implementation for a gradient that is mostly zeros.
        let mask = (0..rows * width).map(|index| f32::from(index % 9 == 0)).collect();
        let sparse_dy = (&dy * ops.tensor(mask, width)?)?;
        for dy in [dy, sparse_dy] {
            let (dx, d_weight) = ops.linear_backward(&x, &weight, &dy)?;
            outputs.extend([dx, d_weight]);
        }
    }
    Ok(outputs)
}

/// On a GPU these are in TF32, whose relative error is about 0.0003.
fn training_products(ops: &Ops, inputs: &mut Inputs) -> Result<Vec<Tensor>> {
    let ops = ops.with_precision(Precision::Auto, false);
    let x = inputs.matrix(TOKENS, 128)?;
    let weight = inputs.matrix(128, 192)?;
    let (dx, d_weight) = ops.linear_backward(&x, &weight, &inputs.matrix(TOKENS, 192)?)?;
    Ok(vec![ops.linear(&x, &weight, None)?, dx, d_weight])
}

fn sparse_products(ops: &Ops, inputs: &mut Inputs) -> Result<Vec<Tensor>> {
    let mut outputs = Vec::new();
    for (lengths, width) in [(&[1, 0, 1, 1][..], 301), (&[3, 0, 2, 5, 4], 1), (&[1, 0, 1, 150, 2, 0, 1, 1, 3], 37)] {
        let mut sparse = Sparse::new(23);
        for &length in lengths {
            sparse.push((0..length).map(|term| (inputs.index_below(23), 1.0 / (1 + term) as f32)));
        }
        outputs.push(ops.sparse_matmul(&sparse, &inputs.matrix(23, width)?)?);
        outputs.push(ops.sparse_matmul(&sparse.transposed(), &inputs.matrix(lengths.len(), width)?)?);
    }
    Ok(outputs)
}

fn rearranging(ops: &Ops, inputs: &mut Inputs) -> Result<Vec<Tensor>> {
    let x = inputs.matrix(TOKENS, 131)?;
    let rows = ops.segment_argmax(&x, &STARTS)?;
    let dx = ops.gather_backward(&inputs.matrix(STARTS.len() - 1, 131)?, &rows, TOKENS)?;
    let mut outputs = vec![ops.gather(&x, &rows)?, dx];
    for axis in [Axis::Rows, Axis::Columns] {
        outputs.push(ops.concat(&[&ops.slice(&x, 5..38, axis)?, &x, &ops.slice(&x, 90..91, axis)?], axis)?);
    }
    Ok(outputs)
}

fn cross_entropy(ops: &Ops, inputs: &mut Inputs) -> Result<Vec<Tensor>> {
    let mut outputs = Vec::new();
    let mut loss = LossSum::default();
    for (texts, classes, smoothing) in [(1, 2, 0.0), (37, 5, 0.0), (19, 67, 0.1)] {
        let targets: Vec<_> =
            (0..texts).map(|text| (inputs.index_below(classes) as usize, 0.5 + text as f32)).collect();
        outputs.push(ops.cross_entropy(&inputs.matrix(texts, classes)?, &targets, smoothing, &mut loss)?);
    }
    let y = ops.log_softmax(&inputs.matrix(19, 5)?)?;
    outputs.extend([ops.log_softmax_backward(&y, &inputs.matrix(19, 5)?)?, y]);
    outputs.push(ops.tensor(vec![loss.get_total(ops)? as f32], 1)?);
    Ok(outputs)
}

fn functions(ops: &Ops, inputs: &mut Inputs) -> Result<Vec<Tensor>> {
    let x = inputs.matrix(TOKENS, 37)?;
    let positive = (inputs.matrix(TOKENS, 37)? + 1.5)?;
    let dy = inputs.matrix(TOKENS, 37)?;
    let affine = Unary::Affine { scale: -0.5, shift: 2.0 };
    let clamp = Unary::Clamp { low: -0.5, high: 0.2 };
    let of_any = [Unary::Relu, Unary::Sigmoid, Unary::Tanh, Unary::Gelu, Unary::Softplus, Unary::Exp, affine, clamp];
    let bias = inputs.matrix(1, 37)?;
    let mut outputs = vec![ops.dropout(&x, 0.3, 0xdead_beef)?, ops.binary(Binary::Add, x.copy()?, &bias)?];
    for (function, x) in of_any
        .map(|it| (it, &x))
        .into_iter()
        .chain([Unary::Log, Unary::Sqrt, Unary::Power(1.5)].map(|it| (it, &positive)))
    {
        let y = ops.unary(function, x.copy()?)?;
        let saved = if function.is_derived_from_input() { x } else { &y };
        outputs.extend([ops.unary_backward(function, saved, dy.copy()?)?, y]);
    }
    for function in [Binary::Add, Binary::Subtract, Binary::Multiply, Binary::Divide, Binary::Maximum] {
        outputs.push(ops.binary(function, x.copy()?, &positive)?);
        outputs.extend(ops.binary_backward(function, &x, &positive, &dy)?);
    }
    Ok(outputs)
}

fn skipgram_rounds(ops: &Ops, inputs: &mut Inputs) -> Result<Vec<Tensor>> {
    const WORDS: usize = 23;
    let before = (inputs.matrix(2 * WORDS, 37)? * 0.3)?;
    let weights: Vec<f64> = (1..=WORDS).map(|rank| 1.0 / rank as f64).collect();
    let table = SkipgramTable::new(ops, before.copy()?, &weights)?;
    // In the longer rounds, some updates are clipped. The last has more targets than the kernel takes at once.
    for (length, window, negative) in [(5, 1, 1), (TOKENS, 10, 5), (TOKENS, 100, 13)] {
        let mut words: Vec<u32> = (0..length).map(|_| inputs.index_below(WORDS)).collect();
        words[1] = NO_ROW;
        words[length * 4 / 5] = NO_ROW;
        table.train(SkipgramRound { words: &words, window, negative, seed: length as u32, learning_rate: 0.02 })?;
    }
    Ok(vec![(table.vectors - before)?])
}

fn lstm(ops: &Ops, inputs: &mut Inputs) -> Result<Vec<Tensor>> {
    let mut outputs = Vec::new();
    // The CUDA kernels divide their work differently for each of these sizes, and the last is too large for them.
    let cases: [(&[usize], usize); 5] = [
        (&[0, 1], 1),
        (&[0, 57, 69, 81, 86, 88, 89, 90], 19),
        (&[0, 9, 13, 14], 131),
        (&[0, 4, 7], 512),
        (&[0, 3, 5], 515),
    ];
    for (starts, units) in cases {
        let tokens = starts[starts.len() - 1];
        let w = (inputs.matrix(units, 4 * units)? / (units as f64).sqrt())?;
        let token_rows: Vec<u32> = (0..tokens).map(|_| inputs.index_below(11)).collect();
        for sequences in [false, true].map(|reverse| Sequences { starts, reverse }) {
            let (hidden, cache) = ops.lstm(&inputs.matrix(11, 4 * units)?, &token_rows, &w, sequences, true)?;
            let cache = cache.expect("a training pass has a cache");
            outputs.extend([hidden, ops.lstm_backward(cache, &w, sequences, &inputs.matrix(tokens, units)?)?]);
        }
    }
    Ok(outputs)
}

/// For each of four updates, the rows that it changes in a matrix of nine rows. `None` means all.
const UPDATES: [Option<&[u32]>; 4] = [Some(&[8, 0, 3]), None, Some(&[3]), Some(&[1, 8, 2, 7])];

fn optimisers(ops: &Ops, inputs: &mut Inputs) -> Result<Vec<Tensor>> {
    let rates = [(Optimiser::Adam, 1.0), (Optimiser::Sgd, 1.0), (Optimiser::Adagrad, 0.7), (Optimiser::Adadelta, 99.0)];
    let matrices = rates.map(|(optimiser, _)| Optimised::new(inputs.matrix(9, 301)?, optimiser));
    let matrices = matrices.into_iter().collect::<Result<Vec<_>>>()?;
    for (rows, number) in UPDATES.into_iter().zip(1..) {
        let gradient = &inputs.matrix(rows.map_or(9, <[u32]>::len), 301)?;
        let updates = matrices.iter().zip(rates).map(|(weights, (_, learning_rate))| {
            let step = Step { learning_rate, number, gradient_scale: 1.0 / number as f32, weight_decay: 0.003 };
            Update { weights, step, gradient, rows }
        });
        ops.update(&Vec::from_iter(updates))?;
    }
    Ok(matrices.into_iter().map(|weights| weights.value).collect())
}

fn window_loss(ops: &Ops, inputs: &mut Inputs) -> Result<Vec<Tensor>> {
    let mut outputs = Vec::new();
    for (size, units) in [(1, 8), (3, 24), (5, 72)] {
        let tokens = (0..TOKENS + size).map(|_| inputs.index_below(13)).collect();
        let windows =
            (0..TOKENS).map(|start| (start, inputs.index_below(13), if start % 3 == 0 { -1.0 } else { 1.0 })).collect();
        let projected = inputs.matrix(13, size * units)?;
        let head = inputs.matrix(3, units)?;
        let [loss, d_projected, d_head] =
            ops.window_loss(&Windows { size, tokens, windows }, &projected, &head, 0.3)?;
        outputs.extend([loss.sum_all()?, d_projected, d_head]);
    }
    Ok(outputs)
}

fn norms(ops: &Ops, inputs: &mut Inputs) -> Result<Vec<Tensor>> {
    let x = inputs.matrix(TOKENS, 67)?;
    let scale = inputs.matrix(1, 67)?;
    let shift = inputs.matrix(1, 67)?;
    let mut outputs = ops.layer_norm_backward([&x, &scale, &shift], 1e-5, &inputs.matrix(TOKENS, 67)?)?.to_vec();
    outputs.push(ops.tensor(vec![ops.clipping_factor(&Vec::from_iter(&outputs), 1.0)?], 1)?);
    outputs.push(ops.layer_norm(&x, &scale, &shift, 1e-5)?);
    Ok(outputs)
}

fn attention(ops: &Ops, inputs: &mut Inputs) -> Result<Vec<Tensor>> {
    let mut outputs = Vec::new();
    // The last head is too large for the CUDA kernels.
    for (head_size, max_distance) in [(7, None), (7, Some(5)), (64, None), (65, None)] {
        let x = inputs.matrix(TOKENS, 3 * 3 * head_size)?;
        let dy = inputs.matrix(TOKENS, 3 * head_size)?;
        let settings = Attention { starts: &STARTS, heads: 3, max_distance, dropout: Some((0.2, 7)) };
        outputs.extend([ops.attention(&x, settings)?, ops.attention_backward(&x, settings, &dy)?]);
    }
    let rotary = Rotary { starts: &STARTS, heads: 3, base: 100.0, inverse: false };
    outputs.push(ops.rotate(inputs.matrix(TOKENS, 3 * 18)?, rotary)?);
    for (kind, offset_width) in [(RelativeScore::Bias, 3), (RelativeScore::Disentangled, 3 * 21)] {
        // There are more offsets than the longest text needs.
        let both = [&inputs.matrix(TOKENS, 3 * 21)?, &inputs.matrix(2 * 60 + 1, offset_width)?];
        let settings = Attention { starts: &STARTS, heads: 3, max_distance: None, dropout: Some((0.2, 7)) };
        outputs.push(ops.relative_attention(both, kind, settings)?);
        outputs.extend(ops.relative_attention_backward(both, kind, settings, &inputs.matrix(TOKENS, 21)?)?);
    }
    Ok(outputs)
}
