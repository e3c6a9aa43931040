//! How the learning rate changes during training.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the learning rate does after the warm-up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decay {
    /// It stays at its peak.
    #[default]
    Constant,
    /// It falls to zero along a straight line.
    Linear,
    /// It falls to zero along half a period of a cosine.
    Cosine,
}

/// A learning rate that rises linearly from zero, and then decays.
pub struct Schedule {
    /// The highest learning rate.
    pub peak: f32,
    /// The fraction of the schedule during which the rate rises.
    pub warmup: f32,
    pub decay: Decay,
    /// The length of the schedule. Training may stop earlier.
    pub epochs: usize,
}

impl Schedule {
    /// The learning rate after `texts_seen` texts, where an epoch has `texts_per_epoch`.
    pub(super) fn learning_rate(&self, texts_seen: f32, texts_per_epoch: usize) -> f32 {
        let progress = texts_seen / (self.epochs * texts_per_epoch) as f32;
        if progress <= self.warmup {
            return self.peak * (progress / self.warmup);
        }
        let remaining = (1.0 - progress) / (1.0 - self.warmup);
        match self.decay {
            Decay::Constant => self.peak,
            Decay::Linear => self.peak * remaining,
            Decay::Cosine => self.peak * 0.5 * (1.0 - (std::f32::consts::PI * remaining).cos()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_rises_and_then_follows_its_decay() {
        let cases = [(Decay::Constant, [1.0, 2.0, 2.0, 2.0]), (Decay::Linear, [1.0, 2.0, 1.5, 0.0])];
        for (decay, expected) in cases.into_iter().chain([(Decay::Cosine, [1.0, 2.0, 1.707_107, 0.0])]) {
            let schedule = Schedule { peak: 2.0, warmup: 0.2, decay, epochs: 2 };
            for (texts, expected) in [10.0, 20.0, 40.0, 100.0].into_iter().zip(expected) {
                assert!((schedule.learning_rate(texts, 50) - expected).abs() < 1e-5, "{decay:?} after {texts}");
            }
        }
    }
}
