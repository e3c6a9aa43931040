//! The naive Bayes weights of n-grams (Wang and Manning 2012).

use sentsh_compute::simd::vectorised;

use super::loss::Targets;
use crate::features::{Extractor, Matrix};

/// A factor for each weight: its log-count ratio in a block with naive Bayes weights, and 1 elsewhere.
/// Returns `None` if there is no such block.
pub fn scales(blocks: &[Matrix], extractors: &[Extractor], targets: &Targets) -> Option<Vec<f32>> {
    if !extractors.iter().any(Extractor::is_naive_bayes) {
        return None;
    }
    let mut scales = vec![1.0; (1 + blocks.iter().map(Matrix::columns).sum::<usize>()) * targets.width];
    let mut rest = &mut scales[..];
    for (block, extractor) in blocks.iter().zip(extractors) {
        let own = rest.split_off_mut(..block.columns() * targets.width).expect("a row for each column");
        if extractor.is_naive_bayes() {
            write_log_count_ratios(block, targets, own);
        }
    }
    Some(scales)
}

/// For each column and label: ln(p / q), where p is the column's relative frequency in the texts that have the label,
/// and q in the other texts. Both have add-one smoothing.
fn write_log_count_ratios(block: &Matrix, targets: &Targets, ratios: &mut [f32]) {
    let width = targets.width;
    let columns = block.columns();
    let counts = ratios;
    counts.fill(0.0);
    let mut column_totals = vec![0.0f32; columns];
    let mut label_totals = vec![0.0f64; width];
    let mut entries = Vec::new();
    for (row, one_hot) in targets.one_hot.chunks_exact(width).enumerate() {
        entries.clear();
        block.append_sparse_row(row, 0, &mut entries);
        let label = one_hot.iter().position(|&target| target == 1.0);
        for &(column, value) in &entries {
            column_totals[column as usize] += value;
            if let Some(label) = label {
                counts[column as usize * width + label] += value;
                label_totals[label] += f64::from(value);
            }
        }
    }
    let total: f64 = column_totals.iter().map(|&count| f64::from(count)).sum();
    let smoothing = columns as f64;
    let offset = |own: &f64| ((smoothing + total - own) / (smoothing + own)).ln() as f32;
    let offsets: Vec<f32> = label_totals.iter().map(offset).collect();
    vectorised! {
        for (counts, total) in counts.chunks_exact_mut(width).zip(column_totals) {
            // With many labels, most counts are zero, and they share this logarithm.
            let if_absent = -total.ln_1p();
            for (count, offset) in counts.iter_mut().zip(&offsets) {
                *count = offset + if *count == 0.0 { if_absent } else { ((1.0 + *count) / (1.0 + total - *count)).ln() };
            }
        }
    }
}
