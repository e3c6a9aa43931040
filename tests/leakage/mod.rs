//! A reported figure predicts the result on new rows: leakage does not inflate it, and the guard does not deflate it.

mod given_splits;
mod random_labels;
mod simulation;
mod sources;
mod statistics;
mod stored;
mod verdicts;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// A row of made-up words. Its label is random, so only leakage can predict it.
#[derive(Clone)]
struct Example {
    /// Related rows share it.
    source: usize,
    text: String,
    label: &'static str,
}

fn generator(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

fn words(generator: &mut impl RngExt, count: usize) -> Vec<String> {
    (0..count).map(|_| (0..7).map(|_| generator.random_range('a'..='z')).collect()).collect()
}

/// Rows that are all unrelated. Half of them are positive.
fn unrelated(count: usize, seed: u64) -> Vec<Example> {
    let mut generator = generator(seed);
    let example = |source: usize| Example {
        source,
        text: words(&mut generator, 8).join(" "),
        label: ["negative", "positive"][source % 2],
    };
    (0..count).map(example).collect()
}

fn shuffled(rows: &[Example], seed: u64) -> Vec<Example> {
    let mut rows = rows.to_vec();
    rows.shuffle(&mut generator(seed));
    rows
}

/// The first accuracy in the output of `train` or `score`.
fn parse_accuracy(output: &str) -> f64 {
    let (_, rest) = output.split_once("accuracy is ").unwrap_or_else(|| panic!("{output}"));
    rest.split('%').next().unwrap().parse::<f64>().unwrap() / 100.0
}

fn csv(rows: &[Example]) -> String {
    let lines = rows.iter().map(|row| format!("{},{},{}\n", row.source, row.text, row.label));
    format!("source,text,label\n{}", lines.collect::<String>())
}
