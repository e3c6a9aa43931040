//! A count-min sketch. It estimates word counts in a fixed amount of memory. An estimate may be too high, but is never
//! too low.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

/// Each word is hashed to two counters, which it shares with other words. A counter saturates at 255.
pub(super) struct CountMinSketch {
    counters: Vec<u8>,
}

impl CountMinSketch {
    pub fn new(counters: usize) -> CountMinSketch {
        CountMinSketch { counters: vec![0; counters] }
    }

    fn indices(&self, word: &str) -> [usize; 2] {
        let hash = FixedState::default().hash_one(word);
        [hash >> 32, hash & 0xffff_ffff].map(|half| ((half * self.counters.len() as u64) >> 32) as usize)
    }

    /// Adds `times` to the count of `word`.
    pub fn add(&mut self, word: &str, times: u64) {
        let [a, b] = self.indices(word);
        let count = self.counters[a].min(self.counters[b]).saturating_add(times.try_into().unwrap_or(u8::MAX));
        // The conservative update: only a counter below the new estimate is raised, which keeps other estimates low.
        self.counters[a] = self.counters[a].max(count);
        self.counters[b] = self.counters[b].max(count);
    }

    /// False only if the count of `word` is certainly below `min_count`.
    pub fn may_reach(&self, word: &str, min_count: u64) -> bool {
        self.indices(word).iter().all(|&index| u64::from(self.counters[index]) >= min_count.min(u8::MAX.into()))
    }
}
