//! Maps words to integer ids, and counts them.

use foldhash::HashMap;

/// Distinct words. The id of a word is its position in the order of insertion.
///
/// Looking up words is most of the work of counting n-grams. Nearly all words have at most 16 bytes, and such a word is
/// stored directly in its hash table key, so that a lookup follows no pointer.
#[derive(Debug, Clone, Default)]
pub struct Vocabulary {
    words: Vec<Box<str>>,
    short_ids: HashMap<InlineKey, u32>,
    long_ids: HashMap<Box<str>, u32>,
}

/// A word of at most 16 bytes. Its first and last bytes may overlap, and together they cover the whole word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(Rust, packed(4))]
struct InlineKey {
    first: u64,
    last: u64,
    length: u32,
}

impl InlineKey {
    /// The key of `word`, unless it is too long.
    #[inline]
    fn new(word: &str) -> Option<InlineKey> {
        let bytes = word.as_bytes();
        let (first, last) = match bytes.len() {
            0 => (0, 0),
            1..4 => (u64::from(bytes[0]) << 8 | u64::from(bytes[bytes.len() / 2]), bytes[bytes.len() - 1].into()),
            4..8 => (u32::from_le_bytes(*bytes.first_chunk()?).into(), u32::from_le_bytes(*bytes.last_chunk()?).into()),
            8..=16 => (u64::from_le_bytes(*bytes.first_chunk()?), u64::from_le_bytes(*bytes.last_chunk()?)),
            _ => return None,
        };
        Some(InlineKey { first, last, length: bytes.len() as u32 })
    }
}

impl std::hash::Hash for InlineKey {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.first);
        hasher.write_u64(self.last ^ u64::from(self.length));
    }
}

impl Vocabulary {
    /// The id of `word`.
    #[inline(always)]
    pub fn find(&self, word: &str) -> Option<u32> {
        match InlineKey::new(word) {
            Some(key) => self.short_ids.get(&key).copied(),
            None => self.long_ids.get(word).copied(),
        }
    }

    /// The id of `word`, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, word: &str) -> u32 {
        self.find(word).unwrap_or_else(|| self.push(word.into()))
    }

    fn push(&mut self, word: Box<str>) -> u32 {
        let id = self.words.len() as u32;
        match InlineKey::new(&word) {
            Some(key) => self.short_ids.insert(key, id),
            None => self.long_ids.insert(word.clone(), id),
        };
        self.words.push(word);
        id
    }
}

impl std::ops::Deref for Vocabulary {
    type Target = [Box<str>];

    fn deref(&self) -> &[Box<str>] {
        &self.words
    }
}

impl<S: AsRef<str>> FromIterator<S> for Vocabulary {
    fn from_iter<I: IntoIterator<Item = S>>(words: I) -> Self {
        let mut vocabulary = Vocabulary::default();
        for word in words {
            vocabulary.intern(word.as_ref());
        }
        vocabulary
    }
}

/// Words with the number of times that each occurred.
#[derive(Default)]
pub struct Counts {
    /// The words.
    pub words: Vocabulary,
    /// A count for each word.
    pub counts: Vec<u64>,
}

impl Counts {
    /// Adds `times` to the count of `word`, and returns its id.
    pub fn add(&mut self, word: &str, times: u64) -> u32 {
        let id = self.words.intern(word);
        self.counts.resize(self.words.len(), 0);
        self.counts[id as usize] += times;
        id
    }

    /// The sum of all counts.
    pub fn total(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// How often `word` occurred.
    pub fn of(&self, word: &str) -> u64 {
        self.words.find(word).map_or(0, |id| self.counts[id as usize])
    }

    /// The words that occurred at least `min_count` times, most frequent first, and a map from old ids to new ids.
    pub fn frequent(&self, min_count: u64) -> (Counts, Vec<Option<u32>>) {
        let mut order: Vec<usize> = (0..self.counts.len()).filter(|&id| self.counts[id] >= min_count).collect();
        order.sort_by_key(|&id| std::cmp::Reverse(self.counts[id]));
        let mut kept = Counts::default();
        let mut new_ids = vec![None; self.counts.len()];
        for id in order {
            new_ids[id] = Some(kept.add(&self.words[id], self.counts[id]));
        }
        (kept, new_ids)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn ids_match_those_of_an_ordered_set(words in prop::collection::vec("a{0,9}[b\\x00]?a{0,9}", 0..200)) {
            let mut vocabulary = Vocabulary::default();
            let mut reference = indexmap::IndexSet::new();
            for word in &words {
                prop_assert_eq!(vocabulary.intern(word) as usize, reference.insert_full(word).0);
            }
        }
    }
}
