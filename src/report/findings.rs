//! A summary of feedback in sentences, for a reader who knows no statistics.

use sentsh_models::topics::OTHER;
use sentsh_runtime::text::{counted, excerpt, list, list_with_and, with_commas};
use sentsh_statistics::Share;

use crate::summary::{Basis, Change, Measure, Segment, Subject, Summary};

const FINDING_COUNT: usize = 3;
/// The numbers of labels whose precision is stated.
const LABEL_COUNTS: [usize; 3] = [200, 500, 1000];
/// A smaller group is not named as the most or the least negative.
const MIN_GROUP_ROWS: usize = 30;

/// A fraction as a whole percentage, such as `63%`.
pub fn format_percent(fraction: f64) -> String {
    format!("{:.0}%", 100.0 * fraction)
}

pub fn format_interval(share: Share) -> String {
    format!("{} to {}", format_percent(share.low), format_percent(share.high))
}

fn quote_name(name: &str) -> String {
    format!("“{}”", excerpt(name, 60))
}

impl Summary {
    /// The three most important findings, each in one sentence.
    pub fn list_findings(&self) -> Vec<String> {
        let candidates = [
            Some(self.describe_overall()),
            self.describe_topics(),
            self.describe_timeline(),
            self.describe_groups(),
            self.describe_other_labels(),
            Some(self.describe_basis()),
        ];
        candidates.into_iter().flatten().take(FINDING_COUNT).collect()
    }

    /// The word for the negative labels, such as `negative` or `rated 1 or 2`.
    pub(super) fn name_negative(&self) -> String {
        match &self.negative_labels[..] {
            [label] if !label.contains(char::is_numeric) => excerpt(label, 40),
            labels => format!("labelled {}", list(labels, 4).replace(", ", " or ")),
        }
    }

    /// The word before a share that no label has corrected.
    pub(super) fn qualify_uncorrected(&self) -> &'static str {
        if self.model.is_some() { "predicted " } else { "" }
    }

    fn describe_overall(&self) -> String {
        let (share, texts, negative) = (self.overall.negative, counted(self.file_rows, "text"), self.name_negative());
        let estimate = format_percent(share.estimate);
        match self.basis {
            Basis::Predicted => format!(
                "The model predicts that {estimate} of the {texts} are {negative}, but no random sample of labels has checked that."
            ),
            _ => format!("About {estimate} of the {texts} are {negative} (95% interval: {}).", format_interval(share)),
        }
    }

    fn describe_other_labels(&self) -> Option<String> {
        let others = self.overall.shares.iter().filter(|(label, _)| !self.negative_labels.contains(label));
        let others: Vec<String> =
            others.map(|(label, share)| format!("{} {}", format_percent(share.estimate), excerpt(label, 40))).collect();
        let qualifier = if self.basis == Basis::Predicted { "predicted " } else { "" };
        (!others.is_empty()).then(|| format!("The other {qualifier}shares are {}.", list_with_and(&others, 5)))
    }

    fn describe_topics(&self) -> Option<String> {
        let count_negative = |segment: &Segment| segment.uncorrected_negative * segment.rows as f64;
        let topics = self.topics.iter().map(|topic| &topic.segment).filter(|topic| topic.name != OTHER);
        let largest = topics
            .max_by(|a, b| count_negative(a).total_cmp(&count_negative(b)))
            .filter(|topic| count_negative(topic) > 0.0)?;
        Some(format!(
            "The topic with the most {}{} texts is {}, which has {} of them.",
            self.qualify_uncorrected(),
            self.name_negative(),
            quote_name(&largest.name),
            format_percent(count_negative(largest) / count_negative(&self.overall))
        ))
    }

    fn describe_groups(&self) -> Option<String> {
        let (column, groups) = self.by.first()?;
        let mut groups: Vec<&Segment> = groups.iter().filter(|group| group.rows >= MIN_GROUP_ROWS).collect();
        groups.sort_by(|a, b| a.uncorrected_negative.total_cmp(&b.uncorrected_negative));
        let [lowest, .., highest] = groups[..] else { return None };
        let [lowest, highest] = [lowest, highest]
            .map(|group| format!("{} for {}", format_percent(group.uncorrected_negative), quote_name(&group.name)));
        Some(format!(
            "By {}, the {}{} share runs from {lowest} to {highest}.",
            excerpt(column, 40),
            self.qualify_uncorrected(),
            self.name_negative()
        ))
    }

    fn describe_timeline(&self) -> Option<String> {
        let [first, .., last] = &self.periods[..] else { return None };
        Some(match self.changes.first() {
            Some(change) => self.describe_change(change),
            None => format!(
                "From {} to {}, nothing changed by more than chance.",
                name_period(&first.name),
                name_period(&last.name)
            ),
        })
    }

    pub(super) fn describe_change(&self, change: &Change) -> String {
        let share = format!("{}{} share", self.qualify_uncorrected(), self.name_negative());
        let subject = match (&change.subject, change.measure) {
            (Subject::All, _) => format!("the {share}"),
            (Subject::Group { column, name }, _) => {
                format!("the {share} for {} {}", excerpt(column, 40), quote_name(name))
            }
            (Subject::Topic { name }, Measure::Negative) => format!("the {share} of the topic {}", quote_name(name)),
            (Subject::Topic { name }, Measure::Size) => format!("the share of texts about {}", quote_name(name)),
        };
        let [during, otherwise] = [change.during, change.otherwise].map(format_percent);
        let [first, last] = [&change.first_period, &change.last_period].map(|name| name_period(name));
        if self.periods.last().is_some_and(|period| period.name == change.last_period) {
            format!("Since {first}, {subject} has been {during}, against {otherwise} before.")
        } else if first == last {
            format!("During {first}, {subject} was {during}, against {otherwise} at other times.")
        } else {
            format!("From {first} to {last}, {subject} was {during}, against {otherwise} at other times.")
        }
    }

    /// Where the shares come from.
    pub(super) fn describe_basis(&self) -> String {
        let model = excerpt(self.model.as_deref().unwrap_or_default(), 60);
        let labels = counted(self.overall.labelled_rows, "label");
        match self.basis {
            Basis::Predicted => format!(
                "These are predicted shares from the model {model}, and their intervals do not allow for its mistakes."
            ),
            Basis::Corrected => format!(
                "The predictions of the model {model} are corrected with {labels}, so the intervals hold even if it is biased."
            ),
            Basis::Labels => format!("The shares are counted from {labels}."),
        }
    }

    /// The summary's own notes, any drift, and for predicted shares what labels would add.
    pub(super) fn list_notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        match &self.drift {
            Some(drift) if drift.has_drifted => notes.push(format!(
                "The texts have drifted from those that the model was trained on: {} of their words are new to it, where {} \
                 would be usual. Its predictions may be worse here.",
                format_percent(drift.new_word_share),
                format_percent(drift.expected_share)
            )),
            Some(drift) if !drift.periods.is_empty() => notes.push(format!(
                "The texts of {} have drifted from those that the model was trained on: many of their words are new to it.",
                list_with_and(&drift.periods, 4)
            )),
            _ => (),
        }
        if self.basis == Basis::Predicted {
            // The true share is unknown, and one half gives the widest interval.
            let counts = LABEL_COUNTS.into_iter().filter(|&count| count < self.file_rows);
            let format_margin = |count: usize| {
                format!(
                    "±{:.0} points with {}",
                    100.0 * (Share::from_proportion(0.5, count as f64).high - 0.5),
                    with_commas(count)
                )
            };
            let margins: Vec<String> = counts.map(format_margin).collect();
            notes.push(match margins.is_empty() {
                true => {
                    "To get the true shares of so few texts, label them all, and name that column with --label.".into()
                }
                false => format!(
                    "A random sample would give the true shares to within {} labelled rows, and more closely if the \
                     model is good. `sentsh sample` marks such a sample, and --label reads it.",
                    list_with_and(&margins, LABEL_COUNTS.len())
                ),
            });
        }
        notes
    }
}

fn name_period(name: &str) -> String {
    if name.starts_with(char::is_numeric) { name.into() } else { format!("the {name}") }
}
