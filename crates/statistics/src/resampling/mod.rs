//! The uncertainty of scores: the paired approximate randomisation test, and intervals.
//!
//! Both treat a group of related rows as one observation. Repeating a row therefore makes no score more certain.

mod interval;

use std::collections::BTreeMap;

use indexmap::IndexSet;
pub use interval::{Variance, compute_interval};
use rand::RngExt;
use sentsh_labels::Scale;
use sentsh_labels::label::NO_LABEL;
use sentsh_runtime::random::{self, Generator};

use crate::{ClassCounts, ClassValues, Confusion, Metric};

/// The significance level of every test, except where the paper's own rule is reproduced.
pub const LEVEL: f64 = 0.05;
/// How many shuffles the randomisation test makes.
pub const SHUFFLES: usize = 10_000;

/// The rows that a score is computed on.
#[derive(Debug, Clone)]
pub struct TestRows<'a> {
    /// The true label of each row.
    pub gold: Vec<&'a str>,
    /// The group of each row, or `None` if all rows are independent.
    pub groups: Option<&'a [u32]>,
    /// The values of the labels, if they are ordered. The mean absolute error needs them.
    pub scale: Option<Scale>,
    /// Whether each row also trained the models that predicted the other rows.
    pub is_cross_validated: bool,
}

impl<'a> TestRows<'a> {
    /// Independent rows of one test split, with labels that have no order.
    #[doc(hidden)]
    pub fn new(gold: Vec<&'a str>) -> Self {
        TestRows { gold, groups: None, scale: None, is_cross_validated: false }
    }

    /// What the variance of a difference between models is multiplied by. In cross-validation, each pair of rows affects it
    /// twice, because each trains the model that is tested on the other. That can double the variance.
    fn get_difference_variance_factor(&self) -> f64 {
        if self.is_cross_validated { 2.0 } else { 1.0 }
    }

    /// The labels that are true or predicted, and the confusion matrix.
    #[doc(hidden)]
    pub fn confusion(&self, predictions: &[&str]) -> (Vec<String>, Confusion) {
        let (labels, confusion) = Confusion::of_labels(self.gold.iter().copied().zip(predictions.iter().copied()));
        let confusion = confusion.on_scale(self.scale.as_ref(), &labels);
        (labels, confusion)
    }

    /// The constant prediction with the best score, and that score.
    #[doc(hidden)]
    pub fn find_best_constant(&self, metric: Metric) -> (String, f64) {
        let (labels, confusion) = self.confusion(&self.gold);
        let supports: Vec<usize> = confusion.per_class().iter().map(|label| label.support).collect();
        let values = self.scale.as_ref().map(|scale| ClassValues::new(scale, &labels));
        let score_constant = |predicted: usize| {
            let mut counts = ClassCounts::new(labels.len(), values.as_ref());
            supports.iter().enumerate().for_each(|(gold, &rows)| counts.add(gold, predicted, rows));
            (predicted, counts.score(metric))
        };
        // Every label has the same macro recall, so the most common one is taken.
        let best = (0..labels.len())
            .map(score_constant)
            .min_by(|a, b| b.1.total_cmp(&a.1).then(supports[b.0].cmp(&supports[a.0])));
        let (class, score) = best.expect("there are test rows");
        (labels[class].clone(), score)
    }

    /// The number of groups.
    #[doc(hidden)]
    pub fn count_groups(&self) -> usize {
        self.groups.map_or(self.gold.len(), |groups| groups.iter().collect::<foldhash::HashSet<_>>().len())
    }

    /// Calls `measure` with the rows at `indices`, and with the predictions of `runs` for those rows.
    pub(super) fn measure_subset<R>(
        &self,
        runs: &[&[&str]],
        indices: &[usize],
        measure: impl FnOnce(&TestRows, &[&[&str]]) -> R,
    ) -> R {
        let groups = self.groups.map(|groups| select(groups, indices));
        let rows = TestRows {
            gold: select(&self.gold, indices),
            groups: groups.as_deref(),
            scale: self.scale.clone(),
            ..*self
        };
        let runs: Vec<Vec<&str>> = runs.iter().map(|run| select(run, indices)).collect();
        measure(&rows, &Vec::from_iter(runs.iter().map(Vec::as_slice)))
    }

    /// The score of each of `runs`.
    pub(super) fn score_runs(&self, metric: Metric, runs: &[&[&str]]) -> Vec<f64> {
        runs.iter().map(|run| metric.of(&self.confusion(run).1)).collect()
    }

    /// The group of a row.
    pub(super) fn group(&self, row: usize) -> u32 {
        self.groups.map_or(row as u32, |groups| groups[row])
    }
}

/// Kish's effective number of groups of these sizes. It is their number if all have the same size, and otherwise less.
pub fn count_effective_groups(sizes: impl IntoIterator<Item = usize>) -> f64 {
    let (sum, squares) =
        sizes.into_iter().fold((0.0, 0.0), |(sum, squares), size| (sum + size as f64, squares + (size * size) as f64));
    sum * sum / f64::max(squares, 1.0)
}

/// The `values` at `positions`.
fn select<T: Copy>(values: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&position| values[position]).collect()
}

/// A row's true class, followed by the class that each system predicts.
type Outcome = Vec<usize>;

/// Groups that have exactly the same outcomes. Resampling only needs to know how many of them are drawn.
struct GroupKind {
    /// Each outcome in one such group, with its number of rows.
    outcomes: Vec<(Outcome, usize)>,
    groups: usize,
}

/// The predictions of some systems, as the kinds of groups among the rows.
pub(super) struct GroupKinds {
    kinds: Vec<GroupKind>,
    metric: Metric,
    systems: usize,
    classes: usize,
    values: Option<ClassValues>,
}

impl GroupKinds {
    pub fn new(metric: Metric, rows: &TestRows, systems: &[&[&str]]) -> GroupKinds {
        let mut classes: IndexSet<&str, foldhash::fast::RandomState> = IndexSet::default();
        let mut outcomes: Vec<(u32, Outcome)> = Vec::with_capacity(rows.gold.len());
        for (row, &gold) in rows.gold.iter().enumerate() {
            let labels = [gold].into_iter().chain(systems.iter().map(|system| system[row]));
            let outcome = labels.map(|label| match metric {
                // For accuracy, the only question is whether a prediction is correct.
                Metric::Accuracy => usize::from(label != gold),
                _ if label == NO_LABEL && gold != NO_LABEL => ClassCounts::NO_CLASS,
                _ => classes.insert_full(label).0,
            });
            outcomes.push((rows.group(row), outcome.collect()));
        }
        outcomes.sort_unstable();

        let mut kinds: BTreeMap<Vec<(&Outcome, usize)>, usize> = BTreeMap::new();
        for group in outcomes.chunk_by(|a, b| a.0 == b.0) {
            let counted = group.chunk_by(|a, b| a == b).map(|same| (&same[0].1, same.len()));
            *kinds.entry(counted.collect()).or_default() += 1;
        }
        let kinds = kinds.into_iter().map(|(outcomes, groups)| GroupKind {
            outcomes: outcomes.into_iter().map(|(outcome, rows)| (outcome.clone(), rows)).collect(),
            groups,
        });
        let labels = Vec::from_iter(classes);
        let scale = rows.scale.as_ref().filter(|_| metric == Metric::Mae);
        let values = scale.map(|scale| ClassValues::new(scale, &labels));
        GroupKinds { kinds: kinds.collect(), metric, systems: systems.len(), classes: labels.len().max(2), values }
    }

    /// The number of groups.
    pub fn groups(&self) -> usize {
        self.kinds.iter().map(|kind| kind.groups).sum()
    }

    /// The systems' mean score on a sample. `drawn_from` is given the number of groups of each kind in turn, and returns
    /// how many of them the sample has.
    pub fn mean_score(&self, drawn_from: &mut dyn FnMut(usize) -> usize) -> f64 {
        mean(self.count_classes(drawn_from).iter().map(|counts| counts.score(self.metric)))
    }

    /// The counts of each system on such a sample.
    fn count_classes(&self, drawn_from: &mut dyn FnMut(usize) -> usize) -> Vec<ClassCounts<'_>> {
        let mut counts = vec![ClassCounts::new(self.classes, self.values.as_ref()); self.systems];
        for kind in &self.kinds {
            let drawn = drawn_from(kind.groups);
            for (outcome, rows) in &kind.outcomes {
                for (counts, &predicted) in counts.iter_mut().zip(&outcome[1..]) {
                    counts.add(outcome[0], predicted, rows * drawn);
                }
            }
        }
        counts
    }

    /// The systems' mean score on all rows.
    pub fn observed_score(&self) -> f64 {
        self.mean_score(&mut |groups| groups)
    }
}

/// A sample from Binomial(`coins`, ½): the number of heads in that many tosses of a fair coin.
fn heads(generator: &mut Generator, coins: usize) -> usize {
    let tosses = (0..coins).step_by(64).map(|tossed| generator.random::<u64>() >> (64 - (coins - tossed).min(64)));
    tosses.map(|bits| bits.count_ones() as usize).sum()
}

/// The two-sided p-value of the difference between two systems' scores on the same rows.
///
/// Each shuffle swaps the two systems' predictions for each group with probability ½. The observed arrangement counts
/// as one more shuffle, so the value is never 0.
pub fn randomisation_test(metric: Metric, rows: &TestRows, a: &[&str], b: &[&str]) -> f64 {
    // The same two systems give the same value in either order.
    let GroupKinds { mut kinds, classes, values, .. } = GroupKinds::new(metric, rows, &[a.min(b), a.max(b)]);
    // A swap changes nothing where the systems agree, so those rows are counted only once.
    let mut agreed = ClassCounts::new(classes, values.as_ref());
    for kind in &mut kinds {
        for (outcome, rows) in kind.outcomes.extract_if(.., |(outcome, _)| outcome[1] == outcome[2]) {
            agreed.add(outcome[0], outcome[1], rows * kind.groups);
        }
    }
    kinds.retain(|kind| !kind.outcomes.is_empty());

    let difference = |swapped_among: &mut dyn FnMut(usize) -> usize| {
        let mut first = agreed.clone();
        let mut second = agreed.clone();
        for kind in &kinds {
            let swapped = swapped_among(kind.groups);
            let kept = kind.groups - swapped;
            for (outcome, rows) in &kind.outcomes {
                first.add(outcome[0], outcome[1], rows * kept);
                first.add(outcome[0], outcome[2], rows * swapped);
                second.add(outcome[0], outcome[2], rows * kept);
                second.add(outcome[0], outcome[1], rows * swapped);
            }
        }
        (first.score(metric) - second.score(metric)).abs()
    };
    let observed = difference(&mut |_| 0) / rows.get_difference_variance_factor().sqrt() - 1e-12;
    let mut generator = random::stream(0, "randomisation", 0);
    let as_large =
        (0..SHUFFLES).filter(|_| difference(&mut |groups| heads(&mut generator, groups)) >= observed).count();
    (as_large + 1) as f64 / (SHUFFLES + 1) as f64
}

/// Which hypotheses Holm's method rejects, so that the chance of any false rejection is at most `level`.
pub fn holm(p_values: &[f64], level: f64) -> Vec<bool> {
    let mut sorted = p_values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let passing = sorted.iter().enumerate().take_while(|(rank, p)| **p * (sorted.len() - rank) as f64 <= level);
    let largest = passing.last().map_or(-1.0, |(_, p)| *p);
    p_values.iter().map(|p| *p <= largest).collect()
}

/// The sample variance, if there are two values or more.
pub fn variance(values: &[f64]) -> Option<f64> {
    let centre = mean(values.iter().copied());
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    (values.len() > 1).then(|| squares / (values.len() - 1) as f64)
}

/// The mean. It is NaN if there are no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

#[cfg(test)]
mod tests;
