//! [`Backend`], its two implementations that need no CUDA, and [`Ops`], which holds any of them.

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;

use candle_core::{Device, Tensor};
use ndarray::Array2;
use sentsh_runtime::threads;

use super::{
    AttentionOps, ElementwiseOps, LinearOps, LossOps, LstmOps, NormOps, OptimiserOps, RotaryOps, RowOps, SkipgramOps,
    WindowOps, host,
};
use crate::Result;
use crate::int8::Precision;

/// The steps that [`Backend::run_steps`] runs.
type Steps<'a> = &'a mut (dyn FnMut() -> sentsh_runtime::Result<()> + Send);

/// A device, with an implementation of every operation.
pub trait Backend:
    AttentionOps
    + ElementwiseOps
    + LinearOps
    + LossOps
    + LstmOps
    + NormOps
    + OptimiserOps
    + RotaryOps
    + RowOps
    + SkipgramOps
    + WindowOps
    + Debug
    + Send
    + Sync
{
    /// Its name, with the kind of device.
    fn get_name(&self) -> &'static str;

    /// The device that holds its tensors.
    fn get_device(&self) -> &Device;

    /// Whether its operations are loops over ordinary memory. They can then overwrite their input and compute in 8 bits,
    /// and code that holds a slice gains nothing from a tensor.
    fn uses_host_memory(&self) -> bool {
        false
    }

    /// The number of tokens in an inference batch, if `cached_token_count` tokens fit in the cache of a CPU core.
    fn get_batch_token_count(&self, cached_token_count: usize) -> usize {
        16 * cached_token_count
    }

    /// A backend that trains with `precision`, if that makes a difference. It uses 8 bits only if `allows_int8` is true.
    fn derive_with_precision(&self, _precision: Precision, _allows_int8: bool) -> Option<Ops> {
        None
    }

    /// A backend whose outputs are valid until the next [`start_step`](Self::start_step), if it can reuse their memory.
    fn derive_with_workspace(&self) -> Option<Ops> {
        None
    }

    /// Lets operations reuse the memory of the previous step: see [`Ops::for_steps`].
    fn start_step(&self) -> Result<()> {
        Ok(())
    }

    /// Runs some training steps. A GPU takes its work from one queue, so more threads would only wait for each other.
    fn run_steps(&self, steps: Steps) -> sentsh_runtime::Result<()> {
        threads::serially(steps)
    }

    /// A copy of a tensor's values in row-major order.
    fn values(&self, tensor: &Tensor) -> Result<Vec<f32>> {
        Ok(tensor.flatten_all()?.to_vec1()?)
    }
}

/// The fused CPU backend.
#[derive(Debug, Default)]
pub(super) struct Cpu {
    /// Whether large matrix products are computed in 8 bits.
    pub int8_products: bool,
}

impl Backend for Cpu {
    fn get_name(&self) -> &'static str {
        "fused, CPU"
    }

    fn get_device(&self) -> &Device {
        &Device::Cpu
    }

    fn uses_host_memory(&self) -> bool {
        true
    }

    fn get_batch_token_count(&self, cached_token_count: usize) -> usize {
        cached_token_count
    }

    fn derive_with_precision(&self, precision: Precision, allows_int8: bool) -> Option<Ops> {
        Some(Ops::new(Cpu { int8_products: allows_int8 && precision.allows_int8() }))
    }

    fn run_steps(&self, steps: Steps) -> sentsh_runtime::Result<()> {
        threads::in_pool(steps)
    }
}

/// The portable backend.
#[derive(Debug)]
pub(super) struct Portable {
    device: Device,
    /// On a GPU, the stream of `device`. It counts as in use while this reference exists.
    _stream: Option<Arc<dyn Debug + Send + Sync>>,
}

impl Backend for Portable {
    fn get_name(&self) -> &'static str {
        if self.device.is_cpu() { "portable, CPU" } else { "portable, GPU" }
    }

    fn get_device(&self) -> &Device {
        &self.device
    }
}

/// A shared backend.
#[derive(Debug, Clone)]
pub struct Ops(Arc<dyn Backend>);

impl Deref for Ops {
    type Target = dyn Backend;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Ops {
    pub(crate) fn new(backend: impl Backend + 'static) -> Self {
        Ops(Arc::new(backend))
    }

    /// The fused CPU backend.
    pub fn fused() -> Self {
        Ops::new(Cpu::default())
    }

    /// The portable backend, on the CPU.
    pub fn portable() -> Self {
        Ops::new(Portable { device: Device::Cpu, _stream: None })
    }

    pub(crate) fn portable_on_stream(device: Device, stream: Arc<dyn Debug + Send + Sync>) -> Self {
        Ops::new(Portable { device, _stream: Some(stream) })
    }

    /// The same backend, with this precision for its large matrix products. In 8 bits, a row of a product depends on the
    /// size of its batch, so this is for training only.
    pub fn with_precision(&self, precision: Precision, allows_int8: bool) -> Self {
        self.derive_with_precision(precision, allows_int8).unwrap_or_else(|| self.clone())
    }

    /// The same backend, for the steps of one training run. A tensor that an operation returns may be overwritten after
    /// the next [`start_step`](Backend::start_step). This does not apply to those from [`tensor`](Self::tensor).
    pub fn for_steps(&self) -> Self {
        self.derive_with_workspace().unwrap_or_else(|| self.clone())
    }

    /// A tensor on this device, with `width` values in each row.
    pub fn tensor(&self, values: Vec<f32>, width: usize) -> Result<Tensor> {
        build_matrix(values, width, self.get_device())
    }

    /// Calls `visit` with a tensor's values in row-major order. The fused CPU backend does not copy them.
    pub fn with_values<R>(&self, tensor: &Tensor, visit: impl FnOnce(&[f32]) -> R) -> Result<R> {
        Ok(if self.uses_host_memory() { visit(&host::read(tensor)?) } else { visit(&self.values(tensor)?) })
    }

    /// A copy of a tensor as an ndarray matrix.
    pub fn matrix(&self, tensor: &Tensor) -> Result<Array2<f32>> {
        Ok(crate::matmul::into_matrix(tensor.dims2()?, self.values(tensor)?))
    }

    /// A copy of a tensor that shares no memory with it.
    pub fn copy(&self, tensor: &Tensor) -> Result<Tensor> {
        Ok(tensor.copy()?)
    }

    /// The values of a contiguous tensor, with `width` of them in each row. Nothing is copied.
    pub fn reshape(&self, tensor: &Tensor, width: usize) -> Result<Tensor> {
        Ok(tensor.reshape(((), width))?)
    }

    /// Overwrites the first rows of `target` with those of `source`.
    pub fn assign(&self, target: &Tensor, source: &Tensor) -> Result<()> {
        Ok(target.slice_set(source, 0, 0)?)
    }
}

pub(super) fn build_matrix(values: Vec<f32>, width: usize, device: &Device) -> Result<Tensor> {
    let height = values.len() / width;
    Ok(Tensor::from_vec(values, (height, width), device)?)
}

pub(super) fn build_indices(indices: impl IntoIterator<Item = u32>, device: &Device) -> Result<Tensor> {
    Ok(Tensor::from_iter(indices, device)?)
}
