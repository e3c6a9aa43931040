//! The network that scores windows, and its training step: fused for the paper's own, and on the tape for any other.

use sentsh_compute::ops::{Axis, Binary, LANES, Optimised, Optimiser, Step, Unary, Update};
use sentsh_compute::tape::{Tape, Value};
use sentsh_compute::{Ops, Sparse, Tensor};
use sentsh_runtime::random::{self, Generator};
use sentsh_runtime::{Result, ensure};
use serde::Serialize;

use super::SsweOptions;
use super::batch::Batch;
use crate::network::graph::{Graph, WordWindows};
use crate::network::layers::Module;
use crate::network::{Function, LinearMapOptions, Symbol};

/// A network and a loss, of which at least one is a user's.
#[derive(Serialize)]
pub struct Graphs {
    network: Graph,
    loss: Graph,
}

impl Graphs {
    pub fn trace(options: &SsweOptions) -> Result<Graphs> {
        let SsweOptions { dim, window, hidden, alpha, .. } = *options;
        let network =
            options.network.clone().unwrap_or_else(|| Function::new("default", move |[x]| score_window(&x, hidden)));
        let network = network.trace("the network", [window * dim])?;
        let score_count = network.output_width(0);
        let loss =
            options.loss.clone().unwrap_or_else(|| Function::new("default", move |it| compute_hinges(it, alpha)));
        Ok(Graphs { loss: loss.trace_loss([score_count, score_count, 1])?, network })
    }
}

fn score_window(window: &Symbol, hidden: usize) -> Result<Symbol> {
    let activations = window.linear(hidden, &LinearMapOptions::default())?.clamp(-1.0, 1.0)?;
    activations.linear(2, &LinearMapOptions { bias: false })
}

fn compute_hinges([real, corrupted, polarity]: [Symbol; 3], alpha: f32) -> Result<Symbol> {
    ensure!(real.width() == 2, "the default loss needs 2 scores, but `network` returns {}", real.width());
    let gaps = real.combine(Binary::Subtract, &corrupted)?;
    let signed = gaps.combine(Binary::Multiply, &Symbol::concat(&[polarity.constant(1.0)?, polarity])?)?;
    let hinges = signed.map(Unary::Affine { scale: -1.0, shift: 1.0 })?.map(Unary::Relu)?;
    hinges.combine(Binary::Multiply, &hinges.constant_row(&[alpha, 1.0 - alpha])?)?.sum_columns()
}

/// The weights, while they are being trained.
pub struct Network<'a> {
    ops: Ops,
    options: &'a SsweOptions,
    graphs: Option<&'a Graphs>,
    /// The embeddings, and then the parameters of the graph. Without a graph, those are:
    ///
    /// - the hidden layer's weights, dim × (window · units), with a block for each position in the window;
    /// - three rows: the hidden layer's bias, then its weights in the context score and in the sentiment score.
    pub weights: Vec<Optimised>,
    dropout_rng: Generator,
    /// Whether each operation of the graphs is checked for values that are not finite.
    pub checks_values: bool,
}

impl<'a> Network<'a> {
    pub fn new(
        ops: &Ops,
        word_count: usize,
        options: &'a SsweOptions,
        graphs: Option<&'a Graphs>,
        generator: &mut Generator,
    ) -> Result<Self> {
        let SsweOptions { dim, window, hidden, .. } = *options;
        let mut matrices: Vec<(Vec<f32>, usize)> = Vec::new();
        if let Some(graphs) = graphs {
            let parameters = graphs.network.parameters(0);
            matrices.extend(parameters.iter().map(|it| (it.initial_values(generator), it.shape().1)));
        } else {
            // The layer is padded to a multiple of the SIMD width. The extra units' weights start at zero and stay zero.
            let units = hidden.next_multiple_of(LANES);
            for (row_count, fan_in, width) in [(dim * window, dim * window, window * units), (3, hidden, units)] {
                let mut values = random::uniform(generator, row_count * units, (fan_in as f32).sqrt().recip());
                values.chunks_mut(units).for_each(|row| row[hidden..].fill(0.0));
                matrices.push((values, width));
            }
        }
        matrices.insert(0, (random::uniform(generator, word_count * dim, 0.01), dim));
        let optimise = |(values, width)| Optimised::new(ops.tensor(values, width)?, Optimiser::Adagrad);
        let weights = matrices.into_iter().map(optimise).collect::<Result<_, _>>()?;
        let dropout_rng = random::stream(options.run.seed, "sswe dropout", 0);
        Ok(Network { ops: ops.for_steps(), options, graphs, weights, dropout_rng, checks_values: false })
    }

    pub fn train_step(&mut self, batch: &Batch) -> Result<()> {
        if batch.windows.windows.is_empty() {
            return Ok(());
        }
        self.ops.start_step()?;
        let (_, gradients) = self.compute_gradients(batch)?;
        let step = Step::new(self.options.lr);
        let updates = gradients.iter().map(|(index, gradient)| {
            let rows = (*index == 0).then_some(&batch.words[..]);
            Update { weights: &self.weights[*index], step, gradient, rows }
        });
        Ok(self.ops.update(&Vec::from_iter(updates))?)
    }

    /// The terms of the batch's loss, and the gradients with the indices of their weights. That of the embeddings has a
    /// row for each distinct word of the batch.
    fn compute_gradients(&mut self, batch: &Batch) -> Result<(Tensor, Vec<(usize, Tensor)>)> {
        if let Some(graphs) = self.graphs {
            return self.differentiate_graphs(graphs, batch);
        }
        // Each distinct word is projected once, for all positions in the window.
        let ops = &self.ops;
        let [table, projection, head] = [0, 1, 2].map(|index| &self.weights[index].value);
        let selection = Sparse::one_hot(table.dims()[0], batch.words.iter().map(|&word| word as usize));
        let words = ops.sparse_matmul(&selection, table)?;
        let projected = ops.linear(&words, projection, None)?;
        let [loss, d_projected, d_head] = ops.window_loss(&batch.windows, &projected, head, self.options.alpha)?;
        let (d_words, d_projection) = ops.linear_backward(&words, projection, &d_projected)?;
        Ok((loss, vec![(0, d_words), (1, d_projection), (2, d_head)]))
    }

    fn differentiate_graphs(&mut self, graphs: &Graphs, batch: &Batch) -> Result<(Tensor, Vec<(usize, Tensor)>)> {
        let window = self.options.window;
        let windows = &batch.windows.windows;
        let tensors = Vec::from_iter(self.weights.iter().map(|weights| weights.value.clone()));
        let mut tape = Tape::training(&self.ops, &tensors, &mut self.dropout_rng);
        tape.checks_values = self.checks_values;
        let words = tape.embedding(0, batch.words.clone())?;
        let weights = (1..tensors.len()).map(|index| tape.parameter(index)).collect::<Result<Vec<_>>>()?;

        // The real windows, and then the corrupted ones.
        let mut indices = Vec::with_capacity(2 * windows.len() * window);
        for is_corrupted in [false, true] {
            for &(start, random_centre, _) in windows {
                indices.extend_from_slice(&batch.windows.tokens[start..][..window]);
                if is_corrupted {
                    let centre = indices.len() - window.div_ceil(2);
                    indices[centre] = random_centre;
                }
            }
        }
        let scores =
            graphs.network.call_on_windows(&mut tape, &weights, &WordWindows { words, indices, size: window })?;
        let real = tape.slice(scores.clone(), 0..windows.len(), Axis::Rows)?;
        let corrupted = tape.slice(scores, windows.len()..2 * windows.len(), Axis::Rows)?;
        let polarities = Value::constant(self.ops.tensor(windows.iter().map(|&(_, _, sign)| sign).collect(), 1)?);
        let losses = graphs.loss.call(&mut tape, &[], vec![real, corrupted, polarities])?;
        let terms = Tensor::clone(&losses.tensor);
        let gradients = tape.backward(losses, self.ops.tensor(vec![1.0; windows.len()], 1)?)?;
        Ok((terms, gradients.into_iter().map(|gradient| (gradient.index, gradient.values)).collect()))
    }
}

#[cfg(test)]
mod tests {
    use sentsh_compute::check::largest_error;

    use super::super::batch::Corruption;
    use super::*;

    fn build_batch(generator: &mut Generator) -> Batch {
        let texts: [(&[u32], f32); 4] = [(&[0, 1, 2, 1], 1.0), (&[], 1.0), (&[3], -1.0), (&[2, 4, 0], -1.0)];
        Batch::new(&texts, 3, 5, &Corruption::new(&texts, 5, generator))
    }

    #[test]
    fn gradients_match_finite_differences() -> sentsh_compute::Result<()> {
        let options = SsweOptions { dim: 4, hidden: 11, alpha: 0.3, ..Default::default() };
        let graphs = Graphs::trace(&options)?;
        // This network reads the windows both through a linear map and directly.
        let network =
            Function::new("own", |[x]| score_window(&x, 3)?.combine(Binary::Add, &x.slice(3, 5)?.map(Unary::Tanh)?));
        let own = Graphs::trace(&SsweOptions { network: Some(network), ..options.clone() })?;
        let fused = [None, Some(&graphs), Some(&own)].map(|graphs| (Ops::fused(), graphs));
        for (ops, graphs) in fused.into_iter().chain([(Ops::portable(), None)]) {
            let mut generator = random::stream(1, "test", 0);
            let batch = build_batch(&mut generator);
            let mut network = Network::new(&ops, 6, &options, graphs, &mut generator)?;
            network.weights[0].value = (&network.weights[0].value * 200.0)?;
            let (_, mut gradients) = network.compute_gradients(&batch)?;
            assert_eq!(gradients.len(), network.weights.len());
            let scatter = Sparse::one_hot(6, batch.words.iter().map(|&word| word as usize)).transposed();
            gradients[0].1 = ops.sparse_matmul(&scatter, &gradients[0].1)?;
            for (index, gradient) in gradients {
                let tensor = network.weights[index].value.clone();
                let mut values = ops.values(&tensor)?;
                for (element, exact) in ops.values(&gradient)?.into_iter().enumerate() {
                    let mut loss_after = |change: f32| -> sentsh_compute::Result<f32> {
                        values[element] += change;
                        ops.assign(&tensor, &ops.tensor(values.clone(), tensor.dim(1)?)?)?;
                        Ok(network.compute_gradients(&batch)?.0.sum_all()?.to_scalar()?)
                    };
                    let numeric = (loss_after(5e-4)? - loss_after(-1e-3)?) / 1e-3;
                    loss_after(5e-4)?;
                    assert!(
                        (numeric - exact).abs() < 5e-3,
                        "weight {index}, element {element}: {numeric}, not {exact}"
                    );
                }
            }
        }
        Ok(())
    }

    #[test]
    fn the_default_graphs_give_the_gradients_of_the_fused_kernel() -> sentsh_compute::Result<()> {
        let ops = Ops::fused();
        let options = SsweOptions { dim: 4, hidden: LANES, alpha: 0.3, ..Default::default() };
        let graphs = Graphs::trace(&options)?;
        let mut generator = random::stream(1, "test", 0);
        let batch = build_batch(&mut generator);
        let mut fused = Network::new(&ops, 6, &options, None, &mut generator)?;
        fused.weights[0].value = (&fused.weights[0].value * 200.0)?;
        // The layout of the graph's parameters, from that of the kernel's.
        let convert = |[table, projection, head]: [&Tensor; 3]| -> sentsh_compute::Result<[Tensor; 4]> {
            let hidden = Tensor::cat(&projection.chunk(3, 1)?, 0)?.contiguous()?;
            Ok([table.clone(), hidden, head.narrow(0, 0, 1)?, head.narrow(0, 1, 2)?.t()?.contiguous()?])
        };
        let mut own = Network::new(&ops, 6, &options, Some(&graphs), &mut generator)?;
        for (weights, value) in own.weights.iter_mut().zip(convert([0, 1, 2].map(|index| &fused.weights[index].value))?)
        {
            weights.value = value;
        }
        let (_, expected) = fused.compute_gradients(&batch)?;
        let expected = convert([0, 1, 2].map(|index| &expected[index].1))?.map(|it| ops.values(&it).unwrap());
        let found = own.compute_gradients(&batch)?.1.iter().map(|(_, it)| ops.values(it).unwrap()).collect();
        assert!(largest_error(&found, &expected.to_vec())? < 1e-5);
        Ok(())
    }
}
