//! Losses, auxiliary tasks, and training that continues.

use rhai::plugin::*;
use rhai::{FnPtr, Map};
use sentsh_data::Dataset;
use sentsh_models::embedding::Vectors;
use sentsh_models::network::{Auxiliary, Loss, NetworkOptions, Symbol};
use sentsh_models::{Classifier, FitOptions, Model};
use sentsh_runtime::error::unknown;
use sentsh_runtime::{Context, Result, failure};

use super::closure;
use crate::script::convert::{self, Outcome, argument, list, plain, take_option};
use crate::script::state::run_settings;

const AUXILIARY_KEYS: [&str; 3] = ["data", "weight", "loss"];

/// Removes the options `loss` and `auxiliary`, and returns their values.
pub fn take_objective(context: &NativeCallContext, options: &mut Map) -> Result<(Option<Loss>, Vec<Auxiliary>)> {
    let tasks = options.remove("auxiliary").map(|tasks| list::<Map>("auxiliary", tasks)).transpose()?;
    let tasks = tasks.into_iter().flatten().map(|task| read_auxiliary(context, task).context("option `auxiliary`"));
    Ok((take_loss(context, options)?, tasks.collect::<Result<_>>()?))
}

fn take_loss(context: &NativeCallContext, options: &mut Map) -> Result<Option<Loss>> {
    if options.get("loss").is_some_and(Dynamic::is::<Loss>) {
        return take_option(options, "loss", "");
    }
    let closure = take_option(options, "loss", "a closure `|logits, target| ..`, or a loss such as loss::focal(2)")?;
    Ok(closure.map(|closure| closure::function(context, closure, Symbol::require_loss)))
}

fn read_auxiliary(context: &NativeCallContext, mut task: Map) -> Result<Auxiliary> {
    if let Some(key) = task.keys().find(|key| !AUXILIARY_KEYS.contains(&key.as_str())) {
        return Err(unknown("key", key, AUXILIARY_KEYS));
    }
    let data = take_option::<Dataset>(&mut task, "data", "a dataset")?;
    Ok(Auxiliary {
        data: data
            .ok_or_else(|| failure!("a task needs `data`, as in #{{ data: dataset(\"semeval\"), weight: 0.3 }}"))?,
        weight: task.get("weight").map_or(Ok(1.0), |weight| argument("weight", weight))?,
        loss: take_loss(context, &mut task)?,
    })
}

#[export_module]
pub mod functions {
    /// Makes a closure `|logits, target| ..` a Loss, whose name is shown in recipes and errors.
    ///
    /// ```rhai
    /// let brier = named(|logits, target| (logits.log_softmax().exp() - target).pow(2).sum_columns(), "Brier");
    /// network([nn::embed(8), nn::pool("mean")], #{ loss: brier })
    /// ```
    pub fn named(context: NativeCallContext, closure: FnPtr, name: &str) -> Loss {
        closure::function(&context, closure, Symbol::require_loss).named(name)
    }

    /// The loss of each text, so that one loss can be written in terms of others.
    ///
    /// ```rhai
    /// let both = |logits, target| loss::focal(2).apply(logits, target) + loss::ordinal().apply(logits, target);
    /// network([nn::embed(8), nn::pool("mean")], #{ loss: both })
    /// ```
    #[rhai_fn(return_raw)]
    pub fn apply(loss: Loss, logits: Symbol, target: Symbol) -> Outcome<Symbol> {
        Ok(loss.apply([logits, target])?)
    }

    /// A network that starts from the weights of a trained network or encoder. It gets a new output layer if its data has
    /// other labels. The defaults of `options` are the classifier's own, except for `loss`, `class_weights`, `soft_labels`
    /// and `auxiliary`.
    ///
    /// ```rhai
    /// let on_books = models::cnn(8, #{ epochs: 2 }).fit(dataset("sample-books"));
    /// network(on_books, #{ epochs: 1, lr: 0.0003 }).fit(dataset("sample-products"))
    /// ```
    #[rhai_fn(name = "network", return_raw)]
    pub fn continue_network(context: NativeCallContext, classifier: Classifier, mut options: Map) -> Outcome<Model> {
        let (loss, auxiliary) = take_objective(&context, &mut options)?;
        let mut merged: Map = plain(&classifier.get_network_options()?)?.cast();
        merged.extend(options);
        Ok(Model::network_from(&classifier, NetworkOptions { loss, auxiliary, ..convert::options(merged)? })?)
    }

    /// Trains a copy of a network or of an encoder further: `network(classifier).fit(dataset, options)`.
    #[rhai_fn(name = "fit", return_raw)]
    pub fn continue_training(
        context: NativeCallContext,
        classifier: Classifier,
        dataset: Dataset,
        options: Map,
    ) -> Outcome<Classifier> {
        Ok(classifier.fit(&dataset, &FitOptions { run: run_settings(&context), ..convert::options(options)? })?)
    }

    /// The word vectors of a network after training. A word that training did not see keeps its pretrained vector.
    ///
    /// ```rhai
    /// models::cnn(8, #{ epochs: 2 }).fit(dataset("sample-books")).vectors().nearest("good", 3)
    /// ```
    #[rhai_fn(name = "vectors", return_raw)]
    pub fn get_trained_vectors(classifier: Classifier) -> Outcome<Vectors> {
        Ok(classifier.vectors()?)
    }
}
