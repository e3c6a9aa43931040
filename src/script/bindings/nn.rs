//! The layers of networks: the module `nn`.

use rhai::plugin::*;
use rhai::{Array, FnPtr, Map};
use sentsh_models::embedding::Vectors;
use sentsh_models::network::layers::{Bilstm, Conv, Dropout, Lstm, Pool};
use sentsh_models::network::{Activation, Layer};
use sentsh_runtime::Result;

use super::closure;
use crate::script::convert::{self, Outcome, argument, list};

/// Builds a layer, and adds the script position to any error. Rhai omits it for native functions in a module.
fn with_position(context: &NativeCallContext, build: impl FnOnce() -> Result<Layer>) -> Outcome<Layer> {
    build().map_err(|error| EvalAltResult::ErrorRuntime(error.to_string().into(), context.call_position()).into())
}

/// The array itself, or an array of this one value.
fn as_array(value: Dynamic) -> Dynamic {
    if value.is_array() { value } else { vec![value].into() }
}

#[export_module]
pub mod functions {
    #[rhai_fn(return_raw, volatile)]
    pub fn embed(context: NativeCallContext, vectors: Dynamic) -> Outcome<Layer> {
        embed_with(context, vectors, Map::new())
    }

    /// The embedding, which is the first layer. It starts from `vectors`. Give a number instead to start from random
    /// vectors of that size, or the name of a model2vec model, such as "minishlab/potion-base-8M", to start from its
    /// table and use its subword tokenizer.
    ///
    /// ```rhai
    /// nn::embed(50)
    /// ```
    #[rhai_fn(name = "embed", return_raw, volatile)]
    pub fn embed_with(context: NativeCallContext, vectors: Dynamic, options: Map) -> Outcome<Layer> {
        with_position(&context, || match vectors.flatten().try_cast_result::<Vectors>() {
            Ok(vectors) => Ok(Layer::embed(&vectors, convert::options(options)?)),
            Err(name) if name.is_string() => Layer::static_embed(&name.to_string(), convert::options(options)?),
            Err(dim) => Layer::random_embed(argument("vectors or their dimension", &dim)?, convert::options(options)?),
        })
    }

    #[rhai_fn(return_raw, volatile)]
    pub fn encoder(context: NativeCallContext, name: &str) -> Outcome<Layer> {
        encoder_with(context, name, Map::new())
    }

    /// A pretrained encoder, in place of the embedding. It gives a vector for each of its tokens, and any layer can follow
    /// it. `name` is as in `encoder`.
    ///
    /// ```rhai,no_run
    /// network([nn::encoder("sentence-transformers/all-MiniLM-L6-v2", #{ frozen_layers: 4 }), nn::bilstm(64), nn::pool("max")])
    /// ```
    #[rhai_fn(name = "encoder", return_raw, volatile)]
    pub fn encoder_with(context: NativeCallContext, name: &str, options: Map) -> Outcome<Layer> {
        with_position(&context, || Layer::encoder(name, convert::options(options)?))
    }

    /// Dropout: in training, sets each value to zero with probability `rate`.
    #[rhai_fn(return_raw)]
    pub fn dropout(context: NativeCallContext, rate: Dynamic) -> Outcome<Layer> {
        with_position(&context, || Layer::new(Dropout { rate: argument("rate", &rate)? }))
    }

    /// An LSTM that reads the text from its start.
    #[rhai_fn(return_raw)]
    pub fn lstm(context: NativeCallContext, units: Dynamic) -> Outcome<Layer> {
        with_position(&context, || Layer::new(Lstm { units: argument("units", &units)? }))
    }

    /// A bidirectional LSTM, with `units` in each direction.
    #[rhai_fn(return_raw)]
    pub fn bilstm(context: NativeCallContext, units: Dynamic) -> Outcome<Layer> {
        with_position(&context, || Layer::new(Bilstm { units: argument("units", &units)? }))
    }

    /// Convolutions over windows of `widths` words, with `filters` filters for each width, followed by a ReLU.
    ///
    /// ```rhai
    /// nn::conv([2, 3, 4], 100)
    /// ```
    #[rhai_fn(return_raw)]
    pub fn conv(context: NativeCallContext, widths: Dynamic, filters: Dynamic) -> Outcome<Layer> {
        let widths = as_array(widths);
        with_position(&context, || {
            Layer::new(Conv { widths: argument("widths", &widths)?, filters: argument("filters", &filters)? })
        })
    }

    /// Pools the vectors of a text's words into one: "last", "max", "mean" or "attention". An array of these concatenates
    /// their results. Every network needs a layer that pools.
    #[rhai_fn(return_raw)]
    pub fn pool(context: NativeCallContext, how: Dynamic) -> Outcome<Layer> {
        with_position(&context, || {
            if !how.is_array() {
                return Layer::new(argument::<Pool>("how", &how)?);
            }
            let branches = argument::<Vec<Pool>>("how", &how)?.into_iter().map(|pool| Ok(vec![Layer::new(pool)?]));
            Ok(Layer::parallel(branches.collect::<Result<_>>()?)?.named(&format!("nn::pool({how})")))
        })
    }

    #[rhai_fn(return_raw)]
    pub fn dense(context: NativeCallContext, units: Dynamic) -> Outcome<Layer> {
        dense_with(context, units, "relu")
    }

    /// A fully connected layer. Its `activation` is "relu", which is the default, "tanh", "sigmoid", "gelu" or "none".
    #[rhai_fn(name = "dense", return_raw)]
    pub fn dense_with(context: NativeCallContext, units: Dynamic, activation: &str) -> Outcome<Layer> {
        with_position(&context, || {
            Layer::dense(argument("units", &units)?, argument::<Activation>("activation", &activation.into())?)
        })
    }

    /// Gives each branch the same input, and concatenates their outputs. A branch is a layer or an array of layers. As the
    /// first layer of a network, each branch starts with an embedding of its own.
    ///
    /// ```rhai
    /// network([nn::embed(16), nn::parallel([[nn::conv(3, 8)], [nn::bilstm(8)]]), nn::pool("max")])
    /// ```
    #[rhai_fn(return_raw)]
    pub fn parallel(context: NativeCallContext, branches: Array) -> Outcome<Layer> {
        let branches = branches.into_iter().map(|branch| list("branches", branch));
        with_position(&context, || Layer::parallel(branches.collect::<Result<_>>()?))
    }

    /// A layer of your own. The closure is given the layer's input as a Symbol, and returns the output. It runs once,
    /// when `network` is called, and not in training.
    ///
    /// ```rhai
    /// let gated = nn::layer(|x| x.linear(64).tanh() * x.linear(64).sigmoid());
    /// network([nn::embed(32), gated, nn::pool("max")])
    /// ```
    pub fn layer(context: NativeCallContext, closure: FnPtr) -> Layer {
        closure::layer(&context, closure)
    }

    #[rhai_fn(return_raw)]
    pub fn recurrent(context: NativeCallContext, units: Dynamic, cell: FnPtr) -> Outcome<Layer> {
        recurrent_with(context, units, cell, Map::new())
    }

    /// A recurrent layer with a cell of your own. `cell` is given a word's vector and the state, which starts as zeros,
    /// and returns the next state. For several states, give an array of `units`: the cell then gets each state as an
    /// argument, and returns an array. The first state is the layer's output.
    ///
    /// ```rhai
    /// let elman = nn::recurrent(16, |x, h| concat([x, h]).linear(16).tanh(), #{ direction: "both" });
    /// network([nn::embed(32), elman, nn::pool("last")])
    /// ```
    #[rhai_fn(name = "recurrent", return_raw)]
    pub fn recurrent_with(context: NativeCallContext, units: Dynamic, cell: FnPtr, options: Map) -> Outcome<Layer> {
        with_position(&context, || {
            closure::recurrent(&context, argument("units", &as_array(units))?, cell, &convert::options(options)?)
        })
    }
}
