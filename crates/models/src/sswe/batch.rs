//! Batches of windows, each with a corrupted copy.

use indexmap::IndexSet;
use rand::RngExt;
use sentsh_compute::ops::Windows;
use sentsh_runtime::random::Generator;

/// The maximum number of windows in a batch.
pub const BATCH_SIZE: usize = 4096;
/// The corrupted windows of a batch take their centre words from a small random pool: one word for this many windows.
const WINDOWS_PER_DRAW: usize = 8;

/// The random centre words of the corrupted windows of some texts.
pub struct Corruption {
    /// The words to choose from.
    pool: Vec<u32>,
    /// For each window, a position in the pool.
    choices: Vec<usize>,
}

impl Corruption {
    pub fn new(texts: &[(&[u32], f32)], vocabulary_size: u32, generator: &mut Generator) -> Corruption {
        let window_count: usize = texts.iter().map(|(text, _)| text.len()).sum();
        let pool_size = window_count / WINDOWS_PER_DRAW + 1;
        let pool = (0..pool_size).map(|_| generator.random_range(0..vocabulary_size)).collect();
        Corruption { pool, choices: (0..window_count).map(|_| generator.random_range(0..pool_size)).collect() }
    }
}

/// The windows of some texts.
pub struct Batch {
    /// The number of texts.
    pub texts: usize,
    /// The ids of the distinct words in the batch.
    pub words: Vec<u32>,
    /// The windows, whose tokens are indices into `words`.
    pub windows: Windows,
}

impl Batch {
    pub fn new(texts: &[(&[u32], f32)], window: usize, padding_id: u32, corruption: &Corruption) -> Batch {
        let mut words = IndexSet::with_capacity_and_hasher(BATCH_SIZE, foldhash::fast::RandomState::default());
        let mut index_of = |word: u32| words.insert_full(word).0 as u32;
        let pool: Vec<u32> = corruption.pool.iter().map(|&word| index_of(word)).collect();
        let padding = vec![index_of(padding_id); window / 2];
        let mut tokens = padding.clone();
        let mut windows = Vec::with_capacity(corruption.choices.len());
        for &(text, sign) in texts {
            for &word in text {
                let random_centre = pool[corruption.choices[windows.len()]];
                windows.push((tokens.len() - window / 2, random_centre, sign));
                tokens.push(index_of(word));
            }
            tokens.extend(&padding);
        }
        Batch {
            texts: texts.len(),
            words: words.into_iter().collect(),
            windows: Windows { size: window, tokens, windows },
        }
    }
}
