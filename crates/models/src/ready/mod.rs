//! A sentiment model that needs no labels: logistic regression on a frozen encoder, fitted to sentences that ship with
//! sentsh. `few_shot` adds a user's few labelled rows to those sentences.

mod few_shot;
pub(super) mod fitted;
pub(super) mod language;
mod sentences;
mod weights;

use std::fmt;
use std::sync::Arc;

pub(super) use fitted::FittedReady;
use language::Language;
use schemars::JsonSchema;
pub(super) use sentences::{ALL_SENTENCES, LABELS};
use sentsh_compute::device::{Hardware, Work};
use sentsh_data::{Row, Split, Training};
use sentsh_runtime::archive::{Reader, Stored, Writer};
use sentsh_runtime::text::with_commas;
use sentsh_runtime::{Device, Options, Result, cache, notice};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::encoder::EncoderOptions;
use crate::features::Features;
use crate::fitted::Loader;
use crate::linear::{self, InverseRegularisation, LinearOptions};
use crate::plain_text::simplify_text;
use crate::relabel::Relabelled;
use crate::{DataSize, Family, Fit, FitKind, FitOptions, Fitted, Model, Properties, RunContext};

/// The name of the model on the command line, and in `classifier(name)`.
pub const NAME: &str = "ready";

// These settings were chosen on dev splits: see docs/no-labels.md.
const ENGLISH_ENCODER: &str = "intfloat/e5-base-v2";
const MULTILINGUAL_ENCODER: &str = "intfloat/multilingual-e5-base";
const LAYERS: [usize; 3] = [8, 10, 12];
const EMBEDDING_LENGTH: f32 = 3.0;
const INVERSE_REGULARISATION: f64 = 0.03;

/// The options of the models that start from the bundled sentences.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReadyOptions {
    /// A folder, or a name on the hub. By default, each text goes to an English or a multilingual E5.
    pub encoder: Option<String>,
    /// Whether to weight the rows so that every label counts equally in training.
    pub balanced: bool,
}

impl Options for ReadyOptions {}

/// A recipe for the model.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Ready {
    /// The encoder that the user chose. A default one is downloaded only when a text needs it.
    encoder: Option<Features>,
    balanced: bool,
}

impl Model {
    /// A sentiment model that learns nothing from a dataset but the names of its labels.
    pub fn zero_shot(options: &ReadyOptions) -> Result<Model> {
        Ok(Model::new(Ready::new(options)?))
    }
}

fn embeddings(encoder: &str, layers: Option<Vec<usize>>) -> Result<Features> {
    Features::encoder(encoder, EncoderOptions { layers, length: EMBEDDING_LENGTH, ..Default::default() })
}

pub(super) fn labels() -> Vec<String> {
    LABELS.map(String::from).into()
}

/// The rows, with their texts as [`FittedReady`] gives them to its models.
fn simplify_rows<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Split {
    rows.into_iter().map(|row| Row { text: simplify_text(&row.text).into(), ..row.clone() }).collect()
}

fn build_linear_model(features: Features, balanced: bool) -> Result<Model> {
    Model::logreg(features, LinearOptions { c: InverseRegularisation::One(INVERSE_REGULARISATION), balanced })
}

/// Fits `model` to the sentences for `language`.
fn fit_to_sentences(model: &Model, language: Language, device: Device) -> Result<Box<dyn Fitted>> {
    let sentences = simplify_rows(sentences::get_sentences(language).iter());
    let count = with_commas(sentences.len());
    notice(format!("Fitting the model `{NAME}` to its {count} sentences. This is done only once."));
    let training = Training::new(sentences, Split::default(), Default::default(), 0)?;
    // This has a context of its own, so that the first run does not look slower than later ones.
    Ok(model.recipe.fit(&training, &FitOptions::default(), &RunContext::for_dataset(device))?.fitted)
}

impl Ready {
    pub fn new(options: &ReadyOptions) -> Result<Ready> {
        let encoder = options.encoder.as_deref().map(|name| embeddings(name, None)).transpose()?;
        Ok(Ready { encoder, balanced: options.balanced })
    }

    fn load_features(&self, language: Language) -> Result<Features> {
        match (&self.encoder, language) {
            (Some(features), _) => Ok(features.clone()),
            (None, Language::English) => embeddings(ENGLISH_ENCODER, Some(LAYERS.into())),
            (None, Language::Other) => {
                notice(format!(
                    "Texts that do not seem to be English are read by {MULTILINGUAL_ENCODER}. --encoder chooses one \
                     encoder for all texts."
                ));
                embeddings(MULTILINGUAL_ENCODER, Some(LAYERS.into()))
            }
        }
    }

    /// The model of the three [`LABELS`]: from the cache, or from the shipped weights, or fitted now.
    fn load_model(&self, language: Language, device: Device) -> Result<Arc<dyn Fitted>> {
        let inputs = (self, language, ALL_SENTENCES.digest(), device.description(Work::Transformer));
        let cached = cache::Entry::new(NAME, crate::SOURCE_HASH, &inputs).get_or(|| {
            let features = self.load_features(language)?;
            let model = build_linear_model(features.clone(), self.balanced)?;
            match weights::find_shipped(&model, language)? {
                Some(weights) => weights.attach_to(&features, device),
                None => fit_to_sentences(&model, language, device),
            }
            .map(CachedModel)
        })?;
        Ok(cached.0.into())
    }
}

/// A linear model in the cache. It is not tied to a device.
struct CachedModel(Box<dyn Fitted>);

impl Stored for CachedModel {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        self.0.store(writer)
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        linear::restore(content, &Loader { reader, device: Device::Cpu, families: &[] }).map(CachedModel)
    }
}

impl Family for Ready {
    fn properties(&self) -> Properties<'_> {
        Properties {
            family_name: "Ready",
            fit_kind: FitKind::Pretrained { has_unknown_rows: false },
            needs_dev: false,
            is_random: false,
            vectors: Vec::new(),
            has_closure: false,
            work: Work::Transformer,
            cost: 1e7,
        }
    }

    fn fit(&self, training: &Training, options: &FitOptions, context: &RunContext) -> Result<Fit> {
        // Labels that cannot be matched are reported before anything is downloaded.
        let targets = Relabelled::targets(NAME, &labels(), &training.labels)?;
        let model = FittedReady::new(self.clone(), context.device);
        // Loading must not count as the time of prediction.
        model.load_models_for(&training.train.texts())?;
        let fitted = Relabelled::new(Arc::new(model), targets, training.labels.len());
        Fit::score_on_dev(fitted, self.clone(), training, options, context)
    }

    fn estimated_memory(&self, _: &DataSize) -> usize {
        // The larger encoder's file, and its weights in 32 and in 8 bits.
        2600 << 20
    }
}

impl fmt::Display for Ready {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "zero_shot({})", self.encoder.as_ref().map(Features::to_string).unwrap_or_default())
    }
}
