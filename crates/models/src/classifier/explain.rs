//! Explains a prediction of any kind of model by leaving out one word at a time (occlusion), or of a network by its attention.

use sentsh_data::tokenizer;
use sentsh_runtime::{Result, ensure, failure};
use sentsh_statistics::argmax;
use serde::Serialize;

use super::Classifier;
use crate::Attention;

/// In a text with more words, neighbouring words are left out together, so that the work is linear in its length.
const MAX_PARTS: usize = 256;

/// A prediction, and each word's contribution to it.
#[derive(Debug, Clone, Serialize)]
pub struct Explanation {
    /// The predicted label.
    pub label: String,
    /// Its probability.
    pub confidence: f32,
    /// Each word in order, with how much the label's log-odds fall without it. A positive number supports the label.
    pub words: Vec<(String, f32)>,
}

impl Classifier {
    /// The attention weights for `text`. Fails unless the classifier is a network with attention.
    pub fn attention(&self, text: &str) -> Result<Attention> {
        self.fitted.attention(text)?.ok_or_else(|| {
            failure!(
                "{} has no attention weights. A network has them if it uses nn::pool(\"attention\"), \
                 nn::self_attention, `attend` or `softmax`. For any other model, use `explain`",
                self.name()
            )
        })
    }

    /// Explains the prediction for `text`.
    pub fn explain(&self, text: &str) -> Result<Explanation> {
        let spans = tokenizer::spans(text);
        let groups = spans.chunks(spans.len().div_ceil(MAX_PARTS).max(1));
        let parts: Vec<_> = groups.map(|group| group[0].start..group[group.len() - 1].end).collect();
        let without_each_part: Vec<String> =
            parts.iter().map(|part| [&text[..part.start], &text[part.end..]].join(" ")).collect();
        let texts: Vec<&str> = [text].into_iter().chain(without_each_part.iter().map(String::as_str)).collect();
        let probabilities = self.probabilities(&texts)?;
        let class = argmax(probabilities.row(0));
        ensure!(
            probabilities[(0, class)] > 0.0,
            "{} gives this text no label, so there is nothing to explain",
            self.name()
        );
        // A probability can be exactly 0, as it always is for a rule.
        let log = |probability: f32| probability.max(f32::MIN_POSITIVE).ln();
        let log_odds = |row: usize| {
            let others = probabilities.row(row).into_iter().enumerate().filter(|(other, _)| *other != class);
            log(probabilities[(row, class)]) - log(others.map(|(_, probability)| probability).sum())
        };
        let words = parts.into_iter().zip(1..).map(|(part, row)| (text[part].to_owned(), log_odds(0) - log_odds(row)));
        Ok(Explanation {
            label: self.labels()[class].clone(),
            confidence: probabilities[(0, class)],
            words: words.collect(),
        })
    }
}
