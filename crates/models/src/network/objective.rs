//! What a network learns from: its own task, and the auxiliary ones.
//!
//! In training, the output layer has the columns of all tasks side by side.

use std::collections::BTreeMap;
use std::ops::Range;

use candle_datasets::Batcher;
use sentsh_compute::ops::LossSum;
use sentsh_compute::tape::{Tape, Value};
use sentsh_compute::{Ops, Tensor};
use sentsh_data::{Row, Training};
use sentsh_labels::label;
use sentsh_runtime::error::unknown;
use sentsh_runtime::text::excerpt;
use sentsh_runtime::{Context, Digest, Result, ensure, failure};
use serde::{Serialize, Serializer};

use super::graph::Graph;
use super::{Loss, NetworkOptions};

/// The start of the names of the columns that hold soft labels.
const SOFT_LABEL_PREFIX: &str = "probability_";
/// A loss is rejected at once if it fails for every number of labels up to this one.
const MAX_TRIAL_CLASS_COUNT: usize = 100;

/// What a result depends on, but the serialised options do not show.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Objective {
    /// The user's loss for each number of labels that the data can have.
    #[serde(serialize_with = "serialize_graphs")]
    graphs: BTreeMap<usize, Result<Graph>>,
    /// The digest of the soft labels.
    soft_labels: Option<Digest>,
    /// For each auxiliary task, the digest of its rows, and its loss.
    auxiliary: Vec<(Digest, Option<Graph>)>,
    /// Whether the first two fields are set, as far as they are needed.
    pub is_complete: bool,
}

fn serialize_graphs<S: Serializer>(graphs: &BTreeMap<usize, Result<Graph>>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(graphs.values().map(|graph| graph.as_ref().ok()))
}

impl Objective {
    pub fn new(options: &NetworkOptions) -> Result<Self> {
        if let Some(loss) = &options.loss {
            loss.trace_loss([3; 2]).or_else(|error| {
                (2..=MAX_TRIAL_CLASS_COUNT).find_map(|count| loss.trace_loss([count; 2]).ok()).ok_or(error)
            })?;
        }
        let mut auxiliary = Vec::new();
        for task in &options.auxiliary {
            let class_count = task.data.training().context(&task.data.name)?.labels.len();
            let graph = task.loss.as_ref().map(|loss| loss.trace_loss([class_count; 2])).transpose()?;
            auxiliary.push((task.data.train.digest(), graph));
        }
        let is_complete = options.loss.is_none() && !options.soft_labels;
        Ok(Objective { graphs: BTreeMap::new(), soft_labels: None, auxiliary, is_complete })
    }

    /// The objective for training on any subset of `rows`.
    pub fn complete(&self, options: &NetworkOptions, rows: &[&Row]) -> Objective {
        let loss = options.loss.clone().unwrap_or_else(Loss::cross_entropy);
        let class_counts = 2..=label::ordered(rows.iter().copied()).len();
        let graphs = class_counts.map(|count| (count, loss.trace_loss([count; 2]))).collect();
        let cells = rows.iter().map(|row| (&row.text, &row.columns));
        let soft_labels = options.soft_labels.then(|| Digest::of(&Vec::from_iter(cells)));
        Objective { graphs, soft_labels, is_complete: true, ..self.clone() }
    }

    /// The main task, and then the auxiliary ones. Their texts are not set yet.
    pub fn build_tasks(&self, options: &NetworkOptions, training: &Training) -> Result<Vec<Task>> {
        let graph = self.graphs.get(&training.labels.len()).cloned().transpose()?;
        let mut main = Task::new(training, 0, graph, options.label_smoothing, options.soft_labels)?;
        main.weights = training.weights(options.balanced);
        for (name, factor) in &options.class_weights {
            let class = training.labels.iter().position(|label| label == name);
            let class = class.ok_or_else(|| unknown("label in `class_weights`", name, &training.labels))?;
            let rows = main.weights.iter_mut().zip(&main.classes).filter(|(_, own)| **own == class);
            rows.for_each(|(weight, _)| *weight *= factor);
        }
        let mut tasks = vec![main];
        for (task, (_, graph)) in options.auxiliary.iter().zip(&self.auxiliary) {
            let first_column = tasks[tasks.len() - 1].columns.end;
            let mut auxiliary = Task::new(&task.data.training()?, first_column, graph.clone(), 0.0, false)?;
            auxiliary.weights.fill(task.weight);
            tasks.push(auxiliary);
        }
        Ok(tasks)
    }
}

/// Training examples with their loss.
pub(super) struct Task {
    /// The token ids of each example.
    pub texts: Vec<Vec<u32>>,
    /// Its columns of the output layer.
    pub columns: Range<usize>,
    classes: Vec<usize>,
    /// The weight of each example in the loss.
    weights: Vec<f32>,
    smoothing: f32,
    /// Unless the loss is the fused cross-entropy, its graph, and each example's row of target probabilities.
    graph: Option<(Graph, Vec<Tensor>)>,
}

impl Task {
    fn new(
        training: &Training,
        first_column: usize,
        graph: Option<Graph>,
        smoothing: f32,
        is_soft: bool,
    ) -> Result<Task> {
        let class_count = training.labels.len();
        let classes = training.classes();
        let build_target = |probabilities: Vec<f32>| -> Result<Tensor> {
            let smoothed = probabilities.iter().map(|it| it * (1.0 - smoothing) + smoothing / class_count as f32);
            Ok(Ops::fused().tensor(smoothed.collect(), class_count)?)
        };
        let targets = if graph.is_none() {
            Vec::new()
        } else if is_soft {
            let read_target = |row| build_target(read_soft_labels(row, &training.labels)?);
            training.train.iter().map(read_target).collect::<Result<_>>()?
        } else {
            let one_hot = |class| build_target((0..class_count).map(|other| f32::from(other == class)).collect());
            let of_classes = (0..class_count).map(one_hot).collect::<Result<Vec<_>>>()?;
            classes.iter().map(|&class| of_classes[class].clone()).collect()
        };
        let columns = first_column..first_column + class_count;
        let graph = graph.map(|graph| (graph, targets));
        Ok(Task { texts: Vec::new(), columns, weights: vec![1.0; classes.len()], classes, smoothing, graph })
    }

    /// Adds the weighted losses of `examples` to `sum`. Returns a value that depends on their `logits`, with the gradient
    /// of the mean loss with respect to it.
    pub fn compute_loss(
        &self,
        tape: &mut Tape,
        logits: Value,
        examples: &[usize],
        sum: &mut LossSum,
    ) -> Result<(Value, Tensor)> {
        let ops = tape.ops();
        let weights = examples.iter().map(|&example| self.weights[example]);
        let Some((graph, targets)) = &self.graph else {
            let targets = Vec::from_iter(examples.iter().map(|&example| self.classes[example]).zip(weights));
            let gradient = ops.cross_entropy(&logits.tensor, &targets, self.smoothing, sum)?;
            return Ok((logits, gradient));
        };
        let rows = examples.iter().map(|&example| targets[example].clone());
        let batch = Batcher::new1(rows).batch_size(examples.len()).next().expect("a batch has examples");
        let batch = batch.and_then(|batch| batch.to_device(ops.get_device())).map_err(sentsh_compute::Error::from)?;
        let targets = Value::constant(ops.reshape(&batch, self.columns.len())?);
        let losses = graph.call(tape, &[], vec![logits, targets])?;
        sum.add(ops.values(&losses.tensor)?.iter().zip(weights.clone()).map(|(loss, weight)| loss * weight).sum());
        Ok((losses, ops.tensor(weights.map(|weight| weight / examples.len() as f32).collect(), 1)?))
    }
}

/// The probability of each of `labels` in the columns of `row`, scaled to a sum of 1.
fn read_soft_labels(row: &Row, labels: &[String]) -> Result<Vec<f32>> {
    let location = match (&row.file, row.line) {
        (Some(file), Some(line)) => format!("{file}, line {line}"),
        _ => format!("the row \"{}\"", excerpt(&row.text, 40)),
    };
    let read_cell = |label: &String| {
        let column = format!("{SOFT_LABEL_PREFIX}{label}");
        let cell = row.cell(&column).trim();
        let probability = cell.parse().ok().filter(|probability| (0.0..=1.0).contains(probability));
        probability.ok_or_else(|| {
            let found = excerpt(cell, 20);
            failure!("{location}: `soft_labels` needs a number from 0 to 1 in the column `{column}`, not \"{found}\"")
        })
    };
    let probabilities = labels.iter().map(read_cell).collect::<Result<Vec<f32>>>()?;
    let sum: f32 = probabilities.iter().sum();
    ensure!(sum > 0.0, "{location}: the probabilities of all labels are 0");
    Ok(probabilities.iter().map(|probability| probability / sum).collect())
}
