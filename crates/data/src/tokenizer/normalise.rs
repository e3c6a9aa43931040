//! The first step of tokenization: texts that look the same get the same characters.

use std::borrow::Cow;
use std::sync::LazyLock;

use icu_properties::props::{DefaultIgnorableCodePoint, EmojiModifier, ExtendedPictographic, Script};
use icu_properties::{CodePointMapData, CodePointSetData};
use regex::Regex;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

use super::{RulesVersion, Tokenizer};

pub(super) const ZERO_WIDTH_NON_JOINER: char = '\u{200c}';
const ZERO_WIDTH_JOINER: char = '\u{200d}';

impl Tokenizer {
    /// Applies the user's replacements, decodes HTML entities, normalises Unicode and changes the case, in that order.
    pub(super) fn normalise(&self, text: &str) -> String {
        let mut text = Cow::Borrowed(text);
        for replacement in &self.replace {
            text = replacement.pattern.replace_all(&text, &replacement.text).into_owned().into();
        }
        if memchr::memchr(b'&', text.as_bytes()).is_some() {
            text = match self.version {
                RulesVersion::V1 => decode_five_entities(&text).into(),
                RulesVersion::V2 => decode_entities(&text).into(),
            };
        }
        let mut text = if text.is_ascii() { text.into_owned() } else { self.normalise_unicode(&text) };
        if self.lowercase {
            text.make_ascii_lowercase();
        }
        text
    }

    /// Normalises each run of non-ASCII characters. Unicode lookups are slow, so the ASCII between runs is only copied.
    fn normalise_unicode(&self, text: &str) -> String {
        let mut output = String::with_capacity(text.len());
        let mut rest = text;
        loop {
            let ascii_length = encoding_rs::Encoding::ascii_valid_up_to(rest.as_bytes());
            if ascii_length == rest.len() {
                output.push_str(rest);
                return output;
            }
            // The run includes the ASCII character before it, which an accent may combine with.
            let start = ascii_length.saturating_sub(1);
            let end = rest[ascii_length..].find(|c: char| c.is_ascii()).map_or(rest.len(), |run| ascii_length + run);
            output.push_str(&rest[..start]);
            self.append_normalised(&rest[start..end], &mut output);
            rest = &rest[end..];
        }
    }

    /// Appends `run` to `output` without invisible characters, with straight apostrophes, in NFKC and in lower case.
    fn append_normalised(&self, run: &str, output: &mut String) {
        let start = output.len();
        for (index, character) in run.char_indices() {
            match character {
                '’' | '‘' | '´' => output.push('\''),
                '\u{a0}' => output.push(' '),
                _ if self.removes(character, output, &run[index + character.len_utf8()..]) => {}
                _ => output.push(character),
            }
        }
        if output[start..].is_ascii() {
            return;
        }
        if is_nfkc_quick(output[start..].chars()) != IsNormalized::Yes {
            let composed: String = output[start..].nfkc().collect();
            output.truncate(start);
            output.push_str(&composed);
        }
        if self.lowercase {
            let mut lowercase = output[start..].to_lowercase();
            // Unicode turns the Turkish `İ` into `i` followed by a combining dot, which looks like `i` alone.
            if self.version != RulesVersion::V1 && lowercase.contains('\u{307}') {
                lowercase = lowercase.replace("i\u{307}", "i");
            }
            output.truncate(start);
            output.push_str(&lowercase);
        }
    }

    /// Whether `character` is invisible and is removed, given the text before it and after it.
    #[inline]
    fn removes(&self, character: char, before: &str, after: &str) -> bool {
        match self.version {
            RulesVersion::V1 => matches!(character, '\u{feff}' | '\u{200b}' | '\u{ad}'),
            RulesVersion::V2 => {
                !character.is_ascii()
                    && CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(character)
                    && !changes_meaning(character, before.chars().next_back(), after.chars().next())
            }
        }
    }
}

/// Whether an invisible character is part of the spelling of a word or an emoji, given its neighbours.
fn changes_meaning(invisible: char, previous: Option<char>, next: Option<char>) -> bool {
    let is_emoji = |c: char| CodePointSetData::new::<ExtendedPictographic>().contains(c);
    let is_skin_tone = |c: char| CodePointSetData::new::<EmojiModifier>().contains(c);
    let is_arabic_script = |c: char| CodePointMapData::<Script>::new().get(c) == Script::Arabic;
    let is_tag = |c: char| matches!(c, '\u{e0020}'..='\u{e007f}');
    match invisible {
        // It joins several emoji into one, such as a family.
        ZERO_WIDTH_JOINER => previous.is_some_and(|c| is_emoji(c) || is_skin_tone(c)) && next.is_some_and(is_emoji),
        // Persian has it between a stem and its affixes, and so do pretrained word vectors for Persian.
        ZERO_WIDTH_NON_JOINER => previous.is_some_and(is_arabic_script) && next.is_some_and(is_arabic_script),
        // The flags of England, Scotland and Wales are a black flag followed by tag characters.
        _ => is_tag(invisible) && previous.is_some_and(|c| c == '🏴' || is_tag(c)),
    }
}

/// Decodes every named or numeric HTML entity that ends with a semicolon.
///
/// Browsers also decode some entities with no semicolon. That would lose the negation in `cheap&not good`.
fn decode_entities(text: &str) -> String {
    static ENTITY: LazyLock<Regex> = LazyLock::new(|| Regex::new("&#?[0-9A-Za-z]+;").expect("the pattern is valid"));
    let mut decoded = String::with_capacity(text.len());
    let mut copied = 0;
    for entity in ENTITY.find_iter(text) {
        decoded.push_str(&text[copied..entity.start()]);
        // The rules for attributes never decode only the start of a name, such as `&not` in `&nothing;`.
        decoded.push_str(&htmlize::unescape_attribute(entity.as_str()));
        copied = entity.end();
    }
    decoded.push_str(&text[copied..]);
    decoded
}

/// Decodes the entities of version 1.
fn decode_five_entities(text: &str) -> String {
    let mut text = text.to_owned();
    for (entity, character) in [("&quot;", "\""), ("&#39;", "'"), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")] {
        if text.contains(entity) {
            text = text.replace(entity, character);
        }
    }
    text
}
