//! What holds for every family.

use sentsh_data::Dataset;

use super::*;
use crate::features::Features;
use crate::majority::Majority;

fn books() -> Dataset {
    Dataset::load("sample-books", &Default::default()).unwrap()
}

fn bag_of_words() -> Model {
    Model::logreg(Features::ngrams(Default::default()).unwrap(), Default::default()).unwrap()
}

#[test]
fn a_new_family_is_trained_combined_saved_and_compared_like_the_others() {
    let dataset = books();
    let majority = Model::new(Majority);
    let classifier = majority.fit(&dataset, &Default::default()).unwrap();
    let predicted = classifier.predict(&["anything"]).unwrap()[0].0;
    let count = |label: &str| dataset.train.iter().filter(|row| &*row.label == label).count();
    assert!(classifier.labels().iter().all(|label| count(label) <= count(predicted)));

    let best = Model::best_of(vec![majority.clone(), bag_of_words().named("words")]).unwrap();
    assert_eq!(best.fit(&dataset, &Default::default()).unwrap().name(), "words");

    let ensemble = Model::ensemble(vec![majority.clone(), bag_of_words()]).unwrap();
    let trained = ensemble.fit(&dataset, &Default::default()).unwrap().refit(&dataset, &Default::default()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    trained.save(&folder.path().join("model")).unwrap();
    let loaded = Classifier::load(&folder.path().join("model")).unwrap();
    assert_eq!(loaded.probabilities(&["a fine book"]), trained.probabilities(&["a fine book"]));

    let task = job::Task::new(&dataset, vec![(0, dataset.test.clone())], None);
    for model in [&majority, &best, &ensemble] {
        let training = &task.training_for(model);
        let job =
            job::Job { model, task: &task, training, seed: 1, metric: Default::default(), device: Default::default() };
        assert_eq!(job.run().unwrap().tests[0].predictions.len(), dataset.test.len());
        assert!(!model.is_random());
    }
}

#[test]
fn a_classifier_saved_without_a_version_keeps_its_predictions() {
    let pairs = [
        [("❤\u{fe0f}", 0.900_947), ("❤", 0.049_058)],
        [("\u{200e}good", 0.970_789), ("good", 0.916_788)],
        [("İyi", 0.963_890), ("iyi", 0.070_105)],
        [("caf&eacute;", 0.981_467), ("café", 0.024_790)],
        [("a@b.com", 0.976_724), ("a @ b.com", 0.116_624)],
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, include_bytes!("../../../tests/fixtures/classifiers/tokenizer-1.model")).unwrap();
    let original = crate::Classifier::load(file.path()).unwrap();
    original.save(file.path()).unwrap();
    let saved_again = crate::Classifier::load(file.path()).unwrap();
    for classifier in [original, saved_again] {
        for (text, expected) in pairs.as_flattened() {
            let positive = classifier.probabilities(&[text]).unwrap()[(0, 1)];
            assert!((positive - expected).abs() < 1e-5, "{text}: {positive}");
        }
    }
}

#[test]
fn the_default_retries_outlast_a_quota_for_one_minute() {
    let backoffs =
        (0..crate::llm::LlmOptions::default().retries).map(sentsh_io::download::chat::get_rate_limit_backoff);
    assert_eq!(backoffs.sum::<std::time::Duration>().as_secs(), 62);
}
