//! Data with random labels goes through every route that reports a score, and no score may be above chance.

use sentsh::experiment::CompareOptions;
use sentsh::model::features::Features;
use sentsh::{Dataset, Model, compare};

use super::{Example, csv, generator, parse_accuracy, shuffled, unrelated, words};
use crate::program::Sandbox;

/// How many independent texts there are. Each gives four rows.
const SOURCES: usize = 600;

/// Four related rows for each source: copies, retweets, near-duplicates, phrases or paraphrases. Only the paraphrases have
/// their source in the group column, so the other kinds must be found by their texts.
fn related_rows() -> Vec<Example> {
    let mut generator = generator(7);
    let mut rows = Vec::new();
    for original in unrelated(SOURCES, 1) {
        let kind = original.source / 2 % 5;
        let own: Vec<&str> = original.text.split(' ').collect();
        for copy in 0..4 {
            let new = words(&mut generator, 5);
            let text = match kind {
                0 => original.text.to_uppercase(),
                1 => format!("RT @{}: @{} {} https://example.com/{}", new[0], new[1], original.text, new[2]),
                2 => format!("{} {}", original.text, new[0]),
                3 => [&own[..], &own[..3], &own[3..6], &own[5..]][copy].join(" "),
                _ => format!("{} {}", own[..3].join(" "), new.join(" ")),
            };
            let source = if kind == 4 { original.source } else { SOURCES + rows.len() };
            rows.push(Example { source, text, label: original.label });
        }
    }
    shuffled(&rows, 1)
}

/// Fails if `accuracy` is more than 3.3 standard errors above 50%. `fraction` of all sources were scored.
#[track_caller]
fn assert_chance(route: &str, accuracy: f64, fraction: f64) {
    let limit = 0.5 + 3.3 * (0.25 / (SOURCES as f64 * fraction)).sqrt();
    assert!(accuracy > 0.3 && accuracy < limit, "{route}: accuracy {accuracy}, where chance allows {limit}");
}

#[test]
fn no_route_scores_above_chance() {
    let sandbox = Sandbox::new();
    let rows = related_rows();
    sandbox.write("data.csv", csv(&rows));
    sandbox.write("reordered.csv", csv(&shuffled(&rows, 2)));
    sandbox.write("repeats/train.csv", csv(&rows));
    sandbox.write("repeats/test.csv", csv(&shuffled(&rows, 3)));
    sandbox.write("overlaps/train.csv", csv(&rows));
    sandbox.write("overlaps/test.csv", csv(&[&rows[..900], &unrelated(SOURCES / 5, 4)].concat()));

    // The data does leak when the guard is turned off, so the checks below can fail.
    let unguarded = sandbox.ok(&["train", "data.csv", "--model", "bow", "--no-group", "--out", "unguarded.model"]);
    assert!(parse_accuracy(&unguarded) > 0.7, "{unguarded}");

    subcommands(&sandbox);
    scripts(&sandbox);
    library(&sandbox);
}

fn subcommands(sandbox: &Sandbox) {
    let trained = sandbox.ok(&["train", "data.csv", "--out", "held-out.model"]);
    assert!(trained.starts_with("The model does not beat the majority baseline"), "{trained}");
    assert_chance("train", parse_accuracy(&trained), 0.2);
    for file in ["data.csv", "reordered.csv"] {
        assert_eq!(parse_accuracy(&sandbox.ok(&["score", "held-out.model", file])), parse_accuracy(&trained));
    }

    let with_all = sandbox.ok(&["train", "data.csv", "--model", "bow", "--all", "--out", "all.model"]);
    assert_chance("train --all", parse_accuracy(&with_all), 0.2);
    sandbox.run(&["score", "all.model", "reordered.csv"]).fails(1, "none is left to score");

    sandbox.run(&["train", "repeats", "--model", "bow", "--out", "repeats.model"]).fails(1, "none is left to score");
    sandbox.run(&["compare", "repeats", "--models", "bow"]).fails(1, "none is left to score");
    let overlapping = sandbox.ok(&["train", "overlaps", "--model", "bow", "--out", "overlaps.model"]);
    assert_chance("train on a folder", parse_accuracy(&overlapping), 0.2);

    let tables: [(&[&str], f64); 5] = [
        (&["data.csv"], 0.2),
        (&["data.csv", "--split", "0.8,0.2"], 0.2),
        (&["data.csv", "--folds", "3"], 1.0 / 3.0),
        (&["overlaps"], 0.2),
        (&["repeats", "--folds", "3"], 1.0 / 3.0),
    ];
    for (arguments, fraction) in tables {
        sandbox.ok(&[&["compare", "--models", "bow,nbsvm", "--out", "table.json"], arguments].concat());
        let runs = sandbox.runs("table.json");
        assert!(runs.len() >= 2, "{arguments:?}");
        for run in runs {
            assert_chance(&format!("compare {arguments:?}"), run["accuracy"].as_f64().unwrap(), fraction);
            if let Some(on_dev) = run["dev_accuracy"].as_f64() {
                assert_chance(&format!("dev in compare {arguments:?}"), on_dev, 0.08);
            }
        }
    }
}

fn scripts(sandbox: &Sandbox) {
    let setup = r#"
        let data = dataset("data.csv");
        let other = dataset("reordered.csv");
        let bow = models::bow();
        fn joint(data) { models::joint(sswe(data, #{ dim: 8, min_count: 1, epochs: 20 }), #{ c: 1 }) }
        fn accuracies(results) { results.rows.map(|run| run.accuracy) }"#;
    let routes = [
        ("[bow.fit(data).score(data.test).accuracy]", 0.2),
        ("[bow.fit(data).score(other.train).accuracy]", 0.14),
        ("[bow.fit(data.map(|text| text + ` x`)).score(other.train).accuracy]", 0.14),
        ("accuracies(compare([bow], [dataset(#{ train: data.train, dev: data.dev, test: other.train })]))", 0.14),
        ("accuracies(compare([bow], [dataset(#{ train: `data.csv` })]))", 0.2),
        ("accuracies(compare([bow], [data + other], #{ folds: 3 }))", 0.33),
        ("accuracies(transfer([bow], [data, other]))", 0.04),
        ("accuracies(compare([joint(data), joint(other)], [data]))", 0.06),
        ("accuracies(compare([joint(other)], [data], #{ folds: 2 }))", 0.15),
        ("[joint(other).fit(data).score(data.test).accuracy]", 0.06),
        (
            "sswe(other, #{ dim: 8, min_count: 1, epochs: 20 }).save(`saved.bin`);
          accuracies(compare([models::joint(vectors(`saved.bin`), #{ c: 1 })], [data]))",
            0.06,
        ),
        ("accuracies(compare([ensemble([bow, joint(other)]), best_of([bow, joint(other)])], [data]))", 0.06),
        ("accuracies(compare([models::cnn(8, #{ hidden: 8, epochs: 3, lr: 0.02 })], [data]))", 0.2),
        ("[compare([bow, models::nbsvm()], [data]).best(data).fit(data).score(other.train).accuracy]", 0.14),
    ];
    for (route, fraction) in routes {
        let printed =
            sandbox.eval(&format!("{setup} let all = {{ {route} }}; for accuracy in all {{ print(accuracy); }}"));
        assert!(!printed.is_empty(), "{route}");
        for accuracy in printed.lines() {
            let accuracy: f64 = accuracy.parse().unwrap();
            // A small sample can be far below chance too. Unlike `max`, `clamp` keeps NaN.
            assert_chance(route, accuracy.clamp(0.5, f64::INFINITY), fraction);
        }
    }
    let refused = [
        ("bow.fit(data).score(data.train)", "none is left to score"),
        ("compare([bow], [dataset(#{ train: `reordered.csv`, test: data.test })])", "none is left to score"),
        ("compare([joint(dataset(`reordered.csv`, #{ split: [1, 0] }))], [data])", "none is left to score"),
        (
            "let d = dataset(`data.csv`, #{ split: [0.8, 0.2] }); models::joint(sswe(d, #{ dim: 8 })).fit(d)",
            "settings cannot be tuned on those rows",
        ),
    ];
    for (route, message) in refused {
        sandbox.run(&["-e", &format!("{setup} {route}")]).fails(1, message);
    }
}

fn library(sandbox: &Sandbox) {
    let load = |name: &str| Dataset::load(sandbox.path(name).to_str().unwrap(), &Default::default()).unwrap();
    let data = load("data.csv");
    let bow = Model::logreg(Features::ngrams(Default::default()).unwrap(), Default::default()).unwrap().named("BOW");

    let classifier = bow.fit(&data, &Default::default()).unwrap();
    let scores = classifier.score(&load("reordered.csv").all()).unwrap();
    assert_eq!(scores.left_out, data.train.len() + data.dev.len());
    assert_chance("Classifier::score", scores.confusion.accuracy(), 0.2);
    assert!(classifier.refit(&data, &Default::default()).unwrap().score(&data.test).is_err());

    let options = CompareOptions { folds: Some(4), ..Default::default() };
    let runs = compare(&[bow], &[data], &options).unwrap().runs;
    assert_eq!(runs.len(), 4);
    for run in runs {
        assert_chance("compare", run.accuracy, 0.25);
    }
}
