//! The space in which texts are compared: a sentence embedding, beside a summary of the words.
//!
//! An embedding alone groups texts by their tone as well as by their subject. The words make the subject count for more.

use ndarray::{Array2, Axis, concatenate};
use sentsh_compute::matmul::{flat_mut, into_matrix, transposed};
use sentsh_compute::simd::{add_scaled, dot, normalise};
use sentsh_runtime::{Result, cancel, random};

use crate::RunContext;
use crate::features::{Features, NgramOptions, Weight};

/// The number of leading singular vectors of the TF-IDF matrix that the words are projected on (latent semantic analysis).
pub const WORD_DIMENSIONS: usize = 128;
const POWER_ITERATIONS: usize = 4;

pub fn normalise_rows(mut rows: Array2<f32>) -> Array2<f32> {
    let width = rows.ncols().max(1);
    flat_mut(&mut rows).chunks_mut(width).for_each(|row| normalise(row, 1.0));
    rows
}

/// A row of length 1 for each text. The `embeddings`, whose rows have length 1, and the words weigh the same. The
/// projection of the words is learned from the texts at the indices `sample`.
pub fn join_with_words(
    embeddings: &Array2<f32>,
    texts: &[&str],
    sample: &[usize],
    seed: u64,
    context: &RunContext,
) -> Result<Array2<f32>> {
    let sample: Vec<&str> = sample.iter().map(|&index| texts[index]).collect();
    let min_count = (sample.len() / 100).clamp(1, 3) as u32;
    let features = Features::ngrams(NgramOptions { weight: Weight::Tfidf, min_count, ..Default::default() })?;
    let (extractors, blocks) = features.fit(&sample, context)?;
    let (words, transpose) = (&blocks[0], blocks[0].transposed());
    let width = WORD_DIMENSIONS.min(words.columns()).min(sample.len()).max(1);
    // Subspace iteration (Halko, Martinsson and Tropp 2011). Any orthonormal basis of the subspace gives the same distances.
    let mut basis = random::uniform(&mut random::stream(seed, "topics", 1), words.columns() * width, 1.0);
    for _ in 0..POWER_ITERATIONS {
        cancel::check()?;
        basis = orthonormalise_columns(&transpose.product(&words.product(&basis, width)?, width)?, width);
    }
    let projected = into_matrix((texts.len(), width), extractors[0].transform(texts, context)?.product(&basis, width)?);
    let mean = projected.mean_axis(Axis(0)).expect("there are texts");
    let joined = concatenate![Axis(1), *embeddings, normalise_rows(projected - mean)];
    Ok(normalise_rows(joined.as_standard_layout().into_owned()))
}

/// The modified Gram–Schmidt process on a row-major matrix. A column that depends on earlier ones becomes zero.
fn orthonormalise_columns(matrix: &[f32], width: usize) -> Vec<f32> {
    let height = matrix.len() / width;
    if height == 0 {
        return Vec::new();
    }
    let mut columns = transposed(matrix, width);
    for index in 0..width {
        let (earlier, rest) = columns.split_at_mut(index * height);
        let column = &mut rest[..height];
        let squared_norm = dot(column, column);
        for other in earlier.chunks(height) {
            add_scaled(column, -dot(column, other) as f32, other);
        }
        normalise(column, if dot(column, column) > 1e-9 * squared_norm { 1.0 } else { 0.0 });
    }
    transposed(&columns, height)
}
