//! What the paths in a folder or a zip archive say: each file's split and label, and which files are not data.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::percent_decode_str;
use sentsh_io::input::{Input, extension};
use sentsh_io::names::{self, LabelRank, among};
use sentsh_labels::label;
use sentsh_runtime::{Result, bail};

const TABLE_EXTENSIONS: &str = "csv tsv tab psv json jsonl ndjson parquet xlsx xlsm xlsb xls ods";
const NON_DATA_EXTENSIONS: &str = "md rst pdf doc docx htm html xml tex py ipynb r sh pl rhai yml yaml toml cfg ini log lock \
    png jpg jpeg gif svg arrow feat vocab vec model pkl npy bin bib bak";
const NON_DATA_NAMES: &str = "notes note info about description sources vocab vocabulary stopwords classes \
    metadata state datasetinfo datasetinfos datasetdict samplesubmission requirements";
const TEXT_FILES: &str = "text texts sentences reviews tweets x data inputs txt csv tsv";
const LABEL_FILES: &str = "label labels y targets";
/// Words that change the meaning of a label, and so are never removed from it.
const MODIFIERS: &str = "not non no never anti very less more mostly somewhat slightly strongly weakly true false";

/// A file in a folder or a zip archive.
pub struct Member {
    /// The file.
    pub input: Input,
    /// Its path below the folder that holds all the files.
    pub path: String,
    /// The split that its path names.
    pub split: Option<usize>,
    /// The name of the nearest folder above it that could be a label.
    pub folder: Option<String>,
    /// The columns that its Hive-style folders, such as `label=neg`, add to its rows: each name with its value.
    pub partitions: Vec<(String, String)>,
    name: String,
}

impl Member {
    /// A member for each of `inputs`, in the same order.
    pub fn all(inputs: Vec<Input>) -> Vec<Member> {
        let folders: Vec<Vec<String>> = inputs.iter().map(parent_folders).collect();
        let Some(first) = folders.first() else { return Vec::new() };
        let is_shared = |depth: &usize| folders.iter().all(|own| own.get(*depth) == first.get(*depth));
        let shared = (0..first.len()).take_while(is_shared).count();
        inputs.into_iter().zip(&folders).map(|(input, own)| Member::new(input, &own[shared..])).collect()
    }

    fn new(input: Input, folders: &[String]) -> Member {
        let name = input.name();
        let split = folders.iter().chain([&name]).find_map(|part| names::split_of(part));
        let mut folder = None;
        let mut partitions = Vec::new();
        for part in folders.iter().filter(|part| names::split_of(part).is_none()) {
            let Some((key, value)) = part.split_once('=').filter(|(key, _)| key.ends_with(char::is_alphanumeric))
            else {
                folder = Some(part.clone());
                continue;
            };
            let value = percent_decode_str(value).decode_utf8_lossy().replace("__HIVE_DEFAULT_PARTITION__", "");
            if names::label_rank(key) > LabelRank::None || label::strength(&value).is_some() {
                folder = Some(value.clone());
            }
            partitions.push((key.to_owned(), value));
        }
        let path = [folders, std::slice::from_ref(&name)].concat().join("/");
        Member { input, path, split, folder, partitions, name }
    }

    /// The extension of its name, in lower case.
    pub fn extension(&self) -> String {
        extension(Path::new(&self.name))
    }

    /// Its name without the extension of a file format. The extension of `reviews.pos` is not one.
    fn stem(&self) -> &str {
        match self.name.rsplit_once('.') {
            Some((stem, _)) if self.is_table() || self.extension() == "txt" => stem,
            _ => &self.name,
        }
    }

    /// Whether its extension is that of a table.
    pub fn is_table(&self) -> bool {
        among(TABLE_EXTENSIONS, &self.extension())
    }

    /// Whether it is code, a picture, a description or another file that is not data.
    pub fn is_not_data(&self) -> bool {
        among(NON_DATA_EXTENSIONS, &self.extension())
            || among("_SUCCESS _metadata _common_metadata", &self.name)
            || (self.folder.is_none() && among(NON_DATA_NAMES, &names::words(self.stem()).concat()))
    }

    /// Whether it gives the names of numbered labels.
    pub fn is_mapping(&self) -> bool {
        !self.is_table() && among("mapping labelmap labelmapping", &names::words(self.stem()).concat())
    }

    /// Whether its name, such as `part-00001`, only numbers the pieces of a larger file.
    fn is_shard(&self) -> bool {
        matches!(&names::words(self.stem())[..], [first, number, ..]
            if among("part shard chunk", first) && number.parse::<usize>().is_ok())
    }

    /// Whether it could be one text in the folder of its label. `pos/train.txt` is a list of texts.
    pub fn could_be_document(&self) -> bool {
        let is_named_for_split = names::words(self.stem()).len() == 1 && names::split_of(self.stem()).is_some();
        self.folder.is_some() && !self.is_table() && !is_named_for_split && !self.is_shard()
    }

    /// Whether its name is a sentiment, such as `pos` or `not_good`.
    pub fn is_named_for_sentiment(&self) -> bool {
        is_sentiment(&self.label_words().join(" "))
    }

    /// Whether its name says that it holds only labels.
    pub fn holds_labels(&self) -> bool {
        names::has_word(&self.name, LABEL_FILES)
    }

    /// The words that a file of texts and the file of their labels share: `val` for `val_text.txt`.
    pub fn pairing_key(&self) -> Vec<String> {
        let mut words = names::words(&self.path);
        words.retain(|word| !among(TEXT_FILES, word) && !among(LABEL_FILES, word));
        words
    }

    /// The words of its name, other than a split. Signs and decimal points stay, as in `A+`, `-1` and `1.10`.
    fn label_words(&self) -> Vec<String> {
        if self.is_shard() || !self.partitions.is_empty() {
            return Vec::new();
        }
        let mut spaced = String::new();
        let mut characters = self.stem().chars().peekable();
        while let Some(c) = characters.next() {
            let separates = match (spaced.chars().next_back(), c, characters.peek()) {
                (_, '_', _) => true,
                (Some(before), '-' | '.', Some(after)) => {
                    before != ' ' && after.is_alphanumeric() && !(before.is_numeric() && after.is_numeric())
                }
                _ => false,
            };
            spaced.push(if separates { ' ' } else { c });
        }
        let mut words = Vec::new();
        for piece in spaced.split_whitespace() {
            if piece.chars().all(char::is_alphanumeric) {
                words.extend(names::words(piece));
            } else {
                words.push(piece.to_lowercase());
            }
        }
        words.retain(|word| names::split_of(word).is_none());
        words
    }
}

fn parent_folders(input: &Input) -> Vec<String> {
    let path = input.path.join(input.member.as_deref().unwrap_or_default());
    path.parent().into_iter().flatten().map(|part| part.to_string_lossy().into_owned()).collect()
}

/// Whether a name is a sentiment word, with or without modifiers: `pos`, `very negative` or `not good`.
pub fn is_sentiment(name: &str) -> bool {
    let mut words = names::words(name);
    words.retain(|word| !among(MODIFIERS, word));
    label::strength(&words.concat()).is_some()
}

/// The label that each member's path gives it, which may be empty: its name without the words that all names share,
/// or else the name of its folder.
pub fn labels(members: &[&Member]) -> Vec<String> {
    let mut words: Vec<Vec<String>> = members.iter().map(|member| member.label_words()).collect();
    let mut shared = words.first().cloned().unwrap_or_default();
    shared.retain(|word| words.iter().all(|own| own.contains(word)) && !among(MODIFIERS, word));
    // In `spam` and `not_spam`, the shared word is the label. In `all` and `all`, there is none.
    let is_informative = |word: &String| !shared.contains(word) && !among(MODIFIERS, word);
    if words.iter().all(|own| own.iter().any(is_informative)) || words.iter().all(|own| *own == words[0]) {
        for own in &mut words {
            own.retain(|word| !shared.contains(word));
        }
    }
    let folders: BTreeSet<_> = members.iter().map(|member| &member.folder).collect();
    let mut labels = Vec::new();
    for (member, mut own) in members.iter().zip(words) {
        // `pos_1` and `pos_2` are two pieces of one label.
        if matches!(&own[..], [word, number] if is_sentiment(word) && number.parse::<usize>().is_ok()) {
            own.pop();
        }
        let name = own.join(" ");
        labels.push(match &member.folder {
            Some(folder) if folders.len() > 1 && (is_sentiment(folder) || !is_sentiment(&name)) => folder.clone(),
            _ => name,
        });
    }
    labels
}

/// Fails if two labels from paths share a sentiment word and may or may not be one label, as `books pos` and `dvd pos`.
pub fn check_distinct(labels: &BTreeSet<&str>) -> Result<()> {
    for label in labels.iter().filter(|label| !is_sentiment(label)) {
        for word in label.split(' ').filter(|word| is_sentiment(word)) {
            if let Some(other) = labels.iter().find(|other| *other != label && among(other, word)) {
                bail!(
                    "the file names give the labels `{label}` and `{other}`, which may be one label or two. \
                     Put the texts of each label in one file, named for that label alone"
                );
            }
        }
    }
    Ok(())
}

/// Whether a file or folder with this name holds texts that have no label.
pub fn is_unlabelled(name: &str) -> bool {
    among("unsup unsupervised unlabeled unlabelled", &names::words(name).concat())
}
