//! A network in a classifier file.

use ndarray::Array2;
use sentsh_compute::device::{Hardware, Work};
use sentsh_compute::{Ops, Tensor};
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::{Device, Options, Result, ensure};
use serde_json::{Value, json};

use super::channels::Channels;
use super::input::Input;
use super::layers::{self, AnyModule};
use super::{Fitted, NetworkOptions};
use crate::encoder::EncoderLayer;

const MISMATCH: &str = "the shapes of the weights do not match the layers";

impl Fitted {
    pub fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        let (own, others) = self.weights.split_at(self.input.count_weights());
        let mut weights = Vec::new();
        let mut content = match &self.input {
            Input::Words { channels, frozen } => {
                for table in own {
                    weights.push(writer.owned_matrix(self.ops.matrix(table)?));
                }
                json!({ "words": channels.store(writer)?, "frozen": frozen })
            }
            Input::Encoder(encoder) => json!({ "encoder": encoder.store(writer)? }),
        };
        for (parameter, tensor) in self.parameters.iter().flatten().zip(others) {
            let stored = if parameter.is_stored_transposed() { &self.ops.transpose(tensor)? } else { tensor };
            weights.push(writer.owned_matrix(self.ops.matrix(stored)?));
        }
        content["stages"] = json!(self.layers);
        content["weights"] = weights.into();
        content["options"] = json!(self.options);
        Ok(content)
    }

    pub fn restore(content: &Value, reader: &Reader, device: Device) -> Result<Self> {
        let layers: Vec<AnyModule> = field(content, "stages")?;
        let mut matrices: Vec<Array2<f32>> = Vec::restore(&content["weights"], reader)?;
        let (ops, input, mut weights) = match Option::<EncoderLayer>::restore(&content["encoder"], reader)? {
            Some(encoder) => {
                let encoder = encoder.prepare_inference(encoder.get_weights(), device)?;
                (encoder.get_ops().clone(), Input::Encoder(encoder.clone()), encoder.get_weights().to_vec())
            }
            None => restore_embeddings(content, reader, &mut matrices, device.ops(Work::Light)?)?,
        };
        let parameters = layers::parameters(input.get_shape(&weights), &layers)?;
        ensure!(matrices.len() == parameters.iter().flatten().count(), "{MISMATCH}");
        for (parameter, stored) in parameters.iter().flatten().zip(matrices) {
            let matrix = if parameter.is_stored_transposed() { stored.reversed_axes() } else { stored };
            ensure!(matrix.dim() == parameter.shape(), "{MISMATCH}");
            weights.push(upload_matrix(&ops, &matrix)?);
        }
        // Formats 1 and 2 have no options.
        let options = field::<Option<NetworkOptions>>(content, "options")?.unwrap_or_default();
        options.check()?;
        Ok(Fitted { device, ops, input, layers, parameters, weights, options })
    }
}

/// Reads the vocabularies, and takes their tables from the start of `matrices`.
fn restore_embeddings(
    content: &Value,
    reader: &Reader,
    matrices: &mut Vec<Array2<f32>>,
    ops: Ops,
) -> Result<(Ops, Input, Vec<Tensor>)> {
    let channels = Channels::restore(&content["words"], reader)?;
    let tables = matrices.get(..channels.len()).unwrap_or_default();
    ensure!(
        !tables.is_empty() && channels.0.iter().zip(tables).all(|(channel, table)| channel.matches_table(table.dim())),
        "the shape of the embedding table does not match the vocabulary"
    );
    let weights = matrices.drain(..channels.len()).map(|table| upload_matrix(&ops, &table)).collect::<Result<_>>()?;
    let mut frozen = field::<Option<Vec<bool>>>(content, "frozen")?.unwrap_or_default();
    frozen.resize(channels.len(), false);
    Ok((ops, Input::Words { channels: channels.into(), frozen }, weights))
}

fn upload_matrix(ops: &Ops, matrix: &Array2<f32>) -> Result<Tensor> {
    Ok(ops.tensor(matrix.iter().copied().collect(), matrix.ncols())?)
}
