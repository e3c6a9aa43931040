//! Two levels of parallelism. Ordinary threads take whole jobs, such as training one model, from a queue. Inside a job,
//! rayon runs small tasks, but only while there are idle cores. Such a task must not take a lock or start a queue: a
//! rayon worker that waits picks up other tasks, which could deadlock.
//!
//! Results do not depend on the number of threads. Where splitting the work would change the order of a floating-point
//! sum, callers always split it at the same places, whether the parts then run in parallel or not.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use crate::settings;

static BUSY_WORKERS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IN_QUEUE: Cell<bool> = const { Cell::new(false) };
    static IS_SERIAL: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is one of a queue's workers.
pub fn in_queue() -> bool {
    IN_QUEUE.get()
}

/// How many threads may work at the same time.
pub fn count() -> usize {
    settings().threads
}

/// How many cores each running job may use.
pub fn threads_per_job() -> usize {
    if IS_SERIAL.get() {
        return 1;
    }
    (count() / BUSY_WORKERS.load(Ordering::Relaxed).max(1)).max(1)
}

/// Whether each running job may use more than one core.
pub fn has_idle_cores() -> bool {
    threads_per_job() > 1
}

/// Runs whole jobs on at most `workers` threads, starting them in order, and returns their results in order.
pub fn queue<J: Sync, R: Send>(jobs: &[J], workers: usize, run: impl Fn(&J) -> R + Sync) -> Vec<R> {
    if in_queue() {
        return jobs.iter().map(run).collect();
    }
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::with_capacity(jobs.len()));
    let workers = workers.clamp(1, count()).min(jobs.len());
    BUSY_WORKERS.fetch_add(workers, Ordering::Relaxed);
    std::thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(|| {
                IN_QUEUE.set(true);
                loop {
                    let index = next.fetch_add(1, Ordering::Relaxed);
                    let Some(job) = jobs.get(index) else { break };
                    let result = run(job);
                    results.lock().expect("pushing does not panic").push((index, result));
                }
                BUSY_WORKERS.fetch_sub(1, Ordering::Relaxed);
            });
        }
    });
    let mut results = results.into_inner().expect("pushing does not panic");
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Applies `task` to each item, in parallel if there are idle cores. The results are in the order of the items.
pub fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, task: impl Fn(T) -> R + Sync + Send) -> Vec<R> {
    let items: Vec<T> = items.into_iter().collect();
    if items.len() > 1 && has_idle_cores() {
        items.into_par_iter().map(task).collect()
    } else {
        items.into_iter().map(task).collect()
    }
}

/// Runs two tasks, in parallel if there is an idle core.
pub fn join<A: Send, B: Send>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    if has_idle_cores() { rayon::join(a, b) } else { (a(), b()) }
}

/// Runs `work` inside rayon's thread pool, where each call of [`map`] or [`join`] costs far less than from outside.
/// `work` must be short and take no lock.
pub fn in_pool<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    if has_idle_cores() { rayon::scope(|_| work()) } else { work() }
}

/// Runs `work` on this thread alone, even if there are idle cores.
pub fn serially<R>(work: impl FnOnce() -> R) -> R {
    let was_serial = IS_SERIAL.replace(true);
    let result = work();
    IS_SERIAL.set(was_serial);
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_of_one_worker_runs_one_job_at_a_time() {
        let threads = queue(&[(); 16], 1, |()| {
            std::thread::sleep(std::time::Duration::from_millis(2));
            std::thread::current().id()
        });
        assert_eq!(threads, [threads[0]; 16]);
    }

    #[test]
    fn a_queue_keeps_order_and_may_nest() {
        let results = queue(&[3, 1, 2], 8, |&n| queue(&vec![n; n], 8, |&n| n).iter().sum::<usize>());
        assert_eq!(results, [9, 1, 4]);
    }
}
