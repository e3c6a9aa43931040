//! The gradient step of skip-gram with negative sampling.
//!
//! All words of a window share one centre word and its negatives, so a step is a small dense block. For each context
//! vector x and each target vector y, with label 1 for the centre and 0 for a negative:
//!
//! g = learning_rate · (label − σ(x·y)),  x += g·y,  y += g·x
//!
//! Every g and every right-hand side uses the values from before the step.

use bytemuck::Zeroable;
use pulp::Simd;

use crate::simd::{CacheLine, kernel, sigmoid};

/// The number of targets in one step. Together with their updates, they fill twelve SIMD registers.
pub const TARGETS: usize = 6;

/// One window and up to [`TARGETS`] targets.
pub struct Step {
    /// The window, as positions in the list of context rows.
    pub window: std::ops::Range<usize>,
    /// The position of the centre word. It is inside the window, but is not a context word.
    pub centre: usize,
    /// The targets' rows.
    pub targets: [u32; TARGETS],
    /// 1 for the centre word, 0 for a negative.
    pub labels: [f32; TARGETS],
    /// The learning rate for each target, or 0 for an unused target.
    pub rates: [f32; TARGETS],
}

kernel! {
    /// Applies the `steps` to `rows`, in order. `context` has the row of each word of the text.
    pub fn train<'a>(simd, rows: &'a mut [CacheLine], lines_per_row: usize, context: &'a [u32], steps: &'a [Step]) {
        let rows: &mut [S::f32s] = bytemuck::cast_slice_mut(rows);
        let length = lines_per_row * CacheLine::FLOATS / S::F32_LANES;
        // The offset of each context vector in `rows`.
        let mut inputs = Vec::new();
        let mut gradients = Vec::new();
        for step in steps {
            inputs.clear();
            let positions = step.window.clone().filter(|&position| position != step.centre);
            inputs.extend(positions.map(|position| context[position] as usize * length));
            let targets = step.targets.map(|row| row as usize * length);
            // Holds x·y, then σ(x·y), and then g. It is padded to whole cache lines, so that the sigmoid is fully
            // vectorised.
            gradients.resize(inputs.len().next_multiple_of(8), [0.0; TARGETS]);
            dot_products(simd, rows, length, &inputs, targets, &mut gradients);
            for scores in gradients.as_flattened_mut().as_chunks_mut::<{ CacheLine::FLOATS }>().0 {
                for score in scores {
                    *score = sigmoid(*score);
                }
            }
            for gradient in &mut gradients[..inputs.len()] {
                for (k, gradient) in gradient.iter_mut().enumerate() {
                    *gradient = step.rates[k] * (step.labels[k] - *gradient);
                }
            }
            update(simd, rows, length, &inputs, targets, &gradients);
        }
    }
}

/// Sets `scores` to x·y for each context vector x and each target vector y. A row has `length` registers.
#[inline(always)]
fn dot_products<S: Simd>(
    simd: S,
    rows: &[S::f32s],
    length: usize,
    inputs: &[usize],
    targets: [usize; TARGETS],
    scores: &mut [[f32; TARGETS]],
) {
    let mut ys = [rows; TARGETS];
    for k in 0..TARGETS {
        ys[k] = &rows[targets[k]..][..length];
    }
    for (&input, scores) in inputs.iter().zip(scores) {
        let mut sums = [simd.splat_f32s(0.0); TARGETS];
        for (i, &x) in rows[input..][..length].iter().enumerate() {
            for k in 0..TARGETS {
                sums[k] = simd.mul_add_e_f32s(x, ys[k][i], sums[k]);
            }
        }
        for k in 0..TARGETS {
            scores[k] = simd.reduce_sum_f32s(sums[k]);
        }
    }
}

/// x += g·y and y += g·x, for each context vector x and each target vector y.
#[inline(always)]
fn update<S: Simd>(
    simd: S,
    rows: &mut [S::f32s],
    length: usize,
    inputs: &[usize],
    targets: [usize; TARGETS],
    gradients: &[[f32; TARGETS]],
) {
    for i in 0..length {
        let mut changes = [simd.splat_f32s(0.0); TARGETS];
        let mut ys = changes;
        for k in 0..TARGETS {
            ys[k] = rows[targets[k] + i];
        }
        for (&input, gradients) in inputs.iter().zip(gradients) {
            let x = rows[input + i];
            let mut updated = x;
            for k in 0..TARGETS {
                let gradient = simd.splat_f32s(gradients[k]);
                updated = simd.mul_add_e_f32s(gradient, ys[k], updated);
                changes[k] = simd.mul_add_e_f32s(gradient, x, changes[k]);
            }
            rows[input + i] = updated;
        }
        for k in 0..TARGETS {
            rows[targets[k] + i] = simd.add_f32s(rows[targets[k] + i], changes[k]);
        }
    }
}

kernel! {
    /// Adds to `rows` the changes that several shards made to their copies. `changes` must be sorted by row.
    ///
    /// No shard saw the updates of the others, so the sum D of a row's k changes dᵢ would overshoot. It is therefore
    /// scaled by min(k^-¼, 3·Σ‖dᵢ‖² / ‖D‖²). If all shards agree, as with a small vocabulary, the row moves by three
    /// times their mean. A larger factor diverges, and a smaller one gives worse vectors.
    pub fn merge<'a>(simd, rows: &'a mut [CacheLine], lines_per_row: usize, changes: &'a [(usize, &'a [CacheLine])]) {
        let zero = simd.splat_f32s(0.0);
        let mut sum = vec![CacheLine::zeroed(); lines_per_row];
        for changes in changes.chunk_by(|a, b| a.0 == b.0) {
            let (row, mut total) = changes[0];
            let mut scale = 1.0;
            if changes.len() > 1 {
                let mut sum_of_squares = zero;
                let mut square_of_sum = zero;
                for (i, sum) in bytemuck::cast_slice_mut::<_, S::f32s>(&mut sum).iter_mut().enumerate() {
                    let mut squares = zero;
                    *sum = zero;
                    for (_, change) in changes {
                        let change = bytemuck::cast_slice(change)[i];
                        *sum = simd.add_f32s(*sum, change);
                        squares = simd.mul_add_e_f32s(change, change, squares);
                    }
                    sum_of_squares = simd.add_f32s(sum_of_squares, squares);
                    square_of_sum = simd.mul_add_e_f32s(*sum, *sum, square_of_sum);
                }
                let limit = 3.0 * simd.reduce_sum_f32s(sum_of_squares) / simd.reduce_sum_f32s(square_of_sum);
                scale = (changes.len() as f32).sqrt().sqrt().recip().min(limit);
                total = &sum;
            }
            let row: &mut [S::f32s] = bytemuck::cast_slice_mut(&mut rows[row * lines_per_row..][..lines_per_row]);
            for (value, &change) in row.iter_mut().zip(bytemuck::cast_slice(total)) {
                *value = simd.mul_add_e_f32s(simd.splat_f32s(scale), change, *value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use sentsh_runtime::random;

    use super::*;
    use crate::matmul;

    #[test]
    fn merged_changes_are_scaled_down_most_when_they_agree() {
        let unit_vectors: Vec<_> =
            (0..16).map(|axis| [CacheLine(std::array::from_fn(|i| f32::from(i == axis)))]).collect();
        let agreeing = (0..16).map(|_| (1, &unit_vectors[0][..]));
        let orthogonal = unit_vectors.iter().map(|change| (2, &change[..]));
        let mut rows = [CacheLine::zeroed(); 3];
        merge(
            &mut rows,
            1,
            &[(0, &unit_vectors[0][..])].into_iter().chain(agreeing).chain(orthogonal).collect::<Vec<_>>(),
        );
        assert_eq!(rows.map(|row| [row.0[0], row.0[1]]), [[1.0, 0.0], [3.0, 0.0], [0.5, 0.5]]);
    }

    #[test]
    fn a_step_matches_the_formula() {
        let before = random::uniform(&mut random::stream(1, "test", 0), 10 * 48, 0.5);
        let mut rows = vec![CacheLine::zeroed(); 10 * 3];
        bytemuck::cast_slice_mut(&mut rows).copy_from_slice(&before);
        let targets = [4, 5, 6, 6, 8, 9];
        let labels = [1., 0., 0., 0., 0., 0.];
        let rates = [0.1, 0.1, 0.1, 0.1, 0.1, 0.0];
        train(&mut rows, 3, &[0, 1, 2, 3], &[Step { window: 0..4, centre: 1, targets, labels, rates }]);

        let before = matmul::matrix(&before, 48);
        let mut expected = before.to_owned();
        for (x, k) in [0, 2, 3].into_iter().flat_map(|x| (0..TARGETS).map(move |k| (x, k))) {
            let y = targets[k] as usize;
            let gradient = rates[k] * (labels[k] - 1.0 / (1.0 + (-before.row(x).dot(&before.row(y))).exp()));
            expected.row_mut(x).scaled_add(gradient, &before.row(y));
            expected.row_mut(y).scaled_add(gradient, &before.row(x));
        }
        assert!(expected.iter().zip(bytemuck::cast_slice::<_, f32>(&rows)).all(|(a, b)| (a - b).abs() < 1e-5));
    }
}
