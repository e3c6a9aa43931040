//! The evidence that one text was copied from another, and not written independently.
//!
//! It is a log-likelihood ratio, as in record linkage (Fellegi and Sunter 1969). A copy keeps each term with the
//! probability [`RETENTION`]. An independent text has a term as often as the other rows do. So a rare shared term adds
//! much evidence, and the terms of a template add none.

use crate::split::Fingerprint;
use crate::split::terms::{TERM_COUNT, Term, TermSets, intersect};

/// The probability that a term of a copy is in its source.
const RETENTION: f32 = 0.8;
/// The fewest rows that a stock answer has.
const MIN_STOCK_ANSWER_ROWS: u32 = 3;
/// The least evidence from each term of an identical text. A long text is a copy even if all its words are common.
const MIN_IDENTICAL_TERM_EVIDENCE: f32 = 2.0;

/// A text, and how many rows have it.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub fingerprint: Fingerprint,
    pub terms: &'a [Term],
    pub row_count: u32,
}

/// The distinct texts of some rows, with the frequency of each term.
pub struct DistinctTexts<'a> {
    /// The texts, sorted by fingerprint, so that nothing depends on the order of the rows.
    pub texts: Vec<Text<'a>>,
    /// The index in `texts` of each row's text.
    pub of_rows: Vec<u32>,
    /// For each term, the number of rows that have it.
    pub frequencies: Vec<u32>,
    /// For each term, the evidence from sharing it with a text of average length.
    weights: Vec<f32>,
    mean_length: f32,
}

impl<'a> DistinctTexts<'a> {
    /// The texts of the rows of all `parts`, one part after another.
    pub fn new(parts: impl IntoIterator<Item = &'a TermSets>) -> Self {
        let rows: Vec<_> = parts.into_iter().flat_map(TermSets::iter).collect();
        let mut frequencies = vec![0u32; TERM_COUNT];
        for &term in rows.iter().flat_map(|(_, terms)| *terms) {
            frequencies[usize::from(term)] += 1;
        }
        let mut order: Vec<(Fingerprint, u32)> = rows.iter().map(|row| row.0).zip(0..).collect();
        order.sort_unstable();
        let mut texts = Vec::new();
        let mut of_rows = vec![0; rows.len()];
        for copies in order.chunk_by(|a, b| a.0 == b.0) {
            copies.iter().for_each(|&(_, row)| of_rows[row as usize] = texts.len() as u32);
            let (fingerprint, terms) = rows[copies[0].1 as usize];
            texts.push(Text { fingerprint, terms, row_count: copies.len() as u32 });
        }
        let row_count = rows.len() as f32;
        // The text under test is not counted among the rows that have the term.
        let weigh = |frequency: u32| (RETENTION * row_count / (frequency - 1) as f32).ln().max(0.0);
        let weights = frequencies.iter().map(|&frequency| if frequency > 1 { weigh(frequency) } else { 0.0 }).collect();
        let mean_length = rows.iter().map(|(_, terms)| terms.len()).sum::<usize>() as f32 / row_count;
        DistinctTexts { texts, of_rows, frequencies, weights, mean_length }
    }

    /// The evidence that near-copies need. N rows have fewer than N² pairs, so less than one is expected by chance.
    pub fn get_threshold(&self) -> f32 {
        2.0 * (self.of_rows.len() as f32).ln()
    }

    /// How much more evidence there is if a term is shared than if it is missing, at most.
    pub fn get_term_value(&self, term: Term) -> f32 {
        self.weights[usize::from(term)] - (1.0 - RETENTION).ln()
    }

    /// The most evidence that a text of `length` terms can have, if only `shared_terms` are in another text.
    pub fn bound_evidence(&self, shared_terms: &[Term], length: usize) -> f32 {
        shared_terms.iter().map(|&term| self.get_term_value(term)).sum::<f32>() + length as f32 * (1.0 - RETENTION).ln()
    }

    /// The evidence that the `shorter` text was copied from the `longer` one. A long text has more terms by chance.
    pub fn measure_evidence(&self, shorter: &[Term], longer: &[Term]) -> f32 {
        let length_penalty = (longer.len() as f32 / self.mean_length).ln().max(0.0);
        let mut evidence = 0.0;
        let mut missing_count = shorter.len();
        for term in intersect(shorter, longer) {
            evidence += (self.weights[usize::from(term)] - length_penalty).max(0.0);
            missing_count -= 1;
        }
        // Rare words come in topics, so sharing a few of them is not enough.
        if 2 * missing_count > shorter.len() { 0.0 } else { evidence + missing_count as f32 * (1.0 - RETENTION).ln() }
    }

    /// Whether several people are likely to have written this text independently, as with "Great service". The more rows
    /// have it, the longer and rarer it may be.
    pub fn is_stock_answer(&self, text: Text) -> bool {
        let evidence = text.terms.iter().map(|&term| self.weights[usize::from(term)].max(MIN_IDENTICAL_TERM_EVIDENCE));
        text.row_count >= MIN_STOCK_ANSWER_ROWS
            && evidence.sum::<f32>() < self.get_threshold() + 2.0 * (text.row_count as f32).ln()
    }
}
