//! What share of a file's texts is negative, about what, and since when.

mod observations;
mod options;
mod timeline;

use std::path::Path;

use indexmap::IndexMap;
pub use options::SummaryOptions;
use sentsh_data::read::Feedback;
use sentsh_data::{Slicing, Split};
use sentsh_labels::label;
use sentsh_models::topics::{Topics, find_topics};
use sentsh_runtime::{Context, Options, Result};
use sentsh_statistics::{Share, ShareEstimator};
use serde::Serialize;

use self::observations::Observations;
use self::timeline::Periods;
pub use self::timeline::{Change, Drift, Measure, Subject};

/// What the shares rest on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// The model's predictions. The intervals do not allow for its mistakes.
    Predicted,
    /// The predictions, corrected with a random sample of labelled rows.
    Corrected,
    /// The labelled rows alone.
    Labels,
}

/// The answer for one file.
#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    /// The name of the file, without its directory.
    pub source: String,
    /// The name of the classifier. None is used if every row has a label.
    pub model: Option<String>,
    /// The number of the file's rows that have a text. `overall` has fewer if they were sampled.
    pub file_rows: usize,
    /// What the shares rest on.
    pub basis: Basis,
    /// The labels that count as negative. If no label is a sentiment or a rating, it is the first one.
    pub negative_labels: Vec<String>,
    /// All rows that were used.
    #[serde(flatten)]
    pub overall: Segment,
    /// The groups of each column of the option `by`, the largest first.
    pub by: IndexMap<String, Vec<Segment>>,
    /// The days, weeks or months, in order.
    pub periods: Vec<Segment>,
    /// The topics.
    pub topics: Vec<TopicSegment>,
    /// The changes over time that chance does not explain, the strongest first.
    pub changes: Vec<Change>,
    /// Whether the texts differ from those that the model was trained on, if it was trained on a user's texts.
    pub drift: Option<Drift>,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

/// The shares in some of the rows.
#[derive(Debug, Clone, Serialize)]
pub struct Segment {
    /// The value of a column, a period or a topic.
    pub name: String,
    /// The number of its rows.
    pub rows: usize,
    /// How many of them have a label.
    pub labelled_rows: usize,
    /// The share of each label.
    pub shares: IndexMap<String, Share>,
    /// The share of all negative labels.
    pub negative: Share,
    /// That share by the model alone, or by the labels if no model is used. Topics are ranked by it, and changes are in it.
    pub uncorrected_negative: f64,
}

/// One topic.
#[derive(Debug, Clone, Serialize)]
pub struct TopicSegment {
    /// Its size and its shares.
    #[serde(flatten)]
    pub segment: Segment,
    /// The words and pairs of words that are far more frequent in it than elsewhere.
    pub phrases: Vec<String>,
    /// Its most typical texts.
    pub examples: Vec<String>,
}

/// Computes the shares of any rows.
struct SegmentBuilder<'a> {
    observations: &'a Observations,
    estimator: ShareEstimator<'a>,
    negative_classes: Vec<usize>,
}

impl SegmentBuilder<'_> {
    fn build_segment(&self, name: &str, rows: &[usize]) -> Segment {
        let Observations { labels, true_classes, predicted_classes, basis, .. } = self.observations;
        let estimate_share = |classes: &[usize]| {
            if *basis != Basis::Predicted {
                return self.estimator.estimate_share(rows, classes);
            }
            let members =
                rows.iter().filter(|&&row| classes.contains(&true_classes[row].unwrap_or(predicted_classes[row])));
            Share::from_proportion(members.count() as f64 / rows.len().max(1) as f64, rows.len() as f64)
        };
        Segment {
            name: name.into(),
            rows: rows.len(),
            labelled_rows: rows.iter().filter(|&&row| true_classes[row].is_some()).count(),
            shares: labels.iter().enumerate().map(|(class, label)| (label.clone(), estimate_share(&[class]))).collect(),
            negative: estimate_share(&self.negative_classes),
            uncorrected_negative: rows.iter().filter(|&&row| self.is_negative(row)).count() as f64
                / rows.len().max(1) as f64,
        }
    }

    fn is_negative(&self, row: usize) -> bool {
        self.negative_classes.contains(&self.observations.predicted_classes[row])
    }
}

/// The name and the row indices of each of some groups.
type Groups = Vec<(String, Vec<usize>)>;

/// Summarises the texts of a table, of which some, all or none have a label.
pub fn summarize(path: &Path, options: &SummaryOptions) -> Result<Summary> {
    options.check()?;
    let classifier = options.open_classifier()?;
    let feedback = Feedback::read(path, &options.get_dataset_options(&classifier))?;
    // An unknown column must be reported before the model runs.
    list_groups(&feedback.rows.with_rows([feedback.rows[0].clone()]), &feedback, options)?;
    let observations = Observations::collect(&feedback, &classifier, options).context(&feedback.name)?;
    let (rows, labels) = (&observations.rows, &observations.labels);
    let columns = list_groups(rows, &feedback, options)?;
    let topics = find_topics(&rows.texts(), &options.get_topic_options())?;
    let topic_groups = list_topic_groups(&topics);
    let periods = Periods::new(rows);

    let zeros = ndarray::Array2::zeros(observations.probabilities.dim());
    let probabilities = if observations.basis == Basis::Corrected { &observations.probabilities } else { &zeros };
    let builder = SegmentBuilder {
        observations: &observations,
        estimator: ShareEstimator::new(probabilities.view(), &observations.true_classes),
        negative_classes: list_negative_classes(labels),
    };
    let build_segments =
        |groups: &Groups| groups.iter().map(|(name, rows)| builder.build_segment(name, rows)).collect::<Vec<_>>();
    let described_topics = build_segments(&topic_groups).into_iter().zip(topics.topics);
    Ok(Summary {
        source: path.file_name().unwrap_or_default().to_string_lossy().into(),
        model: observations.uses_model.then(|| classifier.name().into()),
        file_rows: feedback.rows.len(),
        basis: observations.basis,
        negative_labels: builder.negative_classes.iter().map(|&class| labels[class].clone()).collect(),
        overall: builder.build_segment("all", &Vec::from_iter(0..rows.len())),
        by: columns.iter().map(|(column, groups)| (column.clone(), build_segments(groups))).collect(),
        periods: build_segments(&periods.groups),
        topics: described_topics
            .map(|(segment, topic)| TopicSegment { segment, phrases: topic.phrases, examples: topic.examples })
            .collect(),
        changes: periods.find_changes(&builder, &columns, &topic_groups, options.run.seed),
        drift: observations.uses_model.then(|| periods.measure_drift(&classifier, rows)).flatten(),
        notes: observations.notes.iter().cloned().chain(periods.describe_undated_rows(rows.len())).collect(),
    })
}

/// The groups of each column of the option `by`, the largest first.
fn list_groups(rows: &Split, feedback: &Feedback, options: &SummaryOptions) -> Result<Vec<(String, Groups)>> {
    let list_column = |column: &str| {
        let slicing = Slicing::new(rows, column, &feedback.columns).context(&feedback.name)?;
        let mut groups: Groups = slicing.names.iter().cloned().zip(slicing.list_members()).collect();
        groups.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len()));
        Ok((slicing.by, groups))
    };
    options.by.iter().flat_map(|by| by.names()).map(list_column).collect()
}

fn list_topic_groups(topics: &Topics) -> Groups {
    let mut groups: Groups = topics.topics.iter().map(|topic| (topic.name.clone(), Vec::new())).collect();
    for (row, &topic) in topics.of_texts.iter().enumerate() {
        groups[topic].1.push(row);
    }
    groups
}

fn list_negative_classes(labels: &[String]) -> Vec<usize> {
    let polarities = label::polarities(labels).unwrap_or_default();
    let classes: Vec<usize> = (0..polarities.len()).filter(|&class| polarities[class] == Some(-1)).collect();
    if classes.is_empty() { vec![0] } else { classes }
}
