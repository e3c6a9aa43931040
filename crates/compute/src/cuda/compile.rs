//! Compiles the fused kernels to PTX. `.ci/compile_kernels.py` does the same with no GPU.

use candle_core::cuda::cudarc::nvrtc::{self, CompileError, CompileOptions, Ptx};
use sentsh_runtime::archive::StoredAsJson;
use sentsh_runtime::cache::Entry;
use serde::{Deserialize, Serialize};

use super::kernels::SOURCES;

#[derive(Serialize, Deserialize)]
struct Compiled(String);

impl StoredAsJson for Compiled {}

/// The names of all kernels.
pub fn kernel_names() -> impl Iterator<Item = &'static str> {
    let lines = SOURCES.iter().flat_map(|source| source.lines());
    lines.filter_map(|line| line.trim_start_matches("WIDE_").strip_prefix("KERNEL ")?.split('(').next())
}

/// All kernels for a compute capability such as 90. Compiling takes seconds, so the result is kept in the cache.
pub fn compile(capability: i32, driver_version: i32) -> Result<Ptx, String> {
    let entry = Entry::new("kernels", crate::SOURCE_HASH, &(capability, driver_version));
    if let Some(Compiled(ptx)) = entry.get() {
        return Ok(Ptx::from_src(ptx));
    }
    let options = vec![format!("--gpu-architecture=compute_{capability}")];
    let compiled = nvrtc::compile_ptx_with_opts(SOURCES.concat(), CompileOptions { options, ..Default::default() });
    let ptx = compiled.map_err(|error| match error {
        CompileError::CompileError { log, .. } => log.to_string_lossy().into_owned(),
        other => other.to_string(),
    })?;
    entry.put(&Compiled(ptx.to_src()));
    Ok(ptx)
}
