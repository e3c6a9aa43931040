//! A transformer's weights, by name, in memory and in classifier files.

use std::sync::Arc;

use indexmap::IndexMap;
use ndarray::Array2;
use sentsh_compute::int8::{Int8Linear, Int8Matrix, Precision};
use sentsh_compute::{Ops, Tensor};
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::limits::MAX_LABELS;
use sentsh_runtime::{Context, Result, cancel, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::architecture::{self, Architecture, Part, PartKind, Shape, TOKENS};

/// The layers that turn a pooled vector into logits.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Head {
    /// One linear layer, which the fine-tuned classifiers of formats 1 and 2 have.
    Linear { classes: usize },
    /// The architecture's own head, from a checkpoint that was published as a classifier.
    Published { classes: usize },
}

impl Head {
    /// The name of the linear head's weights.
    pub const LINEAR: &str = "head";

    pub fn classes(self) -> usize {
        let (Head::Linear { classes } | Head::Published { classes }) = self;
        classes
    }
}

/// The weights of one part.
#[derive(Clone)]
pub enum Weights {
    /// The tensors of [`Part::tensor_shapes`].
    Float(Vec<Tensor>),
    Int8Linear(Arc<Int8Linear>),
    Int8Table(Arc<Int8Matrix>),
}

/// Where a part's weights are.
#[derive(Clone)]
pub enum Slot {
    /// Its first tensor has this position in [`Transformer::weights`].
    Float(usize),
    Int8Linear(Arc<Int8Linear>),
    Int8Table(Arc<Int8Matrix>),
}

impl Slot {
    /// The position of a 32-bit part's first tensor.
    pub fn position(&self) -> usize {
        let Slot::Float(position) = self else { unreachable!("`build` checks which parts are quantised") };
        *position
    }
}

/// A transformer encoder with its weights.
#[derive(Clone)]
pub struct Transformer {
    pub ops: Ops,
    /// The content of `config.json`.
    config: Json,
    pub architecture: Arc<dyn Architecture>,
    pub head: Option<Head>,
    slots: IndexMap<String, Slot>,
    /// The 32-bit weights. They are the tape's parameters.
    pub weights: Vec<Tensor>,
}

impl Transformer {
    /// The transformer that `config` describes, with the weights that `weights_of` gives for each part.
    pub fn build(
        ops: &Ops,
        config: &Json,
        head: Option<Head>,
        mut weights_of: impl FnMut(&Part) -> Result<Weights>,
    ) -> Result<Transformer> {
        let architecture = architecture::configure(config)?;
        ensure!(head.is_none_or(|head| (1..=4 * MAX_LABELS).contains(&head.classes())), "there are too many labels");
        let mut slots = IndexMap::new();
        let mut weights = Vec::new();
        for part in parts(&*architecture, head) {
            cancel::check()?;
            let found = weights_of(&part)?;
            ensure!(found.fit(&part), "the shapes of the weights do not match the transformer");
            ensure!(
                !architecture.shape().is_static() || matches!(found, Weights::Float(_)),
                "static embeddings must have 32 bits"
            );
            let slot = match found {
                Weights::Float(tensors) => {
                    let position = weights.len();
                    weights.extend(tensors);
                    Slot::Float(position)
                }
                Weights::Int8Linear(layer) => Slot::Int8Linear(layer),
                Weights::Int8Table(table) => Slot::Int8Table(table),
            };
            slots.insert(part.name, slot);
        }
        Ok(Transformer { ops: ops.clone(), config: config.clone(), architecture, head, slots, weights })
    }

    /// The same transformer, with the weights that `weights_of` gives for each part.
    pub fn rebuild(&self, weights_of: impl FnMut(&Part) -> Result<Weights>) -> Result<Transformer> {
        Transformer::build(&self.ops, &self.config, self.head, weights_of)
    }

    pub fn shape(&self) -> Shape {
        self.architecture.shape()
    }

    /// Where the weights of one of the architecture's parts are.
    pub fn slot(&self, name: &str) -> &Slot {
        &self.slots[name]
    }

    /// The weights of one part. They share their memory with this transformer.
    pub fn weights_of(&self, part: &Part) -> Weights {
        match self.slot(&part.name) {
            Slot::Float(position) => Weights::Float(self.weights[*position..][..part.tensor_shapes().len()].to_vec()),
            Slot::Int8Linear(layer) => Weights::Int8Linear(layer.clone()),
            Slot::Int8Table(table) => Weights::Int8Table(table.clone()),
        }
    }

    /// `Int8` if any of its weights are quantised, and otherwise `F32`.
    pub fn precision(&self) -> Precision {
        if self.slots.values().all(|slot| matches!(slot, Slot::Float(_))) { Precision::F32 } else { Precision::Int8 }
    }

    /// The names of the linear layers that are in 8 bits.
    pub fn int8_layers(&self) -> Vec<String> {
        let layers = self.slots.iter().filter(|(_, slot)| matches!(slot, Slot::Int8Linear(_)));
        layers.map(|(name, _)| name.clone()).collect()
    }

    /// For each of the 32-bit weights, how many layers lie above it. The head and the last layer have none.
    pub fn layers_above_weights(&self) -> Vec<usize> {
        let layers = self.shape().layers;
        let mut counts = Vec::new();
        let mut above = layers;
        for part in parts(&*self.architecture, self.head) {
            above = part.layer().map_or(above, |layer| layers - 1 - layer);
            if matches!(self.slot(&part.name), Slot::Float(_)) {
                counts.extend(part.tensor_shapes().iter().map(|_| above));
            }
        }
        counts
    }

    /// The number of weights.
    pub fn parameters(&self) -> usize {
        let shapes = parts(&*self.architecture, self.head).into_iter().flat_map(|part| part.tensor_shapes());
        shapes.map(|(rows, columns)| rows * columns).sum()
    }

    /// The approximate number of tokens in an inference batch. A larger batch reads the weights less often and needs
    /// fewer GPU launches, and a smaller one stays in the CPU cache.
    pub fn batch_tokens(&self) -> usize {
        self.ops.get_batch_token_count(if self.precision() == Precision::Int8 { 192 } else { 512 })
    }

    /// A 32-bit copy on the device of `ops`.
    pub fn copy_to(&self, ops: &Ops) -> Result<Transformer> {
        Transformer::build(ops, &self.config, self.head, |part| self.copy_part(part, ops))
    }

    /// The same encoder without its head. They share their memory.
    pub fn without_head(&self) -> Result<Transformer> {
        Transformer::build(&self.ops, &self.config, None, |part| Ok(self.weights_of(part)))
    }

    /// The weights go through host memory, because GPU streams cannot share tensors.
    fn copy_part(&self, part: &Part, ops: &Ops) -> Result<Weights> {
        let values = match self.weights_of(part) {
            Weights::Float(tensors) => {
                tensors.iter().map(|tensor| self.ops.values(tensor)).collect::<Result<_, _>>()?
            }
            Weights::Int8Linear(layer) => <[Vec<f32>; 2]>::from(layer.dequantise()).into(),
            Weights::Int8Table(table) => vec![table.dequantise(0..part.shape.0)],
        };
        Weights::from_values(ops, part, values)
    }
}

fn parts(architecture: &dyn Architecture, head: Option<Head>) -> Vec<Part> {
    let mut parts = architecture.parts();
    match head {
        Some(Head::Linear { classes }) => {
            parts.push(Part::linear(Head::LINEAR, &[Head::LINEAR], (architecture.shape().width, classes), true));
        }
        Some(Head::Published { classes }) => parts.extend(architecture.classifier_parts(classes)),
        None => (),
    }
    parts
}

impl Weights {
    /// 32-bit weights, from the values of each of the part's tensors in row-major order.
    pub fn from_values(ops: &Ops, part: &Part, values: Vec<Vec<f32>>) -> Result<Weights> {
        let tensors = values.into_iter().map(|values| ops.tensor(values, part.shape.1));
        Ok(Weights::Float(tensors.collect::<Result<_, _>>()?))
    }

    fn from_matrices(matrices: impl IntoIterator<Item = Array2<f32>>) -> Result<Weights> {
        let mut tensors = Vec::new();
        for matrix in matrices {
            ensure!(!matrix.is_empty(), "a weight matrix is empty");
            let width = matrix.ncols();
            tensors.push(Ops::fused().tensor(matrix.into_raw_vec_and_offset().0, width)?);
        }
        Ok(Weights::Float(tensors))
    }

    /// Whether these can be the weights of `part`.
    fn fit(&self, part: &Part) -> bool {
        match self {
            Weights::Float(tensors) => tensors.iter().filter_map(|tensor| tensor.dims2().ok()).eq(part.tensor_shapes()),
            Weights::Int8Linear(layer) => matches!(part.kind, PartKind::Linear { .. }) && layer.shape() == part.shape,
            Weights::Int8Table(table) => part.name == TOKENS && table.shape() == part.shape,
        }
    }
}

impl Stored for Transformer {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Json> {
        let mut weights = Map::new();
        for part in parts(&*self.architecture, self.head) {
            let content = match self.slot(&part.name) {
                Slot::Float(position) => {
                    let mut matrices = Vec::new();
                    for tensor in &self.weights[*position..][..part.tensor_shapes().len()] {
                        matrices.push(writer.owned_matrix(self.ops.matrix(tensor)?));
                    }
                    json!({ "f32": matrices })
                }
                Slot::Int8Linear(layer) => json!({ "int8_linear": layer.store(writer)? }),
                Slot::Int8Table(table) => json!({ "int8_table": table.store(writer)? }),
            };
            weights.insert(part.name, content);
        }
        Ok(json!({ "config": self.config, "head": self.head, "precision": self.precision(), "weights": weights }))
    }

    fn restore(content: &Json, reader: &Reader) -> Result<Self> {
        if content.get("shape").is_some() {
            return restore_format_1(content, reader);
        }
        Transformer::build(&Ops::fused(), &content["config"], field(content, "head")?, |part| {
            let weights = &content["weights"][&part.name];
            if let Some(layer) = weights.get("int8_linear") {
                Ok(Weights::Int8Linear(Int8Linear::restore(layer, reader)?.into()))
            } else if let Some(table) = weights.get("int8_table") {
                Ok(Weights::Int8Table(Int8Matrix::restore(table, reader)?.into()))
            } else {
                Weights::from_matrices(Vec::<Array2<f32>>::restore(&weights["f32"], reader).context(&part.name)?)
            }
        })
    }
}

/// Format 1 has a list of matrices. If it is longer than BERT needs, it ends with a linear head.
fn restore_format_1(content: &Json, reader: &Reader) -> Result<Transformer> {
    let config = architecture::config_of_format_1(field(content, "shape")?);
    let matrices: Vec<Array2<f32>> = Vec::restore(&content["weights"], reader)?;
    let body: usize = architecture::configure(&config)?.parts().iter().map(|part| part.tensor_shapes().len()).sum();
    let head = matrices.get(body).map(|matrix| Head::Linear { classes: matrix.ncols() });
    let mut matrices = matrices.into_iter();
    Transformer::build(&Ops::fused(), &config, head, |part| {
        Weights::from_matrices(matrices.by_ref().take(part.tensor_shapes().len()))
    })
}
