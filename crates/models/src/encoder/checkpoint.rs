//! Reads a model's weights from safetensors or PyTorch files, which may be sharded.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use candle_core::safetensors::BufferedSafetensors;
use candle_core::{DType, Device, Tensor};
use safetensors::Dtype;
use sentsh_compute::Ops;
use sentsh_compute::matmul::transposed;
use sentsh_compute::simd::add_scaled;
use sentsh_runtime::digest::Hasher;
use sentsh_runtime::{Context, Result, ensure, failure, memory};
use serde_json::Value as Json;

use super::architecture::{self, Part, PartKind};
use super::pytorch::PytorchFile;
use super::static_table;
use super::transformer::{Head, Transformer, Weights};

/// In a model that was saved with a task head, the names of the other weights have a prefix.
const NAME_PREFIXES: [&str; 7] = ["", "bert.", "roberta.", "distilbert.", "model.", "mpnet.", "deberta."];

enum File {
    Safetensors(BufferedSafetensors),
    Pytorch(PytorchFile),
}

/// The content of a model's weight files.
pub struct Checkpoint {
    files: Vec<File>,
    /// For each tensor, the position of its file.
    locations: HashMap<String, usize>,
}

impl Checkpoint {
    /// Reads the files `names` in `folder`, and adds their content to `hasher`.
    pub fn open(folder: &Path, names: &[String], hasher: &mut Hasher) -> Result<Checkpoint> {
        let mut checkpoint = Checkpoint { files: Vec::new(), locations: HashMap::new() };
        for name in names {
            let path = folder.join(name);
            memory::check(name, &[path.metadata().context(name)?.len() as usize, 2])?;
            let bytes = fs::read(path).context(name)?;
            hasher.part(&bytes);
            let file = if name.ends_with(".safetensors") {
                BufferedSafetensors::new(bytes).map(File::Safetensors)
            } else {
                PytorchFile::new(bytes).map(File::Pytorch)
            };
            let file = file.map_err(|error| failure!("{name}: the file is damaged or incomplete ({error})"))?;
            let tensor_names: Vec<String> = match &file {
                File::Safetensors(file) => file.tensors().into_iter().map(|(name, _)| name).collect(),
                File::Pytorch(file) => file.names().cloned().collect(),
            };
            checkpoint.locations.extend(tensor_names.into_iter().map(|name| (name, checkpoint.files.len())));
            checkpoint.files.push(file);
        }
        Ok(checkpoint)
    }

    /// The transformer that `config` describes, on the CPU.
    pub fn transformer(&self, config: &Json, head: Option<Head>) -> Result<Transformer> {
        if architecture::configure(config)?.shape().is_static() {
            return static_table::read_table(self, config);
        }
        let ops = Ops::fused();
        Transformer::build(&ops, config, head, |part| Weights::from_values(&ops, part, self.part(part)?))
    }

    /// The values of each of the part's tensors.
    fn part(&self, part: &Part) -> Result<Vec<Vec<f32>>> {
        let (rows, width) = part.shape;
        Ok(match &part.kind {
            PartKind::Table { source, first_row, added } => {
                let mut table = self.values(&format!("{source}.weight"), &[first_row + rows, width])?;
                table.drain(..first_row * width);
                if let Some(added) = added {
                    let name = format!("{added}.weight");
                    let added = self
                        .values(&name, &[self.tensor(&name)?.dims().first().map_or(1, |&rows| rows.max(1)), width])?;
                    for row in table.chunks_exact_mut(width) {
                        add_scaled(row, 1.0, &added);
                    }
                }
                vec![table]
            }
            PartKind::Linear { sources, has_bias, piece, pieces } => {
                let outputs = width * pieces / sources.len();
                let mut weights = Vec::new();
                let mut biases = Vec::new();
                for source in sources {
                    weights.append(&mut self.values(&format!("{source}.weight"), &[outputs, rows])?);
                    biases.append(&mut self.bias(source, *has_bias, outputs)?);
                }
                let weights = &weights[piece * width * rows..][..width * rows];
                vec![transposed(weights, rows), biases[piece * width..][..width].to_vec()]
            }
            PartKind::Norm { source, has_bias } => {
                vec![self.values(&format!("{source}.weight"), &[width])?, self.bias(source, *has_bias, width)?]
            }
        })
    }

    /// The bias of the layer `source`, or zeros if it has none.
    pub fn bias(&self, source: &str, has_bias: bool, width: usize) -> Result<Vec<f32>> {
        if has_bias { self.values(&format!("{source}.bias"), &[width]) } else { Ok(vec![0.0; width]) }
    }

    pub fn has_tensor(&self, name: &str) -> bool {
        self.locations.contains_key(name)
    }

    /// The shape and the values of the tensor `name`, which may hold integers.
    pub fn read_numbers(&self, name: &str) -> Result<(Vec<usize>, Vec<f32>)> {
        // candle has no type for signed bytes.
        if let Some(File::Safetensors(file)) = self.locations.get(name).map(|&index| &self.files[index])
            && let Ok(view) = file.get(name)
            && view.dtype() == Dtype::I8
        {
            return Ok((view.shape().into(), view.data().iter().map(|byte| byte.cast_signed().into()).collect()));
        }
        let tensor = self.tensor(name)?;
        Ok((tensor.dims().into(), convert_to_floats(name, &tensor)?))
    }

    fn tensor(&self, name: &str) -> Result<Tensor> {
        // The first BERT models kept TensorFlow's names.
        let old = name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta");
        let mut names = NAME_PREFIXES.iter().flat_map(|prefix| [format!("{prefix}{name}"), format!("{prefix}{old}")]);
        let found = names.find_map(|name| self.locations.get_key_value(&name));
        let (found, &file) = found.ok_or_else(|| failure!("the checkpoint has no `{name}`"))?;
        let tensor = match &self.files[file] {
            File::Safetensors(file) => file.load(found, &Device::Cpu),
            File::Pytorch(file) => file.load(found),
        };
        tensor.map_err(|error| failure!("`{name}` cannot be read ({error})"))
    }

    /// The values of the floating-point tensor `name`, which must have this `shape`.
    pub fn values(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let tensor = self.tensor(name)?;
        let is_float = matches!(tensor.dtype(), DType::F16 | DType::BF16 | DType::F32 | DType::F64);
        ensure!(is_float, "`{name}` is quantised, which is not supported");
        ensure!(
            tensor.dims() == shape,
            "`{name}` has the shape {:?}, but the config asks for {shape:?}",
            tensor.dims()
        );
        convert_to_floats(name, &tensor)
    }
}

fn convert_to_floats(name: &str, tensor: &Tensor) -> Result<Vec<f32>> {
    let values = tensor.to_dtype(DType::F32).and_then(|it| it.flatten_all()?.to_vec1::<f32>());
    let values = values.map_err(|error| failure!("`{name}` cannot be read ({error})"))?;
    // Unlike `all`, this loop has no early exit, so the compiler can vectorise it.
    let all_finite = values.iter().fold(true, |all, value| all & value.is_finite());
    ensure!(all_finite, "`{name}` contains NaN or infinite values");
    Ok(values)
}
