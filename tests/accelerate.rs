//! `accelerate`, with a teacher that is trained on generated texts.

use rand::RngExt;
use sentsh::model::AccelerateOptions;
use sentsh::model::features::{Features, NgramOptions};
use sentsh::{Classifier, Dataset, Model};
use sentsh_runtime::random;

use crate::program::Sandbox;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/encoders");

/// Texts of twelve words, whose noisy label follows the mean of the words' numbers.
fn generate_rows(count: usize, seed: u64) -> Vec<(String, &'static str)> {
    let mut generator = random::stream(seed, "test", 0);
    let generate_row = |_| {
        let numbers: Vec<i32> = (0..12).map(|_| generator.random_range(0..1500)).collect();
        let score = numbers.iter().sum::<i32>() - 9000 + generator.random_range(-800..800);
        let label = ["negative", "neutral", "positive"][usize::from(score > -600) + usize::from(score > 600)];
        (numbers.iter().map(|number| format!("w{number}")).collect::<Vec<_>>().join(" "), label)
    };
    (0..count).map(generate_row).collect()
}

fn write_rows(sandbox: &Sandbox, name: &str, count: usize, seed: u64) {
    let lines = generate_rows(count, seed).into_iter().map(|(text, label)| format!("{text},{label}\n"));
    sandbox.write(name, format!("text,label\n{}", String::from_iter(lines)));
}

fn train_teacher(sandbox: &Sandbox) -> Classifier {
    write_rows(sandbox, "train.csv", 4000, 0);
    let dataset = Dataset::load(&sandbox.path("train.csv").to_string_lossy(), &Default::default()).unwrap();
    let teacher = Model::logreg(Features::ngrams(NgramOptions::default()).unwrap(), Default::default()).unwrap();
    let teacher = teacher.fit(&dataset, &Default::default()).unwrap();
    teacher.save(&sandbox.path("teacher.model")).unwrap();
    teacher
}

fn list_texts<'a>(rows: &'a [(String, &str)]) -> Vec<&'a str> {
    rows.iter().map(|(text, _)| text.as_str()).collect()
}

fn build_options(agreement: f64, seed: u64) -> AccelerateOptions {
    AccelerateOptions { agreement, seed, encoder: Some(format!("{FIXTURES}/model2vec")), ..Default::default() }
}

#[test]
fn the_agreement_holds_on_new_texts() {
    let teacher = train_teacher(&Sandbox::new());
    let new_rows = generate_rows(5000, 1);
    let new_texts = list_texts(&new_rows);
    let expected = teacher.predict(&new_texts).unwrap();
    let reaches_agreement = |&seed: &u64| {
        let result = teacher.accelerate(&list_texts(&generate_rows(1500, seed)), &build_options(0.9, seed)).unwrap();
        assert!((0.02..0.8).contains(&result.sent_share), "{result}");
        let found = result.classifier.predict(&new_texts).unwrap();
        found.iter().zip(&expected).filter(|(a, b)| a.0 == b.0).count() >= 4500
    };
    assert!((2..22).filter(reaches_agreement).count() >= 18);
}

#[test]
fn the_result_is_calibrated_and_is_the_same_after_saving() {
    let sandbox = Sandbox::new();
    let teacher = train_teacher(&sandbox);
    let new_rows = generate_rows(5000, 1);
    let new_texts = list_texts(&new_rows);
    for agreement in [0.0, 0.9] {
        let result = teacher.accelerate(&list_texts(&generate_rows(4000, 2)), &build_options(agreement, 1)).unwrap();
        assert_eq!(result.sent_share == 0.0, agreement == 0.0);
        let found = result.classifier.predict(&new_texts).unwrap();
        let excess =
            found.iter().zip(&new_rows).map(|((label, confidence), row)| confidence - f32::from(*label == row.1));
        let mean_excess = excess.sum::<f32>() / 5000.0;
        assert!(mean_excess.abs() < 0.03, "confidence exceeds accuracy by {mean_excess}");

        result.classifier.save(&sandbox.path("fast.model")).unwrap();
        let saved = Classifier::load(&sandbox.path("fast.model")).unwrap();
        assert_eq!(saved.predict(&new_texts).unwrap(), found);
        assert_eq!(saved.predict(&new_texts[7..8]).unwrap()[0], found[7]);
    }
}

#[test]
fn neither_the_rows_of_the_teacher_nor_those_of_the_student_are_scored() {
    let sandbox = Sandbox::new();
    train_teacher(&sandbox);
    write_rows(&sandbox, "new.csv", 1000, 1);
    let printed = sandbox.ok(&["accelerate", "teacher.model", "new.csv", "--out", "fast.model", "--agreement", "0.9"]);
    assert!(
        printed.contains("% agreement")
            && printed.contains("sent to the model")
            && printed.contains("240 held-out texts"),
        "{printed}"
    );
    let count_left_out = |model: &str, file: &str| {
        sandbox.eval(&format!(r#"classifier("{model}").score(dataset(#{{ test: "{file}" }}).test).left_out"#))
    };
    assert_eq!(count_left_out("fast.model", "new.csv"), "760");
    assert_eq!(count_left_out("fast.model", "train.csv"), count_left_out("teacher.model", "train.csv"));
    assert!(sandbox.ok(&["compare", "new.csv", "--models", "bow,fast.model"]).contains("fast.model"));
}

#[test]
fn a_script_gives_the_same_file_as_the_subcommand_with_any_number_of_threads() {
    let sandbox = Sandbox::new();
    train_teacher(&sandbox);
    sandbox.ok(&["accelerate", "teacher.model", "train.csv", "--out", "a.model", "--threads", "1"]);
    sandbox.eval(r#"classifier("teacher.model").accelerate(read_texts("train.csv")).save("b.model")"#);
    let [first, second] = ["a.model", "b.model"].map(|name| std::fs::read(sandbox.path(name)).unwrap());
    assert!(first == second);
}

#[test]
fn ready_and_a_published_classifier_can_be_accelerated() {
    let sandbox = Sandbox::new();
    let code = r#"write_table("texts.csv", ["books", "products", "transit"].reduce(|all, name| all + dataset(`sample-${name}`).train.texts, []).map(|text| #{ text: text }))"#;
    sandbox.eval(code);
    for teacher in [&["ready", "--encoder", "e5"][..], &[&format!("{FIXTURES}/bert-classifier")]] {
        let rest = ["texts.csv", "--out", "fast.model", "--agreement", "0.8", "--data-dir", FIXTURES];
        sandbox.ok(&[&["accelerate"], teacher, &rest].concat());
        sandbox.pipe(&["predict", "fast.model"], "a good film\n").fails(0, "Predicted: ");
    }
}

#[test]
fn too_few_texts_and_wrong_options_are_explained() {
    let sandbox = Sandbox::new();
    train_teacher(&sandbox);
    let run = |count: usize, flags: &[&str]| {
        write_rows(&sandbox, "new.csv", count, 1);
        sandbox.run(&[&["accelerate", "teacher.model", "new.csv"], flags].concat())
    };
    run(50, &["--out", "fast.model"]).fails(1, "needs at least 100 texts");
    run(150, &["--out", "fast.model"]).fails(1, "at least 300 that are not copies");
    run(150, &["--out", "fast.model", "--agreement", "95"]).fails(2, "such as 0.95, but is 95");
    run(150, &["--out", "teacher.model"]).fails(2, "would replace an input");
    assert!(!sandbox.path("fast.model").exists());
}
