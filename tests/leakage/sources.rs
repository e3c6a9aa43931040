//! Sources of made-up rows, from which any number of fresh ones can be drawn.
//!
//! A text has neutral words, and cue words that agree with its label more often than not. Half of the cue words start with
//! `x` and half with `y`, so that a model that ignores one half is exactly as good as one that ignores the other.

use std::sync::LazyLock;

use rand::RngExt;
use rand::seq::{IndexedMutRandom, IndexedRandom, SliceRandom};
use rand_distr::LogNormal;
use rand_xoshiro::Xoshiro256PlusPlus as Generator;

use super::{generator, words};

pub const LABELS: [&str; 2] = ["negative", "positive"];
const STOCK_ANSWERS: [[&str; 6]; 2] = [
    ["Bad", "Terrible", "Too slow", "Poor service", "Never again", "Nobody helped me at all"],
    ["Good", "Great service", "Excellent", "Thanks", "Love it", "Everything was fine, thank you"],
];
const NEUTRAL_WORD_COUNT: usize = 3000;
/// The number of cue words for each label and each first letter.
const CUE_WORD_COUNT: usize = 15;
const WEEK_ROW_COUNT: usize = 50;

static VOCABULARY: LazyLock<Vec<String>> = LazyLock::new(|| {
    let is_neutral = |word: &String| !word.starts_with(['x', 'y']);
    words(&mut generator(0), 2 * NEUTRAL_WORD_COUNT).into_iter().filter(is_neutral).collect()
});

/// How the copies of a text differ from it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edit {
    Nothing,
    Retweet,
    Truncation,
    Typos,
    /// The text is in Chinese characters, without spaces. Its copies are cut short, and have one character changed.
    Chinese,
    /// The same in Thai letters.
    Thai,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Source {
    Independent,
    /// 60% of the rows are twelve stock answers, of which 92% have the expected label.
    StockAnswers,
    /// Each text has one to four rows.
    Copies(Edit),
    /// This many groups in the column `shop`, of unequal size, difficulty and label balance.
    Groups(usize),
    /// Each week has a hashtag that decides most of its labels.
    Drift,
    /// Independent rows with dates.
    Dated,
    /// 5% of the rows are positive.
    Imbalance,
    /// 90% of the rows have no text.
    MostlyEmpty,
}

pub struct Sample {
    pub text: String,
    pub label: &'static str,
    /// The value of the source's other column.
    pub cell: String,
}

impl Source {
    /// About `row_count` rows. `has_signal` is false for random labels.
    pub fn draw(self, row_count: usize, has_signal: bool, generator: &mut Generator) -> Vec<Sample> {
        let agreement = if has_signal { 0.72 } else { 0.5 };
        let mut rows = Vec::new();
        if let Source::Groups(group_count) = self {
            let sizes = LogNormal::new(0.0, 0.6).unwrap();
            let sizes: Vec<f64> = (0..group_count).map(|_| generator.sample(sizes)).collect();
            for (group, size) in sizes.iter().enumerate() {
                let agreement = if has_signal { generator.random_range(0.55..0.9) } else { 0.5 };
                let positive_fraction = generator.random_range(0.3..0.7);
                let name = words(generator, 1).remove(0).replace(['x', 'y'], "z");
                for _ in 0..(row_count as f64 * size / sizes.iter().sum::<f64>()).ceil() as usize {
                    let row = draw_row(positive_fraction, agreement, 10, generator);
                    rows.push(Sample { text: format!("{} {name}", row.text), cell: format!("shop{group}"), ..row });
                }
            }
        }
        while rows.len() < row_count {
            let row = draw_row(if self == Source::Imbalance { 0.05 } else { 0.5 }, agreement, 10, generator);
            match self {
                Source::StockAnswers if generator.random_bool(0.6) => {
                    let class = usize::from(
                        (row.label == LABELS[1]) == generator.random_bool(if has_signal { 0.92 } else { 0.5 }),
                    );
                    let rank = (6.0 * generator.random::<f64>().powi(2)) as usize;
                    rows.push(Sample { text: STOCK_ANSWERS[class][rank].into(), ..row });
                }
                Source::Copies(edit) => rows.extend(draw_copies(edit, agreement, generator)),
                Source::Drift | Source::Dated => {
                    let hashtag = words(generator, 1).remove(0).replace(['x', 'y'], "z");
                    let positive_fraction =
                        if self == Source::Dated { 0.5 } else { *[0.1, 0.9].choose(generator).unwrap() };
                    let monday = 1_700_000_000 + rows.len() / WEEK_ROW_COUNT * 7 * 86_400;
                    for _ in 0..WEEK_ROW_COUNT {
                        let row = draw_row(positive_fraction, agreement, 10, generator);
                        let cell = (monday + generator.random_range(0..7 * 86_400)).to_string();
                        let text = if self == Source::Dated { row.text } else { format!("{} #{hashtag}", row.text) };
                        rows.push(Sample { text, cell, ..row });
                    }
                }
                Source::MostlyEmpty if generator.random_bool(0.9) => {
                    rows.push(Sample { text: String::new(), label: LABELS[1], ..row });
                }
                _ => rows.push(row),
            }
        }
        rows.shuffle(generator);
        rows
    }

    pub fn format_csv(self, rows: &[Sample]) -> String {
        let column = if matches!(self, Source::Groups(_)) { "shop" } else { "time" };
        let lines = rows.iter().map(|row| format!("\"{}\",{},{}\n", row.text, row.label, row.cell));
        format!("text,label,{column}\n{}", lines.collect::<String>())
    }
}

/// A row with four cue words and `neutral_count` other words, whose frequencies follow Zipf's law.
fn draw_row(positive_fraction: f64, agreement: f64, neutral_count: usize, generator: &mut Generator) -> Sample {
    let class = usize::from(generator.random_bool(positive_fraction));
    let mut text: Vec<String> = Vec::new();
    for letter in ['x', 'x', 'y', 'y'] {
        let cue_class = if generator.random_bool(agreement) { class } else { 1 - class };
        let index = NEUTRAL_WORD_COUNT + cue_class * CUE_WORD_COUNT + generator.random_range(0..CUE_WORD_COUNT);
        text.push(format!("{letter}{}", VOCABULARY[index]));
    }
    for _ in 0..neutral_count {
        text.push(VOCABULARY[(NEUTRAL_WORD_COUNT as f64).powf(generator.random()) as usize].clone());
    }
    text.shuffle(generator);
    Sample { text: text.join(" "), label: LABELS[class], cell: String::new() }
}

fn draw_copies(edit: Edit, agreement: f64, generator: &mut Generator) -> Vec<Sample> {
    let mut original = draw_row(0.5, agreement, 20, generator);
    let (first_character, character_count, word_length) = match edit {
        Edit::Chinese => (0x4e00, 2500, 2),
        Edit::Thai => (0xe01, 46, 5),
        _ => (0x61, 23, 0),
    };
    let to_character = |number: u64| char::from_u32(first_character + (number % character_count) as u32).unwrap();
    if word_length > 0 {
        let translate = |word: &str| {
            let mut word_generator =
                crate::leakage::generator(word.bytes().fold(0, |seed, byte| seed << 8 | u64::from(byte)));
            (0..word_length).map(|_| to_character(word_generator.random())).collect::<String>()
        };
        original.text = original.text.split(' ').map(translate).collect();
    }
    let mut rows = Vec::new();
    for _ in 0..generator.random_range(0..4) {
        let mut characters: Vec<char> = original.text.chars().collect();
        if matches!(edit, Edit::Truncation | Edit::Chinese | Edit::Thai) {
            characters.truncate(generator.random_range(characters.len() / 2..characters.len()));
        }
        for _ in 0..if edit == Edit::Typos { 4 } else { usize::from(word_length > 0) } {
            *characters.choose_mut(generator).unwrap() = to_character(generator.random());
        }
        let text = String::from_iter(characters);
        let text =
            if edit == Edit::Retweet { format!("So true RT @{}: {text}.", words(generator, 1)[0]) } else { text };
        rows.push(Sample { text, label: original.label, cell: String::new() });
    }
    rows.push(original);
    rows
}
