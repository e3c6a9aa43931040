//! The memory of one training step, which the next step uses again.
//!
//! The driver takes the calls of all threads one at a time, and a small network's kernels take hardly longer than the
//! calls that launch them. So allocating and freeing each tensor would slow down all runs that share a GPU.

use std::collections::HashMap;

use candle_core::{DType, Device, Result, Shape, Tensor};

/// The most values of each type that a workspace holds. Tensors that do not fit are allocated in the ordinary way.
const MAX_VALUES: usize = 1 << 24;
/// Tensors start at multiples of this many values, because cuBLAS is faster with aligned matrices.
const ALIGNMENT: usize = 64;

/// Hands out parts of a few large tensors.
#[derive(Debug, Default)]
pub struct Workspace {
    regions: HashMap<DType, Region>,
    /// The lists that this step has copied to the device. Layers and the backward pass often need the same list again.
    pub uploads: Vec<(Vec<u32>, Tensor)>,
}

#[derive(Debug, Default)]
struct Region {
    memory: Option<Tensor>,
    /// How many values this step has asked for. It may be more than there are.
    wanted: usize,
}

impl Workspace {
    /// A tensor with arbitrary values, if there is room for it. It is valid until [`reset`](Self::reset).
    pub fn take(&mut self, shape: &Shape, dtype: DType) -> Result<Option<Tensor>> {
        let region = self.regions.entry(dtype).or_default();
        let start = region.wanted;
        region.wanted += shape.elem_count().next_multiple_of(ALIGNMENT);
        let Some(memory) = region.memory.as_ref().filter(|memory| region.wanted <= memory.elem_count()) else {
            return Ok(None);
        };
        memory.narrow(0, start, shape.elem_count())?.reshape(shape).map(Some)
    }

    /// Starts a new step, with more memory if the last one needed it.
    pub fn reset(&mut self, device: &Device) -> Result<()> {
        self.uploads.clear();
        for (&dtype, region) in &mut self.regions {
            let wanted = std::mem::take(&mut region.wanted);
            if wanted.min(MAX_VALUES) > region.memory.as_ref().map_or(0, Tensor::elem_count) {
                region.memory = Some(Tensor::zeros((2 * wanted).min(MAX_VALUES), dtype, device)?);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tensors_of_one_step_do_not_overlap_and_the_next_step_reuses_them() -> Result<()> {
        let mut workspace = Workspace::default();
        let mut step = |rows: usize| -> Result<Vec<Option<usize>>> {
            workspace.reset(&Device::Cpu)?;
            let start = |_| Ok(workspace.take(&(rows, 7).into(), DType::F32)?.map(|it| it.layout().start_offset()));
            (0..3).map(start).collect()
        };
        assert_eq!(step(10)?, [None; 3]);
        assert_eq!(step(10)?, [Some(0), Some(128), Some(256)]);
        assert_eq!(step(50)?, [Some(0), Some(384), None]);
        assert_eq!(step(50)?, [Some(0), Some(384), Some(768)]);
        Ok(())
    }
}
