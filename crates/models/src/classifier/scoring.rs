//! Scores a classifier on labelled rows, without those that it was trained on.

use std::collections::BTreeMap;
use std::sync::Arc;

use sentsh_data::related::ScorableRows;
use sentsh_data::{Row, Split};
use sentsh_labels::label;
use sentsh_runtime::text::{counted, list, with_commas};
use sentsh_runtime::{Result, ensure, notice};

use super::{Classifier, Origin, TrainingRows};
use crate::relabel::match_scored_labels;
use crate::{Prediction, RunContext, ScoreOptions, Scores};

impl Classifier {
    /// The scores on labelled rows. Copies of the rows that it was trained or tuned on are left out and counted, and
    /// it is an error if no row is left. A row whose label was not in the training data counts as wrong.
    pub fn score(&self, rows: &Split) -> Result<Scores> {
        self.score_with(rows, &ScoreOptions::default())
    }

    /// Like [`score`](Self::score), with a choice of the metric and of the slices that reports show.
    pub fn score_with(&self, rows: &Split, options: &ScoreOptions) -> Result<Scores> {
        ensure!(!rows.is_empty(), "there are no rows to score");
        let found = label::ordered(rows.iter());
        // Ratings that are finer than its sentiment words are matched to those words, and not the other way round.
        let has_finer_ratings = found.len() > self.labels().len()
            && found.iter().all(|name| label::rating(name).is_some())
            && self.labels().iter().all(|name| label::strength(name).is_some());
        if !matches!(self.origin, Origin::Trained) && found.len() > 1 && !has_finer_ratings {
            return Classifier { origin: Origin::Trained, ..self.with_labels(&found)? }.score_with(rows, options);
        }
        let is_benchmark = self.metadata.benchmark_test.is_some_and(|test| test == rows.digest());
        let ScorableRows { rows: unseen, near_copies, .. } = self.select_scorable_rows(rows, is_benchmark)?;
        let left_out = rows.len() - unseen.len();
        let unseen = self.with_own_labels(&unseen)?;
        options.metric.check(&self.labels_with_those_of(&unseen))?;
        let scores = self.score_unchecked(&unseen, &RunContext::for_dataset(self.device))?;
        let is_benchmark = is_benchmark && left_out == 0;
        let near_copies = if unseen.handling.score_all { Vec::new() } else { near_copies };
        Ok(Scores { options: options.clone(), left_out, near_copies, is_benchmark, ..scores })
    }

    /// Its labels and those of `rows`, in order.
    pub(super) fn labels_with_those_of(&self, rows: &Split) -> Vec<String> {
        label::sorted(label::ordered(rows.iter()).iter().chain(self.labels()).map(String::as_str))
    }

    fn select_scorable_rows(&self, rows: &Split, is_benchmark: bool) -> Result<ScorableRows> {
        if self.has_unknown_training_rows() {
            notice(
                "This classifier does not record its training rows, because others trained it or it was saved in an older \
                 format. So it cannot be checked for leakage. If it was trained on any of these rows, the score is too high.",
            );
        }
        let scorable = match &self.training_rows {
            TrainingRows::InMemory(splits) => {
                ScorableRows::select_against(rows, &splits.each_ref(), &self.pretraining_rows, is_benchmark)
            }
            stored => {
                ScorableRows::select(rows, || stored.hashes().unwrap_or_default(), &self.pretraining_rows, is_benchmark)
            }
        };
        let unseen = &scorable.rows;
        let all = counted(rows.len(), "row");
        let learner =
            if self.pretraining_rows.is_empty() { "the classifier was" } else { "the classifier or its vectors were" };
        ensure!(
            !unseen.is_empty(),
            "{learner} trained on all {all} or on near-copies of them, so none is left to score. Use other labelled rows"
        );
        if unseen.len() < rows.len() {
            let seen = with_commas(rows.len() - unseen.len());
            notice(format!(
                "{seen} of {all} were not scored, because {learner} trained on the same or nearly the same texts."
            ));
        }
        Ok(scorable)
    }

    /// The rows, with their labels spelled as the classifier spells them. It is an error if it knows none of the labels.
    fn with_own_labels(&self, rows: &Split) -> Result<Split> {
        let found = label::ordered(rows.iter());
        let matched = found.iter().zip(match_scored_labels(&found, self.labels()));
        let spellings: BTreeMap<&str, Arc<str>> =
            matched.filter_map(|(name, own)| Some((name.as_str(), own?.into()))).collect();
        let unknown: Vec<&Row> = rows.iter().filter(|row| !spellings.contains_key(&*row.label)).collect();
        let unknown_labels = list(&label::ordered(unknown.iter().copied()), 8);
        ensure!(
            unknown.len() < rows.len(),
            "the rows have the labels {unknown_labels}, but the classifier knows {}",
            list(self.labels(), 8)
        );
        if !unknown.is_empty() {
            let count = with_commas(unknown.len());
            notice(format!("Rows whose label is not in the training data count as wrong: {count} ({unknown_labels})."));
        }
        Ok(rows.select_with(0..rows.len(), |position| {
            let row = &rows[position];
            Row { label: spellings.get(&*row.label).unwrap_or(&row.label).clone(), ..row.clone() }
        }))
    }

    /// The scores on rows that the caller has already checked for leakage.
    pub(super) fn score_unchecked(&self, rows: &Split, context: &RunContext) -> Result<Scores> {
        let answers = self.answers(&rows.texts(), context)?;
        let predictions = rows.iter().enumerate().map(|(index, row)| Prediction {
            text: row.text.to_string(),
            label: row.label.to_string(),
            predicted: answers.label(index, self.labels()).into(),
            confidence: answers.confidence(index),
        });
        Ok(Scores::new(self, rows, predictions.collect(), answers.probabilities))
    }
}
