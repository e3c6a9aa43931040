//! Cosine similarity, nearest neighbours, analogies and word similarity benchmarks.

use std::path::Path;

use sentsh_compute::simd::{add_scaled, dot, normalise};
use sentsh_io::input::Input;
use sentsh_runtime::text::{counted, excerpt};
use sentsh_runtime::{Result, ensure, failure, notice};

use super::Vectors;

impl Vectors {
    /// The row of `word`, in any letter case.
    pub fn index(&self, word: &str) -> Result<usize> {
        self.find(word).ok_or_else(|| failure!("`{}` has no vector in {}", excerpt(word, 40), self.name))
    }

    /// The cosine of two words' vectors. It is 0 if either is a zero vector.
    pub fn similarity(&self, a: &str, b: &str) -> Result<f64> {
        Ok(cosine(self.row(self.index(a)?), self.row(self.index(b)?)))
    }

    /// The `count` words most similar to `word`, with their cosines.
    pub fn nearest(&self, word: &str, count: usize) -> Result<Vec<(&str, f64)>> {
        let row = self.index(word)?;
        Ok(self.nearest_to(self.row(row), count, &[row]))
    }

    /// The word that is to `c` as `b` is to `a`.
    pub fn analogy(&self, a: &str, b: &str, c: &str) -> Result<&str> {
        let rows = [self.index(a)?, self.index(b)?, self.index(c)?];
        let mut target = vec![0.0; self.dim()];
        for (row, sign) in rows.into_iter().zip([-1.0, 1.0, 1.0]) {
            let mut unit = self.row(row).to_vec();
            normalise(&mut unit, 1.0);
            add_scaled(&mut target, sign, &unit);
        }
        let best = self.nearest_to(&target, 1, &rows).pop();
        best.map(|(word, _)| word).ok_or_else(|| failure!("{} has no word other than the given ones", self.name))
    }

    fn nearest_to(&self, target: &[f32], count: usize, excluded: &[usize]) -> Vec<(&str, f64)> {
        let rows = (0..self.len()).filter(|row| !excluded.contains(row));
        let mut scored: Vec<_> = rows.map(|row| (&*self.words()[row], cosine(target, self.row(row)))).collect();
        scored.sort_by(|a, b| b.1.total_cmp(&a.1));
        scored.truncate(count);
        scored
    }

    /// Spearman's correlation between cosine similarities and human ratings. Each line of `pairs` has two words and a
    /// rating. Pairs with an unknown word are skipped, and a notice gives their number.
    pub fn spearman(&self, pairs: &Path) -> Result<f64> {
        let input = Input::only_under(pairs)?;
        let mut cosines = Vec::new();
        let mut ratings = Vec::new();
        let mut skipped = 0;
        for (line, number) in input.read_to_string(None)?.lines().zip(1..) {
            let fields: Vec<&str> = line.split(['\t', ',', ';', ' ']).filter(|field| !field.is_empty()).collect();
            if fields.is_empty() || line.starts_with('#') {
                continue;
            }
            let mut numbers = fields.iter().skip(2).filter_map(|field| field.parse::<f64>().ok());
            let Some(rating) = numbers.find(|rating| rating.is_finite()) else {
                // Any line above the first pair is a header.
                ensure!(cosines.len() + skipped == 0, "{input}, line {number}: expected two words and a rating");
                continue;
            };
            if let Ok(cosine) = self.similarity(fields[0], fields[1]) {
                cosines.push(cosine);
                ratings.push(rating);
            } else {
                skipped += 1;
            }
        }
        ensure!(cosines.len() >= 2, "{input}: fewer than two pairs have both their words in {}", self.name);
        if skipped > 0 {
            notice(format!("{input}: skipped {} with a word that is not in {}.", counted(skipped, "pair"), self.name));
        }
        Ok(cosine(&centred_ranks(&cosines), &centred_ranks(&ratings)))
    }
}

fn cosine(a: &[f32], b: &[f32]) -> f64 {
    let norms = (dot(a, a) * dot(b, b)).sqrt();
    if norms > 0.0 { dot(a, b) / norms } else { 0.0 }
}

/// Each value's rank minus the mean rank. Equal values share the mean of their ranks.
fn centred_ranks(values: &[f64]) -> Vec<f32> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let twice_rank = |value: &f64| sorted.partition_point(|v| v < value) + sorted.partition_point(|v| v <= value);
    values.iter().map(|value| (twice_rank(value) as f32 - values.len() as f32) / 2.0).collect()
}

#[cfg(test)]
mod tests {
    use sentsh_data::Vocabulary;

    use super::*;

    #[test]
    fn rank_correlation_matches_scipy_with_ties() {
        // scipy.stats.spearmanr([1, 2, 3, 4, 5], [5, 6, 7, 8, 7])
        let correlation = cosine(&centred_ranks(&[1., 2., 3., 4., 5.]), &centred_ranks(&[5., 6., 7., 8., 7.]));
        assert!((correlation - 0.820_782_68).abs() < 1e-6);
    }

    #[test]
    fn finds_neighbours_and_analogies() {
        let words: Vocabulary = ["man", "king", "woman", "queen", "zero"].into_iter().collect();
        let matrix = ndarray::array![[1., 0., 0.], [1., 0., 1.], [0., 1., 0.], [0., 1., 1.], [0., 0., 0.]];
        let vectors = Vectors::new("toy", words, matrix).unwrap();
        assert_eq!(vectors.analogy("man", "king", "woman").unwrap(), "queen");
        assert_eq!(vectors.nearest("man", 1).unwrap()[0].0, "king");
        assert_eq!(vectors.similarity("man", "zero").unwrap(), 0.0);
    }
}
