//! The layers that can follow the embedding.
//!
//! Each is a struct of settings, in its own file, that implements the `Module` trait and is listed in `register!`.

mod activations;
mod conv;
mod dense;
mod dropout;
mod lstm;
mod module;
mod pool;

use std::fmt;

pub(super) use activations::{Activations, Layout};
pub(super) use module::{Module, Parameter, Scope};
use sentsh_runtime::limits::MAX_WEIGHTS;
use sentsh_runtime::text::with_commas;
use sentsh_runtime::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::graph::{self, Rows, Shape};

/// Exports each of the given types, and defines [`AnyModule`] with a variant for each.
macro_rules! register {
    ($($file:ident::$name:ident,)*) => {
        $(pub use $file::$name;)*

        /// Any layer after the embedding. A saved classifier stores it under its type's name, in lower case.
        #[derive(Debug, Clone, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub enum AnyModule {
            $(#[doc = concat!("See [`", stringify!($name), "`].")] $name($name),)*
        }

        impl AnyModule {
            pub(super) fn module(&self) -> &dyn Module {
                match self {
                    $(AnyModule::$name(module) => module,)*
                }
            }
        }

        $(impl From<$name> for AnyModule {
            fn from(module: $name) -> Self {
                AnyModule::$name(module)
            }
        })*
    };
}

register! {
    conv::Conv,
    dense::Dense,
    dense::Output,
    dropout::Dropout,
    graph::Graph,
    lstm::Bilstm,
    lstm::Lstm,
    pool::Pool,
}

impl AnyModule {
    pub(super) fn is_built_in(&self) -> bool {
        !matches!(self, AnyModule::Graph(_))
    }
}

impl fmt::Display for AnyModule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.module().fmt(f)
    }
}

/// The shape of a layer's output. Fails unless the layer is valid, and can follow one whose output has the shape `input`.
pub(super) fn output_shape(layer: &AnyModule, input: Shape) -> Result<Shape> {
    let layer = layer.module();
    layer.check()?;
    ensure!(layer.required_input().is_none_or(|required| required == input), "{layer} was made for another input");
    ensure!(
        input.rows != Rows::Texts || layer.scope() == Scope::Row,
        "{layer} needs a vector for each word, so it must come before nn::pool"
    );
    let rows = if layer.scope() == Scope::Pooling { Rows::Texts } else { input.rows };
    Ok(Shape { rows, width: layer.output_width(input.width) })
}

/// The parameters of each layer, after an embedding of size `dim`. Fails unless the layers form a valid network.
pub(super) fn parameters(dim: usize, layers: &[AnyModule]) -> Result<Vec<Vec<Parameter>>> {
    let mut parameters = Vec::new();
    let mut shape = Shape { rows: Rows::Words, width: dim };
    for layer in layers {
        let output = output_shape(layer, shape)?;
        parameters.push(layer.module().parameters(shape.width));
        shape = output;
    }
    ensure!(
        shape.rows == Rows::Texts,
        "a network needs one vector for each text: add nn::pool(\"max\"), or \"last\", \"mean\" or \"attention\""
    );
    let count: usize = parameters.iter().flatten().map(Parameter::size).sum();
    ensure!(
        count <= MAX_WEIGHTS,
        "the layers have {} weights; the limit is {}",
        with_commas(count),
        with_commas(MAX_WEIGHTS)
    );
    Ok(parameters)
}
