//! Batches of tokenised texts. The texts of a batch are packed one after another, so nothing is padded.

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexSet;
use ndarray::Array2;
use rand::seq::SliceRandom;
use sentsh_runtime::random::Generator;
use sentsh_runtime::{Result, cancel, threads};

/// In training, texts are sorted by length only within buckets of this many batches. Sorting all texts would make the
/// labels in a batch correlated, because labels often depend on length.
const BATCHES_PER_BUCKET: usize = 8;

/// Texts that are packed into one sequence of tokens.
pub struct Batch {
    /// The index of each text's first token, followed by the total number of tokens.
    pub starts: Arc<[usize]>,
    /// The distinct token ids, in order of first occurrence.
    pub distinct_ids: Vec<u32>,
    /// For each token, the position of its id in `distinct_ids`.
    pub token_rows: Arc<[u32]>,
}

impl Batch {
    /// Packs texts that are given as token ids.
    pub fn new(texts: &[&[u32]]) -> Self {
        let mut distinct_ids = IndexSet::<u32, foldhash::fast::RandomState>::default();
        let token_rows = texts.iter().copied().flatten().map(|&id| distinct_ids.insert_full(id).0 as u32).collect();
        Batch { starts: Batch::starts_of(texts), distinct_ids: distinct_ids.into_iter().collect(), token_rows }
    }

    /// The index of each text's first token once the texts are packed, followed by the total number of tokens.
    pub fn starts_of(texts: &[&[u32]]) -> Arc<[usize]> {
        let mut starts = vec![0];
        let mut end = 0;
        for text in texts {
            end += text.len();
            starts.push(end);
        }
        starts.into()
    }
}

/// Splits `texts` into batches. A batch ends once it has `max_texts` texts or at least `max_tokens` tokens.
fn split<T>(texts: &[T], length: impl Fn(&T) -> usize, max_texts: usize, max_tokens: usize) -> Vec<&[T]> {
    let mut batches = Vec::new();
    let mut first = 0;
    let mut tokens = 0;
    for (last, text) in texts.iter().enumerate() {
        tokens += length(text);
        let end = last + 1;
        if end - first == max_texts || tokens >= max_tokens || end == texts.len() {
            batches.push(&texts[first..end]);
            first = end;
            tokens = 0;
        }
    }
    batches
}

/// The mini-batches of one training epoch, as indices into `texts`. Each is sorted longest text first.
///
/// The shuffled texts are grouped into buckets. Each bucket is sorted by length and split into mini-batches, and then
/// all mini-batches are shuffled.
pub fn shuffle_batches(
    texts: &[Vec<u32>],
    max_texts: usize,
    max_tokens: usize,
    rng: &mut Generator,
) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..texts.len()).collect();
    order.shuffle(rng);
    let length = |&text: &usize| texts[text].len();
    let mut batches = Vec::new();
    for bucket in order.chunks_mut(max_texts * BATCHES_PER_BUCKET) {
        bucket.sort_by_key(|text| Reverse(length(text)));
        batches.extend(split(bucket, length, max_texts, max_tokens).into_iter().map(Vec::from));
    }
    batches.shuffle(rng);
    batches
}

/// Runs `forward` on batches of about `max_tokens` tokens, each sorted longest text first. `forward` returns `width`
/// values for each text. The result has these as rows, in the original order of `texts`.
pub fn map_batches(
    texts: &[impl AsRef<[u32]> + Sync],
    max_tokens: usize,
    width: usize,
    forward: impl Fn(&[&[u32]]) -> Result<Vec<f32>> + Sync + Send,
) -> Result<Array2<f32>> {
    let mut order: Vec<usize> = (0..texts.len()).collect();
    let length = |&text: &usize| texts[text].as_ref().len();
    order.sort_by_key(|text| Reverse(length(text)));
    let outputs = threads::map(split(&order, length, usize::MAX, max_tokens), |batch| {
        cancel::check()?;
        forward(&batch.iter().map(|&text| texts[text].as_ref()).collect::<Vec<_>>())
    });
    let sorted = outputs.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let mut rows = Array2::zeros((texts.len(), width));
    for (&text, row) in order.iter().zip(sorted.chunks(width)) {
        rows.row_mut(text).assign(&ndarray::aview1(row));
    }
    Ok(rows)
}
