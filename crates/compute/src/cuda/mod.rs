//! NVIDIA GPUs: the device, its streams, and the fused kernels. The kernels are CUDA C, compiled at run time by NVRTC.

#[cfg(feature = "cuda")]
mod compile;
#[cfg_attr(not(feature = "cuda"), path = "absent.rs")]
mod driver;
mod kernels;
mod workspace;

use candle_core::Tensor;
pub use driver::{Card, Stream};
pub use kernels::Kernels;

/// An argument of a kernel.
#[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "nothing is launched"))]
#[derive(Clone, Copy)]
enum Argument<'a> {
    /// A `float*`.
    Floats(&'a Tensor),
    /// A `u32*`.
    Indices(&'a Tensor),
    /// A `fixed*`, which is a tensor of `i64`.
    Fixed(&'a Tensor),
    /// A `size_t`.
    Size(usize),
    /// A `float`.
    Float(f32),
}

/// The number of blocks in a launch, and the number of threads in each block.
type Grid = (usize, usize);
