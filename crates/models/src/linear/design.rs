//! The design matrix: the features of the training rows, as the solver sees them.
//!
//! The solver's parameters are a row of weights for each column of each block, and a last row of intercepts.

use ndarray::Array2;
use sentsh_compute::cholesky::Cholesky;
use sentsh_compute::matmul::{product, transposed};
use sentsh_compute::simd::{add_scaled, vectorised};
use sentsh_runtime::{Result, threads};

use super::loss::Targets;
use super::naive_bayes;
use crate::features::{Extractor, Matrix};

/// The fraction of the diagonal of XᵀX that a diagonal preconditioner uses. In most directions the L2 penalty dominates
/// the Hessian, and the full diagonal would make those worse conditioned (Hsia, Chiang and Lin 2018).
const DIAGONAL_FRACTION: f32 = 0.01;
/// A sparse column is centred if at least this fraction of the rows have it. The means of rarer columns hardly matter.
const MIN_FREQUENCY_TO_CENTRE: f32 = 0.01;
/// A column is nearly constant if centring leaves less than this fraction of its sum of squares.
const NEARLY_CONSTANT: f64 = 0.02;
/// A dense block with more columns gets a diagonal preconditioner: a Cholesky factor would cost more than it saves.
const MAX_CHOLESKY_COLUMNS: usize = 3000;

/// x·W + b for each row of `blocks`.
pub fn scores(blocks: &[Matrix], weights: &[f32], intercepts: &[f32]) -> Result<Vec<f32>> {
    let width = intercepts.len();
    let mut remaining_weights = weights;
    let mut total = Vec::new();
    for block in blocks {
        let block_weights = remaining_weights.split_off(..block.columns() * width).expect("a row for each column");
        let block_scores = block.product(block_weights, width)?;
        if total.is_empty() {
            total = intercepts.repeat(block_scores.len() / width);
        }
        add_scaled(&mut total, 1.0, &block_scores);
    }
    Ok(total)
}

pub struct Design {
    blocks: Vec<Matrix>,
    transposes: Vec<Matrix>,
    grams: Vec<Gram>,
    /// What each parameter is multiplied by to give its weight, if any block has naive Bayes weights.
    scales: Option<Vec<f32>>,
    /// The frequent sparse columns and their means. The solver sees them centred, as dense columns already are.
    /// Otherwise their weights would be strongly correlated with the intercept.
    means: Vec<(usize, f32)>,
    rows: usize,
    /// How many scores a row has.
    pub width: usize,
}

/// The Gram matrix XᵀX of one block.
enum Gram {
    Full(Array2<f32>),
    /// Only its diagonal, with each value repeated for each score.
    Diagonal(Vec<f32>),
}

impl Gram {
    fn new(block: &Matrix, transpose: &Matrix, width: usize) -> Result<Self> {
        let is_narrow = block.columns() <= MAX_CHOLESKY_COLUMNS;
        let sums_of_squares = match (block, transpose) {
            (Matrix::Dense(x), Matrix::Dense(xt)) if is_narrow => return Ok(Gram::Full(product(xt.view(), x.view()))),
            (Matrix::OnDevice(ops, x), Matrix::OnDevice(_, xt)) if is_narrow => {
                return Ok(Gram::Full(ops.matrix(&ops.linear(xt, x, None)?)?));
            }
            (_, Matrix::OnDevice(ops, xt)) => {
                ops.values(&xt.sqr().and_then(|x| x.sum(1)).map_err(sentsh_compute::Error::from)?)?
            }
            (_, Matrix::Dense(xt)) => xt.rows().into_iter().map(|column| column.dot(&column)).collect(),
            (_, Matrix::Sparse(xt)) => xt.rows().map(|column| sum_of_squares(column, xt.columns)).collect(),
            (_, Matrix::Factored { .. }) => transpose.sparse_row_sums(|x| x * x).expect("a factored matrix is sparse"),
        };
        Ok(Gram::Diagonal(sums_of_squares.iter().flat_map(|&sum| std::iter::repeat_n(sum, width)).collect()))
    }
}

/// The sum of squares of a sparse column that has `rows` rows.
///
/// For a nearly constant column, such as a year, the sum is taken after centring. The plain sum would be far too large,
/// so the column's weight would hardly move, and the solver would mistake that for convergence.
fn sum_of_squares(column: &[(u32, f32)], rows: usize) -> f32 {
    let values = || column.iter().map(|&(_, value)| f64::from(value));
    let uncentred: f64 = values().map(|value| value * value).sum();
    let centred = uncentred - values().sum::<f64>().powi(2) / rows as f64;
    if centred < NEARLY_CONSTANT * uncentred {
        // Any smaller variation is lost in the rounding of 32-bit scores.
        centred.max(1e-8 * uncentred) as f32
    } else {
        column.iter().map(|(_, value)| value * value).sum()
    }
}

impl Design {
    pub fn new(blocks: Vec<Matrix>, extractors: &[Extractor], targets: &Targets) -> Result<Self> {
        let width = targets.width;
        let rows = targets.one_hot.len() / width;
        let transposes = threads::map(&blocks, Matrix::transposed);
        let grams = blocks.iter().zip(&transposes).map(|(x, xt)| Gram::new(x, xt, width)).collect::<Result<_>>()?;
        let scales = naive_bayes::scales(&blocks, extractors, targets);
        let means = means_of_frequent_columns(&blocks, &transposes, rows);
        Ok(Design { blocks, transposes, grams, scales, means, rows, width })
    }

    /// The number of parameters.
    pub fn len(&self) -> usize {
        (1 + self.blocks.iter().map(Matrix::columns).sum::<usize>()) * self.width
    }

    /// Turns the solver's `parameters` into weights for features that are neither scaled nor centred.
    pub fn weights(&self, parameters: &[f32]) -> Vec<f32> {
        let mut weights = self.scaled(parameters.to_vec());
        let offsets = self.centring_offsets(&weights);
        let first_intercept = weights.len() - self.width;
        add_scaled(&mut weights[first_intercept..], 1.0, &offsets);
        weights
    }

    /// What centring adds to each score of a row.
    fn centring_offsets(&self, weights: &[f32]) -> Vec<f32> {
        let mut offsets = vec![0.0; self.width];
        for &(column, mean) in &self.means {
            add_scaled(&mut offsets, -mean, &weights[column * self.width..]);
        }
        offsets
    }

    fn scaled(&self, mut values: Vec<f32>) -> Vec<f32> {
        if let Some(scales) = &self.scales {
            for (value, scale) in values.iter_mut().zip(scales) {
                *value *= scale;
            }
        }
        values
    }

    /// The scores of the training rows.
    pub fn scores(&self, parameters: &[f32]) -> Result<Vec<f32>> {
        let scaled = self.scales.is_some().then(|| self.scaled(parameters.to_vec()));
        let weights = scaled.as_deref().unwrap_or(parameters);
        let mut intercepts = self.centring_offsets(weights);
        add_scaled(&mut intercepts, 1.0, &weights[weights.len() - self.width..]);
        scores(&self.blocks, weights, &intercepts)
    }

    /// The gradient with respect to the parameters, given the gradient with respect to the scores.
    pub fn gradient(&self, score_gradients: &[f32]) -> Result<Vec<f32>> {
        let mut gradient = Vec::with_capacity(self.len());
        for transpose in &self.transposes {
            gradient.extend(transpose.product(score_gradients, self.width)?);
        }
        let intercept_gradients = column_sums(score_gradients, self.width);
        for &(column, mean) in &self.means {
            add_scaled(&mut gradient[column * self.width..], -mean, &intercept_gradients);
        }
        gradient.extend(intercept_gradients);
        Ok(self.scaled(gradient))
    }

    /// An approximate inverse of the Hessian I + `curvature`·XᵀX, block by block.
    pub fn preconditioner(&self, curvature: f32) -> Preconditioner {
        let mut blocks: Vec<Inverse> = self.grams.iter().map(|gram| Inverse::new(gram, curvature)).collect();
        let all_are_full = self.grams.iter().all(|gram| matches!(gram, Gram::Full(_)));
        let fraction = if all_are_full { 1.0 } else { DIAGONAL_FRACTION };
        let for_intercepts = (1.0 + fraction * curvature * self.rows as f32).recip();
        blocks.push(Inverse::Diagonal(vec![for_intercepts; self.width]));
        Preconditioner { blocks, width: self.width }
    }
}

/// The sum of each column of a matrix with `width` columns.
fn column_sums(matrix: &[f32], width: usize) -> Vec<f32> {
    let sum = |column| matrix.iter().skip(column).step_by(width).map(|&value| f64::from(value)).sum::<f64>();
    (0..width).map(|column| sum(column) as f32).collect()
}

/// The index and the mean of each sparse column that is frequent enough to be centred.
fn means_of_frequent_columns(blocks: &[Matrix], transposes: &[Matrix], rows: usize) -> Vec<(usize, f32)> {
    let mut means = Vec::new();
    let mut first_column = 0;
    for (block, transpose) in blocks.iter().zip(transposes) {
        if let Some(counts) = transpose.sparse_row_sums(|_| 1.0)
            && let Some(sums) = transpose.sparse_row_sums(|x| x)
        {
            let frequent = (0..sums.len()).filter(|&column| counts[column] >= MIN_FREQUENCY_TO_CENTRE * rows as f32);
            means.extend(frequent.map(|column| (first_column + column, sums[column] / rows as f32)));
        }
        first_column += block.columns();
    }
    means
}

/// A block-diagonal approximation of the inverse of the Hessian.
pub struct Preconditioner {
    blocks: Vec<Inverse>,
    width: usize,
}

enum Inverse {
    Cholesky { factor: Cholesky, columns: usize },
    Diagonal(Vec<f32>),
}

impl Inverse {
    fn new(gram: &Gram, curvature: f32) -> Inverse {
        match gram {
            Gram::Diagonal(sums) => {
                Inverse::Diagonal(sums.iter().map(|sum| (1.0 + DIAGONAL_FRACTION * curvature * sum).recip()).collect())
            }
            Gram::Full(gram) => {
                let columns = gram.nrows();
                let mut hessian = gram * curvature;
                // The extra 0.01% keeps the matrix positive definite despite the rounding in XᵀX.
                hessian.diag_mut().mapv_inplace(|value| 1.0 + 1.0001 * value);
                Inverse::Cholesky { factor: Cholesky::new(hessian.into_raw_vec_and_offset().0, columns), columns }
            }
        }
    }
}

impl Preconditioner {
    /// Writes the preconditioned `gradient` to `out`.
    pub fn apply(&self, mut gradient: &[f32], mut out: &mut [f32]) {
        for block in &self.blocks {
            let length = match block {
                Inverse::Cholesky { columns, .. } => columns * self.width,
                Inverse::Diagonal(factors) => factors.len(),
            };
            let block_gradient = gradient.split_off(..length).expect("a part for each block");
            let block_out = out.split_off_mut(..length).expect("a part for each block");
            match block {
                Inverse::Diagonal(factors) => vectorised! {
                    for ((out, gradient), factor) in block_out.iter_mut().zip(block_gradient).zip(factors) {
                        *out = gradient * factor;
                    }
                },
                Inverse::Cholesky { factor, columns } => {
                    let mut by_label = transposed(block_gradient, self.width);
                    for of_label in by_label.chunks_mut(*columns) {
                        factor.solve(of_label);
                    }
                    block_out.copy_from_slice(&transposed(&by_label, *columns));
                }
            }
        }
    }
}
