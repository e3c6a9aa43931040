//! The recipe of a network, and how it becomes a trained network.

use std::fmt;

use sentsh_compute::device::{Hardware, Work};
use sentsh_compute::{Ops, Tensor};
use sentsh_data::Training;
use sentsh_runtime::random::{self, Generator};
use sentsh_runtime::{Context, Device, Options, Result, bail};
use serde::Serialize;

use super::channels::Channels;
use super::continued::Start;
use super::embedding::Embed;
use super::input::{Input, InputRecipe};
use super::layers::{self, AnyModule, Output};
use super::objective::Objective;
use super::trainer::{Outcome, Trainer};
use super::{Decay, Fitted, Layer, NetworkOptions, layer, memory};
use crate::{FitOptions, Report};

/// After an encoder, the output layer starts uniform within ± this bound, which gives BERT's standard deviation of 0.02.
const ENCODER_HEAD_BOUND: f32 = 0.035;

/// The layers of a network and its training options.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Network {
    /// How a script writes it, unless that is `network([..])`.
    #[serde(skip)]
    pub title: Option<String>,
    /// The layers as they were given, to show the recipe.
    #[serde(skip)]
    pub names: Vec<String>,
    pub input: InputRecipe,
    pub layers: Vec<AnyModule>,
    pub options: NetworkOptions,
    pub objective: Objective,
    /// The trained weights to start from, if any.
    pub start: Option<Start>,
    /// The epoch to stop after, once early stopping has chosen one. The learning rate still follows `options.epochs`.
    pub last_epoch: Option<usize>,
}

impl Network {
    /// Fails unless the layers form a valid network.
    pub fn new(all_layers: Vec<Layer>, options: NetworkOptions) -> Result<Self> {
        options.check()?;
        let names = all_layers.iter().map(Layer::to_string).collect();
        let (input, layers) = layer::assemble(all_layers)?;
        layers::parameters(input.get_shape(), &layers)?;
        let objective = Objective::new(&options)?;
        Ok(Network { title: None, names, input, layers, options, objective, start: None, last_epoch: None })
    }

    /// The word embeddings. There are none after an encoder.
    pub fn get_embeddings(&self) -> &[Embed] {
        if let InputRecipe::Embeddings(embeddings) = &self.input { embeddings } else { &[] }
    }

    /// Trains the network. The third result is a recipe that repeats this run without a dev split: it has the number of
    /// epochs that early stopping chose.
    pub fn fit(&self, device: Device, training: &Training, options: &FitOptions) -> Result<(Fitted, Report, Network)> {
        let train = |checks_values: bool| {
            let mut trainer = self.start_training(device, training, options.seed())?;
            trainer.checks_values = checks_values;
            trainer.train(self.last_epoch.unwrap_or(self.options.epochs), training, options.metric)
        };
        let (network, epoch, report) = match train(false)? {
            Outcome::Trained { network, epoch, report } => (*network, epoch, report),
            Outcome::Diverged { epoch } => {
                let message = format!("training diverged in epoch {epoch}: try a lower learning rate (`lr`)");
                // The same seed repeats the run, in which the checks then find the first value that is not finite.
                if self.has_own_operations() {
                    train(true).context(format_args!("{message}, or check this operation"))?;
                }
                bail!("{message}")
            }
        };
        let has_schedule = self.options.schedule != Decay::Constant || self.options.warmup > 0.0;
        let epochs = if has_schedule { self.options.epochs } else { epoch };
        let options = NetworkOptions { epochs, patience: 0, ..self.options.clone() };
        Ok((network, report, Network { options, last_epoch: Some(epoch), ..self.clone() }))
    }

    fn has_own_operations(&self) -> bool {
        self.options.loss.is_some()
            || self.options.auxiliary.iter().any(|task| task.loss.is_some())
            || !self.layers.iter().all(AnyModule::is_built_in)
    }

    /// A training run before its first step.
    pub fn start_training(&self, device: Device, training: &Training, seed: u64) -> Result<Trainer<'_>> {
        let mut rng = random::stream(seed, "network", 0);
        let mut tasks = self.objective.build_tasks(&self.options, training)?;
        let splits = [&training.train].into_iter().chain(self.options.auxiliary.iter().map(|task| &task.data.train));
        let texts: Vec<&str> = splits.clone().flat_map(|split| split.texts()).collect();
        let (ops, input, mut weights, mut ids) = self.initialise_input(device, &texts, &mut rng)?;
        memory::check_texts(&ids, &input, self.input.get_shape(), &self.layers, true)?;
        for (task, split) in tasks.iter_mut().zip(splits) {
            task.texts = ids.drain(..split.len()).collect();
        }

        let column_count = tasks[tasks.len() - 1].columns.end;
        let layers = [&self.layers[..], &[Output { units: column_count }.into()]].concat();
        let parameters = layers::parameters(self.input.get_shape(), &layers)?;
        let mut values = Vec::from_iter(parameters.iter().flatten().map(|it| it.initial_values(&mut rng)));
        let head = values.len() - 2;
        if matches!(input, Input::Encoder(_)) {
            values[head] = random::uniform(&mut rng, values[head].len(), ENCODER_HEAD_BOUND);
        }
        if let Some(Start { predecessor, weights: trained }) = &self.start {
            values[..head].clone_from_slice(&trained[..head]);
            let kept_head = if predecessor.labels == training.labels { &trained[head..] } else { &[] };
            for (new, old) in values[head..].iter_mut().zip(kept_head) {
                for (new, old) in new.chunks_mut(column_count).zip(old.chunks(training.labels.len())) {
                    new[..old.len()].copy_from_slice(old);
                }
            }
        }
        for (values, parameter) in values.into_iter().zip(parameters.iter().flatten()) {
            weights.push(ops.tensor(values, parameter.shape().1)?);
        }
        let network = Fitted { device, ops, input, layers, parameters, weights, options: self.options.clone() };
        Trainer::new(&self.options, network, tasks, rng)
    }

    /// The backend, the first layer with its weights, and the token ids of `texts`.
    #[expect(clippy::type_complexity, reason = "the only caller names the parts")]
    fn initialise_input(
        &self,
        device: Device,
        texts: &[&str],
        rng: &mut Generator,
    ) -> Result<(Ops, Input, Vec<Tensor>, Vec<Vec<u32>>)> {
        match &self.input {
            InputRecipe::Encoder(encoder) => {
                let encoder = encoder.prepare_training(device)?;
                let ids = encoder.tokenize(texts)?;
                Ok((encoder.get_ops().clone(), Input::Encoder(encoder.clone()), encoder.get_weights().to_vec(), ids))
            }
            InputRecipe::Embeddings(embeddings) => {
                let ops = device.ops(Work::Light)?;
                let (channels, ids) = Channels::fit(embeddings, &self.options.tokenizer, texts)?;
                memory::check_weights(channels.0[0].table_len(), self.input.get_shape(), &self.layers)?;
                let mut tables = Vec::new();
                for (embed, channel) in embeddings.iter().zip(&channels.0) {
                    tables.push(ops.tensor(channel.initial_table(embed.dim, rng), embed.dim)?);
                }
                let frozen = embeddings.iter().map(|embed| embed.options.frozen).collect();
                Ok((ops, Input::Words { channels: channels.into(), frozen }, tables, ids))
            }
        }
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.title {
            Some(title) => f.write_str(title),
            None => write!(f, "network([{}]{})", self.names.join(", "), self.options.as_argument()),
        }
    }
}
