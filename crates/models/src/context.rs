//! What training and prediction are given besides the data: the user's options, and the state of the run.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use schemars::JsonSchema;
use sentsh_runtime::{Device, Options, Result, RunSettings, ensure};
use sentsh_statistics::Metric;
use serde::{Deserialize, Serialize};

/// The options of [`Model::fit`](crate::Model::fit).
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FitOptions {
    /// The random seed of this run. The default is the value of `--seed`.
    pub seed: Option<u64>,
    /// The metric that hyperparameters are tuned for on the dev split: "accuracy", "macro_f1", "macro_recall" or "mae".
    pub metric: Metric,
    /// Whether the probabilities are calibrated on held-out rows. If there is no dev split, this trains the model twice.
    pub calibrate: bool,
    /// An accuracy such as 0.9. The classifier then marks rows for review, so that the other rows reach this accuracy.
    pub target_accuracy: Option<f64>,
    /// The device, and the seed unless `seed` is given. Scripts get them from the command line.
    #[serde(skip)]
    pub run: RunSettings,
}

impl Default for FitOptions {
    fn default() -> Self {
        FitOptions {
            seed: None,
            metric: Metric::default(),
            calibrate: true,
            target_accuracy: None,
            run: RunSettings::default(),
        }
    }
}

impl Options for FitOptions {
    fn check(&self) -> Result<()> {
        if let Some(target) = self.target_accuracy {
            ensure!(
                target > 0.0 && target < 1.0,
                "the target accuracy must be between 0 and 1, such as 0.9, not {target}"
            );
            ensure!(self.calibrate, "`target_accuracy` needs calibrated probabilities, so remove `calibrate: false`");
        }
        Ok(())
    }
}

impl FitOptions {
    /// The seed to use.
    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or(self.run.seed)
    }
}

/// The state of one run of training or prediction. Every family receives it, and passes it on to its parts.
#[derive(Debug)]
pub struct RunContext {
    /// Where to compute.
    pub device: Device,
    caches_embeddings: bool,
    /// How many seconds this run has saved by using embeddings that another run computed.
    seconds_saved: Mutex<f64>,
}

impl RunContext {
    /// For the texts of a dataset. Other runs will need the same texts, so their sentence embeddings are cached.
    pub fn for_dataset(device: Device) -> Self {
        RunContext { device, caches_embeddings: true, seconds_saved: Mutex::default() }
    }

    /// For texts that are predicted once. Nothing is cached, so memory use does not grow with their number.
    pub fn for_new_texts(device: Device) -> Self {
        RunContext { device, caches_embeddings: false, seconds_saved: Mutex::default() }
    }

    pub(super) fn caches_embeddings(&self) -> bool {
        self.caches_embeddings
    }

    /// Records that a cache saved this run some time. The number is negative if waiting for the cache took longer.
    pub(super) fn add_seconds_saved(&self, seconds: f64) {
        *self.seconds_saved() += seconds;
    }

    /// Runs `work`, and returns its result with the seconds that it would have taken with an empty cache.
    /// Otherwise a model would look fast only because another model had already encoded the same texts.
    pub(crate) fn timed<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<(R, f64)> {
        let saved_before = *self.seconds_saved();
        let started = Instant::now();
        let result = work()?;
        Ok((result, started.elapsed().as_secs_f64() + *self.seconds_saved() - saved_before))
    }

    fn seconds_saved(&self) -> MutexGuard<'_, f64> {
        self.seconds_saved.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
