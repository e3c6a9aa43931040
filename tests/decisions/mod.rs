//! What follows a score: calibration, review, slices, suspect labels, ordered labels and the gate.

mod airline;
mod ordinal;
mod reports;
mod review;
mod slices;
mod suspects;
mod tags;

use rand::{RngExt, SeedableRng};

use crate::program::Sandbox;

/// A table of `count` reviews with the columns `text`, `label` and `shop`.
///
/// A text has one to four sentiment words. Each agrees with the label with a probability of 0.9, so a classifier can
/// be sure of some rows and not of others. In the shop `west`, the words say nothing about the label.
fn reviews(count: usize, seed: u64) -> String {
    let mut generator = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut table = String::from("text,label,shop\n");
    for _ in 0..count {
        let class = generator.random_range(0..2);
        let shop = ["north", "south", "east", "north", "south", "east", "north", "west"][generator.random_range(0..8)];
        for _ in 0..generator.random_range(1..=4) {
            let agrees = generator.random_bool(if shop == "west" { 0.5 } else { 0.9 });
            let stem = ["bad", "good"][if agrees { class } else { 1 - class }];
            table += &format!("{stem}{} ", generator.random_range(0..5));
        }
        let filler: Vec<String> = (0..6).map(|_| format!("w{}", generator.random_range(0..300))).collect();
        table += &format!("{},{},{shop}\n", filler.join(" "), ["negative", "positive"][class]);
    }
    table
}

/// A sandbox with `reviews.csv` to train on, and `later.csv` with other rows.
fn with_reviews() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("reviews.csv", reviews(4000, 1));
    sandbox.write("later.csv", reviews(4000, 2));
    sandbox
}

/// The same, with the classifier `bow.model`.
fn with_classifier() -> Sandbox {
    let sandbox = with_reviews();
    sandbox.ok(&["train", "reviews.csv", "--model", "bow", "--out", "bow.model"]);
    sandbox
}

fn json(sandbox: &Sandbox, name: &str) -> serde_json::Value {
    serde_json::from_str(&sandbox.read(name)).unwrap()
}

/// The header and the rows of a CSV file.
fn table(sandbox: &Sandbox, name: &str) -> (Vec<String>, Vec<Vec<String>>) {
    let mut reader = csv::Reader::from_path(sandbox.path(name)).unwrap();
    let cells = |record: &csv::StringRecord| record.iter().map(String::from).collect::<Vec<_>>();
    let header = cells(reader.headers().unwrap());
    (header, reader.records().map(|record| cells(&record.unwrap())).collect())
}
