//! Measures memory, so that a job that is too large gets an error before the operating system kills it.

use std::fmt::Display;
use std::sync::LazyLock;

use indicatif::DecimalBytes;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::text::counted;
use crate::{Result, bail, notice, settings, threads};

/// The memory of this process, in bytes.
struct Memory {
    /// The maximum that the process can ever use.
    total: usize,
    /// What it can allocate now without swapping.
    free: usize,
}

/// One limit on memory, in bytes: that of the machine, of a cgroup, or of `ulimit -v`.
struct Limit {
    /// The maximum, including swap.
    total: u64,
    /// What can still be allocated without swapping.
    free: u64,
}

impl Memory {
    fn measure() -> Memory {
        if let Some(given) = settings().memory {
            return Memory { total: given, free: given };
        }
        let pid = sysinfo::get_current_pid().ok();
        // A system that does not report its memory is treated as unlimited.
        let Ok(mut system) = System::new() else { return Memory::under(&[]) };
        system.refresh_memory();
        let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(pid.as_slice()), false, only_memory);
        let process = pid.and_then(|pid| system.process(pid));

        let mut limits = Vec::new();
        if system.total_memory() > 0 {
            limits.push(Limit { total: system.total_memory() + system.total_swap(), free: system.available_memory() });
        }
        if let Some(cgroup) = process.and_then(|process| process.cgroup_limits()).or_else(|| system.cgroup_limits()) {
            // `cgroup.free_memory` would count the page cache as used.
            let free = cgroup.total_memory.saturating_sub(cgroup.rss);
            limits.push(Limit { total: cgroup.total_memory + cgroup.free_swap, free });
        }
        if let Some(bytes) = address_space_limit(&std::fs::read_to_string("/proc/self/limits").unwrap_or_default()) {
            // Only half of it is counted, because stacks and growing buffers reserve more than they use.
            let total = bytes / 2;
            let used = process.map_or(0, |process| process.memory());
            limits.push(Limit { total, free: total.saturating_sub(used) });
        }
        Memory::under(&limits)
    }

    /// The memory that all `limits` allow.
    fn under(limits: &[Limit]) -> Memory {
        let minimum = |bytes: fn(&Limit) -> u64| {
            limits.iter().map(bytes).min().and_then(|bytes| bytes.try_into().ok()).unwrap_or(usize::MAX)
        };
        Memory { total: minimum(|limit| limit.total), free: minimum(|limit| limit.free) }
    }
}

/// The limit set by `ulimit -v`, from the content of `/proc/self/limits`.
fn address_space_limit(limits: &str) -> Option<u64> {
    let values = limits.lines().find_map(|line| line.strip_prefix("Max address space"))?;
    values.split_whitespace().next()?.parse().ok()
}

/// The maximum number of bytes that the process can ever use.
pub fn total() -> usize {
    static TOTAL: LazyLock<usize> = LazyLock::new(|| Memory::measure().total);
    *TOTAL
}

/// Fails if `what` needs more than the total memory. The product of `factors` is its size in bytes.
pub fn check(what: impl Display, factors: &[usize]) -> Result<()> {
    let needed = factors.iter().fold(1, |product: usize, &factor| product.saturating_mul(factor));
    if needed <= total() {
        return Ok(());
    }
    let available = DecimalBytes(total() as u64);
    // A reader stops as soon as it passes the limit, so it does not know the full size.
    if needed - total() < total() / 10 {
        bail!("{what} would take more than the available {available} of memory");
    }
    bail!("{what} would take about {} of memory, but only {available} is available", DecimalBytes(needed as u64))
}

/// How many jobs may run at once, so that any combination of them fits in the free memory. It is at least one.
/// `job_sizes` has the estimated number of bytes for each job.
pub fn jobs_at_once(job_sizes: impl IntoIterator<Item = usize>) -> usize {
    let job_sizes: Vec<usize> = job_sizes.into_iter().collect();
    let maximum = threads::count().min(job_sizes.len());
    if maximum < 2 || threads::in_queue() {
        return 1;
    }
    jobs_that_fit(job_sizes, maximum, Memory::measure().free, "memory")
}

/// How many of the largest jobs fit in `free` bytes of `what`, from one to `maximum`. The user is told if they are fewer.
pub fn jobs_that_fit(job_sizes: Vec<usize>, maximum: usize, free: usize, what: &str) -> usize {
    let jobs = count_largest_that_fit(job_sizes, free).clamp(1, maximum);
    if jobs < maximum {
        notice(format!(
            "Training {} at a time, because more might not fit in the {} of free {what}.",
            counted(jobs, "model"),
            DecimalBytes(free as u64)
        ));
    }
    jobs
}

/// How many of the largest `sizes` fit in `free` bytes together.
fn count_largest_that_fit(mut sizes: Vec<usize>, mut free: usize) -> usize {
    sizes.sort_unstable();
    for (count, &size) in sizes.iter().rev().enumerate() {
        if size > free {
            return count;
        }
        free -= size;
    }
    sizes.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_jobs_must_fit_together() {
        assert_eq!([4, 5, 9, 10, 100].map(|free| count_largest_that_fit(vec![1, 5, 1, 4], free)), [0, 1, 2, 3, 4]);
    }

    #[test]
    fn the_lowest_limit_applies() {
        let memory = Memory::under(&[Limit { total: 64, free: 16 }, Limit { total: 32, free: 20 }]);
        assert_eq!((memory.total, memory.free), (32, 16));
    }

    #[test]
    fn reads_the_address_space_limit() {
        let limits = |soft| format!("Max locked memory  64  64  bytes\nMax address space  {soft}  unlimited  bytes\n");
        assert_eq!(["4096", "unlimited"].map(|soft| address_space_limit(&limits(soft))), [Some(4096), None]);
    }
}
