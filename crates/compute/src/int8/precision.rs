//! The option that chooses between 8 and 32 bits.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kernels::has_fast_kernel;

/// How many bits the large matrix products of a model have on the CPU.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// 8 bits wherever they are faster and hardly change the output.
    #[default]
    Auto,
    /// 32-bit floats.
    #[serde(rename = "float32")]
    F32,
    /// 8-bit integers, on any CPU.
    Int8,
}

impl Precision {
    /// Whether 8 bits are to be used on this CPU.
    pub fn allows_int8(self) -> bool {
        match self {
            Precision::Auto => has_fast_kernel(),
            Precision::F32 => false,
            Precision::Int8 => true,
        }
    }
}
