//! Trains a classifier and estimates its score on new rows, by cross-validation where one test split is too small.

use ndarray::{Array2, s};
use sentsh_data::{Dataset, Split};
use sentsh_runtime::{Context, Error, Result, notice};

use crate::{Classifier, FitOptions, Model, ScoreOptions, Scores};

impl Model {
    /// Fits the model, and scores it on the test split. The classifier is in [`Scores::classifier`].
    ///
    /// If sentsh made the default splits of a dataset with few rows or few groups, the scores are those of
    /// cross-validation, in which each fold is trained on as many rows as the classifier.
    pub fn evaluate(&self, dataset: &Dataset, options: &FitOptions) -> Result<Scores> {
        let classifier = self.fit(dataset, options)?;
        let score_options = ScoreOptions { metric: options.metric, by: None };
        if dataset.origin.has_default_splits
            && let Some(fold_count) = dataset.choose_fold_count(0)
        {
            let score_fold = |fold: &Dataset| self.fit(fold, options)?.score_with(&fold.test, &score_options);
            match dataset.folds(fold_count).and_then(|folds| folds.iter().map(score_fold).collect()) {
                Ok(folds) => return Ok(pool_scores(&classifier, folds)),
                Err(Error::Failed(reason)) => notice(format!("The score is not cross-validated: {reason}.")),
                Err(error) => return Err(error),
            }
        }
        classifier.score_with(&dataset.test, &score_options).context(&dataset.name)
    }
}

/// The predictions of all `folds` together, as scores of `classifier`.
fn pool_scores(classifier: &Classifier, folds: Vec<Scores>) -> Scores {
    let split = folds.iter().fold(Split::default(), |pooled, fold| pooled.concat(&fold.split));
    let mut probabilities = Array2::zeros((split.len(), classifier.labels().len()));
    let mut first_row = 0;
    for fold in &folds {
        let mut pooled_rows = probabilities.slice_mut(s![first_row..first_row + fold.rows.len(), ..]);
        // A fold can lack a rare label.
        for (label, column) in fold.classifier.labels().iter().zip(fold.probabilities.columns()) {
            if let Some(class) = classifier.labels().iter().position(|own| own == label) {
                pooled_rows.column_mut(class).assign(&column);
            }
        }
        first_row += fold.rows.len();
    }
    let predictions = folds.iter().flat_map(|fold| fold.rows.iter().cloned()).collect();
    Scores {
        options: folds[0].options.clone(),
        left_out: folds.iter().map(|fold| fold.left_out).sum(),
        fold_count: Some(folds.len()),
        ..Scores::new(classifier, &split, predictions, probabilities)
    }
}
