//! Where a model fails: its score on each slice of the test rows, and which gaps chance does not explain.

use foldhash::HashMap;
use rand::RngExt;
use sentsh_runtime::text::excerpt;
use sentsh_runtime::{notice, random, threads};
use serde::Serialize;

use crate::{GroupKinds, LEVEL, Metric, TestRows, compute_interval, holm};

/// A slice is compared with this many random samples for each slice of the column. Holm's correction then leaves room for
/// a few samples that are as extreme as a slice with a real gap.
const SAMPLES_PER_SLICE: usize = 400;
/// Sampling stops once this many samples were as extreme as the slice, because the gap is then not significant.
const ENOUGH_EXTREME_SAMPLES: usize = 40;
/// A smaller slice may have only one label by chance.
const MIN_ROWS_OF_ONE_LABEL: usize = 10;

/// The scores of all slices of one column.
#[derive(Debug, Clone, Serialize)]
pub struct Breakdown {
    /// What the rows were divided by.
    pub by: String,
    /// What was measured.
    pub metric: Metric,
    /// The number of rows. If rows have several tags, it is less than the sum over the slices.
    pub rows: usize,
    /// The score on all rows.
    pub overall: f64,
    /// The slices, worst first.
    pub slices: Vec<Slice>,
}

/// The score on the rows that share a value.
#[derive(Debug, Clone, Serialize)]
pub struct Slice {
    /// That value.
    pub name: String,
    /// How many rows have it.
    pub rows: usize,
    /// Their score.
    pub score: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
    /// The two-sided p-value of the hypothesis that these rows are like a random sample of all rows.
    pub p: f64,
    /// How it differs from all rows, if that is significant after Holm's correction and the overall score is outside
    /// its interval.
    pub gap: Option<Gap>,
}

/// The direction of a significant gap.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Gap {
    /// The model does worse on this slice.
    Worse,
    /// It does better.
    Better,
}

impl Breakdown {
    /// The mean score of `runs` on each slice. `slice_indices` has the slice of each row, as an index into `names`.
    /// `overlaps` has a row index and a slice index for each further slice that a row is in.
    #[doc(hidden)]
    pub fn new(
        metric: Metric,
        rows: &TestRows,
        runs: &[&[&str]],
        by: &str,
        names: &[String],
        slice_indices: &[u32],
        overlaps: &[[u32; 2]],
    ) -> Breakdown {
        let mut members = vec![Vec::new(); names.len()];
        for (row, &slice) in slice_indices.iter().enumerate() {
            members[slice as usize].push(row);
        }
        for &[row, slice] in overlaps {
            members[slice as usize].push(row as usize);
        }
        let metric = comparable_metric(metric, rows, &members, by);
        let build_population = |slice_indices: &[u32]| {
            let groups = groups_within_slices(rows, slice_indices);
            GroupKinds::new(metric, &TestRows { groups: rows.groups.and(Some(&groups)), ..rows.clone() }, runs)
        };
        let all = build_population(slice_indices);
        let max_samples = SAMPLES_PER_SLICE * members.len();

        let mut slices = threads::map(members.iter().zip(names).enumerate(), |(index, (members, name))| {
            // The test needs the slice's groups to be groups of the population, whichever other slices their rows are in.
            let population = (rows.groups.is_some() && !overlaps.is_empty()).then(|| {
                let mut slice_indices = slice_indices.to_vec();
                members.iter().for_each(|&row| slice_indices[row] = index as u32);
                build_population(&slice_indices)
            });
            rows.measure_subset(runs, members, |rows, runs| {
                let own = GroupKinds::new(metric, rows, runs);
                let (p, gap) = gap_test(population.as_ref().unwrap_or(&all), &own, max_samples);
                let interval = metric.reported_interval(compute_interval(metric, rows, runs));
                let score = own.observed_score();
                Slice { name: name.clone(), rows: members.len(), score, interval, p, gap: Some(gap) }
            })
        });
        slices.sort_by(|a, b| a.score.total_cmp(&b.score).then(b.rows.cmp(&a.rows)));
        let is_significant = holm(&slices.iter().map(|slice| slice.p).collect::<Vec<_>>(), LEVEL);
        let overall = metric.reported(all.observed_score());
        for (slice, is_significant) in slices.iter_mut().zip(is_significant) {
            slice.score = metric.reported(slice.score);
            // A slice of nearly all rows is significant whenever the few others are, even though its own gap is tiny.
            let is_visible = !(slice.interval[0]..=slice.interval[1]).contains(&overall);
            slice.gap = slice.gap.filter(|_| is_significant && is_visible);
        }
        Breakdown { by: by.into(), metric, rows: slice_indices.len(), overall, slices }
    }
}

/// `metric`, or the accuracy if it is a mean over the labels and a slice has only one label. Any other label that is
/// predicted there would count with a score of 0, however rarely it is predicted.
fn comparable_metric(metric: Metric, rows: &TestRows, members: &[Vec<usize>], by: &str) -> Metric {
    let has_one_label = |slice: &Vec<usize>| {
        slice.len() >= MIN_ROWS_OF_ONE_LABEL && slice.iter().all(|&row| rows.gold[row] == rows.gold[slice[0]])
    };
    if matches!(metric, Metric::MacroF1 | Metric::MacroRecall) && members.iter().any(has_one_label) {
        notice(format!(
            "By {}, a group has only one label. Its {metric} would mislead, so the groups are compared by accuracy.",
            excerpt(by, 60)
        ));
        return Metric::Accuracy;
    }
    metric
}

/// The group of each row. A group of related rows that lies in several slices becomes one group in each.
fn groups_within_slices(rows: &TestRows, slice_indices: &[u32]) -> Vec<u32> {
    let mut ids: HashMap<(u32, u32), u32> = HashMap::default();
    let id = |(row, &slice): (usize, &u32)| {
        let next = ids.len() as u32;
        *ids.entry((rows.group(row), slice)).or_insert(next)
    };
    slice_indices.iter().enumerate().map(id).collect()
}

/// A two-sided randomisation test of a slice against random samples of `all` groups, which have the slice's size on
/// average. It stops early if the p-value is large (Besag and Clifford 1991). It also returns the direction of the gap.
///
/// A small slice has a lower macro-F1 than the whole even by chance, because it lacks some labels. So do the samples.
fn gap_test(all: &GroupKinds, slice: &GroupKinds, max_samples: usize) -> (f64, Gap) {
    let score = slice.observed_score();
    let share = slice.groups() as f64 / all.groups() as f64;
    let mut generator = random::stream(0, "slices", 0);
    let mut samples = 0;
    let mut as_low = 0;
    let mut as_high = 0;
    while samples < max_samples && as_low.min(as_high) < ENOUGH_EXTREME_SAMPLES {
        let mut size = 0;
        let sample_score = all.mean_score(&mut |groups| {
            let binomial = rand_distr::Binomial::new(groups as u64, share).expect("a share is a probability");
            let drawn = generator.sample(binomial) as usize;
            size += drawn;
            drawn
        });
        if size > 0 {
            samples += 1;
            as_low += usize::from(sample_score <= score + 1e-12);
            as_high += usize::from(sample_score >= score - 1e-12);
        }
    }
    let p = 2.0 * (as_low.min(as_high) + 1) as f64 / (samples + 1) as f64;
    (p.min(1.0), if as_low < as_high { Gap::Worse } else { Gap::Better })
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{DiscreteCDF, Hypergeometric};

    use super::*;

    fn break_down(
        metric: Metric,
        rows: &TestRows,
        predicted: &[&str],
        slice_of: impl Fn(usize) -> usize,
    ) -> Vec<Slice> {
        let of_rows: Vec<u32> = (0..predicted.len()).map(|row| slice_of(row) as u32).collect();
        let names: Vec<String> = (0..=*of_rows.iter().max().unwrap()).map(|slice| slice.to_string()).collect();
        Breakdown::new(metric, rows, &[predicted], "test", &names, &of_rows, &[]).slices
    }

    #[test]
    fn the_p_value_of_an_accuracy_is_near_that_of_fishers_exact_test() {
        for (size, wrong) in [(100, 30), (100, 14), (500, 112), (20, 8)] {
            // 200 of 1,000 rows are wrong, and `wrong` of them are in the slice.
            let is_wrong = |row: usize| row < wrong || (size..size + 200 - wrong).contains(&row);
            let predicted: Vec<&str> = (0..1000).map(|row| if is_wrong(row) { "b" } else { "a" }).collect();
            let kinds = |count: usize| {
                let rows = TestRows::new(vec!["a"; count]);
                GroupKinds::new(Metric::Accuracy, &rows, &[&predicted[..count]])
            };
            let (p, _) = gap_test(&kinds(1000), &kinds(size), 20_000);
            let exact = Hypergeometric::new(1000, 200, size as u64).unwrap();
            let exact = 2.0 * exact.cdf(wrong as u64).min(exact.sf(wrong as u64 - 1));
            assert!((0.5..1.5).contains(&(p / exact)), "{wrong} of {size}: {p}, exactly {exact}");
        }
    }

    #[test]
    fn slices_that_differ_only_by_chance_are_rarely_flagged() {
        let mut generator = random::stream(1, "test", 0);
        let labels = ["1", "2", "3"];
        let scale = sentsh_labels::Scale::of(&labels);
        // The slices have from 1 to 47 rows.
        for metric in [Metric::Accuracy, Metric::MacroF1, Metric::Mae] {
            let mut flagged = 0;
            for _ in 0..40 {
                let mut label = || labels[generator.random_range(0..3)];
                let gold: Vec<&str> = (0..576).map(|_| label()).collect();
                let predicted: Vec<&str> =
                    gold.iter().map(|&gold| if label() == "1" { label() } else { gold }).collect();
                let rows = TestRows { scale: scale.clone(), ..TestRows::new(gold) };
                let slices = break_down(metric, &rows, &predicted, usize::isqrt);
                assert_eq!(slices.len(), 24);
                flagged += usize::from(slices.iter().any(|slice| slice.gap.is_some()));
            }
            assert!(flagged <= 4, "{metric}: {flagged} of 40");
        }
    }

    #[test]
    fn many_copies_of_one_mistake_are_no_gap() {
        let predicted: Vec<&str> = (0..500).map(|row| if row < 50 || row % 5 == 0 { "b" } else { "a" }).collect();
        let copies: Vec<u32> = (0..500).map(|row| if row < 50 { 0 } else { row }).collect();
        let gap = |groups: Option<&[u32]>| {
            let rows = TestRows { groups, ..TestRows::new(vec!["a"; 500]) };
            break_down(Metric::Accuracy, &rows, &predicted, |row| usize::from(row >= 50))[0].gap
        };
        assert_eq!((gap(None), gap(Some(&copies))), (Some(Gap::Worse), None));
    }
}
