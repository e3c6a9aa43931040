//! A safe function for each fused kernel. It checks every shape and index that the kernel relies on, then launches it.

mod attention;
mod elementwise;
mod loss;
mod lstm;
mod norm;
mod optimiser;
mod rows;
mod skipgram;
mod windows;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use candle_core::{DType, Device, Shape, Tensor};
use sentsh_runtime::failure;

use super::workspace::Workspace;
use super::{Grid, Stream};
use crate::Result;
use crate::int8::Precision;
use crate::ops::{Backend, LinearOps, Ops, RotaryOps};

#[cfg(any(feature = "cuda", test))]
pub(super) const SOURCES: [&str; 10] = [
    include_str!("prelude.cu"),
    include_str!("attention.cu"),
    include_str!("elementwise.cu"),
    include_str!("loss.cu"),
    include_str!("lstm.cu"),
    include_str!("norm.cu"),
    include_str!("optimiser.cu"),
    include_str!("rows.cu"),
    include_str!("skipgram.cu"),
    include_str!("windows.cu"),
];

const WARP: usize = 32;
const BLOCK_SIZE: usize = 256;
const MAX_BLOCK_SIZE: usize = 512;

/// The fused CUDA backend, which launches the kernels on one stream.
#[derive(Debug, Clone)]
pub struct Kernels {
    stream: Arc<Stream>,
    workspace: Option<Arc<Mutex<Workspace>>>,
    /// Whether matrix products use the tensor cores.
    tf32: bool,
}

/// A grid with at least `count` threads, in whole warps.
fn threads(count: usize) -> Grid {
    (count.div_ceil(BLOCK_SIZE), BLOCK_SIZE)
}

fn require(kernel: &str, valid: bool) -> Result<()> {
    if valid { Ok(()) } else { Err(failure!("the CUDA kernel {kernel} was given an invalid shape or index").into()) }
}

/// Whether `starts` divides `tokens` rows into texts, so that each row is in exactly one text.
fn divides_tokens(starts: &[usize], tokens: usize) -> bool {
    matches!(starts, [0, .., end] if *end == tokens) && starts.is_sorted()
}

/// Indices as 32-bit numbers.
fn narrowed(indices: impl IntoIterator<Item = usize>) -> Result<Vec<u32>> {
    indices.into_iter().map(|index| Ok(u32::try_from(index).map_err(candle_core::Error::wrap)?)).collect()
}

impl Kernels {
    pub fn new(stream: Arc<Stream>) -> Self {
        Kernels { stream, workspace: None, tf32: false }
    }

    fn workspace(&self) -> Option<MutexGuard<'_, Workspace>> {
        Some(self.workspace.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// A tensor for the output of a kernel. Its values are arbitrary, so the kernel must write all of them.
    fn output(&self, shape: impl Into<Shape>, dtype: DType) -> Result<Tensor> {
        let shape = shape.into();
        if let Some(mut workspace) = self.workspace()
            && let Some(tensor) = workspace.take(&shape, dtype)?
        {
            return Ok(tensor);
        }
        // SAFETY: the memory is on the GPU, where every bit pattern is a number that can be read.
        Ok(unsafe { Tensor::empty(shape, dtype, self.stream.device()) }?)
    }

    fn floats(&self, shape: impl Into<Shape>) -> Result<Tensor> {
        self.output(shape, DType::F32)
    }

    fn zeros(&self, shape: impl Into<Shape>, dtype: DType) -> Result<Tensor> {
        let tensor = self.output(shape, dtype)?;
        self.stream.clear(&tensor)?;
        Ok(tensor)
    }

    /// A copy of `list` on the device, which must not be changed.
    fn upload(&self, list: Vec<u32>) -> Result<Tensor> {
        if let Some(workspace) = self.workspace()
            && let Some((_, tensor)) = workspace.uploads.iter().find(|(earlier, _)| *earlier == list)
        {
            return Ok(tensor.clone());
        }
        let tensor = self.output(list.len(), DType::U32)?;
        self.stream.copy_from_host(&list, &tensor)?;
        if let Some(mut workspace) = self.workspace() {
            workspace.uploads.push((list, tensor.clone()));
        }
        Ok(tensor)
    }
}

impl Backend for Kernels {
    fn get_name(&self) -> &'static str {
        "fused, GPU"
    }

    fn get_device(&self) -> &Device {
        self.stream.device()
    }

    fn derive_with_precision(&self, precision: Precision, _: bool) -> Option<Ops> {
        Some(Ops::new(Kernels { tf32: precision != Precision::F32, ..self.clone() }))
    }

    fn derive_with_workspace(&self) -> Option<Ops> {
        Some(Ops::new(Kernels { workspace: Some(Arc::default()), ..self.clone() }))
    }

    fn start_step(&self) -> Result<()> {
        Ok(self.workspace().map_or(Ok(()), |mut workspace| workspace.reset(self.stream.device()))?)
    }

    fn values(&self, tensor: &Tensor) -> Result<Vec<f32>> {
        Ok(self.stream.copy_to_host(&tensor.contiguous()?)?)
    }
}

impl RotaryOps for Kernels {}

impl LinearOps for Kernels {
    fn transpose(&self, x: &Tensor) -> Result<Tensor> {
        let (rows, width) = x.dims2()?;
        let out = self.floats((width, rows))?;
        self.copy_matrix(x, 0, &x.t()?, &out, 0)?;
        Ok(out)
    }

    fn linear(&self, x: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let product = self.floats((x.dim(0)?, weight.dim(1)?))?;
        self.stream.multiply(x, weight, &product, self.tf32)?;
        if let Some(bias) = bias {
            self.combine_into("add", &product, bias, &product)?;
        }
        Ok(product)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::NO_ROW;

    #[test]
    fn the_kernels_have_the_same_constants_as_the_host() {
        let constants = [
            ("WARP", WARP),
            ("MAX_BLOCK_SIZE", MAX_BLOCK_SIZE),
            ("NO_ROW", NO_ROW as usize),
            ("TILE", attention::TILE),
            ("OWN_ROWS", attention::OWN_ROWS),
            ("MAX_HEAD_SIZE", Kernels::MAX_HEAD_SIZE),
            ("LSTM_TEXTS", lstm::TEXTS_PER_BLOCK),
            ("GRADIENTS_PER_BLOCK", optimiser::GRADIENTS_PER_BLOCK),
            ("MAX_WINDOW", skipgram::MAX_WINDOW),
            ("SKIPGRAM_WARPS", skipgram::WARPS_PER_BLOCK),
        ];
        for (name, value) in constants {
            assert!(SOURCES.concat().contains(&format!("#define {name} {value}\n")), "{name}");
        }
    }
}
