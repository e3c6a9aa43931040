//! The options for reading a dataset.

use encoding_rs::Encoding;
use schemars::JsonSchema;
use sentsh_runtime::{Options, Result, RunSettings, bail, ensure, failure};
use serde::{Deserialize, Serialize};

/// How a labelled file is read. Options that are not given are guessed, and a notice reports the guess.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DatasetOptions {
    /// The column of texts: its name, or its number from 1.
    pub text: Option<Column>,
    /// The column of labels: its name, or its number from 1.
    pub label: Option<Column>,
    /// The text between columns, such as ";" or "tab".
    pub separator: Option<String>,
    /// Whether the table starts with a row of column names.
    pub header: Option<bool>,
    /// The file's character encoding, such as "utf-8", "windows-1252" or "gbk".
    pub encoding: Option<String>,
    /// The fractions [train, dev, test] or [train, test], or the column that says train, dev or test.
    pub split: Option<SplitBy>,
    /// A column such as a user's id. Rows with the same value in it stay in the same split. `false` keeps only
    /// duplicates together.
    pub group: Option<Grouping>,
    /// The column of dates, or `false` to ignore dates. If later rows are harder than random ones, they are the test rows.
    pub time: Option<TimeColumn>,
    /// Whether test rows are scored even if they are copies of training rows. Such a score is usually too high.
    pub score_all: bool,
    /// The columns that a classifier was trained on. If the table has them, they are used instead of a guess.
    #[serde(skip)]
    pub trained: UsedColumns,
    /// For sst-fine and sst-binary: whether train also gets the labelled phrases of its sentences.
    pub phrases: bool,
    /// Only the seed is used, for the random splits. Scripts get it from the command line.
    #[serde(skip)]
    pub run: RunSettings,
}

/// A column of a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a column's name, or its number from 1")]
pub enum Column {
    /// Its number, from 1.
    Number(usize),
    /// Its name in any letter case, or its number in digits.
    Name(String),
}

impl std::fmt::Display for Column {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Column::Number(number) => number.fmt(f),
            Column::Name(name) => name.fmt(f),
        }
    }
}

/// Which rows are kept together, in addition to duplicates.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a column's name, its number from 1, or false")]
pub enum Grouping {
    /// `true` is the default: similar texts, and the group column if one is found. `false` keeps only duplicates together.
    Enabled(bool),
    /// Similar texts, and the rows that share a value in this column.
    Column(Column),
}

/// Which column has the rows' dates.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a column's name, its number from 1, or false")]
pub enum TimeColumn {
    /// `true` is the default: the first column of dates, if there is one. `false` ignores dates.
    Enabled(bool),
    /// This column.
    Column(Column),
}

/// How rows are divided into train, dev and test.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected fractions such as [0.8, 0.1, 0.1], or a column's name")]
pub enum SplitBy {
    /// At random, in these proportions.
    Fractions(Vec<f64>),
    /// As this column says. On the command line, `0.8,0.2` arrives as a name, and is read as fractions.
    Column(String),
}

impl Options for DatasetOptions {
    fn check(&self) -> Result<()> {
        let usable = |separator: &str| !separator.is_empty() && !separator.contains(['"', '\n', '\r']);
        ensure!(self.delimiter().is_none_or(usable), "`separator` cannot be empty, a quote or a line end");
        self.charset()?;
        self.split_fractions().map(drop)
    }
}

impl DatasetOptions {
    /// The fractions of train, dev and test, if `split` gives fractions. They add up to 1.
    pub fn split_fractions(&self) -> Result<Option<[f64; 3]>> {
        let fractions = match self.given_fractions().as_deref() {
            None => return Ok(None),
            Some(&[train, test]) => [train, 0.0, test],
            Some(&[train, dev, test]) => [train, dev, test],
            Some(_) => bail!("`split` takes the fractions [train, dev, test] or [train, test]"),
        };
        let sum: f64 = fractions.iter().sum();
        // Percentages are accepted too.
        let adds_up = [1.0, 100.0].iter().any(|total| (sum / total - 1.0).abs() < 0.011);
        ensure!(adds_up, "the fractions of `split` must add up to 1, not {}", sum as f32);
        ensure!(fractions.iter().all(|fraction| *fraction >= 0.0), "a fraction of `split` cannot be negative");
        ensure!(fractions[0] > 0.0, "the train fraction of `split` must be more than 0");
        Ok(Some(fractions.map(|fraction| fraction / sum)))
    }

    fn given_fractions(&self) -> Option<Vec<f64>> {
        match self.split.as_ref()? {
            SplitBy::Fractions(fractions) => Some(fractions.clone()),
            SplitBy::Column(text) if text.contains([',', '/', '.']) => {
                text.trim_matches(['[', ']']).split([',', '/']).map(|part| part.trim().parse().ok()).collect()
            }
            SplitBy::Column(_) => None,
        }
    }

    #[doc(hidden)]
    pub fn split_column(&self) -> Option<Column> {
        match &self.split {
            Some(SplitBy::Column(name)) if self.given_fractions().is_none() => Some(Column::Name(name.clone())),
            _ => None,
        }
    }

    pub(crate) fn delimiter(&self) -> Option<&str> {
        let given = self.separator.as_deref()?;
        let names = [("tab", "\t"), ("\\t", "\t"), ("comma", ","), ("semicolon", ";"), ("space", " "), ("pipe", "|")];
        Some(names.iter().find(|(name, _)| name.eq_ignore_ascii_case(given)).map_or(given, |(_, separator)| separator))
    }

    #[doc(hidden)]
    pub fn charset(&self) -> Result<Option<&'static Encoding>> {
        let find = |name: &String| {
            let spellings = [name.clone(), name.replace('_', "-"), name.replace('-', ""), name.replace("-sig", "")];
            let found = spellings.iter().find_map(|name| Encoding::for_label_no_replacement(name.as_bytes()));
            found.ok_or_else(|| {
                failure!("unknown encoding `{name}`: try utf-8, utf-16le, windows-1252, gbk or shift_jis")
            })
        };
        self.encoding.as_ref().map(find).transpose()
    }

    /// Fails if one of the options `keys` is given, as it cannot apply to `what`.
    #[doc(hidden)]
    pub fn refuse(&self, keys: &[&str], what: impl std::fmt::Display) -> Result<()> {
        let given = serde_json::to_value(self)?;
        match keys.iter().find(|key| !given[key].is_null()) {
            Some(key) => bail!("the option `{key}` does not apply to {what}"),
            None => Ok(()),
        }
    }
}

/// The columns that a dataset was read from, so that a classifier can read the same ones of other files.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct UsedColumns {
    /// The text column: its name. If the table has no header, this is the number that the user gave, if any.
    #[serde(rename = "text_column")]
    pub text: Option<String>,
    /// The label column, in the same form.
    #[serde(rename = "label_column")]
    pub label: Option<String>,
}
