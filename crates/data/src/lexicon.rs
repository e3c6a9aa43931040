//! A lexicon of related words, for retrofitting. Each line of its file has a word and then its neighbours, such as
//! synonyms, separated by spaces.

use std::sync::Arc;

use sentsh_io::catalog::{self, Kind, Location};
use sentsh_io::input::Input;
use sentsh_runtime::{Digest, Result, ensure, text};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::corpus::Source;
use crate::vocabulary::Vocabulary;

/// Words and their neighbours.
#[derive(Debug, Clone)]
pub struct Lexicon {
    /// Its name in reports.
    pub name: String,
    words: Arc<Vocabulary>,
    /// For each word, the ids of its neighbours.
    neighbours: Arc<Vec<Vec<u32>>>,
}

impl Lexicon {
    /// Reads a lexicon by its name or path.
    pub fn load(name: &str) -> Result<Lexicon> {
        let content = match catalog::locate(name, Kind::Lexicon)? {
            Location::Embedded(content) => content.to_owned(),
            Location::Disk(path) => Input::only_under(&path)?.read_to_string(None)?,
        };
        // Some editors save an accent as a separate code point. In tokens, it is combined with its letter.
        let content = if is_nfc(&content) { content } else { content.nfc().collect() };
        ensure!(
            !crate::word_scores::fits(&content),
            "{name} gives each word a score, but lexicon(..) reads lists of related words. To use the scores as \
             features, write word_scores({name:?})"
        );
        let lexicon = Lexicon::new(name, content.split(['\n', '\r']).map(str::split_whitespace));
        ensure!(!lexicon.is_empty(), "{name}: no line has a word followed by its neighbours, separated by spaces");
        Ok(lexicon)
    }

    /// A lexicon from entries that each hold a word, then its neighbours. Entries for the same word merge.
    pub fn new<'a>(name: &str, entries: impl IntoIterator<Item = impl IntoIterator<Item = &'a str>>) -> Lexicon {
        let mut words = Vocabulary::default();
        let mut neighbours: Vec<Vec<u32>> = Vec::new();
        for entry in entries {
            let ids: Vec<u32> = entry.into_iter().map(|word| words.intern(word)).collect();
            neighbours.resize(words.len(), Vec::new());
            if let [word, others @ ..] = &ids[..] {
                neighbours[*word as usize].extend(others);
            }
        }
        for list in &mut neighbours {
            list.sort_unstable();
            list.dedup();
        }
        Lexicon { name: name.into(), words: words.into(), neighbours: neighbours.into() }
    }

    /// The number of words that have neighbours.
    pub fn len(&self) -> usize {
        self.neighbours.iter().filter(|list| !list.is_empty()).count()
    }

    /// Whether no word has a neighbour.
    pub fn is_empty(&self) -> bool {
        self.neighbours.iter().all(Vec::is_empty)
    }

    /// The neighbours of `word`.
    pub fn neighbours(&self, word: &str) -> Vec<&str> {
        let list = self.words.find(word).map_or(&[][..], |id| &self.neighbours[id as usize]);
        list.iter().map(|&id| &*self.words[id as usize]).collect()
    }

    /// Describes this lexicon for the provenance of retrofitted vectors.
    pub fn as_source(&self) -> Source {
        let hash = Digest::of(&(&self.words[..], &self.neighbours));
        Source { name: self.name.clone(), size: text::counted(self.len(), "word"), hash }
    }

    /// The vocabulary, and for each of its words the ids of its neighbours.
    pub fn graph(&self) -> (&Vocabulary, &[Vec<u32>]) {
        (&self.words, &self.neighbours)
    }
}

impl std::fmt::Display for Lexicon {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Lexicon {}: {}", self.name, text::counted(self.len(), "word"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accents_are_composed_as_in_tokens() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "ge\u{301}nial re\u{301}ussi").unwrap();
        assert_eq!(Lexicon::load(file.path().to_str().unwrap()).unwrap().neighbours("génial"), ["réussi"]);
    }

    #[test]
    fn entries_for_the_same_word_are_merged() {
        let lexicon = Lexicon::new("test", "good fine\n\nbad poor\ngood nice fine".lines().map(str::split_whitespace));
        assert_eq!((lexicon.len(), lexicon.neighbours("good")), (2, vec!["fine", "nice"]));
        assert!(lexicon.neighbours("fine").is_empty());
    }
}
