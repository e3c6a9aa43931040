//! Model selection: trains every candidate, and keeps the one with the best dev score.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use sentsh_compute::device::Hardware;
use sentsh_data::{Row, Training};
use sentsh_runtime::{Context, Error, Progress, Result, notice, threads};
use serde::Serialize;

use crate::context::{FitOptions, RunContext};
use crate::data_size::DataSize;
use crate::family::{Family, Fit, FitKind, Model, Parts, Properties};
use crate::report::Report;

/// A recipe that chooses between candidates.
#[derive(Debug, Serialize)]
struct BestOf(Parts);

impl Model {
    /// The candidate that scores best on dev.
    pub fn best_of(candidates: Vec<Model>) -> Result<Model> {
        let Parts(nested) = Parts::new("best_of", candidates)?;
        let flattened = nested.iter().flat_map(Model::candidates).cloned().collect();
        Ok(Model::new(BestOf(Parts(flattened))))
    }
}

impl Family for BestOf {
    fn properties(&self) -> Properties<'_> {
        Properties { needs_dev: true, fit_kind: FitKind::Search, ..self.0.combine_properties("BestOf") }
    }

    fn fit(&self, training: &Training, options: &FitOptions, context: &RunContext) -> Result<Fit> {
        let candidates = self.parts();
        let selection = Mutex::new(Selection::new(candidates));
        let progress = Progress::new("Trying candidates", candidates.len() as u64);
        let size = DataSize::of(training);
        let workers =
            context.device.jobs_at_once(candidates.iter().map(Model::work).zip(self.0.estimated_memory_of_each(&size)));
        let indices: Vec<usize> = (0..candidates.len()).collect();
        let finished = threads::queue(&indices, workers, |&index| {
            let fit = candidates[index].recipe.fit(training, options, context);
            selection.lock().expect("adding a result does not panic").add(index, fit, |fit| &fit.report);
            progress.advance(1)
        });
        finished.into_iter().collect::<Result<()>>()?;
        let (index, mut fit) = selection.into_inner().expect("adding a result does not panic").finish()?;
        record_winner(&mut fit.report, &candidates[index]);
        Ok(fit)
    }

    fn estimated_memory(&self, size: &DataSize) -> usize {
        self.0.estimated_memory_of_each(size).max().unwrap_or(0)
    }

    fn precompute(&self, rows: &[&Row]) -> Result<Model> {
        Ok(Model::new(BestOf(self.0.precomputed(rows)?)))
    }

    fn parts(&self) -> &[Model] {
        &self.0.0
    }
}

impl fmt::Display for BestOf {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "best_of({})", self.0)
    }
}

/// Picks the winner from the candidates' results, which may arrive in any order. Both `fit` and experiments use it.
///
/// The highest dev score wins, and a tie goes to the earlier candidate. Only the best result so far is kept in memory.
pub struct Selection<'a, T> {
    candidates: &'a [Model],
    best: Option<(Rank, T)>,
    /// The error of each candidate that failed, by its index.
    failures: BTreeMap<usize, Error>,
}

/// A candidate's dev score and index. The highest rank wins.
type Rank = (Option<f64>, Reverse<usize>);

impl<'a, T> Selection<'a, T> {
    pub fn new(candidates: &'a [Model]) -> Self {
        Selection { candidates, best: None, failures: BTreeMap::new() }
    }

    /// Adds the result of training the candidate at `index`. `report` finds the dev score in it.
    pub fn add(&mut self, index: usize, result: Result<T>, report: impl Fn(&T) -> &Report) {
        match result {
            Ok(result) => {
                let rank = (report(&result).dev_score, Reverse(index));
                if self.best.as_ref().is_none_or(|(best_rank, _)| rank > *best_rank) {
                    self.best = Some((rank, result));
                }
            }
            Err(error) => _ = self.failures.insert(index, error),
        }
    }

    /// The winner's index and result. The user is told about each candidate that failed. It is an error if all did.
    pub fn finish(mut self) -> Result<(usize, T)> {
        if self.failures.values().any(|error| *error == Error::Cancelled) {
            return Err(Error::Cancelled);
        }
        let Some(((_, Reverse(index)), result)) = self.best else {
            let (_, first_error) = self.failures.pop_first().expect("there is at least one candidate");
            return Err(first_error).context("every candidate failed");
        };
        for (index, error) in self.failures {
            notice(format!("Left out the candidate {}: {error}.", self.candidates[index].recipe));
        }
        Ok((index, result))
    }
}

/// Records in `report` which candidate won.
pub fn record_winner(report: &mut Report, winner: &Model) {
    report.chosen.insert("candidate".into(), winner.name().into());
    report.chosen.insert("recipe".into(), winner.recipe.to_string().into());
    report.chosen.insert("hash".into(), winner.digest().to_string().into());
}

#[cfg(test)]
mod tests {
    use sentsh_runtime::failure;

    use super::*;
    use crate::features::Features;

    /// Adds each candidate's dev score in the given order. A candidate with no score has failed.
    fn select(scores: [Option<f64>; 4], order: [usize; 4]) -> Result<usize> {
        let model = Model::logreg(Features::ngrams(Default::default())?, Default::default())?;
        let candidates = vec![model; scores.len()];
        let mut selection = Selection::new(&candidates);
        for index in order {
            let report = scores[index].map(|score| Report { dev_score: Some(score), ..Report::default() });
            selection.add(index, report.ok_or(failure!("error {index}")), |report| report);
        }
        Ok(selection.finish()?.0)
    }

    #[test]
    fn the_outcome_does_not_depend_on_which_candidate_finishes_first() {
        for order in [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1]] {
            assert_eq!(select([None, Some(0.5), Some(0.8), Some(0.8)], order), Ok(2));
            assert_eq!(select([None; 4], order).unwrap_err().to_string(), "every candidate failed: error 0");
        }
    }
}
