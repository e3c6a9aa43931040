//! The `Dense` modules of sentence-transformers, which transform a pooled vector: y = activation(x · weight + bias).

use std::path::Path;

use ndarray::Array2;
use sentsh_compute::matmul::{flat, flat_mut, into_matrix, product, transposed};
use sentsh_compute::simd::tanh;
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::digest::Hasher;
use sentsh_runtime::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::checkpoint::Checkpoint;
use super::files;

#[derive(Deserialize)]
struct DenseConfig {
    in_features: usize,
    out_features: usize,
    bias: Option<bool>,
    activation_function: Option<String>,
    #[serde(default)]
    use_residual: bool,
    module_input_name: Option<String>,
    module_output_name: Option<String>,
}

#[derive(Debug)]
pub struct Dense {
    /// Inputs × outputs.
    weight: Array2<f32>,
    /// One row.
    bias: Array2<f32>,
    /// Otherwise it has no activation.
    has_tanh: bool,
}

impl Dense {
    /// The modules of the model in `directory`, in the order in which they are applied.
    pub fn read_all(directory: &Path) -> Result<Vec<Dense>> {
        let modules = files::list_dense_files(directory, |file| directory.join(file).is_file())?;
        modules.into_iter().map(|[config, weights]| Dense::read(directory, &config, weights)).collect()
    }

    fn read(directory: &Path, config_file: &str, weights_file: String) -> Result<Dense> {
        let config = DenseConfig::deserialize(files::json(directory, config_file)?).context(config_file)?;
        let has_tanh = match config.activation_function.as_deref().and_then(|name| name.rsplit('.').next()) {
            None | Some("Tanh") => true,
            Some("Identity") => false,
            Some(other) => bail!("{config_file}: `activation_function` must be Tanh or Identity, but is {other}"),
        };
        ensure!(!config.use_residual, "{config_file}: `use_residual` true is not supported");
        for name in [config.module_input_name, config.module_output_name].into_iter().flatten() {
            ensure!(name == "sentence_embedding", "{config_file}: a `Dense` module for `{name}` is not supported");
        }
        let DenseConfig { in_features, out_features, .. } = config;
        ensure!(in_features > 0 && out_features > 0, "{config_file}: `in_features` or `out_features` is 0");

        let checkpoint = Checkpoint::open(directory, std::slice::from_ref(&weights_file), &mut Hasher::default())?;
        let weight = checkpoint.values("linear.weight", &[out_features, in_features]).context(&weights_file)?;
        let bias = checkpoint.bias("linear", config.bias != Some(false), out_features).context(&weights_file)?;
        let weight = into_matrix((in_features, out_features), transposed(&weight, in_features));
        Ok(Dense { weight, bias: into_matrix((1, out_features), bias), has_tanh })
    }

    /// The numbers of inputs and outputs.
    pub fn get_shape(&self) -> (usize, usize) {
        self.weight.dim()
    }

    pub fn apply(&self, x: &Array2<f32>) -> Array2<f32> {
        let mut y = product(x.view(), self.weight.view()) + &self.bias;
        if self.has_tanh {
            flat_mut(&mut y).iter_mut().for_each(|value| *value = tanh(*value));
        }
        y
    }
}

/// A recipe identifies a module by the digest of its weights.
impl Serialize for Dense {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut hasher = Hasher::default();
        for matrix in [&self.weight, &self.bias] {
            hasher.part(bytemuck::cast_slice::<f32, u8>(flat(matrix)));
        }
        (hasher.finish(), self.has_tanh).serialize(serializer)
    }
}

impl Stored for Dense {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(json!({ "weight": self.weight.store(writer)?, "bias": self.bias.store(writer)?, "tanh": self.has_tanh }))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        let weight = reader.matrix(&content["weight"])?;
        let bias = reader.matrix(&content["bias"])?;
        ensure!(
            !weight.is_empty() && bias.dim() == (1, weight.ncols()),
            "a `Dense` module has a weight of shape {:?} and a bias of shape {:?}",
            weight.dim(),
            bias.dim()
        );
        Ok(Dense { weight, bias, has_tanh: field(content, "tanh")? })
    }
}
