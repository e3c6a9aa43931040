//! Launches the kernels of `optimiser.cu`.

use bytemuck::{Pod, Zeroable};
use candle_core::Tensor;

use super::{BLOCK_SIZE, Kernels, require};
use crate::Result;
use crate::cuda::Argument::{Float, Floats, Indices, Size};
use crate::ops::optimiser::CONSTANTS;
use crate::ops::{Backend, NO_ROW, Optimised, Optimiser, OptimiserOps, Update};

pub(super) const GRADIENTS_PER_BLOCK: usize = 1024;

/// `struct Update` of the kernels.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct Entry {
    gradient: u64,
    value: u64,
    state: [u64; 2],
    count: u64,
    first_block: u32,
    width: u32,
    rows: u32,
    optimiser: u32,
    rate: f32,
    decay_factor: f32,
    gradient_scale: f32,
    padding: u32,
}

impl OptimiserOps for Kernels {
    /// Makes all updates in one launch.
    fn update(&self, updates: &[Update]) -> Result<()> {
        const NAME: &str = "update_weights";
        let (mut entries, blocks) = self.entries(updates.iter().map(|update| update.gradient))?;
        let mut row_lists = Vec::new();
        for (entry, update) in entries.iter_mut().zip(updates) {
            let Optimised { value, optimiser, state } = update.weights;
            let (height, width) = value.dims2()?;
            let rows = update.rows.unwrap_or_default();
            require(NAME, update.gradient.elem_count() == update.rows.map_or(height, <[u32]>::len) * width)?;
            require(NAME, rows.iter().all(|&row| (row as usize) < height) && !state.is_empty())?;
            require(NAME, state.iter().all(|matrix| matrix.dims() == [height, width]))?;
            entry.value = self.stream.address_of_floats(value)?;
            for (address, matrix) in entry.state.iter_mut().zip(state) {
                *address = self.stream.address_of_floats(matrix)?;
            }
            entry.width = width as u32;
            entry.rows = update.rows.map_or(NO_ROW, |_| row_lists.len() as u32);
            row_lists.extend_from_slice(rows);
            entry.optimiser = match optimiser {
                Optimiser::Adam => 0,
                Optimiser::Sgd => 1,
                Optimiser::Adagrad => 2,
                Optimiser::Adadelta => 3,
            };
            entry.rate =
                if *optimiser == Optimiser::Adam { update.step.adam_rate() } else { update.step.learning_rate };
            entry.decay_factor = update.step.decay_factor();
            entry.gradient_scale = update.step.gradient_scale;
        }
        let list = self.upload([bytemuck::cast_slice(&entries), &row_lists[..]].concat())?;
        let arguments = [&[Indices(&list), Size(entries.len())][..], &CONSTANTS.map(Float)].concat();
        // SAFETY: each value of a gradient has a matching value in the weights and in their state.
        unsafe { self.stream.launch(NAME, (blocks, BLOCK_SIZE), &arguments) }
    }

    fn sum_squares(&self, gradients: &[&Tensor]) -> Result<f64> {
        let (entries, blocks) = self.entries(gradients.iter().copied())?;
        let list = self.upload(bytemuck::cast_slice(&entries).to_vec())?;
        let sums = self.floats(blocks)?;
        let arguments = [Indices(&list), Size(entries.len()), Floats(&sums)];
        // SAFETY: the kernel reads only the gradients, and writes one sum for each block.
        unsafe { self.stream.launch("sums_of_squares", (blocks, BLOCK_SIZE), &arguments) }?;
        Ok(self.values(&sums)?.into_iter().map(f64::from).sum())
    }
}

impl Kernels {
    /// An entry for each gradient, which has no weights yet, and the number of blocks for all of them.
    fn entries<'a>(&self, gradients: impl Iterator<Item = &'a Tensor>) -> Result<(Vec<Entry>, usize)> {
        let mut entries = Vec::new();
        let mut blocks = 0;
        for gradient in gradients {
            let address = self.stream.address_of_floats(gradient)?;
            let count = gradient.elem_count();
            entries.push(Entry {
                gradient: address,
                count: count as u64,
                first_block: blocks as u32,
                ..Entry::default()
            });
            blocks += count.div_ceil(GRADIENTS_PER_BLOCK);
        }
        Ok((entries, blocks))
    }
}
