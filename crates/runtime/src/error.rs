//! The library's error type. Its variants say how the program should end, not which module failed.

use std::fmt::Display;
use std::path::Path;

/// Why a job stopped.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// The job failed.
    #[error("{0}")]
    Failed(String),
    /// The command line was wrong.
    #[error("{0}")]
    Usage(String),
    /// A resource is not on disk, and its server cannot be reached.
    #[error("{0}")]
    Unavailable(String),
    /// The user pressed Ctrl-C.
    #[error("interrupted")]
    Cancelled,
    /// The job ended early without a problem. For example, a script printed its `--help`, or a shard finished its runs.
    #[error("finished early")]
    Finished,
}

/// A `Result` whose error type is [`Error`] by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The process's exit status after this error.
    pub fn exit_status(&self) -> u8 {
        match self {
            Error::Finished => 0,
            Error::Failed(_) | Error::Unavailable(_) => 1,
            Error::Usage(_) => 2,
            Error::Cancelled => 130,
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Error::Failed(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Error::Failed(crate::serde_errors::describe(&error))
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        Error::Failed("there is no more memory".into())
    }
}

#[cfg(feature = "rhai")]
impl From<Error> for Box<rhai::EvalAltResult> {
    /// A script can catch a failed job, but not Ctrl-C or a wrong command line.
    fn from(error: Error) -> Self {
        Box::new(match error {
            Error::Failed(message) | Error::Unavailable(message) => {
                rhai::EvalAltResult::ErrorRuntime(message.into(), rhai::Position::NONE)
            }
            uncatchable => rhai::EvalAltResult::ErrorTerminated(rhai::Dynamic::from(uncatchable), rhai::Position::NONE),
        })
    }
}

/// Adds the location of an error to its message.
pub trait Context<T>: Sized {
    /// Puts `location` before the message.
    fn context(self, location: impl Display) -> Result<T>;

    /// Puts a file's path before the message.
    fn in_file(self, path: &Path) -> Result<T> {
        self.context(path.display())
    }
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context(self, location: impl Display) -> Result<T> {
        self.map_err(|error| match error.into() {
            Error::Failed(message) => Error::Failed(format!("{location}: {message}")),
            other => other,
        })
    }
}

/// Creates an [`Error::Failed`] from `format!` arguments.
#[macro_export]
macro_rules! failure {
    ($($message:tt)*) => { $crate::Error::Failed(format!($($message)*)) };
}
/// Returns early with a `failure!`.
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::failure!($($message)*)) };
}
/// Returns early with a `failure!` unless the condition is true.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($($message)*);
        }
    }};
}

/// The lowest similarity, from 0 to 1, at which a name is suggested.
const MIN_SIMILARITY: f64 = 0.6;

fn similarity(first: &str, second: &str) -> f64 {
    let first = first.to_lowercase();
    let second = second.to_lowercase();
    let by_edits = strsim::normalized_damerau_levenshtein(&first, &second);
    let is_prefix = first.len().min(second.len()) >= 3 && (first.starts_with(&second) || second.starts_with(&first));
    if is_prefix { by_edits.max(MIN_SIMILARITY) } else { by_edits }
}

/// The candidate that `name` is most likely a typo for, if any is similar enough.
pub fn nearest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let mut best: Option<(f64, S)> = None;
    for candidate in candidates {
        let score = similarity(name, candidate.as_ref());
        if score >= MIN_SIMILARITY && best.as_ref().is_none_or(|(best_score, _)| score > *best_score) {
            best = Some((score, candidate));
        }
    }
    best.map(|(_, candidate)| candidate)
}

/// The error for a name that is not among the `valid` ones. It suggests the most similar name and lists them all.
pub fn unknown<S: AsRef<str>>(what: &str, name: &str, valid: impl IntoIterator<Item = S>) -> Error {
    let valid: Vec<S> = valid.into_iter().collect();
    if valid.is_empty() {
        return failure!("unknown {what} `{name}`. There are none to choose from");
    }
    let suggestion = nearest(name, &valid).map(|similar| format!(" Did you mean `{}`?", similar.as_ref()));
    failure!(
        "unknown {what} `{name}`.{} Choose from: {}",
        suggestion.unwrap_or_default(),
        crate::text::list(&valid, 30)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_similar_names() {
        assert_eq!(nearest("epoch", ["batch", "epochs"]), Some("epochs"));
        assert_eq!(nearest("dimension", ["dim", "window"]), Some("dim"));
        assert_eq!(nearest("zebra", ["dim", "window"]), None);
    }

    #[test]
    fn context_does_not_change_a_cancellation() {
        assert_eq!(Err::<(), _>(Error::Cancelled).context("a.csv"), Err(Error::Cancelled));
        assert_eq!(Err::<(), _>(failure!("empty")).context("a.csv"), Err(failure!("a.csv: empty")));
    }
}
