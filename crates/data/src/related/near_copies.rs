//! Finds the pairs of texts that have enough evidence of copying, in linear time.
//!
//! Each text is indexed under the pairs of its rarest terms (prefix filtering), and looks up all pairs of its own terms.
//! A typo or a cut word is usually in no other text, and is then skipped. Each candidate is then checked exactly.

use sentsh_runtime::threads;

use super::evidence::DistinctTexts;
use crate::split::terms::{CHUNK_SIZE, TERM_COUNT, Term, TermSets};

/// A text is indexed under the terms with these ranks, from the rarest. Later pairs find a copy that lacks the rarer terms.
const INDEXED_PAIRS: [[usize; 2]; 5] = [[0, 1], [0, 2], [1, 2], [2, 3], [4, 5]];
/// The most rows that are expected to have a later pair by chance.
const MAX_CHANCE_MATCH_COUNT: usize = 2;
/// An entry of the index holds this many of its text's rarest terms, which reject most candidates.
const ENTRY_TERM_COUNT: usize = 7;
/// A text looks up the pairs of at most this many of its rarest terms.
const MAX_QUERY_TERM_COUNT: usize = 48;
/// At most this many texts are indexed under one pair, which keeps the cost linear. The members of a larger set of
/// near-copies are still connected through these.
const MAX_BUCKET_SIZE: usize = 4;

/// Two texts, as indices in [`DistinctTexts::texts`], with the evidence that the first is a near-copy of the second.
#[derive(Clone, Copy)]
pub struct Match {
    pub texts: [u32; 2],
    pub evidence: f32,
}

/// Texts with their terms that another text has too, the rarest first. A stock answer has none.
pub struct RankedTexts<'a> {
    texts: &'a DistinctTexts<'a>,
    chunks: Vec<TermSets>,
}

impl<'a> RankedTexts<'a> {
    pub fn new(texts: &'a DistinctTexts) -> Self {
        let chunks = threads::map(texts.texts.chunks(CHUNK_SIZE), |chunk| {
            let mut sets = TermSets::default();
            let mut ranked = Vec::new();
            let mut shared_terms = Vec::new();
            for &text in chunk {
                let terms = if texts.is_stock_answer(text) { &[] } else { text.terms };
                let frequencies = terms.iter().map(|&term| (texts.frequencies[usize::from(term)], term));
                let shared = frequencies.filter(|&(frequency, _)| frequency > text.row_count);
                ranked.extend(shared.map(|(frequency, term)| u64::from(frequency) << Term::BITS | u64::from(term)));
                ranked.sort_unstable();
                shared_terms.clear();
                shared_terms.extend(ranked.drain(..).map(|ranked_term| ranked_term as Term));
                sets.push(text.fingerprint, &shared_terms);
            }
            sets
        });
        RankedTexts { texts, chunks }
    }

    /// The near-copies between a text for which `is_shorter` is true, and a text with at least as many terms for which
    /// `is_longer` is true. The strongest come first.
    pub fn find_near_copies(
        &self,
        is_shorter: impl Fn(usize) -> bool + Sync,
        is_longer: impl Fn(usize) -> bool + Sync,
    ) -> Vec<Match> {
        let iter_chunk = |chunk: usize| (chunk * CHUNK_SIZE..).zip(self.chunks[chunk].iter().map(|(_, terms)| terms));
        let entries = threads::map(0..self.chunks.len(), |chunk| {
            make_entries(self.texts, iter_chunk(chunk).filter(|&(text, _)| is_shorter(text)))
        });
        let index = Index::new(entries.concat());
        let matches = threads::map(0..self.chunks.len(), |chunk| {
            index.search(self.texts, iter_chunk(chunk).filter(|&(text, _)| is_longer(text)))
        });
        let mut matches = matches.concat();
        matches.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
        matches
    }
}

/// A hash of a pair of terms that no other pair has.
fn make_key(first: Term, second: Term) -> u32 {
    (u32::from(first) << Term::BITS | u32::from(second)).wrapping_mul(0x9e37_79b1)
}

/// A text in the index.
#[derive(Clone, Copy)]
struct Entry {
    key: u32,
    text: u32,
    /// How much of its evidence it can lose and still reach the threshold.
    spare_evidence: f32,
    /// Its number of terms, up to `u16::MAX`.
    length: u16,
    rarest_terms: [Term; ENTRY_TERM_COUNT],
}

/// The entries of the `ranked` texts: each index with its shared terms.
fn make_entries<'a>(texts: &DistinctTexts, ranked: impl Iterator<Item = (usize, &'a [Term])>) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (text, shared) in ranked {
        let length = texts.texts[text].terms.len();
        let spare_evidence = texts.bound_evidence(shared, length) - texts.get_threshold();
        for [first, second] in INDEXED_PAIRS.into_iter().filter(|&[_, second]| second < shared.len()) {
            let missing = (0..second).filter(|&rank| rank != first);
            let is_reachable = missing.map(|rank| texts.get_term_value(shared[rank])).sum::<f32>() <= spare_evidence;
            // A pair that many texts have by chance costs many lookups, so it is only indexed as the first choice.
            let [a, b] = [first, second].map(|rank| texts.frequencies[usize::from(shared[rank])] as usize);
            if is_reachable && (second == 1 || a * b <= MAX_CHANCE_MATCH_COUNT * texts.of_rows.len()) {
                entries.push(Entry {
                    key: make_key(shared[first], shared[second]),
                    text: text as u32,
                    spare_evidence,
                    length: length.try_into().unwrap_or(u16::MAX),
                    // A text with fewer terms repeats one that the key has, which cannot be missing.
                    rarest_terms: std::array::from_fn(|rank| *shared.get(rank).unwrap_or(&shared[first])),
                });
            }
        }
    }
    entries
}

/// The entries, sorted by key, in slots that each cover an equal range of keys.
struct Index {
    entries: Vec<Entry>,
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// The index of its first entry.
    start: u32,
    /// Two bits for the key of each entry, as in a Bloom filter. They answer most lookups.
    filter: u32,
}

impl Index {
    fn new(mut all_entries: Vec<Entry>) -> Index {
        all_entries.sort_unstable_by_key(|entry| u64::from(entry.key) << 32 | u64::from(entry.text));
        let buckets = all_entries.chunk_by(|a, b| a.key == b.key);
        let entries: Vec<Entry> = buckets.flat_map(|bucket| bucket.iter().take(MAX_BUCKET_SIZE)).copied().collect();
        // The last slot only marks the end of the entries.
        let mut index = Index { slots: vec![Slot::default(); entries.len() / 2 + 2], entries };
        for entry in &index.entries {
            let (slot, bits) = index.locate(entry.key);
            index.slots[slot].filter |= bits;
            index.slots[slot + 1].start += 1;
        }
        for slot in 1..index.slots.len() {
            index.slots[slot].start += index.slots[slot - 1].start;
        }
        index
    }

    /// The slot of a key, and its bits in the filter of that slot.
    fn locate(&self, key: u32) -> (usize, u32) {
        let bit_hash = (key ^ key >> 16).wrapping_mul(0x85eb_ca6b);
        (
            ((u64::from(key) * (self.slots.len() as u64 - 1)) >> 32) as usize,
            1 << (bit_hash >> 27) | 1 << (bit_hash >> 22 & 31),
        )
    }

    /// The indexed texts that are near-copies of the `ranked` texts.
    fn search<'a>(&self, texts: &DistinctTexts, ranked: impl Iterator<Item = (usize, &'a [Term])>) -> Vec<Match> {
        let threshold = texts.get_threshold();
        let mut matches = Vec::new();
        let mut keys = [0; MAX_QUERY_TERM_COUNT * MAX_QUERY_TERM_COUNT / 2];
        let mut candidates = Vec::new();
        // The evidence that is lost for each term of an entry. It is 0 for the terms of the current text.
        let mut losses: Vec<f32> = (0..TERM_COUNT).map(|term| texts.get_term_value(term as Term)).collect();
        for (text, shared) in ranked {
            let rarest = &shared[..shared.len().min(MAX_QUERY_TERM_COUNT)];
            // This loop has no branch on the filter, so that its cache misses overlap.
            let mut key_count = 0;
            for (rank, &first) in rarest.iter().enumerate() {
                for &second in &rarest[rank + 1..] {
                    keys[key_count] = make_key(first, second);
                    let (slot, bits) = self.locate(keys[key_count]);
                    key_count += usize::from(self.slots[slot].filter & bits == bits);
                }
            }

            let terms = texts.texts[text].terms;
            shared.iter().for_each(|&term| losses[usize::from(term)] = 0.0);
            let is_candidate = |entry: &&Entry| {
                usize::from(entry.length) <= terms.len()
                    && entry.rarest_terms.iter().map(|&term| losses[usize::from(term)]).sum::<f32>()
                        <= entry.spare_evidence
            };
            for &key in &keys[..key_count] {
                let (slot, _) = self.locate(key);
                let entries = &self.entries[self.slots[slot].start as usize..self.slots[slot + 1].start as usize];
                let of_other_texts = entries.iter().filter(|entry| entry.key == key && entry.text as usize != text);
                candidates.extend(of_other_texts.filter(is_candidate).map(|entry| entry.text));
            }
            shared.iter().for_each(|&term| losses[usize::from(term)] = texts.get_term_value(term));

            candidates.sort_unstable();
            candidates.dedup();
            for shorter in candidates.drain(..) {
                let evidence = texts.measure_evidence(texts.texts[shorter as usize].terms, terms);
                if evidence >= threshold {
                    matches.push(Match { texts: [shorter, text as u32], evidence });
                }
            }
        }
        matches
    }
}
