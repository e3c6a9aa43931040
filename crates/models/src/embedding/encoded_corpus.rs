//! A corpus as word ids in a temporary file. It is tokenised once, and read again in each epoch.

use std::io::{Read, Seek, Write};
use std::path::PathBuf;

use sentsh_data::vocabulary::Counts;
use sentsh_data::{Corpus, Tokenizer};
use sentsh_runtime::{Context, Result, cache, memory, threads};
use tempfile::SpooledTempFile;

use super::sketch::CountMinSketch;

/// The id that follows the last word of each line.
pub(crate) const LINE_END: u32 = u32::MAX;

/// A temporary file of at most this many bytes stays in memory.
const MAX_BYTES_IN_MEMORY: usize = 1 << 25;
/// How many ids are read from the file at a time.
const IDS_PER_BLOCK: usize = 1 << 18;

/// The number of rare words grows with the corpus. Above this many distinct words, they are filtered before counting.
const MAX_UNFILTERED_WORDS: usize = 1 << 21;
/// How many counters the filter has for each of those words.
const COUNTERS_PER_WORD: usize = 64;
/// Replaces the words that were filtered out. No token is empty, and its count stays 0.
const RARE_WORD: &str = "";

/// A tokenised corpus.
pub(super) struct EncodedCorpus {
    file: SpooledTempFile,
    folder: PathBuf,
    /// Every word that may be frequent enough, in the order of first occurrence, and its count.
    pub counts: Counts,
    /// The number of tokens, including rare ones.
    pub tokens: u64,
    /// The number of ids, including line ends.
    pub len: u64,
}

impl EncodedCorpus {
    /// Tokenises `corpus`. Words that occur fewer than `min_count` times may be missing from the counts.
    pub fn new(corpus: &Corpus, tokenizer: &Tokenizer, min_count: u64) -> Result<Self> {
        Self::filtering_above(MAX_UNFILTERED_WORDS, corpus, tokenizer, min_count)
    }

    /// With more than `max_words` distinct words, the first pass only fills a count-min sketch. A second pass then
    /// counts the words that may reach `min_count`. No frequent word is lost, so the vectors are the same either way.
    fn filtering_above(max_words: usize, corpus: &Corpus, tokenizer: &Tokenizer, min_count: u64) -> Result<Self> {
        let mut encoded = Self::empty();
        let mut sketch: Option<CountMinSketch> = None;
        encode_blocks(corpus, tokenizer, |counts, ids| {
            if sketch.is_none() && min_count > 1 && encoded.counts.words.len() > max_words {
                let so_far = std::mem::replace(&mut encoded, Self::empty());
                add_to_sketch(sketch.insert(CountMinSketch::new(COUNTERS_PER_WORD * max_words)), &so_far.counts);
            }
            match &mut sketch {
                Some(sketch) => add_to_sketch(sketch, &counts),
                None => encoded.append(counts, ids, |_| true)?,
            }
            Ok(())
        })?;
        if let Some(sketch) = sketch {
            let keep = |word: &str| sketch.may_reach(word, min_count);
            encode_blocks(corpus, tokenizer, |counts, ids| encoded.append(counts, ids, keep))?;
        }
        Ok(encoded)
    }

    fn empty() -> Self {
        let folder = cache::folder_for_temporary_files();
        let file = tempfile::spooled_tempfile_in(MAX_BYTES_IN_MEMORY, &folder);
        EncodedCorpus { file, folder, counts: Counts::default(), tokens: 0, len: 0 }
    }

    /// Appends a block of text. Its `ids` refer to the block's own vocabulary, which is in `block_counts`.
    fn append(&mut self, block_counts: Counts, mut ids: Vec<u32>, keep: impl Fn(&str) -> bool) -> Result<()> {
        let mut corpus_ids = Vec::with_capacity(block_counts.words.len());
        for (word, &count) in block_counts.words.iter().zip(&block_counts.counts) {
            corpus_ids.push(if keep(word) { self.counts.add(word, count) } else { self.counts.add(RARE_WORD, 0) });
        }
        memory::check("unless `min_count` is raised, the vocabulary of the corpus", &[self.counts.words.len(), 100])?;
        for id in &mut ids {
            *id = corpus_ids.get(*id as usize).copied().unwrap_or(LINE_END);
        }
        self.file.write_all(bytemuck::cast_slice(&ids)).in_file(&self.folder)?;
        self.tokens += block_counts.total();
        self.len += ids.len() as u64;
        Ok(())
    }

    /// Calls `visit` with each block of ids, in order.
    pub fn read(&mut self, mut visit: impl FnMut(&[u32]) -> Result<()>) -> Result<()> {
        self.file.rewind()?;
        let mut block = vec![0u32; IDS_PER_BLOCK];
        let mut remaining = self.len;
        while remaining > 0 {
            block.truncate(remaining.min(IDS_PER_BLOCK as u64) as usize);
            self.file.read_exact(bytemuck::cast_slice_mut(&mut block))?;
            remaining -= block.len() as u64;
            visit(&block)?;
        }
        Ok(())
    }
}

fn add_to_sketch(sketch: &mut CountMinSketch, counts: &Counts) {
    for (word, &count) in counts.words.iter().zip(&counts.counts) {
        sketch.add(word, count);
    }
}

/// Encodes the blocks of `corpus` in parallel, and calls `visit` with the word counts and ids of each, in order.
fn encode_blocks(
    corpus: &Corpus,
    tokenizer: &Tokenizer,
    mut visit: impl FnMut(Counts, Vec<u32>) -> Result<()>,
) -> Result<()> {
    let mut flush = |blocks: &mut Vec<String>| {
        for (counts, ids) in
            threads::map(blocks.drain(..), |block| encode_lines(block.split_inclusive('\n'), tokenizer))
        {
            visit(counts, ids)?;
        }
        Ok(())
    };
    let mut blocks = Vec::new();
    corpus.blocks(|block| {
        blocks.push(block);
        if blocks.len() < 4 * threads::count() { Ok(()) } else { flush(&mut blocks) }
    })?;
    flush(&mut blocks)
}

/// The word counts of `lines`, and the id of each token, with [`LINE_END`] after each line.
pub(crate) fn encode_lines<'a>(lines: impl IntoIterator<Item = &'a str>, tokenizer: &Tokenizer) -> (Counts, Vec<u32>) {
    let mut counts = Counts::default();
    let mut ids = Vec::new();
    for line in lines {
        tokenizer.each(line, |token| ids.push(counts.add(token, 1)));
        ids.push(LINE_END);
    }
    (counts, ids)
}

#[cfg(test)]
mod tests {
    use sentsh_data::{Dataset, Row};

    use super::*;

    /// The corpus as training sees it, with only the words that occur five times.
    #[derive(PartialEq)]
    struct TrainingInput {
        words: Vec<Box<str>>,
        counts: Vec<u64>,
        ids: Vec<Option<Option<u32>>>,
        tokens: u64,
    }

    fn training_input(encoded: &mut EncodedCorpus) -> TrainingInput {
        let (frequent, new_ids) = encoded.counts.frequent(5);
        let mut ids = Vec::new();
        let collect = |block: &[u32]| {
            ids.extend(block.iter().map(|&id| new_ids.get(id as usize).copied()));
            Ok(())
        };
        encoded.read(collect).unwrap();
        TrainingInput { words: frequent.words.to_vec(), counts: frequent.counts, ids, tokens: encoded.tokens }
    }

    #[test]
    fn filtering_rare_words_saves_memory_and_changes_no_result() {
        // The `late` words reach their five occurrences one at a time, in blocks that are far apart.
        let row = |i| Row::new(i, format!("the w{} once{i} late{}", i % 50, i % 10_000), "".into());
        let corpus = Corpus::of(&Dataset { train: (0..50_000).map(row).collect(), ..Dataset::default() });
        let mut unfiltered = EncodedCorpus::new(&corpus, &Tokenizer::default(), 5).unwrap();
        let mut filtered = EncodedCorpus::filtering_above(4096, &corpus, &Tokenizer::default(), 5).unwrap();

        let expected = training_input(&mut unfiltered);
        assert_eq!(expected.words.len(), 10_051);
        assert!(training_input(&mut filtered) == expected);
        assert_eq!(unfiltered.counts.words.len(), 60_051);
        assert!(filtered.counts.words.len() < 11_000, "{} words were kept", filtered.counts.words.len());
    }
}
