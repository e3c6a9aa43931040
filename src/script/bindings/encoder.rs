//! Pretrained encoders.

use rhai::Map;
use rhai::plugin::*;
use sentsh_models::Model;
use sentsh_models::features::Features;
use sentsh_models::network::FinetuneOptions;

use super::objective::take_objective;
use crate::script::convert::{self, Outcome};

#[export_module]
pub mod functions {
    /// The sentence embeddings of a pretrained encoder, as features. `name` is a folder, or a model on the Hugging Face
    /// hub, which is downloaded once. BERT, MiniLM, E5, DistilBERT, RoBERTa, XLM-RoBERTa, CamemBERT, MPNet, DeBERTa-v3 and
    /// ModernBERT are supported. So are model2vec's static embeddings, such as "minishlab/potion-base-8M", which are much faster.
    ///
    /// ```rhai,no_run
    /// logreg(encoder("intfloat/e5-small-v2") + ngrams(#{ weight: "tfidf" }), #{ c: [0.3, 1, 3] })
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn encoder(name: &str, options: Map) -> Outcome<Features> {
        Ok(Features::encoder(name, convert::options(options)?)?)
    }

    /// Fine-tunes a pretrained encoder, with warm-up, gradient clipping and early stopping. `name` is as in `encoder`.
    ///
    /// ```rhai,no_run
    /// finetune("sentence-transformers/all-MiniLM-L6-v2", #{ epochs: 3 }).fit(dataset("sample-products")).history
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn finetune(context: NativeCallContext, name: &str, mut options: Map) -> Outcome<Model> {
        let (loss, auxiliary) = take_objective(&context, &mut options)?;
        Ok(Model::finetune(name, FinetuneOptions { loss, auxiliary, ..convert::options(options)? })?)
    }

    /// The model behind `models::ready()`: logistic regression on an encoder, fitted to sentences that ship with sentsh.
    /// From a dataset it takes only the names of the labels.
    ///
    /// ```rhai,no_run
    /// compare([zero_shot(#{ encoder: "intfloat/e5-small-v2" }), models::tfidf()], [dataset("sample-products")])
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn zero_shot(options: Map) -> Outcome<Model> {
        Ok(Model::zero_shot(&convert::options(options)?)?)
    }

    /// With fewer than 2,000 training rows whose labels are sentiment, a model that learns from those rows and from the
    /// sentences of `zero_shot`. With any other data, the model `otherwise`.
    ///
    /// ```rhai,no_run
    /// few_shot(models::tfidf()).fit(dataset("sample-products"))
    /// ```
    #[rhai_fn(return_raw, volatile)]
    pub fn few_shot(otherwise: Model, options: Map) -> Outcome<Model> {
        Ok(Model::few_shot(otherwise, &convert::options(options)?)?)
    }
}
