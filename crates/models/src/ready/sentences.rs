//! The labelled sentences that ship with sentsh.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use sentsh_data::{Row, Split};

use super::language::Language;

/// The English sentences, and in the subdirectory `languages` the others.
static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../data/ready/sentences");

/// The labels of the sentences, in order.
pub const LABELS: [&str; 3] = ["negative", "neutral", "positive"];

pub static ENGLISH_SENTENCES: LazyLock<Split> = LazyLock::new(|| read_sentences(&FILES));

/// The English sentences, and then those in other languages.
pub static ALL_SENTENCES: LazyLock<Split> =
    LazyLock::new(|| FILES.dirs().fold(ENGLISH_SENTENCES.clone(), |all, other| all.concat(&read_sentences(other))));

/// The sentences that the model for `language` is fitted to.
pub fn get_sentences(language: Language) -> &'static Split {
    if language == Language::English { &ENGLISH_SENTENCES } else { &ALL_SENTENCES }
}

fn read_sentences(directory: &Dir) -> Split {
    let lines = directory.files().flat_map(|file| file.contents_utf8().expect("the files are UTF-8").lines().skip(1));
    let rows = lines.enumerate().map(|(index, line)| {
        let (text, label) = line.split_once('\t').expect("each line has a text and a label");
        Row::new(index, text, label.into())
    });
    rows.collect()
}

#[cfg(test)]
mod tests {
    use foldhash::HashSet;
    use sentsh_labels::label;

    use super::*;

    #[test]
    fn the_sentences_are_distinct_and_have_three_labels() {
        assert_eq!(label::ordered(ALL_SENTENCES.iter()), LABELS);
        assert!(ENGLISH_SENTENCES.len() > 3000 && ALL_SENTENCES.len() > ENGLISH_SENTENCES.len());
        assert_eq!(HashSet::from_iter(ALL_SENTENCES.texts()).len(), ALL_SENTENCES.len());
    }
}
