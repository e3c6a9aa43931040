//! Chooses the rows of a summary, predicts their labels, and decides whether the given labels can correct those.

use ndarray::{Array2, Axis};
use rand::seq::SliceRandom;
use sentsh_data::Split;
use sentsh_data::read::Feedback;
use sentsh_data::related::Relation;
use sentsh_labels::label::{self, MAX_LABELS};
use sentsh_models::Classifier;
use sentsh_runtime::text::{counted, with_commas};
use sentsh_runtime::{Result, ensure, random};
use sentsh_statistics::{argmax, find_sampling_bias};

use super::timeline::Periods;
use super::{Basis, SummaryOptions, list_groups};

/// By default, a file is sampled if its encoders would take more multiplications than this: some minutes on two cores.
/// A count decides, and not a clock, so that the same seed gives the same result.
const MAX_MULTIPLICATIONS: f64 = 5e13;
const MIN_SAMPLE_SIZE: usize = 1000;
/// About how many multiplications a token takes in the default encoder of topics, and how many bytes it has.
const TOPIC_COST: f64 = 11e6;
const BYTES_PER_TOKEN: f64 = 4.0;

/// What is known of each row that a summary uses.
pub(super) struct Observations {
    pub rows: Split,
    pub labels: Vec<String>,
    pub true_classes: Vec<Option<usize>>,
    /// Without a model, these are the true classes.
    pub predicted_classes: Vec<usize>,
    pub probabilities: Array2<f32>,
    pub uses_model: bool,
    pub basis: Basis,
    pub notes: Vec<String>,
}

impl Observations {
    pub fn collect(feedback: &Feedback, classifier: &Classifier, options: &SummaryOptions) -> Result<Observations> {
        let all = &feedback.rows;
        let is_labelled = |index: &usize| !all[*index].label.is_empty();
        let labelled_count = (0..all.len()).filter(is_labelled).count();
        let uses_model = labelled_count < all.len();
        let mut basis = if labelled_count == 0 {
            Basis::Predicted
        } else if uses_model {
            Basis::Corrected
        } else {
            Basis::Labels
        };
        let mut notes = Vec::new();
        if labelled_count == 0 && options.label.is_some() {
            notes.push("The column of labels is empty.".into());
        }

        let mut indices = Vec::from_iter(0..all.len());
        if basis == Basis::Corrected {
            let relations = classifier.find_relations(all);
            let unseen: Vec<usize> = (0..all.len()).filter(|&index| relations[index] == Relation::Unrelated).collect();
            let seen_label_count = labelled_count - unseen.iter().filter(|index| is_labelled(index)).count();
            // A model makes the other labels count about twice, so without more than half of them it gains nothing.
            if 2 * seen_label_count >= labelled_count {
                basis = Basis::Labels;
                notes.push(format!(
                    "The model was trained on {} of the {}, so the shares rest on the labels alone.",
                    with_commas(seen_label_count),
                    counted(labelled_count, "labelled row")
                ));
            } else if unseen.len() < all.len() {
                let seen_rows = counted(all.len() - unseen.len(), "row");
                notes.push(format!("{seen_rows} that the model was trained on, or near-copies of them, are left out."));
                indices = unseen;
            }
        }

        let limit = options.rows.unwrap_or_else(|| compute_row_limit(all, uses_model.then_some(classifier), options));
        let mut further_labelled = Vec::new();
        if indices.len() > limit {
            indices.shuffle(&mut random::stream(options.run.seed, "summary", 0));
            let others = indices.split_off(limit);
            if uses_model {
                further_labelled = others.into_iter().filter(is_labelled).take(limit).collect();
            }
            notes.push(format!(
                "A random sample of {} stands for the file. The counts are those of the sample, and the intervals allow for its size.",
                counted(limit, "row")
            ));
        }
        indices.extend(&further_labelled);
        indices.sort_unstable();
        let rows = all.select_with(indices.iter().copied(), |index| all[index].clone());

        let mut observations = Observations::predict(rows, uses_model.then_some(classifier), basis, notes)?;
        if let Some(difference) = observations.find_bias(feedback, options)? {
            observations.basis = Basis::Predicted;
            observations.notes.push(format!(
                "The labelled rows are not a random sample: they differ from the others in {difference}. So they cannot \
                 correct the predictions for the other rows."
            ));
            further_labelled.sort_unstable();
            let kept = (0..indices.len()).filter(|&row| further_labelled.binary_search(&indices[row]).is_err());
            observations = observations.select(&kept.collect::<Vec<_>>());
        }
        Ok(observations)
    }

    /// The labels are those of the rows, and the classifier's are matched to them by meaning.
    fn predict(rows: Split, classifier: Option<&Classifier>, basis: Basis, notes: Vec<String>) -> Result<Observations> {
        let mut labels = label::ordered(rows.iter().filter(|row| !row.label.is_empty()));
        ensure!(
            labels.len() <= MAX_LABELS,
            "the column of labels has {}; the limit is {MAX_LABELS}",
            counted(labels.len(), "value")
        );
        let mut predictions = None;
        if let Some(classifier) = classifier {
            let mut classifier = classifier.without_threshold();
            if labels.len() == 1 {
                let others = classifier.labels().iter().filter(|own| label::canonical(own) != labels[0]);
                labels = label::sorted(others.chain(&labels).map(String::as_str));
            }
            if !labels.is_empty() {
                classifier = classifier.with_labels(&labels)?;
            }
            labels = classifier.labels().into();
            predictions = Some(classifier.predict_for_dataset(&rows.texts())?);
        }
        let true_classes: Vec<_> =
            rows.iter().map(|row| labels.iter().position(|label| **label == *row.label)).collect();
        let probabilities = predictions.unwrap_or_else(|| {
            Array2::from_shape_fn((rows.len(), labels.len()), |(row, class)| (true_classes[row] == Some(class)).into())
        });
        let predicted_classes = probabilities.rows().into_iter().map(argmax).collect();
        let uses_model = classifier.is_some();
        Ok(Observations { rows, labels, true_classes, predicted_classes, probabilities, uses_model, basis, notes })
    }

    fn select(self, indices: &[usize]) -> Observations {
        Observations {
            rows: self.rows.select_with(indices.iter().copied(), |index| self.rows[index].clone()),
            true_classes: indices.iter().map(|&index| self.true_classes[index]).collect(),
            predicted_classes: indices.iter().map(|&index| self.predicted_classes[index]).collect(),
            probabilities: self.probabilities.select(Axis(0), indices),
            ..self
        }
    }

    /// What the labelled rows differ in from the others, if chance does not explain it.
    fn find_bias(&self, feedback: &Feedback, options: &SummaryOptions) -> Result<Option<String>> {
        if self.basis == Basis::Predicted || !self.uses_model {
            return Ok(None);
        }
        let row_count = self.rows.len();
        type Feature<'a> = (String, Box<dyn Fn(usize) -> f64 + 'a>);
        let mut features: Vec<Feature> = vec![
            ("their position in the file".into(), Box::new(|row| row as f64 / row_count as f64)),
            ("their length".into(), Box::new(|row| 1.0 - 100.0 / (100.0 + self.rows[row].text.len() as f64))),
        ];
        // On its own training rows, a model is surer than on others.
        if self.basis == Basis::Corrected {
            let get_confidence = |row: usize| self.probabilities[(row, self.predicted_classes[row])].into();
            features.push(("the model's confidence".into(), Box::new(get_confidence)));
            for class in 0..self.labels.len() {
                features.push((
                    "the model's predictions".into(),
                    Box::new(move |row| self.probabilities[(row, class)].into()),
                ));
            }
        }
        let mut columns = list_groups(&self.rows, feedback, options)?;
        columns.iter_mut().for_each(|(column, _)| *column = format!("the column `{column}`"));
        columns.push(("their dates".into(), Periods::new(&self.rows).groups));
        for (description, groups) in columns {
            for (_, members) in groups {
                features.push((description.clone(), Box::new(move |row| members.binary_search(&row).is_ok().into())));
            }
        }
        let is_labelled: Vec<bool> = self.true_classes.iter().map(Option::is_some).collect();
        let values = features.iter().map(|(_, get_value)| (0..row_count).map(get_value).collect());
        Ok(find_sampling_bias(&is_labelled, values).map(|index| features[index].0.clone()))
    }
}

fn compute_row_limit(rows: &Split, classifier: Option<&Classifier>, options: &SummaryOptions) -> usize {
    let has_topics = options.get_topic_options().count_topics(rows.len()) > 0;
    let cost = classifier.map_or(0.0, Classifier::estimate_cost) + if has_topics { TOPIC_COST } else { 0.0 };
    let tokens_per_row =
        rows.iter().map(|row| row.text.len()).sum::<usize>() as f64 / BYTES_PER_TOKEN / rows.len() as f64;
    // Without an encoder this is infinite, which the cast makes the largest number.
    ((MAX_MULTIPLICATIONS / (cost * tokens_per_row)) as usize).max(MIN_SAMPLE_SIZE)
}
