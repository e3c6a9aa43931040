//! Divides texts into topics: found by clustering, or named by the user.

mod assignment;
mod phrases;
mod space;

use std::fmt;

use foldhash::HashSet;
use ndarray::{Array2, Axis};
use rand::seq::index;
use schemars::JsonSchema;
use sentsh_runtime::options::within;
use sentsh_runtime::text::{counted, table, with_commas};
use sentsh_runtime::{Device, Error, Options, Result, RunSettings, ensure, memory, notice, random};
use serde::{Deserialize, Serialize};

use self::assignment::Assignment;
use crate::RunContext;
use crate::encoder::Encoder;
use crate::plain_text::simplify_text;
use crate::ready::language::{DETECTOR, Language};

const ENGLISH_ENCODER: &str = "sentence-transformers/all-MiniLM-L6-v2";
const MULTILINGUAL_ENCODER: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
/// The name of the topic of the texts that fit no other.
pub const OTHER: &str = "other";
const MAX_TOPICS: usize = 100;
/// By default there are this many topics, if there are enough texts for each.
const DEFAULT_TOPIC_COUNT: usize = 10;
const MIN_TEXTS_PER_DEFAULT_TOPIC: usize = 30;
/// Topics and their phrases are learned from at most this many texts, so the time grows linearly.
const SAMPLE_SIZE: usize = 8192;
const EXAMPLE_COUNT: usize = 3;
/// A topic that is found is named after this many of its phrases.
const PHRASES_IN_NAME: usize = 3;

/// Which topics there are.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number of topics, or an array of their names")]
pub enum TopicChoice {
    /// This many are found in the texts.
    Count(usize),
    /// These names, such as "delivery", say what each is about.
    Names(Vec<String>),
}

/// The options of [`find_topics`].
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TopicOptions {
    /// How many topics to find, or an array of names such as ["delivery", "price"]. The default is 10, or fewer for few texts.
    pub topics: Option<TopicChoice>,
    /// The sentence encoder. The default is all-MiniLM-L6-v2, or a multilingual MiniLM for texts that are not English.
    pub encoder: Option<String>,
    /// The seed and the device. Scripts get them from the command line.
    #[serde(skip)]
    pub run: RunSettings,
}

impl Options for TopicOptions {
    fn check(&self) -> Result<()> {
        match &self.topics {
            None => Ok(()),
            Some(TopicChoice::Count(count)) => within("topics", *count, 0..=MAX_TOPICS),
            Some(TopicChoice::Names(names)) => {
                ensure!(
                    (1..=MAX_TOPICS).contains(&names.len()),
                    "`topics` needs 1 to {MAX_TOPICS} names, but has {}",
                    names.len()
                );
                for (index, name) in names.iter().enumerate() {
                    ensure!(!name.trim().is_empty(), "name {} of `topics` is empty", index + 1);
                    ensure!(!names[..index].contains(name), "`topics` has the name `{name}` twice");
                    ensure!(
                        !name.eq_ignore_ascii_case(OTHER),
                        "`topics` must not have the name `{OTHER}`, which is always added"
                    );
                }
                Ok(())
            }
        }
    }
}

/// The options of [`encode_texts`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EncodeOptions {
    /// A folder, or a name on the Hugging Face hub.
    pub encoder: String,
}

impl Default for EncodeOptions {
    fn default() -> Self {
        EncodeOptions { encoder: ENGLISH_ENCODER.into() }
    }
}

impl Options for EncodeOptions {}

/// A row for each text, with its sentence embedding.
pub fn encode_texts(texts: &[&str], options: &EncodeOptions, device: Device) -> Result<Array2<f32>> {
    Encoder::load(&options.encoder, Default::default())?.encode(texts, device)
}

/// The topics of some texts.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Topics {
    /// Found topics are sorted by size, and named ones keep their order. If some texts fit none, the last is [`OTHER`].
    pub topics: Vec<Topic>,
    /// The index in `topics` of each text's topic. It is empty if there are no topics.
    pub of_texts: Vec<usize>,
}

/// What some texts are about.
#[derive(Debug, Clone, Serialize)]
pub struct Topic {
    /// The user's name for it, or its first phrases.
    pub name: String,
    /// The number of its texts.
    pub size: usize,
    /// The words and pairs of words that are far more frequent in it than elsewhere.
    pub phrases: Vec<String>,
    /// Its most typical texts.
    pub examples: Vec<String>,
}

impl TopicOptions {
    /// The number of topics, apart from [`OTHER`], that `text_count` texts get.
    #[doc(hidden)]
    pub fn count_topics(&self, text_count: usize) -> usize {
        match &self.topics {
            Some(TopicChoice::Count(count)) => *count,
            Some(TopicChoice::Names(names)) => names.len(),
            None => Some(DEFAULT_TOPIC_COUNT.min(text_count / MIN_TEXTS_PER_DEFAULT_TOPIC))
                .filter(|&count| count > 1)
                .unwrap_or(0),
        }
    }

    fn get_names(&self) -> Option<&[String]> {
        if let Some(TopicChoice::Names(names)) = &self.topics { Some(names) } else { None }
    }

    /// The encoder for `texts`. Topics can be found from words alone if the default one cannot be downloaded.
    fn load_encoder(&self, texts: &[&str]) -> Result<Option<Encoder>> {
        let name = self.encoder.as_deref().unwrap_or_else(|| match DETECTOR.select_language(texts) {
            Language::English => ENGLISH_ENCODER,
            Language::Other => MULTILINGUAL_ENCODER,
        });
        match Encoder::load(name, Default::default()) {
            Err(Error::Unavailable(_)) if self.encoder.is_none() && self.get_names().is_none() => {
                notice(format!(
                    "{name} cannot be downloaded, so the topics are found from words alone, which is less accurate."
                ));
                Ok(None)
            }
            loaded => loaded.map(Some),
        }
    }
}

/// Gives each text one topic.
pub fn find_topics(texts: &[&str], options: &TopicOptions) -> Result<Topics> {
    options.check()?;
    let topic_count = options.count_topics(texts.len());
    if topic_count == 0 {
        return Ok(Topics::default());
    }
    let names = options.get_names();
    let needed_count = if names.is_some() { 2 } else { topic_count.max(2) };
    ensure!(
        texts.len() >= needed_count,
        "these topics need at least {needed_count} texts, but there are {}",
        texts.len()
    );
    let simplified: Vec<String> = texts.iter().map(|text| simplify_text(text)).collect();
    let simplified: Vec<&str> = simplified.iter().map(String::as_str).collect();
    let encoder = options.load_encoder(texts)?;
    let width = encoder.as_ref().map_or(0, Encoder::columns) + space::WORD_DIMENSIONS;
    memory::check("the embeddings of the topics", &[texts.len(), width, 12])?;
    let context = RunContext::for_dataset(options.run.device);
    let encode = |texts: &[&str]| match &encoder {
        Some(encoder) => encoder.encode_in(texts, &context),
        None => Ok(Array2::zeros((texts.len(), 0))),
    };

    let seed = options.run.seed;
    let sample =
        index::sample(&mut random::stream(seed, "topics", 0), texts.len(), texts.len().min(SAMPLE_SIZE)).into_vec();
    let embeddings = encode(&simplified)?;
    let mean = embeddings.mean_axis(Axis(0)).expect("there are texts");
    let embeddings = space::normalise_rows(embeddings - &mean);
    let points = space::join_with_words(&embeddings, &simplified, &sample, seed, &context)?;
    let assignment = match names {
        Some(names) => {
            let names = space::normalise_rows(encode(&Vec::from_iter(names.iter().map(String::as_str)))? - &mean);
            assignment::assign_to_names(&points, &embeddings, &names, &sample)?
        }
        None => assignment::cluster(&points, topic_count, &sample, seed)?,
    };
    Ok(describe_topics(texts, &assignment, topic_count, names, &sample))
}

fn describe_topics(
    texts: &[&str],
    assignments: &[Assignment],
    topic_count: usize,
    names: Option<&[String]>,
    sample: &[usize],
) -> Topics {
    let mut members = vec![Vec::new(); topic_count + 1];
    let get_topic = |text: usize| assignments[text].topic.unwrap_or(topic_count);
    (0..texts.len()).for_each(|text| members[get_topic(text)].push(text));
    let phrases = phrases::find_distinctive(sample.iter().map(|&text| (texts[text], get_topic(text))), topic_count + 1);

    let is_shown = |&topic: &usize| !members[topic].is_empty() || (names.is_some() && topic < topic_count);
    let mut order: Vec<usize> = (0..=topic_count).filter(is_shown).collect();
    if names.is_none() {
        order.sort_by_key(|&topic| (topic == topic_count, std::cmp::Reverse(members[topic].len())));
    }
    let mut result = Topics { topics: Vec::new(), of_texts: vec![0; texts.len()] };
    for (index, topic) in order.into_iter().enumerate() {
        let members = &mut members[topic];
        members.iter().for_each(|&text| result.of_texts[text] = index);
        members.sort_by(|&a, &b| assignments[b].similarity.total_cmp(&assignments[a].similarity));
        // Texts that differ only in mentions, letter case or punctuation are one example.
        let mut keys = HashSet::default();
        let is_new =
            |text: &&str| keys.insert(simplify_text(text).to_lowercase().replace(|it: char| !it.is_alphanumeric(), ""));
        let examples =
            members.iter().map(|&text| texts[text]).filter(is_new).take(EXAMPLE_COUNT).map(String::from).collect();
        let phrases = phrases[topic].clone();
        let summary = phrases[..phrases.len().min(PHRASES_IN_NAME)].join(", ");
        let name = match names {
            _ if topic == topic_count => OTHER.into(),
            Some(names) => names[topic].clone(),
            None if ["", OTHER].contains(&&*summary) || result.topics.iter().any(|other| other.name == summary) => {
                format!("topic {}", index + 1)
            }
            None => summary,
        };
        result.topics.push(Topic { name, size: members.len(), phrases, examples });
    }
    result
}

impl fmt::Display for Topics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rows = self.topics.iter().map(|topic| vec![topic.name.clone(), with_commas(topic.size)]);
        write!(
            f,
            "{} of {}\n{}",
            counted(self.topics.len(), "topic"),
            counted(self.of_texts.len(), "text"),
            table(rows, |column| column == 1)
        )
    }
}
