//! Launches the kernel of `loss.cu`.

use candle_core::Tensor;

use super::{Kernels, MAX_BLOCK_SIZE, require};
use crate::Result;
use crate::cuda::Argument::{Float, Floats, Indices, Size};
use crate::ops::LossOps;

impl LossOps for Kernels {
    fn cross_entropy(
        &self,
        logits: &Tensor,
        targets: &[(usize, f32)],
        smoothing: f32,
        sum: &mut crate::ops::LossSum,
    ) -> Result<Tensor> {
        let total = sum.on_gpu.take().map_or_else(|| Tensor::zeros((1, 1), logits.dtype(), logits.device()), Ok)?;
        let total = sum.on_gpu.insert(total);
        let (texts, classes) = logits.dims2()?;
        require("cross_entropy", targets.len() == texts && classes > 0 && total.elem_count() == 1)?;
        let targets =
            self.upload(targets.iter().flat_map(|&(class, weight)| [class as u32, weight.to_bits()]).collect())?;
        let d_logits = self.floats(logits.shape())?;
        let arguments = [
            Floats(logits),
            Size(texts),
            Size(classes),
            Indices(&targets),
            Float(smoothing),
            Floats(&d_logits),
            Floats(total),
        ];
        // SAFETY: there is a target for each text, and classes are only compared, never used as indices.
        unsafe { self.stream.launch("cross_entropy", (1, MAX_BLOCK_SIZE), &arguments) }?;
        Ok(d_logits)
    }
}
