//! Tells the user how long a slow classifier will take for a file.

use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::HumanDuration;
use sentsh_data::read;
use sentsh_io::options::DatasetOptions;
use sentsh_runtime::text::{counted, with_commas};
use sentsh_runtime::{Result, notice};

use super::{Classifier, Decision};

/// The speed is that of the fastest of this many batches, because any of them may load a model.
const TIMED_BATCH_COUNT: usize = 3;
const TIMED_BATCH_ROWS: usize = 48;
/// A shorter job is not announced.
const LONG_JOB: Duration = Duration::from_secs(60);

impl Classifier {
    /// Like [`decide`](Self::decide), for the first `texts` of `input`. If the whole job is long, it says so early.
    pub(super) fn decide_first_batch(
        &self,
        mut texts: &[&str],
        input: Option<&Path>,
        options: &DatasetOptions,
    ) -> Result<Vec<Decision<'_>>> {
        if self.estimate_cost() == 0.0 || texts.len() <= TIMED_BATCH_COUNT * TIMED_BATCH_ROWS {
            return self.decide(texts);
        }
        let batch_row_count = texts.len();
        let mut decisions = Vec::new();
        let mut seconds_per_row = f64::INFINITY;
        for _ in 0..TIMED_BATCH_COUNT {
            let started = Instant::now();
            decisions.extend(self.decide(texts.split_off(..TIMED_BATCH_ROWS).expect("the length was checked"))?);
            seconds_per_row = seconds_per_row.min(started.elapsed().as_secs_f64() / TIMED_BATCH_ROWS as f64);
        }
        // A pipe cannot be read twice.
        let row_count = input.filter(|path| path.is_file()).and_then(|path| read::count_rows(path, options).ok());
        if let Some(message) = describe_long_job(row_count, batch_row_count, seconds_per_row) {
            notice(message);
        }
        decisions.extend(self.decide(texts)?);
        Ok(decisions)
    }
}

/// `row_count` is `None` for a stream, of which `batch_row_count` rows have arrived.
fn describe_long_job(row_count: Option<usize>, batch_row_count: usize, seconds_per_row: f64) -> Option<String> {
    let duration = Duration::from_secs_f64(seconds_per_row * row_count.unwrap_or(batch_row_count) as f64);
    let rows = match row_count {
        Some(row_count) => counted(row_count, "row"),
        None => format!("the first {} rows", with_commas(batch_row_count)),
    };
    (duration >= LONG_JOB).then(|| {
        format!(
            "Labelling {rows} will take about {}. For many more texts, `sentsh accelerate MODEL FILE --out fast.model` \
             makes a faster classifier that nearly always gives the same label.",
            HumanDuration(duration)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_job_is_announced() {
        let message = describe_long_job(Some(1_000_000), 8192, 0.047).unwrap();
        assert!(message.starts_with("Labelling 1,000,000 rows will take about 13 hours."), "{message}");
        assert!(message.contains("sentsh accelerate"));
        assert!(
            describe_long_job(None, 8192, 0.047).unwrap().contains("the first 8,192 rows will take about 6 minutes")
        );
        assert_eq!(describe_long_job(Some(1000), 1000, 0.047), None);
    }
}
