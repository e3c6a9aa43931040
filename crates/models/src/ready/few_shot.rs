//! Learning from few labels: a user's rows are added to the bundled sentences, if their labels are sentiment.

use std::fmt;
use std::sync::Arc;

use sentsh_compute::device::Work;
use sentsh_data::{Dataset, Row, Split, Training};
use sentsh_labels::label;
use sentsh_runtime::text::{counted, with_commas};
use sentsh_runtime::{Device, Result, notice};
use sentsh_statistics::Metric;
use serde::Serialize;

use super::language::{DETECTOR, Language};
use super::sentences::get_sentences;
use super::{FittedReady, LABELS, Ready, ReadyOptions, build_linear_model, simplify_rows};
use crate::family::Parts;
use crate::relabel::Relabelled;
use crate::{DataSize, Family, Fit, FitOptions, Fitted, Model, Properties, RunContext};

/// From this many training rows on, the sentences are not used. In trials on dev splits, their gain shrank as the rows
/// grew to 1,500.
const ENOUGH_ROWS: usize = 2000;
/// Labels such as 0 and 1 count as sentiment if the model of the sentences agrees with this share of the rows.
const MIN_AGREEMENT: f64 = 0.7;

#[derive(Debug, Clone, Serialize)]
struct FewShot {
    ready: Ready,
    /// The model for data that has enough rows, or whose labels are not sentiment. It is empty once the sentences have
    /// been chosen, so that training again on more rows gives the same kind of model.
    otherwise: Parts,
}

impl Model {
    /// With fewer than 2,000 training rows whose labels are sentiment, a model that learns from those and from the
    /// sentences of [`zero_shot`](Self::zero_shot). With other data, `otherwise`.
    pub fn few_shot(otherwise: Model, options: &ReadyOptions) -> Result<Model> {
        Ok(Model::new(FewShot { ready: Ready::new(options)?, otherwise: Parts::new("few_shot", vec![otherwise])? }))
    }
}

/// The polarity of each label, if the rows are few and the labels may run from negative to positive.
fn polarities_if_few(train: &Split, labels: &[String]) -> Option<Vec<Option<i8>>> {
    let polarities = label::polarities(labels)?;
    let has_both_ends = polarities.contains(&Some(-1)) && polarities.contains(&Some(1));
    (train.len() < ENOUGH_ROWS && has_both_ends).then_some(polarities)
}

impl FewShot {
    /// Whether the rows are few, and their labels are sentiment.
    fn suits(&self, training: &Training, context: &RunContext) -> Result<bool> {
        let Some(polarities) = polarities_if_few(&training.train, &training.labels) else { return Ok(false) };
        if training.labels.iter().any(|name| label::strength(name).is_some()) {
            return Ok(true);
        }
        // Numbers can be the codes of topics, or can run from positive to negative.
        let texts = training.train.texts();
        let probabilities = FittedReady::new(self.ready.clone(), context.device).probabilities(&texts, context)?;
        let classes = training.classes();
        let agreement = |polarity: i8| {
            let rows = (0..texts.len()).filter(|&row| polarities[classes[row]] == Some(polarity));
            let agrees = |&row: &usize| (probabilities[(row, 2)] > probabilities[(row, 0)]) == (polarity > 0);
            rows.clone().filter(agrees).count() as f64 / rows.count() as f64
        };
        Ok((agreement(-1) + agreement(1)) / 2.0 >= MIN_AGREEMENT)
    }

    fn fit_with_sentences(&self, training: &Training, options: &FitOptions, context: &RunContext) -> Result<Fit> {
        let language = match self.ready.encoder {
            Some(_) => Language::English,
            None => DETECTOR.select_language(&training.train.texts()),
        };
        let sentences = get_sentences(language);
        notice(format!(
            "With only {}, the model also learns from the {} sentiment sentences that ship with sentsh.",
            counted(training.train.len(), "training row"),
            with_commas(sentences.len())
        ));
        let balanced = self.ready.balanced || matches!(options.metric, Metric::MacroF1 | Metric::MacroRecall);
        let model = build_linear_model(self.ready.load_features(language)?, balanced)?;
        let pooled = with_sentences(training, sentences)?;
        let fit = model.recipe.fit(&pooled, &FitOptions::default(), context)?;
        let targets = pooled.labels.iter().map(|name| training.labels.iter().position(|own| own == name)).collect();
        let fitted = FittedReady::from_model(fit.fitted.into(), pooled.labels.len());
        let fitted = Relabelled::new(Arc::new(fitted), targets, training.labels.len());
        let tuned = FewShot { ready: self.ready.clone(), otherwise: Parts(Vec::new()) };
        Fit::score_on_dev(fitted, tuned, training, options, context)
    }
}

/// The sentences followed by the training rows.
///
/// A sentence gets each of the user's labels of its polarity in turn, so it does not help to choose between them. If the
/// user has no such label, it gets one that is dropped after training.
fn with_sentences(training: &Training, sentences: &Split) -> Result<Training> {
    let polarities = label::polarities(&training.labels).unwrap_or_default();
    let mut rows = Vec::new();
    for (own, polarity) in LABELS.into_iter().zip([-1, 0, 1]) {
        let matching = training.labels.iter().zip(&polarities).filter(|(_, other)| **other == Some(polarity));
        let mut names: Vec<Arc<str>> = matching.map(|(name, _)| name.as_str().into()).collect();
        if names.is_empty() {
            names.push(format!("(bundled {own})").into());
        }
        let sentences = sentences.iter().filter(|row| &*row.label == own);
        rows.extend(sentences.zip(names.iter().cycle()).map(|(row, name)| Row { label: name.clone(), ..row.clone() }));
    }
    rows.extend(training.train.iter().cloned());
    let weights = std::iter::repeat_n(1.0, sentences.len()).chain(user_weights(training)).collect();
    let pooled = Training::new(simplify_rows(&rows), Split::default(), training.columns.clone(), 0)?;
    Ok(pooled.with_row_weights(weights))
}

/// The weight of each training row, where a sentence has the weight 1. These rules were chosen on dev splits.
///
/// The more rows there are, the more each of them counts. Few rows say little about how common each label is, so their
/// labels are nearly balanced. That fades as the number of rows grows.
fn user_weights(training: &Training) -> Vec<f32> {
    let rows = training.train.len() as f32;
    let balance = (1.0 - (rows / ENOUGH_ROWS as f32).sqrt()).max(0.0);
    let weights: Vec<f32> = training.weights(true).into_iter().map(|weight| weight.powf(balance)).collect();
    let mean_weight = rows.sqrt() / 10.0;
    let scale = mean_weight * rows / weights.iter().sum::<f32>();
    weights.into_iter().map(|weight| weight * scale).collect()
}

impl Family for FewShot {
    fn properties(&self) -> Properties<'_> {
        Properties { work: Work::Transformer, ..self.otherwise.combine_properties("FewShot") }
    }

    fn fit(&self, training: &Training, options: &FitOptions, context: &RunContext) -> Result<Fit> {
        match self.parts() {
            [otherwise] if !self.suits(training, context)? => otherwise.recipe.fit(training, options, context),
            _ => self.fit_with_sentences(training, options, context),
        }
    }

    fn estimated_memory(&self, size: &DataSize) -> usize {
        self.otherwise.estimated_memory_of_each(size).fold(self.ready.estimated_memory(size), usize::max)
    }

    fn precompute(&self, rows: &[&Row]) -> Result<Model> {
        Ok(Model::new(FewShot { ready: self.ready.clone(), otherwise: self.otherwise.precomputed(rows)? }))
    }

    fn advise(&self, dataset: &Dataset, device: Device) {
        // With few rows, the encoder is chosen to suit the language.
        if polarities_if_few(&dataset.train, &dataset.labels()).is_none() {
            self.parts().iter().for_each(|model| model.recipe.advise(dataset, device));
        }
    }

    fn parts(&self) -> &[Model] {
        &self.otherwise.0
    }
}

impl fmt::Display for FewShot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.parts() {
            [otherwise] => write!(f, "few_shot({})", otherwise.recipe),
            _ => write!(f, "few_shot(..)"),
        }
    }
}
