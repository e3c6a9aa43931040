//! Connects neural networks to the [`Family`] and [`Fitted`] traits.

use ndarray::Array2;
use sentsh_compute::device::Work;
use sentsh_data::related::SeenRows;
use sentsh_data::{Dataset, Row, Training};
use sentsh_runtime::archive::Writer;
use sentsh_runtime::{Device, Result};
use serde_json::{Value, json};

use super::input::{Input, InputRecipe, MAX_BATCH_TOKENS, MAX_ENCODER_BATCH_TOKENS};
use super::trainer::BYTES_PER_WEIGHT;
use super::{Layer, Network, NetworkOptions, memory};
use crate::fitted::Loader;
use crate::{Attention, DataSize, Family, Fit, FitKind, FitOptions, Fitted, Model, Properties, RunContext};

/// The name of this family in a saved classifier.
pub(crate) const KIND: &str = "network";

impl Model {
    /// A network of `layers`. A softmax over the labels is added at the end.
    pub fn network(layers: Vec<Layer>, options: NetworkOptions) -> Result<Model> {
        Ok(Model::new(Network::new(layers, options)?))
    }
}

impl Family for Network {
    fn properties(&self) -> Properties<'_> {
        let vectors = self.get_embeddings().iter().filter_map(|embed| embed.vectors.as_ref());
        let layer_cost = 3.0 * memory::weight_count(100, self.input.get_shape(), &self.layers) as f64;
        let (work, encoder_cost) = match &self.input {
            InputRecipe::Embeddings(_) => (Work::Light, 0.0),
            InputRecipe::Encoder(encoder) => (encoder.get_work(), encoder.estimate_cost()),
        };
        let pass_count = self.options.epochs.min(10) * (1 + self.options.auxiliary.len());
        Properties {
            family_name: "Network",
            fit_kind: FitKind::Training,
            needs_dev: self.options.patience > 0,
            is_random: true,
            vectors: vectors.map(|vectors| (vectors, &self.options.tokenizer)).collect(),
            has_closure: !self.objective.is_complete,
            work,
            cost: (layer_cost + encoder_cost) * pass_count as f64,
        }
    }

    fn fit(&self, training: &Training, options: &FitOptions, context: &RunContext) -> Result<Fit> {
        let (fitted, report, tuned) = Network::fit(self, context.device, training, options)?;
        Ok(Fit { fitted: Box::new(fitted), report, tuned: Model::new(tuned) })
    }

    fn pretraining_rows(&self) -> SeenRows {
        let auxiliary = SeenRows::of(self.options.auxiliary.iter().map(|task| &task.data.train));
        SeenRows::union(self.start.iter().map(|start| &start.predecessor.seen_rows).chain([&auxiliary]))
    }

    fn estimated_memory(&self, size: &DataSize) -> usize {
        let shape = self.input.get_shape();
        let task_count = 1 + self.options.auxiliary.len();
        let mut bytes_per_token = memory::bytes_per_token(shape, &self.layers);
        let (weight_count, batch_token_count) = match &self.input {
            InputRecipe::Embeddings(_) => {
                let token_count = (self.options.batch * size.longest_text).min(MAX_BATCH_TOKENS + size.longest_text);
                (task_count * size.distinct_words * shape.width, token_count.min(size.tokens))
            }
            InputRecipe::Encoder(encoder) => {
                bytes_per_token += size_of::<f32>() * encoder.estimate_floats_per_token();
                let weight_count = if encoder.is_frozen() { 0 } else { encoder.count_parameters() };
                (weight_count, MAX_ENCODER_BATCH_TOKENS + encoder.limit_token_count(size.longest_text))
            }
        };
        let weights = BYTES_PER_WEIGHT * (weight_count + memory::weight_count(0, shape, &self.layers));
        let token_ids = 8 * size.tokens;
        weights + task_count * batch_token_count * bytes_per_token + token_ids
    }

    fn precompute(&self, rows: &[&Row]) -> Result<Model> {
        Ok(Model::new(Network { objective: self.objective.complete(&self.options, rows), ..self.clone() }))
    }

    fn advise(&self, dataset: &Dataset, device: Device) {
        if let InputRecipe::Encoder(encoder) = &self.input {
            encoder.advise(dataset, self.options.epochs, device);
        }
    }

    fn details(&self) -> Option<String> {
        Some(self.summary())
    }
}

impl Fitted for super::Fitted {
    fn probabilities(&self, texts: &[&str], _: &RunContext) -> Result<Array2<f32>> {
        super::Fitted::probabilities(self, texts)
    }

    fn has_known_word(&self, text: &str) -> Option<bool> {
        let Input::Words { channels, .. } = &self.input else { return None };
        Some(channels.0.iter().any(|channel| channel.has_known_word(text)))
    }

    fn attention(&self, text: &str) -> Result<Option<Attention>> {
        super::Fitted::attention(self, text)
    }

    fn parameters(&self) -> usize {
        super::Fitted::parameters(self)
    }

    fn estimate_cost(&self) -> f64 {
        if matches!(self.input, super::input::Input::Encoder(_)) { self.parameters() as f64 } else { 0.0 }
    }

    fn has_classes(&self, classes: usize) -> bool {
        self.classes() == classes
    }

    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(json!({ "kind": KIND, "model": super::Fitted::store(self, writer)? }))
    }
}

pub(crate) fn restore(content: &Value, loader: &Loader) -> Result<Box<dyn Fitted>> {
    Ok(Box::new(super::Fitted::restore(&content["model"], loader.reader, loader.device)?))
}
