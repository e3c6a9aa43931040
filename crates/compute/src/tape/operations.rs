//! The differentiable operations. Each computes its output with [`Ops`](crate::Ops) and records its backward
//! pass. In the comments and names here, x is the input, y is the output, and dx and dy are their gradients.

use std::sync::Arc;

use sentsh_runtime::{Result, ensure, threads};

use super::{Tape, Value, writable};
use crate::ops::{Attention, Binary, RelativeScore, Rotary, Unary};
use crate::{Sparse, int8};

impl Tape<'_> {
    /// x · weight + bias, where `weight` is inputs × outputs and `bias` is 1 × outputs.
    pub fn linear(&mut self, x: Value, weight: &Value, bias: Option<&Value>) -> Result<Value> {
        let y = self.ops().linear(&x.tensor, &weight.tensor, bias.map(|bias| &*bias.tensor))?;
        let mut inputs = vec![x.node, weight.node];
        inputs.extend(bias.map(|bias| bias.node));
        let weight = weight.tensor.clone();
        let has_bias = bias.is_some();
        Ok(self.record(y, &inputs, move |ops, dy| {
            let (dx, d_weight) = ops.linear_backward(&x.tensor, &weight, &dy)?;
            let mut gradients = vec![dx.into(), d_weight.into()];
            if has_bias {
                gradients.push(ops.sum_rows(&dy)?.into());
            }
            Ok(gradients)
        }))
    }

    /// [`linear`](Self::linear) for training on the CPU, with all three matrix products in 8 bits.
    pub fn int8_linear(&mut self, x: Value, weight: &Value, bias: &Value) -> Result<Value> {
        let ops = self.ops();
        let (inputs, outputs) = (weight.row_count(), weight.width());
        let bias_values = ops.values(&bias.tensor)?;
        let forward = |x: &[f32]| ops.with_values(&weight.tensor, |weight| int8::forward(x, weight, &bias_values));
        let Some((y, input)) = ops.with_values(&x.tensor, forward)?? else { return self.linear(x, weight, Some(bias)) };
        let nodes = [x.node, weight.node, bias.node];
        let weight = weight.tensor.clone();
        Ok(self.record(ops.tensor(y, outputs)?, &nodes, move |ops, dy| {
            let backward = |dy: &[f32]| ops.with_values(&weight, |weight| int8::backward(&input, weight, dy));
            let (gradients, d_bias) = threads::join(|| ops.with_values(&dy, backward), || ops.sum_rows(&dy));
            let (dx, d_weight) = gradients??;
            Ok(vec![ops.tensor(dx, inputs)?.into(), ops.tensor(d_weight, outputs)?.into(), d_bias?.into()])
        }))
    }

    /// `function` of each value of x.
    pub fn unary(&mut self, function: Unary, x: Value) -> Result<Value> {
        // Holding the input keeps the operation from overwriting it.
        let input = (function.is_derived_from_input() && x.requires_gradient()).then(|| x.tensor.clone());
        let y = Arc::new(self.ops().unary(function, writable(self.ops(), x.tensor)?)?);
        let saved = input.unwrap_or_else(|| y.clone());
        Ok(self.record(y, &[x.node], move |ops, dy| {
            Ok(vec![ops.unary_backward(function, &saved, writable(ops, dy)?)?.into()])
        }))
    }

    /// `function` of the matching values of two matrices of the same shape. In a sum, b may also be a single row.
    pub fn binary(&mut self, function: Binary, a: Value, b: Value) -> Result<Value> {
        let is_sum = function == Binary::Add;
        let is_broadcast = a.row_count() != b.row_count();
        ensure!(
            a.width() == b.width() && (!is_broadcast || is_sum && b.row_count() == 1),
            "cannot combine matrices of the shapes {:?} and {:?}",
            a.tensor.dims(),
            b.tensor.dims()
        );
        let needs_operands = !is_sum && (a.requires_gradient() || b.requires_gradient());
        let operands = needs_operands.then(|| [a.tensor.clone(), b.tensor.clone()]);
        let y = self.ops().binary(function, writable(self.ops(), a.tensor)?, &b.tensor)?;
        Ok(self.record(y, &[a.node, b.node], move |ops, dy| {
            Ok(match operands {
                Some([a, b]) => ops.binary_backward(function, &a, &b, &dy)?.map(Arc::new).into(),
                None if is_broadcast => vec![dy.clone(), ops.sum_rows(&dy)?.into()],
                None => vec![dy.clone(), dy],
            })
        }))
    }

    /// In training, sets each value to zero with probability `rate` and scales up the others. In inference, returns x.
    pub fn dropout(&mut self, x: Value, rate: f32) -> Result<Value> {
        let Some(seed) = self.dropout_seed() else { return Ok(x) };
        let y = self.ops().dropout(&x.tensor, rate, seed)?;
        Ok(self.record(y, &[x.node], move |ops, dy| Ok(vec![ops.dropout(&dy, rate, seed)?.into()])))
    }

    /// Layer normalisation of each row.
    pub fn layer_norm(&mut self, x: Value, scale: &Value, shift: &Value, epsilon: f32) -> Result<Value> {
        let y = self.ops().layer_norm(&x.tensor, &scale.tensor, &shift.tensor, epsilon)?;
        let inputs = [x.node, scale.node, shift.node];
        let scale = scale.tensor.clone();
        let shift = shift.tensor.clone();
        Ok(self.record(y, &inputs, move |ops, dy| {
            let gradients = ops.layer_norm_backward([&x.tensor, &scale, &shift], epsilon, &dy)?;
            Ok(gradients.map(Arc::new).into())
        }))
    }

    /// Multi-head self-attention within each text. Each row of `qkv` holds a token's queries, keys and values.
    /// `max_distance` makes it local. `dropout` is the dropout rate of the attention weights, if they have dropout.
    pub fn self_attention(
        &mut self,
        qkv: Value,
        starts: Arc<[usize]>,
        heads: usize,
        max_distance: Option<usize>,
        dropout: Option<f32>,
    ) -> Result<Value> {
        let dropout = dropout.and_then(|rate| Some((rate, self.dropout_seed()?)));
        let y = self.ops().attention(&qkv.tensor, Attention { starts: &starts, heads, max_distance, dropout })?;
        Ok(self.record(y, &[qkv.node], move |ops, dy| {
            let settings = Attention { starts: &starts, heads, max_distance, dropout };
            Ok(vec![ops.attention_backward(&qkv.tensor, settings, &dy)?.into()])
        }))
    }

    /// [`self_attention`](Self::self_attention) with relative positions. `offsets` has a row for each offset between a
    /// query and a key, from −m to m. No text may be longer than m + 1.
    pub fn relative_attention(
        &mut self,
        [qkv, offsets]: [Value; 2],
        kind: RelativeScore,
        starts: Arc<[usize]>,
        heads: usize,
        dropout: Option<f32>,
    ) -> Result<Value> {
        let dropout = dropout.and_then(|rate| Some((rate, self.dropout_seed()?)));
        let settings = Attention { starts: &starts, heads, max_distance: None, dropout };
        let y = self.ops().relative_attention([&qkv.tensor, &offsets.tensor], kind, settings)?;
        Ok(self.record(y, &[qkv.node, offsets.node], move |ops, dy| {
            let settings = Attention { starts: &starts, heads, max_distance: None, dropout };
            let gradients = ops.relative_attention_backward([&qkv.tensor, &offsets.tensor], kind, settings, &dy)?;
            Ok(gradients.map(Arc::new).into())
        }))
    }

    /// Applies rotary position embeddings with this `base` to the input of [`self_attention`](Self::self_attention).
    pub fn rotate(&mut self, qkv: Value, starts: Arc<[usize]>, heads: usize, base: f32) -> Result<Value> {
        let settings = Rotary { starts: &starts, heads, base, inverse: false };
        let y = self.ops().rotate(writable(self.ops(), qkv.tensor)?, settings)?;
        Ok(self.record(y, &[qkv.node], move |ops, dy| {
            let settings = Rotary { starts: &starts, heads, base, inverse: true };
            Ok(vec![ops.rotate(writable(ops, dy)?, settings)?.into()])
        }))
    }

    /// `sparse` · x: each output row is a weighted sum of rows of x.
    pub fn sparse_matmul(&mut self, sparse: Sparse, x: Value) -> Result<Value> {
        let width = x.width();
        self.sparse_matmul_reshaped(sparse, x, width)
    }

    /// Reshapes x to have one row for each column of `sparse`, multiplies, and reshapes the product to `output_width`
    /// columns. This sums parts of rows instead of whole rows.
    pub fn sparse_matmul_reshaped(&mut self, sparse: Sparse, x: Value, output_width: usize) -> Result<Value> {
        let ops = self.ops();
        let input_width = x.width();
        let part_width = x.tensor.elem_count() / sparse.columns;
        let y = ops.reshape(&ops.sparse_matmul(&sparse, &ops.reshape(&x.tensor, part_width)?)?, output_width)?;
        Ok(self.record(y, &[x.node], move |ops, dy| {
            let dx = ops.sparse_matmul(&sparse.transposed(), &ops.reshape(&dy, part_width)?)?;
            Ok(vec![ops.reshape(&dx, input_width)?.into()])
        }))
    }

    /// The given rows of x. A row may be selected more than once.
    pub fn select_rows(&mut self, x: Value, rows: impl IntoIterator<Item = usize>) -> Result<Value> {
        self.sparse_matmul(Sparse::one_hot(x.row_count(), rows), x)
    }
}
