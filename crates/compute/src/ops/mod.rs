//! The operations that models are built from. They work on two-dimensional candle tensors.
//!
//! Each file has a trait with a few related operations. Its default methods are written in candle's own operations, so
//! they run on any device: that is the *portable* backend. The fused CPU backend overrides them in the same file, and the
//! fused CUDA backend in `cuda::kernels`.

pub(crate) mod attention;
mod autograd;
mod backend;
pub(crate) mod cell;
mod dropout;
pub(crate) mod elementwise;
pub mod functions;
mod host;
mod linear;
mod loss;
pub(crate) mod lstm;
mod norm;
pub(crate) mod optimiser;
mod rotary;
pub(crate) mod rows;
mod sequences;
pub(crate) mod skipgram;
mod windows;

pub use attention::{Attention, AttentionOps, RelativeScore};
pub use backend::{Backend, Ops};
use backend::{Cpu, Portable, build_indices, build_matrix};
pub use cell::{Cell, Instruction};
pub(crate) use dropout::threshold_and_scale;
pub use elementwise::ElementwiseOps;
pub use functions::{Binary, Unary};
pub use linear::LinearOps;
pub use loss::{LossOps, LossSum};
pub use lstm::{LstmCache, LstmOps};
pub use norm::NormOps;
pub use optimiser::{Optimised, Optimiser, OptimiserOps, Step, Update};
pub use rotary::{Rotary, RotaryOps};
pub use rows::{Axis, RowOps};
pub use sequences::Sequences;
pub use skipgram::{SkipgramOps, SkipgramRound, SkipgramTable};
pub use windows::{LANES, WindowOps, Windows};

/// An index that refers to no row. Candle reads such a row as zeros, and ignores writes to it.
pub(crate) const NO_ROW: u32 = u32::MAX;

#[cfg(test)]
mod tests;
