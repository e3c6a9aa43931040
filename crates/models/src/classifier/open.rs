//! Finds a classifier by its name: a saved file, `ready`, or a model that others have published.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use sentsh_compute::int8::Precision;
use sentsh_data::Split;
use sentsh_io::download::hub;
use sentsh_labels::label;
use sentsh_runtime::error::unknown;
use sentsh_runtime::text::list;
use sentsh_runtime::{Device, Options, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Classifier, Metadata, Origin, TrainingRows, scale_of};
use crate::Model;
use crate::encoder::published;
use crate::ready::{self, FittedReady, Ready, ReadyOptions};
use crate::relabel::Relabelled;

/// The labels that a classifier should predict in place of its own.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an array of labels, or a map from the classifier's labels to yours")]
pub enum Labels {
    /// These labels, which are matched to its own by meaning.
    List(Vec<String>),
    /// A new name for each of its labels. One that is left out is never predicted.
    Map(BTreeMap<String, String>),
}

/// The options of [`Classifier::open`].
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OpenOptions {
    /// The labels to predict: an array, which is matched by meaning, or a map such as #{ LABEL_0: "negative" }.
    pub labels: Option<Labels>,
    /// For "ready": the encoder, as a folder or a name on the hub. By default, each text's language decides.
    pub encoder: Option<String>,
    /// For a published model: "auto", "float32" or "int8", as in `encoder`.
    pub precision: Precision,
    /// Where it computes. Scripts get this from the command line.
    #[serde(skip)]
    pub device: Device,
}

impl Options for OpenOptions {}

impl Classifier {
    /// The classifier in the file `name`, or the model `ready`, or a published sequence classifier in a folder or on the
    /// Hugging Face hub.
    pub fn open(name: &str, options: &OpenOptions) -> Result<Classifier> {
        let path = Path::new(name);
        let is_ready = name == ready::NAME && !path.is_file();
        let is_published = !is_ready && (path.is_dir() || is_hub_name(name) || name.starts_with(hub::SCHEME));
        ensure!(is_ready || options.encoder.is_none(), "{name} has its own encoder: only `ready` can be given another");
        ensure!(
            is_published || options.precision == Precision::Auto,
            "{name} has its own precision: only a published model can be given another"
        );
        let recipe = format!("classifier({name:?})");
        let metadata = Metadata { name: name.into(), recipe, ..Metadata::default() };
        let classifier = if is_ready {
            let recipe = Ready::new(&ReadyOptions { encoder: options.encoder.clone(), balanced: false })?;
            let fitted = Arc::new(FittedReady::new(recipe.clone(), options.device));
            let rows = TrainingRows::InMemory([ready::ALL_SENTENCES.clone(), Split::default()]);
            let ready = Classifier::new(Metadata { labels: ready::labels(), ..metadata }, fitted, rows, options.device);
            Classifier { origin: Origin::Ready(Model::new(recipe).named(name)), ..ready }
        } else if is_published {
            let (fitted, labels) = published::load(name, options.precision, options.device)?;
            let metadata = Metadata { labels, ..metadata };
            let published = Classifier::new(metadata, Arc::new(fitted), TrainingRows::Unknown, options.device);
            Classifier { origin: Origin::Published, ..published }
        } else {
            Classifier::load_on(path, options.device)?
        };
        match &options.labels {
            None => Ok(classifier),
            Some(Labels::List(labels)) => classifier.with_labels(labels),
            Some(Labels::Map(names)) => classifier.with_renamed_labels(names),
        }
    }

    /// Whether [`open`](Self::open) would look for `name` as a file, a folder or a model on the hub.
    pub fn is_location(name: &str) -> bool {
        Path::new(name).exists() || name.contains(['/', '.'])
    }

    /// A classifier that predicts `labels`, which are matched to its own by meaning.
    pub fn with_labels(&self, labels: &[String]) -> Result<Classifier> {
        let labels = label::sorted(labels.iter().map(|label| label.trim()));
        let targets = Relabelled::targets(self.name(), self.labels(), &labels)?;
        self.relabelled(labels, targets)
    }

    /// The same classifier without its threshold for review, so that its labels can be merged or dropped.
    #[doc(hidden)]
    pub fn without_threshold(&self) -> Classifier {
        Classifier { threshold: None, ..self.clone() }
    }

    fn with_renamed_labels(&self, names: &BTreeMap<String, String>) -> Result<Classifier> {
        let labels = label::sorted(names.values().map(|label| label.trim()));
        ensure!(labels.len() >= 2, "the mapping must give two labels or more");
        let mut targets = vec![None; self.labels().len()];
        for (own, name) in names {
            let Some(class) = self.labels().iter().position(|label| label::canonical(label) == label::canonical(own))
            else {
                return Err(unknown("label", own, self.labels().iter().map(String::as_str)));
            };
            targets[class] = labels.iter().position(|label| label == name.trim());
        }
        self.relabelled(labels, targets)
    }

    /// `targets` has, for each of its classes, the position in `labels` of the label that it becomes.
    fn relabelled(&self, labels: Vec<String>, targets: Vec<Option<usize>>) -> Result<Classifier> {
        let keeps_classes =
            targets.len() == labels.len() && (0..labels.len()).all(|class| targets.contains(&Some(class)));
        ensure!(
            keeps_classes || self.threshold.is_none(),
            "the threshold of --target-accuracy holds only for the labels {}, so `labels` can rename them but cannot drop or \
             merge any. Train a classifier on the labels {} instead",
            list(self.labels(), 8),
            list(&labels, 8)
        );
        Ok(Classifier {
            fitted: Arc::new(Relabelled::new(self.fitted.clone(), targets, labels.len())),
            scale: scale_of(&labels),
            metadata: Metadata { labels, ..Metadata::clone(&self.metadata) }.into(),
            tuned: None,
            origin: if matches!(self.origin, Origin::Trained) { Origin::Trained } else { Origin::Published },
            ..self.clone()
        })
    }
}

/// Whether `name` is `owner/model`. A misspelt path is not sent to the hub, if its folder exists or it ends in `.model`.
fn is_hub_name(name: &str) -> bool {
    name.split_once('/').is_some_and(|(owner, model)| {
        !owner.is_empty() && !model.contains('/') && !model.ends_with(".model") && !Path::new(owner).exists()
    })
}
