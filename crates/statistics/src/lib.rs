//! Metrics, intervals, tests, calibration and thresholds. They are functions of arrays, and know no model.

mod assessment;
mod calibration;
mod changes;
mod confusion;
mod format;
mod metrics;
mod ordinal;
mod reliability;
mod resampling;
mod shares;
mod slices;
mod threshold;

pub use assessment::{Assessment, Baseline, Overlap};
pub use calibration::Calibration;
pub use changes::{Change, Series, Timeline};
use confusion::ClassCounts;
pub use confusion::{Confusion, LabelScores, Metric, argmax};
pub use format::{ORDINAL_METRIC_NAMES, has_ordinal_metrics};
pub use metrics::Metrics;
use ordinal::ClassValues;
pub use reliability::{Bin, Coverage, Reliability};
use resampling::GroupKinds;
pub use resampling::{
    LEVEL, SHUFFLES, TestRows, Variance, compute_interval, count_effective_groups, holm, mean, randomisation_test,
    variance,
};
pub use shares::{Share, ShareEstimator, find_sampling_bias};
pub use slices::{Breakdown, Gap, Slice};
pub use threshold::{Threshold, Trial};
