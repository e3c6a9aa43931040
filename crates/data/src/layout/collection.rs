//! Collects the rows of all files of a dataset, and counts the rows that are left out.

use std::num::NonZeroU32;
use std::sync::Arc;

use encoding_rs::Encoding;
use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use sentsh_io::advice::advice;
use sentsh_io::options::UsedColumns;
use sentsh_labels::{count_values, label};
use sentsh_runtime::error::nearest;
use sentsh_runtime::limits::MAX_LABELS;
use sentsh_runtime::text::{counted, excerpt, with_commas};
use sentsh_runtime::{Result, bail, ensure, notice};

use crate::dataset::{Dataset, Origin};
use crate::split::{Columns, Row, Split};

/// The reason given for leaving out a row that has no label.
pub(super) const UNLABELLED: &str = "with no label";

/// Counts the rows that got special treatment. For each treatment, it keeps the count and the place of the first row.
#[derive(Default)]
pub struct Tally(IndexMap<(&'static str, &'static str), (usize, String)>);

impl Tally {
    /// Counts `rows` for a sentence such as "`verb` 3 rows `reason`".
    pub fn add(&mut self, verb: &'static str, rows: usize, reason: &'static str, place: impl FnOnce() -> String) {
        let (count, _) = self.0.entry((verb, reason)).or_insert_with(|| (0, place()));
        *count += rows;
    }

    fn sentences(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for ((verb, reason), (rows, place)) in self.0.iter().filter(|(_, (rows, _))| *rows > 0) {
            let first = if *rows > 1 { "the first is in " } else { "" };
            sentences.push(format!("{verb} {} {reason} ({first}{place})", counted(*rows, "row")));
        }
        sentences
    }

    /// Reports the counts for the file or dataset `name`.
    pub fn announce(&self, name: &str) {
        for sentence in self.sentences() {
            notice(format!("{name}: {sentence}."));
        }
    }
}

/// Fails if one of the distinct `values` of a label column holds several labels. `place` tells where a value is.
pub(super) fn check_single_labels(values: &[&str], place: impl Fn(usize) -> String) -> Result<()> {
    let Some(index) = label::find_multi_label(values) else { return Ok(()) };
    let alternative = if label::number(values[index]).is_some() {
        "If it is a decimal number, write it with a point"
    } else {
        "To make a combination one label, join its parts with `_`"
    };
    bail!(
        "{}: `{}` holds several labels, and a row can have only one. Keep one label in each row. {alternative}",
        place(index),
        excerpt(values[index], 40)
    )
}

/// One way in which a label is written.
struct Spelling {
    /// The label's canonical name, or `None` for a missing value.
    name: Option<Arc<str>>,
    /// Where this spelling first occurs.
    place: String,
}

/// The rows of a dataset that have been read so far.
#[derive(Default)]
pub(super) struct Collection {
    /// The columns that were read.
    pub columns: UsedColumns,
    /// The names of all columns of the first table.
    pub header: Vec<String>,
    /// The rows that were left out or repaired.
    pub tally: Tally,
    /// The file whose rows are being added.
    pub file: Option<Arc<str>>,
    /// The names that a mapping file gives to the labels.
    pub label_names: IndexMap<String, String>,
    /// The first file that is not all ASCII, and its detected encoding.
    first_encoding: Option<(String, &'static Encoding)>,
    spellings: IndexMap<Box<str>, Spelling, RandomState>,
    labels: HashSet<Arc<str>>,
    splits: [Vec<Row>; 3],
    /// The position of the next row. It also counts the rows that are left out, so that a row's id does not depend on
    /// the labels of other rows.
    position: usize,
}

impl Collection {
    /// Adds a row to `split`, unless it has no label. `line` is 0 if the row has none.
    pub fn add(
        &mut self,
        split: usize,
        text: &str,
        label: &str,
        columns: Option<Columns>,
        line: usize,
        place: impl Fn() -> String,
    ) -> Result<()> {
        if label == label::DISPUTED {
            self.leave_out(1, "whose annotations disagree", place);
            return Ok(());
        }
        let Some(label) = self.label_name(label, &place)? else {
            self.leave_out(1, UNLABELLED, place);
            return Ok(());
        };
        let line = u32::try_from(line).ok().and_then(NonZeroU32::new);
        self.splits[split].push(Row { columns, file: self.file.clone(), line, ..Row::new(self.position, text, label) });
        self.position += 1;
        Ok(())
    }

    /// Fails if the `detected` encoding of `file` differs from that of an earlier file, since one may be wrong.
    pub fn check_encoding(&mut self, file: impl std::fmt::Display, detected: Option<&'static Encoding>) -> Result<()> {
        let Some(encoding) = detected else { return Ok(()) };
        let (first_file, first) = self.first_encoding.get_or_insert_with(|| (file.to_string(), encoding));
        ensure!(
            encoding == *first,
            "{file} appears to be {}, but {first_file} appears to be {}. Save all files in one encoding or, if they \
             have one, name it, for example with {}",
            encoding.name(),
            first.name(),
            advice("encoding", first.name())
        );
        Ok(())
    }

    /// Whether no row has been added.
    pub fn is_empty(&self) -> bool {
        self.splits.iter().all(Vec::is_empty)
    }

    /// The name of the label that is written as `raw`, or `None` if it is a missing value.
    fn label_name(&mut self, raw: &str, place: impl Fn() -> String) -> Result<Option<Arc<str>>> {
        if let Some(spelling) = self.spellings.get(raw) {
            return Ok(spelling.name.clone());
        }
        let mut name = label::canonical(raw);
        if let Some(mapped) = self.label_names.get(&name) {
            name = label::canonical(mapped);
        }
        let name: Option<Arc<str>> = (!label::is_missing(&name)).then(|| name.into());
        self.spellings.insert(raw.into(), Spelling { name: name.clone(), place: place() });
        if let Some(name) = &name {
            self.labels.insert(name.clone());
        }
        if self.labels.len() > MAX_LABELS {
            self.check_single_labels()?;
            bail!("{}: there are more different labels than the limit of {}", place(), with_commas(MAX_LABELS));
        }
        Ok(name)
    }

    fn check_single_labels(&self) -> Result<()> {
        let values: Vec<&str> = self.spellings.keys().map(|raw| &**raw).collect();
        check_single_labels(&values, |index| self.spellings[index].place.clone())
    }

    /// Counts `rows` as left out.
    pub fn leave_out(&mut self, rows: usize, reason: &'static str, place: impl FnOnce() -> String) {
        self.tally.add("left out", rows, reason, place);
        self.position += rows;
    }

    /// The rows, in the splits that their files gave them. Reports the rows that were left out.
    pub fn finish(mut self, name: &str) -> Result<Dataset> {
        self.check_single_labels()?;
        // A test split whose labels are not published has -1 in every row.
        let [train, dev, test] = &self.splits;
        let is_hidden = |row: &Row| &*row.label == "-1";
        if train.len() + dev.len() > 0 && test.iter().all(is_hidden) && !train.iter().chain(dev).any(is_hidden) {
            let rows = std::mem::take(&mut self.splits[2]).len();
            self.leave_out(rows, "whose label is -1", || "the test split".into());
        }
        if self.is_empty() {
            let reasons: String = self.tally.sentences().iter().map(|sentence| format!("; {sentence}")).collect();
            bail!("{name} has no labelled rows{reasons}");
        }
        self.tally.announce(name);
        announce_typos(name, self.splits.iter().flatten());
        let [train, dev, test] = self.splits.map(Split::from_iter);
        let origin = Origin { columns: self.columns, header: self.header, ..Origin::default() };
        Ok(Dataset { name: name.into(), train, dev, test, origin, ..Dataset::default() })
    }
}

/// Reports each rare label that is unlike the others, or spelled almost like a common one. It is kept, since only the user can be sure.
fn announce_typos<'a>(name: &str, rows: impl Iterator<Item = &'a Row>) {
    let counts = count_values(rows.map(|row| &*row.label));
    if counts.len() > 50 {
        return;
    }
    let is_unknown = |label: &str| label::strength(label).is_none() && label::rating(label).is_none();
    if let [(outlier, 1)] = Vec::from_iter(counts.iter().filter(|(label, _)| is_unknown(label)))[..]
        && counts.len() > 2
    {
        notice(format!(
            "{name}: one row has the label `{}`, which is unlike all others. If that row is a note, remove it.",
            excerpt(outlier, 40)
        ));
    }
    for (rare, count) in counts.iter().filter(|(label, _)| is_unknown(label)) {
        let common = counts.iter().filter(|(_, other)| **other >= 3 * count).map(|(label, _)| *label);
        if let Some(similar) = nearest(rare, common) {
            notice(format!(
                "{name}: the label `{}` ({}) may be a typo for `{similar}`. It was kept as a separate label.",
                excerpt(rare, 40),
                counted(*count, "row")
            ));
        }
    }
}
