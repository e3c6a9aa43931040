//! A prediction together with the decision whether a person should review it.

use std::path::Path;

use sentsh_data::write;
use sentsh_io::options::DatasetOptions;
use sentsh_io::write::{Cell, Prediction};
use sentsh_labels::Scale;
use sentsh_runtime::text::{counted, list, with_commas};
use sentsh_runtime::{Result, ensure, notice};

use crate::label_counts::LabelCounts;
use crate::{Classifier, RunContext};

/// All that a classifier says about one text.
#[derive(Debug, Clone, PartialEq)]
pub struct Decision<'a> {
    /// The most probable label.
    pub label: &'a str,
    /// Its calibrated probability.
    pub confidence: f32,
    /// The calibrated probability of each label, in the order of [`Classifier::labels`].
    pub probabilities: Vec<f32>,
    /// Whether a person should check it: the text has no known word, or the confidence is below the classifier's
    /// [`threshold`](Classifier::threshold).
    pub review: bool,
    /// Whether the text has a word that the classifier knows. An empty text has none.
    pub has_known_word: bool,
    /// If the labels are ordered, the mean of their values on the [`Scale`], weighted by their probabilities.
    pub expected: Option<f64>,
}

/// The columns that [`Classifier::label_file`] adds after `predicted` and `confidence`.
#[derive(Debug, Clone, Copy, Default)]
pub struct ExtraColumns {
    /// Whether to add `review`. A classifier that has a threshold always adds it.
    pub review: bool,
    /// Whether to add `expected`, the expected rating.
    pub expected: bool,
    /// Whether to add a column for the probability of each label.
    pub probabilities: bool,
}

impl ExtraColumns {
    fn names(&self, classifier: &Classifier) -> Vec<String> {
        let mut names = Vec::new();
        if self.review {
            names.push("review".into());
        }
        if self.expected {
            names.push("expected".into());
        }
        if self.probabilities {
            names.extend(classifier.probability_columns());
        }
        names
    }

    fn cells(&self, decision: &Decision) -> Vec<Cell> {
        let mut cells = Vec::new();
        if self.review {
            cells.push(Cell::Flag(decision.review));
        }
        if self.expected {
            cells.extend(decision.expected.map(Cell::Number));
        }
        if self.probabilities {
            cells.extend(decision.probabilities.iter().copied().map(Cell::Probability));
        }
        cells
    }
}

impl Classifier {
    /// The label, the probabilities and the need for review of each text, from one pass of the model.
    pub fn decide(&self, texts: &[&str]) -> Result<Vec<Decision<'_>>> {
        self.decide_in(texts, &RunContext::for_new_texts(self.device))
    }

    /// Like [`decide`](Self::decide), for texts that other runs need too.
    #[doc(hidden)]
    pub fn decide_for_dataset(&self, texts: &[&str]) -> Result<Vec<Decision<'_>>> {
        self.decide_in(texts, &RunContext::for_dataset(self.device))
    }

    fn decide_in(&self, texts: &[&str], context: &RunContext) -> Result<Vec<Decision<'_>>> {
        let answers = self.answers(texts, context)?;
        let known = self.known_texts(texts);
        let decide = |row: usize| {
            let probabilities = answers.probabilities.row(row).to_vec();
            Decision {
                label: answers.label(row, self.labels()),
                confidence: answers.confidence(row),
                review: self.needs_review(answers.confidence(row), known[row]),
                has_known_word: known[row],
                expected: self.scale().map(|scale| scale.expected(&probabilities)),
                probabilities,
            }
        };
        Ok((0..texts.len()).map(decide).collect())
    }

    /// The name of a table's column for the probability of each label.
    #[doc(hidden)]
    pub fn probability_columns(&self) -> impl Iterator<Item = String> {
        self.labels().iter().map(|label| format!("probability_{label}"))
    }

    pub(super) fn needs_review(&self, confidence: f32, has_known_word: bool) -> bool {
        !has_known_word || confidence == 0.0 || self.threshold().is_some_and(|threshold| !threshold.keeps(confidence))
    }

    /// Writes each row of `input` to `output` with its prediction, and returns the number of rows. `None` means
    /// standard input or standard output. See [`write::annotate`].
    pub fn label_file(
        &self,
        input: Option<&Path>,
        output: Option<&Path>,
        options: &DatasetOptions,
        mut extra: ExtraColumns,
    ) -> Result<usize> {
        ensure!(
            !extra.expected || self.scale().is_some(),
            "an expected rating needs {}, but the labels are {}",
            Scale::DESCRIPTION,
            list(self.labels(), 8)
        );
        extra.review |= self.threshold().is_some();
        let mut unknown_texts = 0;
        let mut for_review = 0;
        let mut counts = LabelCounts::new(self.labels());
        let mut is_first_batch = true;
        let predict = |texts: &[&str]| {
            let decisions = match std::mem::take(&mut is_first_batch) {
                true => self.decide_first_batch(texts, input, options)?,
                false => self.decide(texts)?,
            };
            counts.add(decisions.iter().map(|decision| decision.label));
            unknown_texts += decisions.iter().filter(|decision| !decision.has_known_word).count();
            for_review += decisions.iter().filter(|decision| decision.review).count();
            let prediction = |decision: &Decision| Prediction {
                label: decision.label.into(),
                confidence: decision.confidence,
                extra: extra.cells(decision),
            };
            Ok(decisions.iter().map(prediction).collect())
        };
        let names = extra.names(self);
        let rows = write::annotate_with(input, output, options, self.columns().text.as_deref(), &names, predict)?;
        let all = counted(rows, "row");
        if extra.review {
            notice(format!("Marked {} of {all} for review.", with_commas(for_review)));
        } else if unknown_texts > 0 {
            notice(format!(
                "In {} of {all}, the text has no word that the classifier knows, so the prediction is a guess. \
                 `--review` marks these rows.",
                with_commas(unknown_texts)
            ));
        }
        counts.announce(rows, output);
        Ok(rows)
    }
}
