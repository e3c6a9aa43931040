//! Numerical code: devices, their backends, kernels and automatic differentiation. All `unsafe` code is in this crate.

#![allow(unsafe_code)]

pub mod check;
pub mod cholesky;
mod cuda;
pub mod device;
mod error;
pub mod int8;
pub mod matmul;
pub mod ops;
pub mod sampling;
pub mod simd;
pub mod sparse;
pub mod tape;
mod tiles;

pub use candle_core::Tensor;
pub use error::{Error, Result};
pub use ops::Ops;
pub use sparse::Sparse;

/// The hash of the code of this crate and of the workspace crates that it depends on, for cache keys.
pub const SOURCE_HASH: &str = env!("SENTSH_SOURCE_HASH");
