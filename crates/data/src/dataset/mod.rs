//! A dataset: train, dev and test rows under one name.

pub(crate) mod dates;
pub(crate) mod partition;
mod slicing;
mod training;

use std::collections::BTreeMap;
use std::sync::Arc;

use sentsh_io::options::UsedColumns;
use sentsh_labels::label;
use sentsh_runtime::error::unknown;
use sentsh_runtime::limits::MAX_LABELS;
use sentsh_runtime::run_settings::DEFAULT_SEED;
use sentsh_runtime::text::{counted, list, with_commas};
use sentsh_runtime::{Digest, Result, ensure, notice};
use sentsh_statistics::count_effective_groups;

pub use self::slicing::{SliceBy, Slicing, name_periods};
pub use self::training::{SMALL_DEV_ROWS, Training};
use crate::related::Groups;
use crate::split::{Row, Split};

/// The names of the three splits, in the order of [`Dataset::splits`].
pub const SPLIT_NAMES: [&str; 3] = ["train", "dev", "test"];

/// The default number of folds.
const FOLD_COUNT: usize = 5;
/// With fewer effective groups, a test split has under 30, which gives no useful interval.
const MIN_GROUPS_FOR_ONE_SPLIT: f64 = 150.0;

/// Labelled texts, in a train, a dev (validation) and a test split.
#[derive(Debug, Clone)]
pub struct Dataset {
    /// Its name in tables.
    pub name: String,
    /// The rows to learn from.
    pub train: Split,
    /// The rows that hyperparameters are tuned on.
    pub dev: Split,
    /// The rows that are only scored.
    pub test: Split,
    /// Where it came from.
    pub origin: Origin,
    /// The seed of the random splits, folds and samples that are made from it.
    pub seed: u64,
}

impl Default for Dataset {
    fn default() -> Self {
        let [train, dev, test] = Default::default();
        Dataset { name: String::new(), train, dev, test, origin: Origin::default(), seed: DEFAULT_SEED }
    }
}

/// What is known about a dataset's source.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    /// The name of the benchmark, if the rows are exactly its rows. Only then do published figures apply.
    pub benchmark: Option<String>,
    /// The columns that were read.
    pub columns: UsedColumns,
    /// The names of all columns of its table, in order, as they appear in [`Row::columns`].
    pub(crate) header: Vec<String>,
    /// Whether it is a catalog dataset. Its splits are then never changed, even if one is empty.
    pub from_catalog: bool,
    /// Whether it has a benchmark's own dev and test rows, which are scored whole, even after a script has changed them.
    #[doc(hidden)]
    pub has_benchmark_splits: bool,
    /// Whether sentsh made all the splits, with the default fractions.
    #[doc(hidden)]
    pub has_default_splits: bool,
    /// How many rows were left out, because they have no text.
    #[doc(hidden)]
    pub empty_row_count: usize,
}

impl Dataset {
    /// A dataset from the train, dev and test rows that its source gives. Missing splits are taken from train, in
    /// proportion to `fractions`. The default is 70% train, 10% dev and 20% test.
    pub(crate) fn with_missing_splits(self, fractions: Option<[f64; 3]>) -> Result<Dataset> {
        let Dataset { name, mut train, mut dev, mut test, origin, seed } = self;
        if train.is_empty() {
            train = std::mem::take(&mut dev).concat(&std::mem::take(&mut test));
            ensure!(!train.is_empty(), "{name} has no labelled rows");
            let rows = counted(train.len(), "labelled row");
            notice(format!("{name} has no train split, so its {rows} are split again."));
        }
        let has_default_splits = fractions.is_none() && dev.is_empty() && test.is_empty();
        let mut fractions = fractions.unwrap_or(partition::DEFAULT_FRACTIONS);
        if !dev.is_empty() {
            fractions[1] = 0.0;
        }
        if !test.is_empty() {
            fractions[2] = 0.0;
        }
        if fractions[1] + fractions[2] > 0.0 {
            let parts = partition::divide(&train, &fractions, seed);
            train = parts[0].clone();
            dev = dev.concat(&parts[1]);
            test = test.concat(&parts[2]);
            let how = match (train.handling.groups.is_some_and(|groups| groups.is_chronological), fractions[2] > 0.0) {
                (true, true) => "was split by time, because its later rows are harder than random ones".into(),
                (true, false) => "got its latest training rows as a validation split".into(),
                (false, true) => format!("was split at random (seed {seed})"),
                (false, false) => format!("got a random validation split (seed {seed})"),
            };
            let [train, dev, test] = [&train, &dev, &test].map(|split| with_commas(split.len()));
            notice(format!(
                "{name} {how}: {train} rows to train on, {dev} to choose settings (dev), and {test} to test."
            ));
        }
        let origin = Origin { has_default_splits, ..origin };
        let dataset = Dataset { name, train, dev, test, origin, seed };
        let labels = dataset.labels().len();
        ensure!(
            labels <= MAX_LABELS,
            "{} has {} different labels; the limit is {MAX_LABELS}",
            dataset.name,
            with_commas(labels)
        );
        Ok(dataset)
    }

    /// Train, dev and test.
    pub fn splits(&self) -> [&Split; 3] {
        [&self.train, &self.dev, &self.test]
    }

    pub(crate) fn set_splits(&mut self, splits: [Split; 3]) {
        [self.train, self.dev, self.test] = splits;
    }

    /// Whether it has dev or test rows.
    pub(crate) fn has_splits(&self) -> bool {
        !self.dev.is_empty() || !self.test.is_empty()
    }

    /// The rows of all splits.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.splits().into_iter().flat_map(|split| split.iter())
    }

    /// The rows of all splits, as one.
    pub fn all(&self) -> Split {
        self.train.concat(&self.dev).concat(&self.test)
    }

    /// The labels of all splits, sorted from negative to positive if they are sentiment labels.
    pub fn labels(&self) -> Vec<String> {
        label::ordered(self.rows())
    }

    /// The sizes of the splits, such as `8,544 train, 1,101 dev, 2,210 test`.
    pub fn sizes(&self) -> String {
        let [train, dev, test] = self.splits().map(|split| with_commas(split.len()));
        format!("{train} train, {dev} dev, {test} test")
    }

    /// The digest of all three splits.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.splits().map(Split::digest))
    }

    /// The same rows under another name.
    pub fn named(&self, name: &str) -> Dataset {
        Dataset { name: name.into(), ..self.clone() }
    }

    /// This dataset with other rows. Published figures do not apply to it.
    pub fn with_splits(&self, [train, dev, test]: [Split; 3]) -> Dataset {
        let origin =
            Origin { benchmark: None, has_benchmark_splits: false, has_default_splits: false, ..self.origin.clone() };
        Dataset { name: self.name.clone(), train, dev, test, origin, seed: self.seed }
    }

    fn map_splits<E>(&self, mut change: impl FnMut(&Split) -> Result<Split, E>) -> Result<Dataset, E> {
        Ok(self.with_changed_splits([change(&self.train)?, change(&self.dev)?, change(&self.test)?]))
    }

    /// Like [`with_splits`](Self::with_splits), for splits whose rows come from the same split of this dataset.
    fn with_changed_splits(&self, splits: [Split; 3]) -> Dataset {
        let mut changed = self.with_splits(splits);
        changed.origin.has_benchmark_splits = self.origin.has_benchmark_splits;
        changed
    }

    /// The rows of every split for which `keep` is true.
    pub fn filter<E>(&self, mut keep: impl FnMut(&Row) -> Result<bool, E>) -> Result<Dataset, E> {
        self.map_splits(|split| split.filter(&mut keep))
    }

    /// Rewrites every text. A classifier that is trained on the result cannot be saved, because a file cannot hold `rewrite`.
    pub fn map<E>(&self, mut rewrite: impl FnMut(&str) -> Result<String, E>) -> Result<Dataset, E> {
        self.map_splits(|split| {
            let mut texts = split.iter().map(|row| rewrite(&row.text)).collect::<Result<Vec<_>, E>>()?;
            let mut split = split.select_with(0..split.len(), |index| {
                let row = split[index].clone();
                let text = std::mem::take(&mut texts[index]).into();
                Row { text, original_text: row.original_text.or(Some(row.text)), ..row }
            });
            split.handling.rewritten = true;
            Ok(split)
        })
    }

    /// Renames labels, and drops the rows whose label maps to `None`. Labels that are not listed stay the same.
    pub fn relabel(&self, names: &BTreeMap<String, Option<String>>) -> Result<Dataset> {
        let labels = self.labels();
        let mut renamed: BTreeMap<&str, Option<Arc<str>>> = BTreeMap::new();
        for (old, new) in names {
            let found =
                [old, &label::canonical(old)].into_iter().find_map(|old| labels.iter().find(|label| *label == old));
            ensure!(new.as_ref().is_none_or(|new| !new.trim().is_empty()), "the new name of `{old}` is blank");
            renamed.insert(found.ok_or_else(|| unknown("label", old, &labels))?, new.as_deref().map(Arc::from));
        }
        self.map_splits(|split| {
            let get_label = |index: usize| renamed.get(&*split[index].label);
            let kept = (0..split.len()).filter(|&index| get_label(index) != Some(&None));
            Ok(split.select_with(kept, |index| match get_label(index) {
                Some(Some(label)) => Row { label: label.clone(), ..split[index].clone() },
                _ => split[index].clone(),
            }))
        })
    }

    /// The dataset with its train split reduced to `count` rows, stratified. Dev and test stay whole.
    pub fn sample(&self, count: usize) -> Dataset {
        self.sample_with_seed(count, self.seed)
    }

    /// Like [`sample`](Self::sample), with another seed than the dataset's.
    pub fn sample_with_seed(&self, count: usize, seed: u64) -> Dataset {
        self.with_changed_splits([partition::sample(&self.train, count, seed), self.dev.clone(), self.test.clone()])
    }

    /// Both datasets, split by split.
    pub fn concat(&self, other: &Dataset) -> Dataset {
        let mut both = self.with_splits(std::array::from_fn(|i| self.splits()[i].concat(other.splits()[i])));
        both.name = format!("{} + {}", self.name, other.name);
        both
    }

    /// The `count` folds for cross-validation. Each fold takes its dev split from its own training rows.
    pub fn folds(&self, count: usize) -> Result<Vec<Dataset>> {
        let all = self.all();
        let assignment = partition::Assignment::new(&all, &vec![1.0; count], partition::Order::Random, self.seed);
        let mut folds = Vec::with_capacity(count);
        for fold in 0..count {
            let test = assignment.held_out_rows(fold);
            ensure!(
                !test.is_empty(),
                "{} has too few different texts for {count} folds. Duplicates and other related rows \
                 must stay in one fold",
                self.name
            );
            let [train, dev] = assignment.train_and_dev_without(fold, self.seed);
            folds.push(self.with_splits([train, dev, test]));
        }
        Ok(folds)
    }

    /// The number of folds to cross-validate in, if the rows have too few groups for one test split or are at most
    /// `max_row_count`. Rows that must be split by time get none, because a fold would be trained on later rows.
    #[doc(hidden)]
    pub fn choose_fold_count(&self, max_row_count: usize) -> Option<usize> {
        let all = self.all();
        let groups = Groups::of(&all);
        let is_small =
            all.len() <= max_row_count || count_effective_groups(groups.count_rows()) < MIN_GROUPS_FOR_ONE_SPLIT;
        // A fold needs a group each for train, dev and test, and a few rows.
        let is_divisible = groups.count() >= 3 && all.len() >= 4 * FOLD_COUNT;
        (is_small && is_divisible && !groups.provenance.is_chronological).then(|| groups.count().min(FOLD_COUNT))
    }

    /// The same dataset, whose train rows remember their groups, so that these are searched for only once.
    #[doc(hidden)]
    pub fn with_grouped_train(mut self) -> Dataset {
        self.train = partition::select_grouped_rows(&self.train, &Groups::of(&self.train), 0..self.train.len());
        self
    }
}

impl std::fmt::Display for Dataset {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Dataset {}: {}; labels {}", self.name, self.sizes(), list(&self.labels(), 12))
    }
}
