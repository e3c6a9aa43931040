//! The operations that an architecture's forward pass is written in. They find weights by name, in 32 or in 8 bits.

use sentsh_compute::int8::{Epilogue, Int8Linear};
use sentsh_compute::ops::{Binary, RelativeScore, Unary};
use sentsh_compute::tape::{Pooling, Tape, Value};
use sentsh_runtime::{Result, bail};

use super::architecture::Activation;
use super::transformer::{Head, Slot, Transformer};
use crate::neural::Batch;

/// Is given the name, the input and the output of a 32-bit linear layer.
pub type Observer<'a> = &'a mut dyn FnMut(&str, &Value, &Value) -> Result<()>;

/// One forward pass over a batch.
pub struct Pass<'a, 't> {
    pub tape: &'a mut Tape<'t>,
    transformer: &'a Transformer,
    batch: Batch,
    /// The dropout rate in training, if there is any.
    pub dropout: Option<f32>,
    /// The linear layers whose weights have 32 bits, but whose products are computed in 8. Only training has any.
    pub int8_products: &'a [String],
    pub observer: Option<Observer<'a>>,
}

impl<'a, 't> Pass<'a, 't> {
    /// Starts a pass over `texts`. The parameters of `tape` must be the transformer's weights.
    pub fn new(transformer: &'a Transformer, tape: &'a mut Tape<'t>, texts: &[&[u32]]) -> Self {
        Pass { tape, transformer, batch: Batch::new(texts), dropout: None, int8_products: &[], observer: None }
    }

    /// The pooled output of each of `layers`, which are counted from 1 and are in increasing order.
    pub fn pooled_layers(&mut self, layers: &[usize], pooling: Pooling) -> Result<Vec<Value>> {
        let architecture = &*self.transformer.architecture;
        let mut x = architecture.embed(self)?;
        let mut outputs = Vec::new();
        for layer in 0..layers.last().copied().unwrap_or(0) {
            x = architecture.layer(self, layer, x)?;
            if layers.contains(&(layer + 1)) {
                let tokens = architecture.finish(self, x.clone())?;
                outputs.push(self.tape.pool(tokens, &self.batch.starts, pooling)?);
            }
        }
        Ok(outputs)
    }

    /// The last layer's vector of each token.
    pub fn encode_tokens(&mut self) -> Result<Value> {
        let architecture = &*self.transformer.architecture;
        let mut x = architecture.embed(self)?;
        for layer in 0..architecture.shape().layers {
            x = architecture.layer(self, layer, x)?;
        }
        architecture.finish(self, x)
    }

    /// The pooled output of the last layer.
    pub fn pooled(&mut self, pooling: Pooling) -> Result<Value> {
        let tokens = self.encode_tokens()?;
        self.tape.pool(tokens, &self.batch.starts, pooling)
    }

    /// The logits of each text.
    pub fn logits(&mut self, pooling: Pooling) -> Result<Value> {
        let pooled = self.pooled(pooling)?;
        let transformer = self.transformer;
        match transformer.head {
            Some(Head::Linear { .. }) => self.linear(Head::LINEAR, pooled),
            Some(Head::Published { .. }) => transformer.architecture.classify(self, pooled),
            None => bail!("the output layer is missing"),
        }
    }

    /// The row of the table `name` for each token.
    pub fn token_embeddings(&mut self, name: &str) -> Result<Value> {
        let ids = &self.batch.distinct_ids;
        let distinct = match self.transformer.slot(name) {
            Slot::Int8Table(table) => {
                let rows = table.dequantise(ids.iter().map(|&id| id as usize));
                Value::constant(self.tape.ops().tensor(rows, table.shape().1)?)
            }
            slot => self.tape.embedding(slot.position(), ids.clone())?,
        };
        self.tape.select_rows(distinct, self.batch.token_rows.iter().map(|&row| row as usize))
    }

    /// The row of the table `name` for each token's position in its text.
    pub fn position_embeddings(&mut self, name: &str) -> Result<Value> {
        let table = self.tape.parameter(self.transformer.slot(name).position())?;
        self.tape.select_rows(table, self.batch.starts.windows(2).flat_map(|text| 0..text[1] - text[0]))
    }

    /// The row `find_row(offset)` of the table `name`, for each offset between a query and a key in this batch.
    pub fn offset_embeddings(&mut self, name: &str, find_row: impl Fn(isize) -> usize) -> Result<Value> {
        let table = self.tape.parameter(self.transformer.slot(name).position())?;
        let longest = self.batch.starts.windows(2).map(|text| text[1] - text[0]).max().unwrap_or(1) as isize;
        self.tape.select_rows(table, (1 - longest..longest).map(find_row))
    }

    /// The matrix and the bias of a 32-bit part.
    fn matrix_and_bias(&mut self, name: &str) -> Result<(Value, Value)> {
        let position = self.transformer.slot(name).position();
        Ok((self.tape.parameter(position)?, self.tape.parameter(position + 1)?))
    }

    pub fn norm(&mut self, name: &str, x: Value) -> Result<Value> {
        let (scale, shift) = self.matrix_and_bias(name)?;
        self.tape.layer_norm(x, &scale, &shift, self.transformer.shape().epsilon)
    }

    pub fn linear(&mut self, name: &str, x: Value) -> Result<Value> {
        if let Slot::Int8Linear(layer) = self.transformer.slot(name) {
            return self.int8_linear(layer, &x, Epilogue::None);
        }
        let (weight, bias) = self.matrix_and_bias(name)?;
        if self.int8_products.iter().any(|layer| layer == name) {
            return self.tape.int8_linear(x, &weight, &bias);
        }
        let y = self.tape.linear(x.clone(), &weight, Some(&bias))?;
        if let Some(observer) = &mut self.observer {
            observer(name, &x, &y)?;
        }
        Ok(y)
    }

    /// activation(linear(x)).
    pub fn linear_with_activation(&mut self, name: &str, x: Value, activation: Activation) -> Result<Value> {
        if let (Slot::Int8Linear(layer), Activation::Gelu) = (self.transformer.slot(name), activation) {
            return self.int8_linear(layer, &x, Epilogue::Gelu);
        }
        let y = self.linear(name, x)?;
        match activation {
            Activation::Gelu => self.tape.unary(Unary::Gelu, y),
            Activation::Relu => self.tape.unary(Unary::Relu, y),
            Activation::Tanh => self.tape.unary(Unary::Tanh, y),
            Activation::Silu => {
                let gate = self.tape.unary(Unary::Sigmoid, y.clone())?;
                self.tape.binary(Binary::Multiply, y, gate)
            }
        }
    }

    /// residual + dropout(linear(x)).
    pub fn linear_with_residual(&mut self, name: &str, x: Value, residual: &Value) -> Result<Value> {
        if let Slot::Int8Linear(layer) = self.transformer.slot(name) {
            let add = |residual: &[f32]| self.int8_linear(layer, &x, Epilogue::Add(residual));
            return self.tape.ops().with_values(&residual.tensor, add)?;
        }
        let y = self.linear(name, x)?;
        let y = self.dropout(y)?;
        self.tape.binary(Binary::Add, y, residual.clone())
    }

    fn int8_linear(&self, layer: &Int8Linear, x: &Value, epilogue: Epilogue) -> Result<Value> {
        let ops = self.tape.ops();
        let y = ops.with_values(&x.tensor, |x| layer.apply(x, epilogue))?;
        Ok(Value::constant(ops.tensor(y, layer.shape().1)?))
    }

    /// Self-attention. With `max_distance`, a token sees only the tokens that are at most so many positions away.
    pub fn attention(&mut self, qkv: Value, max_distance: Option<usize>) -> Result<Value> {
        let heads = self.transformer.shape().heads;
        self.tape.self_attention(qkv, self.batch.starts.clone(), heads, max_distance, self.dropout)
    }

    /// Self-attention with relative positions. `offsets` is derived from [`offset_embeddings`](Self::offset_embeddings).
    pub fn relative_attention(&mut self, qkv: Value, offsets: Value, kind: RelativeScore) -> Result<Value> {
        let heads = self.transformer.shape().heads;
        self.tape.relative_attention([qkv, offsets], kind, self.batch.starts.clone(), heads, self.dropout)
    }

    /// Applies rotary position embeddings to the input of attention.
    pub fn rotate(&mut self, qkv: Value, base: f32) -> Result<Value> {
        self.tape.rotate(qkv, self.batch.starts.clone(), self.transformer.shape().heads, base)
    }

    pub fn dropout(&mut self, x: Value) -> Result<Value> {
        match self.dropout {
            Some(rate) => self.tape.dropout(x, rate),
            None => Ok(x),
        }
    }
}
