//! Launches the kernels of `skipgram.cu`.

use candle_core::{DType, Tensor};

use super::{Kernels, WARP, require, threads};
use crate::Result;
use crate::cuda::Argument::{Fixed, Float, Floats, Indices, Size};
use crate::ops::skipgram::MAX_STEP;
use crate::ops::{NO_ROW, SkipgramOps, SkipgramRound, SkipgramTable};

pub(super) const MAX_WINDOW: usize = 100;
pub(super) const WARPS_PER_BLOCK: usize = 4;

impl SkipgramOps for Kernels {
    fn has_fast_skipgram_rounds(&self) -> bool {
        true
    }

    /// The thresholds, the summed gradients of the table, and for each row 1 if it has a gradient. The last two are zero
    /// between rounds.
    fn create_skipgram_buffers(&self, vectors: &Tensor, thresholds: &[u32]) -> Result<Vec<Tensor>> {
        let (rows, dim) = vectors.dims2()?;
        require("skipgram_changes", rows == 2 * thresholds.len() && rows > 0)?;
        let device = vectors.device();
        let changes = Tensor::zeros((rows, dim), DType::I64, device)?;
        Ok(vec![Tensor::new(thresholds, device)?, changes, Tensor::zeros(rows, DType::U32, device)?])
    }

    fn train_skipgram_round(&self, state: &SkipgramTable, round: SkipgramRound) -> Result<()> {
        let table = &state.vectors;
        let [thresholds, changes, touched] = &state.buffers[..] else { unreachable!("this backend made the buffers") };
        require("skipgram_changes", table.dims() == changes.dims())?;
        let SkipgramRound { words, window, negative, seed, learning_rate } = round;
        let (rows, dim) = table.dims2()?;
        let vocabulary = rows / 2;
        let is_valid = |&word: &u32| word == NO_ROW || (word as usize) < vocabulary;
        require("skipgram_changes", (1..=MAX_WINDOW).contains(&window) && words.iter().all(is_valid))?;
        let word_list = self.upload(words.to_vec())?;
        let arguments = [
            Indices(&word_list),
            Size(words.len()),
            Indices(thresholds),
            Size(vocabulary),
            Size(window),
            Size(negative),
            Size(seed as usize),
            Floats(table),
            Size(dim),
            Fixed(changes),
            Indices(touched),
        ];
        let grid = (words.len().div_ceil(WARPS_PER_BLOCK), WARPS_PER_BLOCK * WARP);
        // SAFETY: every word is in the vocabulary, and the buffers were made for this table.
        unsafe { self.stream.launch("skipgram_changes", grid, &arguments) }?;
        let arguments = [
            Floats(table),
            Size(rows),
            Size(dim),
            Fixed(changes),
            Indices(touched),
            Float(learning_rate),
            Float(MAX_STEP),
        ];
        // SAFETY: the buffers were made for this table.
        unsafe { self.stream.launch("skipgram_apply", threads(rows * WARP), &arguments) }
    }
}
