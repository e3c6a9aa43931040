//! The options that choose and configure standard models on the command line.

use clap::Args;
use indexmap::IndexSet;
use sentsh_data::{Corpus, Dataset};
use sentsh_io::catalog;
use sentsh_io::options::DatasetOptions;
use sentsh_models::embedding::{self, SkipgramOptions, Vectors};
use sentsh_models::sswe::SsweOptions;
use sentsh_models::{Classifier, Model};
use sentsh_runtime::error::unknown;
use sentsh_runtime::{Error, Result, RunSettings, notice};
use sentsh_statistics::Metric;

use super::classifier::ClassifierFlags;
use super::flags::{metric, usage};
use crate::script::standard_models::{Declaration, StandardModels, VectorInput};

/// The default models. They need no download and train in seconds.
pub const DEFAULT_MODELS: &str = "bow,tfidf,nbsvm";
/// The models that `all` adds to the default ones.
const PAPER_MODELS: [&str; 6] = ["ave", "retrofit", "joint", "lstm", "bilstm", "cnn"];

/// The corpus on which word vectors are trained if `--vectors` is not given.
const DEFAULT_CORPUS: &str = "wikipedia";
/// The labelled tweets on which sentiment-specific word vectors (SSWE) are trained.
const SSWE_DATASET: &str = "sentiment140";

#[derive(Args, Default)]
pub struct ModelFlags {
    /// Pretrained word vectors for models such as ave and cnn: a file, or a name from `sentsh data list`
    /// [default: vectors trained on Wikipedia]
    #[arg(long, value_name = "NAME|PATH")]
    pub vectors: Option<String>,
    /// Gives rare labels as much weight in training as common ones
    #[arg(long)]
    balanced: bool,
    /// The score that ranks the models: accuracy (the share of correct rows), macro_f1 or macro_recall (every label
    /// counts equally), or for ordered labels such as stars mae (the mean distance from the true label)
    #[arg(long, default_value = "accuracy", value_parser = metric)]
    pub metric: Metric,
    #[command(flatten)]
    classifier: ClassifierFlags,
}

impl ModelFlags {
    /// The standard models among `names`, followed by the classifiers that the other names locate.
    pub fn models(&self, names: &[String], run: RunSettings) -> Result<Vec<Model>> {
        let library = StandardModels::new(run)?;
        let is_standard = |name: &str| name == "all" || library.declarations.contains_key(name);
        let (locations, standard): (Vec<&String>, Vec<&String>) =
            names.iter().partition(|name| !is_standard(&function_name(name)) && Classifier::is_location(name));
        if locations.is_empty() && !self.classifier.labels.is_empty() {
            return Err(Error::Usage(
                "--labels is for a saved or a published classifier. The column of the labels is set with --label"
                    .into(),
            ));
        }
        let standard = resolve_names(&library, &standard, self.vectors.is_some())?;
        let mut models = self.standard_models(&library, &standard, run)?;
        for location in locations {
            let classifier = Classifier::open(location, &self.classifier.label_options(run)?)?;
            let model = Model::from_classifier(&classifier)?;
            // A saved classifier has the name of its model, which may be one of the others too.
            models.push(if names.len() > 1 { model.named(location) } else { model });
        }
        Ok(models)
    }

    /// Builds the standard models with these names, and loads or trains the word vectors that they need.
    fn standard_models(
        &self,
        library: &StandardModels,
        names: &IndexSet<String>,
        run: RunSettings,
    ) -> Result<Vec<Model>> {
        let encoder = self.classifier.encoder.as_deref();
        if encoder.is_some() && !names.iter().any(|name| library.declarations[name].takes_encoder) {
            return Err(Error::Usage(
                "none of these models uses --encoder. Remove the option, or choose a model such as auto or ready"
                    .into(),
            ));
        }
        let inputs: Vec<VectorInput> = names.iter().map(|name| library.declarations[name].vectors).collect();
        let word_vectors = self.word_vectors(&inputs, run)?;

        let mut models = Vec::new();
        for (name, input) in names.iter().zip(inputs) {
            let vectors = match input {
                VectorInput::None => None,
                VectorInput::Optional if self.vectors.is_none() => None,
                VectorInput::Optional | VectorInput::Required => word_vectors.clone(),
                VectorInput::Sswe => {
                    let tweets = Dataset::load(SSWE_DATASET, &DatasetOptions { run, ..Default::default() })?;
                    Some(sentsh_models::sswe::sswe(&tweets, &SsweOptions { run, ..Default::default() })?)
                }
            };
            models.push(library.build(name, vectors, encoder, self.balanced)?);
        }
        Ok(models)
    }

    /// Loads `--vectors`. Without that option, trains skip-gram vectors if a model requires them.
    fn word_vectors(&self, inputs: &[VectorInput], run: RunSettings) -> Result<Option<Vectors>> {
        let is_required = inputs.contains(&VectorInput::Required);
        match &self.vectors {
            Some(name) if is_required || inputs.contains(&VectorInput::Optional) => {
                Vectors::load(name, &Default::default()).map(Some)
            }
            Some(_) => Err(Error::Usage(
                "none of these models uses --vectors. Remove the option, or choose a model such as ave or cnn".into(),
            )),
            None if is_required => {
                let options = SkipgramOptions { run, ..Default::default() };
                embedding::skipgram(&Corpus::open(DEFAULT_CORPUS)?, &options).map(Some)
            }
            None => Ok(None),
        }
    }
}

/// The only candidate, or a model that selects the best one on the dev split.
pub fn select_best(mut candidates: Vec<Model>) -> Result<Model> {
    if candidates.len() == 1 { Ok(candidates.remove(0)) } else { Model::best_of(candidates) }
}

/// Converts a name as users type it, such as `TF-IDF` or `models::bow`, to the name of a function.
fn function_name(name: &str) -> String {
    name.trim().trim_start_matches("models::").to_lowercase().replace('-', "")
}

/// The functions that `names` stand for, without duplicates.
fn resolve_names(library: &StandardModels, names: &[&String], has_vectors: bool) -> Result<IndexSet<String>> {
    let mut resolved = IndexSet::new();
    for name in names {
        let name = function_name(name);
        if name == "all" {
            resolved.extend(all_available(library, has_vectors)?);
        } else if library.declarations.contains_key(&name) {
            resolved.insert(name);
        } else {
            let valid = library.declarations.keys().map(String::as_str).chain(["all"]);
            return usage(Err(unknown("model", &name, valid)));
        }
    }
    Ok(resolved)
}

/// The models that `all` means, except those whose resources can be neither found nor downloaded.
fn all_available(library: &StandardModels, has_vectors: bool) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for name in DEFAULT_MODELS.split(',').chain(PAPER_MODELS) {
        match missing_resource(&library.declarations[name], has_vectors)? {
            None => names.push(name.into()),
            Some(resource) => notice(format!(
                "The model {name} was skipped because it needs {resource}. \
                 Download that with `sentsh data fetch {resource}`."
            )),
        }
    }
    Ok(names)
}

fn missing_resource(model: &Declaration, has_vectors: bool) -> Result<Option<&str>> {
    let mut resources: Vec<&str> = model.resources.iter().map(String::as_str).collect();
    match model.vectors {
        VectorInput::Sswe => resources.push(SSWE_DATASET),
        VectorInput::Required if !has_vectors => resources.push(DEFAULT_CORPUS),
        _ => (),
    }
    for resource in resources {
        if !catalog::available(resource)? {
            return Ok(Some(resource));
        }
    }
    Ok(None)
}

/// Recommends the model `auto`, unless a pretrained model is already among `names`. `flag` is the option that chooses models.
pub fn offer_auto(names: &[String], flag: &str) {
    if !names.iter().any(|name| ["auto", "best", "finetune"].contains(&function_name(name).as_str())) {
        notice(format!(
            "For English text, `{flag} auto` is usually several percentage points more accurate. It takes minutes to \
             train, and downloads a pretrained model the first time: 133 MB, or 438 MB if there are few rows."
        ));
    }
}
