//! Makes a slow classifier fast: a student learns its probabilities, and answers the texts that it is sure of.

use std::fmt;
use std::sync::Arc;

use ndarray::{Array2, Axis};
use rand::seq::SliceRandom;
use schemars::JsonSchema;
use sentsh_data::related::{Groups, Relation, SeenRows};
use sentsh_data::{Row, Split};
use sentsh_runtime::options::within;
use sentsh_runtime::run_settings::DEFAULT_SEED;
use sentsh_runtime::text::{counted, percent, with_commas};
use sentsh_runtime::{Error, Options, Result, ensure, failure, notice, random};
use sentsh_statistics::{Threshold, Trial, argmax};
use serde::{Deserialize, Serialize};

use super::{Classifier, Metadata, Origin};
use crate::cascade::{Cascade, compute_margins};
use crate::features::{Features, NgramOptions, Weight};
use crate::linear::{Examples, distil};
use crate::{Fitted, Report, RunContext};

const STATIC_ENCODER: &str = "minishlab/potion-base-8M";
/// The fewest texts that can be divided between training, choosing the student and choosing the threshold.
const MIN_ROWS: usize = 100;
/// The share and the maximum number of the texts that the student does not learn from.
const HELD_OUT_SHARE: f64 = 0.3;
const MAX_HELD_OUT: usize = 5000;
/// This share of those chooses the threshold, and the others choose the student.
const CHECK_SHARE: f64 = 0.8;
/// A slower student must lower the divergence from the teacher by this fraction.
const MIN_GAIN: f32 = 0.05;

/// The options of [`Classifier::accelerate`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AccelerateOptions {
    /// The least share of new texts that must get the same label as from the classifier. With 0, the student answers all.
    pub agreement: f64,
    /// The most texts that the classifier labels for the student. More texts give a faster result.
    pub rows: usize,
    /// The encoder that students may use beside n-grams. The default is the static model minishlab/potion-base-8M.
    pub encoder: Option<String>,
    /// The seed that divides the texts. Scripts get it from the command line.
    #[serde(skip)]
    pub seed: u64,
}

impl Default for AccelerateOptions {
    fn default() -> Self {
        AccelerateOptions { agreement: 0.95, rows: 20_000, encoder: None, seed: DEFAULT_SEED }
    }
}

impl Options for AccelerateOptions {
    fn check(&self) -> Result<()> {
        ensure!(
            (0.0..1.0).contains(&self.agreement),
            "`agreement` must be at least 0 and less than 1, such as 0.95, but is {}",
            self.agreement
        );
        within("rows", self.rows, MIN_ROWS..=10_000_000)
    }
}

/// An accelerated classifier, and what was measured on texts that its student did not learn from.
#[derive(Debug, Clone)]
pub struct Acceleration {
    /// The result.
    pub classifier: Classifier,
    /// The features of the student that was chosen.
    pub student: &'static str,
    /// The number of held-out texts.
    pub held_out_count: usize,
    /// The share of them that get the same label as from the original classifier.
    pub agreement: f64,
    /// The share of them that are sent to the original classifier.
    pub sent_share: f64,
    /// The texts per second of the original classifier.
    pub original_speed: f64,
    /// The texts per second of the result.
    pub speed: f64,
}

impl Classifier {
    /// A faster classifier for texts like `texts`, which need no labels. On new texts from the same source, it gives this
    /// classifier's label at least as often as `options.agreement` asks, with 97.5% confidence.
    pub fn accelerate(&self, texts: &[&str], options: &AccelerateOptions) -> Result<Acceleration> {
        options.check()?;
        let (rows, unseen_count) = self.sample_rows(texts, options)?;
        let groups = Groups::of(&rows);
        let [check_rows, dev_rows, train_rows] = divide_by_group(&groups, unseen_count, options.seed)?;
        let students = list_students(options)?;

        let context = RunContext::for_dataset(self.device);
        // The first texts load the models of `ready`, which must not count as its speed.
        self.answers(&rows[..MIN_ROWS].iter().map(|row| &*row.text).collect::<Vec<_>>(), &context)?;
        let (answers, teacher_seconds) = context.timed(|| self.answers(&rows.texts(), &context))?;
        let [check, dev, train] = [&check_rows, &dev_rows, &train_rows].map(|indices| Examples {
            texts: indices.iter().map(|&index| &*rows[index].text).collect(),
            probabilities: answers.probabilities.select(Axis(0), indices),
        });
        let context = RunContext::for_new_texts(self.device);
        let (student_name, student) = select_student(students, &train, &dev, &context)?;

        let (probabilities, student_seconds) = context.timed(|| student.probabilities(&check.texts, &context))?;
        let margins = compute_margins(&*student, &check.texts, &probabilities);
        let is_agreed = |index: usize| argmax(probabilities.row(index)) == answers.classes[check_rows[index]];
        let trials = check_rows.iter().enumerate().map(|(index, &row)| Trial {
            confidence: margins[index],
            is_correct: is_agreed(index),
            group: groups.of_rows[row],
        });
        let min_margin = if options.agreement == 0.0 { 0.0 } else { choose_margin(trials.collect(), options)? };
        let compute_share = |test: &dyn Fn(usize) -> bool| {
            (0..margins.len()).filter(|&index| test(index)).count() as f64 / margins.len() as f64
        };
        let sent_share = compute_share(&|index| margins[index] < min_margin);
        let agreement = compute_share(&|index| margins[index] < min_margin || is_agreed(index));

        let fitted: Arc<dyn Fitted> = if options.agreement == 0.0 {
            student.into()
        } else {
            let (teacher, calibration) = (self.fitted.clone(), self.calibration);
            Arc::new(Cascade { student, teacher, calibration, min_margin, teacher_share: sent_share })
        };
        let learned_rows = [train_rows, dev_rows].concat();
        let learned_rows = rows.select_with(learned_rows, |index| rows[index].clone());
        let original_speed = rows.len() as f64 / teacher_seconds;
        Ok(Acceleration {
            classifier: self.with_student(fitted, &learned_rows, options),
            student: student_name,
            held_out_count: margins.len(),
            agreement,
            sent_share,
            original_speed,
            speed: (student_seconds / margins.len() as f64 + sent_share / original_speed).recip(),
        })
    }

    /// A random sample of `texts`, and how many of its first rows are new to this classifier. It is too sure of its own
    /// training texts, so those only fill the sample up, and are never held out.
    fn sample_rows(&self, texts: &[&str], options: &AccelerateOptions) -> Result<(Split, usize)> {
        let label: Arc<str> = "".into();
        let rows: Split = texts.iter().enumerate().map(|(index, &text)| Row::new(index, text, label.clone())).collect();
        let is_seen: Vec<bool> = self.find_relations(&rows).into_iter().map(|it| it != Relation::Unrelated).collect();
        let unseen_count = is_seen.iter().filter(|&&is_seen| !is_seen).count();
        ensure!(
            unseen_count >= MIN_ROWS,
            "accelerating needs at least {MIN_ROWS} texts that the classifier was not trained on, and some thousands are \
             better, but there are {unseen_count} among the {}",
            counted(rows.len(), "text")
        );
        let mut indices = Vec::from_iter(0..rows.len());
        indices.shuffle(&mut random::stream(options.seed, "accelerate", 0));
        indices.sort_by_key(|&index| is_seen[index]);
        indices.truncate(options.rows);
        Ok((rows.select_with(indices, |index| rows[index].clone()), unseen_count.min(options.rows)))
    }

    /// This classifier with another model. The texts that the student has learned from are never scored, because it
    /// agrees with its teacher more often on those.
    fn with_student(&self, fitted: Arc<dyn Fitted>, learned_rows: &Split, options: &AccelerateOptions) -> Classifier {
        if self.threshold.is_some() {
            notice("The threshold of --target-accuracy does not hold for the student, so the result has none.");
        }
        let metadata = Metadata {
            name: format!("{} (accelerated)", self.name()),
            recipe: format!("accelerate({}{})", self.recipe(), options.as_argument()),
            report: Report::default(),
            ..Metadata::clone(&self.metadata)
        };
        Classifier {
            metadata: metadata.into(),
            fitted,
            // The student and the cascade hold their own temperatures.
            calibration: None,
            threshold: None,
            tuned: None,
            pretraining_rows: SeenRows::union([&self.pretraining_rows, &SeenRows::of([learned_rows])]),
            origin: if matches!(self.origin, Origin::Trained) { Origin::Trained } else { Origin::Published },
            ..self.clone()
        }
    }
}

/// The indices of the rows that choose the threshold, that choose the student, and that train it. Related rows stay
/// together, and only the first `unseen_count` rows can be held out.
fn divide_by_group(groups: &Groups, unseen_count: usize, seed: u64) -> Result<[Vec<usize>; 3]> {
    let mut members = vec![Vec::new(); groups.count()];
    for (row, &group) in groups.of_rows.iter().enumerate() {
        members[group as usize].push(row);
    }
    members.shuffle(&mut random::stream(seed, "accelerate", 1));
    let held_out_count = ((HELD_OUT_SHARE * groups.of_rows.len() as f64) as usize).min(MAX_HELD_OUT).min(unseen_count);
    let check_count = (CHECK_SHARE * held_out_count as f64) as usize;
    let sizes = [check_count, held_out_count - check_count];
    let mut parts: [Vec<usize>; 3] = Default::default();
    for rows in members {
        let has_room = |&part: &usize| parts[part].len() < sizes[part] && rows.iter().all(|&row| row < unseen_count);
        parts[(0..sizes.len()).find(has_room).unwrap_or(sizes.len())].extend(&rows);
    }
    ensure!(
        parts.iter().all(|rows| !rows.is_empty()),
        "nearly all texts are copies of each other, so none can be held out"
    );
    Ok(parts)
}

/// The name and the features of each candidate, from the fastest to the slowest.
fn list_students(options: &AccelerateOptions) -> Result<Vec<(&'static str, Features)>> {
    let tfidf = NgramOptions { weight: Weight::Tfidf, ..Default::default() };
    let words = Features::ngrams(NgramOptions { words: Some([1, 2]), ..tfidf.clone() })?;
    let characters = Features::ngrams(NgramOptions { chars: Some([2, 5]), min_count: 2, ..tfidf })?;
    let with_characters = words.concat(&characters)?;
    match Features::encoder(options.encoder.as_deref().unwrap_or(STATIC_ENCODER), Default::default()) {
        Ok(embeddings) => Ok(vec![
            ("words", words.clone()),
            ("words and embeddings", words.concat(&embeddings)?),
            ("words, characters and embeddings", with_characters.concat(&embeddings)?),
        ]),
        Err(Error::Unavailable(_)) if options.encoder.is_none() => {
            notice(format!("{STATIC_ENCODER} cannot be downloaded, so the student uses only n-grams."));
            Ok(vec![("words", words), ("words and characters", with_characters)])
        }
        Err(error) => Err(error),
    }
}

/// The student that imitates the teacher best on `dev`. Timings do not decide, so the same seed gives the same result.
fn select_student(
    students: Vec<(&'static str, Features)>,
    train: &Examples,
    dev: &Examples,
    context: &RunContext,
) -> Result<(&'static str, Box<dyn Fitted>)> {
    let take_logarithm = |probabilities: &Array2<f32>| probabilities.mapv(|value| value.max(f32::MIN_POSITIVE).ln());
    let mut best = None;
    let mut lowest_divergence = f32::INFINITY;
    for (name, features) in students {
        let student = distil(&features, train, dev, context)?;
        let log_ratios =
            take_logarithm(&dev.probabilities) - take_logarithm(&student.probabilities(&dev.texts, context)?);
        let divergence = (log_ratios * &dev.probabilities).sum();
        if divergence < (1.0 - MIN_GAIN) * lowest_divergence {
            lowest_divergence = divergence;
            best = Some((name, student));
        }
    }
    Ok(best.expect("the first student has a finite divergence"))
}

fn choose_margin(trials: Vec<Trial>, options: &AccelerateOptions) -> Result<f32> {
    let threshold = Threshold::choose_with_fallback(options.agreement, trials);
    let needed_count = (threshold.fewest_rows_needed() as f64 / (HELD_OUT_SHARE * CHECK_SHARE)).ceil() as usize;
    threshold.confidence.ok_or_else(|| {
        failure!(
            "{} cannot show an agreement of {}. Lower `agreement`, or give more texts: at least {} that are not copies of each other",
            counted(threshold.rows, "held-out text"),
            options.agreement,
            with_commas(needed_count)
        )
    })
}

impl fmt::Display for Acceleration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let gain = match self.speed / self.original_speed {
            ratio if ratio > 1.0 => format!("{ratio:.1} times as fast as"),
            _ => "no faster than".into(),
        };
        write!(
            f,
            "The result is {gain} the model, and has {}% agreement with it: that share of {} got the same label from \
             both.\n\nA student that reads {} answers {}% of the texts, and {}% are sent to the model. \
             That is {} texts a second, where the model alone labels {}.",
            percent(self.agreement),
            counted(self.held_out_count, "held-out text"),
            self.student,
            percent(1.0 - self.sent_share),
            percent(self.sent_share),
            with_commas(self.speed.round() as usize),
            with_commas(self.original_speed.round() as usize),
        )
    }
}
