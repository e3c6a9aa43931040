//! The settings that a result depends on: the seed, the device and the shard. They are passed to each call, in its
//! options, so one process can use several seeds or devices at the same time.

use std::str::FromStr;

use crate::{Error, Result, failure};

/// The seed that is used unless another is given.
pub const DEFAULT_SEED: u64 = 1;

/// What `--seed`, `--device` and `--shard` set.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RunSettings {
    /// The seed of all random choices.
    pub seed: u64,
    /// Where to compute.
    pub device: Device,
    /// The part of each table that this process runs, if several processes share the work.
    pub shard: Option<Shard>,
}

impl Default for RunSettings {
    fn default() -> Self {
        RunSettings { seed: DEFAULT_SEED, device: Device::default(), shard: None }
    }
}

/// Where to compute. A GPU is used only if it passes a check against the CPU.
///
/// `fused_kernels` says whether a GPU runs sentsh's own CUDA kernels instead of candle's operations. With `None`, it does
/// if they pass that check too.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Device {
    /// A GPU for transformers, if the build and the machine have one, and the CPU for everything else.
    Auto {
        /// Whether the GPU runs the fused kernels.
        fused_kernels: Option<bool>,
    },
    /// The CPU.
    Cpu,
    /// The CPU, with the same candle operations that a GPU runs. It is slow, and is meant for testing them.
    PortableCpu,
    /// An NVIDIA GPU.
    Cuda {
        /// The number of the GPU, from 0.
        ordinal: usize,
        /// Whether it runs the fused kernels.
        fused_kernels: Option<bool>,
    },
    /// An NVIDIA GPU that is used without a check. It is meant for testing that GPU.
    UncheckedCuda {
        /// The number of the GPU, from 0.
        ordinal: usize,
        /// Whether it runs the fused kernels.
        fused_kernels: bool,
    },
}

impl Default for Device {
    fn default() -> Self {
        Device::Auto { fused_kernels: None }
    }
}

impl Device {
    /// The same device, with the fused CUDA kernels turned on or off.
    pub fn with_fused_kernels(self, fused_kernels: Option<bool>) -> Device {
        match self {
            Device::Auto { .. } => Device::Auto { fused_kernels },
            Device::Cuda { ordinal, .. } => Device::Cuda { ordinal, fused_kernels },
            Device::Cpu | Device::PortableCpu | Device::UncheckedCuda { .. } => self,
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let cuda = |ordinal| Ok(Device::Cuda { ordinal, fused_kernels: None });
        match (text, text.strip_prefix("cuda:").map(str::parse)) {
            ("auto", _) => Ok(Device::default()),
            ("cpu", _) => Ok(Device::Cpu),
            ("cuda", _) => cuda(0),
            (_, Some(Ok(ordinal))) => cuda(ordinal),
            _ => Err(failure!("expected auto, cpu, cuda or cuda:N")),
        }
    }
}

/// One of several processes that divide a table's cells between them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shard {
    /// The number of this process, from 1.
    pub number: usize,
    /// How many processes there are.
    pub count: usize,
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.split_once('/').and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
        match numbers {
            Some((number, count)) if (1..=count).contains(&number) => Ok(Shard { number, count }),
            _ => Err(failure!("expected I/N with I from 1 to N, such as 2/3")),
        }
    }
}
