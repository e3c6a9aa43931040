//! The second step of tokenization: finds where each token starts and ends. All lengths are in bytes.

use std::ops::Range;

use icu_properties::CodePointSetData;
use icu_properties::props::ExtendedPictographic;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

use super::RulesVersion;
use super::normalise::ZERO_WIDTH_NON_JOINER;

#[derive(Clone, Copy)]
pub(super) enum TokenKind {
    Plain,
    Mention,
    Url,
    /// A bracket in the notation of treebanks, such as `-LRB-` for `(`.
    EscapedBracket(&'static str),
}

/// Calls `emit` with the byte range and the kind of each token of `text`.
#[inline]
pub(super) fn scan(text: &str, version: RulesVersion, mut emit: impl FnMut(Range<usize>, TokenKind)) {
    let bytes = text.as_bytes();
    let mut start = 0;
    while start < bytes.len() {
        // The most common case: ASCII letters and digits, followed by a space.
        let end = start + ascii_alphanumeric_length(&bytes[start..]);
        if bytes.get(end).is_none_or(|&byte| byte == b' ') {
            if end > start {
                emit(start..end, TokenKind::Plain);
            }
            start = end + 1;
            continue;
        }
        let first = text[start..].chars().next().expect("`start` is inside the text");
        if first.is_whitespace() || first.is_control() {
            start += first.len_utf8();
            continue;
        }
        let (length, kind) = if first == '@' && version != RulesVersion::V1 && !mention_can_follow(&text[..start]) {
            (1, TokenKind::Plain)
        } else {
            first_token(&text[start..], first)
        };
        emit(start..start + length, kind);
        start += length;
    }
}

/// Whether an `@` after `before` can start a mention. Directly after a word it cannot, as in `a@b.com` or `cr@p`. The
/// exceptions are `RT@ann` and `@ann@bob`.
fn mention_can_follow(before: &str) -> bool {
    let before_word = before.trim_end_matches(is_word_character);
    let word = &before[before_word.len()..];
    word.is_empty() || word.eq_ignore_ascii_case("rt") || before_word.ends_with('@')
}

/// The length of the run of ASCII letters and digits at the start of `bytes`.
///
/// Eight bytes are tested at once. A branch on each byte would be mispredicted at the end of every word.
#[inline]
pub(super) fn ascii_alphanumeric_length(bytes: &[u8]) -> usize {
    /// Multiplying a byte by this repeats it eight times.
    const REPEAT: u64 = u64::MAX / 255;
    // The top bit of each byte of the result says whether that byte of `chunk` is in `low..=high`.
    let in_range = |chunk: u64, low: u8, high: u8| {
        (chunk + REPEAT * u64::from(128 - low)) & !(chunk + REPEAT * u64::from(127 - high))
    };
    let (chunks, rest) = bytes.as_chunks::<8>();
    for (index, chunk) in chunks.iter().map(|&chunk| u64::from_le_bytes(chunk)).enumerate() {
        let low_bits = chunk & (REPEAT * 127);
        let letters = in_range(low_bits | (REPEAT * 32), b'a', b'z');
        let digits = in_range(low_bits, b'0', b'9');
        let others = (chunk | !(letters | digits)) & (REPEAT * 128);
        if others != 0 {
            return 8 * index + others.trailing_zeros() as usize / 8;
        }
    }
    8 * chunks.len() + rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count()
}

/// The length and kind of the token at the start of `text`, whose first character is `first`.
#[inline]
fn first_token(text: &str, first: char) -> (usize, TokenKind) {
    let starts_with = |prefix: &str| text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    match first {
        'h' | 'H' | 'w' | 'W' if starts_with("http://") || starts_with("https://") || starts_with("www.") => {
            let end = text.find(|c: char| c.is_whitespace() || is_written_without_spaces(c));
            (end.unwrap_or(text.len()), TokenKind::Url)
        }
        _ if is_word_character(first) => (word_length(text), TokenKind::Plain),
        '@' if word_characters_length(&text[1..]) > 0 => (1 + word_characters_length(&text[1..]), TokenKind::Mention),
        '-' if starts_with("-lrb-") => (5, TokenKind::EscapedBracket("(")),
        '-' if starts_with("-rrb-") => (5, TokenKind::EscapedBracket(")")),
        '\'' => {
            let end = 1 + word_characters_length(&text[1..]);
            let length = if is_clitic(&text[..end]) { end } else { 1 };
            (length, TokenKind::Plain)
        }
        _ => (emoticon_length(text).unwrap_or_else(|| symbol_length(text)), TokenKind::Plain),
    }
}

/// Whether a token can carry sentiment: it has a letter or a digit, or it is an emoticon or an emoji.
pub(super) fn is_word(token: &str) -> bool {
    let is_emoji = |c: char| CodePointSetData::new::<ExtendedPictographic>().contains(c);
    token.contains(char::is_alphanumeric) || emoticon_length(token).is_some() || token.contains(is_emoji)
}

/// Whether `text` is the second half of a contraction, such as `'ll`.
pub fn is_clitic(text: &str) -> bool {
    ["n't", "'s", "'re", "'ve", "'ll", "'d", "'m"].iter().any(|clitic| text.eq_ignore_ascii_case(clitic))
}

/// Whether `c` is from a script that has no spaces between words. Each such character is a token.
pub fn is_written_without_spaces(c: char) -> bool {
    let thai_lao_burmese_khmer = matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}');
    let chinese_japanese = matches!(c, '\u{3000}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}');
    thai_lao_burmese_khmer || chinese_japanese
}

#[inline]
fn is_word_character(c: char) -> bool {
    if c.is_ascii() {
        c.is_ascii_alphanumeric() || c == '_'
    } else {
        !is_written_without_spaces(c) && (c.is_alphanumeric() || is_combining_mark(c) || c == ZERO_WIDTH_NON_JOINER)
    }
}

/// The length of the run of word characters at the start of `text`.
#[inline]
fn word_characters_length(text: &str) -> usize {
    let ascii = ascii_alphanumeric_length(text.as_bytes());
    ascii + text[ascii..].find(|c| !is_word_character(c)).unwrap_or(text.len() - ascii)
}

/// The length of the word at the start of `text`. A word may contain apostrophes and hyphens. Between digits it may
/// also contain points, commas and colons.
#[inline]
fn word_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut end = word_characters_length(text);
    loop {
        let may_continue = match bytes.get(end) {
            Some(b'\'' | b'-') => true,
            Some(b'.' | b',' | b':') => {
                bytes[end - 1].is_ascii_digit() && bytes.get(end + 1).is_some_and(u8::is_ascii_digit)
            }
            _ => false,
        };
        let next_part = if may_continue { word_characters_length(&text[end + 1..]) } else { 0 };
        if next_part == 0 {
            return end;
        }
        end += 1 + next_part;
    }
}

/// The length of the emoticon at the start of `text`, if there is one.
fn emoticon_length(text: &str) -> Option<usize> {
    const MOUTHS: &[u8] = b"()[]dDpP/|*oO";
    let length = match text.as_bytes() {
        [b':' | b';' | b'=', b'-' | b'\'', mouth, ..] if MOUTHS.contains(mouth) => 3,
        [b':' | b';' | b'=', mouth, ..] if MOUTHS.contains(mouth) => 2,
        [b'<', b'3', ..] => 2,
        [b'<', b'/', b'3', ..] | [b'^', b'_', b'^', ..] | [b'-', b'_', b'-', ..] => 3,
        _ => return None,
    };
    // `:d` is not an emoticon in `see:done`, but `:)` is one in `:)thanks`.
    let ends_with_bracket = matches!(text.as_bytes()[length - 1], b'(' | b')');
    (ends_with_bracket || !text[length..].starts_with(is_word_character)).then_some(length)
}

/// The length of the run of sentence punctuation at the start of `text`. If there is none, the length of the first
/// grapheme cluster, because an emoji may have several code points.
fn symbol_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_punctuation =
        |index: &usize| b".?!,:;".contains(&bytes[*index]) && emoticon_length(&text[*index..]).is_none();
    match (0..text.len()).take_while(is_punctuation).count() {
        0 if bytes[..text.len().min(2)].is_ascii() => 1,
        0 => text.graphemes(true).next().map_or(text.len(), |first| first.trim_end().len()),
        run => run,
    }
}
