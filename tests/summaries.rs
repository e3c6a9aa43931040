//! `summarize` and `sample`, on generated feedback whose true shares, topics and changes are known.

use std::collections::BTreeMap;
use std::path::Path;

use rand::RngExt;
use sentsh::data::read;
use sentsh::summary::{Basis, SummaryOptions};
use sentsh::{Classifier, Options, summarize};
use sentsh_runtime::random;
use sentsh_statistics::ShareEstimator;
use serde_json::{Value, json};

use crate::program::Sandbox;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/encoders");
const SUBJECTS: [[&str; 4]; 3] = [
    ["parcel", "courier", "tracking", "doorstep"],
    ["price", "invoice", "discount", "refund"],
    ["staff", "cashier", "manager", "waiter"],
];

struct Post {
    text: String,
    is_negative: bool,
    subject: usize,
    /// From 0 to 7.
    week: usize,
}

/// 40% are negative, or with `has_rise` 55% of those about the price in week 5. One text in ten has the wrong adjective.
fn generate_posts(count: usize, has_rise: bool, seed: u64) -> Vec<Post> {
    let mut generator = random::stream(seed, "test", 0);
    let generate_post = |_| {
        let (subject, week) = (generator.random_range(0..3), generator.random_range(0..8));
        let is_negative = generator.random_bool(if has_rise && (subject, week) == (1, 5) { 0.55 } else { 0.4 });
        let adjective = ["fine", "awful"][usize::from(is_negative == generator.random_bool(0.9))];
        let [first, second, third] = [0; 3].map(|_| SUBJECTS[subject][generator.random_range(0..4)]);
        let ids = [0; 4].map(|_| format!("n{}", generator.random_range(0..100_000))).join(" ");
        Post { text: format!("the {first} {second} {third} was {adjective} {ids}"), is_negative, subject, week }
    };
    (0..count).map(generate_post).collect()
}

fn write_posts(sandbox: &Sandbox, name: &str, posts: &[Post], mut is_labelled: impl FnMut(usize) -> bool) {
    let format_line = |(index, post): (usize, &Post)| {
        let label = if is_labelled(index) { ["positive", "negative"][usize::from(post.is_negative)] } else { "" };
        let day = ["01-01", "01-08", "01-15", "01-22", "01-29", "02-05", "02-12", "02-19"][post.week];
        format!("{},{label},shop {},2024-{day}\n", post.text, index % 4)
    };
    sandbox
        .write(name, format!("text,label,shop,date\n{}", String::from_iter(posts.iter().enumerate().map(format_line))));
}

/// A sandbox with `bow.model`, which was trained on `train.csv`.
fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    write_posts(&sandbox, "train.csv", &generate_posts(600, false, 0), |_| true);
    sandbox.ok(&["train", "train.csv", "--model", "bow", "--out", "bow.model"]);
    sandbox
}

fn summarize_to_json(sandbox: &Sandbox, file: &str, flags: &[&str]) -> Value {
    sandbox.ok(&[&["summarize", file, "--model", "bow.model", "--out", "out.json"], flags].concat());
    serde_json::from_str(&sandbox.read("out.json")).unwrap()
}

#[test]
fn labels_correct_a_biased_model_overall_and_in_each_group() {
    let sandbox = create_sandbox();
    let model = Classifier::load(&sandbox.path("bow.model")).unwrap();
    // These customers are far unhappier than their adjectives show.
    let mut posts = generate_posts(1200, false, 1);
    posts.iter_mut().step_by(3).for_each(|post| post.is_negative = true);
    let compute_share =
        |posts: Vec<&Post>| posts.iter().filter(|post| post.is_negative).count() as f64 / posts.len() as f64;
    let options = json!({ "label": "label", "by": "shop", "topics": 0, "time": false });
    let options = SummaryOptions {
        model: Some(model),
        ..SummaryOptions::parse(serde_json::from_value(options).unwrap()).unwrap()
    };
    let mut generator = random::stream(1, "sample", 0);
    let mut covered_counts = [0; 2];
    for _ in 0..200 {
        write_posts(&sandbox, "new.csv", &posts, |_| generator.random_bool(0.1));
        let summary = summarize(&sandbox.path("new.csv"), &options).unwrap();
        let shop = summary.by["shop"].iter().find(|group| group.name == "shop 0").unwrap();
        let truths = [compute_share(posts.iter().collect()), compute_share(posts.iter().step_by(4).collect())];
        for (index, share) in [summary.overall.negative, shop.negative].into_iter().enumerate() {
            covered_counts[index] +=
                usize::from(summary.basis == Basis::Corrected && (share.low..=share.high).contains(&truths[index]));
        }
        assert!(summary.overall.uncorrected_negative < truths[0] - 0.1);
        assert!((summary.overall.shares.values().map(|share| share.estimate).sum::<f64>() - 1.0).abs() < 1e-6);
    }
    assert!(covered_counts.iter().all(|&count| count >= 186), "{covered_counts:?} of 200");
}

#[test]
fn without_labels_the_shares_are_called_predicted_and_equal_the_counts_of_predict() {
    let sandbox = create_sandbox();
    write_posts(&sandbox, "new.csv", &generate_posts(900, false, 1), |_| false);
    let summary = summarize_to_json(&sandbox, "new.csv", &["--topics", "0"]);
    assert_eq!((&summary["basis"], summary["findings"].as_array().unwrap().len()), (&json!("predicted"), 3));
    assert!(summary["notes"].to_string().contains("±7 points with 200"), "{summary}");
    assert_eq!(summary["drift"]["has_drifted"], false);
    let count = (900.0 * summary["shares"]["negative"]["estimate"].as_f64().unwrap()).round();
    let predicted = sandbox.run(&["predict", "bow.model", "new.csv", "--out", "out.csv"]);
    let expected = format!("Predicted: {count} negative, {} positive.", 900.0 - count);
    assert!(predicted.stderr.lines().last().unwrap().starts_with(&expected), "{predicted:?}");
}

#[test]
fn labels_that_are_not_a_random_sample_correct_nothing() {
    let sandbox = create_sandbox();
    let posts = generate_posts(2000, false, 1);
    let samples: [(&dyn Fn(usize) -> bool, &str); 3] = [
        (&|index| index < 200, "their position in the file"),
        (&|index| index % 8 == 0, "the column `shop`"),
        (&|index| posts[index].text.contains("awful") && index % 5 == 0, "the model's predictions"),
    ];
    for (is_labelled, expected) in samples {
        write_posts(&sandbox, "new.csv", &posts, is_labelled);
        let summary = summarize_to_json(&sandbox, "new.csv", &["--label", "label", "--by", "shop", "--topics", "0"]);
        assert!(
            summary["basis"] == "predicted" && summary["notes"].to_string().contains(expected),
            "{}",
            summary["notes"]
        );
    }
}

#[test]
fn the_rows_that_trained_the_model_do_not_correct_it() {
    let sandbox = create_sandbox();
    let mut generator = random::stream(1, "sample", 0);
    let mut posts = generate_posts(600, false, 0);
    write_posts(&sandbox, "new.csv", &posts, |_| generator.random_bool(0.3));
    assert_eq!(summarize_to_json(&sandbox, "new.csv", &["--label", "label", "--topics", "0"])["basis"], "labels");
    posts.extend(generate_posts(1400, false, 1));
    write_posts(&sandbox, "new.csv", &posts, |_| generator.random_bool(0.1));
    let summary = summarize_to_json(&sandbox, "new.csv", &["--label", "label", "--topics", "0"]);
    assert_eq!((&summary["basis"], &summary["rows"]), (&json!("corrected"), &json!(2000 - 480)));
}

#[test]
fn topics_are_found_and_a_planted_rise_is_named() {
    let sandbox = create_sandbox();
    let posts = generate_posts(24_000, true, 1);
    write_posts(&sandbox, "new.csv", &posts, |_| false);
    let summary = summarize_to_json(&sandbox, "new.csv", &["--topics", "3", "--by", "shop"]);
    let topics = summary["topics"].as_array().unwrap();
    let find_topic = |subject: usize| {
        topics.iter().find(|topic| topic["phrases"].to_string().contains(SUBJECTS[subject][0])).unwrap()
    };
    for subject in 0..3 {
        let size = posts.iter().filter(|post| post.subject == subject).count() as f64;
        assert!((find_topic(subject)["rows"].as_f64().unwrap() / size - 1.0).abs() < 0.05, "{topics:?}");
        assert_eq!(find_topic(subject)["examples"].as_array().unwrap().len(), 3);
    }
    let change = &summary["changes"][0];
    assert_eq!((&change["name"], &change["measure"]), (&find_topic(1)["name"], &json!("negative")));
    assert_eq!([&change["first_period"], &change["last_period"]], ["week of 2024-02-05"; 2]);
}

#[test]
fn named_topics_keep_their_order_and_a_script_gets_the_same() {
    let sandbox = create_sandbox();
    sandbox.write("new.txt", "film film\nfilm\nbook book\nbook\n");
    let encoder = format!("{FIXTURES}/model2vec");
    let summary = summarize_to_json(&sandbox, "new.txt", &["--topics", "film, book", "--topic-encoder", &encoder]);
    assert_eq!([&summary["topics"][0]["name"], &summary["topics"][1]["name"]], ["film", "book"]);
    let code = format!(
        r#"let found = topics(read_texts("new.txt"), #{{ topics: ["film", "book"], encoder: {encoder:?} }});
        let summary = summarize("new.txt", #{{ model: "bow.model", topics: ["film", "book"], topic_encoder: {encoder:?} }});
        let embeddings = encode(["the film", "the book"], #{{ encoder: {encoder:?} }});
        [found.of_texts, summary.topics.map(|it| it.rows) == found.topics.map(|it| it.size), embeddings[1] == encode("the book", #{{ encoder: {encoder:?} }})]"#
    );
    assert_eq!(sandbox.eval(&code), "[[0, 0, 1, 1], true, true]");
}

#[test]
fn texts_with_other_words_have_drifted() {
    let sandbox = create_sandbox();
    let mut posts = generate_posts(800, false, 1);
    posts
        .iter_mut()
        .filter(|post| post.week == 7)
        .for_each(|post| post.text = post.text.replace('e', "o").replace('a', "u"));
    write_posts(&sandbox, "new.csv", &posts, |_| false);
    assert_eq!(
        summarize_to_json(&sandbox, "new.csv", &["--topics", "0"])["drift"]["periods"],
        json!(["week of 2024-02-19"])
    );
}

#[test]
fn a_large_file_is_sampled_but_keeps_its_labels() {
    let sandbox = create_sandbox();
    let mut generator = random::stream(1, "sample", 0);
    let mut label_count = 0;
    write_posts(&sandbox, "new.csv", &generate_posts(5000, false, 1), |_| {
        generator.random_bool(0.03).then(|| label_count += 1).is_some()
    });
    let flags = ["--label", "label", "--topics", "0"];
    let [whole, sampled] =
        ["5000", "300"].map(|rows| summarize_to_json(&sandbox, "new.csv", &[&flags[..], &["--rows", rows]].concat()));
    let get_width =
        |summary: &Value| summary["negative"]["high"].as_f64().unwrap() - summary["negative"]["low"].as_f64().unwrap();
    assert!(sampled["rows"].as_u64().unwrap() < 500 && sampled["labelled_rows"] == label_count);
    assert!(get_width(&sampled) > get_width(&whole));
}

#[test]
fn users_text_stays_text_in_every_report() {
    let sandbox = create_sandbox();
    let row = |index: usize| {
        format!("<img src=x> [a](b) \u{1b}[2J text{},,<b>shop</b>,2024-01-0{}\n", index % 7, 1 + index % 3)
    };
    sandbox.write("new.csv", format!("text,label,shop,date\n{}", String::from_iter((0..90).map(row))));
    let printed = sandbox.ok(&[
        "summarize",
        "new.csv",
        "--model",
        "bow.model",
        "--by",
        "shop",
        "--out",
        "a.html",
        "--out",
        "a.md",
    ]);
    let [html, markdown] = ["a.html", "a.md"].map(|name| sandbox.read(name));
    assert!(html.contains("&lt;img") && html.contains("<svg") && markdown.contains("&lt;b>shop"));
    for content in [&html, &markdown] {
        assert!(!["<img", "<b>", "<script", "\u{1b}"].iter().any(|markup| content.contains(markup)));
    }
    assert!(!printed.contains('\u{1b}') && !markdown.contains("[a](b)"));
}

#[test]
fn a_fully_labelled_file_needs_no_model_and_tiny_files_work() {
    let sandbox = create_sandbox();
    sandbox.write("stars.csv", "text,stars\nawful,1\npoor,2\nfine,4\nsuperb,5\n");
    let printed = sandbox.ok(&["summarize", "stars.csv", "--label", "stars"]);
    assert!(printed.starts_with("About 50% of the 4 texts are labelled 1 or 2"), "{printed}");
    for (content, topics) in [("fine\n", "0"), ("fine\nfine\n", "2"), ("!\n?\n@a\n", "2")] {
        sandbox.write("tiny.txt", content);
        assert_eq!(
            summarize_to_json(&sandbox, "tiny.txt", &["--topics", topics, "--out", "a.html"])["basis"],
            "predicted"
        );
    }
}

#[test]
fn mistakes_are_explained_before_the_model_runs() {
    let sandbox = create_sandbox();
    let run = |flags: &[&str]| sandbox.run(&[&["summarize", "train.csv"], flags].concat());
    run(&["--by", "shops"]).fails(1, "`shop`");
    run(&["--label", "mood"]).fails(1, "mood");
    run(&["--time", "shop"]).fails(1, "line 2: `shop 0` in the time column");
    run(&["--topics", "a,b,a"]).fails(2, "the name `a` twice");
    run(&["--topics", "1000"]).fails(2, "topics");
    run(&["--out", "a.pdf"]).fails(1, "saved as .html, .md or .json");
    run(&["--out", "train.csv"]).fails(2, "would replace an input");
}

#[test]
fn a_sample_keeps_every_row_and_is_read_back_in_every_format() {
    let sandbox = create_sandbox();
    for name in ["sample.csv", "sample.jsonl", "sample.xlsx", "sample.parquet"] {
        assert!(sandbox.ok(&["sample", "train.csv", "--rows", "100", "--out", name]).contains("--label label_2"));
        let code = format!(
            r#"let rows = read_table("{name}");
            let is_same = rows.map(|row| [row.text, row.shop]) == read_table("train.csv").map(|row| [row.text, row.shop]);
            write_table("filled.csv", rows.map(|row| row + #{{ label_2: if row.to_label == "yes" {{ row.label }} else {{ "" }} }}));
            is_same"#
        );
        assert_eq!(sandbox.eval(&code), "true");
        assert_eq!(
            summarize_to_json(&sandbox, "filled.csv", &["--label", "label_2", "--topics", "0"])["labelled_rows"],
            100
        );
    }
    sandbox.run(&["sample", "train.csv", "--rows", "601", "--out", "a.csv"]).fails(1, "has 600 rows");
}

#[test]
#[ignore = "needs ../shared/data and ../shared/wild"]
fn a_model_of_film_reviews_gives_intervals_that_cover_the_shares_of_each_airline() {
    let shared_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared");
    let sandbox = Sandbox::new();
    let data_directory = shared_directory.join("data");
    sandbox.ok(&[
        "train",
        "sst-binary",
        "--model",
        "tfidf",
        "--out",
        "film.model",
        "--data-dir",
        &data_directory.to_string_lossy(),
    ]);
    let labels = ["negative", "neutral", "positive"].map(String::from);
    let model = Classifier::load(&sandbox.path("film.model")).unwrap().with_labels(&labels).unwrap();
    let rows = read::table(&shared_directory.join("wild/airline/Tweets.csv"), &Default::default()).unwrap();
    let get_column = |name: &str| rows.iter().map(|row| row[name].as_str().unwrap()).collect::<Vec<_>>();
    let probabilities = model.probabilities(&get_column("text")).unwrap();
    let find_class = |name: &str| labels.iter().position(|label| label == name);
    let classes: Vec<_> = get_column("airline_sentiment").into_iter().map(find_class).collect();
    let mut groups: BTreeMap<&str, Vec<usize>> = BTreeMap::from([("all", (0..rows.len()).collect())]);
    for (row, airline) in get_column("airline").into_iter().enumerate() {
        groups.entry(airline).or_default().push(row);
    }
    let mut generator = random::stream(1, "sample", 0);
    let mut covered_counts: BTreeMap<(&str, usize), usize> = BTreeMap::new();
    for _ in 0..1000 {
        let mut sample = vec![None; rows.len()];
        rand::seq::index::sample(&mut generator, rows.len(), 200)
            .into_iter()
            .for_each(|row| sample[row] = classes[row]);
        let estimator = ShareEstimator::new(probabilities.view(), &sample);
        for (name, members) in &groups {
            for class in 0..labels.len() {
                let truth =
                    members.iter().filter(|&&row| classes[row] == Some(class)).count() as f64 / members.len() as f64;
                let share = estimator.estimate_share(members, &[class]);
                *covered_counts.entry((name, class)).or_default() +=
                    usize::from((share.low..=share.high).contains(&truth));
            }
        }
    }
    assert!(covered_counts.len() == 21 && covered_counts.values().all(|&count| count >= 930), "{covered_counts:?}");
}
