//! The family of models that learn nothing and give a label without probabilities: LLMs and rules.

mod rule;

use std::fmt;
use std::sync::Arc;

use ndarray::Array2;
use sentsh_compute::device::Work;
use sentsh_data::{Row, Split, Training};
use sentsh_labels::label::NO_LABEL;
use sentsh_runtime::archive::Writer;
use sentsh_runtime::{Result, bail, ensure};
use serde::Serialize;
use serde_json::Value;

use self::rule::Rule;
use crate::llm::{Llm, LlmOptions};
use crate::{
    DataSize, ExternalPredictions, Family, Fit, FitKind, FitOptions, Fitted, Labelling, Model, Properties, Report,
    RunContext,
};

/// A recipe of this family.
#[derive(Debug, Clone, Serialize)]
enum Labeller {
    Llm(Arc<Llm>),
    Rule(Rule),
}

impl Labeller {
    /// Chooses one of `labels` for each text. If `labels` is empty, the labeller's own are used.
    fn label(&self, texts: &[&str], labels: &[String], train: &Split, seed: u64) -> Result<Labelling> {
        match self {
            Labeller::Llm(llm) => llm.label(texts, labels, train, seed),
            Labeller::Rule(rule) => rule.label(texts, labels),
        }
    }
}

impl Model {
    /// An LLM behind the OpenAI-compatible chat API at `url`. Nothing is sent until it predicts.
    pub fn llm(url: &str, options: LlmOptions) -> Result<Model> {
        let mut name = options.model.clone().unwrap_or("LLM".into());
        if options.examples > 0 {
            name += &format!(", {}-shot", options.examples);
        }
        Ok(Model::new(Labeller::Llm(Arc::new(Llm::new(url, options)?))).named(&name))
    }

    /// A model that gives each text the label that `function` returns. `None` counts as a wrong prediction.
    pub fn rule(name: &str, function: impl Fn(&str) -> Result<Option<String>> + Send + Sync + 'static) -> Model {
        Model::new(Labeller::Rule(Rule::new(name, Arc::new(function))))
    }

    /// The label of each text, from a model that needs no training: an LLM or a rule. Where its answer is not a label,
    /// the result is `(no label)`.
    pub fn predict(&self, texts: &[&str]) -> Result<Vec<String>> {
        let Some(labeller) = (&*self.recipe as &dyn std::any::Any).downcast_ref::<Labeller>() else {
            bail!("{} must be trained first: write model.fit(dataset).predict(texts)", self.name())
        };
        Ok(labeller.label(texts, &[], &Split::default(), 0)?.labels)
    }
}

impl ExternalPredictions for Labeller {
    fn labels_for(&self, rows: &Split, labels: &[String], train: &Split, seed: u64) -> Result<Labelling> {
        self.label(&rows.texts(), labels, train, seed)
    }
}

impl Family for Labeller {
    fn properties(&self) -> Properties<'_> {
        Properties {
            family_name: "Labeller",
            fit_kind: FitKind::Training,
            needs_dev: false,
            // The seed chooses an LLM's examples.
            is_random: matches!(self, Labeller::Llm(llm) if llm.uses_examples()),
            vectors: Vec::new(),
            has_closure: matches!(self, Labeller::Rule(_)),
            work: Work::Light,
            // An LLM is started first, because it mostly waits.
            cost: if matches!(self, Labeller::Llm(_)) { 1e8 } else { 1.0 },
        }
    }

    fn fit(&self, training: &Training, options: &FitOptions, _: &RunContext) -> Result<Fit> {
        ensure!(
            options.target_accuracy.is_none(),
            "{self} gives no probabilities, so it cannot have a target accuracy"
        );
        let fitted = FittedLabeller {
            labeller: self.clone(),
            labels: training.labels.clone(),
            train: training.train.clone(),
            seed: options.seed(),
        };
        Ok(Fit { fitted: Box::new(fitted), report: Report::default(), tuned: Model::new(self.clone()) })
    }

    fn estimated_memory(&self, _: &DataSize) -> usize {
        0
    }

    fn precompute(&self, rows: &[&Row]) -> Result<Model> {
        Ok(Model::new(match self {
            Labeller::Rule(rule) => Labeller::Rule(rule.precomputed(rows)?),
            Labeller::Llm(_) => self.clone(),
        }))
    }

    fn external_predictions(&self) -> Option<&dyn ExternalPredictions> {
        Some(self)
    }
}

impl fmt::Display for Labeller {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Labeller::Llm(llm) => llm.fmt(f),
            Labeller::Rule(rule) => rule.fmt(f),
        }
    }
}

/// A labeller with the labels and the examples of a dataset.
struct FittedLabeller {
    labeller: Labeller,
    labels: Vec<String>,
    train: Split,
    seed: u64,
}

impl Fitted for FittedLabeller {
    /// The chosen label has the probability 1. If the answer is [`NO_LABEL`], all labels have 0.
    fn probabilities(&self, texts: &[&str], _: &RunContext) -> Result<Array2<f32>> {
        let answers = self.labeller.label(texts, &self.labels, &self.train, self.seed)?.labels;
        let is_chosen = |text: usize, class: usize| answers[text] != NO_LABEL && answers[text] == self.labels[class];
        Ok(Array2::from_shape_fn((texts.len(), self.labels.len()), |(text, class)| is_chosen(text, class).into()))
    }

    fn parameters(&self) -> usize {
        0
    }

    fn has_classes(&self, classes: usize) -> bool {
        self.labels.len() == classes
    }

    fn store<'a>(&'a self, _: &mut Writer<'a>) -> Result<Value> {
        bail!(
            "{} cannot be saved, because a classifier file holds no code and calls no server. Let it label your texts, \
             and train a model on those, as scripts/label_with_llm.rhai does",
            self.labeller
        )
    }
}
