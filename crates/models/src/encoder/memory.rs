//! Caches the sentence embeddings of datasets, so that no run encodes a text that another run has encoded.
//!
//! A split is cut into chunks, and each chunk is one entry of the disk cache. Runs that need the same split at the same
//! time divide its chunks between them. Single texts are also cached in memory, because cross-validation and refitting
//! put the same texts into different chunks.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ndarray::{Array2, Axis, aview1};
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
use sentsh_runtime::cache::Entry;
use sentsh_runtime::{Digest, Progress, Result, cancel};
use serde_json::{Value, json};

use crate::context::RunContext;

const TEXTS_PER_CHUNK: usize = 1024;
/// The most numbers that are cached in memory: 512 MiB.
const MAX_CACHED_NUMBERS: usize = 1 << 27;

/// Shared by the whole process, like the disk cache. Its keys are content digests, so it never changes a result.
static CACHE: Mutex<MemoryCache> =
    Mutex::new(MemoryCache { texts: BTreeMap::new(), numbers: 0, chunks_in_progress: BTreeSet::new() });

struct MemoryCache {
    /// The key is the digest of the encoder and the text.
    texts: BTreeMap<Digest, CachedText>,
    /// How many numbers the embeddings in `texts` have in all.
    numbers: usize,
    /// The chunks that some thread is encoding now.
    chunks_in_progress: BTreeSet<Digest>,
}

struct CachedText {
    embedding: Box<[f32]>,
    /// How long it took to encode.
    seconds: f32,
}

fn memory_cache() -> MutexGuard<'static, MemoryCache> {
    CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl MemoryCache {
    /// Adds the texts of a chunk. If the cache would become too large, it is emptied first.
    fn insert(&mut self, keys: &[Digest], chunk: &EncodedChunk) {
        if self.numbers + chunk.embeddings.len() > MAX_CACHED_NUMBERS {
            self.texts.clear();
            self.numbers = 0;
        }
        for (index, &key) in keys.iter().enumerate() {
            let embedding = chunk.embeddings.row(index).to_vec().into();
            if self.texts.insert(key, CachedText { embedding, seconds: chunk.seconds[index] }).is_none() {
                self.numbers += chunk.embeddings.ncols();
            }
        }
    }
}

/// The embeddings of one chunk of texts.
struct EncodedChunk {
    embeddings: Array2<f32>,
    /// How long each text took to encode. A run that reuses an embedding adds this to the time that it reports.
    seconds: Vec<f32>,
}

impl Stored for EncodedChunk {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(json!({ "embeddings": self.embeddings.store(writer)?, "seconds": self.seconds }))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        Ok(EncodedChunk { embeddings: reader.matrix(&content["embeddings"])?, seconds: field(content, "seconds")? })
    }
}

/// Marks a chunk as being encoded by this thread, until it is dropped.
struct ChunkLock(Digest);

impl ChunkLock {
    fn try_acquire(chunk: Digest) -> Option<ChunkLock> {
        let was_free = memory_cache().chunks_in_progress.insert(chunk);
        was_free.then(|| ChunkLock(chunk))
    }
}

impl Drop for ChunkLock {
    fn drop(&mut self) {
        memory_cache().chunks_in_progress.remove(&self.0);
    }
}

/// The embeddings that `encode` gives for `texts`, taken from the cache if `context` allows it.
///
/// Each embedding has `width` numbers. `encoder` is the digest of everything that it depends on apart from its text.
/// In particular, it must not depend on the other texts.
pub fn get_or_encode(
    encoder: Digest,
    texts: &[impl AsRef<[u32]>],
    width: usize,
    context: &RunContext,
    encode: impl Fn(&[&[u32]]) -> Result<Array2<f32>>,
) -> Result<Array2<f32>> {
    let progress = (texts.len() > TEXTS_PER_CHUNK).then(|| Progress::new("Encoding", texts.len() as u64));
    let started = Instant::now();
    let mut embeddings = Array2::zeros((texts.len(), width));
    let mut seconds_without_cache = 0.0;
    let outputs = embeddings.axis_chunks_iter_mut(Axis(0), TEXTS_PER_CHUNK);
    let mut pending: VecDeque<_> = texts.chunks(TEXTS_PER_CHUNK).zip(outputs).collect();
    while let Some((texts, mut output)) = pending.pop_front() {
        cancel::check()?;
        let slices: Vec<&[u32]> = texts.iter().map(AsRef::as_ref).collect();
        let chunk = if context.caches_embeddings() {
            cached_chunk(encoder, &slices, width, &encode)?
        } else {
            Some(encode_timed(&slices, &encode)?)
        };
        let Some(chunk) = chunk else {
            // Another thread is encoding this chunk. Go on with the next one, and come back later.
            pending.push_back((texts, output));
            std::thread::sleep(Duration::from_millis(20));
            continue;
        };
        output.assign(&chunk.embeddings);
        seconds_without_cache += f64::from(chunk.seconds.iter().sum::<f32>());
        if let Some(progress) = &progress {
            progress.advance(texts.len() as u64)?;
        }
    }
    context.add_seconds_saved(seconds_without_cache - started.elapsed().as_secs_f64());
    Ok(embeddings)
}

/// Encodes `texts`, and divides the time between them in proportion to their lengths.
fn encode_timed(texts: &[&[u32]], encode: impl Fn(&[&[u32]]) -> Result<Array2<f32>>) -> Result<EncodedChunk> {
    let started = Instant::now();
    let embeddings = encode(texts)?;
    let tokens: usize = texts.iter().map(|text| text.len()).sum();
    let seconds_per_token = started.elapsed().as_secs_f32() / tokens.max(1) as f32;
    let seconds = texts.iter().map(|text| seconds_per_token * text.len() as f32).collect();
    Ok(EncodedChunk { embeddings, seconds })
}

/// One chunk, from the disk cache or else built now. Returns `None` while another thread is encoding it.
fn cached_chunk(
    encoder: Digest,
    texts: &[&[u32]],
    width: usize,
    encode: impl Fn(&[&[u32]]) -> Result<Array2<f32>>,
) -> Result<Option<EncodedChunk>> {
    let keys: Vec<Digest> = texts.iter().map(|text| Digest::of(&(encoder, text))).collect();
    let chunk_key = Digest::of(&keys);
    let Some(_lock) = ChunkLock::try_acquire(chunk_key) else { return Ok(None) };
    let chunk =
        Entry::new("encodings", crate::SOURCE_HASH, &chunk_key).get_or(|| build_chunk(&keys, texts, width, encode))?;
    memory_cache().insert(&keys, &chunk);
    Ok(Some(chunk))
}

/// Takes the texts that the memory cache has from there, and encodes the others.
fn build_chunk(
    keys: &[Digest],
    texts: &[&[u32]],
    width: usize,
    encode: impl Fn(&[&[u32]]) -> Result<Array2<f32>>,
) -> Result<EncodedChunk> {
    let mut chunk = EncodedChunk { embeddings: Array2::zeros((texts.len(), width)), seconds: vec![0.0; texts.len()] };
    let mut missing = Vec::new();
    for (index, key) in keys.iter().enumerate() {
        match memory_cache().texts.get(key) {
            Some(cached) => {
                chunk.embeddings.row_mut(index).assign(&aview1(&cached.embedding));
                chunk.seconds[index] = cached.seconds;
            }
            None => missing.push(index),
        }
    }
    let missing_texts: Vec<&[u32]> = missing.iter().map(|&index| texts[index]).collect();
    let encoded = encode_timed(&missing_texts, encode)?;
    for (position, &index) in missing.iter().enumerate() {
        chunk.embeddings.row_mut(index).assign(&encoded.embeddings.row(position));
        chunk.seconds[index] = encoded.seconds[position];
    }
    Ok(chunk)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_dataset_is_encoded_once_and_new_texts_are_not_cached() {
        let encoded = AtomicUsize::new(0);
        let texts: Vec<Vec<u32>> = (0..3000).map(|number| vec![number]).collect();
        let encode_and_check = |texts: &[Vec<u32>], context: &RunContext| {
            let rows = get_or_encode(Digest::of(&"counting"), texts, 1, context, |texts| {
                encoded.fetch_add(texts.len(), Ordering::Relaxed);
                std::thread::sleep(Duration::from_millis(30));
                Ok(Array2::from_shape_fn((texts.len(), 1), |(text, _)| texts[text][0] as f32))
            })?;
            assert_eq!(rows.dim(), (texts.len(), 1));
            assert!(rows.iter().zip(texts).all(|(row, text)| *row == text[0] as f32));
            Ok(())
        };
        encode_and_check(&texts, &RunContext::for_new_texts(Default::default())).unwrap();
        assert_eq!(encoded.swap(0, Ordering::Relaxed), 3000);

        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| encode_and_check(&texts, &RunContext::for_dataset(Default::default())).unwrap());
            }
        });
        let context = RunContext::for_dataset(Default::default());
        let ((), seconds) = context.timed(|| encode_and_check(&texts[500..], &context)).unwrap();
        assert!(seconds > 0.06, "the reported time must include the time of encoding");
        assert_eq!(encoded.into_inner(), 3000);
    }

    #[test]
    fn a_chunk_keeps_its_embeddings_and_times_on_disk() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("chunk");
        let chunk = EncodedChunk { embeddings: ndarray::array![[1.0, 2.0], [3.0, 4.0]], seconds: vec![0.1, 0.25] };
        sentsh_runtime::archive::save(&path, "chunk", &chunk).unwrap();
        let loaded: EncodedChunk = sentsh_runtime::archive::load(&path, "chunk").unwrap();
        assert_eq!(loaded.embeddings, chunk.embeddings);
        assert_eq!(loaded.seconds, chunk.seconds);
    }
}
