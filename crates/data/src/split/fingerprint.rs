//! The hash that duplicate texts share.

use xxhash_rust::xxh3::xxh3_64;

use crate::tokenizer::{MENTION, Tokenizer, is_clitic};

/// A hash of a text's tokens under the default tokenizer, without a leading `RT @name:`.
///
/// Classifiers and vector files store these hashes, so the hash of a text must stay the same in later releases.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fingerprint(pub(crate) u64);

impl Fingerprint {
    /// The fingerprint of one text.
    pub fn of(text: &str) -> Fingerprint {
        Normalizer::default().read(text, |_| ())
    }
}

/// How much of a leading `RT @name:` has been read.
#[derive(Clone, Copy)]
enum Prefix {
    Nothing,
    Rt,
    Mention,
    /// The text itself has begun.
    Finished,
}

/// Tokenises one text after another, and reuses its buffer.
#[derive(Default)]
pub(super) struct Normalizer {
    tokenizer: Tokenizer,
    /// The tokens of the current text, each after a space.
    joined: String,
}

impl Normalizer {
    /// Calls `visit` with each token that follows the retweet prefix, and returns the fingerprint of the text.
    pub fn read(&mut self, text: &str, mut visit: impl FnMut(&str)) -> Fingerprint {
        let joined = &mut self.joined;
        joined.clear();
        let mut add = |token: &str| {
            // Treebanks write `do n't` for `don't`.
            if !(token.starts_with(['\'', 'n']) && is_clitic(token)) {
                joined.push(' ');
            }
            joined.push_str(token);
            visit(token);
        };
        let mut prefix = Prefix::Nothing;
        self.tokenizer.each(text, |token| {
            prefix = match (prefix, token) {
                (Prefix::Nothing | Prefix::Mention, "rt") => Prefix::Rt,
                (Prefix::Rt, MENTION) => Prefix::Mention,
                (Prefix::Mention, ":") => Prefix::Nothing,
                (Prefix::Rt, _) => {
                    add("rt");
                    add(token);
                    Prefix::Finished
                }
                _ => {
                    add(token);
                    Prefix::Finished
                }
            };
        });
        if matches!(prefix, Prefix::Rt) {
            add("rt");
        }
        Fingerprint(xxh3_64(self.joined.as_bytes()))
    }
}
