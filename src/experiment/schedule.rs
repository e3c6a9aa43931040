//! Runs all jobs of an experiment, and records them in its results.
//!
//! There are two rounds. The first trains every model, and every candidate of a `best_of`. A candidate is trained with
//! the first seed only, so the second round trains each winning candidate with the other seeds.

use std::cmp::Reverse;

use sentsh_compute::device::Hardware;
use sentsh_models::job::{Job, Outcome, Task};
use sentsh_models::{Model, Selection, record_winner};
use sentsh_runtime::run_settings::Shard;
use sentsh_runtime::text::{counted, with_commas};
use sentsh_runtime::{Device, Progress, Result, RunSettings, cancel, notice, threads};
use sentsh_statistics::Confusion;

use super::{Failure, Results, Run};

/// The jobs of one model on one task.
struct Plan<'a> {
    /// The index of the model's row in the table.
    row: usize,
    model: &'a Model,
    task: &'a Task,
    /// A job for each candidate, with the first seed.
    candidates: Vec<Job<'a>>,
    /// How many seeds a random model is trained with.
    runs: usize,
}

/// A job with its outcome.
type Finished<'a> = (Job<'a>, Result<Outcome>);

impl<'a> Plan<'a> {
    /// The jobs of one candidate with the seeds after the first. There are none if the seed does not affect it.
    fn other_seeds(&self, candidate: usize) -> Vec<Job<'a>> {
        let first = self.candidates[candidate];
        let runs = if first.model.is_random() { self.runs as u64 } else { 1 };
        (1..runs).map(|run| Job { seed: first.seed.wrapping_add(run), ..first }).collect()
    }

    /// All jobs, assuming that the first candidate wins.
    fn expected_jobs(&self) -> Vec<Job<'a>> {
        [self.candidates.clone(), self.other_seeds(0)].concat()
    }

    /// The jobs that do not depend on which candidate wins.
    fn first_round(&self) -> Vec<Job<'a>> {
        if self.model.is_search() { self.candidates.clone() } else { self.expected_jobs() }
    }

    /// Takes the first round's outcomes. Returns those that go into the table, and the jobs for the second round.
    fn after_first_round(&self, finished: Vec<Finished<'a>>) -> (Vec<Finished<'a>>, Vec<Job<'a>>) {
        if !self.model.is_search() {
            return (finished, Vec::new());
        }
        let mut selection = Selection::new(self.model.candidates());
        for (index, (_, outcome)) in finished.into_iter().enumerate() {
            selection.add(index, outcome, |outcome| &outcome.report);
        }
        match selection.finish() {
            Ok((winner, outcome)) => (vec![(self.candidates[winner], Ok(outcome))], self.other_seeds(winner)),
            Err(error) => (vec![(self.candidates[0], Err(error))], Vec::new()),
        }
    }
}

/// Runs every model on every task, and returns `results` with the runs and failures.
pub fn fill(mut results: Results, models: &[Model], tasks: &[Task], runs: usize) -> Result<Results> {
    let RunSettings { seed, device, shard } = results.run_settings;
    let metric = results.metric;
    let trainings: Vec<Vec<_>> =
        models.iter().map(|model| tasks.iter().map(|task| task.training_for(model)).collect()).collect();
    let mut plans = Vec::new();
    for (row, model) in models.iter().enumerate() {
        for (task, training) in tasks.iter().zip(&trainings[row]) {
            let (seed, runs) = task.seed.map_or((seed, runs), |seed| (seed, 1));
            let candidates = model.candidates().iter().map(|model| Job { model, task, training, seed, metric, device });
            plans.push(Plan { row, model, task, candidates: candidates.collect(), runs });
        }
    }
    if let Some(shard) = shard {
        plans = plans_of_shard(plans, shard);
    }

    let job_count = plans.iter().map(|plan| plan.expected_jobs().len()).sum();
    let first_jobs = plans.iter().map(Plan::first_round).collect();
    let first_round = run_round(first_jobs, device, |cached_count| announce(job_count, cached_count))?;
    let (first_finished, second_jobs): (Vec<_>, Vec<_>) =
        plans.iter().zip(first_round).map(|(plan, finished)| plan.after_first_round(finished)).unzip();
    let second_finished = run_round(second_jobs, device, |_| ())?;

    for ((plan, first), second) in plans.iter().zip(first_finished).zip(second_finished) {
        for (job, outcome) in first.into_iter().chain(second) {
            record(&mut results, plan, &job, &outcome);
        }
    }
    // A seed counts only if all of its folds succeeded.
    results.runs.retain(|run| !results.failures.iter().any(|failure| failure.is_of(run)));
    Ok(results)
}

/// Tells the user how many models will be trained.
fn announce(jobs: usize, cached: usize) {
    if jobs <= 1 {
        return;
    }
    if cached == 0 {
        notice(format!("Training {}.", counted(jobs, "model")));
    } else if cached == jobs {
        notice(format!("All {} were trained earlier. Their results come from the cache.", counted(jobs, "model")));
    } else {
        notice(format!(
            "Training up to {}. The cache has the results of {} more.",
            counted(jobs - cached, "model"),
            with_commas(cached)
        ));
    }
}

/// The plans that `shard` runs. Starting with the most expensive, each plan goes to the shard with the least work.
fn plans_of_shard(plans: Vec<Plan>, shard: Shard) -> Vec<Plan> {
    let costs: Vec<u64> = plans.iter().map(|plan| plan.expected_jobs().iter().map(Job::cost).sum()).collect();
    let mut order: Vec<usize> = (0..plans.len()).collect();
    order.sort_by_key(|&plan| Reverse(costs[plan]));
    let mut loads = vec![0; shard.count.min(plans.len())];
    let mut is_mine = vec![false; plans.len()];
    for plan in order {
        let least_loaded = (0..loads.len()).min_by_key(|&shard| loads[shard]).unwrap_or(0);
        loads[least_loaded] += costs[plan];
        is_mine[plan] = least_loaded + 1 == shard.number;
    }
    plans.into_iter().zip(is_mine).filter(|(_, is_mine)| *is_mine).map(|(plan, _)| plan).collect()
}

/// Runs the jobs that are not in the cache, the most expensive first, and returns the finished jobs of each plan.
/// `on_start` is first called with the number of jobs that are in the cache.
fn run_round(jobs_by_plan: Vec<Vec<Job>>, device: Device, on_start: impl FnOnce(usize)) -> Result<Vec<Vec<Finished>>> {
    let jobs = jobs_by_plan.concat();
    let mut outcomes: Vec<_> = jobs.iter().map(|job| job.cached().map(Ok)).collect();
    let mut missing: Vec<usize> = (0..jobs.len()).filter(|&index| outcomes[index].is_none()).collect();
    on_start(jobs.len() - missing.len());
    missing.sort_by_cached_key(|&index| Reverse(jobs[index].cost()));
    // Jobs differ too much in length for the finished ones to predict the time that is left.
    let progress = Progress::without_estimate("Training", missing.len() as u64);
    let workers =
        device.jobs_at_once(missing.iter().map(|&index| (jobs[index].model.work(), jobs[index].estimated_memory())));
    let computed = threads::queue(&missing, workers, |&index| {
        let outcome = jobs[index].run();
        progress.advance(1)?;
        outcome
    });
    cancel::check()?;
    for (index, outcome) in missing.into_iter().zip(computed) {
        outcomes[index] = Some(outcome);
    }
    let mut outcomes = outcomes.into_iter().flatten();
    Ok(jobs_by_plan.into_iter().map(|jobs| jobs.into_iter().zip(&mut outcomes).collect()).collect())
}

/// Adds a run or a failure to `results` for each test split of the job.
fn record(results: &mut Results, plan: &Plan, job: &Job, outcome: &Result<Outcome>) {
    for (index, (column, rows)) in plan.task.tests.iter().enumerate() {
        let model = results.models[plan.row].name.clone();
        let dataset = results.datasets[*column].name.clone();
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(error) => {
                results.failures.push(Failure { model, dataset, seed: job.seed, error: error.to_string() });
                continue;
            }
        };
        let mut report = outcome.report.clone();
        if plan.model.is_search() {
            record_winner(&mut report, job.model);
        }
        let test = outcome.tests[index].clone();
        let pairs = rows.iter().zip(&test.predictions).map(|(row, predicted)| (&*row.label, predicted.as_str()));
        let (_, confusion) = Confusion::of_labels(pairs);
        results.runs.push(Run {
            model,
            dataset,
            seed: job.seed,
            fold: plan.task.fold,
            accuracy: confusion.accuracy(),
            macro_f1: confusion.macro_f1(),
            dev_accuracy: report.dev_accuracy,
            dev_score: report.dev_score,
            seconds: outcome.seconds,
            predict_seconds: test.seconds,
            chosen: report.chosen,
            history: report.history,
            mistakes: test.mistakes,
            predictions: test.predictions,
            confidences: test.confidences,
        });
    }
}
