//! Reads an LLM's answer. It counts only if all of it is a label: a sentence that names a label may mean another one.

use sentsh_labels::label;
use serde_json::Value;

/// The key of the label in a constrained answer.
pub const LABEL_KEY: &str = "label";

/// The one of `labels` that `answer` is.
pub fn parse_label<'a>(answer: &str, labels: &'a [String]) -> Option<&'a str> {
    let answer = unwrap_answer(answer);
    let name = normalize(&answer);
    // "OK" and "good" can be the names of labels, but as an answer they may only mean that the model agrees.
    let is_sentiment_name = ["negative", "neutral", "positive"].iter().any(|word| name.ends_with(word));
    let strength = label::strength(&name).filter(|_| is_sentiment_name);
    find_only(labels, |label| label == answer)
        .or_else(|| find_only(labels, |label| !name.is_empty() && normalize(label) == name))
        .or_else(|| find_only(labels, |label| strength.is_some() && label::strength(label) == strength))
}

/// `answer` without the reasoning before it, and without a code fence or a JSON object around it.
fn unwrap_answer(answer: &str) -> String {
    let answer = answer.rsplit_once("</think>").map_or(answer, |(_, rest)| rest).trim();
    let unfenced = answer.trim_start_matches("```json").trim_matches('`');
    match &serde_json::from_str::<Value>(unfenced).unwrap_or_default()[LABEL_KEY] {
        Value::Null => answer.into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The canonical spelling of `text`, without quotes, Markdown, a final full stop, or the "Label:" that ends the prompt.
fn normalize(text: &str) -> String {
    let is_decoration = |c: char| c.is_whitespace() || "\"'`*“”‘’«»".contains(c);
    let text = text.to_lowercase().replace('_', " ");
    let text = text.trim_start_matches(is_decoration);
    let text = text.strip_prefix("label:").unwrap_or(text).trim_start_matches(is_decoration);
    label::canonical(text.trim_end_matches(|c| is_decoration(c) || ".!。".contains(c)))
}

fn find_only(labels: &[String], is_match: impl Fn(&str) -> bool) -> Option<&str> {
    let mut matches = labels.iter().map(String::as_str).filter(|label| is_match(label));
    matches.next().filter(|_| matches.next().is_none())
}
