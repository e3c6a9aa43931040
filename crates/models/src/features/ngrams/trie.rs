//! A trie that gives each n-gram an id without building its string. An n-gram is a prefix plus one symbol, and a symbol
//! is a word's id or a character.

use foldhash::HashMap;

/// The id of the empty n-gram.
const ROOT: u32 = u32::MAX;

/// The id of each pair of a prefix and a symbol.
#[derive(Default)]
pub struct Trie {
    /// The n-grams of one symbol, by symbol. They are looked up most often, so they avoid hashing.
    single: Vec<Option<u32>>,
    longer: HashMap<(u32, u32), u32>,
    /// How many n-grams there are.
    pub count: u32,
}

impl Trie {
    /// The id of the n-gram `prefix` followed by `symbol`.
    #[inline]
    pub fn find(&self, prefix: u32, symbol: u32) -> Option<u32> {
        if prefix == ROOT { *self.single.get(symbol as usize)? } else { self.longer.get(&(prefix, symbol)).copied() }
    }

    /// Whether some n-gram starts with `symbol`.
    pub fn starts_with(&self, symbol: u32) -> bool {
        self.find(ROOT, symbol).is_some()
    }

    /// Like [`find`](Self::find), but a new n-gram is added with the next id.
    #[inline]
    pub fn intern(&mut self, prefix: u32, symbol: u32) -> u32 {
        self.find(prefix, symbol).unwrap_or_else(|| self.insert([self.count, prefix, symbol]))
    }

    fn insert(&mut self, [gram, prefix, symbol]: [u32; 3]) -> u32 {
        if prefix == ROOT {
            self.single.resize(self.single.len().max(symbol as usize + 1), None);
            self.single[symbol as usize] = Some(gram);
        } else {
            self.longer.insert((prefix, symbol), gram);
        }
        self.count += 1;
        gram
    }

    /// Each n-gram's id, prefix and last symbol, in no particular order.
    pub fn entries(&self) -> impl Iterator<Item = [u32; 3]> {
        let single = self.single.iter().zip(0..).filter_map(|(gram, symbol)| Some([(*gram)?, ROOT, symbol]));
        single.chain(self.longer.iter().map(|(&(prefix, symbol), &gram)| [gram, prefix, symbol]))
    }
}

impl FromIterator<[u32; 3]> for Trie {
    fn from_iter<I: IntoIterator<Item = [u32; 3]>>(entries: I) -> Self {
        let mut trie = Trie::default();
        for entry in entries {
            trie.insert(entry);
        }
        trie
    }
}

/// Calls `found` with the id of every n-gram of `symbols` whose length is from `lengths[0]` to `lengths[1]`.
/// `extend(prefix, symbol)` returns the id of the longer n-gram, or `None` if that is unknown and should be skipped.
#[inline]
pub fn walk(
    symbols: &[u32],
    lengths: [usize; 2],
    mut extend: impl FnMut(u32, u32) -> Option<u32>,
    mut found: impl FnMut(u32),
) {
    for start in 0..(symbols.len() + 1).saturating_sub(lengths[0]) {
        let mut gram = ROOT;
        for (&symbol, length) in symbols[start..].iter().zip(1..=lengths[1]) {
            let Some(longer) = extend(gram, symbol) else { break };
            gram = longer;
            if length >= lengths[0] {
                found(gram);
            }
        }
    }
}

/// Keeps the n-grams that occur in at least `min_count` texts, and the prefixes that lead to them. The frequent n-grams
/// get the lowest ids. Returns the new trie, and the new id of each n-gram that was kept.
pub fn prune(trie: Trie, counts: &[u32], min_count: u32) -> (Trie, Vec<Option<u32>>) {
    let frequent = (0..counts.len()).filter(|&gram| counts[gram] >= min_count);
    // An n-gram with a count of 0 is shorter than the minimum length, and serves only as a prefix.
    let prefixes = (0..counts.len()).filter(|&gram| counts[gram] == 0);
    let mut new_ids = vec![None; counts.len()];
    for (old_id, new_id) in frequent.chain(prefixes).zip(0..) {
        new_ids[old_id] = Some(new_id);
    }
    if new_ids.iter().zip(0..).all(|(new_id, old_id)| *new_id == Some(old_id)) {
        return (trie, new_ids);
    }
    let new_id = |gram: u32| if gram == ROOT { Some(ROOT) } else { new_ids[gram as usize] };
    let pruned = trie.entries().filter_map(|[gram, prefix, symbol]| Some([new_id(gram)?, new_id(prefix)?, symbol]));
    (pruned.collect(), new_ids)
}
