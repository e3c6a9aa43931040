//! Content hashes, for cache keys, checksums and the provenance section of reports.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The first 128 bits of a BLAKE3 hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "hex")] [u8; 16]);

impl Digest {
    /// The digest of the parts that `add_parts` adds to the hasher.
    pub fn from_parts(add_parts: impl FnOnce(&mut Hasher)) -> Self {
        let mut hasher = Hasher::default();
        add_parts(&mut hasher);
        hasher.finish()
    }

    /// The digest of a value's JSON form.
    pub fn of(value: &impl Serialize) -> Self {
        Self::from_parts(|hasher| hasher.part(serde_json::to_vec(value).expect("keys and recipes are plain data")))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Hashes a sequence of parts. Their lengths are hashed too, so `ab`, `c` and `a`, `bc` have different digests.
#[derive(Default)]
pub struct Hasher {
    state: blake3::Hasher,
    /// A buffer for short parts, because BLAKE3 is many times faster on long input.
    pending: Vec<u8>,
}

impl Hasher {
    /// Adds one part.
    pub fn part(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.pending.extend((bytes.len() as u64).to_le_bytes());
        if self.pending.len() + bytes.len() < 1 << 16 {
            self.pending.extend(bytes);
        } else {
            self.state.update(&self.pending).update(bytes);
            self.pending.clear();
        }
    }

    /// Adds the whole content of `reader` as one part, and returns its size in bytes.
    pub fn stream(&mut self, reader: impl std::io::Read) -> std::io::Result<u64> {
        let mut inner = blake3::Hasher::new();
        self.part(inner.update_reader(reader)?.finalize().as_bytes());
        Ok(inner.count())
    }

    /// The digest of the parts.
    pub fn finish(mut self) -> Digest {
        let hash = self.state.update(&self.pending).finalize();
        Digest(std::array::from_fn(|i| hash.as_bytes()[i]))
    }
}
