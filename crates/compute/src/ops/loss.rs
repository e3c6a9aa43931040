//! The cross-entropy of a softmax, with sample weights and label smoothing.

use candle_core::Tensor;
use candle_nn::ops::log_softmax;

use super::autograd::gradients;
use super::{Cpu, Ops, Portable, build_matrix, host};
use crate::Result;
use crate::simd::softmax;

/// The sum of the losses of some batches. The fused CUDA backend keeps it on the GPU, so that no step waits for it.
#[derive(Default)]
pub struct LossSum {
    on_host: f64,
    pub(crate) on_gpu: Option<Tensor>,
}

impl LossSum {
    /// Its value.
    pub fn get_total(self, ops: &Ops) -> Result<f64> {
        self.on_gpu.map_or(Ok(self.on_host), |total| Ok(ops.values(&total)?[0].into()))
    }
}

/// The built-in loss.
pub trait LossOps {
    /// Adds the weighted sum of the texts' cross-entropies to `sum`. Returns the gradient of the logits, for that sum
    /// divided by the number of texts. `targets` has the class and the sample weight of each text.
    fn cross_entropy(
        &self,
        logits: &Tensor,
        targets: &[(usize, f32)],
        smoothing: f32,
        sum: &mut LossSum,
    ) -> Result<Tensor> {
        let class_count = logits.dim(1)?;
        let coefficients = targets.iter().flat_map(|&(true_class, weight)| {
            let target =
                move |class| f32::from(class == true_class) * (1.0 - smoothing) + smoothing / class_count as f32;
            (0..class_count).map(move |class| -weight * target(class))
        });
        let coefficients = build_matrix(coefficients.collect(), class_count, logits.device())?;
        let loss = (log_softmax(logits, 1)? * &coefficients)?.sum_all()?;
        sum.on_host += f64::from(loss.to_scalar::<f32>()?);
        let mean_coefficients = (coefficients / targets.len() as f64)?;
        let [d_logits] = gradients([logits], &mean_coefficients, |[logits]| Ok(log_softmax(logits, 1)?))?;
        Ok(d_logits)
    }
}

impl LossOps for Portable {}

impl LossOps for Cpu {
    fn cross_entropy(
        &self,
        logits: &Tensor,
        targets: &[(usize, f32)],
        smoothing: f32,
        sum: &mut LossSum,
    ) -> Result<Tensor> {
        let classes = logits.dim(1)?;
        // The gradient of a text's cross-entropy with respect to its logits is probabilities − target.
        let mut d_logits = host::read(logits)?.to_vec();
        softmax(&mut d_logits, classes);
        let mut loss = 0.0;
        for (row, &(class, weight)) in d_logits.chunks_mut(classes).zip(targets) {
            loss -= weight * (1.0 - smoothing) * row[class].ln();
            if smoothing > 0.0 {
                let share = smoothing / classes as f32;
                for probability in row.iter_mut() {
                    loss -= weight * share * probability.ln();
                    *probability -= share;
                }
            }
            row[class] -= 1.0 - smoothing;
            for gradient in row {
                *gradient *= weight / targets.len() as f32;
            }
        }
        sum.on_host += f64::from(loss);
        host::build(d_logits, classes)
    }
}
