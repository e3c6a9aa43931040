//! Checksums, written as `ALGORITHM:VALUE`.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use sentsh_runtime::{Context, Error, Progress, Result, failure};
use serde::{Deserialize, Serialize};
use sha2::digest::DynDigest;

/// The hub stores a larger file outside Git, so its ETag is never a Git id.
const MAX_GIT_BLOB_BYTES: u64 = 10 << 20;

/// What a file's content is verified against.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Checksum {
    algorithm: Algorithm,
    value: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Algorithm {
    Sha256,
    Md5,
    /// The id that Git gives a file: the SHA-1 of a header with its size, followed by its content.
    Git,
    /// An ETag of 64 digits, which does not say what it hashes: the content alone, or a Git header and the content,
    /// as for a small file of a SHA-256 repository.
    EtagSha256,
    /// Only the number of bytes, for a server that publishes no hash.
    Bytes,
}

impl Checksum {
    /// The checksum in an ETag of the Hugging Face hub: SHA-256 for a large file, and the Git id for any other.
    pub(super) fn from_etag(etag: &str) -> Option<Self> {
        let value = etag.trim_start_matches("W/").trim_matches('"').to_ascii_lowercase();
        let algorithm = match hex::decode(&value).ok()?.len() {
            32 => Algorithm::EtagSha256,
            20 => Algorithm::Git,
            _ => return None,
        };
        Some(Checksum { algorithm, value })
    }

    /// Matches any content of this size.
    pub(super) fn size_only(bytes: u64) -> Self {
        Checksum { algorithm: Algorithm::Bytes, value: bytes.to_string() }
    }

    /// Whether there is a file at `path` that has this checksum.
    pub fn matches_file(&self, path: &Path) -> Result<bool> {
        if !path.is_file() {
            return Ok(false);
        }
        let file = File::open(path).in_file(path)?;
        let bytes = file.metadata().in_file(path)?.len();
        let progress = Progress::new(format!("Checking {}", path.file_name().unwrap_or_default().display()), bytes);
        let mut hasher = self.hasher(bytes);
        while let count @ 1.. = io::copy(&mut (&file).take(1 << 24), &mut hasher).in_file(path)? {
            progress.advance(count)?;
        }
        Ok(hasher.finish() == *self)
    }

    /// A hasher with the same algorithm, for content of the size `bytes`.
    pub(super) fn hasher(&self, bytes: u64) -> Hasher {
        let git_header = format!("blob {bytes}\0");
        let mut digests = match self.algorithm {
            Algorithm::Sha256 | Algorithm::EtagSha256 => vec![start_digest::<sha2::Sha256>("")],
            Algorithm::Md5 => vec![start_digest::<md5::Md5>("")],
            Algorithm::Git => vec![start_digest::<sha1::Sha1>(&git_header)],
            Algorithm::Bytes => Vec::new(),
        };
        if self.algorithm == Algorithm::EtagSha256 && bytes <= MAX_GIT_BLOB_BYTES {
            digests.push(start_digest::<sha2::Sha256>(&git_header));
        }
        Hasher { expected: self.clone(), digests, bytes: 0 }
    }
}

fn start_digest<D: DynDigest + Default + 'static>(header: &str) -> Box<dyn DynDigest> {
    let mut digest = D::default();
    digest.update(header.as_bytes());
    Box::new(digest)
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.algorithm.serialize(&mut *f)?;
        write!(f, ":{}", self.value)
    }
}

impl TryFrom<String> for Checksum {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let (name, value) = text.split_once(':').unwrap_or_default();
        let algorithm =
            serde_json::from_value(name.into()).map_err(|_| failure!("unknown kind of checksum: {text}"))?;
        Ok(Checksum { algorithm, value: value.into() })
    }
}

/// Computes the checksum of what is written to it.
pub(super) struct Hasher {
    expected: Checksum,
    /// One for each way in which the expected value may have been computed.
    digests: Vec<Box<dyn DynDigest>>,
    bytes: u64,
}

impl Hasher {
    /// The expected checksum if the content has it, and otherwise another.
    pub fn finish(self) -> Checksum {
        let values = self.digests.into_iter().map(|digest| hex::encode(digest.finalize()));
        match values.min_by_key(|value| *value != self.expected.value) {
            Some(value) => Checksum { algorithm: self.expected.algorithm, value },
            None => Checksum::size_only(self.bytes),
        }
    }
}

impl Write for Hasher {
    fn write(&mut self, block: &[u8]) -> io::Result<usize> {
        for digest in &mut self.digests {
            digest.update(block);
        }
        self.bytes += block.len() as u64;
        Ok(block.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `sha256sum`, `md5sum`, `git hash-object` and `wc -c` print for the content `abc`. The last value is from
    /// `git hash-object` in a SHA-256 repository.
    const CHECKSUMS_OF_ABC: [&str; 6] = [
        "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        "md5:900150983cd24fb0d6963f7d28e17f72",
        "git:f2ba8f84ab5c1bce84a7b441cb1959cfc7093b7f",
        "bytes:3",
        "etag-sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        "etag-sha256:c1cf6e465077930e88dc5136641d402f72a229ddd996f627d60e9639eaba35a6",
    ];

    #[test]
    fn each_algorithm_accepts_only_the_right_file() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("right"), "abc").unwrap();
        std::fs::write(folder.path().join("wrong"), "abcd").unwrap();
        for text in CHECKSUMS_OF_ABC {
            let checksum = Checksum::try_from(text.to_owned()).unwrap();
            assert_eq!(checksum.to_string(), text);
            let matches = ["right", "wrong", "missing"].map(|name| checksum.matches_file(&folder.path().join(name)));
            assert_eq!(matches, [Ok(true), Ok(false), Ok(false)], "{text}");
        }
    }

    #[test]
    fn only_an_etag_that_is_a_hash_gives_a_checksum() {
        let weak = Checksum::from_etag(r#"W/"f2ba8f84ab5c1bce84a7b441cb1959cfc7093b7f""#);
        assert_eq!(weak.unwrap().to_string(), CHECKSUMS_OF_ABC[2]);
        assert_eq!(Checksum::from_etag(r#""900150983cd24fb0d6963f7d28e17f72-6""#), None);
    }
}
