//! Splits text into tokens. Letters become lower case and punctuation is split off. Emoticons, contractions and
//! numbers are kept whole.
//!
//! ```
//! let tokens = sentsh_data::Tokenizer::default().tokens("@ann I don't like 3.5 stars... :-(");
//! assert_eq!(tokens, ["@user", "i", "don't", "like", "3.5", "stars", "...", ":-("]);
//! ```

mod normalise;
mod scan;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use scan::{TokenKind, is_word, scan};
pub use scan::{is_clitic, is_written_without_spaces};
use schemars::JsonSchema;
use sentsh_runtime::{Error, Options, Result, ensure, failure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The token for every @mention.
pub const MENTION: &str = "@user";
/// The token for every URL.
pub const URL: &str = "<url>";

/// How text is split into tokens.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tokenizer {
    /// Pairs of a regular expression and its replacement, applied in order to the raw text. `$1` is the first group.
    #[schemars(with = "Vec<(String, String)>")]
    pub replace: Vec<Replacement>,
    /// Whether letters become lower case.
    pub lowercase: bool,
    /// Whether every @mention becomes `@user`.
    pub mentions: bool,
    /// Whether every URL becomes `<url>`.
    pub urls: bool,
    /// Whether punctuation is split from words. If false, the text is only split at spaces.
    pub punctuation: bool,
    /// The version of the built-in rules. A saved classifier keeps the version that it was trained with.
    #[schemars(with = "u32")]
    pub version: RulesVersion,
}

impl Default for Tokenizer {
    fn default() -> Self {
        Tokenizer {
            replace: Vec::new(),
            lowercase: true,
            mentions: true,
            urls: true,
            punctuation: true,
            version: RulesVersion::default(),
        }
    }
}

impl Options for Tokenizer {}

impl Tokenizer {
    /// The tokens of `text`.
    pub fn tokens(&self, text: &str) -> Vec<String> {
        let mut tokens = Vec::new();
        self.each(text, |token| tokens.push(token.to_owned()));
        tokens
    }

    /// Calls `emit` with each word of `text`. Emoticons and emoji count as words. Punctuation, mentions and URLs do not.
    pub(crate) fn each_word(&self, text: &str, mut emit: impl FnMut(&str)) {
        self.each(text, |token| {
            if token != MENTION && token != URL && is_word(token) {
                emit(token);
            }
        });
    }

    /// Whether `test` is true for some word of `text`.
    #[doc(hidden)]
    pub fn any_word(&self, text: &str, test: impl Fn(&str) -> bool) -> bool {
        let has_match = |part: &str| {
            let mut found = false;
            self.each_word(part, |word| found |= test(word));
            found
        };
        // The first word usually matches, so the rest is not tokenised. A replacement may need the whole text, though.
        if self.replace.is_empty() { text.split(' ').any(has_match) } else { has_match(text) }
    }

    /// Calls `emit` with each token of `text`.
    #[inline]
    pub fn each(&self, text: &str, mut emit: impl FnMut(&str)) {
        let text = self.normalise(text);
        if !self.punctuation {
            for word in text.split_whitespace() {
                emit(word);
            }
            return;
        }
        scan(&text, self.version, |span, kind| match kind {
            TokenKind::Mention if self.mentions => emit(MENTION),
            TokenKind::Url if self.urls => emit(URL),
            TokenKind::EscapedBracket(bracket) => emit(bracket),
            _ => emit(&text[span]),
        });
    }
}

/// The byte range of each token in `text`, which is not normalised first.
pub fn spans(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    scan(text, RulesVersion::default(), |span, _| spans.push(span));
    spans
}

/// A version of the built-in rules. Any change to the tokens of a text needs a new version, because a saved classifier
/// must split text exactly as it did in training.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u64", into = "u64")]
pub enum RulesVersion {
    /// Decodes five HTML entities, removes three invisible characters, and finds a mention after every `@`.
    V1 = 1,
    /// Decodes all HTML entities, removes all invisible characters, turns `İ` into `i`, and finds no mention in
    /// `a@b.com`.
    #[default]
    V2 = 2,
}

impl TryFrom<u64> for RulesVersion {
    type Error = Error;

    fn try_from(number: u64) -> Result<Self> {
        match number {
            1 => Ok(RulesVersion::V1),
            2 => Ok(RulesVersion::V2),
            _ => Err(failure!("this release of sentsh has the tokenizer versions 1 and 2, but not {number}")),
        }
    }
}

impl From<RulesVersion> for u64 {
    fn from(version: RulesVersion) -> u64 {
        version as u64
    }
}

/// Sets version 1 on every tokenizer in the JSON of a saved classifier that has no version.
///
/// This cannot be a serde default, because a missing version in a user's options means the latest version.
pub fn add_missing_versions(saved: &mut Value) {
    match saved {
        Value::Array(items) => {
            for item in items {
                add_missing_versions(item);
            }
        }
        Value::Object(fields) => {
            if let Some(Value::Object(tokenizer)) = fields.get_mut("tokenizer") {
                tokenizer.entry("version").or_insert(u64::from(RulesVersion::V1).into());
            }
            for field in fields.values_mut() {
                add_missing_versions(field);
            }
        }
        _ => {}
    }
}

/// A regular expression and the text that replaces its matches.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "(String, String)", into = "(String, String)")]
pub struct Replacement {
    pattern: Regex,
    text: String,
}

impl TryFrom<(String, String)> for Replacement {
    type Error = Error;

    fn try_from((pattern, text): (String, String)) -> Result<Self> {
        let pattern = Regex::new(&pattern).map_err(|error| failure!("{error}"))?;
        check_groups(&pattern, &text)?;
        Ok(Replacement { pattern, text })
    }
}

impl From<Replacement> for (String, String) {
    fn from(replacement: Replacement) -> Self {
        (replacement.pattern.as_str().into(), replacement.text)
    }
}

impl PartialEq for Replacement {
    fn eq(&self, other: &Self) -> bool {
        self.pattern.as_str() == other.pattern.as_str() && self.text == other.text
    }
}

/// Fails if `replacement` names a group that `pattern` does not have. The regex crate would silently insert nothing.
pub fn check_groups(pattern: &Regex, replacement: &str) -> Result<()> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:\$|\{([^}]+)\}|([0-9A-Za-z_]+))").expect("the pattern is valid"));
    for reference in REFERENCE.captures_iter(replacement) {
        // `$$` is a dollar sign, and names no group.
        let Some(name) = reference.get(1).or(reference.get(2)) else { continue };
        let name = name.as_str();
        let is_group_number = name.parse::<usize>().is_ok_and(|number| number < pattern.captures_len());
        let is_group_name = pattern.capture_names().any(|known| known == Some(name));
        ensure!(
            is_group_number || is_group_name,
            "the pattern has no group `{name}`. Before a letter or _, write ${{1}} for the first group; \
             $$ is a dollar sign"
        );
    }
    Ok(())
}
