//! Opens a GPU, manages its streams, and queues kernels, matrix products and copies on them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use candle_core::cuda::cudarc::cublas::result::gemm_ex;
use candle_core::cuda::cudarc::cublas::sys::cublasComputeType_t::{CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32};
use candle_core::cuda::cudarc::cublas::sys::cublasGemmAlgo_t::CUBLAS_GEMM_DFALT;
use candle_core::cuda::cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use candle_core::cuda::cudarc::cublas::sys::cudaDataType::CUDA_R_32F;
use candle_core::cuda::cudarc::driver::sys::CUmemPool_attribute::{
    CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
};
use candle_core::cuda::cudarc::driver::{
    CudaContext, CudaFunction, CudaStream, DevicePtr, DriverError, LaunchConfig, PushKernelArg, result, sys,
};
use candle_core::cuda::{CudaDType, WrapErr};
use candle_core::{DType, Device, Storage, Tensor, bail};
use sentsh_runtime::{Result, ensure, failure, threads};

use super::compile::{compile, kernel_names};
use super::{Argument, Grid};

type Functions = HashMap<&'static str, CudaFunction>;

/// One GPU.
#[derive(Debug)]
pub struct Card {
    name: String,
    context: Arc<CudaContext>,
    streams: Mutex<Vec<Arc<Stream>>>,
    /// The compiled kernels. They are compiled at the first launch.
    functions: OnceLock<Result<Functions, String>>,
}

/// A queue of work that the GPU runs in order, whichever threads add to it. Different streams run concurrently.
///
/// Streams are not synchronised with each other, so a tensor must only be used with tensors of the same stream.
pub struct Stream {
    card: &'static Card,
    device: Device,
    queue: Arc<CudaStream>,
}

impl Card {
    pub fn open(ordinal: usize) -> Result<Card> {
        let unusable = |error: DriverError| failure!("there is no usable GPU (the driver says {:?})", error.0);
        let count = CudaContext::device_count().map_err(unusable)?;
        ensure!(ordinal < count as usize, "there is no usable GPU cuda:{ordinal} (found {count}, numbered from 0)");
        let context = CudaContext::new(ordinal).map_err(unusable)?;
        keep_freed_memory(&context).map_err(unusable)?;
        // cudarc's `load_function` needs the context to be bound to the calling thread, and does not bind it. candle calls
        // it for every operation, which can be the first CUDA call of a thread of the pool.
        for bound in rayon::broadcast(|_| context.bind_to_thread()) {
            bound.map_err(unusable)?;
        }
        Ok(Card {
            name: context.name().map_err(unusable)?,
            context,
            streams: Mutex::default(),
            functions: OnceLock::new(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the verdict of its check depends on: its model, and the CUDA version of its driver.
    pub fn identity(&self) -> String {
        format!("{}, driver {}", self.name, driver_version())
    }

    /// The bytes that this process can still allocate, including those that it has freed and that its pool keeps.
    pub fn free_memory(&self) -> Option<usize> {
        let (free, _) = self.context.mem_get_info().ok()?;
        Some(free + kept_memory(&self.context).unwrap_or(0))
    }

    /// Returns an idle stream, or creates one. There are at most two streams for each thread. If all are in use, which
    /// happens only when many classifiers are kept in memory, the stream with the fewest users is shared.
    pub fn stream(&'static self) -> crate::Result<Arc<Stream>> {
        // The caller may be a new thread, and its first CUDA call may be `load_function`.
        self.context
            .bind_to_thread()
            .map_err(|error| failure!("the GPU cannot be used (the driver says {:?})", error.0))?;
        let mut streams = self.streams.lock().unwrap_or_else(PoisonError::into_inner);
        let full = streams.len() >= 2 * threads::count();
        let least_used = streams.iter().min_by_key(|stream| Arc::strong_count(stream));
        if let Some(stream) = least_used.filter(|stream| full || Arc::strong_count(stream) == 1) {
            return Ok(stream.clone());
        }
        // `new_cuda` would use a different stream for each calling thread, so a run's parallel tasks would be unordered.
        let device = Device::new_cuda_with_stream(self.context.ordinal())?;
        let cuda = device.as_cuda_device()?;
        // SAFETY: events only synchronise uses of a tensor on different streams, and each tensor stays on one stream.
        unsafe { cuda.disable_event_tracking() };
        let stream = Arc::new(Stream { card: self, queue: cuda.cuda_stream(), device });
        streams.push(stream.clone());
        Ok(stream)
    }

    fn load(&self) -> Result<Functions, String> {
        let (major, minor) = self.context.compute_capability().map_err(|error| error.to_string())?;
        let ptx = compile(10 * major + minor, driver_version())?;
        let module = self.context.load_module(ptx).map_err(|error| error.to_string())?;
        kernel_names().map(|name| Ok((name, module.load_function(name).map_err(|error| error.to_string())?))).collect()
    }
}

/// The newest CUDA version that the driver supports.
fn driver_version() -> i32 {
    let mut version = 0;
    // SAFETY: the driver writes one integer. If it fails, the version stays 0.
    unsafe { sys::cuDriverGetVersion(&raw mut version) };
    version
}

/// By default the driver returns freed memory to the system at every synchronisation, that is, at every training step.
fn keep_freed_memory(context: &CudaContext) -> Result<(), DriverError> {
    if !context.has_async_alloc() {
        return Ok(());
    }
    let mut threshold = u64::MAX;
    // SAFETY: the device is open and has a pool, and this attribute's value is a u64, which is read during the call.
    unsafe {
        let pool = result::device::get_default_mem_pool(context.cu_device())?;
        result::mem_pool::set_attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, (&raw mut threshold).cast())
    }
}

/// The bytes that [`keep_freed_memory`] has kept from the system, and that are not in use.
fn kept_memory(context: &CudaContext) -> Result<usize, DriverError> {
    let read = |attribute| {
        let mut bytes = 0u64;
        // SAFETY: the device is open, and the value of both attributes is a u64, which is written during the call.
        unsafe {
            let pool = result::device::get_default_mem_pool(context.cu_device())?;
            result::mem_pool::get_attribute(pool, attribute, (&raw mut bytes).cast())?;
        }
        Ok::<_, DriverError>(bytes as usize)
    };
    Ok(read(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?.saturating_sub(read(CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?))
}

impl Stream {
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Queues the kernel `name`. Fails unless each tensor is contiguous, of its argument's type and on this stream.
    ///
    /// # Safety
    ///
    /// The arguments must match the kernel's signature, and must not make it access memory outside its tensors.
    pub(super) unsafe fn launch(&self, name: &str, grid: Grid, arguments: &[Argument]) -> crate::Result<()> {
        let function = match self.card.functions.get_or_init(|| self.card.load()) {
            Ok(functions) => &functions[name],
            Err(error) => {
                return Err(failure!("the fused kernels cannot be built for {}: {error}", self.card.name).into());
            }
        };
        if grid.0 == 0 {
            return Ok(());
        }
        // Each argument is passed as a u64. The driver reads only as many bytes as the parameter has: four for a float.
        let word = |argument: &Argument| match *argument {
            Argument::Floats(tensor) => self.address::<f32>(tensor),
            Argument::Indices(tensor) => self.address::<u32>(tensor),
            Argument::Fixed(tensor) => self.address::<i64>(tensor),
            Argument::Size(size) => Ok(size as u64),
            Argument::Float(value) => Ok(value.to_bits().into()),
        };
        let words = arguments.iter().map(word).collect::<candle_core::Result<Vec<u64>>>()?;
        let mut builder = self.queue.launch_builder(function);
        for word in &words {
            builder.arg(word);
        }
        let blocks = u32::try_from(grid.0).map_err(candle_core::Error::wrap)?;
        let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (grid.1 as u32, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: the caller guarantees valid arguments. Frees are queued on this stream too, so they follow the kernel.
        Ok(unsafe { builder.launch(config) }.w().map(drop)?)
    }

    /// Queues out = a · b in cuBLAS. Each operand must be contiguous, or the transpose of a contiguous matrix. With
    /// `tf32`, the tensor cores are used, which round the operands to 11 significant bits.
    pub(super) fn multiply(&self, a: &Tensor, b: &Tensor, out: &Tensor, tf32: bool) -> candle_core::Result<()> {
        let (rows, depth) = a.dims2()?;
        let columns = b.dim(1)?;
        if b.dims() != [depth, columns] || out.dims() != [rows, columns] {
            bail!("cannot multiply matrices of the shapes {:?} and {:?}", a.dims(), b.dims())
        }
        let int = |size: usize| i32::try_from(size).map_err(candle_core::Error::wrap);
        let operand = |x: &Tensor| {
            let (operation, stored) = if x.is_contiguous() { (CUBLAS_OP_N, x.clone()) } else { (CUBLAS_OP_T, x.t()?) };
            candle_core::Result::Ok((operation, self.address::<f32>(&stored)?, int(stored.dim(1)?)?))
        };
        let (a_operation, a_address, a_stride) = operand(a)?;
        let (b_operation, b_address, b_stride) = operand(b)?;
        let alpha = 1f32;
        let beta = 0f32;
        let cublas = self.device.as_cuda_device()?.cublas_handle();
        self.queue.context().bind_to_thread().w()?;
        // SAFETY: the shapes were checked, and all three matrices are on this stream. cuBLAS is column-major, so it is
        // asked for outᵀ = bᵀ · aᵀ.
        unsafe {
            gemm_ex(
                *cublas.handle(),
                b_operation,
                a_operation,
                int(columns)?,
                int(rows)?,
                int(depth)?,
                (&raw const alpha).cast(),
                b_address as *const _,
                CUDA_R_32F,
                b_stride,
                a_address as *const _,
                CUDA_R_32F,
                a_stride,
                (&raw const beta).cast(),
                self.address::<f32>(out)? as *mut _,
                CUDA_R_32F,
                int(columns)?,
                if tf32 { CUBLAS_COMPUTE_32F_FAST_TF32 } else { CUBLAS_COMPUTE_32F },
                CUBLAS_GEMM_DFALT,
            )
        }
        .w()
    }

    /// Queues a copy of `values` into a tensor of the same size.
    pub(super) fn copy_from_host(&self, values: &[u32], tensor: &Tensor) -> candle_core::Result<()> {
        assert_eq!(values.len(), tensor.elem_count());
        self.queue.context().bind_to_thread().w()?;
        // SAFETY: the sizes are equal. The driver has read ordinary host memory by the time that it returns.
        unsafe { result::memcpy_htod_async(self.address::<u32>(tensor)?, values, self.queue.cu_stream()) }.w()
    }

    /// Waits for the queue, and returns the values of a contiguous tensor. For a view, candle would copy all the memory
    /// that it is a part of.
    pub fn copy_to_host(&self, tensor: &Tensor) -> candle_core::Result<Vec<f32>> {
        let mut values = vec![0f32; tensor.elem_count()];
        // Waiting inside the copy would hold up the copies of other threads.
        self.queue.synchronize().w()?;
        // SAFETY: the sizes are equal. The driver has written ordinary host memory by the time that it returns.
        unsafe { result::memcpy_dtoh_async(&mut values, self.address::<f32>(tensor)?, self.queue.cu_stream()) }.w()?;
        Ok(values)
    }

    /// Queues setting all values of a contiguous tensor to zero.
    pub(super) fn clear(&self, tensor: &Tensor) -> candle_core::Result<()> {
        let address = match tensor.dtype() {
            DType::I64 => self.address::<i64>(tensor)?,
            _ => self.address::<f32>(tensor)?,
        };
        let bytes = tensor.elem_count() * tensor.dtype().size_in_bytes();
        self.queue.context().bind_to_thread().w()?;
        // SAFETY: these are exactly the tensor's bytes.
        unsafe { result::memset_d8_async(address, 0, bytes, self.queue.cu_stream()) }.w()
    }

    pub(super) fn address_of_floats(&self, tensor: &Tensor) -> candle_core::Result<u64> {
        self.address::<f32>(tensor)
    }

    /// The device address of a tensor. Fails unless it is contiguous, of type `T` and on this stream.
    fn address<T: CudaDType>(&self, tensor: &Tensor) -> candle_core::Result<u64> {
        let (storage, layout) = tensor.storage_and_layout();
        match (&*storage, layout.contiguous_offsets()) {
            (Storage::Cuda(storage), Some((start, _))) if tensor.device().same_device(&self.device) => {
                Ok(storage.as_cuda_slice::<T>()?.device_ptr(&self.queue).0 + (start * size_of::<T>()) as u64)
            }
            _ => bail!("a fused kernel needs contiguous tensors on the same stream"),
        }
    }
}

impl std::fmt::Debug for Stream {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.device.fmt(f)
    }
}
