//! Gives a trained model other labels, which are matched to its own by meaning.

use std::sync::Arc;

use ndarray::Array2;
use sentsh_labels::label;
use sentsh_runtime::archive::{Writer, field};
use sentsh_runtime::text::list;
use sentsh_runtime::{Result, ensure, notice};
use serde_json::{Value, json};

use crate::fitted::Loader;
use crate::{Fitted, RunContext};

/// The name of a relabelled model in a saved classifier.
pub(super) const KIND: &str = "relabelled";

/// A model whose classes are merged or dropped. The probabilities of the remaining ones are scaled to a sum of 1.
pub(super) struct Relabelled {
    inner: Arc<dyn Fitted>,
    /// For each class of `inner`, the class that it becomes.
    targets: Vec<Option<usize>>,
    classes: usize,
}

impl Relabelled {
    pub fn new(inner: Arc<dyn Fitted>, targets: Vec<Option<usize>>, classes: usize) -> Self {
        Relabelled { inner, targets, classes }
    }

    /// The targets that make the model `name`, which predicts the labels `own`, predict the labels `wanted`. The user is
    /// told how they were matched. It is an error if fewer than two of `wanted` could be predicted.
    pub fn targets(name: &str, own: &[String], wanted: &[String]) -> Result<Vec<Option<usize>>> {
        let targets = match_by_meaning(own, wanted);
        let mut reached: Vec<usize> = targets.iter().flatten().copied().collect();
        reached.sort_unstable();
        reached.dedup();
        ensure!(
            reached.len() >= 2,
            "{name} predicts {}, which cannot be matched to the labels {}. Say what its labels mean: \
             --labels '{first}={target},..', or in a script classifier(name, #{{ labels: #{{ {first:?}: {target:?}, .. }} }})",
            list(own, 8),
            list(wanted, 8),
            first = own[0],
            target = wanted.first().map_or("negative", String::as_str),
        );
        let pairs = own.iter().zip(&targets).filter_map(|(own, target)| Some((own, &wanted[(*target)?])));
        let renamed: Vec<String> = pairs
            .filter(|(own, wanted)| label::canonical(own) != label::canonical(wanted))
            .map(|(own, wanted)| format!("`{own}` as `{wanted}`"))
            .collect();
        if !renamed.is_empty() {
            notice(format!("The labels of {name} are matched by meaning: {}.", list(&renamed, 8)));
        }
        let missed: Vec<&String> =
            (0..wanted.len()).filter(|class| !reached.contains(class)).map(|class| &wanted[class]).collect();
        if !missed.is_empty() {
            notice(format!("{name} never predicts {}.", list(&missed, 8)));
        }
        Ok(targets)
    }
}

/// The label among a classifier's `own` that each of the labels `found` in scored rows stands for, if any.
///
/// Labels are matched by spelling. If that leaves some out, and either side has sentiment words, they are matched by
/// meaning, and the user is told how. Two numeric scales are never matched by meaning.
pub(super) fn match_scored_labels<'a>(found: &[String], own: &'a [String]) -> Vec<Option<&'a str>> {
    let by_spelling: Vec<_> = found.iter().map(|name| label::known_spelling(name, own, found)).collect();
    let has_sentiment_words = found.iter().chain(own).any(|name| label::strength(name).is_some());
    // One number alone does not show its scale.
    let is_lone_number = matches!(found, [name] if label::number(name).is_some());
    if !by_spelling.contains(&None) || !has_sentiment_words || is_lone_number {
        return by_spelling;
    }
    let by_meaning = match_by_meaning(found, own).into_iter().map(|class| Some(own[class?].as_str()));
    let matched: Vec<_> = by_spelling.iter().zip(by_meaning).map(|(spelling, meaning)| spelling.or(meaning)).collect();
    let renamed = (0..found.len()).filter(|&index| by_spelling[index].is_none());
    let pairs: Vec<String> =
        renamed.filter_map(|index| Some(format!("`{}` as `{}`", found[index], matched[index]?))).collect();
    if !pairs.is_empty() {
        notice(format!("The labels of the rows are matched by meaning: {}.", list(&pairs, 11)));
    }
    matched
}

/// For each of the labels `own`, the position of the label in `wanted` that means the same.
///
/// Sentiment words and ratings go to the nearest label of the same polarity. The same number can be negative on one scale
/// and positive on another, so ratings are not matched by spelling. Other labels are.
fn match_by_meaning(own: &[String], wanted: &[String]) -> Vec<Option<usize>> {
    let by_spelling = |name: &String| {
        let spelling = label::known_spelling(name, wanted, own)?;
        wanted.iter().position(|other| other == spelling)
    };
    let (Some(own_sentiments), Some(wanted_sentiments)) = (label::sentiments(own), label::sentiments(wanted)) else {
        return own.iter().map(by_spelling).collect();
    };
    let nearest = |sentiment: f64| {
        let candidates = wanted_sentiments.iter().enumerate().filter_map(|(class, other)| Some((class, (*other)?)));
        candidates
            .filter(|(_, other)| other.total_cmp(&0.0) == sentiment.total_cmp(&0.0))
            .min_by(|a, b| (a.1 - sentiment).abs().total_cmp(&(b.1 - sentiment).abs()))
            .map(|(class, _)| class)
    };
    let target = |(name, sentiment): (&String, Option<f64>)| match sentiment {
        Some(sentiment) if label::strength(name).is_some() => by_spelling(name).or_else(|| nearest(sentiment)),
        Some(sentiment) => nearest(sentiment),
        None => by_spelling(name),
    };
    own.iter().zip(own_sentiments).map(target).collect()
}

impl Fitted for Relabelled {
    fn probabilities(&self, texts: &[&str], context: &RunContext) -> Result<Array2<f32>> {
        let inner = self.inner.probabilities(texts, context)?;
        let mut merged = Array2::zeros((texts.len(), self.classes));
        for (inner_row, mut row) in inner.rows().into_iter().zip(merged.rows_mut()) {
            for (probability, target) in inner_row.iter().zip(&self.targets) {
                if let Some(target) = *target {
                    // The sum stays above zero even if a dropped class had all the probability.
                    row[target] += probability + f32::MIN_POSITIVE;
                }
            }
            let sum = row.sum();
            row /= sum;
        }
        Ok(merged)
    }

    fn has_known_word(&self, text: &str) -> Option<bool> {
        self.inner.has_known_word(text)
    }

    fn parameters(&self) -> usize {
        self.inner.parameters()
    }

    fn estimate_cost(&self) -> f64 {
        self.inner.estimate_cost()
    }

    fn has_classes(&self, classes: usize) -> bool {
        self.classes == classes
    }

    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        let model = self.inner.store(writer)?;
        Ok(json!({ "kind": KIND, "model": model, "targets": self.targets, "classes": self.classes }))
    }
}

pub(super) fn restore(content: &Value, loader: &Loader) -> Result<Box<dyn Fitted>> {
    let inner = loader.restore(&content["model"])?;
    let targets: Vec<Option<usize>> = field(content, "targets")?;
    let classes: usize = field(content, "classes")?;
    let is_valid = inner.has_classes(targets.len()) && targets.iter().flatten().all(|target| *target < classes);
    ensure!(is_valid, "the mapping of the labels does not match the model");
    Ok(Box::new(Relabelled::new(inner.into(), targets, classes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The label that each of `own` is matched to, or `-`.
    fn matched(own: &str, wanted: &str) -> String {
        let [own, wanted] = [own, wanted].map(|labels| labels.split(',').map(String::from).collect::<Vec<_>>());
        let names = match_by_meaning(&own, &wanted).into_iter().map(|class| class.map_or("-", |class| &wanted[class]));
        names.collect::<Vec<_>>().join(",")
    }

    #[test]
    fn labels_are_matched_by_meaning() {
        let stars = "1 star,2 stars,3 stars,4 stars,5 stars";
        assert_eq!(matched("POSITIVE,NEGATIVE", "neg,neu,pos"), "pos,neg");
        assert_eq!(matched("negative,neutral,positive", "0,1"), "0,-,1");
        assert_eq!(matched("negative,neutral,positive", "-1,0,1"), "-1,0,1");
        assert_eq!(matched(stars, "negative,positive"), "negative,negative,-,positive,positive");
        assert_eq!(matched(stars, "0,1,2,3,4"), "0,1,2,3,4");
        assert_eq!(matched(stars, "strneg,neg,pos,strpos"), "strneg,neg,-,pos,strpos");
        assert_eq!(matched("1,2,3,4,5", "0,1"), "0,0,-,1,1");
        assert_eq!(matched("Anger,Joy,Fear", "joy,anger"), "anger,joy,-");
        assert_eq!(matched("negative,positive,Spam", "spam,bad,good"), "bad,good,spam");
        assert_eq!(matched("LABEL_0,LABEL_1", "0,1"), "-,-");
    }
}
