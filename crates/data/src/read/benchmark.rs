//! Reads the catalog's datasets. Their layout is known, so nothing here is guessed.

use std::path::Path;
use std::sync::Arc;

use encoding_rs::UTF_8;
use foldhash::{HashMap, HashSet};
use sentsh_io::catalog::{Entry, Format, Location};
use sentsh_io::format::treebank;
use sentsh_io::input::Input;
use sentsh_runtime::text::{counted, excerpt};
use sentsh_runtime::{Context, Result, bail, cancel, ensure, failure, notice};

use crate::dataset::{Dataset, Origin, SPLIT_NAMES};
use crate::split::{Fingerprint, GroupId, Row, Split};

/// The error message when the option `phrases` is given for a dataset that has none.
pub const NO_PHRASES: &str = "the option `phrases` applies only to sst-fine and sst-binary";

/// Reads the catalog's dataset `name`. With `phrases`, train also gets the labelled parts of its sentences.
pub fn load(name: &str, entry: &Entry, phrases: bool) -> Result<Dataset> {
    ensure!(!phrases || matches!(entry.format, Some(Format::Treebank)), "{NO_PHRASES}");
    let mut rows = Rows::new(entry);
    let mut origin = Origin { from_catalog: true, ..Origin::default() };
    match (entry.fetch(name)?, entry.format) {
        (Location::Embedded(table), _) => rows.read_sample(table)?,
        (Location::Disk(folder), Some(Format::Sentiment140)) => rows.read_sentiment140(&folder)?,
        (Location::Disk(folder), format) => {
            let is_original = entry.is_original(name, &folder)?;
            for (split, stem) in SPLIT_NAMES.iter().enumerate() {
                rows.read_split(format, &folder, split, stem).context(format!("{name} is incomplete or damaged"))?;
            }
            if phrases {
                rows.read_phrases(&folder)?;
            }
            origin.benchmark = (is_original && !phrases).then(|| name.to_owned());
            origin.has_benchmark_splits = origin.benchmark.is_some();
            if !is_original {
                let [train, dev, test] = entry.sizes.unwrap_or_default();
                notice(format!(
                    "{} is not the paper's {name} ({train} train, {dev} dev, {test} test), so its scores are not compared with the paper's.",
                    folder.display()
                ));
            }
        }
    }
    let [train, dev, test] = rows.splits.map(Split::from_iter);
    Ok(Dataset {
        name: if phrases { format!("{name}+phrases") } else { name.into() },
        train,
        dev,
        test,
        origin,
        ..Dataset::default()
    })
}

/// Collects the rows of a catalog dataset.
struct Rows<'a> {
    entry: &'a Entry,
    /// Maps a label in the files to its name. Rows are dropped if that name is empty.
    names: HashMap<&'a str, Arc<str>>,
    splits: [Vec<Row>; 3],
    /// The position of the next row. Dropped rows count too, so that a row has one id in all datasets that share its file.
    position: usize,
}

impl<'a> Rows<'a> {
    fn new(entry: &'a Entry) -> Self {
        let names = entry.labels.iter().map(|(raw, name)| (raw.as_str(), name.as_str().into())).collect();
        Rows { entry, names, splits: Default::default(), position: 0 }
    }

    fn add(&mut self, split: usize, label: &str, text: &str) -> Result<()> {
        let label = self.names.get(label).ok_or_else(|| failure!("unknown label `{}`", excerpt(label, 30)))?;
        if !label.is_empty() {
            self.splits[split].push(Row::new(self.position, text.trim(), label.clone()));
        }
        self.position += 1;
        Ok(())
    }

    fn read_split(&mut self, format: Option<Format>, folder: &Path, split: usize, stem: &str) -> Result<()> {
        match format {
            Some(Format::Treebank) => each_line(&folder.join(format!("{stem}.txt")), |line| {
                let tree = treebank::parse(line)?;
                self.add(split, tree.label, &tree.text)
            }),
            Some(Format::Semeval) => each_line(&folder.join(format!("{stem}.tsv")), |line| {
                let fields: Vec<&str> = line.splitn(4, '\t').collect();
                let [_, _, label, text] = fields[..] else {
                    bail!("expected id, user, label and text, separated by tabs")
                };
                self.add(split, label.trim_matches('"'), text)
            }),
            _ => self.entry.labels.keys().try_for_each(|label| {
                each_line(&folder.join(stem).join(format!("{label}.txt")), |line| self.add(split, label, line))
            }),
        }
    }

    /// Adds the phrases of the training sentences, each in the group of its sentence. They come after all sentences, so
    /// that the sentences keep their ids.
    fn read_phrases(&mut self, folder: &Path) -> Result<()> {
        let mut known: HashSet<String> = self.splits[0].iter().map(|row| row.text.to_string()).collect();
        for sentence in &mut self.splits[0] {
            sentence.group = Some(GroupId::of_text(Fingerprint::of(&sentence.text)));
        }
        // The treebank gives a phrase the same label everywhere, so these would reveal held-out labels.
        let held_out: HashSet<_> = self.splits[1..].iter().flatten().map(|row| Fingerprint::of(&row.text)).collect();
        let mut left_out = 0;
        each_line(&folder.join("train.txt"), |line| {
            let group = GroupId::of_text(Fingerprint::of(&treebank::parse(line)?.text));
            let first_new = self.splits[0].len();
            for phrase in treebank::phrases(line)?.into_iter().filter(|phrase| known.insert(phrase.text.clone())) {
                if held_out.contains(&Fingerprint::of(&phrase.text)) {
                    left_out += 1;
                } else {
                    self.add(0, phrase.label, &phrase.text)?;
                }
            }
            for phrase in &mut self.splits[0][first_new..] {
                phrase.group = Some(group);
                phrase.train_only = true;
            }
            Ok(())
        })?;
        if left_out > 0 {
            let phrases = counted(left_out, "phrase");
            notice(format!("Training leaves out {phrases}, because dev or test has the same text as a sentence."));
        }
        Ok(())
    }

    fn read_sample(&mut self, table: &str) -> Result<()> {
        for line in table.lines().skip(1) {
            let fields: Vec<&str> = line.split('\t').collect();
            let split = SPLIT_NAMES.iter().position(|split| *split == fields[2]).expect("samples name their splits");
            self.add(split, fields[1], fields[0])?;
        }
        Ok(())
    }

    fn read_sentiment140(&mut self, folder: &Path) -> Result<()> {
        // The original archive also holds a small test file, which has a third label.
        for input in Input::all_under(folder)?.iter().filter(|input| !input.name().starts_with("testdata")) {
            // Most lines that are not ASCII are UTF-8. In the few others, each invalid byte becomes U+FFFD.
            let mut table = csv::ReaderBuilder::new().has_headers(false).from_reader(input.text(UTF_8)?);
            let mut record = csv::StringRecord::new();
            while table.read_record(&mut record).map_err(std::io::Error::from).context(input)? {
                let line = record.position().map_or(0, csv::Position::line);
                ensure!(record.len() == 6, "{input}, line {line}: expected six columns");
                self.add(0, &record[0], &record[5]).context(format_args!("{input}, line {line}"))?;
                cancel::check()?;
            }
        }
        Ok(())
    }
}

fn each_line(path: &Path, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let content = Input::file(path).read_to_string(Some(UTF_8))?;
    ensure!(!content.trim().is_empty(), "{} is empty", path.display());
    for (line, number) in content.lines().zip(1..) {
        if !line.is_empty() {
            visit(line).context(format_args!("{}, line {number}", path.display()))?;
        }
    }
    Ok(())
}
