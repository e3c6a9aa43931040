//! The training loop: mini-batch gradient descent, with early stopping on the dev split.

use std::cmp::Reverse;
use std::time::Instant;

use sentsh_compute::ops::{Axis, LossSum, Optimised, Step, Update};
use sentsh_compute::tape::{ParameterGradient, Tape};
use sentsh_compute::{Ops, Tensor};
use sentsh_data::Training;
use sentsh_runtime::random::Generator;
use sentsh_runtime::{Progress, Result, cancel};
use sentsh_statistics::Metric;

use super::objective::Task;
use super::schedule::Schedule;
use super::{Fitted, NetworkOptions};
use crate::neural::shuffle_batches;
use crate::report::{Epoch, Report};

/// The memory that each weight needs: itself, its gradient, Adam's two moments, and a copy from the best epoch.
pub const BYTES_PER_WEIGHT: usize = 5 * size_of::<f32>();

/// How a training run ended.
pub enum Outcome {
    /// The network and the number of the best epoch, with its scores on dev and the history of the whole run.
    Trained { network: Box<Fitted>, epoch: usize, report: Report },
    /// The loss or a probability was not finite in this epoch.
    Diverged { epoch: usize },
}

/// A training run.
pub struct Trainer<'a> {
    options: &'a NetworkOptions,
    pub network: Fitted,
    /// The main task, and then the auxiliary ones.
    pub tasks: Vec<Task>,
    /// Whether each operation of a user's graph is checked for values that are not finite.
    pub checks_values: bool,
    /// The network's backend in the precision of training, for the tensors that do not outlive a step.
    ops: Ops,
    /// For each weight matrix that is not frozen, its optimiser's state and what the learning rate is multiplied by.
    optimised: Vec<Option<(Optimised, f32)>>,
    /// For each auxiliary task, the batches that remain of its own current epoch.
    auxiliary_batches: Vec<Vec<Vec<usize>>>,
    /// It shuffles the batches and seeds the dropout masks.
    pub rng: Generator,
    step_count: usize,
    seen_text_count: usize,
}

impl<'a> Trainer<'a> {
    pub fn new(options: &'a NetworkOptions, network: Fitted, tasks: Vec<Task>, rng: Generator) -> Result<Self> {
        let peak = options.learning_rate();
        let rates = network.input.list_learning_rates(peak).into_iter().chain(std::iter::repeat(Some(peak)));
        let optimise = |(weights, rate): (&Tensor, Option<f32>)| {
            rate.map(|rate| Ok((Optimised::new(weights.clone(), options.optimizer)?, rate / peak))).transpose()
        };
        Ok(Trainer {
            options,
            optimised: network.weights.iter().zip(rates).map(optimise).collect::<Result<_>>()?,
            ops: network.input.get_training_ops(&network.ops, options.precision).for_steps(),
            auxiliary_batches: vec![Vec::new(); tasks.len() - 1],
            network,
            tasks,
            checks_values: false,
            rng,
            step_count: 0,
            seen_text_count: 0,
        })
    }

    /// Trains for at most `epoch_count` epochs. Early stopping watches `metric` on the dev split of `training`.
    pub fn train(mut self, epoch_count: usize, training: &Training, metric: Metric) -> Result<Outcome> {
        let dev_texts = self.network.input.encode(&training.dev.texts())?;
        let dev_classes = training.classes_of(&training.dev);
        let progress = Progress::new("Training", (epoch_count * training.train.len()) as u64);
        let mut history = Vec::new();
        let mut best: Option<(Fitted, usize, Report)> = None;
        for epoch in 1..=epoch_count {
            let started = Instant::now();
            let loss = self.train_epoch(&progress)?;
            let seconds = Some(started.elapsed().as_secs_f64());
            if !loss.is_finite() {
                return Ok(Outcome::Diverged { epoch });
            }
            let network = self.network.take_snapshot(training.labels.len())?;
            let dev_probabilities = network.probabilities_of_ids(&dev_texts)?;
            if !dev_probabilities.sum().is_finite() {
                return Ok(Outcome::Diverged { epoch });
            }
            let report = Report::on_dev(&dev_classes, &dev_probabilities, metric, &training.labels);
            history.push(Epoch { epoch, loss, dev_accuracy: report.dev_accuracy, seconds });
            if let Some(accuracy) = report.dev_accuracy {
                progress.status(format!("epoch {epoch}, validation accuracy {:.1}%", 100.0 * accuracy));
            }
            match &best {
                Some((_, best_epoch, best)) if self.options.patience > 0 && report.dev_score <= best.dev_score => {
                    if epoch - best_epoch >= self.options.patience {
                        break;
                    }
                }
                _ => best = Some((network, epoch, report)),
            }
        }
        let (network, epoch, mut report) = best.expect("there is at least one epoch");
        report.history = history;
        report.chosen.insert("epoch".into(), epoch.into());
        Ok(Outcome::Trained { network: network.into(), epoch, report })
    }

    fn shuffle_task(&mut self, task: usize) -> Vec<Vec<usize>> {
        let max_token_count = self.network.input.get_max_batch_token_count();
        shuffle_batches(&self.tasks[task].texts, self.options.batch, max_token_count, &mut self.rng)
    }

    /// Trains for one epoch, and returns the mean loss of the main task. It stops early if that is not finite.
    fn train_epoch(&mut self, progress: &Progress) -> Result<f64> {
        let ops = self.ops.clone();
        let mut loss = 0.0;
        for batches in self.shuffle_task(0).chunks(self.network.input.get_steps_per_report()) {
            let mut sums = Vec::from_iter(self.tasks.iter().map(|_| LossSum::default()));
            ops.run_steps(&mut || batches.iter().try_for_each(|batch| self.train_step(batch, &mut sums)))?;
            loss += sums.swap_remove(0).get_total(&ops)?;
            if !loss.is_finite() {
                break;
            }
            progress.advance(batches.iter().map(|batch| batch.len() as u64).sum())?;
        }
        Ok(loss / self.tasks[0].texts.len() as f64)
    }

    /// Updates the weights once, from `batch` and one batch of each auxiliary task.
    fn train_step(&mut self, batch: &[usize], losses: &mut [LossSum]) -> Result<()> {
        cancel::check()?;
        self.ops.start_step()?;
        let mut batches = vec![batch.to_vec()];
        for task in 1..self.tasks.len() {
            if self.auxiliary_batches[task - 1].is_empty() {
                self.auxiliary_batches[task - 1] = self.shuffle_task(task);
            }
            batches.extend(self.auxiliary_batches[task - 1].pop());
        }
        let gradients = self.compute_gradients(&batches, losses)?;
        let gradient_scale = match self.options.clip {
            Some(norm) => self.ops.clipping_factor(&Vec::from_iter(gradients.iter().map(|it| &it.values)), norm)?,
            None => 1.0,
        };

        // The schedule is read at the middle of the batch, so that neither the first nor the last update has rate zero.
        let middle = self.seen_text_count as f32 + batch.len() as f32 / 2.0;
        self.seen_text_count += batch.len();
        self.step_count += 1;
        let NetworkOptions { warmup, schedule: decay, epochs, weight_decay, .. } = *self.options;
        let schedule = Schedule { peak: self.options.learning_rate(), warmup, decay, epochs };
        let learning_rate = schedule.learning_rate(middle, self.tasks[0].texts.len());
        let mut updates = Vec::new();
        for gradient in &gradients {
            let (weights, factor) = self.optimised[gradient.index].as_ref().expect("frozen weights get no gradient");
            let step = Step {
                learning_rate: learning_rate * factor,
                number: self.step_count,
                gradient_scale,
                // A weight matrix of a single row, such as a bias, does not decay.
                weight_decay: if weights.value.dims()[0] > 1 { weight_decay } else { 0.0 },
            };
            updates.push(Update { weights, step, gradient: &gradient.values, rows: gradient.rows.as_deref() });
        }
        Ok(self.ops.update(&updates)?)
    }

    /// The gradients of the sum of the tasks' mean losses. `batches` has some examples of each task, which go through the
    /// network together. Each task's weighted losses are added to its item of `losses`.
    pub fn compute_gradients(
        &mut self,
        batches: &[Vec<usize>],
        losses: &mut [LossSum],
    ) -> Result<Vec<ParameterGradient>> {
        let mut examples = Vec::new();
        for (task, batch) in batches.iter().enumerate() {
            examples.extend(batch.iter().map(|&example| (task, example)));
        }
        examples.sort_by_key(|&(task, example)| Reverse(self.tasks[task].texts[example].len()));
        let texts = Vec::from_iter(examples.iter().map(|&(task, example)| &self.tasks[task].texts[example][..]));

        let mut tape = Tape::training(&self.ops, &self.network.weights, &mut self.rng);
        tape.checks_values = self.checks_values;
        tape.frozen_count = self.optimised.iter().take_while(|weights| weights.is_none()).count();
        let logits = self.network.compute_logits(&mut tape, &texts)?;
        tape.check_output(&logits, || "the output layer".into())?;
        let mut outputs = Vec::new();
        for (index, (task, sum)) in self.tasks.iter().zip(losses).enumerate() {
            let own_examples = examples.iter().zip(0..).filter(|((own, _), _)| *own == index);
            let (batch, rows): (Vec<usize>, Vec<usize>) =
                own_examples.map(|(&(_, example), row)| (example, row)).unzip();
            let logits = if batches.len() > 1 { tape.select_rows(logits.clone(), rows)? } else { logits.clone() };
            let logits = tape.slice(logits, task.columns.clone(), Axis::Columns)?;
            outputs.push(task.compute_loss(&mut tape, logits, &batch, sum)?);
        }
        tape.backward_from_all(outputs)
    }
}
