//! Reads the annotations of a Label Studio task as one answer to each question.

use indexmap::IndexMap;
use sentsh_labels::label::DISPUTED;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Annotation {
    #[serde(default)]
    was_cancelled: bool,
    result: Vec<Answer>,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    from_name: String,
    #[serde(default)]
    value: Value,
}

impl Answer {
    /// The answer as a label, or as a list of several. A span or a free text is not a label.
    fn to_label(&self) -> Option<String> {
        let Some(choices) = self.value.get("choices").and_then(Value::as_array) else {
            return self.value.get("rating").map(Value::to_string);
        };
        let mut choices: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
        choices.sort_unstable();
        if choices.len() > 1 { Some(Value::from(choices).to_string()) } else { choices.pop().map(String::from) }
    }
}

/// The name of each question with the label that all its annotations give, or else [`DISPUTED`]. Returns `None` if
/// `annotations` does not have Label Studio's form, or has only other kinds of answers.
pub fn merge_annotations(annotations: &RawValue) -> Option<IndexMap<String, String>> {
    let annotations: Vec<Annotation> = serde_json::from_str(annotations.get()).ok()?;
    let mut labels = IndexMap::new();
    let accepted = annotations.iter().filter(|annotation| !annotation.was_cancelled);
    let answers: Vec<&Answer> = accepted.flat_map(|annotation| &annotation.result).collect();
    for answer in &answers {
        let Some(label) = answer.to_label() else { continue };
        let merged = labels.entry(answer.from_name.clone()).or_insert_with(|| label.clone());
        if *merged != label {
            *merged = DISPUTED.into();
        }
    }
    (answers.is_empty() || !labels.is_empty()).then_some(labels)
}
