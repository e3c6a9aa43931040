//! The trained form of the model: it simplifies each text, and gives it to the linear model for its language.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ndarray::Array2;
use sentsh_runtime::archive::{Stored, Writer, field};
use sentsh_runtime::{Device, Result, ensure};
use serde_json::{Value, json};

use super::language::{DETECTOR, Language, LanguageDetector};
use super::{LABELS, Ready};
use crate::fitted::{Loader, predict_rows};
use crate::plain_text::simplify_text;
use crate::{Fitted, RunContext};

/// The name of this family in a saved classifier.
pub(crate) const KIND: &str = "ready";
/// About how many multiplications a token takes in the default encoders.
const DEFAULT_COST: f64 = 85e6;

pub struct FittedReady {
    /// Without one, all texts go to the model for English.
    detector: Option<LanguageDetector>,
    /// The model of each [`Language`]. It is loaded when a text first needs it, so English needs one download only.
    models: [OnceLock<Arc<dyn Fitted>>; 2],
    class_count: usize,
    /// What loads a missing model. The lock lets only one thread do that.
    source: Option<Mutex<(Ready, Device)>>,
}

impl FittedReady {
    pub fn new(recipe: Ready, device: Device) -> Self {
        let detector = recipe.encoder.is_none().then(|| DETECTOR.clone());
        FittedReady {
            detector,
            models: Default::default(),
            class_count: LABELS.len(),
            source: Some(Mutex::new((recipe, device))),
        }
    }

    /// One `model`, which was fitted to simplified texts, for all languages.
    pub(super) fn from_model(model: Arc<dyn Fitted>, class_count: usize) -> Self {
        FittedReady { detector: None, models: [model.into(), OnceLock::new()], class_count, source: None }
    }

    fn list_languages(&self) -> &'static [Language] {
        if self.detector.is_some() { &[Language::English, Language::Other] } else { &[Language::English] }
    }

    /// Each language that some of `texts` have, with the indices of those texts.
    fn group_by_language(&self, texts: &[&str]) -> Vec<(Language, Vec<usize>)> {
        let mut groups = vec![(Language::English, Vec::new()), (Language::Other, Vec::new())];
        for (index, text) in texts.iter().enumerate() {
            let language = self.detector.as_ref().map_or(Language::English, |detector| detector.detect_language(text));
            groups[language as usize].1.push(index);
        }
        groups.retain(|(_, indices)| !indices.is_empty());
        groups
    }

    /// Loads the models that `texts` need.
    pub(super) fn load_models_for(&self, texts: &[&str]) -> Result<()> {
        self.group_by_language(texts).into_iter().try_for_each(|(language, _)| self.load_model(language).map(drop))
    }

    fn load_model(&self, language: Language) -> Result<&dyn Fitted> {
        let model = &self.models[language as usize];
        if let (None, Some(source)) = (model.get(), &self.source) {
            let source = source.lock().unwrap_or_else(PoisonError::into_inner);
            if model.get().is_none() {
                let loaded = source.0.load_model(language, source.1)?;
                model.get_or_init(|| loaded);
            }
        }
        Ok(&**model.get().expect("without a source, all models are loaded"))
    }

    fn iter_loaded(&self) -> impl Iterator<Item = &Arc<dyn Fitted>> {
        self.models.iter().filter_map(OnceLock::get)
    }
}

impl Fitted for FittedReady {
    fn probabilities(&self, texts: &[&str], context: &RunContext) -> Result<Array2<f32>> {
        let simplified: Vec<String> = texts.iter().map(|text| simplify_text(text)).collect();
        let simplified: Vec<&str> = simplified.iter().map(String::as_str).collect();
        let mut probabilities = Array2::zeros((texts.len(), self.class_count));
        for (language, indices) in self.group_by_language(texts) {
            let model = self.load_model(language)?;
            predict_rows(&simplified, &indices, &mut probabilities, |texts| model.probabilities(texts, context))?;
        }
        Ok(probabilities)
    }

    fn parameters(&self) -> usize {
        self.iter_loaded().map(|model| model.parameters()).sum()
    }

    fn estimate_cost(&self) -> f64 {
        if self.source.is_some() {
            DEFAULT_COST
        } else {
            self.iter_loaded().map(|model| model.estimate_cost()).fold(0.0, f64::max)
        }
    }

    fn has_classes(&self, classes: usize) -> bool {
        classes == self.class_count
    }

    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        let models = self.list_languages().iter().map(|&language| self.load_model(language)?.store(writer));
        let models = models.collect::<Result<Vec<_>>>()?;
        Ok(
            json!({ "kind": KIND, "classes": self.class_count, "models": models, "english_words": self.detector.store(writer)? }),
        )
    }
}

pub(crate) fn restore(content: &Value, loader: &Loader) -> Result<Box<dyn Fitted>> {
    let detector = Stored::restore(&content["english_words"], loader.reader)?;
    let fitted =
        FittedReady { detector, models: Default::default(), class_count: field(content, "classes")?, source: None };
    for &language in fitted.list_languages() {
        let model = loader.restore(&content["models"][language as usize])?;
        ensure!(model.has_classes(fitted.class_count), "a model does not have {} classes", fitted.class_count);
        fitted.models[language as usize].get_or_init(|| model.into());
    }
    Ok(Box::new(fitted))
}
