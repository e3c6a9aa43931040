//! Texts as sets of terms. A term is the 16-bit hash of a word, or of a few characters in a script without spaces.

use sentsh_runtime::archive::{Reader, Writer};
use sentsh_runtime::{Result, ensure, threads};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::Row;
use super::fingerprint::{Fingerprint, Normalizer};
use crate::tokenizer::{MENTION, URL, is_written_without_spaces};

/// Classifiers store terms, so the terms of a text must stay the same in later releases.
pub type Term = u16;

/// The number of distinct terms.
pub const TERM_COUNT: usize = 1 << Term::BITS;

/// How many texts one thread processes at a time.
pub const CHUNK_SIZE: usize = 2048;

/// The fingerprint and the distinct terms of each of some rows. The terms are in ascending order, unless
/// a caller of [`push`](Self::push) chooses another.
#[derive(Debug, Default, PartialEq)]
pub struct TermSets {
    pub fingerprints: Vec<Fingerprint>,
    /// For each row, the index in `terms` after its last term.
    ends: Vec<usize>,
    terms: Vec<Term>,
}

impl TermSets {
    /// Tokenises the texts as they were read. A script's rewriting does not change which rows are related.
    pub fn of_rows(rows: &[Row]) -> TermSets {
        let chunks = threads::map(rows.chunks(CHUNK_SIZE), |rows| {
            let mut sets = TermSets::default();
            let mut normalizer = Normalizer::default();
            let mut terms = Vec::new();
            for row in rows {
                terms.clear();
                let mut recent_characters = 0;
                let text = row.original_text.as_ref().unwrap_or(&row.text);
                let fingerprint =
                    normalizer.read(text, |token| terms.extend(hash_token(token, &mut recent_characters)));
                terms.sort_unstable();
                terms.dedup();
                sets.push(fingerprint, &terms);
            }
            sets
        });
        chunks.iter().flat_map(TermSets::iter).collect()
    }

    pub fn push(&mut self, fingerprint: Fingerprint, terms: &[Term]) {
        self.fingerprints.push(fingerprint);
        self.terms.extend_from_slice(terms);
        self.ends.push(self.terms.len());
    }

    /// The fingerprint and the terms of one row.
    pub fn get(&self, row: usize) -> (Fingerprint, &[Term]) {
        let start = row.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        (self.fingerprints[row], &self.terms[start..self.ends[row]])
    }

    pub fn iter(&self) -> impl Iterator<Item = (Fingerprint, &[Term])> {
        (0..self.ends.len()).map(|row| self.get(row))
    }

    /// Adds the sets to an archive.
    pub fn write(&self, writer: &mut Writer) -> Value {
        let term_pairs = self.terms.chunks(2).map(|pair| u32::from(pair[0]) | u32::from(pair[pair.len() - 1]) << 16);
        json!({
            "fingerprints": writer.long_integers(self.fingerprints.iter().map(|fingerprint| fingerprint.0)),
            "lengths": writer.integers(self.iter().map(|(_, terms)| terms.len() as u32)),
            "terms": writer.integers(term_pairs),
        })
    }

    /// Reads what [`write`](Self::write) stored.
    pub fn read(content: &Value, reader: &Reader) -> Result<TermSets> {
        let fingerprints = reader.long_integers(&content["fingerprints"])?;
        let lengths = reader.integers(&content["lengths"])?;
        let term_pairs = reader.integers(&content["terms"])?;
        let term_count: usize = lengths.iter().map(|&length| length as usize).sum();
        ensure!(
            lengths.len() == fingerprints.len() && term_pairs.len() == term_count.div_ceil(2),
            "the training rows have {} fingerprints, {} lengths that add up to {term_count}, and {} pairs of terms",
            fingerprints.len(),
            lengths.len(),
            term_pairs.len()
        );
        let terms: Vec<Term> = term_pairs.into_iter().flat_map(|pair| [pair as Term, (pair >> 16) as Term]).collect();
        let mut remaining = &terms[..];
        let rows = fingerprints.into_iter().zip(lengths).map(|(fingerprint, length)| {
            (Fingerprint(fingerprint), remaining.split_off(..length as usize).expect("the lengths were checked"))
        });
        let sets: TermSets = rows.collect();
        ensure!(
            sets.iter().all(|(_, terms)| terms.is_sorted_by(|a, b| a < b)),
            "the terms of a training row are not in ascending order"
        );
        Ok(sets)
    }
}

impl<'a> FromIterator<(Fingerprint, &'a [Term])> for TermSets {
    fn from_iter<I: IntoIterator<Item = (Fingerprint, &'a [Term])>>(rows: I) -> Self {
        let mut sets = TermSets::default();
        rows.into_iter().for_each(|(fingerprint, terms)| sets.push(fingerprint, terms));
        sets
    }
}

/// The term of a token. Mentions, URLs and punctuation have none.
///
/// In a script without spaces each character is a token, so the term covers the characters before it too, which
/// `recent_characters` keeps.
fn hash_token(token: &str, recent_characters: &mut u128) -> Option<Term> {
    let Some(character) = token.chars().next().filter(|&first| is_written_without_spaces(first)) else {
        let is_word = token != MENTION && token != URL && !token.bytes().all(|byte| byte.is_ascii_punctuation());
        return is_word.then(|| xxh3_64(token.as_bytes()) as Term);
    };
    if !character.is_alphanumeric() {
        return None;
    }
    *recent_characters = *recent_characters << 32 | u128::from(character);
    // Chinese and Japanese have every bigram. Alphabets, such as Thai, have the 4-grams whose hash is a multiple of 3.
    let (length, sampling_interval) = if character >= '\u{3000}' { (2, 1) } else { (4, 3) };
    let hash = xxh3_64(&recent_characters.to_le_bytes()[..4 * length]);
    hash.is_multiple_of(sampling_interval).then_some(hash as Term)
}

/// The terms that two sorted sets have in common.
pub fn intersect<'a>(a: &'a [Term], b: &'a [Term]) -> impl Iterator<Item = Term> + 'a {
    let mut others = b.iter().peekable();
    a.iter().copied().filter(move |term| {
        while others.next_if(|other| *other < term).is_some() {}
        others.peek() == Some(&term)
    })
}
