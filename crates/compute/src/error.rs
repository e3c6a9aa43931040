//! The errors of a backend.

use sentsh_runtime::failure;

/// Why an operation failed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(
        "the GPU is out of memory. Lower --threads, so that fewer runs share it. In a script, you can also lower `batch` \
         for a network, `max_tokens` for a transformer, or `dim` for word vectors"
    )]
    GpuOutOfMemory,
    #[error("the GPU's driver is older than the CUDA toolkit that built sentsh. Update the driver")]
    OutdatedDriver,
    #[error(transparent)]
    Other(#[from] sentsh_runtime::Error),
}

/// A `Result` whose error type is [`Error`] by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Error> for sentsh_runtime::Error {
    fn from(error: Error) -> Self {
        if let Error::Other(error) = error { error } else { failure!("{error}") }
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        match error {
            candle_core::Error::WithBacktrace { inner, .. } => (*inner).into(),
            #[cfg(feature = "cuda")]
            candle_core::Error::Cuda(cause) => classify_cuda_error(&*cause),
            other => failure!("{other}").into(),
        }
    }
}

#[cfg(feature = "cuda")]
fn classify_cuda_error(error: &(dyn std::error::Error + 'static)) -> Error {
    use candle_core::cuda::CudaError::{Cublas, Cuda, Load};
    use candle_core::cuda::cudarc::cublas::sys::cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED;
    use candle_core::cuda::cudarc::driver::sys::CUresult::{
        CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
    };

    match error.downcast_ref() {
        Some(Cuda(cuda) | Load { cuda, .. }) if cuda.0 == CUDA_ERROR_OUT_OF_MEMORY => Error::GpuOutOfMemory,
        Some(Cuda(cuda) | Load { cuda, .. }) if cuda.0 == CUDA_ERROR_UNSUPPORTED_PTX_VERSION => Error::OutdatedDriver,
        Some(Cublas(cublas)) if cublas.0 == CUBLAS_STATUS_ALLOC_FAILED => Error::GpuOutOfMemory,
        _ => failure!("{error}").into(),
    }
}
