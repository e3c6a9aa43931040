//! Loads a sequence classifier that was published with its own head and label names.

use sentsh_compute::int8::Precision;
use sentsh_runtime::limits::MAX_LABELS;
use sentsh_runtime::{Context, Device, Result, ensure, failure};
use serde_json::Value;

use super::files::{self, CONFIG};
use super::fitted::SequenceClassifier;
use super::pretrained::Overrides;
use super::transformer::Head;
use super::{Pretrained, architecture, config, hub};

/// Reads the classifier in the folder `name`, or the one of that name on the hub. Returns it with its labels.
pub fn load(name: &str, precision: Precision, device: Device) -> Result<(SequenceClassifier, Vec<String>)> {
    let folder = hub::locate(name, |config| labels(config).map(drop))?;
    let read = || -> Result<_> {
        let config = files::config(&folder)?;
        let labels = labels(&config)?;
        let pooling = architecture::configure(&config).context(CONFIG)?.classifier_pooling();
        let overrides = Overrides { prefix: Some(""), max_tokens: None, pooling: Some(pooling), precision };
        let encoder = Pretrained::read(name, &folder, overrides, Some(Head::Published { classes: labels.len() }))?;
        Ok((SequenceClassifier::for_inference(&encoder, device)?, labels))
    };
    read().context(name)
}

/// The label of each class in `config.json`. Fails unless the model gives each text exactly one of them.
fn labels(config: &Value) -> Result<Vec<String>> {
    ensure!(
        config::is_classifier(config),
        "this model has no classification head. To train one on it, use --encoder, or encoder(..) in a script"
    );
    // transformers leaves `id2label` out if it has the default value.
    let Some(names) = config["id2label"].as_object() else { return Ok(vec!["LABEL_0".into(), "LABEL_1".into()]) };
    let problem = config["problem_type"].as_str();
    ensure!(
        names.len() >= 2 && problem.is_none_or(|problem| problem == "single_label_classification"),
        "this model predicts a number, or several labels for a text. sentsh needs one label for each text"
    );
    ensure!(names.len() <= MAX_LABELS, "this model has {} labels; the limit is {MAX_LABELS}", names.len());
    let name_of = |class: usize| {
        let name = names.get(&class.to_string()).and_then(Value::as_str);
        name.map(String::from).ok_or_else(|| failure!("{CONFIG}: `id2label` has no name for the class {class}"))
    };
    (0..names.len()).map(name_of).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::encoder::tests::{FIXTURES, Oracle};
    use crate::{Fitted, RunContext};

    fn check_against(oracle: &str, folder: &str, is_used: fn(&str) -> bool) {
        let oracle: Oracle = serde_json::from_slice(&std::fs::read(oracle).unwrap()).unwrap();
        let texts: Vec<&str> = oracle.texts.iter().map(String::as_str).filter(|text| is_used(text)).collect();
        assert!(!oracle.classifiers.is_empty());
        for expected in oracle.classifiers {
            let (classifier, _) = load(&format!("{folder}{}", expected.model), Precision::F32, Device::Cpu).unwrap();
            expected
                .assert_matches(&classifier.probabilities(&texts, &RunContext::for_new_texts(Device::Cpu)).unwrap());
        }
    }

    #[test]
    fn every_architecture_gives_the_probabilities_of_transformers() {
        check_against(&format!("{FIXTURES}vectors.json"), FIXTURES, |text| text.chars().count() < 20);
        check_against(&format!("{FIXTURES}variants.json"), FIXTURES, |text| text.chars().count() < 20);
    }

    #[test]
    #[ignore = "downloads 270 MB, and needs ENCODER_ORACLE to name what `tests/oracles/encoders.py --real` wrote"]
    fn real_models_give_the_probabilities_of_transformers() {
        check_against(&std::env::var("ENCODER_ORACLE").unwrap(), "", |text| text.chars().count() < 20);
    }

    #[test]
    fn a_model_that_does_not_choose_one_label_is_refused() {
        let config = |names: Value, problem: Value| json!({ "architectures": ["BertForSequenceClassification"], "id2label": names, "problem_type": problem });
        assert_eq!(labels(&config(json!({ "1": "b", "0": "a" }), Value::Null)).unwrap(), ["a", "b"]);
        assert!(labels(&config(json!({ "0": "score" }), Value::Null)).is_err());
        assert!(labels(&config(json!({ "0": "a", "1": "b" }), "multi_label_classification".into())).is_err());
        assert!(labels(&json!({ "architectures": ["BertModel"] })).unwrap_err().to_string().contains("--encoder"));
    }
}
