//! Calibration, the target accuracy, and the columns that `predict` adds.

use sentsh::data::DatasetOptions;
use sentsh::model::features::Features;
use sentsh::model::linear::{InverseRegularisation, LinearOptions};
use sentsh::model::{Classifier, FitOptions};
use sentsh::{Dataset, Model};

use super::{Sandbox, json, table, with_reviews};

/// Logistic regression with so little regularisation that it is far too confident.
fn overconfident() -> Model {
    let options = LinearOptions { c: InverseRegularisation::One(100.0), balanced: false };
    Model::logreg(Features::ngrams(Default::default()).unwrap(), options).unwrap()
}

fn load(sandbox: &Sandbox, name: &str) -> Dataset {
    Dataset::load(sandbox.path(name).to_str().unwrap(), &DatasetOptions::default()).unwrap()
}

/// The mean confidence minus the accuracy.
fn overconfidence(classifier: &Classifier, rows: &sentsh::Split) -> f64 {
    let scores = classifier.score(rows).unwrap();
    let confidence: f64 = scores.rows.iter().map(|row| f64::from(row.confidence)).sum();
    confidence / scores.rows.len() as f64 - scores.confusion.accuracy()
}

#[test]
fn calibration_corrects_the_confidence_and_changes_no_label() {
    let sandbox = with_reviews();
    let later = load(&sandbox, "later.csv").all();
    let with_dev = load(&sandbox, "reviews.csv").sample(1200);
    let without_dev = with_dev.with_splits([with_dev.train.clone(), Default::default(), Default::default()]);
    for dataset in [with_dev, without_dev] {
        let raw = overconfident().fit(&dataset, &FitOptions { calibrate: false, ..Default::default() }).unwrap();
        let calibrated = overconfident().fit(&dataset, &Default::default()).unwrap();
        let labels = |classifier: &Classifier| -> Vec<String> {
            classifier.predict(&later.texts()).unwrap().into_iter().map(|(label, _)| label.into()).collect()
        };
        assert_eq!(labels(&raw), labels(&calibrated));
        let [before, after] = [&raw, &calibrated].map(|classifier| overconfidence(classifier, &later));
        assert!(before > 0.12 && after.abs() < 0.06, "{before} became {after}");
    }
}

#[test]
fn the_temperature_of_an_svm_is_fitted_on_dev() {
    let sandbox = with_reviews();
    let later = load(&sandbox, "later.csv").all();
    let with_dev = load(&sandbox, "reviews.csv").sample(1200);
    let without_dev = with_dev.with_splits([with_dev.train.clone(), Default::default(), Default::default()]);
    let svm = Model::svm(Features::ngrams(Default::default()).unwrap(), Default::default()).unwrap();
    let options = FitOptions { calibrate: false, ..Default::default() };
    let [before, after] =
        [without_dev, with_dev].map(|data| overconfidence(&svm.fit(&data, &options).unwrap(), &later));
    assert!(before > 0.1 && after.abs() < 0.06, "{before} became {after}");
}

#[test]
fn neither_test_rows_nor_copies_of_training_rows_affect_the_calibration() {
    let sandbox = with_reviews();
    let options = FitOptions { target_accuracy: Some(0.85), ..Default::default() };
    let fit = |dataset: &Dataset| {
        let classifier = overconfident().fit(dataset, &options).unwrap();
        (*classifier.calibration().unwrap(), *classifier.threshold().unwrap())
    };
    let dataset = load(&sandbox, "reviews.csv");
    let [train, dev, _] = dataset.splits().map(Clone::clone);
    let leaky = [train.clone(), dev.concat(&train), load(&sandbox, "later.csv").test];
    assert_eq!(fit(&dataset), fit(&dataset.with_splits(leaky.clone())));

    let parts = leaky.map(|rows| Some(sentsh::data::read::Part::Rows(rows)));
    let scoring_all = Dataset::from_parts(parts, &DatasetOptions { score_all: true, ..Default::default() }).unwrap();
    assert_eq!(fit(&dataset), fit(&scoring_all));
}

#[test]
fn saving_and_refitting_keep_the_temperature_and_the_threshold() {
    let sandbox = with_reviews();
    let dataset = load(&sandbox, "reviews.csv");
    let options = FitOptions { target_accuracy: Some(0.85), ..Default::default() };
    let trained = overconfident().fit(&dataset, &options).unwrap();
    assert!(trained.threshold().unwrap().confidence.is_some());
    trained.save(&sandbox.path("saved.model")).unwrap();
    let loaded = Classifier::load(&sandbox.path("saved.model")).unwrap();
    assert_eq!(loaded.decide(&dataset.test.texts()).unwrap(), trained.decide(&dataset.test.texts()).unwrap());
    let refitted = trained.refit(&dataset, &options).unwrap();
    assert_eq!((refitted.calibration(), refitted.threshold()), (trained.calibration(), trained.threshold()));
}

#[test]
fn a_text_with_no_known_word_is_for_review_in_every_family() {
    let sandbox = Sandbox::new();
    let code = r#"
        let data = dataset("sample-transit");
        let words = skipgram(corpus(data), #{ dim: 4, min_count: 1 });
        let texts = ["", " ... ! @ann http://a.example", "zzyzx, qwrtp!", "Это плохо.", "zzyzx TRAIN", "@ann :)"];
        for model in [models::bow(), models::tfidf(), models::ave(words), models::cnn(4, #{ epochs: 1 }),
                      ensemble([models::bow(), models::nbsvm()]), logreg(ngrams(#{ chars: [2, 3] }))] {
            print(model.fit(data).decide(texts).map(|decision| decision.review));
        }"#;
    let expected = "[true, true, true, true, false, false]\n".repeat(5) + "[true, true, false, false, false, false]";
    assert_eq!(sandbox.eval(code), expected);
}

#[test]
fn predict_adds_the_columns_that_are_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["train", "sample-books", "--model", "bow", "--out", "books.model"]);
    sandbox.write("new.csv", "id,Review\n1,A wonderful book\n2,\n");
    let plain = sandbox.run(&["predict", "books.model", "new.csv"]);
    assert!(plain.stderr.contains("In 1 of 2 rows, the text has no word that the classifier knows"), "{plain:?}");
    assert!(plain.ok().starts_with("id,Review,predicted,confidence\n"));

    let all = ["predict", "books.model", "--review", "--expected", "--probabilities"];
    sandbox.ok(&[&all[..], &["new.csv", "--out", "out.csv"]].concat());
    let (header, rows) = table(&sandbox, "out.csv");
    assert_eq!(
        header[2..8],
        ["predicted", "confidence", "review_2", "expected", "probability_very negative", "probability_negative"]
    );
    assert_eq!([&rows[0][4], &rows[1][4]], ["false", "true"]);
    let numbers: Vec<f64> = rows[0][5..].iter().map(|cell| cell.parse().unwrap()).collect();
    let expected: f64 = (1..=5).map(|grade| grade as f64 * numbers[grade]).sum();
    assert!((numbers[1..].iter().sum::<f64>() - 1.0).abs() < 1e-3 && (numbers[0] - expected).abs() < 1e-3);

    assert_eq!(sandbox.pipe(&all, "A wonderful book\n").ok(), rows[0][2..].join("\t"));
    sandbox.ok(&[&all[..], &["new.csv", "--out", "out.json"]].concat());
    let objects = json(&sandbox, "out.json");
    assert!(objects[1]["review_2"] == true && objects[0]["expected"] == numbers[0], "{objects}");
}

#[test]
fn the_rows_that_need_no_review_reach_the_target_on_new_data() {
    let sandbox = with_reviews();
    let printed = sandbox.ok(&["train", "reviews.csv", "--model", "bow", "--target-accuracy", "0.88", "--out", "m"]);
    assert!(printed.contains("To reach an accuracy of 88%") && printed.contains("% of the test rows"), "{printed}");
    sandbox.ok(&["predict", "m", "later.csv", "--out", "out.csv"]);
    let (header, rows) = table(&sandbox, "out.csv");
    assert_eq!(header[3..], ["predicted", "confidence", "review"]);
    let kept: Vec<_> = rows.iter().filter(|row| row[5] == "false").collect();
    let accuracy = kept.iter().filter(|row| row[1] == row[3]).count() as f64 / kept.len() as f64;
    assert!(accuracy >= 0.88 && (1000..3900).contains(&kept.len()), "{accuracy} on {} rows", kept.len());

    sandbox.ok(&["score", "m", "later.csv", "--out", "scores.json"]);
    let scores = json(&sandbox, "scores.json");
    assert!(scores["kept"]["rows"] == kept.len() && scores["kept"]["accuracy"] == accuracy, "{scores}");
    assert!(scores["score"].as_f64().unwrap() < 0.88);
}

#[test]
fn a_target_that_is_out_of_reach_sends_every_row_to_review() {
    let sandbox = with_reviews();
    for (data, target, reason) in
        [("reviews.csv", "0.99", "not even the surest"), ("sample-products", "0.95", "at least 72")]
    {
        let printed =
            sandbox.ok(&["train", data, "--model", "bow", "--target-accuracy", target, "--all", "--out", "m"]);
        assert!(printed.contains("is out of reach") && printed.contains(reason), "{printed}");
        assert!(sandbox.pipe(&["predict", "m"], "good1 good2 good3 I love it\n").ok().ends_with("\ttrue"));
    }
    sandbox.run(&["train", "reviews.csv", "--target-accuracy", "90", "--out", "m"]).fails(2, "such as 0.9");
}
