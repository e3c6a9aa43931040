//! Measures of how similar the words of two corpora are.

use sentsh_data::vocabulary::Counts;
use sentsh_data::{Corpus, Tokenizer};
use sentsh_runtime::{Result, ensure};
use statrs::distribution::{ChiSquared, ContinuousCDF};

/// The emoticons that the paper counts.
const EMOTICONS: [&str; 6] = [":)", ":(", ":-)", ":-(", ":D", "=)"];

/// Counts the tokens that `tokenize` finds in each line.
fn count_tokens(corpus: &Corpus, tokenize: impl Fn(&str, &mut dyn FnMut(&str))) -> Result<Counts> {
    let mut counts = Counts::default();
    corpus.blocks(|block| {
        for line in block.lines() {
            tokenize(line, &mut |token| {
                counts.add(token, 1);
            });
        }
        Ok(())
    })?;
    ensure!(counts.total() > 0, "{} has no words", corpus.name);
    Ok(counts)
}

/// How often each emoticon occurs between spaces, plus one.
fn smoothed_emoticon_counts(corpus: &Corpus) -> Result<[f64; EMOTICONS.len()]> {
    let counts = count_tokens(corpus, |line, emit| line.split_whitespace().for_each(emit))?;
    Ok(EMOTICONS.map(|emoticon| 1.0 + counts.of(emoticon) as f64))
}

/// The paper's measure: Pearson's χ² for the counts of six emoticons, and its p-value. The paper calls two datasets
/// similar if p is above 0.05.
pub fn emoticon_chi2(a: &Corpus, b: &Corpus) -> Result<(f64, f64)> {
    let table = [smoothed_emoticon_counts(a)?, smoothed_emoticon_counts(b)?];
    let total: f64 = table.as_flattened().iter().sum();
    let mut chi2 = 0.0;
    for row in &table {
        let row_total: f64 = row.iter().sum();
        for (column, observed) in row.iter().enumerate() {
            let expected = row_total * (table[0][column] + table[1][column]) / total;
            chi2 += (observed - expected).powi(2) / expected;
        }
    }
    let distribution = ChiSquared::new(EMOTICONS.len() as f64 - 1.0).expect("there are five degrees of freedom");
    Ok((chi2, distribution.sf(chi2)))
}

/// The Jensen-Shannon divergence of the two token distributions, in bits. It is 0 if they are the same, and 1 if they
/// have no token in common.
pub fn divergence(a: &Corpus, b: &Corpus) -> Result<f64> {
    let tokenize = |line: &str, emit: &mut dyn FnMut(&str)| Tokenizer::default().each(line, emit);
    let a = count_tokens(a, tokenize)?;
    let b = count_tokens(b, tokenize)?;
    Ok((divergence_from_mixture(&a, &b) + divergence_from_mixture(&b, &a)) / 2.0)
}

/// The Kullback-Leibler divergence of `own` from the mean of both distributions.
fn divergence_from_mixture(own: &Counts, other: &Counts) -> f64 {
    let own_total = own.total() as f64;
    let other_total = other.total() as f64;
    let mut sum = 0.0;
    for (word, &count) in own.words.iter().zip(&own.counts) {
        let p = count as f64 / own_total;
        let q = other.of(word) as f64 / other_total;
        sum += p * (2.0 * p / (p + q)).log2();
    }
    sum
}

#[cfg(test)]
mod tests {
    use sentsh_data::{Dataset, Row};

    use super::*;

    fn corpus(text: &str) -> Corpus {
        Corpus::of(&Dataset { train: [Row::new(0, text, "".into())].into_iter().collect(), ..Dataset::default() })
    }

    #[test]
    fn divergence_runs_from_same_to_disjoint() {
        assert_eq!(divergence(&corpus("a b"), &corpus("b a a b")).unwrap(), 0.0);
        assert_eq!(divergence(&corpus("a b"), &corpus("b c")).unwrap(), 0.5);
        assert_eq!(divergence(&corpus("a b"), &corpus("c")).unwrap(), 1.0);
    }

    #[test]
    fn chi2_matches_scipy() {
        // scipy.stats.chi2_contingency([[4, 1, 1, 1, 2, 1], [1, 3, 1, 1, 1, 1]])
        let (chi2, p) = emoticon_chi2(&corpus(":) :) :) :D :d ok:("), &corpus(":( :(")).unwrap();
        assert!((chi2 - 2.947500).abs() < 1e-5 && (p - 0.708080).abs() < 1e-5);
    }
}
