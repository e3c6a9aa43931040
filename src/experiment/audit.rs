//! Finds problems in a dataset: imbalance, duplicates, conflicting labels and leakage.

use indexmap::IndexMap;
use schemars::JsonSchema;
use sentsh_data::related::{Fingerprint, Groups, ScorableRows, SeenRows};
use sentsh_data::{Dataset, Row, Split, Tokenizer};
use sentsh_labels::label;
use sentsh_models::embedding::Vectors;
use sentsh_runtime::{Options, threads};
use serde::{Deserialize, Serialize};

/// How many texts with conflicting labels are shown.
const EXAMPLES: usize = 3;

/// The options of an audit.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AuditOptions {
    /// How text is split into tokens: see `tokens`.
    pub tokenizer: Tokenizer,
}

impl Options for AuditOptions {}

/// Facts about a dataset. Texts are duplicates if they have the same tokens.
#[derive(Debug, Clone, Serialize)]
pub struct Audit {
    /// The dataset's name.
    pub name: String,
    /// The sizes of train, dev and test.
    pub sizes: [usize; 3],
    /// Each label's rows in train, dev and test.
    pub labels: IndexMap<String, [usize; 3]>,
    /// The most common label of the test rows, or of all rows if there is no test split.
    pub commonest: String,
    /// The accuracy of always predicting that label on those rows.
    pub baseline: f64,
    /// The minimum, median, 95th percentile and maximum of the number of tokens in a text.
    pub lengths: [usize; 4],
    /// How many rows have no text. They are not counted in the other facts.
    pub empty: usize,
    /// How many rows repeat an earlier row's text.
    pub duplicates: usize,
    /// How many distinct texts are a near-duplicate or a phrase of an earlier one.
    pub near_duplicates: usize,
    /// How many groups of two or more related rows there are.
    pub groups: usize,
    /// How many rows are in those groups.
    pub grouped_rows: usize,
    /// How many rows the largest group has.
    pub largest_group: usize,
    /// How many distinct texts have more than one label.
    pub conflicts: usize,
    /// A few of these, each with its labels.
    pub conflict_examples: Vec<(String, Vec<String>)>,
    /// The highest accuracy that any model can reach, given the conflicting labels, on the same rows as `baseline`.
    pub ceiling: f64,
    /// How many test rows duplicate a train or dev row.
    pub overlap: usize,
    /// How many dev rows duplicate a train row.
    pub dev_overlap: usize,
    /// How many other test rows are related to a train or dev row.
    pub related: usize,
    /// The name of some vectors, and the fraction of the tokens that they cover.
    pub coverage: Option<(String, f64)>,
}

impl Audit {
    /// Examines texts that have no labels. `labels` is empty, and the other facts about labels mean nothing.
    pub fn from_texts(name: &str, texts: &[String], vectors: Option<&Vectors>, options: &AuditOptions) -> Audit {
        let train = texts.iter().enumerate().map(|(index, text)| Row::new(index, text.as_str(), "".into())).collect();
        let dataset = Dataset { name: name.into(), train, ..Dataset::default() };
        Audit { labels: IndexMap::new(), ..Audit::new(&dataset, vectors, options) }
    }

    /// Examines every row of `dataset`.
    pub fn new(dataset: &Dataset, vectors: Option<&Vectors>, options: &AuditOptions) -> Audit {
        let Dataset { train, dev, test, .. } = dataset;
        let test_rows = ScorableRows::select_against(test, &[train, dev], &SeenRows::default(), false);
        let all = dataset.all();
        let (groups, near_duplicates) = Groups::find(&all);
        let mut group_sizes = groups.count_rows();
        group_sizes.retain(|&size| size > 1);

        let mut labels: IndexMap<String, [usize; 3]> =
            dataset.labels().into_iter().map(|label| (label, [0; 3])).collect();
        for (index, split) in dataset.splits().into_iter().enumerate() {
            for row in split.iter() {
                labels[&*row.label][index] += 1;
            }
        }

        let scored = if dataset.test.is_empty() { &all } else { &dataset.test };
        let fraction = |rows: usize| rows as f64 / scored.len().max(1) as f64;
        let majority_label = scored.majority_label().unwrap_or_default();
        let texts = rows_by_text(&all);
        let has_conflict = |rows: &&Vec<&Row>| rows.iter().any(|row| row.label != rows[0].label);
        let conflicts: Vec<_> = texts.values().filter(has_conflict).collect();
        let example = |rows: &&Vec<&Row>| (rows[0].text.to_string(), label::ordered(rows.iter().copied()));
        let lengths = sorted_lengths(&all, &options.tokenizer);
        let percentile = |percent: usize| lengths.get(lengths.len().saturating_sub(1) * percent / 100);
        Audit {
            name: dataset.name.clone(),
            sizes: dataset.splits().map(|split| split.len()),
            labels,
            commonest: majority_label.into(),
            baseline: fraction(scored.iter().filter(|row| *row.label == *majority_label).count()),
            lengths: [0, 50, 95, 100].map(|percent| percentile(percent).copied().unwrap_or(0)),
            empty: dataset.origin.empty_row_count + lengths.partition_point(|&tokens| tokens == 0),
            duplicates: all.len() - texts.len(),
            near_duplicates,
            groups: group_sizes.len(),
            grouped_rows: group_sizes.iter().sum(),
            largest_group: group_sizes.iter().copied().max().unwrap_or(1),
            conflicts: conflicts.len(),
            conflict_examples: conflicts.iter().take(EXAMPLES).map(example).collect(),
            ceiling: fraction(rows_by_text(scored).values().map(|rows| majority_count(rows)).sum()),
            overlap: count_duplicates(test, &[train, dev]),
            dev_overlap: count_duplicates(dev, &[train]),
            related: test_rows.count_related(&[train, dev]),
            coverage: vectors
                .map(|vectors| (vectors.name.clone(), vectors.coverage(dataset.rows(), &options.tokenizer))),
        }
    }
}

/// How many of `rows` have the same tokens as a row of `others`. Stock answers count too.
fn count_duplicates(rows: &Split, others: &[&Split]) -> usize {
    if rows.is_empty() {
        return 0;
    }
    let texts: foldhash::HashSet<&Fingerprint> = others.iter().flat_map(|split| split.fingerprints()).collect();
    rows.fingerprints().iter().filter(|text| texts.contains(text)).count()
}

/// The rows of each distinct text. Texts are in the order of their first occurrence.
fn rows_by_text(rows: &Split) -> IndexMap<Fingerprint, Vec<&Row>, foldhash::fast::RandomState> {
    let mut texts: IndexMap<_, Vec<&Row>, _> = IndexMap::default();
    for (row, &text) in rows.iter().zip(rows.fingerprints()) {
        texts.entry(text).or_default().push(row);
    }
    texts
}

/// How many of the rows have their most common label.
fn majority_count(rows: &[&Row]) -> usize {
    let mut labels: Vec<&str> = rows.iter().map(|row| &*row.label).collect();
    labels.sort_unstable();
    labels.chunk_by(|a, b| a == b).map(<[&str]>::len).max().unwrap_or(0)
}

/// The number of tokens in each text, from the shortest to the longest.
fn sorted_lengths(rows: &[Row], tokenizer: &Tokenizer) -> Vec<usize> {
    let length = |row: &Row| {
        let mut tokens = 0;
        tokenizer.each(&row.text, |_| tokens += 1);
        tokens
    };
    let mut lengths = threads::map(rows.chunks(4096), |rows| rows.iter().map(length).collect::<Vec<_>>()).concat();
    lengths.sort_unstable();
    lengths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_conflicts_and_overlap() {
        let split =
            |rows: &[(&str, &str)]| rows.iter().map(|(text, label)| Row::new(0, *text, (*label).into())).collect();
        let train = split(&[("Good one", "pos"), ("fine", "pos"), ("", "neg")]);
        let test = split(&[("good  one\u{feff}", "pos"), ("so so", "neg"), ("So so", "pos"), ("bad", "neg")]);
        let audit = Audit::new(&Dataset { train, test, ..Dataset::default() }, None, &AuditOptions::default());
        assert_eq!((audit.duplicates, audit.conflicts, audit.overlap, audit.empty), (2, 1, 1, 1));
        assert_eq!((audit.baseline, audit.ceiling, audit.lengths[3]), (0.5, 0.75, 2));
    }
}
