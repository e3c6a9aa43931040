//! Labelled rows, and the train, dev and test splits that hold them.

mod fingerprint;
mod group;
pub mod terms;

use std::cmp::Reverse;
use std::num::NonZeroU32;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use chrono::NaiveDateTime;
use indexmap::IndexSet;
use sentsh_labels::count_values;
use sentsh_runtime::text::{counted, excerpt};
use sentsh_runtime::{Digest, Result};

pub use self::fingerprint::Fingerprint;
pub use self::group::{GroupId, Provenance};
use self::terms::TermSets;

/// The name and value of each column of a row other than its text and label.
pub type Columns = Arc<[(Arc<str>, Box<str>)]>;

/// One labelled text.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// Which row of which source this is. It stays the same through splitting, filtering, mapping and relabelling.
    pub id: RowId,
    /// The text.
    pub text: Arc<str>,
    /// The label.
    pub label: Arc<str>,
    /// The file's other columns.
    pub columns: Option<Columns>,
    /// The file that it was read from, unless it came from the catalog or from a script.
    pub file: Option<Arc<str>>,
    /// The line of that file on which it starts, or in a workbook its row. A text that is a whole file has none.
    pub line: Option<NonZeroU32>,
    /// The group that the row is known to belong to, from the group column or from an earlier split.
    #[doc(hidden)]
    pub group: Option<GroupId>,
    /// Its value in the time column.
    #[doc(hidden)]
    pub time: Option<NaiveDateTime>,
    /// The text as it was read, if a script has rewritten it since.
    #[doc(hidden)]
    pub original_text: Option<Arc<str>>,
    /// Whether the row is extra training data that is never scored, such as a phrase of a treebank sentence.
    #[doc(hidden)]
    pub train_only: bool,
}

impl Row {
    /// The row at `position` among all rows of its source.
    pub fn new(position: usize, text: impl Into<Arc<str>>, label: Arc<str>) -> Self {
        let text = text.into();
        let id = RowId::new(position, &text);
        Row {
            id,
            text,
            label,
            columns: None,
            file: None,
            line: None,
            group: None,
            time: None,
            original_text: None,
            train_only: false,
        }
    }

    /// Its cell in one of the other columns. It is empty if the row has no such column.
    pub fn cell(&self, column: &str) -> &str {
        let mut cells = self.columns.iter().flat_map(|columns| columns.iter());
        cells.find(|(name, _)| **name == *column).map_or("", |(_, cell)| cell)
    }
}

/// A hash of a row's position in its source and of its text there. It matches exported rows to their predictions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RowId(pub(crate) u64);

impl RowId {
    /// FNV-1a. Ids are written to users' files, so this can never change.
    fn new(position: usize, text: &str) -> Self {
        let bytes = (position as u64).to_le_bytes().into_iter().chain(text.bytes());
        RowId(bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)))
    }
}

impl std::fmt::Display for RowId {
    /// Starts with a letter, so that no spreadsheet reads it as a number.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "r{:016x}", self.0)
    }
}

/// The train, dev or test rows of a dataset.
#[derive(Debug, Clone, Default)]
pub struct Split {
    rows: Arc<[Row]>,
    digest: Arc<OnceLock<Digest>>,
    term_sets: Arc<OnceLock<Arc<TermSets>>>,
    #[doc(hidden)]
    pub handling: Handling,
}

/// How the rows of a split are treated. A split that is made from another inherits this.
#[derive(Debug, Clone, Copy, Default)]
pub struct Handling {
    /// Whether a script's closure has rewritten the texts.
    pub rewritten: bool,
    /// Whether rows that duplicate training rows are scored too: the option `score_all`.
    pub score_all: bool,
    /// Whether only duplicates count as related: the option `group: false`.
    pub duplicates_only: bool,
    /// Whether it is a dev or test split that the user or the catalog gave. Its near-copies of training rows are scored.
    pub is_given: bool,
    /// The search that gave every row its final group, if there was one.
    pub groups: Option<Provenance>,
}

impl sentsh_labels::label::Labelled for Row {
    fn get_label(&self) -> &str {
        &self.label
    }
}

impl Deref for Split {
    type Target = [Row];

    fn deref(&self) -> &[Row] {
        &self.rows
    }
}

impl FromIterator<Row> for Split {
    fn from_iter<I: IntoIterator<Item = Row>>(rows: I) -> Self {
        Split { rows: rows.into_iter().collect(), ..Split::default() }
    }
}

impl Split {
    /// A split of `rows` that inherits how this split is treated, such as its options for leakage.
    pub fn with_rows(&self, rows: impl IntoIterator<Item = Row>) -> Split {
        Split { handling: Handling { groups: None, ..self.handling }, ..rows.into_iter().collect() }
    }

    /// The rows at `positions`.
    pub(crate) fn select(&self, positions: impl IntoIterator<Item = usize>) -> Split {
        self.select_with(positions, |position| self[position].clone())
    }

    /// The rows that `make_row` gives for `positions`. Each must keep its original text, because its terms are reused.
    #[doc(hidden)]
    pub fn select_with(&self, positions: impl IntoIterator<Item = usize>, make_row: impl FnMut(usize) -> Row) -> Split {
        let positions: Vec<usize> = positions.into_iter().collect();
        let rows = positions.iter().copied().map(make_row).collect();
        let term_sets =
            self.term_sets.get().map(|known| positions.iter().map(|&position| known.get(position)).collect());
        Split::new(rows, term_sets, self.handling)
    }

    fn new(rows: Arc<[Row]>, term_sets: Option<TermSets>, handling: Handling) -> Split {
        let term_sets = term_sets.map_or_else(OnceLock::new, |known| Arc::new(known).into());
        Split { rows, digest: Arc::default(), term_sets: term_sets.into(), handling }
    }

    /// The fingerprint and the terms of each row's text. They are computed once.
    pub(crate) fn term_sets(&self) -> &Arc<TermSets> {
        if let Some(known) = self.term_sets.get() {
            return known;
        }
        // This uses rayon, whose workers must not wait on the lock that `get_or_init` holds.
        let computed = TermSets::of_rows(self);
        self.term_sets.get_or_init(|| computed.into())
    }

    /// The fingerprint of each row's text.
    #[doc(hidden)]
    pub fn fingerprints(&self) -> &[Fingerprint] {
        &self.term_sets().fingerprints
    }

    /// The texts, in order.
    pub fn texts(&self) -> Vec<&str> {
        self.iter().map(|row| &*row.text).collect()
    }

    /// The names of the rows' other columns, in order.
    pub fn column_names(&self) -> Vec<String> {
        let mut names: IndexSet<&str, foldhash::fast::RandomState> = IndexSet::default();
        for columns in self.iter().filter_map(|row| row.columns.as_ref()) {
            let is_known = columns.len() == names.len() && columns.iter().zip(&names).all(|(a, b)| *a.0 == **b);
            if !is_known {
                names.extend(columns.iter().map(|(name, _)| &**name));
            }
        }
        names.into_iter().map(String::from).collect()
    }

    /// Each row's label, in order.
    pub fn labels(&self) -> Vec<&str> {
        self.iter().map(|row| &*row.label).collect()
    }

    /// The label that most rows have. A tie goes to the first label in alphabetical order.
    pub fn majority_label(&self) -> Option<&str> {
        let counts = count_values(self.iter().map(|row| &*row.label));
        counts.into_iter().min_by_key(|&(label, count)| (Reverse(count), label)).map(|(label, _)| label)
    }

    /// The rows for which `keep` is true.
    pub fn filter<E>(&self, mut keep: impl FnMut(&Row) -> Result<bool, E>) -> Result<Split, E> {
        let mut kept = Vec::new();
        for (position, row) in self.iter().enumerate() {
            if keep(row)? {
                kept.push(position);
            }
        }
        Ok(self.select(kept))
    }

    /// These rows, then those of `other`. A check for leakage is off only if it is off in both.
    pub fn concat(&self, other: &Split) -> Split {
        if self.is_empty() || other.is_empty() {
            return if other.is_empty() { self.clone() } else { other.clone() };
        }
        let handling = Handling {
            rewritten: self.handling.rewritten || other.handling.rewritten,
            score_all: self.handling.score_all && other.handling.score_all,
            duplicates_only: self.handling.duplicates_only && other.handling.duplicates_only,
            is_given: self.handling.is_given && other.handling.is_given,
            groups: self.handling.groups.filter(|_| self.handling.groups == other.handling.groups),
        };
        let term_sets =
            self.term_sets.get().zip(other.term_sets.get()).map(|(a, b)| a.iter().chain(b.iter()).collect());
        Split::new(self.iter().chain(other.iter()).cloned().collect(), term_sets, handling)
    }

    /// The digest of the texts and labels, in order.
    pub fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| {
            Digest::from_parts(|hasher| {
                for row in self.iter() {
                    hasher.part(&*row.text);
                    hasher.part(&*row.label);
                }
            })
        })
    }
}

impl std::fmt::Display for Split {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        const PREVIEW_ROWS: usize = 3;
        write!(f, "Split of {}", counted(self.len(), "row"))?;
        for row in self.iter().take(PREVIEW_ROWS) {
            write!(f, "\n  {}: {}", excerpt(&row.label, 20), excerpt(&row.text, 56))?;
        }
        if self.len() > PREVIEW_ROWS {
            f.write_str("\n  …")?;
        }
        Ok(())
    }
}
