//! [`Layer`], the value that a network is described with, and how a list of layers becomes a network.

use std::fmt;
use std::sync::Arc;

use sentsh_compute::ops::Unary;
use sentsh_runtime::limits::{MAX_DIM, MAX_LAYER_DEPTH, MAX_UNITS};
use sentsh_runtime::options::within;
use sentsh_runtime::text::excerpt;
use sentsh_runtime::{Context, Options, Result, bail, ensure};
use serde::Deserialize;

use super::embedding::{Embed, EmbedOptions};
use super::graph::{Direction, Graph, LinearMapOptions, RecurrentOptions, Rows, Symbol};
use super::input::InputRecipe;
use super::layers::{self, AnyModule, Dense};
use crate::embedding::Vectors;
use crate::encoder::{EncoderLayer, EncoderLayerOptions};

/// The most characters of a layer's name.
const MAX_NAME_LENGTH: usize = 200;

/// One layer of a network, with settings that have been checked.
#[derive(Clone)]
pub struct Layer {
    /// How a script would write it.
    name: String,
    kind: Kind,
}

type Function = dyn Fn(&Symbol) -> Result<Symbol> + Send + Sync;

#[derive(Clone)]
enum Kind {
    Embed(Embed),
    Encoder(Box<EncoderLayer>),
    Module(AnyModule),
    Function(Arc<Function>),
    /// `depth` counts how many such layers are inside each other.
    Parallel {
        branches: Arc<[Vec<Layer>]>,
        depth: usize,
    },
}

/// The activation function of a dense layer.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// max(0, x).
    Relu,
    /// The hyperbolic tangent.
    Tanh,
    /// 1 / (1 + e⁻ˣ).
    Sigmoid,
    /// x · Φ(x).
    Gelu,
    /// No function: the layer is linear.
    None,
}

impl Layer {
    /// An embedding that starts from pretrained `vectors`. A training word that has none gets a random vector.
    pub fn embed(vectors: &Vectors, options: EmbedOptions) -> Layer {
        Layer::of_embedding(Embed { vectors: Some(vectors.clone()), dim: vectors.dim(), options })
    }

    /// An embedding that starts from random vectors of size `dim`.
    pub fn random_embed(dim: usize, options: EmbedOptions) -> Result<Layer> {
        within("dim", dim, 1..=MAX_DIM)?;
        Ok(Layer::of_embedding(Embed { vectors: None, dim, options }))
    }

    fn of_embedding(embed: Embed) -> Layer {
        Layer { name: embed.to_string(), kind: Kind::Embed(embed) }
    }

    /// A pretrained encoder, from the directory `name` or from the Hugging Face hub. It must be the first layer.
    pub fn encoder(name: &str, options: EncoderLayerOptions) -> Result<Layer> {
        Ok(Layer::of_encoder(EncoderLayer::load(name, options)?))
    }

    /// An embedding that starts from the static embeddings `name`, such as a model2vec model, and uses their tokenizer.
    pub fn static_embed(name: &str, options: EmbedOptions) -> Result<Layer> {
        let layer = Layer::of_encoder(EncoderLayer::load_static(name, options.frozen)?);
        Ok(Layer { name: format!("nn::embed({name:?}{})", options.as_argument()), ..layer })
    }

    pub(super) fn of_encoder(encoder: EncoderLayer) -> Layer {
        Layer { name: encoder.to_string(), kind: Kind::Encoder(encoder.into()) }
    }

    /// Any of the built-in [`layers`], such as `Layer::new(layers::Dense { units: 50 })`.
    pub fn new(layer: impl Into<AnyModule>) -> Result<Layer> {
        let layer = layer.into();
        layer.module().check()?;
        Ok(Layer { name: layer.to_string(), kind: Kind::Module(layer) })
    }

    /// A layer of your own. `function` is called once for each place where a network uses the layer, when that network
    /// is built. It is given the layer's input, and returns its output.
    pub fn from_function(function: impl Fn(&Symbol) -> Result<Symbol> + Send + Sync + 'static) -> Layer {
        Layer { name: "nn::layer(..)".into(), kind: Kind::Function(Arc::new(function)) }
    }

    /// A recurrent layer of your own, whose states have the widths `units` and start as zeros. `cell` is given a word's
    /// vector and the states, and returns the next states. The first state is the output.
    pub fn recurrent(
        units: Vec<usize>,
        options: &RecurrentOptions,
        cell: impl Fn(&Symbol, &[Symbol]) -> Result<Vec<Symbol>> + Send + Sync + 'static,
    ) -> Result<Layer> {
        ensure!((1..=16).contains(&units.len()), "a cell needs 1 to 16 states");
        for &width in &units {
            within("units", width, 1..=MAX_UNITS)?;
        }
        let sizes = if let [only] = units[..] { only.to_string() } else { format!("{units:?}") };
        let name = format!("nn::recurrent({sizes}, ..{})", options.as_argument());
        let directions: &[bool] = match options.direction {
            Direction::Forward => &[false],
            Direction::Backward => &[true],
            Direction::Both => &[false, true],
        };
        let layer = Layer::from_function(move |x| {
            let outputs = directions.iter().map(|&reverse| x.recur(&units, reverse, &cell));
            Symbol::concat(&outputs.collect::<Result<Vec<_>>>()?)
        });
        Ok(layer.named(&name))
    }

    /// A linear layer followed by `activation`.
    pub fn dense(units: usize, activation: Activation) -> Result<Layer> {
        let with_relu = Layer::new(Dense { units })?;
        let function = match activation {
            Activation::Relu => return Ok(with_relu),
            Activation::Tanh => Some(Unary::Tanh),
            Activation::Sigmoid => Some(Unary::Sigmoid),
            Activation::Gelu => Some(Unary::Gelu),
            Activation::None => None,
        };
        let name = format!("nn::dense({units}, \"{activation:?}\")").to_lowercase();
        Ok(Layer::from_function(move |x| dense(x, units, function)).named(&name))
    }

    /// Gives each branch the same input, and concatenates their outputs. As a network's first layer, each branch starts
    /// with an embedding of its own.
    pub fn parallel(branches: Vec<Vec<Layer>>) -> Result<Layer> {
        ensure!(!branches.is_empty(), "nn::parallel needs at least one branch");
        let depth_of = |layer: &Layer| if let Kind::Parallel { depth, .. } = layer.kind { depth } else { 0 };
        let depth = 1 + branches.iter().flatten().map(depth_of).max().unwrap_or(0);
        ensure!(depth <= MAX_LAYER_DEPTH, "layers are nested more than {MAX_LAYER_DEPTH} deep");
        let names = branches.iter().map(|branch| Vec::from_iter(branch.iter().map(|layer| &*layer.name)).join(", "));
        let name = format!("nn::parallel([[{}]])", Vec::from_iter(names).join("], ["));
        Ok(Layer { name: excerpt(&name, MAX_NAME_LENGTH), kind: Kind::Parallel { branches: branches.into(), depth } })
    }

    /// The same layer under another name, which is shown when a network is printed.
    pub fn named(self, name: &str) -> Layer {
        Layer { name: excerpt(name, MAX_NAME_LENGTH), ..self }
    }
}

fn dense(x: &Symbol, units: usize, function: Option<Unary>) -> Result<Symbol> {
    let y = x.linear(units, &LinearMapOptions::default())?;
    function.map_or(Ok(y.clone()), |function| y.map(function))
}

impl Symbol {
    /// Passes this value through `layers`, which get new weights.
    pub fn apply(&self, layers: &[Layer]) -> Result<Symbol> {
        layers.iter().try_fold(self.clone(), |x, layer| match &layer.kind {
            Kind::Embed(_) => bail!("{MISPLACED_EMBEDDING}"),
            Kind::Encoder(_) => bail!("{MISPLACED_ENCODER}"),
            Kind::Module(AnyModule::Dense(layer)) => dense(&x, layer.units, Some(Unary::Relu)),
            Kind::Module(AnyModule::Dropout(layer)) => x.dropout(layer.rate),
            Kind::Module(layer) => x.built_in(layer.clone()),
            Kind::Function(function) => x.nested(|| function(&x)),
            Kind::Parallel { branches, .. } => {
                x.nested(|| join_branches(branches.iter().map(|branch| x.apply(branch))))
            }
        })
    }
}

const MISPLACED_ENCODER: &str = "nn::encoder must be the first layer of a network, and so must nn::embed(name)";
const MISPLACED_EMBEDDING: &str =
    "nn::embed must be the first layer of a network, or start every branch of an nn::parallel that is the first layer";

/// Concatenates the outputs of branches. Repeating a pooled one for each word would hide a forgotten pooling layer.
fn join_branches(outputs: impl Iterator<Item = Result<Symbol>>) -> Result<Symbol> {
    let outputs = outputs.collect::<Result<Vec<_>>>()?;
    let pooled = outputs.iter().filter(|output| output.shape.rows == Rows::Texts).count();
    ensure!(pooled == 0 || pooled == outputs.len(), "either all branches of nn::parallel must pool, or none of them");
    Symbol::concat(&outputs)
}

/// The input of a network, and the modules that follow it.
pub(super) fn assemble(layers: Vec<Layer>) -> Result<(InputRecipe, Vec<AnyModule>)> {
    let mut layers = layers.into_iter().zip(1..);
    let (input, branches) = split_input(layers.next().map(|(first, _)| first))?;
    let mut shape = input.get_shape();
    let mut modules = Vec::new();
    for (layer, number) in branches.map(|layer| (layer, 1)).into_iter().chain(layers) {
        let module = match &layer.kind {
            Kind::Embed(_) => bail!("{MISPLACED_EMBEDDING}"),
            Kind::Encoder(_) => bail!("{MISPLACED_ENCODER}"),
            Kind::Module(module) => module.clone(),
            Kind::Function(_) | Kind::Parallel { .. } => {
                let graph = Graph::trace(layer.name.clone(), shape, |x| x.apply(std::slice::from_ref(&layer)));
                graph.context(format_args!("layer {number}, {}", excerpt(&layer.name, 60)))?.into()
            }
        };
        shape = layers::output_shape(&module, shape)?;
        modules.push(module);
    }
    Ok((input, modules))
}

/// The input in a network's first layer. If that has branches, the second result is what remains of them.
fn split_input(first: Option<Layer>) -> Result<(InputRecipe, Option<Layer>)> {
    let (name, branches) = match first {
        Some(Layer { kind: Kind::Embed(embed), .. }) => return Ok((InputRecipe::Embeddings(vec![embed]), None)),
        Some(Layer { kind: Kind::Encoder(encoder), .. }) => return Ok((InputRecipe::Encoder(*encoder), None)),
        Some(Layer { name, kind: Kind::Parallel { branches, .. } }) => (name, branches),
        _ => bail!("a network starts with nn::embed(vectors) or nn::encoder(name)"),
    };
    let mut embeddings = Vec::new();
    let mut remaining = Vec::new();
    let mut start = 0;
    for branch in branches.iter() {
        let [Layer { kind: Kind::Embed(embed), .. }, rest @ ..] = &branch[..] else {
            bail!("if a network starts with nn::parallel, every branch must start with nn::embed(vectors)")
        };
        let end = start + embed.dim;
        remaining.push([&[Layer::from_function(move |x| x.slice(start, end))], rest].concat());
        embeddings.push(embed.clone());
        start = end;
    }
    let rest = Layer::parallel(remaining)?.named(&name);
    Ok((InputRecipe::Embeddings(embeddings), Some(rest)))
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Layer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
