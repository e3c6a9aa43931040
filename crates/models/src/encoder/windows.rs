//! Texts that are longer than an encoder can read at once.
//!
//! Such a text is divided into the fewest windows of nearly equal length that fit. Each window gets the prefix and the
//! special tokens, and the text's ids are those of its windows, one after another. All windows but the last have the same
//! length, so the total length is enough to find them again.

use std::slice::Chunks;

use ndarray::Array2;
use sentsh_compute::Sparse;
use sentsh_compute::matmul::{flat, into_matrix};
use sentsh_runtime::Result;

/// The ids of a text whose `content` is put between `start` and `end` in each window of at most `max_tokens` tokens.
pub fn join(start: &[u32], content: &[u32], end: &[u32], max_tokens: usize) -> Vec<u32> {
    let parts = split(content, max_tokens - start.len() - end.len());
    parts.flat_map(|part| [start, part, end]).flatten().copied().collect()
}

/// The windows of a text that is not empty.
pub fn split(ids: &[u32], max_tokens: usize) -> Chunks<'_, u32> {
    ids.chunks(ids.len().div_ceil(ids.len().div_ceil(max_tokens)))
}

/// The windows of some texts.
pub struct Windows<'a> {
    pub all: Vec<&'a [u32]>,
    /// A texts × windows matrix that averages each text's windows, weighted by their lengths.
    pub means: Sparse,
}

impl<'a> Windows<'a> {
    /// Of a text with more than `max_windows` windows, only the first and the last ones are kept.
    pub fn new(texts: impl Iterator<Item = &'a [u32]>, max_tokens: usize, max_windows: usize) -> Self {
        let mut all = Vec::new();
        let mut means = Sparse::new(0);
        for text in texts {
            let mut windows: Vec<&[u32]> = split(text, max_tokens).collect();
            if windows.len() > max_windows {
                windows.drain(max_windows / 2..windows.len() - max_windows.div_ceil(2));
            }
            let total: usize = windows.iter().map(|window| window.len()).sum();
            let weights = windows.iter().map(|window| window.len() as f32 / total as f32);
            means.push((all.len() as u32..).zip(weights));
            all.extend(windows);
        }
        means.columns = all.len();
        Windows { all, means }
    }
}

/// For each text, the mean of the rows that `compute` gives for all its windows.
pub fn mean_over_windows(
    texts: &[Vec<u32>],
    max_tokens: usize,
    compute: impl FnOnce(&[&[u32]]) -> Result<Array2<f32>>,
) -> Result<Array2<f32>> {
    let windows = Windows::new(texts.iter().map(Vec::as_slice), max_tokens, usize::MAX);
    let rows = compute(&windows.all)?;
    if windows.all.len() == texts.len() {
        return Ok(rows);
    }
    Ok(into_matrix((texts.len(), rows.ncols()), windows.means.product(flat(&rows), rows.ncols())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_are_found_again_and_hold_every_token_once() {
        for max_tokens in 4..24 {
            for length in 1..300 {
                let content: Vec<u32> = (10..10 + length).collect();
                let ids = join(&[1, 2], &content, &[3], max_tokens);
                let mut found = Vec::new();
                for window in split(&ids, max_tokens) {
                    let [1, 2, inner @ .., 3] = window else { panic!("{window:?} of {length} in {max_tokens}") };
                    assert!(window.len() <= max_tokens);
                    found.extend_from_slice(inner);
                }
                assert_eq!(found, content);
            }
        }
    }

    #[test]
    fn a_limit_keeps_the_start_and_the_end() {
        let ids: Vec<u32> = (0..9).collect();
        let windows = Windows::new([&ids[..]].into_iter(), 2, 3);
        assert_eq!(windows.all, [&[0, 1][..], &[6, 7], &[8]]);
        assert_eq!(windows.means.rows().next().unwrap(), [(0, 0.4), (1, 0.4), (2, 0.2)]);
    }
}
