//! The part of a dataset that a model may see.

use std::collections::BTreeMap;
use std::sync::Arc;

use sentsh_io::options::UsedColumns;
use sentsh_labels::label;
use sentsh_runtime::text::{counted, with_commas};
use sentsh_runtime::{Digest, Result, ensure, notice};

use super::{Dataset, partition};
use crate::related::{Relation, ScorableRows, SeenRows};
use crate::split::Split;

/// A dev split with fewer rows than this is too small to choose settings by accuracy.
pub const SMALL_DEV_ROWS: usize = 100;

/// The train and dev splits of a dataset. It gives no access to the test rows.
#[derive(Debug, Clone)]
pub struct Training {
    /// The rows to learn from.
    pub train: Split,
    /// The rows that hyperparameters are tuned on.
    pub dev: Split,
    /// The labels of `train`, in order.
    pub labels: Vec<String>,
    /// The columns that were read.
    pub columns: UsedColumns,
    /// The seed with which a dev split is held out, if one is needed.
    seed: u64,
    /// If these are a benchmark's own splits, the digest of its test split, which is then scored whole.
    #[doc(hidden)]
    pub benchmark_test: Option<Digest>,
    /// The weight of each training row, unless all are 1.
    row_weights: Option<Arc<[f32]>>,
}

impl Dataset {
    /// What a model may see. Dev rows that are copies of training rows are left out, as they would reward memorising.
    pub fn training(&self) -> Result<Training> {
        let is_benchmark = self.origin.has_benchmark_splits;
        let dev = ScorableRows::select_against(&self.dev, &[&self.train], &SeenRows::default(), is_benchmark).rows;
        if dev.len() < self.dev.len() {
            notice(format!(
                "{} of {} are copies of training rows, so they were not used to choose settings.",
                with_commas(self.dev.len() - dev.len()),
                counted(self.dev.len(), "validation (dev) row")
            ));
        }
        let training = Training::new(self.train.clone(), dev, self.origin.columns.clone(), self.seed)?;
        Ok(Training { benchmark_test: is_benchmark.then(|| self.test.digest()), ..training })
    }
}

impl Training {
    /// Fails unless `train` has two labels or more.
    #[doc(hidden)]
    pub fn new(train: Split, dev: Split, columns: UsedColumns, seed: u64) -> Result<Self> {
        let labels = label::ordered(train.iter());
        ensure!(!train.is_empty(), "the train split is empty");
        ensure!(
            labels.len() >= 2,
            "every training row has the label `{}`: a model needs two labels or more",
            labels[0]
        );
        Ok(Training { train, dev, labels, columns, seed, benchmark_test: None, row_weights: None })
    }

    /// The same rows, with a weight for each row of `train`.
    #[doc(hidden)]
    pub fn with_row_weights(self, weights: Arc<[f32]>) -> Training {
        Training { row_weights: Some(weights), ..self }
    }

    /// `train` divided for cross-validation. Each fold's dev split is its held-out part. It is `None` if the rows are too
    /// few or too closely related.
    #[doc(hidden)]
    pub fn folds(&self, count: usize) -> Option<Vec<Training>> {
        let assignment = partition::Assignment::new(
            &self.train,
            &vec![1.0 / count as f64; count],
            partition::Order::Stratified,
            self.seed,
        );
        let fold = |part: usize| {
            let held_out = Some(assignment.held_out_rows(part)).filter(|rows| !rows.is_empty())?;
            Training::new(assignment.rows_outside(part), held_out, self.columns.clone(), self.seed).ok()
        };
        (0..count).map(fold).collect()
    }

    /// The position of each training row's label in `labels`.
    pub fn classes(&self) -> Vec<usize> {
        self.classes_of(&self.train).into_iter().flatten().collect()
    }

    /// The position in `labels` of each row's label, if training has it.
    pub fn classes_of(&self, rows: &Split) -> Vec<Option<usize>> {
        let positions: BTreeMap<&str, usize> = self.labels.iter().map(String::as_str).zip(0..).collect();
        rows.iter().map(|row| positions.get(&*row.label).copied()).collect()
    }

    /// The sample weight of each training row. If `balanced`, every label has the same total weight.
    pub fn weights(&self, balanced: bool) -> Vec<f32> {
        let weights = self.row_weights.as_deref().map_or_else(|| vec![1.0; self.train.len()], <[f32]>::to_vec);
        if !balanced {
            return weights;
        }
        let classes = self.classes();
        let mut totals = vec![0.0; self.labels.len()];
        for (&class, &weight) in classes.iter().zip(&weights) {
            totals[class] += f64::from(weight);
        }
        let mean_total = totals.iter().sum::<f64>() / totals.len() as f64;
        classes.iter().zip(weights).map(|(&class, weight)| weight * (mean_total / totals[class]) as f32).collect()
    }

    /// The same rows, with a dev split taken from `train` if there is none.
    pub fn with_dev(&self) -> Result<Training> {
        if !self.dev.is_empty() {
            return Ok(self.clone());
        }
        let training = self.hold_out_dev()?;
        notice(format!(
            "There is no validation (dev) split, so {} were set aside to choose settings.",
            counted(training.dev.len(), "training row")
        ));
        Ok(training)
    }

    /// The rows of `train`, divided into a smaller train split and a dev split.
    #[doc(hidden)]
    pub fn hold_out_dev(&self) -> Result<Training> {
        let [train, dev] = partition::hold_out_dev(&self.train, self.seed);
        // A duplicate can end up on both sides if it connects two very large groups.
        let dev = ScorableRows::select_against(&dev, &[&train], &SeenRows::default(), false).rows;
        ensure!(
            !dev.is_empty(),
            "the {} have too few different texts to set some aside for choosing settings",
            counted(self.train.len(), "training row")
        );
        Training::new(train, dev, self.columns.clone(), self.seed)
    }

    /// The dev rows that duplicate no training row. Only the option `score_all` makes them differ from `dev`, unless
    /// these are a benchmark's own splits, which stay whole.
    #[doc(hidden)]
    pub fn unseen_dev_rows(&self) -> Split {
        if !self.dev.handling.score_all {
            return self.dev.clone();
        }
        let relations = SeenRows::of([&self.train]).find_relations(&self.dev);
        self.dev.select((0..self.dev.len()).filter(|&row| relations[row] != Relation::Copy))
    }

    /// A copy without the dev rows that a model or its vectors have already been trained on. If the model `needs_dev`, it
    /// is an error if none is left.
    #[doc(hidden)]
    pub fn without_dev_rows_in(&self, seen: &SeenRows, needs_dev: bool) -> Result<Training> {
        if seen.is_empty() || self.dev.is_empty() {
            return Ok(self.clone());
        }
        let dev = ScorableRows::select_against(&self.dev, &[&self.train], seen, self.benchmark_test.is_some()).rows;
        let all = counted(self.dev.len(), "validation (dev) row");
        ensure!(
            !dev.is_empty() || !needs_dev,
            "the model or its word vectors were trained on the labels of all {all}, so settings cannot be tuned on those \
             rows. Train them on other data, or on a dataset that has its own dev split"
        );
        if dev.len() < self.dev.len() && needs_dev {
            notice(format!(
                "The model or its word vectors were trained on the labels of {} of {all}, so those were not used to \
                 choose settings.",
                with_commas(self.dev.len() - dev.len())
            ));
        }
        Ok(Training { dev, ..self.clone() })
    }

    /// The digest of both splits. If the dev split is small or missing, it also covers the groups and the seed, because
    /// they decide which rows are held out.
    pub fn digest(&self) -> Digest {
        let groups = (self.dev.len() < SMALL_DEV_ROWS).then(|| {
            let ids: Vec<_> = self.train.iter().map(|row| (row.group, row.train_only)).collect();
            (ids, self.train.handling.duplicates_only, self.seed)
        });
        Digest::of(&(self.train.digest(), self.dev.digest(), groups, self.benchmark_test))
    }
}
