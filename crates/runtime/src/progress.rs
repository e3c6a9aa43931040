//! Progress bars and notices, on standard error.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressStyle};

use crate::{Result, cancel, settings, text, threads};

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static SHOWN_NOTICES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// How often progress is logged when standard error is not a terminal.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// Tells the user something that is not a result, such as a skipped row or a download. Each message is shown once.
pub fn notice(message: impl Display) {
    let message = message.to_string();
    let is_new = SHOWN_NOTICES.lock().unwrap_or_else(PoisonError::into_inner).insert(message.clone());
    if is_new {
        print_to_stderr(&message);
    }
}

/// Lets earlier notices be shown again, for example for a new line of the REPL.
pub fn forget_notices() {
    SHOWN_NOTICES.lock().unwrap_or_else(PoisonError::into_inner).clear();
}

/// Like [`notice`], for a message that is shown every time, such as one about a cost.
pub fn print_to_stderr(message: &str) {
    if !settings().quiet {
        BARS.suspend(|| writeln!(std::io::stderr(), "{}", text::printable(message)).ok());
    }
}

/// The progress of a task of known size. Its bar is removed when it is dropped.
pub struct Progress {
    bar: ProgressBar,
    shows_time_left: bool,
    /// When progress was last logged. It is `None` if a bar is drawn instead, or nothing is shown.
    last_logged: Option<Mutex<Instant>>,
}

impl Progress {
    /// Starts a task of `total` units that each take about the same time, and shows an estimate of the time left.
    pub fn new(task: impl Into<String>, total: u64) -> Self {
        Self::start(&task.into(), total, true)
    }

    /// Starts a task of `total` units that take very different times. It shows how many are done, and no estimate.
    pub fn without_estimate(task: impl Into<String>, total: u64) -> Self {
        Self::start(&task.into(), total, false)
    }

    /// Like [`new`](Self::new), for a task that is shown even inside a queued job, because it can take hours.
    pub fn in_job(task: &str, total: u64) -> Self {
        Self::show(task, total, true)
    }

    fn start(task: &str, total: u64, shows_time_left: bool) -> Self {
        // A task inside a queued job shows nothing, because the queue has its own bar.
        if threads::in_queue() { Self::hidden() } else { Self::show(task, total, shows_time_left) }
    }

    fn hidden() -> Self {
        Progress { bar: ProgressBar::hidden(), shows_time_left: false, last_logged: None }
    }

    fn show(task: &str, total: u64, shows_time_left: bool) -> Self {
        if settings().quiet {
            return Self::hidden();
        }
        let template = if shows_time_left {
            "{prefix} {wide_bar:.cyan/dim} {percent:>3}%  {eta} left  {msg}"
        } else {
            "{prefix} {wide_bar:.cyan/dim} {pos} of {len}  {elapsed} so far  {msg}"
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("━╸─");
        let bar = BARS.add(ProgressBar::new(total).with_style(style).with_prefix(text::excerpt(task, 60)));
        if !shows_time_left && !BARS.is_hidden() {
            // A unit may take minutes, and the elapsed time must not stand still meanwhile.
            bar.enable_steady_tick(Duration::from_secs(1));
        }
        let last_logged = BARS.is_hidden().then(|| Mutex::new(Instant::now()));
        Progress { bar, shows_time_left, last_logged }
    }

    /// Counts `units` as done, and fails if the user has pressed Ctrl-C.
    pub fn advance(&self, units: u64) -> Result<()> {
        self.bar.inc(units);
        if let Some(last_logged) = &self.last_logged
            && let Ok(mut last_logged) = last_logged.try_lock()
            && last_logged.elapsed() > LOG_INTERVAL
        {
            *last_logged = Instant::now();
            print_to_stderr(self.log_line().trim_end());
        }
        cancel::check()
    }

    fn log_line(&self) -> String {
        let task = self.bar.prefix();
        let status = self.bar.message();
        let done = self.bar.position();
        let total = self.bar.length().unwrap_or(1).max(1);
        if !self.shows_time_left {
            return format!("{task}: {done} of {total} done  {status}");
        }
        let fraction = (done as f64 / total as f64).min(1.0);
        let percent = 100.0 * fraction;
        if done == 0 || done >= total {
            return format!("{task}: {percent:.0}%  {status}");
        }
        let time_left = HumanDuration(self.bar.elapsed().mul_f64(1.0 / fraction - 1.0));
        format!("{task}: {percent:.0}%, about {time_left} left  {status}")
    }

    /// Shows `status` beside the bar.
    pub fn status(&self, status: String) {
        self.bar.set_message(status);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        BARS.remove(&self.bar);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_line_after_a_minute(done: u64, shows_time_left: bool) -> String {
        let bar = ProgressBar::with_draw_target(Some(12), indicatif::ProgressDrawTarget::hidden());
        let bar = BARS.add(bar.with_prefix("Training").with_position(done).with_elapsed(Duration::from_secs(60)));
        Progress { bar, shows_time_left, last_logged: None }.log_line().trim_end().into()
    }

    #[test]
    fn time_left_is_estimated_only_from_finished_units_of_equal_size() {
        assert_eq!(log_line_after_a_minute(3, true), "Training: 25%, about 3 minutes left");
        assert_eq!(log_line_after_a_minute(0, true), "Training: 0%");
        assert_eq!(log_line_after_a_minute(12, true), "Training: 100%");
        assert_eq!(log_line_after_a_minute(3, false), "Training: 3 of 12 done");
    }
}
