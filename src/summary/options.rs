//! The options of a summary.

use schemars::JsonSchema;
use sentsh_data::SliceBy;
use sentsh_io::options::{Column, DatasetOptions, TimeColumn};
use sentsh_models::topics::{TopicChoice, TopicOptions};
use sentsh_models::{Classifier, OpenOptions};
use sentsh_runtime::options::ignore_value;
use sentsh_runtime::{Options, Result, RunSettings, ensure};
use serde::{Deserialize, Serialize, Serializer};

/// The options of [`summarize`](super::summarize).
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SummaryOptions {
    /// A Classifier, or a name that `classifier` accepts. The default is "ready".
    #[serde(deserialize_with = "ignore_value", serialize_with = "serialize_name")]
    #[schemars(with = "Option<String>")]
    pub model: Option<Classifier>,
    /// The column of labels. They correct the shares if a random sample of the rows has them, and the other cells are empty.
    pub label: Option<Column>,
    /// A column, or an array of columns, whose values each get their own shares.
    pub by: Option<SliceBy>,
    /// The column of dates, or false. The default is the first column of dates.
    pub time: Option<TimeColumn>,
    /// How many topics to find, or an array of their names. 0 turns them off. The default is 10, or fewer for few texts.
    pub topics: Option<TopicChoice>,
    /// The sentence encoder of the topics, as in `topics`.
    pub topic_encoder: Option<String>,
    /// A larger file is sampled down to this many rows, beside its labelled ones. The default depends on the models' speed.
    pub rows: Option<usize>,
    /// The column of texts: its name, or its number from 1.
    pub text: Option<Column>,
    /// The text between columns, such as ";" or "tab".
    pub separator: Option<String>,
    /// Whether the table starts with a row of column names.
    pub header: Option<bool>,
    /// The file's character encoding, such as "utf-8", "windows-1252" or "gbk".
    pub encoding: Option<String>,
    /// The seed and the device. Scripts get them from the command line.
    #[serde(skip)]
    pub run: RunSettings,
}

fn serialize_name<S: Serializer>(model: &Option<Classifier>, serializer: S) -> Result<S::Ok, S::Error> {
    model.as_ref().map(Classifier::name).serialize(serializer)
}

impl Options for SummaryOptions {
    fn check(&self) -> Result<()> {
        ensure!(self.rows != Some(0), "`rows` must be at least 1, but is 0");
        self.get_topic_options().check()
    }
}

impl SummaryOptions {
    pub(super) fn open_classifier(&self) -> Result<Classifier> {
        let options = OpenOptions { device: self.run.device, ..Default::default() };
        self.model.clone().map_or_else(|| Classifier::open("ready", &options), Ok)
    }

    pub(super) fn get_topic_options(&self) -> TopicOptions {
        TopicOptions { topics: self.topics.clone(), encoder: self.topic_encoder.clone(), run: self.run }
    }

    pub(super) fn get_dataset_options(&self, classifier: &Classifier) -> DatasetOptions {
        let SummaryOptions { text, label, time, separator, header, encoding, run, .. } = self.clone();
        let trained = classifier.columns().clone();
        DatasetOptions { text, label, time, separator, header, encoding, trained, run, ..Default::default() }
    }
}
