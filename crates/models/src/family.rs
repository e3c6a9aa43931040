//! [`Family`], the trait that each kind of model implements, and [`Model`], which holds a recipe of any family.
//!
//! A recipe is plain data that says how to train. Building one computes nothing.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use sentsh_compute::device::Work;
use sentsh_data::related::SeenRows;
use sentsh_data::{Dataset, Row, Split, Tokenizer, Training};
use sentsh_runtime::limits::{MAX_MODEL_DEPTH, MAX_NESTED_MODELS};
use sentsh_runtime::text::{excerpt, with_commas};
use sentsh_runtime::{Device, Digest, Result, bail, ensure, notice};
use serde::{Deserialize, Serialize, Serializer};

use crate::context::{FitOptions, RunContext};
use crate::data_size::DataSize;
use crate::embedding::Vectors;
use crate::fitted::Fitted;
use crate::report::Report;

/// The user is told when word vectors cover less than this share of a dataset's tokens.
const LOW_COVERAGE: f64 = 0.8;
/// About how many training rows that share is measured on.
const COVERAGE_SAMPLE: usize = 500;

/// A kind of model, such as linear models or ensembles. A value of the implementing type is one recipe.
///
/// `Display` writes the recipe as a script would. `Serialize` gives the cache key, so it must cover everything that
/// affects the result.
pub trait Family: Any + fmt::Display + fmt::Debug + erased_serde::Serialize + Send + Sync {
    /// What is known about the recipe without any data.
    fn properties(&self) -> Properties<'_>;

    /// Trains on `training.train`, and tunes on `training.dev`. The dev split can be empty unless
    /// [`needs_dev`](Properties::needs_dev) is true.
    fn fit(&self, training: &Training, options: &FitOptions, context: &RunContext) -> Result<Fit>;

    /// The labelled rows that it has already learned from, apart from those of its vectors and its parts.
    fn pretraining_rows(&self) -> SeenRows {
        SeenRows::default()
    }

    /// Roughly the peak memory of one run in bytes, without the data and vectors that all runs share.
    /// It limits how many runs are made at the same time.
    fn estimated_memory(&self, size: &DataSize) -> usize;

    /// Calls the user's functions on the texts of `rows`, and returns a recipe that holds their outputs. Training can
    /// then run on any thread, and the outputs are part of the cache key. It is called only if `has_closure` is true.
    fn precompute(&self, _rows: &[&Row]) -> Result<Model> {
        bail!("{self} calls a function, but its family does not implement `precompute`")
    }

    /// Tells the user if the recipe does not suit the dataset. The coverage of word vectors is checked elsewhere.
    fn advise(&self, dataset: &Dataset, device: Device) {
        for part in self.parts() {
            part.recipe.advise(dataset, device);
        }
    }

    /// More lines to show below the recipe when the model is printed.
    fn details(&self) -> Option<String> {
        None
    }

    /// The models that it is built from.
    fn parts(&self) -> &[Model] {
        &[]
    }

    /// Its predictions, if it is not trained at all.
    fn external_predictions(&self) -> Option<&dyn ExternalPredictions> {
        None
    }
}

erased_serde::serialize_trait_object!(Family);

/// What is known about a recipe without any data.
///
/// It has no `Default`, because a correct score depends on these fields: every family must state them.
pub struct Properties<'a> {
    /// A name that no other family has. It is part of the recipe's digest.
    pub family_name: &'static str,
    /// What [`Family::fit`] does with the training rows.
    pub fit_kind: FitKind,
    /// Whether it has something to tune. If so, and the data has no dev split, one is held out from train.
    pub needs_dev: bool,
    /// Whether the result depends on the seed. If not, an experiment trains it only once.
    pub is_random: bool,
    /// All word vectors that it uses, each with its tokenizer. Vectors can be trained on labels, so they are checked
    /// for leakage into the dev and test rows.
    pub vectors: Vec<(&'a Vectors, &'a Tokenizer)>,
    /// Whether it calls a function of the user's. If so, implement [`Family::precompute`] too.
    pub has_closure: bool,
    /// The heaviest kind of computation that it does, which decides between the CPU and the GPU.
    pub work: Work,
    /// Roughly how many multiplications training takes for each token. The most expensive runs are started first.
    pub cost: f64,
}

/// What [`Family::fit`] does with the training rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FitKind {
    /// It learns from them.
    Training,
    /// It only picks the best of its [`parts`](Family::parts). An experiment trains each part as a run of its own.
    Search,
    /// It does not learn from them, so it can be scored on a dataset that has only test rows.
    Pretrained {
        /// Whether it has learned from labelled rows that are not known, and so may have seen the test rows.
        has_unknown_rows: bool,
    },
}

/// A model that is not trained by sentsh, and gives labels without probabilities.
pub trait ExternalPredictions {
    /// The predicted label of each of `rows`, spelled as in `labels`. The rows of `train` may be used as examples.
    fn labels_for(&self, rows: &Split, labels: &[String], train: &Split, seed: u64) -> Result<Labelling>;
}

/// What [`ExternalPredictions`] predicted.
pub struct Labelling {
    pub labels: Vec<String>,
    /// How long that took, or would have taken with an empty cache. It is 0 if that is not known.
    pub seconds: f64,
}

/// The result of training a recipe.
pub struct Fit {
    /// What was learned.
    pub fitted: Box<dyn Fitted>,
    /// The dev scores, and the hyperparameters that were chosen.
    pub report: Report,
    /// The recipe with those hyperparameters fixed, so that it can be trained again without a dev split.
    pub tuned: Model,
}

impl Fit {
    /// The result of a `recipe` that has nothing to tune, with the dev scores of `fitted`.
    pub fn score_on_dev(
        fitted: impl Fitted + 'static,
        recipe: impl Family,
        training: &Training,
        options: &FitOptions,
        context: &RunContext,
    ) -> Result<Fit> {
        let probabilities = fitted.probabilities(&training.dev.texts(), context)?;
        let report =
            Report::on_dev(&training.classes_of(&training.dev), &probabilities, options.metric, &training.labels);
        Ok(Fit { fitted: Box::new(fitted), report, tuned: Model::new(recipe) })
    }
}

/// A recipe with a name. Only the recipe is serialised, so a renamed model finds its runs in the cache.
#[derive(Debug, Clone)]
pub struct Model {
    name: Option<String>,
    /// The row of the paper's table that this model reproduces.
    pub published: Option<Published>,
    /// How it is trained.
    #[doc(hidden)]
    pub recipe: Arc<dyn Family>,
}

/// A row of the paper's table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Published {
    /// The paper's name for the model.
    pub model: String,
    /// The dimension of its word vectors, if it has any.
    pub dim: Option<usize>,
}

impl Model {
    /// A model with this recipe and no name.
    pub(crate) fn new(recipe: impl Family + 'static) -> Model {
        Model { name: None, published: None, recipe: Arc::new(recipe) }
    }

    /// The same recipe under another name.
    pub fn named(&self, name: &str) -> Model {
        Model { name: Some(name.into()), ..self.clone() }
    }

    /// Marks this model as the paper's row `model`, so that tables show the published figures beside its own.
    pub fn reproducing(&self, model: &str) -> Model {
        let dim = self.vectors().first().map(|(vectors, _)| vectors.dim());
        Model { published: Some(Published { model: model.into(), dim }), ..self.clone() }
    }

    pub(super) fn is_named(&self) -> bool {
        self.name.is_some()
    }

    /// The name that it was given, or else the start of its recipe.
    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| excerpt(&self.recipe.to_string(), 48))
    }

    /// The digest of the recipe, including the content of the vectors and encoders that it uses.
    pub fn digest(&self) -> Digest {
        Digest::of(self)
    }

    /// The models that this one chooses between. That is the model itself, unless it is a `best_of`.
    pub fn candidates(&self) -> &[Model] {
        if self.is_search() { self.recipe.parts() } else { std::slice::from_ref(self) }
    }

    /// Whether training only picks the best of its [`candidates`](Self::candidates).
    #[doc(hidden)]
    pub fn is_search(&self) -> bool {
        self.recipe.properties().fit_kind == FitKind::Search
    }

    /// Whether the result depends on the seed.
    pub fn is_random(&self) -> bool {
        self.recipe.properties().is_random
    }

    /// All word vectors that it uses, each with its tokenizer.
    pub fn vectors(&self) -> Vec<(&Vectors, &Tokenizer)> {
        self.recipe.properties().vectors
    }

    /// The heaviest kind of computation that it does, which decides its device.
    #[doc(hidden)]
    pub fn work(&self) -> Work {
        self.recipe.properties().work
    }

    /// Whether it calls a function of the user's.
    pub fn has_closure(&self) -> bool {
        self.recipe.properties().has_closure
    }

    /// The rows whose labels trained its vectors, or a classifier in it. They must not be used to tune or score it.
    #[doc(hidden)]
    pub fn pretraining_rows(&self) -> SeenRows {
        let mut sets = vec![self.recipe.pretraining_rows()];
        sets.extend(self.recipe.parts().iter().map(Model::pretraining_rows));
        SeenRows::union(self.vectors().into_iter().map(|(vectors, _)| &vectors.labelled_by).chain(&sets))
    }

    /// Whether it, or a part of it, was trained on labelled rows that are not known.
    pub fn has_unknown_training_rows(&self) -> bool {
        self.recipe.properties().fit_kind == FitKind::Pretrained { has_unknown_rows: true }
            || self.recipe.parts().iter().any(Model::has_unknown_training_rows)
    }

    /// The rows that this model is trained and tuned on: with a dev split if it needs one, and without the dev rows that
    /// trained its vectors. That check comes last, because rows that are held out from train may be such rows.
    pub(crate) fn prepare(&self, training: &Training) -> Result<Training> {
        let needs_dev = self.recipe.properties().needs_dev;
        let training = if needs_dev { &training.with_dev()? } else { training };
        training.without_dev_rows_in(&self.pretraining_rows(), needs_dev)
    }

    /// Tells the user if this model's vectors or encoders know few of the dataset's words.
    pub fn advise(&self, dataset: &Dataset, device: Device) {
        self.recipe.advise(dataset, device);
        let mut used = self.vectors();
        used.dedup_by_key(|(vectors, tokenizer)| (&vectors.name, *tokenizer));
        for (vectors, tokenizer) in used {
            let sample = dataset.train.iter().step_by(1 + dataset.train.len() / COVERAGE_SAMPLE);
            let coverage = vectors.coverage(sample, tokenizer);
            if coverage < LOW_COVERAGE {
                let percent = 100.0 * coverage;
                notice(format!(
                    "The vectors {} cover only {percent:.0}% of the tokens of {}.",
                    vectors.name, dataset.name
                ));
            }
        }
    }

    /// The same model, after the user's functions have been called on this thread for the texts of `rows`.
    pub(super) fn precomputed(&self, rows: &[&Row]) -> Result<Model> {
        if !self.has_closure() {
            return Ok(self.clone());
        }
        Ok(Model { recipe: self.recipe.precompute(rows)?.recipe, ..self.clone() })
    }

    /// The same models, ready to be trained and tested on `datasets` by other threads.
    #[doc(hidden)]
    pub fn all_precomputed(models: &[Model], datasets: &[Dataset]) -> Result<Vec<Model>> {
        let rows: Vec<&Row> = datasets.iter().flat_map(Dataset::rows).collect();
        models.iter().map(|model| model.precomputed(&rows)).collect()
    }
}

impl Serialize for Model {
    /// Writes `{"FamilyName": recipe}`. Results files hold the digest of this form.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(self.recipe.properties().family_name, &*self.recipe)])
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        write!(f, "Model{name}: {}", excerpt(&self.recipe.to_string(), 600))?;
        self.recipe.details().map_or(Ok(()), |details| write!(f, "\n{details}"))
    }
}

/// The models inside a family that combines other models, with the answers that such families have in common.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Parts(pub Vec<Model>);

impl Parts {
    /// Checks that `models` can be combined. `function` is the script function that combines them.
    pub fn new(function: &str, models: Vec<Model>) -> Result<Parts> {
        ensure!(!models.is_empty(), "{function} needs at least one model");
        ensure!(
            models.iter().all(|model| model.recipe.external_predictions().is_none()),
            "predictions(..), llm(..) and rule(..) cannot be trained, so they cannot be part of {function}(..)"
        );
        let count = count_models(&models);
        ensure!(
            count <= MAX_NESTED_MODELS,
            "{function}(..) would hold {} models; the limit is {}",
            with_commas(count),
            with_commas(MAX_NESTED_MODELS)
        );
        ensure!(nesting_depth(&models) <= MAX_MODEL_DEPTH, "models are nested more than {MAX_MODEL_DEPTH} deep");
        Ok(Parts(models))
    }

    /// The properties of the family `family_name`, which trains all of these models.
    pub fn combine_properties(&self, family_name: &'static str) -> Properties<'_> {
        let parts: Vec<Properties> = self.0.iter().map(|model| model.recipe.properties()).collect();
        Properties {
            family_name,
            fit_kind: FitKind::Training,
            needs_dev: parts.iter().any(|part| part.needs_dev),
            is_random: parts.iter().any(|part| part.is_random),
            has_closure: parts.iter().any(|part| part.has_closure),
            work: parts.iter().map(|part| part.work).max().unwrap_or(Work::Light),
            cost: 1.0 + parts.iter().map(|part| part.cost).sum::<f64>(),
            vectors: parts.into_iter().flat_map(|part| part.vectors).collect(),
        }
    }

    pub fn estimated_memory_of_each(&self, size: &DataSize) -> impl Iterator<Item = usize> {
        self.0.iter().map(move |model| model.recipe.estimated_memory(size))
    }

    pub fn precomputed(&self, rows: &[&Row]) -> Result<Parts> {
        Ok(Parts(self.0.iter().map(|model| model.precomputed(rows)).collect::<Result<_>>()?))
    }
}

impl fmt::Display for Parts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let recipes: Vec<String> = self.0.iter().map(|model| model.recipe.to_string()).collect();
        write!(f, "[{}]", recipes.join(", "))
    }
}

/// How many models are trained in all, when these are.
fn count_models(models: &[Model]) -> usize {
    models.iter().map(|model| count_models(model.recipe.parts()).max(1)).sum()
}

fn nesting_depth(models: &[Model]) -> usize {
    models.iter().map(|model| 1 + nesting_depth(model.recipe.parts())).max().unwrap_or(0)
}
