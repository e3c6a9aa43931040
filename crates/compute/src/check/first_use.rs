//! The check that decides whether a GPU is used, and whether it runs the fused kernels.

use sentsh_runtime::Error::Failed;
use sentsh_runtime::archive::StoredAsJson;
use sentsh_runtime::cache::Entry;
use sentsh_runtime::{Context, Result, bail, failure};
use serde::{Deserialize, Serialize};

use super::{OPERATIONS, Outputs, TOLERANCE, largest_error};
use crate::{Error, Ops};

/// What is known of the fused kernels on a GPU whose portable operations agree with the CPU.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    /// They were turned off, so they were not launched.
    NotChecked,
    /// They agree with the CPU too.
    Passed,
    /// They failed, for this reason.
    Failed(String),
}

impl StoredAsJson for Verdict {}

/// Checks a GPU, unless `entry` has its verdict. `ops` gives its operations, with or without the fused kernels. Those are
/// launched only if `check_fused` is true.
///
/// It is an error if the GPU cannot be used. That is not stored, because the cause may pass: another program may be
/// holding its memory.
pub fn check_gpu(entry: &Entry, check_fused: bool, ops: impl Fn(bool) -> crate::Result<Ops>) -> Result<Verdict> {
    if let Some(verdict) = entry.get()
        && !(check_fused && verdict == Verdict::NotChecked)
    {
        return Ok(verdict);
    }
    let expected =
        OPERATIONS.iter().map(|operation| operation.outputs(&Ops::fused())).collect::<Result<Vec<_>, _>>()?;
    let check = |fused_kernels| compare(&ops(fused_kernels)?, &expected);
    if let Some(cause) = find_failure(check(false))? {
        bail!("the GPU failed a check against the CPU ({cause}). `sentsh parity` shows all checks");
    }
    let verdict = match check_fused {
        true => find_failure(check(true))?.map_or(Verdict::Passed, Verdict::Failed),
        false => Verdict::NotChecked,
    };
    entry.put(&verdict);
    if let Verdict::Failed(cause) = &verdict {
        // After an illegal memory access, the driver refuses all further work of this process.
        check(false)
            .map_err(|_| failure!("a fused kernel failed ({cause}). The next run will not use those kernels"))?;
    }
    Ok(verdict)
}

fn compare(ops: &Ops, expected: &[Outputs]) -> crate::Result<()> {
    for (operation, expected) in OPERATIONS.iter().zip(expected) {
        let found = match operation.outputs(ops) {
            Err(Error::Other(error)) => Err(error).context(operation.name)?,
            other => other?,
        };
        let error = largest_error(&found, expected).context(operation.name)?;
        if error > TOLERANCE {
            Err(failure!("{}: the relative error against the CPU is {error:.1e}", operation.name))?;
        }
    }
    Ok(())
}

/// Why a check failed, if it did. An error that says nothing about the operations stays an error.
fn find_failure(outcome: crate::Result<()>) -> Result<Option<String>> {
    match outcome {
        Err(Error::Other(Failed(cause))) => Ok(Some(cause)),
        other => Ok(other.map(|()| None)?),
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// The portable backend on the CPU stands in for a GPU that works.
    fn working() -> crate::Result<Ops> {
        Ok(Ops::portable())
    }

    #[test]
    fn a_gpu_that_passes_gets_the_fused_kernels_and_is_not_checked_again() {
        let folder = tempfile::tempdir().unwrap();
        let entry = Entry::at(folder.path().join("verdict"));
        assert_eq!(check_gpu(&entry, true, |_| working()), Ok(Verdict::Passed));
        assert_eq!(check_gpu(&entry, true, |_| panic!("it was checked again")), Ok(Verdict::Passed));
    }

    #[test]
    fn fused_kernels_that_are_turned_off_are_checked_only_once_they_are_wanted() {
        let folder = tempfile::tempdir().unwrap();
        let entry = Entry::at(folder.path().join("verdict"));
        let portable_only = |fused_kernels: bool| if fused_kernels { panic!("they were launched") } else { working() };
        assert_eq!(check_gpu(&entry, false, portable_only), Ok(Verdict::NotChecked));
        assert_eq!(check_gpu(&entry, true, |_| working()), Ok(Verdict::Passed));
    }

    #[test]
    fn a_full_gpu_or_an_interruption_is_not_remembered_as_a_failure() {
        let folder = tempfile::tempdir().unwrap();
        let entry = Entry::at(folder.path().join("verdict"));
        for error in [Error::GpuOutOfMemory, sentsh_runtime::Error::Cancelled.into()] {
            let ops = |fused_kernels: bool| if fused_kernels { Err(error.clone()) } else { working() };
            assert_eq!(check_gpu(&entry, true, ops).unwrap_err(), error.clone().into());
            assert_eq!(entry.get::<Verdict>(), None);
        }
    }

    #[test]
    fn an_old_driver_is_named_and_is_not_remembered() {
        let folder = tempfile::tempdir().unwrap();
        let entry = Entry::at(folder.path().join("verdict"));
        let error = check_gpu(&entry, true, |_| Err(Error::OutdatedDriver)).unwrap_err();
        assert!(error.to_string().contains("driver is older"), "{error}");
        assert_eq!(entry.get::<Verdict>(), None);
    }

    #[test]
    fn a_fused_kernel_that_breaks_the_context_is_left_out_of_the_next_run() {
        let folder = tempfile::tempdir().unwrap();
        let entry = Entry::at(folder.path().join("verdict"));
        let is_broken = Cell::new(false);
        let ops = |fused_kernels: bool| {
            is_broken.set(is_broken.get() || fused_kernels);
            if is_broken.get() { Err(failure!("illegal address").into()) } else { working() }
        };
        assert!(check_gpu(&entry, true, ops).unwrap_err().to_string().contains("The next run"));
        assert_eq!(check_gpu(&entry, true, ops), Ok(Verdict::Failed("illegal address".into())));
    }
}
